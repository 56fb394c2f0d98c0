/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flushes, and keeping the store's record true: the record is dirty whenever an acknowledged change
 * is not covered by a sync. Until the record has been written as dirty, each change gets its own
 * sync.
 *
 * A change increments store->changes, and then reads the record's state. A core that cleans the
 * record sets the state, and then reads store->changes. Both are sequentially consistent, so at
 * least one side sees the other's write.
 */
#include <errno.h>
#include <string.h>

#include "common/program.h"
#include "job.h"

#define CLEAN_PERIOD_MS 500 /* a record is cleaned after one whole period without a change */

static void
start_clean_timer(struct target_core *tcore)
{
	if (!tcore->cleaning)
		ulnet_timer_start(tcore->clean_timer, CLEAN_PERIOD_MS);
	tcore->cleaning = true;
}

static void
on_record_written(struct disk_op *op, int result)
{
	struct record_op *write = (struct record_op *)op;
	struct store *store = op->store;

	write->tcore->record_writes--;
	/* A change arrived before the clean record was written, so the record is still dirty. */
	if (result == -EAGAIN && !write->record.dirty) {
		start_clean_timer(write->tcore);
		store->record_state = RECORD_DIRTY;
		return;
	}
	if (result != 0)
		app_log(ULNET_LOG_INFO,
			"volume %s: its record cannot be written (%s), so each write gets a sync",
			store->name, strerror(-result));
	store->record_state = result == 0 && write->record.dirty ? RECORD_DIRTY : RECORD_CLEAN;
}

static bool
claim_record(struct store *store, enum record_state from)
{
	return atomic_compare_exchange_strong(&store->record_state, &(int){(int)from},
					      RECORD_WRITING);
}

static void
write_record(struct target_core *tcore, struct store *store, bool dirty)
{
	struct record_op *write = &store->record_op;

	write->tcore = tcore;
	write->record = store->record;
	write->record.dirty = dirty;
	write->disk = (struct disk_op){
		.kind = DISK_RECORD,
		.store = store,
		.buf = &write->record,
		.done = on_record_written,
	};
	tcore->record_writes++;
	disk_start(tcore->disk, &write->disk);
}

void
sync_clean_records(void *arg)
{
	struct target_core *tcore = arg;

	tcore->cleaning = false;
	for (unsigned i = 0; i < tcore->target->store_count && !tcore->stopping; i++) {
		struct store *store = &tcore->target->stores[i];
		uint64_t changes = store->changes;
		int state = store->record_state;

		if (state == RECORD_NONE || state == RECORD_CLEAN || !store_is_synced(store))
			continue;
		if (changes != tcore->stores[i].changes_seen ||
		    !claim_record(store, RECORD_DIRTY)) {
			start_clean_timer(tcore);
		} else if (store_is_synced(store)) {
			write_record(tcore, store, false);
		} else {
			store->record_state = RECORD_DIRTY;
		}
		tcore->stores[i].changes_seen = changes;
	}
}

static void on_synced(struct disk_op *op, int result);

static void
start_sync(struct core_store *own)
{
	struct job *job = TAILQ_FIRST(&own->to_sync);

	if (job == NULL || !TAILQ_EMPTY(&own->syncing))
		return;
	TAILQ_CONCAT(&own->syncing, &own->to_sync, link);
	own->sync_covers = job->store->changes;
	job->disk = (struct disk_op){
		.kind = DISK_SYNC,
		.fd = job->store->sync_fds[job->tcore->index],
		.store = job->store,
		.done = on_synced,
	};
	disk_start(job->tcore->disk, &job->disk);
}

static void
on_checked(struct disk_op *op, int result)
{
	struct job *job = job_of(op);
	struct core_store *own = core_store_of(job);
	struct store *store = job->store;
	uint64_t synced = store->synced;
	int status;

	store_fail(store, (enum store_fault)result);
	status = store_status(store) != 0 ? store_status(store) : store->sync_error;
	while (status == 0 && synced < own->sync_covers &&
	       !atomic_compare_exchange_weak(&store->synced, &synced, own->sync_covers))
		;
	if (status == 0 && store->record_state != RECORD_NONE)
		start_clean_timer(job->tcore);
	while ((job = TAILQ_FIRST(&own->syncing)) != NULL) {
		TAILQ_REMOVE(&own->syncing, job, link);
		job_reply(job, status);
	}
	start_sync(own);
}

/* Check the file after the sync: data in a replaced or truncated file is not durable. */
static void
on_synced(struct disk_op *op, int result)
{
	struct job *job = job_of(op);

	if (result < 0) {
		atomic_compare_exchange_strong(&job->store->sync_error, &(int){0},
					       file_status(result));
		job_log(job, "a sync failed, as all will until a restart", result);
	}
	job_start_op(job, DISK_CHECK, 0, 0, on_checked);
}

void
sync_and_reply(struct job *job)
{
	TAILQ_INSERT_TAIL(&core_store_of(job)->to_sync, job, link);
	start_sync(core_store_of(job));
}

/* With several writers count FUA changes too: a crash loses their order, which resends need. */
void
sync_count_change(struct job *job)
{
	job->counted =
		job->store->record_state != RECORD_NONE &&
		(!(job->flags & ULNET_VOLUME_FUA) || resends_are_shared(job->store->resends));
	if (job->counted)
		job->store->changes++;
}

void
sync_acknowledge(struct job *job)
{
	bool unrecorded = job->counted && job->store->record_state != RECORD_DIRTY;

	if (unrecorded && claim_record(job->store, RECORD_CLEAN))
		write_record(job->tcore, job->store, true);
	if (unrecorded || (job->flags & ULNET_VOLUME_FUA))
		sync_and_reply(job);
	else
		job_reply(job, 0);
}
