/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes of a configuration, and the module option `routes`. */
#include <stdio.h>

#include "config/config.h"

const char ul_route_through_self[] = "the gateway is this node";

struct routes {
	struct ul_source *source;
	struct ul_config_route model;
	const char *gateways;
};

/* In the module option a priority may follow the NID. An IPv6 address has its colons before the @.
 */
static int
split_priority(struct ul_place place, char *word, uint32_t *priority)
{
	const char *at = strchr(word, '@'), *end;
	char *colon = strchr(at != NULL ? at : word, ':');

	*priority = 0;
	if (colon == NULL || (at == NULL && strchr(colon + 1, ':') != NULL))
		return 0;
	end = ul_number_parse(colon + 1, UINT32_MAX, priority);
	if (end == NULL || *end != '\0')
		return UL_FAIL_AT(place, "'%.64s' needs a number after its colon, the priority",
				  word);
	*colon = '\0';
	return 0;
}

static int
add_gateway(const char *word, void *arg)
{
	struct routes *routes = arg;
	struct ulnet_config *config = routes->source->config;
	struct ul_config_route *model = &routes->model, *all;
	char nid[UL_WORD_SIZE];
	int rc = 0;

	snprintf(nid, sizeof(nid), "%s", word);
	if (model->site_wide)
		rc = split_priority(model->place, nid, &model->route.priority);
	if (rc == 0)
		rc = ul_config_nid(routes->source, model->place, nid, &model->route.gateway);
	if (rc != 0)
		return UL_MIN(rc, 0);
	if (!ul_nid_is_single(&model->route.gateway) || model->route.gateway.process != 0)
		return UL_FAIL_AT(model->place,
				  "'%.64s' cannot be a gateway: give a router's own NID", nid);
	if (config->route_count == UL_CONFIG_MAX_ROUTES)
		return UL_FAIL_AT(model->place, "too many routes: the limit is %d",
				  UL_CONFIG_MAX_ROUTES);
	all = ul_config_grow(config->routes, config->route_count, sizeof(*all));
	if (all == NULL)
		return UL_CONFIG_NO_MEMORY();
	config->routes = all;
	all[config->route_count++] = *model;
	return 0;
}

static int
add_net(const char *word, void *arg)
{
	struct routes *routes = arg;
	struct ul_place place = routes->model.place;
	int rc = ul_config_net_name(routes->source, place, word, &routes->model.route.net);

	return rc == 0 ? ul_config_expand(routes->source->config, place, routes->gateways,
					  add_gateway, routes)
		       : UL_MIN(rc, 0);
}

int
ul_config_add_routes(struct ul_source *source, const struct ul_config_route *model,
		     const char *nets, const char *gateways)
{
	struct routes routes = {source, *model, gateways};

	routes.model.route.size = sizeof(routes.model.route);
	return ul_config_expand(source->config, model->place, nets, add_net, &routes);
}

/* NET [HOPS] GATEWAY[:PRIORITY]... The last gateway's priority is that of all, as in a kernel. */
static int
read_entry(struct ul_source *source, struct ul_place place, char *text)
{
	struct ul_config_route model = {.place = place, .site_wide = true};
	struct ulnet_config *config = source->config;
	size_t first = config->route_count;
	const char *nets = strtok_r(text, BLANKS, &text), *word;
	int rc = 0;

	if (nets == NULL)
		return 0;
	word = strtok_r(NULL, BLANKS, &text);
	if (word != NULL && word[strspn(word, "0123456789")] == '\0') {
		if (ul_number_parse(word, ULNET_MAX_HOPS, &model.route.hops) == NULL ||
		    model.route.hops == 0)
			return UL_FAIL_AT(place, "a route cannot have %.16s hops: it takes 1 to %d",
					  word, ULNET_MAX_HOPS);
		word = strtok_r(NULL, BLANKS, &text);
	}
	if (word == NULL)
		return UL_FAIL_AT(place,
				  "the route to '%.64s' has no gateway: write such as "
				  "routes=\"tcp1 192.0.2.1@tcp\", in quotes",
				  nets);
	for (; rc == 0 && word != NULL; word = strtok_r(NULL, BLANKS, &text))
		rc = ul_config_add_routes(source, &model, nets, word);
	for (size_t i = first; rc == 0 && i < config->route_count; i++) {
		uint32_t last = config->routes[config->route_count - 1].route.priority;

		if (config->routes[i].route.priority != last)
			ul_config_warn(config, place,
				       "every gateway of '%.64s' gets the priority of the last, "
				       "%u, as in a "
				       "kernel: give each an entry of its own",
				       nets, last);
		config->routes[i].route.priority = last;
	}
	return rc;
}

int
ul_routes_read(struct ul_source *source, struct ul_place place, char *text)
{
	int rc = 0;

	for (char *entry; rc == 0 && (entry = strsep(&text, ";")) != NULL;) {
		entry[strcspn(entry, "#")] = '\0';
		rc = read_entry(source, place, entry);
	}
	return rc;
}

static bool
is_among(const struct ulnet_nid *nid, const struct ulnet_nid *own, size_t count, bool by_net)
{
	for (size_t i = 0; i < count; i++)
		if (by_net ? ul_net_of(nid) == ul_net_of(&own[i]) : ulnet_nid_equal(nid, &own[i]))
			return true;
	return false;
}

const char *
ul_route_misfit(const struct ulnet_route *route, const struct ulnet_nid *own, size_t count)
{
	if (is_among(&route->gateway, own, count, false))
		return ul_route_through_self;
	if (is_among(&route->net, own, count, true))
		return "this node is on that net";
	return is_among(&route->gateway, own, count, true)
		       ? NULL
		       : "this node is not on the gateway's net";
}

int
ul_config_forwarding(const struct ulnet_config *config, const struct ulnet_nid *own, size_t count)
{
	const struct ul_config_global *forwarding = &config->globals[UL_GLOBAL_FORWARDING];

	if (forwarding->place.file != NULL)
		return forwarding->value != 0;
	for (size_t i = 0; i < config->route_count; i++)
		if (config->routes[i].site_wide &&
		    is_among(&config->routes[i].route.gateway, own, count, false))
			return 1;
	return -1;
}
