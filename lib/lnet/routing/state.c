/* SPDX-License-Identifier: BSD-3-Clause */
/* A node's routing state: making it, its periodic work, and freeing it. Thread: the control thread.
 */
#include "lnet/routing/forward.h"

#define TICK_MS 250

struct ulnet_routing
ul_routing_with_defaults(struct ulnet_routing settings)
{
	static const uint32_t buffers[ULNET_ROUTER_POOLS] = {2048, 16384, 1024};

	for (unsigned i = 0; i < ULNET_ROUTER_POOLS; i++)
		if (settings.buffers[i] == 0)
			settings.buffers[i] = buffers[i];
	if (settings.check_interval_ms == 0)
		settings.check_interval_ms = 60000;
	if (settings.ping_timeout_ms == 0)
		settings.ping_timeout_ms = 50000;
	return settings;
}

void
ul_routing_tend_later(struct ul_routing *routing)
{
	if (!ul_timer_running(&routing->tick))
		ul_timer_start(&routing->runtime->control.timers, &routing->tick, TICK_MS);
}

void
ul_routing_tend(struct ul_routing *routing)
{
	if (routing->runtime->stopping)
		return;
	if (routing->stale)
		ul_table_update(routing);
	ul_table_collect(routing, false);
	ul_router_tend(routing);
	ul_gateways_tend(routing);
	if (routing->route_count != 0 || routing->state != ULNET_ROUTER_OFF || routing->lingers)
		ul_routing_tend_later(routing);
}

static void
on_tick(struct ul_timer *timer)
{
	ul_routing_tend(UL_CONTAINER(timer, struct ul_routing, tick));
}

static void
on_report(struct ul_call *call)
{
	struct ul_routing_core *own = UL_CONTAINER(call, struct ul_routing_core, report);

	own->reporting = false;
	ul_routing_tend(own->routing);
}

/* Thread: the core. */
void
ul_routing_report(struct ul_routing_core *own)
{
	struct ul_runtime *runtime = own->core->runtime;

	if (!runtime->stopping && !atomic_exchange(&own->reporting, true))
		ul_exec_send(&own->core->exec, &runtime->control, &own->report, on_report);
}

static void
on_ni_change(struct ul_ni_watcher *watcher, struct ulnet_net *ni, enum ul_ni_change change)
{
	struct ul_routing *routing = UL_CONTAINER(watcher, struct ul_routing, watcher);

	if (change == UL_NI_ADDED)
		ul_router_ni_added(routing, ni);
	if (change != UL_NI_UP && change != UL_NI_DOWN)
		ul_table_update(routing);
	ul_gateways_recheck(routing, ni->nid, true);
}

static void
destroy(struct ul_routing *routing)
{
	struct ul_runtime *runtime = routing->runtime;

	ul_timer_stop(&routing->tick);
	ul_routes_fini(routing);
	ul_gateways_fini(routing);
	ul_table_collect(routing, true);
	for (unsigned i = 0; i < runtime->core_count && routing->cores[i] != NULL; i++) {
		ul_timer_stop(&routing->cores[i]->watch_tick);
		ul_proxies_fini(routing->cores[i]);
		ul_router_pools_fini(routing->cores[i]);
		ul_free(runtime, routing->cores[i], sizeof(*routing->cores[i]));
	}
	ul_free(runtime, routing, sizeof(*routing));
}

static int
add_core(struct ul_routing *routing, struct ulnet_core *core)
{
	struct ul_routing_core *own = ul_alloc(routing->runtime, sizeof(*own), core->node);
	int rc;

	if (own == NULL)
		return -ENOMEM;
	routing->cores[core->index] = own;
	own->core = core;
	own->routing = routing;
	ul_routed_watches_init(own);
	rc = ul_router_pools_init(own);
	return rc != 0 ? rc : ul_proxies_init(own);
}

int
ul_routing_get(struct ul_runtime *runtime, struct ul_routing **found)
{
	struct ul_routing *routing = *found = ul_routing_of(runtime);
	int rc = 0;

	if (routing != NULL)
		return 0;
	routing = ul_alloc(runtime, sizeof(*routing), -1);
	if (routing == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for routing");
	routing->runtime = runtime;
	routing->settings = ul_routing_with_defaults((struct ulnet_routing){0});
	routing->watcher.changed = on_ni_change;
	ul_list_init(&routing->gateways);
	ul_list_init(&routing->checks);
	ul_timer_init(&routing->tick, on_tick);
	for (unsigned i = 0; rc == 0 && i < runtime->core_count; i++)
		rc = add_core(routing, runtime->cores[i]);
	if (rc == 0)
		rc = ul_table_publish(routing);
	if (rc != 0) {
		destroy(routing);
		return UL_FAIL(rc, "out of memory for routing");
	}
	ul_ni_watch(ul_links_of(runtime), &routing->watcher);
	ul_lnet_of(runtime)->routing = *found = routing;
	for (unsigned i = 0; i < runtime->core_count; i++)
		ul_lnet_core_of(runtime->cores[i])->routing = routing->cores[i];
	return 0;
}

/* Thread: any, once nothing else runs. */
void
ul_routing_fini(struct ul_runtime *runtime)
{
	if (ul_routing_of(runtime) != NULL)
		destroy(ul_routing_of(runtime));
}
