/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Back-pressure on a connection whose PUTs are parked on lazy portals. The connection is full at
 * lazy_limit PUTs, or when its peer has used up its share of lazy_bytes. A PUT that arrives after
 * that is still parked: nothing is dropped here.
 *
 * A ulnet peer is asked to pause the portal, so its other messages still pass. A parked PUT_REQ
 * keeps its credit. So only a few PUT_REQs may be parked, which leaves enough credits to reach
 * credits_hiw. Further PUT_REQs are refused with -EAGAIN, and the peer sends them again after the
 * pause.
 *
 * A kernel cannot be asked to pause. Each of its parked PUT_REQs keeps its credit, and so does each
 * immediate PUT beyond the limit, until the kernel has no credit left to send with.
 */
#include "link/o2ib/xfer.h"

/* A portal that is paused with no PUT parked on it is resumed after this long. */
#define EMPTY_PAUSE_MS 100

/* Each connection may park this many PUTs, even if other peers have used up lazy_bytes. */
#define GUARANTEED_PUTS 8U

/* A room takes memory a page at a time. */
#define ROOM_UNIT 4096U

/* The memory that a waiting PUT keeps in use, if it has no more than a page of payload. */
#define PUT_BYTES ((int64_t)sizeof(struct o2ib_xfer) + ROOM_UNIT)

/* The same for any PUT: its transfer, and the part of that transfer's room that it has touched. */
static int64_t
bytes_held(const struct o2ib_xfer *xfer)
{
	uint32_t payload = xfer->kind == O2IB_PEER_IMMEDIATE ? xfer->rx.hdr.length : 0;

	return (int64_t)sizeof(*xfer) + UL_ROUND_UP(UL_MAX(payload, 1U), ROOM_UNIT);
}

/* How many PUTs may be parked: lazy_limit if the peer's share has room for @more, or else a few. */
static uint32_t
put_limit(const struct o2ib_conn *conn, uint32_t more)
{
	uint32_t limit = o2ib_tunables(conn)->lazy_limit;

	if (ul_lazy_has_room(&conn->ni_core->base, conn->params.share, (uint64_t)more * PUT_BYTES))
		return limit;
	return UL_MIN(limit, GUARANTEED_PUTS);
}

static uint32_t
request_limit(const struct o2ib_conn *conn)
{
	return UL_MIN(conn->params.depth - conn->params.credits_hiw, O2IB_PARKED_REQUESTS);
}

/*
 * Each flooded portal can add depth PUTs before its pause takes effect. Near rx_hold, which would
 * stop all traffic, every lazy portal is therefore paused at once.
 */
static bool
is_near_rx_hold(const struct o2ib_conn *conn)
{
	return conn->lazy.parked + conn->params.depth + O2IB_ANSWER_BACKLOG / 2 >=
	       conn->params.rx_hold;
}

static void
set_paused(struct o2ib_conn *conn, uint64_t paused)
{
	if (paused == conn->ctrl.paused)
		return;
	if (paused & ~conn->ctrl.paused)
		O2IB_COUNT(conn, pauses);
	conn->ctrl.paused = paused;
	conn->ctrl_due = true;
	o2ib_mark_queued(conn);
}

static void
pause_portal(struct o2ib_conn *conn, const struct ul_rx *rx)
{
	set_paused(conn, conn->ctrl.paused | UINT64_C(1) << rx->hdr.portal |
				 (is_near_rx_hold(conn) ? ul_lnet_lazy_portals(rx) : 0));
}

/*
 * Resume each portal that has no parked PUT, or all portals once the parked PUTs are down to half
 * the limits.
 */
static void
resume_portals(struct o2ib_conn *conn)
{
	uint64_t paused = conn->ctrl.paused;

	if (paused == 0 || is_near_rx_hold(conn))
		return;
	if (conn->lazy.parked <= put_limit(conn, conn->lazy.parked) / 2 &&
	    conn->lazy.parked_requests <= request_limit(conn) / 2)
		paused = 0;
	for (uint64_t bits = paused; bits != 0; bits &= bits - 1)
		if (conn->lazy.parked_on[__builtin_ctzll(bits)] == 0)
			paused &= ~(bits & -bits);
	set_paused(conn, paused);
}

void
o2ib_pause_timer_fired(struct ul_timer *timer)
{
	resume_portals(UL_CONTAINER(timer, struct o2ib_conn, lazy.pause_timer));
}

/* The peer's credits that no waiting message holds. */
static uint32_t
free_credits(const struct o2ib_conn *conn)
{
	uint32_t held = conn->credits.held + conn->lazy.parked_requests + conn->transit_requests;

	return conn->params.depth - UL_MIN(held, conn->params.depth);
}

/* Keep @held credits back, and lower the high-water mark so that NOOPs still return the rest. */
static void
hold_credits(struct o2ib_conn *conn, uint32_t held)
{
	if (conn->credits.held == 0 && held != 0)
		O2IB_COUNT(conn, pauses);
	conn->credits.held = held;
	conn->credits.withhold_from = held != 0 ? 0 : conn->params.deferred_hold;
	conn->credits.hiw = UL_MIN(conn->params.credits_hiw, UL_MAX(free_credits(conn), 1U));
	o2ib_mark_dirty(conn);
}

/* A PUT_REQ keeps its credit while it waits, so the peer's other messages have fewer to share. */
void
o2ib_count_transit(struct o2ib_xfer *xfer, int change)
{
	struct o2ib_conn *conn = xfer->conn;

	xfer->rx.in_transit = change > 0;
	conn->in_transit += (uint32_t)change;
	if (xfer->kind == O2IB_PEER_PUT_REQ) {
		conn->transit_requests += (uint32_t)change;
		hold_credits(conn, conn->credits.held);
	}
}

/* Let the peer send again, as far as there is room. */
static void
release_backpressure(struct o2ib_conn *conn)
{
	if (conn->params.is_ulnet) {
		resume_portals(conn);
		hold_credits(conn, 0);
	} else {
		uint32_t excess = conn->lazy.parked - UL_MIN(put_limit(conn, 0), conn->lazy.parked);

		hold_credits(conn, UL_MIN(conn->credits.held, excess));
	}
}

bool
o2ib_park(struct ul_rx *rx)
{
	struct o2ib_xfer *xfer = UL_CONTAINER(rx, struct o2ib_xfer, rx);
	struct o2ib_conn *conn = xfer->conn;
	struct o2ib_lazy *lazy = &conn->lazy;
	bool request = xfer->kind == O2IB_PEER_PUT_REQ;

	if (lazy->evicting || (request && conn->state != O2IB_CONN_OPEN && !o2ib_closes_idle(conn)))
		return false;
	if (request && conn->params.is_ulnet && lazy->parked_requests >= request_limit(conn)) {
		pause_portal(conn, rx);
		if (lazy->parked_on[rx->hdr.portal] == 0 && !ul_timer_running(&lazy->pause_timer))
			o2ib_start_timer(conn, &lazy->pause_timer, EMPTY_PAUSE_MS);
		rx->resent = true;
		return false;
	}
	o2ib_xfer_set_lnet_state(xfer, O2IB_LNET_PARKED);
	lazy->parked++;
	lazy->parked_requests += request;
	lazy->parked_on[rx->hdr.portal]++;
	ul_lazy_charge(&conn->ni_core->base, conn->params.share, bytes_held(xfer));
	o2ib_mark_dirty(conn);
	if (conn->params.is_ulnet) {
		if (lazy->parked >= put_limit(conn, 1))
			pause_portal(conn, rx);
	} else if (request) {
		hold_credits(conn, conn->credits.held);
		/* Refuse the PUT_REQ before the kernel times out and closes the connection. */
		o2ib_start_timer(conn, &xfer->timer, o2ib_tunables(conn)->timeout / 5 * 3);
	} else {
		hold_credits(conn, conn->credits.held + (lazy->parked > put_limit(conn, 0)));
	}
	return true;
}

void
o2ib_unpark(struct o2ib_xfer *xfer)
{
	struct o2ib_conn *conn = xfer->conn;

	conn->lazy.parked--;
	conn->lazy.parked_requests -= xfer->kind == O2IB_PEER_PUT_REQ;
	conn->lazy.parked_on[xfer->rx.hdr.portal]--;
	conn->liveness.starved_ms = 0;
	ul_lazy_charge(&conn->ni_core->base, conn->params.share, -bytes_held(xfer));
	release_backpressure(conn);
}

bool
o2ib_lazy_starves(struct o2ib_conn *conn)
{
	if (conn->lazy.parked == 0)
		return false;
	release_backpressure(conn); /* other peers may have made room */
	return conn->credits.held != 0 && free_credits(conn) == 0;
}

void
o2ib_evict_withdrawn(struct o2ib_conn *conn, uint32_t cookies)
{
	UL_LIST_FOREACH(node, &conn->xfers) {
		struct o2ib_xfer *xfer = O2IB_XFER_OF(node);

		if ((xfer->lnet_state == O2IB_LNET_MATCHING ||
		     xfer->lnet_state == O2IB_LNET_PARKED) &&
		    xfer->kind == O2IB_PEER_PUT_REQ && xfer->rx.hdr.type == UL_HDR_PUT &&
		    (cookies & o2ib_cookie_bit(xfer->peer_cookie))) {
			xfer->rx.resent = true;
			ul_lnet_evict(&xfer->rx);
		}
	}
}

/* A parked immediate PUT has its data already, so it may stay when its connection closes. */
void
o2ib_evict(struct o2ib_conn *conn, bool requests_only)
{
	conn->lazy.evicting |= !requests_only;
	UL_LIST_FOREACH(node, &conn->xfers) {
		struct o2ib_xfer *xfer = O2IB_XFER_OF(node);
		bool waits = xfer->lnet_state == O2IB_LNET_PARKED ||
			     (xfer->rx.in_transit && !o2ib_is_live(conn));

		if (waits && (!requests_only || xfer->kind == O2IB_PEER_PUT_REQ))
			ul_lnet_evict(&xfer->rx);
	}
}
