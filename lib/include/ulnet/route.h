/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Routes to remote nets, and forwarding as a router: see doc/router.md. Thread: any; these calls
 * may block, and may be made while cores poll. A call that fails changes nothing, and
 * ulnet_last_error() has the cause.
 */
#ifndef ULNET_ROUTE_H
#define ULNET_ROUTE_H

#include <stdint.h>
#include <ulnet/engine.h>
#include <ulnet/nid.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ULNET_MAX_HOPS 255
#define ULNET_MAX_ROUTES 4096

/**
 * Among a net's routes that are up, those with the lowest priority and then the fewest hops are
 * used in turn.
 */
struct ulnet_route {
	uint32_t size;
	uint32_t hops;            /**< 1 to ULNET_MAX_HOPS, or 0 if not stated, which ranks as 1 */
	struct ulnet_nid net;     /**< the remote net's type and number; the address is ignored */
	struct ulnet_nid gateway; /**< a router's NID on one of the engine's nets */
	uint32_t priority;
	uint32_t reserved;
};

/**
 * Add a route. It is up at first, unless ULNET_ROUTING_CHECK_BEFORE_USE is set.
 *
 * @retval -EEXIST       The net has a route through that gateway already.
 * @retval -EINVAL       The net is one of the engine's own, or the gateway is the engine itself.
 * @retval -EHOSTUNREACH The gateway is on none of the engine's nets.
 * @retval -ENOSPC       There are ULNET_MAX_ROUTES already.
 */
int ulnet_route_add(struct ulnet_engine *engine, const struct ulnet_route *route);

/**
 * Remove the routes to @p net through @p gateway, either of which may be NULL for any. Returns
 * their number, or -ENOENT.
 */
int ulnet_route_remove(struct ulnet_engine *engine, const struct ulnet_nid *net,
		       const struct ulnet_nid *gateway);

/**
 * Replace all routes with these @p count, which all have the same size. A route that stays keeps
 * its state, and need not fit the engine's present nets. Fails as ulnet_route_add() does.
 */
int ulnet_route_replace_all(struct ulnet_engine *engine, const struct ulnet_route *routes,
			    uint32_t count);

struct ulnet_route_info {
	uint32_t size; /**< set by ulnet */
	uint32_t hops;
	struct ulnet_nid net, gateway;
	uint32_t priority;
	uint32_t up;
	uint32_t multi_hop; /**< 1 if the gateway is not itself on the remote net */
	uint32_t changes;   /**< how often the route has gone down or come up */
	char reason[64];    /**< why it is down, or empty */
};

typedef void ulnet_route_visit_fn(const struct ulnet_route_info *info, void *arg);

/** Call @p fn in this thread for each route, the oldest first, and return their number. */
int ulnet_route_list(struct ulnet_engine *engine, ulnet_route_visit_fn *fn, void *arg);

enum ulnet_routing_flag {
	/** Be a router: forward messages between the engine's nets, and by its routes. */
	ULNET_ROUTING_FORWARD = 1,
	/** drop_asym_route: drop a message unless a route to its source uses the same gateway. */
	ULNET_ROUTING_DROP_ASYMMETRIC = 2,
	/** check_routers_before_use: a new route is down until its gateway has answered. */
	ULNET_ROUTING_CHECK_BEFORE_USE = 4,
	/** avoid_asym_router_failure=0: use a gateway even if it reports the remote net down. */
	ULNET_ROUTING_IGNORE_FAR_SIDE = 8,
	/** alive_router_check_interval=0: check a gateway only while it is down. */
	ULNET_ROUTING_NO_PERIODIC_CHECK = 16,
};

enum ulnet_router_pool {
	ULNET_ROUTER_TINY,  /**< for messages without payload */
	ULNET_ROUTER_SMALL, /**< up to 4,096 bytes */
	ULNET_ROUTER_LARGE,
	ULNET_ROUTER_POOLS,
};

enum ulnet_router_state {
	ULNET_ROUTER_OFF = 0,
	ULNET_ROUTER_ON = 1,
	ULNET_ROUTER_DRAINING = 2, /**< peers have been told to use other routers */
};

/** Zero means the default. */
struct ulnet_routing {
	uint32_t size;
	uint32_t flags; /**< enum ulnet_routing_flag */
	/** The most buffers in each pool, for all cores together: 2,048, 16,384 and 1,024. */
	uint32_t buffers[ULNET_ROUTER_POOLS];
	uint32_t check_interval_ms; /**< alive_router_check_interval: between pings of a gateway */
	uint32_t ping_timeout_ms;   /**< router_ping_timeout: then a silent gateway is down */
	uint32_t state;             /**< enum ulnet_router_state; ignored by ulnet_routing_set() */
};

/** Report the settings, with the defaults filled in. Set routing->size first. */
int ulnet_routing_get(struct ulnet_engine *engine, struct ulnet_routing *routing);

/**
 * Replace the settings. A router that is turned off tells its peers, and goes on forwarding in the
 * state ULNET_ROUTER_DRAINING until they know and nothing more arrives. This call does not wait for
 * that. Latecomers are still forwarded until check_interval_ms and 10 s have passed.
 */
int ulnet_routing_set(struct ulnet_engine *engine, const struct ulnet_routing *routing);

/** One pool of one core. */
struct ulnet_router_pool_info {
	uint32_t size;
	uint32_t buffer_size;
	uint32_t limit;     /**< the core's part of the configured count */
	uint32_t allocated; /**< buffers that exist now */
	uint32_t used;
	uint32_t waiting; /**< messages that wait for a buffer */
	uint32_t peak;    /**< the most that used + waiting has been */
	uint32_t reserved;
};

/** Describe @p pool (enum ulnet_router_pool) of core number @p core; -ENOENT past the last core. */
int ulnet_router_get_pool(struct ulnet_engine *engine, uint32_t core, uint32_t pool,
			  struct ulnet_router_pool_info *info);

#ifdef __cplusplus
}
#endif

#endif
