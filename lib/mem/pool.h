/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A pool set: fixed-size items that one data core takes and returns without a lock. The first pool
 * is permanent. The slow lane adds others ahead of need, and frees them when they have been idle.
 */
#ifndef UL_MEM_POOL_H
#define UL_MEM_POOL_H

#include "engine/engine.h"

struct ul_pool;
struct ul_pool_set;

/* The first member of every item. */
struct ul_pool_item {
	struct ul_pool_item *next; /* while it is free */
	struct ul_pool *pool;
	uint32_t index; /* for ul_pool_at() */
};

struct ul_pool_config {
	const char *name;
	size_t item_size;  /* items are zeroed, and aligned as this size is, up to a cache line */
	uint32_t per_pool; /* rounded up to a power of two */
	uint32_t max_items;
	uint32_t reserve; /* items that only ul_pool_get_reserved() hands out */
	uint32_t idle_ms;
	struct ul_counters *counters; /* a set that the core writes */
	/* Slow lane, both optional: give a new pool's items what they hold, and take it back. */
	int (*fill)(struct ul_pool *pool, void *ctx);
	void (*drain)(struct ul_pool *pool, void *ctx);
	void *ctx;
};

/* Thread: the slow lane, or any while the core is not polled. It fills the first pool. */
int ul_pool_set_create(struct ulnet_core *core, const struct ul_pool_config *config,
		       struct ul_pool_set **set);

/* Thread: any, once nothing runs on the core or the lanes. @set may be NULL. */
void ul_pool_set_destroy(struct ul_pool_set *set);

/* The rest is for the core. NULL means empty for now. */
void *ul_pool_get(struct ul_pool_set *set);
void *ul_pool_get_reserved(struct ul_pool_set *set);
void ul_pool_put(struct ul_pool_set *set, void *item);

/* The item with this index, taken or free; NULL if there is none. Any index is safe. */
void *ul_pool_at(const struct ul_pool_set *set, uint32_t index);

/* No item has an index this high. */
uint32_t ul_pool_index_limit(const struct ul_pool_set *set);
uint32_t ul_pool_in_use(const struct ul_pool_set *set);

/* Waits for an item. @link is initialised; ul_list_remove() on it gives up. */
struct ul_pool_waiter {
	struct ul_list link;
	void (*fn)(struct ul_pool_waiter *waiter);
};

/* After a failed get: call the waiter once, from a later step, when a get is worth trying. */
void ul_pool_wait(struct ul_pool_set *set, struct ul_pool_waiter *waiter, bool reserved);

#endif
