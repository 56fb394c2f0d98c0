/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating, saving and deleting a ulnet bdev. Thread: the application thread. */
#include "bdev.h"

#include <spdk/string.h>

#include "rpc.h"

#define MIN_BLOCK_SIZE 512U
#define MAX_BLOCK_SIZE 65536U
#define MAX_TIMEOUT_SEC 86400U

static TAILQ_HEAD(, disk) disks = TAILQ_HEAD_INITIALIZER(disks);
static bool stopping;

static void
disk_free(void *arg)
{
	struct disk *disk = arg;
	struct initiator_params *params = &disk->initiator.params;

	if (disk->registered)
		spdk_bdev_destruct_done(&disk->bdev, 0);
	rpc_answer(disk->request, disk->failure.status, disk->failure.error);
	TAILQ_REMOVE(&disks, disk, link);
	free(disk->name);
	free(disk->volume);
	free(params->target);
	free(params->nid);
	rpc_free_strings(params->net.tunables);
	free(disk);
}

void
disk_closed(void *arg)
{
	struct disk *disk = arg;

	initiator_put(&disk->initiator, disk_free, disk);
}

static void
close_first(void *arg)
{
	struct disk *disk = arg;

	handle_close(disk->first);
	disk->first = NULL;
}

static int
disk_destruct(void *disk)
{
	spdk_io_device_unregister(disk, close_first);
	return 1; /* disk_free() reports the end */
}

static struct spdk_io_channel *
disk_get_channel(void *disk)
{
	return spdk_get_io_channel(disk);
}

static int
disk_dump_info(void *arg, struct spdk_json_write_ctx *w)
{
	const struct disk *disk = arg;
	struct ulnet_volume_info info = {.size = sizeof(info)};

	if (disk->first != NULL)
		ulnet_volume_get_info(disk->first->volume, &info);
	spdk_json_write_named_object_begin(w, "ulnet");
	spdk_json_write_named_string(w, "target", disk->initiator.params.target);
	spdk_json_write_named_string(w, "volume", disk->volume);
	spdk_json_write_named_bool(w, "read_only", info.flags & ULNET_VOLUME_READ_ONLY);
	spdk_json_write_named_bool(w, "pi", info.flags & ULNET_VOLUME_PI);
	spdk_json_write_named_uint64(w, "reconnects", info.reconnects);
	return spdk_json_write_object_end(w);
}

static void
disk_write_config(struct spdk_bdev *bdev, struct spdk_json_write_ctx *w)
{
	const struct disk *disk = bdev->ctxt;
	const struct initiator_params *params = &disk->initiator.params;

	rpc_begin_call(w, "bdev_ulnet_create");
	rpc_write_string(w, "name", disk->name);
	rpc_write_string(w, "target", params->target);
	rpc_write_string(w, "volume", disk->volume);
	rpc_write_string(w, "nid", params->nid);
	rpc_write_number(w, "port", params->net.port);
	rpc_write_strings(w, "tunables", (const char *const *)params->net.tunables);
	rpc_write_number(w, "max_threads", params->max_threads);
	rpc_write_number(w, "block_size", bdev->blocklen);
	rpc_write_number(w, "queue_depth", disk->queue_depth);
	rpc_write_number(w, "timeout_sec", disk->timeout_sec);
	if (!spdk_uuid_is_null(&disk->uuid))
		spdk_json_write_named_uuid(w, "uuid", &disk->uuid);
	rpc_end_call(w);
}

static const struct spdk_bdev_fn_table disk_functions = {
	.destruct = disk_destruct,
	.submit_request = disk_submit,
	.io_type_supported = disk_supports,
	.get_io_channel = disk_get_channel,
	.dump_info_json = disk_dump_info,
	.write_config_json = disk_write_config,
};

/* The same storage gets the same UUID, on every host. */
static void
derive_uuid(struct spdk_uuid *uuid, const struct ulnet_volume_info *info)
{
	struct spdk_uuid space;

	spdk_uuid_parse(&space, "3f0d6a52-8c1e-4b7a-9d35-6e21c47b90a8");
	spdk_uuid_generate_sha1(uuid, &space, info->id, sizeof(info->id));
}

static int
describe(struct disk *disk)
{
	const struct ulnet_volume_info *info = &disk->info;
	uint32_t block_size = disk->block_size;

	if (block_size == 0)
		block_size = spdk_max(info->block_size, MIN_BLOCK_SIZE);
	if (info->capacity < block_size || info->max_transfer < 2 * block_size)
		return job_fail(&disk->failure, -EINVAL,
				"volume '%s' is too small for blocks of %u bytes: lower block_size",
				disk->volume, block_size);
	disk->bdev = (struct spdk_bdev){
		.ctxt = disk,
		.name = disk->name,
		.product_name = (char *)"ulnet volume",
		.write_cache = 1,
		.blocklen = block_size,
		.phys_blocklen = spdk_max(block_size, info->block_size),
		.blockcnt = info->capacity / block_size,
		/* An I/O that begins within one of the volume's blocks touches one block more. */
		.max_rw_size = (info->max_transfer -
				(block_size % info->block_size != 0 ? info->block_size : 0)) /
			       block_size,
		.max_unmap = info->max_range / block_size,
		.max_unmap_segments = 1,
		.max_write_zeroes = info->max_range / block_size,
		.uuid = disk->uuid,
		.module = &ulnet_bdev_module,
		.fn_table = &disk_functions,
	};
	if (spdk_uuid_is_null(&disk->uuid))
		derive_uuid(&disk->bdev.uuid, info);
	return 0;
}

static int
register_bdev(struct disk *disk)
{
	int rc;

	disk->info.size = sizeof(disk->info);
	ulnet_volume_get_info(disk->first->volume, &disk->info);
	rc = describe(disk);
	if (rc != 0)
		return rc;
	spdk_io_device_register(disk, disk_create_channel, disk_destroy_channel,
				sizeof(struct handle *), disk->name);
	rc = spdk_bdev_register(&disk->bdev);
	if (rc == 0)
		return 0;
	spdk_io_device_unregister(disk, NULL);
	return job_fail(&disk->failure, rc, "cannot register bdev '%s' (%s)%s", disk->name,
			spdk_strerror(-rc),
			rc == -EEXIST ? ": another bdev has its name, or its UUID; to attach a "
					"volume twice, give a uuid"
				      : "");
}

static int
explain_open(struct disk *disk, int status)
{
	const char *target = disk->initiator.params.target;

	if (status == -ENOENT)
		return job_fail(&disk->failure, status, "%s has no volume '%s'", target,
				disk->volume);
	return job_fail(
		&disk->failure, status,
		"cannot open volume '%s' at %s (%s): check that the target has started there, on "
		"this port, and that its allow lists let this node in",
		disk->volume, target, spdk_strerror(-status));
}

static void
finish_creation(void *arg)
{
	struct disk *disk = arg;
	struct spdk_json_write_ctx *w;

	if (disk->first == NULL)
		return;
	if (disk->failure.status != 0 || register_bdev(disk) != 0) {
		close_first(disk);
		return;
	}
	disk->registered = true;
	w = spdk_jsonrpc_begin_result(disk->request);
	spdk_json_write_string(w, disk->name);
	spdk_jsonrpc_end_result(disk->request, w);
	disk->request = NULL;
}

/* Registering runs every module's examination of the bdev, so leave ulnet_poll() first. */
static void
on_open(int status, void *arg)
{
	struct disk *disk = arg;

	if (disk->first == NULL)
		return;
	if (status != 0)
		explain_open(disk, status);
	spdk_thread_send_msg(spdk_get_thread(), finish_creation, disk);
}

static void
on_change(int status, void *arg)
{
	struct disk *disk = arg;
	struct ulnet_volume_info info = {.size = sizeof(info)};

	if (!disk->registered || disk->first == NULL)
		return;
	if (status != 0)
		SPDK_ERRLOG("%s: I/O will fail, as %s %s volume '%s'\n", disk->name,
			    disk->initiator.params.target,
			    status == -ENODEV   ? "has removed"
			    : status == -EACCES ? "no longer lets this node use"
						: "has other storage as",
			    disk->volume);
	else if (ulnet_volume_get_info(disk->first->volume, &info) == 0)
		spdk_bdev_notify_blockcnt_change(&disk->bdev, info.capacity / disk->bdev.blocklen);
}

static int
fail_as_stopping(struct disk *disk)
{
	return job_fail(&disk->failure, -ESHUTDOWN, "SPDK is stopping");
}

static void
on_initiator(struct initiator_user *initiator)
{
	struct disk *disk = SPDK_CONTAINEROF(initiator, struct disk, initiator);
	struct ulnet_volume_opts opts = {.fn = on_open, .changed_fn = on_change, .arg = disk};
	int rc;

	if (initiator->node == NULL) {
		disk->failure = initiator->job;
		disk_free(disk);
		return;
	}
	if (stopping)
		rc = fail_as_stopping(disk);
	else if ((rc = handle_open(disk, &opts, &disk->first)) != 0)
		job_fail(&disk->failure, rc, "%s",
			 rc == -EBUSY ? "no data core is free: raise max_threads"
				      : ulnet_last_error());
	if (rc != 0)
		disk_closed(disk);
}

static int
check_params(struct disk *disk)
{
	uint32_t size = disk->block_size;

	if (disk->name[0] == '\0' || spdk_bdev_get_by_name(disk->name) != NULL)
		return job_fail(&disk->failure, -EEXIST, "the name '%s' is empty or taken",
				disk->name);
	if (size % MIN_BLOCK_SIZE != 0 || size > MAX_BLOCK_SIZE)
		return job_fail(&disk->failure, -EINVAL,
				"block_size must be a multiple of %u, up to %u", MIN_BLOCK_SIZE,
				MAX_BLOCK_SIZE);
	if (disk->timeout_sec > MAX_TIMEOUT_SEC)
		return job_fail(&disk->failure, -EINVAL, "timeout_sec must be at most %u",
				MAX_TIMEOUT_SEC);
	return stopping ? fail_as_stopping(disk) : 0;
}

static void
rpc_create(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	static const struct spdk_json_object_decoder decoders[] = {
		RPC_REQUIRED(struct disk, name, spdk_json_decode_string),
		RPC_REQUIRED_IN(struct disk, initiator.params, target, spdk_json_decode_string),
		RPC_REQUIRED(struct disk, volume, spdk_json_decode_string),
		RPC_OPTIONAL_IN(struct disk, initiator.params, nid, spdk_json_decode_string),
		RPC_OPTIONAL_IN(struct disk, initiator.params.net, port, spdk_json_decode_uint16),
		RPC_OPTIONAL_IN(struct disk, initiator.params.net, tunables, rpc_decode_strings),
		RPC_OPTIONAL_IN(struct disk, initiator.params, max_threads,
				spdk_json_decode_uint32),
		RPC_OPTIONAL(struct disk, block_size, spdk_json_decode_uint32),
		RPC_OPTIONAL(struct disk, queue_depth, spdk_json_decode_uint32),
		RPC_OPTIONAL(struct disk, timeout_sec, spdk_json_decode_uint32),
		RPC_OPTIONAL(struct disk, uuid, spdk_json_decode_uuid),
	};
	struct disk *disk = calloc(1, sizeof(*disk));

	if (disk == NULL) {
		rpc_fail(request, -ENOMEM, "out of memory");
		return;
	}
	TAILQ_INSERT_TAIL(&disks, disk, link);
	if (rpc_decode(request, params, decoders, SPDK_COUNTOF(decoders), disk))
		disk->request = request;
	if (disk->request != NULL && check_params(disk) == 0)
		initiator_get(&disk->initiator, on_initiator);
	else
		disk_free(disk);
}
SPDK_RPC_REGISTER("bdev_ulnet_create", rpc_create, SPDK_RPC_RUNTIME)

static void
on_deleted(void *request, int status)
{
	rpc_answer(request, status, spdk_strerror(-status));
}

static void
rpc_delete(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	char *name = rpc_decode_name(request, params);

	if (name != NULL &&
	    spdk_bdev_unregister_by_name(name, &ulnet_bdev_module, on_deleted, request) != 0)
		rpc_fail(request, -ENODEV, "there is no ulnet bdev '%s'", name);
	free(name);
}
SPDK_RPC_REGISTER("bdev_ulnet_delete", rpc_delete, SPDK_RPC_RUNTIME)

void
disks_stop(void)
{
	struct disk *disk;

	stopping = true;
	TAILQ_FOREACH(disk, &disks, link) {
		if (!disk->registered && disk->first != NULL) {
			fail_as_stopping(disk);
			close_first(disk);
		}
	}
}

bool
disks_are_gone(void)
{
	return TAILQ_EMPTY(&disks);
}
