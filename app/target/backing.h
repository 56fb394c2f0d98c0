/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A store's descriptors and identity on the host. The code that serves requests never uses this
 * file.
 */
#ifndef TARGET_BACKING_H
#define TARGET_BACKING_H

#include <sys/types.h>

#include "store.h"

#define NO_GETRANDOM "getrandom() failed (%s): have the sandbox allow that system call"

struct backing {
	/* Read-only. The kernel reports write-back errors to each descriptor separately. */
	int own_fd;
	unsigned sync_fd_count;
	dev_t device;
	ino_t inode;          /* 0 for a block device */
	uint64_t disk_number; /* BLKGETDISKSEQ, which changes with the medium */
	bool hides_unlinked;  /* NFS and FUSE rename an open file instead of unlinking it */
	bool had_no_name;     /* unlinked from the start, as a memfd is */
	int record_fd;        /* -1 if the record is an extended attribute */
	char *resends_path;   /* the saved resend table, or NULL */
	/* The file that counts truncations, with one byte for each; or NULL. */
	char *truncations_path;
};

/* store.c. A function that returns int returns 0, or the exit status after printing the error. */

/* Open every store and begin its run; on failure close them all. @state_dir may be NULL. */
int stores_open(struct store *stores, unsigned count, const char *state_dir);
int stores_open_sync_fds(struct store *stores, unsigned count, unsigned cores);
void stores_close(struct store *stores, unsigned count);

/* identity.c: set store->storage. Returns whether that fingerprint survives a reboot. */
bool store_identify(struct store *store);

/* locks.c */

/* Lock the store. Returns NULL, or the reason for failing and in @busy whether to retry. */
const char *store_try_lock(const struct store *store, bool *busy);

/* Take a lock that makes the next target wait, without a time limit, until this process exits. */
void store_mark_closing(const struct store *store);
bool store_is_closing(const struct store *store);

/* watch.c */
void store_watch(struct store *store);
void store_unwatch(struct store *store);

/* state.c. Returns 0, or a negative errno with the unusable directory in @dir. */
int state_open(struct store *store, const char *state_dir, const char **dir);
void state_close(struct store *store);

/*
 * A file that was truncated while being served has lost its data, so clients must see it as
 * different storage. state_note_truncation() records a truncation on disk, and
 * state_count_truncations() mixes the number of truncations into store->storage.
 */
int state_count_truncations(struct store *store, const char *state_dir);
void state_note_truncation(const struct store *store);

#endif
