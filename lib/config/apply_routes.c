/* SPDX-License-Identifier: BSD-3-Clause */
/* Applying a configuration: the routes, and the settings of a router and its clients. */
#include <stdlib.h>

#include "config/apply.h"

static void
save_route(const struct ulnet_route_info *info, void *arg)
{
	struct ul_apply *apply = arg;

	if (apply->saved_route_count < ULNET_MAX_ROUTES)
		apply->saved_routes[apply->saved_route_count++] = (struct ulnet_route){
			.size = sizeof(struct ulnet_route),
			.hops = info->hops,
			.net = info->net,
			.gateway = info->gateway,
			.priority = info->priority,
		};
}

static bool
is_same_route(const struct ulnet_route *a, const struct ulnet_route *b)
{
	return ul_net_of(&a->net) == ul_net_of(&b->net) &&
	       ulnet_nid_equal(&a->gateway, &b->gateway);
}

static bool
has_route(const struct ulnet_config *config, const struct ulnet_route *route)
{
	for (size_t i = 0; config != NULL && i < config->route_count; i++)
		if (is_same_route(&config->routes[i].route, route))
			return true;
	return false;
}

/*
 * `routes=` serves a whole site, and a program may open only some of the files' nets. An import has
 * no such excuse, unless an export named the node as its own gateway, or is ulnet's own: a route
 * outlasts its gateway's net, and so is exported without it.
 */
static int
skip_route(const struct ul_apply *apply, const struct ul_config_route *entry, const char *misfit)
{
	const char *net = UL_NET_TEXT(ul_net_of(&entry->route.net));
	const char *gateway = UL_CONFIG_NID_TEXT(&entry->route.gateway);

	if (entry->site_wide || (!apply->is_import && (apply->how.flags & ULNET_CONFIG_CLIENT)))
		return 0;
	if (apply->is_import && misfit != ul_route_through_self && !apply->next->nis[0]->exact)
		return UL_FAIL_AT(entry->place, "there can be no route to %s through %s: %s", net,
				  gateway, misfit);
	ul_config_warn(apply->next, entry->place, "the route to %s through %s is skipped: %s", net,
		       gateway, misfit);
	return 0;
}

/* Of two entries for one route in `routes=` the first counts, as in a kernel; otherwise the last.
 */
static int
plan_route(struct ul_apply *apply, const struct ul_config_route *entry, bool *planned)
{
	const char *misfit = ul_route_misfit(&entry->route, apply->own, apply->own_count);
	size_t at = 0;

	if (misfit != NULL)
		return skip_route(apply, entry, misfit);
	while (at < apply->route_count && !is_same_route(&apply->routes[at], &entry->route))
		at++;
	if (at == ULNET_MAX_ROUTES)
		return UL_FAIL_AT(entry->place, "too many routes: the limit is %d",
				  ULNET_MAX_ROUTES);
	if (!planned[at] || !entry->site_wide)
		apply->routes[at] = entry->route;
	planned[at] = true;
	apply->route_count += at == apply->route_count;
	return 0;
}

int
ul_apply_plan_routes(struct ul_apply *apply)
{
	size_t added = apply->next != NULL ? apply->next->route_count : 0;
	bool planned[ULNET_MAX_ROUTES] = {false};
	int rc;

	if (added == 0 && (apply->gone == NULL || apply->gone->route_count == 0))
		return 0;
	if (apply->routes == NULL) {
		apply->routes = calloc(ULNET_MAX_ROUTES, sizeof(*apply->routes));
		apply->saved_routes = calloc(ULNET_MAX_ROUTES, sizeof(*apply->routes));
	}
	apply->route_count = apply->saved_route_count = 0;
	if (apply->routes == NULL || apply->saved_routes == NULL)
		return UL_CONFIG_NO_MEMORY();
	rc = apply->engine != NULL ? ulnet_route_list(apply->engine, save_route, apply) : 0;
	rc = UL_MIN(rc, 0);
	for (size_t i = 0; i < apply->saved_route_count; i++) {
		const struct ulnet_route *route = &apply->saved_routes[i];

		/* What the files never gave stays, even while it does not fit the node's nets. */
		if (!has_route(apply->gone, route) ||
		    (has_route(apply->next, route) &&
		     ul_route_misfit(route, apply->own, apply->own_count) == NULL))
			apply->routes[apply->route_count++] = *route;
	}
	for (size_t i = 0; rc == 0 && i < added; i++)
		rc = plan_route(apply, &apply->next->routes[i], planned);
	return rc;
}

/* Plan again, since a client may have gone on without one of its nets. */
int
ul_apply_routes(struct ul_apply *apply)
{
	int rc = ul_apply_plan_routes(apply);

	if (rc == 0 && apply->routes != NULL)
		rc = ulnet_route_replace_all(apply->engine, apply->routes,
					     (uint32_t)apply->route_count);
	apply->routes_changed = apply->routes != NULL && rc == 0;
	return rc;
}

static void
set_flag(struct ulnet_routing *routing, uint32_t flag, bool on)
{
	routing->flags = on ? routing->flags | flag : routing->flags & ~flag;
}

/* @is_default tells the default interval, which the files did not give, from one of a second. */
static void
change_routing(struct ulnet_routing *routing, unsigned which, uint32_t value, bool is_default)
{
	switch (which) {
	case UL_GLOBAL_DROP_ASYM_ROUTE:
		set_flag(routing, ULNET_ROUTING_DROP_ASYMMETRIC, value != 0);
		break;
	case UL_GLOBAL_CHECK_BEFORE_USE:
		set_flag(routing, ULNET_ROUTING_CHECK_BEFORE_USE, value != 0);
		break;
	case UL_GLOBAL_AVOID_ASYM_FAILURE:
		set_flag(routing, ULNET_ROUTING_IGNORE_FAR_SIDE, value == 0);
		break;
	case UL_GLOBAL_CHECK_INTERVAL:
		set_flag(routing, ULNET_ROUTING_NO_PERIODIC_CHECK, !is_default && value == 0);
		routing->check_interval_ms = value * 1000;
		break;
	case UL_GLOBAL_PING_TIMEOUT:
		routing->ping_timeout_ms = value * 1000;
		break;
	default:
		routing->buffers[which - UL_GLOBAL_TINY_BUFFERS] = value;
	}
}

/* 1 or 0 to turn forwarding on or off, or -1 to leave it. */
static int
forwarding_of(const struct ul_apply *apply)
{
	int on = apply->next != NULL
			 ? ul_config_forwarding(apply->next, apply->own, apply->own_count)
			 : -1;

	if (apply->how.flags & ULNET_CONFIG_CLIENT)
		return -1;
	if (on < 0 && apply->gone != NULL &&
	    ul_config_forwarding(apply->gone, apply->own, apply->own_count) >= 0)
		return 0;
	return on;
}

int
ul_apply_routing(struct ul_apply *apply)
{
	struct ulnet_routing routing = {.size = sizeof(routing)};
	struct ul_config_global global = {0};
	int forwards = forwarding_of(apply), rc = ulnet_routing_get(apply->engine, &routing);

	if (rc != 0)
		return rc;
	apply->saved_routing = routing;
	if (forwards >= 0)
		set_flag(&routing, ULNET_ROUTING_FORWARD, forwards == 1);
	for (unsigned which = UL_GLOBAL_TINY_BUFFERS; which <= UL_GLOBAL_PING_TIMEOUT; which++)
		if (ul_apply_global(apply, which, &global))
			change_routing(&routing, which, global.value,
				       apply->next == NULL ||
					       apply->next->globals[which].place.file == NULL);
	if (memcmp(&routing, &apply->saved_routing, sizeof(routing)) == 0)
		return 0;
	rc = ulnet_routing_set(apply->engine, &routing);
	apply->routing_changed = rc == 0;
	return rc == 0 ? 0 : ul_apply_failed(global.place, rc);
}

void
ul_apply_undo_routes(struct ul_apply *apply)
{
	if (apply->routes_changed)
		ulnet_route_replace_all(apply->engine, apply->saved_routes,
					(uint32_t)apply->saved_route_count);
}

void
ul_apply_undo_routing(struct ul_apply *apply)
{
	if (apply->routing_changed)
		ulnet_routing_set(apply->engine, &apply->saved_routing);
}
