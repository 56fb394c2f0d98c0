/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * PUTs that wait on lazy portals. Each is taken out of the stream, so that what follows it can be
 * read. A ulnet peer sends no more than may wait (flow.h). A kernel cannot be told, so at
 * lazy_limit or at the end of its share of lazy_bytes its socket is not read until there is room.
 * No PUT is dropped to make room.
 */
#include "link/tcp/conn.h"

bool
ul_tcp_has_share(const struct tcp_conn *conn, uint64_t bytes)
{
	return ul_lazy_has_room(&conn->ni_core->base, &conn->group_core->group->quota->lazy, bytes);
}

static void
charge(struct tcp_conn *conn, int64_t bytes)
{
	ul_lazy_charge(&conn->ni_core->base, &conn->group_core->group->quota->lazy, bytes);
}

static void
pause_rx(struct tcp_conn *conn)
{
	UL_TCP_COUNT(conn->ni_core, pauses, !conn->paused);
	conn->paused = true;
}

/* A portal on which nothing waits may have a buffer for the PUT, so the PUT is read. */
static bool
lacks_room(const struct tcp_conn *conn, const struct ul_hdr *hdr)
{
	return hdr->type == UL_HDR_PUT && hdr->portal < ULNET_PORTALS &&
	       conn->flow.portals[hdr->portal].waiting != 0 &&
	       (conn->parked >= ul_tcp_tunables(conn->ni_core)->lazy_limit ||
		!ul_tcp_has_share(conn, sizeof(struct tcp_xfer)));
}

bool
ul_tcp_must_pause(struct tcp_conn *conn, const struct tcp_frame *frame, const struct ul_hdr *hdr)
{
	/* The last transfer stays free, for decoding into. */
	if (conn->busy + conn->parked + conn->accepted + 1 < conn->xfer_count &&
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
	struct tcp_xfer *xfer = conn->payload.reader;

	return xfer != NULL && xfer->parked && xfer->spill == NULL ? xfer : NULL;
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
	ul_tcp_spill_request(conn, &conn->park_request, xfer->charged, on_spill);
}

/* The PUT that asked may have found a buffer since, and another may be waiting in its place. */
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
		conn->payload.buf = &spill->buf;
		conn->payload.offset = 0;
		conn->payload.keep = spill->buf.length;
		ul_tcp_retry_rx(conn);
	}
}

void
ul_tcp_lazy_tick(struct tcp_conn *conn)
{
	ul_tcp_spill_parked(conn);
	if (conn->paused)
		ul_tcp_retry_rx(conn);
	for (uint64_t bits = conn->flow.own_lazy; bits != 0; bits &= bits - 1) {
		uint32_t portal = (uint32_t)__builtin_ctzll(bits);

		if (conn->flow.portals[portal].waiting != 0)
			ul_tcp_grant(conn, portal, UINT32_MAX);
	}
}

void
ul_tcp_begin_waiting(struct tcp_xfer *xfer)
{
	if (xfer->waiting)
		return;
	xfer->waiting = true;
	xfer->conn->flow.waiting++;
	xfer->conn->flow.portals[xfer->rx.hdr.portal].waiting++;
}

bool
ul_tcp_park(struct ul_rx *rx)
{
	struct tcp_xfer *xfer = UL_CONTAINER(rx, struct tcp_xfer, rx);
	struct tcp_conn *conn = xfer->conn;

	if (conn->group_core->evicting || (!xfer->whole && conn->fd < 0))
		return false;
	xfer->parked = true;
	conn->parked++;
	conn->busy--;
	charge(conn, sizeof(*xfer));
	ul_tcp_begin_waiting(xfer);
	ul_tcp_spill_parked(conn);
	ul_tcp_retry_rx(conn);
	return true;
}

void
ul_tcp_end_waiting(struct tcp_xfer *xfer)
{
	struct tcp_conn *conn = xfer->conn;

	xfer->waiting = false;
	conn->flow.waiting--;
	conn->flow.portals[xfer->rx.hdr.portal].waiting--;
	if (xfer->parked) {
		xfer->parked = false;
		conn->parked--;
		conn->busy++;
		conn->paused_ms = 0;
		charge(conn, -(int64_t)sizeof(*xfer));
		ul_tcp_retry_rx(conn);
	}
	ul_tcp_grant(conn, xfer->rx.hdr.portal, UINT32_MAX);
}

void
ul_tcp_evict(struct tcp_conn *conn)
{
	for (uint32_t i = 0; conn->parked != 0 && i < conn->xfers_used; i++)
		if (conn->xfers[i].parked)
			ul_lnet_evict(&conn->xfers[i].rx);
}
