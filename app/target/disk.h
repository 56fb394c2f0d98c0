/* SPDX-License-Identifier: BSD-3-Clause */
/* One core's io_uring. Thread: that core's. */
#ifndef TARGET_DISK_H
#define TARGET_DISK_H

#include <stdbool.h>
#include <stdint.h>

struct disk;

enum disk_kind {
	DISK_READ,
	DISK_WRITE,
	DISK_SYNC,
	DISK_PUNCH, /* zero a range and give its space back */
	DISK_ZERO,  /* zero a range and keep its space */
};

struct disk_op {
	enum disk_kind kind;
	int fd;
	bool in_memory; /* the file never waits for a device */
	uint32_t length;
	uint64_t offset;
	void *buf;
	/* Runs from disk_poll(), with a count of bytes that may be short, or a negative errno. */
	void (*done)(struct disk_op *op, int result);
	struct disk_op *next;
};

/* For at most @depth operations at once. Returns 0 or a negative errno. */
int disk_create(unsigned depth, struct disk **created);
void disk_destroy(struct disk *disk);

/* It reaches the kernel with the next disk_poll(), along with the others. */
void disk_start(struct disk *disk, struct disk_op *op);

/* Submit and reap. Returns whether anything happened. */
bool disk_poll(struct disk *disk);

/* Readable while there is something to reap. */
int disk_fd(const struct disk *disk);

/* Whether the kernel has refused a submission for now, of whose end the descriptor tells nothing.
 */
bool disk_is_backed_up(const struct disk *disk);

#endif
