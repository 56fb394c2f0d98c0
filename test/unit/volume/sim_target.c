/* SPDX-License-Identifier: BSD-3-Clause */
/* The volume server on a simulated node, with a simulated back end. */
#include "sim_target.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <ulnet/mem.h>

#include "sim/heap.h"
#include "target/server.h"

#define SECTOR 512U

/* A sync makes durable only what the file held when the sync began. */
struct snapshot {
	uint64_t number;
	uint8_t bytes[];
};

/* By reallocarray(), which the random runs do not charge to the simulated process. */
static void *
must_allocate(size_t size)
{
	void *memory = reallocarray(NULL, 1, size);

	if (memory == NULL)
		abort();
	return memset(memory, 0, size);
}

void
sim_image_init(struct sim_image *image, uint32_t size, uint64_t storage)
{
	*image = (struct sim_image){
		.size = size,
		.storage = storage,
		.cached = must_allocate(size),
		.durable = must_allocate(size),
	};
}

void
sim_image_free(struct sim_image *image)
{
	free(image->cached);
	free(image->durable);
	free(image->handover);
}

static int
load(void *arg, enum ulnet_run_item item, void **data, size_t *length)
{
	const struct sim_image *image = ((struct store *)arg)->image;
	bool record = item == ULNET_RUN_RECORD;

	if (record ? image->record.history == 0 : image->handover == NULL)
		return -ENOENT;
	*length = record ? sizeof(image->record) : image->handover_size;
	*data = memcpy(must_allocate(*length), record ? &image->record : image->handover, *length);
	return 0;
}

static int
save(void *arg, enum ulnet_run_item item, const void *data, size_t length)
{
	const struct store *store = arg;
	struct sim_image *image = store->image;
	int rc = store->target->errors[item == ULNET_RUN_RECORD ? DISK_RECORD : DISK_TABLE];

	if (rc == 0 && item == ULNET_RUN_RECORD) {
		memcpy(&image->record, data, length);
	} else if (rc == 0) {
		free(image->handover);
		image->handover = memcpy(must_allocate(length), data, length);
		image->handover_size = length;
	}
	return rc;
}

static int
sync_image(void *arg)
{
	const struct store *store = arg;
	struct sim_image *image = store->image;
	int rc = store->target->errors[DISK_SYNC];

	memcpy(rc == 0 ? image->durable : image->cached, rc == 0 ? image->cached : image->durable,
	       image->size);
	image->synced = ++image->syncs;
	return image->gone ? -ENOMEDIUM : rc;
}

#define RUN_STORE(store)                                                                           \
	(&(struct ulnet_run_store){sizeof(struct ulnet_run_store), 0, load, save, sync_image,      \
				   (store)})

static int
end_sync(const struct disk_op *op, int error)
{
	struct sim_image *image = op->store->image;
	struct snapshot *snapshot = op->snapshot;

	for (uint32_t at = 0; error != 0 && at < image->size; at += SECTOR) {
		uint32_t length = UL_MIN(image->size - at, SECTOR);

		if (memcmp(image->cached + at, snapshot->bytes + at, length) == 0)
			memcpy(image->cached + at, image->durable + at, length);
	}
	if (error == 0 && snapshot->number > image->synced) {
		memcpy(image->durable, snapshot->bytes, image->size);
		image->synced = snapshot->number;
	}
	free(snapshot);
	return error;
}

/* A sector of zeroes counts as a hole. */
static void
find_extents(const uint8_t *bytes, uint32_t length, struct ulnet_volume_extents *found)
{
	static const uint8_t zeroes[SECTOR];

	for (uint32_t at = 0; at < length; at += SECTOR) {
		uint32_t size = UL_MIN(length - at, SECTOR);
		uint32_t flags = memcmp(bytes + at, zeroes, size) == 0
					 ? ULNET_VOLUME_HOLE | ULNET_VOLUME_ZERO
					 : 0;

		if (found->count != 0 && found->extents[found->count - 1].flags == flags)
			found->extents[found->count - 1].length += size;
		else if (found->count < ULNET_VOLUME_MAX_EXTENTS)
			found->extents[found->count++] = (struct ulnet_volume_extent){size, flags};
		else
			return;
	}
}

static int
carry_out(const struct disk_op *op)
{
	struct ulnet_backend_io *io = op->io;
	struct store *store = op->store;
	uint8_t *bytes = store->image->cached + io->offset;
	int rc = store->target->errors[io->op];

	if (io->op == DISK_SYNC)
		rc = end_sync(op, rc);
	if (rc != 0 || store->image->gone)
		return store->image->gone ? -ENOMEDIUM : rc;
	if (io->op == DISK_READ)
		memcpy(io->buf, bytes, io->length);
	else if (io->op == DISK_WRITE)
		memcpy(bytes, io->buf, io->length);
	else if (io->op == DISK_EXTENTS)
		find_extents(bytes, io->length, io->buf);
	else if (io->op == DISK_SIZE)
		io->offset = store->size;
	else if (io->op == DISK_RECORD)
		return ulnet_run_write_record(store->run, RUN_STORE(store));
	else
		memset(bytes, 0, io->length);
	return 0;
}

/* Whether the change's client has been told of a newer session, and so may take the change for
 * over. */
static bool
is_left_behind(const struct tg_job *change)
{
	const struct ulnet_target *target = change->tcore->target;
	const struct tg_session *session = &target->sessions.table[change->pass.index];

	if (session->token <= change->pass.token || session->client != change->attempt.client)
		return false;
	for (unsigned core = 0; core < target->core_count; core++) {
		for (unsigned i = 0; i < target->cores[core]->jobs_used; i++) {
			const struct tg_job *open = &target->cores[core]->jobs[i];

			if (open->channel != NULL && open->op == VOL_OPEN &&
			    open->pass.token == session->token)
				return false;
		}
	}
	return true;
}

static void
submit(void *arg, struct ulnet_backend_io *io)
{
	const struct sim_channel *channel = arg;
	struct store *store = channel->store;
	struct sim_image *image = store->image;
	struct disk *disk = &store->target->disks[channel->core];
	struct disk_op *op = io->context;

	SIM_REQUIRE(disk->target->node->world,
		    !store->closed && io->offset + io->length <= store->size &&
			    (io->offset | io->length) % store->block_size == 0,
		    "the disk is given %u bytes at %" PRIu64, io->length, io->offset);
	SIM_REQUIRE(disk->target->node->world,
		    !vol_is_change(io->op) || !is_left_behind(UL_CONTAINER(io, struct tg_job, io)),
		    "volume order: a change reaches the disk after its client's next session has "
		    "begun");
	*op = (struct disk_op){.io = io, .store = store, .next = disk->ops};
	if (io->op == DISK_SYNC) {
		op->snapshot = must_allocate(sizeof(*op->snapshot) + image->size);
		op->snapshot->number = ++image->syncs;
		memcpy(op->snapshot->bytes, image->cached, image->size);
	}
	disk->started += io->op < DISK_SIZE;
	disk->target->started[io->op]++;
	if (store->at_once && !store->hung)
		ulnet_backend_complete(io, carry_out(op));
	else
		disk->ops = op;
}

static int
open_channel(void *arg, struct ulnet_core *core, void **opened)
{
	struct ulnet_core_info info = {.size = sizeof(info)};
	struct store *store = arg;

	ulnet_core_get_info(core, &info);
	store->on_core[info.index] = (struct sim_channel){store, info.index};
	store->channels++;
	*opened = &store->on_core[info.index];
	return 0;
}

static void
close_channel(void *arg)
{
	const struct sim_channel *channel = arg;
	struct store *store = channel->store;

	for (const struct disk_op *op = store->target->disks[channel->core].ops; op != NULL;
	     op = op->next)
		SIM_REQUIRE(store->target->node->world, op->store != store,
			    "a busy channel is closed");
	store->channels--;
}

static void *
get_buffer(void *arg, uint32_t length)
{
	const struct sim_channel *channel = arg;
	struct store *store = channel->store;
	const struct sim_node *node = store->target->node;
	void *buf;

	if (store->withholds_ns != 0 && sim_chance(node->world, 30)) {
		store->no_buffers_until = node->world->now + store->withholds_ns;
		store->withholds_ns = 0;
	}
	if (node->world->now < store->no_buffers_until ||
	    (store->buffer_limit != 0 && store->buffers >= store->buffer_limit) ||
	    ulnet_buf_get(node->cores[channel->core], length, &buf) != 0)
		return NULL;
	store->buffers++;
	return buf;
}

static void
put_buffer(void *arg, void *buf, uint32_t length)
{
	const struct sim_channel *channel = arg;

	(void)length;
	channel->store->buffers--;
	ulnet_buf_put(channel->store->target->node->cores[channel->core], buf);
}

static int
grow(void *arg, uint64_t *size)
{
	struct store *store = arg;

	if (*size > store->image->size)
		return -ENOSPC;
	*size = store->size = UL_MAX(store->size, *size);
	return 0;
}

static void
close_store(void *arg)
{
	struct store *store = arg;

	SIM_REQUIRE(store->target->node->world,
		    !store->closed && store->channels == 0 && store->buffers == 0,
		    "a back end is closed twice, or with %u channels and %u buffers",
		    store->channels, store->buffers);
	store->closed = true;
}

bool
sim_disk_finish(struct disk *disk, unsigned kinds)
{
	struct disk_op *ops = disk->ops, *next;
	bool any = false;

	disk->ops = NULL;
	for (struct disk_op *op = ops; op != NULL; op = next) {
		next = op->next;
		if (!(kinds & KIND(op->io->op)) || op->store->hung ||
		    sim_chance(disk->target->node->world, disk->target->delay_percent)) {
			op->next = disk->ops;
			disk->ops = op;
			continue;
		}
		ulnet_backend_complete(op->io, carry_out(op));
		any = true;
	}
	return any;
}

bool
sim_target_finish(struct sim_target *target, unsigned kinds)
{
	bool any = false;

	for (unsigned i = 0; i < SIM_MAX_CORES; i++)
		if (!target->node->execs[i].frozen)
			any |= sim_disk_finish(&target->disks[i], kinds);
	return any;
}

void
sim_target_init(struct sim_target *target, struct sim_node *node)
{
	memset(target, 0, sizeof(*target));
	target->node = node;
	for (unsigned i = 0; i < SIM_MAX_CORES; i++)
		target->disks[i].target = target;
}

void
sim_store_set_image(struct store *store, struct sim_image *image)
{
	store->image = image;
	store->size = image->size;
	snprintf(store->id, sizeof(store->id), "%016" PRIx64, image->storage);
}

struct store *
sim_target_add(struct sim_target *target, const char *name, struct sim_image *image)
{
	struct store *store = &target->stores[target->store_count++];

	*store = (struct store){.name = name,
				.block_size = 1,
				.run_flags = ULNET_RUN_KEEP_RECORD,
				.target = target};
	sim_store_set_image(store, image);
	return store;
}

static void
end_run(struct store *store, bool in_order)
{
	if (store->run != NULL && in_order)
		ulnet_run_end(store->run, RUN_STORE(store));
	if (store->run != NULL)
		sim_heap_free(store, store->run, ulnet_run_size());
	store->run = NULL;
	store->served = store->closed = false;
	store->channels = store->buffers = 0;
}

int
sim_store_serve(struct store *store)
{
	const struct ulnet_backend backend = {
		.size = sizeof(backend),
		.kind = "sim",
		.submit = submit,
		.open_channel = open_channel,
		.close_channel = close_channel,
		.get_buffer = store->has_buffers ? get_buffer : NULL,
		.put_buffer = store->has_buffers ? put_buffer : NULL,
		.grow = grow,
		.close = close_store,
	};
	struct ulnet_target_volume_opts opts = {
		.size = sizeof(opts),
		.flags = (store->read_only ? ULNET_VOLUME_READ_ONLY : 0U) |
			 (store->pi ? ULNET_VOLUME_PI : 0U),
		.name = store->name,
		.id = store->id,
		.capacity = store->size,
		.block_size = store->block_size,
		.backend = &backend,
		.arg = store,
	};
	int rc = 0;

	if (!store->read_only) {
		opts.run = store->run = sim_heap_alloc(store, ulnet_run_size());
		rc = ulnet_run_begin(store->run, RUN_STORE(store), store->image->storage,
				     store->run_flags);
	}
	if (rc < 0) {
		end_run(store, false);
		return rc;
	}
	rc = ulnet_target_add_volume(store->target->target, &opts);
	store->served = rc == 0;
	if (rc != 0)
		end_run(store, true);
	return rc;
}

void
sim_store_remove(struct store *store)
{
	int rc = ulnet_target_remove_volume(store->target->target, store->name);

	SIM_REQUIRE(store->target->node->world, rc == 0, "a volume is not removed: %d", rc);
	store->served = false;
}

bool
sim_store_is_idle(struct store *store)
{
	if (!store->closed)
		return false;
	end_run(store, true);
	return true;
}

int
sim_target_begin(struct sim_target *target)
{
	int rc = ulnet_target_create(target->node->engine, &target->target);

	for (unsigned i = 0; i < target->store_count && rc == 0; i++)
		rc = sim_store_serve(&target->stores[i]);
	SIM_REQUIRE(target->node->world, rc == 0 || rc == -ENOMEM, "a target does not begin: %s",
		    ulnet_last_error());
	if (rc != 0 && target->target != NULL)
		sim_target_end(target, SIM_TARGET_STOPPED);
	return rc;
}

void
sim_target_start(struct sim_target *target)
{
	struct sim_node *node = target->node;
	int rc = sim_target_begin(target);

	for (int i = 0; i < ulnet_core_count(node->engine) && rc == 0; i++)
		rc = ulnet_target_start(target->target, node->cores[i]);
	SIM_REQUIRE(node->world, rc == 0, "a target does not start: %s", ulnet_last_error());
	target->serving = true;
}

bool
sim_target_try_stop(struct sim_target *target)
{
	target->serving = false;
	for (int i = 0; i < ulnet_core_count(target->node->engine); i++)
		target->serving |= ulnet_target_stop(target->target, target->node->cores[i]) != 0;
	return !target->serving;
}

/* The keeper's descriptor hears of a failed sync that the target did not live to see. */
static void
abandon_ops(struct disk *disk)
{
	for (struct disk_op *op = disk->ops; op != NULL; op = op->next) {
		bool lands = sim_chance(disk->target->node->world, 50);
		int result = lands ? carry_out(op) : 0;

		if (op->io->op == DISK_SYNC && !lands)
			free(op->snapshot);
		else if (op->io->op == DISK_SYNC && result != 0)
			op->store->run->sync_error = result;
	}
	disk->ops = NULL;
}

void
sim_target_end(struct sim_target *target, enum sim_target_end how)
{
	for (unsigned i = 0; i < SIM_MAX_CORES; i++)
		abandon_ops(&target->disks[i]);
	if (!target->serving)
		SIM_REQUIRE(target->node->world, ulnet_target_destroy(target->target) == 0, "%s",
			    ulnet_last_error());
	target->target = NULL;
	target->serving = false;
	for (unsigned i = 0; i < target->store_count; i++) {
		struct sim_image *image = target->stores[i].image;

		end_run(&target->stores[i], how == SIM_TARGET_STOPPED || how == SIM_TARGET_KILLED);
		if (how == SIM_TARGET_POWER_FAILED)
			memcpy(image->cached, image->durable, image->size);
	}
}
