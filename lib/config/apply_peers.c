/* SPDX-License-Identifier: BSD-3-Clause */
/* Applying a configuration: the peers that are defined by hand. */
#include <stdlib.h>

#include "config/apply.h"

#define KEPT_FLAGS (ULNET_PEER_MULTI_RAIL | ULNET_PEER_LOCKED)

static void
save_visited_peer(const struct ulnet_node_info *info, void *arg)
{
	struct ul_apply *apply = arg;
	struct ul_saved_peer *saved = &apply->saved_peers[apply->saved_peer_count];

	if (!(info->flags & ULNET_PEER_BY_HAND) ||
	    !ulnet_nid_equal(&info->primary, &saved->primary))
		return;
	saved->nids = calloc(info->count, sizeof(*saved->nids));
	if (saved->nids == NULL) {
		apply->visit_error = UL_CONFIG_NO_MEMORY();
		return;
	}
	saved->flags = info->flags & KEPT_FLAGS;
	for (; saved->count < info->count; saved->count++)
		saved->nids[saved->count] = info->nids[saved->count].nid;
}

/* Call ulnet_node_add() or ulnet_node_remove(), and note the peer as it was if that succeeds. */
static int
change_peer(struct ul_apply *apply, const struct ulnet_node_opts *opts, bool add)
{
	struct ul_saved_peer *all = apply->saved_peers;
	int rc;

	all[apply->saved_peer_count] = (struct ul_saved_peer){.primary = opts->primary};
	rc = ulnet_node_list(apply->engine, &opts->primary, save_visited_peer, apply);
	rc = rc < 0 && rc != -ENOENT ? rc : apply->visit_error;
	if (rc == 0)
		rc = (add ? ulnet_node_add : ulnet_node_remove)(apply->engine, opts);
	if (rc == 0)
		apply->saved_peer_count++;
	else
		free(all[apply->saved_peer_count].nids);
	return rc;
}

/*
 * Fill @opts with the NIDs of @peer that can be rails. Returns false if there is none, or if the
 * peer is this host: a file that is copied to every server lists all of them.
 */
static bool
describe_peer(const struct ul_apply *apply, const struct ulnet_config *config,
	      const struct ul_config_peer *peer, struct ulnet_nid rails[ULNET_MAX_PEER_NIDS],
	      struct ulnet_node_opts *opts)
{
	const struct ulnet_nid *nids = ul_peer_nids(config, peer);
	uint32_t count = 0;

	for (uint32_t i = 0; i < peer->count; i++) {
		for (unsigned own = 0; own < apply->own_count; own++)
			if (ul_net_of(&apply->own[own]) == ul_net_of(&nids[i]) &&
			    memcmp(apply->own[own].addr, nids[i].addr, sizeof(nids->addr)) == 0)
				return false;
		if (ul_net_type_is_ip(nids[i].type))
			rails[count++] = nids[i];
	}
	if (count == 0)
		return false;
	*opts = (struct ulnet_node_opts){
		.size = sizeof(*opts),
		.flags = ul_peer_flags(peer),
		.primary = rails[0],
		.nids = rails + 1,
		.count = count - 1,
	};
	return true;
}

/* Whether @next still has all that @peer, of the earlier configuration, says. */
static bool
stays(const struct ul_apply *apply, const struct ul_config_peer *peer)
{
	const struct ulnet_nid *nids = ul_peer_nids(apply->gone, peer);

	for (uint32_t i = 0; i < peer->count; i++) {
		const struct ul_config_peer *now =
			apply->next != NULL ? ul_config_find_peer(apply->next, &nids[i]) : NULL;

		if (now == NULL || !ulnet_nid_equal(ul_peer_nids(apply->next, now), nids) ||
		    ul_peer_flags(now) != ul_peer_flags(peer))
			return false;
	}
	return true;
}

int
ul_apply_peers(struct ul_apply *apply)
{
	const struct ulnet_config *next = apply->next, *gone = apply->gone;
	size_t added = next != NULL ? next->peer_count : 0,
	       removed = gone != NULL ? gone->peer_count : 0;
	struct ulnet_nid rails[ULNET_MAX_PEER_NIDS];
	struct ulnet_node_opts opts;

	apply->saved_peers = calloc(added + removed + 1, sizeof(*apply->saved_peers));
	if (apply->saved_peers == NULL)
		return UL_CONFIG_NO_MEMORY();
	for (size_t i = 0; i < removed + added; i++) {
		const struct ul_config_peer *peer =
			i < removed ? &gone->peers[i] : &next->peers[i - removed];
		int rc;

		if (!describe_peer(apply, i < removed ? gone : next, peer, rails, &opts) ||
		    (i < removed && stays(apply, peer)))
			continue;
		if (i < removed && (!apply->is_import || peer->lists_primary))
			opts.count = 0;
		if (i < removed)
			opts.flags = !apply->is_import || peer->locked ? ULNET_PEER_FORCE : 0;
		rc = change_peer(apply, &opts, i >= removed);
		if (rc != 0 && rc != -ENOENT)
			return ul_apply_failed(peer->place, rc);
	}
	return 0;
}

static void
undo_peer(struct ulnet_engine *engine, const struct ul_saved_peer *saved)
{
	struct ulnet_node_opts opts = {
		.size = sizeof(opts), .flags = ULNET_PEER_FORCE, .primary = saved->primary};

	ulnet_node_remove(engine, &opts);
	opts.flags = saved->flags;
	opts.nids = saved->nids;
	opts.count = saved->count;
	if (saved->count > 0)
		ulnet_node_add(engine, &opts);
}

void
ul_apply_undo_peers(struct ul_apply *apply)
{
	for (size_t i = apply->saved_peer_count; i-- > 0;)
		undo_peer(apply->engine, &apply->saved_peers[i]);
}
