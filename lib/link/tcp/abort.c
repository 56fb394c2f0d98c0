/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Aborting a frame before it has left. A stream cannot take back half a frame, so the rest of a
 * half-sent frame is copied to a spill and sent from there. The operation's buffer is then free,
 * and the socket stays usable.
 */
#include "link/tcp/conn.h"

static void
abort_timed_out(struct ul_timer *timer)
{
	ul_tcp_group_fail(UL_CONTAINER(timer, struct tcp_conn, tx.abort_timer)->fixed.group_core,
			  -ECONNABORTED,
			  "a half-sent message was cancelled, and no memory came for a copy of it");
}

static void
remainder_sent(struct tcp_out *remainder, int status)
{
	struct tcp_conn *conn = UL_CONTAINER(remainder, struct tcp_conn, tx.remainder);

	(void)status;
	ul_tcp_spill_free(conn, UL_CONTAINER(remainder->buf, struct tcp_spill, buf));
}

static uint32_t
payload_left(const struct tcp_out *out)
{
	return out->length - ul_tcp_payload_taken(out);
}

static void
replace_with_copy(struct tcp_conn *conn, struct tcp_out *out, struct tcp_spill *spill)
{
	conn->tx.remainder = (struct tcp_out){
		.conn = conn,
		.done = remainder_sent,
		.buf = &spill->buf,
		.length = payload_left(out),
		.taken = UL_MIN(out->taken, (uint32_t)out->head_size),
		.head_size = out->head_size,
	};
	memcpy(conn->tx.remainder.head, out->head, out->head_size);
	if (conn->tx.remainder.length != 0)
		ul_tcp_copy_untaken(out, spill->data, conn->tx.remainder.length);
	UL_TCP_COUNT(conn->fixed.ni_core, send_length, ul_tcp_payload_taken(out));
	ul_list_prepend(&conn->tx.queue, &conn->tx.remainder.link);
	ul_tcp_out_finish(out, out->abort_status);
	ul_tcp_schedule_flush(conn);
}

/* The frame that asked for the spill may have left since, and a longer frame been aborted. */
static void
on_spill(struct tcp_conn *conn, struct tcp_spill *spill)
{
	struct tcp_out *out = UL_LIST_FIRST(&conn->tx.queue, struct tcp_out, link);

	if (spill == NULL || out == NULL || out->abort_status == 0) {
		ul_tcp_spill_free(conn, spill);
	} else if (spill->buf.length < payload_left(out)) {
		ul_tcp_spill_free(conn, spill);
		ul_tcp_spill_request(conn, &conn->tx.spill_request, payload_left(out), on_spill);
	} else {
		replace_with_copy(conn, out, spill);
	}
}

void
ul_tcp_out_abort(struct tcp_out *out, int status)
{
	struct tcp_conn *conn = out->conn;

	if (conn == NULL)
		return;
	if (out->taken == 0) {
		ul_tcp_out_finish(out, status);
	} else if (out->abort_status == 0 && conn->fd >= 0) {
		out->abort_status = status;
		conn->tx.abort_timer.fn = abort_timed_out;
		ul_timer_start(&ul_tcp_exec(conn->fixed.ni_core)->timers, &conn->tx.abort_timer,
			       UL_ABORT_GRACE_MS);
		ul_tcp_spill_request(conn, &conn->tx.spill_request, payload_left(out), on_spill);
	}
}
