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
running_after(const struct ulnet_net *ni, unsigned home, unsigned steps)
{
	struct tcp_ni_core *running[UL_MAX_CORES];
	unsigned cores = ni->runtime->core_count, count = 0;

	for (unsigned i = 0; i < cores; i++) {
		running[count] = running_ni_core(ni, (home + i) % cores);
		count += running[count] != NULL;
	}
	return count != 0 ? running[steps % count] : NULL;
}

/*
 * A set begins on the core that asked for it, even if that has begun to stop. Its first socket of
 * each type stays there, and each further pair of bulk sockets goes to the next core.
 */
struct tcp_ni_core *
ul_tcp_place(const struct tcp_peer *peer, enum tcp_type type)
{
	const struct ul_dial *dial = UL_LIST_FIRST(&peer->dials, struct ul_dial, peer_link);
	const struct tcp_set *set = peer->set;
	struct ul_ni_core *first;

	if (set != NULL && (type == UL_TCP_CONTROL || set->counts[type] == 0))
		return set->views[set->home].ni_core;
	if (set != NULL) {
		struct tcp_ni_core *ni_core =
			running_after(peer->tcp->ni, set->home, set->counts[type]);

		return ni_core != NULL ? ni_core : set->views[set->home].ni_core;
	}
	if (dial != NULL && dial->ni_core->core->state != UL_CORE_DETACHED)
		return ul_tcp_ni_core_of(dial->ni_core);
	first = ul_admit_least_loaded(peer->tcp->ni, -1);
	return first != NULL ? ul_tcp_ni_core_of(first) : NULL;
}

/* One host can claim any number of NIDs, so such callers have one peer's limits between them. */
static struct tcp_usage *
usage_of(struct tcp_peer *peer, uint32_t address)
{
	return ul_tcp_is_at_home(peer->base->key, address) ? &peer->usage : &peer->tcp->nat_peers;
}

bool
ul_tcp_has_room(struct tcp_peer *peer, uint32_t address)
{
	return ul_admit_has_room(peer->tcp->ni, usage_of(peer, address)->conns);
}

/* A call that makes the core join it must follow at once. */
struct tcp_view *
ul_tcp_invite(struct tcp_set *set, struct tcp_ni_core *ni_core)
{
	struct tcp_view *view = &set->views[ni_core->base.core->index];

	if (!view->invited) {
		view->invited = true;
		view->nid = set->peer->base->key;
		view->set = set;
		view->ni_core = ni_core;
		set->view_count++;
		set->senders++;
		set->requesters++;
	}
	return view;
}

static struct tcp_set *
create_set(struct tcp_peer *peer, const struct tcp_shake *shake, const struct tcp_ni_core *ni_core)
{
	size_t size =
		sizeof(struct tcp_set) + runtime_of(peer)->core_count * sizeof(struct tcp_view);
	struct tcp_set *set = ul_alloc(runtime_of(peer), size, ni_core->base.core->node);

	if (set == NULL)
		return NULL;
	set->size = size;
	set->peer = peer;
	set->usage = usage_of(peer, shake->address);
	set->address = shake->address;
	set->home = ni_core->base.core->index;
	ul_list_init(&set->conns);
	ul_list_append(&peer->sets, &set->link);
	return set;
}

static void
count_conn(struct tcp_peer *peer, struct tcp_conn *conn, int change)
{
	conn->view->set->usage->conns += (uint32_t)change;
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
	uint32_t count = tunables->lazy_limit + ULNET_PORTALS + UL_TCP_MAX_BUSY + 1;

	/* A kernel's busy messages can all park at once, just below the limit. */
	return count +
	       (extended ? UL_TCP_SPARE_CREDITS + ULNET_PORTALS * UL_TCP_SLOTS : UL_TCP_MAX_BUSY);
}

bool
ul_tcp_hand_over(struct tcp_peer *peer, struct tcp_shake *shake, enum tcp_type type,
		 struct tcp_ni_core *ni_core)
{
	const struct ulnet_net *ni = peer->tcp->ni;
	bool extended = ni->tunables.extensions && ul_tcp_is_marked(shake->hello.incarnation);
	uint32_t xfer_count = xfers_needed(&ni->tunables, extended);
	size_t size = sizeof(struct tcp_conn) + xfer_count * sizeof(struct tcp_xfer);
	struct tcp_conn *conn = ul_alloc(ni->runtime, size, ni_core->base.core->node);

	if (conn != NULL && peer->set == NULL)
		peer->set = create_set(peer, shake, ni_core);
	if (conn == NULL || peer->set == NULL) {
		ul_free(ni->runtime, conn, size);
		return false;
	}
	conn->size = size;
	conn->xfer_count = xfer_count;
	conn->view = ul_tcp_invite(peer->set, ni_core);
	conn->ni_core = ni_core;
	conn->type = type;
	conn->fd = ul_tcp_shake_yield(shake);
	conn->format = (struct tcp_format){
		.self = ni->nid,
		.peer = peer->base->key,
		.big_endian = shake->hello.big_endian,
		.extended = extended,
	};
	ul_list_append(&peer->set->conns, &conn->set_link);
	peer->set->counts[type]++;
	peer->set->unfinished++;
	count_conn(peer, conn, 1);
	UL_CONTROL_COUNT(peer->tcp->ni, conns, 1);
	ul_peer_ni_connected(peer->base, &peer->set->established, shake->hello.incarnation,
			     extended);
	tell_core(ni_core, &conn->call, ul_tcp_conn_adopt);
	return true;
}

/* Dials get the set that they waited for even if it is closing already: see their answer. */
void
ul_tcp_conn_adopted(struct ul_call *call)
{
	struct tcp_set *set = UL_CONTAINER(call, struct tcp_conn, call)->view->set;

	if (!set->usable && set == set->peer->set && !set->winding)
		ul_tcp_answer_dials(set->peer, 0);
	set->usable = true;
	ul_tcp_peer_advance(set->peer);
}

void
ul_tcp_set_probe(struct tcp_set *set)
{
	UL_LIST_FOREACH(node, &set->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, set_link);

		if (conn->type == UL_TCP_CONTROL &&
		    !atomic_exchange(&conn->keepalive_ordered, true))
			tell_core(conn->ni_core, &conn->keepalive, ul_tcp_keepalive_ordered);
	}
}

void
ul_tcp_set_retire(struct tcp_peer *peer)
{
	peer->set = NULL;
	peer->fills = !ul_list_empty(&peer->dials);
	memset(peer->setbacks, 0, sizeof(peer->setbacks));
	ul_timer_stop(&peer->retry);
	ul_tcp_stop_dialling(peer);
}

void
ul_tcp_set_end(struct tcp_set *set, int status)
{
	struct tcp_peer *peer = set->peer;

	if (set->ended)
		return;
	set->ended = true;
	set->closing = true;
	set->status = status;
	if (peer->set == set)
		ul_tcp_set_retire(peer);
	UL_CONTROL_COUNT(peer->tcp->ni, conns, -(int64_t)set->established.open);
	ul_peer_ni_disconnected(peer->base, &set->established, status);
	for (unsigned i = 0; i < runtime_of(peer)->core_count; i++)
		if (set->views[i].invited)
			tell_core(set->views[i].ni_core, &set->views[i].dismiss,
				  ul_tcp_view_dismissed);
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
	ul_tcp_set_end(UL_CONTAINER(established, struct tcp_set, established), -ECONNRESET);
	return true;
}

void
ul_tcp_view_wound(struct ul_call *call)
{
	struct tcp_set *set = UL_CONTAINER(call, struct tcp_view, wound)->set;

	if (set->winding || set->ended)
		return;
	set->winding = true;
	if (set == set->peer->set)
		ul_tcp_stop_dialling(set->peer);
	for (unsigned i = 0; i < runtime_of(set->peer)->core_count; i++)
		if (set->views[i].invited)
			tell_core(set->views[i].ni_core, &set->views[i].wind,
				  ul_tcp_view_wind_ordered);
}

void
ul_tcp_view_ended(struct ul_call *call)
{
	struct tcp_view *view = UL_CONTAINER(call, struct tcp_view, ended);

	ul_tcp_set_end(view->set, view->status);
	ul_tcp_peer_advance(view->set->peer);
}

void
ul_tcp_view_returned(struct ul_call *call)
{
	struct tcp_set *set = UL_CONTAINER(call, struct tcp_view, dismiss)->set;
	struct tcp_peer *peer = set->peer;

	if (--set->view_count != 0)
		return;
	UL_LIST_FOREACH(node, &set->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, set_link);

		count_conn(peer, conn, -1);
		ul_free(runtime_of(peer), conn, conn->size);
	}
	ul_list_remove(&set->link);
	ul_free(runtime_of(peer), set, set->size);
	ul_tcp_peer_advance(peer);
}
