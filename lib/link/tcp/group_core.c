/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The life of a set on one core. To close in order, each side finishes its own requests and the
 * answers it owes, shuts its sockets for writing, and reads until the other has done the same.
 * A ulnet peer is first told of the close, and says when it has sent its last request, so that
 * every request which takes effect is also answered.
 */
#include "link/tcp/conn.h"

#define DRAIN_MS 1000

static void
tell_control(struct tcp_group_core *group_core, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(ul_tcp_exec(group_core->ni_core), ul_tcp_control_exec(group_core->ni_core),
		     call, fn);
}

static void
close_conn(struct tcp_conn *conn, int status)
{
	ul_tcp_epoll_remove(conn);
	UL_TCP_OS(conn->ni_core->base.ni, shutdown, conn->fd, SHUT_RDWR);
	UL_TCP_OS(conn->ni_core->base.ni, close, conn->fd);
	conn->fd = -1;
	conn->suspended = false;
	conn->ni_core->conn_count--;
	ul_list_remove(&conn->dirty);
	ul_list_remove(&conn->ready);
	ul_timer_stop(&conn->tick);
	ul_tcp_flow_end(conn, status);
	ul_tcp_out_fail_all(conn, status);
	if (conn->payload.reader != NULL)
		ul_tcp_xfer_received(conn, status);
}

static void
stop_requests(struct tcp_group_core *group_core, int status)
{
	group_core->status = status;
	group_core->group->closing = true;
	ul_channel_close(&group_core->channel);
}

static void
close_sockets(struct tcp_group_core *group_core, int status)
{
	if (group_core->state == UL_TCP_GROUP_CORE_CLOSED)
		return;
	if (group_core->state != UL_TCP_GROUP_CORE_DRAINING)
		stop_requests(group_core, status);
	group_core->state = UL_TCP_GROUP_CORE_CLOSED;
	ul_list_remove(&group_core->draining_link);
	ul_timer_stop(&group_core->drain_timer);
	ul_timer_stop(&group_core->tick);
	UL_LIST_FOREACH(node, &group_core->conns)
		close_conn(UL_CONTAINER(node, struct tcp_conn, core_link), group_core->status);
	ul_channel_lost(&group_core->channel, group_core->status);
	tell_control(group_core, &group_core->closed_call, ul_tcp_on_core_closed);
}

void
ul_tcp_group_fail(struct tcp_group_core *group_core, int status, const char *why)
{
	if (group_core->state == UL_TCP_GROUP_CORE_CLOSED)
		return;
	UL_TCP_COUNT(group_core->ni_core, conn_failures, 1);
	/* A peer that goes away is ordinary, and its operations say so themselves. */
	UL_TCP_LOG(group_core->ni_core, status == -ECONNRESET ? ULNET_LOG_INFO : ULNET_LOG_WARNING,
		   "closing the connections to %s: %s%s", UL_NID_TEXT(group_core->nid),
		   status == -EPROTO ? "it sent " : "", why);
	close_sockets(group_core, status);
}

static void
drain_timed_out(struct ul_timer *timer)
{
	struct tcp_group_core *group_core = UL_CONTAINER(timer, struct tcp_group_core, drain_timer);

	close_sockets(group_core, group_core->status);
}

static void
open_group_core(struct tcp_group_core *group_core)
{
	struct ul_ni_core *base = &group_core->ni_core->base;
	struct ul_channel *older;

	if (group_core->state != UL_TCP_GROUP_CORE_NEW)
		return;
	group_core->state = UL_TCP_GROUP_CORE_OPEN;
	ul_list_init(&group_core->conns);
	ul_list_init(&group_core->draining_link);
	ul_timer_init(&group_core->drain_timer, drain_timed_out);
	ul_tcp_start_group_tick(group_core);
	ul_list_append(&group_core->ni_core->group_cores, &group_core->ni_core_link);
	/* An older set of the same peer is closing, though this core has not been told yet. */
	older = ul_channel_find(&base->dispatch, group_core->nid);
	if (older != NULL)
		ul_channel_close(older);
	ul_channel_open(&group_core->channel, base, group_core->nid);
}

/* To dial again for a set that has closed already could go on for ever, so its requests fail. */
int
ul_tcp_channel_attach(struct ul_channel *channel)
{
	struct tcp_group_core *group_core = UL_CONTAINER(channel, struct tcp_group_core, channel);

	open_group_core(group_core);
	return group_core->state == UL_TCP_GROUP_CORE_OPEN ? 0 : group_core->status;
}

/* Other cores may now send through it. */
static void
publish(struct tcp_conn *conn)
{
	struct tcp_conn_group *group = conn->group_core->group;
	struct tcp_conn *newest = group->newest;

	do
		conn->older = newest;
	while (!atomic_compare_exchange_weak(&group->newest, &newest, conn));
}

void
ul_tcp_on_conn_handed_over(struct ul_call *call)
{
	struct tcp_conn *conn = UL_CONTAINER(call, struct tcp_conn, call);
	struct tcp_group_core *group_core = conn->group_core;

	ul_list_init(&conn->dirty);
	ul_list_init(&conn->ready);
	ul_list_init(&conn->queue);
	ul_timer_init(&conn->tick, NULL);
	ul_timer_init(&conn->abort_timer, NULL);
	ul_tcp_xfer_refill(conn);
	publish(conn);
	tell_control(group_core, call, ul_tcp_on_conn_published);
	open_group_core(group_core);
	conn->ni_core->conn_count++;
	ul_list_append(&group_core->conns, &conn->core_link);
	ul_tcp_flow_start(conn);
	if (group_core->state == UL_TCP_GROUP_CORE_CLOSED) {
		close_conn(conn, group_core->status);
		return;
	}
	if (conn->type == UL_TCP_CONTROL && group_core->control_conn == NULL)
		group_core->control_conn = conn;
	if (conn->type == UL_TCP_BULK_IN && group_core->control_conn != NULL)
		ul_tcp_move_answers(conn, group_core->control_conn);
	ul_tcp_start_conn_tick(conn);
	ul_tcp_epoll_update(conn);
}

void
ul_tcp_drain(struct tcp_group_core *group_core, int status)
{
	if (group_core->state != UL_TCP_GROUP_CORE_OPEN)
		return;
	group_core->state = UL_TCP_GROUP_CORE_DRAINING;
	stop_requests(group_core, status);
	ul_list_append(&group_core->ni_core->draining, &group_core->draining_link);
	ul_timer_start(&ul_tcp_exec(group_core->ni_core)->timers, &group_core->drain_timer,
		       DRAIN_MS);
	tell_control(group_core, &group_core->draining_call, ul_tcp_on_core_draining);
}

void
ul_tcp_peer_closed(struct tcp_group_core *group_core)
{
	if (!group_core->group->closing)
		group_core->group->peer_closed_first = true;
	ul_tcp_drain(group_core, -ECONNRESET);
}

/* When another core closes the set. That it stops does not mean that this one does. */
static int
local_status(const struct tcp_group_core *group_core, int status)
{
	if (group_core->ni_core->base.core->closing)
		return -ESHUTDOWN;
	return status == -ESHUTDOWN ? -ECONNRESET : status;
}

void
ul_tcp_on_group_draining(struct ul_call *call)
{
	struct tcp_group_core *group_core = UL_CONTAINER(call, struct tcp_group_core, drain_call);

	ul_tcp_drain(group_core, local_status(group_core, -ECONNRESET));
}

static bool
has_requests(const struct tcp_group_core *group_core)
{
	return group_core->queued_txs != 0 || !ul_list_empty(&group_core->channel.awaiting);
}

static bool
sockets_are_idle(const struct tcp_group_core *group_core)
{
	UL_LIST_FOREACH(node, &group_core->conns) {
		const struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, core_link);

		if (conn->busy != 0 || conn->accepted != 0 || ul_tcp_has_output(conn))
			return false;
	}
	return true;
}

static void
announce_closing(struct tcp_group_core *group_core)
{
	if (!group_core->all_sent && group_core->queued_txs == 0) {
		group_core->all_sent = true;
		group_core->group->senders--;
	}
	if (group_core->group->senders != 0)
		return;
	UL_LIST_FOREACH(node, &group_core->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, core_link);

		if (conn->format.extended && !conn->closing_sent &&
		    (conn->closing_heard || !group_core->group->peer_closed_first)) {
			conn->closing_sent = true;
			ul_tcp_send_portals(conn, UL_TCP_CLOSING);
		}
	}
}

/* The answer to a request on one socket may need another socket of the same core. */
static bool
expects_requests(const struct tcp_group_core *group_core)
{
	UL_LIST_FOREACH(node, &group_core->conns) {
		const struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, core_link);

		if (conn->format.extended && !conn->closing_heard && !conn->at_end)
			return true;
	}
	return false;
}

void
ul_tcp_drain_step(struct tcp_group_core *group_core)
{
	struct tcp_conn_group *group = group_core->group;

	announce_closing(group_core);
	if (!group_core->satisfied && !has_requests(group_core)) {
		group_core->satisfied = true;
		group->requesters--;
	}
	if (!sockets_are_idle(group_core) || expects_requests(group_core))
		return;
	UL_LIST_FOREACH(node, &group_core->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, core_link);

		if (!conn->shut && group->requesters == 0) {
			conn->shut = true;
			UL_TCP_OS(conn->ni_core->base.ni, shutdown, conn->fd, SHUT_WR);
		}
		if (conn->at_end && !conn->finished) {
			conn->finished = true;
			group->unfinished--;
		}
	}
	if (group->unfinished == 0)
		close_sockets(group_core, group_core->status);
}

/* In a step of its own, since the set may be freed the moment this is sent. */
static void
detach(struct ul_call *call)
{
	struct tcp_group_core *group_core = UL_CONTAINER(call, struct tcp_group_core, detach_call);

	ul_list_remove(&group_core->ni_core_link);
	tell_control(group_core, call, ul_tcp_on_core_detached);
}

void
ul_tcp_group_core_put(struct tcp_group_core *group_core)
{
	if (--group_core->refs == 0 && group_core->detaching)
		ul_exec_send(ul_tcp_exec(group_core->ni_core), ul_tcp_exec(group_core->ni_core),
			     &group_core->detach_call, detach);
}

/* PUTs that wait on lazy portals have their data with them, and go on holding the view. */
void
ul_tcp_on_group_ended(struct ul_call *call)
{
	struct tcp_group_core *group_core = UL_CONTAINER(call, struct tcp_group_core, detach_call);

	group_core->refs++;
	close_sockets(group_core, local_status(group_core, group_core->group->status));
	group_core->detaching = true;
	ul_tcp_group_core_put(group_core);
}

/* A core that only sends through the sockets of others leaves them open. */
static bool
close_group_core(struct tcp_group_core *group_core, bool force)
{
	if (ul_list_empty(&group_core->conns))
		return force || !has_requests(group_core);
	if (force)
		close_sockets(group_core, -ESHUTDOWN);
	/* Until the engine stops, another core may yet take the PUTs that wait here. */
	if (force && group_core->ni_core->base.core->runtime->stopping) {
		group_core->evicting = true;
		UL_LIST_FOREACH(node, &group_core->conns)
			ul_tcp_evict(UL_CONTAINER(node, struct tcp_conn, core_link));
	}
	ul_tcp_drain(group_core, -ESHUTDOWN);
	return group_core->state == UL_TCP_GROUP_CORE_CLOSED;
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
