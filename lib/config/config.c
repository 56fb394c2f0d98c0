/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls of a configuration. */
#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>

#include "link/nid.h"
#include "util/sized.h"

int
ul_config_create(const struct ul_host *host, struct ulnet_config **created)
{
	struct ulnet_config *config = calloc(1, sizeof(*config));

	if (config == NULL)
		return UL_CONFIG_NO_MEMORY();
	config->host = host;
	config->kinds[UL_KIND_TCP].net = (uint32_t)ULNET_NET_TCP << 16;
	config->kinds[UL_KIND_O2IB].net = (uint32_t)ULNET_NET_O2IB << 16;
	config->kinds[UL_KIND_SHM].net = (uint32_t)ULNET_NET_SHM << 16;
	snprintf(config->ipif_name, sizeof(config->ipif_name), "ib0");
	*created = config;
	return 0;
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
	if (config == NULL)
		return;
	ul_layer_clear(&config->global);
	for (unsigned i = 0; i < UL_KINDS; i++)
		ul_layer_clear(&config->kinds[i].layer);
	for (unsigned i = 0; i < config->ni_count; i++) {
		ul_layer_clear(&config->nis[i]->layer);
		free(config->nis[i]);
	}
	for (unsigned i = 0; i < config->volume_count; i++)
		clear_volume(&config->volumes[i]);
	ul_config_ranges_clear(&config->allow);
	free(config->peers);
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
	rc = ul_inet_list(&host.at, true);
	if (rc == -ENOMEM)
		return UL_CONFIG_NO_MEMORY();
	if (rc < 0)
		return UL_FAIL(rc, "cannot list the interfaces (%s): allow netlink sockets",
			       strerror(-rc));
	host.count = (size_t)rc;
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
		.nid = ul_nid_unpack((uint64_t)net << 32 | ni->addr),
		.interface = ni->interface,
		.obstacle = ni->obstacle[0] != '\0' ? ni->obstacle : NULL,
		.settings = ni->settings,
		.allow = ul_config_ranges_list(&config->allow),
	};

	for (size_t i = 0; i < config->peer_count; i++)
		if (ul_nid_net(ul_nid_pack(&config->peers[i])) == net && all.peer_count++ == 0)
			all.peers = &config->peers[i];
	return ul_sized_write(out, &all, sizeof(all));
}

int
ulnet_config_net_at(const struct ulnet_config *config, uint32_t index, struct ulnet_config_net *net)
{
	if (config == NULL)
		return -EINVAL;
	if (index >= config->ni_count)
		return -ENOENT;
	return describe(config, config->nis[index], config->nis[index]->net, net);
}

int
ulnet_config_net_for(const struct ulnet_config *config, const struct ulnet_nid *nid,
		     struct ulnet_config_net *net)
{
	const struct ul_config_ni *found = NULL;
	uint32_t wanted;

	if (config == NULL || nid == NULL || !ul_nid_is_short(nid))
		return -EINVAL;
	wanted = ul_nid_is_any(nid) ? (uint32_t)ULNET_NET_SHM << 16 : ul_nid_net(ul_nid_pack(nid));
	for (unsigned i = 0; i < config->ni_count; i++)
		if (config->nis[i]->net == wanted &&
		    (found == NULL || (nid->addr[0] != 0 && config->nis[i]->addr == nid->addr[0])))
			found = config->nis[i];
	if (found == NULL)
		found = &config->kinds[ul_config_kind(nid->type)];
	return describe(config, found, wanted, net);
}

int
ulnet_config_get_tunable(const struct ulnet_config *config, uint32_t index, const char *name,
			 char *value, size_t size)
{
	const struct ul_setting *cores;

	if (config == NULL || index >= config->ni_count || name == NULL || value == NULL)
		return -EINVAL;
	if (strcmp(name, "cores") != 0)
		return ul_tunables_get(&config->nis[index]->tunables, name, value, size);
	/* Which cores "all" means is not known before there is an engine. */
	cores = ul_layer_find(&config->nis[index]->layer, name);
	if ((size_t)snprintf(value, size, "%s", cores ? strchr(cores->text, '=') + 1 : "all") >=
	    size)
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
