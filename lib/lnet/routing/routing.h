/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Routes and forwarding, as the rest of LNet and the engine see them. doc/internals/routing.md
 * explains the design. A node with no route that has never been a router has no routing state, and
 * each of these calls then does next to nothing.
 */
#ifndef UL_LNET_ROUTING_H
#define UL_LNET_ROUTING_H

#include "lnet/path.h"

struct ul_op;
struct ul_routing;
struct ul_routing_core;

/* When the engine is freed, after its interfaces. */
void ul_routing_fini(struct ul_runtime *runtime);

/* Any thread. Whether the net of @nid has a route, up or down; if so, one of its gateways. */
bool ul_route_exists(const struct ul_runtime *runtime, uint64_t nid, uint64_t *gateway);

/*
 * Any thread. From now on, a routed request to @portal is dropped unless its gateway is trusted,
 * and so is any routed answer.
 */
void ul_portal_guard(const struct ul_runtime *runtime, unsigned portal);

/* Any thread. What this node's ping replies say. */
#define UL_FEATURE_ROUTING_OFF 0x04U
bool ul_router_is_on(const struct ul_runtime *runtime);
bool ul_router_reports_up(const struct ulnet_net *ni);

/* Control thread. The node that has @nid has pushed. If it is a gateway, check it now. */
void ul_gateway_pushed(struct ul_runtime *runtime, uint64_t nid);

/* The rest is for the data core. */

/* The paths to some peer have changed. */
void ul_routing_forget_paths(struct ulnet_core *core);

/* After ul_route_choose(): whether a gateway for @nid is a kernel, which may substitute another
 * NID. */
bool ul_route_may_rename(struct ulnet_core *core, uint64_t nid);

/* A ping has come in on @ni_core, straight from a node of that net. */
void ul_router_pinged(const struct ul_ni_core *ni_core);

/* The way to a node on a remote net. */
struct ul_route_choice {
	struct ul_path path;
	const struct ulnet_net *source; /* the interface whose NID the far end sees */
	bool bound;                     /* no other source will do */
};

/*
 * Choose a gateway for a request of this node. @source and @peer_core are as in struct ulnet_op.
 * Fails as ulnet_put() does.
 */
int ul_route_choose(struct ulnet_core *core, uint64_t nid, uint64_t source, uint32_t peer_core,
		    struct ul_route_choice *choice);

/* For a new operation, after ul_op_set_path(). */
void ul_op_begin_route(struct ul_op *op, const struct ul_route_choice *choice);

/* The send of the routed @op has failed. Returns true if it will be sent another way instead. */
bool ul_op_reroute(struct ul_op *op, int status, enum ul_left left);

/* Something sent through @next_hop has failed. If that is a gateway, avoid it until it answers. */
void ul_route_suspect(struct ulnet_core *core, uint64_t next_hop);

/* watch.c. Begin the watch @op on a node of a remote net. */
void ul_routed_watch(struct ul_op *op);
/* Take the routed answer @rx if it is for a watch of @core. */
bool ul_routed_watch_answered(struct ulnet_core *core, const struct ul_rx *rx);
void ul_routed_channel_lost(const struct ul_channel *channel, int status);

/* If the routed ping @rx is a probe, replace the @length bytes of its reply. Returns the length. */
uint32_t ul_probe_answer(const struct ulnet_core *core, struct ul_rx *rx, uint32_t length);

/* A last router may send a request to another NID of its destination, which then answers. */
bool ul_routed_may_answer(const struct ul_tx *request, const struct ul_rx *answer);

/* For a routed @rx, these stand in for the link's resume, park and abort_rx. */
void ul_routed_resume(struct ul_rx *rx, enum ul_verdict verdict);
bool ul_routed_park(struct ul_rx *rx);
void ul_routed_abort(struct ul_rx *rx, int status);

/* ul_lnet_evict() for a message that is in_transit. */
void ul_transit_evict(struct ul_rx *rx);

/* Goes with the link's close_ni_core: with @force, stop messages from waiting for buffers. */
void ul_routed_close_ni_core(struct ul_ni_core *ni_core, bool force);

/* Whether a routed message for this node still refers to @ni_core. */
bool ul_routed_uses_ni_core(const struct ul_ni_core *ni_core);

static inline bool
ul_rx_is_in_transit(const struct ul_rx *rx)
{
	return UL_UNLIKELY(ul_hdr_is_routed(&rx->hdr)) && rx->in_transit;
}

/* Give @rx back to whoever deferred it or moved its data. Thread: the core where it arrived. */
static inline void
ul_rx_resume(struct ul_rx *rx, enum ul_verdict verdict)
{
	if (UL_UNLIKELY(ul_hdr_is_routed(&rx->hdr)))
		ul_routed_resume(rx, verdict);
	else
		rx->ni_core->link->resume(rx, verdict);
}

#endif
