/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, publishing and freeing routing tables: see table.h. */
#include <stdlib.h>

#include "lnet/routing/core.h"

const struct ul_table_route *
ul_table_routes(const struct ul_route_table *table, uint32_t net, uint32_t *count)
{
	uint32_t first = 0, end = table->route_count;

	while (first < end) {
		uint32_t middle = (first + end) / 2;

		if (table->routes[middle].net < net)
			first = middle + 1;
		else
			end = middle;
	}
	while (end < table->route_count && table->routes[end].net == net)
		end++;
	*count = end - first;
	return &table->routes[first];
}

/* A table is freed only after it was replaced, so one that is still current here is safe. */
UL_COLD const struct ul_route_table *
ul_table_adopt(struct ul_routing_core *own)
{
	const struct ul_route_table *table;

	do {
		table = own->routing->table;
		own->table = table;
	} while (table != own->routing->table);
	ul_routing_forget_paths(own->core);
	ul_routing_report(own); /* a check may have waited for a core to be attached */
	return table;
}

bool
ul_route_exists(const struct ul_runtime *runtime, uint64_t nid, uint64_t *gateway)
{
	struct ul_routing *routing = ul_routing_of(runtime);
	const struct ul_table_route *route;
	uint32_t count;

	if (routing == NULL)
		return false;
	routing->readers++;
	route = ul_table_routes(routing->table, ul_nid_net(nid), &count);
	if (count != 0 && gateway != NULL)
		*gateway = route->gateway->facts.nids[0];
	routing->readers--;
	return count != 0;
}

static void
free_table(const struct ul_routing *routing, struct ul_route_table *table)
{
	for (unsigned i = 0; i < UL_MAX_NIS; i++)
		ul_allow_destroy(&routing->runtime->env, table->allow[i]);
	ul_free(routing->runtime, table, table->bytes);
}

static bool
is_in_use(const struct ul_routing *routing, const struct ul_route_table *table)
{
	for (unsigned i = 0; i < routing->runtime->core_count; i++)
		if (routing->cores[i]->table == table)
			return true;
	return routing->readers != 0;
}

void
ul_table_collect(struct ul_routing *routing, bool all)
{
	struct ul_route_table *current = routing->table;

	if (current == NULL)
		return;
	for (struct ul_route_table **at = &current->older; *at != NULL;) {
		struct ul_route_table *table = *at;

		if (!all && is_in_use(routing, table)) {
			at = &table->older;
			continue;
		}
		*at = table->older;
		free_table(routing, table);
	}
	if (all)
		free_table(routing, current);
}

static int
fill_interfaces(const struct ul_routing *routing, struct ul_route_table *table)
{
	const struct ul_runtime *runtime = routing->runtime;
	int rc = 0;

	UL_NI_FOREACH(ni, ul_links_of(runtime)) {
		table->ni_count += ni->index != 0;
		table->nis[ni->index] = ni;
		if (rc == 0)
			rc = ul_allow_copy(&runtime->env, ni->allow, &table->allow[ni->index]);
	}
	for (unsigned i = 0; i < ULNET_ROUTER_POOLS; i++) {
		uint32_t part = routing->settings.buffers[i] / runtime->core_count;

		table->limits[i] =
			UL_MIN(UL_MAX(part, UL_MAX(table->ni_count, 2U)), ul_router_max_buffers(i));
	}
	return rc;
}

/* Equal routes keep the order of their gateways, so that every table has the same first. */
static int
compare_routes(const void *left, const void *right)
{
	const struct ul_table_route *a = left, *b = right;

	if (a->net != b->net)
		return a->net < b->net ? -1 : 1;
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return (a->gateway > b->gateway) - (a->gateway < b->gateway);
}

static void
fill_routes(struct ul_routing *routing, struct ul_route_table *table)
{
	const struct ul_route_table *old = routing->table;

	table->gateways = (void *)(table->routes + routing->route_count);
	UL_LIST_FOREACH(node, &routing->gateways) {
		struct ul_gateway *gateway = UL_CONTAINER(node, struct ul_gateway, link);
		struct ul_table_gateway *entry = &table->gateways[table->gateway_count];

		if (gateway->routes == 0)
			continue;
		entry->facts = gateway->facts;
		entry->suspect =
			gateway->index != UINT32_MAX && old->gateways[gateway->index].suspect;
		gateway->index = table->gateway_count++;
	}
	for (; table->route_count < routing->route_count; table->route_count++) {
		const struct ul_route *route = &routing->routes[table->route_count];

		table->routes[table->route_count] = (struct ul_table_route){
			.net = route->net,
			.rank = (uint64_t)route->priority << 8 | UL_MAX(route->hops, 1U),
			.gateway = &table->gateways[route->gateway->index],
			.up = route->state == UL_ROUTE_UP,
			.far_side_down = route->state == UL_ROUTE_FAR_SIDE_DOWN,
		};
	}
	qsort(table->routes, table->route_count, sizeof(*table->routes), compare_routes);
}

int
ul_table_publish(struct ul_routing *routing)
{
	size_t bytes = sizeof(struct ul_route_table) +
		       routing->route_count * sizeof(struct ul_table_route);
	struct ul_route_table *table;

	UL_LIST_FOREACH(node, &routing->gateways)
		bytes += sizeof(struct ul_table_gateway);
	table = ul_alloc(routing->runtime, bytes, -1);
	if (table != NULL) {
		table->bytes = bytes;
		if (fill_interfaces(routing, table) != 0) {
			free_table(routing, table);
			table = NULL;
		}
	}
	if (table == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for the routing table");
	table->forwards = routing->state != ULNET_ROUTER_OFF || routing->lingers;
	table->drops_asymmetric = routing->settings.flags & ULNET_ROUTING_DROP_ASYMMETRIC;
	fill_routes(routing, table);
	for (unsigned core = 0; core < routing->runtime->core_count; core++)
		for (unsigned i = 0; i < ULNET_ROUTER_POOLS; i++)
			ul_pool_set_cap(routing->cores[core]->pools[i].set, table->limits[i]);
	table->older = routing->table;
	routing->table = table;
	routing->stale = false;
	ul_table_collect(routing, false);
	return 0;
}

void
ul_table_update(struct ul_routing *routing)
{
	routing->stale = ul_table_publish(routing) != 0;
	if (routing->stale)
		ul_routing_tend_later(routing);
}
