/* SPDX-License-Identifier: BSD-3-Clause */
/* Between taking a set's items (pool.c) and changing its size (pool_resize.c). Thread: the core. */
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

/* Hand the loaded list back to its pool. The functions below need that done. */
void ul_pool_unload(struct ul_pool_set *set);

/* Record whether @pool has free items. */
void ul_pool_restock(struct ul_pool_set *set, const struct ul_pool *pool);

/* Arrange a later step for the waiters that can now be served. */
void ul_pool_schedule_wake(struct ul_pool_set *set);

/* Ask for a pool when no more than this many items are free. */
uint32_t ul_pool_low_water(const struct ul_pool_set *set, uint32_t total);

bool ul_pool_may_grow(const struct ul_pool_set *set);

/* Send the request that the set's state calls for, if any. */
void ul_pool_maintain(struct ul_pool_set *set);

#endif
