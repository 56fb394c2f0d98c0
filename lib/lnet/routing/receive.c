/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A routed message has arrived: whether its source is to be believed, and whether it is for this
 * node (proxy.c) or for another (forward.c).
 *
 * A node may speak for itself. It may speak for a remote net if it is a gateway to that net, and is
 * then trusted. A message from a remote net by any other node is taken only where nothing goes by
 * its source: not under an allow list, and not by a router, whose own peers trust it.
 */
#include "lnet/routing/forward.h"

/* How often, and for how long, a message is looked at again while a gateway is being checked. */
#define DOUBT_STEP_MS 4
#define DOUBT_NS (500 * UL_MS)

void
ul_routed_drop(struct ulnet_core *core, const struct ul_hdr *hdr, enum ul_drop_kind kind,
	       const char *why)
{
	bool dead = kind == UL_DROP_DEAD;

	ul_count(&core->counters.drop_count, 1);
	ul_count(&core->counters.drop_length, hdr->length);
	ul_count(&core->counters.route_drops, 1);
	ul_count(&core->counters.route_dead_drops, dead);
	ul_count(&core->counters.route_refusals, kind == UL_DROP_REFUSED);
	ul_log_limited(&core->exec.log_limit, core->exec.now,
		       dead ? ULNET_LOG_INFO : ULNET_LOG_WARNING,
		       "dropped a message from %s to %s: %s", UL_NID_TEXT(hdr->src_nid),
		       UL_NID_TEXT(hdr->dst_nid), why);
}

enum ul_verdict
ul_routed_refuse(struct ul_rx *rx, enum ul_drop_kind kind, const char *why)
{
	ul_routed_drop(rx->ni_core->core, &rx->hdr, kind, why);
	rx->matched = false;
	return UL_RX_DONE;
}

/* Fill in @source for a message from @nid that @rx's link peer has passed on, or say why not. */
static const char *
examine_source(struct ul_routing_core *own, const struct ul_rx *rx, struct ul_source *source)
{
	const struct ul_route_table *table = ul_table_held(own);
	const struct ulnet_net *ni = rx->ni_core->ni;
	uint64_t nid = rx->hdr.src_nid;
	uint32_t count;
	const struct ul_table_route *routes = ul_table_routes(table, ul_nid_net(nid), &count);

	*source = (struct ul_source){.nid = nid, .via = rx->via, .ni_core = rx->ni_core};
	if (ul_ni_find(ul_links_of(own->core->runtime), nid) != NULL) {
		source->trusted = ul_path_same_node(own->core, rx->via, nid);
		if (!source->trusted)
			return "its source is on one of this node's nets, and is not the node that "
			       "sent it";
	} else if (count == 0) {
		return "there is no route back to its source";
	}
	for (uint32_t i = 0; i < count && !source->trusted; i++)
		source->trusted =
			ul_gateway_has_nid(&routes[i].gateway->facts, rx->via) ||
			ul_path_same_node(own->core, routes[i].gateway->facts.nids[0], rx->via);
	if (!source->trusted && (table->drops_asymmetric || table->allow[ni->index] != NULL))
		return "it came through a node that is no gateway to its source's net";
	if (table->nis[ni->index] != ni ||
	    !ul_allow_admits(table->allow[ni->index], ul_nid_host(nid)))
		return "its source is not on the allow list";
	return NULL;
}

static UL_COLD enum ul_verdict
refuse_source(struct ul_rx *rx, const char *why)
{
	return ul_routed_refuse(rx, UL_DROP_REFUSED, why);
}

/* The interface that has the destination of @rx, which is on the net that @rx came by; or NULL. */
static const struct ulnet_net *
addressee_of(const struct ul_rx *rx)
{
	uint64_t nid = rx->hdr.dst_nid;

	if (rx->ni_core->ni->nid == nid)
		return rx->ni_core->ni;
	UL_NI_FOREACH(ni, ul_links_of(rx->ni_core->core->runtime))
		if (ni->nid == nid || ul_nid_host(ni->nid) == nid)
			return ni;
	return NULL;
}

/* An answer has no portal, and may be the bulk data of a guarded service. */
static bool
is_guarded(const struct ul_rx *rx)
{
	uint64_t portals = ul_lnet_of(rx->ni_core->core->runtime)->guarded;

	if (rx->hdr.type != UL_HDR_PUT && rx->hdr.type != UL_HDR_GET)
		return portals != 0;
	return rx->hdr.portal < ULNET_PORTALS && portals >> rx->hdr.portal & 1;
}

/*
 * A ulnet router keeps the NID of a ulnet node, which every client of a guarded service is. A
 * kernel router may not, but it checks no source either.
 */
bool
ul_routed_may_answer(const struct ul_tx *request, const struct ul_rx *answer)
{
	return ul_hdr_is_routed(&request->hdr) && ul_hdr_is_routed(&answer->hdr) &&
	       ul_ni_find(ul_links_of(answer->ni_core->core->runtime), answer->from) == NULL &&
	       !(answer->takes_failures && is_guarded(answer));
}

/* NULL, or why the source of @rx is refused. */
static const char *
admit(struct ul_routing_core *own, const struct ul_rx *rx, bool *trusted)
{
	struct ul_source *known, source;
	const char *why;

	if (own == NULL)
		return "this node has no routes, and is no router";
	known = ul_source_slot(own, rx->hdr.src_nid);
	if (known->nid != rx->hdr.src_nid || known->via != rx->via ||
	    known->ni_core != rx->ni_core) {
		why = examine_source(own, rx, &source);
		if (why != NULL)
			return why;
		*known = source;
	}
	if (known->trusted && ul_nid_process(known->nid) != 0)
		ul_process_heard(own, known->nid, rx->via);
	*trusted = known->trusted;
	return NULL;
}

/* Whether a first check may yet show that the sender of @rx is a gateway to its source's net. */
static bool
may_yet_be_trusted(struct ul_routing_core *own, const struct ul_rx *rx)
{
	uint32_t count;
	const struct ul_table_route *routes =
		ul_table_routes(ul_table_held(own), ul_nid_net(rx->hdr.src_nid), &count);

	for (uint32_t i = 0; i < count; i++)
		if (!routes[i].gateway->facts.checked &&
		    ul_nid_net(routes[i].gateway->facts.nids[0]) == ul_nid_net(rx->via))
			return own->core->exec.now < rx->doubted_until && !own->core->closing;
	return false;
}

static void
look_again_soon(struct ul_rx *rx, ul_timer_fn *fn)
{
	ul_timer_init(&rx->timer, fn);
	ul_timer_start(&rx->ni_core->core->exec.timers, &rx->timer, DOUBT_STEP_MS);
}

static void receive_own_again(struct ul_timer *timer);

/* A proxy's copy of a message gets UL_RX_DONE only if it is dropped. */
static UL_NOINLINE enum ul_verdict
receive_own(struct ul_routing_core *own, struct ul_rx *rx)
{
	const struct ulnet_net *addressee = addressee_of(rx);
	struct ul_rx *held;
	const char *why;
	bool trusted;

	if (addressee == NULL && own != NULL && ul_table_held(own)->forwards)
		return ul_routed_refuse(rx, UL_DROP_OTHER,
					"it would go back to the net that it came from");
	/* A gateway may not have heard yet that an interface is gone. */
	if (addressee == NULL && own != NULL && ul_nid_net(rx->hdr.src_nid) != ul_nid_net(rx->via))
		return ul_routed_refuse(rx, UL_DROP_OTHER, "this node does not have that NID");
	if (addressee == NULL) {
		rx->matched = false;
		rx->ni_core->link->violated(rx, "a message for another node");
		return UL_RX_DONE;
	}
	why = admit(own, rx, &trusted);
	if (why == NULL && !trusted && is_guarded(rx))
		why = "a service has an allow list, and it came through a node that is no "
		      "gateway to its source's net";
	if (why == NULL)
		return ul_routed_deliver(own, rx, addressee);
	if (!rx->is_proxy)
		rx->doubted_until = rx->ni_core->core->exec.now + DOUBT_NS;
	held = own != NULL && may_yet_be_trusted(own, rx) ? ul_routed_hold(own, rx) : NULL;
	if (held == NULL)
		return refuse_source(rx, why);
	look_again_soon(held, receive_own_again);
	return held == rx ? UL_RX_LATER : UL_RX_DONE;
}

static void
receive_own_again(struct ul_timer *timer)
{
	struct ul_rx *rx = UL_CONTAINER(timer, struct ul_rx, timer);
	struct ul_routing_core *own = ul_routing_core_of(rx->ni_core->core);

	ul_table_of(own);
	if (receive_own(own, rx) == UL_RX_DONE)
		ul_routed_resume(rx, UL_RX_DONE);
}

static void relay_again(struct ul_timer *timer);

static UL_NOINLINE enum ul_verdict
relay(struct ul_routing_core *own, struct ul_rx *rx)
{
	bool trusted;
	const char *why = admit(own, rx, &trusted);

	if (why == NULL && trusted)
		return ul_forward(own, rx);
	if (!may_yet_be_trusted(own, rx))
		return refuse_source(
			rx,
			why != NULL
				? why
				: "it came through a node that is no gateway to its source's net");
	rx->in_transit = true;
	rx->listed = false;
	look_again_soon(rx, relay_again);
	return UL_RX_LATER;
}

static void
relay_again(struct ul_timer *timer)
{
	struct ul_rx *rx = UL_CONTAINER(timer, struct ul_rx, timer);
	struct ul_routing_core *own = ul_routing_core_of(rx->ni_core->core);
	enum ul_verdict verdict =
		ul_table_of(own)->forwards
			? relay(own, rx)
			: ul_routed_refuse(rx, UL_DROP_OTHER, "this node is no router");

	rx->in_transit = true; /* until its link has resumed it */
	if (verdict != UL_RX_LATER)
		rx->ni_core->link->resume(rx, verdict);
}

static UL_NOINLINE enum ul_verdict
examine(struct ul_rx *rx, const struct ul_channel *channel)
{
	struct ul_routing_core *own = ul_routing_core_of(rx->ni_core->core);
	bool forwards = own != NULL && ul_table_of(own)->forwards;

	rx->via = channel->next_hop;
	rx->transit = NULL;
	rx->in_transit = false;
	rx->is_proxy = false;
	rx->status = 0;
	if (ul_rx_is_for_this_net(rx))
		return receive_own(own, rx);
	if (UL_UNLIKELY(!forwards))
		return ul_routed_refuse(rx, UL_DROP_OTHER, "this node is no router");
	/* The link has admitted its peer. */
	if (UL_LIKELY(rx->hdr.src_nid == rx->via))
		return ul_forward(own, rx);
	rx->doubted_until = own->core->exec.now + DOUBT_NS;
	return relay(own, rx);
}

/* The channel for a neighbour's own message to a destination that has been looked up, or NULL. */
static UL_INLINE struct ul_channel *
known_way_on(const struct ul_rx *rx, const struct ul_channel *channel)
{
	struct ul_routing_core *own = ul_routing_core_of(rx->ni_core->core);
	const struct ul_destination *known;

	if (own == NULL || !ul_table_is_current(own) || rx->hdr.src_nid != channel->next_hop ||
	    rx->hdr.portal >= ULNET_PORTALS || rx->payload == NULL)
		return NULL;
	known = ul_destination_slot(own, rx->hdr.dst_nid);
	if (known->nid != rx->hdr.dst_nid || known->arrival != rx->ni_core ||
	    !ul_dispatch_is_recent(&known->hop.ni_core->dispatch, known->hop.nid, 0))
		return NULL;
	return known->hop.ni_core->dispatch.recent;
}

enum ul_verdict
ul_lnet_receive_routed(struct ul_rx *rx, const struct ul_channel *channel)
{
	struct ul_channel *onward = known_way_on(rx, channel);

	rx->answer_due = false;
	if (onward != NULL) {
		ul_hdr_turn_around(&rx->hdr);
		if (ul_forward_now(onward, rx))
			return UL_RX_DONE;
		ul_hdr_turn_around(&rx->hdr);
	}
	return examine(rx, channel);
}

void
ul_portal_guard(const struct ul_runtime *runtime, unsigned portal)
{
	ul_lnet_of(runtime)->guarded |= UINT64_C(1) << portal;
}

void
ul_routed_close_ni_core(struct ul_ni_core *ni_core, bool force)
{
	struct ul_routing_core *own = ul_routing_core_of(ni_core->core);

	if (own == NULL || !force)
		return;
	ul_transit_evict_all(own, ni_core);
	if (own->core->runtime->stopping)
		ul_proxies_evict(own);
}
