/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening the files and block devices behind volumes. */
#include "store.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/program.h"
#include "volume_wire.h"

#define PREDECESSOR_NS (3 * APP_SECOND)
#define BUFFER_ALIGNMENT 4096U /* of ulnet_buf_get() */

static int
refuse(const struct store *store, const char *why)
{
	return app_error(APP_EXIT_FAILURE, "volume %s: %s: %s", store->name, store->path, why);
}

/* A target that was killed holds on to its files until its last write has ended. */
static bool
wait_for_predecessor(uint64_t since)
{
	app_sleep_us(2000);
	return app_now_ns() - since < PREDECESSOR_NS && !app_stopping();
}

static int
open_file(struct store *store, const struct stat *status)
{
	/* O_EXCL refuses a block device that is mounted. */
	int flags = store->read_only ? O_RDONLY : O_RDWR | (S_ISBLK(status->st_mode) ? O_EXCL : 0);
	uint64_t since = app_now_ns();

	while ((store->fd = open(store->path, flags | O_CLOEXEC)) < 0) {
		int error = errno;

		if (!store->read_only && (error == EROFS || error == EACCES))
			return refuse(store,
				      "it cannot be opened for writing: allow that, or add ,ro");
		if (error != EBUSY)
			return refuse(store, strerror(error));
		if (!wait_for_predecessor(since))
			return refuse(store, "it is mounted or in use: release it, or add ,ro");
	}
	while (!store->read_only && flock(store->fd, LOCK_EX | LOCK_NB) != 0) {
		if (errno != EWOULDBLOCK)
			return refuse(store, "it cannot be locked: use another file system");
		if (!wait_for_predecessor(since))
			return refuse(store,
				      "another process has it locked: stop that, or add ,ro");
	}
	return 0;
}

/* What O_DIRECT asks of offsets and lengths, or 0 if the file cannot have it. */
static uint32_t
direct_alignment(const struct store *store, const struct stat *status)
{
	struct statx details;
	int sector = 0;

	if (S_ISBLK(status->st_mode))
		return ioctl(store->fd, BLKSSZGET, &sector) == 0 ? (uint32_t)sector : 0;
	if (statx(store->fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &details) != 0 ||
	    !(details.stx_mask & STATX_DIOALIGN))
		return BUFFER_ALIGNMENT;
	return details.stx_dio_mem_align <= BUFFER_ALIGNMENT ? details.stx_dio_offset_align : 0;
}

static int
measure(struct store *store, const struct stat *status)
{
	off_t size = lseek(store->fd, 0, SEEK_END);
	uint32_t alignment = direct_alignment(store, status);
	struct statfs where;

	if (size < 0)
		return refuse(store, strerror(errno));
	if (size == 0)
		return refuse(store, "it is empty: give it a size, as with `truncate -s 1G`");
	store->size = (uint64_t)size;
	if (store->pi && store->size % VOL_PI_BLOCK != 0)
		return refuse(store,
			      "pi needs a multiple of 512 bytes: pad it with `truncate -s %512`");
	store->in_memory = S_ISREG(status->st_mode) && fstatfs(store->fd, &where) == 0 &&
			   (where.f_type == TMPFS_MAGIC || where.f_type == RAMFS_MAGIC);
	/* A last block that is not whole could not be written directly. */
	store->direct = !store->in_memory && alignment != 0 && store->size % alignment == 0 &&
			fcntl(store->fd, F_SETFL, O_DIRECT) == 0;
	store->block_size = MAX(store->direct ? alignment : 1, store->pi ? VOL_PI_BLOCK : 1);
	return 0;
}

static int
open_sync_fds(struct store *store, unsigned cores)
{
	char path[sizeof("/proc/self/fd/") + 16];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", store->fd);
	store->sync_fds = calloc(cores, sizeof(*store->sync_fds));
	if (store->sync_fds == NULL)
		return refuse(store, "out of memory");
	for (; store->sync_fd_count < cores; store->sync_fd_count++) {
		store->sync_fds[store->sync_fd_count] = open(path, O_RDONLY | O_CLOEXEC);
		if (store->sync_fds[store->sync_fd_count] < 0)
			return refuse(store, strerror(errno));
	}
	return 0;
}

static int
open_store(struct store *store, const struct store *first, unsigned cores)
{
	struct stat status;
	int rc;

	store->fd = -1;
	if (stat(store->path, &status) != 0)
		return refuse(store, strerror(errno));
	if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return refuse(store, "it is neither a regular file nor a block device");
	store->device = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
	store->inode = S_ISBLK(status.st_mode) ? 0 : status.st_ino;
	for (const struct store *other = first; other != store; other++)
		if (other->device == store->device && other->inode == store->inode &&
		    !other->read_only && !store->read_only)
			return refuse(store, "another volume writes to it: add ,ro to one of them");
	rc = open_file(store, &status);
	if (rc == 0)
		rc = measure(store, &status);
	return rc != 0 || store->read_only ? rc : open_sync_fds(store, cores);
}

int
stores_open(struct store *stores, unsigned count, unsigned cores)
{
	for (unsigned i = 0; i < count; i++) {
		int rc = open_store(&stores[i], stores, cores);

		if (rc != 0) {
			stores_close(stores, i + 1);
			return rc;
		}
	}
	return 0;
}

void
stores_close(struct store *stores, unsigned count)
{
	for (struct store *store = stores; store != stores + count; store++) {
		while (store->sync_fd_count != 0)
			close(store->sync_fds[--store->sync_fd_count]);
		free(store->sync_fds);
		if (store->fd >= 0)
			close(store->fd);
	}
}
