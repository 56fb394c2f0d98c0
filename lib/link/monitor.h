/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Noticing a dead rail. A channel to a peer with several paths, or to one of several gateways, is
 * looked at every few ticks while it is in use. The only evidence is that the peer's host or
 * adapter acknowledges nothing, which does not depend on the peer's program. Time is counted in
 * ticks, as in liveness.h.
 */
#ifndef UL_LINK_MONITOR_H
#define UL_LINK_MONITOR_H

#include "runtime/timer.h"

struct ul_channel;
struct ul_ni_core;

struct ul_monitor {
	struct ul_timer tick;
	uint32_t idle_ms;
	bool used;     /* the channel has carried operations that can be resent */
	bool reported; /* this stall has been reported, and the channel was kept */
};

/* What a link finds at a tick. */
struct ul_rail_sample {
	uint32_t unacked_ms; /* for how long the transport has waited in vain for any ACK */
	bool busy;           /* a request waits for its turn or for its answer */
};

void ul_monitor_init(struct ul_channel *channel);

/* Monitor @channel from now until it has been idle for a while, or is closed. */
void ul_monitor_start(struct ul_channel *channel);

/* The same for routed messages. Nobody resends those, so a stall only turns new ones away. */
void ul_monitor_observe(struct ul_channel *channel);

/* ul_monitor_observe() for each of the core's channels to @next_hop. */
void ul_monitor_hop(struct ul_ni_core *ni_core, uint64_t next_hop);

/* For LNet to define. @channel has had no ACK for a tick, so its operations may soon move. */
void ul_channel_falters(const struct ul_channel *channel);

/*
 * For LNet to define. Returns whether the peer has a healthy path, to which traffic now moves. If
 * not, it is called again at each tick for as long as the stall lasts.
 */
bool ul_channel_stalled(struct ul_channel *channel);

#endif
