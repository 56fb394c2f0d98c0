/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending an operation again on another path: the initiator's side. Thread: the data core. */
#ifndef UL_LNET_RESEND_H
#define UL_LNET_RESEND_H

#include "link/number.h"
#include "lnet/path.h"

/*
 * A request is resent only this soon after it first left, and its target remembers it for
 * much longer. A target keeps a buffer for UL_HOLD_MS, for a request that may be resent.
 */
#define UL_RESEND_WINDOW_MS 150000U
#define UL_REMEMBER_MS 300000U
#define UL_HOLD_MS 10000U

/* An operation's state. It is valid while tx.movable is set. */
struct ul_resend {
	struct ul_timer delay;
	uint64_t began;
	uint64_t peer;        /* the primary NID, which outlasts the peer's loss of any interface */
	uint64_t incarnation; /* the peer's, as of the latest attempt; 0 if unknown */
	enum ul_number_kind kind;
	int first_failure;
	int stopped;      /* not 0 once the operation must end: its status, unless it has one */
	uint16_t attempt; /* how many attempts may have reached the peer, before this one */
	uint16_t losses;  /* how many of those were lost with their connection */
	uint8_t misses;   /* attempts in a row that found no connection */
	uint8_t paths;    /* the most that the peer has had at any of its failures */
	uint8_t waits;    /* delays so far */
	bool repeatable;  /* the peer would not act on this attempt a second time */
	bool handed_over; /* a channel has had this attempt */
	bool held;        /* this attempt has been put off until the peer knows its interface */
	bool was_resent;
	bool left_dial; /* since it last left, an attempt has given up waiting for a dial */
	bool timed_out; /* an attempt that had left got no answer */
};

/* A core's state. */
struct ul_resend_core {
	uint64_t sender;      /* see link/number.h; 0 until the first numbered request */
	uint64_t next_handle; /* as in struct ul_lnet_core, but with even serial numbers */
	bool has_watched;     /* ulnet_watch() has been called */
	/* The latest path that was reported as failed, and when. */
	const struct ul_ni_core *blamed_ni_core;
	uint64_t blamed_hop, blamed_at;
};

/* Whether a path has failed with @status, and not the operation or one of its buffers. */
bool ul_is_path_failure(int status);

/*
 * Send the new @op, which has one of several paths to the primary NID @peer. Its handle then
 * changes. Returns false, having done nothing, if resends are off.
 */
bool ul_resend_begin(struct ul_op *op, uint64_t peer);

/* A movable operation has ended, and the links have let go of it. Returns true if it goes on. */
bool ul_resend_continue(struct ul_op *op);

/* The path for the receipt that the target of the ended @op awaits. Returns false if none is due.
 */
bool ul_resend_receipt_path(struct ul_op *op, struct ul_path *path);
/* Turn @op, whose event has been filled in, into that receipt. */
void ul_resend_send_receipt(struct ul_op *op, const struct ul_path *path, bool had_data);

/*
 * A way to the peer of @watch has been lost: @channel, or if that is NULL the watch's interface.
 * End the watch with @status, unless the peer answers on another path.
 */
void ul_resend_watch_lost(struct ul_op *watch, const struct ul_channel *channel, int status);
/* Do that for the watches that are on other paths to the peer of @channel. */
void ul_resend_channel_lost(struct ul_channel *channel);

#endif
