/* SPDX-License-Identifier: BSD-3-Clause */
/* Building and posting each kind of message. */
#include "link/o2ib/post.h"

/*
 * Find room for a message of @size bytes: the driver's slot if that is large enough (*@buf is then
 * NULL), or else a message buffer. Returns false if the connection must wait for a buffer.
 */
static bool
find_room(struct o2ib_conn *conn, uint32_t size, bool answer, struct ul_msgbuf **buf)
{
	struct ul_pool_set *pool = o2ib_msgbuf_pool(conn);

	*buf = NULL;
	if (UL_LIKELY(size <= conn->params.slot_size))
		return true;
	/* A connection that is over its share is woken when its SENDs complete. */
	if (!ul_pool_share_allows(pool, conn->bufs_held))
		return false;
	*buf = answer ? ul_pool_get_reserved(pool) : ul_pool_get(pool);
	if (*buf != NULL)
		return true;
	/*
	 * Only answers may use the pool's reserve, so an answer takes over a request's buf_waiter.
	 */
	if (answer || ul_list_empty(&conn->buf_waiter.link))
		ul_pool_wait(pool, &conn->buf_waiter, answer);
	return false;
}

static uint8_t *
begin_in(struct o2ib_conn *conn, struct ul_msgbuf *buf, uint8_t type, const struct ul_hdr *hdr)
{
	return o2ib_post_begin(conn, buf != NULL ? buf->data : conn->qp->slot, type, hdr);
}

static void
send_from(struct o2ib_conn *conn, struct ul_msgbuf *buf, const uint8_t *end)
{
	struct ul_sge sge;

	if (buf == NULL) {
		o2ib_post_slot(conn, end, 0);
		return;
	}
	sge = (struct ul_sge){
		.addr = (uintptr_t)buf->data,
		.length = o2ib_end(&conn->params.format, buf->data, end),
		.lkey = ul_msgbuf_lkey(buf, conn->params.domain),
	};
	o2ib_post_count(conn);
	conn->qp->ops->send_from(conn->qp, &sge, conn->tx_seq, conn->post_flags | UL_POST_SIGNAL);
	buf->busy_until = conn->qp->posted;
	conn->bufs_held++;
	ul_list_append(&conn->queue.sent_bufs, &buf->link);
}

/*
 * Copy a payload to the slot. A driver with fill_slot is slow to take small pieces, so a list or a
 * buffer with tuples is first gathered in the room of the next transfer, which no flush needs.
 */
static int
fill_payload(struct o2ib_conn *conn, uint8_t *to, const struct ulnet_buf *buf, uint32_t offset,
	     uint32_t length, struct ul_pi_fault *fault)
{
	struct ul_qp *qp = conn->qp;
	void *gathered = conn->ni_core->xfers.next->rx.room;
	int rc;

	if (ul_buf_is_plain(buf)) {
		o2ib_fill_slot(qp, to, (const char *)buf->addr + buf->offset + offset, length);
		return 0;
	}
	if (qp->ops->fill_slot == NULL || length < UL_FILL_MIN)
		return ul_buf_read(buf, offset, to, length, fault);
	rc = ul_buf_read(buf, offset, gathered, length, fault);
	if (rc == 0)
		qp->ops->fill_slot(qp, to, gathered, length);
	return rc;
}

/* Returns 0, -EAGAIN, or the failure of the buffer's protection information. */
static int
send_immediate(struct o2ib_conn *conn, const struct ul_hdr *hdr, const struct ulnet_buf *buf,
	       uint32_t offset, struct ul_pi_fault *fault)
{
	bool answer = hdr->type == UL_HDR_ACK || hdr->type == UL_HDR_REPLY;
	uint32_t size = o2ib_prefix_size(&conn->params.format, true) + hdr->length;
	struct ul_msgbuf *room;
	uint8_t *payload;
	int rc = 0;

	if (UL_UNLIKELY(ul_hdr_is_routed(hdr)))
		size += o2ib_routed_size(&conn->params.format);
	if (!find_room(conn, size, answer, &room))
		return -EAGAIN;
	payload = begin_in(conn, room, O2IB_IMMEDIATE, hdr);
	if (hdr->length != 0)
		rc = room == NULL ? fill_payload(conn, payload, buf, offset, hdr->length, fault)
				  : ul_buf_read(buf, offset, payload, hdr->length, fault);
	if (rc != 0) {
		if (room != NULL)
			ul_pool_put(o2ib_msgbuf_pool(conn), room);
		return rc;
	}
	o2ib_spend_credit(conn, hdr);
	send_from(conn, room, payload + hdr->length);
	return 0;
}

bool
o2ib_post_immediate(struct o2ib_conn *conn, struct ul_tx *tx)
{
	int rc = send_immediate(conn, &tx->hdr, tx->buf, tx->buf_offset, &tx->fault);

	if (rc == -EAGAIN)
		return false;
	if (rc == 0)
		ul_tx_sent(&conn->channel, tx);
	else
		ul_tx_failed(tx, rc, UL_LEFT_NO);
	return true;
}

/* Send a REPLY with its data; or, once LNet has finished, an ACK or a failed REPLY. */
static bool
post_answer(struct o2ib_xfer *xfer)
{
	struct ul_rx *rx = &xfer->rx;
	struct ul_hdr hdr = ul_rx_answer(rx);
	int rc = send_immediate(xfer->conn, &hdr, rx->buf, rx->offset, &rx->fault);

	if (rc == -EAGAIN)
		return false;
	o2ib_xfer_finish(xfer, rc);
	return true;
}

/*
 * Offer the transfer's buffer as a sink: in a GET_REQ with @hdr, or in a PUT_ACK if @hdr is NULL.
 */
static UL_INLINE bool
post_sink(struct o2ib_xfer *xfer, const struct ul_hdr *hdr)
{
	struct o2ib_conn *conn = xfer->conn;
	bool get = hdr != NULL;
	/* The cookies, the key and the count, and the fragments. */
	uint32_t body_size = (get ? 8U : 16U) + 8 + xfer->map.frag_count * O2IB_FRAG_SIZE;
	struct ul_msgbuf *room;
	uint8_t *at;

	if (!find_room(conn, o2ib_prefix_size(&conn->params.format, get) + body_size, !get, &room))
		return false;
	ul_map_publish(&xfer->map);
	at = begin_in(conn, room, get ? O2IB_GET_REQ : O2IB_PUT_ACK, hdr);
	if (get)
		o2ib_spend_credit(conn, hdr);
	else
		at = o2ib_put_cookie(at, xfer->peer_cookie);
	at = o2ib_put_cookie(at, xfer->cookie);
	at = o2ib_put_descriptor(at, xfer->map.rkey, xfer->map.frag_count);
	for (uint32_t i = 0; i < xfer->map.frag_count; i++) {
		struct ul_frag frag = ul_map_next_frag(&xfer->map);

		at = o2ib_put_frag(at, frag.addr, frag.length);
	}
	send_from(conn, room, at);
	xfer->owed_msg = 0;
	o2ib_xfer_enter(xfer, O2IB_XFER_WAIT_DONE);
	return true;
}

static void
post_put_request(struct o2ib_xfer *xfer)
{
	struct o2ib_conn *conn = xfer->conn;
	struct ul_hdr hdr = o2ib_xfer_is_own(xfer) ? xfer->tx->hdr : ul_rx_answer(&xfer->rx);
	uint8_t *body = o2ib_post_begin(conn, conn->qp->slot, O2IB_PUT_REQ, &hdr);

	o2ib_spend_credit(conn, &hdr);
	o2ib_post_slot(conn, o2ib_put_cookie(body, xfer->cookie), 0);
	o2ib_xfer_enter(xfer, O2IB_XFER_WAIT_PUT_ACK);
}

static bool
post_request(struct o2ib_xfer *xfer)
{
	if (xfer->state == O2IB_XFER_SEND_PUT_REQ)
		post_put_request(xfer);
	else if (!post_sink(xfer, &xfer->tx->hdr))
		return false;
	O2IB_COUNT(xfer->conn, rendezvous);
	xfer->left = UL_LEFT_PERHAPS;
	xfer->conn->own_unsent -= o2ib_xfer_is_own(xfer);
	return true;
}

static void
post_status(struct o2ib_xfer *xfer, int32_t status, unsigned flags)
{
	struct o2ib_conn *conn = xfer->conn;
	uint8_t *body = o2ib_post_begin(conn, conn->qp->slot, xfer->owed_msg, NULL);

	o2ib_post_slot(conn, o2ib_put_status(body, xfer->peer_cookie, status), flags);
	if (xfer->owed_msg == O2IB_GET_DONE && status >= 0) {
		/* A GET_DONE takes the place of a REPLY, and is counted as one. */
		O2IB_COUNT(conn, send_count);
		ul_count(&conn->ni_core->base.counters.send_length, status);
	}
	/* A PUT_REQ's credit is earned by its PUT_DONE, but none follows a PUT_NAK. */
	conn->credits.earned += xfer->owed_msg == O2IB_PUT_NAK;
	xfer->owed_msg = 0;
}

static UL_INLINE void
await_completion(struct o2ib_xfer *xfer, enum o2ib_xfer_state state)
{
	xfer->until_completed = xfer->conn->qp->posted;
	o2ib_xfer_enter(xfer, state);
}

static void
post_write(struct o2ib_xfer *xfer)
{
	struct o2ib_conn *conn = xfer->conn;
	struct ul_sge sge[UL_MAX_SGE];
	uint32_t length;
	unsigned count;

	/* recv.c has checked that the fragments cover the length, so this loop ends. */
	while (xfer->frag.length == 0) {
		xfer->frag.length = ul_get32_as(xfer->next_frag, xfer->big_endian);
		xfer->frag.addr = ul_get64_as(xfer->next_frag + 4, xfer->big_endian);
		xfer->next_frag += O2IB_FRAG_SIZE;
	}
	length = UL_MIN(xfer->unwritten, xfer->frag.length);
	count = ul_map_gather(&xfer->map, sge, conn->params.max_sge, &length);
	conn->qp->ops->write(conn->qp, sge, count, xfer->frag.addr, xfer->rkey, 0);
	conn->doorbell_due = true;
	xfer->frag.addr += length;
	xfer->frag.length -= length;
	xfer->unwritten -= length;
}

/* Post the WRITEs and then the DONE. If the send queue fills up, a later call continues. */
static bool
post_writes(struct o2ib_xfer *xfer)
{
	while (xfer->unwritten != 0) {
		post_write(xfer);
		if (xfer->conn->qp->slot == NULL)
			return false;
	}
	post_status(xfer, (int32_t)xfer->length, UL_POST_SIGNAL);
	await_completion(xfer, O2IB_XFER_WAIT_WRITES);
	return true;
}

bool
o2ib_post_xfer(struct o2ib_xfer *xfer)
{
	switch (xfer->state) {
	case O2IB_XFER_SEND_PUT_REQ:
	case O2IB_XFER_SEND_GET_REQ:
		return post_request(xfer);
	case O2IB_XFER_SEND_ANSWER:
		return post_answer(xfer);
	case O2IB_XFER_SEND_PUT_ACK:
		return post_sink(xfer, NULL);
	case O2IB_XFER_SEND_WRITES:
		return post_writes(xfer);
	case O2IB_XFER_SEND_STATUS:
		post_status(xfer, xfer->status, 0);
		o2ib_xfer_next(xfer);
		return true;
	default:
		assert(xfer->state == O2IB_XFER_SEND_INVALIDATE);
		if (ul_map_revoke(&xfer->map)) {
			o2ib_xfer_unmap(xfer);
		} else {
			xfer->conn->doorbell_due = true;
			await_completion(xfer, O2IB_XFER_WAIT_INVALIDATE);
		}
		return true;
	}
}

void
o2ib_post_noop(struct o2ib_conn *conn)
{
	uint8_t *end = o2ib_post_begin(conn, conn->qp->slot, O2IB_NOOP, NULL);

	if (conn->ctrl_due)
		end = o2ib_put_ctrl(end, &conn->ctrl);
	conn->ctrl.withdrawn = 0;
	conn->ctrl.dial_back = (struct ul_core_set){0};
	conn->ctrl.flags &= ~(uint32_t)O2IB_CTRL_ASK_IDLE;
	conn->ctrl_due = false;
	conn->noop_due = false;
	O2IB_COUNT(conn, noops);
	o2ib_post_slot(conn, end, 0);
}
