/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where each operation runs, so that no file can hold up a core or another file:
 *
 * - A file in memory is read and written on the core, a bounded amount in each poll.
 * - A block device is read and written through the core's io_uring, with RWF_NOWAIT. So the kernel
 *   neither blocks nor uses the ring's own workers, which all devices would share.
 * - All else, and whatever the ring refuses, goes to the file's own threads. io_uring would call
 *   into a file system on the core, and that blocks if it is frozen, or its server or disk hangs.
 */
#include <assert.h>
#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <ulnet/timer.h>
#include <ulnet/wait.h>
#include <ulnet/work.h>

#include "backing.h"

#define RING_ENTRIES 512
#define RING_COMPLETIONS 8192
#define REAP_BUDGET 64
#define COPY_BUDGET (512U << 10) /* bytes of files in memory, for new and for queued operations */
#define CHECK_PERIOD_NS (10 * APP_MS)

struct channel {
	struct file *file; /* NULL if the channel is free */
	struct file_core *fcore;
	uint64_t check_due; /* the first operation after this time has the file checked */
};

/* In the context of a struct ulnet_backend_io. */
struct op {
	struct ulnet_backend_io *io;
	struct channel *channel;
	bool checks;
	int status;
	STAILQ_ENTRY(op) link;
	struct task task;
	struct ulnet_work work;
};

static_assert(sizeof(struct op) <= ULNET_TARGET_MAX_CONTEXT, "an operation fits in its context");

struct file_core {
	struct ulnet_core *core;
	struct io_uring ring;
	bool has_ring;
	unsigned in_ring;
	uint32_t copied; /* since the last file_core_poll() */
	STAILQ_HEAD(, op) copies;
	atomic_uint with_workers; /* operations whose worker may still use the core */
	struct channel channels[MAX_FILES];
};

/* By the index of their cores. */
static struct file_core *fcores[CPU_SETSIZE];

static struct file_core **
place_of(const struct ulnet_core *core)
{
	struct ulnet_core_info info = {.size = sizeof(info)};

	ulnet_core_get_info(core, &info);
	return &fcores[info.index];
}

static bool
is_transfer(const struct ulnet_backend_io *io)
{
	return io->op == ULNET_BACKEND_READ || io->op == ULNET_BACKEND_WRITE;
}

static bool
only_reads(const struct ulnet_backend_io *io)
{
	return io->op == ULNET_BACKEND_READ || io->op == ULNET_BACKEND_EXTENTS ||
	       io->op == ULNET_BACKEND_GET_SIZE;
}

static bool
is_slow_change(const struct ulnet_backend_io *io)
{
	return io->op == ULNET_BACKEND_DISCARD || io->op == ULNET_BACKEND_WRITE_ZEROES;
}

static void
on_worker_done(struct ulnet_core *core, struct ulnet_work *work)
{
	struct op *op = CONTAINER(work, struct op, work);

	(void)core;
	ulnet_backend_complete(op->io, op->status);
}

static void
run_on_worker(struct task *task)
{
	struct op *op = CONTAINER(task, struct op, task);
	struct file_core *fcore = op->channel->fcore;
	struct file *file = op->channel->file;

	if (op->checks)
		file_check(file);
	op->status = file_carry_out(file, op->io);
	if (is_slow_change(op->io))
		file->slow_changes--;
	op->work.fn = on_worker_done;
	ulnet_core_send(fcore->core, &op->work);
	fcore->with_workers--;
}

static void
give_to_worker(struct op *op)
{
	struct file *file = op->channel->file;

	if (is_slow_change(op->io))
		file->slow_changes++;
	op->channel->fcore->with_workers++;
	op->task.fn = run_on_worker;
	workers_submit(only_reads(op->io) ? file->readers : file->writers, &op->task);
}

static void
copy(struct file_core *fcore, struct op *op)
{
	struct file *file = op->channel->file;

	if (file->slow_changes != 0) {
		give_to_worker(op);
		return;
	}
	fcore->copied += op->io->length;
	ulnet_backend_complete(op->io, file_carry_out(file, op->io));
}

static bool
give_to_ring(struct file_core *fcore, struct op *op)
{
	const struct ulnet_backend_io *io = op->io;
	struct file *file = op->channel->file;
	struct io_uring_sqe *sqe;

	if (!fcore->has_ring || fcore->in_ring == RING_COMPLETIONS || file_status(file) != 0)
		return false;
	sqe = io_uring_get_sqe(&fcore->ring);
	if (sqe == NULL)
		return false;
	if (io->op == ULNET_BACKEND_READ)
		io_uring_prep_read(sqe, file->fd, io->buf, io->length, io->offset);
	else
		io_uring_prep_write(sqe, file->fd, io->buf, io->length, io->offset);
	sqe->rw_flags = RWF_NOWAIT;
	io_uring_sqe_set_data(sqe, op);
	fcore->in_ring++;
	return true;
}

static void
check_in_background(struct task *task)
{
	struct file *file = CONTAINER(task, struct file, check);

	file_check(file);
	file->checking = false;
}

/* Under load the file is checked in the background. Returns whether @io must wait for a check. */
static bool
plan_check(struct channel *channel, const struct ulnet_backend_io *io)
{
	uint64_t now = ulnet_time_ns(channel->fcore->core), due = channel->check_due;
	struct file *file = channel->file;

	if (now >= due) {
		channel->check_due = now + CHECK_PERIOD_NS;
		if (now - due >= CHECK_PERIOD_NS) /* the first I/O after a pause */
			return true;
		if (!atomic_exchange(&file->checking, true)) {
			file->check.fn = check_in_background;
			workers_submit(file->readers, &file->check);
		}
	}
	/* Writing the last block would regrow a truncated file, and hide the truncation. */
	return io->op == ULNET_BACKEND_WRITE && !file->is_device &&
	       io->offset + io->length == file->shared->size;
}

void
file_submit(void *arg, struct ulnet_backend_io *io)
{
	struct channel *channel = arg;
	struct file_core *fcore = channel->fcore;
	const struct file *file = channel->file;
	struct op *op = io->context;
	bool is_plain;

	op->io = io;
	op->channel = channel;
	op->checks = plan_check(channel, io);
	is_plain = is_transfer(io) && !op->checks;
	if (is_plain && file->in_memory && fcore->copied < COPY_BUDGET)
		copy(fcore, op);
	else if (is_plain && file->in_memory)
		STAILQ_INSERT_TAIL(&fcore->copies, op, link);
	else if (!is_plain || !file->is_device || !file->direct || !give_to_ring(fcore, op))
		give_to_worker(op);
}

int
file_open_channel(void *arg, struct ulnet_core *core, void **opened)
{
	struct file_core *fcore = *place_of(core);

	for (unsigned i = 0; fcore != NULL && i < MAX_FILES; i++) {
		if (fcore->channels[i].file == NULL) {
			fcore->channels[i] = (struct channel){.file = arg, .fcore = fcore};
			*opened = &fcore->channels[i];
			return 0;
		}
	}
	return -ENOMEM;
}

void
file_close_channel(void *arg)
{
	struct channel *channel = arg;

	channel->file = NULL;
}

/* A sandbox may allow io_uring_setup() and deny io_uring_enter(), so try a no-op. */
static int
open_ring(struct io_uring *ring)
{
	struct io_uring_params params = {.flags = IORING_SETUP_CQSIZE,
					 .cq_entries = RING_COMPLETIONS};
	struct io_uring_cqe *cqe;
	int rc = io_uring_queue_init_params(RING_ENTRIES, ring, &params);

	if (rc != 0)
		return rc;
	io_uring_prep_nop(io_uring_get_sqe(ring));
	rc = io_uring_submit(ring);
	if (rc >= 0)
		rc = io_uring_wait_cqe(ring, &cqe);
	if (rc == 0)
		io_uring_cqe_seen(ring, cqe);
	else
		io_uring_queue_exit(ring);
	return rc;
}

int
file_core_create(struct ulnet_core *core, struct file_core **created)
{
	static atomic_bool told;
	struct file_core *fcore = calloc(1, sizeof(*fcore));
	int rc;

	if (fcore == NULL)
		return -ENOMEM;
	fcore->core = core;
	STAILQ_INIT(&fcore->copies);
	rc = open_ring(&fcore->ring);
	fcore->has_ring = rc == 0;
	if (rc != 0 && !atomic_exchange(&told, true))
		app_log(ULNET_LOG_INFO, "there is no io_uring (%s), so threads do the disk I/O",
			strerror(-rc));
	*created = *place_of(core) = fcore;
	return 0;
}

void
file_core_destroy(struct file_core *fcore)
{
	while (fcore->with_workers != 0)
		sched_yield();
	if (fcore->has_ring)
		io_uring_queue_exit(&fcore->ring);
	*place_of(fcore->core) = NULL;
	free(fcore);
}

/* A worker repeats whatever did not succeed whole, and so learns the true error. */
static bool
poll_ring(struct file_core *fcore)
{
	bool work = io_uring_sq_ready(&fcore->ring) != 0 && io_uring_submit(&fcore->ring) > 0;
	struct io_uring_cqe *cqe;

	for (unsigned n = 0; n < REAP_BUDGET && io_uring_peek_cqe(&fcore->ring, &cqe) == 0; n++) {
		struct op *op = io_uring_cqe_get_data(cqe);
		bool whole = cqe->res == (int)op->io->length;

		io_uring_cqe_seen(&fcore->ring, cqe);
		fcore->in_ring--;
		if (whole)
			ulnet_backend_complete(op->io, file_status(op->channel->file));
		else
			give_to_worker(op);
		work = true;
	}
	return work;
}

bool
file_core_poll(struct file_core *fcore)
{
	bool work = !STAILQ_EMPTY(&fcore->copies);

	for (fcore->copied = 0; !STAILQ_EMPTY(&fcore->copies) && fcore->copied < COPY_BUDGET;) {
		struct op *op = STAILQ_FIRST(&fcore->copies);

		STAILQ_REMOVE_HEAD(&fcore->copies, link);
		copy(fcore, op);
	}
	fcore->copied = 0;
	return (fcore->in_ring != 0 && poll_ring(fcore)) || work;
}

/* No descriptor says when to repeat a submission that io_uring has refused for now. */
void
file_core_sleep(struct file_core *fcore)
{
	struct pollfd fds[] = {
		{.fd = ulnet_core_fd(fcore->core), .events = POLLIN},
		{.fd = fcore->in_ring != 0 ? fcore->ring.ring_fd : -1, .events = POLLIN},
	};

	if (STAILQ_EMPTY(&fcore->copies) && ulnet_core_arm(fcore->core) == 0)
		poll(fds, 2, fcore->in_ring != 0 && io_uring_sq_ready(&fcore->ring) != 0 ? 1 : -1);
}
