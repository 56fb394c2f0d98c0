/* SPDX-License-Identifier: BSD-3-Clause */
/* Forwarding: what forward.c, which moves messages, shares with buffers.c. Thread: the data core.
 */
#ifndef UL_ROUTING_FORWARD_H
#define UL_ROUTING_FORWARD_H

#include "lnet/routing/core.h"

/* A neighbour's part of one pool. */
struct ul_neighbour_share {
	uint32_t held;          /* buffers with messages for it */
	struct ul_list waiting; /* of struct ul_rx that are for it */
	struct ul_list ready_link;
	uint32_t filling;         /* buffers that await a payload from it */
	struct ul_list throttled; /* of struct ul_rx from it that wait for filling to fall */
};

/* A node on one of the router's nets, while it has messages in the router or is dead. */
struct ul_neighbour {
	struct ul_pool_item item;
	struct ul_list link, table_link, dead_link;
	uint64_t nid;
	unsigned ni_index; /* the interface to which its buffers are charged */
	uint32_t refs;     /* one for each of those buffers and messages */
	bool dead;
	uint32_t opened;    /* if dead: ul_channel_opens() at its death */
	uint64_t probed_at; /* if dead: when it died, or was last dialled */
	struct ul_neighbour_share shares[ULNET_ROUTER_POOLS];
};

/* A router buffer, and the message in it. */
struct ul_transit {
	struct ul_pool_item item;
	struct ul_tx tx;
	struct ulnet_buf buf;
	struct ul_router_pool *pool;
	struct ul_neighbour *to;   /* whose share the buffer counts in */
	struct ul_neighbour *from; /* NULL unless the payload has yet to arrive */
	struct ul_hop hop;         /* that tx was given to */
	uint32_t arrival_net;
	uint32_t tries;
	struct ul_call retry;
};

/* Whether a routed message is for the net that it came by, and so is not to be forwarded. */
static UL_INLINE bool
ul_rx_is_for_this_net(const struct ul_rx *rx)
{
	return ul_nid_net(rx->hdr.dst_nid) == ul_nid_net(rx->via);
}

/* The verdict that has the link move the whole payload to @buf, which no descriptor owns. */
static inline enum ul_verdict
ul_rx_move_whole(struct ul_rx *rx, const struct ulnet_buf *buf)
{
	rx->md = NULL;
	rx->owner = rx->ni_core->core;
	rx->buf = buf;
	rx->offset = 0;
	rx->length = rx->hdr.length;
	return UL_RX_MOVE;
}

static UL_INLINE void
ul_count_forwarded(struct ulnet_core *core, uint32_t length)
{
	ul_count(&core->counters.route_count, 1);
	ul_count(&core->counters.route_length, length);
}

/* Turn a received header into one to send, or back. Its link has no more use for the PIDs. */
static UL_INLINE void
ul_hdr_turn_around(struct ul_hdr *hdr)
{
	uint32_t pid = hdr->pid;

	hdr->pid = hdr->other_pid;
	hdr->other_pid = pid;
	hdr->forwarded = true;
}

/* Copy @rx, which has its payload and is turned around, to @channel if it can leave at once. */
static UL_INLINE bool
ul_forward_now(struct ul_channel *channel, const struct ul_rx *rx)
{
	if (UL_UNLIKELY(!channel->ni_core->link->send_routed_now(channel, &rx->hdr, rx->payload)))
		return false;
	ul_count_forwarded(rx->ni_core->core, rx->hdr.length);
	return true;
}

/* forward.c. The verdict on a message for another node. */
enum ul_verdict ul_forward(struct ul_routing_core *own, struct ul_rx *rx);
/* Try again to forward a message that has waited, and is on no list. */
void ul_forward_again(struct ul_routing_core *own, struct ul_rx *rx);
/* Forward a message that has waited, and now has its buffer. */
void ul_forward_granted(struct ul_rx *rx, struct ul_transit *transit);
/* The link has moved the payload into rx->transit, or has failed to. */
void ul_forward_filled(struct ul_rx *rx);
/* If the queued @tx is a forwarded message and has another next hop, send it there. */
bool ul_forward_divert(struct ul_tx *tx);

/* buffers.c. Init and fini are for the control thread. */
int ul_router_pools_init(struct ul_routing_core *own);
void ul_router_pools_fini(struct ul_routing_core *own);

/* The record of @nid, or NULL. */
struct ul_neighbour *ul_neighbour_find(struct ul_routing_core *own, uint64_t nid);
/* Mark @neighbour dead, and have each message that waits for it routed afresh. */
void ul_neighbour_died(struct ul_routing_core *own, struct ul_neighbour *neighbour);
/* Forget that @neighbour is dead. That frees the record, unless it has messages. */
void ul_neighbour_revive(struct ul_routing_core *own, struct ul_neighbour *neighbour);

/*
 * A buffer for @rx on its way to @hop. Without one, @rx is queued, and one of ul_forward_granted()
 * and ul_forward_again() follows from a later call.
 */
struct ul_transit *ul_transit_get(struct ul_routing_core *own, struct ul_rx *rx,
				  const struct ul_hop *hop);
void ul_transit_filled(struct ul_transit *transit);
void ul_transit_put(struct ul_transit *transit);
/* Take @rx off the queue on which it waits. */
void ul_transit_unqueue(struct ul_routing_core *own, struct ul_rx *rx);
/* Evict the waiting messages that came by @ni_core. */
void ul_transit_evict_all(struct ul_routing_core *own, const struct ul_ni_core *ni_core);

#endif
