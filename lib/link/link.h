/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The interface between LNet and a link, which carries a header and its payload to the next hop.
 *
 * LNet hands a link requests (struct ul_tx) and picks their channels. A link hands LNet what
 * arrives (struct ul_rx). LNet decides whether and what to answer, but the link sends the answer,
 * because o2ib must answer on the queue pair of the request.
 *
 * Only ul_lnet_receive*() and ul_lnet_defer() can run an application's callback, which may call the
 * link's send; ul_lnet_receive() may also call the link's violated. No other call here comes back
 * into the link before it returns.
 */
#ifndef UL_LINK_LINK_H
#define UL_LINK_LINK_H

#include "link/header.h"
#include "link/ni.h"
#include "mem/buf.h"

/* How long an aborted transfer may take to end by itself before its connection is closed. */
#define UL_ABORT_GRACE_MS 400

/* For a GET, LNet uses no more than this many bytes of rx->room. */
#define UL_GET_ROOM 512

/* Under how many patterns LNet hashes a parked PUT. */
#define UL_PARKED_INDEXES 3

struct ul_dial;
struct ul_peer_conn;
struct ul_peer_ni;

/* Whether a request that has failed had left this node. */
enum ul_left {
	UL_LEFT_YES,     /* all of it was sent, or the peer has refused it */
	UL_LEFT_PERHAPS, /* the peer may act on it */
	UL_LEFT_NO,      /* the peer will never act on it, so a resend would be no duplicate */
};

struct ul_tx;

/* The end of a message that is no operation's: @status is 0 or as for ul_tx_failed(). */
typedef void ul_tx_done_fn(struct ul_tx *tx, int status, enum ul_left left);

/* A PUT or GET on its way out; or a routed message of any type. */
struct ul_tx {
	/* Owned by the link, from send until ul_tx_sent() or ul_tx_failed(). */
	struct ul_list link;
	void *carrier; /* the link's state for a send under way; NULL while it is only queued */

	uint64_t nid;      /* the destination */
	uint64_t next_hop; /* the far end of the channel; 0@lo for this node's own NIDs */
	struct ul_hdr hdr;
	uint32_t flags;     /* enum ulnet_op_flag */
	uint32_t peer_core; /* the wish of struct ulnet_op; see ul_channel_pick() */
	const struct ulnet_buf *buf;
	uint32_t buf_offset; /* where the payload starts; 0 unless the message is routed */
	struct ul_pi_fault fault;
	ul_tx_done_fn *done; /* NULL for the request of an operation */
	bool movable;        /* LNet may send it on another path: see lnet/resend.c */
};

/* The payload of @tx, whose buffer is plain; NULL if it has none. */
static inline const void *
ul_tx_payload(const struct ul_tx *tx)
{
	return tx->hdr.length != 0 ? (const char *)tx->buf->addr + tx->buf->offset + tx->buf_offset
				   : NULL;
}

/*
 * One of these two ends every request for which send returned false: the link has let go of the
 * buffer. Both take @tx off the list that it is on.
 */
void ul_tx_sent(struct ul_channel *channel, struct ul_tx *tx);
void ul_tx_failed(struct ul_tx *tx, int status, enum ul_left left);

/* A movable request is about to be given to @channel. Returns false if it has failed instead. */
bool ul_tx_prepare(struct ul_channel *channel, struct ul_tx *tx);

enum ul_dial_age {
	UL_DIAL_NEW,
	UL_DIAL_SLOW,   /* the dial has taken longer than rail_timeout */
	UL_DIAL_WAITED, /* likewise, and the request has been waiting for it */
};

/* A movable request needs a dial. Returns true if it has gone to try another path instead. */
bool ul_tx_leave_dial(struct ul_tx *tx, enum ul_dial_age age);

/* A routed message waits for a slow dial of @ni_core. Returns true if it has gone another way. */
bool ul_routed_leave_dial(struct ul_ni_core *ni_core, struct ul_tx *tx);

/*
 * The link's own protocol has brought the answer, as GET_DONE does. Call this before ul_tx_sent().
 * It does nothing if the operation has had its answer or has failed.
 */
void ul_tx_answered(struct ul_tx *tx, int status, uint32_t length);

/*
 * No answer will come on @channel: fail the requests that await an answer, now or once they are
 * sent, and end the watches on its next hop.
 */
void ul_channel_lost(struct ul_channel *channel, int status);

enum ul_verdict {
	UL_RX_DONE,  /* LNet has finished; send ul_rx_answer() if rx->answer_due */
	UL_RX_MOVE,  /* fill the range that rx names, or send it in a REPLY; then ul_lnet_moved() */
	UL_RX_LATER, /* no buffer of this core has matched: call ul_lnet_defer() */
};

/* An incoming message. LNet owns it from ul_lnet_defer() or ul_lnet_moved() until resume. */
struct ul_rx {
	/* Set by the link. */
	struct ul_hdr hdr; /* has passed ul_hdr_check() */
	uint64_t from;
	const void *payload; /* NULL if it has yet to be moved */
	void *room;          /* spare bytes for LNet: ULNET_MAX_EAGER, and enough for payload */
	struct ul_ni_core *ni_core;
	uint32_t peer_core;  /* of the channel that it came by */
	bool takes_failures; /* the peer understands an answer with a failure status */
	bool resent; /* the link refused to park this PUT or evicted it; the peer will resend */

	/* Set by LNet with its verdict. The link may change fault while it moves the data. */
	bool matched;
	bool answer_due;
	/* With UL_RX_LATER: it waits for a router buffer. Cleared by the link at resume. */
	bool in_transit;
	/*
	 * Without a match: -ENODATA for a GET, -ENOBUFS for a PUT that could wait no longer on a
	 * lazy portal, -EAGAIN for a resent PUT, and 0 for any other message.
	 */
	int status;
	uint32_t offset, length;
	const struct ulnet_buf *buf;
	struct ul_pi_fault fault;

	/* LNet's own. */
	uint64_t sender;          /* the primary NID of the node that has the NID in from */
	struct ul_md *md;         /* the descriptor that matched, while the data moves */
	struct ulnet_core *owner; /* the core of md, or the core that is trying to match */
	struct ul_list link;      /* on md's transfers, or on a list of its lazy portal */
	struct ul_call call, abort;
	struct ul_timer timer; /* for lazy_timeout */
	struct ulnet_buf room_buf;
	uint64_t parked_at; /* when the PUT was parked; 0 once the PUT has ended */
	enum ul_verdict verdict;
	uint32_t epoch;           /* of its portal, when the search for a buffer last began */
	struct ul_record *record; /* of a numbered request, while the data moves; else NULL */
	int abort_status;
	bool aborting;      /* the link has been told to stop moving the data */
	bool lazy;          /* it counts in its portal's lazy_count */
	bool listed;        /* link is on its portal's retry or held list */
	bool resting;       /* it waits for a new buffer */
	bool tried_parking; /* the link has been asked to park it */
	bool parked;        /* the link has agreed to park it */
	bool evicted;
	bool expired; /* it was evicted by lazy_timeout */
	/* Its place among its portal's parked PUTs. The links are unused while order is 0. */
	uint64_t order;
	struct ul_list parked_link, index_links[UL_PARKED_INDEXES];
	/* Valid only for a routed message. */
	uint64_t via;           /* the far end of the channel that it came by */
	uint32_t via_core;      /* that channel's peer_core */
	bool is_proxy;          /* it is a copy that no link knows: see lnet/routing/proxy.c */
	uint64_t doubted_until; /* it may wait till then for its sender to be proven a gateway */
	void *transit;          /* its router buffer, or the neighbour on whose queue it waits */
};

/* The ACK or REPLY for @rx. With UL_RX_MOVE for a GET, it is the REPLY that carries the data. */
static inline struct ul_hdr
ul_rx_answer(const struct ul_rx *rx)
{
	return ul_hdr_answer(&rx->hdr, rx->length, rx->status);
}

/* Match a message that has arrived. */
enum ul_verdict ul_lnet_receive(struct ul_rx *rx);

/*
 * A short cut for a PUT from the far end of @channel that has its payload and wants no ACK. The
 * arguments fit in registers: @range is the length << 32 | the offset. Returns false, having done
 * nothing, unless the PUT goes to the buffer that its portal used last.
 */
bool ul_lnet_receive_now(const struct ul_channel *channel, uint64_t match_bits,
			 uint64_t header_data, uint64_t range, uint32_t portal,
			 const void *payload);

/* Replaces ul_lnet_receive() for a routed message that came by @channel. It may change rx->from. */
enum ul_verdict ul_lnet_receive_routed(struct ul_rx *rx, const struct ul_channel *channel);

/*
 * Both lead to one call of the link's resume; after ul_lnet_moved() its verdict is UL_RX_DONE.
 * ul_lnet_defer() copies the payload, if there is one, to rx->room.
 */
void ul_lnet_defer(struct ul_rx *rx);
void ul_lnet_moved(struct ul_rx *rx, int status);

/*
 * Stop a deferred message from waiting for a buffer. Only for a PUT whose sender will be told, or
 * when runtime->stopping: a PUT that has arrived whole must keep waiting after its connection has
 * ended or its core has been detached.
 */
void ul_lnet_evict(struct ul_rx *rx);

/* A mask of the portals that are lazy on the node that received @rx. */
uint64_t ul_lnet_lazy_portals(const struct ul_rx *rx);

struct ul_link {
	size_t ni_size;      /* of ni->link_state */
	size_t ni_core_size; /* of a structure that begins with struct ul_ni_core */

	/* Thread: any, while the core does not know the NI. fini follows even a failed init, and is
	 * optional. */
	int (*init_ni_core)(struct ul_ni_core *ni_core);
	void (*fini_ni_core)(struct ul_ni_core *ni_core);
	/*
	 * Claim ni->nid, or with @toward a NID that reaches ni->nid. Sets the error text. Optional.
	 */
	int (*open)(struct ulnet_net *ni, bool toward);

	/* Control thread. A link without connections needs only start and describe. */
	void (*start)(struct ulnet_net *ni);
	unsigned (*control)(struct ulnet_net *ni); /* handle events; returns how many */
	void (*describe)(struct ulnet_net *ni, struct ulnet_net_info *info);
	void (*netdev_changed)(struct ulnet_net *ni); /* ni->netdev may have changed */
	/* The NI is removed: give up its NID and make no more connections, but keep those it has.
	 */
	void (*withdraw)(struct ulnet_net *ni);
	bool (*stop)(struct ulnet_net *ni); /* repeated until it returns true */
	/*
	 * Get the dial's core a channel to @peer, and call ul_dial_answer() now or later. If there
	 * can be none to dial->peer_core, answer with success and with another channel or none.
	 */
	void (*dial)(struct ul_dial *dial, struct ul_peer_ni *peer);
	/* End @conn, whose peer has restarted. Returns false if it was being ended already. */
	bool (*restarted)(struct ul_peer_conn *conn);

	/* Data core. A link that has nothing to poll leaves poller empty. */
	struct ul_poller_ops poller;
	/* Repeated while ul_ni_core_is_closing(): in order, or with @force at once. True when done.
	 */
	bool (*close_ni_core)(struct ul_ni_core *ni_core, bool force);
	/* Repeated after stop, once the core has ceased to poll a removed NI. True if fini may run.
	 */
	bool (*retire_ni_core)(struct ul_ni_core *ni_core);
	/* Optional. Open the channel in a dial's answer. Returns 0, or why the channel closed. */
	int (*attach)(struct ul_channel *channel);

	/* Returns true if the request has left and its buffer is free already. */
	bool (*send)(struct ul_channel *channel, struct ul_tx *tx);
	/* Optional. Send a PUT with a plain buffer and no ACK, if it can leave at once. */
	bool (*put_now)(struct ul_channel *channel, const struct ulnet_op *args);
	/*
	 * Send a routed message, if it can leave at once. Here and in send, a failed answer to a
	 * kernel is discarded, and counts as having left.
	 */
	bool (*send_routed_now)(struct ul_channel *channel, const struct ul_hdr *hdr,
				const void *payload);
	/*
	 * Within a second, abort_tx must end a request that has a carrier, and abort_rx must call
	 * ul_lnet_moved() for a message whose data still moves.
	 */
	void (*abort_tx)(struct ul_tx *tx, int status);
	void (*abort_rx)(struct ul_rx *rx, int status);
	/*
	 * Whether a deferred PUT may wait on a lazy portal. Not asked again after a yes. At a limit
	 * the link holds the sender back (see share.h), and refuses only if the sender is told.
	 */
	bool (*park)(struct ul_rx *rx);
	void (*resume)(struct ul_rx *rx, enum ul_verdict verdict);
	/*
	 * For monitor.h, every @tick_ms. A link sends a probe if nothing else would draw an ACK.
	 * abandon closes the channel with -ETIMEDOUT, and logs @why.
	 */
	struct ul_rail_sample (*sample_rail)(struct ul_channel *channel, uint32_t tick_ms);
	void (*abandon)(struct ul_channel *channel, const char *why);
	/*
	 * No correct peer sends this message: close its connection, log "it sent @what" and count
	 * a protocol error. The verdict UL_RX_DONE follows. Optional.
	 */
	void (*violated)(struct ul_rx *rx, const char *what);
};

extern const struct ul_link ul_loopback_link;
extern const struct ul_link ul_o2ib_link;
extern const struct ul_link ul_tcp_link;

#endif
