/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes and routers of a run: setting them up, draining a router, and the checks on them. */
#include <ulnet/route.h>

#include "sim/random/run.h"

#define DRAIN_NS (72 * SECOND) /* the longest check interval, and 10 s */

bool
is_router(const struct host *host)
{
	return host >= host->run->hosts + host->run->end_count;
}

static struct ulnet_nid
net_of(const struct run *run, unsigned net)
{
	return (struct ulnet_nid){.type = run->tcp_nets >> net & 1 ? ULNET_NET_TCP : ULNET_NET_O2IB,
				  .number = (uint16_t)net};
}

/* The rail of @router by which @host reaches @net, or NULL. The nets lie in a row. */
static const struct rail *
gateway_to(const struct host *host, const struct host *router, unsigned net)
{
	FOR_EACH_RAIL(rail, router)
		if (is_on_net(host, rail->net) &&
		    is_on_net(router, net > rail->net ? rail->net + 1 : rail->net - 1))
			return rail;
	return NULL;
}

static void
add_routes(struct host *host, unsigned net)
{
	struct run *run = host->run;

	for (const struct host *router = run->hosts + run->end_count;
	     router < run->hosts + run->host_count; router++) {
		const struct rail *gateway = router != host ? gateway_to(host, router, net) : NULL;
		struct ulnet_route route = {.size = sizeof(route), .net = net_of(run, net)};

		if (gateway == NULL)
			continue;
		route.gateway = rail_nid(gateway);
		route.priority = chance(run, 20);
		if (chance(run, 50))
			route.hops = is_on_net(router, net) ? 1 : 2;
		REQUIRE(run, ulnet_route_add(host->node->engine, &route) == 0,
			"routes: node %u cannot add a route: %s", host->node->number,
			ulnet_last_error());
	}
}

static struct ulnet_routing
routing_of(const struct host *host)
{
	struct ulnet_routing routing = {.size = sizeof(routing)};

	REQUIRE(host->run, ulnet_routing_get(host->node->engine, &routing) == 0,
		"routes: the settings cannot be read");
	return routing;
}

static bool
set_forwarding(struct host *router, bool on)
{
	struct ulnet_routing routing = routing_of(router);

	SIM_TRACE(router->run->world, "node %u: routing %s", router->node->number,
		  on ? "on" : "off");
	routing.flags &= ~(uint32_t)ULNET_ROUTING_FORWARD;
	routing.flags |= on ? ULNET_ROUTING_FORWARD : 0;
	return ulnet_routing_set(router->node->engine, &routing) == 0;
}

void
routes_configure(struct host *host)
{
	struct run *run = host->run;
	struct ulnet_routing routing = {
		.size = sizeof(routing),
		.flags = is_router(host) ? ULNET_ROUTING_FORWARD : 0,
		.check_interval_ms = run->check_interval_ms,
		.ping_timeout_ms = ONE_OF(run, run->undisturbed ? 5000 : 300, 5000, 50000),
	};
	bool smallest = chance(run, 50);

	routing.flags |= chance(run, 20) ? ULNET_ROUTING_DROP_ASYMMETRIC : 0;
	routing.flags |= chance(run, 20) ? ULNET_ROUTING_CHECK_BEFORE_USE : 0;
	for (unsigned i = 0; i < ULNET_ROUTER_POOLS && is_router(host); i++)
		routing.buffers[i] = smallest ? 1 : ONE_OF(run, 1, 8, 64, 0);
	SIM_TRACE(run->world,
		  "node %u: routing flags %#x, buffers %u, %u and %u, checks every %u ms for %u ms",
		  host->node->number, routing.flags, routing.buffers[0], routing.buffers[1],
		  routing.buffers[2], routing.check_interval_ms, routing.ping_timeout_ms);
	REQUIRE(run, ulnet_routing_set(host->node->engine, &routing) == 0,
		"routes: node %u refuses its settings: %s", host->node->number, ulnet_last_error());
	for (unsigned net = 0; net < run->nets; net++)
		if (!is_on_net(host, net))
			add_routes(host, net);
}

struct census {
	unsigned down, changes;
	char reason[sizeof((struct ulnet_route_info){0}.reason)];
};

static void
count_route(const struct ulnet_route_info *info, void *arg)
{
	struct census *census = arg;

	census->changes += info->changes;
	census->down += !info->up;
	if (!info->up)
		memcpy(census->reason, info->reason, sizeof(census->reason));
}

static struct census
count_routes(const struct run *run)
{
	struct census census = {0};

	FOR_EACH_HOST(host, run)
		ulnet_route_list(host->node->engine, count_route, &census);
	return census;
}

void
routes_await_up(struct run *run, uint64_t most_ns)
{
	uint64_t limit = run->world->now + most_ns;
	struct census census;

	for (uint64_t wait = UL_MS; (census = count_routes(run)).down != 0; wait += wait / 2) {
		REQUIRE(run, run->world->now < limit, "recovery: a route stays down: %s",
			census.reason);
		run_pause(run, UL_MIN(wait, SECOND));
	}
	run->route_changes = census.changes;
}

void
routes_check_steady(const struct run *run)
{
	struct census census = count_routes(run);

	REQUIRE(run, census.changes == run->route_changes,
		"no fault: a route through a live router has gone down: %s", census.reason);
	FOR_EACH_HOST(host, run)
		REQUIRE(run,
			run->troubles != 0 || is_dial_only(&run->hosts[run->end_count - 1]) ||
				sim_counter(host->node, "route_dead_drops") == 0,
			"no drop: node %u takes a live destination for dead", host->node->number);
}

static struct host *
any_router(struct run *run)
{
	return &run->hosts[between(run, run->end_count, run->host_count - 1)];
}

static bool
has_spare_router(const struct run *run)
{
	return run->nets == 2 && run->host_count - run->end_count == 2;
}

/* As an administrator would, with traffic going on: drain one of two routers, and restart it. */
void
routes_replace_router(struct run *run)
{
	struct host *router = any_router(run);
	uint64_t limit = run->world->now + DRAIN_NS;

	if (!has_spare_router(run))
		return;
	routes_check_steady(run);
	run->troubles++;
	run->tally->routers_drained++;
	REQUIRE(run, set_forwarding(router, false), "routes: %s", ulnet_last_error());
	for (uint64_t wait = UL_MS; routing_of(router).state != ULNET_ROUTER_OFF;
	     wait += wait / 2) {
		REQUIRE(run, run->world->now < limit, "drain: node %u goes on draining",
			router->node->number);
		run_act(run, 4);
		run_pause(run, UL_MIN(wait, SECOND));
	}
	FOR_EACH_RAIL(rail, router)
		rail->has_failed = true;
	host_begin_stop(router);
	run_act(run, 10);
	while (router->alive)
		run_pause(run, 10 * UL_MS);
	host_start(router);
	run_pause(run, 200 * UL_MS); /* a check that began while it was stopped may yet fail */
	routes_await_up(run, RECOVERY_NS);
}

/* If two routers are in parallel, kill one and return it. */
struct host *
routes_kill_spare(struct run *run)
{
	struct host *router = any_router(run);

	if (!has_spare_router(run))
		return NULL;
	run->troubles++;
	host_crash(router, chance(run, 50) ? SIM_CRASH_PROCESS : SIM_CRASH_HOST);
	return router;
}

static void
forward_again(struct host *router, struct host *other)
{
	if (router->node->state == SIM_RUNNING && !set_forwarding(router, true))
		repair_later(router, other, forward_again);
}

void
routes_stop_forwarding(struct run *run)
{
	struct host *router = any_router(run);

	if (router->node->state != SIM_RUNNING || !set_forwarding(router, false))
		return;
	run->tally->routers_drained++;
	repair_later(router, router, forward_again);
}

const char *
routes_find_leftover(const struct host *host)
{
	struct ulnet_router_pool_info info = {.size = sizeof(info)};

	for (uint32_t i = 0; is_router(host) && i < host->node->config.cores * ULNET_ROUTER_POOLS;
	     i++) {
		if (ulnet_router_get_pool(host->node->engine, i / ULNET_ROUTER_POOLS,
					  i % ULNET_ROUTER_POOLS, &info) != 0)
			continue;
		if (info.used + info.waiting != 0)
			return "a router keeps a message";
	}
	return NULL;
}
