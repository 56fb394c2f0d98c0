/* SPDX-License-Identifier: BSD-3-Clause */
/* How a service divides its request slots among its clients. */
#ifndef UL_REQUEST_WINDOW_H
#define UL_REQUEST_WINDOW_H

#include "util/list.h"

struct rq_share {
	struct rq_share *next; /* in its bucket */
	struct ul_list link;   /* in @active or @unused; on no list while the client is stalled */
	uint64_t client;
	uint64_t active_at; /* when a request of the client was last taken or answered */
	uint32_t held;      /* slots in use */
	uint32_t replying;  /* those of them whose reply has yet to leave */
	uint32_t granted;   /* the most unanswered requests that the client may have */
	uint32_t charge;    /* the greater of @held and @granted */
};

struct rq_windows {
	uint32_t budget;  /* the slots that active clients share evenly */
	uint32_t ceiling; /* the slots beyond this are only for clients that have none */
	uint32_t max_window;
	uint32_t clients; /* on @active */
	uint32_t charged; /* over all shares */
	unsigned bucket_bits;
	struct ul_list active; /* by active_at, the oldest first */
	struct ul_list unused;
	struct rq_share **buckets;
	struct rq_share *shares;
	uint32_t fresh; /* the first shares, which have never been used and take no memory */
};

int rq_windows_init(struct rq_windows *windows, uint32_t requests, uint32_t max_window);
void rq_windows_fini(struct rq_windows *windows);

/*
 * Count a new request of @client, or return NULL if the client has its share already. The caller
 * holds at most as many requests as it gave to rq_windows_init().
 */
struct rq_share *rq_window_enter(struct rq_windows *windows, uint64_t client, uint64_t now);

/* Raise the grant of a client whose window is 1. Returns the window to announce. */
uint32_t rq_window_open(struct rq_windows *windows, struct rq_share *share);

/* A request is being answered. Returns the window that goes with the reply. */
uint32_t rq_window_reply(struct rq_windows *windows, struct rq_share *share, uint64_t now);

/* In place of rq_window_reply(): a request is being deferred. */
void rq_window_defer(struct rq_windows *windows, struct rq_share *share);

/* The reply has left, and its slot is free. */
void rq_window_leave(struct rq_windows *windows, struct rq_share *share);

#endif
