/* SPDX-License-Identifier: BSD-3-Clause */
/* An incoming message from LNet's verdict to its answer. */
#include "link/tcp/conn.h"
#include "mem/pi.h"

static struct tcp_xfer *
xfer_of(struct ul_rx *rx)
{
	return UL_CONTAINER(rx, struct tcp_xfer, rx);
}

void
ul_tcp_xfer_refill(struct tcp_conn *conn)
{
	struct tcp_xfer *xfer = &conn->xfers[conn->xfers_used++];

	assert(conn->xfers_used <= conn->xfer_count);
	xfer->conn = conn;
	xfer->rx.from = conn->format.peer;
	xfer->rx.takes_failures = conn->format.extended;
	xfer->rx.room = xfer->room;
	xfer->rx.ni_core = &conn->ni_core->base;
	conn->free = xfer;
}

static void
release(struct tcp_xfer *xfer)
{
	struct tcp_conn *conn = xfer->conn;

	xfer->state = UL_TCP_XFER_FREE;
	xfer->next_free = conn->free;
	conn->free = xfer;
	conn->busy--;
	ul_tcp_retry_rx(conn);
	ul_tcp_group_core_put(conn->group_core);
}

/* This core's socket of that type to the same peer, or else @conn. They take turns. */
static struct tcp_conn *
next_of_type(struct tcp_conn *conn, enum tcp_type type)
{
	UL_LIST_FOREACH(node, &conn->group_core->conns) {
		struct tcp_conn *other = UL_CONTAINER(node, struct tcp_conn, core_link);

		if (other->type == type && ul_tcp_can_send(other)) {
			ul_list_move(&conn->group_core->conns, node);
			return other;
		}
	}
	return conn;
}

/*
 * An answer that has to queue goes on a bulk-in socket, where no request is ever ahead of it and
 * its reader never waits. Otherwise two nodes could each stop reading until the other had read.
 * A kernel reads regardless, and gets long answers where it would send them itself.
 */
static struct tcp_conn *
answer_conn(struct tcp_conn *conn, uint32_t length)
{
	if (!conn->format.extended && UL_TCP_HEAD_SIZE + length >= conn->ni_core->min_bulk)
		return next_of_type(conn, UL_TCP_BULK_OUT);
	if (conn->type == UL_TCP_BULK_IN || ul_tcp_fits(conn, length))
		return conn;
	return next_of_type(conn, UL_TCP_BULK_IN);
}

/* Whatever is left of its payload will be discarded. */
static void
stop_reading(struct tcp_xfer *xfer)
{
	struct tcp_conn *conn = xfer->conn;

	if (conn->payload.reader == xfer) {
		conn->payload.reader = NULL;
		ul_tcp_retry_rx(conn);
	}
	ul_tcp_spill_drop(xfer);
	if (xfer->offered)
		ul_tcp_offer_release(xfer);
	if (conn->paused)
		ul_tcp_spill_parked(conn);
}

/* An accepted offer is not busy, or enough of them would stop the reading of their own payloads. */
static void
count_as_accepted(struct tcp_conn *conn, int change)
{
	conn->accepted += (uint32_t)change;
	conn->busy -= (uint32_t)change;
	ul_tcp_retry_rx(conn);
}

static void
moved(struct tcp_xfer *xfer, int status)
{
	if (xfer->state == UL_TCP_XFER_ACCEPTED)
		count_as_accepted(xfer->conn, -1);
	stop_reading(xfer);
	xfer->state = UL_TCP_XFER_MOVED;
	ul_lnet_moved(&xfer->rx, status);
}

static void
replied(struct tcp_out *out, int status)
{
	moved(UL_CONTAINER(out, struct tcp_xfer, out), status);
}

static void
reply(struct tcp_xfer *xfer)
{
	struct ul_rx *rx = &xfer->rx;
	struct ul_hdr hdr = ul_rx_answer(rx);
	struct tcp_conn *conn = answer_conn(xfer->conn, rx->length);

	if (!ul_tcp_can_send(conn)) {
		moved(xfer, conn->group_core->status);
	} else if (ul_tcp_fits(conn, rx->length) && rx->buf->pi == NULL) {
		moved(xfer, ul_buf_read(rx->buf, rx->offset, ul_tcp_batch(conn, &hdr), rx->length,
					&rx->fault));
	} else {
		xfer->state = UL_TCP_XFER_REPLYING;
		xfer->out.done = replied;
		xfer->out.buf = rx->buf;
		xfer->out.fault = &rx->fault;
		xfer->out.offset = rx->offset;
		ul_tcp_enqueue(conn, &xfer->out, &hdr);
	}
}

static void
read_into_buffer(struct tcp_xfer *xfer)
{
	struct tcp_conn *conn = xfer->conn;

	xfer->state = UL_TCP_XFER_FILLING;
	conn->payload.buf = xfer->rx.buf;
	conn->payload.offset = xfer->rx.offset;
	conn->payload.keep = xfer->rx.length;
	ul_tcp_retry_rx(conn);
}

void
ul_tcp_xfer_data(struct tcp_xfer *xfer)
{
	count_as_accepted(xfer->conn, -1);
	xfer->conn->payload.reader = xfer;
	read_into_buffer(xfer);
}

static void
fill(struct tcp_xfer *xfer)
{
	struct tcp_conn *conn = xfer->conn;
	struct ul_rx *rx = &xfer->rx;

	if (ul_tcp_is_unmapped(conn, rx->buf, rx->offset, rx->length, true)) {
		moved(xfer, -EFAULT);
	} else if (xfer->whole) {
		moved(xfer,
		      ul_buf_write(rx->buf, rx->offset, xfer->spill->data, rx->length, &rx->fault));
	} else if (xfer->offered && xfer->offer_status != 0) {
		moved(xfer, xfer->offer_status);
	} else if (!xfer->offered && conn->payload.reader != xfer) {
		moved(xfer, conn->group_core->status);
	} else if (xfer->spill != NULL) {
		xfer->state = UL_TCP_XFER_MATCHED;
	} else if (rx->buf->pi != NULL && !ul_pi_is_whole(rx->buf->pi, rx->offset, rx->length)) {
		moved(xfer, -EINVAL);
	} else if (xfer->offered) {
		xfer->state = UL_TCP_XFER_ACCEPTED;
		count_as_accepted(conn, 1);
		ul_tcp_offer_accept(xfer);
	} else {
		read_into_buffer(xfer);
	}
}

void
ul_tcp_xfer_received(struct tcp_conn *conn, int status)
{
	struct tcp_xfer *xfer = conn->payload.reader;

	conn->payload.reader = NULL;
	xfer->whole = status == 0 && xfer->spill != NULL;
	if (xfer->state == UL_TCP_XFER_DEFERRED) {
		if (status != 0)
			ul_lnet_evict(&xfer->rx);
	} else if (xfer->whole) {
		fill(xfer);
	} else {
		moved(xfer, status);
	}
}

static void
answered(struct tcp_out *out, int status)
{
	(void)status;
	release(UL_CONTAINER(out, struct tcp_xfer, out));
}

static void
answer(struct tcp_xfer *xfer)
{
	struct tcp_conn *conn = answer_conn(xfer->conn, 0);

	stop_reading(xfer);
	if (xfer->rx.answer_due && ul_tcp_can_send(conn)) {
		struct ul_hdr hdr = ul_rx_answer(&xfer->rx);

		if (!ul_tcp_fits(conn, 0)) {
			xfer->state = UL_TCP_XFER_ANSWERING;
			xfer->out.done = answered;
			ul_tcp_enqueue(conn, &xfer->out, &hdr);
			return;
		}
		ul_tcp_batch(conn, &hdr);
	}
	release(xfer);
}

static void
act(struct tcp_xfer *xfer, enum ul_verdict verdict)
{
	if (verdict == UL_RX_DONE)
		answer(xfer);
	else if (xfer->rx.hdr.type == UL_HDR_GET)
		reply(xfer);
	else
		fill(xfer);
}

void
ul_tcp_xfer_begin(struct tcp_conn *conn, enum ul_verdict verdict)
{
	struct tcp_xfer *xfer = conn->free;
	struct ul_rx *rx = &xfer->rx;

	conn->free = xfer->next_free;
	if (conn->free == NULL)
		ul_tcp_xfer_refill(conn);
	conn->busy++;
	conn->group_core->refs++;
	xfer->whole = rx->payload != NULL;
	if (!xfer->whole && !xfer->offered) {
		conn->payload.reader = xfer;
		conn->payload.buf = NULL;
	}
	if (verdict != UL_RX_LATER) {
		act(xfer, verdict);
		return;
	}
	xfer->state = UL_TCP_XFER_DEFERRED;
	ul_lnet_defer(rx);
}

void
ul_tcp_resume(struct ul_rx *rx, enum ul_verdict verdict)
{
	struct tcp_xfer *xfer = xfer_of(rx);

	if (xfer->waiting)
		ul_tcp_end_waiting(xfer);
	act(xfer, verdict);
}

void
ul_tcp_abort_rx(struct ul_rx *rx, int status)
{
	struct tcp_xfer *xfer = xfer_of(rx);

	if (xfer->state == UL_TCP_XFER_REPLYING)
		ul_tcp_out_abort(&xfer->out, status);
	else if (xfer->state == UL_TCP_XFER_ACCEPTED || xfer->state == UL_TCP_XFER_FILLING ||
		 xfer->state == UL_TCP_XFER_MATCHED)
		moved(xfer, status);
}
