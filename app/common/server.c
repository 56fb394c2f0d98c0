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
			app_usage_error("too many NIDs: give one for each net");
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

void
app_server_choose_nids(struct app_server *server)
{
	sched_getaffinity(0, sizeof(server->cpus), &server->cpus);
	server->nids_from_files = server->nid_count == 0 && server->node.config != NULL;
	if (server->nids_from_files) {
		int status = app_config_nids(&server->node, server->nids, APP_MAX_NIDS,
					     &server->nid_count);

		if (status != 0)
			exit(status);
	}
	if (server->nid_count == 0)
		server->nid_count = 1;
}

int
app_server_add_nets(struct app_server *server, struct ulnet_engine *engine)
{
	int rc = 0;

	for (unsigned i = 0; i < server->nid_count && rc == 0; i++) {
		struct ulnet_net_opts net = {
			.size = sizeof(net),
			.nid = server->nids[i],
			.allow = server->allow,
		};

		rc = app_net_add(&server->node, engine, &net, &server->nets[i]);
	}
	return rc;
}

void
app_server_ready(const struct app_server *server)
{
	char nids[APP_MAX_NIDS * ULNET_NID_STRLEN + 1] = "";
	size_t used = 0;

	for (unsigned i = 0; i < server->nid_count; i++) {
		struct ulnet_net_info info = {.size = sizeof(info)};
		char nid[ULNET_NID_STRLEN];

		ulnet_net_get_info(server->nets[i], &info);
		used += (size_t)snprintf(nids + used, sizeof(nids) - used, " %s",
					 ulnet_nid_format(&info.nid, nid, sizeof(nid)));
	}
	sd_notify(0, "READY=1");
	app_ready("ready on%s", nids);
}
