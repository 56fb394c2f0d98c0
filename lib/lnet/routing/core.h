/* SPDX-License-Identifier: BSD-3-Clause */
/* A data core's routing state. Thread: that core, unless a comment names another. */
#ifndef UL_ROUTING_CORE_H
#define UL_ROUTING_CORE_H

#include "lnet/routing/table.h"

#define UL_ROUTING_CACHE_BITS 8
#define UL_MAX_DEAD 4096U    /* the most neighbours that a core remembers to be dead */
#define UL_GATEWAY_TURNS 256 /* the most gateways that take turns */

/* A next hop, and the interface that leads to it. */
struct ul_hop {
	struct ul_ni_core *ni_core;
	uint64_t nid;
	uint64_t node; /* the NID by which the hop's node was asked for */
	bool renames;  /* nid must replace the message's destination */
};

/* A source NID that has lately been admitted. */
struct ul_source {
	uint64_t nid, via;
	/* NULL if the source must be examined again. Answers still go back through @via. */
	const struct ul_ni_core *ni_core;
	bool trusted;
};

/* A destination that has only one next hop. */
struct ul_destination {
	uint64_t nid;
	const struct ul_ni_core *arrival; /* the interface from which it may be reached */
	struct ul_hop hop;
};

/* One pool of router buffers: see buffers.c. */
struct ul_router_pool {
	struct ul_routing_core *owner;
	struct ul_pool_set *set;
	uint32_t buffer_size;
	uint32_t held[UL_MAX_NIS];        /* buffers, by outgoing interface */
	uint32_t holders;                 /* interfaces that hold some */
	struct ul_list ready[UL_MAX_NIS]; /* of neighbours whose messages may get the next buffer */
	uint64_t ready_mask;              /* has the bit of each of those lists that is not empty */
	unsigned turn;
	struct ul_pool_waiter waiter;
	/* Any thread may read these. */
	ul_counter_t used, waiting, peak;
	atomic_uint allocated;
};

struct ul_routing_core {
	struct ulnet_core *core;
	struct ul_routing *routing;
	/* The hazard pointer, which the control thread reads. */
	_Atomic(const struct ul_route_table *) table;
	uint32_t turns[1U << UL_ROUTING_CACHE_BITS]; /* among gateways, by a hash of the destination
						      */
	struct ul_source sources[1U << UL_ROUTING_CACHE_BITS];
	struct ul_destination destinations[1U << UL_ROUTING_CACHE_BITS];

	struct ul_router_pool pools[ULNET_ROUTER_POOLS];
	struct ul_call serve;
	bool serving; /* that call is on its way */
	struct ul_pool_set *neighbour_pool;
	struct ul_pool_waiter neighbour_waiter;
	struct ul_list neighbours;
	struct ul_list dead; /* of those neighbours, the first to die first */
	uint32_t dead_count;
	struct ul_list unplaced; /* of struct ul_rx that wait for a neighbour's record */
	struct ul_timer forget;
	struct ul_hash_table by_nid;

	struct ul_pool_set *small_proxies, *payload_proxies;
	struct ul_list proxies;
	struct ul_list watches; /* of struct ul_tx */
	struct ul_timer watch_tick;

	struct ul_call report; /* tells the control thread of a suspect gateway or a ping */
	atomic_bool reporting;
	uint32_t overdue_checks; /* the control thread's count of checks that this core sits on */
};

/* NULL if the node has no routing state. */
static UL_INLINE struct ul_routing_core *
ul_routing_core_of(const struct ulnet_core *core)
{
	return atomic_load_explicit(&ul_lnet_core_of(core)->routing, memory_order_acquire);
}

const struct ul_route_table *ul_table_adopt(struct ul_routing_core *own);

static UL_INLINE bool
ul_table_is_current(const struct ul_routing_core *own)
{
	return atomic_load_explicit(&own->table, memory_order_relaxed) ==
	       atomic_load_explicit(&own->routing->table, memory_order_relaxed);
}

/*
 * The table that ul_table_of() last returned. One message is decided by one table throughout, or
 * the caches of a new table could be filled with what the old one said.
 */
static UL_INLINE const struct ul_route_table *
ul_table_held(const struct ul_routing_core *own)
{
	return atomic_load_explicit(&own->table, memory_order_relaxed);
}

/* The current table. It stays valid until this core's next call of this function. */
static UL_INLINE const struct ul_route_table *
ul_table_of(struct ul_routing_core *own)
{
	if (UL_UNLIKELY(!ul_table_is_current(own)))
		return ul_table_adopt(own);
	return ul_table_held(own);
}

static UL_INLINE struct ul_source *
ul_source_slot(struct ul_routing_core *own, uint64_t nid)
{
	return &own->sources[ul_hash(nid, UL_ROUTING_CACHE_BITS)];
}

static UL_INLINE struct ul_destination *
ul_destination_slot(struct ul_routing_core *own, uint64_t nid)
{
	return &own->destinations[ul_hash(nid, UL_ROUTING_CACHE_BITS)];
}

/* state.c. Have the control thread call ul_routing_tend(). */
void ul_routing_report(struct ul_routing_core *own);

/* processes.c. A message from the remote process @nid has come through the gateway @via. */
void ul_process_heard(struct ul_routing_core *own, uint64_t nid, uint64_t via);
/* The latest such gateway, or 0. */
uint64_t ul_process_gateway(struct ul_routing *routing, uint64_t nid);

/* choose.c. The hop to @nid, which is on one of this node's nets. False if this core has none.
 * Rails take turns only if there is a @buf to be sent now. */
bool ul_hop_direct(struct ulnet_core *core, uint64_t nid, bool is_gateway,
		   const struct ulnet_buf *buf, struct ul_hop *hop, bool *only);
/* A send to @next_hop has failed with @status. */
void ul_hop_failed(struct ul_ni_core *ni_core, uint64_t next_hop, int status);
/* The best route to @nid whose gateway is not on the net @avoided, or NULL. Of equals, that through
 * the gateway @chosen is best. It is of ul_table_held(). */
const struct ul_table_route *ul_route_onward(struct ul_routing_core *own, uint64_t nid,
					     uint32_t avoided, uint64_t chosen, bool *only);
/* The open channel that a message for @hop should take, or NULL. */
static UL_INLINE struct ul_channel *
ul_hop_channel(const struct ul_hop *hop, uint32_t peer_core)
{
	struct ul_dispatch *dispatch = &hop->ni_core->dispatch;

	if (UL_LIKELY(ul_dispatch_is_recent(dispatch, hop->nid, peer_core)))
		return dispatch->recent;
	return ul_channel_pick(dispatch, hop->nid, peer_core);
}

/* Send @tx, whose done may be called before this returns. */
void ul_hop_send(const struct ul_hop *hop, struct ul_tx *tx);

enum ul_drop_kind {
	UL_DROP_OTHER,
	UL_DROP_DEAD,    /* its next hop is dead */
	UL_DROP_REFUSED, /* its source is not believed or not allowed */
};

/* receive.c. Count and log a routed message that is dropped. Nobody answers it. */
void ul_routed_drop(struct ulnet_core *core, const struct ul_hdr *hdr, enum ul_drop_kind kind,
		    const char *why);
enum ul_verdict ul_routed_refuse(struct ul_rx *rx, enum ul_drop_kind kind, const char *why);

/* proxy.c: routed messages for this node. Init and fini are for the control thread. */
int ul_proxies_init(struct ul_routing_core *own);
void ul_proxies_fini(struct ul_routing_core *own);
enum ul_verdict ul_routed_deliver(struct ul_routing_core *own, struct ul_rx *rx,
				  const struct ulnet_net *addressee);
/* The copy of @rx in a proxy, for ul_routed_deliver() or ul_routed_resume() later. NULL if its
 * payload has yet to arrive, or there is no room. */
struct ul_rx *ul_routed_hold(struct ul_routing_core *own, struct ul_rx *rx);
/* Send a message without payload, and forget it. False if there is no room for it now. */
bool ul_routed_send(struct ul_routing_core *own, const struct ul_hop *hop, uint32_t peer_core,
		    const struct ul_hdr *hdr);
/* Only when the engine stops: a parked PUT has arrived whole, so it outlasts its interface. */
void ul_proxies_evict(struct ul_routing_core *own);

/* watch.c */
void ul_routed_watches_init(struct ul_routing_core *own);

#endif
