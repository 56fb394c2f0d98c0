/* SPDX-License-Identifier: BSD-3-Clause */
/* Moving an I/O's data: between the client and a buffer, and between that buffer and the file. */
#include <errno.h>
#include <sys/param.h>

#include "common/program.h"
#include "job.h"

#define CHECK_PERIOD_NS (10 * APP_MS)

/* The source for zeroing a file that lacks fallocate(). Never written, so it takes no memory. */
static _Alignas(4096) char zeroes[1 << 20];

/* Turn the errnos that have a meaning in the volume protocol into -EIO. */
int
file_status(int result)
{
	return result == -ESTALE || result == -ESHUTDOWN || result == -EBADMSG ? -EIO : result;
}

static void
start_op(struct job *job, enum disk_kind kind, void *buf, uint64_t offset, uint32_t length,
	 disk_done_fn *done)
{
	job->disk = (struct disk_op){
		.kind = kind,
		.fd = job->store->fd,
		.in_memory = job->store->in_memory,
		.offset = offset,
		.length = length,
		.buf = buf,
		.store = job->store,
		.done = done,
	};
	disk_start(job->tcore->disk, &job->disk);
}

void
job_start_op(struct job *job, enum disk_kind kind, uint64_t offset, uint32_t length,
	     disk_done_fn *done)
{
	start_op(job, kind, NULL, offset, length, done);
}

/* After a short read or write, continue with the rest: that attempt reports any error. */
static void
on_transferred(struct disk_op *op, int result)
{
	struct job *job = job_of(op);
	uint64_t offset = op->offset + (uint64_t)MAX(result, 0);

	if (result == 0 && op->kind == DISK_READ) {
		store_fail(job->store, STORE_TRUNCATED);
		job->transferred(job, store_status(job->store));
	} else if (result <= 0) {
		job->transferred(job, result == 0 ? -EIO : file_status(result));
	} else if (offset < job->until) {
		job_transfer(job, op->kind, op->buf != zeroes ? (char *)op->buf + result : NULL,
			     offset, (uint32_t)(job->until - offset), job->transferred);
	} else {
		job->transferred(job, 0);
	}
}

void
job_transfer(struct job *job, enum disk_kind kind, void *buf, uint64_t offset, uint32_t length,
	     void (*done)(struct job *job, int status))
{
	job->transferred = done;
	job->until = offset + length;
	if (buf != NULL)
		start_op(job, kind, buf, offset, length, on_transferred);
	else
		start_op(job, kind, zeroes, offset, MIN(length, (uint32_t)sizeof(zeroes)),
			 on_transferred);
}

static uint64_t
span_start(const struct job *job)
{
	return job->offset - job->offset % job->store->block_size;
}

static struct ulnet_buf
data_of(struct job *job)
{
	if (job->store->pi)
		job->pi = vol_pi(span_start(job));
	return (struct ulnet_buf){
		.addr = job->buf,
		.length = job->span,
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
on_read(struct job *job, int status)
{
	struct ulnet_reply reply = {.size = sizeof(reply), .fn = on_data_sent, .arg = job};

	if (status != 0)
		job_log(job, "a read failed", status);
	else
		status = store_status(job->store);
	if (status != 0) {
		job_reply(job, status);
		return;
	}
	reply.data = data_of(job);
	ulnet_request_reply(job->request, &reply);
}

static void
on_pulled(struct ulnet_request *request, int status, void *arg)
{
	struct job *job = arg;

	(void)request;
	if (status == 0) {
		change_start(job);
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
		job_transfer(job, DISK_READ, job->buf, span_start(job), job->span, on_read);
		return;
	}
	data = data_of(job);
	if (ulnet_request_pull(job->request, 0, &data, on_pulled, job) != 0)
		job_reply(job, -ESTALE);
}

static void
dispatch(struct job *job)
{
	int status = store_status(job->store);

	if (status == 0 && job->op == ULNET_VOLUME_FLUSH && !job->store->read_only)
		sync_and_reply(job);
	else if (status != 0 || job->length == 0)
		job_reply(job, status);
	else if (vol_has_data(job->op))
		job_want_buffer(job);
	else
		change_start(job);
}

static void
on_checked(struct disk_op *op, int result)
{
	store_fail(op->store, (enum store_fault)result);
	dispatch(job_of(op));
}

static void
on_period_checked(struct disk_op *op, int result)
{
	struct job *job = job_of(op);

	core_store_of(job)->checking = false;
	core_store_of(job)->check_due = ulnet_time_ns(job->tcore->core) + CHECK_PERIOD_NS;
	on_checked(op, result);
}

void
io_start(struct job *job)
{
	struct core_store *own = core_store_of(job);

	if (!own->checking && ulnet_time_ns(job->tcore->core) >= own->check_due) {
		own->checking = true;
		job_start_op(job, DISK_CHECK, 0, 0, on_period_checked);
	} else if (vol_is_change(job->op) && span_start(job) + job->span == job->store->size) {
		/*
		 * Check first: writing the last block would regrow a truncated file, hiding the
		 * truncation.
		 */
		job_start_op(job, DISK_CHECK, 0, 0, on_checked);
	} else {
		dispatch(job);
	}
}
