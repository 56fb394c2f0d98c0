/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of peer NIs, and the public calls that change and list it. */
#include "link/peer_ni.h"

#include <malloc.h>
#include <stdlib.h>

#include "link/allow.h"
#include "link/link.h"
#include "link/status.h"

/* This many peers, and half of all, must have left for the C library's heap to be trimmed. */
#define TRIM_PEERS 256
#define TRIM_DELAY_MS 2000

struct ul_peer_ni_table {
	unsigned count;
	unsigned peak; /* since the last trim */
	struct ul_runtime *runtime;
	struct ul_timer trim_timer;
	struct ul_call trim_call;
	atomic_bool trimming;
	struct ul_list all;
	struct ul_hash_table by_key;
};

/* The state of peers and their connections is in small blocks, whose pages free() keeps. */
static void
trim_heap(struct ul_call *call)
{
	malloc_trim(0);
	UL_CONTAINER(call, struct ul_peer_ni_table, trim_call)->trimming = false;
}

static void
trim_timer_fired(struct ul_timer *timer)
{
	struct ul_peer_ni_table *table = UL_CONTAINER(timer, struct ul_peer_ni_table, trim_timer);

	if (atomic_exchange(&table->trimming, true))
		return;
	table->peak = table->count;
	ul_exec_send(&table->runtime->control, &table->runtime->slow, &table->trim_call, trim_heap);
}

int
ul_peer_ni_table_create(struct ulnet_net *ni)
{
	ni->peers = ul_alloc(ni->runtime, sizeof(*ni->peers), -1);
	if (ni->peers == NULL)
		return -ENOMEM;
	ul_list_init(&ni->peers->all);
	ni->peers->runtime = ni->runtime;
	ul_timer_init(&ni->peers->trim_timer, trim_timer_fired);
	return 0;
}

static void
free_peer(struct ul_peer_ni *peer)
{
	struct ul_peer_ni_table *table = peer->ni->peers;

	table->count--;
	if (table->count <= table->peak / 2 && table->peak >= table->count + TRIM_PEERS &&
	    !ul_timer_running(&table->trim_timer))
		ul_timer_start(&table->runtime->control.timers, &table->trim_timer, TRIM_DELAY_MS);
	ul_timer_stop(&peer->forget);
	ul_list_remove(&peer->link);
	ul_list_remove(&peer->all_link);
	ul_nid_release(peer->key);
	ul_free(peer->ni->runtime, peer, sizeof(*peer));
}

void
ul_peer_ni_table_destroy(struct ulnet_net *ni)
{
	if (ni->peers == NULL)
		return;
	ni->peers->peak = 0;
	ul_timer_stop(&ni->peers->trim_timer);
	UL_LIST_FOREACH(node, &ni->peers->all)
		free_peer(UL_CONTAINER(node, struct ul_peer_ni, all_link));
	ul_free(ni->runtime, ni->peers, sizeof(*ni->peers));
}

bool
ul_peer_ni_table_is_quiet(const struct ulnet_net *ni)
{
	return !ni->peers->trimming;
}

static void
forget(struct ul_timer *timer)
{
	free_peer(UL_CONTAINER(timer, struct ul_peer_ni, forget));
}

struct ul_peer_ni *
ul_peer_ni_find(const struct ulnet_net *ni, uint64_t key)
{
	UL_LIST_FOREACH(node, ul_hash_bucket(&ni->peers->by_key, key))
		if (UL_CONTAINER(node, struct ul_peer_ni, link)->key == key)
			return UL_CONTAINER(node, struct ul_peer_ni, link);
	return NULL;
}

void
ul_peer_ni_each(const struct ulnet_net *ni, void (*fn)(struct ul_peer_ni *peer, void *arg),
		void *arg)
{
	UL_LIST_FOREACH(node, &ni->peers->all)
		fn(UL_CONTAINER(node, struct ul_peer_ni, all_link), arg);
}

struct ul_peer_ni *
ul_peer_ni_get(struct ulnet_net *ni, struct ulnet_nid nid)
{
	uint64_t key = ul_nid_pack(&nid);
	struct ul_list *bucket = ul_hash_bucket(&ni->peers->by_key, key);
	struct ul_peer_ni *peer = ul_peer_ni_find(ni, key);

	UL_ASSERT_OWNER(&ni->runtime->control);
	if (peer == NULL) {
		peer = ul_alloc(ni->runtime, sizeof(*peer), -1);
		if (peer == NULL)
			return NULL;
		peer->ni = ni;
		peer->nid = nid;
		peer->key = key;
		ul_nid_hold(key);
		ul_list_init(&peer->established);
		ul_list_init(&peer->conns);
		ul_timer_init(&peer->forget, forget);
		ul_list_append(bucket, &peer->link);
		ul_list_append(&ni->peers->all, &peer->all_link);
		ni->peers->count++;
		ni->peers->peak = UL_MAX(ni->peers->peak, ni->peers->count);
	}
	ul_timer_stop(&peer->forget);
	peer->refs++;
	return peer;
}

void
ul_peer_ni_put(struct ul_peer_ni *peer)
{
	UL_ASSERT_OWNER(&peer->ni->runtime->control);
	if (--peer->refs != 0 || peer->configured)
		return;
	/* Stay in the table beyond the back-off, so that a failed dial doubles the back-off. */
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

	if (ni->removed)
		return;
	/* Not rate-limited: whoever asks for this level wants to see every peer. */
	if (state == ULNET_PEER_UP)
		ul_log(ULNET_LOG_INFO, "peer %s is up", UL_NID_TEXT(peer->key));
	else
		ul_log(ULNET_LOG_INFO, "peer %s is down: %s", UL_NID_TEXT(peer->key),
		       status == -ESHUTDOWN ? "this node is stopping" : strerror(-status));
	if (ni->peer_fn != NULL)
		ni->peer_fn(&peer->nid, state, status, ni->peer_arg);
}

void
ul_peer_ni_table_announce_removal(const struct ulnet_net *ni)
{
	UL_LIST_FOREACH(node, &ni->peers->all) {
		const struct ul_peer_ni *peer = UL_CONTAINER(node, struct ul_peer_ni, all_link);

		if (peer->open != 0)
			announce(peer, ULNET_PEER_DOWN, -ENETDOWN);
	}
}

void
ul_peer_ni_connected(struct ul_peer_ni *peer, struct ul_peer_conn *conn, uint64_t incarnation,
		     bool is_ulnet)
{
	if (conn->open++ == 0)
		ul_list_append(&peer->established, &conn->link);
	conn->incarnation = incarnation;
	peer->node.incarnation = incarnation;
	peer->node.is_ulnet = is_ulnet;
	peer->backoff_ms = 0;
	peer->retry_at = 0;
	if (peer->open++ == 0)
		announce(peer, ULNET_PEER_UP, 0);
	ul_links_of(peer->ni->runtime)->peer_ni_changed(peer);
}

void
ul_peer_ni_disconnected(struct ul_peer_ni *peer, struct ul_peer_conn *conn, int status)
{
	if (conn->open == 0)
		return;
	ul_list_remove(&conn->link);
	peer->open -= conn->open;
	conn->open = 0;
	peer->dormant = status == 0;
	if (peer->open == 0)
		ul_links_of(peer->ni->runtime)->peer_ni_changed(peer);
	if (status == 0)
		return;
	peer->last_error = ul_listed_status(status);
	if (peer->open == 0)
		announce(peer, ULNET_PEER_DOWN, peer->last_error);
}

/* The old incarnation goes down at once, so the application gets DOWN before the next UP. */
bool
ul_peer_ni_seen(struct ul_peer_ni *peer, uint64_t incarnation)
{
	bool restarted = false;

	UL_LIST_FOREACH(node, &peer->established) {
		struct ul_peer_conn *conn = UL_CONTAINER(node, struct ul_peer_conn, link);

		if (conn->incarnation == incarnation)
			continue;
		restarted |= peer->ni->link->restarted(conn);
		ul_peer_ni_disconnected(peer, conn, -ECONNRESET);
	}
	UL_CONTROL_COUNT(peer->ni, peer_restarts, restarted);
	return restarted;
}

struct change {
	struct ulnet_net *ni;
	struct ulnet_nid nid;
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
	change.nid = *nid;
	if (ul_nid_net(ul_nid_pack(nid)) != ul_nid_net(ni->nid) || ul_nid_pack(nid) == ni->nid)
		return -EINVAL;
	return ul_ni_run(ni, apply_change, &change);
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

struct allow_change {
	struct ulnet_net *ni;
	struct ul_nid_ranges *list; /* the new list, and afterwards the old one */
};

static void
expel(struct ul_peer_ni *peer)
{
	peer->refs++;
	UL_LIST_FOREACH(node, &peer->established) {
		struct ul_peer_conn *conn = UL_CONTAINER(node, struct ul_peer_conn, link);

		peer->ni->link->restarted(conn);
		ul_peer_ni_disconnected(peer, conn, -ECONNRESET);
	}
	ul_peer_ni_put(peer);
}

static int
swap_allow_list(void *arg)
{
	struct allow_change *change = arg;
	struct ul_nid_ranges *old = change->ni->allow;

	change->ni->allow = change->list;
	change->list = old;
	ul_ni_announce(change->ni, UL_NI_ALLOW_CHANGED);
	UL_LIST_FOREACH(node, &change->ni->peers->all) {
		struct ul_peer_ni *peer = UL_CONTAINER(node, struct ul_peer_ni, all_link);
		uint64_t host = ul_nid_host(peer->key);

		if (peer->open != 0 && ul_allow_admits(old, host) &&
		    !ul_allow_admits(change->ni->allow, host))
			expel(peer);
	}
	return 0;
}

int
ulnet_net_set_allow(struct ulnet_net *net, const char *const *allow)
{
	struct allow_change change = {.ni = net};
	int rc;

	if (net == NULL)
		return UL_FAIL(-EINVAL, "ulnet_net_set_allow() needs a net");
	rc = ul_allow_create(&net->runtime->env, allow, &change.list);
	if (rc == 0)
		rc = ul_ni_run(net, swap_allow_list, &change);
	ul_allow_destroy(&net->runtime->env, change.list);
	return rc;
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
		.state = peer->open != 0 || peer->dormant ? ULNET_PEER_UP : ULNET_PEER_DOWN,
		.nid = peer->nid,
		.incarnation = peer->node.incarnation,
		.connections = peer->open,
		.queue_depth = peer->queue_depth,
		.configured = peer->configured,
		.is_ulnet = peer->node.is_ulnet,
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
	UL_LIST_FOREACH(node, &table->all)
		snapshot->peers[count++] =
			describe(UL_CONTAINER(node, struct ul_peer_ni, all_link));
	return count;
}

int
ulnet_peer_list(struct ulnet_net *net, ulnet_peer_visit_fn *fn, void *arg)
{
	struct snapshot snapshot = {.ni = net};
	int count;

	if (net == NULL || fn == NULL)
		return -EINVAL;
	count = ul_ni_run(net, take_snapshot, &snapshot);
	for (int i = 0; i < count; i++)
		fn(&snapshot.peers[i], arg);
	free(snapshot.peers);
	return count;
}
