/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Carrying out a change (a write, a discard or a write of zeroes) piece by piece, under the lock on
 * its range.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "job.h"

static void next_piece(struct job *job);

static void
end_change(struct job *job, int status)
{
	if (status == 0) {
		sync_count_change(job);
		attempt_done(job->store->resends, &job->attempt);
	}
	range_unlock(&job->store->ranges, &job->range);
	change_end(job->tcore->target->sessions, job->tcore->index, &job->session, &job->change);
	job_release_buffer(job);
	if (status == 0)
		status = store_status(job->store);
	if (status == 0)
		sync_acknowledge(job);
	else
		job_reply(job, status);
}

static void
on_piece_done(struct job *job, int status)
{
	bool discards = job->op == ULNET_VOLUME_DISCARD;

	if (job->block != NULL)
		job->tcore->free_blocks[job->tcore->free_block_count++] = job->block;
	job->block = NULL;
	if (status != 0) {
		job_log(job, discards ? "a discard failed" : "a write failed", status);
		end_change(job, status);
		return;
	}
	if (!discards)
		attempt_wrote(job->store->resends, &job->attempt, job->piece_start, job->piece_end);
	next_piece(job);
}

static uint32_t
piece_length(const struct job *job)
{
	return (uint32_t)(job->piece_end - job->piece_start);
}

/* The piece's place in the job's buffer, or NULL if the job writes zeroes. */
static char *
piece_data(const struct job *job)
{
	return job->buf != NULL ? (char *)job->buf + (job->piece_start - job->range.start) : NULL;
}

static void
write_piece(struct job *job)
{
	job_transfer(job, DISK_WRITE, piece_data(job), job->piece_start, piece_length(job),
		     on_piece_done);
}

static void
on_block_read(struct job *job, int status)
{
	uint32_t block_size = job->store->block_size;
	uint64_t within = job->piece_start % block_size;
	const char *data = piece_data(job);

	if (status != 0) {
		on_piece_done(job, status);
		return;
	}
	if (data != NULL)
		memcpy(job->block + within, data, piece_length(job));
	else
		memset(job->block + within, 0, piece_length(job));
	job_transfer(job, DISK_WRITE, job->block, job->piece_start - within, block_size,
		     on_piece_done);
}

/* If the file or a sandbox refuses this way of zeroing, fall back: punch, then zero, then write. */
static void
on_zeroed(struct disk_op *op, int result)
{
	struct job *job = job_of(op);

	if (result != -EOPNOTSUPP && result != -EPERM && result != -ENOSYS)
		on_piece_done(job, file_status(result));
	else if (job->op == ULNET_VOLUME_DISCARD)
		on_piece_done(job, 0);
	else if (op->kind == DISK_PUNCH)
		job_start_op(job, DISK_ZERO, job->piece_start, piece_length(job), on_zeroed);
	else
		write_piece(job);
}

/*
 * A device is discarded with BLKDISCARD: Linux turns a punched hole there into a write of zeroes.
 */
static enum disk_kind
zeroing_kind(const struct job *job)
{
	if (job->op == ULNET_VOLUME_DISCARD)
		return job->store->is_device ? DISK_TRIM : DISK_PUNCH;
	return job->flags & ULNET_VOLUME_MAY_TRIM ? DISK_PUNCH : DISK_ZERO;
}

/* Find the piece that follows job->piece_end. An empty piece means that the change is complete. */
static int
find_piece(struct job *job)
{
	uint32_t block_size = job->store->block_size;
	uint64_t start = job->piece_end, end = job->offset + job->length;
	int rc = start < end ? attempt_narrow(job->store->resends, &job->attempt, &start, &end) : 0;

	job->piece_start = start;
	if (start % block_size != 0 || end - start < block_size)
		job->piece_end = MIN(end, start - start % block_size + block_size);
	else
		job->piece_end = end - end % block_size;
	return rc;
}

static void
refuse_resend(struct job *job, int status)
{
	job_log(job, "a resent change is refused, as it could undo another client's", status);
	end_change(job, status);
}

static void
next_piece(struct job *job)
{
	uint32_t block_size = job->store->block_size;
	bool partial;
	int rc;

	do {
		rc = find_piece(job);
		partial = piece_length(job) % block_size != 0;
	} while (rc == 0 && partial && job->op == ULNET_VOLUME_DISCARD);
	if (rc != 0) {
		refuse_resend(job, rc);
	} else if (piece_length(job) == 0) {
		end_change(job, 0);
	} else if (partial) {
		job->block = job->tcore->free_blocks[--job->tcore->free_block_count];
		job_transfer(job, DISK_READ, job->block,
			     job->piece_start - job->piece_start % block_size, block_size,
			     on_block_read);
	} else if (job->op == ULNET_VOLUME_WRITE) {
		write_piece(job);
	} else {
		job_start_op(job, zeroing_kind(job), job->piece_start, piece_length(job),
			     on_zeroed);
	}
}

static void
on_range_locked(struct disk_op *op, int result)
{
	struct job *job = job_of(op);
	int rc = store_status(job->store);

	(void)result;
	if (rc != 0) {
		end_change(job, rc);
		return;
	}
	rc = attempt_begin(job->store->resends, &job->attempt);
	job->piece_end = job->offset;
	if (rc == 0)
		next_piece(job);
	else if (rc == -EALREADY)
		end_change(job, 0);
	else
		refuse_resend(job, rc);
}

void
change_start(struct job *job)
{
	uint64_t start = job->offset - job->offset % job->store->block_size;

	if (!change_begin(job->tcore->target->sessions, job->tcore->index, &job->session,
			  &job->change)) {
		job_reply(job, -ESTALE);
		return;
	}
	job->disk = (struct disk_op){.done = on_range_locked};
	job->range = (struct range){
		.start = start,
		.end = start + job->span,
		.client = job->attempt.client,
		.rewrites = job->span != job->length || job->attempt.resent,
		.disk = job->tcore->disk,
		.op = &job->disk,
	};
	if (range_lock(&job->store->ranges, &job->range))
		on_range_locked(&job->disk, 0);
}
