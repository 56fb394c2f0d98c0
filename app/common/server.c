/* SPDX-License-Identifier: BSD-3-Clause */
/* What ulnetd and ulnet-target share: the options of a server with several nets, and its start. */
#include "common/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "common/config.h"
#include "common/values.h"

void
app_server_take(struct app_server *server, int option, const char *value)
{
	switch (option) {
	case APP_SERVER_OPTION_NID:
		if (server->nid_count == APP_MAX_NIDS)
			app_usage_error("too many NIDs: give at most %d", APP_MAX_NIDS);
		server->nids[server->nid_count++] = app_parse_nid("--nid", value);
		break;
	case APP_SERVER_OPTION_ALLOW:
		if (server->allow_count == APP_MAX_ALLOW)
			app_usage_error("too many ranges to allow: give at most %d", APP_MAX_ALLOW);
		server->allow[server->allow_count++] = value;
		break;
	default:
		server->busy_poll = true;
	}
}

static int
apply(const struct app_server *server, struct ulnet_engine *engine, uint32_t flags)
{
	struct ulnet_config_apply_opts how = app_server_how(server);

	how.flags |= flags;
	how.nids = server->nids;
	how.nid_count = server->nid_count;
	return app_config_apply(&server->node, engine, how);
}

void
app_server_choose_nids(struct app_server *server)
{
	const struct ulnet_config *config = server->node.config;
	struct ulnet_config_net net = {.size = sizeof(net)};
	char why[APP_LINE_SIZE];
	int status;

	sched_getaffinity(0, sizeof(server->cpus), &server->cpus);
	server->nids_from_files = server->nid_count == 0 && config != NULL;
	for (uint32_t i = 0; server->nids_from_files && ulnet_config_net_at(config, i, &net) == 0;
	     i++)
		if (!app_config_can_open(config, i, why))
			exit(app_error(APP_EXIT_FAILURE, "%s", why));
	if (server->nid_count == 0 && config == NULL)
		server->nid_count = 1;
	status = apply(server, NULL, ULNET_CONFIG_CHECK);
	if (status != 0)
		exit(status);
}

struct ulnet_config_apply_opts
app_server_how(const struct app_server *server)
{
	return (struct ulnet_config_apply_opts){
		.size = sizeof(struct ulnet_config_apply_opts),
		.flags = (server->nids_from_files ? 0U : ULNET_CONFIG_KEEP_NETS) |
			 (server->allow_count > 0 ? ULNET_CONFIG_KEEP_ALLOW : 0U) |
			 (server->needs_allow ? ULNET_CONFIG_NEED_ALLOW : 0U),
		.settings = server->node.settings,
		.allow = server->allow,
	};
}

int
app_server_add_nets(struct app_server *server, struct ulnet_engine *engine)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	struct ulnet_net *nets[APP_MAX_NIDS];
	int rc = apply(server, engine, 0), count = ulnet_net_list(engine, nets, APP_MAX_NIDS);

	server->nid_count = 0;
	for (int i = 0; i < count && i < APP_MAX_NIDS; i++)
		if (ulnet_net_get_info(nets[i], &info) == 0)
			server->nids[server->nid_count++] = info.nid;
	return rc;
}

void
app_server_ready(const struct app_server *server)
{
	char nids[APP_MAX_NIDS * ULNET_NID_STRLEN + 1] = "", nid[ULNET_NID_STRLEN];
	size_t used = 0;

	for (unsigned i = 0; i < server->nid_count; i++)
		used += (size_t)snprintf(nids + used, sizeof(nids) - used, " %s",
					 ulnet_nid_format(&server->nids[i], nid, sizeof(nid)));
	sd_notify(0, "READY=1");
	app_ready("ready on%s", nids);
}
