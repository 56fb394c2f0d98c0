/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The target's cores on a simulated node, with simulated storage in place of the host's. Storage
 * has a volatile cache, and its operations end when and how the test says. A program that links
 * this supplies app_log().
 */
#ifndef UL_TEST_SIM_TARGET_H
#define UL_TEST_SIM_TARGET_H

#include "sim/world.h"
#include "target/core.h"

#define SIM_MAX_STORES 4
#define KIND(kind) (1U << (kind))

struct sim_image {
	uint32_t size;
	uint64_t storage;       /* its fingerprint, and so its identity */
	uint8_t *cached;        /* what a read would see */
	uint8_t *durable;       /* what a power failure would leave */
	uint64_t syncs, synced; /* syncs begun; the number of the sync that made @durable */
	struct record record;   /* its history is 0 if there is none */
	void *handover;         /* or NULL */
	size_t handover_size;
	/* Faults. */
	enum store_fault fault; /* what a check finds */
	uint64_t canary;        /* anything but CANARY tells of a truncation at once */
};

struct backing {
	struct sim_target *target;
	struct sim_image *image;
};

struct disk {
	struct sim_target *target;
	struct disk_op *ops;    /* the newest first */
	struct disk_op *posted; /* the newest first */
	unsigned started;       /* operations, not counting checks and record writes */
};

struct sim_target {
	struct sim_node *node;
	struct store stores[SIM_MAX_STORES];
	struct backing backings[SIM_MAX_STORES];
	struct target target;
	struct disk disks[SIM_MAX_CORES];
	struct target_core *tcores[SIM_MAX_CORES];
	unsigned started[DISK_KINDS];
	/* The test's to set. */
	unsigned held;          /* KIND() of the operations that do not end */
	unsigned delay_percent; /* chance that a step leaves an operation pending */
	int errors[DISK_KINDS]; /* a sync that fails drops what it was to write, as Linux does */
	uint32_t most;          /* the most bytes that a read or write moves, or 0 */
	uint64_t limit;         /* of the files: writes past it find no space, and reads nothing */
};

enum sim_target_end {
	SIM_TARGET_STOPPED,      /* after sim_target_try_stop() has returned true */
	SIM_TARGET_KILLED,       /* kill -9; the keeper lives */
	SIM_TARGET_ALL_KILLED,   /* the keeper too, as with a container */
	SIM_TARGET_POWER_FAILED, /* the cache is lost as well */
};

/* All zero. @storage must differ between images. */
void sim_image_init(struct sim_image *image, uint32_t size, uint64_t storage);
void sim_image_free(struct sim_image *image);

void sim_target_init(struct sim_target *target, struct sim_node *node);

/* Before a start. The store's read_only, pi, block_size and id may be changed then too. */
struct store *sim_target_add(struct sim_target *target, const char *name, struct sim_image *image);

/* Put other storage behind a store, with the identity of that storage. Before a start. */
void sim_store_set_image(struct store *store, struct sim_image *image);

/* Begin a run, for a caller that creates the target cores itself. */
void sim_target_begin(struct sim_target *target);

/* Begin a run and create its target cores, on a node that is running, with every core attached. */
void sim_target_start(struct sim_target *target);

/* End operations of the given KIND()s, less those passed over. Returns whether any ended. */
bool sim_disk_finish(struct disk *disk, unsigned kinds);
bool sim_target_finish(struct sim_target *target, unsigned kinds);

/* Let the disks end what is not held. Call this with each sim_step(). */
static inline bool
sim_target_step(struct sim_target *target)
{
	return sim_target_finish(target, ~target->held);
}

/* Begin or go on with an orderly stop. Returns whether the target cores are gone. */
bool sim_target_try_stop(struct sim_target *target);

/*
 * End the run. Unless it has stopped, each operation under way lands or not by chance, and the
 * caller then calls sim_node_crash(). What the target cores have from malloc() is the caller's to
 * free.
 */
void sim_target_end(struct sim_target *target, enum sim_target_end how);

#endif
