/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a gateway, and a rail to a next hop. Thread: the data core. */
#include "lnet/routing/forward.h"

#define MAX_REROUTES 4

struct route_wish {
	uint64_t nid;
	uint32_t local_net;   /* the gateway must be on this net, unless it is 0 */
	uint32_t avoided_net; /* and must not be on this one */
	uint64_t chosen;      /* the gateway that has had its turn for this message, or 0 */
	bool own;             /* the message is this node's, and not forwarded */
};

static uint32_t
net_of(const struct ul_table_route *route)
{
	return ul_nid_net(route->gateway->facts.nids[0]);
}

static bool
fits(const struct ul_routing_core *own, const struct ul_table_route *route,
     const struct route_wish *wish)
{
	return net_of(route) != wish->avoided_net &&
	       (wish->local_net == 0 || net_of(route) == wish->local_net) &&
	       ul_path_count(own->core, route->gateway->facts.nids[0], false) != 0;
}

/* The lowest wins. A suspect gateway is the last resort, and a udsp rule beats the route's rank. */
static uint64_t
cost_of(const struct ul_routing_core *own, const struct ul_table_route *route, uint64_t nid)
{
	bool suspect = atomic_load_explicit(&route->gateway->suspect, memory_order_relaxed);
	bool preferred = ul_udsp_prefers_gateway(own->core, nid, route->gateway->facts.nids[0]);

	return (uint64_t)suspect << 63 | (uint64_t)!preferred << 62 | route->rank;
}

/*
 * Whether @route may take turns with @first. The far end must see one source NID throughout, and
 * a client that only dials has different ones with a kernel and with a ulnet gateway.
 */
static bool
may_alternate(const struct ul_routing_core *own, const struct ul_table_route *first,
	      const struct ul_table_route *route, const struct route_wish *wish)
{
	const struct ulnet_net *ni;

	if (!wish->own || route == first)
		return true;
	ni = ul_ni_find(ul_links_of(own->core->runtime), first->gateway->facts.nids[0]);
	return net_of(route) == net_of(first) && ni != NULL &&
	       (!ni->dial_only || (first->gateway->facts.kind != UL_GATEWAY_UNKNOWN &&
				   first->gateway->facts.kind == route->gateway->facts.kind));
}

/*
 * The route by which @wish->nid was last heard, if that is the one to use. A process cannot be
 * dialled, so only a gateway that it uses is sure to reach it. And a gateway that has just brought
 * a message from a net reaches that net, whatever it said of it before.
 */
static const struct ul_table_route *
way_back(struct ul_routing_core *own, const struct ul_table_route *routes, uint32_t count,
	 const struct route_wish *wish)
{
	const struct ul_source *source = ul_source_slot(own, wish->nid);
	uint64_t via = source->nid == wish->nid ? source->via : 0;

	if (ul_nid_process(wish->nid) != 0)
		via = ul_process_gateway(own->routing, wish->nid);
	for (uint32_t i = 0; i < count; i++)
		if (ul_gateway_has_nid(&routes[i].gateway->facts, via) &&
		    (routes[i].up || routes[i].far_side_down) && !routes[i].gateway->suspect &&
		    fits(own, &routes[i], wish))
			return &routes[i];
	return NULL;
}

static const struct ul_table_route *
choose_route(struct ul_routing_core *own, const struct route_wish *wish, bool *only)
{
	uint32_t count, equals = 0;
	const struct ul_table_route *routes =
		ul_table_routes(ul_table_held(own), ul_nid_net(wish->nid), &count);
	const struct ul_table_route *best[UL_GATEWAY_TURNS], *back = NULL;
	uint64_t least = UINT64_MAX;

	*only = count == 1 && routes->up;
	for (const struct ul_table_route *route = routes; route < routes + count; route++) {
		uint64_t cost;

		if (!route->up || !fits(own, route, wish))
			continue;
		cost = count > 1 ? cost_of(own, route, wish->nid) : 0;
		if (cost < least)
			equals = 0;
		least = UL_MIN(least, cost);
		if (cost == least && equals < UL_COUNT(best) &&
		    (equals == 0 || may_alternate(own, best[0], route, wish)))
			best[equals++] = route;
	}
	if (equals == 0 || ul_nid_process(wish->nid) != 0)
		back = way_back(own, routes, count, wish);
	if (back != NULL || equals == 0)
		return back;
	for (uint32_t i = 0; wish->chosen != 0 && i < equals; i++)
		if (best[i]->gateway->facts.nids[0] == wish->chosen)
			return best[i];
	return best[own->turns[ul_hash(wish->nid, UL_ROUTING_CACHE_BITS)]++ % equals];
}

const struct ul_table_route *
ul_route_onward(struct ul_routing_core *own, uint64_t nid, uint32_t avoided, uint64_t chosen,
		bool *only)
{
	return choose_route(
		own, &(struct route_wish){.nid = nid, .avoided_net = avoided, .chosen = chosen},
		only);
}

/*
 * A gateway or a ulnet node takes the message on any rail of that net. A kernel takes only what
 * names the rail's own NID, which the origin may not expect, so it is renamed only after a failure.
 */
bool
ul_hop_direct(struct ulnet_core *core, uint64_t nid, bool is_gateway, const struct ulnet_buf *buf,
	      struct ul_hop *hop, bool *only)
{
	unsigned count = ul_path_count(core, nid, false);
	bool any_rail = count > 1 && (is_gateway || ul_path_leads_to_ulnet(core, nid));
	struct ul_path_wish wish = {
		.nid = nid,
		.exact = buf == NULL ||
			 (!any_rail && (count <= 1 || ul_path_count(core, nid, true) == count)),
		.buf = buf,
	};
	struct ul_path path;

	if (ul_path_choose(core, &wish, &path) != 0)
		return false;
	wish.exact = true;
	if (ul_nid_net(path.next_hop) != ul_nid_net(nid) && ul_path_choose(core, &wish, &path) != 0)
		return false;
	*hop = (struct ul_hop){path.ni_core, path.next_hop, nid, !any_rail && path.next_hop != nid};
	*only = count <= 1;
	return true;
}

void
ul_hop_send(const struct ul_hop *hop, struct ul_tx *tx)
{
	struct ul_channel *channel = ul_hop_channel(hop, tx->peer_core);

	tx->next_hop = hop->nid;
	if (channel == NULL)
		ul_dispatch_dial(hop->ni_core, tx);
	else if (hop->ni_core->link->send(channel, tx))
		tx->done(tx, 0, UL_LEFT_YES);
}

/* The oldest interface on the gateway's net; with @working, among those that reach it if any do. */
static const struct ulnet_net *
source_for(const struct ul_links *links, const struct ul_gateway_facts *gateway, bool working)
{
	const struct ulnet_net *best = NULL;
	uint64_t least = UINT64_MAX;

	UL_NI_FOREACH(ni, links) {
		bool cut_off = working && (!ni->up || gateway->cut_off >> ni->index & 1);
		uint64_t cost = (uint64_t)cut_off << 62 | ni->serial;

		if (ul_nid_net(ni->nid) == ul_nid_net(gateway->nids[0]) && cost < least) {
			best = ni;
			least = cost;
		}
	}
	return best;
}

/*
 * @source is the interface whose NID the far end must see, or NULL for any. The far end knows this
 * node by one NID, so the source stays the same whichever rail a message leaves by. But a gateway
 * believes that source only on a rail that it knows to be the same node's.
 */
static int
choose(struct ul_routing_core *own, uint64_t nid, const struct ulnet_net *source,
       const struct ul_path *failed, struct ul_route_choice *choice)
{
	const struct ul_links *links = ul_links_of(own->core->runtime);
	const struct route_wish wish = {
		.nid = nid, .local_net = source != NULL ? ul_nid_net(source->nid) : 0, .own = true};
	bool only;
	const struct ul_table_route *route;
	struct ul_path_wish way = {.failed = failed};
	int rc;

	ul_table_of(own);
	route = choose_route(own, &wish, &only);
	choice->bound = source != NULL;
	if (route != NULL && !choice->bound)
		source = source_for(links, &route->gateway->facts, false);
	if (route == NULL || source == NULL)
		return -EHOSTUNREACH;
	way.nid = route->gateway->facts.nids[0];
	if (!ul_path_peer_knows(own->core, way.nid, source) ||
	    ul_path_choose(own->core, &way, &choice->path) != 0 ||
	    !ul_path_peer_knows(own->core, way.nid, choice->path.ni_core->ni)) {
		if (!choice->bound)
			source = source_for(links, &route->gateway->facts, true);
		if (source == NULL)
			return -EHOSTUNREACH;
		way.source = source->nid;
		way.exact = true;
		rc = ul_path_choose(own->core, &way, &choice->path);
		if (rc != 0)
			return rc;
	}
	if (!only || ul_path_count(own->core, way.nid, false) > 1)
		ul_monitor_hop(choice->path.ni_core, choice->path.next_hop);
	choice->path.nid = nid;
	choice->source = source;
	return 0;
}

/* An event gives, as its peer_core, the interface that a routed request was for: see proxy.c. */
int
ul_route_choose(struct ulnet_core *core, uint64_t nid, uint64_t source, uint32_t peer_core,
		struct ul_route_choice *choice)
{
	const struct ul_links *links = ul_links_of(core->runtime);
	struct ul_routing_core *own = ul_routing_core_of(core);
	const struct ulnet_net *ni = NULL;

	if (own == NULL || ul_ni_find(links, nid) != NULL)
		return -EHOSTUNREACH;
	if (source != 0) {
		UL_NI_FOREACH(at, links)
			if (at->nid == source || ul_nid_host(at->nid) == source)
				ni = at;
		if (ni == NULL)
			return ul_route_exists(core->runtime, nid, NULL) ? -EADDRNOTAVAIL
									 : -EHOSTUNREACH;
		return choose(own, nid, ni, NULL, choice);
	}
	if (peer_core != 0 && peer_core < UL_MAX_NIS)
		ni = links->nis[peer_core];
	if (ni != NULL && choose(own, nid, ni, NULL, choice) == 0)
		return 0;
	return choose(own, nid, NULL, NULL, choice);
}

bool
ul_route_may_rename(struct ulnet_core *core, uint64_t nid)
{
	uint32_t count;
	const struct ul_table_route *routes =
		ul_table_routes(ul_table_held(ul_routing_core_of(core)), ul_nid_net(nid), &count);

	for (uint32_t i = 0; i < count; i++)
		if (routes[i].gateway->facts.kind == UL_GATEWAY_KERNEL)
			return true;
	return false;
}

static void
set_source(struct ul_op *op, const struct ul_route_choice *choice)
{
	op->tx.hdr.src_nid = choice->source != choice->path.ni_core->ni ? choice->source->nid : 0;
	op->route_source = choice->bound ? choice->source : NULL;
}

void
ul_op_begin_route(struct ul_op *op, const struct ul_route_choice *choice)
{
	op->reroutes = 0;
	set_source(op, choice);
}

static bool
blames_connection(int status)
{
	return status == -ECONNREFUSED || status == -ECONNRESET || status == -EHOSTDOWN ||
	       status == -EHOSTUNREACH || status == -ENETDOWN || status == -ENETUNREACH ||
	       status == -ETIMEDOUT;
}

/* Queue @op, which has not left, for another gateway or rail. False if there is none. */
static bool
divert(struct ul_op *op)
{
	struct ulnet_core *core = op->md.core;
	const struct ul_path failed = {
		.ni_core = op->ni_core, .next_hop = op->tx.next_hop, .nid = op->tx.next_hop};
	struct ul_route_choice choice;

	if (core->closing ||
	    choose(ul_routing_core_of(core), op->tx.nid, op->route_source, &failed, &choice) != 0 ||
	    ul_ni_core_is_closing(choice.path.ni_core) ||
	    (choice.path.ni_core == failed.ni_core && choice.path.next_hop == failed.next_hop))
		return false;
	op->tx.carrier = NULL;
	ul_op_set_path(op, &choice.path);
	set_source(op, &choice);
	ul_list_move(&op->ni_core->dispatch.pending, &op->tx.link);
	core->unflushed = true;
	return true;
}

bool
ul_op_reroute(struct ul_op *op, int status, enum ul_left left)
{
	if (op->md.status != 0 || left == UL_LEFT_YES || !blames_connection(status))
		return false;
	ul_hop_failed(op->ni_core, op->tx.next_hop, status);
	if (left != UL_LEFT_NO || op->reroutes == MAX_REROUTES || !divert(op))
		return false;
	op->reroutes++;
	return true;
}

/* A slow dial proves nothing, so it costs the path no health and the message none of its tries. */
bool
ul_routed_leave_dial(struct ul_ni_core *ni_core, struct ul_tx *tx)
{
	struct ul_op *op;

	/* Another gateway may not reach a process: see way_back(). */
	if (ul_nid_process(tx->hdr.dst_nid) != 0)
		return false;
	ul_route_suspect(ni_core->core, tx->next_hop);
	if (tx->done != NULL)
		return ul_forward_divert(tx);
	op = UL_CONTAINER(tx, struct ul_op, tx);
	return op->md.status == 0 && divert(op);
}

void
ul_route_suspect(struct ulnet_core *core, uint64_t next_hop)
{
	struct ul_routing_core *own = ul_routing_core_of(core);
	const struct ul_route_table *table = own != NULL ? ul_table_of(own) : NULL;

	for (uint32_t i = 0; table != NULL && i < table->gateway_count; i++)
		if (ul_gateway_has_nid(&table->gateways[i].facts, next_hop) &&
		    !atomic_exchange(&table->gateways[i].suspect, true))
			ul_routing_report(own);
}

void
ul_hop_failed(struct ul_ni_core *ni_core, uint64_t next_hop, int status)
{
	ul_path_report(ni_core, next_hop,
		       status == -ETIMEDOUT ? UL_PATH_NETWORK_TIMEOUT : UL_PATH_REMOTE_ERROR);
	ul_route_suspect(ni_core->core, next_hop);
}

void
ul_routing_forget_paths(struct ulnet_core *core)
{
	struct ul_routing_core *own = ul_routing_core_of(core);

	for (size_t i = 0; own != NULL && i < UL_COUNT(own->destinations); i++) {
		own->destinations[i].nid = 0;
		own->sources[i].ni_core = NULL;
	}
}
