/* SPDX-License-Identifier: BSD-3-Clause */
/* One core's operations on files, by io_uring or by threads. Thread: that core's. */
#ifndef TARGET_DISK_H
#define TARGET_DISK_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#define DISK_FDS 2

struct disk;
struct disk_op;
struct store;

enum disk_kind {
	DISK_READ,
	DISK_WRITE,
	DISK_SYNC,
	DISK_PUNCH, /* zero a range and give its space back */
	DISK_ZERO,  /* zero a range and keep its space */
	/* io_uring has none of the rest. */
	DISK_TRIM,   /* BLKDISCARD */
	DISK_CHECK,  /* store_check() */
	DISK_RECORD, /* store_update_record(), with the record at @buf */
	DISK_KINDS,
};

/* Runs from disk_poll(), with a count of bytes that may be short, or a negative errno. */
typedef void disk_done_fn(struct disk_op *op, int result);

struct disk_op {
	enum disk_kind kind;
	int fd;
	bool in_memory; /* the file never waits for a device */
	uint32_t length;
	uint64_t offset;
	void *buf;
	struct store *store;
	disk_done_fn *done;
	int result; /* the rest is the disk's own */
	struct disk_op *next;
};

/*
 * For at most @depth operations at once. Its threads run on the CPUs of @cpus. Returns 0 or a
 * negative errno.
 */
int disk_create(unsigned depth, const cpu_set_t *cpus, struct disk **created);
void disk_destroy(struct disk *disk);

/* It reaches the kernel with the next disk_poll(), along with the others. */
void disk_start(struct disk *disk, struct disk_op *op);

/* Have @disk's core run @op->done, with a result of 0. Thread: any. */
void disk_post(struct disk *disk, struct disk_op *op);

/* Why threads do the work of io_uring, as a negative errno; or 0. */
int disk_ring_error(const struct disk *disk);

/* Submit and reap. Returns whether anything happened. */
bool disk_poll(struct disk *disk);

/* One of the DISK_FDS descriptors is readable while there is something to reap. It may be -1. */
int disk_fd(const struct disk *disk, unsigned index);

/* Whether the kernel has refused a submission for now, of whose end the descriptor tells nothing.
 */
bool disk_is_backed_up(const struct disk *disk);

#endif
