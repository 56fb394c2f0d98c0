/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Limits on the PUTs of one connection that wait on lazy portals. An immediate one has returned its
 * credit. A PUT_REQ cannot, so only as many may wait as leave the high-water mark within reach.
 * At either limit a ulnet peer is asked to pause that portal; a kernel's PUT is refused.
 */
#include "o2ib/conn.h"

/* A portal that is paused with nothing waiting on it is tried again after this long. */
#define EMPTY_PAUSE_MS 100

static uint32_t
request_limit(const struct o2ib_conn *conn)
{
	return UL_MIN(conn->depth - conn->mark,
		      conn->extended ? O2IB_PARKED_REQUESTS : conn->depth);
}

/* Each flooded portal can add a queue's worth, which must not reach rx_hold and stop all else. */
static bool
is_crowded(const struct o2ib_conn *conn)
{
	return conn->parked + conn->depth + O2IB_ANSWER_BACKLOG / 2 >= conn->rx_hold;
}

static void
set_paused(struct o2ib_conn *conn, uint64_t paused)
{
	if (paused == conn->note.paused || !conn->extended)
		return;
	if (paused & ~conn->note.paused)
		O2IB_COUNT(conn, pauses);
	conn->note.paused = paused;
	conn->note_due = true;
	o2ib_kick(conn);
}

static bool
refuse(struct o2ib_xfer *xfer)
{
	struct o2ib_conn *conn = xfer->conn;
	struct ul_exec *exec = o2ib_exec(conn);

	xfer->status = -ENOBUFS;
	O2IB_COUNT(conn, lazy_refused);
	ul_log_limited(
		&exec->log_limit, exec->now, ULNET_LOG_WARNING,
		"a PUT from %s cannot wait on portal %u: expose more buffers or raise lazy_limit",
		UL_NID_TEXT(conn->format.peer), xfer->rx.hdr.portal);
	return false;
}

bool
o2ib_park(struct ul_rx *rx)
{
	struct o2ib_xfer *xfer = UL_CONTAINER(rx, struct o2ib_xfer, rx);
	struct o2ib_conn *conn = xfer->conn;
	uint32_t limit = o2ib_tunables(conn)->lazy_limit;
	uint64_t with_portal = conn->note.paused | UINT64_C(1) << rx->hdr.portal;
	bool request = xfer->owes != 0;

	if (conn->evicting || (request && conn->state != O2IB_CONN_OPEN)) {
		xfer->status = -ENOBUFS;
		return false;
	}
	if (request && conn->parked_requests >= request_limit(conn)) {
		if (!conn->extended)
			return refuse(xfer);
		set_paused(conn, with_portal);
		if (conn->parked_on[rx->hdr.portal] == 0 && !ul_timer_running(&conn->pause_timer))
			ul_timer_start(&o2ib_exec(conn)->timers, &conn->pause_timer,
				       EMPTY_PAUSE_MS);
		xfer->status = -EAGAIN;
		rx->resent = true;
		return false;
	}
	/* What a ulnet peer has sent before it hears of the pause is kept. */
	if (conn->parked >= limit && !conn->extended)
		return refuse(xfer);
	xfer->parked = true;
	rx->resent = false;
	conn->parked_requests += request;
	conn->parked_on[rx->hdr.portal]++;
	if (++conn->parked >= limit)
		set_paused(conn, with_portal | (is_crowded(conn) ? ul_lnet_lazy_portals(rx) : 0));
	o2ib_touch(conn);
	return true;
}

static void
resume_portals(struct o2ib_conn *conn)
{
	uint64_t paused = conn->note.paused;

	if (is_crowded(conn))
		return;
	if (conn->parked <= o2ib_tunables(conn)->lazy_limit / 2 &&
	    conn->parked_requests <= request_limit(conn) / 2)
		paused = 0;
	for (uint64_t bits = paused; bits != 0; bits &= bits - 1)
		if (conn->parked_on[__builtin_ctzll(bits)] == 0)
			paused &= ~(bits & -bits);
	set_paused(conn, paused);
}

void
o2ib_pause_timer_fired(struct ul_timer *timer)
{
	resume_portals(UL_CONTAINER(timer, struct o2ib_conn, pause_timer));
}

void
o2ib_unpark(struct o2ib_xfer *xfer)
{
	struct o2ib_conn *conn = xfer->conn;

	xfer->parked = false;
	conn->parked--;
	conn->parked_requests -= xfer->owes != 0;
	conn->parked_on[xfer->rx.hdr.portal]--;
	if (conn->note.paused != 0)
		resume_portals(conn);
}

/* An immediate PUT has its data with it, so it can go on waiting after its connection has closed.
 */
void
o2ib_evict(struct o2ib_conn *conn, bool requests_only)
{
	conn->evicting |= !requests_only;
	for (uint32_t i = 0; i < conn->xfers_touched; i++) {
		struct o2ib_xfer *xfer = &conn->xfers[i];

		if (xfer->parked && (!requests_only || xfer->owes != 0))
			ul_lnet_evict(&xfer->rx);
	}
}
