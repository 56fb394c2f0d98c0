/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Carrying out a change (a write, a discard or a write of zeroes) piece by piece, under the lock on
 * its range. A step that finds the run's gate shut is repeated from its start.
 */
#include "target/server.h"

static void next_piece(struct tg_job *job);

static struct tg_gate *
gate_of(const struct tg_job *job)
{
	return &job->volume->run->gate;
}

/* Inside the gate, on the core that has released the last range in this one's way. */
static void
on_granted(struct tg_range *range)
{
	tg_job_post(UL_CONTAINER(range, struct tg_job, range), NULL);
}

static uint32_t
piece_length(const struct tg_job *job)
{
	return (uint32_t)(job->piece_end - job->piece_start);
}

/* Inside the gate, which this leaves. */
static void
conclude(struct tg_job *job, int status)
{
	if (status == 0) {
		tg_sync_count_change(job);
		tg_attempt_done(&job->volume->run->resends, &job->attempt);
	}
	tg_range_unlock(&job->volume->ranges, &job->range, on_granted);
	tg_gate_leave(gate_of(job));
	tg_job_put_scratch(job);
	tg_job_put_buffer(job);
	if (status == 0)
		tg_sync_acknowledge(job);
	else
		tg_job_reply(job, status);
}

static void
end_with_status(struct tg_job *job)
{
	if (tg_job_enter(job, gate_of(job), end_with_status))
		conclude(job, job->status);
}

static void
end_change(struct tg_job *job, int status)
{
	job->status = status;
	end_with_status(job);
}

static void
log_piece(struct tg_job *job)
{
	if (!tg_job_enter(job, gate_of(job), log_piece))
		return;
	if (job->op != ULNET_VOLUME_DISCARD)
		tg_attempt_wrote(&job->volume->run->resends, &job->attempt, job->piece_start,
				 job->piece_end);
	if (UL_LIKELY(job->piece_end == job->offset + job->length)) {
		conclude(job, 0);
		return;
	}
	tg_gate_leave(gate_of(job));
	tg_job_put_scratch(job);
	tg_job_post(job, next_piece);
}

static void
on_piece_done(struct tg_job *job, int status)
{
	if (UL_LIKELY(status == 0)) {
		log_piece(job);
		return;
	}
	tg_job_log(job, job->op == ULNET_VOLUME_DISCARD ? "a discard failed" : "a write failed",
		   status);
	end_change(job, status);
}

/* The piece's place in a write's buffer. */
static char *
piece_data(const struct tg_job *job)
{
	return (char *)job->buf + (job->piece_start - job->range.start);
}

static void
on_block_read(struct tg_job *job, int status)
{
	uint32_t block_size = job->volume->block_size;
	uint64_t within = job->piece_start % block_size;

	if (status != 0) {
		on_piece_done(job, status);
		return;
	}
	if (job->op == ULNET_VOLUME_WRITE)
		memcpy(job->scratch + within, piece_data(job), piece_length(job));
	else
		memset(job->scratch + within, 0, piece_length(job));
	tg_job_submit(job, ULNET_BACKEND_WRITE, job->scratch, job->piece_start - within, block_size,
		      on_piece_done);
}

/* Without a scratch buffer the client must send the change again. */
static void
use_scratch(struct tg_job *job)
{
	uint32_t block_size = job->volume->block_size;

	if (job->scratch == NULL) {
		end_change(job, -ESTALE);
	} else if (piece_length(job) < block_size) {
		tg_job_submit(job, ULNET_BACKEND_READ, job->scratch,
			      job->piece_start - job->piece_start % block_size, block_size,
			      on_block_read);
	} else {
		memset(job->scratch, 0, piece_length(job));
		tg_job_submit(job, ULNET_BACKEND_WRITE, job->scratch, job->piece_start,
			      piece_length(job), on_piece_done);
	}
}

static void
write_zeroes(struct tg_job *job)
{
	job->writes_zeroes = true;
	job->piece_end = UL_MIN(job->piece_end, job->piece_start + job->volume->max_transfer);
	tg_job_get_scratch(job, piece_length(job), use_scratch);
}

static void
on_zeroed(struct tg_job *job, int status)
{
	if (status != -ENOTSUP)
		on_piece_done(job, status);
	else if (job->op == ULNET_VOLUME_DISCARD)
		on_piece_done(job, 0);
	else if (job->flags & ULNET_VOLUME_FAST_ZERO)
		end_change(job, status);
	else
		write_zeroes(job);
}

/* Carry out the first piece of [start, end). If that is empty, the change is complete. */
static void
start_piece(struct tg_job *job, uint64_t start, uint64_t end)
{
	uint32_t block_size = job->volume->block_size;
	bool partial = start % block_size != 0 || end - start < block_size;
	int rc = tg_job_obstacle(job);

	job->piece_start = start;
	job->piece_end = partial ? UL_MIN(end, start - start % block_size + block_size)
				 : end - end % block_size;
	if (rc != 0 || start == end)
		end_change(job, rc);
	else if (partial && job->op == ULNET_VOLUME_DISCARD)
		log_piece(job);
	else if (partial)
		tg_job_get_scratch(job, block_size, use_scratch);
	else if (job->op == ULNET_VOLUME_WRITE)
		tg_job_submit(job, ULNET_BACKEND_WRITE, piece_data(job), start, piece_length(job),
			      on_piece_done);
	else if (job->writes_zeroes)
		write_zeroes(job);
	else
		tg_job_submit(job,
			      job->op == ULNET_VOLUME_DISCARD ? ULNET_BACKEND_DISCARD
							      : ULNET_BACKEND_WRITE_ZEROES,
			      NULL, start, piece_length(job), on_zeroed);
}

static void
refuse_resend(struct tg_job *job, int status)
{
	tg_job_log(job, "a resent change is refused, as it could undo another client's", status);
	end_change(job, status);
}

static void
next_piece(struct tg_job *job)
{
	uint64_t start = job->piece_end, end = job->offset + job->length;
	int rc = 0;

	if (UL_UNLIKELY(job->attempt.resent)) {
		if (!tg_job_enter(job, gate_of(job), next_piece))
			return;
		rc = tg_attempt_narrow(&job->volume->run->resends, &job->attempt, &start, &end);
		tg_gate_leave(gate_of(job));
	}
	if (rc == 0)
		start_piece(job, start, end);
	else
		refuse_resend(job, rc);
}

/* With the range locked, and inside the gate, which this leaves. */
static void
begin(struct tg_job *job)
{
	int rc = tg_attempt_begin(&job->volume->run->resends, &job->attempt);

	if (rc == -EALREADY) {
		conclude(job, 0);
		return;
	}
	tg_gate_leave(gate_of(job));
	job->piece_end = job->offset;
	job->writes_zeroes = false;
	if (rc != 0)
		refuse_resend(job, rc);
	else if (job->attempt.resent) /* it may search the whole log, and notes have a time limit */
		tg_job_post(job, next_piece);
	else
		next_piece(job);
}

static void
on_range_locked(struct tg_job *job)
{
	if (tg_job_enter(job, gate_of(job), on_range_locked))
		begin(job);
}

static void
describe_range(struct tg_job *job, enum tg_range_kind kind)
{
	job->range.kind = kind;
	job->range.client = job->attempt.client;
	job->range.token = job->pass.token;
	job->range.birth = job->pass.birth;
}

/*
 * An open replaces the session and then looks for the client's ranges inside the gate. So either
 * this sees that the session is gone, or the open sees this range and waits for it.
 */
static bool
is_stale(const struct tg_job *job)
{
	return !tg_session_is_current(&job->tcore->target->sessions, &job->pass) ||
	       job->pass.token < job->volume->valid_from ||
	       tg_range_is_fenced(&job->volume->ranges, &job->range);
}

void
tg_change_start(struct tg_job *job)
{
	describe_range(job, job->span != job->length || job->attempt.resent ? TG_RANGE_REWRITE
									    : TG_RANGE_WRITE);
	if (!tg_job_enter(job, gate_of(job), tg_change_start))
		return;
	job->step = on_range_locked;
	if (UL_UNLIKELY(is_stale(job))) {
		tg_gate_leave(gate_of(job));
		tg_job_reply(job, -ESTALE);
	} else if (tg_range_lock(&job->volume->ranges, &job->range)) {
		begin(job);
	} else {
		tg_gate_leave(gate_of(job));
	}
}

static void
await_changes(struct tg_job *job)
{
	bool granted;

	if (!tg_job_enter(job, gate_of(job), await_changes))
		return;
	job->step = job->cleared;
	granted = tg_range_lock(&job->volume->ranges, &job->range);
	tg_gate_leave(gate_of(job));
	if (granted)
		job->step(job);
}

void
tg_job_await_changes(struct tg_job *job, enum tg_range_kind kind, tg_step_fn *step)
{
	describe_range(job, kind);
	if (kind == TG_RANGE_REOPEN) {
		job->range.start = 0;
		job->range.end = UINT64_MAX;
	}
	job->cleared = step;
	await_changes(job);
}
