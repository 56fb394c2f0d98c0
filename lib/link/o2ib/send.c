/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sending on a connection: credits, queues, and the order in which messages leave. A small request
 * is posted at once if nothing is ahead of it. Every other message is queued, and the next flush
 * posts what the credits and the send queue allow, and rings the doorbell.
 */
#include "link/o2ib/post.h"

static bool
needs_rendezvous(const struct o2ib_conn *conn, const struct ul_tx *tx)
{
	uint32_t limit = o2ib_eager_limit(conn, &tx->hdr);

	/* A routed GET is never a GET_REQ: its REPLY is a message of its own on each hop. */
	if (tx->hdr.type == UL_HDR_PUT || ul_hdr_is_routed(&tx->hdr))
		return tx->hdr.length > limit;
	/*
	 * A kernel loses the end of an answer to GET_REQ that is shorter than the sink, so a kernel
	 * is sent a GET_REQ only if the caller promises that the source fills the sink.
	 */
	return tx->hdr.wanted > limit && (conn->params.is_ulnet || (tx->flags & ULNET_GET_FILLS));
}

static UL_NOINLINE void
enqueue(struct o2ib_conn *conn, struct ul_tx *tx)
{
	if (needs_rendezvous(conn, tx)) {
		ul_list_append(&conn->queue.rendezvous, &tx->link);
	} else {
		ul_list_append(&conn->queue.immediate, &tx->link);
		conn->direct_below = 0;
	}
	o2ib_mark_queued(conn);
}

static UL_INLINE bool
can_go_direct(const struct o2ib_conn *conn, uint32_t length)
{
	return length < conn->direct_below && conn->credits.send != 0 && conn->qp->slot != NULL;
}

/* With a constant @compact, the compiler keeps @hdr in registers. */
static UL_INLINE void
go_direct(struct o2ib_conn *conn, const struct ul_hdr *hdr, const struct ulnet_buf *buf,
	  bool compact)
{
	uint32_t length = hdr->length;
	uint8_t *at;

	o2ib_spend_credit(conn, hdr);
	o2ib_mark_dirty(conn);
	at = compact ? o2ib_begin_compact(conn->qp->slot, O2IB_IMMEDIATE,
					  (uint8_t)conn->credits.owed, hdr)
		     : o2ib_post_begin(conn, conn->qp->slot, O2IB_IMMEDIATE, hdr);
	if (length != 0)
		o2ib_fill_slot(conn->qp, at, (const char *)buf->addr + buf->offset, length);
	if (compact)
		o2ib_post_finished(conn, O2IB_COMPACT_PREFIX_SIZE + length, 0);
	else
		o2ib_post_slot(conn, at + length, 0);
}

static bool
is_untellable(const struct o2ib_conn *conn, const struct ul_hdr *hdr)
{
	return UL_UNLIKELY(hdr->status != 0) && !conn->params.format.statuses;
}

bool
o2ib_send_routed_now(struct ul_channel *channel, const struct ul_hdr *hdr, const void *payload)
{
	struct o2ib_conn *conn = UL_CONTAINER(channel, struct o2ib_conn, channel);
	const struct o2ib_format *format = &conn->params.format;
	uint32_t length = hdr->length;
	uint8_t *at;

	if (is_untellable(conn, hdr))
		return true;
	if (UL_UNLIKELY(!can_go_direct(conn, length + O2IB_COMPACT_ROUTED_SIZE) ||
			!ul_channel_carries(channel, hdr)))
		return false;
	o2ib_spend_credit(conn, hdr);
	o2ib_mark_dirty(conn);
	at = format->compact ? o2ib_begin_compact_routed(format, conn->qp->slot, O2IB_IMMEDIATE,
							 (uint8_t)conn->credits.owed, hdr)
			     : o2ib_begin_full(format, conn->qp->slot, O2IB_IMMEDIATE,
					       (uint8_t)conn->credits.owed, hdr);
	if (length != 0)
		o2ib_fill_slot(conn->qp, at, payload, length);
	o2ib_post_slot(conn, at + length, 0);
	return true;
}

static UL_NOINLINE bool
send_routed(struct o2ib_conn *conn, struct ul_tx *tx)
{
	if (is_untellable(conn, &tx->hdr) ||
	    (ul_buf_is_plain(tx->buf) &&
	     o2ib_send_routed_now(&conn->channel, &tx->hdr, ul_tx_payload(tx))))
		return true;
	if (!ul_channel_carries(&conn->channel, &tx->hdr))
		return ul_channel_decline(&conn->channel, tx);
	enqueue(conn, tx);
	return false;
}

bool
o2ib_send(struct ul_channel *channel, struct ul_tx *tx)
{
	struct o2ib_conn *conn = UL_CONTAINER(channel, struct o2ib_conn, channel);
	const struct ul_hdr *hdr = &tx->hdr;

	if (UL_UNLIKELY(ul_hdr_is_routed(hdr)))
		return send_routed(conn, tx);
	if (UL_UNLIKELY(!can_go_direct(conn, hdr->length | hdr->wanted) ||
			!ul_buf_is_plain(tx->buf))) {
		enqueue(conn, tx);
		return false;
	}
	go_direct(conn, hdr, tx->buf, conn->params.format.compact);
	return true;
}

bool
o2ib_put_now(struct ul_channel *channel, const struct ulnet_op *args)
{
	struct o2ib_conn *conn = UL_CONTAINER(channel, struct o2ib_conn, channel);

	if (UL_UNLIKELY(!conn->params.format.compact || !can_go_direct(conn, args->buf.length)))
		return false;
	go_direct(conn,
		  &(const struct ul_hdr){
			  .stamp = UL_NO_HANDLE,
			  .handle = UL_NO_HANDLE,
			  .match_bits = args->match_bits,
			  .header_data = args->header_data,
			  .offset = args->offset,
			  .length = args->buf.length,
			  .portal = args->portal,
			  .type = UL_HDR_PUT,
		  },
		  &args->buf, true);
	return true;
}

static bool
may_request(const struct o2ib_conn *conn)
{
	return o2ib_backlog(conn) < O2IB_ANSWER_BACKLOG;
}

/* The first request on @queue that may leave. PUTs to paused portals are set aside. */
static struct ul_tx *
next_request(struct o2ib_conn *conn, struct ul_list *queue)
{
	while (!ul_list_empty(queue) && may_request(conn)) {
		struct ul_tx *tx = UL_CONTAINER(queue->next, struct ul_tx, link);

		if (tx->hdr.type != UL_HDR_PUT || !(conn->peer_ctrl.paused >> tx->hdr.portal & 1))
			return tx;
		ul_list_move(&conn->queue.paused, &tx->link);
	}
	return NULL;
}

static bool
may_take_net_credit(struct o2ib_conn *conn)
{
	struct o2ib_ni_core *ni_core = conn->ni_core;

	/*
	 * Stalled peers may hold all the net's credits. So a connection may overdraw them for its
	 * first few rendezvous, and for as many more as make up its equal share.
	 */
	if (ni_core->credits > 0 ||
	    (conn->own_used + 1) * ni_core->senders <= ni_core->credit_total ||
	    conn->own_used <= (conn->params.is_ulnet ? O2IB_PARKED_REQUESTS : 0))
		return true;
	if (ul_list_empty(&conn->credit_waiter)) {
		ul_list_append(&ni_core->credit_waiters, &conn->credit_waiter);
		O2IB_COUNT(conn, net_credit_waits);
	}
	return false;
}

/* Start rendezvous, REPLYs first. Each takes a reserved credit: a receive for the peer's answer. */
static void
start_rendezvous(struct o2ib_conn *conn)
{
	struct ul_pool_set *pool = conn->ni_core->xfers.set;

	while (conn->credits.reserved != 0 && !ul_list_empty(&conn->queue.needs_reserved)) {
		conn->credits.reserved--;
		o2ib_xfer_request(
			UL_CONTAINER(conn->queue.needs_reserved.next, struct o2ib_xfer, link));
	}
	while (conn->credits.reserved != 0 && conn->own_used < conn->params.own_limit) {
		struct ul_tx *tx = next_request(conn, &conn->queue.rendezvous);
		struct o2ib_xfer *xfer;

		if (tx == NULL || !may_take_net_credit(conn))
			break;
		xfer = ul_pool_get(pool);
		if (UL_UNLIKELY(xfer == NULL)) {
			if (ul_list_empty(&conn->xfer_waiter.link))
				ul_pool_wait(pool, &conn->xfer_waiter, false);
			break;
		}
		conn->ni_core->credits--;
		conn->credits.reserved--;
		o2ib_xfer_start(xfer, conn, tx);
	}
	/*
	 * If this connection was woken for a credit that it no longer needs, wake the next waiter.
	 */
	o2ib_offer_net_credit(conn->ni_core);
}

static bool
post_first(struct ul_list *xfers)
{
	return !ul_list_empty(xfers) &&
	       o2ib_post_xfer(UL_CONTAINER(xfers->next, struct o2ib_xfer, link));
}

static bool
post_next_immediate(struct o2ib_conn *conn)
{
	struct ul_tx *tx = next_request(conn, &conn->queue.immediate);

	return tx != NULL && o2ib_post_immediate(conn, tx);
}

/* Post one message that costs a credit. The two queues take turns, so that neither starves. */
static bool
post_with_credit(struct o2ib_conn *conn)
{
	conn->queue.immediate_turn = !conn->queue.immediate_turn;
	if (conn->queue.immediate_turn)
		return post_next_immediate(conn) || post_first(&conn->queue.needs_credit);
	return post_first(&conn->queue.needs_credit) || post_next_immediate(conn);
}

/*
 * Whether to keep the peer's credits back. That stops a peer that does not take our answers.
 * Withholding also stops a peer whose PUTs queue up at another core: those PUTs could all return
 * unmatched and be parked before a pause has been sent.
 */
static UL_COLD bool
withholds(const struct o2ib_conn *conn)
{
	return conn->rx_used >= conn->params.rx_hold ||
	       (conn->deferred >= conn->params.deferred_hold &&
		conn->deferred != conn->lazy.parked);
}

static void
owe_earned(struct o2ib_conn *conn)
{
	struct o2ib_credits *credits = &conn->credits;

	if (UL_LIKELY(conn->rx_used < credits->withhold_from)) {
		credits->owed += credits->earned;
		credits->earned = 0;
	} else if (credits->earned > credits->held && !withholds(conn)) {
		credits->owed += credits->earned - credits->held;
		credits->earned = credits->held;
	}
}

static UL_NOINLINE void
drain_queues(struct o2ib_conn *conn)
{
	bool backed_up;

	/* The control message that pauses a portal must precede the PUT_NAKs that it explains. */
	if (conn->ctrl_due && conn->qp->slot != NULL)
		o2ib_post_noop(conn);
	while (conn->qp->slot != NULL && post_first(&conn->queue.needs_slot))
		;
	owe_earned(conn);
	start_rendezvous(conn);
	while (conn->credits.send != 0 && conn->qp->slot != NULL && post_with_credit(conn))
		;
	backed_up =
		!ul_list_empty(&conn->queue.immediate) || !ul_list_empty(&conn->queue.needs_credit);
	if (backed_up && conn->credits.send == 0)
		O2IB_COUNT(conn, credit_waits);
	conn->queued = backed_up || conn->ctrl_due || !ul_list_empty(&conn->queue.needs_slot) ||
		       !ul_list_empty(&conn->queue.rendezvous) ||
		       !ul_list_empty(&conn->queue.needs_reserved) || !may_request(conn);
	conn->direct_below = 0;
	if (!backed_up && may_request(conn) && conn->peer_ctrl.paused == 0)
		conn->direct_below =
			1 + UL_MIN(conn->max_eager,
				   conn->params.slot_size -
					   o2ib_prefix_size(&conn->params.format, true));
}

static void
flush_conn(struct o2ib_conn *conn)
{
	struct ul_qp *qp = conn->qp;

	owe_earned(conn);
	if (conn->queued)
		drain_queues(conn);
	if ((conn->credits.owed >= conn->credits.hiw || conn->noop_due) && qp->slot != NULL)
		o2ib_post_noop(conn);
	if (conn->doorbell_seq != conn->tx_seq || conn->doorbell_due) {
		conn->doorbell_seq = conn->tx_seq;
		conn->doorbell_due = false;
		O2IB_COUNT(conn, doorbells);
		qp->ops->doorbell(qp);
	}
}

unsigned
o2ib_flush(struct ul_poller *poller)
{
	struct o2ib_ni_core *ni_core = o2ib_ni_core_of(ul_ni_core_of(poller));
	unsigned count = 0;

	if (UL_UNLIKELY(!ul_list_empty(&ni_core->base.dispatch.pending)))
		ul_dispatch_pending(&ni_core->base);
	for (; !ul_list_empty(&ni_core->dirty); count++) {
		struct o2ib_conn *conn = UL_CONTAINER(ni_core->dirty.next, struct o2ib_conn, dirty);

		ul_list_remove(&conn->dirty);
		if (UL_LIKELY(o2ib_is_live(conn)))
			flush_conn(conn);
		if (UL_UNLIKELY(conn->state != O2IB_CONN_OPEN))
			o2ib_conn_advance_close(conn);
	}
	return count;
}
