/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The states of a transfer. A rendezvous PUT goes PUT_REQ, PUT_ACK with the sink's key, RDMA
 * WRITEs, PUT_DONE. A GET goes GET_REQ with the sink's key, RDMA WRITEs, GET_DONE. A transfer is
 * freed when both the exchange on the wire and LNet have finished with it.
 */
#include "link/o2ib/xfer.h"

#define TO(state) UL_STATE(O2IB_XFER_##state)
/* Where o2ib_xfer_finish() and o2ib_xfer_unmap() lead. */
#define FINISH (TO(IDLE) | TO(SEND_STATUS))
#define UNMAP (TO(UNMAPPING) | FINISH)

const uint32_t o2ib_xfer_transitions[] = {
	[O2IB_XFER_FREE] = TO(IDLE),
	[O2IB_XFER_IDLE] = TO(MAPPING) | TO(SEND_PUT_REQ) | TO(WAIT_RESERVED) | TO(SEND_ANSWER) |
			   TO(FREE) | FINISH,
	[O2IB_XFER_WAIT_RESERVED] = TO(SEND_PUT_REQ) | TO(IDLE),
	[O2IB_XFER_SEND_PUT_REQ] = TO(WAIT_PUT_ACK) | TO(IDLE),
	[O2IB_XFER_WAIT_PUT_ACK] = TO(MAPPING) | FINISH,
	[O2IB_XFER_SEND_ANSWER] = TO(IDLE),
	[O2IB_XFER_SEND_STATUS] = TO(IDLE),
	[O2IB_XFER_MAPPING] = TO(SEND_GET_REQ) | TO(SEND_PUT_ACK) | TO(SEND_WRITES) | UNMAP,
	[O2IB_XFER_SEND_GET_REQ] = TO(WAIT_DONE) | UNMAP,
	[O2IB_XFER_SEND_PUT_ACK] = TO(WAIT_DONE) | UNMAP,
	[O2IB_XFER_WAIT_DONE] = TO(SEND_INVALIDATE) | UNMAP,
	[O2IB_XFER_SEND_INVALIDATE] = TO(WAIT_INVALIDATE) | UNMAP,
	[O2IB_XFER_WAIT_INVALIDATE] = UNMAP,
	[O2IB_XFER_SEND_WRITES] = TO(WAIT_WRITES) | UNMAP,
	[O2IB_XFER_WAIT_WRITES] = UNMAP,
	[O2IB_XFER_UNMAPPING] = FINISH,
};

#define TO_LNET(state) UL_STATE(O2IB_LNET_##state)
#define VERDICT (TO_LNET(MOVING) | TO_LNET(ANSWER_DUE) | TO_LNET(DONE))

const uint32_t o2ib_lnet_transitions[] = {
	[O2IB_LNET_DONE] = TO_LNET(MATCHING) | VERDICT,
	[O2IB_LNET_MATCHING] = TO_LNET(PARKED) | VERDICT,
	[O2IB_LNET_PARKED] = VERDICT,
	[O2IB_LNET_MOVING] = TO_LNET(ABORTING) | TO_LNET(MOVED) | TO_LNET(DONE),
	[O2IB_LNET_ABORTING] = TO_LNET(MOVED) | TO_LNET(DONE),
	[O2IB_LNET_MOVED] = TO_LNET(ANSWER_DUE) | TO_LNET(DONE),
	[O2IB_LNET_ANSWER_DUE] = TO_LNET(DONE),
};

static void map_done(struct ul_map *map, int status);
static void timed_out(struct ul_timer *timer);

void
o2ib_xfer_init(struct o2ib_xfer *xfer, struct o2ib_ni_core *ni_core, void *room)
{
	xfer->rx.ni_core = &ni_core->base;
	xfer->rx.room = room;
	xfer->map.done = map_done;
	ul_list_init(&xfer->link);
	ul_timer_init(&xfer->timer, timed_out);
}

static UL_INLINE void
begin_xfer(struct o2ib_xfer *xfer, enum o2ib_xfer_kind kind)
{
	struct o2ib_conn *conn = xfer->conn;

	ul_list_append(&conn->xfers, &xfer->conn_link);
	o2ib_xfer_enter(xfer, O2IB_XFER_IDLE);
	xfer->kind = kind;
	xfer->status = 0;
	xfer->cookie = (uint64_t)++conn->ni_core->xfers.serial << 32 | xfer->item.index;
}

static void
free_xfer(struct o2ib_xfer *xfer)
{
	struct o2ib_conn *conn = xfer->conn;
	struct o2ib_ni_core *ni_core = conn->ni_core;

	if (o2ib_xfer_is_own(xfer)) {
		ni_core->senders -= --conn->own_used == 0;
		ni_core->credits++;
		o2ib_offer_net_credit(ni_core);
	} else {
		conn->rx_used--;
	}
	o2ib_xfer_set_lnet_state(xfer, O2IB_LNET_DONE);
	o2ib_xfer_enter(xfer, O2IB_XFER_FREE);
	ul_list_remove(&xfer->conn_link);
	ul_pool_put(ni_core->xfers.set, xfer);
	if (UL_UNLIKELY(ni_core->xfers.scarce))
		o2ib_xfer_pool_limit_batch(&ni_core->xfers);
	o2ib_mark_dirty(conn);
}

static bool
is_moving(const struct o2ib_xfer *xfer)
{
	return xfer->lnet_state == O2IB_LNET_MOVING || xfer->lnet_state == O2IB_LNET_ABORTING;
}

void
o2ib_xfer_next(struct o2ib_xfer *xfer)
{
	bool live = o2ib_is_live(xfer->conn);

	assert(!is_moving(xfer));
	ul_timer_stop(&xfer->timer);
	if (xfer->owed_msg != 0 && live) {
		o2ib_xfer_enter(xfer, O2IB_XFER_SEND_STATUS);
		return;
	}
	xfer->owed_msg = 0;
	o2ib_xfer_enter(xfer, O2IB_XFER_IDLE);
	if (xfer->lnet_state == O2IB_LNET_MOVED)
		return;
	if (xfer->lnet_state == O2IB_LNET_ANSWER_DUE && live) {
		o2ib_xfer_enter(xfer, O2IB_XFER_SEND_ANSWER);
		o2ib_xfer_set_lnet_state(xfer, O2IB_LNET_DONE);
	} else {
		free_xfer(xfer);
	}
}

/* Tell LNet the outcome, unless it has been told. That returns the buffer to the application. */
static void
return_buffer(struct o2ib_xfer *xfer, int status)
{
	if (!is_moving(xfer))
		return;
	if (!o2ib_xfer_is_own(xfer)) {
		o2ib_xfer_set_lnet_state(xfer, O2IB_LNET_MOVED);
		ul_lnet_moved(&xfer->rx, status);
		return;
	}
	o2ib_xfer_set_lnet_state(xfer, O2IB_LNET_DONE);
	if (status != 0) {
		ul_tx_failed(xfer->tx, status, xfer->left);
		return;
	}
	if (xfer->kind == O2IB_OWN_GET)
		ul_tx_answered(xfer->tx, 0, xfer->length);
	ul_tx_sent(&xfer->conn->channel, xfer->tx);
}

void
o2ib_xfer_finish(struct o2ib_xfer *xfer, int status)
{
	xfer->status = status;
	return_buffer(xfer, status);
	o2ib_xfer_next(xfer);
}

static void
keep_fault(struct o2ib_xfer *xfer, int status)
{
	if (status == -EBADMSG)
		*(o2ib_xfer_is_own(xfer) ? &xfer->tx->fault : &xfer->rx.fault) = xfer->map.fault;
}

static void
unmapped(struct o2ib_xfer *xfer, int status)
{
	xfer->conn->mapped--;
	xfer->conn->ended_at = o2ib_exec(xfer->conn)->now;
	xfer->conn->ended_cookie = xfer->cookie;
	keep_fault(xfer, status);
	o2ib_mark_dirty(xfer->conn);
	o2ib_xfer_finish(xfer, xfer->status != 0 ? xfer->status : status);
}

void
o2ib_xfer_unmap(struct o2ib_xfer *xfer)
{
	bool failed = xfer->status != 0;
	int rc = ul_map_release(&xfer->map, o2ib_xfer_is_sink(xfer) && !failed ? xfer->length : 0,
				failed);

	if (rc == -EINPROGRESS)
		o2ib_xfer_enter(xfer, O2IB_XFER_UNMAPPING);
	else
		unmapped(xfer, rc);
}

/* Return the reserved credit of a PUT_REQ or GET_REQ that will not be sent after all. */
static void
unreserve(struct o2ib_xfer *xfer)
{
	struct o2ib_conn *conn = xfer->conn;

	if (xfer->state == O2IB_XFER_SEND_PUT_REQ || xfer->kind == O2IB_OWN_GET) {
		conn->credits.reserved++;
		conn->own_unsent -= o2ib_xfer_is_own(xfer);
		o2ib_mark_queued(conn);
	}
}

static void
unmap_and_finish(struct o2ib_xfer *xfer, int status)
{
	xfer->status = status;
	if (xfer->state > O2IB_XFER_MAPPING)
		o2ib_xfer_unmap(xfer);
	else
		o2ib_xfer_finish(xfer, status);
}

/* A key that is already being made must be removed again before the buffer is returned. */
static void
stop_mapping(struct o2ib_xfer *xfer, int status)
{
	unreserve(xfer);
	if (ul_map_abort(&xfer->map) == 0) {
		o2ib_xfer_finish(xfer, status);
		return;
	}
	xfer->status = status;
	xfer->conn->mapped++;
	o2ib_xfer_enter(xfer, O2IB_XFER_UNMAPPING);
}

static void
mapped(struct o2ib_xfer *xfer, int status)
{
	if (status != 0) {
		keep_fault(xfer, status);
		unreserve(xfer);
		o2ib_xfer_finish(xfer, status);
		return;
	}
	xfer->conn->mapped++;
	if (xfer->kind == O2IB_OWN_GET)
		o2ib_xfer_enter(xfer, O2IB_XFER_SEND_GET_REQ);
	else if (xfer->kind == O2IB_PEER_PUT_REQ)
		o2ib_xfer_enter(xfer, O2IB_XFER_SEND_PUT_ACK);
	else
		o2ib_xfer_enter(xfer, O2IB_XFER_SEND_WRITES);
}

static void
map_done(struct ul_map *map, int status)
{
	struct o2ib_xfer *xfer = UL_CONTAINER(map, struct o2ib_xfer, map);

	if (xfer->state == O2IB_XFER_MAPPING)
		mapped(xfer, status);
	else
		unmapped(xfer, status);
}

static void
map_buffer(struct o2ib_xfer *xfer)
{
	struct o2ib_conn *conn = xfer->conn;
	int rc;

	o2ib_xfer_enter(xfer, O2IB_XFER_MAPPING);
	xfer->unwritten = xfer->length;
	if (o2ib_xfer_is_sink(xfer))
		rc = ul_map_acquire_sink(&xfer->map, conn->params.mapper, xfer->buf, xfer->offset,
					 xfer->length, conn->params.max_frags);
	else
		rc = ul_map_acquire_source(&xfer->map, conn->params.mapper, xfer->buf, xfer->offset,
					   xfer->length);
	if (rc != -EINPROGRESS)
		mapped(xfer, rc);
}

void
o2ib_xfer_request(struct o2ib_xfer *xfer)
{
	/* A source is mapped only after its PUT_ACK, since a PUT_REQ may stay parked for long. */
	if (xfer->kind == O2IB_OWN_GET)
		map_buffer(xfer);
	else
		o2ib_xfer_enter(xfer, O2IB_XFER_SEND_PUT_REQ);
}

void
o2ib_xfer_start(struct o2ib_xfer *xfer, struct o2ib_conn *conn, struct ul_tx *tx)
{
	xfer->conn = conn;
	begin_xfer(xfer, tx->hdr.type == UL_HDR_GET ? O2IB_OWN_GET : O2IB_OWN_PUT);
	conn->ni_core->senders += conn->own_used++ == 0;
	conn->own_unsent++;
	ul_list_remove(&tx->link);
	tx->carrier = xfer;
	xfer->tx = tx;
	xfer->left = UL_LEFT_NO;
	o2ib_xfer_set_lnet_state(xfer, O2IB_LNET_MOVING);
	xfer->buf = tx->buf;
	xfer->offset = tx->buf_offset;
	xfer->length = tx->hdr.length | tx->hdr.wanted;
	o2ib_start_timer(conn, &xfer->timer, o2ib_tunables(conn)->timeout);
	o2ib_xfer_request(xfer);
}

static void
start_move(struct o2ib_xfer *xfer)
{
	struct o2ib_conn *conn = xfer->conn;

	o2ib_xfer_set_lnet_state(xfer, O2IB_LNET_MOVING);
	xfer->buf = xfer->rx.buf;
	xfer->offset = xfer->rx.offset;
	xfer->length = xfer->rx.length;
	if (ul_hdr_is_numbered(&xfer->rx.hdr))
		ul_monitor_start(&conn->channel);
	if (!o2ib_is_live(conn)) {
		o2ib_xfer_finish(xfer, conn->error);
	} else if (xfer->kind == O2IB_PEER_IMMEDIATE &&
		   xfer->length <= o2ib_eager_limit(conn, &xfer->rx.hdr)) {
		o2ib_xfer_enter(xfer, O2IB_XFER_SEND_ANSWER);
	} else if (xfer->length == 0) {
		o2ib_xfer_finish(xfer, 0);
	} else {
		o2ib_start_timer(conn, &xfer->timer, o2ib_tunables(conn)->timeout);
		if (xfer->kind == O2IB_PEER_IMMEDIATE)
			o2ib_xfer_enter(xfer, O2IB_XFER_WAIT_RESERVED);
		else
			map_buffer(xfer);
	}
}

/* LNet has finished with the peer's message. */
static void
lnet_done(struct o2ib_xfer *xfer)
{
	struct ul_rx *rx = &xfer->rx;
	/* A GET_DONE, or the PUT_NAK of an unmatched PUT, replaces LNet's answer. */
	bool replaced = xfer->kind == O2IB_PEER_GET_REQ ||
			(!rx->matched && xfer->owed_msg != 0 && rx->status != 0);

	if (!rx->matched)
		xfer->status = rx->status;
	o2ib_xfer_set_lnet_state(xfer, rx->answer_due && !replaced ? O2IB_LNET_ANSWER_DUE
								   : O2IB_LNET_DONE);
	if (xfer->state == O2IB_XFER_IDLE)
		o2ib_xfer_next(xfer);
}

void
o2ib_xfer_resume(struct ul_rx *rx, enum ul_verdict verdict)
{
	struct o2ib_xfer *xfer = UL_CONTAINER(rx, struct o2ib_xfer, rx);

	if (xfer->lnet_state == O2IB_LNET_MATCHING || xfer->lnet_state == O2IB_LNET_PARKED) {
		if (xfer->lnet_state == O2IB_LNET_PARKED)
			o2ib_unpark(xfer);
		if (rx->in_transit)
			o2ib_count_transit(xfer, -1);
		xfer->conn->deferred--;
		o2ib_mark_dirty(xfer->conn); /* to return any credits that were withheld */
	}
	if (verdict == UL_RX_MOVE)
		start_move(xfer);
	else
		lnet_done(xfer);
}

void
o2ib_xfer_arrived(struct o2ib_xfer *xfer, enum o2ib_xfer_kind kind, enum ul_verdict verdict)
{
	struct o2ib_conn *conn = xfer->conn;
	struct o2ib_xfer_pool *pool = &conn->ni_core->xfers;
	struct ul_rx *rx = &xfer->rx;

	assert(xfer == pool->next);
	pool->next = ul_pool_get(pool->set);
	if (UL_UNLIKELY(pool->next == NULL))
		pool->next = o2ib_xfer_pool_take_reserved(conn->ni_core);
	begin_xfer(xfer, kind);
	conn->rx_used++;
	if (UL_UNLIKELY(verdict == UL_RX_LATER) && rx->in_transit)
		o2ib_count_transit(xfer, 1);
	if (o2ib_backlog(conn) >= O2IB_ANSWER_BACKLOG) {
		conn->direct_below = 0;
		o2ib_mark_queued(conn);
	}
	if (verdict != UL_RX_LATER) {
		o2ib_xfer_resume(rx, verdict);
		return;
	}
	o2ib_xfer_set_lnet_state(xfer, O2IB_LNET_MATCHING);
	conn->deferred++;
	ul_lnet_defer(rx);
}

void
o2ib_xfer_accepted(struct o2ib_xfer *xfer, uint32_t length)
{
	xfer->owed_msg = O2IB_PUT_DONE;
	xfer->length = length;
	o2ib_mark_queued(xfer->conn);
	if (!is_moving(xfer)) {
		o2ib_xfer_finish(xfer, -ECANCELED);
	} else if (length == 0) {
		o2ib_xfer_finish(xfer, 0);
	} else {
		o2ib_start_timer(xfer->conn, &xfer->timer, o2ib_tunables(xfer->conn)->timeout);
		map_buffer(xfer);
	}
}

void
o2ib_xfer_refused(struct o2ib_xfer *xfer, int32_t status)
{
	struct o2ib_conn *conn = xfer->conn;
	struct ul_tx *tx = xfer->tx;

	o2ib_mark_queued(conn);
	xfer->left = UL_LEFT_YES;
	if (status == -EAGAIN && conn->params.is_ulnet && o2ib_xfer_is_own(xfer) &&
	    is_moving(xfer)) {
		/* The peer has paused the portal: queue the PUT to be sent after the pause. */
		o2ib_xfer_set_lnet_state(xfer, O2IB_LNET_DONE);
		tx->carrier = NULL;
		ul_list_prepend(&conn->queue.rendezvous, &tx->link);
		if (conn->state != O2IB_CONN_OPEN)
			ul_dispatch_again(&conn->ni_core->base, &conn->queue.rendezvous);
	}
	o2ib_xfer_finish(xfer, o2ib_remote_status(UL_MIN(status, 0)));
}

void
o2ib_xfer_written(struct o2ib_xfer *xfer, int status)
{
	xfer->status = status;
	xfer->left = UL_LEFT_YES;
	o2ib_mark_queued(xfer->conn);
	if (ul_map_is_bound(&xfer->map))
		o2ib_xfer_enter(xfer, O2IB_XFER_SEND_INVALIDATE);
	else
		o2ib_xfer_unmap(xfer);
}

void
o2ib_xfer_abort(struct o2ib_xfer *xfer, int status)
{
	if (xfer->lnet_state != O2IB_LNET_MOVING)
		return;
	switch (xfer->state) {
	case O2IB_XFER_MAPPING:
		stop_mapping(xfer, status);
		break;
	case O2IB_XFER_WAIT_RESERVED:
	case O2IB_XFER_SEND_PUT_REQ:
	case O2IB_XFER_SEND_GET_REQ:
	case O2IB_XFER_SEND_ANSWER:
	case O2IB_XFER_SEND_PUT_ACK:
		unreserve(xfer);
		unmap_and_finish(xfer, status);
		break;
	case O2IB_XFER_WAIT_PUT_ACK:
		/*
		 * The transfer still awaits PUT_ACK or PUT_NAK. Ask a ulnet peer to send its
		 * PUT_NAK now, or a parked PUT_REQ could keep the transfer for ever.
		 */
		if (o2ib_xfer_is_own(xfer) && xfer->conn->params.is_ulnet) {
			xfer->conn->ctrl.withdrawn |= o2ib_cookie_bit(xfer->cookie);
			xfer->conn->ctrl_due = true;
			o2ib_mark_queued(xfer->conn);
		}
		return_buffer(xfer, status);
		break;
	default:
		/* The peer or the device may still use the buffer, so the transfer must go on. */
		o2ib_xfer_set_lnet_state(xfer, O2IB_LNET_ABORTING);
		o2ib_start_timer(xfer->conn, &xfer->timer, UL_ABORT_GRACE_MS);
		break;
	}
}

/*
 * Whether @xfer has a routed message, and an older transfer has ended within timeout. A router
 * drops nothing for a node that is slow but alive, so such a transfer just waits its turn.
 */
static bool
waits_its_turn(const struct o2ib_xfer *xfer)
{
	const struct o2ib_conn *conn = xfer->conn;

	return ul_hdr_is_routed(o2ib_xfer_is_own(xfer) ? &xfer->tx->hdr : &xfer->rx.hdr) &&
	       (int64_t)(conn->ended_cookie - xfer->cookie) < 0 &&
	       o2ib_exec(conn)->now < conn->ended_at + o2ib_tunables(conn)->timeout * UL_MS;
}

static void
timed_out(struct ul_timer *timer)
{
	struct o2ib_xfer *xfer = UL_CONTAINER(timer, struct o2ib_xfer, timer);
	struct o2ib_conn *conn = xfer->conn;

	if (xfer->state == O2IB_XFER_UNMAPPING || !o2ib_is_live(conn))
		return;
	/* A ulnet peer may park a PUT_REQ for any time; keepalives show that the peer lives. */
	if (xfer->state == O2IB_XFER_WAIT_PUT_ACK && o2ib_xfer_is_own(xfer) &&
	    conn->params.is_ulnet)
		return;
	if (xfer->lnet_state == O2IB_LNET_PARKED) {
		ul_lnet_evict(&xfer->rx);
	} else if (xfer->lnet_state == O2IB_LNET_MOVING && waits_its_turn(xfer)) {
		o2ib_start_timer(conn, timer, o2ib_tunables(conn)->timeout);
	} else if (xfer->state == O2IB_XFER_MAPPING || xfer->state == O2IB_XFER_WAIT_RESERVED) {
		o2ib_xfer_abort(xfer, -ETIMEDOUT);
	} else if (xfer->lnet_state == O2IB_LNET_ABORTING) {
		o2ib_conn_fail(conn, -ECONNABORTED, "a cancelled or expired transfer did not end");
	} else {
		O2IB_COUNT(conn, conn_timeouts);
		o2ib_conn_fail(conn, -ETIMEDOUT, "a transfer stalled for longer than timeout");
	}
}

void
o2ib_xfer_qp_destroyed(struct o2ib_xfer *xfer)
{
	/* Once the peer's DONE has arrived, the loss of the connection changes no outcome. */
	if (xfer->state == O2IB_XFER_SEND_INVALIDATE || xfer->state == O2IB_XFER_WAIT_INVALIDATE)
		o2ib_xfer_unmap(xfer);
	else if (xfer->state > O2IB_XFER_IDLE && xfer->state != O2IB_XFER_UNMAPPING)
		unmap_and_finish(xfer, xfer->conn->error);
}
