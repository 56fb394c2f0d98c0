/* SPDX-License-Identifier: BSD-3-Clause */
/* A peer's set of sockets, from the first handshake to its freeing. Thread: the control lane. */
#include "link/tcp/control.h"

static struct ul_runtime *
runtime_of(const struct tcp_peer *peer)
{
	return peer->tcp->ni->runtime;
}

static void
tell_core(struct tcp_ni_core *ni_core, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(ul_tcp_control_exec(ni_core), ul_tcp_exec(ni_core), call, fn);
}

/* The net's port on that core, if it is taking sockets. */
static struct tcp_ni_core *
running_ni_core(const struct ulnet_net *ni, unsigned index)
{
	const struct ulnet_core *core = ni->runtime->cores[index];
	struct ul_ni_core *ni_core = ni->cores[index];

	return ni_core != NULL && core->state == UL_CORE_ATTACHED ? ul_tcp_ni_core_of(ni_core)
								  : NULL;
}

/* The running core that comes @steps such cores after @home. */
static struct tcp_ni_core *
running_after(const struct ulnet_net *ni, unsigned first_core, unsigned steps)
{
	struct tcp_ni_core *running[UL_MAX_CORES];
	unsigned cores = ni->runtime->core_count, count = 0;

	for (unsigned i = 0; i < cores; i++) {
		running[count] = running_ni_core(ni, (first_core + i) % cores);
		count += running[count] != NULL;
	}
	return count != 0 ? running[steps % count] : NULL;
}

/*
 * A set begins on the core that asked for it, even if that has begun to stop. Its first socket of
 * each type stays there, and each further pair of bulk sockets goes to the next core.
 */
struct tcp_ni_core *
ul_tcp_choose_core(const struct tcp_peer *peer, enum tcp_type type)
{
	const struct ul_dial *dial = UL_LIST_FIRST(&peer->dials, struct ul_dial, peer_link);
	const struct tcp_conn_group *group = peer->group;
	struct ul_ni_core *first;

	if (group != NULL && (type == UL_TCP_CONTROL || group->counts[type] == 0))
		return group->group_cores[group->first_core].ni_core;
	if (group != NULL) {
		struct tcp_ni_core *ni_core =
			running_after(peer->tcp->ni, group->first_core, group->counts[type]);

		return ni_core != NULL ? ni_core : group->group_cores[group->first_core].ni_core;
	}
	if (dial != NULL && dial->ni_core->core->state != UL_CORE_DETACHED)
		return ul_tcp_ni_core_of(dial->ni_core);
	first = ul_admit_least_loaded(peer->tcp->ni, -1);
	return first != NULL ? ul_tcp_ni_core_of(first) : NULL;
}

/* One host can claim any number of NIDs, so such callers have one peer's limits between them. */
static struct tcp_quota *
quota_of(struct tcp_peer *peer, uint32_t address)
{
	return ul_tcp_nid_has_address(peer->base->key, address) ? &peer->quota
								: &peer->tcp->nat_peers;
}

bool
ul_tcp_has_room(struct tcp_peer *peer, uint32_t address)
{
	return ul_admit_has_room(peer->tcp->ni, quota_of(peer, address)->conns);
}

/* A call that makes the core join it must follow at once. */
struct tcp_group_core *
ul_tcp_group_attach(struct tcp_conn_group *group, struct tcp_ni_core *ni_core)
{
	struct tcp_group_core *group_core = &group->group_cores[ni_core->base.core->index];

	if (!group_core->attached) {
		group_core->attached = true;
		group_core->nid = group->peer->base->key;
		group_core->group = group;
		group_core->ni_core = ni_core;
		group->attached_count++;
		group->senders++;
		group->requesters++;
	}
	return group_core;
}

static struct tcp_conn_group *
create_group(struct tcp_peer *peer, const struct tcp_handshake *handshake,
	     const struct tcp_ni_core *ni_core)
{
	size_t size = sizeof(struct tcp_conn_group) +
		      runtime_of(peer)->core_count * sizeof(struct tcp_group_core);
	struct tcp_conn_group *group = ul_alloc(runtime_of(peer), size, ni_core->base.core->node);

	if (group == NULL)
		return NULL;
	group->size = size;
	group->peer = peer;
	group->quota = quota_of(peer, handshake->address);
	group->address = handshake->address;
	group->first_core = ni_core->base.core->index;
	ul_list_init(&group->conns);
	ul_list_append(&peer->groups, &group->link);
	return group;
}

static void
count_conn(struct tcp_peer *peer, struct tcp_conn *conn, int change)
{
	conn->group_core->group->quota->conns += (uint32_t)change;
	peer->tcp->ni->conn_count += (uint32_t)change;
	conn->ni_core->base.load += (uint32_t)change;
	UL_CONTROL_COUNT(peer->tcp->ni, conn_bytes, change * (int64_t)conn->size);
}

/* The most incoming messages that a socket can have at once. Untouched ones cost no memory. */
static uint32_t
xfers_needed(const struct ul_tunables *tunables, bool extended)
{
	/* Beyond lazy_limit each portal may have one PUT waiting, and one transfer is always free.
	 */
	uint32_t count = tunables->lazy_limit + ULNET_PORTALS + UL_TCP_MAX_ACTIVE + 1;

	/* A kernel's busy messages can all park at once, just below the limit. */
	return count +
	       (extended ? UL_TCP_SPARE_CREDITS + ULNET_PORTALS * UL_TCP_SLOTS : UL_TCP_MAX_ACTIVE);
}

bool
ul_tcp_hand_over(struct tcp_peer *peer, struct tcp_handshake *handshake, enum tcp_type type,
		 struct tcp_ni_core *ni_core)
{
	const struct ulnet_net *ni = peer->tcp->ni;
	bool extended = ni->tunables.extensions && ul_tcp_is_marked(handshake->hello.incarnation);
	uint32_t xfer_count = xfers_needed(&ni->tunables, extended);
	size_t size = sizeof(struct tcp_conn) + xfer_count * sizeof(struct tcp_xfer);
	struct tcp_conn *conn = ul_alloc(ni->runtime, size, ni_core->base.core->node);

	if (conn != NULL && peer->group == NULL)
		peer->group = create_group(peer, handshake, ni_core);
	if (conn == NULL || peer->group == NULL) {
		ul_free(ni->runtime, conn, size);
		return false;
	}
	conn->size = size;
	conn->xfer_count = xfer_count;
	conn->group_core = ul_tcp_group_attach(peer->group, ni_core);
	conn->ni_core = ni_core;
	conn->type = type;
	conn->fd = ul_tcp_handshake_yield(handshake);
	conn->format = (struct tcp_format){
		.self = ni->nid,
		.peer = peer->base->key,
		.big_endian = handshake->hello.big_endian,
		.extended = extended,
	};
	ul_list_append(&peer->group->conns, &conn->group_link);
	peer->group->counts[type]++;
	peer->group->unfinished++;
	count_conn(peer, conn, 1);
	UL_CONTROL_COUNT(peer->tcp->ni, conns, 1);
	ul_peer_ni_connected(peer->base, &peer->group->established, handshake->hello.incarnation,
			     extended);
	tell_core(ni_core, &conn->call, ul_tcp_on_conn_handed_over);
	return true;
}

/* Dials get the set that they waited for even if it is closing already: see their answer. */
void
ul_tcp_on_conn_published(struct ul_call *call)
{
	struct tcp_conn_group *group = UL_CONTAINER(call, struct tcp_conn, call)->group_core->group;

	if (!group->usable && group == group->peer->group && !group->draining)
		ul_tcp_answer_dials(group->peer, 0);
	group->usable = true;
	ul_tcp_peer_advance(group->peer);
}

void
ul_tcp_group_probe(struct tcp_conn_group *group)
{
	UL_LIST_FOREACH(node, &group->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, group_link);

		if (conn->type == UL_TCP_CONTROL &&
		    !atomic_exchange(&conn->keepalive_pending, true))
			tell_core(conn->ni_core, &conn->keepalive, ul_tcp_on_keepalive_request);
	}
}

void
ul_tcp_group_retire(struct tcp_peer *peer)
{
	peer->group = NULL;
	peer->completes_group = !ul_list_empty(&peer->dials);
	memset(peer->retries, 0, sizeof(peer->retries));
	ul_timer_stop(&peer->retry);
	ul_tcp_stop_dialling(peer);
}

void
ul_tcp_group_end(struct tcp_conn_group *group, int status)
{
	struct tcp_peer *peer = group->peer;

	if (group->ended)
		return;
	group->ended = true;
	group->closing = true;
	group->status = status;
	if (peer->group == group)
		ul_tcp_group_retire(peer);
	UL_CONTROL_COUNT(peer->tcp->ni, conns, -(int64_t)group->established.open);
	ul_peer_ni_disconnected(peer->base, &group->established, status);
	for (unsigned i = 0; i < runtime_of(peer)->core_count; i++)
		if (group->group_cores[i].attached)
			tell_core(group->group_cores[i].ni_core, &group->group_cores[i].detach_call,
				  ul_tcp_on_group_ended);
}

void
ul_tcp_peer_seen(struct tcp_peer *peer, uint64_t incarnation)
{
	if (ul_peer_ni_seen(peer->base, incarnation))
		UL_CONTROL_LOG(peer->tcp->ni, ULNET_LOG_INFO, "%s has restarted",
			       UL_NID_TEXT(peer->base->key));
}

bool
ul_tcp_restarted(struct ul_peer_conn *established)
{
	ul_tcp_group_end(UL_CONTAINER(established, struct tcp_conn_group, established),
			 -ECONNRESET);
	return true;
}

void
ul_tcp_on_core_draining(struct ul_call *call)
{
	struct tcp_conn_group *group =
		UL_CONTAINER(call, struct tcp_group_core, draining_call)->group;

	if (group->draining || group->ended)
		return;
	group->draining = true;
	if (group == group->peer->group)
		ul_tcp_stop_dialling(group->peer);
	for (unsigned i = 0; i < runtime_of(group->peer)->core_count; i++)
		if (group->group_cores[i].attached)
			tell_core(group->group_cores[i].ni_core, &group->group_cores[i].drain_call,
				  ul_tcp_on_group_draining);
}

void
ul_tcp_on_core_closed(struct ul_call *call)
{
	struct tcp_group_core *group_core = UL_CONTAINER(call, struct tcp_group_core, closed_call);

	ul_tcp_group_end(group_core->group, group_core->status);
	ul_tcp_peer_advance(group_core->group->peer);
}

void
ul_tcp_on_core_detached(struct ul_call *call)
{
	struct tcp_conn_group *group =
		UL_CONTAINER(call, struct tcp_group_core, detach_call)->group;
	struct tcp_peer *peer = group->peer;

	if (--group->attached_count != 0)
		return;
	UL_LIST_FOREACH(node, &group->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, group_link);

		count_conn(peer, conn, -1);
		ul_free(runtime_of(peer), conn, conn->size);
	}
	ul_list_remove(&group->link);
	ul_free(runtime_of(peer), group, group->size);
	ul_tcp_peer_advance(peer);
}
