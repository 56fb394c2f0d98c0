/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The TCP link on the data cores.
 *
 * The sockets to one peer form a set, which lives and dies as a whole. Each socket is polled by
 * one core. A core that polls some of them, or sends through them, has a view of the set. The
 * control lane frees a set, with its sockets' state, only when every view has been given back; so
 * whatever holds a view may point at any part of its set.
 */
#ifndef UL_TCP_CONN_H
#define UL_TCP_CONN_H

#include "link/dial.h"
#include "link/tcp/flow.h"
#include "link/tcp/sockets.h"
#include "link/tcp/wire.h"
#include "mem/pool.h"
#include "mem/probe.h"

#define UL_TCP_BUFFER_SIZE 65536U /* of each direction of a socket */
#define UL_TCP_ROOM 4096U         /* payloads up to this are handled in one piece */
#define UL_TCP_COPY_LIMIT 2048U   /* payloads up to this are copied into a batch */
#define UL_TCP_MAX_ACTIVE 256U    /* messages of one socket under way, beside those parked */
#define UL_TCP_MAX_COOKIES 32U
#define UL_TCP_MAX_BUSY_POLLED 2

static_assert(UL_TCP_ROOM >= ULNET_MAX_LENT, "LNet may use that much of a message's room");

/* A frame in a socket's queue. Its payload stays in the application's buffer. */
struct tcp_out {
	struct ul_list link;
	struct tcp_conn *conn; /* while it is queued */
	void (*done)(struct tcp_out *out, int status);
	const struct ulnet_buf *buf;
	struct ul_pi_fault *fault;
	uint32_t offset, length;
	uint32_t taken;    /* bytes of head and payload that are in the batch or the socket */
	int abort_status;  /* it was aborted when half sent */
	enum ul_left left; /* to report if its request fails */
	enum tcp_flow_state flow_state;
	uint32_t offered_length; /* while only its header is queued, and length is 0 */
	uint8_t type, portal;    /* from its LNet header */
	uint8_t slot;            /* of its offer */
	bool unmapped;           /* so it fails when its turn comes */
	uint8_t head[UL_TCP_HEAD_SIZE];
};

/* A request that could not be copied into a batch at once. It may visit another core. */
struct tcp_queued_tx {
	struct ul_pool_item item;
	/* Its own core's. */
	struct ul_tx *tx;
	struct tcp_group_core *group_core;
	struct tcp_conn *conn;
	uint32_t calls_in_flight; /* of its two calls */
	int abort_status;
	struct ul_call call, abort;
	/* The socket's core's, until it comes back. */
	int status;
	struct tcp_out out;
};

enum tcp_xfer_state {
	UL_TCP_XFER_FREE,
	UL_TCP_XFER_DEFERRED,  /* awaits LNet's verdict */
	UL_TCP_XFER_MATCHED,   /* has it, and awaits the end of a payload that is being put aside */
	UL_TCP_XFER_ACCEPTED,  /* an offer that has matched, and awaits its DATA frame */
	UL_TCP_XFER_FILLING,   /* awaits the bytes for its buffer */
	UL_TCP_XFER_REPLYING,  /* awaits the departure of the bytes of its buffer */
	UL_TCP_XFER_MOVED,     /* awaits its return from LNet */
	UL_TCP_XFER_ANSWERING, /* awaits the departure of an answer without payload */
};

/* A copy of a long payload: of a PUT that waits on a lazy portal, or of a half-sent frame. */
struct tcp_spill {
	struct ul_call call;
	struct ul_runtime *runtime;
	struct ulnet_buf buf; /* describes data */
	uint8_t data[];
};

/* @spill is NULL if memory is short. */
typedef void tcp_spill_fn(struct tcp_conn *conn, struct tcp_spill *spill);

/* While it is pending, the rest of it is the control lane's. */
struct tcp_spill_request {
	bool pending;
	struct ul_call call;
	struct tcp_conn *conn;
	uint32_t length;
	tcp_spill_fn *done;
	struct tcp_spill *spill;
};

/* An incoming message that takes more than one step. */
struct tcp_xfer {
	struct ul_rx rx;
	struct tcp_conn *conn;
	struct tcp_xfer *next_free;
	enum tcp_xfer_state state;
	bool whole;   /* its payload is in room or spill */
	bool parked;  /* on a lazy portal */
	bool waiting; /* it counts in its portal's waiting PUTs */
	bool offered; /* it has a slot in its portal's offers_in */
	uint8_t slot;
	int offer_status; /* why the offer's payload will not come, or 0 */
	uint32_t charged; /* bytes of the peer's share that its spill takes */
	struct tcp_spill *spill;
	struct tcp_out out;
	uint8_t room[UL_TCP_ROOM];
};

/* The payload that a socket is in the middle of. */
struct tcp_payload {
	uint32_t left; /* in the stream */
	uint32_t keep; /* of those, the first ones go to buf */
	uint32_t offset;
	const struct ulnet_buf *buf; /* NULL while the reader waits for a verdict or a spill */
	struct tcp_xfer *reader;     /* or NULL: the rest is discarded */
	uint64_t cookie;
};

struct tcp_conn {
	/* Fixed before any core sees it. */
	struct tcp_group_core *group_core;
	struct tcp_ni_core *ni_core;
	struct tcp_format format;
	enum tcp_type type;
	struct tcp_conn *older; /* in the set's published list */
	size_t size;
	uint32_t xfer_count;

	/* The control lane's. */
	struct ul_list group_link;
	struct ul_call call, keepalive;
	atomic_bool keepalive_pending; /* that call is in flight; the core clears this */

	/* Its core's. */
	int fd UL_ALIGNED; /* -1 once it is closed */
	uint32_t interest; /* in the core's epoll set */
	struct ul_list core_link, dirty, ready;
	struct ul_timer tick, abort_timer;
	uint32_t out_idle_ms;              /* counted in ticks, and zeroed when bytes leave */
	uint32_t mid_frame_ms, blocked_ms; /* without progress in a frame, in either direction */
	bool rx_seen;                      /* bytes have come since the last tick */

	uint32_t out_start, out_end; /* the batch, which leaves before the queue */
	struct ul_list queue;        /* of struct tcp_out; only the first can be partly taken */
	bool blocked;                /* the socket is full */
	bool shut;                   /* we have sent our last byte */
	bool closing_sent, closing_heard; /* the flag UL_TCP_CLOSING */
	bool flow_due;                    /* flow has frames to send */
	uint32_t cookie_count;
	uint64_t cookies[UL_TCP_MAX_COOKIES]; /* yet to be acknowledged */

	uint32_t in_start, in_end;
	struct tcp_payload payload;
	uint64_t last_read; /* when bytes last came */
	uint32_t streak;    /* of reads that came close together */
	bool busy_polled;   /* read at every poll, and left out of epoll */
	bool suspended;     /* it takes no bytes for now */
	bool muted;         /* so it is left out of epoll */
	bool after_bulk;    /* the latest frame was long, so the next may be too */
	bool at_end;        /* the peer has sent its last byte */
	bool finished;      /* and all of them have had their effect */

	struct tcp_xfer *free;           /* the next message is decoded into this one */
	uint32_t busy, parked, accepted; /* transfers; each is in one of these counts */
	uint32_t xfers_used;
	bool paused;        /* it is stalled because a PUT has no room to wait */
	uint32_t paused_ms; /* for so long, with none of its PUTs taken */
	struct tcp_spill_request park_request;

	struct tcp_out remainder; /* stands in for a half-sent frame that was aborted */
	struct tcp_spill *remainder_spill;
	struct tcp_spill_request remainder_request;

	struct tcp_flow flow;

	uint8_t out[UL_TCP_BUFFER_SIZE] UL_ALIGNED;
	uint8_t in[UL_TCP_BUFFER_SIZE];
	struct tcp_xfer xfers[]; /* untouched ones cost only address space */
};

enum tcp_group_core_state {
	UL_TCP_GROUP_CORE_NEW, /* awaits its first socket or request */
	UL_TCP_GROUP_CORE_OPEN,
	UL_TCP_GROUP_CORE_DRAINING, /* takes no requests, and awaits the end of those under way */
	UL_TCP_GROUP_CORE_CLOSED, /* its sockets are closed; awaits its dismissal, and its holds */
};

/* One core's part in a set. */
struct tcp_group_core {
	uint64_t nid;
	struct tcp_conn_group *group;
	struct tcp_ni_core *ni_core;
	bool attached; /* the control lane's */
	struct ul_call drain_call, detach_call, draining_call, closed_call;

	/* The core's. */
	enum tcp_group_core_state state;
	int status;
	struct tcp_conn *control_conn; /* if this core polls it */
	struct tcp_conn *last_bulk;
	struct ul_channel channel;
	struct ul_list conns;
	struct ul_list ni_core_link, draining_link;
	struct ul_timer drain_timer, tick;
	uint32_t signs_seen;
	uint32_t queued_txs;
	uint32_t refs;  /* parcels, transfers and requests for memory */
	bool all_sent;  /* it no longer counts among the set's senders */
	bool satisfied; /* it no longer counts among the set's requesters */
	bool detaching, evicting;
} UL_ALIGNED;

/* What a peer has taken of its limits, in all its sets. */
struct tcp_quota {
	uint32_t conns; /* the control lane's */
	struct ul_lazy_share lazy;
};

struct tcp_conn_group {
	struct tcp_quota *quota; /* fixed */

	/* The control lane's. */
	struct tcp_peer *peer;
	struct ul_list link, conns;
	struct ul_peer_conn established;
	uint32_t address; /* the real one */
	uint32_t counts[UL_TCP_TYPES];
	uint32_t attached_count; /* invited, and not yet given back */
	unsigned first_core;     /* the core of its first socket */
	bool usable;             /* a core has published a socket */
	bool draining, ended;
	int status; /* why it ended; fixed before any view is dismissed */
	size_t size;

	/* Shared. */
	_Atomic(struct tcp_conn *) newest UL_ALIGNED; /* of the sockets that cores have taken up */
	atomic_bool closing;
	/*
	 * The peer may have exited with PUTs still in its sockets. Its host answers a write with a
	 * reset and discards them, so nothing is written that the peer can do without.
	 */
	atomic_bool peer_closed_first;
	atomic_uint senders;    /* views that may still send requests */
	atomic_uint requesters; /* views that may still send requests or expect answers */
	atomic_uint unfinished; /* sockets */
	atomic_uint signs_of_life;
	atomic_bool probe_wanted; /* by a view, of the control socket */

	struct tcp_group_core group_cores[]; /* by core */
};

struct tcp_ni_core {
	struct ul_ni_core base;
	uint32_t min_bulk;
	uint32_t conn_count;
	unsigned lazy_changes;   /* the engine's count, as of the last announcement */
	struct ul_list dirty;    /* sockets with something to send */
	struct ul_list ready;    /* sockets that were stalled, and may have bytes in hand */
	struct ul_list draining; /* views */
	struct tcp_conn *busy_polled[UL_TCP_MAX_BUSY_POLLED];
	unsigned busy_polled_count;
	unsigned skipped; /* polls since epoll was asked */
	uint64_t epoll_due;
	int epoll_fd;
	bool has_epoll;
	bool watched; /* epoll_fd wakes the core */

	struct ul_list group_cores;
	struct ul_pool_set *queued_tx_pool;
	struct ul_pool_waiter queued_tx_waiter;
};

static inline struct tcp_ni_core *
ul_tcp_ni_core_of(struct ul_ni_core *ni_core)
{
	return UL_CONTAINER(ni_core, struct tcp_ni_core, base);
}

static inline struct ul_exec *
ul_tcp_exec(const struct tcp_ni_core *ni_core)
{
	return &ni_core->base.core->exec;
}

static inline struct ul_exec *
ul_tcp_control_exec(const struct tcp_ni_core *ni_core)
{
	return &ni_core->base.core->runtime->control;
}

static inline const struct ul_tunables *
ul_tcp_tunables(const struct tcp_ni_core *ni_core)
{
	return &ni_core->base.ni->tunables;
}

static inline const struct ul_sockets *
ul_tcp_sockets(const struct ulnet_net *ni)
{
	const struct ul_sockets *given = ni->runtime->env.sockets;

	return given != NULL ? given : &ul_native_sockets;
}

/* Make a call of struct ul_sockets on behalf of @ni. */
#define UL_TCP_OS(ni, call, ...) (ul_tcp_sockets(ni)->call((ni)->runtime->env.ctx, ##__VA_ARGS__))

#define UL_TCP_COUNT(tcp_ni_core, name, change) ul_count(&(tcp_ni_core)->base.counters.name, change)

#define UL_TCP_LOG(ni_core, level, ...)                                                            \
	ul_log_limited(&ul_tcp_exec(ni_core)->log_limit, ul_tcp_exec(ni_core)->now, level,         \
		       __VA_ARGS__)

static inline uint32_t
ul_tcp_payload_taken(const struct tcp_out *out)
{
	return UL_MAX(out->taken, UL_TCP_HEAD_SIZE) - UL_TCP_HEAD_SIZE;
}

/* Whether a payload's buffer would fault. Those of messages in one piece are taken on trust. */
static inline bool
ul_tcp_is_unmapped(const struct tcp_conn *conn, const struct ulnet_buf *buf, uint32_t offset,
		   uint32_t length, bool sink)
{
	return length > UL_TCP_ROOM &&
	       ul_buf_probe(conn->ni_core->base.core, buf, offset, length, sink) != 0;
}

/* Have the next flush look at it. */
static inline void
ul_tcp_schedule_flush(struct tcp_conn *conn)
{
	if (ul_list_empty(&conn->dirty) && !conn->blocked) {
		ul_list_append(&conn->ni_core->dirty, &conn->dirty);
		conn->ni_core->base.core->unflushed = true;
	}
}

static inline bool
ul_tcp_can_send(const struct tcp_conn *conn)
{
	return conn->fd >= 0 && !conn->shut;
}

/* Whether frames without an LNet header are due. They go ahead of the queue. */
static inline bool
ul_tcp_has_urgent_frames(const struct tcp_conn *conn)
{
	return conn->cookie_count != 0 || conn->flow_due;
}

static inline bool
ul_tcp_has_output(const struct tcp_conn *conn)
{
	return conn->out_end != 0 || ul_tcp_has_urgent_frames(conn) || !ul_list_empty(&conn->queue);
}

/* Whether a message can go straight into the batch. */
static inline bool
ul_tcp_fits(const struct tcp_conn *conn, uint32_t length)
{
	return length <= UL_TCP_COPY_LIMIT && ul_list_empty(&conn->queue) &&
	       conn->out_end + UL_TCP_HEAD_SIZE + length <= UL_TCP_BUFFER_SIZE;
}

/* Add a message that fits to the batch. Returns the place for its payload. */
static UL_INLINE uint8_t *
ul_tcp_batch(struct tcp_conn *conn, const struct ul_hdr *hdr)
{
	uint8_t *at = conn->out + conn->out_end;

	ul_tcp_head_encode(at, &conn->format, hdr);
	conn->out_end += UL_TCP_HEAD_SIZE + hdr->length;
	UL_TCP_COUNT(conn->ni_core, send_count, 1);
	UL_TCP_COUNT(conn->ni_core, send_length, hdr->length);
	ul_tcp_schedule_flush(conn);
	return at + UL_TCP_HEAD_SIZE;
}

/* Something that may have stalled it has changed. */
static inline void
ul_tcp_retry_rx(struct tcp_conn *conn)
{
	if (conn->suspended && ul_list_empty(&conn->ready))
		ul_list_append(&conn->ni_core->ready, &conn->ready);
}

/* dispatch.c: which socket takes a request. */
bool ul_tcp_send(struct ul_channel *channel, struct ul_tx *tx);

/* queued_tx.c. Returns false if the pool is empty. */
bool ul_tcp_queue_tx(struct tcp_group_core *group_core, struct tcp_conn *conn, struct ul_tx *tx);
void ul_tcp_abort_tx(struct ul_tx *tx, int status);

/* send.c. The caller has set @out's done, buf, fault and offset, and the socket can send. */
void ul_tcp_enqueue(struct tcp_conn *conn, struct tcp_out *out, const struct ul_hdr *hdr);
/* Take it off its list, and report @status. */
void ul_tcp_out_finish(struct tcp_out *out, int status);
/* Copy the next @size bytes of a frame that has begun. */
void ul_tcp_copy_untaken(const struct tcp_out *out, void *to, uint32_t size);
void ul_tcp_out_fail_all(struct tcp_conn *conn, int status);
void ul_tcp_move_answers(struct tcp_conn *to, struct tcp_conn *from);
unsigned ul_tcp_flush(struct ul_poller *poller);

/* abort.c. End it now, or if it is half sent within the grace period. Harmless once it has ended.
 */
void ul_tcp_out_abort(struct tcp_out *out, int status);

/* spill.c. A request that is still pending is left as it is: its @done must ask again. */
void ul_tcp_spill_request(struct tcp_conn *conn, struct tcp_spill_request *request, uint32_t length,
			  tcp_spill_fn *done);
void ul_tcp_spill_free(const struct tcp_conn *conn, struct tcp_spill *spill);

/* recv.c. Read once and handle what came. Returns whether anything happened. */
bool ul_tcp_receive(struct tcp_conn *conn);
void ul_tcp_violated(struct ul_rx *rx, const char *what);

/* xfer.c. LNet has not finished with conn->free at once, or it needs an answer. */
void ul_tcp_xfer_begin(struct tcp_conn *conn, enum ul_verdict verdict);
/* The payload of an accepted offer is next in the stream. */
void ul_tcp_xfer_data(struct tcp_xfer *xfer);
void ul_tcp_xfer_refill(struct tcp_conn *conn);
/* The socket's reader has all that it wants, or with @status will not get it. */
void ul_tcp_xfer_received(struct tcp_conn *conn, int status);
void ul_tcp_resume(struct ul_rx *rx, enum ul_verdict verdict);
void ul_tcp_abort_rx(struct ul_rx *rx, int status);

/* lazy.c */
bool ul_tcp_park(struct ul_rx *rx);
/* Count a deferred PUT as waiting on its portal, until LNet's verdict. */
void ul_tcp_begin_waiting(struct tcp_xfer *xfer);
void ul_tcp_end_waiting(struct tcp_xfer *xfer);
/* Whether the peer's share of lazy_bytes has room for @bytes more. */
bool ul_tcp_has_share(const struct tcp_conn *conn, uint64_t bytes);
/* Find memory for the payload of a parked PUT that blocks the stream, if there is one. */
void ul_tcp_spill_parked(struct tcp_conn *conn);
void ul_tcp_spill_drop(struct tcp_xfer *xfer);
/* Whether this message must stay in the stream until some parked PUTs are taken. */
bool ul_tcp_must_pause(struct tcp_conn *conn, const struct tcp_frame *frame,
		       const struct ul_hdr *hdr);
/* Look for room that other sockets have given back. */
void ul_tcp_lazy_tick(struct tcp_conn *conn);
void ul_tcp_evict(struct tcp_conn *conn);

/* poll.c */
unsigned ul_tcp_poll(struct ul_poller *poller);
enum ul_rest ul_tcp_arm(struct ul_poller *poller);
/* Bring epoll in line with the socket's state. A failure ends the set. */
void ul_tcp_epoll_update(struct tcp_conn *conn);
void ul_tcp_epoll_remove(struct tcp_conn *conn);
/* Try again to write to a socket that was full. */
void ul_tcp_unblock(struct tcp_conn *conn);

/* liveness.c. Each starts the timer that looks after it from then on. */
void ul_tcp_start_conn_tick(struct tcp_conn *conn);
void ul_tcp_start_group_tick(struct tcp_group_core *group_core);
/* A call from the control lane. */
void ul_tcp_on_keepalive_request(struct ul_call *call);

/* group_core.c. The first three are calls from the control lane. */
void ul_tcp_on_conn_handed_over(struct ul_call *call);
void ul_tcp_on_group_draining(struct ul_call *call);
void ul_tcp_on_group_ended(struct ul_call *call);
int ul_tcp_channel_attach(struct ul_channel *channel);
void ul_tcp_drain(struct tcp_group_core *group_core, int status);
/* The peer has sent its last request: close in order. */
void ul_tcp_peer_closed(struct tcp_group_core *group_core);
void ul_tcp_drain_step(struct tcp_group_core *group_core);
void ul_tcp_group_core_put(struct tcp_group_core *group_core);
/* Close the whole set at once. @why is for the log. */
void ul_tcp_group_fail(struct tcp_group_core *group_core, int status, const char *why);
bool ul_tcp_close_ni_core(struct ul_ni_core *base, bool force);

/* Calls to the control lane: conn_group.c. */
void ul_tcp_on_conn_published(struct ul_call *call);
void ul_tcp_on_core_draining(struct ul_call *call);
void ul_tcp_on_core_closed(struct ul_call *call);
void ul_tcp_on_core_detached(struct ul_call *call);

#endif
