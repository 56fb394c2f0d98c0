/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What starts discovery: connections, routed sends, changes to our interfaces, and settings. No
 * message waits for discovery. Thread: the control thread, but for ul_peers_routed_send().
 */
#include "link/peer_ni.h"
#include "lnet/peers/node.h"

#define MEET_AGAIN_MS 20

#define FOREACH_NODE(link, runtime) UL_LIST_FOREACH(link, &ul_peers_of(runtime)->nodes)

static struct ul_peer_node *
node_at(struct ul_list *link)
{
	return UL_CONTAINER(link, struct ul_peer_node, link);
}

static void
note_connection(struct ul_peer_nid *nid, const struct ul_peer_ni *peer)
{
	nid->incarnation = peer->node.incarnation;
	nid->node->is_kernel = !peer->node.is_ulnet;
	if (nid->node->home == 0)
		nid->node->home = peer->ni->index;
}

bool
ul_peers_is_own_nid(const struct ul_runtime *runtime, uint64_t key)
{
	UL_NI_FOREACH(ni, ul_links_of(runtime))
		if (ni->nid == key)
			return true;
	return false;
}

struct ul_peer_nid *
ul_peers_meet(struct ul_runtime *runtime, uint64_t key)
{
	struct ul_peers *peers = ul_peers_of(runtime);
	struct ul_peer_nid *nid = ul_peer_nid_find(runtime, key);
	struct ul_peer_node *node;

	/* A dial that began before this node had the NID can end in a connection to itself. */
	if (nid != NULL || ul_peers_is_own_nid(runtime, key))
		return nid;
	node = ul_peer_node_create(runtime, key);
	if (node == NULL) {
		if (peers->nid_count < UL_MAX_PEER_RECORDS && !ul_timer_running(&peers->meet))
			ul_timer_start(&runtime->control.timers, &peers->meet, MEET_AGAIN_MS);
		return NULL;
	}
	nid = node->primary;
	UL_NI_FOREACH(ni, ul_links_of(runtime)) {
		const struct ul_peer_ni *peer = ul_peer_ni_find(ni, key);

		if (peer == NULL || peer->open == 0)
			continue;
		note_connection(nid, peer);
		node->dialled |= peer->addressed;
		/* A ulnet node sends without waiting for discovery. A Multi-Rail kernel waits. */
		if (peer->addressed || peer->node.is_ulnet)
			nid->used = true;
	}
	return nid;
}

struct ul_peer_nid *
ul_peers_meet_listed(struct ul_runtime *runtime, uint64_t key)
{
	bool is_new = ul_peer_nid_find(runtime, key) == NULL;
	struct ul_peer_nid *nid = ul_peers_meet(runtime, key);

	if (nid == NULL)
		return NULL;
	if (is_new && !nid->node->dialled && ul_peers_would_refuse(runtime, key)) {
		nid->node->outsider = true;
		nid->used = false;
	}
	nid->node->active_at = runtime->control.now;
	ul_peer_node_update(nid->node);
	return nid;
}

/* The node knows nothing of us any more, and its pairs need new proof. */
static void
start_afresh(struct ul_peer_node *node)
{
	node->told = 0;
	node->push_misses = 0;
	UL_NID_FOREACH(nid, node)
		for (unsigned i = 0; i < UL_MAX_NIS; i++)
			nid->pairs[i].answered = false;
}

/*
 * Whoever has the address now may be another node, and must not inherit a name that is on an allow
 * list. A server that we chose keeps its NIDs, since it may have come back on one rail only.
 */
static void
restarted(struct ul_peer_nid *nid)
{
	struct ul_peer_node *node = nid->node;

	UL_NID_FOREACH(other, node) {
		other->restarted = true;
		other->incarnation = 0;
	}
	start_afresh(node);
	if (!node->dialled && !(node->flags & ULNET_PEER_BY_HAND)) {
		ul_peer_node_dissolve(node);
		node->home = 0;
	}
	ul_peer_node_update(node);
}

static void
peer_ni_changed(struct ul_peer_ni *peer)
{
	struct ul_runtime *runtime = peer->ni->runtime;
	struct ul_peer_nid *nid = ul_peer_nid_find(runtime, peer->key);

	if (runtime->stopping || !ul_ni_is_rail(peer->ni))
		return;
	if (peer->ni->removed) {
		if (nid != NULL)
			ul_peer_node_update(nid->node);
		return;
	}
	if (peer->open != 0 && nid != NULL && nid->incarnation != 0 &&
	    nid->incarnation != peer->node.incarnation) {
		restarted(nid);
		nid = ul_peers_meet(runtime, peer->key);
	} else if (peer->open != 0 && nid == NULL && ul_peers_of(runtime)->rails > 1) {
		nid = ul_peers_meet(runtime, peer->key);
		/* No message has come yet, and the data cores will mark the NID when one does. */
		if (nid != NULL && ul_peer_nid_connections(nid, NULL) == 1)
			nid->used = peer->addressed;
	}
	if (nid == NULL)
		return;
	if (peer->open != 0) {
		note_connection(nid, peer);
		if (peer->open == 1)
			nid->pairs[peer->ni->index].misses = 0;
	} else if (!peer->dormant && peer->ni->dial_only) {
		/* The peer cannot replace the broken connection, so a ping has to. */
		nid->pairs[peer->ni->index].answered = false;
	}
	ul_peer_node_update(nid->node);
}

static void
meet_connected(struct ul_peer_ni *peer, void *runtime)
{
	if (peer->open != 0 && ul_ni_is_rail(peer->ni) && ul_peers_meet(runtime, peer->key) != NULL)
		peer_ni_changed(peer);
}

static void
meet_if_unknown(struct ul_peer_ni *peer, void *runtime)
{
	if (ul_peer_nid_find(runtime, peer->key) == NULL)
		meet_connected(peer, runtime);
}

static void
meet_again(struct ul_timer *timer)
{
	struct ul_lnet *lnet = UL_CONTAINER(timer, struct ul_lnet, peers.meet);
	struct ul_runtime *runtime = &lnet->links.mem.runtime;

	if (runtime->stopping || lnet->peers.rails <= 1)
		return;
	UL_NI_FOREACH(ni, &lnet->links)
		if (ul_ni_is_rail(ni))
			ul_peer_ni_each(ni, meet_if_unknown, runtime);
}

static void
on_seek(struct ul_call *call)
{
	struct ul_lnet_core *lnet = UL_CONTAINER(call, struct ul_lnet_core, peers.seek);
	uint64_t key = atomic_exchange(&lnet->peers.sought, 0);
	struct ul_peer_nid *nid = ul_peers_meet(lnet->mem.core.runtime, key);

	ul_nid_release(key);
	if (nid == NULL)
		return;
	nid->node->primary->used = true;
	nid->node->dialled = true;
	ul_peer_node_update(nid->node);
}

/* While the core's call is busy with another NID, a later message starts this one's discovery. */
void
ul_peers_routed_send(struct ulnet_core *core, uint64_t nid)
{
	struct ul_runtime *runtime = core->runtime;
	struct ul_peers_core *own = &ul_lnet_core_of(core)->peers;

	if ((ul_peers_of(runtime)->rails <= 1 && !ul_route_may_rename(core, nid)) ||
	    !ul_lnet_of(runtime)->settings.discovery || own->sought != 0 ||
	    ul_nid_process(nid) != 0 || ul_peer_nid_find(runtime, nid) != NULL)
		return;
	ul_nid_hold(nid);
	own->sought = nid;
	ul_exec_send(&core->exec, &runtime->control, &own->seek, on_seek);
}

static void
forget_ni(struct ul_peer_node *node, unsigned index)
{
	node->told &= ~(1U << index);
	if (node->home == index)
		node->home = 0;
	UL_NID_FOREACH(nid, node)
		ul_pair_reset(&nid->pairs[index]);
}

/* This node has the NID @key now, and messages for it must stay here. */
static void
take_from_peers(struct ul_runtime *runtime, uint64_t key)
{
	FOREACH_NODE(link, runtime) {
		struct ul_peer_node *node = node_at(link);
		struct ul_peer_nid *nid = ul_peer_node_nid(node, key);

		if (nid == node->primary) {
			ul_peer_node_dissolve(node);
			ul_peer_node_delete(node);
		} else if (nid != NULL) {
			ul_peer_nid_delete(nid);
		}
	}
}

static void
ni_changed(struct ul_ni_watcher *watcher, struct ulnet_net *ni, enum ul_ni_change change)
{
	struct ul_runtime *runtime = ni->runtime;
	struct ul_peers *peers = UL_CONTAINER(watcher, struct ul_peers, watcher);

	if (change == UL_NI_ADDED || change == UL_NI_UP)
		ni->health.value = ULNET_MAX_HEALTH;
	if (!ul_ni_is_rail(ni))
		return;
	if (change == UL_NI_ADDED)
		take_from_peers(runtime, ni->nid);
	peers->rails += (change == UL_NI_ADDED) - (change == UL_NI_REMOVED);
	FOREACH_NODE(link, runtime) {
		node_at(link)->lacks_nids |= change == UL_NI_ADDED || change == UL_NI_REMOVED;
		if (change == UL_NI_REMOVED)
			forget_ni(node_at(link), ni->index);
		if (change == UL_NI_UP)
			UL_NID_FOREACH(nid, node_at(link))
				nid->pairs[ni->index].misses = 0;
	}
	if (change == UL_NI_ADDED && peers->rails == 2)
		UL_NI_FOREACH(other, ul_links_of(runtime))
			ul_peer_ni_each(other, meet_connected, runtime);
	ul_peers_refresh(runtime);
}

void
ul_peers_refresh(struct ul_runtime *runtime)
{
	struct ul_peers *peers = ul_peers_of(runtime);
	bool toggled = peers->discovery != ul_lnet_of(runtime)->settings.discovery;

	peers->discovery ^= toggled;
	ul_links_of(runtime)->ni_changes += toggled;
	FOREACH_NODE(link, runtime) {
		struct ul_peer_node *node = node_at(link);

		if (toggled && peers->discovery)
			start_afresh(node);
		else if (toggled && !(node->flags & ULNET_PEER_BY_HAND))
			ul_peer_node_wind_down(node);
		ul_peer_node_update(node);
	}
	ul_peers_refresh_cores(runtime);
}

void
ul_peers_watch(struct ul_runtime *runtime)
{
	struct ul_peers *peers = ul_peers_of(runtime);

	ul_timer_init(&peers->meet, meet_again);
	peers->watcher.changed = ni_changed;
	ul_ni_watch(ul_links_of(runtime), &peers->watcher);
	ul_links_of(runtime)->peer_ni_changed = peer_ni_changed;
}
