/* SPDX-License-Identifier: BSD-3-Clause */
/* Applying a configuration: the nets, their allow lists, and the peers that they keep. */
#include <stdio.h>
#include <stdlib.h>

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

static int
plan_addition(struct ul_apply *apply, unsigned index)
{
	const struct ul_config_ni *ni = apply->next->nis[index];

	for (unsigned i = 0; i < apply->net_count; i++) {
		if (!is_described(&apply->infos[i], ni))
			continue;
		if (!(apply->how.flags & ULNET_CONFIG_EXCLUSIVE))
			return 0;
		ul_config_error_at(ni->place, "%s is configured already",
				   UL_CONFIG_NID_TEXT(&apply->infos[i].nid));
		return -EEXIST;
	}
	if (ni->obstacle[0] != '\0')
		return UL_FAIL(-ENODEV, "%s", ni->obstacle);
	apply->arrives[index] = true;
	apply->own[apply->own_count++] = ni->nid;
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

int
ul_apply_plan_nets(struct ul_apply *apply)
{
	int rc = ulnet_net_list(apply->engine, apply->nets, UL_CONFIG_MAX_NIS);
	bool changes;

	if (rc < 0)
		return rc;
	apply->net_count = apply->old_net_count = UL_MIN((unsigned)rc, UL_CONFIG_MAX_NIS);
	changes = changes_nets(apply);
	for (unsigned i = 0; i < apply->net_count; i++) {
		apply->infos[i].size = sizeof(apply->infos[i]);
		ulnet_net_get_info(apply->nets[i], &apply->infos[i]);
		apply->leaves[i] = changes && !apply->is_import &&
				   has_net(apply->gone, &apply->infos[i]) &&
				   !has_net(apply->next, &apply->infos[i]);
	}
	rc = 0;
	if (changes && apply->is_import && apply->gone != NULL)
		for (unsigned i = 0; rc == 0 && i < apply->gone->ni_count; i++)
			rc = plan_deletion(apply, apply->gone->nis[i]);
	if (changes && apply->next != NULL)
		for (unsigned i = 0; rc == 0 && i < apply->next->ni_count; i++)
			rc = plan_addition(apply, i);
	for (unsigned i = 0; i < apply->net_count; i++)
		if (!apply->leaves[i])
			apply->own[apply->own_count++] = apply->infos[i].nid;
	return rc;
}

static int
add_net(struct ul_apply *apply, const struct ul_config_ni *ni)
{
	struct ulnet_net_info *info = &apply->infos[apply->net_count];
	bool dials = ni->dial_only || (apply->how.flags & ULNET_CONFIG_CLIENT);
	bool any_shm = ni->nid.type == ULNET_NET_SHM && !ulnet_nid_has_address(&ni->nid);
	struct ulnet_net_opts opts = {
		.size = sizeof(opts),
		.flags = (dials ? ULNET_NET_DIAL_ONLY : 0U) | (any_shm ? ULNET_NET_TOWARD : 0U),
		.nid = ni->nid,
		.allow = apply->how.allow,
		.peer_fn = apply->how.peer_fn,
		.peer_arg = apply->how.peer_arg,
	};
	struct ul_config_ranges settings = {0};
	int rc = ul_config_ranges_append_all(&settings, ni->settings);

	if (rc == 0)
		rc = ul_config_ranges_append_all(&settings, apply->how.settings);
	opts.settings = ul_config_ranges_list(&settings);
	if (rc == 0)
		rc = ulnet_net_add(apply->engine, &opts, &apply->nets[apply->net_count]);
	ul_config_ranges_clear(&settings);
	if (rc != 0)
		return ul_apply_failed(ni->place, rc);
	info->size = sizeof(*info);
	return ulnet_net_get_info(apply->nets[apply->net_count++], info);
}

int
ul_apply_add_nets(struct ul_apply *apply)
{
	int rc = 0;

	for (unsigned i = 0; rc == 0 && i < UL_CONFIG_MAX_NIS; i++)
		if (apply->arrives[i])
			rc = add_net(apply, apply->next->nis[i]);
	return rc;
}

void
ul_apply_undo_nets(struct ul_apply *apply)
{
	while (apply->net_count > apply->old_net_count)
		ulnet_net_remove(apply->nets[--apply->net_count]);
}

int
ul_apply_remove_nets(struct ul_apply *apply)
{
	for (unsigned i = 0; i < apply->old_net_count; i++)
		if (apply->leaves[i])
			ulnet_net_remove(apply->nets[i]);
	return 0;
}

/* Skip our own NID: a file that is copied to every server lists all of them as peers. */
static int
keep_peers(const struct ul_apply *apply, unsigned index)
{
	const struct ulnet_config *next = apply->next, *gone = apply->gone;
	const struct ulnet_nid *own = &apply->infos[index].nid;
	int rc = 0;

	for (size_t i = 0; gone != NULL && i < gone->sorted_count; i++)
		if (ul_net_of(&gone->sorted[i]) == ul_net_of(own) &&
		    (next == NULL || ul_config_find_peer(next, &gone->sorted[i]) == NULL))
			ulnet_peer_remove(apply->nets[index], &gone->sorted[i]);
	for (size_t i = 0; rc == 0 && next != NULL && i < next->sorted_count; i++)
		if (ul_net_of(&next->sorted[i]) == ul_net_of(own) &&
		    !ulnet_nid_equal(&next->sorted[i], own))
			rc = ulnet_peer_add(apply->nets[index], &next->sorted[i]);
	return rc == 0 ? 0
		       : UL_FAIL(rc, "cannot add the peers (%s): configure fewer", strerror(-rc));
}

static bool
changes_allow(const struct ul_apply *apply)
{
	if (apply->how.flags & ULNET_CONFIG_KEEP_ALLOW)
		return false;
	return (apply->next != NULL && apply->next->allow.count > 0) ||
	       (apply->gone != NULL && apply->gone->allow.count > 0);
}

/* An imported transaction_timeout of `global:` is for every net, as `lnetctl set` would be. */
static int
update_timeout(const struct ul_apply *apply, unsigned index)
{
	const struct ulnet_config *config = apply->next != NULL ? apply->next : apply->gone;
	const struct ul_setting *given;
	char value[32], setting[64];
	struct ul_tunables initial;

	if (!apply->is_import || config->timeout_place.file == NULL)
		return 0;
	given = ul_layer_find(&config->global, UL_GLOBAL_TIMEOUT);
	ul_tunables_parse(&initial, NULL, 1);
	ul_tunables_get(&initial, UL_GLOBAL_TIMEOUT, value, sizeof(value));
	snprintf(setting, sizeof(setting), UL_GLOBAL_TIMEOUT "=%s", value);
	return ulnet_net_set_tunables(
		apply->nets[index],
		(const char *const[]){apply->next != NULL ? given->text : setting, NULL});
}

int
ul_apply_update_nets(struct ul_apply *apply)
{
	int rc = 0;

	for (unsigned i = 0; rc == 0 && i < apply->old_net_count; i++)
		if (!apply->leaves[i])
			rc = update_timeout(apply, i);
	for (unsigned i = 0; rc == 0 && i < apply->net_count; i++)
		if (!apply->leaves[i])
			rc = keep_peers(apply, i);
	for (unsigned i = 0; rc == 0 && changes_allow(apply) && i < apply->old_net_count; i++)
		if (!apply->leaves[i])
			rc = ulnet_net_set_allow(apply->nets[i], apply->how.allow);
	return rc;
}
