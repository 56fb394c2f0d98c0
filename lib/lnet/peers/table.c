/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of peers: making, joining and freeing records. Thread: the control thread. */
#include "link/peer_ni.h"
#include "lnet/parked.h"
#include "lnet/peers/node.h"

static size_t
nid_size(const struct ul_runtime *runtime)
{
	return sizeof(struct ul_peer_nid) + runtime->core_count * sizeof(struct ul_peer_nid_core);
}

void
ul_pair_reset(struct ul_pair *pair)
{
	ul_probe_abandon(&pair->probe);
	ul_probe_abandon(&pair->push);
	pair->health = ULNET_MAX_HEALTH;
	pair->answered = pair->has_worked = false;
	pair->misses = 0;
	pair->pinged_at = pair->failing_since = 0;
}

struct ul_peer_nid *
ul_peer_nid_claim(struct ul_peer_node *node, uint64_t key)
{
	struct ul_runtime *runtime = node->runtime;
	struct ul_peers *peers = ul_peers_of(runtime);
	struct ul_peer_nid *nid = peers->nid_count < UL_MAX_PEER_RECORDS
					  ? ul_alloc(runtime, nid_size(runtime), -1)
					  : NULL;

	if (nid == NULL)
		return NULL;
	nid->nid = key;
	nid->serial = ++peers->last_serial;
	nid->runtime = runtime;
	nid->node = node;
	nid->listed = true;
	for (unsigned i = 0; i < UL_MAX_NIS; i++)
		ul_pair_reset(&nid->pairs[i]);
	ul_nid_hold(key);
	ul_list_append(&node->nids, &nid->link);
	node->count++;
	peers->nid_count++;
	return nid;
}

void
ul_peer_nid_prove(struct ul_peer_nid *nid)
{
	struct ul_runtime *runtime = nid->runtime;
	struct ul_peer_nid *_Atomic *bucket = ul_peers_bucket(runtime, nid->nid);

	assert(!nid->proven && ul_peer_nid_find(runtime, nid->nid) == NULL);
	nid->proven = true;
	nid->chain = *bucket;
	*bucket = nid;
	for (unsigned i = 0; i < runtime->core_count; i++)
		if (!ul_lnet_core_of(runtime->cores[i])->peers.in_use)
			ul_lnet_core_of(runtime->cores[i])->peers.in_use = true;
}

void
ul_peer_nid_free(struct ul_peer_nid *nid)
{
	ul_nid_release(nid->nid);
	ul_free(nid->runtime, nid, nid_size(nid->runtime));
}

static void
release_nid(struct ul_runtime *runtime, struct ul_grace *grace)
{
	struct ul_peer_nid *nid = UL_CONTAINER(grace, struct ul_peer_nid, grace);

	(void)runtime;
	nid->expired = true;
	if (!nid->reporting)
		ul_peer_nid_free(nid);
}

static void
release_view(struct ul_runtime *runtime, struct ul_grace *grace)
{
	struct ul_peer_view *view = UL_CONTAINER(grace, struct ul_peer_view, grace);

	ul_free(runtime, view, view->bytes);
}

void
ul_peer_nid_delete(struct ul_peer_nid *nid)
{
	struct ul_peer_nid *_Atomic *slot = ul_peers_bucket(nid->runtime, nid->nid);
	struct ul_peer_node *node = nid->node;

	for (unsigned i = 0; i < UL_MAX_NIS; i++) {
		ul_probe_abandon(&nid->pairs[i].probe);
		ul_probe_abandon(&nid->pairs[i].push);
	}
	ul_peers_of(nid->runtime)->nid_count--;
	node->count--;
	nid->node = NULL;
	ul_list_remove(&nid->link);
	if (!nid->proven) {
		ul_peer_nid_free(nid);
		return;
	}
	while (*slot != nid)
		slot = &(*slot)->chain;
	*slot = nid->chain;
	ul_list_append(&node->deleted, &nid->link);
}

struct ul_peer_nid *
ul_peer_node_nid(const struct ul_peer_node *node, uint64_t key)
{
	UL_NID_FOREACH(nid, node)
		if (nid->nid == key)
			return nid;
	return NULL;
}

uint32_t
ul_peer_nid_connections(const struct ul_peer_nid *nid, const struct ulnet_net *only)
{
	uint32_t count = 0;

	UL_NI_FOREACH(ni, ul_links_of(nid->runtime)) {
		const struct ul_peer_ni *peer =
			only == NULL || ni == only ? ul_peer_ni_find(ni, nid->nid) : NULL;

		count += peer != NULL ? peer->open : 0;
	}
	return count;
}

static bool
has_gained_nid(const struct ulnet_core *core, uint64_t key)
{
	const struct ul_peer_nid *nid = ul_peer_nid_find(core->runtime, key);
	const struct ul_peer_view *view = nid != NULL ? nid->view : NULL;

	return view != NULL && view->joined > ul_lnet_core_of(core)->peers.joins;
}

static void
on_refresh(struct ul_call *call)
{
	struct ul_lnet_core *lnet = UL_CONTAINER(call, struct ul_lnet_core, peers.refresh);
	struct ulnet_core *core = &lnet->mem.core;
	uint64_t joins;

	lnet->peers.refreshing = false;
	ul_path_forget_recent(core);
	joins = ul_peers_of(core->runtime)->joins;
	if (joins != lnet->peers.joins)
		ul_parked_wake_senders(core, has_gained_nid);
	lnet->peers.joins = joins;
}

void
ul_peers_refresh_cores(struct ul_runtime *runtime)
{
	for (unsigned i = 0; i < runtime->core_count; i++) {
		struct ul_peers_core *own = &ul_lnet_core_of(runtime->cores[i])->peers;

		if (runtime->cores[i]->state != UL_CORE_NEW &&
		    !atomic_exchange(&own->refreshing, true))
			ul_exec_send(&runtime->control, &runtime->cores[i]->exec, &own->refresh,
				     on_refresh);
	}
}

/* Whether @view puts a NID together with others for the first time. */
static bool
joins_nids(const struct ul_peer_node *node, const struct ul_peer_view *view)
{
	UL_NID_FOREACH(nid, node)
		if (nid->proven && view->nid_count > 1 &&
		    (node->view == NULL || nid->view != node->view))
			return true;
	return false;
}

void
ul_peer_node_show(struct ul_peer_node *node, struct ul_peer_view *view)
{
	struct ul_peers *peers = ul_peers_of(node->runtime);
	bool is_new = view != NULL && view != node->view, joins = is_new && joins_nids(node, view);

	if (is_new)
		view->joined = joins                ? peers->joins + 1
			       : node->view != NULL ? node->view->joined
						    : 0;
	UL_NID_FOREACH(nid, node)
		if (nid->proven)
			nid->view = view;
	/* A core that reads the new count finds the view. */
	if (joins)
		peers->joins++;
	/* Before any grace begins: see ul_peers_are_unchanged(). */
	if (node->view != view || !ul_list_empty(&node->deleted))
		ul_peers_refresh_cores(node->runtime);
	if (node->view != view) {
		if (node->view != NULL)
			ul_grace_begin(node->runtime, &node->view->grace, release_view);
		node->view = view;
	}
	UL_LIST_FOREACH(link, &node->deleted) {
		ul_list_remove(link);
		ul_grace_begin(node->runtime, &UL_CONTAINER(link, struct ul_peer_nid, link)->grace,
			       release_nid);
	}
}

struct ul_peer_node *
ul_peer_node_create(struct ul_runtime *runtime, uint64_t nid)
{
	struct ul_peer_node *node = ul_alloc(runtime, sizeof(*node), -1);

	if (node == NULL)
		return NULL;
	node->runtime = runtime;
	ul_list_init(&node->nids);
	node->primary = ul_peer_nid_claim(node, nid);
	if (node->primary == NULL) {
		ul_free(runtime, node, sizeof(*node));
		return NULL;
	}
	node->serial = node->primary->serial;
	node->active_at = runtime->control.now;
	ul_list_init(&node->deleted);
	ul_list_init(&node->held);
	ul_list_init(&node->discoveries);
	ul_timer_init(&node->timer, ul_peer_node_tend);
	ul_list_append(&ul_peers_of(runtime)->nodes, &node->link);
	ul_peer_nid_prove(node->primary);
	return node;
}

void
ul_peer_node_delete(struct ul_peer_node *node)
{
	UL_NID_FOREACH(nid, node)
		ul_peer_nid_delete(nid);
	ul_peer_node_show(node, NULL);
	ul_pushes_release(node);
	ul_peer_node_end_discovery(node, -ECANCELED);
	ul_timer_stop(&node->timer);
	ul_list_remove(&node->link);
	ul_free(node->runtime, node, sizeof(*node));
}

void
ul_peer_node_merge(struct ul_peer_node *into, struct ul_peer_node *from)
{
	UL_NID_FOREACH(nid, from) {
		struct ul_peer_nid *claim = ul_peer_node_nid(into, nid->nid);

		if (claim != NULL && !nid->proven) {
			ul_peer_nid_delete(nid);
			continue;
		}
		if (claim != NULL)
			ul_peer_nid_delete(claim);
		ul_list_move(&into->nids, &nid->link);
		nid->node = into;
		into->count++;
	}
	into->dialled |= from->dialled;
	into->outsider &= from->outsider;
	into->is_kernel |= from->is_kernel;
	into->home = into->home != 0 ? into->home : from->home;
	into->sought = into->sought != 0 ? into->sought : from->sought;
	into->held_since = into->held_count != 0 ? into->held_since : from->held_since;
	into->held_count += from->held_count;
	ul_list_splice(&into->held, &from->held);
	ul_list_splice(&into->discoveries, &from->discoveries);
	/* The NIDs that have moved must let go of the old view before its grace begins. */
	ul_peer_node_update(into);
	ul_peer_node_delete(from);
}

void
ul_peers_init(struct ul_runtime *runtime)
{
	struct ul_peers *peers = ul_peers_of(runtime);

	ul_list_init(&peers->nodes);
	ul_list_init(&peers->probes);
	peers->discovery = ul_lnet_of(runtime)->settings.discovery;
	ul_health_init(runtime);
	ul_peers_watch(runtime);
}

void
ul_peers_fini(struct ul_runtime *runtime)
{
	struct ul_peers *peers = ul_peers_of(runtime);

	if (peers->nodes.next == NULL)
		return;
	ul_probes_fini(runtime);
	UL_LIST_FOREACH(link, &peers->nodes) {
		struct ul_peer_node *node = UL_CONTAINER(link, struct ul_peer_node, link);

		UL_NID_FOREACH(nid, node)
			ul_peer_nid_free(nid);
		if (node->view != NULL)
			release_view(runtime, &node->view->grace);
		ul_free(runtime, node, sizeof(*node));
	}
}
