/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Dialling: a data core asks the control thread for a channel, the link connects, and the control
 * thread answers. After a failure the peer NI is not dialled again until its back-off has passed.
 */
#ifndef UL_LINK_DIAL_H
#define UL_LINK_DIAL_H

#include "link/link.h"
#include "link/peer_ni.h"

struct ul_dial {
	/* Owned by the data core. The control thread may read the next four. */
	struct ul_pool_item item;
	struct ul_ni_core *ni_core;
	uint64_t next_hop;
	uint32_t peer_core;   /* the core of the peer that the channel should lead to, or 0 */
	bool addressed;       /* its first request is no ping or push */
	struct ul_list queue; /* of struct ul_tx that wait for the channel */
	struct ul_list table_link, ni_core_link;
	struct ul_call call;
	struct ul_timer patience; /* runs while movable or routed messages wait */
	bool slow;                /* it has taken longer than rail_timeout */

	/* Owned by the control thread, until it answers. */
	struct ul_list peer_link;   /* for a link that queues the dials to one peer NI */
	struct ul_channel *channel; /* for a link that has an attach operation */
	int status;
};

/* The two trips of a dial's call: to the control thread, and back to the core. */
void ul_dial_requested(struct ul_call *call);
void ul_dial_answered(struct ul_call *call);

/* The rest is for the control thread. */

/* Return @dial, which may be NULL, to its core. A failure fails the dial's queued requests. */
void ul_dial_answer(struct ul_dial *dial, int status);

/* 0 if @peer may be dialled now; -ENETDOWN if our interface is down; -EHOSTDOWN in back-off. */
int ul_dial_obstacle(const struct ul_peer_ni *peer);

/* Let @ni dial @nid at once, even if its latest dial has only just failed. */
void ul_dial_end_backoff(const struct ulnet_net *ni, uint64_t nid);

/*
 * Count and log a failure to connect. @why is NULL if @status says enough. If a dial @awaited the
 * connection, start or double the back-off; a failed additional connection delays nothing.
 */
void ul_dial_failed(struct ul_peer_ni *peer, int status, const char *why, bool awaited);

/* How long the making of a connection may take. */
static inline uint32_t
ul_dial_limit_ms(const struct ul_tunables *tunables)
{
	return UL_MIN(tunables->timeout, UL_MAX(tunables->timeout / 4, 5000U));
}

#endif
