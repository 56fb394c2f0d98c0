/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared by pool.c (get and put) and pool_resize.c (grow and shrink). Thread: the data core. */
#ifndef UL_MEM_POOL_PRIVATE_H
#define UL_MEM_POOL_PRIVATE_H

#include "mem/pool.h"

/* In the order of UL_POOL_KIND_COUNTERS. */
enum ul_pool_counter {
	UL_POOL_ITEMS,
	UL_POOL_GROWS,
	UL_POOL_SHRINKS,
	UL_POOL_MISSES,
	UL_POOL_WAITS,
	UL_POOL_WAIT_NS,
};

void ul_pool_count(struct ul_pool_set *set, enum ul_pool_counter which, int64_t change);

/* Move the loaded free list back to its pool. Do this before calling the functions below. */
void ul_pool_unload(struct ul_pool_set *set);

/* Record that @pool has @change more free items: in the pool, the set and set->nonempty. */
void ul_pool_count_free(struct ul_pool_set *set, struct ul_pool *pool, int32_t change);

/* Have a later poll wake the waiters that can now be served. */
void ul_pool_schedule_wake(struct ul_pool_set *set);

/* The number of free items at or below which a set of @total items asks for another pool. */
uint32_t ul_pool_low_water(const struct ul_pool_set *set, uint32_t total);

bool ul_pool_may_grow(const struct ul_pool_set *set);

/* Ask the slow thread for a pool if the set is low, or to free the pools of a failed set. */
void ul_pool_maintain(struct ul_pool_set *set);

#endif
