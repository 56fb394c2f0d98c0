/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One data core's part of a connection group. To drain a group, each side finishes its own requests
 * and the answers that it owes, shuts its sockets for writing, and reads until the other side has
 * done the same. Two ulnet nodes also tell each other when their last request has been sent, so
 * that every request which takes effect is also answered.
 */
#include "link/tcp/conn.h"

#define DRAIN_MS 1000

static void
set_state(struct tcp_group_core *group_core, enum tcp_group_core_state state)
{
	enum {
		CLOSE = UL_STATE(UL_TCP_GROUP_CORE_CLOSED)
	};
	static const unsigned allowed[UL_TCP_GROUP_CORE_DETACHING + 1] = {
		[UL_TCP_GROUP_CORE_NEW] = UL_STATE(UL_TCP_GROUP_CORE_OPEN),
		[UL_TCP_GROUP_CORE_OPEN] = UL_STATE(UL_TCP_GROUP_CORE_DRAIN_SENDS) | CLOSE,
		[UL_TCP_GROUP_CORE_DRAIN_SENDS] = UL_STATE(UL_TCP_GROUP_CORE_DRAIN_ANSWERS) | CLOSE,
		[UL_TCP_GROUP_CORE_DRAIN_ANSWERS] =
			UL_STATE(UL_TCP_GROUP_CORE_DRAIN_SOCKETS) | CLOSE,
		[UL_TCP_GROUP_CORE_DRAIN_SOCKETS] = CLOSE,
		[UL_TCP_GROUP_CORE_CLOSED] = UL_STATE(UL_TCP_GROUP_CORE_DETACHING),
	};

	UL_ASSERT_OWNER(ul_tcp_exec(group_core->ni_core));
	UL_SET_STATE(group_core->state, state, allowed);
}

/* @stream is the tx.state or the rx.state of @conn. */
static void
set_stream_state(struct tcp_conn *conn, enum tcp_stream_state *stream, enum tcp_stream_state state)
{
	static const unsigned allowed[UL_TCP_STREAM_FINISHED + 1] = {
		[UL_TCP_STREAM_OPEN] =
			UL_STATE(UL_TCP_STREAM_CLOSING) | UL_STATE(UL_TCP_STREAM_SHUT),
		[UL_TCP_STREAM_CLOSING] = UL_STATE(UL_TCP_STREAM_SHUT),
		[UL_TCP_STREAM_SHUT] = UL_STATE(UL_TCP_STREAM_FINISHED),
	};

	UL_TCP_ASSERT_OWNER(conn);
	UL_SET_STATE(*stream, state, allowed);
}

static void
close_conn(struct tcp_conn *conn, int status)
{
	ul_tcp_epoll_remove(conn);
	/* The host must not deliver, when the rail is back, what has long been sent on another. */
	if (conn->fixed.format.extended && conn->fixed.group_core->channel.monitor.used &&
	    (status == -ETIMEDOUT || status == -ENETDOWN) && !ul_tcp_at_eof(conn))
		UL_TCP_OS(conn->fixed.ni_core->base.ni, reset, conn->fd);
	else
		UL_TCP_OS(conn->fixed.ni_core->base.ni, shutdown, conn->fd, SHUT_RDWR);
	UL_TCP_OS(conn->fixed.ni_core->base.ni, close, conn->fd);
	conn->fd = -1;
	if (ul_tcp_can_send(conn))
		set_stream_state(conn, &conn->tx.state, UL_TCP_STREAM_SHUT);
	conn->rx.suspended = false;
	conn->fixed.ni_core->conn_count--;
	ul_list_remove(&conn->tx.dirty_link);
	ul_list_remove(&conn->rx.turn_link);
	ul_timer_stop(&conn->tick);
	ul_tcp_flow_end(conn, status);
	conn->tx.start = 0;
	conn->tx.end = 0;
	conn->tx.cookie_count = 0;
	conn->tx.flow_due = false;
	ul_tcp_out_fail_all(&conn->tx.long_queue, status);
	ul_tcp_out_fail_all(&conn->tx.queue, status);
	if (conn->rx.payload.reader != NULL)
		ul_tcp_xfer_received(conn, status);
}

static void
stop_requests(struct tcp_group_core *group_core, int status)
{
	group_core->status = status;
	group_core->shared->closing = true;
	ul_channel_close(&group_core->channel);
}

static void
close_sockets(struct tcp_group_core *group_core, int status)
{
	if (group_core->state >= UL_TCP_GROUP_CORE_CLOSED)
		return;
	if (group_core->state == UL_TCP_GROUP_CORE_OPEN)
		stop_requests(group_core, status);
	set_state(group_core, UL_TCP_GROUP_CORE_CLOSED);
	ul_list_remove(&group_core->draining_link);
	ul_timer_stop(&group_core->drain_timer);
	ul_timer_stop(&group_core->tick);
	UL_LIST_FOREACH(node, &group_core->conns)
		close_conn(UL_CONTAINER(node, struct tcp_conn, core_link), group_core->status);
	if (!group_core->closed_idle)
		ul_channel_lost(&group_core->channel, group_core->status);
	ul_tcp_call_control(group_core->ni_core, &group_core->closed_call, ul_tcp_on_core_closed);
}

void
ul_tcp_close_idle(struct tcp_group_core *group_core)
{
	UL_TCP_COUNT(group_core->ni_core, idle_closes, 1);
	group_core->closed_idle = true;
	close_sockets(group_core, -ECONNRESET);
}

void
ul_tcp_group_fail(struct tcp_group_core *group_core, int status, const char *why)
{
	struct ul_exec *exec = ul_tcp_exec(group_core->ni_core);

	if (group_core->state >= UL_TCP_GROUP_CORE_CLOSED)
		return;
	/* A peer that closes an idle socket resets it if a frame of ours is still unread. */
	if (status == -ECONNRESET && group_core->control_conn != NULL &&
	    group_core->control_conn->idle.agreed) {
		ul_tcp_close_idle(group_core);
		return;
	}
	UL_TCP_COUNT(group_core->ni_core, conn_failures, 1);
	/* A reset is not logged as a warning: the failed operations already report it. */
	ul_log_limited(&exec->log_limit, exec->now,
		       status == -ECONNRESET ? ULNET_LOG_INFO : ULNET_LOG_WARNING,
		       "closing the connections to %s: %s%s", UL_NID_TEXT(group_core->shared->nid),
		       status == -EPROTO ? "it sent " : "", why);
	close_sockets(group_core, status);
}

static void
drain_timed_out(struct ul_timer *timer)
{
	struct tcp_group_core *group_core = UL_CONTAINER(timer, struct tcp_group_core, drain_timer);

	close_sockets(group_core, group_core->status);
}

/* A kernel has one group at a time, so an older one is closing, though this core has not been told.
 */
static void
close_older_channel(struct ul_ni_core *base, uint64_t nid)
{
	struct ul_channel *older = ul_channel_find(&base->dispatch, nid);

	if (older != NULL)
		ul_channel_close(older);
}

static void
open_group_core(struct tcp_group_core *group_core)
{
	struct ul_ni_core *base = &group_core->ni_core->base;

	if (group_core->state != UL_TCP_GROUP_CORE_NEW)
		return;
	set_state(group_core, UL_TCP_GROUP_CORE_OPEN);
	ul_list_init(&group_core->conns);
	ul_list_init(&group_core->draining_link);
	ul_timer_init(&group_core->drain_timer, drain_timed_out);
	ul_tcp_start_group_tick(group_core);
	ul_list_append(&group_core->ni_core->group_cores, &group_core->ni_core_link);
	if (!group_core->shared->extended)
		close_older_channel(base, group_core->shared->nid);
	group_core->channel.is_ulnet = group_core->shared->extended;
	group_core->channel.incarnation = group_core->shared->incarnation & UL_INCARNATION_MASK;
	group_core->channel.accepted = group_core->shared->accepted;
	group_core->channel.large_nids = group_core->shared->large || group_core->shared->extended;
	group_core->channel.peer_core = group_core->shared->peer_core;
	group_core->channel.unidentified =
		group_core->shared->extended && group_core->channel.peer_core == 0;
	ul_channel_open(&group_core->channel, base, group_core->shared->nid);
}

/*
 * A dial's requests fail if its group has closed already, unless as idle: redialling could go on
 * for ever. A dial that got sockets of its own has no @channel, as each socket has opened its own.
 */
int
ul_tcp_channel_attach(struct ul_channel *channel)
{
	struct tcp_group_core *group_core;

	if (channel == NULL)
		return 0;
	group_core = UL_CONTAINER(channel, struct tcp_group_core, channel);
	open_group_core(group_core);
	if (group_core->shared->peer_core != 0)
		ul_channel_set_peer_core(channel, group_core->shared->peer_core);
	return group_core->state == UL_TCP_GROUP_CORE_OPEN || group_core->closed_idle
		       ? 0
		       : group_core->status;
}

/* Add the socket to the group's shared list, from which every core picks sockets to send on. */
static void
publish(struct tcp_conn *conn)
{
	struct tcp_group_shared *shared = conn->fixed.group_core->shared;
	struct tcp_conn *newest = shared->newest;

	do
		conn->fixed.older = newest;
	while (!atomic_compare_exchange_weak(&shared->newest, &newest, conn));
}

void
ul_tcp_on_conn_handed_over(struct ul_call *call)
{
	struct tcp_conn *conn = UL_CONTAINER(call, struct tcp_conn, control.hand_over);
	struct tcp_group_core *group_core = conn->fixed.group_core;

	ul_list_init(&conn->tx.dirty_link);
	ul_list_init(&conn->rx.turn_link);
	ul_list_init(&conn->tx.queue);
	ul_list_init(&conn->tx.long_queue);
	ul_timer_init(&conn->tx.abort_timer, NULL);
	ul_tcp_xfer_refill(conn);
	publish(conn);
	ul_tcp_call_control(group_core->ni_core, call, ul_tcp_on_conn_published);
	open_group_core(group_core);
	conn->fixed.ni_core->conn_count++;
	ul_list_append(&group_core->conns, &conn->core_link);
	ul_tcp_start_conn_tick(conn);
	ul_tcp_flow_start(conn);
	if (group_core->state >= UL_TCP_GROUP_CORE_CLOSED) {
		close_conn(conn, group_core->status);
		return;
	}
	if (conn->fixed.type == UL_TCP_CONTROL && group_core->control_conn == NULL)
		group_core->control_conn = conn;
	if (conn->fixed.type == UL_TCP_BULK_IN && group_core->control_conn != NULL)
		ul_tcp_move_answers(conn, group_core->control_conn);
	ul_tcp_epoll_update(conn);
}

static void
drain(struct tcp_group_core *group_core, int status)
{
	if (group_core->state != UL_TCP_GROUP_CORE_OPEN)
		return;
	set_state(group_core, UL_TCP_GROUP_CORE_DRAIN_SENDS);
	stop_requests(group_core, status);
	ul_list_append(&group_core->ni_core->draining, &group_core->draining_link);
	ul_timer_start(&ul_tcp_exec(group_core->ni_core)->timers, &group_core->drain_timer,
		       DRAIN_MS);
	ul_tcp_call_control(group_core->ni_core, &group_core->draining_call,
			    ul_tcp_on_core_draining);
}

void
ul_tcp_peer_closed(struct tcp_conn *conn, bool eof)
{
	struct tcp_group_core *group_core = conn->fixed.group_core;

	if (eof)
		set_stream_state(conn, &conn->rx.state, UL_TCP_STREAM_SHUT);
	else
		conn->rx.closing_heard = true;
	if (!group_core->shared->closing)
		group_core->shared->peer_closed_first = true;
	drain(group_core, -ECONNRESET);
}

/*
 * The status for this core's requests when the control thread passes on that the group is closing.
 * -ESHUTDOWN means that the request's own core is stopping, so another core's stop is -ECONNRESET.
 */
static int
local_status(const struct tcp_group_core *group_core, int status)
{
	if (ul_ni_core_is_closing(&group_core->ni_core->base))
		return ul_ni_core_close_status(&group_core->ni_core->base);
	return status == -ESHUTDOWN ? -ECONNRESET : status;
}

void
ul_tcp_on_group_draining(struct ul_call *call)
{
	struct tcp_group_core *group_core = UL_CONTAINER(call, struct tcp_group_core, drain_call);

	drain(group_core, local_status(group_core, -ECONNRESET));
}

static bool
has_requests(const struct tcp_group_core *group_core)
{
	return group_core->queued_txs != 0 || !ul_list_empty(&group_core->channel.awaiting);
}

static void
announce_closing(struct tcp_group_core *group_core)
{
	UL_LIST_FOREACH(node, &group_core->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, core_link);

		if (conn->fixed.format.extended && conn->tx.state == UL_TCP_STREAM_OPEN &&
		    (conn->rx.closing_heard || !group_core->shared->peer_closed_first)) {
			set_stream_state(conn, &conn->tx.state, UL_TCP_STREAM_CLOSING);
			ul_tcp_send_portals(conn, UL_TCP_CLOSING);
		}
	}
}

/*
 * Whether no socket of this core has work, or may get another request from a ulnet peer. No socket
 * may be shut down until then, because a request on one socket can be answered on another.
 */
static bool
sockets_are_idle(const struct tcp_group_core *group_core)
{
	UL_LIST_FOREACH(node, &group_core->conns) {
		const struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, core_link);

		if (conn->rx.active != 0 || conn->rx.accepted != 0 || ul_tcp_has_output(conn) ||
		    (conn->fixed.format.extended && !conn->rx.closing_heard &&
		     !ul_tcp_at_eof(conn)))
			return false;
	}
	return true;
}

void
ul_tcp_drain_step(struct tcp_group_core *group_core)
{
	struct tcp_group_shared *shared = group_core->shared;

	if (group_core->state == UL_TCP_GROUP_CORE_DRAIN_SENDS && group_core->queued_txs == 0) {
		set_state(group_core, UL_TCP_GROUP_CORE_DRAIN_ANSWERS);
		shared->senders--;
	}
	if (shared->senders == 0)
		announce_closing(group_core);
	if (group_core->state == UL_TCP_GROUP_CORE_DRAIN_ANSWERS && !has_requests(group_core)) {
		set_state(group_core, UL_TCP_GROUP_CORE_DRAIN_SOCKETS);
		shared->requesters--;
	}
	if (!sockets_are_idle(group_core))
		return;
	UL_LIST_FOREACH(node, &group_core->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, core_link);

		if (ul_tcp_can_send(conn) && shared->requesters == 0) {
			set_stream_state(conn, &conn->tx.state, UL_TCP_STREAM_SHUT);
			UL_TCP_OS(conn->fixed.ni_core->base.ni, shutdown, conn->fd, SHUT_WR);
		}
		if (conn->rx.state == UL_TCP_STREAM_SHUT) {
			set_stream_state(conn, &conn->rx.state, UL_TCP_STREAM_FINISHED);
			shared->unfinished--;
		}
	}
	if (shared->unfinished == 0)
		close_sockets(group_core, group_core->status);
}

/* Runs as a separate call, so that no caller still uses the group when the group is freed. */
static void
detach(struct ul_call *call)
{
	struct tcp_group_core *group_core = UL_CONTAINER(call, struct tcp_group_core, detach_call);

	ul_list_remove(&group_core->ni_core_link);
	ul_tcp_call_control(group_core->ni_core, call, ul_tcp_on_core_detached);
}

void
ul_tcp_group_core_put(struct tcp_group_core *group_core)
{
	if (--group_core->refs == 0 && group_core->state == UL_TCP_GROUP_CORE_DETACHING)
		ul_exec_send(ul_tcp_exec(group_core->ni_core), ul_tcp_exec(group_core->ni_core),
			     &group_core->detach_call, detach);
}

/* Parked PUTs that have their whole payload outlive the sockets, and delay the detach. */
void
ul_tcp_on_group_ended(struct ul_call *call)
{
	struct tcp_group_core *group_core = UL_CONTAINER(call, struct tcp_group_core, detach_call);

	group_core->refs++;
	close_sockets(group_core, local_status(group_core, group_core->shared->status));
	set_state(group_core, UL_TCP_GROUP_CORE_DETACHING);
	ul_tcp_group_core_put(group_core);
}

/* Returns whether the core may stop. A core that polls no socket leaves the group open. */
static bool
close_group_core(struct tcp_group_core *group_core, bool force)
{
	int status = ul_ni_core_close_status(&group_core->ni_core->base);

	if (ul_list_empty(&group_core->conns))
		return force || !has_requests(group_core);
	if (force)
		close_sockets(group_core, status);
	/* Evict parked PUTs only when the engine stops: until then another core may match them. */
	if (force && group_core->ni_core->base.core->runtime->stopping) {
		group_core->evicting = true;
		UL_LIST_FOREACH(node, &group_core->conns)
			ul_tcp_evict(UL_CONTAINER(node, struct tcp_conn, core_link));
	}
	drain(group_core, status);
	return group_core->state >= UL_TCP_GROUP_CORE_CLOSED;
}

bool
ul_tcp_close_ni_core(struct ul_ni_core *base, bool force)
{
	struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(base);
	bool closed = ul_dispatch_close(base, force);

	if (!ul_list_empty(&base->dispatch.pending) || !ul_list_empty(&base->dispatch.starved))
		return false;
	UL_LIST_FOREACH(node, &ni_core->group_cores)
		if (!close_group_core(UL_CONTAINER(node, struct tcp_group_core, ni_core_link),
				      force))
			closed = false;
	return closed;
}
