/* SPDX-License-Identifier: BSD-3-Clause */
/* Polling completion queues, and checking what arrives against the connection's state. */
#include "link/o2ib/xfer.h"

/* The transfer that @cookie names, or NULL unless that transfer is in @state. */
static struct o2ib_xfer *
find_xfer(const struct o2ib_conn *conn, uint64_t cookie, enum o2ib_xfer_state state)
{
	struct o2ib_xfer *xfer = ul_pool_at(conn->ni_core->xfers.set, (uint32_t)cookie);

	if (xfer == NULL || xfer->conn != conn)
		return NULL;
	return xfer->cookie == cookie && xfer->state == state ? xfer : NULL;
}

/* The free transfer into which a message is decoded. */
static UL_INLINE struct o2ib_xfer *
next_xfer(const struct o2ib_conn *conn)
{
	return conn->ni_core->xfers.next;
}

/* Copy the peer's sink out of the receive buffer, and return the sum of its fragments' lengths. */
static UL_INLINE uint64_t
copy_sink(struct o2ib_xfer *xfer, const struct o2ib_msg *msg)
{
	uint8_t *rest = (uint8_t *)xfer->rx.room + UL_GET_ROOM;
	size_t rest_size = (size_t)(msg->frag_count - 1) * O2IB_FRAG_SIZE;
	uint64_t total;

	static_assert(UL_GET_ROOM + O2IB_MAX_FRAGS * O2IB_FRAG_SIZE <= O2IB_MAX_EAGER, "it fits");
	xfer->rkey = msg->rkey;
	xfer->big_endian = msg->big_endian;
	xfer->frag.length = ul_get32_as(msg->data, msg->big_endian);
	xfer->frag.addr = ul_get64_as(msg->data + 4, msg->big_endian);
	xfer->next_frag = rest;
	ul_copy(rest, msg->data + O2IB_FRAG_SIZE, rest_size);
	UL_FIELDS_READ();
	total = xfer->frag.length;
	for (size_t at = 0; at < rest_size; at += O2IB_FRAG_SIZE)
		total += ul_get32_as(rest + at, msg->big_endian);
	return total;
}

/*
 * Pass LNet the message whose header is in @xfer. A PUT that matches at once and wants no ACK
 * ends here, and the transfer stays free.
 */
static UL_INLINE void
deliver(struct o2ib_conn *conn, struct o2ib_xfer *xfer, enum o2ib_xfer_kind kind,
	const void *payload, bool routed)
{
	struct ul_rx *rx = &xfer->rx;
	enum ul_verdict verdict;

	xfer->conn = conn;
	rx->from = conn->params.format.peer;
	rx->takes_failures = conn->params.format.statuses;
	rx->peer_core = conn->channel.peer_core;
	rx->payload = payload;
	verdict = UL_UNLIKELY(routed) ? ul_lnet_receive_routed(rx, &conn->channel)
				      : ul_lnet_receive(rx);
	if (verdict != UL_RX_DONE || rx->answer_due || kind != O2IB_PEER_IMMEDIATE)
		o2ib_xfer_arrived(xfer, kind, verdict);
}

static UL_INLINE const char *
on_request(struct o2ib_conn *conn, const struct o2ib_msg *msg)
{
	struct o2ib_xfer *xfer = next_xfer(conn);
	struct ul_hdr *hdr = &xfer->rx.hdr;

	if (conn->credits.granted == 0)
		return "a message for which it had no credit";
	conn->credits.granted--;
	ul_channel_heard(&conn->channel, &conn->ni_core->base.dispatch);
	hdr->status = o2ib_remote_status(hdr->status);
	if (msg->type == O2IB_IMMEDIATE) {
		if (hdr->length > conn->params.max_received)
			return "a longer message than agreed";
		conn->credits.earned++;
		deliver(conn, xfer, O2IB_PEER_IMMEDIATE, msg->data, ul_hdr_is_routed(hdr));
		return NULL;
	}
	if (msg->type == O2IB_GET_REQ) {
		if (msg->frag_count > conn->params.max_frags)
			return "more fragments than agreed";
		if (copy_sink(xfer, msg) < hdr->wanted)
			return "a sink smaller than its GET";
		conn->credits.earned++;
	}
	/* A PUT_REQ's credit is not earned until its PUT_DONE or PUT_NAK. */
	xfer->owed_msg = msg->type == O2IB_GET_REQ ? O2IB_GET_DONE : O2IB_PUT_NAK;
	xfer->peer_cookie = msg->cookie;
	deliver(conn, xfer, msg->type == O2IB_GET_REQ ? O2IB_PEER_GET_REQ : O2IB_PEER_PUT_REQ, NULL,
		ul_hdr_is_routed(hdr));
	return NULL;
}

static UL_INLINE const char *
on_put_ack_or_nak(struct o2ib_conn *conn, const struct o2ib_msg *msg)
{
	struct o2ib_xfer *xfer = find_xfer(conn, msg->cookie, O2IB_XFER_WAIT_PUT_ACK);
	uint64_t total;

	if (xfer == NULL)
		return "an unknown cookie";
	if (msg->type == O2IB_PUT_NAK) {
		conn->credits.reserved++;
		o2ib_xfer_refused(xfer, msg->status);
		return NULL;
	}
	if (msg->frag_count > conn->params.max_frags)
		return "more fragments than agreed";
	total = copy_sink(xfer, msg);
	if (total > xfer->length)
		return "a sink larger than the PUT";
	conn->credits.reserved++;
	xfer->peer_cookie = msg->sink_cookie;
	o2ib_xfer_accepted(xfer, (uint32_t)total);
	return NULL;
}

static UL_INLINE const char *
on_done(struct o2ib_conn *conn, const struct o2ib_msg *msg)
{
	struct o2ib_xfer *xfer = find_xfer(conn, msg->cookie, O2IB_XFER_WAIT_DONE);
	bool get = msg->type == O2IB_GET_DONE;

	if (xfer == NULL || xfer->kind != (get ? O2IB_OWN_GET : O2IB_PEER_PUT_REQ))
		return "an unknown cookie";
	if (msg->status >= 0) {
		if (get ? (uint32_t)msg->status > xfer->length
			: (uint32_t)msg->status != xfer->length)
			return "a byte count that does not fit the sink";
		xfer->length = (uint32_t)msg->status;
	}
	if (get && msg->status >= 0) {
		/* A GET_DONE takes the place of a REPLY, and is counted as one. */
		O2IB_COUNT(conn, recv_count);
		ul_count(&conn->ni_core->base.counters.recv_length, msg->status);
	}
	if (get)
		conn->credits.reserved++;
	else
		conn->credits.earned++;
	o2ib_xfer_written(xfer, o2ib_remote_status(UL_MIN(msg->status, 0)));
	return NULL;
}

static UL_INLINE const char *
dispatch(struct o2ib_conn *conn, const struct o2ib_msg *msg)
{
	if (conn->credits.send + msg->credits > conn->params.depth)
		return "more credits than it was owed";
	conn->credits.send += msg->credits;
	switch (msg->type) {
	case O2IB_NOOP:
		if (msg->has_ctrl && conn->params.is_ulnet)
			o2ib_conn_ctrl_received(conn, &msg->ctrl);
		return NULL;
	case O2IB_PUT_ACK:
	case O2IB_PUT_NAK:
		return on_put_ack_or_nak(conn, msg);
	case O2IB_PUT_DONE:
	case O2IB_GET_DONE:
		return on_done(conn, msg);
	default:
		return on_request(conn, msg);
	}
}

static UL_NOINLINE const char *
receive_full(struct o2ib_conn *conn, const struct ul_wc *wc)
{
	struct o2ib_msg msg;
	const char *problem = o2ib_decode(&conn->params.format, wc->data, wc->length, &msg,
					  &next_xfer(conn)->rx.hdr);

	return problem != NULL ? problem : dispatch(conn, &msg);
}

static UL_INLINE const char *
receive_compact(struct o2ib_conn *conn, const struct ul_wc *wc)
{
	struct o2ib_msg msg = {0};
	const char *problem = o2ib_decode_compact(&conn->params.format, wc->data, wc->length, &msg,
						  &next_xfer(conn)->rx.hdr);

	return problem != NULL ? problem : dispatch(conn, &msg);
}

static UL_NOINLINE void
receive_any(struct o2ib_conn *conn, const struct ul_wc *wc)
{
	const char *problem = "a gap or a repeat in its sequence numbers";

	if (UL_LIKELY(wc->imm == conn->rx_seq) || !conn->params.numbered)
		problem = conn->params.format.compact ? receive_compact(conn, wc)
						      : receive_full(conn, wc);
	if (UL_UNLIKELY(problem != NULL))
		o2ib_conn_violated(conn, problem);
}

/* A valid, compact, immediate PUT that LNet's short cut has not taken. */
static UL_NOINLINE void
receive_put(struct o2ib_conn *conn, const uint8_t *wire, uint64_t head)
{
	struct o2ib_xfer *xfer = next_xfer(conn);

	o2ib_compact_lnet_decode(&conn->params.format, wire, head, &xfer->rx.hdr);
	deliver(conn, xfer, O2IB_PEER_IMMEDIATE, wire + O2IB_COMPACT_PREFIX_SIZE, false);
}

/* Account for an immediate message on a fast path. @send is our credits with those it returns. */
static UL_INLINE void
count_immediate(struct o2ib_conn *conn, uint32_t send)
{
	struct o2ib_credits *credits = &conn->credits;

	credits->send = send;
	credits->granted--;
	/* Otherwise a flush would have nothing to do, as the next message can return the credit. */
	if (++credits->earned + credits->owed >= credits->hiw || conn->queued)
		o2ib_mark_dirty(conn);
	ul_channel_heard(&conn->channel, &conn->ni_core->base.dispatch);
}

/* The fast path for a compact, immediate, routed message. False, having done nothing, if invalid.
 */
static UL_NOINLINE bool
receive_routed(struct o2ib_conn *conn, const struct ul_wc *wc, uint64_t head)
{
	const uint32_t prefix = O2IB_COMPACT_PREFIX_SIZE + O2IB_COMPACT_ROUTED_SIZE;
	uint32_t send = conn->credits.send + (uint8_t)(head >> 8), length = (uint32_t)(head >> 32);
	struct o2ib_xfer *xfer = next_xfer(conn);
	struct ul_hdr *hdr = &xfer->rx.hdr;

	if (conn->rx_seq != wc->imm || length > conn->params.max_received ||
	    prefix + length > wc->length || send > conn->params.depth ||
	    conn->credits.granted == 0 || o2ib_compact_routed_decode(wc->data, head, hdr) != NULL ||
	    ul_hdr_check(hdr) != NULL || hdr->status != 0)
		return false;
	count_immediate(conn, send);
	deliver(conn, xfer, O2IB_PEER_IMMEDIATE, (const uint8_t *)wc->data + prefix, true);
	return true;
}

/* The fast path is for a valid, compact, immediate PUT. receive_any() decodes all else afresh. */
static UL_INLINE void
receive(struct o2ib_conn *conn, const struct ul_wc *wc)
{
	struct o2ib_credits *credits = &conn->credits;
	const uint8_t *wire = wc->data;
	uint64_t head = ul_get64(wire);
	uint32_t send, length;

	UL_FIELDS_READ();
	send = credits->send + (uint8_t)(head >> 8);
	length = (uint32_t)(head >> 32);
	if (++conn->rx_seq != wc->imm || !conn->params.format.compact ||
	    (head & 0xff00ff) != (UL_HDR_PUT << 16 | O2IB_IMMEDIATE) ||
	    length > conn->params.max_received || O2IB_COMPACT_PREFIX_SIZE + length > wc->length ||
	    send > conn->params.depth || credits->granted == 0) {
		if ((head & 0x8000ff) == (O2IB_COMPACT_ROUTED << 16 | O2IB_IMMEDIATE) &&
		    conn->params.format.compact && receive_routed(conn, wc, head))
			return;
		receive_any(conn, wc);
		o2ib_mark_dirty(conn);
		return;
	}
	count_immediate(conn, send);
	if (ul_get64(wire + 8) != UL_NO_HANDLE ||
	    !ul_lnet_receive_now(&conn->channel, ul_get64(wire + 16), ul_get64(wire + 24),
				 (uint64_t)length << 32 | ul_get32(wire + 32),
				 (uint8_t)(head >> 24), wire + O2IB_COMPACT_PREFIX_SIZE))
		receive_put(conn, wire, head);
}

/* Send completions have come: release the message buffers and transfers that awaited them. */
static void
completed(struct o2ib_conn *conn)
{
	uint32_t done = conn->qp->completed;

	UL_LIST_FOREACH(node, &conn->queue.sent_bufs) {
		struct ul_msgbuf *buf = UL_CONTAINER(node, struct ul_msgbuf, link);

		if (!ul_reached(done, buf->busy_until))
			break;
		ul_list_remove(node);
		conn->bufs_held--;
		ul_pool_put(o2ib_msgbuf_pool(conn), buf);
	}
	UL_LIST_FOREACH(node, &conn->queue.completing) {
		struct o2ib_xfer *xfer = UL_CONTAINER(node, struct o2ib_xfer, link);

		if (!ul_reached(done, xfer->until_completed))
			break;
		o2ib_xfer_unmap(xfer);
	}
}

static UL_COLD void
overran(struct o2ib_ni_core *ni_core, struct o2ib_cq *cq)
{
	cq->overrun = true;
	UL_LIST_FOREACH(node, &ni_core->conns) {
		struct o2ib_conn *conn = UL_CONTAINER(node, struct o2ib_conn, ni_core_link);

		if (o2ib_is_live(conn) && conn->cq == cq)
			o2ib_conn_fail(conn, -EIO, "its completion queue overran");
	}
}

/* A completion that is no message. */
static UL_NOINLINE void
handle_other(struct o2ib_cq *cq, const struct ul_wc *wc)
{
	struct o2ib_conn *conn = wc->qp != NULL ? wc->qp->user : NULL;

	if (conn == NULL) {
		overran(cq->ni_core, cq);
	} else if (o2ib_is_live(conn) && wc->type == UL_WC_SENT) {
		completed(conn);
		o2ib_mark_dirty(conn);
	} else {
		o2ib_conn_fail(conn, wc->status == -ETIMEDOUT ? -ETIMEDOUT : -ECONNRESET,
			       strerror(-wc->status));
	}
}

static UL_INLINE unsigned
poll_cq(struct o2ib_cq *cq, unsigned batch)
{
	struct ul_wc wc[O2IB_BATCH];
	unsigned count = UL_LIKELY(batch != 0) ? cq->cq->ops->cq_poll(cq->cq, wc, batch) : 0;

	if (count == 0)
		return 0;
	for (const struct ul_wc *at = wc; at != wc + count; at++) {
		if (UL_UNLIKELY(at->type != UL_WC_RECV))
			handle_other(cq, at);
		else if (UL_LIKELY(o2ib_is_live(at->qp->user)))
			receive(at->qp->user, at);
	}
	cq->cq->ops->cq_release(cq->cq);
	return count;
}

/* Flush now, so that no other work of this poll delays the doorbells. */
static UL_INLINE unsigned
flush_early(struct o2ib_ni_core *ni_core)
{
	struct ulnet_core *core = ni_core->base.core;

	if (ul_list_empty(&ni_core->dirty))
		return 0;
	if (core->polled_count == 1)
		core->unflushed = false;
	return o2ib_flush(&ni_core->base.poller);
}

unsigned
o2ib_poll(struct ul_poller *poller)
{
	struct o2ib_ni_core *ni_core = o2ib_ni_core_of(ul_ni_core_of(poller));
	unsigned work = flush_early(ni_core);

	for (struct ul_list *node = ni_core->cqs.next; node != &ni_core->cqs; node = node->next)
		work += poll_cq(UL_CONTAINER(node, struct o2ib_cq, poll_link),
				ni_core->xfers.batch);
	flush_early(ni_core);
	return work;
}

/* The list of completion queues changes only in a poll, so o2ib_disarm() finds the same queues. */
enum ul_rest
o2ib_arm(struct ul_poller *poller)
{
	struct o2ib_ni_core *ni_core = o2ib_ni_core_of(ul_ni_core_of(poller));
	enum ul_rest rest = ul_list_empty(&ni_core->dirty) ? UL_REST_SLEEP : UL_REST_NONE;

	UL_LIST_FOREACH(node, &ni_core->cqs) {
		struct o2ib_cq *cq = UL_CONTAINER(node, struct o2ib_cq, poll_link);
		enum ul_rest own = ul_sleep_watch(ni_core->base.core, cq->cq->fd, &cq->watched);

		rest = cq->cq->ops->cq_arm(cq->cq) ? UL_MIN(rest, own) : UL_REST_NONE;
	}
	return rest;
}

void
o2ib_disarm(struct ul_poller *poller)
{
	UL_LIST_FOREACH(node, &o2ib_ni_core_of(ul_ni_core_of(poller))->cqs) {
		struct ul_cq *cq = UL_CONTAINER(node, struct o2ib_cq, poll_link)->cq;

		cq->ops->cq_disarm(cq);
	}
}
