/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The volume server's structures. The cores share the target and its volumes. A channel is one
 * core's use of one volume, and holds a reference to the volume.
 */
#ifndef UL_TARGET_SERVER_H
#define UL_TARGET_SERVER_H

#include <pthread.h>
#include <ulnet/timer.h>
#include <ulnet/work.h>

#include "link/allow.h"
#include "runtime/runtime.h"
#include "target/job.h"
#include "target/run.h"
#include "util/log.h"

#define TG_JOBS 8192U /* the most requests that a core holds */
#define TG_ACCOUNT_BITS 10
#define TG_MAX_RANGE (256U << 20)
#define TG_MAX_BLOCK 65536U

/* The lists of struct ulnet_target_access. */
struct tg_access {
	struct ul_nid_ranges *writers, *readers;
};

struct tg_channel {
	UL_ALIGNED struct tg_volume *volume;
	struct tg_core *tcore;
	void *context; /* the back end's channel */
	unsigned jobs;
	struct ul_list link; /* in the core's @open_channels */
	bool attached;       /* it holds a reference; changed inside the target's gate */
	bool open;           /* open_channel() has succeeded */
	bool closing;        /* @close_note has been posted */
	bool told;           /* @removal_note has been posted; set inside the target's gate */
	bool removed;        /* @removal_note has run */
	struct tg_note removal_note, close_note;

	/* shares.c. Of the @admitted jobs, those that do not wait for their client are @working. */
	unsigned admitted[TG_CLASSES], working[TG_CLASSES], waiting;

	/* sync.c. One flush runs at a time, for the jobs that were waiting when it began. */
	struct ul_list syncing, to_sync;
	bool in_sync;
	uint64_t sync_covers;  /* run->changes when that flush began */
	uint64_t changes_seen; /* run->changes when the core's clean_timer last fired */
	struct tg_job record_job;

	/* open.c */
	unsigned sizing;      /* ULNET_BACKEND_GET_SIZEs under way */
	uint64_t refresh_due; /* the first refresh after this time asks the back end */

	/* Only the core writes these. */
	struct tg_counts counts[ULNET_TARGET_OPS];
	struct {
		_Atomic uint64_t total_ns, buckets[ULNET_LATENCY_BUCKETS];
	} latency[ULNET_TARGET_OPS];
};

struct tg_volume {
	struct ulnet_backend backend;
	void *arg;
	struct ulnet_run *run; /* NULL if the volume is read-only */
	uint32_t flags, block_size, max_transfer, max_range;
	_Atomic uint64_t capacity;
	/* Sessions with lower tokens are stale. A change of access raises it, a removal for good.
	 */
	_Atomic uint64_t valid_from;
	atomic_bool gone; /* the back end has said -ENOMEDIUM */
	uint64_t first_token;
	uint64_t history; /* for struct vol_opened */
	unsigned place;
	struct tg_access access; /* changed with the mutex and inside the gate of the target */

	atomic_uint references;
	atomic_bool closed; /* the last reference is gone, so a managing call may free this */
	bool owns_run;
	char name[ULNET_VOLUME_MAX_NAME + 1];
	char id[VOL_ID_SIZE + 1];
	char *source, *kind; /* these lie after @channels */
	size_t bytes;

	UL_ALIGNED struct tg_ranges ranges;
	struct tg_channel channels[]; /* for each core */
};

/* One peer's jobs of one class on one channel. It exists while there are any. */
struct tg_account {
	struct tg_account *next; /* in its bucket, or the free list */
	struct tg_channel *channel;
	uint64_t peer;
	enum tg_class class;
	unsigned jobs, admitted;
	bool moved;           /* a transfer has succeeded since @progress_ns */
	bool stalled;         /* its transfers have been aborted */
	uint64_t progress_ns; /* when it was created, or last found to have @moved */
	struct ul_list waiting;
	struct ul_list turn; /* in the core's @turns while it has waiting jobs */
};

/* Thread: the core's, unless a field says otherwise. Only the used jobs and accounts take memory.
 */
struct tg_core {
	struct ulnet_target *target;
	struct ulnet_core *core;
	unsigned index;
	atomic_bool serving; /* from the start to the end of the stop; any thread reads it */
	bool stopping;
	struct ulnet_service *service;
	struct ul_list open_channels;
	unsigned removed_channels;         /* among those */
	struct ulnet_timer *tick;          /* runs while jobs wait for a share or a buffer */
	struct ulnet_timer *clean_timer;   /* runs while a dirty record may become clean */
	struct ulnet_timer *reclaim_timer; /* runs while there are @transfers */
	bool ticking, cleaning, reclaiming;
	struct ul_log_limit log_limit;

	/* job.c */
	struct ul_list free_jobs;
	unsigned job_count;
	atomic_uint jobs_used;    /* jobs from here on have never been used; any thread reads it */
	struct ul_list completed; /* jobs whose operation has ended, and which have yet to go on */
	bool continuing;          /* a call up the stack will see to @completed */

	/* shares.c */
	unsigned admitted[TG_CLASSES];
	struct ul_list turns[TG_CLASSES];
	struct ul_list need_scratch;
	bool assigning;
	bool found_no_buffer; /* in the latest turns */
	unsigned transfers;   /* jobs that wait for their clients */
	struct tg_account *free_accounts;
	unsigned accounts_used;

	/* core.c. Any thread posts notes to @posted, the newest first, and rings @doorbell. */
	struct tg_note *notes, **last_note;
	UL_ALIGNED _Atomic(struct tg_note *) posted;
	atomic_uint posters;
	atomic_bool rung;
	struct ulnet_work doorbell;

	UL_ALIGNED struct tg_channel *channels[TG_PLACES];
	struct tg_account *buckets[1U << TG_ACCOUNT_BITS];
	struct tg_account accounts[TG_JOBS];
	struct tg_job jobs[TG_JOBS];
	struct ulnet_volume_extents extents[TG_JOBS]; /* apart from the jobs, as few need them */
};

struct ulnet_target {
	struct ulnet_engine *engine;
	const struct ul_runtime *runtime;
	uint64_t instance; /* for struct vol_opened */
	unsigned core_count;
	struct tg_core *cores[UL_MAX_CORES];
	_Atomic uint64_t short_until; /* until then, a core counts as short of buffers */
	pthread_mutex_t mutex;        /* of the managing calls; no core takes it */

	/* Cores read the volumes inside the gate. A change takes both the mutex and the gate. */
	UL_ALIGNED struct tg_gate gate;
	unsigned volume_count;
	struct tg_volume *by_name[ULNET_TARGET_MAX_VOLUMES];
	struct tg_volume *places[TG_PLACES];
	struct tg_sessions sessions;
};

static inline bool
tg_volume_is_removed(const struct tg_volume *volume)
{
	return volume->valid_from == UINT64_MAX;
}

/* manage.c */

/* The index in target->by_name of the first name that does not sort before @name. */
unsigned tg_volume_position(const struct ulnet_target *target, const char *name);
struct tg_volume *tg_volume_find(const struct ulnet_target *target, const char *name);

/* With the mutex: tg_volume_find() that sets the error text if it returns NULL. */
struct tg_volume *tg_volume_named(const struct ulnet_target *target, const char *name);

/* Release the mutex, and free the volumes that have been closed. */
void tg_manage_end(struct ulnet_target *target);

/* What @peer may do: returns -EACCES, or the volume's enum ulnet_volume_flag for that peer. */
int tg_volume_flags_for(const struct tg_volume *volume, uint64_t peer);

/* Raise the capacity to the whole blocks of @size. Thread: any, as for the next. */
void tg_volume_grow(struct tg_volume *volume, uint64_t size);
void tg_volume_put(struct tg_volume *volume);

/* core.c */

/* Have the core run note->fn from a later poll, or from its stop. Thread: any. */
void tg_post(struct tg_core *tcore, struct tg_note *note);

/* Run the notes that are due, for a limited time. Returns whether there were any. */
bool tg_run_notes(struct tg_core *tcore);
void tg_keep_ticking(struct tg_core *tcore);

/* channel.c */

/* Inside the target's gate: the core's channel to a volume that has not been removed. */
struct tg_channel *tg_channel_attach(struct tg_core *tcore, struct tg_volume *volume);

/* Make @job one of the channel's. Returns 0, or -EIO if the back end cannot open the channel. */
int tg_channel_hold(struct tg_channel *channel, struct tg_job *job);
void tg_channel_release(struct tg_channel *channel);

/* Close the channel if it has no jobs, and its volume is removed or its core is stopping. */
void tg_channel_check(struct tg_channel *channel);

/* Inside the target's gate: tell the channels of a volume that it has been removed. Thread: any. */
void tg_channels_tell_removal(const struct ulnet_target *target, struct tg_volume *volume);

/* shares.c: end the waiting jobs that cannot go on, and admit those that can. */
void tg_shares_tick(struct tg_core *tcore);

/* The callback of tcore->reclaim_timer: end stalled transfers, in a shortage or after a removal. */
void tg_reclaim(void *arg);

/* sync.c: the callback of tcore->clean_timer. */
void tg_clean_records(void *arg);

#endif
