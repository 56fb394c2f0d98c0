/* SPDX-License-Identifier: BSD-3-Clause */
/* Private to the code that serves requests: a job is one request, from its arrival to its reply. */
#ifndef TARGET_JOB_H
#define TARGET_JOB_H

#include <ulnet/request.h>
#include <ulnet/timer.h>

#include "core.h"
#include "ranges.h"
#include "resends.h"
#include "volume_wire.h"

/* The context of a request. */
struct job {
	struct disk_op disk; /* first, for job_of() */
	TAILQ_ENTRY(job) link;
	struct target_core *tcore;
	struct ulnet_request *request;
	struct store *store;
	struct session session;
	struct change change;
	struct range range;
	struct attempt attempt;
	uint64_t generation; /* for an open: what session_open() returned */
	uint32_t op, flags;
	uint64_t offset;
	uint32_t length;
	uint32_t span; /* the bytes in all the blocks that the I/O touches */
	void *buf;     /* those blocks' data, from ulnet_buf_get(); or NULL */
	/* A change is made piece by piece. A piece is either whole blocks or part of one block. */
	uint64_t piece_start, piece_end;
	char *block;  /* buffer for the read-modify-write of a partial block, or NULL */
	bool counted; /* the job was added to store->changes */
	/* The callback and the end offset of the job_transfer() in progress. */
	void (*transferred)(struct job *job, int status);
	uint64_t until;
	struct ulnet_pi pi;
};

TAILQ_HEAD(jobs, job);

/* What one core keeps for one store. */
struct core_store {
	/*
	 * A core runs one sync of a store at a time, for the jobs that were waiting when the sync
	 * began.
	 */
	struct jobs syncing, to_sync;
	uint64_t sync_covers;  /* store->changes when that sync began */
	uint64_t changes_seen; /* store->changes when clean_timer last fired */
	uint64_t check_due;    /* the first I/O after this time checks the file's path and size */
	bool checking;
};

struct target_core {
	const struct target *target;
	struct ulnet_core *core;
	unsigned index; /* of the core */
	struct disk *disk;
	struct ulnet_service *service;
	struct jobs opening;             /* opens that wait for earlier changes to end */
	struct jobs need_buffer;         /* jobs that wait for a buffer */
	struct ulnet_timer *tick;        /* runs while @opening or @need_buffer has jobs */
	struct ulnet_timer *clean_timer; /* runs while a dirty record may become clean */
	bool ticking, cleaning, assigning, stopping;
	unsigned record_writes; /* in flight */
	char *block_memory, *free_blocks[CORE_REQUESTS];
	unsigned free_block_count;
	uint64_t log_since;
	unsigned log_lines;
	struct core_store stores[];
};

static inline struct job *
job_of(struct disk_op *op)
{
	return (struct job *)op;
}

static inline struct core_store *
core_store_of(const struct job *job)
{
	return &job->tcore->stores[job->store - job->tcore->target->stores];
}

/* core.c */
void job_reply(struct job *job, int status);
void job_release_buffer(struct job *job);

/* Get the job a buffer of @job->span bytes, waiting if need be, and then call io_continue(). */
void job_want_buffer(struct job *job);

/* Log the job's failure, subject to a rate limit. */
void job_log(const struct job *job, const char *what, int status);

/* io.c: for a job that has passed its checks. */
void io_start(struct job *job);
void io_continue(struct job *job);

/* Start an operation without data on @length bytes of the job's file. */
void job_start_op(struct job *job, enum disk_kind kind, uint64_t offset, uint32_t length,
		  disk_done_fn *done);

/* Read or write a whole range, continuing after short counts. A NULL @buf writes zeroes. */
void job_transfer(struct job *job, enum disk_kind kind, void *buf, uint64_t offset, uint32_t length,
		  void (*done)(struct job *job, int status));

/* The status to give a client for a file operation's @result. */
int file_status(int result);

/* change.c: a write that has its data, a discard or a write of zeroes. */
void change_start(struct job *job);

/* sync.c */
void sync_and_reply(struct job *job);

/* For a change that is written: count it, and later acknowledge it, after a sync if needed. */
void sync_count_change(struct job *job);
void sync_acknowledge(struct job *job);

/* The callback of tcore->clean_timer. @arg is the tcore. */
void sync_clean_records(void *arg);

#endif
