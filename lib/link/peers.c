/* SPDX-License-Identifier: BSD-3-Clause */
/* The peer table. */
#include "link/peers.h"

#include <stdlib.h>

#include "link/nid.h"
#include "link/status.h"

#define BUCKET_BITS 8

struct ul_peers {
	unsigned count;
	struct ul_list buckets[1 << BUCKET_BITS];
};

int
ul_peers_create(struct ulnet_net *net)
{
	net->peers = ul_alloc(net->runtime, sizeof(*net->peers), -1);
	if (net->peers == NULL)
		return -ENOMEM;
	for (size_t i = 0; i < UL_COUNT(net->peers->buckets); i++)
		ul_list_init(&net->peers->buckets[i]);
	return 0;
}

static void
free_peer(struct ul_peer *peer)
{
	peer->net->peers->count--;
	ul_timer_stop(&peer->forget);
	ul_list_remove(&peer->link);
	ul_free(peer->net->runtime, peer, sizeof(*peer));
}

void
ul_peers_destroy(struct ulnet_net *net)
{
	if (net->peers == NULL)
		return;
	for (size_t i = 0; i < UL_COUNT(net->peers->buckets); i++)
		UL_LIST_FOREACH(node, &net->peers->buckets[i])
			free_peer(UL_CONTAINER(node, struct ul_peer, link));
	ul_free(net->runtime, net->peers, sizeof(*net->peers));
}

static void
forget(struct ul_timer *timer)
{
	free_peer(UL_CONTAINER(timer, struct ul_peer, forget));
}

static struct ul_peer *
find(struct ulnet_net *net, uint64_t nid)
{
	UL_LIST_FOREACH(node, &net->peers->buckets[ul_hash(nid, BUCKET_BITS)])
		if (UL_CONTAINER(node, struct ul_peer, link)->nid == nid)
			return UL_CONTAINER(node, struct ul_peer, link);
	return NULL;
}

struct ul_peer *
ul_peer_get(struct ulnet_net *net, uint64_t nid)
{
	struct ul_peer *peer = find(net, nid);

	if (peer == NULL) {
		peer = ul_alloc(net->runtime, sizeof(*peer), -1);
		if (peer == NULL)
			return NULL;
		peer->net = net;
		peer->nid = nid;
		ul_list_init(&peer->conns);
		ul_timer_init(&peer->forget, forget);
		ul_list_append(&net->peers->buckets[ul_hash(nid, BUCKET_BITS)], &peer->link);
		net->peers->count++;
	}
	ul_timer_stop(&peer->forget);
	peer->refs++;
	return peer;
}

void
ul_peer_put(struct ul_peer *peer)
{
	if (--peer->refs != 0 || peer->configured)
		return;
	/* A failing peer is remembered past its wait, so that the next failure doubles it. */
	if (peer->backoff_ms != 0)
		ul_timer_start(&peer->net->runtime->control.timers, &peer->forget,
			       (uint64_t)peer->backoff_ms + peer->net->tunables.max_reconnect);
	else
		free_peer(peer);
}

static void
announce(const struct ul_peer *peer, enum ulnet_peer_state state, int status)
{
	struct ulnet_net *net = peer->net;
	struct ulnet_nid nid = ul_nid_unpack(peer->nid);

	/* Not rate-limited: whoever asks for this level wants to see every peer. */
	if (state == ULNET_PEER_UP)
		ul_log(ULNET_LOG_INFO, "peer %s is up", UL_NID_TEXT(peer->nid));
	else
		ul_log(ULNET_LOG_INFO, "peer %s is down: %s", UL_NID_TEXT(peer->nid),
		       status == -ESHUTDOWN ? "this node is stopping" : strerror(-status));
	if (net->peer_fn != NULL)
		net->peer_fn(&nid, state, status, net->peer_arg);
}

void
ul_peer_connected(struct ul_peer *peer)
{
	peer->backoff_ms = 0;
	peer->retry_at = 0;
	if (peer->open++ == 0)
		announce(peer, ULNET_PEER_UP, 0);
}

void
ul_peer_disconnected(struct ul_peer *peer, int status)
{
	peer->last_error = ul_listed_status(status);
	if (--peer->open == 0)
		announce(peer, ULNET_PEER_DOWN, peer->last_error);
}

bool
ul_peer_may_dial(const struct ul_peer *peer)
{
	return peer->net->runtime->control.now >= peer->retry_at;
}

void
ul_peer_dial_failed(struct ul_peer *peer, int status)
{
	peer->last_error = ul_listed_status(status);
	/* Dials from several cores that fail together count once. */
	if (!ul_peer_may_dial(peer))
		return;
	peer->backoff_ms = UL_MIN(UL_MAX(2 * peer->backoff_ms, peer->net->tunables.min_reconnect),
				  peer->net->tunables.max_reconnect);
	peer->retry_at = peer->net->runtime->control.now + peer->backoff_ms * UL_MS;
}

struct change {
	struct ulnet_net *net;
	uint64_t nid;
	bool configured;
};

static int
apply_change(void *arg)
{
	const struct change *change = arg;
	struct ul_peer *peer = ul_peer_get(change->net, change->nid);
	int rc;

	if (peer == NULL)
		return change->configured ? -ENOMEM : -ENOENT;
	rc = change->configured || peer->configured ? 0 : -ENOENT;
	peer->configured = change->configured;
	ul_peer_put(peer);
	return rc;
}

static int
configure(struct ulnet_net *net, const struct ulnet_nid *nid, bool configured)
{
	struct change change = {.net = net, .configured = configured};

	if (net == NULL || nid == NULL || !ul_nid_is_single(nid))
		return -EINVAL;
	change.nid = ul_nid_pack(nid);
	if (ul_nid_net(change.nid) != ul_nid_net(net->nid) || change.nid == net->nid)
		return -EINVAL;
	return ul_exec_run(&net->runtime->control, apply_change, &change);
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
	struct ulnet_net *net;
	struct ulnet_peer_info *peers;
};

static struct ulnet_peer_info
describe(const struct ul_peer *peer)
{
	uint64_t now = peer->net->runtime->control.now;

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
	struct ul_peers *table = snapshot->net->peers;
	int count = 0;

	snapshot->peers = calloc(table->count + 1, sizeof(*snapshot->peers));
	if (snapshot->peers == NULL)
		return -ENOMEM;
	for (size_t i = 0; i < UL_COUNT(table->buckets); i++)
		UL_LIST_FOREACH(node, &table->buckets[i])
			snapshot->peers[count++] =
				describe(UL_CONTAINER(node, struct ul_peer, link));
	return count;
}

int
ulnet_peer_list(struct ulnet_net *net, ulnet_peer_visit_fn *fn, void *arg)
{
	struct snapshot snapshot = {.net = net};
	int count;

	if (net == NULL || fn == NULL)
		return -EINVAL;
	count = ul_exec_run(&net->runtime->control, take_snapshot, &snapshot);
	for (int i = 0; i < count; i++)
		fn(&snapshot.peers[i], arg);
	free(snapshot.peers);
	return count;
}
