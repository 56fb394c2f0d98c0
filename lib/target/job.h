/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A job is one request, from its arrival to its reply. It stays on the core that received it.
 * Whoever passes a job on, to the back end or to a later step, must not touch it afterwards.
 */
#ifndef UL_TARGET_JOB_H
#define UL_TARGET_JOB_H

#include <ulnet/request.h>

#include "target/gate.h"
#include "target/ranges.h"
#include "target/resends.h"
#include "target/sessions.h"

struct tg_job;
struct tg_core;

typedef void tg_step_fn(struct tg_job *job);
typedef void tg_done_fn(struct tg_job *job, int status);

/* See tg_post(). */
struct tg_note {
	void (*fn)(struct tg_note *note);
	struct tg_note *next;
};

/* The size of a job's buffer, as in ulnet's pools. Each class is shared out by itself. */
enum tg_class {
	TG_NO_BUFFER,
	TG_SMALL,
	TG_MEDIUM,
	TG_LARGE,
	TG_CLASSES,
};

/* An I/O under way, for listings on other threads. They may see the fields of two I/Os mixed. */
struct tg_activity {
	_Atomic uint64_t token; /* 0 if the job is no I/O */
	_Atomic uint64_t peer, began_ns;
	_Atomic uint32_t op, length;
};

struct tg_job {
	struct ul_list link;
	struct tg_core *tcore;
	struct ulnet_request *request;
	struct tg_channel *channel; /* NULL until the job has a volume */
	struct tg_volume *volume;
	struct tg_account *account; /* NULL until the job is admitted or waits for that */
	struct tg_pass pass;
	uint64_t peer, began_ns;
	uint32_t op, flags;
	uint64_t offset;
	uint32_t length;
	uint32_t span;       /* the bytes in all the blocks that the I/O touches */
	void *buf;           /* a read's or a write's data in those blocks; or NULL */
	bool admitted;       /* it counts against the shares */
	bool with_client;    /* its data is on the net */
	bool counted;        /* it was added to run->changes */
	int status;          /* kept from one step to the next */
	tg_step_fn *step;    /* what it does when its wait ends */
	tg_done_fn *done;    /* what it does when the back end completes @io */
	tg_step_fn *sized;   /* what it does after tg_job_get_size() */
	tg_step_fn *cleared; /* what it does after tg_job_await_changes() */
	struct tg_note note;
	struct tg_activity activity;
	struct ulnet_pi pi;

	struct tg_range range;
	struct tg_attempt attempt;
	/* A change is made piece by piece. A piece is either whole blocks or part of one block. */
	uint64_t piece_start, piece_end;
	char *scratch; /* for a read-modify-write, or zeroes to write; or NULL */
	uint32_t scratch_length;
	uint64_t scratch_deadline;
	bool writes_zeroes; /* the back end has no faster way */

	struct ulnet_backend_io io;
	_Alignas(max_align_t) char context[ULNET_TARGET_MAX_CONTEXT];
};

/* job.c */

/* The service's callback. @arg is the tcore. */
void tg_on_request(struct ulnet_request *request, void *arg);

/* Answer and free the job. */
void tg_job_reply(struct tg_job *job, int status);

/* The same with success and a message, whose head this completes but for its flags. */
void tg_job_reply_with(struct tg_job *job, struct vol_head *message, uint32_t length);

/* Free the job unanswered: its client will send it again. */
void tg_job_defer(struct tg_job *job);

/* For a job that sends its own reply: count its outcome, and later free it. */
void tg_job_count(struct tg_job *job, int status);
void tg_job_free(struct tg_job *job);

/* Run @step from a later poll. With NULL it is job->step, and then any thread may call this. */
void tg_job_post(struct tg_job *job, tg_step_fn *step);

/* Enter @gate; or if it is shut, return false and run @again from a later poll. */
static inline bool
tg_job_enter(struct tg_job *job, struct tg_gate *gate, tg_step_fn *again)
{
	if (UL_LIKELY(tg_gate_try(gate)))
		return true;
	tg_job_post(job, again);
	return false;
}

/* Give the back end an operation. @done gets a status that is fit for a client. */
void tg_job_submit(struct tg_job *job, enum ulnet_backend_op op, void *buf, uint64_t offset,
		   uint32_t length, tg_done_fn *done);

/* The error with which the job must end instead of using the back end, or 0. */
int tg_job_obstacle(const struct tg_job *job);

/* Log the job's failure, subject to a rate limit. */
void tg_job_log(const struct tg_job *job, const char *what, int status);

/* shares.c */

/* Wait for the job's turn and for job->buf if it has data; then run @step. Or end the job. */
void tg_job_admit(struct tg_job *job, tg_step_fn *step);

/* Between these two an admitted job waits for its client, and not for its volume. */
void tg_job_begin_transfer(struct tg_job *job);
void tg_job_end_transfer(struct tg_job *job, int status);

/* Get job->scratch, and run @step. If none is to be had for long, job->scratch is NULL then. */
void tg_job_get_scratch(struct tg_job *job, uint32_t length, tg_step_fn *step);
void tg_job_put_scratch(struct tg_job *job);
void tg_job_put_buffer(struct tg_job *job);

/* Give back all that the job has had from shares.c. */
void tg_job_leave_shares(struct tg_job *job);

/* open.c: requests that are no I/O. */
void tg_take_open(struct tg_job *job);
void tg_take_list(struct tg_job *job);
void tg_take_close(struct tg_job *job);
void tg_take_refresh(struct tg_job *job);

/* Learn the storage's size, and then run @step. Or end the job. */
void tg_job_get_size(struct tg_job *job, tg_step_fn *step);

/* io.c: every request that is a struct vol_io. */
void tg_take_io(struct tg_job *job);

/* change.c */

/* A write that has its data, a discard or a write of zeroes. */
void tg_change_start(struct tg_job *job);

/* Run @step once the changes have ended that a range of @kind, no change, must wait for. */
void tg_job_await_changes(struct tg_job *job, enum tg_range_kind kind, tg_step_fn *step);

/* sync.c */
void tg_sync_and_reply(struct tg_job *job);

/* For a change that is written: count it, and later acknowledge it, after a sync if needed. */
void tg_sync_count_change(struct tg_job *job);
void tg_sync_acknowledge(struct tg_job *job);

#endif
