/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An o2ib connection on its data core. A connection has three parts, each with one owner: the data
 * core owns struct o2ib_conn, the control thread owns struct o2ib_cm (control.h), and struct
 * o2ib_params is constant once the control thread has handed the connection to the core.
 */
#ifndef UL_O2IB_CONN_H
#define UL_O2IB_CONN_H

#include "link/dial.h"
#include "link/o2ib/wire.h"
#include "mem/map.h"

/*
 * A connection sends no requests while this many of the peer's requests await an answer. With
 * rx_hold, this bounds memory without letting two flooding peers deadlock: see derive_params() in
 * cm.c.
 */
#define O2IB_ANSWER_BACKLOG 256

/*
 * The most PUT_REQs that one ulnet connection may have parked. Each holds one of the sender's net
 * credits, so a sender with no net credit left may still start rendezvous until it has more than
 * this many under way.
 */
#define O2IB_PARKED_REQUESTS 4U

/* The largest payload of an IMMEDIATE. Each transfer has room for that much. */
#define O2IB_MAX_EAGER 32768U

/* A peer's announced timeout is raised to this, which limits the rate of our keepalives. */
#define O2IB_MIN_TIMEOUT_MS 100U

enum o2ib_conn_state {
	O2IB_CONN_OPEN,
	O2IB_CONN_CLOSING,       /* takes no more requests; awaits the end of those under way */
	O2IB_CONN_CLOSED,        /* carries nothing; awaits the next flush, which detaches qp */
	O2IB_CONN_DESTROYING_QP, /* awaits the control thread; qp and cq must not be used */
	O2IB_CONN_UNMAPPING,     /* awaits the removal of its transfers' keys */
	O2IB_CONN_ZOMBIE,        /* awaits the received messages that LNet still has */
	O2IB_CONN_FREED,
};

/* What the control thread has agreed with the peer and allocated. Constant after the hand-over. */
struct o2ib_params {
	struct o2ib_format format;
	bool is_ulnet; /* the peer has ulnet's extensions */
	bool numbered; /* each SEND carries its sequence number as immediate data */
	bool may_close_idle;
	bool dialled;         /* by us */
	bool must_send_first; /* the device lets the acceptor send only after it has received */
	uint32_t depth, max_frags, slot_size, max_sge;
	uint32_t msg_size; /* the largest SEND that we take, and the largest that we can send */
	uint32_t peer_msg_size; /* from a ulnet peer's CONNACK, or 0 */
	uint16_t peer_core;     /* from the handshake, or 0 */
	uint32_t max_received;  /* the largest payload that the peer may send in an IMMEDIATE */
	uint32_t credits_hiw;
	uint32_t peer_timeout_ms; /* from a ulnet peer's CONNACK, or 0 */
	uint32_t rx_hold;         /* credits are withheld once conn->rx_used reaches this */
	uint32_t deferred_hold;   /* or once conn->deferred reaches this: see withholds() */
	uint32_t own_limit;       /* the most that conn->own_used may be */
	struct ul_domain *domain;
	struct ul_mapper *mapper;
	struct ul_lazy_share *share; /* the peer's share of lazy_bytes */
};

/* Each of the peer's credits is in turn granted, in use by a PUT_REQ, earned, and owed. */
struct o2ib_credits {
	uint32_t send;     /* credits that we may spend */
	uint32_t granted;  /* credits that the peer holds, or spent on messages yet to arrive */
	uint32_t earned;   /* for messages handled, whose receives are perhaps not reposted yet */
	uint32_t owed;     /* credits that our next message returns */
	uint32_t hiw;      /* with this many owed, a NOOP returns them */
	uint32_t spent;    /* the number that we have ever spent, which shows progress */
	uint32_t reserved; /* free receives for the answers to our PUT_REQs and GET_REQs */
	uint32_t held;     /* earned, but kept back for a kernel's parked PUTs */
	uint32_t withhold_from; /* with rx_used below this, every earned credit becomes owed */
};

struct o2ib_queues {
	/* Our requests (struct ul_tx), by how they will go; and PUTs to portals that are paused. */
	struct ul_list immediate, rendezvous, paused;
	/* Transfers, by what they await: see o2ib_xfer_enter(). */
	struct ul_list needs_reserved, needs_credit, needs_slot, completing;
	struct ul_list sent_bufs; /* of struct ul_msgbuf, until their SENDs complete */
	bool immediate_turn;      /* immediate and needs_credit take turns */
};

/* The peer's PUTs that are parked, which means that they wait on a lazy portal for a buffer. */
struct o2ib_lazy {
	uint32_t parked, parked_requests; /* all parked PUTs, and the PUT_REQs among them */
	uint32_t parked_on[ULNET_PORTALS];
	struct ul_timer pause_timer;
	bool evicting; /* the engine is stopping, so no more may park */
};

struct o2ib_liveness {
	struct ul_timer tick;
	uint32_t tick_ms, keepalive_ms;
	uint32_t seen_tx_seq, seen_rx_seq, seen_completed, seen_spent; /* at the last tick */
	/* Time spent: not sending, not receiving, unable to send, holding every peer credit. */
	uint32_t idle_ms, silent_ms, blocked_ms, starved_ms;
	uint64_t seen_heard;
	uint32_t asked_seq; /* rx_seq when we last asked for an idle close */
	uint32_t unused_ms; /* for how long no LNet message has passed or been awaited */
	/* For link/monitor.h. */
	uint32_t sampled_completed, sampled_rx_seq, unacked_ms;
	uint32_t probe_posted; /* qp->posted after the latest probe */
	bool probing;
};

/* The server's cores that want to be dialled, on their way between two threads: see dial_back.c. */
struct o2ib_dial_back {
	struct ul_call call;
	struct ul_shared_core_set cores;
	atomic_bool sent;
};

/* Calls between the data core and the control thread. Each status belongs to its call. */
struct o2ib_calls {
	struct ul_call qp; /* the hand-over; later the destruction of qp, there and back */
	struct ul_call close, release, free;
	int qp_status, close_status;
	struct o2ib_dial_back dial_back;
};

/* The data core's part of a connection. The fields that every message uses come first. */
struct o2ib_conn {
	struct ul_qp *qp;
	struct o2ib_ni_core *ni_core;
	uint32_t direct_below; /* a payload smaller than this may skip the queues; 0 if none may */
	uint32_t tx_seq, rx_seq;
	uint32_t doorbell_seq; /* tx_seq at the last doorbell */
	unsigned post_flags;
	enum o2ib_conn_state state;
	bool queued;             /* the next flush must look at the queues */
	bool doorbell_due;       /* for a work request that is no SEND */
	bool ctrl_due, noop_due; /* a NOOP must be sent: with the control message, or any NOOP */
	struct o2ib_credits credits;
	struct ul_list dirty;
	uint32_t max_eager;        /* the largest payload that we send in an IMMEDIATE */
	uint32_t max_routed_eager; /* the same for a routed message */
	struct o2ib_params params;
	struct ul_channel channel;
	struct o2ib_queues queue;

	/* Transfers in use: the peer's messages, our requests, and our unposted requests. */
	uint32_t rx_used, own_used, own_unsent;
	uint32_t deferred; /* transfers that LNet is matching or has parked */
	/* Those of them that wait for a router buffer, and the PUT_REQs among those. */
	uint32_t in_transit, transit_requests;
	uint64_t ended_at, ended_cookie; /* of the latest transfer that has moved data */
	uint32_t mapped;                 /* transfers whose buffers are mapped */
	uint32_t bufs_held;              /* the message buffers on queue.sent_bufs */
	struct ul_list xfers;            /* all that are in use */

	struct o2ib_cq *cq;
	struct ul_pool_waiter buf_waiter, xfer_waiter;
	struct ul_list credit_waiter, ni_core_link;
	struct o2ib_ctrl_msg ctrl, peer_ctrl;
	struct o2ib_lazy lazy;
	struct o2ib_liveness liveness;

	struct ul_timer end_timer;
	bool disconnected; /* by the peer */
	bool ended_idle;
	atomic_bool may_end_idle; /* we have asked for an idle close, or agreed to one */
	uint32_t linger_seq;      /* rx_seq when end_timer last fired after the disconnection */
	int error; /* for the operations that remain when the connection has closed */
	struct o2ib_calls calls;
};

struct o2ib_cq {
	struct ul_cq *cq;
	/* Owned by the data core. */
	struct ul_list poll_link;
	uint32_t attached;
	bool watched; /* cq->fd wakes the core from sleep */
	atomic_bool overrun;
	/* Owned by the control thread. */
	struct ul_list link;
	struct o2ib_ni_core *ni_core;
	uint32_t capacity, used;
};

/* The transfers of all the connections of one core: see xfer_pool.c. */
struct o2ib_xfer_pool {
	struct o2ib_xfer *next; /* out of the pool, but free: the next message is decoded into it */
	struct ul_pool_set *set;
	uint32_t batch;  /* completions that one poll may take, as each may need a transfer */
	uint32_t serial; /* of the latest cookie */
	bool scarce;     /* only the reserve is left */
	struct ul_pool_waiter waiter;
};

struct o2ib_ni_core {
	struct ul_ni_core base;
	struct ul_list dirty;
	struct ul_list cqs;
	struct o2ib_xfer_pool xfers;
	uint32_t senders; /* connections that have a rendezvous of our own under way */
	uint32_t credit_total;
	int32_t credits; /* this core's share of the credits tunable; a rendezvous takes one */
	struct ul_list credit_waiters;
	struct ul_list conns;   /* until their queue pairs and keys are gone */
	struct ul_list zombies; /* connections that have left conns and are not yet freed */
};

static inline struct o2ib_ni_core *
o2ib_ni_core_of(struct ul_ni_core *ni_core)
{
	return UL_CONTAINER(ni_core, struct o2ib_ni_core, base);
}

static inline struct ul_exec *
o2ib_exec(const struct o2ib_conn *conn)
{
	return &conn->ni_core->base.core->exec;
}

static inline const struct ul_tunables *
o2ib_tunables(const struct o2ib_conn *conn)
{
	return &conn->ni_core->base.ni->tunables;
}

/* How the wire names a core. 0 there means none. */
static inline uint16_t
o2ib_core_number(const struct o2ib_ni_core *ni_core)
{
	return (uint16_t)(ni_core->base.core->index + 1);
}

/* The largest payload of an IMMEDIATE, if a SEND may have @msg_size bytes. */
static inline uint32_t
o2ib_max_payload(const struct o2ib_format *format, uint32_t msg_size)
{
	return UL_MIN(msg_size - o2ib_prefix_size(format, true), O2IB_MAX_EAGER);
}

#define o2ib_start_timer(conn, timer, ms) ul_timer_start(&o2ib_exec(conn)->timers, timer, ms)
#define o2ib_msgbuf_pool(conn) ul_msgbuf_pool((conn)->ni_core->base.core)
#define O2IB_COUNT(conn, name) ul_count(&(conn)->ni_core->base.counters.name, 1)

static inline bool
o2ib_is_live(const struct o2ib_conn *conn)
{
	return conn->state < O2IB_CONN_CLOSED;
}

/* Whether @conn is closing only because it was idle, so that nothing on it may fail. */
static inline bool
o2ib_closes_idle(const struct o2ib_conn *conn)
{
	return conn->state == O2IB_CONN_CLOSING && (conn->ctrl.flags & O2IB_CTRL_IDLE);
}

/* The largest payload that we send in an IMMEDIATE with @hdr, or in the answer to @hdr. */
static inline uint32_t
o2ib_eager_limit(const struct o2ib_conn *conn, const struct ul_hdr *hdr)
{
	return UL_LIKELY(!ul_hdr_is_routed(hdr)) ? conn->max_eager : conn->max_routed_eager;
}

/* The peer's messages that count toward O2IB_ANSWER_BACKLOG. */
static inline uint32_t
o2ib_backlog(const struct o2ib_conn *conn)
{
	return conn->rx_used - conn->lazy.parked - conn->in_transit;
}

/* Have the next flush visit @conn, to return credits and ring the doorbell. */
static inline void
o2ib_mark_dirty(struct o2ib_conn *conn)
{
	UL_ASSERT_OWNER(o2ib_exec(conn));
	if (ul_list_empty(&conn->dirty)) {
		ul_list_append(&conn->ni_core->dirty, &conn->dirty);
		conn->ni_core->base.core->unflushed = true;
	}
}

/* Have the next flush visit @conn, and post whatever its queues allow. */
static inline void
o2ib_mark_queued(struct o2ib_conn *conn)
{
	conn->queued = true;
	o2ib_mark_dirty(conn);
}

/* If the net has a credit left, wake the connection that has waited longest for a credit. */
static inline void
o2ib_offer_net_credit(struct o2ib_ni_core *ni_core)
{
	struct o2ib_conn *waiter =
		UL_LIST_FIRST(&ni_core->credit_waiters, struct o2ib_conn, credit_waiter);

	if (waiter != NULL && ni_core->credits > 0) {
		ul_list_remove(&waiter->credit_waiter);
		o2ib_mark_queued(waiter);
	}
}

/* What an application is told of a failure that the peer reports. */
static inline int
o2ib_remote_status(int32_t status)
{
	if (status == 0 || status == -ENODATA || status == -EBADMSG || status == -ENOBUFS ||
	    status == -ECONNABORTED)
		return status;
	return -EREMOTEIO;
}

/* send.c */
bool o2ib_send(struct ul_channel *channel, struct ul_tx *tx);
bool o2ib_put_now(struct ul_channel *channel, const struct ulnet_op *args);
bool o2ib_send_routed_now(struct ul_channel *channel, const struct ul_hdr *hdr,
			  const void *payload);
unsigned o2ib_flush(struct ul_poller *poller);

/* recv.c */
unsigned o2ib_poll(struct ul_poller *poller);
enum ul_rest o2ib_arm(struct ul_poller *poller);
void o2ib_disarm(struct ul_poller *poller);

/* lazy.c */
void o2ib_pause_timer_fired(struct ul_timer *timer);
/* Called at each tick. Returns whether parked PUTs still hold all of a kernel's credits. */
bool o2ib_lazy_starves(struct o2ib_conn *conn);
/* The peer has withdrawn the PUT_REQs with these cookie bits: refuse those still unmatched. */
void o2ib_evict_withdrawn(struct o2ib_conn *conn, uint32_t cookies);
/* Refuse the parked PUTs, or only the PUT_REQs among them. */
void o2ib_evict(struct o2ib_conn *conn, bool requests_only);

/* conn.c. The first three are calls from the control thread. */
void o2ib_conn_open(struct ul_call *call);
void o2ib_conn_close_requested(struct ul_call *call);
void o2ib_conn_qp_destroyed(struct ul_call *call);
void o2ib_conn_ctrl_received(struct o2ib_conn *conn, const struct o2ib_ctrl_msg *ctrl);
/* Close @conn at once. Safe even inside a callback, as the clean-up waits for the next flush. */
void o2ib_conn_fail(struct o2ib_conn *conn, int status, const char *why);
void o2ib_conn_violated(struct o2ib_conn *conn, const char *what);
/* Take the next steps of closing @conn. Only a flush may call this. */
void o2ib_conn_advance_close(struct o2ib_conn *conn);
bool o2ib_close_ni_core(struct ul_ni_core *base, bool force);

/* liveness.c. Start the tick, or restart it after the peer has announced another timeout. */
void o2ib_liveness_start(struct o2ib_conn *conn);
struct ul_rail_sample o2ib_sample_rail(struct ul_channel *channel, uint32_t tick_ms);
void o2ib_abandon(struct ul_channel *channel, const char *why);

/* Whether nothing is under way or awaited on @conn, and it may be closed as idle. */
bool o2ib_conn_is_idle(const struct o2ib_conn *conn);

/* dial_back.c. A control message has named the peer's @cores that want to be dialled. */
void o2ib_dial_back_requested(struct o2ib_conn *conn, const struct ul_core_set *cores);

/* cm.c. The core sends these calls to the control thread, in this order. */
void o2ib_cm_conn_closed(struct ul_call *call);
void o2ib_cm_conn_unmapped(struct ul_call *call);
void o2ib_cm_conn_freed(struct ul_call *call);

#endif
