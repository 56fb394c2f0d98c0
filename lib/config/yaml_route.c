/* SPDX-License-Identifier: BSD-3-Clause */
/* The sections `route`, `routing` and `buffers` of lnet.conf. */
#include "config/walk.h"

/* What `enable` is in an export of a router that has just been turned off, or on. */
#define ROUTING_STOPPING 2
#define ROUTING_STARTING 3

struct reading {
	struct ul_config_route model;
	const char *net, *gateway;
};

static int
read_once(const struct ul_node *node, const char **text)
{
	if (*text != NULL)
		return UL_FAIL_AT(node->place, "a second '%s' in one entry: start it with a dash",
				  node->key);
	return ul_node_need_text(node, text);
}

static int
read_route_key(const struct ul_node *node, void *arg)
{
	struct reading *reading = arg;
	struct ulnet_route *route = &reading->model.route;
	bool is_hop = ul_node_is(node, "hop");
	int64_t number;

	if (ul_node_is(node, "net"))
		return read_once(node, &reading->net);
	if (ul_node_is(node, "gateway"))
		return read_once(node, &reading->gateway);
	if (ul_node_is(node, "state, type, seq_no, health_sensitivity, reason, changes"))
		return 0;
	if (!is_hop && !ul_node_is(node, "priority"))
		return ul_node_refuse(node, "net, gateway, hop and priority");
	if (ul_node_need_number(node, -1, is_hop ? ULNET_MAX_HOPS : UINT32_MAX, &number) != 0)
		return -EINVAL;
	if (is_hop && number == 0)
		return UL_FAIL_AT(node->place,
				  "hop cannot be 0: it takes 1 to %d, or -1 if unknown",
				  ULNET_MAX_HOPS);
	*(is_hop ? &route->hops : &route->priority) = (uint32_t)UL_MAX(number, 0);
	return 0;
}

int
ul_yaml_route(const struct ul_node *node, void *unused)
{
	struct reading reading = {.model.place = node->place};
	int rc = ul_node_each_key(node, read_route_key, &reading);

	(void)unused;
	if (rc != 0)
		return rc;
	if (reading.net == NULL || reading.gateway == NULL)
		return UL_FAIL_AT(node->place, "this route has no %s",
				  reading.net == NULL
					  ? "net: give it such as 'net: tcp1'"
					  : "gateway: give it such as 'gateway: 192.0.2.1@tcp'");
	return ul_config_add_routes(node->source, &reading.model, reading.net, reading.gateway);
}

static int
read_routing_key(const struct ul_node *node, void *unused)
{
	const char *text;
	int64_t state;

	(void)unused;
	if (strncmp(node->key, "cpt[", 4) == 0 || ul_node_is(node, "seq_no, tiny, small, large"))
		return 0;
	if (!ul_node_is(node, "enable"))
		return ul_node_refuse(node, "enable");
	if (ul_node_need_text(node, &text) != 0)
		return -EINVAL;
	if (!ul_config_number(text, true, &state) || state < 0 || state > ROUTING_STARTING)
		return UL_FAIL_AT(node->place, "enable cannot be '%.64s': it takes 0 or 1", text);
	node->source->config->globals[UL_GLOBAL_FORWARDING] =
		(struct ul_config_global){node->place, state != 0 && state != ROUTING_STOPPING};
	return 0;
}

int
ul_yaml_routing(const struct ul_node *node, void *unused)
{
	return ul_node_each_key(node, read_routing_key, unused);
}

static int
read_pool(const struct ul_node *node, void *unused)
{
	static const char *const pools[ULNET_ROUTER_POOLS] = {"tiny", "small", "large"};
	const char *text;

	(void)unused;
	for (unsigned i = 0; i < ULNET_ROUTER_POOLS; i++) {
		if (!ul_node_is(node, pools[i]))
			continue;
		if (ul_node_need_text(node, &text) != 0)
			return -EINVAL;
		return ul_global_read(node->source, node->place, UL_GLOBAL_TINY_BUFFERS + i,
				      node->key, text);
	}
	return ul_node_is(node, "seq_no") ? 0 : ul_node_refuse(node, "tiny, small and large");
}

int
ul_yaml_buffers(const struct ul_node *node, void *unused)
{
	return ul_node_each_key(node, read_pool, unused);
}
