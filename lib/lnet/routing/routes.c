/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of routes, and the public calls that change and show it. Thread: the control thread. */
#include <stdio.h>
#include <stdlib.h>

#include "lnet/routing/table.h"
#include "util/sized.h"

const char *
ul_route_reason(enum ul_route_state state)
{
	static const char *const reasons[] = {
		[UL_ROUTE_UP] = "",
		[UL_ROUTE_UNCHECKED] = "the gateway has not answered yet",
		[UL_ROUTE_NO_ANSWER] = "the gateway does not answer",
		[UL_ROUTE_NOT_A_ROUTER] = "the gateway has routing turned off",
		[UL_ROUTE_NEAR_SIDE_DOWN] = "the gateway reports our net down",
		[UL_ROUTE_FAR_SIDE_DOWN] = "the gateway reports the remote net down",
		[UL_ROUTE_FAR_SIDE_MISSING] = "hop is 1, but the gateway is not on the remote net",
	};

	return reasons[state];
}

static uint32_t
net_key(const struct ulnet_nid *net)
{
	return (uint32_t)net->type << 16 | net->number;
}

static struct ulnet_nid
net_nid(uint32_t net)
{
	return (struct ulnet_nid){.type = (uint16_t)(net >> 16), .number = (uint16_t)net};
}

static struct ul_gateway *
get_gateway(struct ul_routing *routing, uint64_t nid)
{
	struct ul_gateway *gateway = ul_gateway_find(routing, nid);

	if (gateway != NULL)
		return gateway;
	gateway = ul_alloc(routing->runtime, sizeof(*gateway), -1);
	if (gateway != NULL) {
		gateway->facts.nids[gateway->facts.nid_count++] = nid;
		gateway->index = UINT32_MAX;
		ul_nid_hold(nid);
		ul_list_append(&routing->gateways, &gateway->link);
	}
	return gateway;
}

/* Make @routes the list, and count the routes of each gateway. */
static void
install(struct ul_routing *routing, struct ul_route *routes, uint32_t count)
{
	routing->routes = routes;
	routing->route_count = count;
	UL_LIST_FOREACH(node, &routing->gateways)
		UL_CONTAINER(node, struct ul_gateway, link)->routes = 0;
	for (uint32_t i = 0; i < count; i++)
		routes[i].gateway->routes++;
}

static void
free_unused_gateways(struct ul_routing *routing)
{
	UL_LIST_FOREACH(node, &routing->gateways) {
		struct ul_gateway *gateway = UL_CONTAINER(node, struct ul_gateway, link);

		if (gateway->routes != 0)
			continue;
		ul_gateway_forget(gateway);
		ul_list_remove(node);
		ul_free(routing->runtime, gateway, sizeof(*gateway));
	}
}

void
ul_routes_fini(struct ul_routing *routing)
{
	ul_free(routing->runtime, routing->routes, routing->route_bytes);
	install(routing, NULL, 0);
	free_unused_gateways(routing);
}

static const struct ul_route *
find(const struct ul_route *routes, uint32_t count, uint32_t net, uint64_t gateway)
{
	for (uint32_t i = 0; i < count; i++)
		if (routes[i].net == net && routes[i].gateway->facts.nids[0] == gateway)
			return &routes[i];
	return NULL;
}

static int
check_form(const struct ulnet_route *route)
{
	if (route->net.type == ULNET_NET_ANY || route->net.type >= UL_NID_PROCESS_FLAG)
		return UL_FAIL(-EINVAL, "a route needs a net");
	if (!ul_nid_is_single(&route->gateway) || route->gateway.process != 0)
		return UL_FAIL(-EINVAL, "a route needs a gateway: the NID of a router");
	if (route->hops > ULNET_MAX_HOPS || route->reserved != 0)
		return UL_FAIL(-EINVAL, "a route has 1 to %d hops", ULNET_MAX_HOPS);
	return 0;
}

/* Only a new route must fit the node's nets: an old one outlasts changes to them. */
static int
check_fit(const struct ul_links *links, const struct ulnet_route *route)
{
	uint64_t gateway = ul_nid_pack(&route->gateway);
	const struct ulnet_net *ni = ul_ni_find(links, gateway);
	uint32_t net = net_key(&route->net);

	if (route->net.type == ULNET_NET_LO || ul_ni_find(links, (uint64_t)net << 32) != NULL)
		return UL_FAIL(-EINVAL, "%s is one of this node's own nets, and needs no route",
			       UL_NET_TEXT(net));
	if (ni == NULL)
		return UL_FAIL(-EHOSTUNREACH, "the gateway %s is on none of this node's nets",
			       UL_NID_TEXT(gateway));
	if (ni->index == 0 || ni->nid == gateway)
		return UL_FAIL(-EINVAL, "the gateway %s is this node itself", UL_NID_TEXT(gateway));
	return 0;
}

/* Put @wanted after the first @count of @routes. If the node has it now, it keeps its state. */
static int
append(struct ul_routing *routing, struct ul_route *routes, uint32_t count,
       const struct ulnet_route *wanted)
{
	uint64_t nid = ul_nid_pack(&wanted->gateway);
	uint32_t net = net_key(&wanted->net);
	const struct ul_route *old = find(routing->routes, routing->route_count, net, nid);
	int rc = check_form(wanted);

	if (rc == 0 && old == NULL)
		rc = check_fit(ul_links_of(routing->runtime), wanted);
	if (rc != 0)
		return rc;
	if (find(routes, count, net, nid) != NULL)
		return UL_FAIL(-EEXIST, "there is a route to %s through %s already",
			       UL_NET_TEXT(net), UL_NID_TEXT(nid));
	if (count == ULNET_MAX_ROUTES)
		return UL_FAIL(-ENOSPC, "a node has at most %d routes", ULNET_MAX_ROUTES);
	routes[count] =
		old != NULL
			? *old
			: (struct ul_route){
				  .net = net,
				  .gateway = get_gateway(routing, nid),
				  .state = routing->settings.flags & ULNET_ROUTING_CHECK_BEFORE_USE
						   ? UL_ROUTE_UNCHECKED
						   : UL_ROUTE_UP,
				  .multi_hop = wanted->hops != 1,
			  };
	if (routes[count].gateway == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a gateway");
	if (old == NULL || old->hops != wanted->hops)
		routes[count].gateway->due = 0;
	routes[count].hops = wanted->hops;
	routes[count].priority = wanted->priority;
	return 0;
}

/* Remove the routes that match net and gateway, if remove is set; then add the given routes. */
struct change {
	struct ul_runtime *runtime;
	bool remove;
	const struct ulnet_nid *net, *gateway;
	const struct ulnet_route *added;
	uint32_t added_count;
};

static bool
is_removed(const struct change *change, const struct ul_route *route)
{
	return change->remove && (change->net == NULL || net_key(change->net) == route->net) &&
	       (change->gateway == NULL ||
		ul_nid_pack(change->gateway) == route->gateway->facts.nids[0]);
}

/* Returns how many routes were removed. */
static int
apply(void *arg)
{
	const struct change *change = arg;
	struct ul_route *routes, *old;
	struct ul_routing *routing;
	uint32_t count = 0, old_count;
	size_t bytes;
	int removed, rc;

	if (change->added_count == 0 && ul_routing_of(change->runtime) == NULL)
		return 0;
	rc = ul_routing_get(change->runtime, &routing);
	if (rc != 0)
		return rc;
	old = routing->routes;
	old_count = routing->route_count;
	bytes = ((size_t)old_count + change->added_count + 1) * sizeof(*routes);
	routes = ul_alloc(routing->runtime, bytes, -1);
	if (routes == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for the routes");
	for (uint32_t i = 0; i < old_count; i++)
		if (!is_removed(change, &old[i]))
			routes[count++] = old[i];
	removed = (int)(old_count - count);
	for (uint32_t i = 0; rc == 0 && i < change->added_count; i++)
		rc = append(routing, routes, count++, &change->added[i]);
	if (rc == 0) {
		install(routing, routes, count);
		rc = ul_table_publish(routing);
	}
	if (rc != 0) {
		install(routing, old, old_count);
		ul_free(routing->runtime, routes, bytes);
	} else {
		ul_free(routing->runtime, old, routing->route_bytes);
		routing->route_bytes = bytes;
	}
	free_unused_gateways(routing);
	ul_routing_tend(routing);
	return rc != 0 ? rc : removed;
}

static int
run(struct ulnet_engine *engine, struct change change)
{
	if (engine == NULL)
		return UL_FAIL(-EINVAL, "a route needs an engine");
	change.runtime = ul_runtime_of(engine);
	return ul_exec_run(&change.runtime->control, apply, &change);
}

static int
read_route(struct ulnet_route *route, const struct ulnet_route *given)
{
	if (given == NULL || ul_sized_read(route, sizeof(*route), given,
					   UL_SIZE_THROUGH(struct ulnet_route, reserved)) != 0)
		return UL_FAIL(-EINVAL, "the route has a wrong size or an unknown field");
	return 0;
}

int
ulnet_route_add(struct ulnet_engine *engine, const struct ulnet_route *route)
{
	struct ulnet_route known;
	int rc = read_route(&known, route);

	return rc != 0 ? rc : run(engine, (struct change){.added = &known, .added_count = 1});
}

int
ulnet_route_remove(struct ulnet_engine *engine, const struct ulnet_nid *net,
		   const struct ulnet_nid *gateway)
{
	int rc = gateway != NULL && !ul_nid_is_single(gateway)
			 ? UL_FAIL(-EINVAL, "the gateway's NID is malformed")
			 : run(engine,
			       (struct change){.remove = true, .net = net, .gateway = gateway});

	return rc != 0 ? rc : UL_FAIL(-ENOENT, "there is no such route");
}

int
ulnet_route_replace_all(struct ulnet_engine *engine, const struct ulnet_route *routes,
			uint32_t count)
{
	const char *next = (const char *)routes;
	struct ulnet_route *known;
	int rc = 0;

	if (count > ULNET_MAX_ROUTES)
		return UL_FAIL(-ENOSPC, "a node has at most %d routes", ULNET_MAX_ROUTES);
	known = calloc(count + 1, sizeof(*known));
	if (known == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for the routes");
	for (uint32_t i = 0; rc == 0 && i < count; i++) {
		rc = read_route(&known[i], (const void *)next);
		if (rc == 0)
			next += routes->size;
	}
	if (rc == 0)
		rc = run(engine,
			 (struct change){.remove = true, .added = known, .added_count = count});
	free(known);
	return UL_MIN(rc, 0);
}

struct snapshot {
	const struct ul_runtime *runtime;
	struct ulnet_route_info *routes;
};

static int
take_snapshot(void *arg)
{
	struct snapshot *snapshot = arg;
	const struct ul_routing *routing = ul_routing_of(snapshot->runtime);
	uint32_t count = routing != NULL ? routing->route_count : 0;

	snapshot->routes = calloc(count + 1, sizeof(*snapshot->routes));
	if (snapshot->routes == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for the list of routes");
	for (uint32_t i = 0; i < count; i++) {
		const struct ul_route *route = &routing->routes[i];
		struct ulnet_route_info *info = &snapshot->routes[i];

		*info = (struct ulnet_route_info){
			.size = sizeof(*info),
			.hops = route->hops,
			.net = net_nid(route->net),
			.gateway = ul_nid_unpack(route->gateway->facts.nids[0]),
			.priority = route->priority,
			.up = route->state == UL_ROUTE_UP,
			.multi_hop = route->multi_hop,
			.changes = route->changes,
		};
		snprintf(info->reason, sizeof(info->reason), "%s", ul_route_reason(route->state));
	}
	return (int)count;
}

int
ulnet_route_list(struct ulnet_engine *engine, ulnet_route_visit_fn *fn, void *arg)
{
	struct snapshot snapshot = {.runtime = ul_runtime_of(engine)};
	int count;

	if (engine == NULL || fn == NULL)
		return UL_FAIL(-EINVAL, "ulnet_route_list() needs an engine and a function");
	count = ul_exec_run(&ul_runtime_of(engine)->control, take_snapshot, &snapshot);
	for (int i = 0; i < count; i++)
		fn(&snapshot.routes[i], arg);
	free(snapshot.routes);
	return count;
}
