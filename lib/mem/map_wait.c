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

void *
ul_map_take(struct ul_map *map, struct ul_pool_set *set)
{
	bool reserved = !map->sink;
	void *item = NULL;

	if (map->woken || !ul_pool_has_waiters(set, reserved))
		item = ul_pool_take(set, reserved);
	map->woken = false;
	if (item == NULL) {
		map->waiter.fn = on_item;
		ul_pool_wait(set, &map->waiter, reserved);
	}
	return item;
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
