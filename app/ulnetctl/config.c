/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl config: the configuration that files give on this host, in the form of an export. */
#include <errno.h>
#include <string.h>

#include "common/config.h"
#include "common/volume.h"
#include "layout.h"
#include "output.h"

static void
add_net(const struct ulnet_config *config, uint32_t index, const struct ulnet_config_net *net,
	json_t *nets)
{
	struct ulnet_tunable_info tunable = {.size = sizeof(tunable)};
	char nid[ULNET_NID_STRLEN], value[APP_LINE_SIZE];
	json_t *ni = layout_add_ni(nets, ulnet_nid_format(&net->nid, nid, sizeof(nid)));

	if (ulnet_nid_has_address(&net->nid))
		json_object_set_new(ni, "nid", json_string(nid));
	layout_set_interface(ni, net->interface);
	for (uint32_t i = 0; ulnet_tunable_at(i, &tunable) == 0; i++)
		if (ulnet_config_get_tunable(config, index, tunable.name, value, sizeof(value)) ==
		    0)
			layout_set_tunable(ni, nid, tunable.name, value);
}

static json_t *
list_volumes(const struct ulnet_config *config)
{
	struct ulnet_config_volume volume = {.size = sizeof(volume)};
	json_t *volumes = json_array();

	for (uint32_t i = 0; ulnet_config_volume_at(config, i, &volume) == 0; i++)
		json_array_append_new(volumes, app_volume_describe(&volume));
	return volumes;
}

static json_t *
list_peers(const struct ulnet_config *config)
{
	struct ulnet_node_opts node = {.size = sizeof(node)};
	json_t *peers = json_array();

	for (uint32_t i = 0; ulnet_config_node_at(config, i, &node) == 0; i++) {
		json_t *nis = json_pack("[{ss}]", "nid", NID_TEXT(&node.primary));

		for (uint32_t k = 0; k < node.count; k++)
			if (!ulnet_nid_equal(&node.nids[k], &node.primary))
				json_array_append_new(
					nis, json_pack("{ss}", "nid", NID_TEXT(&node.nids[k])));
		json_array_append_new(peers, layout_peer(NID_TEXT(&node.primary),
							 node.flags & ULNET_PEER_MULTI_RAIL,
							 node.flags & ULNET_PEER_LOCKED, nis));
	}
	return peers;
}

/* A node skips a route whose gateway is on none of its nets, so that one file serves a site. */
static json_t *
list_routes(const struct ulnet_config *config)
{
	struct ulnet_route route = {.size = sizeof(route)};
	json_t *routes = json_array();
	int rc;

	for (uint32_t i = 0;
	     (rc = ulnet_config_route_at(config, i, &route)) == 0 || rc == -EHOSTUNREACH; i++)
		if (rc == 0)
			json_array_append_new(routes, layout_route(net_of(NID_TEXT(&route.net)),
								   NID_TEXT(&route.gateway),
								   route.hops, route.priority));
	return routes;
}

static json_t *
list_rules(const struct ulnet_config *config)
{
	struct ulnet_udsp rule = {.size = sizeof(rule)};
	json_t *rules = json_array();

	for (uint32_t i = 0; ulnet_config_udsp_at(config, i, &rule) == 0; i++)
		json_array_append_new(rules, layout_rule(i, &rule));
	return rules;
}

/* Add the sections routing, buffers and global. */
static void
add_settings(const struct ulnet_config *config, json_t *tree)
{
	json_t *routing = member_of(tree, "routing", json_object), *global = json_object();
	json_t *buffers = member_of(tree, "buffers", json_object);
	const char *name;
	uint32_t value;

	for (uint32_t i = 0; ulnet_config_setting_at(config, i, &name, &value) == 0; i++) {
		const char *suffix = strstr(name, "_buffers");

		if (strcmp(name, "routing") == 0)
			json_object_set_new(routing, "enable", json_integer(value));
		else if (suffix != NULL)
			json_object_setn_new(buffers, name, (size_t)(suffix - name),
					     json_integer(value));
		else
			json_object_set_new(global, name, json_integer(value));
	}
	json_object_set_new(tree, "global", layout_global(global, true));
	json_decref(global);
}

int
run_config(const struct options *options)
{
	json_t *nets = json_array(), *allow = json_array(), *tree;
	const struct ulnet_config *config = options->node.config;
	struct ulnet_config_net net = {.size = sizeof(net)};

	for (uint32_t i = 0; ulnet_config_net_at(config, i, &net) == 0; i++) {
		char why[APP_LINE_SIZE];

		if (!app_config_can_open(config, i, why))
			app_error(0, "warning: %s", why);
		if (net.nid.type != ULNET_NET_ANY)
			add_net(config, i, &net, nets);
	}
	for (const char *const *range = net.allow; range != NULL && *range != NULL; range++)
		json_array_append_new(allow, text_of(*range));
	tree = json_pack("{so so so}", "net", nets, "route", list_routes(config), "peer",
			 list_peers(config));
	add_settings(config, tree);
	json_object_update_new(tree, json_pack("{so so so}", "udsp", list_rules(config), "allow",
					       allow, "volume", list_volumes(config)));
	return output_sections(options, layout_configuration(tree));
}
