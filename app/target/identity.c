/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A fingerprint of the storage behind a volume, made from facts that survive a rename and a reboot.
 */
#include <fcntl.h>
#include <isa-l/crc64.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "backing.h"

#define BOOT_ID "/proc/sys/kernel/random/boot_id"

/* The result of XFS_IOC_FSGEOMETRY_V1, declared here to avoid depending on XFS's headers. */
struct xfs_geometry {
	uint64_t sizes[8];
	uint8_t uuid[16];
	uint32_t rest[7];
};

#define XFS_GET_GEOMETRY _IOR('X', 100, struct xfs_geometry)

static void
add(uint64_t *sum, const void *bytes, size_t length)
{
	*sum = crc64_ecma_refl(*sum, bytes, length);
}

static void
add_number(uint64_t *sum, uint64_t number)
{
	add(sum, &number, sizeof(number));
}

/* The first line of a file in /sys or /proc. Returns whether it has any text. */
static bool
read_line(int dir, const char *name, char line[PATH_MAX])
{
	int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
	ssize_t count = fd >= 0 ? read(fd, line, PATH_MAX - 1) : 0;

	if (fd >= 0)
		close(fd);
	line[count > 0 ? count : 0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return line[strspn(line, " ")] != '\0';
}

static bool
add_line(uint64_t *sum, int dir, const char *name)
{
	char line[PATH_MAX];

	if (!read_line(dir, name, line))
		return false;
	add(sum, line, strlen(line) + 1);
	return true;
}

/* The file system's id tells a snapshot from its origin. Skip an id that is a device number. */
static void
add_file_system(uint64_t *sum, int fd, const struct statfs *where, dev_t device)
{
	struct xfs_geometry geometry = {0};
	uint32_t id[2];

	memcpy(id, &where->f_fsid, sizeof(id));
	if (where->f_type == XFS_SUPER_MAGIC && ioctl(fd, XFS_GET_GEOMETRY, &geometry) == 0)
		add(sum, geometry.uuid, sizeof(geometry.uuid));
	else if (id[0] != device || id[1] != 0)
		add(sum, id, sizeof(id));
}

/* For a file system that reports neither a generation nor a birth time, such as NFS or FUSE. */
static void
add_handle_and_path(uint64_t *sum, int fd, const char *path)
{
	struct file_handle *handle = malloc(sizeof(*handle) + MAX_HANDLE_SZ);
	char real[PATH_MAX];
	int mount;

	if (handle != NULL) {
		handle->handle_bytes = MAX_HANDLE_SZ;
		if (name_to_handle_at(fd, "", handle, &mount, AT_EMPTY_PATH) == 0)
			add(sum, handle->f_handle, handle->handle_bytes);
	}
	free(handle);
	if (realpath(path, real) != NULL)
		add(sum, real, strlen(real));
}

/* A new file that reuses an inode number has another generation and another time of birth. */
static void
add_file(uint64_t *sum, int fd, const struct stat *status, const char *path)
{
	struct statfs where = {0};
	struct statx details;
	long generation = 0;
	bool unique = ioctl(fd, FS_IOC_GETVERSION, &generation) == 0;

	fstatfs(fd, &where);
	add_file_system(sum, fd, &where, status->st_dev);
	add_number(sum, status->st_ino);
	add_number(sum, (uint64_t)generation);
	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &details) == 0 &&
	    (details.stx_mask & STATX_BTIME)) {
		add_number(sum, (uint64_t)details.stx_btime.tv_sec);
		add_number(sum, details.stx_btime.tv_nsec);
		unique = true;
	}
	if (!unique)
		add_handle_and_path(sum, fd, path);
}

/* A loop device is identified by its backing file and its offset in that file. */
static bool
add_loop(uint64_t *sum, int fd, int disk)
{
	struct loop_info64 loop = {0};
	char path[PATH_MAX];
	struct stat status;
	bool found;
	int file;

	if (!read_line(disk, "loop/backing_file", path) || ioctl(fd, LOOP_GET_STATUS64, &loop) != 0)
		return false;
	file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (file < 0)
		return false;
	found = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
		status.st_ino == loop.lo_inode && status.st_dev == loop.lo_device;
	if (found) {
		add_file(sum, file, &status, path);
		add_number(sum, loop.lo_offset);
	}
	close(file);
	return found;
}

static bool
add_disk_name(uint64_t *sum, int fd, int disk)
{
	static const char *const names[] = {"wwid",    "device/wwid", "dm/uuid",
					    "md/uuid", "serial",      "device/serial"};

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		if (add_line(sum, disk, names[i]))
			return true;
	return add_loop(sum, fd, disk);
}

/* A partition is identified by its disk and first sector. Returns whether the disk has an id. */
static bool
add_device(uint64_t *sum, int fd, dev_t device)
{
	char path[64];
	bool named;
	int dir, disk;

	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u", major(device), minor(device));
	dir = open(path, O_PATH | O_CLOEXEC);
	if (dir < 0)
		return false;
	disk = openat(dir, add_line(sum, dir, "start") ? ".." : ".", O_PATH | O_CLOEXEC);
	close(dir);
	if (disk < 0)
		return false;
	named = add_disk_name(sum, fd, disk);
	close(disk);
	return named;
}

bool
file_identify(struct file *file)
{
	struct stat status = {0};

	file->base = 0;
	if (!file->is_device) {
		fstat(file->own_fd, &status);
		add_file(&file->base, file->own_fd, &status, file->path);
		return true;
	}
	if (add_device(&file->base, file->own_fd, file->device))
		return true;
	/* The device's numbers hold for this boot only; without a boot id, for this run only. */
	add_number(&file->base, file->device);
	add_number(&file->base, file->disk_number);
	if (!add_line(&file->base, AT_FDCWD, BOOT_ID))
		add_number(&file->base, app_now_ns());
	return false;
}
