/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The life of a set on one core. To close in order, each side finishes its own requests and the
 * answers it owes, shuts its sockets for writing, and reads until the other has done the same.
 * A ulnet peer is first told of the close, and says when it has sent its last request, so that
 * every request which takes effect is also answered.
 */
#include "link/tcp/conn.h"

#define WIND_MS 1000

static void
tell_control(struct tcp_view *view, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(ul_tcp_exec(view->ni_core), ul_tcp_control_exec(view->ni_core), call, fn);
}

static void
close_conn(struct tcp_conn *conn, int status)
{
	ul_tcp_unwatch(conn);
	UL_TCP_OS(conn->ni_core->base.ni, shutdown, conn->fd, SHUT_RDWR);
	UL_TCP_OS(conn->ni_core->base.ni, close, conn->fd);
	conn->fd = -1;
	conn->stalled = false;
	conn->ni_core->conn_count--;
	ul_list_remove(&conn->dirty);
	ul_list_remove(&conn->ready);
	ul_timer_stop(&conn->tick);
	ul_tcp_flow_end(conn, status);
	ul_tcp_out_fail_all(conn, status);
	if (conn->payload.reader != NULL)
		ul_tcp_xfer_read(conn, status);
}

static void
stop_requests(struct tcp_view *view, int status)
{
	view->status = status;
	view->set->closing = true;
	ul_channel_close(&view->channel);
}

static void
end(struct tcp_view *view, int status)
{
	if (view->state == UL_TCP_VIEW_ENDED)
		return;
	if (view->state != UL_TCP_VIEW_WINDING)
		stop_requests(view, status);
	view->state = UL_TCP_VIEW_ENDED;
	ul_list_remove(&view->winding_link);
	ul_timer_stop(&view->limit);
	ul_timer_stop(&view->tick);
	UL_LIST_FOREACH(node, &view->conns)
		close_conn(UL_CONTAINER(node, struct tcp_conn, view_link), view->status);
	ul_channel_lost(&view->channel, view->status);
	tell_control(view, &view->ended, ul_tcp_view_ended);
}

void
ul_tcp_view_fail(struct tcp_view *view, int status, const char *why)
{
	if (view->state == UL_TCP_VIEW_ENDED)
		return;
	UL_TCP_COUNT(view->ni_core, conn_failures, 1);
	/* A peer that goes away is ordinary, and its operations say so themselves. */
	UL_TCP_LOG(view->ni_core, status == -ECONNRESET ? ULNET_LOG_INFO : ULNET_LOG_WARNING,
		   "closing the connections to %s: %s%s", UL_NID_TEXT(view->nid),
		   status == -EPROTO ? "it sent " : "", why);
	end(view, status);
}

static void
wound_too_long(struct ul_timer *timer)
{
	struct tcp_view *view = UL_CONTAINER(timer, struct tcp_view, limit);

	end(view, view->status);
}

static void
join(struct tcp_view *view)
{
	struct ul_ni_core *base = &view->ni_core->base;
	struct ul_channel *older;

	if (view->state != UL_TCP_VIEW_NEW)
		return;
	view->state = UL_TCP_VIEW_OPEN;
	ul_list_init(&view->conns);
	ul_list_init(&view->winding_link);
	ul_timer_init(&view->limit, wound_too_long);
	ul_tcp_time_view(view);
	ul_list_append(&view->ni_core->views, &view->ni_core_link);
	/* An older set of the same peer is closing, though this core has not been told yet. */
	older = ul_channel_find(&base->dispatch, view->nid);
	if (older != NULL)
		ul_channel_close(older);
	ul_channel_open(&view->channel, base, view->nid);
}

/* To dial again for a set that has closed already could go on for ever, so its requests fail. */
int
ul_tcp_attach(struct ul_channel *channel)
{
	struct tcp_view *view = UL_CONTAINER(channel, struct tcp_view, channel);

	join(view);
	return view->state == UL_TCP_VIEW_OPEN ? 0 : view->status;
}

/* Other cores may now send through it. */
static void
publish(struct tcp_conn *conn)
{
	struct tcp_set *set = conn->view->set;
	struct tcp_conn *newest = set->newest;

	do
		conn->older = newest;
	while (!atomic_compare_exchange_weak(&set->newest, &newest, conn));
}

void
ul_tcp_conn_adopt(struct ul_call *call)
{
	struct tcp_conn *conn = UL_CONTAINER(call, struct tcp_conn, call);
	struct tcp_view *view = conn->view;

	ul_list_init(&conn->dirty);
	ul_list_init(&conn->ready);
	ul_list_init(&conn->queue);
	ul_timer_init(&conn->tick, NULL);
	ul_timer_init(&conn->grace, NULL);
	ul_tcp_xfer_refill(conn);
	publish(conn);
	tell_control(view, call, ul_tcp_conn_adopted);
	join(view);
	conn->ni_core->conn_count++;
	ul_list_append(&view->conns, &conn->view_link);
	ul_tcp_flow_start(conn);
	if (view->state == UL_TCP_VIEW_ENDED) {
		close_conn(conn, view->status);
		return;
	}
	if (conn->type == UL_TCP_CONTROL && view->control == NULL)
		view->control = conn;
	if (conn->type == UL_TCP_BULK_IN && view->control != NULL)
		ul_tcp_move_answers(conn, view->control);
	ul_tcp_time_socket(conn);
	ul_tcp_watch(conn);
}

void
ul_tcp_view_wind(struct tcp_view *view, int status)
{
	if (view->state != UL_TCP_VIEW_OPEN)
		return;
	view->state = UL_TCP_VIEW_WINDING;
	stop_requests(view, status);
	ul_list_append(&view->ni_core->winding, &view->winding_link);
	ul_timer_start(&ul_tcp_exec(view->ni_core)->timers, &view->limit, WIND_MS);
	tell_control(view, &view->wound, ul_tcp_view_wound);
}

void
ul_tcp_view_follow_close(struct tcp_view *view)
{
	if (!view->set->closing)
		view->set->peer_closed_first = true;
	ul_tcp_view_wind(view, -ECONNRESET);
}

/* When another core closes the set. That it stops does not mean that this one does. */
static int
status_of_others(const struct tcp_view *view, int status)
{
	if (view->ni_core->base.core->closing)
		return -ESHUTDOWN;
	return status == -ESHUTDOWN ? -ECONNRESET : status;
}

void
ul_tcp_view_wind_ordered(struct ul_call *call)
{
	struct tcp_view *view = UL_CONTAINER(call, struct tcp_view, wind);

	ul_tcp_view_wind(view, status_of_others(view, -ECONNRESET));
}

static bool
has_requests(const struct tcp_view *view)
{
	return view->parcels != 0 || !ul_list_empty(&view->channel.awaiting);
}

static bool
is_quiet(const struct tcp_view *view)
{
	UL_LIST_FOREACH(node, &view->conns) {
		const struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, view_link);

		if (conn->busy != 0 || conn->accepted != 0 || ul_tcp_has_output(conn))
			return false;
	}
	return true;
}

static void
announce_closing(struct tcp_view *view)
{
	if (!view->all_sent && view->parcels == 0) {
		view->all_sent = true;
		view->set->senders--;
	}
	if (view->set->senders != 0)
		return;
	UL_LIST_FOREACH(node, &view->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, view_link);

		if (conn->format.extended && !conn->closing_sent &&
		    (conn->closing_heard || !view->set->peer_closed_first)) {
			conn->closing_sent = true;
			ul_tcp_send_portals(conn, UL_TCP_CLOSING);
		}
	}
}

/* The answer to a request on one socket may need another socket of the same core. */
static bool
expects_requests(const struct tcp_view *view)
{
	UL_LIST_FOREACH(node, &view->conns) {
		const struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, view_link);

		if (conn->format.extended && !conn->closing_heard && !conn->at_end)
			return true;
	}
	return false;
}

void
ul_tcp_view_step(struct tcp_view *view)
{
	struct tcp_set *set = view->set;

	announce_closing(view);
	if (!view->satisfied && !has_requests(view)) {
		view->satisfied = true;
		set->requesters--;
	}
	if (!is_quiet(view) || expects_requests(view))
		return;
	UL_LIST_FOREACH(node, &view->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, view_link);

		if (!conn->shut && set->requesters == 0) {
			conn->shut = true;
			UL_TCP_OS(conn->ni_core->base.ni, shutdown, conn->fd, SHUT_WR);
		}
		if (conn->at_end && !conn->finished) {
			conn->finished = true;
			set->unfinished--;
		}
	}
	if (set->unfinished == 0)
		end(view, view->status);
}

/* In a step of its own, since the set may be freed the moment this is sent. */
static void
give_back(struct ul_call *call)
{
	struct tcp_view *view = UL_CONTAINER(call, struct tcp_view, dismiss);

	ul_list_remove(&view->ni_core_link);
	tell_control(view, call, ul_tcp_view_returned);
}

void
ul_tcp_view_put(struct tcp_view *view)
{
	if (--view->holds == 0 && view->dismissed)
		ul_exec_send(ul_tcp_exec(view->ni_core), ul_tcp_exec(view->ni_core), &view->dismiss,
			     give_back);
}

/* PUTs that wait on lazy portals have their data with them, and go on holding the view. */
void
ul_tcp_view_dismissed(struct ul_call *call)
{
	struct tcp_view *view = UL_CONTAINER(call, struct tcp_view, dismiss);

	view->holds++;
	end(view, status_of_others(view, view->set->status));
	view->dismissed = true;
	ul_tcp_view_put(view);
}

/* A core that only sends through the sockets of others leaves them open. */
static bool
close_view(struct tcp_view *view, bool force)
{
	if (ul_list_empty(&view->conns))
		return force || !has_requests(view);
	if (force)
		end(view, -ESHUTDOWN);
	/* Until the engine stops, another core may yet take the PUTs that wait here. */
	if (force && view->ni_core->base.core->runtime->stopping) {
		view->evicting = true;
		UL_LIST_FOREACH(node, &view->conns)
			ul_tcp_evict(UL_CONTAINER(node, struct tcp_conn, view_link));
	}
	ul_tcp_view_wind(view, -ESHUTDOWN);
	return view->state == UL_TCP_VIEW_ENDED;
}

bool
ul_tcp_close_ni_core(struct ul_ni_core *base, bool force)
{
	struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(base);
	bool closed = ul_dispatch_close(base, force);

	if (!ul_list_empty(&base->dispatch.pending) || !ul_list_empty(&base->dispatch.starved))
		return false;
	UL_LIST_FOREACH(node, &ni_core->views)
		if (!close_view(UL_CONTAINER(node, struct tcp_view, ni_core_link), force))
			closed = false;
	return closed;
}
