/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Forwarding a message, on the core where it arrived. A message that came with its payload and can
 * leave at once is copied from link to link. Any other takes a router buffer (buffers.c), which one
 * link fills and the next sends from.
 */
#include "lnet/routing/forward.h"

#define MAX_TRIES 4
#define PROBE_NS (100 * UL_MS) /* between dials to a dead neighbour that has messages coming */

static bool
is_own_nid(const struct ul_links *links, uint64_t nid)
{
	const struct ulnet_net *ni = ul_ni_find(links, nid);

	return ni != NULL && (ni->index == 0 || ni->nid == nid);
}

struct journey {
	uint64_t nid; /* the destination */
	uint32_t arrival_net;
	uint64_t gateway;            /* see ul_route_onward() */
	const struct ulnet_buf *buf; /* see ul_hop_direct() */
};

/*
 * Find a message's next hop. Returns NULL, or why there is none. *@only says whether every message
 * on that journey will have the same next hop. It goes by ul_table_held().
 */
static const char *
find_hop(struct ul_routing_core *own, const struct journey *journey, struct ul_hop *hop, bool *only)
{
	uint64_t nid = journey->nid;
	const struct ul_links *links = ul_links_of(own->core->runtime);
	const struct ul_route_table *table = ul_table_held(own);
	const struct ulnet_net *ni;
	bool only_gateway = true, remote = ul_ni_find(links, nid) == NULL;

	if (is_own_nid(links, nid))
		return "it names this node by a NID on another net";
	if (remote) {
		const struct ul_table_route *route = ul_route_onward(
			own, nid, journey->arrival_net, journey->gateway, &only_gateway);

		if (route == NULL)
			return ul_route_onward(own, nid, 0, 0, &only_gateway) != NULL
				       ? "its route leads back to the net that it came from"
				       : "no route to its net is up";
		nid = route->gateway->facts.nids[0];
	}
	if (!ul_hop_direct(own->core, nid, remote, journey->buf, hop, only))
		return "this core does not serve the net of its next hop: check the tunable cores";
	ni = hop->ni_core->ni;
	if (table->nis[ni->index] != ni ||
	    !ul_allow_admits(table->allow[ni->index], ul_nid_host(nid)))
		return "its next hop is not on the allow list";
	*only &= only_gateway;
	if (!*only)
		ul_monitor_hop(hop->ni_core, hop->nid);
	return NULL;
}

/* A message without its payload gets its rail only when that has arrived. */
static const char *
find_hop_for(struct ul_routing_core *own, const struct ul_rx *rx, struct ul_hop *hop, bool *only)
{
	const struct ulnet_buf buf = {.length = rx->hdr.length};
	const struct journey journey = {
		.nid = rx->hdr.dst_nid,
		.arrival_net = ul_nid_net(rx->ni_core->ni->nid),
		.buf = rx->payload != NULL ? &buf : NULL,
	};

	return find_hop(own, &journey, hop, only);
}

/* Whether messages for @hop are to be dropped. A dead neighbour is dialled to see if it is back. */
static bool
is_dead(struct ul_routing_core *own, const struct ul_hop *hop)
{
	struct ul_neighbour *neighbour = ul_neighbour_find(own, hop->node);
	uint64_t now = own->core->exec.now;

	if (neighbour == NULL || !neighbour->dead)
		return false;
	if (neighbour->opened != *ul_channel_opens(own->core->runtime, hop->node) ||
	    ul_hop_channel(hop, 0) != NULL) {
		ul_neighbour_revive(own, neighbour);
		return false;
	}
	if (now - neighbour->probed_at >= PROBE_NS) {
		neighbour->probed_at = now;
		ul_dispatch_connect(hop->ni_core, hop->nid);
	}
	return true;
}

static UL_COLD void
drop_transit(struct ul_transit *transit, enum ul_drop_kind kind, const char *why)
{
	ul_routed_drop(transit->pool->owner->core, &transit->tx.hdr, kind, why);
	ul_transit_put(transit);
}

static void on_sent(struct ul_tx *tx, int status, enum ul_left left);

static void
send_to(struct ul_transit *transit, const struct ul_hop *hop)
{
	transit->hop = *hop;
	if (hop->renames)
		transit->tx.hdr.dst_nid = hop->nid;
	transit->tx.nid = transit->tx.hdr.dst_nid;
	transit->tx.done = on_sent;
	ul_hop_send(hop, &transit->tx);
}

/* The hop is chosen again, as routes and rails may have changed while the message waited. */
static UL_INLINE const char *
find_hop_again(struct ul_transit *transit, struct ul_hop *hop)
{
	struct ul_routing_core *own = transit->pool->owner;
	bool only;
	const struct journey journey = {transit->tx.hdr.dst_nid, transit->arrival_net,
					transit->to->nid, &transit->buf};

	ul_table_of(own);
	return find_hop(own, &journey, hop, &only);
}

static void
send_on(struct ul_transit *transit)
{
	struct ul_routing_core *own = transit->pool->owner;
	struct ul_hop hop;
	const char *why = find_hop_again(transit, &hop);

	if (why != NULL)
		drop_transit(transit, UL_DROP_OTHER, why);
	else if (is_dead(own, &hop))
		drop_transit(transit, UL_DROP_DEAD, "its next hop is dead");
	else
		send_to(transit, &hop);
}

bool
ul_forward_divert(struct ul_tx *tx)
{
	struct ul_transit *transit;
	struct ul_hop hop;

	if (tx->done != on_sent)
		return false;
	transit = UL_CONTAINER(tx, struct ul_transit, tx);
	if (find_hop_again(transit, &hop) != NULL || ul_ni_core_is_closing(hop.ni_core) ||
	    (hop.ni_core == transit->hop.ni_core && hop.nid == transit->hop.nid) ||
	    is_dead(transit->pool->owner, &hop))
		return false;
	ul_list_remove(&tx->link);
	send_to(transit, &hop);
	hop.ni_core->core->unflushed = true;
	return true;
}

static void
on_retry(struct ul_call *call)
{
	send_on(UL_CONTAINER(call, struct ul_transit, retry));
}

/* A message that may have left is not sent again, as its destination could get it twice. */
static UL_COLD void
send_failed(struct ul_transit *transit, int status, enum ul_left left)
{
	struct ul_routing_core *own = transit->pool->owner;
	struct ul_neighbour *neighbour = ul_neighbour_find(own, transit->hop.node);
	struct ul_exec *exec = &own->core->exec;
	bool spent = ++transit->tries == MAX_TRIES;
	bool only = ul_path_count(own->core, transit->hop.node, false) <= 1;

	if (left == UL_LEFT_YES) {
		drop_transit(transit, UL_DROP_OTHER, "its next hop has refused it");
		return;
	}
	ul_hop_failed(transit->hop.ni_core, transit->hop.nid, status);
	/* A reset may be a restart, so it takes a silence or a failed dial to declare a death. */
	if (neighbour != NULL && !neighbour->dead && (spent || (only && status == -ETIMEDOUT)))
		ul_neighbour_died(own, neighbour);
	if (left == UL_LEFT_NO && !own->core->closing && transit->tries <= MAX_TRIES)
		ul_exec_send(exec, exec, &transit->retry, on_retry);
	else
		drop_transit(transit, UL_DROP_DEAD, "the connection to its next hop has failed");
}

static void
on_sent(struct ul_tx *tx, int status, enum ul_left left)
{
	struct ul_transit *transit = UL_CONTAINER(tx, struct ul_transit, tx);

	if (UL_UNLIKELY(status != 0)) {
		send_failed(transit, status, left);
		return;
	}
	ul_count_forwarded(transit->pool->owner->core, tx->hdr.length);
	ul_transit_put(transit);
}

/* Put the message in its buffer and send it, or have the link move its payload there first. */
static enum ul_verdict
load(struct ul_rx *rx, struct ul_transit *transit, const struct ul_hop *hop)
{
	transit->tx.hdr = rx->hdr;
	transit->buf.length = rx->hdr.length;
	transit->arrival_net = ul_nid_net(rx->ni_core->ni->nid);
	transit->tries = 0;
	if (transit->from != NULL) {
		rx->transit = transit;
		return ul_rx_move_whole(rx, &transit->buf);
	}
	if (rx->hdr.length != 0)
		ul_copy_payload(transit->buf.addr, rx->payload, rx->hdr.length);
	if (hop != NULL)
		send_to(transit, hop);
	else
		send_on(transit);
	return UL_RX_DONE;
}

void
ul_forward_filled(struct ul_rx *rx)
{
	struct ul_transit *transit = rx->transit;

	rx->transit = NULL;
	ul_transit_filled(transit);
	if (rx->status != 0)
		drop_transit(transit, UL_DROP_OTHER, "its payload did not arrive");
	else
		send_on(transit);
}

static UL_NOINLINE enum ul_verdict
buffer(struct ul_routing_core *own, struct ul_rx *rx, const struct ul_hop *hop)
{
	struct ul_transit *transit;

	if (is_dead(own, hop))
		return ul_routed_refuse(rx, UL_DROP_DEAD, "its next hop is dead");
	rx->transit = NULL;
	transit = ul_transit_get(own, rx, hop);
	return transit != NULL ? load(rx, transit, hop) : UL_RX_LATER;
}

static UL_INLINE enum ul_verdict
forward_to(struct ul_routing_core *own, struct ul_rx *rx, const struct ul_hop *hop)
{
	enum ul_verdict verdict;
	struct ul_channel *channel =
		rx->payload != NULL && !hop->renames ? ul_hop_channel(hop, 0) : NULL;

	if (channel != NULL && ul_forward_now(channel, rx))
		return UL_RX_DONE;
	verdict = buffer(own, rx, hop);
	rx->in_transit = verdict == UL_RX_LATER;
	ul_count(&own->core->counters.route_waits, rx->in_transit);
	return verdict;
}

static UL_NOINLINE enum ul_verdict
forward_afresh(struct ul_routing_core *own, struct ul_rx *rx, struct ul_destination *known)
{
	struct ul_hop hop;
	bool only;
	const char *why = find_hop_for(own, rx, &hop, &only);

	if (why != NULL)
		return ul_routed_refuse(rx, UL_DROP_OTHER, why);
	if (only)
		*known = (struct ul_destination){rx->hdr.dst_nid, rx->ni_core, hop};
	return forward_to(own, rx, &hop);
}

enum ul_verdict
ul_forward(struct ul_routing_core *own, struct ul_rx *rx)
{
	uint64_t nid = rx->hdr.dst_nid;
	struct ul_destination *known = ul_destination_slot(own, nid);

	if (UL_UNLIKELY(rx->hdr.portal >= ULNET_PORTALS))
		return ul_routed_refuse(rx, UL_DROP_OTHER, "no node has its portal");
	rx->matched = true;
	ul_hdr_turn_around(&rx->hdr);
	if (UL_UNLIKELY(known->nid != nid || known->arrival != rx->ni_core))
		return forward_afresh(own, rx, known);
	return forward_to(own, rx, &known->hop);
}

void
ul_forward_granted(struct ul_rx *rx, struct ul_transit *transit)
{
	rx->ni_core->link->resume(rx, load(rx, transit, NULL));
}

void
ul_forward_again(struct ul_routing_core *own, struct ul_rx *rx)
{
	struct ul_hop hop;
	bool only;
	enum ul_verdict verdict;
	const char *why;

	ul_table_of(own);
	why = find_hop_for(own, rx, &hop, &only);
	verdict = why != NULL ? ul_routed_refuse(rx, UL_DROP_OTHER, why) : buffer(own, rx, &hop);
	if (verdict != UL_RX_LATER)
		rx->ni_core->link->resume(rx, verdict);
}

static void
on_evicted(struct ul_call *call)
{
	struct ul_rx *rx = UL_CONTAINER(call, struct ul_rx, call);

	if (rx->resent) {
		rx->matched = false;
		rx->status = -EAGAIN;
	} else {
		ul_routed_refuse(rx, UL_DROP_OTHER,
				 "its connection closed while it waited for a buffer");
	}
	rx->ni_core->link->resume(rx, UL_RX_DONE);
}

void
ul_transit_evict(struct ul_rx *rx)
{
	struct ulnet_core *core = rx->ni_core->core;

	if (!rx->listed)
		return;
	ul_transit_unqueue(ul_routing_core_of(core), rx);
	ul_exec_send(&core->exec, &core->exec, &rx->call, on_evicted);
}
