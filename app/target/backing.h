/* SPDX-License-Identifier: BSD-3-Clause */
/* Private to the file back end: the file or block device behind a volume. */
#ifndef TARGET_BACKING_H
#define TARGET_BACKING_H

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "common/program.h"
#include "file.h"
#include "workers.h"

/* Besides those that are served, some may be opening or closing. */
#define MAX_FILES (2 * ULNET_TARGET_MAX_VOLUMES)
#define PI_BLOCK 512U
#define CONTAINER(member, type, name) ((type *)(void *)((char *)(member)-offsetof(type, name)))

enum file_fault {
	FILE_OK,
	FILE_REPLACED,
	FILE_UNLINKED,
	FILE_TRUNCATED,
};

/* In memory that the keeper shares, and reads after the target has died. */
struct file_shared {
	_Atomic uint64_t size;
	atomic_int fault; /* enum file_fault */
	/* The errno of the first failed sync. Linux reports it once for each descriptor. */
	atomic_int sync_error;
	_Alignas(64) char run[]; /* a struct ulnet_run, unless the file is read-only */
};

enum file_stage {
	FILE_OPENING,
	FILE_HAS_STORAGE,
	FILE_HAS_ID,
	FILE_SERVED,
	FILE_CLOSING,
};

/* The keeper gets a copy, and replaces the descriptors and @shared with its own. */
struct file {
	char name[ULNET_VOLUME_MAX_NAME + 1];
	char path[PATH_MAX];
	char id[ULNET_VOLUME_ID_SIZE + 1]; /* as given, or else @storage in hex */
	bool read_only, pi;

	int fd;
	/* Read-only and never O_DIRECT. It hears of a failed write-back that @fd has consumed. */
	int own_fd;
	int keeper_fd; /* keeper.c; or -1 */
	int shared_id; /* the System V segment of @shared */
	struct file_shared *shared;

	bool direct;    /* opened with O_DIRECT */
	bool in_memory; /* on tmpfs or ramfs */
	bool is_device;
	bool has_attribute;  /* its record is an extended attribute */
	bool hides_unlinked; /* NFS and FUSE rename an open file instead of unlinking it */
	bool had_no_name;    /* unlinked from the start, as a memfd is */
	uint32_t block_size;
	dev_t device;
	ino_t inode;          /* 0 for a block device */
	uint64_t disk_number; /* BLKGETDISKSEQ, which changes with the medium */
	uint64_t base;        /* a fingerprint of the file or device (identity.c) */
	uint64_t truncations; /* how often it has been truncated while it was served */
	uint64_t storage;     /* @base, mixed with @truncations */

	/* watch.c */
	unsigned slot;            /* below MAX_FILES, and no other open file's */
	atomic_uint canary_moves; /* 0 without a canary; its lowest bit chooses one of two pages */
	pthread_mutex_t growing;

	/* ops.c and disk.c */
	pthread_mutex_t syncing;
	/* Changes may all hang, as on a frozen file system, while reads go on. */
	struct workers *readers, *writers;
	struct task check;
	atomic_bool checking;     /* @check is with @readers */
	atomic_uint slow_changes; /* with @writers; they may hold the inode's lock for long */

	/* files.c */
	_Atomic(enum file_stage) stage;
	struct task closing;
};

static inline struct ulnet_run *
file_run(const struct file *file)
{
	return (struct ulnet_run *)(void *)file->shared->run;
}

/* files.c */

/* Put "volume NAME: PATH: why" in @error, and return @rc. */
int file_refuse(const struct file *file, char *error, int rc, const char *format, ...)
	APP_PRINTF(4, 5);

/* Refuse the file if it and another would both write to one storage. */
int files_claim_storage(struct file *file, char *error);

/* Refuse the file if other storage has its id: clients could not tell them apart. */
int files_claim_id(struct file *file, char *error);

/* open.c: as file_open(). Whatever it returns, file_release() must follow. */
int file_acquire(struct file *file, char *error);

/* Close the descriptors and the shared memory. */
void file_release(struct file *file);

/* identity.c: set file->base. Returns whether that fingerprint survives a reboot. */
bool file_identify(struct file *file);

/* locks.c */

/* Lock the file. Returns NULL, or the reason for failing and in @busy whether to retry. */
const char *file_try_lock(const struct file *file, bool *busy);

/* Take a lock that makes the next target wait, without a time limit, until the file is closed. */
void file_mark_closing(const struct file *file);
bool file_is_closing(const struct file *file);

/* watch.c. Thread: any. */

/* Before any thread starts. Returns 0 or a negative errno. */
int watch_start(void);
void file_watch(struct file *file);
void file_unwatch(struct file *file);

/* Move the canary to the file's present end. It may block. */
void file_move_canary(struct file *file);

/* Fail all I/O from now on, and log why. Returns -ENOMEDIUM. */
int file_fail(struct file *file, enum file_fault fault);

/* -ENOMEDIUM once the file has failed, or else 0. It makes no system call. */
int file_status(struct file *file);

/* The same after looking whether the path still names this storage, and at its size. It may block.
 */
int file_check(struct file *file);

/* Whether the file has been truncated, even if no I/O has noticed. It may block. */
bool file_was_truncated(struct file *file);

/* state.c */
void state_set_dir(const char *given);

/*
 * Set file->storage. A file that was truncated while being served has lost its data, so clients
 * must see it as different storage.
 */
void state_count_truncations(struct file *file);

/* For a writable file. Returns as file_open() does. */
int state_begin_run(struct file *file, char *error);
int state_write_record(struct file *file);

/* Sync the file, and leave its state for the next run. Returns 0 or a negative errno. */
int state_end_run(struct file *file);

/* keeper.c */

/* Before any thread starts. Returns 0, or the exit status after printing the error. */
int keeper_start(void);
void keeper_finish(void);

/* Have the keeper end the file's run if the target dies. Thread: any, as for the next two. */
void keeper_add(struct file *file);
void keeper_note_growth(const struct file *file);

/* The run has ended: wait until the keeper has closed the file. */
void keeper_drop(struct file *file);

/* ops.c: carry out an operation, blocking if need be. Returns its status. Thread: any. */
int file_carry_out(struct file *file, struct ulnet_backend_io *io);
int file_grow(void *arg, uint64_t *size);

/* disk.c: for struct ulnet_backend. */
int file_open_channel(void *arg, struct ulnet_core *core, void **opened);
void file_close_channel(void *arg);
void file_submit(void *arg, struct ulnet_backend_io *io);

#endif
