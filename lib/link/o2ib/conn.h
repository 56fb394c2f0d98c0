/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of the o2ib link, and what its data-core files ask of each other. */
#ifndef UL_O2IB_CONN_H
#define UL_O2IB_CONN_H

#include "link/dial.h"
#include "link/o2ib/wire.h"
#include "mem/map.h"

/*
 * A connection sends no requests while it has this many of the peer's to answer. Together with
 * rx_hold, this bounds its memory without letting two flooding peers deadlock: see size_up() in
 * life.c.
 */
#define O2IB_ANSWER_BACKLOG 256

/*
 * PUT_REQs of a ulnet peer that may wait on lazy portals. They hold its net's credits, so it may
 * start one rendezvous more than this whatever those say.
 */
#define O2IB_PARKED_REQUESTS 4U

/* The smallest timeout that a peer is taken to have. */
#define O2IB_MIN_TIMEOUT_MS 100U

/* What the owning data core thinks of a connection. */
enum o2ib_conn_state {
	O2IB_CONN_OPEN,
	O2IB_CONN_CLOSING,       /* takes no more requests; awaits the end of what is under way */
	O2IB_CONN_CLOSED,        /* awaits the next flush, to leave its completion queue */
	O2IB_CONN_DESTROYING_QP, /* awaits the destruction of its queue pair */
	O2IB_CONN_UNMAPPING,     /* awaits the release of its keys */
	O2IB_CONN_ZOMBIE,        /* awaits the messages that LNet still has */
	O2IB_CONN_FREED,
};

/* What the control lane thinks of it. */
enum o2ib_cm_state {
	O2IB_CM_IDLE,         /* a dial awaits its next attempt */
	O2IB_CM_RESOLVING,    /* awaits a route */
	O2IB_CM_CONNECTING,   /* awaits CONNACK or a reject */
	O2IB_CM_ACCEPTING,    /* awaits the dialler's confirmation */
	O2IB_CM_ESTABLISHED,  /* the core has it */
	O2IB_CM_QP_DESTROYED, /* its queue pair is gone; awaits the core's last word */
};

struct o2ib_conn {
	/* The core's from the hand-over on. First what every message touches. */
	struct ul_qp *qp;
	struct o2ib_ni_core *ni_core;
	uint32_t direct_below; /* a payload smaller than this needs no queueing; 0 if all do */
	uint32_t credits;      /* to send with */
	uint32_t owed;         /* to be returned with the next message */
	uint32_t earned;       /* not yet owed: receives may still have to be posted again */
	uint32_t granted;      /* that the peer has, or has spent on messages yet to arrive */
	uint32_t spent;        /* credits ever; it shows progress */
	uint32_t tx_seq, rx_seq;
	uint32_t doorbell_seq; /* tx_seq at the last doorbell */
	uint32_t depth, credits_hiw;
	unsigned post_flags;
	enum o2ib_conn_state state;
	bool is_ulnet;     /* the peer is ulnet */
	bool numbered;     /* and each message carries its sequence number */
	bool queued;       /* something may wait on one of the queues */
	bool doorbell_due; /* a request that is no SEND awaits the doorbell */
	bool ctrl_due, noop_due;
	struct ul_list dirty;
	struct o2ib_xfer *free; /* never NULL: an arriving message is decoded into it */
	struct o2ib_format format;
	struct ul_channel channel;

	/* Our requests, as struct ul_tx. */
	struct ul_list immediate, rendezvous; /* for IMMEDIATE and for a rendezvous */
	struct ul_list paused;                /* PUTs to portals in peer_note.paused */
	/* Transfers. */
	struct ul_list needs_reserved;
	struct ul_list needs_credit; /* need a credit */
	struct ul_list needs_slot;   /* need none */
	struct ul_list completing;
	struct ul_list sent_bufs; /* of struct ul_msgbuf */
	bool immediate_turn;      /* between small and costly */
	uint32_t reserved;
	uint32_t rx_used, rx_hold, deferred_hold;
	uint32_t withhold_from; /* with rx_used below this, every earned credit is returned */
	uint32_t held;          /* earned credits kept back for a kernel's waiting PUTs */
	uint32_t own_used, own_unsent, own_limit;
	uint32_t mapped;
	uint32_t deferred;                /* looking for a buffer on other cores, or parked */
	uint32_t parked, parked_requests; /* all, and the PUT_REQs among them */
	uint32_t parked_on[ULNET_PORTALS];
	struct ul_pool_waiter buf_waiter;
	struct ul_list credit_waiter;

	struct o2ib_xfer *xfers;
	uint8_t *rooms; /* UL_MSG_SIZE bytes for each */
	uint32_t xfer_count, xfers_ready;
	uint32_t serial;

	struct o2ib_ctrl_msg ctrl, peer_ctrl;
	struct ul_timer tick, end_timer, pause_timer;
	uint32_t tick_ms, keepalive_ms;
	uint32_t seen_tx_seq, seen_rx_seq, seen_completed, seen_spent, linger_seq;
	uint32_t idle_ms, silent_ms, blocked_ms, starved_ms;
	bool disconnected, evicting;
	int error;
	struct ul_list ni_core_link;

	/* Fixed before the hand-over. */
	struct o2ib_device *device;
	struct o2ib_cq *cq;
	struct ul_mapper *mapper;
	struct ul_lazy_share *share; /* the peer's */
	uint32_t max_frags, slot_size, max_sge;
	uint32_t full_hiw; /* the high-water mark while no credit is held */

	/* Between the two. */
	struct ul_call call, release_call, free_call, close_call;
	int close_status;

	/* The control lane's. */
	enum o2ib_cm_state cm_state;
	struct ul_peer_ni *peer;
	struct ul_peer_conn established;
	struct ul_list peer_link, ni_link;
	struct ul_dial *dial; /* to be answered, if a core asked for this one */
	struct ul_timer limit, retry;
	uint32_t cq_entries;
	uint32_t attempts;
	uint16_t offered_depth, features;
	bool dialled, close_sent;
	bool accept_sent; /* an accepted connection has been sent to this dial's core */
	int last_error;
};

struct o2ib_cq {
	struct ul_cq *cq;
	/* The core's. */
	struct ul_list poll_link;
	uint32_t attached;
	bool watched; /* its descriptor wakes the core */
	atomic_bool overrun;
	/* The control lane's. */
	struct ul_list link;
	struct o2ib_ni_core *ni_core;
	uint32_t capacity, used;
};

/* One generation of a net's device. All but dev and domain is the control lane's. */
struct o2ib_device {
	struct ul_dev *dev;
	struct ul_domain *domain;
	struct ulnet_net *ni;
	struct ul_list link;
	struct ul_list cqs;
	uint32_t users; /* its connections, and the net */
	uint32_t max_depth;
	uint32_t ulnet_depth; /* the depth between ulnet nodes that have not set one */
	bool retired;
	struct ul_call call;
	int status;
};

struct o2ib_ni_core {
	struct ul_ni_core base;
	struct ul_list dirty;
	struct ul_list cqs;
	uint32_t max_immediate;
	int32_t credits; /* its share of the net's */
	struct ul_list credit_waiters;
	struct ul_list conns;   /* until their queue pairs are destroyed */
	struct ul_list zombies; /* from then on */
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

#define O2IB_COUNT(conn, name) ul_count(&(conn)->ni_core->base.counters.name, 1)

static inline bool
o2ib_is_live(const struct o2ib_conn *conn)
{
	return conn->state < O2IB_CONN_CLOSED;
}

/* Have the next flush look at it. */
static inline void
o2ib_mark_dirty(struct o2ib_conn *conn)
{
	if (ul_list_empty(&conn->dirty)) {
		ul_list_append(&conn->ni_core->dirty, &conn->dirty);
		conn->ni_core->base.core->unflushed = true;
	}
}

/* The same, when one of its queues may have something that can move. */
static inline void
o2ib_mark_queued(struct o2ib_conn *conn)
{
	conn->queued = true;
	o2ib_mark_dirty(conn);
}

/* If the net has a credit to spare, wake the connection that has waited longest for one. */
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
	if (status == 0 || status == -ENODATA || status == -EBADMSG || status == -ENOBUFS)
		return status;
	return -EREMOTEIO;
}

/* send.c: credits, and the order in which things leave. */
bool o2ib_send(struct ul_channel *channel, struct ul_tx *tx);
bool o2ib_put_now(struct ul_channel *channel, const struct ulnet_op *args);
unsigned o2ib_flush(struct ul_poller *poller);

/* recv.c. */
unsigned o2ib_poll(struct ul_poller *poller);

/* lazy.c: back-pressure from the PUTs that wait for a buffer. */
void o2ib_pause_timer_fired(struct ul_timer *timer);
/* At each tick: look for room, and say whether waiting PUTs still hold all of a kernel's credits.
 */
bool o2ib_lazy_starves(struct o2ib_conn *conn);
/* The peer has given up PUT_REQs: send back the waiting ones whose cookies have these bits. */
void o2ib_evict_withdrawn(struct o2ib_conn *conn, uint32_t cookies);
void o2ib_evict(struct o2ib_conn *conn, bool requests_only);

/* conn.c: a connection's life on its core. */
void o2ib_conn_open(struct ul_call *call);
void o2ib_conn_close_requested(struct ul_call *call);
void o2ib_conn_qp_destroyed(struct ul_call *call);
void o2ib_conn_ctrl_received(struct o2ib_conn *conn, const struct o2ib_ctrl_msg *ctrl);
/* May be called anywhere: the consequences follow at the next flush. */
void o2ib_conn_fail(struct o2ib_conn *conn, int status, const char *why);
void o2ib_conn_violated(struct o2ib_conn *conn, const char *what);
/* Take a connection that is not open its next step; only from a flush. */
void o2ib_conn_advance_close(struct o2ib_conn *conn);
bool o2ib_close_ni_core(struct ul_ni_core *base, bool force);

/* sleep.c. */
enum ul_rest o2ib_arm(struct ul_poller *poller);
void o2ib_disarm(struct ul_poller *poller);

/* watch.c: keepalives, and noticing a silent or stalled peer. */
void o2ib_liveness_start(struct o2ib_conn *conn);

/* Calls that the control lane runs. */
void o2ib_cm_conn_closed(struct ul_call *call);
void o2ib_cm_conn_unmapped(struct ul_call *call);
void o2ib_cm_conn_freed(struct ul_call *call);

#endif
