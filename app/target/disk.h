/* SPDX-License-Identifier: BSD-3-Clause */
/* One core's asynchronous file operations, by io_uring or by threads. Thread: that core's. */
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
	/* io_uring cannot do the following, so threads do them. */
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
	int result; /* this and @next are private to disk.c and workers.c */
	struct disk_op *next;
};

/*
 * Create a queue for at most @depth operations at once, whose threads run on @cpus. Returns 0 or a
 * negative errno.
 */
int disk_create(unsigned depth, const cpu_set_t *cpus, struct disk **created);
void disk_destroy(struct disk *disk);

/* Queue @op. The next disk_poll() submits all queued operations together. */
void disk_start(struct disk *disk, struct disk_op *op);

/* Have @disk's core run @op->done, with a result of 0. Thread: any. */
void disk_post(struct disk *disk, struct disk_op *op);

/* The negative errno with which io_uring failed, so that threads replace it; or 0. */
int disk_ring_error(const struct disk *disk);

/* Submit and reap. Returns whether anything happened. */
bool disk_poll(struct disk *disk);

/*
 * File descriptor @index (below DISK_FDS), or -1. At least one of these descriptors is readable
 * while completions wait.
 */
int disk_fd(const struct disk *disk, unsigned index);

/* Whether io_uring has refused a submission for now. No descriptor signals when to retry. */
bool disk_is_backed_up(const struct disk *disk);

#endif
