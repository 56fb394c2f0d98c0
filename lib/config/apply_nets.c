/* SPDX-License-Identifier: BSD-3-Clause */
/* Applying a configuration: the nets, their allow lists, and the peers that they keep. */
#include <stdio.h>
#include <stdlib.h>

#include "config/apply.h"
#include "engine/engine.h"
#include "link/nid.h"

static int
add_net(struct ul_apply *apply, const struct ul_arrival *arrival)
{
	const struct ul_config_ni *model = arrival->model;
	struct ulnet_net_info *info = &apply->infos[apply->net_count];
	bool dials =
		(model != NULL && model->dial_only) || (apply->how.flags & ULNET_CONFIG_CLIENT);
	struct ulnet_net_opts opts = {
		.size = sizeof(opts),
		.flags = arrival->flags | (dials ? ULNET_NET_DIAL_ONLY : 0U),
		.nid = arrival->nid,
		.allow = apply->how.allow,
		.peer_fn = apply->how.peer_fn,
		.peer_arg = apply->how.peer_arg,
	};
	struct ul_config_ranges settings = {0};
	int rc = ul_config_ranges_append_all(&settings, apply->how.defaults);

	if (rc == 0 && model != NULL)
		rc = ul_config_ranges_append_all(&settings, model->settings);
	if (rc == 0)
		rc = ul_config_ranges_append_all(&settings, apply->how.settings);
	opts.settings = ul_config_ranges_list(&settings);
	if (rc == 0)
		rc = ul_ni_add(apply->engine, &opts, &apply->nets[apply->net_count]);
	ul_config_ranges_clear(&settings);
	if (rc != 0)
		return ul_apply_failed(arrival->place, rc);
	info->size = sizeof(*info);
	return ulnet_net_get_info(apply->nets[apply->net_count++], info);
}

int
ul_apply_add_nets(struct ul_apply *apply)
{
	for (unsigned i = 0; i < apply->arrival_count; i++) {
		int rc = add_net(apply, &apply->arrivals[i]);

		if (rc != 0 && !apply->arrivals[i].optional)
			return rc;
		if (rc != 0)
			ul_log(ULNET_LOG_WARNING, "going on without %s: %s",
			       UL_CONFIG_NID_TEXT(&apply->arrivals[i].nid), ulnet_last_error());
	}
	apply->arrival_count = 0;
	ul_apply_list_own(apply);
	return 0;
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
update_timeout(const struct ul_apply *apply, struct ulnet_net *net)
{
	const struct ulnet_config *config = apply->next != NULL ? apply->next : apply->gone;
	const struct ul_setting *given;
	char value[32], setting[64];
	struct ul_tunables initial;

	if (config == NULL || config->timeout_place.file == NULL)
		return 0;
	given = ul_layer_find(&config->global, UL_GLOBAL_TIMEOUT);
	ul_tunables_parse(&initial, NULL, 1);
	ul_tunables_get(&initial, UL_GLOBAL_TIMEOUT, value, sizeof(value));
	snprintf(setting, sizeof(setting), UL_GLOBAL_TIMEOUT "=%s", value);
	return ulnet_net_set_tunables(
		net, (const char *const[]){apply->next != NULL ? given->text : setting, NULL});
}

int
ul_apply_update_nets(struct ul_apply *apply)
{
	/* 0@lo has no tunables of its own in any file, so it shows the node's value. */
	int rc = update_timeout(apply, ul_ni_find(&apply->engine->links, UL_NID_LO));

	for (unsigned i = 0; rc == 0 && apply->is_import && i < apply->old_net_count; i++)
		if (!apply->leaves[i])
			rc = update_timeout(apply, apply->nets[i]);
	for (unsigned i = 0; rc == 0 && i < apply->net_count; i++)
		if (!apply->leaves[i])
			rc = keep_peers(apply, i);
	for (unsigned i = 0; rc == 0 && changes_allow(apply) && i < apply->old_net_count; i++)
		if (!apply->leaves[i])
			rc = ulnet_net_set_allow(apply->nets[i], apply->how.allow);
	return rc;
}
