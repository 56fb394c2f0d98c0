/* SPDX-License-Identifier: BSD-3-Clause */
/* An incoming message that takes several steps, from LNet's verdict to the answer. */
#include "link/number.h"
#include "link/tcp/conn.h"
#include "mem/pi.h"

static bool
is_answering(const struct tcp_xfer *xfer)
{
	return xfer->state == UL_TCP_XFER_REPLYING || xfer->state == UL_TCP_XFER_ANSWERING;
}

static void
set_state(struct tcp_xfer *xfer, enum tcp_xfer_state state)
{
	/* LNet's verdict leads to a state in DONE if it is UL_RX_DONE, else in MATCH. */
	enum {
		DONE = UL_STATE(UL_TCP_XFER_ANSWERING) | UL_STATE(UL_TCP_XFER_FREE),
		MOVED = UL_STATE(UL_TCP_XFER_MOVED),
		MATCH = UL_STATE(UL_TCP_XFER_ACCEPTED) | UL_STATE(UL_TCP_XFER_FILLING) |
			UL_STATE(UL_TCP_XFER_REPLYING) | MOVED,
	};
	static const unsigned allowed[] = {
		[UL_TCP_XFER_FREE] = DONE | MATCH | UL_STATE(UL_TCP_XFER_DEFERRED),
		[UL_TCP_XFER_DEFERRED] = DONE | MATCH | UL_STATE(UL_TCP_XFER_MATCHED),
		[UL_TCP_XFER_MATCHED] = MOVED,
		[UL_TCP_XFER_ACCEPTED] = MOVED | UL_STATE(UL_TCP_XFER_FILLING),
		[UL_TCP_XFER_FILLING] = MOVED,
		[UL_TCP_XFER_REPLYING] = MOVED,
		[UL_TCP_XFER_MOVED] = DONE,
		[UL_TCP_XFER_ANSWERING] = UL_STATE(UL_TCP_XFER_FREE),
	};

	UL_TCP_ASSERT_OWNER(xfer->conn);
	xfer->conn->rx.answering -= is_answering(xfer);
	UL_SET_STATE(xfer->state, state, allowed);
	if (is_answering(xfer)) {
		xfer->conn->rx.answering++;
		if (xfer->conn->fixed.format.extended)
			ul_tcp_retry_rx(xfer->conn);
	}
}

void
ul_tcp_xfer_refill(struct tcp_conn *conn)
{
	struct tcp_xfer *xfer = &conn->xfers[conn->rx.xfers_used++];

	assert(conn->rx.xfers_used <= conn->fixed.xfer_count);
	memset(xfer, 0, offsetof(struct tcp_xfer, room));
	xfer->conn = conn;
	xfer->rx.from = conn->fixed.format.peer;
	xfer->rx.takes_failures = conn->fixed.format.extended;
	xfer->rx.room = xfer->room;
	xfer->rx.ni_core = &conn->fixed.ni_core->base;
	conn->rx.free_xfer = xfer;
}

void
ul_tcp_xfer_leave_window(struct tcp_xfer *xfer)
{
	if (xfer->windowed)
		ul_tcp_window_release(xfer->conn);
	xfer->windowed = false;
}

static void
release(struct tcp_xfer *xfer)
{
	struct tcp_conn *conn = xfer->conn;

	set_state(xfer, UL_TCP_XFER_FREE);
	ul_tcp_xfer_leave_window(xfer);
	xfer->next_free = conn->rx.free_xfer;
	conn->rx.free_xfer = xfer;
	conn->rx.active--;
	ul_tcp_retry_rx(conn);
	ul_tcp_group_core_put(conn->fixed.group_core);
}

/* The next of this core's sockets of @type in the group, in turn, or @conn if there is none. */
static struct tcp_conn *
next_of_type(struct tcp_conn *conn, enum tcp_type type)
{
	UL_LIST_FOREACH(node, &conn->fixed.group_core->conns) {
		struct tcp_conn *other = UL_CONTAINER(node, struct tcp_conn, core_link);

		if (other->fixed.type == type && ul_tcp_can_send(other)) {
			ul_list_move(&conn->fixed.group_core->conns, node);
			return other;
		}
	}
	return conn;
}

/*
 * The socket for an answer to a kernel. Kernels send long answers on a bulk-out socket, and so do
 * we. But the peer may be a ulnet node without extensions, which can stop reading that socket. So
 * such answers may hold only half of a socket's transfers.
 *
 * Any other answer that has to queue goes on a bulk-in socket, where no request is ever ahead of it
 * and the peer never stops reading. Otherwise two nodes could each stop reading until the other had
 * read.
 */
static struct tcp_conn *
answer_conn(struct tcp_conn *conn, uint32_t length)
{
	if (conn->fixed.format.extended)
		return conn;
	if (conn->rx.active < UL_TCP_MAX_ACTIVE / 2 &&
	    UL_TCP_HEAD_SIZE + length >= conn->fixed.ni_core->min_bulk)
		return next_of_type(conn, UL_TCP_BULK_OUT);
	if (conn->fixed.type == UL_TCP_BULK_IN || ul_tcp_fits(conn, length))
		return conn;
	return next_of_type(conn, UL_TCP_BULK_IN);
}

/* Discard the rest of the transfer's payload, and free its spill and its offer's slot. */
static void
stop_reading(struct tcp_xfer *xfer)
{
	struct tcp_conn *conn = xfer->conn;

	if (conn->rx.payload.reader == xfer) {
		conn->rx.payload.reader = NULL;
		ul_tcp_retry_rx(conn);
	}
	ul_tcp_spill_drop(xfer);
	if (xfer->offered)
		ul_tcp_offer_release(xfer);
	if (conn->rx.paused)
		ul_tcp_spill_parked(conn);
}

/*
 * Accepted offers do not count as active, or they could suspend the reading of their own payloads.
 */
static void
count_as_accepted(struct tcp_conn *conn, int change)
{
	conn->rx.accepted += (uint32_t)change;
	conn->rx.active -= (uint32_t)change;
	ul_tcp_retry_rx(conn);
}

static void
moved(struct tcp_xfer *xfer, int status)
{
	if (xfer->state == UL_TCP_XFER_ACCEPTED)
		count_as_accepted(xfer->conn, -1);
	stop_reading(xfer);
	set_state(xfer, UL_TCP_XFER_MOVED);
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
		moved(xfer, conn->fixed.group_core->status);
	} else if (ul_tcp_fits(conn, rx->length) && rx->buf->pi == NULL) {
		moved(xfer, ul_buf_read(rx->buf, rx->offset, ul_tcp_batch(conn, &hdr), rx->length,
					&rx->fault));
	} else {
		set_state(xfer, UL_TCP_XFER_REPLYING);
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

	set_state(xfer, UL_TCP_XFER_FILLING);
	conn->rx.payload.buf = xfer->rx.buf;
	conn->rx.payload.offset = xfer->rx.offset;
	conn->rx.payload.keep = xfer->rx.length;
	ul_tcp_retry_rx(conn);
}

void
ul_tcp_xfer_data(struct tcp_xfer *xfer)
{
	count_as_accepted(xfer->conn, -1);
	xfer->conn->rx.payload.reader = xfer;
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
	} else if (!xfer->offered && conn->rx.payload.reader != xfer) {
		moved(xfer, conn->fixed.group_core->status);
	} else if (xfer->spill != NULL) {
		set_state(xfer, UL_TCP_XFER_MATCHED);
	} else if (rx->buf->pi != NULL && !ul_pi_is_whole(rx->buf->pi, rx->offset, rx->length)) {
		moved(xfer, -EINVAL);
	} else if (xfer->offered) {
		set_state(xfer, UL_TCP_XFER_ACCEPTED);
		count_as_accepted(conn, 1);
		ul_tcp_flow_due(conn, rx->hdr.portal)->accepted |= (uint8_t)(1U << xfer->slot);
	} else {
		read_into_buffer(xfer);
	}
}

void
ul_tcp_xfer_received(struct tcp_conn *conn, int status)
{
	struct tcp_xfer *xfer = conn->rx.payload.reader;

	conn->rx.payload.reader = NULL;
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
			set_state(xfer, UL_TCP_XFER_ANSWERING);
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
	if (verdict == UL_RX_MOVE && ul_hdr_is_numbered(&xfer->rx.hdr))
		ul_monitor_start(&xfer->conn->fixed.group_core->channel);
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
	struct tcp_xfer *xfer = conn->rx.free_xfer;
	struct ul_rx *rx = &xfer->rx;

	conn->rx.free_xfer = xfer->next_free;
	if (conn->rx.free_xfer == NULL)
		ul_tcp_xfer_refill(conn);
	conn->rx.active++;
	conn->fixed.group_core->refs++;
	xfer->whole = rx->payload != NULL;
	if (!xfer->whole && !xfer->offered) {
		conn->rx.payload.reader = xfer;
		conn->rx.payload.buf = NULL;
	}
	if (verdict != UL_RX_LATER) {
		act(xfer, verdict);
		return;
	}
	set_state(xfer, UL_TCP_XFER_DEFERRED);
	ul_lnet_defer(rx);
}

void
ul_tcp_resume(struct ul_rx *rx, enum ul_verdict verdict)
{
	struct tcp_xfer *xfer = UL_CONTAINER(rx, struct tcp_xfer, rx);

	if (xfer->wait_state == UL_TCP_WAIT_PARKED)
		xfer->conn->rx.paused_ms = 0;
	/* The PUT waits no longer, so its portal may have room for another. */
	if (xfer->wait_state != UL_TCP_WAIT_NONE) {
		ul_tcp_set_wait_state(xfer, UL_TCP_WAIT_NONE);
		ul_tcp_grant(xfer->conn, rx->hdr.portal, UINT32_MAX);
	}
	act(xfer, verdict);
}

void
ul_tcp_abort_rx(struct ul_rx *rx, int status)
{
	struct tcp_xfer *xfer = UL_CONTAINER(rx, struct tcp_xfer, rx);

	if (xfer->state == UL_TCP_XFER_REPLYING)
		ul_tcp_out_abort(&xfer->out, status);
	else if (xfer->state == UL_TCP_XFER_ACCEPTED || xfer->state == UL_TCP_XFER_FILLING ||
		 xfer->state == UL_TCP_XFER_MATCHED)
		moved(xfer, status);
}
