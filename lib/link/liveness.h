/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Noticing a peer that is silent or has stalled. A link looks at each connection on a periodic
 * tick and counts time in ticks. So no message reads the clock, and a core that was itself stopped
 * for a while does not blame its peers. What counts as progress depends on the link's protocol.
 */
#ifndef UL_LINK_LIVENESS_H
#define UL_LINK_LIVENESS_H

#include "link/ni.h"

#define UL_SHORTEST_TICK_MS 8U

/* The shorter of two periods, where 0 means none. */
static inline uint32_t
ul_sooner(uint32_t a, uint32_t b)
{
	return a == 0 || (b != 0 && b < a) ? b : a;
}

/* For how long @condition has held without a break, if it had held for @ms a tick ago. */
static inline uint32_t
ul_held_ms(uint32_t ms, uint32_t tick_ms, bool condition)
{
	return condition ? UL_MIN(ms + tick_ms, UINT32_MAX / 2) : 0;
}

/*
 * At each tick: returns for how long the peer has been @silent while it owed an answer. An answer
 * stays owed after its operation's deadline, so that short deadlines do not hide a dead peer.
 */
static inline uint32_t
ul_channel_tick(struct ul_channel *channel, uint32_t tick_ms, bool silent)
{
	bool owed = channel->overdue || ul_channel_is_awaited(channel);

	channel->overdue = channel->overdue && silent;
	channel->unanswered_ms = ul_held_ms(channel->unanswered_ms, tick_ms, silent && owed);
	return channel->unanswered_ms;
}

/*
 * Whether a connection to the ulnet node @peer may be closed when it is idle. A process NID cannot
 * be dialled again, and peer_fn must hear when a peer dies. Each end asks this for itself.
 */
static inline bool
ul_may_close_idle(const struct ulnet_net *ni, uint64_t peer)
{
	return ni->tunables.idle_timeout != 0 && ni->peer_fn == NULL && !ni->dial_only &&
	       ul_nid_process(peer) == 0;
}

#endif
