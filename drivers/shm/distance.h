/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whether the CPUs at the two ends of a connection share a cache. Threads move, and so do a guest's
 * CPUs, so a sender keeps measuring: now and then it times the taking back of a cache line that the
 * peer has read, the header of a consumed record. If that takes about as long as a load from
 * memory, the peer reads bulk data faster from memory than from our cache. The peer's tail would
 * not serve for this, as the CPU learns to prefetch it.
 */
#ifndef UL_DRIVERS_SHM_DISTANCE_H
#define UL_DRIVERS_SHM_DISTANCE_H

#include "util/base.h"

/* Bytes of bulk data between two measurements. */
#define UL_SHM_MEASURE_EVERY (256 * 1024)
/*
 * Of the last 8 measurements, this many slow ones mean far, and at most this many near. In a full
 * ring half are fast even from afar, as the sender has prefetched the line.
 */
#define UL_SHM_FAR_FROM 3
#define UL_SHM_NEAR_UP_TO 1
/*
 * A sender that has not looked for this many ticks, about 0.2 ms, counts the peer as near. Other
 * threads may have pushed the line out of every cache meanwhile, and a sender that shares its CPU
 * does best to leave the copy to the peer.
 */
#define UL_SHM_STALE_TICKS 600000

struct ul_shm_distance {
	int32_t until_due;       /* bytes; a measurement is due while this is negative */
	uint32_t probe_position; /* then: the position of the record to time, and its header */
	_Atomic uint64_t *probe;
	uint64_t looked_at; /* while a measurement is due: the ticks when the tail was last read */
	uint8_t slow;       /* a bit for each of the last measurements */
	bool far;
};

/* The time from which an access counts as slow; UINT32_MAX if the CPU cannot tell. Thread: any. */
uint32_t ul_shm_far_ticks(void);

uint64_t ul_shm_ticks(void);

/* How long it takes to gain the right to write *@word, which keeps its value. */
uint32_t ul_shm_time_claim(_Atomic uint64_t *word);

static inline void
ul_shm_distance_vote(struct ul_shm_distance *distance, bool slow)
{
	distance->until_due = UL_SHM_MEASURE_EVERY;
	distance->slow = (uint8_t)(distance->slow << 1 | slow);
	distance->far = __builtin_popcount(distance->slow) >=
			(distance->far ? UL_SHM_NEAR_UP_TO + 1 : UL_SHM_FAR_FROM);
}

#endif
