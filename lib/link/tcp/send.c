/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writing to a socket. Short frames, and frames with T10 tuples, are copied into the batch. One
 * system call sends the batch and then the queued frames, straight from their buffers.
 *
 * A socket to a ulnet peer carries frames of every length. Only about one turn's worth of long
 * frames is let into its queue at a time, so a short frame waits for no more than that.
 */
#include "link/tcp/conn.h"
#include "mem/cursor.h"
#include "mem/pi.h"

#define MAX_PIECES 512
#define CALLS_PER_TURN 4
/* Once in a poll, for the only socket with output: whole frames stream a seventh faster. */
#define LONG_TURN ULNET_MAX_PAYLOAD

static uint32_t
untaken(const struct tcp_out *out)
{
	return out->head_size + out->length - out->taken;
}

static bool
has_pi(const struct tcp_out *out)
{
	return out->length != 0 && out->buf->pi != NULL;
}

static bool
is_answer(const struct tcp_out *out)
{
	return out->type == UL_HDR_ACK || out->type == UL_HDR_REPLY;
}

static void
admit_long_frames(struct tcp_conn *conn, uint32_t share)
{
	struct tcp_conn_tx *tx = &conn->tx;
	const struct tcp_out *first = UL_LIST_FIRST(&tx->queue, struct tcp_out, link);
	uint32_t gone = first != NULL && first->is_long ? ul_tcp_payload_taken(first) : 0;

	while (tx->long_bytes - gone < share && !ul_list_empty(&tx->long_queue)) {
		struct tcp_out *out = UL_CONTAINER(tx->long_queue.next, struct tcp_out, link);

		out->is_long = true;
		tx->long_bytes += out->length;
		ul_list_move(&tx->queue, &out->link);
	}
}

void
ul_tcp_queue_frame(struct tcp_out *out)
{
	struct tcp_conn *conn = out->conn;

	if (conn->fixed.format.extended && out->length > UL_TCP_ROOM) {
		ul_list_move(&conn->tx.long_queue, &out->link);
		admit_long_frames(conn, UL_TCP_SHARE);
	} else {
		ul_list_move(&conn->tx.queue, &out->link);
	}
	ul_tcp_schedule_flush(conn);
}

void
ul_tcp_enqueue(struct tcp_conn *conn, struct tcp_out *out, const struct ul_hdr *hdr)
{
	out->head_size = (uint8_t)ul_tcp_head_encode(out->head, &conn->fixed.format, hdr);
	conn->idle.used = true;
	out->conn = conn;
	out->length = hdr->length;
	out->taken = 0;
	out->abort_status = 0;
	out->flow_state = UL_TCP_FLOW_PLAIN;
	out->type = (uint8_t)hdr->type;
	out->portal = (uint8_t)hdr->portal;
	out->unmapped = ul_tcp_is_unmapped(conn, out->buf, out->offset, out->length, false);
	out->wants_answer = ul_hdr_wants_answer(hdr);
	out->forwarded = hdr->forwarded;
	out->is_long = false;
	ul_list_init(&out->link);
	if (conn->fixed.format.extended && !is_answer(out) && !ul_hdr_is_routed(hdr))
		ul_tcp_flow_send(out);
	else
		ul_tcp_queue_frame(out);
}

void
ul_tcp_out_finish(struct tcp_out *out, int status)
{
	struct tcp_conn *conn = out->conn;

	if (out->taken != 0) {
		out->left = UL_LEFT_PERHAPS;
		ul_timer_stop(&conn->tx.abort_timer);
	}
	ul_list_remove(&out->link);
	if (out->is_long)
		conn->tx.long_bytes -= out->length;
	if (out->flow_state != UL_TCP_FLOW_PLAIN && !ul_tcp_flow_dequeued(out, &status))
		return;
	if (status == 0 && !out->forwarded) {
		UL_TCP_COUNT(conn->fixed.ni_core, send_count, 1);
		UL_TCP_COUNT(conn->fixed.ni_core, send_length, out->length);
	}
	out->conn = NULL;
	out->done(out, status);
}

void
ul_tcp_out_fail_all(struct ul_list *list, int status)
{
	while (!ul_list_empty(list))
		ul_tcp_out_finish(UL_CONTAINER(list->next, struct tcp_out, link), status);
}

void
ul_tcp_move_answers(struct tcp_conn *to, struct tcp_conn *from)
{
	UL_LIST_FOREACH(node, &from->tx.queue) {
		struct tcp_out *out = UL_CONTAINER(node, struct tcp_out, link);

		if (is_answer(out) && out->taken == 0) {
			out->conn = to;
			ul_list_move(&to->tx.queue, node);
			ul_tcp_schedule_flush(to);
		}
	}
}

void
ul_tcp_send_noop(struct tcp_conn *conn, uint64_t cookie)
{
	if (ul_tcp_can_send(conn)) {
		conn->tx.cookies[conn->tx.cookie_count++] = cookie;
		ul_tcp_schedule_flush(conn);
	}
}

static void
batch_cookies(struct tcp_conn *conn)
{
	if (conn->tx.cookie_count * UL_TCP_PREFIX_SIZE > ul_tcp_batch_room(conn))
		return;
	for (uint32_t i = 0; i < conn->tx.cookie_count; i++)
		ul_tcp_noop_encode(ul_tcp_batch_append(conn, UL_TCP_PREFIX_SIZE),
				   conn->tx.cookies[i]);
	UL_TCP_COUNT(conn->fixed.ni_core, noops, conn->tx.cookie_count);
	conn->tx.cookie_count = 0;
	ul_tcp_retry_rx(conn);
}

/* Check the T10 tuples before the frame begins: a later failure would close the whole group. */
static int
check_source(const struct tcp_out *out)
{
	uint8_t scratch[2 * UL_PI_MAX_UNIT];
	const struct ulnet_pi *pi = out->buf->pi;
	uint32_t step = (uint32_t)sizeof(scratch) / ul_pi_unit(pi) * ul_pi_unit(pi);
	int rc = ul_pi_is_whole(pi, out->offset, out->length) ? 0 : -EINVAL;

	for (uint32_t at = 0; pi->meta != NULL && rc == 0 && at < out->length; at += step)
		rc = ul_pi_read(out->buf, out->offset + at, scratch, UL_MIN(step, out->length - at),
				out->fault);
	return rc;
}

/* check_source() has verified the T10 tuples, so they are not checked again. */
void
ul_tcp_copy_untaken(const struct tcp_out *out, void *to, uint32_t size)
{
	struct ulnet_buf buf = *out->buf;
	struct ulnet_pi pi;

	if (buf.pi != NULL) {
		pi = *buf.pi;
		pi.unchecked = ULNET_PI_ALL;
		buf.pi = &pi;
	}
	ul_buf_read(&buf, out->offset + ul_tcp_payload_taken(out), to, size, out->fault);
}

static void
batch_head(struct tcp_conn *conn, struct tcp_out *out)
{
	memcpy(ul_tcp_batch_append(conn, out->head_size), out->head, out->head_size);
	out->taken = out->head_size;
}

/* This and the next two functions return whether the frame has left the queue. */
static bool
batch_protected(struct tcp_conn *conn, struct tcp_out *out)
{
	uint32_t unit = ul_pi_unit(out->buf->pi), size;

	if (out->taken == 0) {
		int rc;

		if (ul_tcp_batch_room(conn) < out->head_size)
			return false;
		rc = check_source(out);
		if (rc != 0) {
			ul_tcp_out_finish(out, rc);
			return true;
		}
		batch_head(conn, out);
	}
	/* Copy as many whole T10 blocks as the batch has room for. */
	size = UL_MIN(untaken(out), ul_tcp_batch_room(conn) / unit * unit);
	ul_tcp_copy_untaken(out, ul_tcp_batch_append(conn, size), size);
	out->taken += size;
	if (untaken(out) != 0)
		return false;
	ul_tcp_out_finish(out, 0);
	return true;
}

static bool
batch_short(struct tcp_conn *conn, struct tcp_out *out)
{
	if (out->taken != 0 || out->length > UL_TCP_ROOM || untaken(out) > ul_tcp_batch_room(conn))
		return false;
	batch_head(conn, out);
	if (out->length != 0)
		ul_buf_read(out->buf, out->offset, ul_tcp_batch_append(conn, out->length),
			    out->length, out->fault);
	ul_tcp_out_finish(out, 0);
	return true;
}

static bool
batch_frame(struct tcp_conn *conn, struct tcp_out *out)
{
	if (UL_UNLIKELY(out->unmapped)) {
		ul_tcp_out_finish(out, -EFAULT);
		return true;
	}
	return has_pi(out) ? batch_protected(conn, out) : batch_short(conn, out);
}

static void
fill_batch(struct tcp_conn *conn)
{
	struct tcp_out *out;

	do {
		out = UL_LIST_FIRST(&conn->tx.queue, struct tcp_out, link);
		if (out != NULL && out->taken != 0)
			continue;
		if (conn->tx.cookie_count != 0)
			batch_cookies(conn);
		if (conn->tx.flow_due)
			ul_tcp_flow_batch(conn);
	} while (out != NULL && batch_frame(conn, out));
}

struct gather {
	size_t count, bytes;
	uint32_t share; /* no further frame is begun after this many bytes */
	struct iovec iov[MAX_PIECES];
};

static void
add_piece(struct gather *gather, void *addr, uint32_t length)
{
	gather->iov[gather->count++] = (struct iovec){addr, length};
	gather->bytes += length;
}

static void
add_frame(struct gather *gather, struct tcp_out *out)
{
	uint32_t done = ul_tcp_payload_taken(out), end = out->length;
	uint32_t room = gather->share - (uint32_t)gather->bytes;
	struct ul_cursor cursor;

	if (out->taken < out->head_size)
		add_piece(gather, out->head + out->taken, out->head_size - out->taken);
	if (out->length == 0)
		return;
	cursor = ul_cursor_of(out->buf, out->offset + done);
	/* A frame with only a short rest is finished, rather than given a system call for that. */
	if (end - done > room + UL_TCP_ROOM)
		end = done + room;
	while (done < end && gather->count < MAX_PIECES) {
		char *piece;
		uint32_t size = ul_cursor_take(&cursor, end - done, &piece);

		add_piece(gather, piece, size);
		done += size;
	}
}

static void
gather_all(struct tcp_conn *conn, struct gather *gather)
{
	gather->count = 0;
	gather->bytes = 0;
	if (conn->tx.end != 0)
		add_piece(gather, conn->batch + conn->tx.start, conn->tx.end - conn->tx.start);
	UL_LIST_FOREACH(node, &conn->tx.queue) {
		struct tcp_out *out = UL_CONTAINER(node, struct tcp_out, link);

		/* Urgent frames cannot split a frame, so begin no frame while any is due. */
		if (has_pi(out) || out->unmapped || gather->count == MAX_PIECES ||
		    gather->bytes >= gather->share ||
		    (ul_tcp_has_urgent_frames(conn) && out->taken == 0))
			break;
		add_frame(gather, out);
	}
}

static void
advance(struct tcp_conn *conn, size_t sent)
{
	uint32_t size = (uint32_t)UL_MIN(sent, conn->tx.end - conn->tx.start);

	conn->tx.idle_ms = 0;
	conn->rx.two_way = true;
	conn->has_pages = true;
	conn->tx.start += size;
	if (conn->tx.start == conn->tx.end) {
		conn->tx.start = 0;
		conn->tx.end = 0;
	}
	for (sent -= size; sent != 0; sent -= size) {
		struct tcp_out *out = UL_CONTAINER(conn->tx.queue.next, struct tcp_out, link);

		size = (uint32_t)UL_MIN(sent, untaken(out));
		out->taken += size;
		if (untaken(out) == 0)
			ul_tcp_out_finish(out, 0);
	}
}

/* Returns whether the socket took all @offered bytes. */
static bool
transmit(struct tcp_conn *conn, const struct iovec *iov, size_t count, size_t offered)
{
	ssize_t sent = UL_TCP_OS(conn->fixed.ni_core->base.ni, send, conn->fd, iov, count);

	UL_TCP_COUNT(conn->fixed.ni_core, doorbells, 1);
	if (UL_UNLIKELY(sent < 0) && sent != -EAGAIN) {
		ul_tcp_group_fail(conn->fixed.group_core,
				  sent == -ETIMEDOUT ? -ETIMEDOUT : -ECONNRESET,
				  strerror((int)-sent));
		return false;
	}
	if (sent > 0)
		advance(conn, (size_t)sent);
	if (UL_LIKELY(sent == (ssize_t)offered))
		return true;
	conn->tx.blocked = true;
	ul_list_remove(&conn->tx.dirty_link);
	ul_tcp_epoll_update(conn);
	return false;
}

static UL_NOINLINE size_t
push_queue(struct tcp_conn *conn, uint32_t share)
{
	struct gather gather;
	size_t total = 0;

	for (unsigned n = 0; n < CALLS_PER_TURN && total < share && ul_tcp_has_output(conn); n++) {
		gather.share = share - (uint32_t)total;
		admit_long_frames(conn, gather.share);
		fill_batch(conn);
		gather_all(conn, &gather);
		total += gather.bytes;
		if (gather.count != 0 && !transmit(conn, gather.iov, gather.count, gather.bytes))
			return total;
	}
	if (ul_tcp_has_output(conn))
		ul_tcp_schedule_flush(conn);
	return total;
}

/* Take the socket's turn to write. Returns the bytes offered to it. */
static size_t
push(struct tcp_conn *conn, uint32_t share)
{
	uint32_t size = conn->tx.end - conn->tx.start;

	if (ul_tcp_has_urgent_frames(conn) || !ul_list_empty(&conn->tx.queue) ||
	    !ul_list_empty(&conn->tx.long_queue))
		return push_queue(conn, share);
	if (size != 0)
		transmit(conn, &(struct iovec){conn->batch + conn->tx.start, size}, 1, size);
	return size;
}

/* Sockets that the budget does not reach are first in the next flush. */
unsigned
ul_tcp_flush(struct ul_poller *poller)
{
	struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(ul_ni_core_of(poller));
	struct tcp_budget budget = {0};
	uint32_t share = UL_TCP_SHARE;
	struct ul_list round;
	unsigned count = 0;

	if (UL_UNLIKELY(!ul_list_empty(&ni_core->base.dispatch.pending)))
		ul_dispatch_pending(&ni_core->base);
	ul_list_init(&round);
	ul_list_splice(&round, &ni_core->dirty);
	if (round.next == round.prev && !ni_core->had_long_turn)
		share = LONG_TURN;
	while (!ul_list_empty(&round)) {
		struct tcp_conn *conn = UL_CONTAINER(round.next, struct tcp_conn, tx.dirty_link);
		size_t bytes;

		ul_list_remove(&conn->tx.dirty_link);
		bytes = push(conn, share);
		ni_core->had_long_turn |= bytes > 2 * UL_TCP_SHARE;
		count++;
		if (!ul_list_empty(&round) && !ul_tcp_budget_spend(&budget, ni_core, bytes)) {
			ul_list_splice(&round, &ni_core->dirty);
			ul_list_splice(&ni_core->dirty, &round);
		}
	}
	return count;
}
