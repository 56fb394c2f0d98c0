/* SPDX-License-Identifier: BSD-3-Clause */
/* The file back end: files and block devices as volumes of <ulnet/target.h>. */
#ifndef TARGET_FILE_H
#define TARGET_FILE_H

#include <stdbool.h>
#include <ulnet/target.h>

#define FILE_ERROR_SIZE 1024

struct file;
struct file_core;

/*
 * Start the keeper, before any thread exists. @state_dir may be NULL. Returns 0, or the exit status
 * after printing the error.
 */
int files_start(const char *state_dir);

/*
 * Wait for the last sync of every file, once all are closed or their target is destroyed. Returns
 * 0, or the exit status after printing the error.
 */
int files_finish(void);

struct file_opts {
	const char *name, *path;
	const char *id; /* or NULL */
	bool read_only, pi;
};

/*
 * Open, check and lock a file. It blocks, for up to 3 s if the file is locked. Returns 0, or a
 * negative errno with the cause and the fix in @error. Thread: any.
 */
int file_open(const struct file_opts *opts, struct file **opened, char error[FILE_ERROR_SIZE]);

/*
 * Add the file to @target, which closes it when the volume is removed. @access may be NULL. After
 * a failure ulnet_last_error() has the cause, and the file is still the caller's. Thread: any.
 */
int file_serve(struct file *file, struct ulnet_target *target,
	       const struct ulnet_target_access *access);

/* Close a file that is not served. It does not wait. Thread: any. */
void file_close(struct file *file);

/* What the files need on one core, from before ulnet_target_start() to after its stop. */
int file_core_create(struct ulnet_core *core, struct file_core **created);
void file_core_destroy(struct file_core *fcore);

/* Call it after each ulnet_poll(). Returns whether anything happened. */
bool file_core_poll(struct file_core *fcore);

/* Sleep until the core or its files have work, or ulnet_core_wake() is called. */
void file_core_sleep(struct file_core *fcore);

#endif
