/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The clients' grants add up to no more than the budget, except that every client may have one
 * request. A quarter of the slots lie outside the budget, for that exception and for new clients.
 */
#include "request/window.h"

#include <stdlib.h>

#include "request/wire.h"

/* A client starts its idle time only when the last reply arrives, so allow a wide margin. */
#define SHARE_IDLE_NS (3 * RQ_WINDOW_IDLE_NS)
#define EXPIRE_BUDGET 8

int
rq_windows_init(struct rq_windows *windows, uint32_t requests, uint32_t max_window)
{
	size_t count;

	*windows = (struct rq_windows){.budget = requests - requests / 4, .max_window = max_window};
	while (1U << windows->bucket_bits < 2 * requests)
		windows->bucket_bits++;
	count = (size_t)1 << windows->bucket_bits;
	windows->buckets = calloc(count, sizeof(*windows->buckets));
	windows->shares = calloc(count, sizeof(*windows->shares));
	if (windows->buckets == NULL || windows->shares == NULL)
		return -ENOMEM;
	ul_list_init(&windows->idle);
	ul_list_init(&windows->unused);
	for (size_t i = 0; i < count; i++) {
		ul_list_init(&windows->buckets[i]);
		ul_list_append(&windows->unused, &windows->shares[i].link);
	}
	return 0;
}

void
rq_windows_fini(struct rq_windows *windows)
{
	free(windows->buckets);
	free(windows->shares);
}

static void
set_grant(struct rq_windows *windows, struct rq_share *share, uint32_t granted)
{
	windows->granted += granted - share->granted;
	share->granted = granted;
}

/*
 * Free the shares of long-idle clients. Shares outnumber requests, so some share is always unused
 * or idle.
 */
static void
expire_idle_shares(struct rq_windows *windows, uint64_t now)
{
	for (unsigned n = 0; n < EXPIRE_BUDGET && !ul_list_empty(&windows->idle); n++) {
		struct rq_share *share = UL_CONTAINER(windows->idle.next, struct rq_share, link);

		if (now - share->idle_since < SHARE_IDLE_NS && !ul_list_empty(&windows->unused))
			return;
		set_grant(windows, share, 0);
		windows->clients--;
		ul_list_remove(&share->bucket_link);
		ul_list_move(&windows->unused, &share->link);
	}
}

struct rq_share *
rq_window_enter(struct rq_windows *windows, uint64_t client, uint64_t now)
{
	struct ul_list *bucket = &windows->buckets[ul_hash(client, windows->bucket_bits)];
	struct rq_share *share = NULL;

	expire_idle_shares(windows, now);
	for (struct ul_list *node = bucket->next; share == NULL && node != bucket;
	     node = node->next)
		if (UL_CONTAINER(node, struct rq_share, bucket_link)->client == client)
			share = UL_CONTAINER(node, struct rq_share, bucket_link);
	if (share == NULL) {
		share = UL_CONTAINER(windows->unused.next, struct rq_share, link);
		share->client = client;
		ul_list_append(bucket, &share->bucket_link);
		windows->clients++;
		set_grant(windows, share, 1);
	}
	ul_list_remove(&share->link);
	share->held++;
	return share;
}

static uint32_t
fair_window(const struct rq_windows *windows, const struct rq_share *share)
{
	uint32_t others = windows->granted - share->granted;
	uint32_t room = others < windows->budget ? windows->budget - others : 0;
	uint32_t window = UL_MIN(windows->budget / windows->clients, windows->max_window);

	return UL_MAX(UL_MIN(window, room), 1U);
}

uint32_t
rq_window_open(struct rq_windows *windows, struct rq_share *share)
{
	uint32_t window = fair_window(windows, share);

	set_grant(windows, share, UL_MAX(window, share->granted));
	return window;
}

uint32_t
rq_window_leave(struct rq_windows *windows, struct rq_share *share, uint64_t now)
{
	uint32_t window = fair_window(windows, share);

	/* Requests in flight cannot be recalled, so a grant shrinks by at most 1 per reply. */
	set_grant(windows, share, UL_MAX(window, share->granted - 1));
	if (--share->held == 0) {
		share->idle_since = now;
		ul_list_append(&windows->idle, &share->link);
	}
	return window;
}
