/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening, checking and locking the file or block device behind a volume. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "backing.h"

#define PREDECESSOR_NS (3 * APP_SECOND)
#define BUFFER_ALIGNMENT 4096U /* of the target's buffers */

/* Sleep briefly; false when time is up. A killed target keeps its locks until its writes end. */
static bool
wait_for_predecessor(uint64_t since)
{
	app_sleep_us(2000);
	return app_now_ns() - since < PREDECESSOR_NS && !app_stopping();
}

/* Wait without a time limit: the keeper of an earlier target may have much data to sync. */
static void
wait_for_keeper(const struct file *file)
{
	uint64_t since = app_now_ns();

	while (file_is_closing(file) && wait_for_predecessor(since))
		;
	if (file_is_closing(file) && !app_stopping())
		app_log(ULNET_LOG_WARNING, "volume %s: waiting for the previous target's last sync",
			file->name);
	while (file_is_closing(file) && !app_stopping())
		app_sleep_us(10000);
}

static bool
is_same_storage(const struct file *file, const struct stat *status)
{
	return S_ISBLK(status->st_mode)
		       ? file->device == status->st_rdev && file->inode == 0
		       : file->device == status->st_dev && file->inode == status->st_ino;
}

/* Returns a descriptor or a negative errno: -ESTALE if the path now names other storage. */
static int
open_path(const struct file *file, int flags)
{
	int fd = open(file->path, flags | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return -errno;
	if (fstat(fd, &status) == 0 && is_same_storage(file, &status))
		return fd;
	close(fd);
	return -ESTALE;
}

static int
refuse_open(const struct file *file, char *error, int rc)
{
	return file_refuse(file, error, rc, "%s",
			   rc == -ESTALE ? "it was replaced just now: try again" : strerror(-rc));
}

static int
open_file(struct file *file, char *error)
{
	/* O_EXCL refuses a block device that is mounted. */
	int flags = file->read_only ? O_RDONLY : O_RDWR | (file->is_device ? O_EXCL : 0);
	uint64_t since = app_now_ns();

	file->own_fd = open_path(file, O_RDONLY);
	if (file->own_fd < 0)
		return refuse_open(file, error, file->own_fd);
	for (;;) {
		const char *why = "it is mounted or in use: release it, or add ,ro";
		bool busy = true;

		if (!file->read_only && file_is_closing(file)) {
			wait_for_keeper(file);
			since = app_now_ns();
		}
		if (file->fd < 0)
			file->fd = open_path(file, flags);
		if (file->fd >= 0)
			why = file_try_lock(file, &busy);
		else if (!file->read_only && (file->fd == -EROFS || file->fd == -EACCES))
			return file_refuse(
				file, error, file->fd,
				"it cannot be opened for writing: allow that, or add ,ro");
		else if (file->fd != -EBUSY)
			return refuse_open(file, error, file->fd);
		if (why == NULL)
			return 0;
		if (!busy || !wait_for_predecessor(since))
			return file_refuse(file, error, -EBUSY, "%s", why);
	}
}

/* The alignment of offsets and lengths for O_DIRECT, or 0 if O_DIRECT cannot be used. */
static uint32_t
direct_alignment(const struct file *file, const struct stat *status)
{
	struct statx details;
	int sector = 0;

	if (S_ISBLK(status->st_mode))
		return ioctl(file->fd, BLKSSZGET, &sector) == 0 ? (uint32_t)sector : 0;
	if (statx(file->fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &details) != 0 ||
	    !(details.stx_mask & STATX_DIOALIGN))
		return BUFFER_ALIGNMENT;
	return details.stx_dio_mem_align <= BUFFER_ALIGNMENT ? details.stx_dio_offset_align : 0;
}

static int
measure(struct file *file, const struct stat *status, char *error)
{
	off_t size = lseek(file->fd, 0, SEEK_END);
	uint32_t alignment = direct_alignment(file, status);
	struct statfs where;

	if (size < 0)
		return refuse_open(file, error, -errno);
	if (size == 0)
		return file_refuse(file, error, -EINVAL,
				   "it is empty: give it a size, as with `truncate -s 1G`");
	file->shared->size = (uint64_t)size;
	if (file->pi && file->shared->size % PI_BLOCK != 0)
		return file_refuse(
			file, error, -EINVAL,
			"pi needs a multiple of 512 bytes: pad it with `truncate -s %%512`");
	file->in_memory = S_ISREG(status->st_mode) && fstatfs(file->fd, &where) == 0 &&
			  (where.f_type == TMPFS_MAGIC || where.f_type == RAMFS_MAGIC);
	/* O_DIRECT cannot write a partial block at the end of the file. */
	file->direct = !file->in_memory && alignment != 0 && file->shared->size % alignment == 0 &&
		       fcntl(file->fd, F_SETFL, O_DIRECT) == 0;
	/* Linux allows this only to the file's owner. */
	fcntl(file->fd, F_SETFL, O_NOATIME | (file->direct ? O_DIRECT : 0));
	file->block_size = MAX(file->direct ? alignment : 1, file->pi ? PI_BLOCK : 1);
	return 0;
}

static int
identify(struct file *file, char *error)
{
	bool lasts = file_identify(file);

	state_count_truncations(file);
	if (file->id[0] == '\0') {
		snprintf(file->id, sizeof(file->id), "%016" PRIx64, file->storage);
		if (!lasts)
			app_log(ULNET_LOG_WARNING,
				"volume %s: %s has no serial number, so running clients will "
				"refuse it after a reboot: name it with ,id=",
				file->name, file->path);
	}
	return files_claim_id(file, error);
}

/* A System V segment, as a memfd would count against `ulimit -f`. It goes with its last user. */
static int
share_memory(struct file *file, char *error)
{
	size_t size = sizeof(*file->shared) + (file->read_only ? 0 : ulnet_run_size());
	void *shared;
	int rc;

	file->shared_id = shmget(IPC_PRIVATE, size, SHM_NORESERVE | 0600);
	if (file->shared_id < 0)
		return file_refuse(
			file, error, -errno,
			"cannot get shared memory (%s): raise kernel.shmmni or kernel.shmmax",
			strerror(errno));
	shared = shmat(file->shared_id, NULL, 0);
	rc = (intptr_t)shared != -1 ? 0 : -errno;
	shmctl(file->shared_id, IPC_RMID, NULL);
	if (rc != 0)
		return refuse_open(file, error, rc);
	file->shared = shared;
	return 0;
}

static void
warn_of_size_limit(const struct file *file)
{
	struct rlimit limit;

	if (!file->is_device && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
	    limit.rlim_cur < file->shared->size)
		app_log(ULNET_LOG_WARNING,
			"volume %s: writes past byte %" PRIu64 " will fail: raise `ulimit -f`",
			file->name, (uint64_t)limit.rlim_cur);
}

int
file_acquire(struct file *file, char *error)
{
	struct stat status;
	int rc;

	if (stat(file->path, &status) != 0)
		return refuse_open(file, error, -errno);
	if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return file_refuse(file, error, -EINVAL,
				   "it is neither a regular file nor a block device");
	file->is_device = S_ISBLK(status.st_mode);
	file->device = file->is_device ? status.st_rdev : status.st_dev;
	file->inode = file->is_device ? 0 : status.st_ino;
	file->had_no_name = status.st_nlink == 0;
	rc = files_claim_storage(file, error);
	if (rc == 0)
		rc = open_file(file, error);
	if (rc == 0)
		rc = share_memory(file, error);
	if (rc == 0)
		rc = measure(file, &status, error);
	if (rc != 0)
		return rc;
	file_watch(file);
	rc = identify(file, error);
	if (rc != 0 || file->read_only)
		return rc;
	warn_of_size_limit(file);
	return state_begin_run(file, error);
}

void
file_release(struct file *file)
{
	const int fds[] = {file->own_fd, file->fd};

	file_unwatch(file);
	for (size_t i = 0; i < sizeof(fds) / sizeof(fds[0]); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	if (file->shared != NULL)
		shmdt(file->shared);
}
