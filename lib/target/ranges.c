/* SPDX-License-Identifier: BSD-3-Clause */
/* The changes to one volume that are under way on all cores, and the fence against old sessions. */
#include "target/ranges.h"

static bool
is_change(const struct tg_range *range)
{
	return range->kind <= TG_RANGE_REWRITE;
}

static bool
blocks(const struct tg_range *earlier, const struct tg_range *later)
{
	if (earlier->start >= later->end || later->start >= earlier->end || !is_change(earlier))
		return false;
	switch (later->kind) {
	case TG_RANGE_READ:
		return earlier->token < later->birth;
	case TG_RANGE_REOPEN:
		return earlier->client == later->client;
	default:
		return earlier->kind == TG_RANGE_REWRITE || later->kind == TG_RANGE_REWRITE ||
		       earlier->client != later->client;
	}
}

bool
tg_range_is_fenced(const struct tg_ranges *ranges, const struct tg_range *change)
{
	if (UL_LIKELY(change->token >= ranges->newest))
		return false;
	for (unsigned i = 0; i < UL_MIN(ranges->noted, TG_FENCE_NOTES); i++)
		if (ranges->notes[i].birth > change->token &&
		    ranges->notes[i].start < change->end && change->start < ranges->notes[i].end)
			return true;
	return change->token < ranges->fence;
}

static void
note_use(struct tg_ranges *ranges, const struct tg_range *range)
{
	unsigned i = ranges->noted++ % TG_FENCE_NOTES;

	ranges->fence = UL_MAX(ranges->fence, ranges->notes[i].birth);
	ranges->newest = UL_MAX(ranges->newest, range->birth);
	ranges->notes[i].start = range->start;
	ranges->notes[i].end = range->end;
	ranges->notes[i].birth = range->birth;
}

bool
tg_range_lock(struct tg_ranges *ranges, struct tg_range *range)
{
	uint64_t settled;

	if (range->birth > ranges->fence && range->kind != TG_RANGE_REOPEN)
		note_use(ranges, range);
	settled = ranges->fence;
	range->blockers = 0;
	UL_LIST_FOREACH(node, &ranges->list) {
		const struct tg_range *earlier = UL_CONTAINER(node, struct tg_range, link);

		range->blockers += blocks(earlier, range);
		if (is_change(earlier))
			settled = UL_MIN(settled, earlier->token);
	}
	if (is_change(range))
		settled = UL_MIN(settled, range->token);
	if (settled > atomic_load_explicit(&ranges->settled, memory_order_relaxed))
		atomic_store_explicit(&ranges->settled, settled, memory_order_release);
	ranges->waiting += range->blockers != 0;
	if (range->blockers != 0 || is_change(range))
		ul_list_append(&ranges->list, &range->link);
	return range->blockers == 0;
}

void
tg_range_unlock(struct tg_ranges *ranges, struct tg_range *range,
		void (*granted)(struct tg_range *range))
{
	for (struct ul_list *node = range->link.next, *next;
	     node != &ranges->list && ranges->waiting != 0; node = next) {
		struct tg_range *later = UL_CONTAINER(node, struct tg_range, link);

		next = node->next;
		if (!blocks(range, later) || --later->blockers != 0)
			continue;
		ranges->waiting--;
		if (!is_change(later))
			ul_list_remove(&later->link);
		granted(later);
	}
	ul_list_remove(&range->link);
}
