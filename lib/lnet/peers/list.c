/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet_node_list(): the peers that have records, and those that only the links know. */
#include <stdlib.h>

#include "link/peer_ni.h"
#include "lnet/peers/node.h"

struct snapshot {
	struct ul_runtime *runtime;
	uint64_t nid; /* 0 for all */
	struct ulnet_node_info *nodes;
	struct ulnet_node_nid *nids;
	size_t node_count, nid_count;
};

static void
describe_links(struct ul_runtime *runtime, uint64_t key, struct ulnet_node_nid *out)
{
	*out = (struct ulnet_node_nid){
		.nid = ul_nid_unpack(key),
		.health.value = ULNET_MAX_HEALTH,
		.health.priority = ul_udsp_priority(runtime, UL_UDSP_DST, key),
		.health.net_priority = ul_udsp_net_priority(runtime, UL_UDSP_DST, key),
	};
	UL_NI_FOREACH(ni, ul_links_of(runtime)) {
		const struct ul_peer_ni *peer = ul_peer_ni_find(ni, key);

		if (peer == NULL)
			continue;
		if (peer->open != 0 || peer->dormant)
			out->state = ULNET_PEER_UP;
		out->connections += peer->open;
		out->queue_depth = UL_MAX(out->queue_depth, peer->queue_depth);
	}
}

/* A NID is as healthy as the best of its pairs that should carry traffic. */
static void
describe_pairs(const struct ul_peer_nid *nid, struct ulnet_health *health)
{
	uint64_t now = nid->runtime->control.now;
	unsigned best = UL_ROUTED;
	uint64_t due;

	for (unsigned i = 1; i < UL_MAX_NIS; i++)
		if (nid->pairs[i].wanted &&
		    (best == UL_ROUTED || nid->pairs[i].health > nid->pairs[best].health))
			best = i;
	due = ul_pair_due(nid, best);
	health->value = nid->pairs[best].health;
	health->ping_count = nid->pairs[best].misses;
	if (due != UINT64_MAX)
		health->next_ping_ms =
			(uint32_t)UL_MIN(UL_DIV_UP(UL_MAX(due, now + 1) - now, UL_MS), UINT32_MAX);
}

static void
describe_nid(const struct ul_peer_nid *nid, struct ulnet_node_nid *out)
{
	describe_links(nid->runtime, nid->nid, out);
	describe_pairs(nid, &out->health);
	out->listed_down = nid->down || !nid->listed;
	out->health.dropped = nid->failures[UL_PATH_REMOTE_DROPPED];
	out->health.timeouts =
		nid->failures[UL_PATH_REMOTE_TIMEOUT] + nid->failures[UL_PATH_RESPONSE_TIMEOUT];
	out->health.errors = nid->failures[UL_PATH_REMOTE_ERROR];
	out->health.network_timeouts = nid->failures[UL_PATH_NETWORK_TIMEOUT];
	for (unsigned i = 0; i < nid->runtime->core_count; i++) {
		ul_health_add_use(&out->health, &nid->cores[i].use);
		out->queued_bytes += nid->cores[i].use.queued_bytes;
	}
}

static struct ulnet_node_info *
begin_node(struct snapshot *snapshot, uint64_t primary, uint32_t flags)
{
	struct ulnet_node_info *info = &snapshot->nodes[snapshot->node_count++];

	*info = (struct ulnet_node_info){
		.size = sizeof(*info),
		.flags = flags,
		.primary = ul_nid_unpack(primary),
		.count = 1,
		.nids = &snapshot->nids[snapshot->nid_count],
	};
	return info;
}

static void
add_node(struct snapshot *snapshot, const struct ul_peer_node *node)
{
	struct ulnet_node_info *info = begin_node(snapshot, node->primary->nid, node->flags);

	describe_nid(node->primary, &snapshot->nids[snapshot->nid_count++]);
	UL_NID_FOREACH(nid, node) {
		if (nid == node->primary || !nid->proven || !nid->listed)
			continue;
		describe_nid(nid, &snapshot->nids[snapshot->nid_count++]);
		info->count++;
	}
}

/* A NID that we have only dialled in vain is no peer: it may be one that a peer merely claims. */
static bool
is_shown(const struct ul_peer_ni *peer)
{
	return peer != NULL && (peer->node.incarnation != 0 || peer->configured || peer->addressed);
}

static void
add_link_peer(struct ul_peer_ni *peer, void *arg)
{
	struct snapshot *snapshot = arg;

	if (!is_shown(peer) || (snapshot->nid != 0 && snapshot->nid != peer->key) ||
	    ul_peer_nid_find(snapshot->runtime, peer->key) != NULL)
		return;
	UL_NI_FOREACH(ni, ul_links_of(snapshot->runtime))
		if (ni->index < peer->ni->index && is_shown(ul_peer_ni_find(ni, peer->key)))
			return;
	begin_node(snapshot, peer->key, 0);
	describe_links(snapshot->runtime, peer->key, &snapshot->nids[snapshot->nid_count++]);
}

static void
count_link_peer(struct ul_peer_ni *peer, void *count)
{
	(void)peer;
	++*(size_t *)count;
}

static int
take_snapshot(void *arg)
{
	struct snapshot *snapshot = arg;
	const struct ul_peers *peers = ul_peers_of(snapshot->runtime);
	const struct ul_peer_nid *found = ul_peer_nid_find(snapshot->runtime, snapshot->nid);
	size_t room = 1 + (found != NULL ? found->node->count : 0);

	if (snapshot->nid == 0) {
		room += peers->nid_count;
		UL_NI_FOREACH(ni, ul_links_of(snapshot->runtime))
			ul_peer_ni_each(ni, count_link_peer, &room);
	}
	snapshot->nodes = calloc(room, sizeof(*snapshot->nodes));
	snapshot->nids = calloc(room, sizeof(*snapshot->nids));
	if (snapshot->nodes == NULL || snapshot->nids == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for the list of peers");
	if (found != NULL) {
		add_node(snapshot, found->node);
		return 1;
	}
	if (snapshot->nid == 0)
		UL_LIST_FOREACH(link, &peers->nodes)
			add_node(snapshot, UL_CONTAINER(link, struct ul_peer_node, link));
	UL_NI_FOREACH(ni, ul_links_of(snapshot->runtime))
		ul_peer_ni_each(ni, add_link_peer, snapshot);
	if (snapshot->nid != 0 && snapshot->node_count == 0)
		return UL_FAIL(-ENOENT, "no peer has the NID %s", UL_NID_TEXT(snapshot->nid));
	return (int)snapshot->node_count;
}

int
ulnet_node_list(struct ulnet_engine *engine, const struct ulnet_nid *nid, ulnet_node_visit_fn *fn,
		void *arg)
{
	struct snapshot snapshot = {.runtime = ul_runtime_of(engine)};
	int count;

	if (engine == NULL || fn == NULL || (nid != NULL && !ul_nid_is_single(nid)))
		return UL_FAIL(-EINVAL,
			       "listing peers needs an engine, a function, and a NID or NULL");
	snapshot.nid = nid != NULL ? ul_nid_pack(nid) : 0;
	count = ul_exec_run(&snapshot.runtime->control, take_snapshot, &snapshot);
	for (int i = 0; i < count; i++)
		fn(&snapshot.nodes[i], arg);
	free(snapshot.nodes);
	free(snapshot.nids);
	return count;
}
