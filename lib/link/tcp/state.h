/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the tcp link keeps on the data cores.
 *
 * Sockets that close together form a connection group. With a kernel, all the sockets to one peer
 * NI are one group. Between ulnet nodes each core dials for itself, and each socket is a group of
 * its own, so that no core depends on another.
 *
 * One core polls each socket.
 * Every core that polls a socket of the group, or sends through such a socket, is attached
 * to the group and owns a struct tcp_group_core. The control thread (control.h) frees a group and
 * its sockets only after every core has detached, so an attached core may keep pointers to the
 * group and to any of its sockets.
 */
#ifndef UL_TCP_STATE_H
#define UL_TCP_STATE_H

#include "link/dial.h"
#include "link/tcp/flow.h"
#include "link/tcp/sockets.h"
#include "link/tcp/wire.h"
#include "mem/pool.h"

#define UL_TCP_BUFFER_SIZE 65536U /* of a socket's batch, and of its input buffer */
/* The longest short payload: it is copied into the batch, and LNet gets it in one piece. */
#define UL_TCP_ROOM 8704U
#define UL_TCP_SHARE (256U << 10) /* the bytes that a socket may read, or write, in one turn */
#define UL_TCP_MAX_ACTIVE 256U    /* reading is suspended at this value of rx.active */
#define UL_TCP_MAX_COOKIES 32U
#define UL_TCP_MAX_BUSY_POLLED 2 /* sockets of one core: see poll.c */

static_assert(UL_TCP_ROOM >= ULNET_MAX_EAGER, "LNet may use that much of a message's room");

/* A frame in a socket's queue. Its payload stays in the application's buffer. */
struct tcp_out {
	struct ul_list link;
	struct tcp_conn *conn; /* NULL once done() has been called */
	void (*done)(struct tcp_out *out, int status);
	const struct ulnet_buf *buf;
	struct ul_pi_fault *fault;
	uint32_t offset, length;
	uint32_t taken;    /* bytes of head and payload that are in the batch or the socket */
	int abort_status;  /* not 0 if the frame was aborted when half sent */
	enum ul_left left; /* whether the frame left, for ul_tx_failed() */
	enum tcp_flow_state flow_state;
	uint32_t offered_length; /* the payload's length while an OFFER is queued with length 0 */
	uint8_t type, portal;    /* from its LNet header */
	uint8_t slot;            /* of its offer */
	bool wants_answer;
	bool forwarded; /* as in its LNet header */
	bool is_long;   /* it counts in tx.long_bytes */
	bool unmapped;  /* buf would fault, so the frame fails when its turn comes */
	uint8_t head_size;
	uint8_t head[UL_TCP_LARGE_HEAD_SIZE];
};

/* A request that could not be copied into a batch at once. Its socket may be another core's. */
struct tcp_queued_tx {
	/* Owned by the request's core. */
	struct ul_pool_item item;
	struct ul_tx *tx;
	struct tcp_group_core *group_core;
	struct tcp_conn *conn;
	struct ul_call call, abort;
	uint32_t calls_in_flight;
	int abort_status;
	bool observed; /* the request's core monitors the channel, so the socket's core must too */
	/* Owned by the socket's core, until @call is sent back. */
	int status;
	struct tcp_out out;
};

/* A heap copy of a long payload: of a parked PUT, or of the rest of an aborted frame. */
struct tcp_spill {
	struct ul_call call;
	struct ul_runtime *runtime;
	struct ulnet_buf buf; /* describes data */
	uint8_t data[];
};

/* @spill is NULL if memory is short. */
typedef void tcp_spill_fn(struct tcp_conn *conn, struct tcp_spill *spill);

/* While pending is set, the control thread owns the other fields. */
struct tcp_spill_request {
	bool pending;
	struct ul_call call;
	struct tcp_conn *conn;
	uint32_t length;
	tcp_spill_fn *done;
	struct tcp_spill *spill;
};

enum tcp_xfer_state {
	UL_TCP_XFER_FREE,
	UL_TCP_XFER_DEFERRED,  /* awaits LNet's verdict */
	UL_TCP_XFER_MATCHED,   /* has matched, and awaits the rest of a payload being spilled */
	UL_TCP_XFER_ACCEPTED,  /* an offer that has matched, and awaits its DATA frame */
	UL_TCP_XFER_FILLING,   /* the payload is being read into the matched buffer */
	UL_TCP_XFER_REPLYING,  /* a REPLY with payload is queued */
	UL_TCP_XFER_MOVED,     /* ul_lnet_moved() has been called, and resume() will follow */
	UL_TCP_XFER_ANSWERING, /* an answer without payload is queued */
};

/* Whether a deferred PUT counts in its portal's waiting PUTs. */
enum tcp_wait_state {
	UL_TCP_WAIT_NONE,
	UL_TCP_WAIT_CREDITED, /* yes: it has spent a credit, so it may yet be parked */
	UL_TCP_WAIT_PARKED,   /* yes, and in rx.parked rather than rx.active */
};

/* A transfer: an incoming message that takes more than one step. */
struct tcp_xfer {
	struct ul_rx rx;
	struct tcp_conn *conn;
	struct tcp_xfer *next_free;
	enum tcp_xfer_state state;
	enum tcp_wait_state wait_state;
	bool whole;    /* the whole payload is in room or spill */
	bool offered;  /* the transfer has a slot in its portal's offers */
	bool windowed; /* it has a place in our window: see flow.h */
	uint8_t slot;
	int offer_status; /* why the offer's payload will not come, or 0 */
	uint32_t charged; /* bytes of the peer's share of lazy_bytes that the spill takes */
	struct tcp_spill *spill;
	struct tcp_out out;
	uint8_t room[UL_TCP_ROOM];
};

/* The payload that a socket is in the middle of reading. */
struct tcp_payload {
	uint32_t left; /* bytes still in the stream */
	uint32_t keep; /* how many of those go to buf; the rest is truncated */
	uint32_t offset;
	const struct ulnet_buf *buf; /* NULL while the reader waits for a verdict or a spill */
	struct tcp_xfer *reader;     /* if NULL, the rest is discarded */
	uint64_t cookie;             /* to acknowledge at the payload's end, or 0 */
};

/* How far one direction of a socket has closed. group_core.c makes every change. */
enum tcp_stream_state {
	UL_TCP_STREAM_OPEN,
	UL_TCP_STREAM_CLOSING,  /* tx only: we have said UL_TCP_CLOSING, so only answers follow */
	UL_TCP_STREAM_SHUT,     /* the sender has written its last byte */
	UL_TCP_STREAM_FINISHED, /* rx only: all that came has been executed and answered */
};

enum tcp_poll_mode {
	UL_TCP_POLL_EPOLL,
	UL_TCP_POLL_BUSY,  /* read at every poll, and not watched by epoll for input */
	UL_TCP_POLL_MUTED, /* not watched for input either, because reading is suspended */
};

/* Written before the socket is published. From then on any thread may read it. */
struct tcp_conn_fixed {
	struct tcp_group_core *group_core; /* of the core that polls the socket */
	struct tcp_ni_core *ni_core;
	struct tcp_format format;
	enum tcp_type type;
	uint32_t xfer_count;
	struct tcp_conn *older; /* the next socket in the list at shared->newest */
};

/* Owned by the control thread. */
struct tcp_conn_control {
	struct ul_list link; /* in the group's conns */
	struct ul_call hand_over, keepalive;
	atomic_bool keepalive_pending; /* @keepalive is in flight; the core clears this */
};

struct tcp_conn_tx {
	enum tcp_stream_state state;
	uint32_t start, end;  /* the unsent bytes of the batch, which leave before the queue */
	struct ul_list queue; /* of struct tcp_out; only the first can be partly taken */
	/* To a ulnet peer, long frames wait here so that short ones can pass: see send.c. */
	struct ul_list long_queue;
	uint32_t long_bytes; /* of the frames that have gone on from there to the queue */
	struct ul_list dirty_link;
	bool blocked;                 /* the socket's send buffer is full */
	bool flow_due;                /* flow control has frames to send */
	uint32_t idle_ms, blocked_ms; /* time without sending; time spent blocked */
	uint64_t acked;               /* these three are for link/monitor.h */
	uint32_t unacked_ms;
	bool was_owed;
	uint32_t cookie_count;
	uint64_t cookies[UL_TCP_MAX_COOKIES]; /* of a kernel's zero-copy sends, to acknowledge */

	struct tcp_out remainder; /* replaces a half-sent frame that was aborted: see abort.c */
	struct tcp_spill_request spill_request;
	struct ul_timer abort_timer;
};

struct tcp_conn_rx {
	enum tcp_stream_state state;
	const uint8_t *input; /* the socket's input buffer, or during a read perhaps the core's */
	uint32_t start, end;  /* the unparsed bytes of that buffer */
	struct tcp_payload payload;
	struct ul_list turn_link; /* in the core's ready or retry list */
	bool suspended;     /* the next frame or payload must wait, so the socket is not read */
	bool paused;        /* a PUT has no room to be parked, which suspends reading */
	uint8_t after_bulk; /* not 0 if a recent frame was long, so the next may be too */
	bool two_way;       /* the socket has been written to since it was last read */
	bool closing_heard; /* the peer has said UL_TCP_CLOSING */
	bool seen;          /* bytes have come since the last tick */
	uint32_t mid_frame_ms, paused_ms; /* time stalled inside a frame; time paused */

	struct tcp_xfer *free_xfer; /* the free list; its first transfer takes the next header */
	uint32_t parked, accepted, active; /* transfers: parked PUTs, accepted offers, all others */
	uint32_t answering;                /* active transfers whose answer is queued */
	uint32_t xfers_used;               /* how many of xfers[] have been initialized */
	struct tcp_spill_request spill_request;
};

/* See idle.c. */
struct tcp_conn_idle {
	bool used;    /* an LNet message has come or gone since the last tick */
	bool asked;   /* we have asked to close the socket, and the peer has not declined */
	bool granted; /* the peer has agreed to that */
	bool agreed;  /* we have agreed that the peer closes it */
	uint32_t ms;  /* time without an LNet message */
};

/*
 * A socket. Everything from fd on is owned by the core that polls it. From batch on, pages cost
 * nothing until they are used, and liveness.c gives them back after use.
 */
struct tcp_conn {
	struct tcp_conn_fixed fixed;
	struct tcp_conn_control control;

	int fd UL_ALIGNED;        /* -1 once it is closed */
	struct ul_list core_link; /* in the group_core's conns */
	struct ul_timer tick;
	enum tcp_poll_mode poll_mode;
	uint32_t epoll_events; /* the events that epoll watches for */
	uint32_t streak;       /* of reads that came close together */
	uint64_t last_read;
	bool has_pages;     /* pages from batch on may have been used since they were given back */
	uint32_t peer_core; /* as in struct ul_rx */
	struct tcp_conn_idle idle;
	struct tcp_conn_tx tx;
	struct tcp_conn_rx rx;
	struct tcp_flow flow;
	uint8_t batch[UL_TCP_BUFFER_SIZE] UL_ALIGNED; /* copied frames that await one send() */
	uint8_t input[UL_TCP_BUFFER_SIZE]; /* what was read and could not be parsed at once */
	struct tcp_offers offers[ULNET_PORTALS];
	struct tcp_xfer xfers[];
};

/* What a peer has taken of its limits, in all its groups. */
struct tcp_quota {
	uint32_t conns; /* owned by the control thread */
	struct ul_lazy_share lazy;
};

/* A group between ulnet nodes leaves UL_TCP_USE_OWN by compare-and-swap. */
enum tcp_group_use {
	UL_TCP_USE_OWN,  /* only the core of its socket is attached */
	UL_TCP_USE_LENT, /* the control thread has attached another core */
	UL_TCP_USE_IDLE, /* its core is closing it as idle */
};

/* The part of a connection group that all its cores use. */
struct tcp_group_shared {
	uint64_t nid;            /* fixed */
	struct tcp_quota *quota; /* fixed */
	bool extended;           /* fixed: the peer is a ulnet node, so there is one socket */
	bool large;              /* fixed: its sockets have HELLO version 4 */
	uint64_t incarnation;    /* fixed: the peer's */
	bool accepted;           /* fixed: the peer dialled its first socket */
	bool replaceable; /* fixed: no NAT or rule of ours keeps either side from dialling again */
	_Atomic enum tcp_group_use use;
	_Atomic uint32_t peer_core; /* for its channels; 0 until a ulnet peer's first frame */
	int status;                 /* why the group ended; written before any core is told */
	_Atomic(struct tcp_conn *) newest; /* of the sockets that cores have published */
	atomic_bool closing;               /* some core takes no more requests */
	atomic_uint senders;               /* cores that may still send requests */
	atomic_uint requesters;            /* cores that may still send requests or await answers */
	atomic_uint unfinished;            /* sockets whose rx.state is not yet FINISHED */
	atomic_uint signs_of_life;         /* rises while the peer is heard on any socket */
	atomic_bool probe_wanted;          /* asks the control socket's core to send UL_TCP_PROBE */
	atomic_bool awaited; /* a core without a socket has requests: keep monitoring the rail */
	/*
	 * The peer may have exited with PUTs still in its sockets. Its host would answer a write
	 * with a reset and discard those PUTs, so we write only the frames that the peer needs.
	 */
	atomic_bool peer_closed_first;
} UL_ALIGNED;

enum tcp_group_core_state {
	UL_TCP_GROUP_CORE_NEW,           /* awaits its first socket or request */
	UL_TCP_GROUP_CORE_OPEN,          /* the only state in which it takes requests */
	UL_TCP_GROUP_CORE_DRAIN_SENDS,   /* waits for its queued requests to leave */
	UL_TCP_GROUP_CORE_DRAIN_ANSWERS, /* waits for the answers to its requests */
	UL_TCP_GROUP_CORE_DRAIN_SOCKETS, /* waits for every socket of the group to finish */
	UL_TCP_GROUP_CORE_CLOSED,        /* waits for the control thread to end the group */
	UL_TCP_GROUP_CORE_DETACHING,     /* waits for refs to reach 0 */
};

/* One core's part of a connection group. That core owns it. */
struct tcp_group_core {
	/* Fixed when the control thread attaches the core, and NULL until then. */
	struct tcp_group_shared *shared;
	struct tcp_ni_core *ni_core;
	struct ul_call drain_call, detach_call;    /* sent by the control thread */
	struct ul_call draining_call, closed_call; /* sent to the control thread */

	enum tcp_group_core_state state;
	int status; /* why it is no longer open */
	struct ul_channel channel;
	struct ul_list conns;          /* the sockets that this core polls */
	struct tcp_conn *control_conn; /* the control socket, if this core polls it */
	struct tcp_conn *last_bulk;
	struct ul_list ni_core_link, draining_link;
	struct ul_timer drain_timer, tick;
	uint32_t signs_seen; /* signs_of_life at the last tick */
	uint32_t queued_txs;
	uint32_t refs;    /* held by queued_txs, transfers and spill requests */
	bool closed_idle; /* both sides had agreed to close the socket */
	bool evicting;    /* the engine is stopping, so no PUT may be parked */
} UL_ALIGNED;

struct tcp_ni_core {
	struct ul_ni_core base;
	uint32_t min_bulk;
	uint32_t conn_count;
	unsigned lazy_changes;   /* ul_links.lazy_changes, as of the last PORTALS frames */
	struct ul_list dirty;    /* sockets with something to send */
	struct ul_list ready;    /* sockets that have yet to read in this round: see poll.c */
	struct ul_list retry;    /* suspended sockets that may be able to go on */
	struct ul_list draining; /* the group_cores in a DRAIN state */
	struct tcp_conn *busy_polled[UL_TCP_MAX_BUSY_POLLED];
	unsigned busy_polled_count;
	uint32_t epolled_count; /* of the sockets that epoll watches */
	bool had_long_turn;     /* in this poll: see send.c */
	bool crowded;           /* more sockets were ready than one epoll_wait() returns */
	unsigned skipped;       /* polls since epoll was asked */
	uint64_t epoll_due;
	uint64_t polled_at;  /* 0 if the core has slept since, or has no socket */
	uint64_t resumed_at; /* when a long pause between two polls last ended */
	int epoll_fd;
	bool has_epoll;
	bool watched; /* epoll_fd wakes the core */

	struct ul_list group_cores;
	struct ul_pool_set *queued_tx_pool;
	struct ul_pool_waiter queued_tx_waiter;
	uint8_t input[UL_TCP_BUFFER_SIZE] UL_ALIGNED; /* for a socket with no unparsed bytes */
};

/* What one poll may spend on reading, and one flush on writing. Start with all zero. */
struct tcp_budget {
	size_t bytes;
	uint64_t until;
};

#endif
