/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What one run of the target leaves for the next. A regular file's record is an extended attribute,
 * so that it follows the file. Other records, and the saved resend tables, are files in the state
 * directory.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <isa-l/crc64.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "backing.h"

#define ATTRIBUTE "user.ulnet.record"
#define RESENDS_LIFE_S (7 * 24 * 3600)

static const char *
default_dir(void)
{
	static char dir[PATH_MAX];
	const char *given = getenv("STATE_DIRECTORY"), *base = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (given != NULL)
		snprintf(dir, sizeof(dir), "%.*s", (int)strcspn(given, ":"), given);
	else if (geteuid() == 0 || (base == NULL && home == NULL))
		return "/var/lib/ulnet";
	else if (base != NULL)
		snprintf(dir, sizeof(dir), "%s/ulnet", base);
	else
		snprintf(dir, sizeof(dir), "%s/.local/state/ulnet", home);
	return dir;
}

/* As `mkdir -p`. A failure shows when the directory is used. */
static void
make_dirs(const char *dir)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/", dir) >= (int)sizeof(path))
		return;
	for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
}

static void
close_durably(FILE *file)
{
	fflush(file);
	fsync(fileno(file));
	fclose(file);
}

/* Remove old resend tables: the table of a volume that is never served again would stay forever. */
static void
remove_old_resend_files(const char *dir)
{
	char pattern[PATH_MAX];
	struct stat status;
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/*.resends", dir);
	if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			if (stat(found.gl_pathv[i], &status) == 0 &&
			    status.st_mtime < time(NULL) - RESENDS_LIFE_S)
				unlink(found.gl_pathv[i]);
	globfree(&found);
}

static bool
can_have_attribute(const struct store *store)
{
	static const struct record none;

	return !store->is_device &&
	       (fsetxattr(store->fd, ATTRIBUTE, &none, sizeof(none), XATTR_CREATE) == 0 ||
		errno == EEXIST);
}

static int
open_record_file(struct store *store, const char *dir, uint64_t key)
{
	int dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC), rc = 0;
	char name[32];

	if (dir_fd < 0)
		return -errno;
	snprintf(name, sizeof(name), "%016" PRIx64 ".record", key);
	store->backing->record_fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (store->backing->record_fd < 0 || fsync(dir_fd) != 0)
		rc = -errno;
	close(dir_fd);
	return rc;
}

int
state_open(struct store *store, const char *state_dir, const char **dir)
{
	uint64_t key = crc64_ecma_refl(0, (const unsigned char *)store->id, strlen(store->id));
	char **path_out = &store->backing->resends_path;

	*dir = state_dir != NULL ? state_dir : default_dir();
	make_dirs(*dir);
	remove_old_resend_files(*dir);
	if (asprintf(path_out, "%s/%016" PRIx64 ".resends", *dir, key) < 0) {
		*path_out = NULL;
		return -ENOMEM;
	}
	return store->in_memory || can_have_attribute(store) ? 0
							     : open_record_file(store, *dir, key);
}

void
state_close(struct store *store)
{
	if (store->backing->record_fd >= 0)
		close(store->backing->record_fd);
	free(store->backing->resends_path);
	free(store->backing->truncations_path);
}

int
state_count_truncations(struct store *store, const char *state_dir)
{
	const char *dir = state_dir != NULL ? state_dir : default_dir();
	struct stat status;
	char *path;

	if (asprintf(&path, "%s/%016" PRIx64 ".truncations", dir, store->storage) < 0)
		return -ENOMEM;
	store->backing->truncations_path = path;
	if (stat(path, &status) == 0)
		store->storage =
			crc64_ecma_refl(store->storage, (const unsigned char *)&status.st_size,
					sizeof(status.st_size));
	return 0;
}

void
state_note_truncation(const struct store *store)
{
	const char *path = store->backing->truncations_path;
	char dir[PATH_MAX];
	FILE *file;

	snprintf(dir, sizeof(dir), "%.*s", (int)(strrchr(path, '/') - path), path);
	make_dirs(dir);
	file = fopen(path, "ae");
	if (file != NULL) {
		fputc('\n', file);
		close_durably(file);
	}
}

bool
record_read(const struct store *store, struct record *record)
{
	int fd = store->backing->record_fd;
	ssize_t count = fd >= 0 ? pread(fd, record, sizeof(*record), 0)
				: fgetxattr(store->fd, ATTRIBUTE, record, sizeof(*record));

	return count == sizeof(*record) && record->history != 0;
}

int
record_write(const struct store *store, const struct record *record)
{
	int fd = store->backing->record_fd;
	bool written;

	errno = ENOSPC; /* for a short write */
	if (fd >= 0)
		written = pwrite(fd, record, sizeof(*record), 0) == sizeof(*record);
	else
		written = fsetxattr(store->fd, ATTRIBUTE, record, sizeof(*record), 0) == 0;
	return written && fsync(fd >= 0 ? fd : store->fd) == 0 ? 0 : -errno;
}

/* Each entry of a partly written table is valid by itself, so a failure needs no cleanup. */
void
resend_file_write(const struct store *store, const void *data, size_t size)
{
	FILE *file = fopen(store->backing->resends_path, "we");

	if (file != NULL) {
		fwrite(data, 1, size, file);
		close_durably(file);
	}
}

void *
resend_file_read(const struct store *store, size_t *size)
{
	FILE *file = fopen(store->backing->resends_path, "re");
	struct stat status;
	void *data = NULL;

	if (file == NULL)
		return NULL;
	if (fstat(fileno(file), &status) == 0)
		data = malloc((size_t)status.st_size);
	if (data != NULL)
		*size = fread(data, 1, (size_t)status.st_size, file);
	fclose(file);
	return data;
}
