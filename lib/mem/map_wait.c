/* SPDX-License-Identifier: BSD-3-Clause */
/* Making a map wait for a pool item or for memory, and continuing it afterwards. */
#include "mem/map_private.h"

#define WAKE_BUDGET 64
#define NOMEM_RETRY_MS 100

static void
continue_map(struct ul_map *map)
{
	int rc = ul_map_advance(map);

	if (rc != -EINPROGRESS)
		map->done(map, rc);
}

static void
on_item(struct ul_pool_waiter *waiter)
{
	struct ul_map *map = UL_CONTAINER(waiter, struct ul_map, waiter);

	map->woken = true;
	continue_map(map);
}

static struct ul_pool_set *
set_of(const struct ul_domain_core *local, unsigned pool)
{
	if (pool >= UL_MAP_BOUNCES)
		return ul_mem_core_of(local->core)->bounces[pool - UL_MAP_BOUNCES].set;
	if (pool == UL_MAP_SG_TABLES)
		return local->sg_tables;
	return pool == UL_MAP_KEYS ? local->keys : local->temp_mrs;
}

static struct ul_share *
share_of(const struct ul_map *map, unsigned pool)
{
	return &map->mapper->shares[map->sink][pool];
}

/* Wake the first map that waits for the share, if the share now has room. */
static void
pass_on(const struct ul_map *map, unsigned pool)
{
	struct ul_share *share = share_of(map, pool);
	struct ul_map *next = UL_LIST_FIRST(&share->waiters, struct ul_map, waiter.link);

	if (next == NULL || !ul_pool_share_allows(set_of(map->local, pool), share->held))
		return;
	next->woken = next->first = true;
	ul_map_wake(next);
}

static void *
charge(struct ul_map *map, enum ul_map_pool pool, void *item)
{
	if (item == NULL || (map->charged >> pool & 1))
		return item;
	map->charged |= (uint8_t)(1U << pool);
	share_of(map, pool)->held++;
	pass_on(map, pool);
	return item;
}

void
ul_map_uncharge(struct ul_map *map)
{
	for (unsigned pool = 0; map->shared != 0; pool++, map->shared >>= 1, map->charged >>= 1) {
		if (!(map->shared & 1))
			continue;
		share_of(map, pool)->held -= map->charged & 1U;
		pass_on(map, pool);
	}
}

static bool
is_within_share(struct ul_map *map, enum ul_map_pool pool)
{
	const struct ul_share *share = share_of(map, pool);

	map->shared |= (uint8_t)(1U << pool);
	return (map->charged >> pool & 1) ||
	       ((map->woken || ul_list_empty(&share->waiters)) &&
		ul_pool_share_allows(set_of(map->local, pool), share->held));
}

void *
ul_map_try(struct ul_map *map, enum ul_map_pool pool)
{
	struct ul_pool_set *set = set_of(map->local, pool);

	if (!is_within_share(map, pool) || ul_pool_has_waiters(set, false))
		return NULL;
	return charge(map, pool, ul_pool_get(set));
}

void *
ul_map_take(struct ul_map *map, enum ul_map_pool pool)
{
	struct ul_pool_set *set = set_of(map->local, pool);
	struct ul_list *queue = &share_of(map, pool)->waiters;
	bool reserved = !map->sink, within = is_within_share(map, pool), woken = map->woken;
	bool first = map->first;
	void *item = NULL;

	map->woken = map->first = false;
	if (!within) {
		ul_list_append(first ? queue->next : queue, &map->waiter.link);
		ul_pool_count_wait(set);
		return NULL;
	}
	if (woken || !ul_pool_has_waiters(set, reserved))
		item = ul_pool_take(set, reserved);
	if (item == NULL) {
		map->waiter.fn = on_item;
		ul_pool_wait(set, &map->waiter, reserved);
	}
	return charge(map, pool, item);
}

static void
on_wake(struct ul_call *call)
{
	struct ul_domain_core *local = UL_CONTAINER(call, struct ul_domain_core, wake);

	for (unsigned i = 0; i < WAKE_BUDGET && !ul_list_empty(&local->ready); i++) {
		struct ul_map *map = UL_CONTAINER(local->ready.next, struct ul_map, waiter.link);

		ul_list_remove(&map->waiter.link);
		continue_map(map);
	}
	local->waking = !ul_list_empty(&local->ready);
	if (local->waking)
		ul_exec_send(&local->core->exec, &local->core->exec, call, on_wake);
	else
		ul_domain_check_closed(local);
}

void
ul_map_wake(struct ul_map *map)
{
	struct ul_domain_core *local = map->local;

	ul_list_move(&local->ready, &map->waiter.link);
	if (local->waking)
		return;
	local->waking = true;
	ul_exec_send(&local->core->exec, &local->core->exec, &local->wake, on_wake);
}

void
ul_maps_retry_nomem(struct ul_domain_core *local)
{
	struct ul_map *map = UL_LIST_FIRST(&local->nomem_waiters, struct ul_map, waiter.link);

	if (map == NULL)
		return;
	ul_count(&local->counters->reg_wait_ns,
		 (int64_t)(local->core->exec.now - map->waiter.since));
	ul_map_wake(map);
}

/* Retry now and then: another core or process may have freed memory without telling this core. */
static void
on_nomem_timer(struct ul_timer *timer)
{
	struct ul_domain_core *local = UL_CONTAINER(timer, struct ul_domain_core, nomem_timer);

	while (!ul_list_empty(&local->nomem_waiters))
		ul_maps_retry_nomem(local);
}

static void
wait_for_memory(struct ul_map *map)
{
	struct ul_domain_core *local = map->local;

	map->waiter.since = local->core->exec.now;
	ul_list_append(&local->nomem_waiters, &map->waiter.link);
	ul_key_cache_flush(local);
	if (!ul_timer_running(&local->nomem_timer))
		ul_timer_start(&local->core->exec.timers, &local->nomem_timer, NOMEM_RETRY_MS);
}

void
ul_map_resume(struct ul_map *map, int status)
{
	/*
	 * After a failure, release the map's resources, so that other transfers can use them and
	 * finish.
	 */
	if (status != 0)
		ul_map_cancel(map);
	if (map->aborted) {
		if (status != 0 || ul_map_end(map, 0, true) != -EINPROGRESS)
			map->done(map, 0);
		return;
	}
	if (status >= 0)
		continue_map(map);
	else if (ul_is_shortage(status))
		wait_for_memory(map);
	else
		map->done(map, status == -ENODEV || status == -EIO ? -ENETDOWN : status);
}

void
ul_maps_init(struct ul_domain_core *local)
{
	ul_list_init(&local->ready);
	ul_list_init(&local->nomem_waiters);
	ul_timer_init(&local->nomem_timer, on_nomem_timer);
}
