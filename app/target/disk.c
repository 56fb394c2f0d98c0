/* SPDX-License-Identifier: BSD-3-Clause */
/* One core's io_uring. */
#include "disk.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdlib.h>
#include <unistd.h>

#define REAP_BUDGET 64
#define COPY_BUDGET 65536U /* bytes that one poll reads from memory, and the most in one read */

struct disk {
	struct io_uring ring;
	struct disk_op *copies, **last_copy;
};

int
disk_create(unsigned depth, struct disk **created)
{
	struct disk *disk = calloc(1, sizeof(*disk));
	int rc = disk != NULL ? io_uring_queue_init(depth, &disk->ring, 0) : -ENOMEM;

	if (rc != 0) {
		free(disk);
		return rc;
	}
	disk->last_copy = &disk->copies;
	*created = disk;
	return 0;
}

void
disk_destroy(struct disk *disk)
{
	io_uring_queue_exit(&disk->ring);
	free(disk);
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
		io_uring_prep_fallocate(sqe, op->fd,
					FALLOC_FL_KEEP_SIZE |
						(op->kind == DISK_PUNCH ? FALLOC_FL_PUNCH_HOLE
									: FALLOC_FL_ZERO_RANGE),
					(off_t)op->offset, op->length);
	}
}

void
disk_start(struct disk *disk, struct disk_op *op)
{
	struct io_uring_sqe *sqe;

	/* For such a file io_uring would wake a thread, which costs more than a small copy. */
	if (op->kind == DISK_READ && op->in_memory && op->length <= COPY_BUDGET) {
		op->next = NULL;
		*disk->last_copy = op;
		disk->last_copy = &op->next;
		return;
	}
	sqe = io_uring_get_sqe(&disk->ring);
	assert(sqe != NULL);
	prepare(sqe, op);
	io_uring_sqe_set_data(sqe, op);
}

static bool
copy_some(struct disk *disk)
{
	bool any = disk->copies != NULL;

	for (uint32_t bytes = 0; disk->copies != NULL && bytes < COPY_BUDGET;) {
		struct disk_op *op = disk->copies;
		ssize_t count = pread(op->fd, op->buf, op->length, (off_t)op->offset);

		bytes += op->length;
		disk->copies = op->next;
		if (disk->copies == NULL)
			disk->last_copy = &disk->copies;
		op->done(op, count >= 0 ? (int)count : -errno);
	}
	return any;
}

bool
disk_poll(struct disk *disk)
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
	return copy_some(disk) || work;
}

int
disk_fd(const struct disk *disk)
{
	return disk->ring.ring_fd;
}

bool
disk_is_backed_up(const struct disk *disk)
{
	return io_uring_sq_ready(&disk->ring) != 0;
}
