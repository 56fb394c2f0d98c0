/* SPDX-License-Identifier: BSD-3-Clause */
/* The sender's side of flow.h: requests that wait for a credit, a slot or the peer's decision. */
#include "link/tcp/conn.h"

/* A request that awaited the first PORTALS frame may go from HELD to HELD, for a credit. */
static void
set_state(struct tcp_out *out, enum tcp_flow_state state)
{
	static const unsigned allowed[] = {
		[UL_TCP_FLOW_PLAIN] = UL_STATE(UL_TCP_FLOW_HELD),
		[UL_TCP_FLOW_HELD] = UL_STATE(UL_TCP_FLOW_HELD) | UL_STATE(UL_TCP_FLOW_PLAIN) |
				     UL_STATE(UL_TCP_FLOW_CREDITED) | UL_STATE(UL_TCP_FLOW_OFFER),
		[UL_TCP_FLOW_OFFER] = UL_STATE(UL_TCP_FLOW_OFFERED),
		[UL_TCP_FLOW_OFFERED] = UL_STATE(UL_TCP_FLOW_DATA) | UL_STATE(UL_TCP_FLOW_PLAIN),
		[UL_TCP_FLOW_DATA] = UL_STATE(UL_TCP_FLOW_PLAIN),
	};

	UL_TCP_ASSERT_OWNER(out->conn);
	UL_SET_STATE(out->flow_state, state, allowed);
}

static struct tcp_portal *
portal_of(const struct tcp_out *out)
{
	return &out->conn->flow.portals[out->portal];
}

static uint8_t
slot_bit(const struct tcp_out *out)
{
	return (uint8_t)(1U << out->slot);
}

bool
ul_tcp_take_credit(struct tcp_conn *conn, const struct ul_hdr *hdr)
{
	struct tcp_portal *portal = &conn->flow.portals[hdr->portal];

	if (hdr->type != UL_HDR_PUT || !conn->flow.peer_ready || portal->credits == 0 ||
	    !ul_list_empty(&portal->held))
		return false;
	portal->credits--;
	return true;
}

static void
queue_as(struct tcp_out *out, enum tcp_flow_state flow_state, enum tcp_frame_type type)
{
	set_state(out, flow_state);
	ul_tcp_head_retype(out->head, type, out->slot);
	ul_list_move(&out->conn->tx.queue, &out->link);
	ul_tcp_schedule_flush(out->conn);
}

static bool
is_controlled(const struct tcp_out *out)
{
	return out->type == UL_HDR_PUT && (out->conn->flow.peer_lazy >> out->portal & 1);
}

/* Move a held request to the socket's queue. Returns false if it lacks a credit or a slot. */
static bool
try_queue(struct tcp_out *out)
{
	struct tcp_portal *portal = portal_of(out);

	out->slot = 0;
	if (!is_controlled(out)) {
		queue_as(out, UL_TCP_FLOW_PLAIN, UL_TCP_FRAME_MESSAGE);
	} else if (out->length <= UL_TCP_ROOM) {
		if (portal->credits == 0)
			return false;
		portal->credits--;
		queue_as(out, UL_TCP_FLOW_CREDITED, UL_TCP_FRAME_CREDITED);
	} else {
		if (portal->slots_used == UINT8_MAX)
			return false;
		out->slot = (uint8_t)__builtin_ctz(~(uint32_t)portal->slots_used);
		portal->slots_used |= slot_bit(out);
		portal->offers_out[out->slot] = out;
		out->offered_length = out->length;
		out->length = 0;
		queue_as(out, UL_TCP_FLOW_OFFER, UL_TCP_FRAME_OFFER);
	}
	return true;
}

static void
queue_held(struct tcp_portal *portal)
{
	while (!ul_list_empty(&portal->held) &&
	       try_queue(UL_CONTAINER(portal->held.next, struct tcp_out, link)))
		;
}

static void
hold(struct ul_list *held, struct tcp_out *out)
{
	out->conn->flow.has_held = true;
	ul_list_move(held, &out->link);
}

void
ul_tcp_flow_send(struct tcp_out *out)
{
	struct tcp_conn *conn = out->conn;
	struct ul_list *held = conn->flow.peer_ready ? &portal_of(out)->held : &conn->flow.early;

	set_state(out, UL_TCP_FLOW_HELD);
	if (ul_tcp_at_eof(conn)) {
		ul_tcp_out_finish(out, conn->fixed.group_core->status);
	} else if (!conn->flow.peer_ready || (is_controlled(out) && !ul_list_empty(held))) {
		hold(held, out);
	} else if (!try_queue(out)) {
		UL_TCP_COUNT(conn->fixed.ni_core, credit_waits, 1);
		hold(held, out);
	}
}

/* A frame that has begun is sent whole even if aborted, so its credit or slot stays spent. */
bool
ul_tcp_flow_dequeued(struct tcp_out *out, int *status)
{
	struct tcp_portal *portal = portal_of(out);
	bool begun = out->taken != 0;

	if (out->flow_state == UL_TCP_FLOW_OFFER && *status == 0) {
		*status = out->abort_status;
		if (*status == 0) {
			set_state(out, UL_TCP_FLOW_OFFERED);
			out->length = out->offered_length;
			out->taken = 0;
			return false;
		}
	}
	if (out->flow_state == UL_TCP_FLOW_CREDITED) {
		portal->credits += !begun;
	} else if (out->flow_state != UL_TCP_FLOW_HELD) {
		portal->offers_out[out->slot] = NULL;
		if (out->flow_state == UL_TCP_FLOW_OFFER && !begun)
			portal->slots_used &= (uint8_t)~slot_bit(out);
		else if (out->flow_state != UL_TCP_FLOW_DATA || !begun)
			ul_tcp_flow_due(out->conn, out->portal)->withdrawn |= slot_bit(out);
	}
	if (ul_tcp_can_send(out->conn) && !ul_tcp_at_eof(out->conn))
		queue_held(portal);
	return true;
}

void
ul_tcp_flow_tx_portals(struct tcp_conn *conn, uint64_t lazy)
{
	uint64_t ceased = conn->flow.peer_lazy & ~lazy;

	conn->flow.peer_lazy = lazy;
	conn->flow.peer_ready = true;
	for (; ceased != 0; ceased &= ceased - 1)
		queue_held(&conn->flow.portals[__builtin_ctzll(ceased)]);
	UL_LIST_FOREACH(node, &conn->flow.early)
		ul_tcp_flow_send(UL_CONTAINER(node, struct tcp_out, link));
}

/* The peer has released this slot. End its request, unless the DATA frame is half sent. */
static void
free_slot(struct tcp_portal *portal, unsigned slot, int status)
{
	struct tcp_out *out = portal->offers_out[slot];

	portal->offers_out[slot] = NULL;
	portal->slots_used &= (uint8_t) ~(1U << slot);
	portal->due.withdrawn &= (uint8_t) ~(1U << slot);
	if (out == NULL)
		return;
	set_state(out, UL_TCP_FLOW_PLAIN);
	out->left = UL_LEFT_YES;
	if (out->taken == 0)
		ul_tcp_out_finish(out, status);
}

const char *
ul_tcp_flow_tx_update(struct tcp_conn *conn, uint32_t index, const struct tcp_flow_msg *msg)
{
	struct tcp_portal *portal = &conn->flow.portals[index];

	for (uint32_t bits = msg->accepted | msg->released; bits != 0; bits &= bits - 1) {
		unsigned slot = (unsigned)__builtin_ctz(bits);
		struct tcp_out *out = portal->offers_out[slot];

		if (!(portal->slots_used >> slot & 1) ||
		    (out != NULL && out->flow_state == UL_TCP_FLOW_OFFER))
			return "an answer to an offer that was never made";
		if (msg->released >> slot & 1)
			free_slot(portal, slot, msg->refused >> slot & 1 ? -ENOBUFS : 0);
		else if (out != NULL && out->flow_state == UL_TCP_FLOW_OFFERED)
			queue_as(out, UL_TCP_FLOW_DATA, UL_TCP_FRAME_DATA);
	}
	portal->credits += msg->credits;
	queue_held(portal);
	return NULL;
}

bool
ul_tcp_flow_take_waited(struct tcp_conn *conn)
{
	struct tcp_flow *flow = &conn->flow;
	bool waited = flow->has_held || !ul_list_empty(&flow->early);

	flow->has_held = false;
	for (unsigned i = 0; i < ULNET_PORTALS && !waited; i++)
		waited = flow->portals[i].slots_used != 0 || !ul_list_empty(&flow->portals[i].held);
	return waited;
}

void
ul_tcp_flow_tx_end(struct tcp_conn *conn, int status)
{
	ul_tcp_out_fail_all(&conn->flow.early, status);
	for (unsigned i = 0; i < ULNET_PORTALS; i++) {
		struct tcp_portal *portal = &conn->flow.portals[i];

		ul_tcp_out_fail_all(&portal->held, status);
		for (unsigned slot = 0; slot < UL_TCP_SLOTS; slot++) {
			struct tcp_out *out = portal->offers_out[slot];

			if (out != NULL && out->flow_state != UL_TCP_FLOW_DATA)
				ul_tcp_out_abort(out, status);
		}
	}
}
