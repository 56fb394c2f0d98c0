/* SPDX-License-Identifier: BSD-3-Clause */
/* --config: what the files add to the flags. */
#include "common/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static bool
share_a_net(const struct ulnet_nid *a, const struct ulnet_nid *b)
{
	return a->type == b->type && a->number == b->number;
}

static unsigned long
port_at(const struct ulnet_config *config, uint32_t index)
{
	char value[16] = "";

	ulnet_config_get_tunable(config, index, "service", value, sizeof(value));
	return strtoul(value, NULL, 10);
}

/* The first configured NI on @nid's net, which is the NI that gets opened. Returns its index. */
static uint32_t
first_on_net(const struct ulnet_config *config, const struct ulnet_nid *nid,
	     struct ulnet_config_net *first)
{
	uint32_t index = 0;

	while (ulnet_config_net_at(config, index, first) == 0 && !share_a_net(&first->nid, nid))
		index++;
	return index;
}

/*
 * Whether an earlier o2ib net has the address and port of NI @index. Only tcp nets can share a
 * port.
 */
static bool
find_port_conflict(const struct ulnet_config *config, uint32_t index, const struct ulnet_nid *nid,
		   struct ulnet_config_net *other)
{
	struct ulnet_config_net first = {.size = sizeof(first)};

	for (uint32_t i = 0; nid->type == ULNET_NET_O2IB && i < index; i++)
		if (ulnet_config_net_at(config, i, other) == 0 && other->nid.type == nid->type &&
		    other->nid.addr[0] == nid->addr[0] &&
		    port_at(config, i) == port_at(config, index) &&
		    first_on_net(config, &other->nid, &first) == i)
			return true;
	return false;
}

enum app_use
app_config_use(const struct ulnet_config *config, uint32_t index, char why[APP_LINE_SIZE])
{
	struct ulnet_config_net net = {.size = sizeof(net)}, other = net;
	char own[ULNET_NID_STRLEN], others[ULNET_NID_STRLEN];

	ulnet_config_net_at(config, index, &net);
	ulnet_nid_format(&net.nid, own, sizeof(own));
	if (first_on_net(config, &net.nid, &other) < index) {
		ulnet_nid_format(&other.nid, others, sizeof(others));
		snprintf(why, APP_LINE_SIZE,
			 "a process has one NID on a net, so it uses %s and not %s: start another "
			 "with --nid for that one",
			 other.obstacle != NULL ? other.interface : others,
			 net.interface[0] != '\0' ? net.interface : own);
		return APP_USE_SKIPPED;
	}
	if (net.obstacle != NULL)
		snprintf(why, APP_LINE_SIZE, "%s", net.obstacle);
	else if (find_port_conflict(config, index, &net.nid, &other))
		snprintf(why, APP_LINE_SIZE,
			 "%s and %s cannot share an RDMA port: give one of them another address or "
			 "service, or choose one with --nid",
			 ulnet_nid_format(&other.nid, others, sizeof(others)), own);
	else
		return APP_USE_OPEN;
	return APP_USE_BLOCKED;
}

int
app_config_nids(const struct app_node_opts *opts, struct ulnet_nid *nids, unsigned room,
		unsigned *count)
{
	struct ulnet_config_net net = {.size = sizeof(net)};
	char why[APP_LINE_SIZE];

	*count = 0;
	for (uint32_t i = 0; ulnet_config_net_at(opts->config, i, &net) == 0; i++) {
		enum app_use use = app_config_use(opts->config, i, why);

		if (use == APP_USE_SKIPPED)
			app_error(0, "warning: %s", why);
		else if (use == APP_USE_BLOCKED)
			return app_error(APP_EXIT_FAILURE, "%s", why);
		else if (*count == room)
			return app_error(APP_EXIT_USAGE, "the configuration has too many nets");
		else
			nids[(*count)++] = net.nid;
	}
	return 0;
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

static size_t
length_of(const char *const *list)
{
	size_t length = 0;

	while (list != NULL && list[length] != NULL)
		length++;
	return length;
}

/* Concatenate two lists of settings: a program may have added some since the files were read. */
static const char **
join(const char *const *weaker, const char *const *stronger)
{
	size_t first = length_of(weaker), second = length_of(stronger);
	const char **all = calloc(first + second + 1, sizeof(*all));

	for (size_t i = 0; all != NULL && i < first + second; i++)
		all[i] = i < first ? weaker[i] : stronger[i - first];
	return all;
}

/* Skip our own NID: a file that is copied to every server lists all of them as peers. */
int
app_config_add_peers(struct ulnet_net *net, const struct ulnet_config_net *files)
{
	struct ulnet_net_info own = {.size = sizeof(own)};
	int rc = ulnet_net_get_info(net, &own);

	for (uint32_t i = 0; rc == 0 && i < files->peer_count; i++)
		if (!ulnet_nid_equal(&files->peers[i], &own.nid))
			rc = ulnet_peer_add(net, &files->peers[i]);
	return rc;
}

int
app_net_add(const struct app_node_opts *opts, struct ulnet_engine *engine,
	    const struct ulnet_net_opts *wanted, struct ulnet_net **net)
{
	struct ulnet_config_net files = {.size = sizeof(files)};
	struct ulnet_net_opts all = *wanted;
	const char **settings;
	int rc;

	if (opts->config != NULL)
		ulnet_config_net_for(opts->config, &all.nid, &files);
	all.settings = settings = join(files.settings, opts->settings);
	if (settings == NULL)
		return app_error(APP_EXIT_FAILURE, "out of memory for the settings");
	if (length_of(all.allow) == 0)
		all.allow = files.allow;
	if (all.nid.type == ULNET_NET_SHM && all.nid.addr[0] == 0 && opts->config != NULL)
		all.flags |= ULNET_NET_TOWARD;
	rc = ulnet_net_add(engine, &all, net);
	free(settings);
	if (rc != 0)
		return app_error(rc == -EINVAL || rc == -EEXIST ? APP_EXIT_USAGE : APP_EXIT_FAILURE,
				 "%s", ulnet_last_error());
	rc = app_config_add_peers(*net, &files);
	if (rc != 0)
		return app_error(APP_EXIT_FAILURE, "cannot add the peers (%s): configure fewer",
				 strerror(-rc));
	return 0;
}
