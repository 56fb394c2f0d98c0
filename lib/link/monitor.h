/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Noticing a dead rail. A channel that carries operations to a peer with several paths is looked
 * at every few ticks. The only evidence is that the peer's host or adapter acknowledges nothing,
 * which does not depend on the peer's program. Time is counted in ticks, as in liveness.h.
 */
#ifndef UL_LINK_MONITOR_H
#define UL_LINK_MONITOR_H

#include "runtime/timer.h"

struct ul_channel;

struct ul_monitor {
	struct ul_timer tick;
	uint32_t idle_ms;
	bool used;     /* the channel has been monitored at some time */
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

/*
 * For LNet to define. Returns whether the peer has a healthy path, to which traffic now moves. If
 * not, it is called again at each tick for as long as the stall lasts.
 */
bool ul_channel_stalled(struct ul_channel *channel);

#endif
