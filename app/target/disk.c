/* SPDX-License-Identifier: BSD-3-Clause */
/* One core's io_uring, with threads for operations that io_uring lacks or a sandbox denies. */
#include "disk.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "store.h"
#include "workers.h"

#define REAP_BUDGET 64
#define COPY_BUDGET 65536U /* for a file in memory: the most bytes per poll, and per read */

struct disk {
	struct io_uring ring;
	int ring_error;
	struct workers *workers;
	struct disk_op *copies, **last_copy;
};

static int
fallocate_mode(const struct disk_op *op)
{
	return FALLOC_FL_KEEP_SIZE |
	       (op->kind == DISK_PUNCH ? FALLOC_FL_PUNCH_HOLE : FALLOC_FL_ZERO_RANGE);
}

static ssize_t
system_call(const struct disk_op *op)
{
	uint64_t range[] = {op->offset, op->length};

	switch (op->kind) {
	case DISK_READ:
		return pread(op->fd, op->buf, op->length, (off_t)op->offset);
	case DISK_WRITE:
		return pwrite(op->fd, op->buf, op->length, (off_t)op->offset);
	case DISK_SYNC:
		return fdatasync(op->fd);
	case DISK_TRIM:
		return ioctl(op->fd, BLKDISCARD, range);
	default:
		return fallocate(op->fd, fallocate_mode(op), (off_t)op->offset, op->length);
	}
}

static int
run_blocking(const struct disk_op *op)
{
	ssize_t result;

	if (op->kind == DISK_CHECK)
		return (int)store_check(op->store);
	if (op->kind == DISK_RECORD)
		return store_update_record(op->store, op->buf);
	result = TEMP_FAILURE_RETRY(system_call(op));
	return result >= 0 ? (int)result : -errno;
}

/* A sandbox may allow io_uring_setup() and deny io_uring_enter(), so try a no-op. */
static int
open_ring(struct io_uring *ring, unsigned depth)
{
	struct io_uring_cqe *cqe;
	int rc = io_uring_queue_init(depth, ring, 0);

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
disk_create(unsigned depth, const cpu_set_t *cpus, struct disk **created)
{
	struct disk *disk = calloc(1, sizeof(*disk));
	int rc = disk != NULL ? workers_create(run_blocking, cpus, &disk->workers) : -ENOMEM;

	if (rc != 0) {
		free(disk);
		return rc;
	}
	disk->ring_error = open_ring(&disk->ring, depth);
	disk->last_copy = &disk->copies;
	*created = disk;
	return 0;
}

void
disk_destroy(struct disk *disk)
{
	if (disk->ring_error == 0)
		io_uring_queue_exit(&disk->ring);
	workers_destroy(disk->workers);
	free(disk);
}

int
disk_ring_error(const struct disk *disk)
{
	return disk->ring_error;
}

static void
prepare(struct io_uring_sqe *sqe, const struct disk_op *op)
{
	switch (op->kind) {
	case DISK_READ:
		io_uring_prep_read(sqe, op->fd, op->buf, op->length, op->offset);
		break;
	case DISK_WRITE:
		io_uring_prep_write(sqe, op->fd, op->buf, op->length, op->offset);
		break;
	case DISK_SYNC:
		io_uring_prep_fsync(sqe, op->fd, IORING_FSYNC_DATASYNC);
		break;
	default:
		/* The type of the offset differs between releases of liburing. */
		io_uring_prep_fallocate(sqe, op->fd, fallocate_mode(op), 0, op->length);
		sqe->off = op->offset;
	}
}

void
disk_start(struct disk *disk, struct disk_op *op)
{
	struct io_uring_sqe *sqe;

	/* Read a file in memory on this core: io_uring would wake a thread, which costs more. */
	if (op->kind == DISK_READ && op->in_memory && op->length <= COPY_BUDGET) {
		op->next = NULL;
		*disk->last_copy = op;
		disk->last_copy = &op->next;
		return;
	}
	if (disk->ring_error != 0 || op->kind >= DISK_TRIM) {
		workers_submit(disk->workers, op);
		return;
	}
	sqe = io_uring_get_sqe(&disk->ring);
	assert(sqe != NULL);
	prepare(sqe, op);
	io_uring_sqe_set_data(sqe, op);
}

void
disk_post(struct disk *disk, struct disk_op *op)
{
	workers_complete(disk->workers, op, 0);
}

static bool
copy_some(struct disk *disk)
{
	bool any = disk->copies != NULL;

	for (uint32_t bytes = 0; disk->copies != NULL && bytes < COPY_BUDGET;) {
		struct disk_op *op = disk->copies;

		bytes += op->length;
		disk->copies = op->next;
		if (disk->copies == NULL)
			disk->last_copy = &disk->copies;
		op->done(op, run_blocking(op));
	}
	return any;
}

static bool
poll_ring(struct disk *disk)
{
	bool work = io_uring_sq_ready(&disk->ring) != 0 && io_uring_submit(&disk->ring) > 0;
	struct io_uring_cqe *cqe;

	for (unsigned n = 0; n < REAP_BUDGET && io_uring_peek_cqe(&disk->ring, &cqe) == 0; n++) {
		struct disk_op *op = io_uring_cqe_get_data(cqe);
		int result = cqe->res;

		io_uring_cqe_seen(&disk->ring, cqe);
		if (result == -EINTR || result == -EAGAIN)
			disk_start(disk, op);
		else
			op->done(op, result);
		work = true;
	}
	return work;
}

bool
disk_poll(struct disk *disk)
{
	bool work = workers_reap(disk->workers);

	if (disk->ring_error == 0 && poll_ring(disk))
		work = true;
	return copy_some(disk) || work;
}

int
disk_fd(const struct disk *disk, unsigned index)
{
	if (index == 0)
		return workers_fd(disk->workers);
	return disk->ring_error == 0 ? disk->ring.ring_fd : -1;
}

bool
disk_is_backed_up(const struct disk *disk)
{
	return disk->ring_error == 0 && io_uring_sq_ready(&disk->ring) != 0;
}
