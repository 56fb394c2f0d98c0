/* SPDX-License-Identifier: BSD-3-Clause */
/* Loading and freeing a configuration, and the public calls that describe it. */
#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>

#include "util/sized.h"

int
ul_config_create(const struct ul_host *host, struct ulnet_config **created)
{
	struct ulnet_config *config = calloc(1, sizeof(*config));

	if (config == NULL)
		return UL_CONFIG_NO_MEMORY();
	config->host = host;
	config->references = 1;
	config->kinds[UL_KIND_TCP].nid.type = ULNET_NET_TCP;
	config->kinds[UL_KIND_O2IB].nid.type = ULNET_NET_O2IB;
	config->kinds[UL_KIND_SHM].nid.type = ULNET_NET_SHM;
	*created = config;
	return 0;
}

/* The room is the count, rounded up to a power of two. */
void *
ul_config_grow(void *array, size_t count, size_t item_size)
{
	return (count & (count - 1)) != 0 ? array
					  : reallocarray(array, UL_MAX(2 * count, 1), item_size);
}

struct ulnet_udsp
ul_config_udsp_of(const struct ul_config_udsp *rule)
{
	return (struct ulnet_udsp){
		.size = sizeof(struct ulnet_udsp),
		.priority = rule->priority >= 0 ? (uint32_t)rule->priority : ULNET_NO_PRIORITY,
		.src = rule->src,
		.dst = rule->dst,
		.rte = rule->rte,
	};
}

void
ul_config_udsp_clear(struct ul_config_udsp *rule)
{
	free(rule->src);
	free(rule->dst);
	free(rule->rte);
}

static void
clear_volume(struct ul_config_volume *volume)
{
	free(volume->name);
	free(volume->path);
	free(volume->id);
	free(volume->place);
	ul_config_ranges_clear(&volume->allow);
	ul_config_ranges_clear(&volume->allow_read_only);
}

void
ulnet_config_destroy(struct ulnet_config *config)
{
	if (config == NULL || --config->references != 0)
		return;
	ul_layer_clear(&config->global);
	ul_layer_clear(&config->callers);
	for (unsigned i = 0; i < UL_KINDS; i++) {
		ul_layer_clear(&config->modules[i]);
		ul_layer_clear(&config->kinds[i].layer);
	}
	while (config->ni_count > 0)
		ul_config_remove_ni(config, config->ni_count - 1);
	for (size_t i = 0; i < config->udsp_count; i++)
		ul_config_udsp_clear(&config->udsps[i]);
	for (size_t i = 0; i < config->file_count; i++)
		free(config->files[i].name);
	for (unsigned i = 0; i < config->volume_count; i++)
		clear_volume(&config->volumes[i]);
	ul_config_ranges_clear(&config->allow);
	free(config->files);
	free(config->warnings);
	free(config->peers);
	free(config->peer_nids);
	free(config->sorted);
	free(config->owners);
	free(config->udsps);
	free(config->routes);
	free(config);
}

int
ulnet_config_load(const struct ulnet_config_opts *opts, struct ulnet_config **loaded)
{
	struct ulnet_config *config = NULL;
	struct ulnet_config_opts given;
	struct ul_host host = {0};
	int rc = ul_sized_read(&given, sizeof(given), opts,
			       UL_SIZE_THROUGH(struct ulnet_config_opts, settings));

	if (rc != 0 || given.reserved != 0)
		return UL_FAIL(rc != 0 ? rc : -EINVAL,
			       "the configuration options have a wrong size or an unknown field");
	if (loaded == NULL || given.files == NULL || given.files[0] == NULL)
		return UL_FAIL(-EINVAL,
			       "ulnet_config_load() needs a file and a place for the result");
	rc = ul_host_load(&host);
	if (rc == 0)
		rc = ul_config_create(&host, &config);
	for (size_t i = 0; rc == 0 && given.files[i] != NULL; i++)
		rc = given.texts != NULL
			     ? ul_config_read_text(config, given.files[i], given.texts[i])
			     : ul_config_read_file(config, given.files[i]);
	if (rc == 0)
		rc = ul_config_resolve(config, given.settings);
	free(host.at);
	if (rc == 0)
		*loaded = config;
	else
		ulnet_config_destroy(config);
	return rc;
}

/* Fill @out for @ni. The peers are sorted, so those of one net are adjacent. */
static int
describe(const struct ulnet_config *config, const struct ul_config_ni *ni, uint32_t net,
	 struct ulnet_config_net *out)
{
	struct ulnet_config_net all = {
		.nid = ni->nid,
		.interface = ni->interface,
		.obstacle = ni->obstacle[0] != '\0' ? ni->obstacle : NULL,
		.settings = ni->settings,
		.allow = ul_config_ranges_list(&config->allow),
		.flags = ni->dial_only ? ULNET_NET_DIAL_ONLY : 0,
	};

	all.nid.type = (uint16_t)(net >> 16);
	all.nid.number = (uint16_t)net;
	for (size_t i = 0; i < config->sorted_count; i++)
		if (ul_net_of(&config->sorted[i]) == net && all.peer_count++ == 0)
			all.peers = &config->sorted[i];
	return ul_sized_write(out, &all, sizeof(all));
}

int
ulnet_config_net_at(const struct ulnet_config *config, uint32_t index, struct ulnet_config_net *net)
{
	if (config == NULL)
		return -EINVAL;
	if (index >= config->ni_count)
		return -ENOENT;
	return describe(config, config->nis[index], ul_net_of(&config->nis[index]->nid), net);
}

static uint32_t
net_meant_by(const struct ulnet_nid *nid)
{
	return ul_nid_is_any(nid) ? (uint32_t)ULNET_NET_SHM << 16 : ul_net_of(nid);
}

const struct ul_config_ni *
ul_config_ni_for(const struct ulnet_config *config, const struct ulnet_nid *nid)
{
	const struct ul_config_ni *found = NULL;

	for (unsigned i = 0; i < config->ni_count; i++)
		if (ul_net_of(&config->nis[i]->nid) == net_meant_by(nid) &&
		    (found == NULL ||
		     (ulnet_nid_has_address(nid) &&
		      memcmp(config->nis[i]->nid.addr, nid->addr, sizeof(nid->addr)) == 0)))
			found = config->nis[i];
	return found != NULL ? found : &config->kinds[ul_config_kind(nid->type)];
}

int
ulnet_config_net_for(const struct ulnet_config *config, const struct ulnet_nid *nid,
		     struct ulnet_config_net *net)
{
	if (config == NULL || nid == NULL || (!ul_nid_is_short(nid) && !ul_nid_is_single(nid)))
		return -EINVAL;
	return describe(config, ul_config_ni_for(config, nid), net_meant_by(nid), net);
}

int
ulnet_config_get_tunable(const struct ulnet_config *config, uint32_t index, const char *name,
			 char *value, size_t size)
{
	const char *cores;

	if (config == NULL || index >= config->ni_count || name == NULL || value == NULL)
		return -EINVAL;
	if (strcmp(name, "cores") != 0)
		return ul_tunables_get(&config->nis[index]->tunables, name, value, size);
	/* Which cores "all" means is not known before there is an engine. */
	cores = ul_layer_value(&config->nis[index]->layer, name);
	if ((size_t)snprintf(value, size, "%s", cores != NULL ? cores : "all") >= size)
		return -ENOSPC;
	return 0;
}

int
ulnet_config_volume_at(const struct ulnet_config *config, uint32_t index,
		       struct ulnet_config_volume *volume)
{
	const struct ul_config_volume *found;

	if (config == NULL)
		return -EINVAL;
	if (index >= config->volume_count)
		return -ENOENT;
	found = &config->volumes[index];
	return ul_sized_write(
		volume,
		&(struct ulnet_config_volume){
			.flags = found->flags,
			.name = found->name,
			.path = found->path,
			.id = found->id,
			.place = found->place,
			.allow = ul_config_ranges_list(&found->allow),
			.allow_read_only = ul_config_ranges_list(&found->allow_read_only),
		},
		sizeof(*volume));
}

int
ulnet_config_node_at(const struct ulnet_config *config, uint32_t index,
		     struct ulnet_node_opts *node)
{
	const struct ul_config_peer *peer;

	if (config == NULL)
		return -EINVAL;
	if (index >= config->peer_count)
		return -ENOENT;
	peer = &config->peers[index];
	return ul_sized_write(node,
			      &(struct ulnet_node_opts){
				      .flags = ul_peer_flags(peer),
				      .primary = *ul_peer_nids(config, peer),
				      .nids = ul_peer_nids(config, peer) + 1,
				      .count = peer->count - 1,
			      },
			      sizeof(*node));
}

int
ulnet_config_udsp_at(const struct ulnet_config *config, uint32_t index, struct ulnet_udsp *rule)
{
	struct ulnet_udsp found;

	if (config == NULL)
		return -EINVAL;
	if (index >= config->udsp_count)
		return -ENOENT;
	found = ul_config_udsp_of(&config->udsps[index]);
	return ul_sized_write(rule, &found, sizeof(found));
}

static size_t
list_own(const struct ulnet_config *config, struct ulnet_nid own[UL_CONFIG_MAX_NIS])
{
	for (unsigned i = 0; i < config->ni_count; i++)
		own[i] = config->nis[i]->nid;
	return config->ni_count;
}

int
ulnet_config_route_at(const struct ulnet_config *config, uint32_t index, struct ulnet_route *route)
{
	struct ulnet_nid own[UL_CONFIG_MAX_NIS];
	const struct ulnet_route *found;
	int rc;

	if (config == NULL)
		return -EINVAL;
	if (index >= config->route_count)
		return -ENOENT;
	found = &config->routes[index].route;
	rc = ul_sized_write(route, found, sizeof(*found));
	return rc == 0 && ul_route_misfit(found, own, list_own(config, own)) != NULL ? -EHOSTUNREACH
										     : rc;
}

int
ulnet_config_setting_at(const struct ulnet_config *config, uint32_t index, const char **name,
			uint32_t *value)
{
	struct ulnet_nid own[UL_CONFIG_MAX_NIS];
	struct ulnet_setting_info info;

	if (config == NULL || name == NULL || value == NULL)
		return -EINVAL;
	for (unsigned which = 0; ul_global_describe(which, &info); which++) {
		int64_t given = config->globals[which].place.file != NULL
					? (int64_t)config->globals[which].value
					: -1;

		if (which == UL_GLOBAL_FORWARDING)
			given = ul_config_forwarding(config, own, list_own(config, own));
		if (given >= 0 && index-- == 0) {
			*name = info.name;
			*value = (uint32_t)given;
			return 0;
		}
	}
	if (index != 0 || config->timeout_place.file == NULL)
		return -ENOENT;
	*name = UL_GLOBAL_TIMEOUT;
	*value = (uint32_t)strtoul(ul_layer_value(&config->global, UL_GLOBAL_TIMEOUT), NULL, 10);
	return 0;
}
