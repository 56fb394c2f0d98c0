/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What one run of the target leaves for the next. A regular file's record is an extended attribute,
 * so that it follows the file. Other records, and the saved resend tables, are files in the state
 * directory.
 */
#include <errno.h>
#include <inttypes.h>
#include <isa-l/crc64.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "backing.h"

#define ATTRIBUTE "user.ulnet.record"
#define MAX_RECORD 256
#define KEY_SIZE 32

static char dir[PATH_MAX + 1];

void
state_set_dir(const char *given)
{
	ulnet_state_dir(given, dir, sizeof(dir));
}

/* The count of truncations is kept as the record of an id that no volume can have. */
static const char *
truncations_id(const struct file *file, char id[KEY_SIZE])
{
	snprintf(id, KEY_SIZE, "truncations/%016" PRIx64, file->base);
	return id;
}

void
state_count_truncations(struct file *file)
{
	char id[KEY_SIZE];
	size_t length;
	void *data;

	file->storage = file->base;
	if (ulnet_state_load(dir, truncations_id(file, id), ULNET_RUN_RECORD, &data, &length) != 0)
		return;
	memcpy(&file->truncations, data,
	       length < sizeof(file->truncations) ? length : sizeof(file->truncations));
	file->storage = crc64_ecma_refl(file->base, data, length);
	free(data);
}

static int
load(void *arg, enum ulnet_run_item item, void **data, size_t *length)
{
	const struct file *file = arg;
	char record[MAX_RECORD];
	ssize_t count;

	if (item != ULNET_RUN_RECORD || !file->has_attribute)
		return ulnet_state_load(dir, file->id, item, data, length);
	count = fgetxattr(file->fd, ATTRIBUTE, record, sizeof(record));
	if (count <= 0)
		return count == 0 || errno == ENODATA ? -ENOENT : -errno;
	*length = (size_t)count;
	*data = malloc(*length);
	if (*data == NULL)
		return -ENOMEM;
	memcpy(*data, record, *length);
	return 0;
}

/* A sync of file->fd for its attribute could consume the error of a failed write-back. */
static int
save_attribute(struct file *file, const void *data, size_t length)
{
	int rc;

	if (fsetxattr(file->fd, ATTRIBUTE, data, length, 0) != 0)
		return -errno;
	pthread_mutex_lock(&file->syncing);
	rc = fsync(file->fd) == 0 ? 0 : -errno;
	if (file->shared->sync_error == 0)
		file->shared->sync_error = rc;
	pthread_mutex_unlock(&file->syncing);
	return rc;
}

static int
save(void *arg, enum ulnet_run_item item, const void *data, size_t length)
{
	struct file *file = arg;

	if (item == ULNET_RUN_RECORD && file->has_attribute)
		return save_attribute(file, data, length);
	return ulnet_state_save(dir, file->id, item, data, length);
}

static int
sync_storage(void *arg)
{
	struct file *file = arg;
	int rc = fdatasync(file->own_fd) == 0 ? 0 : -errno;

	if (file_check(file) != 0)
		return -ENOMEDIUM;
	/* A failure before the run has begun is the previous run's, and is counted as its loss. */
	if (file->stage != FILE_CLOSING)
		fdatasync(file->fd);
	else if (file->shared->sync_error == 0)
		file->shared->sync_error = rc;
	return rc != 0 ? rc : file->shared->sync_error;
}

static struct ulnet_run_store
store_of(struct file *file)
{
	return (struct ulnet_run_store){
		.size = sizeof(struct ulnet_run_store),
		.load = load,
		.save = save,
		.sync = sync_storage,
		.arg = file,
	};
}

/* A file in memory loses no writes while it exists, so it needs no record. */
int
state_begin_run(struct file *file, char *error)
{
	struct ulnet_run_store store = store_of(file);
	int rc;

	file->has_attribute =
		!file->in_memory && !file->is_device &&
		(fsetxattr(file->fd, ATTRIBUTE, "", 0, XATTR_CREATE) == 0 || errno == EEXIST);
	rc = ulnet_run_begin(file_run(file), &store, file->storage,
			     file->in_memory ? 0 : ULNET_RUN_KEEP_RECORD);
	if (rc < 0)
		return file_refuse(file, error, rc, "%s (its state is in %s--state-dir %s)",
				   ulnet_last_error(),
				   file->has_attribute ? "its attribute " ATTRIBUTE " and in " : "",
				   dir);
	if (rc != 0)
		app_log(ULNET_LOG_WARNING,
			"volume %s: the previous run may have lost acknowledged writes, so flushes "
			"fail for its clients until they open the volume anew",
			file->name);
	return 0;
}

int
state_write_record(struct file *file)
{
	struct ulnet_run_store store = store_of(file);

	return ulnet_run_write_record(file_run(file), &store);
}

int
state_end_run(struct file *file)
{
	struct ulnet_run_store store = store_of(file);
	uint64_t truncations = file->truncations + 1;
	char id[KEY_SIZE];
	int rc = 0;

	if (!file->read_only) {
		file_mark_closing(file);
		rc = ulnet_run_end(file_run(file), &store);
	}
	if (file_was_truncated(file))
		ulnet_state_save(dir, truncations_id(file, id), ULNET_RUN_RECORD, &truncations,
				 sizeof(truncations));
	return rc;
}
