/* SPDX-License-Identifier: BSD-3-Clause */
/* The slow path of getting and putting a pool set's items, and waiting for an item. */
#include "mem/pool_private.h"

#define WAKE_BUDGET 64

void
ul_pool_count(struct ul_pool_set *set, enum ul_pool_counter which, int64_t change)
{
	static const size_t first[] = {
		[UL_POOL_DESC] = offsetof(struct ul_counters, desc_items),
		[UL_POOL_MSG] = offsetof(struct ul_counters, msg_items),
		[UL_POOL_BUF] = offsetof(struct ul_counters, buf_items),
		[UL_POOL_BOUNCE] = offsetof(struct ul_counters, bounce_items),
		[UL_POOL_LIST] = offsetof(struct ul_counters, list_items),
		[UL_POOL_KEY] = offsetof(struct ul_counters, key_items),
		[UL_POOL_TEMP_MR] = offsetof(struct ul_counters, lease_items),
		[UL_POOL_ROUTER] = offsetof(struct ul_counters, router_items),
	};
	size_t offset = first[set->config.kind] + which * sizeof(ul_counter_t);

	ul_count((void *)((char *)set->config.counters + offset), change);
}

void
ul_pool_count_free(struct ul_pool_set *set, struct ul_pool *pool, int32_t change)
{
	uint64_t bit = UINT64_C(1) << pool->number % 64;

	pool->free_count += (uint32_t)change;
	set->available += (uint32_t)change;
	if (pool->free_count != 0)
		set->nonempty[pool->number / 64] |= bit;
	else
		set->nonempty[pool->number / 64] &= ~bit;
}

/* The lowest-numbered pool with a free item. The caller has checked that there is one. */
static struct ul_pool *
first_nonempty(const struct ul_pool_set *set)
{
	unsigned word = 0;

	while (set->nonempty[word] == 0)
		word++;
	return set->pools[word * 64 + (unsigned)__builtin_ctzll(set->nonempty[word])];
}

void
ul_pool_unload(struct ul_pool_set *set)
{
	struct ul_pool *pool = set->loaded;

	if (pool == NULL)
		return;
	pool->free = set->free;
	pool->last_used = set->core->exec.now;
	ul_pool_count_free(set, pool, set->fast_gets - set->fast_gets_at_load);
	set->loaded = NULL;
	set->fast_gets = 0;
	set->fast_gets_at_load = 0;
}

/* Load a free list for the fast path, unless there are waiters for ul_pool_put() to wake. */
static void
load(struct ul_pool_set *set)
{
	uint32_t keep = set->config.reserve;
	struct ul_pool *pool;

	if (set->available == 0 || set->failed || ul_pool_has_waiters(set, false) ||
	    ul_pool_has_waiters(set, true))
		return;
	if (ul_pool_may_grow(set))
		keep = ul_pool_low_water(set, set->total) + 1;
	pool = first_nonempty(set);
	set->loaded = pool;
	set->free = pool->free;
	set->fast_gets = UL_MIN((int32_t)pool->free_count, (int32_t)set->available - (int32_t)keep);
	set->fast_gets_at_load = set->fast_gets;
}

static bool
can_serve(const struct ul_pool_set *set, bool reserved)
{
	return !set->failed && set->available > (reserved ? 0 : set->config.reserve);
}

void *
ul_pool_get_slow(struct ul_pool_set *set, bool reserved)
{
	struct ul_pool_item *item = NULL;

	ul_pool_unload(set);
	if (can_serve(set, reserved)) {
		struct ul_pool *pool = first_nonempty(set);

		item = pool->free;
		pool->free = item->next;
		ul_pool_count_free(set, pool, -1);
	} else {
		ul_pool_count(set, UL_POOL_MISSES, 1);
	}
	ul_pool_maintain(set);
	load(set);
	return item;
}

void
ul_pool_put_slow(struct ul_pool_set *set, struct ul_pool_item *item)
{
	struct ul_pool *pool = item->pool;

	ul_pool_unload(set);
	assert(pool->free_count < pool->count);
	item->next = pool->free;
	pool->free = item;
	pool->last_used = set->core->exec.now;
	ul_pool_count_free(set, pool, 1);
	if (set->failed && pool->free_count == pool->count)
		ul_pool_maintain(set);
	ul_pool_schedule_wake(set);
	load(set);
}

/* Waiters that may use the reserve go first, since their work is what frees other items. */
static struct ul_pool_waiter *
next_waiter(const struct ul_pool_set *set)
{
	bool reserved = ul_pool_has_waiters(set, true);

	if (!can_serve(set, reserved))
		return NULL;
	return UL_LIST_FIRST(&set->waiters[reserved], struct ul_pool_waiter, link);
}

/* Call waiters while items remain, so that a waiter that takes no item blocks nobody behind it. */
static void
wake(struct ul_call *call)
{
	struct ul_pool_set *set = UL_CONTAINER(call, struct ul_pool_set, wake);

	for (unsigned i = 0; i < WAKE_BUDGET; i++) {
		struct ul_pool_waiter *waiter = next_waiter(set);

		if (waiter == NULL)
			break;
		ul_list_remove(&waiter->link);
		ul_pool_count(set, UL_POOL_WAIT_NS, (int64_t)(set->core->exec.now - waiter->since));
		waiter->fn(waiter);
	}
	set->waking = false;
	ul_pool_unload(set);
	ul_pool_schedule_wake(set);
	if (set->failed)
		ul_pool_maintain(set);
}

void
ul_pool_schedule_wake(struct ul_pool_set *set)
{
	if (set->waking || next_waiter(set) == NULL)
		return;
	set->waking = true;
	ul_exec_send(&set->core->exec, &set->core->exec, &set->wake, wake);
}

void
ul_pool_wait(struct ul_pool_set *set, struct ul_pool_waiter *waiter, bool reserved)
{
	ul_pool_unload(set);
	waiter->since = set->core->exec.now;
	ul_list_move(&set->waiters[reserved], &waiter->link);
	ul_pool_count(set, UL_POOL_WAITS, 1);
	ul_pool_schedule_wake(set);
}

void
ul_pool_count_wait(struct ul_pool_set *set)
{
	ul_pool_count(set, UL_POOL_WAITS, 1);
}
