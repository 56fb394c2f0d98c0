/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A pool set: fixed-size items that one data core takes and returns without a lock. The first pool
 * is permanent. The slow thread adds others ahead of need, and frees them when they have been idle.
 */
#ifndef UL_MEM_POOL_H
#define UL_MEM_POOL_H

#include "runtime/runtime.h"

#define UL_POOL_MAX_ITEMS (1U << 20)

struct ul_pool;
struct ul_pool_set;

/* The first member of every item. */
struct ul_pool_item {
	struct ul_pool_item *next; /* while it is free */
	struct ul_pool *pool;
	uint32_t index; /* for ul_pool_at() */
};

/* Which counters a set uses. */
enum ul_pool_kind {
	UL_POOL_DESC,
	UL_POOL_MSG,
	UL_POOL_BUF,
	UL_POOL_BOUNCE,
	UL_POOL_LIST,
	UL_POOL_KEY,
	UL_POOL_TEMP_MR,
	UL_POOL_ROUTER,
};

struct ul_pool_config {
	const char *name;
	/* Items are zeroed, and keep their type's alignment, up to a cache line. */
	size_t item_size;
	uint32_t per_pool; /* rounded up to a power of two */
	uint32_t max_items;
	uint32_t reserve;             /* items that only ul_pool_get_reserved() hands out */
	uint32_t idle_ms;             /* 0 follows the shortest pool_idle among the engine's nets */
	struct ul_counters *counters; /* counters that this core writes */
	/* Slow thread, both optional: create the resources of a new pool's items, and free them. */
	int (*fill)(struct ul_pool *pool, void *ctx);
	void (*drain)(struct ul_pool *pool, void *ctx);
	void *ctx;
	enum ul_pool_kind kind;
	/* If set, the size of the first pool. Each later pool doubles the total, up to per_pool. */
	uint32_t first_pool;
	bool deferred; /* the first pool is made when an item is first asked for */
};

struct ul_pool {
	struct ul_pool_item *free;
	char *items;
	uint32_t count, free_count;
	uint32_t number; /* its index in set->pools */
	uint32_t stride;
	uint64_t last_used;
	struct ul_pool *next; /* in the chain of pools to be freed */
	void *data;           /* for the fill and drain callbacks */
};

/* Private to pool*.c and the functions below. */
struct ul_pool_set {
	/*
	 * The fast path. The free list of the first pool with free items is loaded here, so that
	 * get and put touch one cache line. With nothing loaded, both take the slow path.
	 */
	struct ul_pool_item *free;
	struct ul_pool *loaded; /* the pool whose free list is loaded, or NULL */
	int32_t fast_gets;      /* gets left before the slow path must run */
	int32_t fast_gets_at_load;
	struct ul_pool **pools; /* by number, with NULL where there is none */
	uint32_t slots;
	unsigned shift; /* log2 of per_pool */

	uint32_t total;
	uint32_t available; /* free items when the list was loaded */
	uint32_t counted;   /* @total as last reported to the items counter */
	uint32_t pressure;  /* ul_mem.pressure when last checked */
	uint64_t *nonempty; /* a bit for each pool with free items */
	bool failed, waking;
	struct ul_list waiters[2]; /* plain, reserved */
	struct ul_call wake;
	struct ul_timer retry, idle;
	void (*drained)(void *ctx);
	_Atomic uint32_t cap;
	struct ulnet_core *core;
	struct ul_pool_config config;

	/* While a request is pending, the slow thread owns the fields after this flag. */
	bool request_pending;
	struct ul_call request;
	uint32_t want_number, want_count;
	struct ul_pool *incoming, *outgoing;
	bool warned;
};

/*
 * Thread: the slow thread, or any other that is not polling the core. Makes the first pool, unless
 * config->deferred.
 */
int ul_pool_set_create(struct ulnet_core *core, const struct ul_pool_config *config,
		       struct ul_pool_set **created);

/* Thread: any, once nothing runs on the core or the management threads. @set may be NULL. */
void ul_pool_set_destroy(struct ul_pool_set *set);

/* Limit the set to @cap items, but no fewer than first_pool nor more than max_items. Any thread. */
void ul_pool_set_cap(struct ul_pool_set *set, uint32_t cap);

/* Item number @slot, which is less than pool->count. */
static inline void *
ul_pool_item(const struct ul_pool *pool, uint32_t slot)
{
	return pool->items + (size_t)slot * pool->stride;
}

/*
 * The functions from here on are for the data core.
 *
 * Hand out nothing more, and free each pool when its last item returns. The set must have no
 * waiters. @drained runs in a later poll, with the configuration's ctx, once no pool and no call is
 * left: any thread may then destroy the set.
 */
void ul_pool_set_fail(struct ul_pool_set *set, void (*drained)(void *ctx));

/*
 * Like ul_pool_set_fail(), for a caller that repeats it until it returns true. Any waiter is
 * forgotten. Every item must have returned.
 */
bool ul_pool_set_retire(struct ul_pool_set *set);

void *ul_pool_get_slow(struct ul_pool_set *set, bool reserved);
void ul_pool_put_slow(struct ul_pool_set *set, struct ul_pool_item *item);

static UL_INLINE void *
ul_pool_take(struct ul_pool_set *set, bool reserved)
{
	struct ul_pool_item *item = set->free;

	if (UL_UNLIKELY(set->fast_gets <= 0))
		return ul_pool_get_slow(set, reserved);
	set->fast_gets--;
	set->free = item->next;
	return item;
}

/* Returns NULL if no item is free now. */
static UL_INLINE void *
ul_pool_get(struct ul_pool_set *set)
{
	return ul_pool_take(set, false);
}

static UL_INLINE void *
ul_pool_get_reserved(struct ul_pool_set *set)
{
	return ul_pool_take(set, true);
}

static UL_INLINE void
ul_pool_put(struct ul_pool_set *set, void *taken)
{
	struct ul_pool_item *item = taken;

	if (UL_UNLIKELY(item->pool != set->loaded)) {
		ul_pool_put_slow(set, item);
		return;
	}
	item->next = set->free;
	set->free = item;
	set->fast_gets++;
}

/*
 * The item with this index, taken or free; NULL if there is none. Any index is safe. A pool that
 * was freed and added again has zeroed items under the old indices.
 */
static inline void *
ul_pool_at(const struct ul_pool_set *set, uint32_t index)
{
	uint32_t number = index >> set->shift;
	uint32_t slot = index - (number << set->shift);
	const struct ul_pool *pool = number < set->slots ? set->pools[number] : NULL;

	return pool != NULL && slot < pool->count ? ul_pool_item(pool, slot) : NULL;
}

/* An exclusive upper bound on the items' indices. */
static inline uint32_t
ul_pool_index_limit(const struct ul_pool_set *set)
{
	return set->slots << set->shift;
}

static inline uint32_t
ul_pool_in_use(const struct ul_pool_set *set)
{
	return set->total - set->available - (uint32_t)(set->fast_gets - set->fast_gets_at_load);
}

/* Whether the set's latest attempt to grow has failed for lack of memory. */
static inline bool
ul_pool_is_stunted(const struct ul_pool_set *set)
{
	return ul_timer_running(&set->retry);
}

/* The items that any party may hold, however full the set is. */
#define UL_POOL_SHARE_FLOOR 2U

/*
 * Whether a party that holds @held items may take another, so that parties which never return
 * theirs leave some for the rest. The last quarter of the cap is for parties below the floor. Of
 * the other three, a party may hold half as many as are left: a quarter of the cap if it is alone.
 */
static inline bool
ul_pool_share_allows(const struct ul_pool_set *set, uint32_t held)
{
	uint32_t cap = atomic_load_explicit(&set->cap, memory_order_relaxed);

	return held < UL_POOL_SHARE_FLOOR || 2 * held + ul_pool_in_use(set) < cap - cap / 4;
}

/*
 * A place in the queue for an item. Initialise @link; remove @link from its list to stop waiting.
 */
struct ul_pool_waiter {
	struct ul_list link;
	void (*fn)(struct ul_pool_waiter *waiter);
	uint64_t since; /* private */
};

/* For a caller that got no item: call waiter->fn once, from a later poll, when an item is free. */
void ul_pool_wait(struct ul_pool_set *set, struct ul_pool_waiter *waiter, bool reserved);

/* Count a wait that is for a share of the set, not in its queues. */
void ul_pool_count_wait(struct ul_pool_set *set);

/* Whether taking an item now would overtake a waiter in the plain or the @reserved queue. */
static inline bool
ul_pool_has_waiters(const struct ul_pool_set *set, bool reserved)
{
	return !ul_list_empty(&set->waiters[reserved]);
}

#endif
