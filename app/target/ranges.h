/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The changes to one store that are under way, on all cores. Two that share a block take turns, in
 * the order in which they came, if either rewrites bytes beside its own or their clients differ.
 */
#ifndef TARGET_RANGES_H
#define TARGET_RANGES_H

#include <pthread.h>
#include <sys/queue.h>

#include "disk.h"

struct range {
	uint64_t start, end; /* in whole blocks */
	uint64_t client;
	bool merges; /* it may read a block and write it back */
	/* Posted to @disk when the range has had to wait, and its turn has come. */
	struct disk *disk;
	struct disk_op *op;
	/* The rest is ranges.c's. */
	TAILQ_ENTRY(range) link;
	unsigned blockers; /* earlier ranges that it waits for */
};

struct ranges {
	pthread_mutex_t lock; /* never held across an operation of the disk */
	TAILQ_HEAD(, range) list;
	unsigned waiting;
};

void ranges_init(struct ranges *ranges);

/* Returns whether the caller has the range now. Thread: any. */
bool range_lock(struct ranges *ranges, struct range *range);
void range_unlock(struct ranges *ranges, struct range *range);

#endif
