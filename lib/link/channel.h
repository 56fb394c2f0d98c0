/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Channels, and dispatch: the choice of a channel for a request. Thread: the data core.
 *
 * A channel is one core's way from one interface to one next hop. On o2ib it is a connection, and
 * on tcp the core's part in a group of connections. A request whose next hop has no open channel
 * waits for a dial (dial.h).
 */
#ifndef UL_LINK_CHANNEL_H
#define UL_LINK_CHANNEL_H

#include "link/header.h"
#include "link/monitor.h"
#include "mem/pool.h"
#include "util/hash.h"

struct ul_ni_core;
struct ul_tx;

/* The bits of an incarnation that every link carries. */
#define UL_INCARNATION_MASK ((UINT64_C(1) << 48) - 1)

/* A link embeds this, zeroed, in its own state. */
struct ul_channel {
	/* Owned by LNet: the requests sent on this channel that await an ACK or a REPLY. */
	struct ul_list awaiting;
	struct ul_ni_core *ni_core;
	uint64_t next_hop;
	uint32_t peer_core;   /* 1 + the index of the core at the far end; 0 if unknown */
	bool unidentified;    /* the peer has yet to say which core that is. Set before opening */
	bool accepted;        /* the peer dialled it. The link sets this before ul_channel_open() */
	bool large_nids;      /* it can carry a routed message with an IPv6 NID. Likewise */
	bool is_ulnet;        /* the peer takes numbered requests. Likewise */
	uint64_t incarnation; /* the peer's, under UL_INCARNATION_MASK. Likewise */
	uint64_t heard;       /* see ul_channel_heard() */
	struct ul_list table_link;
	uint64_t closed; /* its number in ul_dispatch.closes; 0 while it is open */
	int lost;        /* the status given to ul_channel_lost(); 0 until then */
	/* See ul_channel_tick(). */
	uint32_t unanswered_ms;
	bool overdue; /* an awaiting request has timed out, and the peer has been silent since */
	uint64_t opened_at;
	struct ul_monitor monitor;
};

/* The channels and dials of one interface on one core. The queues hold struct ul_tx. */
struct ul_dispatch {
	/*
	 * The latest next hop and peer_core that were asked for, and their channel, if only one
	 * channel would do. Otherwise recent_hop is 0.
	 */
	uint64_t recent_hop;
	uint32_t recent_peer_core;
	struct ul_channel *recent;
	uint64_t heard;         /* how many messages have arrived */
	struct ul_list pending; /* to be dispatched at the next flush */
	struct ul_list starved; /* to be dispatched when an empty pool has an item again */
	struct ul_list dials;
	struct ul_pool_set *dial_pool;
	struct ul_pool_waiter dial_waiter;
	uint64_t closes; /* how many channels have been closed */
	/* Hashed by next hop. The watches of ulnet_watch() are struct ul_tx that are never sent. */
	struct ul_hash_table *channel_table, *dial_table, *watch_table;
};

/* Call these while the core does not know the NI. fini is safe even if init failed or never ran. */
int ul_dispatch_init(struct ul_ni_core *ni_core);
void ul_dispatch_fini(struct ul_ni_core *ni_core);

/* Let @channel take requests, beginning with those that wait for a dial to @next_hop. */
void ul_channel_open(struct ul_channel *channel, struct ul_ni_core *ni_core, uint64_t next_hop);

/* Give @channel no more requests. Answers may still come. A second call does nothing. */
void ul_channel_close(struct ul_channel *channel);

/* The link has learnt which core is at the far end of the open @channel. */
void ul_channel_set_peer_core(struct ul_channel *channel, uint32_t peer_core);

/* A link calls this for each LNet message that arrives, before it hands the message to LNet. */
static UL_INLINE void
ul_channel_heard(struct ul_channel *channel, struct ul_dispatch *dispatch)
{
	channel->heard = ++dispatch->heard;
}

/* Whether @channel may lead to @peer_core of @next_hop. 0 matches every core, unless the peer has
 * yet to say. */
static inline bool
ul_channel_serves(const struct ul_channel *channel, uint64_t next_hop, uint32_t peer_core)
{
	return channel->next_hop == next_hop &&
	       (peer_core == 0 || channel->peer_core == peer_core ||
		(channel->peer_core == 0 && !channel->unidentified));
}

/*
 * An open channel that serves @peer_core of @next_hop, or NULL. With a @peer_core of 0, the core of
 * the peer that has dialled us and spoken last is preferred, as that core is likely to be polling.
 * Channels that are equally good are returned in turn.
 */
struct ul_channel *ul_channel_pick(struct ul_dispatch *dispatch, uint64_t next_hop,
				   uint32_t peer_core);

static inline struct ul_channel *
ul_channel_find(struct ul_dispatch *dispatch, uint64_t next_hop)
{
	return ul_channel_pick(dispatch, next_hop, 0);
}

/* Whether ul_channel_pick() would return dispatch->recent. */
static UL_INLINE bool
ul_dispatch_is_recent(const struct ul_dispatch *dispatch, uint64_t next_hop, uint32_t peer_core)
{
	return dispatch->recent_hop == next_hop && dispatch->recent_peer_core == peer_core;
}

/* Whether the application awaits an answer or a PUT on @channel. If so, it is not idle. */
bool ul_channel_is_awaited(const struct ul_channel *channel);

/* Queue @tx, which no open channel serves, on a dial. Starts the dial if there is none. */
void ul_dispatch_dial(struct ul_ni_core *ni_core, struct ul_tx *tx);

/* Start a dial to @next_hop, with nothing to send, unless there is one. */
void ul_dispatch_connect(struct ul_ni_core *ni_core, uint64_t next_hop);

/* Queue @tx as starved because @pool is empty. @waiter's callback must dispatch @tx again. */
void ul_dispatch_starve(struct ul_ni_core *ni_core, struct ul_tx *tx, struct ul_pool_set *pool,
			struct ul_pool_waiter *waiter);

/* Move the unsent requests on @queue to the pending list. */
void ul_dispatch_again(struct ul_ni_core *ni_core, struct ul_list *queue);

/* Whether @channel has a form for the NIDs of a routed message. */
static inline bool
ul_channel_carries(const struct ul_channel *channel, const struct ul_hdr *hdr)
{
	return !ul_hdr_has_large_nid(hdr) || channel->large_nids;
}

/* For a link's send, if not: @tx fails at the next flush. Returns false, as that send then does. */
bool ul_channel_decline(struct ul_channel *channel, struct ul_tx *tx);

/* Dispatch a bounded number of pending requests. A link's flush begins with this. */
void ul_dispatch_pending(struct ul_ni_core *ni_core);

/* For a closing core: whether no request waits for a channel. With @force such requests fail. */
bool ul_dispatch_close(struct ul_ni_core *ni_core, bool force);

#endif
