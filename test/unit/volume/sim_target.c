/* SPDX-License-Identifier: BSD-3-Clause */
/* The target's cores on a simulated node, with simulated storage in place of the host's. */
#include "sim_target.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A sync makes durable only what the file held when the sync began. */
struct snapshot {
	uint64_t number;
	uint8_t bytes[];
};

static void *
must_allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (memory == NULL)
		abort();
	return memory;
}

void
sim_image_init(struct sim_image *image, uint32_t size, uint64_t storage)
{
	*image = (struct sim_image){
		.size = size,
		.storage = storage,
		.cached = must_allocate(size),
		.durable = must_allocate(size),
		.canary = CANARY,
	};
}

void
sim_image_free(struct sim_image *image)
{
	free(image->cached);
	free(image->durable);
	free(image->handover);
}

enum store_fault
store_check(const struct store *store)
{
	return store->backing->image->fault;
}

int
store_sync(const struct store *store)
{
	struct sim_image *image = store->backing->image;
	int rc = store->backing->target->errors[DISK_SYNC];

	memcpy(rc == 0 ? image->durable : image->cached, rc == 0 ? image->cached : image->durable,
	       image->size);
	image->synced = ++image->syncs;
	return rc;
}

bool
record_read(const struct store *store, struct record *record)
{
	*record = store->backing->image->record;
	return record->history != 0;
}

int
record_write(const struct store *store, const struct record *record)
{
	int rc = store->backing->target->errors[DISK_RECORD];

	if (rc == 0)
		store->backing->image->record = *record;
	return rc;
}

void
resend_file_write(const struct store *store, const void *data, size_t size)
{
	struct sim_image *image = store->backing->image;

	free(image->handover);
	image->handover = memcpy(must_allocate(size), data, size);
	image->handover_size = size;
}

void *
resend_file_read(const struct store *store, size_t *size)
{
	const struct sim_image *image = store->backing->image;

	*size = image->handover_size;
	return image->handover != NULL ? memcpy(must_allocate(*size), image->handover, *size)
				       : NULL;
}

void
disk_start(struct disk *disk, struct disk_op *op)
{
	const struct store *store = op->store;
	struct sim_image *image = store->backing->image;

	SIM_REQUIRE(disk->target->node->world,
		    op->offset + op->length <= image->size &&
			    (op->offset | op->length) % store->block_size == 0,
		    "the disk is given %u bytes at %" PRIu64, op->length, op->offset);
	if (op->kind == DISK_SYNC) {
		struct snapshot *snapshot = must_allocate(sizeof(*snapshot) + image->size);

		snapshot->number = ++image->syncs;
		memcpy(snapshot->bytes, image->cached, image->size);
		op->buf = snapshot;
	}
	op->next = disk->ops;
	disk->ops = op;
	disk->started += op->kind != DISK_CHECK && op->kind != DISK_RECORD;
	disk->target->started[op->kind]++;
}

void
disk_post(struct disk *disk, struct disk_op *op)
{
	op->next = disk->posted;
	disk->posted = op;
}

static int
end_sync(const struct disk_op *op, int error)
{
	struct sim_image *image = op->store->backing->image;
	struct snapshot *snapshot = op->buf;

	for (uint32_t at = 0; error != 0 && at < image->size; at += 512) {
		uint32_t length = UL_MIN(image->size - at, 512U);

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

static int
carry_out(const struct sim_target *target, const struct disk_op *op)
{
	uint8_t *bytes = op->store->backing->image->cached + op->offset;
	uint64_t room = op->offset < target->limit ? target->limit - op->offset : 0;
	uint32_t length = (uint32_t)UL_MIN(
		target->most != 0 ? UL_MIN(op->length, target->most) : op->length, room);

	if (op->kind == DISK_SYNC)
		return end_sync(op, target->errors[DISK_SYNC]);
	if (target->errors[op->kind] != 0)
		return target->errors[op->kind];
	switch (op->kind) {
	case DISK_READ:
		memcpy(op->buf, bytes, length);
		return (int)length;
	case DISK_WRITE:
		memcpy(bytes, op->buf, length);
		return length != 0 ? (int)length : -ENOSPC;
	case DISK_CHECK:
		return (int)store_check(op->store);
	case DISK_RECORD:
		return store_update_record(op->store, op->buf);
	default:
		memset(bytes, 0, op->length);
		return 0;
	}
}

bool
sim_disk_finish(struct disk *disk, unsigned kinds)
{
	struct sim_target *target = disk->target;
	struct disk_op *ops = disk->ops, *posted = disk->posted, *next;
	bool any = posted != NULL;

	disk->ops = disk->posted = NULL;
	for (struct disk_op *op = posted; op != NULL; op = next) {
		next = op->next;
		op->done(op, 0);
	}
	for (struct disk_op *op = ops; op != NULL; op = next) {
		next = op->next;
		if (!(kinds & KIND(op->kind)) ||
		    sim_chance(target->node->world, target->delay_percent)) {
			op->next = disk->ops;
			disk->ops = op;
			continue;
		}
		op->done(op, carry_out(target, op));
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
	target->target.stores = target->stores;
	target->limit = UINT64_MAX;
	for (unsigned i = 0; i < SIM_MAX_CORES; i++)
		target->disks[i].target = target;
}

void
sim_store_set_image(struct store *store, struct sim_image *image)
{
	store->backing->image = image;
	store->size = image->size;
	store->storage = image->storage;
	store->canary = &image->canary;
	snprintf(store->id, sizeof(store->id), "%016" PRIx64, image->storage);
}

struct store *
sim_target_add(struct sim_target *target, const char *name, struct sim_image *image)
{
	static int sync_fds[SIM_MAX_CORES];
	unsigned index = target->target.store_count++;
	struct store *store = &target->stores[index];

	store->name = store->path = name;
	store->sync_fds = sync_fds;
	store->block_size = 1;
	store->backing = &target->backings[index];
	store->backing->target = target;
	sim_store_set_image(store, image);
	return store;
}

void
sim_target_begin(struct sim_target *target)
{
	struct sim_node *node = target->node;
	int rc = 0;

	for (unsigned i = 0; i < target->target.store_count && rc == 0; i++)
		rc = store_begin_run(&target->stores[i],
				     (uint64_t)sim_below(node->world, UINT32_MAX) << 1);
	SIM_REQUIRE(node->world, rc == 0, "a store's run does not begin: %d", rc);
	target->target.sessions = sessions_create(target->target.store_count, SIM_MAX_CORES);
}

void
sim_target_start(struct sim_target *target)
{
	struct sim_node *node = target->node;
	int rc = 0;

	sim_target_begin(target);
	for (int i = 0; i < ulnet_core_count(node->engine) && rc == 0; i++)
		rc = target_core_create(&target->target, node->cores[i], &target->disks[i],
					&target->tcores[i]);
	SIM_REQUIRE(node->world, rc == 0, "a target core does not start: %d", rc);
}

bool
sim_target_try_stop(struct sim_target *target)
{
	bool gone = true;

	for (unsigned i = 0; i < SIM_MAX_CORES; i++) {
		if (target->tcores[i] != NULL && target_core_destroy(target->tcores[i]) == 0)
			target->tcores[i] = NULL;
		gone = gone && target->tcores[i] == NULL;
	}
	return gone;
}

/* The keeper's descriptor hears of a failed sync that the target did not live to see. */
static void
abandon_ops(struct disk *disk)
{
	for (struct disk_op *op = disk->ops; op != NULL; op = op->next) {
		bool lands = sim_chance(disk->target->node->world, 50);
		int result = lands ? carry_out(disk->target, op) : 0;

		if (op->kind == DISK_SYNC && !lands)
			free(op->buf);
		else if (op->kind == DISK_SYNC && result != 0)
			op->store->sync_error = result;
	}
	disk->ops = disk->posted = NULL;
}

void
sim_target_end(struct sim_target *target, enum sim_target_end how)
{
	for (unsigned i = 0; i < SIM_MAX_CORES; i++)
		abandon_ops(&target->disks[i]);
	memset(target->tcores, 0, sizeof(target->tcores));
	sessions_destroy(target->target.sessions);
	for (unsigned i = 0; i < target->target.store_count; i++) {
		struct sim_image *image = target->backings[i].image;

		if (how == SIM_TARGET_STOPPED || how == SIM_TARGET_KILLED)
			store_end_run(&target->stores[i]);
		if (how == SIM_TARGET_POWER_FAILED)
			memcpy(image->cached, image->durable, image->size);
		store_free_run(&target->stores[i]);
	}
}
