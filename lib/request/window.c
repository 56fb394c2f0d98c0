/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each client is charged for its grant, or for the slots that it holds if those are more. So a
 * client that has stopped reading, or has abandoned its calls, cannot get further slots.
 *
 * Active clients share three quarters of the slots evenly. While others' charges fill that budget,
 * a client borrows a quarter of what is left below the ceiling, so each further stalled client
 * leaves less but never nothing. The last eighth is a reserve for every client's first request.
 *
 * A client is stalled if it holds slots but has been inactive for a while, or has been deferred. It
 * loses its grant, and no longer makes the even share smaller.
 */
#include "request/window.h"

#include <stdlib.h>

#include "request/wire.h"

/* A client starts its idle time only when the last reply arrives, so allow a wide margin. */
#define INACTIVE_NS (3 * RQ_WINDOW_IDLE_NS)
#define EXPIRE_BUDGET 8

int
rq_windows_init(struct rq_windows *windows, uint32_t requests, uint32_t max_window)
{
	size_t count;

	*windows = (struct rq_windows){
		.budget = requests - requests / 4,
		.ceiling = requests - requests / 8,
		.max_window = max_window,
	};
	while (1U << windows->bucket_bits < 2 * requests)
		windows->bucket_bits++;
	count = (size_t)1 << windows->bucket_bits;
	windows->buckets = calloc(count, sizeof(struct rq_share *));
	windows->shares = malloc(count * sizeof(*windows->shares));
	if (windows->buckets == NULL || windows->shares == NULL)
		return -ENOMEM;
	ul_list_init(&windows->active);
	ul_list_init(&windows->unused);
	windows->fresh = (uint32_t)count;
	return 0;
}

void
rq_windows_fini(struct rq_windows *windows)
{
	free(windows->buckets);
	free(windows->shares);
}

static bool
is_active(const struct rq_share *share)
{
	return !ul_list_empty(&share->link);
}

static void
recharge(struct rq_windows *windows, struct rq_share *share)
{
	uint32_t charge = UL_MAX(share->held, share->granted);

	windows->charged += charge - share->charge;
	share->charge = charge;
}

static void
activate(struct rq_windows *windows, struct rq_share *share, uint64_t now)
{
	windows->clients += !is_active(share);
	share->active_at = now;
	ul_list_move(&windows->active, &share->link);
}

/* The pointer to @client's share in its bucket, or the NULL that ends that bucket. */
static struct rq_share **
place_of(const struct rq_windows *windows, uint64_t client)
{
	struct rq_share **place = &windows->buckets[ul_hash(client, windows->bucket_bits)];

	while (*place != NULL && (*place)->client != client)
		place = &(*place)->next;
	return place;
}

/* Take the client's grant away, and free its share unless it holds slots. */
static void
deactivate(struct rq_windows *windows, struct rq_share *share)
{
	windows->clients -= is_active(share);
	ul_list_remove(&share->link);
	share->granted = 0;
	recharge(windows, share);
	if (share->held == 0) {
		*place_of(windows, share->client) = share->next;
		ul_list_append(&windows->unused, &share->link);
	}
}

/* Afterwards a share is unused: shares outnumber slots, and each stalled client holds a slot. */
static void
expire(struct rq_windows *windows, uint64_t now)
{
	for (unsigned n = 0; !ul_list_empty(&windows->active); n++) {
		struct rq_share *share = UL_CONTAINER(windows->active.next, struct rq_share, link);

		if ((n >= EXPIRE_BUDGET || now - share->active_at < INACTIVE_NS) &&
		    (windows->fresh != 0 || !ul_list_empty(&windows->unused)))
			return;
		deactivate(windows, share);
	}
}

static uint32_t
fair_window(const struct rq_windows *windows, const struct rq_share *share)
{
	uint32_t others = windows->charged - share->charge;
	uint32_t room = windows->budget - UL_MIN(others, windows->budget);
	uint32_t loan = (windows->ceiling - UL_MIN(others, windows->ceiling)) / 4;
	uint32_t even = windows->budget / (windows->clients + !is_active(share));

	room = UL_MIN(UL_MAX(room, loan), windows->max_window);
	return UL_MAX(UL_MIN(even, room), 1U);
}

static struct rq_share *
find_or_add(struct rq_windows *windows, uint64_t client)
{
	struct rq_share **place = place_of(windows, client), *share = *place;

	if (share != NULL)
		return share;
	share = UL_LIST_FIRST(&windows->unused, struct rq_share, link);
	if (share != NULL)
		ul_list_remove(&share->link);
	else
		share = &windows->shares[--windows->fresh];
	*share = (struct rq_share){.client = client};
	ul_list_init(&share->link);
	*place = share;
	return share;
}

struct rq_share *
rq_window_enter(struct rq_windows *windows, uint64_t client, uint64_t now)
{
	struct rq_share *share;

	expire(windows, now);
	share = find_or_add(windows, client);
	if (share->held >= share->granted) {
		uint32_t fair = fair_window(windows, share);
		uint32_t allowed = UL_MAX(fair, share->granted);
		uint32_t unanswered = share->held - share->replying;

		/* A client can act on a reply before the service learns that the reply has left. */
		if (unanswered >= allowed || share->held >= 2 * allowed)
			return NULL;
		share->granted = UL_MAX(share->granted, unanswered + 1);
	}
	share->held++;
	recharge(windows, share);
	activate(windows, share, now);
	return share;
}

uint32_t
rq_window_open(struct rq_windows *windows, struct rq_share *share)
{
	uint32_t window = fair_window(windows, share);

	share->granted = UL_MAX(window, share->granted);
	recharge(windows, share);
	return window;
}

uint32_t
rq_window_reply(struct rq_windows *windows, struct rq_share *share, uint64_t now)
{
	uint32_t window = fair_window(windows, share);

	/* Requests in flight cannot be recalled, so a grant shrinks by at most 1 per reply. */
	share->granted = share->granted > window ? share->granted - 1 : window;
	share->replying++;
	recharge(windows, share);
	activate(windows, share, now);
	return window;
}

void
rq_window_defer(struct rq_windows *windows, struct rq_share *share)
{
	share->replying++;
	deactivate(windows, share);
}

void
rq_window_leave(struct rq_windows *windows, struct rq_share *share)
{
	share->replying--;
	share->held--;
	if (is_active(share))
		recharge(windows, share);
	else
		deactivate(windows, share);
}
