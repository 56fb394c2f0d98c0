/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Rails for a program that reads no files and adds one net. The options of its first tcp or o2ib
 * net, above all its allow list, become those of the interfaces that are imported later. The file
 * that ULNET_CONFIG names is applied along with that net.
 */
#include <stdio.h>
#include <stdlib.h>

#include "config/apply.h"
#include "engine/engine.h"

static struct ulnet_config_apply_opts
options_like(const struct ulnet_net_opts *first)
{
	bool has_list = first->allow != NULL && first->allow[0] != NULL;
	bool dials = first->flags & (ULNET_NET_TOWARD | ULNET_NET_DIAL_ONLY);

	return (struct ulnet_config_apply_opts){
		.flags = UL_CONFIG_IMPLICIT | (has_list ? ULNET_CONFIG_KEEP_ALLOW : 0U) |
			 (dials ? ULNET_CONFIG_CLIENT : 0U),
		.settings = first->settings,
		.allow = first->allow,
		.peer_fn = first->peer_fn,
		.peer_arg = first->peer_arg,
	};
}

/* Put the variable's name before the error text. */
static int
blame_variable(int rc)
{
	char error[UL_ERROR_SIZE];

	snprintf(error, sizeof(error), "%s", ulnet_last_error());
	return UL_FAIL(rc, ULNET_CONFIG_VARIABLE ": %s", error);
}

/* The program's own net gets the file's tunables and allow list where it gives none. */
static int
add_own(struct ulnet_engine *engine, const struct ulnet_config *config, struct ulnet_net_opts opts,
	struct ulnet_net **own)
{
	struct ulnet_config_net entry = {.size = sizeof(entry)};

	if (config != NULL && ulnet_config_net_for(config, &opts.nid, &entry) == 0) {
		opts.settings = entry.settings;
		if (opts.allow == NULL || opts.allow[0] == NULL)
			opts.allow = entry.allow;
	}
	return ul_ni_add(engine, &opts, own);
}

static int
add_first(struct ulnet_engine *engine, struct ulnet_config *config,
	  const struct ulnet_net_opts *opts, struct ulnet_net **net)
{
	struct ulnet_config_apply_opts how = options_like(opts);
	struct ulnet_net *nets[UL_MAX_NIS], *own = NULL;
	int before = ulnet_net_list(engine, NULL, 0), rc = 0, count;

	if (config != NULL && (opts->flags & ULNET_NET_TOWARD) && before == 0)
		how.toward = opts->nid;
	else
		rc = add_own(engine, config, *opts, &own);
	if (rc != 0)
		return rc;
	rc = ul_config_apply(engine, config, &how);
	if (rc != 0) {
		if (own != NULL)
			ulnet_net_remove(own);
		return config != NULL ? blame_variable(rc) : rc;
	}
	count = ulnet_net_list(engine, nets, UL_MAX_NIS);
	for (int i = before + 1; config != NULL && i < count; i++)
		nets[i]->from_environment = true;
	if (net != NULL)
		*net = own != NULL ? own : nets[0];
	return 0;
}

/* The program may go on to add a net that the file has given it already. */
static int
add_later(struct ulnet_engine *engine, const struct ulnet_net_opts *opts, struct ulnet_net **net)
{
	uint64_t nid = ul_nid_pack(&opts->nid);

	UL_NI_FOREACH(ni, &engine->links) {
		if (!ni->from_environment || ul_nid_net(ni->nid) != ul_nid_net(nid))
			continue;
		if (opts->flags & ULNET_NET_TOWARD) {
			if (net != NULL)
				*net = ni;
			return 0;
		}
		if (ul_nid_host(ni->nid) == nid)
			return ul_ni_replace(engine, ni, opts, net);
	}
	return ul_ni_add(engine, opts, net);
}

int
ul_config_add_net(struct ulnet_engine *engine, const struct ulnet_net_opts *opts,
		  struct ulnet_net **net)
{
	const char *const files[] = {secure_getenv(ULNET_CONFIG_VARIABLE), NULL};
	const struct ulnet_config_opts wanted = {
		.size = sizeof(wanted), .files = files, .settings = opts->settings};
	bool loopback = !ul_nid_is_ipv6(&opts->nid) && ul_inet_is_loopback(opts->nid.addr[0]);
	struct ulnet_config *config = NULL;
	int rc;

	if (ul_config_is_applied(engine))
		return add_later(engine, opts, net);
	if (files[0] != NULL && files[0][0] != '\0' && !loopback) {
		rc = ulnet_config_load(&wanted, &config);
		if (rc != 0)
			return blame_variable(rc);
	}
	rc = add_first(engine, config, opts, net);
	ulnet_config_destroy(config);
	return rc;
}
