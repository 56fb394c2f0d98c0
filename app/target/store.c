/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening the files and block devices behind volumes. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "backing.h"
#include "common/program.h"

#define PREDECESSOR_NS (3 * APP_SECOND)
#define BUFFER_ALIGNMENT 4096U /* of ulnet_buf_get() */

static int
refuse(const struct store *store, const char *why)
{
	return app_error(APP_EXIT_FAILURE, "volume %s: %s: %s", store->name, store->path, why);
}

/* Sleep briefly; false when time is up. A killed target keeps its locks until its writes end. */
static bool
wait_for_predecessor(uint64_t since)
{
	app_sleep_us(2000);
	return app_now_ns() - since < PREDECESSOR_NS && !app_stopping();
}

/* Wait without a time limit: the keeper of an earlier target may have much data to sync. */
static void
wait_for_keeper(const struct store *store)
{
	uint64_t since = app_now_ns();

	while (store_is_closing(store) && wait_for_predecessor(since))
		;
	if (store_is_closing(store) && !app_stopping())
		app_log(ULNET_LOG_WARNING, "volume %s: waiting for the previous target's last sync",
			store->name);
	while (store_is_closing(store) && !app_stopping())
		app_sleep_us(10000);
}

static bool
is_same_storage(const struct backing *backing, const struct stat *status)
{
	return S_ISBLK(status->st_mode)
		       ? backing->device == status->st_rdev && backing->inode == 0
		       : backing->device == status->st_dev && backing->inode == status->st_ino;
}

/* Returns a descriptor or a negative errno: -ESTALE if the path now names other storage. */
static int
open_path(const struct store *store, int flags)
{
	int fd = open(store->path, flags | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return -errno;
	if (fstat(fd, &status) == 0 && is_same_storage(store->backing, &status))
		return fd;
	close(fd);
	return -ESTALE;
}

static int
refuse_open(const struct store *store, int rc)
{
	return refuse(store, rc == -ESTALE ? "it was replaced just now: start the target again"
					   : strerror(-rc));
}

static int
open_file(struct store *store)
{
	/* O_EXCL refuses a block device that is mounted. */
	int flags = store->read_only ? O_RDONLY : O_RDWR | (store->is_device ? O_EXCL : 0);
	uint64_t since = app_now_ns();

	store->backing->own_fd = open_path(store, O_RDONLY);
	if (store->backing->own_fd < 0)
		return refuse_open(store, store->backing->own_fd);
	for (;;) {
		const char *why = "it is mounted or in use: release it, or add ,ro";
		bool busy = true;

		if (!store->read_only && store_is_closing(store)) {
			wait_for_keeper(store);
			since = app_now_ns();
		}
		if (store->fd < 0)
			store->fd = open_path(store, flags);
		if (store->fd >= 0)
			why = store_try_lock(store, &busy);
		else if (!store->read_only && (store->fd == -EROFS || store->fd == -EACCES))
			return refuse(store,
				      "it cannot be opened for writing: allow that, or add ,ro");
		else if (store->fd != -EBUSY)
			return refuse_open(store, store->fd);
		if (why == NULL)
			return 0;
		if (!busy || !wait_for_predecessor(since))
			return refuse(store, why);
	}
}

/* The alignment of offsets and lengths for O_DIRECT, or 0 if O_DIRECT cannot be used. */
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
	/* O_DIRECT cannot write a partial block at the end of the file. */
	store->direct = !store->in_memory && alignment != 0 && store->size % alignment == 0 &&
			fcntl(store->fd, F_SETFL, O_DIRECT) == 0;
	store->block_size = MAX(store->direct ? alignment : 1, store->pi ? VOL_PI_BLOCK : 1);
	return 0;
}

/* Set the store's id. Refuse two devices with one id: clients could not tell them apart. */
static int
identify(struct store *store, const struct store *first, const char *state_dir)
{
	bool lasts = store_identify(store);

	if (state_count_truncations(store, state_dir) != 0)
		return refuse(store, "out of memory");
	if (store->id[0] == '\0') {
		snprintf(store->id, sizeof(store->id), "%016" PRIx64, store->storage);
		if (!lasts)
			app_log(ULNET_LOG_WARNING,
				"volume %s: %s has no serial number, so running clients will "
				"refuse "
				"it after a reboot: name it with ,id=",
				store->name, store->path);
	}
	for (const struct store *other = first; other != store; other++)
		if (strcmp(other->id, store->id) == 0 &&
		    (other->backing->device != store->backing->device ||
		     other->backing->inode != store->backing->inode))
			return refuse(store, "another volume has the same identity: if the two "
					     "differ, give each an ,id= of its own");
	return 0;
}

static int
open_store(struct store *store, const struct store *first, const char *state_dir)
{
	struct backing *backing = malloc(sizeof(*backing));
	struct stat status;
	int rc;

	store->fd = -1;
	store->backing = backing;
	if (backing == NULL)
		return refuse(store, "out of memory");
	*backing = (struct backing){.own_fd = -1, .record_fd = -1};
	if (stat(store->path, &status) != 0)
		return refuse(store, strerror(errno));
	if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return refuse(store, "it is neither a regular file nor a block device");
	store->is_device = S_ISBLK(status.st_mode);
	backing->device = store->is_device ? status.st_rdev : status.st_dev;
	backing->inode = store->is_device ? 0 : status.st_ino;
	backing->had_no_name = status.st_nlink == 0;
	for (const struct store *other = first; other != store; other++)
		if (is_same_storage(other->backing, &status) && !other->read_only &&
		    !store->read_only)
			return refuse(store, "another volume writes to it: add ,ro to one of them");
	rc = open_file(store);
	if (rc == 0)
		rc = measure(store, &status);
	if (rc != 0)
		return rc;
	store_watch(store);
	return identify(store, first, state_dir);
}

static void
warn_of_size_limit(const struct store *store)
{
	struct rlimit limit;

	if (!store->is_device && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
	    limit.rlim_cur < store->size)
		app_log(ULNET_LOG_WARNING,
			"volume %s: writes past byte %" PRIu64 " will fail: raise `ulimit -f`",
			store->name, (uint64_t)limit.rlim_cur);
}

static int
begin_run(struct store *store, const char *state_dir)
{
	uint64_t random;
	const char *dir;
	int rc;

	if (store->read_only)
		return store_begin_run(store, 0);
	if (getrandom(&random, sizeof(random), 0) < 0)
		return app_error(APP_EXIT_FAILURE, NO_GETRANDOM, strerror(errno));
	rc = state_open(store, state_dir, &dir);
	if (rc != 0)
		return app_error(APP_EXIT_FAILURE,
				 "volume %s: cannot keep its record in %s (%s): give --state-dir a "
				 "directory that is writable and lasts",
				 store->name, dir, strerror(-rc));
	rc = store_begin_run(store, random);
	if (rc != 0)
		return app_error(APP_EXIT_FAILURE, "volume %s: cannot write its record (%s): %s",
				 store->name, strerror(-rc),
				 rc == -ENOMEM ? "free some memory" : "check the disk, or add ,ro");
	warn_of_size_limit(store);
	return 0;
}

int
stores_open(struct store *stores, unsigned count, const char *state_dir)
{
	int rc = 0;

	for (unsigned i = 0; i < count && rc == 0; i++)
		rc = open_store(&stores[i], stores, state_dir);
	for (unsigned i = 0; i < count && rc == 0; i++)
		rc = begin_run(&stores[i], state_dir);
	if (rc != 0)
		stores_close(stores, count);
	return rc;
}

static int
open_sync_fds(struct store *store, unsigned cores)
{
	unsigned *count = &store->backing->sync_fd_count;

	store->sync_fds = calloc(cores, sizeof(*store->sync_fds));
	if (store->sync_fds == NULL)
		return refuse(store, "out of memory");
	for (; *count < cores; ++*count) {
		store->sync_fds[*count] = open_path(store, O_RDONLY);
		if (store->sync_fds[*count] < 0)
			return refuse_open(store, store->sync_fds[*count]);
	}
	return 0;
}

int
stores_open_sync_fds(struct store *stores, unsigned count, unsigned cores)
{
	int rc = 0;

	for (unsigned i = 0; i < count && rc == 0; i++)
		if (!stores[i].read_only)
			rc = open_sync_fds(&stores[i], cores);
	return rc;
}

int
store_sync(const struct store *store)
{
	return fdatasync(store->backing->own_fd) == 0 ? 0 : -errno;
}

void
stores_close(struct store *stores, unsigned count)
{
	for (struct store *store = stores; store != stores + count && store->backing != NULL;
	     store++) {
		struct backing *backing = store->backing;

		store_free_run(store);
		store_unwatch(store);
		state_close(store);
		while (backing->sync_fd_count != 0)
			close(store->sync_fds[--backing->sync_fd_count]);
		free(store->sync_fds);
		if (backing->own_fd >= 0)
			close(backing->own_fd);
		if (store->fd >= 0)
			close(store->fd);
		free(backing);
	}
}
