/* SPDX-License-Identifier: BSD-3-Clause */
/* Telling a resent change from a new change, and finding what others wrote in between. */
#include "target/resends.h"

#define MAX_RUNS 64      /* an entry is dropped after this many restarts */
#define CLOCK_MARGIN 200 /* a client's clock may gain one part in this many */
#define NEVER_BEGUN UINT64_MAX

enum entry_state {
	ENTRY_FREE,
	ENTRY_BEGUN,
	ENTRY_DONE,
	/* Begun in an earlier run, in which another client then wrote to the same bytes. */
	ENTRY_OVERWRITTEN,
};

void
tg_attempt_init(struct tg_attempt *attempt, const struct vol_io *io, uint64_t now)
{
	int64_t age = (int64_t)UL_MIN(le64toh(io->age_ns), (uint64_t)INT64_MAX);

	*attempt = (struct tg_attempt){
		.client = le64toh(io->client),
		.serial = le64toh(io->serial),
		.offset = le64toh(io->offset),
		.end = le64toh(io->offset) + le32toh(io->length),
		.resent = age != 0,
		.submitted_ns = (int64_t)now - (age - age / CLOCK_MARGIN),
		.position = NEVER_BEGUN,
	};
}

/* The entry for the client's slot; failing that a free entry, or else the oldest in the set. */
static struct tg_entry *
find_entry(struct tg_resends *resends, uint64_t client, uint64_t serial)
{
	uint64_t slot = serial % VOL_SLOTS, index = (client + slot) % TG_SETS;
	struct tg_entry *set = resends->sets[index], *oldest = set;

	resends->group_used[index / TG_SETS_IN_GROUP] = true;
	for (struct tg_entry *entry = set; entry != set + TG_WAYS; entry++) {
		/* A set fills from its start, and no entry becomes free again. */
		if (entry->state == ENTRY_FREE ||
		    (entry->client == client && entry->serial % VOL_SLOTS == slot))
			return entry;
		if (entry->runs > oldest->runs ||
		    (entry->runs == oldest->runs && entry->position < oldest->position))
			oldest = entry;
	}
	return oldest;
}

static bool
is_entry_of(const struct tg_entry *entry, const struct tg_attempt *attempt)
{
	return entry->state != ENTRY_FREE && entry->client == attempt->client &&
	       entry->serial == attempt->serial;
}

int
tg_attempt_begin(struct tg_resends *resends, struct tg_attempt *attempt)
{
	struct tg_entry *entry;
	int rc = 0;

	entry = find_entry(resends, attempt->client, attempt->serial);
	if (attempt->resent && is_entry_of(entry, attempt)) {
		attempt->position = entry->position;
		if (entry->state != ENTRY_BEGUN)
			rc = entry->state == ENTRY_DONE ? -EALREADY : -EIO;
	} else {
		/* A kill between these lines must not leave the new change marked as done. */
		entry->state = ENTRY_BEGUN;
		atomic_signal_fence(memory_order_seq_cst);
		*entry = (struct tg_entry){
			.client = attempt->client,
			.serial = attempt->serial,
			.offset = attempt->offset,
			.position = resends->logged,
			.length = (uint32_t)(attempt->end - attempt->offset),
			.state = ENTRY_BEGUN,
		};
	}
	return rc;
}

/* One pass over the log. Returns true if *start has moved, so that another pass is needed. */
static bool
narrow_once(const struct tg_resends *resends, const struct tg_attempt *attempt, uint64_t from,
	    uint64_t *start, uint64_t *end)
{
	uint64_t first = *start, stop = *end;

	for (uint64_t i = from; i < resends->logged && *start < *end; i++) {
		const struct tg_write *write = &resends->log[i % TG_LOG_SIZE];

		if (write->end <= *start || write->start >= *end ||
		    write->client == attempt->client ||
		    (attempt->position == NEVER_BEGUN &&
		     write->submitted_ns <= attempt->submitted_ns))
			continue;
		if (write->start <= *start)
			*start = UL_MIN(write->end, *end);
		else
			stop = UL_MIN(stop, write->start);
	}
	if (*start == first)
		*end = stop;
	return *start != first;
}

/* The first place in the log, from @low on, where a write may be later than @submitted_ns. */
static uint64_t
first_after(const struct tg_resends *resends, uint64_t low, int64_t submitted_ns)
{
	for (uint64_t high = resends->logged; low < high;) {
		uint64_t middle = low + (high - low) / 2;

		if (resends->log[middle % TG_LOG_SIZE].latest_ns <= submitted_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * A log that has wrapped is an error only if an earlier attempt at the change began: otherwise the
 * change cannot be applied twice.
 */
int
tg_attempt_narrow(const struct tg_resends *resends, const struct tg_attempt *attempt,
		  uint64_t *start, uint64_t *end)
{
	uint64_t oldest = resends->logged - UL_MIN(resends->logged, TG_LOG_SIZE);
	uint64_t from = attempt->position == NEVER_BEGUN
				? first_after(resends, oldest, attempt->submitted_ns)
				: attempt->position;

	if (resends->logged == 0 || (!resends->shared && resends->first_client == attempt->client))
		return 0;
	if (from < oldest)
		return -EIO;
	while (narrow_once(resends, attempt, from, start, end))
		;
	return 0;
}

void
tg_attempt_wrote(struct tg_resends *resends, const struct tg_attempt *attempt, uint64_t start,
		 uint64_t end)
{
	if (resends->logged == 0)
		resends->first_client = attempt->client;
	else if (attempt->client != resends->first_client)
		atomic_store_explicit(&resends->shared, true, memory_order_relaxed);
	resends->latest_ns = UL_MAX(resends->latest_ns, attempt->submitted_ns);
	resends->log[resends->logged++ % TG_LOG_SIZE] = (struct tg_write){
		attempt->client, start, end, attempt->submitted_ns, resends->latest_ns};
}

void
tg_attempt_done(struct tg_resends *resends, const struct tg_attempt *attempt)
{
	struct tg_entry *entry;

	entry = find_entry(resends, attempt->client, attempt->serial);
	if (is_entry_of(entry, attempt))
		entry->state = ENTRY_DONE;
}

/* The log is not saved, so record in the entry whether another client overwrote the change. */
static struct tg_entry
entry_for_next_run(const struct tg_resends *resends, struct tg_entry entry)
{
	struct tg_attempt attempt = {.client = entry.client, .position = entry.position};
	uint64_t start = entry.offset, end = start + entry.length;

	if (entry.state == ENTRY_BEGUN &&
	    (tg_attempt_narrow(resends, &attempt, &start, &end) != 0 ||
	     end - start != entry.length))
		entry.state = ENTRY_OVERWRITTEN;
	entry.position = 0;
	entry.runs++;
	return entry;
}

size_t
tg_resends_save(const struct tg_resends *resends, struct tg_entry *entries)
{
	size_t count = 0;

	for (unsigned group = 0; group < TG_SETS / TG_SETS_IN_GROUP; group++) {
		for (unsigned i = 0; resends->group_used[group] && i < TG_SETS_IN_GROUP * TG_WAYS;
		     i++) {
			const struct tg_entry *entry =
				&resends->sets[group * TG_SETS_IN_GROUP + i / TG_WAYS][i % TG_WAYS];

			if (entry->state == ENTRY_FREE || entry->runs >= MAX_RUNS)
				continue;
			if (entries != NULL)
				entries[count] = entry_for_next_run(resends, *entry);
			count++;
		}
	}
	return count;
}

void
tg_resends_load(struct tg_resends *resends, const struct tg_entry *entries, size_t count)
{
	for (const struct tg_entry *entry = entries; entry != entries + count; entry++)
		if (entry->state != ENTRY_FREE)
			*find_entry(resends, entry->client, entry->serial) = *entry;
}
