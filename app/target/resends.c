/* SPDX-License-Identifier: BSD-3-Clause */
/* Telling a resent change from a new change, and finding what others wrote in between. */
#include "resends.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#define SETS 65536U
#define WAYS 4U
#define SETS_IN_GROUP 64U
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

struct entry {
	uint64_t client, serial;
	uint64_t offset;
	uint64_t position; /* the length of the log when the change began */
	uint32_t length;
	uint16_t state;
	uint16_t runs; /* restarts of the target since then */
};

struct write {
	uint64_t client;
	uint64_t start, end;
	int64_t submitted_ns;
};

struct saved {
	uint64_t storage;
	struct entry entries[];
};

/* Most of this is never touched, and so takes no memory. */
struct resends {
	pthread_mutex_t lock;
	atomic_bool shared;
	uint64_t logged; /* writes, so far */
	uint64_t first_client;
	bool group_used[SETS / SETS_IN_GROUP];
	struct entry sets[SETS][WAYS];
	struct write log[RESENDS_LOG_SIZE];
};

void
attempt_init(struct attempt *attempt, const struct vol_io *io, uint64_t now)
{
	int64_t age = (int64_t)MIN(le64toh(io->age_ns), (uint64_t)INT64_MAX);

	*attempt = (struct attempt){
		.client = le64toh(io->client),
		.serial = le64toh(io->serial),
		.offset = le64toh(io->offset),
		.end = le64toh(io->offset) + le32toh(io->length),
		.resent = age != 0,
		.submitted_ns = (int64_t)now - (age - age / CLOCK_MARGIN),
		.position = NEVER_BEGUN,
	};
}

struct resends *
resends_create(void)
{
	struct resends *resends = mmap(NULL, sizeof(*resends), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (resends == MAP_FAILED)
		return NULL;
	pthread_mutex_init(&resends->lock, NULL);
	return resends;
}

void
resends_destroy(struct resends *resends)
{
	munmap(resends, sizeof(*resends));
}

bool
resends_are_shared(const struct resends *resends)
{
	return atomic_load_explicit(&resends->shared, memory_order_relaxed);
}

/* The entry for the client's slot; failing that a free entry, or else the oldest in the set. */
static struct entry *
find_entry(struct resends *resends, uint64_t client, uint64_t serial)
{
	uint64_t slot = serial % VOL_SLOTS, index = (client + slot) % SETS;
	struct entry *set = resends->sets[index], *oldest = set;

	resends->group_used[index / SETS_IN_GROUP] = true;
	for (struct entry *entry = set; entry != set + WAYS; entry++) {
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
is_entry_of(const struct entry *entry, const struct attempt *attempt)
{
	return entry->state != ENTRY_FREE && entry->client == attempt->client &&
	       entry->serial == attempt->serial;
}

int
attempt_begin(struct resends *resends, struct attempt *attempt)
{
	struct entry *entry;
	int rc = 0;

	pthread_mutex_lock(&resends->lock);
	entry = find_entry(resends, attempt->client, attempt->serial);
	if (attempt->resent && is_entry_of(entry, attempt)) {
		attempt->position = entry->position;
		if (entry->state != ENTRY_BEGUN)
			rc = entry->state == ENTRY_DONE ? -EALREADY : -EIO;
	} else {
		/* A kill between these lines must not leave the new change marked as done. */
		entry->state = ENTRY_BEGUN;
		atomic_signal_fence(memory_order_seq_cst);
		*entry = (struct entry){
			.client = attempt->client,
			.serial = attempt->serial,
			.offset = attempt->offset,
			.position = resends->logged,
			.length = (uint32_t)(attempt->end - attempt->offset),
			.state = ENTRY_BEGUN,
		};
	}
	pthread_mutex_unlock(&resends->lock);
	return rc;
}

/* One pass over the log. Returns true if *start has moved, so that another pass is needed. */
static bool
narrow_once(const struct resends *resends, const struct attempt *attempt, uint64_t from,
	    uint64_t *start, uint64_t *end)
{
	uint64_t first = *start, stop = *end;

	for (uint64_t i = from; i < resends->logged && *start < *end; i++) {
		const struct write *write = &resends->log[i % RESENDS_LOG_SIZE];

		if (write->end <= *start || write->start >= *end ||
		    write->client == attempt->client ||
		    (attempt->position == NEVER_BEGUN &&
		     write->submitted_ns <= attempt->submitted_ns))
			continue;
		if (write->start <= *start)
			*start = MIN(write->end, *end);
		else
			stop = MIN(stop, write->start);
	}
	if (*start == first)
		*end = stop;
	return *start != first;
}

/*
 * A log that has wrapped is an error only if an earlier attempt at the change began: otherwise the
 * change cannot be applied twice.
 */
static int
narrow(const struct resends *resends, const struct attempt *attempt, uint64_t *start, uint64_t *end)
{
	uint64_t oldest = resends->logged - MIN(resends->logged, RESENDS_LOG_SIZE);
	uint64_t from = attempt->position == NEVER_BEGUN ? oldest : attempt->position;

	if (resends->logged == 0 || (!resends->shared && resends->first_client == attempt->client))
		return 0;
	if (from < oldest)
		return -EIO;
	while (narrow_once(resends, attempt, from, start, end))
		;
	return 0;
}

int
attempt_narrow(struct resends *resends, const struct attempt *attempt, uint64_t *start,
	       uint64_t *end)
{
	int rc;

	if (!attempt->resent)
		return 0;
	pthread_mutex_lock(&resends->lock);
	rc = narrow(resends, attempt, start, end);
	pthread_mutex_unlock(&resends->lock);
	return rc;
}

void
attempt_wrote(struct resends *resends, const struct attempt *attempt, uint64_t start, uint64_t end)
{
	pthread_mutex_lock(&resends->lock);
	if (resends->logged == 0)
		resends->first_client = attempt->client;
	else if (attempt->client != resends->first_client)
		atomic_store_explicit(&resends->shared, true, memory_order_relaxed);
	resends->log[resends->logged++ % RESENDS_LOG_SIZE] =
		(struct write){attempt->client, start, end, attempt->submitted_ns};
	pthread_mutex_unlock(&resends->lock);
}

void
attempt_done(struct resends *resends, const struct attempt *attempt)
{
	struct entry *entry;

	pthread_mutex_lock(&resends->lock);
	entry = find_entry(resends, attempt->client, attempt->serial);
	if (is_entry_of(entry, attempt))
		entry->state = ENTRY_DONE;
	pthread_mutex_unlock(&resends->lock);
}

/* The log is not saved, so record in the entry whether another client overwrote the change. */
static struct entry
entry_for_next_run(const struct resends *resends, struct entry entry)
{
	struct attempt attempt = {.client = entry.client, .position = entry.position};
	uint64_t start = entry.offset, end = start + entry.length;

	if (entry.state == ENTRY_BEGUN &&
	    (narrow(resends, &attempt, &start, &end) != 0 || end - start != entry.length))
		entry.state = ENTRY_OVERWRITTEN;
	entry.position = 0;
	entry.runs++;
	return entry;
}

/* Copy the entries worth saving, and return their number. With a NULL @entries, only count. */
static size_t
copy_entries(const struct resends *resends, struct entry *entries)
{
	size_t count = 0;

	for (unsigned group = 0; group < SETS / SETS_IN_GROUP; group++) {
		for (unsigned i = 0; resends->group_used[group] && i < SETS_IN_GROUP * WAYS; i++) {
			const struct entry *entry =
				&resends->sets[group * SETS_IN_GROUP + i / WAYS][i % WAYS];

			if (entry->state == ENTRY_FREE || entry->runs >= MAX_RUNS)
				continue;
			if (entries != NULL)
				entries[count] = entry_for_next_run(resends, *entry);
			count++;
		}
	}
	return count;
}

void *
resends_save(const struct resends *resends, uint64_t storage, size_t *size)
{
	size_t count = copy_entries(resends, NULL);
	struct saved *saved;

	*size = sizeof(*saved) + count * sizeof(saved->entries[0]);
	saved = count != 0 ? malloc(*size) : NULL;
	if (saved != NULL) {
		saved->storage = storage;
		copy_entries(resends, saved->entries);
	}
	return saved;
}

void *
resends_save_live(struct resends *resends, uint64_t storage, size_t *size)
{
	void *saved;

	pthread_mutex_lock(&resends->lock);
	saved = resends_save(resends, storage, size);
	pthread_mutex_unlock(&resends->lock);
	return saved;
}

void
resends_load(struct resends *resends, uint64_t storage, const void *saved, size_t size)
{
	const struct saved *table = saved;

	if (size < sizeof(*table) || table->storage != storage)
		return;
	for (size_t i = 0; i < (size - sizeof(*table)) / sizeof(table->entries[0]); i++) {
		const struct entry *entry = &table->entries[i];

		if (entry->state != ENTRY_FREE)
			*find_entry(resends, entry->client, entry->serial) = *entry;
	}
}
