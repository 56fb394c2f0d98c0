/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whether the CPUs at the two ends of a connection share a cache. Threads move, and so do a guest's
 * CPUs, so a sender keeps measuring: now and then it times a load of the peer's tail. A load that
 * finds a new value has fetched the cache line from the peer's CPU. If that takes about as long as
 * a load from memory, the peer reads bulk data faster from memory than from our cache.
 */
#ifndef UL_DRIVERS_SHM_DISTANCE_H
#define UL_DRIVERS_SHM_DISTANCE_H

#include "util/base.h"

/* Bytes of bulk data between two measurements. */
#define UL_SHM_MEASURE_EVERY (256 * 1024)
/* Of the last 32 loads, this many slow ones mean far, and at most this many near. */
#define UL_SHM_FAR_FROM 5
#define UL_SHM_NEAR_UP_TO 1

struct ul_shm_distance {
	int32_t until_due; /* bytes; a measurement is due while this is negative */
	uint32_t slow;     /* a bit for each of the last loads */
	bool far;
};

/* The time from which a load counts as slow; UINT32_MAX on a CPU that cannot tell. Thread: any. */
uint32_t ul_shm_far_ticks(void);

/* Load *@word with acquire order, and store the time that took in *@ticks. */
uint32_t ul_shm_timed_load(const _Atomic uint32_t *word, uint32_t *ticks);

/* Count a load that found a new value. Most are fast even from afar, as the CPU prefetches. */
static inline void
ul_shm_distance_vote(struct ul_shm_distance *distance, bool slow)
{
	distance->until_due = UL_SHM_MEASURE_EVERY;
	distance->slow = distance->slow << 1 | slow;
	distance->far = __builtin_popcount(distance->slow) >=
			(distance->far ? UL_SHM_NEAR_UP_TO + 1 : UL_SHM_FAR_FROM);
}

#endif
