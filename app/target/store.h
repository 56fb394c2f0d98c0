/* SPDX-License-Identifier: BSD-3-Clause */
/* The file or block device behind a volume. */
#ifndef TARGET_STORE_H
#define TARGET_STORE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "disk.h"
#include "ranges.h"
#include "volume_wire.h"

#define MAX_STORES 256
#define CANARY UINT64_C(0x756c6e6574c3a91d)

/* What one run of the target leaves for the next, on stable storage. */
struct record {
	uint64_t storage; /* store->storage at the time of writing */
	uint64_t history; /* identifies the series of runs that @losses counts; never 0 */
	uint32_t losses;  /* runs that ended dirty */
	uint32_t dirty;   /* acknowledged changes may not be durable */
	uint32_t run;     /* the number of the latest run, from 1 */
	/* The latest run that has not saved its table of resends: at first, every run itself. */
	uint32_t unsaved_run;
};

enum record_state {
	RECORD_NONE,    /* the store is read-only or in memory, and has no record */
	RECORD_CLEAN,   /* after a failed write of the record, the disk may say dirty */
	RECORD_WRITING, /* the core that set this state is writing the record */
	RECORD_DIRTY,
};

enum store_fault {
	STORE_OK,
	STORE_REPLACED,
	STORE_UNLINKED,
	STORE_TRUNCATED,
};

/* A write of the record, by the core that set RECORD_WRITING. */
struct record_op {
	struct disk_op disk; /* first, so that its callback can cast to struct record_op */
	struct target_core *tcore;
	struct record record;
};

/* Stores lie in memory shared with the keeper process, which reads them after the target dies. */
struct store {
	/* From the command line. */
	const char *name, *path;
	bool read_only, pi;
	char id[VOL_ID_SIZE + 1]; /* from ,id= or else @storage in hex */

	struct backing *backing; /* see backing.h */
	int fd;
	/* A descriptor per core, as the kernel reports a failed write-back once per descriptor. */
	int *sync_fds;
	bool direct;    /* opened with O_DIRECT */
	bool in_memory; /* on tmpfs or ramfs */
	bool is_device;
	uint32_t block_size;
	uint64_t size;
	uint64_t storage; /* a fingerprint of the file or device (identity.c) */
	/* NULL, or a word that holds CANARY until the file is truncated. */
	const volatile uint64_t *canary;
	atomic_int fault; /* enum store_fault */

	/* The errno of the first failed sync. Data may be lost, so all later syncs fail too. */
	atomic_int sync_error;
	struct record record;    /* as written when this run began; its @dirty is always 0 */
	uint32_t unsaved_before; /* record.unsaved_run as this run found it */
	atomic_int record_state;
	struct record_op record_op;
	struct resends *resends;

	_Alignas(64) struct ranges ranges;
	/* @changes counts the changes that need a sync; a sync has covered the first @synced. */
	_Atomic uint64_t changes, synced;
};

/* run.c: what a store needs at the start and the end of a run. */

/*
 * Take over from the previous run. @random names a new history, if one is needed. Returns 0 or a
 * negative errno; either way store_free_run() must follow.
 */
int store_begin_run(struct store *store, uint64_t random);

/* Make acknowledged changes durable, and tell the next run. Returns 0 or a negative errno. */
int store_end_run(struct store *store);
void store_free_run(struct store *store);

/*
 * Write the record during a run; blocks. Returns 0, -EAGAIN if @record is clean but a change has
 * come since the last sync, or another negative errno. Thread: any.
 */
int store_update_record(const struct store *store, const struct record *record);

/* Whether a sync has covered every change that was counted. Thread: any. */
bool store_is_synced(const struct store *store);

/* Fail all I/O from now on, and log why. Thread: any. */
void store_fail(struct store *store, enum store_fault fault);

/* -ENOMEDIUM once the store has failed, or else 0. It makes no system call. Thread: any. */
int store_status(struct store *store);

/* Whether the file was truncated during this run, even if no I/O has noticed. May block. */
bool store_was_truncated(const struct store *store);

/* The calls that reach the host, which the simulator replaces. Each may block. Thread: any. */

/* Whether the path still names this storage, at its full size. */
enum store_fault store_check(const struct store *store);

/* fdatasync(), by a descriptor that no core uses. Returns 0 or a negative errno. */
int store_sync(const struct store *store);

/* Read the store's record. Returns false if it has none. */
bool record_read(const struct store *store, struct record *record);

/* Write the record and sync it. Returns 0 or a negative errno. */
int record_write(const struct store *store, const struct record *record);

/* Save the resend table for the next run, and sync it. Errors are ignored. */
void resend_file_write(const struct store *store, const void *data, size_t size);

/* The resend table that an earlier run saved, for the caller to free; or NULL. */
void *resend_file_read(const struct store *store, size_t *size);

#endif
