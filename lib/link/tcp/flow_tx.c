/* SPDX-License-Identifier: BSD-3-Clause */
/* The sender's side of flow.h: requests that wait for room at the peer, or for its decision. */
#include "link/tcp/conn.h"

/* A request that awaited the first PORTALS frame may go from HELD to HELD, for a credit. */
static void
set_state(struct tcp_out *out, enum tcp_flow_state state)
{
	static const unsigned allowed[] = {
		[UL_TCP_FLOW_PLAIN] = UL_STATE(UL_TCP_FLOW_HELD),
		[UL_TCP_FLOW_HELD] = UL_STATE(UL_TCP_FLOW_HELD) | UL_STATE(UL_TCP_FLOW_PLAIN) |
				     UL_STATE(UL_TCP_FLOW_WINDOWED) |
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

static struct tcp_out **
offer_of(const struct tcp_out *out)
{
	return &out->conn->offers[out->portal].out[out->slot];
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
	ul_tcp_queue_frame(out);
}

static void
hold(struct ul_list *held, struct tcp_out *out)
{
	out->conn->flow.has_held = true;
	ul_list_move(held, &out->link);
}

static void
queue_or_await_window(struct tcp_out *out)
{
	struct tcp_flow *flow = &out->conn->flow;

	if (!out->wants_answer) {
		queue_as(out, UL_TCP_FLOW_PLAIN, UL_TCP_FRAME_MESSAGE);
	} else if (flow->window != 0) {
		flow->window--;
		queue_as(out, UL_TCP_FLOW_WINDOWED, UL_TCP_FRAME_MESSAGE);
	} else {
		hold(&flow->beyond_window, out);
	}
}

static bool
is_controlled(const struct tcp_out *out)
{
	return out->type == UL_HDR_PUT && (out->conn->flow.peer_lazy >> out->portal & 1);
}

/* Move a held request on from its portal. Returns false if it lacks a credit or a slot. */
static bool
try_queue(struct tcp_out *out)
{
	struct tcp_portal *portal = portal_of(out);

	out->slot = 0;
	if (!is_controlled(out)) {
		queue_or_await_window(out);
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
		*offer_of(out) = out;
		out->offered_length = out->length;
		out->length = 0;
		queue_as(out, UL_TCP_FLOW_OFFER, UL_TCP_FRAME_OFFER);
	}
	return true;
}

/* Returns whether none is left on @held. */
static bool
queue_all(struct ul_list *held)
{
	while (!ul_list_empty(held) && try_queue(UL_CONTAINER(held->next, struct tcp_out, link)))
		;
	return ul_list_empty(held);
}

static void
queue_held(struct tcp_conn *conn, uint32_t index)
{
	struct tcp_portal *portal = &conn->flow.portals[index];

	queue_all(&portal->held);
	portal->holds_long = portal->holds_long && !queue_all(&conn->offers[index].held);
}

/* Where a PUT to a lazy portal waits. */
static struct ul_list *
held_list(const struct tcp_out *out)
{
	struct ul_list *held = &out->conn->offers[out->portal].held;

	if (out->length <= UL_TCP_ROOM)
		return &portal_of(out)->held;
	if (!portal_of(out)->holds_long)
		ul_list_init(held);
	portal_of(out)->holds_long = true;
	return held;
}

void
ul_tcp_flow_send(struct tcp_out *out)
{
	struct tcp_conn *conn = out->conn;

	set_state(out, UL_TCP_FLOW_HELD);
	conn->flow.sent_to |= UINT64_C(1) << out->portal;
	if (ul_tcp_at_eof(conn)) {
		ul_tcp_out_finish(out, conn->fixed.group_core->status);
	} else if (!conn->flow.peer_ready) {
		hold(&conn->flow.early, out);
	} else if (is_controlled(out) && !ul_list_empty(held_list(out))) {
		hold(held_list(out), out);
	} else if (!try_queue(out)) {
		UL_TCP_COUNT(conn->fixed.ni_core, credit_waits, 1);
		hold(held_list(out), out);
	}
}

static void
widen_window(struct tcp_conn *conn, uint32_t places)
{
	struct tcp_flow *flow = &conn->flow;

	flow->window += places;
	while (flow->window != 0 && !ul_list_empty(&flow->beyond_window))
		ul_tcp_flow_send(UL_CONTAINER(flow->beyond_window.next, struct tcp_out, link));
}

/* A frame that has begun is sent whole even if aborted, so what it has spent stays spent. */
bool
ul_tcp_flow_dequeued(struct tcp_out *out, int *status)
{
	struct tcp_portal *portal = portal_of(out);
	bool begun = out->taken != 0;

	if (out->flow_state == UL_TCP_FLOW_WINDOWED) {
		if (!begun)
			widen_window(out->conn, 1);
		return true;
	}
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
		*offer_of(out) = NULL;
		if (out->flow_state == UL_TCP_FLOW_OFFER && !begun)
			portal->slots_used &= (uint8_t)~slot_bit(out);
		else if (out->flow_state != UL_TCP_FLOW_DATA || !begun)
			ul_tcp_flow_due(out->conn, out->portal)->withdrawn |= slot_bit(out);
	}
	if (ul_tcp_can_send(out->conn) && !ul_tcp_at_eof(out->conn))
		queue_held(out->conn, out->portal);
	return true;
}

void
ul_tcp_flow_tx_portals(struct tcp_conn *conn, const struct tcp_portals_msg *msg)
{
	uint64_t ceased = conn->flow.peer_lazy & ~msg->lazy;

	conn->flow.peer_lazy = msg->lazy;
	conn->flow.peer_ready = true;
	widen_window(conn, msg->window);
	for (; ceased != 0; ceased &= ceased - 1)
		queue_held(conn, (uint32_t)__builtin_ctzll(ceased));
	UL_LIST_FOREACH(node, &conn->flow.early)
		ul_tcp_flow_send(UL_CONTAINER(node, struct tcp_out, link));
}

/* The peer has released this slot. End its request, unless the DATA frame is half sent. */
static void
free_slot(struct tcp_conn *conn, uint32_t index, unsigned slot, int status)
{
	struct tcp_portal *portal = &conn->flow.portals[index];
	struct tcp_out *out = conn->offers[index].out[slot];

	conn->offers[index].out[slot] = NULL;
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
		struct tcp_out *out = conn->offers[index].out[slot];

		if (!(portal->slots_used >> slot & 1) ||
		    (out != NULL && out->flow_state == UL_TCP_FLOW_OFFER))
			return "an answer to an offer that was never made";
		if (msg->released >> slot & 1)
			free_slot(conn, index, slot, msg->refused >> slot & 1 ? -ENOBUFS : 0);
		else if (out != NULL && out->flow_state == UL_TCP_FLOW_OFFERED)
			queue_as(out, UL_TCP_FLOW_DATA, UL_TCP_FRAME_DATA);
	}
	portal->credits += msg->credits;
	queue_held(conn, index);
	return NULL;
}

bool
ul_tcp_flow_is_waiting(const struct tcp_conn *conn)
{
	const struct tcp_flow *flow = &conn->flow;

	if (!conn->fixed.format.extended)
		return false;
	for (uint64_t bits = flow->sent_to; bits != 0; bits &= bits - 1) {
		const struct tcp_portal *portal = &flow->portals[__builtin_ctzll(bits)];

		if (portal->slots_used != 0 || portal->holds_long || !ul_list_empty(&portal->held))
			return true;
	}
	return !ul_list_empty(&flow->early) || !ul_list_empty(&flow->beyond_window);
}

void
ul_tcp_flow_tx_end(struct tcp_conn *conn, int status)
{
	ul_tcp_out_fail_all(&conn->flow.early, status);
	ul_tcp_out_fail_all(&conn->flow.beyond_window, status);
	for (unsigned i = 0; i < ULNET_PORTALS; i++) {
		struct tcp_portal *portal = &conn->flow.portals[i];

		ul_tcp_out_fail_all(&portal->held, status);
		if (portal->holds_long)
			ul_tcp_out_fail_all(&conn->offers[i].held, status);
		for (uint32_t slots = portal->slots_used; slots != 0; slots &= slots - 1) {
			struct tcp_out *out = conn->offers[i].out[__builtin_ctz(slots)];

			if (out != NULL && out->flow_state != UL_TCP_FLOW_DATA)
				ul_tcp_out_abort(out, status);
		}
	}
}
