/* SPDX-License-Identifier: BSD-3-Clause */
/* Applying a configuration: which nets are to be added, and which removed. */
#include <stdio.h>

#include "config/apply.h"

/* Whether the engine's net @info is what @ni describes. A client's process number is left out. */
static bool
is_described(const struct ulnet_net_info *info, const struct ul_config_ni *ni)
{
	struct ulnet_nid host = info->nid;

	host.process = 0;
	if (ul_net_of(&host) != ul_net_of(&ni->nid))
		return false;
	if (ni->obstacle[0] != '\0')
		return strcmp(info->interface, ni->interface) == 0;
	return !ulnet_nid_has_address(&ni->nid) || ulnet_nid_equal(&host, &ni->nid);
}

/* To delete an interface is to delete it with whatever address it has. So it is with a whole net.
 */
static bool
is_deleted(const struct ulnet_net_info *info, const struct ul_config_ni *ni)
{
	if (ul_net_of(&info->nid) != ul_net_of(&ni->nid))
		return false;
	return ni->whole_net || is_described(info, ni) ||
	       (!ni->addressed && strcmp(info->interface, ni->interface) == 0);
}

static bool
has_net(const struct ulnet_config *config, const struct ulnet_net_info *info)
{
	for (unsigned i = 0; config != NULL && i < config->ni_count; i++)
		if (is_described(info, config->nis[i]))
			return true;
	return false;
}

static int
plan_deletion(struct ul_apply *apply, const struct ul_config_ni *ni)
{
	bool found = false;

	for (unsigned i = 0; i < apply->net_count; i++)
		if (is_deleted(&apply->infos[i], ni))
			found = apply->leaves[i] = true;
	if (found || !(apply->how.flags & ULNET_CONFIG_EXCLUSIVE))
		return 0;
	if (ni->nid.type == ULNET_NET_ANY)
		return UL_FAIL(-ENOENT, "%s", ni->obstacle);
	ul_config_error_at(ni->place,
			   "the net %s has no interface%s%s: `ulnetctl net show` lists them",
			   UL_NET_TEXT(ul_net_of(&ni->nid)), ni->whole_net ? "" : " ",
			   ni->whole_net   ? ""
			   : ni->addressed ? UL_CONFIG_NID_TEXT(&ni->nid)
					   : ni->interface);
	return -ENOENT;
}

static void
plan_ni(struct ul_apply *apply, const struct ul_config_ni *ni, bool optional)
{
	bool any_shm = ni->nid.type == ULNET_NET_SHM && !ulnet_nid_has_address(&ni->nid);

	apply->arrivals[apply->arrival_count++] = (struct ul_arrival){
		.nid = ni->nid,
		.flags = any_shm ? ULNET_NET_TOWARD : 0,
		.model = ni,
		.place = ni->place,
		.optional = optional,
	};
}

/* A NID that the program has chosen. Only the obstacle of a link's defaults concerns tunables. */
static int
plan_nid(struct ul_apply *apply, const struct ulnet_nid *nid, uint32_t flags)
{
	const struct ul_config_ni *model =
		apply->next != NULL ? ul_config_ni_for(apply->next, nid) : NULL;

	if (model != NULL && model->place.file == NULL && model->obstacle[0] != '\0')
		return UL_FAIL(-EINVAL, "%s", model->obstacle);
	if (apply->arrival_count == UL_CONFIG_MAX_NIS)
		return UL_FAIL(-EINVAL, "too many NIDs: the limit is %d", UL_CONFIG_MAX_NIS);
	apply->arrivals[apply->arrival_count++] =
		(struct ul_arrival){*nid, flags, model, {0}, false};
	return 0;
}

/* Whether @ni is on the net of @server, or if no NI is, on that of a gateway to it. */
static bool
leads_to(const struct ulnet_config *config, const struct ul_config_ni *ni,
	 const struct ulnet_nid *server)
{
	if (ul_config_ni_for(config, server)->place.file != NULL)
		return ul_net_of(&ni->nid) == ul_net_of(server);
	for (size_t i = 0; i < config->route_count; i++)
		if (ul_net_of(&config->routes[i].route.net) == ul_net_of(server) &&
		    ul_net_of(&config->routes[i].route.gateway) == ul_net_of(&ni->nid))
			return true;
	return false;
}

/* A client needs one interface that leads to its server. The others are further rails. */
static int
plan_client(struct ul_apply *apply)
{
	const struct ulnet_nid *server = &apply->how.toward;
	struct ulnet_config *config = apply->next;
	const char *obstacle = NULL;

	if (config == NULL || ulnet_nid_equal(&ul_config_ni_for(config, server)->nid, server))
		return plan_nid(apply, server, ULNET_NET_TOWARD);
	for (unsigned i = 0; i < config->ni_count; i++) {
		if (!leads_to(config, config->nis[i], server))
			continue;
		if (config->nis[i]->obstacle[0] == '\0')
			plan_ni(apply, config->nis[i], apply->arrival_count > 0);
		else
			obstacle = config->nis[i]->obstacle;
	}
	if (apply->arrival_count == 0)
		return obstacle != NULL ? UL_FAIL(-ENODEV, "%s", obstacle)
					: plan_nid(apply, server, ULNET_NET_TOWARD);
	if (obstacle != NULL)
		ul_config_warn(config, (struct ul_place){0}, "%s", obstacle);
	for (unsigned i = 0; i < config->ni_count && ul_net_type_is_ip(server->type); i++) {
		const struct ul_config_ni *ni = config->nis[i];

		if (ul_net_type_is_ip(ni->nid.type) && ni->obstacle[0] == '\0' &&
		    !leads_to(config, ni, server))
			plan_ni(apply, ni, true);
	}
	return 0;
}

/* An imported entry of an open interface changes nothing. Say so where it has another value. */
static void
warn_of_kept(struct ulnet_config *config, const struct ul_config_ni *ni, struct ulnet_net *net)
{
	for (const struct ul_setting *own = ni->layer.at; own < ni->layer.at + ni->layer.count;
	     own++) {
		char name[64], wanted[32], now[32];

		snprintf(name, sizeof(name), "%.*s", (int)strcspn(own->text, "="), own->text);
		if (own->place.file != config->files[0].name ||
		    (config->timeout_place.file != NULL && strcmp(name, UL_GLOBAL_TIMEOUT) == 0) ||
		    ul_tunables_get(&ni->tunables, name, wanted, sizeof(wanted)) != 0 ||
		    ulnet_net_get_tunable(net, name, now, sizeof(now)) != 0)
			continue;
		if (strcmp(wanted, now) != 0 && strcmp(wanted, "auto") != 0)
			ul_config_warn(
				config, own->place,
				"%s stays %s, since %s is open: use `net set`, or delete it first",
				own->key, now, UL_CONFIG_NID_TEXT(&ni->nid));
	}
}

static int
plan_addition(struct ul_apply *apply, const struct ul_config_ni *ni)
{
	for (unsigned i = 0; i < apply->net_count; i++) {
		if (!is_described(&apply->infos[i], ni))
			continue;
		if (!(apply->how.flags & ULNET_CONFIG_EXCLUSIVE)) {
			if (apply->is_import)
				warn_of_kept(apply->next, ni, apply->nets[i]);
			return 0;
		}
		ul_config_error_at(ni->place, "%s is configured already",
				   UL_CONFIG_NID_TEXT(&apply->infos[i].nid));
		return -EEXIST;
	}
	if (ni->obstacle[0] != '\0')
		return UL_FAIL(-ENODEV, "%s", ni->obstacle);
	plan_ni(apply, ni, false);
	return 0;
}

/* The default net counts only for an engine without nets, or in place of the earlier files' nets.
 */
static bool
changes_nets(const struct ul_apply *apply)
{
	const struct ulnet_config *config = apply->next != NULL ? apply->next : apply->gone;

	if (config == NULL || (apply->how.flags & ULNET_CONFIG_KEEP_NETS))
		return false;
	if (!config->nis[0]->implied)
		return true;
	if (apply->is_import)
		return false;
	return apply->next == NULL || apply->net_count == 0 ||
	       (apply->gone != NULL && !apply->gone->nis[0]->implied);
}

static int
plan_changes(struct ul_apply *apply)
{
	const struct ulnet_config *next = apply->next, *gone = apply->gone;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < apply->how.nid_count; i++)
		rc = plan_nid(apply, &apply->how.nids[i], 0);
	if (apply->how.nid_count > 0)
		return rc;
	if (!ul_nid_is_any(&apply->how.toward))
		return apply->net_count == 0 ? plan_client(apply) : 0;
	if (!changes_nets(apply))
		return 0;
	for (unsigned i = 0; !apply->is_import && i < apply->net_count; i++)
		apply->leaves[i] =
			has_net(gone, &apply->infos[i]) && !has_net(next, &apply->infos[i]);
	for (unsigned i = 0; rc == 0 && apply->is_import && gone != NULL && i < gone->ni_count; i++)
		rc = plan_deletion(apply, gone->nis[i]);
	for (unsigned i = 0; rc == 0 && next != NULL && i < next->ni_count; i++)
		rc = plan_addition(apply, next->nis[i]);
	return rc;
}

void
ul_apply_list_own(struct ul_apply *apply)
{
	apply->own_count = 0;
	for (unsigned i = 0; i < apply->net_count; i++)
		if (!apply->leaves[i])
			apply->own[apply->own_count++] = apply->infos[i].nid;
	for (unsigned i = 0; i < apply->arrival_count; i++) {
		struct ulnet_nid *own = &apply->own[apply->own_count++];

		*own = apply->arrivals[i].nid;
		if (apply->arrivals[i].flags & ULNET_NET_TOWARD)
			memset(own->addr, 0, sizeof(own->addr));
	}
}

static int
check_allow(const struct ul_apply *apply)
{
	if (!(apply->how.flags & ULNET_CONFIG_NEED_ALLOW) || apply->how.allow[0] != NULL)
		return 0;
	for (const struct ulnet_nid *own = apply->own; own < apply->own + apply->own_count; own++)
		if (ulnet_nid_is_external(own))
			return UL_FAIL(
				-EINVAL,
				"any host that reaches %s could connect: name the clients with "
				"--allow NIDRANGE "
				"or a top-level allow: list, or admit all with --allow '*@%s'",
				UL_CONFIG_NID_TEXT(own), UL_NET_TEXT(ul_net_of(own)));
	return 0;
}

int
ul_apply_plan_nets(struct ul_apply *apply)
{
	int rc = apply->engine != NULL
			 ? ulnet_net_list(apply->engine, apply->nets, UL_CONFIG_MAX_NIS)
			 : 0;

	if (rc < 0)
		return rc;
	apply->net_count = apply->old_net_count = UL_MIN((unsigned)rc, UL_CONFIG_MAX_NIS);
	for (unsigned i = 0; i < apply->net_count; i++) {
		apply->infos[i].size = sizeof(apply->infos[i]);
		ulnet_net_get_info(apply->nets[i], &apply->infos[i]);
	}
	rc = plan_changes(apply);
	ul_apply_list_own(apply);
	return rc == 0 ? check_allow(apply) : rc;
}
