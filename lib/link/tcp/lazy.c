/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * PUTs that are parked on lazy portals. Each is read out of the stream, so that the frames behind
 * it can be read. A ulnet peer sends no more PUTs than may be parked (flow.h). A kernel has no such
 * flow control, so at lazy_limit, or at the end of its share of lazy_bytes, its socket is paused
 * until there is room. No PUT is dropped to make room.
 */
#include "link/tcp/conn.h"

bool
ul_tcp_has_share(const struct tcp_conn *conn, uint64_t bytes)
{
	return ul_lazy_has_room(&conn->fixed.ni_core->base,
				&conn->fixed.group_core->shared->quota->lazy, bytes);
}

static void
charge(struct tcp_conn *conn, int64_t bytes)
{
	ul_lazy_charge(&conn->fixed.ni_core->base, &conn->fixed.group_core->shared->quota->lazy,
		       bytes);
}

static void
pause_rx(struct tcp_conn *conn)
{
	UL_TCP_COUNT(conn->fixed.ni_core, pauses, !conn->rx.paused);
	conn->rx.paused = true;
}

/* A PUT to a portal with no waiting PUT is always read, since a buffer may be there for it. */
static bool
lacks_room(const struct tcp_conn *conn, const struct ul_hdr *hdr)
{
	return hdr->type == UL_HDR_PUT && hdr->portal < ULNET_PORTALS &&
	       conn->flow.portals[hdr->portal].waiting != 0 &&
	       (conn->rx.parked >= ul_tcp_tunables(conn->fixed.ni_core)->lazy_limit ||
		!ul_tcp_has_share(conn, sizeof(struct tcp_xfer)));
}

bool
ul_tcp_must_pause(struct tcp_conn *conn, const struct tcp_frame *frame, const struct ul_hdr *hdr)
{
	/* The last transfer stays free, for decoding into. */
	if (ul_tcp_xfers_in_use(conn) + 1 < conn->fixed.xfer_count &&
	    (frame->type != UL_TCP_FRAME_MESSAGE || !lacks_room(conn, hdr)))
		return false;
	pause_rx(conn);
	return true;
}

void
ul_tcp_spill_drop(struct tcp_xfer *xfer)
{
	if (xfer->charged == 0)
		return;
	charge(xfer->conn, -(int64_t)xfer->charged);
	xfer->charged = 0;
	ul_tcp_spill_free(xfer->conn, xfer->spill);
	xfer->spill = NULL;
}

/* The parked PUT whose payload is next in the stream and has nowhere to go, or NULL. */
static struct tcp_xfer *
blocking_put(const struct tcp_conn *conn)
{
	struct tcp_xfer *xfer = conn->rx.payload.reader;

	if (xfer == NULL || xfer->wait_state != UL_TCP_WAIT_PARKED || xfer->spill != NULL)
		return NULL;
	return xfer;
}

static tcp_spill_fn on_spill;

/* Without room in the peer's share, the payload stays in the socket. */
void
ul_tcp_spill_parked(struct tcp_conn *conn)
{
	struct tcp_xfer *xfer = blocking_put(conn);

	if (xfer == NULL)
		return;
	if (xfer->charged == 0) {
		if (!ul_tcp_has_share(conn, xfer->rx.hdr.length)) {
			pause_rx(conn);
			return;
		}
		xfer->charged = xfer->rx.hdr.length;
		charge(conn, xfer->charged);
	}
	ul_tcp_spill_request(conn, &conn->rx.spill_request, xfer->charged, on_spill);
}

/*
 * The PUT that asked for the spill may have matched since, and another PUT may block the stream
 * now.
 */
static void
on_spill(struct tcp_conn *conn, struct tcp_spill *spill)
{
	struct tcp_xfer *xfer = blocking_put(conn);

	if (xfer != NULL && spill == NULL) {
		ul_tcp_spill_drop(xfer);
		pause_rx(conn);
	} else if (xfer == NULL || xfer->charged != spill->buf.length) {
		ul_tcp_spill_free(conn, spill);
		ul_tcp_spill_parked(conn);
	} else {
		xfer->spill = spill;
		conn->rx.payload.buf = &spill->buf;
		conn->rx.payload.offset = 0;
		conn->rx.payload.keep = spill->buf.length;
		ul_tcp_retry_rx(conn);
	}
}

void
ul_tcp_lazy_tick(struct tcp_conn *conn)
{
	ul_tcp_spill_parked(conn);
	if (conn->rx.paused)
		ul_tcp_retry_rx(conn);
	for (uint64_t bits = conn->flow.own_lazy; bits != 0; bits &= bits - 1) {
		uint32_t portal = (uint32_t)__builtin_ctzll(bits);

		if (conn->flow.portals[portal].waiting != 0)
			ul_tcp_grant(conn, portal, UINT32_MAX);
	}
}

void
ul_tcp_set_wait_state(struct tcp_xfer *xfer, enum tcp_wait_state state)
{
	static const unsigned allowed[] = {
		[UL_TCP_WAIT_NONE] = UL_STATE(UL_TCP_WAIT_CREDITED) | UL_STATE(UL_TCP_WAIT_PARKED),
		[UL_TCP_WAIT_CREDITED] = UL_STATE(UL_TCP_WAIT_NONE) | UL_STATE(UL_TCP_WAIT_PARKED),
		[UL_TCP_WAIT_PARKED] = UL_STATE(UL_TCP_WAIT_NONE),
	};
	struct tcp_conn *conn = xfer->conn;
	int waiting = (state != UL_TCP_WAIT_NONE) - (xfer->wait_state != UL_TCP_WAIT_NONE);
	int parked = (state == UL_TCP_WAIT_PARKED) - (xfer->wait_state == UL_TCP_WAIT_PARKED);

	UL_TCP_ASSERT_OWNER(conn);
	UL_SET_STATE(xfer->wait_state, state, allowed);
	conn->flow.waiting += (uint32_t)waiting;
	conn->flow.portals[xfer->rx.hdr.portal].waiting += (uint32_t)waiting;
	if (parked != 0) {
		conn->rx.parked += (uint32_t)parked;
		conn->rx.active -= (uint32_t)parked;
		charge(conn, parked * (int64_t)sizeof(*xfer));
		ul_tcp_retry_rx(conn);
	}
}

bool
ul_tcp_park(struct ul_rx *rx)
{
	struct tcp_xfer *xfer = UL_CONTAINER(rx, struct tcp_xfer, rx);
	struct tcp_conn *conn = xfer->conn;

	if (conn->fixed.group_core->evicting || (!xfer->whole && conn->fd < 0))
		return false;
	ul_tcp_set_wait_state(xfer, UL_TCP_WAIT_PARKED);
	ul_tcp_xfer_leave_window(xfer);
	ul_tcp_spill_parked(conn);
	return true;
}

void
ul_tcp_evict(struct tcp_conn *conn)
{
	for (uint32_t i = 0; conn->rx.parked != 0 && i < conn->rx.xfers_used; i++)
		if (conn->xfers[i].wait_state == UL_TCP_WAIT_PARKED)
			ul_lnet_evict(&conn->xfers[i].rx);
}
