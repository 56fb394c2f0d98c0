/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A transfer is an exchange that outlasts one poll: a rendezvous, or a received message that waits
 * for a buffer or is owed an answer. Thread: the connection's data core.
 *
 * A transfer has two states, which advance independently: one on the wire and one toward LNet.
 */
#ifndef UL_O2IB_XFER_H
#define UL_O2IB_XFER_H

#include "link/o2ib/conn.h"

/* What began the transfer. */
enum o2ib_xfer_kind {
	O2IB_OWN_PUT,
	O2IB_OWN_GET,
	O2IB_PEER_PUT_REQ, /* with a PUT or a REPLY */
	O2IB_PEER_GET_REQ,
	O2IB_PEER_IMMEDIATE,
};

/* The state on the wire. A SEND state awaits its turn on a queue of the connection. */
enum o2ib_xfer_state {
	O2IB_XFER_FREE,
	O2IB_XFER_IDLE,          /* awaits LNet only */
	O2IB_XFER_WAIT_RESERVED, /* a large REPLY awaits a reserved credit */
	O2IB_XFER_SEND_PUT_REQ,
	O2IB_XFER_WAIT_PUT_ACK, /* or PUT_NAK */
	O2IB_XFER_SEND_ANSWER,  /* LNet's ACK or REPLY, as an IMMEDIATE */
	O2IB_XFER_SEND_STATUS,  /* PUT_NAK, or a DONE without data */
	O2IB_XFER_MAPPING,      /* awaits a key. In every later state the buffer is mapped */
	O2IB_XFER_SEND_GET_REQ,
	O2IB_XFER_SEND_PUT_ACK,
	O2IB_XFER_WAIT_DONE,       /* the peer writes to our sink */
	O2IB_XFER_SEND_INVALIDATE, /* of the sink's memory window; the outcome is now final */
	O2IB_XFER_WAIT_INVALIDATE,
	O2IB_XFER_SEND_WRITES, /* RDMA WRITEs, and then their DONE */
	O2IB_XFER_WAIT_WRITES,
	O2IB_XFER_UNMAPPING, /* awaits the removal of the key */
};

/* The state toward LNet. Our own requests use only DONE, MOVING and ABORTING. */
enum o2ib_lnet_state {
	O2IB_LNET_DONE,       /* LNet expects nothing more */
	O2IB_LNET_MATCHING,   /* LNet is looking for a buffer, and will call resume */
	O2IB_LNET_PARKED,     /* as MATCHING, while the PUT waits on a lazy portal */
	O2IB_LNET_MOVING,     /* the link has the buffer, and LNet awaits the outcome */
	O2IB_LNET_ABORTING,   /* as MOVING, but the buffer must be returned soon */
	O2IB_LNET_MOVED,      /* LNet has the outcome, and will call resume */
	O2IB_LNET_ANSWER_DUE, /* LNet has finished, and wants an ACK or a REPLY sent */
};

struct o2ib_xfer {
	struct ul_pool_item item;
	struct ul_rx rx;  /* the peer's message */
	struct ul_tx *tx; /* our own request, if o2ib_xfer_is_own() */
	struct o2ib_conn *conn;
	struct ul_list conn_link;
	struct ul_list link; /* on the connection's queue for this state */
	/* @cookie has a serial number in its high 32 bits, and item.index in the rest. */
	uint64_t cookie, peer_cookie;

	enum o2ib_xfer_kind kind;
	enum o2ib_xfer_state state;
	enum o2ib_lnet_state lnet_state;
	uint8_t owed_msg; /* the PUT_NAK, PUT_DONE or GET_DONE that the peer awaits, or 0 */
	int status;
	enum ul_left left;        /* of our own request */
	uint32_t until_completed; /* the value of qp->completed that ends a wait for the device */
	struct ul_timer timer;

	const struct ulnet_buf *buf;
	uint32_t offset, length;

	/* The peer's sink, when we are the source. Fragments after the first are in rx.room. */
	uint32_t rkey;
	uint32_t unwritten;
	struct ul_frag frag;
	const uint8_t *next_frag;
	bool big_endian;

	struct ul_map map;
};

static inline bool
o2ib_xfer_is_own(const struct o2ib_xfer *xfer)
{
	return xfer->kind == O2IB_OWN_PUT || xfer->kind == O2IB_OWN_GET;
}

/* Whether the peer writes to our buffer. */
static inline bool
o2ib_xfer_is_sink(const struct o2ib_xfer *xfer)
{
	return xfer->kind == O2IB_OWN_GET || xfer->kind == O2IB_PEER_PUT_REQ;
}

/* The most completions that a poll takes from one queue. */
#define O2IB_BATCH 32U

/* xfer_pool.c. Create and destroy while no core is polled. */
int o2ib_xfer_pool_create(struct o2ib_ni_core *ni_core);
void o2ib_xfer_pool_destroy(struct o2ib_ni_core *ni_core);
/* Take an item of the reserve. The size of a poll's batch ensures that there is one. */
struct o2ib_xfer *o2ib_xfer_pool_take_reserved(struct o2ib_ni_core *ni_core);
/* While transfers are scarce, call this after each change in their number. */
void o2ib_xfer_pool_limit_batch(struct o2ib_xfer_pool *pool);
/* Keep pool->next from holding on to an added pool. Not while a message is being received. */
void o2ib_xfer_pool_settle(struct o2ib_xfer_pool *pool);

/* Set up a transfer of a new pool. Thread: the slow thread. */
void o2ib_xfer_init(struct o2ib_xfer *xfer, struct o2ib_ni_core *ni_core, void *room);

#define O2IB_XFER_OF(node) UL_CONTAINER(node, struct o2ib_xfer, conn_link)

/*
 * Begin a transfer: for the message in the pool's next transfer, or for @tx, which has a reserved
 * credit, in a transfer just taken from the pool.
 */
void o2ib_xfer_arrived(struct o2ib_xfer *xfer, enum o2ib_xfer_kind kind, enum ul_verdict verdict);
void o2ib_xfer_start(struct o2ib_xfer *xfer, struct o2ib_conn *conn, struct ul_tx *tx);

/* Events from LNet. The last three are in lazy.c. */
void o2ib_xfer_resume(struct ul_rx *rx, enum ul_verdict verdict);
void o2ib_xfer_abort(struct o2ib_xfer *xfer, int status);
bool o2ib_park(struct ul_rx *rx);
void o2ib_unpark(struct o2ib_xfer *xfer);
/* The message begins (1) or ceases (-1) to wait for a router buffer. */
void o2ib_count_transit(struct o2ib_xfer *xfer, int change);

/* Events from the peer: PUT_ACK for @length bytes, PUT_NAK, and a DONE for xfer->length bytes. */
void o2ib_xfer_accepted(struct o2ib_xfer *xfer, uint32_t length);
void o2ib_xfer_refused(struct o2ib_xfer *xfer, int32_t status);
void o2ib_xfer_written(struct o2ib_xfer *xfer, int status);

/* Queue the PUT_REQ or GET_REQ of a transfer that has been given a reserved credit. */
void o2ib_xfer_request(struct o2ib_xfer *xfer);
/* The device has finished with the mapped buffer: unmap it, and then finish the transfer. */
void o2ib_xfer_unmap(struct o2ib_xfer *xfer);
/* Return the buffer to LNet with @status, and then call o2ib_xfer_next(). */
void o2ib_xfer_finish(struct o2ib_xfer *xfer, int status);
/* Queue the next message that the peer is owed. With none left, free the transfer. */
void o2ib_xfer_next(struct o2ib_xfer *xfer);
void o2ib_xfer_qp_destroyed(struct o2ib_xfer *xfer);

/* For each state, the states that may follow it. */
extern const uint32_t o2ib_xfer_transitions[], o2ib_lnet_transitions[];

static inline void
o2ib_xfer_set_lnet_state(struct o2ib_xfer *xfer, enum o2ib_lnet_state state)
{
	UL_ASSERT_OWNER(o2ib_exec(xfer->conn));
	UL_SET_STATE(xfer->lnet_state, state, o2ib_lnet_transitions);
}

/*
 * Change the state on the wire, and move the transfer to the queue for that state, if any. Where
 * every possible previous state has no queue, the transfer is only appended, which is cheaper.
 */
static UL_INLINE void
o2ib_xfer_enter(struct o2ib_xfer *xfer, enum o2ib_xfer_state state)
{
	struct o2ib_conn *conn = xfer->conn;
	struct o2ib_queues *queue = &conn->queue;
	bool was_idle = xfer->state <= O2IB_XFER_IDLE;

	UL_ASSERT_OWNER(o2ib_exec(conn));
	UL_SET_STATE(xfer->state, state, o2ib_xfer_transitions);
	switch (state) {
	case O2IB_XFER_WAIT_RESERVED:
		ul_list_append(&queue->needs_reserved, &xfer->link);
		break;
	case O2IB_XFER_SEND_PUT_REQ:
	case O2IB_XFER_SEND_GET_REQ:
	case O2IB_XFER_SEND_ANSWER:
		ul_list_move(&queue->needs_credit, &xfer->link);
		break;
	case O2IB_XFER_SEND_PUT_ACK:
	case O2IB_XFER_SEND_WRITES:
	case O2IB_XFER_SEND_INVALIDATE:
		ul_list_append(&queue->needs_slot, &xfer->link);
		break;
	case O2IB_XFER_SEND_STATUS:
		ul_list_move(&queue->needs_slot, &xfer->link);
		break;
	case O2IB_XFER_WAIT_WRITES:
	case O2IB_XFER_WAIT_INVALIDATE:
		ul_list_move(&queue->completing, &xfer->link);
		return;
	case O2IB_XFER_FREE:
	case O2IB_XFER_MAPPING:
		return;
	default:
		if (state != O2IB_XFER_IDLE || !was_idle)
			ul_list_remove(&xfer->link);
		return;
	}
	o2ib_mark_queued(conn);
}

#endif
