/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reading from a socket. Frames are parsed in the input buffer, many for each system call. The part
 * of a long payload that has not been read ahead goes straight to the buffer that it matched.
 *
 * A socket with no unparsed bytes reads into its core's input buffer, which stays in the cache
 * however many sockets there are. It keeps in its own buffer only what it then cannot parse.
 */
#include "link/tcp/conn.h"
#include "mem/cursor.h"
#include "mem/pi.h"

/* From this length on, a further system call costs less than copying the payload. */
#define BULK_LENGTH 24576U
/* For this many frames after a long one, only BULK_READ_AHEAD bytes are read ahead. */
#define FRAMES_AFTER_BULK 4
#define BULK_READ_AHEAD 1024U

static uint32_t
rx_buffered(const struct tcp_conn *conn)
{
	return conn->rx.end - conn->rx.start;
}

static UL_INLINE void
note_length(struct tcp_conn *conn, uint32_t length)
{
	if (length >= BULK_LENGTH)
		conn->rx.after_bulk = FRAMES_AFTER_BULK;
	else if (conn->rx.after_bulk != 0)
		conn->rx.after_bulk--;
}

static UL_INLINE void
note_message(struct tcp_conn *conn)
{
	conn->idle.used = true;
	conn->rx.free_xfer->rx.from = conn->fixed.format.peer;
	conn->rx.free_xfer->rx.peer_core = conn->peer_core;
	ul_channel_heard(&conn->fixed.group_core->channel, &conn->fixed.ni_core->base.dispatch);
}

static UL_COLD void
violated(struct tcp_conn *conn, const char *what)
{
	UL_TCP_COUNT(conn->fixed.ni_core, protocol_errors, 1);
	ul_tcp_group_fail(conn->fixed.group_core, -EPROTO, what);
}

void
ul_tcp_violated(struct ul_rx *rx, const char *what)
{
	violated(UL_CONTAINER(rx, struct tcp_xfer, rx)->conn, what);
}

/* Account for @size bytes of the current payload that have been stored or discarded. */
static void
consumed(struct tcp_conn *conn, uint32_t size, int status)
{
	struct tcp_payload *payload = &conn->rx.payload;

	payload->left -= size;
	if (payload->left == 0 && payload->cookie != 0)
		ul_tcp_send_noop(conn, payload->cookie);
	if (payload->reader == NULL)
		return;
	payload->keep -= size;
	payload->offset += size;
	if (payload->keep == 0 || status != 0)
		ul_tcp_xfer_received(conn, status);
}

/* Pass on bytes of a payload that are in the input buffer. Returns whether there were any. */
static bool
take_payload(struct tcp_conn *conn)
{
	struct tcp_payload *payload = &conn->rx.payload;
	uint32_t size = UL_MIN(rx_buffered(conn), payload->left);
	int rc = 0;

	if (payload->reader != NULL) {
		if (payload->buf == NULL) {
			conn->rx.suspended = true;
			return false;
		}
		if (size >= payload->keep)
			size = payload->keep;
		else if (payload->buf->pi != NULL)
			size -= size % ul_pi_unit(payload->buf->pi);
		/* A spill has no T10 tuples, so rx.fault is not written while LNet has the rx. */
		rc = ul_buf_write(payload->buf, payload->offset, conn->rx.input + conn->rx.start,
				  size, &payload->reader->rx.fault);
	}
	if (size == 0)
		return false;
	conn->rx.start += size;
	consumed(conn, size, rc);
	return true;
}

/* Give LNet the message whose header is in free_xfer. Most end here, leaving the transfer free. */
static UL_INLINE void
deliver(struct tcp_conn *conn, const struct tcp_frame *frame, const uint8_t *data)
{
	struct ul_rx *rx = &conn->rx.free_xfer->rx;
	uint32_t length = rx->hdr.length;
	bool routed = ul_hdr_is_routed(&rx->hdr);
	bool windowed = conn->fixed.format.extended && !routed && ul_hdr_wants_answer(&rx->hdr);
	enum ul_verdict verdict;

	note_length(conn, length);
	rx->payload = data;
	verdict = UL_UNLIKELY(routed) ? ul_lnet_receive_routed(rx, &conn->fixed.group_core->channel)
				      : ul_lnet_receive(rx);
	if (UL_UNLIKELY(data == NULL)) {
		rx->payload = NULL;
		conn->rx.payload.left = length;
		conn->rx.payload.cookie = frame->cookie;
	} else {
		conn->rx.start += length;
		if (UL_UNLIKELY(frame->cookie != 0))
			ul_tcp_send_noop(conn, frame->cookie);
	}
	if (verdict != UL_RX_DONE || rx->answer_due) {
		conn->rx.free_xfer->windowed = windowed;
		ul_tcp_xfer_begin(conn, verdict);
	} else if (windowed) {
		ul_tcp_window_release(conn);
	}
}

static UL_NOINLINE void
deliver_credited(struct tcp_conn *conn, const uint8_t *data)
{
	struct tcp_xfer *xfer = conn->rx.free_xfer;
	uint32_t portal = xfer->rx.hdr.portal;
	enum ul_verdict verdict;

	note_length(conn, xfer->rx.hdr.length);
	conn->rx.start += xfer->rx.hdr.length;
	xfer->rx.payload = data;
	verdict = ul_lnet_receive(&xfer->rx);
	if (verdict == UL_RX_LATER)
		ul_tcp_set_wait_state(xfer, UL_TCP_WAIT_CREDITED);
	if (verdict != UL_RX_DONE || xfer->rx.answer_due)
		ul_tcp_xfer_begin(conn, verdict);
	ul_tcp_grant(conn, portal, UINT32_MAX);
	UL_TCP_COUNT(conn->fixed.ni_core, pauses, conn->flow.portals[portal].granted == 0);
}

/* The payload of an offer that has been released meanwhile is discarded. */
static const char *
take_data(struct tcp_conn *conn, const struct tcp_frame *frame, const struct ul_hdr *hdr)
{
	struct tcp_xfer *xfer = conn->offers[hdr->portal].in[frame->slot];

	if (xfer != NULL &&
	    (xfer->state != UL_TCP_XFER_ACCEPTED || xfer->rx.hdr.length != hdr->length))
		return "a payload that was not asked for";
	note_length(conn, hdr->length);
	conn->rx.payload.left = hdr->length;
	conn->rx.payload.cookie = 0;
	if (xfer != NULL)
		ul_tcp_xfer_data(xfer);
	return NULL;
}

/* Handle any frame but a MESSAGE, with its head at @at. Returns NULL, or the reason to close. */
static UL_NOINLINE const char *
take_other(struct tcp_conn *conn, const struct tcp_frame *frame, const uint8_t *at)
{
	struct ul_rx *rx = &conn->rx.free_xfer->rx;
	const char *problem;

	if (frame->type == UL_TCP_FRAME_NOOP)
		return NULL;
	if (frame->type == UL_TCP_FRAME_FLOW || frame->type == UL_TCP_FRAME_PORTALS)
		return ul_tcp_flow_receive(conn, frame->type, at);
	if (frame->type == UL_TCP_FRAME_DATA)
		return take_data(conn, frame, &rx->hdr);
	problem = ul_tcp_flow_admit(conn, frame, &rx->hdr);
	if (problem != NULL)
		return problem;
	if (frame->type == UL_TCP_FRAME_CREDITED) {
		deliver_credited(conn, at + frame->size);
	} else {
		rx->payload = NULL;
		ul_tcp_xfer_begin(conn, ul_lnet_receive(rx));
	}
	return NULL;
}

/*
 * A kernel that does not read our answers is throttled by our not reading its requests. A ulnet
 * peer is throttled by flow control, and its answers must still be read: it may be waiting for us
 * in the same way.
 */
static UL_COLD bool
has_too_many_xfers(const struct tcp_conn *conn)
{
	return !conn->fixed.format.extended ||
	       conn->rx.active - conn->rx.answering >= UL_TCP_MAX_ACTIVE ||
	       ul_tcp_xfers_in_use(conn) + 1 >= conn->fixed.xfer_count;
}

/* Begin the next frame. Returns false if too little of it has arrived, or it has to wait. */
static UL_INLINE bool
take_frame(struct tcp_conn *conn)
{
	const uint8_t *at = conn->rx.input + conn->rx.start;
	struct ul_hdr *hdr = &conn->rx.free_xfer->rx.hdr;
	uint32_t have = rx_buffered(conn);
	struct tcp_frame frame;
	const char *problem;
	bool whole;

	if (have == 0)
		return false;
	if (UL_UNLIKELY((conn->rx.active >= UL_TCP_MAX_ACTIVE && has_too_many_xfers(conn)) ||
			conn->tx.cookie_count == UL_TCP_MAX_COOKIES)) {
		conn->rx.suspended = true;
		return false;
	}
	problem = ul_tcp_head_decode(&conn->fixed.format, at, have, &frame, hdr);
	if (UL_UNLIKELY(problem != NULL)) {
		violated(conn, problem);
		return false;
	}
	if (frame.size > have)
		return false;
	if (UL_UNLIKELY(conn->rx.parked != 0) && frame.size != UL_TCP_PREFIX_SIZE &&
	    frame.type != UL_TCP_FRAME_DATA && ul_tcp_must_pause(conn, &frame, hdr)) {
		conn->rx.suspended = true;
		return false;
	}
	whole = (frame.type == UL_TCP_FRAME_MESSAGE || frame.type == UL_TCP_FRAME_CREDITED) &&
		hdr->length <= UL_TCP_ROOM;
	if (whole && hdr->length > have - frame.size)
		return false;
	conn->rx.start += frame.size;
	if (frame.size != UL_TCP_PREFIX_SIZE)
		note_message(conn);
	if (UL_LIKELY(frame.type == UL_TCP_FRAME_MESSAGE)) {
		deliver(conn, &frame, whole ? at + frame.size : NULL);
		return true;
	}
	problem = take_other(conn, &frame, at);
	if (problem != NULL)
		violated(conn, problem);
	return true;
}

/* Handling a frame can close the socket that it came on. */
static void
parse(struct tcp_conn *conn)
{
	while (conn->fd >= 0 &&
	       (conn->rx.payload.left != 0 ? take_payload(conn) : take_frame(conn)))
		;
}

/* Move the unparsed bytes to the start of the socket's own input buffer. */
static void
keep_unparsed(struct tcp_conn *conn)
{
	uint32_t have = rx_buffered(conn);

	if (have != 0 && conn->rx.input + conn->rx.start != conn->input)
		memmove(conn->input, conn->rx.input + conn->rx.start, have);
	conn->rx.input = conn->input;
	conn->rx.start = 0;
	conn->rx.end = have;
}

/* Where to read ahead to. Near long frames that is little, so that few bytes are copied twice. */
static struct iovec
input_room(struct tcp_conn *conn, bool direct)
{
	uint32_t have = rx_buffered(conn), room = UL_TCP_BUFFER_SIZE - have;
	uint8_t *input = have == 0 ? conn->fixed.ni_core->input : conn->input;

	conn->rx.input = input;
	if (conn->rx.after_bulk != 0 && (direct || conn->rx.payload.left == 0))
		room = have < UL_TCP_HEAD_SIZE ? BULK_READ_AHEAD : UL_TCP_ROOM;
	return (struct iovec){input + have, room};
}

/* This and the next function return what recv() does, and set *@asked to the room it was given. */
static UL_NOINLINE ssize_t
read_direct(struct tcp_conn *conn, size_t *asked)
{
	struct tcp_payload *payload = &conn->rx.payload;
	struct ul_cursor cursor = ul_cursor_of(payload->buf, payload->offset);
	uint32_t wanted = UL_MIN(payload->keep, UL_TCP_SHARE), kept;
	struct iovec iov[ULNET_MAX_PIECES + 1];
	size_t count = 0;
	ssize_t got;

	assert(rx_buffered(conn) == 0);
	for (uint32_t left = wanted; left != 0;) {
		char *piece;
		uint32_t size = ul_cursor_take(&cursor, left, &piece);

		iov[count++] = (struct iovec){piece, size};
		left -= size;
	}
	*asked = wanted;
	if (wanted == payload->keep) {
		iov[count] = input_room(conn, true);
		*asked += iov[count++].iov_len;
	}
	got = UL_TCP_OS(conn->fixed.ni_core->base.ni, recv, conn->fd, iov, count);
	if (got <= 0)
		return got;
	kept = UL_MIN((uint32_t)got, wanted);
	conn->rx.end = (uint32_t)got - kept;
	consumed(conn, kept, 0);
	return got;
}

static ssize_t
read_ahead(struct tcp_conn *conn, size_t *asked)
{
	struct iovec iov = input_room(conn, false);
	ssize_t got = UL_TCP_OS(conn->fixed.ni_core->base.ni, recv, conn->fd, &iov, 1);

	*asked = iov.iov_len;
	if (got > 0)
		conn->rx.end += (uint32_t)got;
	return got;
}

/* End of file between two frames is an orderly close. Anywhere else it is a failure. */
static UL_COLD void
stream_ended(struct tcp_conn *conn, int error)
{
	if (error == 0 && conn->idle.agreed) {
		ul_tcp_close_idle(conn->fixed.group_core);
	} else if (error != 0) {
		ul_tcp_group_fail(conn->fixed.group_core,
				  error == ETIMEDOUT ? -ETIMEDOUT : -ECONNRESET, strerror(error));
	} else if (rx_buffered(conn) != 0 || conn->rx.payload.left != 0) {
		ul_tcp_group_fail(conn->fixed.group_core, -ECONNRESET,
				  "it closed in the middle of a message");
	} else {
		ul_tcp_peer_closed(conn, true);
		ul_tcp_flow_end(conn, conn->fixed.group_core->status);
		ul_tcp_epoll_update(conn);
	}
}

static UL_NOINLINE size_t
resume_parsing(struct tcp_conn *conn)
{
	uint32_t start = conn->rx.start, parsed;

	conn->rx.suspended = false;
	parse(conn);
	parsed = conn->rx.start - start;
	if (!conn->rx.suspended || parsed != 0)
		conn->rx.paused_ms = 0;
	conn->rx.paused &= conn->rx.suspended;
	if (!conn->rx.suspended)
		keep_unparsed(conn);
	return parsed + 1;
}

/*
 * A read that fills its room has probably left bytes in the socket, so another read follows. But
 * if short frames go both ways, the turn ends there. The answers so far then leave, and the peer
 * works on them while this side reads on; otherwise the two would take turns with the whole window.
 */
size_t
ul_tcp_receive(struct tcp_conn *conn)
{
	const struct tcp_payload *payload = &conn->rx.payload;
	size_t total = 0, asked;
	ssize_t got;

	UL_TCP_ASSERT_OWNER(conn);
	if (UL_UNLIKELY(conn->rx.suspended))
		return resume_parsing(conn);
	do {
		got = payload->reader != NULL && payload->buf->pi == NULL
			      ? read_direct(conn, &asked)
			      : read_ahead(conn, &asked);
		if (got == -EAGAIN)
			return total;
		if (UL_UNLIKELY(got <= 0)) {
			stream_ended(conn, (int)-got);
			return total + 1;
		}
		total += (size_t)got;
		conn->rx.seen = true;
		conn->has_pages = true;
		parse(conn);
		keep_unparsed(conn);
	} while ((size_t)got == asked && total < UL_TCP_SHARE && !conn->rx.suspended &&
		 conn->fd >= 0 && !(conn->rx.two_way && conn->rx.after_bulk == 0));
	conn->rx.two_way = false;
	return total;
}
