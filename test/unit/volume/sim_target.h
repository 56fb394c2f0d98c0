/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The volume server on a simulated node, with a simulated back end. Its storage has a volatile
 * cache, and its operations end when and how the test says.
 */
#ifndef UL_TEST_SIM_TARGET_H
#define UL_TEST_SIM_TARGET_H

#include "sim/world.h"
#include "target/run.h"

#define SIM_MAX_STORES 4
#define KIND(kind) (1U << (kind))

enum disk_kind {
	DISK_READ = ULNET_BACKEND_READ,
	DISK_WRITE = ULNET_BACKEND_WRITE,
	DISK_SYNC = ULNET_BACKEND_FLUSH,
	DISK_DISCARD = ULNET_BACKEND_DISCARD,
	DISK_ZERO = ULNET_BACKEND_WRITE_ZEROES,
	DISK_EXTENTS = ULNET_BACKEND_EXTENTS,
	DISK_SIZE = ULNET_BACKEND_GET_SIZE, /* never held by sim_target.held */
	DISK_RECORD = ULNET_BACKEND_RECORD,
	DISK_TABLE, /* no operation: for sim_target.errors, the saving of a table of resends */
	DISK_KINDS,
};

struct sim_image {
	uint32_t size;
	uint64_t storage;        /* its fingerprint, and so its identity */
	uint8_t *cached;         /* what a read would see */
	uint8_t *durable;        /* what a power failure would leave */
	uint64_t syncs, synced;  /* syncs begun; the number of the sync that made @durable */
	struct tg_record record; /* its history is 0 if there is none */
	void *handover;          /* or NULL */
	size_t handover_size;
	bool gone; /* every operation fails with -ENOMEDIUM */
};

/* A volume's back end. */
struct store {
	/* These take effect when it is next served, and @size also as the storage's growth. */
	const char *name;
	char id[VOL_ID_SIZE + 1];
	bool read_only, pi;
	uint32_t block_size;
	uint64_t size;
	uint32_t run_flags;
	bool has_buffers;      /* it supplies them, subject to the fields below */
	bool hung;             /* none of its operations ends */
	unsigned buffer_limit; /* if not 0, it has no more buffers out at once */
	uint64_t
		withholds_ns; /* at one of the next requests it runs out of buffers for this long */
	uint64_t no_buffers_until;
	bool at_once; /* its operations end inside submit() */

	struct sim_target *target;
	struct sim_image *image;
	struct ulnet_run *run; /* NULL between runs */
	bool served, closed;
	unsigned channels, buffers;
	struct sim_channel {
		struct store *store;
		unsigned core;
	} on_core[SIM_MAX_CORES];
};

struct disk_op {
	struct ulnet_backend_io *io;
	struct store *store;
	struct snapshot *snapshot; /* of a sync */
	struct disk_op *next;
};

struct disk {
	struct sim_target *target;
	struct disk_op *ops; /* the newest first */
	unsigned started;    /* operations, not counting those for the size and the record */
};

struct sim_target {
	struct sim_node *node;
	struct ulnet_target *target; /* NULL between runs */
	bool serving; /* on some core; whoever starts and stops the cores sets this */
	struct store stores[SIM_MAX_STORES];
	unsigned store_count;
	struct disk disks[SIM_MAX_CORES];
	unsigned started[DISK_KINDS];
	/* The test's to set. */
	unsigned held;          /* KIND() of the operations that do not end */
	unsigned delay_percent; /* chance that a step leaves an operation pending */
	int errors[DISK_KINDS]; /* a sync that fails drops what it was to write, as Linux does */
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

/* A store for each start to serve. */
struct store *sim_target_add(struct sim_target *target, const char *name, struct sim_image *image);

/* Put other storage behind a store, with the identity of that storage. Not while it is served. */
void sim_store_set_image(struct store *store, struct sim_image *image);

/* Begin the store's run, and add its volume. Returns 0 or a negative errno. */
int sim_store_serve(struct store *store);

/* Remove the volume. Its run ends in a later sim_store_is_idle() that returns true. */
void sim_store_remove(struct store *store);
bool sim_store_is_idle(struct store *store);

/* Create the target with all stores, for a caller that starts the cores itself. It may lack memory.
 */
int sim_target_begin(struct sim_target *target);

/* The same, and start it on a node that is running, with every core attached. */
void sim_target_start(struct sim_target *target);

/* End operations of the given KIND()s, less those passed over. Returns whether any ended. */
bool sim_disk_finish(struct disk *disk, unsigned kinds);
bool sim_target_finish(struct sim_target *target, unsigned kinds);

/* Let the disks end what is not held. Call this with each sim_step(). */
static inline bool
sim_target_step(struct sim_target *target)
{
	return sim_target_finish(target, ~target->held | KIND(DISK_SIZE));
}

/* Begin or go on with an orderly stop. Returns whether every core has stopped serving. */
bool sim_target_try_stop(struct sim_target *target);

/*
 * End the target. If a core still serves, each operation under way lands or not by chance, and the
 * caller must be crashing the node. What the cores have from malloc() is then the caller's to free.
 */
void sim_target_end(struct sim_target *target, enum sim_target_end how);

#endif
