/* SPDX-License-Identifier: BSD-3-Clause */
/* What the host knows a store by. The lanes never see it. */
#ifndef TARGET_BACKING_H
#define TARGET_BACKING_H

#include <sys/types.h>

#include "store.h"

#define NO_GETRANDOM "getrandom() failed (%s): have the sandbox allow that system call"

struct backing {
	/* Read-only, with a place of its own in the kernel's list of write-back errors. */
	int own_fd;
	unsigned sync_fd_count;
	dev_t device;
	ino_t inode;          /* 0 for a block device */
	uint64_t disk_number; /* BLKGETDISKSEQ, which changes with the medium */
	bool hides_unlinked;  /* its file system gives an open file another name instead */
	bool had_no_name;     /* from the start, as a memfd */
	int record_fd;        /* -1 if the record is an extended attribute */
	char *handover_path;  /* or NULL */
	/* A file with one byte for each run that met a truncation; or NULL. */
	char *truncations_path;
};

/* store.c. Those with an int return 0, or the exit status after printing the error. */

/* Open all and begin their runs, or none. @state_dir may be NULL. */
int stores_open(struct store *stores, unsigned count, const char *state_dir);
int stores_open_sync_fds(struct store *stores, unsigned count, unsigned cores);
void stores_close(struct store *stores, unsigned count);

/* identity.c: set store->storage. Returns whether it will be the same after a reboot. */
bool store_identify(struct store *store);

/* locks.c */

/* NULL if the store is locked now, or else why not. @busy tells whether waiting may help. */
const char *store_try_lock(const struct store *store, bool *busy);

/* Have the next target wait for this process, for as long as it takes. */
void store_mark_closing(const struct store *store);
bool store_is_closing(const struct store *store);

/* watch.c */
void store_watch(struct store *store);
void store_unwatch(struct store *store);

/* state.c. Returns 0, or a negative errno and in @dir the directory that was of no use. */
int state_open(struct store *store, const char *state_dir, const char **dir);
void state_close(struct store *store);

/*
 * A file that was truncated under a target has lost its data, so it must not pass for the same
 * storage again. The first call changes store->storage once for each time that the second was made.
 */
int state_count_truncations(struct store *store, const char *state_dir);
void state_note_truncation(const struct store *store);

#endif
