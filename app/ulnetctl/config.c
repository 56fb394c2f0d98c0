/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl config: the configuration that files give on this host, in the form of an export. */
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

int
run_config(const struct options *options)
{
	json_t *nets = json_array(), *peers = json_array(), *allow = json_array();
	const struct ulnet_config *config = options->node.config;
	struct ulnet_config_net net = {.size = sizeof(net)};

	for (uint32_t i = 0; ulnet_config_net_at(config, i, &net) == 0; i++) {
		size_t known = json_array_size(nets);
		char why[APP_LINE_SIZE];

		if (!app_config_can_open(config, i, why))
			app_error(0, "warning: %s", why);
		if (net.nid.type != ULNET_NET_ANY)
			add_net(config, i, &net, nets);
		for (uint32_t peer = 0; json_array_size(nets) > known && peer < net.peer_count;
		     peer++)
			layout_add_peer(peers, NID_TEXT(&net.peers[peer]));
	}
	for (const char *const *range = net.allow; range != NULL && *range != NULL; range++)
		json_array_append_new(allow, text_of(*range));
	return output(options, INDENT_NETS,
		      layout_configuration(nets, peers, allow, list_volumes(config)));
}
