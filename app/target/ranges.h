/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Range locks for the changes in flight on one store, across all cores. Two changes that share a
 * block run in arrival order if either is a resend or a read-modify-write, or if their clients
 * differ.
 */
#ifndef TARGET_RANGES_H
#define TARGET_RANGES_H

#include <pthread.h>
#include <sys/queue.h>

#include "disk.h"

struct range {
	uint64_t start, end; /* byte offsets, aligned to blocks */
	uint64_t client;
	bool rewrites; /* the change may read a block and write it back */
	/* If range_lock() returns false, @op is posted to @disk once the lock is granted. */
	struct disk *disk;
	struct disk_op *op;
	/* Private to ranges.c. */
	TAILQ_ENTRY(range) link;
	unsigned blockers; /* earlier ranges that conflict with this range */
};

struct ranges {
	pthread_mutex_t lock; /* never held across an operation of the disk */
	TAILQ_HEAD(, range) list;
	unsigned waiting;
};

void ranges_init(struct ranges *ranges);

/* Returns true if the lock is granted at once. Thread: any. */
bool range_lock(struct ranges *ranges, struct range *range);
void range_unlock(struct ranges *ranges, struct range *range);

#endif
