/* SPDX-License-Identifier: BSD-3-Clause */
/* The items of a run, as files in the state directory. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <isa-l/crc64.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <ulnet/target.h>
#include <unistd.h>

#include "util/base.h"

#define RESENDS_LIFE_S (7 * 24 * 3600)
#define NAME_SIZE 32
#define KEY_DIGITS 16

const char *
ulnet_state_dir(const char *dir, char *path, size_t size)
{
	const char *systemd = getenv("STATE_DIRECTORY"), *base = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (dir != NULL)
		snprintf(path, size, "%s", dir);
	else if (systemd != NULL)
		snprintf(path, size, "%.*s", (int)strcspn(systemd, ":"), systemd);
	else if (geteuid() == 0 || (base == NULL && home == NULL))
		snprintf(path, size, "/var/lib/ulnet");
	else if (base != NULL)
		snprintf(path, size, "%s/ulnet", base);
	else
		snprintf(path, size, "%s/.local/state/ulnet", home);
	return path;
}

/* Returns NULL with errno set. With @create it first does as `mkdir -p`. */
static DIR *
open_dir(const char *dir, bool create)
{
	char path[PATH_MAX + 1];

	ulnet_state_dir(dir, path, sizeof(path));
	for (char *at = path; create && *at != '\0';) {
		char ending;

		at = strchrnul(at + 1, '/');
		ending = *at;
		*at = '\0';
		mkdir(path, 0700);
		*at = ending;
	}
	return opendir(path);
}

static int
open_item(DIR *dir, const char *id, enum ulnet_run_item item, int flags)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%0*" PRIx64 ".%s", KEY_DIGITS,
		 crc64_ecma_refl(0, (const unsigned char *)id, strlen(id)),
		 item == ULNET_RUN_RECORD ? "record" : "resends");
	return openat(dirfd(dir), name, flags | O_CLOEXEC, 0600);
}

/* The table of a volume that is never served again would stay forever. */
static void
remove_old_tables(DIR *dir)
{
	const struct dirent *entry;
	struct stat status;

	while ((entry = readdir(dir)) != NULL)
		if (strlen(entry->d_name) > KEY_DIGITS &&
		    strcmp(entry->d_name + KEY_DIGITS, ".resends") == 0 &&
		    fstatat(dirfd(dir), entry->d_name, &status, 0) == 0 &&
		    status.st_mtime < time(NULL) - RESENDS_LIFE_S)
			unlinkat(dirfd(dir), entry->d_name, 0);
}

static int
read_all(int fd, void **data, size_t *length)
{
	struct stat status;
	ssize_t count;
	int rc;

	if (fstat(fd, &status) != 0)
		return -errno;
	if (status.st_size == 0)
		return -ENOENT;
	*data = malloc((size_t)status.st_size);
	if (*data == NULL)
		return -ENOMEM;
	count = TEMP_FAILURE_RETRY(read(fd, *data, (size_t)status.st_size));
	*length = (size_t)status.st_size;
	if (count == status.st_size)
		return 0;
	rc = count < 0 ? -errno : -EIO;
	free(*data);
	return rc;
}

/* A directory that is out of reach holds nothing of ours, and a later save reports it. */
int
ulnet_state_load(const char *dir, const char *id, enum ulnet_run_item item, void **data,
		 size_t *length)
{
	DIR *opened = open_dir(dir, false);
	int fd, rc;

	if (opened == NULL)
		return errno == EACCES || errno == ENOTDIR ? -ENOENT : -errno;
	if (item == ULNET_RUN_RESENDS)
		remove_old_tables(opened);
	fd = open_item(opened, id, item, O_RDONLY);
	rc = fd >= 0 ? read_all(fd, data, length) : -errno;
	if (fd >= 0)
		close(fd);
	closedir(opened);
	return rc;
}

/* A record is overwritten in place, within one sector, so that a full disk can still take it. */
int
ulnet_state_save(const char *dir, const char *id, enum ulnet_run_item item, const void *data,
		 size_t length)
{
	DIR *opened = open_dir(dir, true);
	int fd, rc = 0;

	if (opened == NULL)
		return -errno;
	fd = open_item(opened, id, item,
		       O_WRONLY | O_CREAT | (item == ULNET_RUN_RECORD ? 0 : O_TRUNC));
	if (fd >= 0)
		errno = ENOSPC; /* for a short write */
	if (fd < 0 || TEMP_FAILURE_RETRY(write(fd, data, length)) != (ssize_t)length ||
	    fsync(fd) != 0 || fsync(dirfd(opened)) != 0)
		rc = -errno;
	if (fd >= 0)
		close(fd);
	closedir(opened);
	return rc;
}
