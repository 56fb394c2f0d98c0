/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The seam between LNet and a link, which carries a header and its payload to a NID.
 *
 * LNet hands a link only requests (struct ul_tx). Answers are made by the link itself from the
 * message they answer (struct ul_rx), and leave by the connection it came on.
 *
 * Only ul_lnet_receive() and ul_lnet_defer() can run an application's callback, which may call the
 * link's send; the first may also call its violated. No other call here comes back into the link
 * before it returns.
 */
#ifndef UL_LINK_LINK_H
#define UL_LINK_LINK_H

#include "link/header.h"
#include "link/ni.h"
#include "mem/buf.h"

/* How long an aborted transfer may take to end by itself before its connection is closed. */
#define UL_ABORT_GRACE_MS 400

/* For a GET, LNet uses no more than this of a message's room. */
#define UL_GET_ROOM 512

/* A PUT or GET on its way out. */
struct ul_tx {
	/* The link's. It may stay on a list after ul_tx_done(): LNet takes it off at the end. */
	struct ul_list link;
	void *carrier;

	uint64_t nid;
	struct ul_hdr hdr;
	uint32_t flags; /* enum ulnet_op_flag */
	const struct ulnet_buf *buf;
	struct ul_pi_fault fault;
};

/* The link has let go of the buffer of a request that it had queued. */
void ul_tx_done(struct ul_tx *tx, int status);

/*
 * The link has the answer itself, or knows that none will come. Ignored if LNet has had one.
 * Before or after ul_tx_done().
 */
void ul_tx_answered(struct ul_tx *tx, int status, uint32_t length);

enum ul_verdict {
	UL_RX_DONE,  /* LNet has finished with it; send an ACK if rx->ack says so */
	UL_RX_MOVE,  /* fill, or for a GET send, the range that rx names; then ul_lnet_moved() */
	UL_RX_LATER, /* make the payload last, then ul_lnet_defer() */
};

/* A message on its way in. Between ul_lnet_defer() or ul_lnet_moved() and resume it is LNet's. */
struct ul_rx {
	/* Set by the link. */
	struct ul_hdr hdr; /* has passed ul_hdr_check() */
	uint64_t from;
	const void *payload; /* NULL if it has yet to be moved */
	void *room;          /* ULNET_MAX_LENT spare bytes, for LNet while there is no payload */
	struct ul_ni_core *ni_core;

	/* Set by LNet with its verdict. The link may change status and fault while it moves. */
	bool matched;
	bool ack;
	int status;
	uint32_t offset, length;
	const struct ulnet_buf *buf;
	struct ul_pi_fault fault;

	bool resent; /* set by a link that refuses or evicts it: the peer will send it again, so it
			is no drop */

	/* LNet's own. */
	struct ul_md *md; /* what it matched, while the data moves */
	struct ulnet_core *owner;
	struct ul_list link; /* on that md's list, or waiting on a lazy portal */
	struct ul_call call, abort;
	struct ul_timer timer;
	struct ulnet_buf room_buf;
	uint64_t parked_at; /* when it began to wait on a lazy portal; 0 once it has ended */
	enum ul_verdict verdict;
	uint32_t epoch;
	int abort_status;
	bool lazy, listed, parked, evicted;
};

enum ul_verdict ul_lnet_receive(struct ul_rx *rx);

/* Both lead to one call of the link's resume; after ul_lnet_moved() its verdict is UL_RX_DONE. */
void ul_lnet_defer(struct ul_rx *rx);
void ul_lnet_moved(struct ul_rx *rx, int status);

/*
 * Do not let a deferred message wait for a buffer any longer. Only for a PUT whose sender learns of
 * it, or when runtime->stopping. One that has arrived whole outlasts its connection, and the
 * detaching of its core.
 */
void ul_lnet_evict(struct ul_rx *rx);

/* The portals, a bit each, on which a PUT like this one could wait. */
uint64_t ul_lnet_lazy_portals(const struct ul_rx *rx);

struct ul_link {
	size_t ni_size;      /* of ni->link_state */
	size_t ni_core_size; /* of a structure that begins with struct ul_ni_core */

	/* Set-up, while no core is polled. The fini is called even after a failed init. */
	int (*init_ni_core)(struct ul_ni_core *ni_core);
	void (*fini_ni_core)(struct ul_ni_core *ni_core);
	/* Claim ni->nid, or with @toward a NID that reaches it. Sets the error text. Optional. */
	int (*open)(struct ulnet_net *ni, bool toward);

	/* Control lane. control and stop are optional. */
	void (*start)(struct ulnet_net *ni);
	unsigned (*control)(struct ulnet_net *ni);
	void (*describe)(struct ulnet_net *ni, struct ulnet_net_info *info);
	bool (*stop)(struct ulnet_net *ni); /* repeated until it returns true */

	/* Data core. A link that has nothing to poll leaves poller empty. */
	struct ul_poller_ops poller;
	/* Repeated while core->closing: close in order, or with @force at once. True when done. */
	bool (*close_ni_core)(struct ul_ni_core *ni_core, bool force);

	/* True if it has left and its buffer is free; otherwise ul_tx_done() follows. */
	bool (*send)(struct ul_ni_core *ni_core, struct ul_tx *tx);
	/* Optional. Send a PUT with a plain buffer and no ACK, if it can leave at once. */
	bool (*put_now)(struct ul_ni_core *ni_core, uint64_t nid, const struct ulnet_op *args);
	/* Bring about ul_tx_done(), or ul_lnet_moved() if it is still due, within a second. */
	void (*abort_tx)(struct ul_ni_core *ni_core, struct ul_tx *tx, int status);
	void (*abort_rx)(struct ul_rx *rx, int status);
	/* Optional. An operation has timed out while its tx, still on a list, awaited @nid's
	 * answer. */
	void (*overdue)(struct ul_ni_core *ni_core, uint64_t nid);
	/*
	 * Whether a deferred PUT may wait on a lazy portal. Not asked again after a yes. A limit is
	 * a reason to hold the sender back (see share.h), and for a no only if the sender is told.
	 */
	bool (*park)(struct ul_rx *rx);
	void (*resume)(struct ul_rx *rx, enum ul_verdict verdict);
	/*
	 * No correct peer sends this message: close its connection, log "it sent @what" and count
	 * it. The verdict UL_RX_DONE follows. Optional.
	 */
	void (*violated)(struct ul_rx *rx, const char *what);
};

extern const struct ul_link ul_loopback_link;
extern const struct ul_link ul_o2ib_link;
extern const struct ul_link ul_tcp_link;

#endif
