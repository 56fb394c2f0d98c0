/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending and receiving the FLOW and PORTALS frames of flow.h. */
#include "link/tcp/conn.h"

/* A portal's first grant is small, so that portals which the peer never uses reserve little. */
#define FIRST_CREDITS 16
#define WITHHOLD_MS 20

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

static void
send_withheld(struct ul_timer *timer)
{
	struct tcp_conn *conn = UL_CONTAINER(timer, struct tcp_conn, flow.withhold);

	for (uint32_t portal = 0; portal < ULNET_PORTALS; portal++)
		if (conn->flow.portals[portal].due.credits != 0)
			ul_tcp_flow_due(conn, portal);
}

void
ul_tcp_flow_withhold(struct tcp_conn *conn)
{
	if (conn->flow.own_lazy != 0 && !ul_tcp_at_eof(conn) && conn->fd >= 0)
		ul_timer_start(&ul_tcp_exec(conn->fixed.ni_core)->timers, &conn->flow.withhold,
			       WITHHOLD_MS);
}

void
ul_tcp_flow_start(struct tcp_conn *conn)
{
	ul_timer_init(&conn->flow.withhold, send_withheld);
	conn->flow.window = conn->fixed.format.extended ? UL_TCP_WINDOW : 1;
	if (!conn->fixed.format.extended)
		return;
	conn->flow.peer_lazy = UINT64_MAX;
	ul_list_init(&conn->flow.beyond_window);
	ul_list_init(&conn->flow.early);
	for (unsigned i = 0; i < ULNET_PORTALS; i++)
		ul_list_init(&conn->flow.portals[i].held);
	ul_tcp_flow_announce(conn);
	ul_tcp_send_portals(conn, 0);
}

/* Whether a FLOW frame has only credits, and the peer has closed or may have. */
static bool
is_needless(const struct tcp_conn *conn, const struct tcp_flow_msg *msg)
{
	return (conn->fixed.group_core->shared->peer_closed_first ||
		ul_timer_running(&conn->flow.withhold)) &&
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
		ul_tcp_portals_encode(
			ul_tcp_batch_append(conn, UL_TCP_PREFIX_SIZE),
			&(struct tcp_portals_msg){
				.lazy = flow->own_lazy,
				.flags = flow->flags_due,
				.window = (uint16_t)flow->window_due,
				.core = (uint16_t)conn->fixed.ni_core->base.core->index,
			});
		flow->window_due = 0;
		flow->portals_due = false;
		flow->flags_due = 0;
	}
	conn->tx.flow_due = false;
}

static const char *
receive_portals(struct tcp_conn *conn, const uint8_t *wire)
{
	struct tcp_portals_msg msg = ul_tcp_portals_decode(wire);

	if (msg.core >= UL_MAX_CORES || msg.window > UL_TCP_WINDOW - conn->flow.window)
		return "a core or a window that cannot be";
	if (!conn->flow.peer_ready) {
		conn->peer_core = msg.core + 1U;
		conn->fixed.group_core->shared->peer_core = conn->peer_core;
		ul_channel_set_peer_core(&conn->fixed.group_core->channel, conn->peer_core);
	}
	ul_tcp_flow_tx_portals(conn, &msg);
	if (msg.flags & UL_TCP_PROBE)
		ul_tcp_send_portals(conn, 0);
	if (msg.flags & UL_TCP_CLOSING)
		ul_tcp_peer_closed(conn, false);
	ul_tcp_idle_receive(conn, msg.flags);
	return NULL;
}

const char *
ul_tcp_flow_receive(struct tcp_conn *conn, enum tcp_frame_type type, const uint8_t *wire)
{
	struct tcp_flow_msg msg;
	uint32_t portal;

	if (type == UL_TCP_FRAME_PORTALS)
		return receive_portals(conn, wire);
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
	ul_timer_stop(&conn->flow.withhold);
	ul_tcp_flow_tx_end(conn, status);
	for (uint32_t portal = 0; ul_tcp_xfers_in_use(conn) != 0 && portal < ULNET_PORTALS;
	     portal++)
		ul_tcp_offers_cancel(conn, portal, UINT8_MAX, status);
}
