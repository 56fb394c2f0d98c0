/* SPDX-License-Identifier: BSD-3-Clause */
/* The files that are open, from file_open() to the end of their runs. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "backing.h"

#define MAX_THREADS 64 /* of one file's readers, and of its writers */
#define REMOVAL_NS (3 * APP_SECOND)
#define NO_THREAD                                                                                  \
	"cannot start a thread (%s): raise `ulimit -u`, `ulimit -v` or the cgroup's pids.max"

static struct {
	cpu_set_t cpus; /* the process's affinity before EAL pinned its threads */
	struct workers *closers;
	atomic_bool failed;   /* a last sync */
	pthread_mutex_t lock; /* for @open; no core takes it */
	struct file *open[MAX_FILES];
} files = {.lock = PTHREAD_MUTEX_INITIALIZER};

int
file_refuse(const struct file *file, char *error, int rc, const char *format, ...)
{
	int length =
		snprintf(error, FILE_ERROR_SIZE, "volume %s: %.400s: ", file->name, file->path);
	va_list args;

	va_start(args, format);
	vsnprintf(error + length, (size_t)(FILE_ERROR_SIZE - length), format, args);
	va_end(args);
	return rc;
}

static bool
clash(const struct file *file, const struct file *other, enum file_stage claim)
{
	bool same_storage = other->device == file->device && other->inode == file->inode;

	if (claim == FILE_HAS_STORAGE)
		return same_storage && !other->read_only && !file->read_only;
	return !same_storage && strcmp(other->id, file->id) == 0;
}

/* Advance the file to @claim, or return the stage of a file that is in its way. */
static enum file_stage
try_claim(struct file *file, enum file_stage claim)
{
	enum file_stage obstacle = FILE_OPENING;

	pthread_mutex_lock(&files.lock);
	for (unsigned i = 0; i < MAX_FILES && obstacle == FILE_OPENING; i++) {
		const struct file *other = files.open[i];
		enum file_stage stage = other != NULL ? other->stage : FILE_OPENING;

		/* The lock of a file that is closing does the rest. */
		if (stage >= claim && stage != FILE_CLOSING && clash(file, other, claim))
			obstacle = stage;
	}
	if (obstacle == FILE_OPENING)
		file->stage = claim;
	pthread_mutex_unlock(&files.lock);
	return obstacle;
}

/* A file that is served may have been removed, with its last I/O about to end. */
static bool
claim_patiently(struct file *file, enum file_stage claim)
{
	uint64_t since = app_now_ns();
	enum file_stage obstacle;

	while ((obstacle = try_claim(file, claim)) == FILE_SERVED &&
	       app_now_ns() - since < REMOVAL_NS && !app_stopping())
		app_sleep_us(1000);
	return obstacle == FILE_OPENING;
}

int
files_claim_storage(struct file *file, char *error)
{
	if (claim_patiently(file, FILE_HAS_STORAGE))
		return 0;
	return file_refuse(file, error, -EBUSY,
			   "another volume writes to it: add ,ro to one of them");
}

int
files_claim_id(struct file *file, char *error)
{
	if (claim_patiently(file, FILE_HAS_ID))
		return 0;
	return file_refuse(file, error, -EEXIST,
			   "another volume has the same identity: if the two differ, give each an "
			   ",id= of its own");
}

static bool
take_slot(struct file *file)
{
	pthread_mutex_lock(&files.lock);
	while (file->slot < MAX_FILES && files.open[file->slot] != NULL)
		file->slot++;
	if (file->slot < MAX_FILES)
		files.open[file->slot] = file;
	pthread_mutex_unlock(&files.lock);
	return file->slot < MAX_FILES;
}

static void
free_file(struct file *file)
{
	workers_destroy(file->readers);
	workers_destroy(file->writers);
	file_release(file);
	pthread_mutex_lock(&files.lock);
	if (file->slot < MAX_FILES)
		files.open[file->slot] = NULL;
	pthread_mutex_unlock(&files.lock);
	pthread_mutex_destroy(&file->growing);
	pthread_mutex_destroy(&file->syncing);
	free(file);
}

static int
prepare(struct file *file, const struct file_opts *opts, char *error)
{
	const char *id = opts->id != NULL ? opts->id : "";
	int rc;

	snprintf(file->name, sizeof(file->name), "%s", opts->name);
	snprintf(file->path, sizeof(file->path), "%s", opts->path);
	snprintf(file->id, sizeof(file->id), "%s", id);
	file->read_only = opts->read_only;
	file->pi = opts->pi;
	file->fd = file->own_fd = file->keeper_fd = -1;
	pthread_mutex_init(&file->growing, NULL);
	pthread_mutex_init(&file->syncing, NULL);
	if (!take_slot(file))
		return file_refuse(file, error, -ENOSPC,
				   "too many files are open: remove a volume");
	if (strcmp(file->name, opts->name) != 0 || strcmp(file->path, opts->path) != 0 ||
	    strcmp(file->id, id) != 0)
		return file_refuse(file, error, -ENAMETOOLONG,
				   "a name has at most %u bytes, a path %d and an id %u",
				   ULNET_VOLUME_MAX_NAME, PATH_MAX - 1, ULNET_VOLUME_ID_SIZE);
	rc = workers_create(MAX_THREADS, &files.cpus, &file->readers);
	if (rc == 0 && !file->read_only)
		rc = workers_create(MAX_THREADS, &files.cpus, &file->writers);
	if (rc != 0)
		return file_refuse(file, error, rc, NO_THREAD, strerror(-rc));
	return 0;
}

int
file_open(const struct file_opts *opts, struct file **opened, char error[FILE_ERROR_SIZE])
{
	struct file *file = calloc(1, sizeof(*file));
	int rc;

	if (file == NULL) {
		snprintf(error, FILE_ERROR_SIZE, "out of memory for a volume: free some");
		return -ENOMEM;
	}
	rc = prepare(file, opts, error);
	if (rc == 0)
		rc = file_acquire(file, error);
	if (rc != 0) {
		free_file(file);
		return rc;
	}
	keeper_add(file);
	*opened = file;
	return 0;
}

static void
finish_closing(struct task *task)
{
	struct file *file = CONTAINER(task, struct file, closing);
	int rc;

	/* A last check may still be using the file and its keeper. */
	workers_destroy(file->readers);
	file->readers = NULL;
	rc = state_end_run(file);
	if (rc != 0) {
		files.failed = true;
		app_log(ULNET_LOG_ERROR,
			"volume %s: a sync failed (%s), so writes may be lost: check %s",
			file->name, strerror(-rc), file->path);
	}
	keeper_drop(file);
	free_file(file);
}

void
file_close(struct file *file)
{
	file->stage = FILE_CLOSING;
	file->closing.fn = finish_closing;
	workers_submit(files.closers, &file->closing);
}

static void
close_backend(void *arg)
{
	file_close(arg);
}

int
file_serve(struct file *file, struct ulnet_target *target, const struct ulnet_target_access *access)
{
	static const struct ulnet_backend backend = {
		.size = sizeof(backend),
		.kind = "file",
		.submit = file_submit,
		.open_channel = file_open_channel,
		.close_channel = file_close_channel,
		.grow = file_grow,
		.close = close_backend,
	};
	struct ulnet_target_volume_opts opts = {
		.size = sizeof(opts),
		.flags = (file->read_only ? ULNET_VOLUME_READ_ONLY : 0U) |
			 (file->pi ? ULNET_VOLUME_PI : 0U) |
			 (file->in_memory ? ULNET_TARGET_NO_CACHE : 0U),
		.name = file->name,
		.id = file->id,
		.source = file->path,
		.capacity = file->shared->size,
		.block_size = file->block_size,
		.access = access != NULL ? *access : (struct ulnet_target_access){0},
		.backend = &backend,
		.arg = file,
		.run = file->read_only ? NULL : file_run(file),
	};
	char line[APP_LINE_SIZE];
	int rc;

	/* Once it has been added, another thread may remove the volume and free the file. */
	snprintf(line, sizeof(line),
		 "volume %s: serving %.400s, id=%s, %" PRIu64 " bytes in blocks of %u, %s%s%s",
		 file->name, file->path, file->id, opts.capacity, file->block_size,
		 file->direct      ? "direct"
		 : file->in_memory ? "in memory"
				   : "buffered",
		 file->read_only ? ", ro" : "", file->pi ? ", pi" : "");
	file->stage = FILE_SERVED;
	rc = ulnet_target_add_volume(target, &opts);
	if (rc == 0)
		app_log(ULNET_LOG_INFO, "%s", line);
	else
		file->stage = FILE_HAS_ID;
	return rc;
}

/* The keeper needs several descriptors for each file. */
static void
raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int
files_start(const char *state_dir)
{
	int rc = watch_start();

	if (rc != 0)
		return app_error(APP_EXIT_FAILURE, "cannot map memory (%s): raise `ulimit -v`",
				 strerror(-rc));
	sched_getaffinity(0, sizeof(files.cpus), &files.cpus);
	state_set_dir(state_dir);
	raise_descriptor_limit();
	rc = keeper_start();
	if (rc != 0)
		return rc;
	rc = workers_create(MAX_FILES, &files.cpus, &files.closers);
	if (rc == 0)
		return 0;
	keeper_finish();
	return app_error(APP_EXIT_FAILURE, NO_THREAD, strerror(-rc));
}

int
files_finish(void)
{
	workers_destroy(files.closers);
	keeper_finish();
	return files.failed ? APP_EXIT_FAILURE : 0;
}
