/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flushes, and keeping the volume's record true: the record is dirty whenever an acknowledged
 * change is not covered by a sync. Until the record has been written as dirty, each change gets its
 * own sync.
 *
 * A change increments run->changes, and then reads the record's state. A core that cleans the
 * record sets the state, and then reads run->changes. Both are sequentially consistent, so at least
 * one side sees the other's write.
 */
#include "target/server.h"

#define CLEAN_PERIOD_MS 500 /* a record is cleaned after one whole period without a change */

static void
start_clean_timer(struct tg_core *tcore)
{
	if (!tcore->cleaning)
		ulnet_timer_start(tcore->clean_timer, CLEAN_PERIOD_MS);
	tcore->cleaning = true;
}

static void
on_record_written(struct tg_job *job, int status)
{
	struct ulnet_run *run = job->volume->run;

	/* A change arrived before the clean record was written, so the record is still dirty. */
	if (status == -EAGAIN && !run->writing_dirty) {
		start_clean_timer(job->tcore);
		run->record_state = TG_RECORD_DIRTY;
	} else {
		if (status != 0)
			ul_log(ULNET_LOG_INFO,
			       "volume %s: its record cannot be written (%s), so each write gets a "
			       "sync",
			       job->volume->name, strerror(-status));
		run->record_state =
			status == 0 && run->writing_dirty ? TG_RECORD_DIRTY : TG_RECORD_CLEAN;
	}
	tg_channel_release(job->channel);
}

static bool
claim_record(struct ulnet_run *run, enum tg_record_state from)
{
	return atomic_compare_exchange_strong(&run->record_state, &(int){(int)from},
					      TG_RECORD_WRITING);
}

static void
write_record(struct tg_channel *channel, bool dirty)
{
	struct tg_job *job = &channel->record_job;

	channel->volume->run->writing_dirty = dirty;
	job->tcore = channel->tcore;
	tg_channel_hold(channel, job);
	tg_job_submit(job, ULNET_BACKEND_RECORD, NULL, 0, 0, on_record_written);
}

static void
clean_record(struct tg_channel *channel, struct ulnet_run *run)
{
	uint64_t changes = run->changes;
	int state = run->record_state;

	if (state == TG_RECORD_NONE || state == TG_RECORD_CLEAN || !tg_run_is_synced(run))
		return;
	if (changes != channel->changes_seen || !claim_record(run, TG_RECORD_DIRTY))
		start_clean_timer(channel->tcore);
	else if (tg_run_is_synced(run))
		write_record(channel, false);
	else
		run->record_state = TG_RECORD_DIRTY;
	channel->changes_seen = changes;
}

void
tg_clean_records(void *arg)
{
	struct tg_core *tcore = arg;

	tcore->cleaning = false;
	UL_LIST_FOREACH(node, &tcore->open_channels) {
		struct tg_channel *channel = UL_CONTAINER(node, struct tg_channel, link);

		if (channel->volume->run != NULL && channel->open && !channel->removed &&
		    !tcore->stopping)
			clean_record(channel, channel->volume->run);
	}
}

static void on_synced(struct tg_job *job, int status);

/* The job that carries the flush is on neither list meanwhile. */
static void
start_sync(struct tg_channel *channel)
{
	struct tg_job *job = UL_LIST_FIRST(&channel->to_sync, struct tg_job, link);

	if (job == NULL || channel->in_sync)
		return;
	channel->in_sync = true;
	ul_list_remove(&job->link);
	ul_list_splice(&channel->syncing, &channel->to_sync);
	channel->sync_covers = job->volume->run->changes;
	tg_job_submit(job, ULNET_BACKEND_FLUSH, NULL, 0, 0, on_synced);
}

static int
judge_sync(struct tg_job *job, int status)
{
	struct ulnet_run *run = job->volume->run;

	if (status == -ENOTSUP && (job->volume->flags & ULNET_TARGET_NO_CACHE))
		status = 0;
	if (status != 0 && status != -ENOMEDIUM) {
		atomic_compare_exchange_strong(&run->sync_error, &(int){0}, status);
		tg_job_log(job, "a sync failed, as all will until a restart", status);
	}
	return run->gone ? -ENOMEDIUM : run->sync_error;
}

static void
on_synced(struct tg_job *job, int status)
{
	struct tg_channel *channel = job->channel;
	struct ulnet_run *run = job->volume->run;
	uint64_t synced = run->synced;

	status = judge_sync(job, status);
	while (status == 0 && synced < channel->sync_covers &&
	       !atomic_compare_exchange_weak(&run->synced, &synced, channel->sync_covers))
		;
	if (status == 0 && run->record_state != TG_RECORD_NONE)
		start_clean_timer(job->tcore);
	do {
		ul_list_remove(&job->link);
		tg_job_reply(job, status);
	} while ((job = UL_LIST_FIRST(&channel->syncing, struct tg_job, link)) != NULL);
	channel->in_sync = false;
	start_sync(channel);
}

void
tg_sync_and_reply(struct tg_job *job)
{
	ul_list_append(&job->channel->to_sync, &job->link);
	start_sync(job->channel);
}

/* With several writers count FUA changes too: a crash loses their order, which resends need. */
void
tg_sync_count_change(struct tg_job *job)
{
	struct ulnet_run *run = job->volume->run;

	job->counted = run->record_state != TG_RECORD_NONE &&
		       (!(job->flags & ULNET_VOLUME_FUA) || run->resends.shared);
	if (job->counted)
		run->changes++;
}

void
tg_sync_acknowledge(struct tg_job *job)
{
	struct ulnet_run *run = job->volume->run;
	bool unrecorded = job->counted && run->record_state != TG_RECORD_DIRTY;

	if (unrecorded && claim_record(run, TG_RECORD_CLEAN))
		write_record(job->channel, true);
	if (unrecorded || (job->flags & ULNET_VOLUME_FUA))
		tg_sync_and_reply(job);
	else
		tg_job_reply(job, 0);
}
