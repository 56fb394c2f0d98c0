/* SPDX-License-Identifier: BSD-3-Clause */
/* How a service divides its request slots among the clients that have called recently. */
#ifndef UL_REQUEST_WINDOW_H
#define UL_REQUEST_WINDOW_H

#include <ulnet/nid.h>

#include "util/list.h"

struct rq_share {
	struct ul_list bucket_link;
	struct ul_list link; /* in @idle or @unused; on no list while @held > 0 */
	uint64_t client;
	uint64_t idle_since;
	uint32_t held;    /* requests that have yet to be answered */
	uint32_t granted; /* the most requests that the client may have in flight */
};

struct rq_windows {
	uint32_t budget, max_window;
	uint32_t clients, granted; /* over all shares in use */
	unsigned bucket_bits;
	struct ul_list idle; /* the longest idle first */
	struct ul_list unused;
	struct ul_list *buckets;
	struct rq_share *shares;
};

int rq_windows_init(struct rq_windows *windows, uint32_t requests, uint32_t max_window);
void rq_windows_fini(struct rq_windows *windows);

/*
 * Count a new request of @client. The caller holds at most as many requests as it gave to
 * rq_windows_init().
 */
struct rq_share *rq_window_enter(struct rq_windows *windows, uint64_t client, uint64_t now);

/* Raise the grant of a client whose window is 1. Returns the window to announce. */
uint32_t rq_window_open(struct rq_windows *windows, struct rq_share *share);

/* A request is being answered. Returns the window that goes with the reply. */
uint32_t rq_window_leave(struct rq_windows *windows, struct rq_share *share, uint64_t now);

#endif
