/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The target's volumes. However one is removed (by a method here, by ulnetctl, with its bdev or
 * with the target), the library ends by calling close(). The bdev is then flushed, the run ended,
 * and the bdev closed.
 */
#include <spdk/string.h>

#include "rpc.h"
#include "run.h"
#include "target.h"

struct access_params {
	char *name;
	char **allow, **allow_read_only;
};

struct volume {
	struct served_bdev served; /* first, as the back end's argument is the volume */
	TAILQ_ENTRY(volume) link;
	/* The parameters of ulnet_target_add_volume. The library has the present access lists. */
	struct access_params access;
	char *bdev, *id;
	bool read_only, pi;

	struct ulnet_target *target;
	struct ulnet_target_volume_opts opts;
	struct ulnet_backend backend;
	char default_id[SPDK_UUID_STRING_LEN];
	struct run run; /* its id is NULL if the volume needs none */

	struct job job;
	struct spdk_jsonrpc_request *request; /* that waits for the addition or the removal */
	struct spdk_io_channel *flush_channel;
	bool flushed;
	bool too_late; /* to be added: the target began to end during the flush */
	bool busy;     /* with a job or a flush */
	bool unwanted; /* the library has yet to be told to remove it */
	bool closed;   /* by the library */
};

static TAILQ_HEAD(, volume) volumes = TAILQ_HEAD_INITIALIZER(volumes);

static void
free_access(struct access_params *access)
{
	free(access->name);
	rpc_free_strings(access->allow);
	rpc_free_strings(access->allow_read_only);
}

static struct ulnet_target_access
lists_of(const struct access_params *access)
{
	return (struct ulnet_target_access){
		.allow = (const char *const *)access->allow,
		.allow_read_only = (const char *const *)access->allow_read_only,
	};
}

static void
answer(struct volume *volume)
{
	rpc_answer(volume->request, volume->job.status, volume->job.error);
	volume->request = NULL;
}

static void
volume_free(struct job *job)
{
	struct volume *volume = SPDK_CONTAINEROF(job, struct volume, job);

	if (volume->served.desc != NULL)
		spdk_bdev_close(volume->served.desc);
	if (volume->closed && job->status != 0)
		SPDK_ERRLOG("%s\n", job->error);
	answer(volume);
	TAILQ_REMOVE(&volumes, volume, link);
	free_access(&volume->access);
	free(volume->bdev);
	free(volume->id);
	free(volume);
	target_volume_gone();
}

static void
on_flush(struct spdk_bdev_io *bdev_io, bool success, void *arg)
{
	struct volume *volume = arg;

	if (bdev_io != NULL)
		spdk_bdev_free_io(bdev_io);
	if (volume->flush_channel != NULL)
		spdk_put_io_channel(volume->flush_channel);
	volume->flush_channel = NULL;
	volume->flushed = success;
	volume->too_late = target_is_ending();
	worker_submit(&volume->job, volume->job.run, volume->job.done);
}

/* Flush the bdev, and then give the worker a job. */
static void
flush_then(struct volume *volume, int (*run)(struct job *job), void (*done)(struct job *job))
{
	struct spdk_bdev_desc *desc = volume->served.desc;

	volume->job.run = run;
	volume->job.done = done;
	if (!backend_needs_flush(&volume->served)) {
		on_flush(NULL, true, volume);
		return;
	}
	volume->flush_channel = spdk_bdev_get_io_channel(desc);
	if (volume->flush_channel == NULL ||
	    spdk_bdev_flush_blocks(desc, volume->flush_channel, 0,
				   spdk_bdev_get_num_blocks(spdk_bdev_desc_get_bdev(desc)),
				   on_flush, volume) != 0)
		on_flush(NULL, false, volume);
}

static int
end_run(struct job *job)
{
	struct volume *volume = SPDK_CONTAINEROF(job, struct volume, job);
	int rc = run_end(&volume->run, volume->flushed);

	if (!volume->flushed)
		return job_fail(job, -EIO,
				"volume '%s' is removed, but bdev '%s' could not be flushed: "
				"writes may be lost",
				volume->access.name, volume->bdev);
	if (rc != 0)
		return job_fail(job, rc,
				"volume '%s' is removed, but a flush had failed or its state could "
				"not be saved: %s",
				volume->access.name, spdk_strerror(-rc));
	return 0;
}

static void
note_arg(const struct ulnet_target_volume_info *info, void *arg)
{
	*(void **)arg = info->arg;
}

/* The volume that has this name in the library, which ulnetctl can change too; or NULL. */
static struct volume *
find(struct ulnet_target *target, const char *name)
{
	void *found = NULL;

	ulnet_target_list_volumes(target, name, note_arg, &found);
	return found;
}

static int
remove_volume(struct job *job)
{
	struct volume *volume = SPDK_CONTAINEROF(job, struct volume, job);

	if (find(volume->target, volume->access.name) == volume)
		ulnet_target_remove_volume(volume->target, volume->access.name);
	return 0;
}

static void on_job(struct job *job);

static void
advance(struct volume *volume)
{
	if (volume->busy)
		return;
	volume->busy = volume->closed || (volume->unwanted && !target_is_ending());
	if (volume->closed)
		flush_then(volume, end_run, volume_free);
	else if (volume->busy)
		worker_submit(&volume->job, remove_volume, on_job);
	volume->unwanted = false;
}

static void
on_job(struct job *job)
{
	struct volume *volume = SPDK_CONTAINEROF(job, struct volume, job);

	volume->busy = false;
	advance(volume);
}

static void
on_closed(void *arg)
{
	struct volume *volume = arg;

	volume->closed = true;
	advance(volume);
}

static void
backend_close(void *volume)
{
	spdk_thread_send_msg(spdk_thread_get_app_thread(), on_closed, volume);
}

/* A resize needs nothing: the library asks the back end for the size. */
static void
on_bdev_event(enum spdk_bdev_event_type type, struct spdk_bdev *bdev, void *arg)
{
	struct volume *volume = arg;

	(void)bdev;
	if (type == SPDK_BDEV_EVENT_REMOVE) {
		volume->unwanted = true;
		advance(volume);
	}
}

static int
open_bdev(struct volume *volume)
{
	struct spdk_bdev *bdev = spdk_bdev_get_by_name(volume->bdev);
	struct spdk_bdev_open_opts opts;
	int rc;

	if (bdev == NULL)
		return job_fail(&volume->job, -ENODEV, "there is no bdev '%s'", volume->bdev);
	if (spdk_bdev_is_zoned(bdev))
		return job_fail(&volume->job, -ENOTSUP,
				"bdev '%s' is zoned, and a volume must take writes at any offset",
				volume->bdev);
	volume->served.writable =
		!volume->read_only && spdk_bdev_io_type_supported(bdev, SPDK_BDEV_IO_TYPE_WRITE);
	spdk_bdev_open_opts_init(&opts, sizeof(opts));
	opts.hide_metadata = spdk_bdev_is_md_interleaved(bdev);
	rc = spdk_bdev_open_ext_v2(volume->bdev, volume->served.writable, on_bdev_event, volume,
				   &opts, &volume->served.desc);
	if (rc == 0 && volume->served.writable)
		rc = spdk_bdev_module_claim_bdev_desc(volume->served.desc,
						      SPDK_BDEV_CLAIM_READ_MANY_WRITE_ONE, NULL,
						      spdk_bdev_module_list_find("ulnet"));
	if (rc == -EPERM)
		return job_fail(&volume->job, -EBUSY,
				"bdev '%s' has another writer: remove that, or give read_only",
				volume->bdev);
	if (rc != 0)
		return job_fail(&volume->job, rc, "cannot open bdev '%s': %s", volume->bdev,
				spdk_strerror(-rc));
	return 0;
}

static bool
is_of_module(const struct spdk_bdev *bdev, const char *module)
{
	return strcmp(spdk_bdev_get_module_name(bdev), module) == 0;
}

/* The write cache of these modules is the kernel's or the device's. Another's may be SPDK's own. */
static bool
writes_outlast_spdk(const struct spdk_bdev *bdev)
{
	return !spdk_bdev_has_write_cache(bdev) || is_of_module(bdev, "aio") ||
	       is_of_module(bdev, "uring") || is_of_module(bdev, "xnvme") ||
	       is_of_module(bdev, "nvme");
}

static void
describe(struct volume *volume)
{
	struct spdk_bdev *bdev = spdk_bdev_desc_get_bdev(volume->served.desc);
	struct spdk_uuid uuid = *spdk_bdev_get_uuid(bdev);
	/* A saved configuration gives a RAM disk its old UUID, but not its data. */
	bool transient = volume->id == NULL && is_of_module(bdev, "malloc");

	if (transient)
		spdk_uuid_generate(&uuid);
	spdk_uuid_fmt_lower(volume->default_id, sizeof(volume->default_id), &uuid);
	volume->opts = (struct ulnet_target_volume_opts){
		.size = sizeof(volume->opts),
		.flags = (volume->served.writable ? 0U : ULNET_VOLUME_READ_ONLY) |
			 (volume->pi ? ULNET_VOLUME_PI : 0U),
		.name = volume->access.name,
		.id = volume->id != NULL ? volume->id : volume->default_id,
		.access = lists_of(&volume->access),
		.backend = &volume->backend,
		.arg = volume,
	};
	backend_describe(&volume->served, &volume->opts, &volume->backend);
	volume->backend.close = backend_close;
	volume->run = (struct run){
		.id = volume->served.writable && !transient ? volume->opts.id : NULL,
		.state_dir = target_state_dir(),
		.recoverable = writes_outlast_spdk(bdev),
	};
}

static int
add(struct job *job)
{
	struct volume *volume = SPDK_CONTAINEROF(job, struct volume, job);
	int rc = 0;

	if (volume->too_late)
		return job_fail(job, -ENODEV, "the target has been deleted");
	volume->run.recoverable = volume->run.recoverable && volume->flushed;
	if (volume->run.id != NULL)
		rc = run_begin(job, &volume->run, &volume->opts.run);
	if (rc == 0 && (rc = ulnet_target_add_volume(volume->target, &volume->opts)) != 0) {
		job_fail(job, rc, "%s", ulnet_last_error());
		run_end(&volume->run, true);
	}
	return rc;
}

static void
on_added(struct job *job)
{
	if (job->status != 0) {
		volume_free(job);
		return;
	}
	answer(SPDK_CONTAINEROF(job, struct volume, job));
	on_job(job);
}

static void
rpc_add(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	static const struct spdk_json_object_decoder decoders[] = {
		RPC_REQUIRED_IN(struct volume, access, name, spdk_json_decode_string),
		RPC_REQUIRED(struct volume, bdev, spdk_json_decode_string),
		RPC_OPTIONAL(struct volume, read_only, spdk_json_decode_bool),
		RPC_OPTIONAL(struct volume, pi, spdk_json_decode_bool),
		RPC_OPTIONAL(struct volume, id, spdk_json_decode_string),
		RPC_OPTIONAL_IN(struct volume, access, allow, rpc_decode_strings),
		RPC_OPTIONAL_IN(struct volume, access, allow_read_only, rpc_decode_strings),
	};
	struct ulnet_target *target = target_for(request);
	struct volume *volume = target != NULL ? calloc(1, sizeof(*volume)) : NULL;

	if (target != NULL && volume == NULL)
		rpc_fail(request, -ENOMEM, "out of memory");
	if (volume == NULL)
		return;
	volume->target = target;
	volume->busy = true;
	TAILQ_INSERT_TAIL(&volumes, volume, link);
	if (rpc_decode(request, params, decoders, SPDK_COUNTOF(decoders), volume))
		volume->request = request;
	if (volume->request == NULL || open_bdev(volume) != 0) {
		volume_free(&volume->job);
		return;
	}
	describe(volume);
	flush_then(volume, add, on_added);
}
SPDK_RPC_REGISTER("ulnet_target_add_volume", rpc_add, SPDK_RPC_RUNTIME)

static void
rpc_remove(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	struct ulnet_target *target = target_for(request);
	char *name = target != NULL ? rpc_decode_name(request, params) : NULL;
	struct volume *volume;

	if (name == NULL)
		return;
	volume = find(target, name);
	if (volume == NULL) {
		rpc_fail(request, -ENOENT, "there is no volume '%s'", name);
	} else if (volume->request != NULL) {
		rpc_fail(request, -EBUSY, "volume '%s' is being added or removed", name);
	} else {
		volume->request = request;
		volume->unwanted = true;
		advance(volume);
	}
	free(name);
}
SPDK_RPC_REGISTER("ulnet_target_remove_volume", rpc_remove, SPDK_RPC_RUNTIME)

static void
rpc_set_access(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	static const struct spdk_json_object_decoder decoders[] = {
		RPC_REQUIRED(struct access_params, name, spdk_json_decode_string),
		RPC_OPTIONAL(struct access_params, allow, rpc_decode_strings),
		RPC_OPTIONAL(struct access_params, allow_read_only, rpc_decode_strings),
	};
	struct ulnet_target *target = target_for(request);
	struct access_params access = {0};

	if (target != NULL &&
	    rpc_decode(request, params, decoders, SPDK_COUNTOF(decoders), &access)) {
		struct ulnet_target_access lists = lists_of(&access);
		int rc = ulnet_target_set_access(target, access.name, &lists);

		rpc_answer(request, rc, ulnet_last_error());
	}
	free_access(&access);
}
SPDK_RPC_REGISTER("ulnet_target_set_access", rpc_set_access, SPDK_RPC_RUNTIME)

/* Only this thread frees a volume, so one that the library has just listed is still there. */
static void
write_params(const struct ulnet_target_volume_info *info, struct spdk_json_write_ctx *w)
{
	const struct volume *volume = info->arg;

	rpc_write_string(w, "name", info->name);
	rpc_write_string(w, "bdev", volume->bdev);
	spdk_json_write_named_bool(w, "read_only", info->flags & ULNET_VOLUME_READ_ONLY);
	spdk_json_write_named_bool(w, "pi", volume->pi);
	rpc_write_strings(w, "allow", info->access.allow);
	rpc_write_strings(w, "allow_read_only", info->access.allow_read_only);
}

static void
write_state(const struct ulnet_target_volume_info *info, void *w)
{
	spdk_json_write_object_begin(w);
	write_params(info, w);
	rpc_write_string(w, "id", info->id);
	spdk_json_write_named_uint64(w, "capacity", info->capacity);
	spdk_json_write_named_uint32(w, "block_size", info->block_size);
	spdk_json_write_named_uint32(w, "clients", info->clients);
	spdk_json_write_named_uint32(w, "in_flight", info->in_flight);
	spdk_json_write_object_end(w);
}

static void
rpc_get(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	struct ulnet_target *target = target_for(request);
	struct spdk_json_write_ctx *w;

	if (target == NULL || !rpc_decode_none(request, params))
		return;
	w = spdk_jsonrpc_begin_result(request);
	spdk_json_write_array_begin(w);
	ulnet_target_list_volumes(target, NULL, write_state, w);
	spdk_json_write_array_end(w);
	spdk_jsonrpc_end_result(request, w);
}
SPDK_RPC_REGISTER("ulnet_target_get_volumes", rpc_get, SPDK_RPC_RUNTIME)

static void
write_call(const struct ulnet_target_volume_info *info, void *w)
{
	rpc_begin_call(w, "ulnet_target_add_volume");
	write_params(info, w);
	rpc_write_string(w, "id", ((const struct volume *)info->arg)->id);
	rpc_end_call(w);
}

void
volumes_write_config(struct ulnet_target *target, struct spdk_json_write_ctx *w)
{
	ulnet_target_list_volumes(target, NULL, write_call, w);
}

bool
volumes_are_gone(void)
{
	return TAILQ_EMPTY(&volumes);
}
