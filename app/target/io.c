/* SPDX-License-Identifier: BSD-3-Clause */
/* Carrying out an I/O: between the client and a buffer, and between that buffer and the file. */
#include <errno.h>
#include <sys/param.h>

#include "job.h"

/* For a file that has no quicker way. Never written, so its pages take no memory. */
static _Alignas(4096) char zeroes[1 << 20];

static struct job *
job_of(struct disk_op *op)
{
	return (struct job *)op;
}

/* Start on the part of the job's range that is left. */
static void
start_disk(struct job *job, enum disk_kind kind, void (*done)(struct disk_op *, int))
{
	bool fills = kind == DISK_WRITE && job->buf == NULL;
	uint32_t left = job->length - job->done;

	job->disk = (struct disk_op){
		.kind = kind,
		.fd = job->store->fd,
		.in_memory = job->store->in_memory,
		.offset = job->offset + job->done,
		.length = fills ? MIN(left, (uint32_t)sizeof(zeroes)) : left,
		.buf = job->buf == NULL ? zeroes : (char *)job->buf + job->done,
		.done = done,
	};
	disk_start(job->lane->disk, &job->disk);
}

/* A file's errno must not pass for one that has a meaning in the protocol. */
static int
file_status(int result)
{
	return result == 0 || result == -ESTALE || result == -ESHUTDOWN || result == -EBADMSG
		       ? -EIO
		       : result;
}

static void
fail(struct job *job, const char *what, int result)
{
	job_log(job, what, file_status(result));
	job_reply(job, file_status(result));
}

static struct ulnet_buf
data_of(struct job *job)
{
	if (job->store->pi)
		job->pi = vol_pi(job->offset);
	return (struct ulnet_buf){
		.addr = job->buf,
		.length = job->length,
		.pi = job->store->pi ? &job->pi : NULL,
	};
}

static void
on_data_sent(struct ulnet_request *request, int status, void *arg)
{
	(void)request;
	if (status == -EBADMSG)
		job_log(arg, "a read was damaged on its way", status);
	job_release_buffer(arg);
}

static void
on_read(struct disk_op *op, int result)
{
	struct job *job = job_of(op);
	struct ulnet_reply reply = {.size = sizeof(reply), .fn = on_data_sent, .arg = job};

	if (result <= 0) {
		fail(job, result == 0 ? "the file has shrunk" : "a read failed", result);
		return;
	}
	job->done += (uint32_t)result;
	if (job->done < job->length) {
		start_disk(job, DISK_READ, on_read);
		return;
	}
	reply.data = data_of(job);
	ulnet_request_reply(job->request, &reply);
}

static struct syncs *
syncs_of(const struct job *job)
{
	return &job->lane->syncs[job->store - job->lane->target->stores];
}

static void on_synced(struct disk_op *op, int result);

static void
start_sync(struct syncs *syncs)
{
	struct job *job = TAILQ_FIRST(&syncs->next);

	if (job == NULL || !TAILQ_EMPTY(&syncs->served))
		return;
	TAILQ_CONCAT(&syncs->served, &syncs->next, link);
	job->disk = (struct disk_op){
		.kind = DISK_SYNC,
		.fd = job->store->sync_fds[job->lane->index],
		.done = on_synced,
	};
	disk_start(job->lane->disk, &job->disk);
}

static void
on_synced(struct disk_op *op, int result)
{
	struct job *job = job_of(op);
	struct syncs *syncs = syncs_of(job);
	int status;

	if (result < 0) {
		atomic_compare_exchange_strong(&job->store->sync_error, &(int){0},
					       file_status(result));
		job_log(job, "a sync failed, as all will until a restart", result);
	}
	status = job->store->sync_error;
	while ((job = TAILQ_FIRST(&syncs->served)) != NULL) {
		TAILQ_REMOVE(&syncs->served, job, link);
		job_reply(job, status);
	}
	start_sync(syncs);
}

static void
sync_and_reply(struct job *job)
{
	TAILQ_INSERT_TAIL(&syncs_of(job)->next, job, link);
	start_sync(syncs_of(job));
}

static void
end_change(struct job *job, int status)
{
	change_end(job->lane->target->sessions, job->lane->index, &job->session, &job->change);
	job_release_buffer(job);
	if (status != 0)
		fail(job, job->op == ULNET_VOLUME_DISCARD ? "a discard failed" : "a write failed",
		     status);
	else if (job->flags & ULNET_VOLUME_FUA)
		sync_and_reply(job);
	else
		job_reply(job, 0);
}

/* After a short write, the next one names the cause. */
static void
on_written(struct disk_op *op, int result)
{
	struct job *job = job_of(op);

	job->done += result > 0 ? (uint32_t)result : 0;
	if (result <= 0)
		end_change(job, file_status(result));
	else if (job->done < job->length)
		start_disk(job, DISK_WRITE, on_written);
	else
		end_change(job, 0);
}

static void
on_zeroed(struct disk_op *op, int result)
{
	struct job *job = job_of(op);

	if (result != -EOPNOTSUPP)
		end_change(job, result);
	else if (job->op == ULNET_VOLUME_DISCARD)
		end_change(job, 0);
	else if (op->kind == DISK_PUNCH)
		start_disk(job, DISK_ZERO, on_zeroed);
	else
		start_disk(job, DISK_WRITE, on_written);
}

static void
begin_change(struct job *job)
{
	if (!change_begin(job->lane->target->sessions, job->lane->index, &job->session,
			  &job->change))
		job_reply(job, -ESTALE);
	else if (job->op == ULNET_VOLUME_WRITE)
		start_disk(job, DISK_WRITE, on_written);
	else if (job->op == ULNET_VOLUME_DISCARD || (job->flags & ULNET_VOLUME_MAY_TRIM))
		start_disk(job, DISK_PUNCH, on_zeroed);
	else
		start_disk(job, DISK_ZERO, on_zeroed);
}

static void
on_pulled(struct ulnet_request *request, int status, void *arg)
{
	struct job *job = arg;

	(void)request;
	if (status == 0) {
		begin_change(job);
		return;
	}
	if (status == -EBADMSG)
		job_log(job, "a write was damaged on its way, and is refused", status);
	job_reply(job, status == -EBADMSG ? status : -ESTALE);
}

void
io_continue(struct job *job)
{
	struct ulnet_buf data;

	if (job->op == ULNET_VOLUME_READ) {
		start_disk(job, DISK_READ, on_read);
		return;
	}
	data = data_of(job);
	if (ulnet_request_pull(job->request, 0, &data, on_pulled, job) != 0)
		job_reply(job, -ESTALE);
}

void
io_start(struct job *job)
{
	job->done = 0;
	if (job->op == ULNET_VOLUME_FLUSH && !job->store->read_only)
		sync_and_reply(job);
	else if (job->length == 0)
		job_reply(job, 0);
	else if (vol_has_data(job->op))
		job_want_buffer(job);
	else
		begin_change(job);
}
