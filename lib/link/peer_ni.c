/* SPDX-License-Identifier: BSD-3-Clause */
/* The peer table. */
#include "link/peer_ni.h"

#include <stdlib.h>

#include "link/nid.h"
#include "link/status.h"

#define BUCKET_BITS 8

struct ul_peer_ni_table {
	unsigned count;
	struct ul_list buckets[1 << BUCKET_BITS];
};

int
ul_peer_ni_table_create(struct ulnet_net *ni)
{
	ni->peers = ul_alloc(ni->runtime, sizeof(*ni->peers), -1);
	if (ni->peers == NULL)
		return -ENOMEM;
	for (size_t i = 0; i < UL_COUNT(ni->peers->buckets); i++)
		ul_list_init(&ni->peers->buckets[i]);
	return 0;
}

static void
free_peer(struct ul_peer_ni *peer)
{
	peer->ni->peers->count--;
	ul_timer_stop(&peer->forget);
	ul_list_remove(&peer->link);
	ul_free(peer->ni->runtime, peer, sizeof(*peer));
}

void
ul_peer_ni_table_destroy(struct ulnet_net *ni)
{
	if (ni->peers == NULL)
		return;
	for (size_t i = 0; i < UL_COUNT(ni->peers->buckets); i++)
		UL_LIST_FOREACH(node, &ni->peers->buckets[i])
			free_peer(UL_CONTAINER(node, struct ul_peer_ni, link));
	ul_free(ni->runtime, ni->peers, sizeof(*ni->peers));
}

static void
forget(struct ul_timer *timer)
{
	free_peer(UL_CONTAINER(timer, struct ul_peer_ni, forget));
}

static struct ul_peer_ni *
find(struct ulnet_net *ni, uint64_t nid)
{
	UL_LIST_FOREACH(node, &ni->peers->buckets[ul_hash(nid, BUCKET_BITS)])
		if (UL_CONTAINER(node, struct ul_peer_ni, link)->nid == nid)
			return UL_CONTAINER(node, struct ul_peer_ni, link);
	return NULL;
}

struct ul_peer_ni *
ul_peer_ni_get(struct ulnet_net *ni, uint64_t nid)
{
	struct ul_peer_ni *peer = find(ni, nid);

	if (peer == NULL) {
		peer = ul_alloc(ni->runtime, sizeof(*peer), -1);
		if (peer == NULL)
			return NULL;
		peer->ni = ni;
		peer->nid = nid;
		ul_list_init(&peer->conns);
		ul_timer_init(&peer->forget, forget);
		ul_list_append(&ni->peers->buckets[ul_hash(nid, BUCKET_BITS)], &peer->link);
		ni->peers->count++;
	}
	ul_timer_stop(&peer->forget);
	peer->refs++;
	return peer;
}

void
ul_peer_ni_put(struct ul_peer_ni *peer)
{
	if (--peer->refs != 0 || peer->configured)
		return;
	/* A failing peer is remembered past its wait, so that the next failure doubles it. */
	if (peer->backoff_ms != 0)
		ul_timer_start(&peer->ni->runtime->control.timers, &peer->forget,
			       (uint64_t)peer->backoff_ms + peer->ni->tunables.max_reconnect);
	else
		free_peer(peer);
}

static void
announce(const struct ul_peer_ni *peer, enum ulnet_peer_state state, int status)
{
	struct ulnet_net *ni = peer->ni;
	struct ulnet_nid nid = ul_nid_unpack(peer->nid);

	/* Not rate-limited: whoever asks for this level wants to see every peer. */
	if (state == ULNET_PEER_UP)
		ul_log(ULNET_LOG_INFO, "peer %s is up", UL_NID_TEXT(peer->nid));
	else
		ul_log(ULNET_LOG_INFO, "peer %s is down: %s", UL_NID_TEXT(peer->nid),
		       status == -ESHUTDOWN ? "this node is stopping" : strerror(-status));
	if (ni->peer_fn != NULL)
		ni->peer_fn(&nid, state, status, ni->peer_arg);
}

void
ul_peer_ni_connected(struct ul_peer_ni *peer)
{
	peer->backoff_ms = 0;
	peer->retry_at = 0;
	if (peer->open++ == 0)
		announce(peer, ULNET_PEER_UP, 0);
}

void
ul_peer_ni_disconnected(struct ul_peer_ni *peer, int status)
{
	peer->last_error = ul_listed_status(status);
	if (--peer->open == 0)
		announce(peer, ULNET_PEER_DOWN, peer->last_error);
}

bool
ul_peer_ni_may_dial(const struct ul_peer_ni *peer)
{
	return peer->ni->runtime->control.now >= peer->retry_at;
}

void
ul_peer_ni_dial_failed(struct ul_peer_ni *peer, int status)
{
	peer->last_error = ul_listed_status(status);
	/* Dials from several cores that fail together count once. */
	if (!ul_peer_ni_may_dial(peer))
		return;
	peer->backoff_ms = UL_MIN(UL_MAX(2 * peer->backoff_ms, peer->ni->tunables.min_reconnect),
				  peer->ni->tunables.max_reconnect);
	peer->retry_at = peer->ni->runtime->control.now + peer->backoff_ms * UL_MS;
}

struct change {
	struct ulnet_net *ni;
	uint64_t nid;
	bool configured;
};

static int
apply_change(void *arg)
{
	const struct change *change = arg;
	struct ul_peer_ni *peer = ul_peer_ni_get(change->ni, change->nid);
	int rc;

	if (peer == NULL)
		return change->configured ? -ENOMEM : -ENOENT;
	rc = change->configured || peer->configured ? 0 : -ENOENT;
	peer->configured = change->configured;
	ul_peer_ni_put(peer);
	return rc;
}

static int
configure(struct ulnet_net *ni, const struct ulnet_nid *nid, bool configured)
{
	struct change change = {.ni = ni, .configured = configured};

	if (ni == NULL || nid == NULL || !ul_nid_is_single(nid))
		return -EINVAL;
	change.nid = ul_nid_pack(nid);
	if (ul_nid_net(change.nid) != ul_nid_net(ni->nid) || change.nid == ni->nid)
		return -EINVAL;
	return ul_exec_run(&ni->runtime->control, apply_change, &change);
}

int
ulnet_peer_add(struct ulnet_net *net, const struct ulnet_nid *peer)
{
	return configure(net, peer, true);
}

int
ulnet_peer_remove(struct ulnet_net *net, const struct ulnet_nid *peer)
{
	return configure(net, peer, false);
}

struct snapshot {
	struct ulnet_net *ni;
	struct ulnet_peer_info *peers;
};

static struct ulnet_peer_info
describe(const struct ul_peer_ni *peer)
{
	uint64_t now = peer->ni->runtime->control.now;

	return (struct ulnet_peer_info){
		.size = sizeof(struct ulnet_peer_info),
		.state = peer->open != 0 ? ULNET_PEER_UP : ULNET_PEER_DOWN,
		.nid = ul_nid_unpack(peer->nid),
		.incarnation = peer->incarnation,
		.connections = peer->open,
		.queue_depth = peer->queue_depth,
		.configured = peer->configured,
		.is_ulnet = peer->is_ulnet,
		.retry_ms =
			now < peer->retry_at ? (uint32_t)UL_DIV_UP(peer->retry_at - now, UL_MS) : 0,
		.last_error = peer->last_error,
	};
}

static int
take_snapshot(void *arg)
{
	struct snapshot *snapshot = arg;
	struct ul_peer_ni_table *table = snapshot->ni->peers;
	int count = 0;

	snapshot->peers = calloc(table->count + 1, sizeof(*snapshot->peers));
	if (snapshot->peers == NULL)
		return -ENOMEM;
	for (size_t i = 0; i < UL_COUNT(table->buckets); i++)
		UL_LIST_FOREACH(node, &table->buckets[i])
			snapshot->peers[count++] =
				describe(UL_CONTAINER(node, struct ul_peer_ni, link));
	return count;
}

int
ulnet_peer_list(struct ulnet_net *net, ulnet_peer_visit_fn *fn, void *arg)
{
	struct snapshot snapshot = {.ni = net};
	int count;

	if (net == NULL || fn == NULL)
		return -EINVAL;
	count = ul_exec_run(&net->runtime->control, take_snapshot, &snapshot);
	for (int i = 0; i < count; i++)
		fn(&snapshot.peers[i], arg);
	free(snapshot.peers);
	return count;
}
