/* SPDX-License-Identifier: BSD-3-Clause */
/* The changes to one store that are under way, on all cores. */
#include "ranges.h"

void
ranges_init(struct ranges *ranges)
{
	pthread_mutex_init(&ranges->lock, NULL);
	TAILQ_INIT(&ranges->list);
	ranges->waiting = 0;
}

static bool
conflict(const struct range *a, const struct range *b)
{
	return a->start < b->end && b->start < a->end &&
	       (a->rewrites || b->rewrites || a->client != b->client);
}

bool
range_lock(struct ranges *ranges, struct range *range)
{
	const struct range *earlier;
	unsigned blockers = 0;

	pthread_mutex_lock(&ranges->lock);
	for (earlier = TAILQ_FIRST(&ranges->list); earlier != NULL;
	     earlier = TAILQ_NEXT(earlier, link))
		blockers += conflict(earlier, range);
	range->blockers = blockers;
	ranges->waiting += blockers != 0;
	TAILQ_INSERT_TAIL(&ranges->list, range, link);
	pthread_mutex_unlock(&ranges->lock);
	return blockers == 0;
}

void
range_unlock(struct ranges *ranges, struct range *range)
{
	pthread_mutex_lock(&ranges->lock);
	for (struct range *later = TAILQ_NEXT(range, link); later != NULL && ranges->waiting != 0;
	     later = TAILQ_NEXT(later, link)) {
		if (conflict(range, later) && --later->blockers == 0) {
			ranges->waiting--;
			disk_post(later->disk, later->op);
		}
	}
	TAILQ_REMOVE(&ranges->list, range, link);
	pthread_mutex_unlock(&ranges->lock);
}
