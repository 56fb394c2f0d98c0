/* SPDX-License-Identifier: BSD-3-Clause */
/* --config: what the files add to the flags. */
#include "common/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static struct ulnet_config *loaded; /* until the program ends */

void
app_config_add_file(struct app_node_opts *opts, const char *path)
{
	unsigned count = 0;

	while (opts->files[count] != NULL)
		count++;
	if (count == APP_MAX_FILES)
		app_usage_error("too many configuration files: give at most %d", APP_MAX_FILES);
	opts->files[count] = path;
}

static void
unload(void)
{
	ulnet_config_destroy(loaded);
}

void
app_config_load(struct app_node_opts *opts)
{
	struct ulnet_config_opts wanted = {
		.size = sizeof(wanted),
		.files = opts->files,
		.settings = opts->settings,
	};

	if (opts->files[0] == NULL)
		return;
	if (ulnet_config_load(&wanted, &loaded) != 0)
		app_usage_error("%s", ulnet_last_error());
	atexit(unload);
	opts->config = loaded;
}

static unsigned long
port_at(const struct ulnet_config *config, uint32_t index)
{
	char value[16] = "";

	ulnet_config_get_tunable(config, index, "service", value, sizeof(value));
	return strtoul(value, NULL, 10);
}

/*
 * Whether an earlier o2ib net has the address and port of NI @index. Only tcp nets can share a
 * port.
 */
static bool
find_port_conflict(const struct ulnet_config *config, uint32_t index, const struct ulnet_nid *nid,
		   struct ulnet_config_net *other)
{
	for (uint32_t i = 0; nid->type == ULNET_NET_O2IB && i < index; i++)
		if (ulnet_config_net_at(config, i, other) == 0 && other->nid.type == nid->type &&
		    other->nid.addr[0] == nid->addr[0] &&
		    port_at(config, i) == port_at(config, index))
			return true;
	return false;
}

bool
app_config_can_open(const struct ulnet_config *config, uint32_t index, char why[APP_LINE_SIZE])
{
	struct ulnet_config_net net = {.size = sizeof(net)}, other = net;
	char own[ULNET_NID_STRLEN], others[ULNET_NID_STRLEN];

	ulnet_config_net_at(config, index, &net);
	ulnet_nid_format(&net.nid, own, sizeof(own));
	if (net.obstacle != NULL)
		snprintf(why, APP_LINE_SIZE, "%s", net.obstacle);
	else if (find_port_conflict(config, index, &net.nid, &other))
		snprintf(why, APP_LINE_SIZE,
			 "%s and %s cannot share an RDMA port: give one of them another address or "
			 "service, or choose one with --nid",
			 ulnet_nid_format(&other.nid, others, sizeof(others)), own);
	else
		return true;
	return false;
}

void
app_config_take_nid(struct app_node_opts *opts, const struct ulnet_nid *peer)
{
	struct ulnet_nid first = {.type = peer->type, .number = peer->number};
	struct ulnet_config_net net = {.size = sizeof(net)};

	if (opts->nid.type != ULNET_NET_ANY ||
	    ulnet_config_net_for(opts->config, &first, &net) != 0)
		return;
	if (net.obstacle != NULL)
		exit(app_error(APP_EXIT_FAILURE, "%s", net.obstacle));
	/* A client that reads its server's own file needs another NID. */
	if (ulnet_nid_has_address(&net.nid) && !ulnet_nid_equal(&net.nid, peer))
		opts->nid = net.nid;
}

int
app_config_apply(const struct app_node_opts *opts, struct ulnet_engine *engine,
		 struct ulnet_config_apply_opts how)
{
	int rc;

	how.size = sizeof(how);
	how.settings = opts->settings;
	rc = ulnet_config_apply(engine, opts->config, &how);
	if (rc == 0)
		return 0;
	return app_error(rc == -EINVAL || rc == -EEXIST ? APP_EXIT_USAGE : APP_EXIT_FAILURE, "%s",
			 ulnet_last_error());
}
