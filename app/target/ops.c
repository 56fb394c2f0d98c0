/* SPDX-License-Identifier: BSD-3-Clause */
/* The system calls behind each operation of the back end. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "backing.h"

/* After a short count, the attempt at the rest reports any error. */
static int
transfer(struct file *file, const struct ulnet_backend_io *io)
{
	bool reads = io->op == ULNET_BACKEND_READ;

	for (uint32_t done = 0; done < io->length;) {
		char *buf = (char *)io->buf + done;
		off_t offset = (off_t)(io->offset + done);
		ssize_t count = reads ? pread(file->fd, buf, io->length - done, offset)
				      : pwrite(file->fd, buf, io->length - done, offset);

		if (count == 0)
			return reads ? file_fail(file, FILE_TRUNCATED) : -EIO;
		if (count < 0 && errno != EINTR)
			return -errno;
		done += (uint32_t)MAX(count, 0);
	}
	return 0;
}

/* One sync at a time, or another could succeed before the one that took an error has noted it. */
static int
sync_file(struct file *file)
{
	pthread_mutex_lock(&file->syncing);
	if (file->shared->sync_error == 0 && TEMP_FAILURE_RETRY(fdatasync(file->fd)) != 0)
		file->shared->sync_error = -errno;
	pthread_mutex_unlock(&file->syncing);
	/* Data in a replaced or truncated file is not durable. */
	return file_check(file) != 0 ? -ENOMEDIUM : file->shared->sync_error;
}

/* A sandbox that denies a call counts as a file that lacks it. */
static int
optional(long result)
{
	if (result == 0)
		return 0;
	return errno == EPERM || errno == ENOSYS ? -ENOTSUP : -errno;
}

static int
allocate(const struct file *file, const struct ulnet_backend_io *io, int mode)
{
	return optional(TEMP_FAILURE_RETRY(
		fallocate(file->fd, FALLOC_FL_KEEP_SIZE | mode, (off_t)io->offset, io->length)));
}

/* A device gets BLKDISCARD: Linux turns a punched hole there into a write of zeroes. */
static int
discard(const struct file *file, const struct ulnet_backend_io *io)
{
	uint64_t range[] = {io->offset, io->length};

	return file->is_device ? optional(ioctl(file->fd, BLKDISCARD, range))
			       : allocate(file, io, FALLOC_FL_PUNCH_HOLE);
}

/* On a device that cannot zero a range, FALLOC_FL_ZERO_RANGE has Linux write the zeroes. */
static int
zero(const struct file *file, const struct ulnet_backend_io *io)
{
	int rc = io->flags & ULNET_VOLUME_MAY_TRIM ? allocate(file, io, FALLOC_FL_PUNCH_HOLE)
						   : -ENOTSUP;

	if (rc != -ENOTSUP || (file->is_device && (io->flags & ULNET_VOLUME_FAST_ZERO)))
		return rc;
	return allocate(file, io, FALLOC_FL_ZERO_RANGE);
}

/* The end of the extent at @offset, with its flags in @flags; or a negative errno. */
static off_t
find_extent(const struct file *file, off_t offset, uint32_t *flags)
{
	off_t next = lseek(file->fd, offset, SEEK_DATA);

	*flags = ULNET_VOLUME_HOLE | ULNET_VOLUME_ZERO;
	if (next < 0)
		return errno == ENXIO ? INT64_MAX : -errno;
	if (next > offset)
		return next;
	*flags = 0;
	next = lseek(file->fd, offset, SEEK_HOLE);
	/* If a hole has been punched in between, one byte that counts as data does no harm. */
	return next < 0 ? -errno : MAX(next, offset + 1);
}

static int
find_extents(struct file *file, const struct ulnet_backend_io *io)
{
	struct ulnet_volume_extents *found = io->buf;
	off_t at = (off_t)io->offset, end = at + io->length;

	if (file->is_device)
		return -ENOTSUP;
	for (found->count = 0; at < end && found->count < ULNET_VOLUME_MAX_EXTENTS;
	     found->count++) {
		struct ulnet_volume_extent *extent = &found->extents[found->count];
		off_t next = find_extent(file, at, &extent->flags);

		if (next < 0)
			return next == -EINVAL ? -ENOTSUP : (int)next;
		extent->length = (uint32_t)(MIN(next, end) - at);
		at = next;
	}
	/* What a truncation has cut off must not pass for a hole. */
	return file_check(file);
}

static int
call(struct file *file, struct ulnet_backend_io *io)
{
	int rc;

	switch (io->op) {
	case ULNET_BACKEND_READ:
	case ULNET_BACKEND_WRITE:
		return transfer(file, io);
	case ULNET_BACKEND_FLUSH:
		return sync_file(file);
	case ULNET_BACKEND_DISCARD:
		return discard(file, io);
	case ULNET_BACKEND_WRITE_ZEROES:
		return zero(file, io);
	case ULNET_BACKEND_EXTENTS:
		return find_extents(file, io);
	case ULNET_BACKEND_GET_SIZE:
		rc = file_check(file);
		io->offset = file->shared->size;
		return rc;
	case ULNET_BACKEND_RECORD:
		return state_write_record(file);
	default:
		return -ENOTSUP;
	}
}

int
file_carry_out(struct file *file, struct ulnet_backend_io *io)
{
	int rc = file_status(file);

	if (rc == 0)
		rc = call(file, io);
	return rc != 0 ? rc : file_status(file);
}

/*
 * Unlike ftruncate(), allocating the last byte cannot shrink a file that something else has just
 * enlarged. The sync keeps a power failure from undoing what clients have been told.
 */
int
file_grow(void *arg, uint64_t *size)
{
	struct file *file = arg;
	int rc = file_check(file);

	if (rc == 0 && *size > file->shared->size) {
		if (file->is_device || file->read_only)
			return -ENOTSUP;
		rc = optional(fallocate(file->fd, 0, (off_t)*size - 1, 1));
		if (rc == -ENOTSUP)
			rc = ftruncate(file->fd, (off_t)*size) == 0 ? 0 : -errno;
		if (rc == 0)
			rc = sync_file(file);
	}
	*size = file->shared->size;
	return rc;
}
