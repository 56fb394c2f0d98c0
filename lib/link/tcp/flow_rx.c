/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiver's side of flow.h: granting credits, and answering offers. */
#include "link/tcp/conn.h"

#define MIN_CREDITS 2U

static uint32_t
left_of(uint32_t limit, uint32_t used)
{
	return limit - UL_MIN(limit, used);
}

/*
 * The most credits that a portal of one socket has at a time. Credits cannot be taken back, so the
 * limit shrinks as sockets are added: all credits spent at once would take a sixth of lazy_bytes.
 */
static uint32_t
credit_limit(const struct tcp_ni_core *ni_core)
{
	uint64_t sockets = (uint64_t)UL_MAX(ni_core->conn_count, 1U) * ni_core->base.ni->core_count;
	uint64_t fair =
		ul_tcp_tunables(ni_core)->lazy_bytes / 6 / sizeof(struct tcp_xfer) / sockets;

	return (uint32_t)UL_MIN(UL_MAX(fair, MIN_CREDITS), UL_TCP_MAX_CREDITS);
}

/* A portal with no waiting PUT gets its full credits, however many wait on other portals. */
static uint32_t
credits_wanted(const struct tcp_conn *conn, const struct tcp_portal *portal)
{
	uint32_t limit = ul_tcp_tunables(conn->fixed.ni_core)->lazy_limit;
	uint32_t wanted = UL_MIN(credit_limit(conn->fixed.ni_core), limit);

	if (portal->waiting == 0)
		return wanted;
	wanted = UL_MIN(wanted, left_of(limit, conn->flow.waiting));
	while (wanted != 0 && !ul_tcp_has_share(conn, wanted * sizeof(struct tcp_xfer)))
		wanted /= 2;
	return wanted;
}

void
ul_tcp_grant(struct tcp_conn *conn, uint32_t index, uint32_t most)
{
	struct tcp_flow *flow = &conn->flow;
	struct tcp_portal *portal = &flow->portals[index];
	uint32_t wanted, spare, more;

	if (portal->granted > UL_TCP_MAX_CREDITS / 2 || !(flow->own_lazy >> index & 1) ||
	    !ul_tcp_can_send(conn))
		return;
	wanted = UL_MIN(credits_wanted(conn, portal), most);
	if (portal->granted > wanted / 2)
		return;
	spare = left_of(ul_tcp_tunables(conn->fixed.ni_core)->lazy_limit + UL_TCP_SPARE_CREDITS,
			flow->waiting + flow->granted);
	more = UL_MIN(wanted - portal->granted, spare / 2);
	/* With no credit out and no PUT waiting, no later event would grant a credit. */
	if (more + portal->granted + portal->waiting == 0)
		more = 1;
	if (more == 0)
		return;
	portal->granted += more;
	flow->granted += more;
	ul_tcp_flow_due(conn, index)->credits += more;
}

const char *
ul_tcp_flow_admit(struct tcp_conn *conn, const struct tcp_frame *frame, const struct ul_hdr *hdr)
{
	struct tcp_portal *portal = &conn->flow.portals[hdr->portal];

	if ((hdr->length > UL_TCP_ROOM) != (frame->type == UL_TCP_FRAME_OFFER))
		return "a PUT in the wrong kind of frame for its length";
	if (frame->type == UL_TCP_FRAME_OFFER) {
		if (conn->offers[hdr->portal].in[frame->slot] != NULL ||
		    (portal->due.released >> frame->slot & 1))
			return "an offer in a slot that is in use";
		conn->offers[hdr->portal].in[frame->slot] = conn->rx.free_xfer;
		conn->rx.free_xfer->slot = frame->slot;
		conn->rx.free_xfer->offer_status = 0;
		conn->rx.free_xfer->offered = true;
		return NULL;
	}
	if (portal->granted == 0)
		return "a PUT for which it had no credit";
	portal->granted--;
	conn->flow.granted--;
	return NULL;
}

void
ul_tcp_window_release(struct tcp_conn *conn)
{
	if (++conn->flow.window_due == UL_TCP_WINDOW / 4)
		ul_tcp_send_portals(conn, 0);
}

void
ul_tcp_offer_release(struct tcp_xfer *xfer)
{
	struct tcp_flow_msg *due = ul_tcp_flow_due(xfer->conn, xfer->rx.hdr.portal);
	uint8_t bit = (uint8_t)(1U << xfer->slot);

	xfer->conn->offers[xfer->rx.hdr.portal].in[xfer->slot] = NULL;
	xfer->offered = false;
	due->released |= bit;
	if (!xfer->rx.matched && xfer->rx.status == -ENOBUFS)
		due->refused |= bit;
}

void
ul_tcp_offers_cancel(struct tcp_conn *conn, uint32_t portal, uint32_t slots, int status)
{
	for (; slots != 0; slots &= slots - 1) {
		struct tcp_xfer *xfer = conn->offers[portal].in[__builtin_ctz(slots)];

		if (xfer == NULL)
			continue;
		xfer->offer_status = status;
		if (xfer->state == UL_TCP_XFER_DEFERRED)
			ul_lnet_evict(&xfer->rx);
		else
			ul_tcp_abort_rx(&xfer->rx, status);
	}
}
