/* SPDX-License-Identifier: BSD-3-Clause */
/* Simulated nodes on several nets, with routers between them. */
#ifndef UL_TEST_UNIT_ROUTING_SITE_H
#define UL_TEST_UNIT_ROUTING_SITE_H

#include "link/header.h"
#include "rig/sim.h"

#define FLOOD_PORTAL 2

/* The nets on the two sides of a router, and the settings of every node. */
struct site {
	const char *near, *far, *both, *settings;
};

/* Both links on both sides; and then in the kernel's form. */
#define SITES 6
extern const struct site sites[SITES];
#define FOR_EACH_SITE(site) for (const struct site *site = sites; site < sites + SITES; site++)

/* The client is on the router's rail 0, and the server on its rail 1. */
extern struct sim_node *client, *router, *server;

/* Start the three, with a route each way. */
void site_begin(const struct site *site);
/* Only the client and the server, without routes. */
void site_begin_ends(const struct site *site);
/* No node at all. */
void site_begin_empty(void);
/* Another router, and a route through it each way. */
struct sim_node *site_add_router(const struct site *site, uint32_t priority);
/* Another node beside the server, with a route to the client's net through the first router. */
struct sim_node *site_add_server(const struct site *site);

/* A new router between @node on tcp and the nodes on o2ib in @near, which ends with NULL. */
struct sim_node *join(struct sim_node *node, struct sim_node *const *near);
#define JOIN_TO(node, ...) join(node, (struct sim_node *const[]){__VA_ARGS__, NULL})

/* The same with two routers in series, of which the one on o2ib becomes @router. */
void join_in_series(struct sim_node *node, struct sim_node *const *near);
#define JOIN_IN_SERIES(node, ...)                                                                  \
	join_in_series(node, (struct sim_node *const[]){__VA_ARGS__, NULL})

/* client - router - second - server, on o2ib, tcp and tcp1. Returns the second router. */
struct sim_node *chain_begin(const char *server_rails);

struct sim_node *add_router(const char *settings, const char *rails);

/* Replace a node's routing settings. */
#define ROUTING(node, ...) set_routing(node, (struct ulnet_routing){__VA_ARGS__})
#define FORWARDING(node, ...) ROUTING(node, .flags = ULNET_ROUTING_FORWARD, __VA_ARGS__)
void set_routing(struct sim_node *node, struct ulnet_routing routing);
enum ulnet_router_state router_state(const struct sim_node *node);
struct ulnet_router_pool_info router_pool(const struct sim_node *node, enum ulnet_router_pool pool);

/* Give @node a route to the net of the node @to, through the NID @via. */
#define TRY_ROUTE(node, to, via, ...)                                                              \
	ulnet_route_add((node)->engine, &(struct ulnet_route){.size = sizeof(struct ulnet_route),  \
							      .net = (to)->nid,                    \
							      .gateway = (via),                    \
							      __VA_ARGS__})
#define ROUTE(node, to, via) CHECK_EQ(TRY_ROUTE(node, to, via, .hops = 0), 0)

/* ulnet_route_remove() of all its routes. */
#define UNROUTE(node) CHECK(ulnet_route_remove((node)->engine, NULL, NULL) > 0)

/* The route of @node through @gateway, which must exist. */
struct ulnet_route_info route_info(const struct sim_node *node, struct ulnet_nid gateway);

/* An acknowledged PUT and then a GET of @length bytes, whose data is checked. */
void exchange(struct sim_node *from, struct sim_node *to, uint32_t length);

/* Write any routed header on the connection that @net has to @next_hop. */
void send_header(struct ulnet_net *net, struct ulnet_nid next_hop, struct ul_hdr hdr);
struct ul_hdr empty_put(struct ulnet_nid from, struct ulnet_nid to);

/* A buffer on @node that takes any PUT or GET. */
struct op *open_buffer(struct sim_node *node);

/* Start @count acknowledged PUTs of @length bytes for that buffer, into one record. */
struct op *flood(struct sim_node *from, struct sim_node *to, unsigned count, uint32_t length);

/* Each of those has succeeded within @ms. */
void await_flood(const struct op *puts, uint64_t ms);

#endif
