/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The routing table: a copy of all that data cores need to route, which the control thread replaces
 * as a whole at each change. A core notices a new table at its next routed message, and names the
 * table that it uses in a hazard pointer. So no change waits for a core, and a core that is never
 * polled keeps only one old table alive.
 */
#ifndef UL_ROUTING_TABLE_H
#define UL_ROUTING_TABLE_H

#include <ulnet/route.h>

#include "link/allow.h"
#include "link/share.h"
#include "lnet/md.h"
#include "lnet/routing/routing.h"

#define UL_GATEWAY_NIDS 16 /* how many of a gateway's NIDs on our own nets are known */

enum ul_gateway_kind {
	UL_GATEWAY_UNKNOWN,
	UL_GATEWAY_ULNET,
	UL_GATEWAY_KERNEL,
};

/* What is known of a gateway. */
struct ul_gateway_facts {
	uint64_t nids[UL_GATEWAY_NIDS]; /* first the one in its routes, then those that it lists */
	uint32_t nid_count;
	enum ul_gateway_kind kind;
	uint32_t cut_off; /* a mask of our interfaces from which no ping of a check got through */
	bool checked;     /* some check has ended, so nids is as complete as it can be */
	bool draining;    /* it says that it does not route */
};

struct ul_table_gateway {
	struct ul_gateway_facts facts;
	atomic_bool suspect; /* set by any core, and cleared when a check has ended */
};

struct ul_table_route {
	uint32_t net;
	uint64_t rank; /* the priority and then the hops; the lowest is best */
	struct ul_table_gateway *gateway;
	bool up;
	bool far_side_down; /* it is down only because the gateway says so of the remote net */
};

struct ul_route_table {
	size_t bytes;
	struct ul_route_table *older; /* control thread: replaced tables that may be in use */
	bool forwards, drops_asymmetric;
	uint32_t ni_count;                   /* without 0@lo */
	uint32_t limits[ULNET_ROUTER_POOLS]; /* for each core */
	/* By the index of an interface: the interface, and its allow list. */
	const struct ulnet_net *nis[UL_MAX_NIS];
	struct ul_nid_ranges *allow[UL_MAX_NIS];
	uint32_t gateway_count, route_count;
	struct ul_table_gateway *gateways;
	struct ul_table_route routes[]; /* sorted by net and rank */
};

/* A gateway, on the control thread. It exists while a route names it. */
struct ul_gateway {
	struct ul_list link;
	struct ul_gateway_facts facts;
	uint32_t routes;
	uint32_t index;         /* in the current table, or UINT32_MAX */
	struct ul_check *check; /* the one under way, or NULL */
	uint64_t checked_at;    /* when the latest check began */
	uint64_t due;           /* when the next one should */
	uint32_t retry_ms;      /* the wait between checks while a route is down */
	uint32_t opened;        /* ul_channel_opens() after the latest check */
};

enum ul_route_state {
	UL_ROUTE_UP,
	UL_ROUTE_UNCHECKED,
	UL_ROUTE_NO_ANSWER,
	UL_ROUTE_NOT_A_ROUTER,
	UL_ROUTE_NEAR_SIDE_DOWN,
	UL_ROUTE_FAR_SIDE_DOWN,
	UL_ROUTE_FAR_SIDE_MISSING,
};

/* A route, on the control thread. */
struct ul_route {
	uint32_t net, hops, priority;
	struct ul_gateway *gateway;
	enum ul_route_state state;
	bool multi_hop;
	uint32_t changes;
};

#define UL_PROCESS_SET_BITS 11
#define UL_PROCESS_WAYS 8

/* See processes.c. */
struct ul_remote_process {
	_Atomic uint64_t nid, via;
	_Atomic uint64_t heard; /* in seconds; 0 while the entry is free */
};

/* The routing state of a node. Once made, it lasts as long as the engine. */
struct ul_routing {
	struct ul_runtime *runtime;
	_Atomic(struct ul_route_table *) table;
	atomic_uint readers; /* threads that are no data core, and are reading a table */
	_Atomic enum ulnet_router_state state;
	/* By the index of an interface: see router.c. */
	atomic_bool pinged[UL_MAX_NIS], deserted[UL_MAX_NIS];
	struct ul_lazy_share lazy; /* the parked PUTs that came through routers */
	struct ul_routing_core *cores[UL_MAX_CORES];
	struct ul_remote_process processes[1U << UL_PROCESS_SET_BITS][UL_PROCESS_WAYS];

	/* The rest is the control thread's. */
	struct ulnet_routing settings;
	struct ul_route *routes; /* the oldest first */
	size_t route_bytes;
	uint32_t route_count;
	struct ul_list gateways, checks;
	unsigned next_core; /* for a check */
	bool stale;         /* there was no memory for the table of the latest change */
	struct ul_timer tick;
	struct ul_ni_watcher watcher;
	uint64_t pinged_at[UL_MAX_NIS];
	uint64_t drain_began, busy_at, forwarded; /* while draining */
	bool lingers; /* it is off, but forwards for peers that had no connection to be told by */
};

static inline struct ul_routing *
ul_routing_of(const struct ul_runtime *runtime)
{
	return atomic_load_explicit(&ul_lnet_of(runtime)->routing, memory_order_acquire);
}

#define UL_SMALL_BUFFER 4096U

static inline uint32_t
ul_router_buffer_size(unsigned pool)
{
	if (pool == ULNET_ROUTER_TINY)
		return 0;
	return pool == ULNET_ROUTER_SMALL ? UL_SMALL_BUFFER : ULNET_MAX_PAYLOAD;
}

/* The most buffers that one core's @pool can have. */
static inline uint32_t
ul_router_max_buffers(unsigned pool)
{
	return pool == ULNET_ROUTER_LARGE ? UL_POOL_MAX_ITEMS / 32 : UL_POOL_MAX_ITEMS / 2;
}

/* The first of the routes to @net; *@count is their number. */
const struct ul_table_route *ul_table_routes(const struct ul_route_table *table, uint32_t net,
					     uint32_t *count);

static inline bool
ul_gateway_has_nid(const struct ul_gateway_facts *facts, uint64_t nid)
{
	for (uint32_t i = 0; i < facts->nid_count; i++)
		if (facts->nids[i] == nid)
			return true;
	return false;
}

/* The rest is for the control thread. */

/* state.c. Find or make the routing state. Sets the error text. */
int ul_routing_get(struct ul_runtime *runtime, struct ul_routing **found);
struct ulnet_routing ul_routing_with_defaults(struct ulnet_routing settings);
/* Look after gateways and the router at once, and then periodically while there is need. */
void ul_routing_tend(struct ul_routing *routing);
void ul_routing_tend_later(struct ul_routing *routing);

/* table.c. Give the cores a table of the present state. A failure sets the error text. */
int ul_table_publish(struct ul_routing *routing);
/* The same, for a change that cannot be refused: without memory, the tick tries again. */
void ul_table_update(struct ul_routing *routing);
/* Free the replaced tables that nobody uses, or with @all every table. */
void ul_table_collect(struct ul_routing *routing, bool all);

/* routes.c */
const char *ul_route_reason(enum ul_route_state state);
void ul_routes_fini(struct ul_routing *routing);

/* gateway.c. Start the checks that are due. */
void ul_gateways_tend(struct ul_routing *routing);
/* Make a check due: of the gateway that has @nid, of all on its net, or with a @nid of 0 of all. */
void ul_gateways_recheck(struct ul_routing *routing, uint64_t nid, bool whole_net);
struct ul_gateway *ul_gateway_find(struct ul_routing *routing, uint64_t nid);
/* @gateway is about to be freed. */
void ul_gateway_forget(struct ul_gateway *gateway);
void ul_gateways_fini(struct ul_routing *routing);

/* router.c */
void ul_router_tend(struct ul_routing *routing);
void ul_router_ni_added(struct ul_routing *routing, const struct ulnet_net *ni);

#endif
