/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending and receiving the FLOW and PORTALS frames of flow.h. */
#include "link/tcp/conn.h"

/* A portal's first grant is small, so that portals which the peer never uses reserve little. */
#define FIRST_CREDITS 16

static void
want_flush(struct tcp_conn *conn)
{
	if (ul_tcp_can_send(conn)) {
		conn->tx.flow_due = true;
		ul_tcp_schedule_flush(conn);
	}
}

struct tcp_flow_msg *
ul_tcp_flow_due(struct tcp_conn *conn, uint32_t portal)
{
	conn->flow.due |= UINT64_C(1) << portal;
	want_flush(conn);
	return &conn->flow.portals[portal].due;
}

void
ul_tcp_send_portals(struct tcp_conn *conn, uint32_t flags)
{
	conn->flow.flags_due |= flags;
	conn->flow.portals_due = true;
	want_flush(conn);
}

void
ul_tcp_flow_announce(struct tcp_conn *conn)
{
	uint64_t before = conn->flow.own_lazy;

	if (!conn->fixed.format.extended)
		return;
	conn->flow.own_lazy = ul_lnet_lazy_portals(&conn->rx.free_xfer->rx);
	for (uint64_t bits = conn->flow.own_lazy & ~before; bits != 0; bits &= bits - 1)
		ul_tcp_grant(conn, (uint32_t)__builtin_ctzll(bits), FIRST_CREDITS);
	if (conn->flow.own_lazy != before)
		ul_tcp_send_portals(conn, 0);
}

void
ul_tcp_flow_start(struct tcp_conn *conn)
{
	if (!conn->fixed.format.extended)
		return;
	conn->flow.peer_lazy = UINT64_MAX;
	ul_list_init(&conn->flow.early);
	for (unsigned i = 0; i < ULNET_PORTALS; i++)
		ul_list_init(&conn->flow.portals[i].held);
	ul_tcp_flow_announce(conn);
	ul_tcp_send_portals(conn, 0);
}

/* Whether a FLOW frame has only credits, which a peer that has closed cannot use. */
static bool
is_needless(const struct tcp_conn *conn, const struct tcp_flow_msg *msg)
{
	return conn->fixed.group_core->shared->peer_closed_first &&
	       (msg->accepted | msg->released | msg->withdrawn) == 0;
}

/* FLOW frames go first, so that a sender has credits when it learns that a portal is lazy. */
void
ul_tcp_flow_batch(struct tcp_conn *conn)
{
	struct tcp_flow *flow = &conn->flow;

	for (; flow->due != 0; flow->due &= flow->due - 1) {
		uint32_t portal = (uint32_t)__builtin_ctzll(flow->due);

		if (is_needless(conn, &flow->portals[portal].due))
			continue;
		if (ul_tcp_batch_room(conn) < UL_TCP_PREFIX_SIZE)
			return;
		ul_tcp_flow_encode(ul_tcp_batch_append(conn, UL_TCP_PREFIX_SIZE), portal,
				   &flow->portals[portal].due);
		flow->portals[portal].due = (struct tcp_flow_msg){0};
	}
	if (flow->portals_due) {
		if (ul_tcp_batch_room(conn) < UL_TCP_PREFIX_SIZE)
			return;
		ul_tcp_portals_encode(ul_tcp_batch_append(conn, UL_TCP_PREFIX_SIZE), flow->own_lazy,
				      flow->flags_due);
		flow->portals_due = false;
		flow->flags_due = 0;
	}
	conn->tx.flow_due = false;
}

const char *
ul_tcp_flow_receive(struct tcp_conn *conn, enum tcp_frame_type type, const uint8_t *wire)
{
	struct tcp_flow_msg msg;
	uint32_t portal;

	if (type == UL_TCP_FRAME_PORTALS) {
		uint32_t flags;

		ul_tcp_flow_tx_portals(conn, ul_tcp_portals_decode(wire, &flags));
		if (flags & UL_TCP_PROBE)
			ul_tcp_send_portals(conn, 0);
		if (flags & UL_TCP_CLOSING)
			ul_tcp_peer_closed(conn, false);
		return NULL;
	}
	portal = ul_tcp_flow_decode(wire, &msg);
	if (portal >= ULNET_PORTALS)
		return "flow control for a portal that does not exist";
	ul_tcp_offers_cancel(conn, portal, msg.withdrawn, -EREMOTEIO);
	return ul_tcp_flow_tx_update(conn, portal, &msg);
}

void
ul_tcp_flow_end(struct tcp_conn *conn, int status)
{
	if (!conn->fixed.format.extended)
		return;
	ul_tcp_flow_tx_end(conn, status);
	for (uint32_t portal = 0; portal < ULNET_PORTALS; portal++)
		ul_tcp_offers_cancel(conn, portal, UINT8_MAX, status);
}
