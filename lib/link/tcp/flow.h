/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flow control between ulnet nodes. A request that the receiver has no room for stays with its
 * sender, so that the receiver can always keep reading: one socket carries the requests and the
 * answers of both sides. Each socket has its own flow state, which only that socket's core uses.
 *
 * Each side opens a socket with a PORTALS frame that lists its lazy portals, and sends another when
 * they change. The other side sends no request before the first PORTALS frame. Then, for a PUT to a
 * listed portal:
 *
 * - A short PUT (up to UL_TCP_ROOM) spends one of that portal's credits, which the receiver grants
 *   as far as it can keep such PUTs.
 * - A long PUT is an OFFER of its header alone, in one of the portal's slots. When the header has
 *   matched, the receiver accepts the offer, and the payload follows in a DATA frame. The sender
 *   may withdraw the offer instead. However an offer ends, the receiver releases its slot exactly
 *   once, and only that frees the slot. A withdrawal or DATA that crosses the release is ignored.
 *
 * A FLOW frame carries all that is due for one portal, so these frames need no queue.
 *
 * Any other request that wants an answer takes a place in the socket's window. The place is free
 * again when the answer is on its way, or the request has been parked or dropped. PORTALS frames
 * return such places, many at a time.
 */
#ifndef UL_TCP_FLOW_H
#define UL_TCP_FLOW_H

#include <ulnet/op.h>

#include "link/tcp/wire.h"
#include "util/list.h"

#define UL_TCP_MAX_CREDITS 128U /* credits that one portal of one socket may have at a time */

/* The credits that one socket may have granted beyond lazy_limit, for its other portals. */
#define UL_TCP_SPARE_CREDITS 512U

#define UL_TCP_WINDOW 512U

struct tcp_conn;
struct tcp_out;
struct tcp_xfer;

/* A request's state in flow control. */
enum tcp_flow_state {
	UL_TCP_FLOW_PLAIN,    /* not subject to flow control, or no longer */
	UL_TCP_FLOW_HELD,     /* awaits the first PORTALS frame, a credit, a slot or the window */
	UL_TCP_FLOW_WINDOWED, /* queued, and has a place in the window */
	UL_TCP_FLOW_CREDITED, /* queued, and has spent a credit */
	UL_TCP_FLOW_OFFER,    /* an OFFER frame with its header is queued */
	UL_TCP_FLOW_OFFERED,  /* awaits the receiver's decision */
	UL_TCP_FLOW_DATA,     /* a DATA frame with its payload is queued */
};

struct tcp_portal {
	struct tcp_flow_msg due; /* the next FLOW frame */

	/* As the sender. */
	struct ul_list held; /* short PUTs (struct tcp_out) that await a credit, oldest first */
	uint32_t credits;
	uint8_t slots_used; /* a bit mask */
	bool holds_long;    /* the list in its struct tcp_offers is valid, and may not be empty */

	/* As the receiver. */
	uint32_t granted; /* credits that the peer has not been seen to spend */
	uint32_t waiting; /* PUTs that are parked, or have spent a credit and await a verdict */
};

/* A portal's open offers, by slot. Apart from tcp_portal, since most sockets never touch them. */
struct tcp_offers {
	struct ul_list held; /* long PUTs that await a slot; short ones do not wait behind them */
	struct tcp_out *out[UL_TCP_SLOTS];
	struct tcp_xfer *in[UL_TCP_SLOTS];
};

/* Each uint64_t is a mask of portals. A kernel's socket uses only the counts of waiting PUTs. */
struct tcp_flow {
	uint64_t peer_lazy; /* all ones until the peer's first PORTALS frame */
	uint64_t own_lazy;
	uint64_t due;     /* portals that have a FLOW frame to send */
	uint64_t sent_to; /* portals of the requests that ul_tcp_flow_send() has had */
	bool portals_due;
	uint32_t flags_due;        /* for the next PORTALS frame */
	bool peer_ready;           /* the peer's first PORTALS frame has come */
	bool has_held;             /* a request has been held since the last tick */
	struct ul_list early;      /* requests held until peer_ready */
	uint32_t granted, waiting; /* sums over the portals */
	uint32_t window;           /* free places in the peer's window; with a kernel, always 1 */
	uint32_t window_due;       /* places in our window that are yet to be returned */
	struct ul_timer withhold;  /* while it runs, credits are not sent */
	struct ul_list beyond_window; /* requests held until the window has a place */
	struct tcp_portal portals[ULNET_PORTALS];
};

/* flow.c: the frames. */
void ul_tcp_flow_start(struct tcp_conn *conn);
/* Tell a ulnet peer if this node's lazy portals have changed. */
void ul_tcp_flow_announce(struct tcp_conn *conn);
/* Send a ulnet peer a PORTALS frame with these flags. */
void ul_tcp_send_portals(struct tcp_conn *conn, uint32_t flags);
/* The portal's next FLOW frame, for the caller to add to. */
struct tcp_flow_msg *ul_tcp_flow_due(struct tcp_conn *conn, uint32_t portal);
/*
 * This core has not polled for so long that the peer may have exited, with PUTs still in its
 * socket. Its host would answer a write with a reset and discard them, so send no credits for a
 * moment.
 */
void ul_tcp_flow_withhold(struct tcp_conn *conn);
/* Add the frames that are due to the batch, as far as it has room. */
void ul_tcp_flow_batch(struct tcp_conn *conn);
/* Act on a FLOW or PORTALS frame. Returns NULL, or the reason to close. */
const char *ul_tcp_flow_receive(struct tcp_conn *conn, enum tcp_frame_type type,
				const uint8_t *wire);
/* Nothing more will be read from the socket: fail the held requests and the open offers. */
void ul_tcp_flow_end(struct tcp_conn *conn, int status);

/* flow_tx.c: the sender. Spend a credit, if a short PUT to a lazy portal can leave at once. */
bool ul_tcp_take_credit(struct tcp_conn *conn, const struct ul_hdr *hdr);
/* Queue a request to a ulnet peer, or hold it until it may leave. */
void ul_tcp_flow_send(struct tcp_out *out);
/*
 * @out has left the queue with *@status. Returns false if only its OFFER was sent, so that the
 * request now awaits the receiver's decision.
 */
bool ul_tcp_flow_dequeued(struct tcp_out *out, int *status);
void ul_tcp_flow_tx_portals(struct tcp_conn *conn, const struct tcp_portals_msg *msg);
const char *ul_tcp_flow_tx_update(struct tcp_conn *conn, uint32_t index,
				  const struct tcp_flow_msg *msg);
/* Whether a request waits for room at the peer, or for its decision. */
bool ul_tcp_flow_is_waiting(const struct tcp_conn *conn);
void ul_tcp_flow_tx_end(struct tcp_conn *conn, int status);

/* flow_rx.c: the receiver. Top up the credits of portal @index, to at most @most. */
void ul_tcp_grant(struct tcp_conn *conn, uint32_t index, uint32_t most);
/* A CREDITED or OFFER frame has come. Returns NULL, or the reason to close. */
const char *ul_tcp_flow_admit(struct tcp_conn *conn, const struct tcp_frame *frame,
			      const struct ul_hdr *hdr);
/* A request needs its place in our window no longer. */
void ul_tcp_window_release(struct tcp_conn *conn);
void ul_tcp_offer_release(struct tcp_xfer *xfer);
/* The payloads of the portal's offers in @slots will not come. */
void ul_tcp_offers_cancel(struct tcp_conn *conn, uint32_t portal, uint32_t slots, int status);

#endif
