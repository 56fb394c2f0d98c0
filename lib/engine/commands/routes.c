/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands for routes, and the one that describes a router. */
#include <stdlib.h>
#include <ulnet/route.h>

#include "engine/commands/commands.h"
#include "link/nid.h"
#include "lnet/routing/table.h"

/* The routes that a command names. */
struct routes {
	const json_t *params;
	struct ulnet_nid net, *gateways; /* the caller frees the gateways */
	int count;
	json_t *list;
};

static int
read_routes(const json_t *params, struct routes *routes)
{
	*routes = (struct routes){.params = params};
	routes->count = ul_command_nids(params, "gateways", &routes->gateways);
	return routes->count < 0 ? routes->count : ul_command_net(params, &routes->net);
}

static int
add_all(struct ulnet_engine *engine, const struct routes *routes)
{
	struct ulnet_route route = {
		.size = sizeof(route),
		.net = routes->net,
		.hops = ul_command_number(routes->params, "hops", 0),
		.priority = ul_command_number(routes->params, "priority", 0),
	};

	if (ul_command_has(routes->params, "hops") && route.hops - 1 >= ULNET_MAX_HOPS)
		return UL_FAIL(-EINVAL, "a route has 1 to %d hops", ULNET_MAX_HOPS);
	for (int i = 0; i < routes->count; i++) {
		int rc;

		route.gateway = routes->gateways[i];
		rc = ulnet_route_add(engine, &route);
		while (rc != 0 && i-- > 0)
			ulnet_route_remove(engine, &routes->net, &routes->gateways[i]);
		if (rc != 0)
			return rc;
	}
	return 0;
}

int
ul_command_route_add(const json_t *params, json_t **result, void *engine)
{
	struct routes routes;
	int rc = read_routes(params, &routes);

	(void)result;
	if (rc == 0)
		rc = add_all(engine, &routes);
	free(routes.gateways);
	return rc;
}

/* As with lnetctl, a route that is not there is no failure. */
int
ul_command_route_remove(const json_t *params, json_t **result, void *engine)
{
	struct routes routes;
	int rc = read_routes(params, &routes);
	bool any = false;

	for (int i = 0; rc == 0 && i < routes.count; i++)
		any |= ulnet_route_remove(engine, &routes.net, &routes.gateways[i]) > 0;
	if (rc == 0 && !any)
		*result = json_pack("{s[s]}", "warnings", "there was no such route");
	free(routes.gateways);
	return rc;
}

static bool
matches(const struct routes *routes, const struct ulnet_route_info *route)
{
	bool through = routes->count == 0;

	for (int i = 0; i < routes->count && !through; i++)
		through = ulnet_nid_equal(&routes->gateways[i], &route->gateway);
	return through &&
	       (routes->net.type == ULNET_NET_ANY ||
		ul_net_of(&routes->net) == ul_net_of(&route->net)) &&
	       ul_command_number(routes->params, "hops", route->hops) == route->hops &&
	       ul_command_number(routes->params, "priority", route->priority) == route->priority;
}

static void
add_if_matching(const struct ulnet_route_info *route, void *arg)
{
	struct routes *routes = arg;

	if (!matches(routes, route))
		return;
	ul_json_append(
		&routes->list,
		json_pack("{so so sI sI ss ss sI so}", "net", ul_command_net_text(&route->net),
			  "gateway", ul_command_nid_text(&route->gateway), "hops",
			  (json_int_t)route->hops, "priority", (json_int_t)route->priority, "state",
			  route->up ? "up" : "down", "type",
			  route->multi_hop ? "multi-hop" : "single-hop", "changes",
			  (json_int_t)route->changes, "reason", ul_json_text(route->reason)));
}

int
ul_command_route_list(const json_t *params, json_t **result, void *engine)
{
	struct routes routes;
	int rc = read_routes(params, &routes);

	routes.list = json_array();
	if (rc == 0)
		rc = ulnet_route_list(engine, add_if_matching, &routes);
	free(routes.gateways);
	if (rc >= 0)
		return ul_json_result(result, routes.list);
	json_decref(routes.list);
	return rc;
}

/* The sums over all cores. */
static json_t *
describe_pool(struct ulnet_engine *engine, const struct ulnet_routing *routing, uint32_t pool)
{
	static const char *const names[ULNET_ROUTER_POOLS] = {"tiny", "small", "large"};
	struct ulnet_router_pool_info info = {.size = sizeof(info)};
	json_int_t allocated = 0, used = 0, waiting = 0, peak = 0;

	for (uint32_t core = 0; ulnet_router_get_pool(engine, core, pool, &info) == 0; core++) {
		allocated += info.allocated;
		used += info.used;
		waiting += info.waiting;
		peak += info.peak;
	}
	return json_pack(
		"{ss sI sI sI sI sI sI sI}", "name", names[pool], "buffer_size",
		(json_int_t)info.buffer_size, "limit", (json_int_t)routing->buffers[pool],
		"default",
		(json_int_t)ul_routing_with_defaults((struct ulnet_routing){0}).buffers[pool],
		"allocated", allocated, "used", used, "waiting", waiting, "peak", peak);
}

int
ul_command_routing_get(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_routing routing = {.size = sizeof(routing)};
	int rc = ulnet_routing_get(engine, &routing);
	json_t *pools;

	(void)params;
	if (rc != 0)
		return rc;
	pools = json_array();
	for (uint32_t pool = 0; pool < ULNET_ROUTER_POOLS; pool++)
		ul_json_append(&pools, describe_pool(engine, &routing, pool));
	return ul_json_result(result,
			      json_pack("{ss so}", "state",
					routing.state == ULNET_ROUTER_ON         ? "on"
					: routing.state == ULNET_ROUTER_DRAINING ? "draining"
										 : "off",
					"pools", pools));
}
