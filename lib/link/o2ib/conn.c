/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Opening and closing a connection on its data core. However a connection ends, its queue pair is
 * destroyed before any buffer goes back to the application, so nothing depends on flushed
 * completions.
 *
 * Two ulnet nodes close in order with control messages: each says CLOSE when it has sent its last
 * request, and DONE when it has also answered all of the peer's requests.
 *
 * An idle connection closes in the same way, once one node has asked and the other is idle too. The
 * first node may have begun operations meanwhile, so such a close has no time limit, refuses
 * nothing, and waits for every answer. New requests make a new connection.
 */
#include "link/o2ib/xfer.h"

/* How long an orderly close may take. When our own core stops, the engine's limit applies too. */
#define CLOSE_LIMIT_MS 1500
/*
 * A disconnect event can overtake the last messages, so poll until no message comes for this long.
 */
#define LINGER_MS 12

static void
set_state(struct o2ib_conn *conn, enum o2ib_conn_state state)
{
	static const uint32_t transitions[] = {
		[O2IB_CONN_OPEN] = UL_STATE(O2IB_CONN_CLOSING) | UL_STATE(O2IB_CONN_CLOSED),
		[O2IB_CONN_CLOSING] = UL_STATE(O2IB_CONN_CLOSED),
		[O2IB_CONN_CLOSED] = UL_STATE(O2IB_CONN_DESTROYING_QP),
		[O2IB_CONN_DESTROYING_QP] = UL_STATE(O2IB_CONN_UNMAPPING),
		[O2IB_CONN_UNMAPPING] = UL_STATE(O2IB_CONN_ZOMBIE),
		[O2IB_CONN_ZOMBIE] = UL_STATE(O2IB_CONN_FREED),
		[O2IB_CONN_FREED] = 0,
	};

	UL_ASSERT_OWNER(o2ib_exec(conn));
	UL_SET_STATE(conn->state, state, transitions);
}

static void
call_control(struct o2ib_conn *conn, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(o2ib_exec(conn), &o2ib_exec(conn)->runtime->control, call, fn);
}

static void
buffer_available(struct ul_pool_waiter *waiter)
{
	o2ib_mark_queued(UL_CONTAINER(waiter, struct o2ib_conn, buf_waiter));
}

static void
xfer_available(struct ul_pool_waiter *waiter)
{
	o2ib_mark_queued(UL_CONTAINER(waiter, struct o2ib_conn, xfer_waiter));
}

/* The channel is closed: have the requests that are still queued find another channel. */
static void
redispatch_queued(struct o2ib_conn *conn)
{
	ul_dispatch_again(&conn->ni_core->base, &conn->queue.paused);
	ul_dispatch_again(&conn->ni_core->base, &conn->queue.immediate);
	ul_dispatch_again(&conn->ni_core->base, &conn->queue.rendezvous);
}

/* @status is the error that the connection's remaining operations get. */
static void
end(struct o2ib_conn *conn, int status)
{
	set_state(conn, O2IB_CONN_CLOSED);
	conn->error = status;
	conn->direct_below = 0;
	ul_channel_close(&conn->channel);
	o2ib_mark_dirty(conn);
}

/* Whether we have said DONE in an idle close, after which nothing of ours depends on @conn. */
static bool
is_idle_close_done(const struct o2ib_conn *conn)
{
	return o2ib_closes_idle(conn) && (conn->ctrl.flags & O2IB_CTRL_DONE);
}

static void
end_in_order(struct o2ib_conn *conn)
{
	const struct ul_ni_core *base = &conn->ni_core->base;

	conn->ended_idle = is_idle_close_done(conn);
	if (conn->ended_idle)
		O2IB_COUNT(conn, idle_closes);
	end(conn, ul_ni_core_is_closing(base) ? ul_ni_core_close_status(base) : -ECONNRESET);
}

void
o2ib_conn_fail(struct o2ib_conn *conn, int status, const char *why)
{
	struct ul_exec *exec = o2ib_exec(conn);

	if (!o2ib_is_live(conn))
		return;
	if (conn->peer_ctrl.flags & O2IB_CTRL_DONE) {
		end_in_order(conn);
		return;
	}
	O2IB_COUNT(conn, conn_failures);
	ul_log_limited(&exec->log_limit, exec->now,
		       conn->disconnected || status == -ECONNRESET || status == -ESHUTDOWN
			       ? ULNET_LOG_INFO
			       : ULNET_LOG_WARNING,
		       "closed a connection to %s: %s", UL_NID_TEXT(conn->params.format.peer), why);
	end(conn, status);
}

void
o2ib_conn_violated(struct o2ib_conn *conn, const char *what)
{
	struct ul_exec *exec = o2ib_exec(conn);

	if (!o2ib_is_live(conn))
		return;
	O2IB_COUNT(conn, protocol_errors);
	O2IB_COUNT(conn, conn_failures);
	ul_log_limited(&exec->log_limit, exec->now, ULNET_LOG_WARNING,
		       "closed a connection to %s: it sent %s",
		       UL_NID_TEXT(conn->params.format.peer), what);
	end(conn, -EPROTO);
}

/* Take no more requests. A close that is not for @idleness also replaces one that is. */
static void
begin_close(struct o2ib_conn *conn, bool idleness)
{
	if (conn->state == O2IB_CONN_OPEN) {
		set_state(conn, O2IB_CONN_CLOSING);
		/*
		 * The close waits for the last SEND to complete, so signal every SEND from now on.
		 * A kernel gets no control message, so send it a NOOP to have a last SEND.
		 */
		conn->post_flags |= UL_POST_SIGNAL;
		conn->noop_due = !conn->params.is_ulnet && !conn->disconnected;
		ul_channel_close(&conn->channel);
	} else if (idleness || !o2ib_closes_idle(conn)) {
		return;
	}
	o2ib_mark_queued(conn);
	if (idleness) {
		conn->ctrl.flags |= O2IB_CTRL_IDLE;
		conn->may_end_idle = true;
		return;
	}
	conn->ctrl_due |= (conn->ctrl.flags & O2IB_CTRL_CLOSE) && !conn->disconnected;
	conn->ctrl.flags &= ~(uint32_t)O2IB_CTRL_IDLE;
	o2ib_evict(conn, true);
	o2ib_start_timer(conn, &conn->end_timer, CLOSE_LIMIT_MS);
}

bool
o2ib_conn_is_idle(const struct o2ib_conn *conn)
{
	const struct o2ib_queues *queue = &conn->queue;

	return conn->params.may_close_idle && ul_list_empty(&conn->xfers) &&
	       ul_list_empty(&queue->immediate) && ul_list_empty(&queue->rendezvous) &&
	       ul_list_empty(&queue->paused) && !ul_channel_is_awaited(&conn->channel);
}

static void
end_timer_fired(struct ul_timer *timer)
{
	struct o2ib_conn *conn = UL_CONTAINER(timer, struct o2ib_conn, end_timer);

	if (!conn->disconnected) {
		o2ib_conn_fail(conn, -ECONNRESET, "it did not finish closing");
	} else if (conn->linger_seq != conn->rx_seq) {
		conn->linger_seq = conn->rx_seq;
		o2ib_start_timer(conn, timer, LINGER_MS);
	} else {
		o2ib_conn_fail(conn, -ECONNRESET, "it disconnected");
	}
}

void
o2ib_conn_close_requested(struct ul_call *call)
{
	struct o2ib_conn *conn = UL_CONTAINER(call, struct o2ib_conn, calls.close);

	if (!o2ib_is_live(conn))
		return;
	if (conn->calls.close_status != 0) {
		o2ib_conn_fail(conn, conn->calls.close_status,
			       conn->calls.close_status == -ECONNRESET ? "it has restarted"
								       : "its interface is down");
		return;
	}
	conn->disconnected = true;
	conn->linger_seq = conn->rx_seq - 1; /* so that we linger for two periods at least */
	begin_close(conn, is_idle_close_done(conn));
	redispatch_queued(conn);
	o2ib_start_timer(conn, &conn->end_timer, LINGER_MS);
}

/* The peer takes SENDs of @msg_size bytes, or has yet to say and then takes what a kernel does. */
static void
limit_eager(struct o2ib_conn *conn, uint32_t msg_size)
{
	uint32_t agreed = UL_MIN(UL_MAX(msg_size, O2IB_KERNEL_MSG_SIZE), conn->params.msg_size);

	conn->max_eager = UL_MIN(o2ib_max_payload(&conn->params.format, agreed),
				 o2ib_tunables(conn)->max_immediate);
	conn->max_routed_eager = UL_MIN(
		conn->max_eager, o2ib_max_payload(&conn->params.format,
						  agreed - o2ib_routed_size(&conn->params.format)));
}

void
o2ib_conn_ctrl_received(struct o2ib_conn *conn, const struct o2ib_ctrl_msg *ctrl)
{
	uint32_t timeout_ms = UL_MAX(ctrl->timeout_ms, O2IB_MIN_TIMEOUT_MS);

	if (conn->peer_ctrl.timeout_ms != timeout_ms) {
		conn->peer_ctrl.timeout_ms = timeout_ms;
		o2ib_liveness_start(conn);
	}
	if (conn->peer_ctrl.paused & ~ctrl->paused)
		ul_dispatch_again(&conn->ni_core->base, &conn->queue.paused);
	if (ctrl->withdrawn != 0)
		o2ib_evict_withdrawn(conn, ctrl->withdrawn);
	limit_eager(conn, ctrl->msg_size);
	if (conn->channel.unidentified && ctrl->core <= UL_MAX_CORES)
		ul_channel_set_peer_core(&conn->channel, ctrl->core);
	conn->peer_ctrl.paused = ctrl->paused;
	conn->peer_ctrl.flags |= ctrl->flags;
	conn->direct_below = 0;
	if (ctrl->flags & O2IB_CTRL_CLOSE) {
		bool was_open = conn->state == O2IB_CONN_OPEN;

		begin_close(conn, ctrl->flags & O2IB_CTRL_IDLE);
		if (was_open)
			redispatch_queued(conn);
	} else if ((ctrl->flags & O2IB_CTRL_ASK_IDLE) && o2ib_conn_is_idle(conn)) {
		begin_close(conn, true);
	}
	o2ib_dial_back_requested(conn, &ctrl->dial_back);
	o2ib_mark_queued(conn);
}

void
o2ib_conn_open(struct ul_call *call)
{
	struct o2ib_conn *conn = UL_CONTAINER(call, struct o2ib_conn, calls.qp);
	struct o2ib_ni_core *ni_core = conn->ni_core;
	struct o2ib_queues *queue = &conn->queue;
	struct ul_list *lists[] = {
		&queue->immediate,      &queue->rendezvous,     &queue->paused,
		&queue->needs_reserved, &queue->needs_credit,   &queue->needs_slot,
		&queue->completing,     &queue->sent_bufs,      &conn->dirty,
		&conn->credit_waiter,   &conn->buf_waiter.link, &conn->xfer_waiter.link,
		&conn->xfers,
	};

	for (size_t i = 0; i < UL_COUNT(lists); i++)
		ul_list_init(lists[i]);
	conn->buf_waiter.fn = buffer_available;
	conn->xfer_waiter.fn = xfer_available;
	limit_eager(conn, conn->params.peer_msg_size);
	conn->credits.send = conn->credits.reserved = conn->credits.granted = conn->params.depth;
	conn->credits.hiw = conn->params.credits_hiw;
	conn->credits.withhold_from = conn->params.deferred_hold;
	conn->peer_ctrl.timeout_ms = conn->params.peer_timeout_ms;
	conn->post_flags = conn->params.numbered ? UL_POST_IMM : 0;
	conn->ctrl.timeout_ms = o2ib_tunables(conn)->timeout;
	conn->ctrl.msg_size = conn->params.msg_size;
	conn->ctrl.core = o2ib_core_number(ni_core);
	/* The CONNACK has announced these for the acceptor, but nothing has for the dialler. */
	conn->ctrl_due = conn->params.is_ulnet && conn->params.dialled;
	conn->noop_due = conn->params.must_send_first;
	ul_timer_init(&conn->end_timer, end_timer_fired);
	ul_timer_init(&conn->lazy.pause_timer, o2ib_pause_timer_fired);
	ul_list_init(&conn->liveness.tick.link);
	o2ib_liveness_start(conn);

	ul_list_append(&ni_core->conns, &conn->ni_core_link);
	if (conn->cq->attached++ == 0)
		ul_list_append(&ni_core->cqs, &conn->cq->poll_link);
	conn->qp->ops->qp_attach(conn->qp);
	conn->channel.peer_core = conn->params.peer_core;
	conn->channel.unidentified = conn->params.is_ulnet && conn->params.peer_core == 0;
	conn->channel.is_ulnet = conn->params.is_ulnet;
	conn->channel.incarnation = conn->params.format.peer_incarnation & UL_INCARNATION_MASK;
	conn->channel.accepted = !conn->params.dialled;
	ul_channel_open(&conn->channel, &ni_core->base, conn->params.format.peer);
	o2ib_mark_queued(conn);
	if (conn->cq->overrun)
		o2ib_conn_fail(conn, -EIO, "its completion queue overran");
}

static void
send_ctrl_flag(struct o2ib_conn *conn, uint32_t flag)
{
	if (conn->ctrl.flags & flag)
		return;
	conn->ctrl.flags |= flag;
	conn->ctrl_due = true;
	o2ib_mark_queued(conn);
}

/* Whether an idle close would fail an operation. A watch can make do with another channel. */
static bool
is_needed(struct o2ib_conn *conn)
{
	struct ul_channel *channel = &conn->channel;

	return conn->rx_used != 0 || !ul_list_empty(&channel->awaiting) ||
	       (ul_channel_is_awaited(channel) &&
		ul_channel_find(&conn->ni_core->base.dispatch, channel->next_hop) == NULL);
}

static void
continue_close(struct o2ib_conn *conn)
{
	uint32_t waiting_puts = conn->lazy.parked - conn->lazy.parked_requests;
	bool idle = conn->own_used == 0 && conn->rx_used == waiting_puts;

	ul_dispatch_again(&conn->ni_core->base, &conn->queue.paused);
	if (conn->disconnected || conn->own_unsent != 0 || !ul_list_empty(&conn->queue.immediate) ||
	    !ul_list_empty(&conn->queue.rendezvous))
		return;
	if (conn->params.is_ulnet) {
		send_ctrl_flag(conn, O2IB_CTRL_CLOSE);
		if (o2ib_closes_idle(conn) && !(conn->ctrl.flags & O2IB_CTRL_DONE))
			idle = idle && !is_needed(conn);
		if (idle && (conn->peer_ctrl.flags & O2IB_CTRL_CLOSE))
			send_ctrl_flag(conn, O2IB_CTRL_DONE);
		idle = idle && (conn->peer_ctrl.flags & conn->ctrl.flags & O2IB_CTRL_DONE);
	} else {
		idle = idle && ul_list_empty(&conn->channel.awaiting);
	}
	if (idle && !conn->ctrl_due && !conn->noop_due && conn->qp->completed == conn->qp->posted)
		end_in_order(conn);
}

static void
detach_qp(struct o2ib_conn *conn)
{
	set_state(conn, O2IB_CONN_DESTROYING_QP);
	conn->qp->ops->qp_detach(conn->qp);
	if (--conn->cq->attached == 0) {
		ul_list_remove(&conn->cq->poll_link);
		ul_sleep_unwatch(conn->ni_core->base.core, conn->cq->cq->fd, &conn->cq->watched);
	}
	ul_timer_stop(&conn->liveness.tick);
	ul_timer_stop(&conn->end_timer);
	ul_timer_stop(&conn->lazy.pause_timer);
	ul_list_remove(&conn->credit_waiter);
	ul_list_remove(&conn->buf_waiter.link);
	ul_list_remove(&conn->xfer_waiter.link);
	redispatch_queued(conn);
	UL_LIST_FOREACH(node, &conn->xfers)
		if (O2IB_XFER_OF(node)->state == O2IB_XFER_MAPPING)
			o2ib_xfer_abort(O2IB_XFER_OF(node), conn->error);
	o2ib_evict(conn, true);
	ul_mapper_stop(conn->params.mapper);
	conn->calls.qp_status = conn->ended_idle ? 0 : conn->error;
	call_control(conn, &conn->calls.qp, o2ib_cm_conn_closed);
}

void
o2ib_conn_qp_destroyed(struct ul_call *call)
{
	struct o2ib_conn *conn = UL_CONTAINER(call, struct o2ib_conn, calls.qp);

	set_state(conn, O2IB_CONN_UNMAPPING);
	UL_LIST_FOREACH(node, &conn->xfers)
		o2ib_xfer_qp_destroyed(O2IB_XFER_OF(node));
	UL_LIST_FOREACH(node, &conn->queue.sent_bufs)
		ul_pool_put(o2ib_msgbuf_pool(conn), UL_CONTAINER(node, struct ul_msgbuf, link));
	o2ib_mark_dirty(conn);
}

void
o2ib_conn_advance_close(struct o2ib_conn *conn)
{
	if (conn->state == O2IB_CONN_CLOSING)
		continue_close(conn);
	if (conn->state == O2IB_CONN_CLOSED)
		detach_qp(conn);
	if (conn->state == O2IB_CONN_UNMAPPING && conn->mapped == 0) {
		set_state(conn, O2IB_CONN_ZOMBIE);
		if (!conn->ended_idle)
			ul_channel_lost(&conn->channel, conn->error);
		ul_list_move(&conn->ni_core->zombies, &conn->ni_core_link);
		call_control(conn, &conn->calls.release, o2ib_cm_conn_unmapped);
	}
	if (conn->state == O2IB_CONN_ZOMBIE && conn->rx_used + conn->own_used == 0) {
		set_state(conn, O2IB_CONN_FREED);
		ul_list_remove(&conn->ni_core_link);
		ul_list_remove(&conn->dirty);
		o2ib_xfer_pool_settle(&conn->ni_core->xfers);
		call_control(conn, &conn->calls.free, o2ib_cm_conn_freed);
	}
}

static void
evict_all(struct ul_list *conns)
{
	UL_LIST_FOREACH(node, conns) {
		struct o2ib_conn *conn = UL_CONTAINER(node, struct o2ib_conn, ni_core_link);

		if (!conn->lazy.evicting)
			o2ib_evict(conn, false);
	}
}

bool
o2ib_close_ni_core(struct ul_ni_core *base, bool force)
{
	struct o2ib_ni_core *ni_core = o2ib_ni_core_of(base);
	bool dispatch_closed = ul_dispatch_close(base, force);

	UL_LIST_FOREACH(node, &ni_core->conns) {
		struct o2ib_conn *conn = UL_CONTAINER(node, struct o2ib_conn, ni_core_link);

		if (force)
			o2ib_conn_fail(conn, ul_ni_core_close_status(base),
				       base->core->closing ? "the core is stopping"
							   : "its interface is removed");
		else if (ul_list_empty(&base->dispatch.pending))
			begin_close(conn, false);
		/* LNet can end a queued or unanswered request without telling the connection. */
		if (conn->state == O2IB_CONN_CLOSING)
			continue_close(conn);
	}
	/* Parked PUTs stay until the engine stops, since another core may still take them. */
	if (force && base->core->runtime->stopping) {
		evict_all(&ni_core->conns);
		evict_all(&ni_core->zombies);
	}
	return dispatch_closed && ul_list_empty(&ni_core->conns);
}
