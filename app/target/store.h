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
	uint64_t storage; /* the fingerprint of what it was written for */
	uint64_t history; /* random, and never 0 */
	uint32_t losses;  /* runs that ended dirty */
	uint32_t dirty;   /* acknowledged changes may not be durable */
};

enum record_state {
	RECORD_NONE,    /* the store is read-only, or has nothing more durable than its cache */
	RECORD_CLEAN,   /* as far as is known; after a failed write it may be dirty */
	RECORD_WRITING, /* by the core that set this */
	RECORD_DIRTY,
};

enum store_fault {
	STORE_SOUND,
	STORE_REPLACED,
	STORE_UNLINKED,
	STORE_TRUNCATED,
};

/* A write of the record, by the core that owns RECORD_WRITING. */
struct record_op {
	struct disk_op disk; /* first, so that its callback can convert it */
	struct lane *lane;
	struct record record;
};

/* It lies in memory that is shared with the keeper, which reads it when the target has died. */
struct store {
	/* From the command line. */
	const char *name, *path;
	bool read_only, pi;
	char id[VOL_ID_SIZE + 1]; /* unless given, @storage as text */

	struct backing *backing; /* what only the calls that reach the host need */
	int fd;
	/* One for each core: the kernel tells of a failed write-back once to each descriptor. */
	int *sync_fds;
	bool direct;    /* opened with O_DIRECT */
	bool in_memory; /* on tmpfs or ramfs */
	bool is_device;
	uint32_t block_size;
	uint64_t size;
	uint64_t storage; /* a fingerprint that other storage does not have */
	/* NULL, or a word that holds CANARY until the file is truncated. */
	const volatile uint64_t *canary;
	atomic_int fault; /* enum store_fault */

	/* The first errno of a sync. Data may be gone, so no later one can vouch for it. */
	atomic_int sync_error;
	struct record record; /* as this run began, and so clean */
	atomic_int record_state;
	struct record_op record_op;
	struct resends *resends;

	_Alignas(64) struct ranges ranges;
	/* Acknowledged changes that need a sync: all, and those that one has covered. */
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

/* Write the record during a run. It blocks. Returns 0, -EAGAIN if it is not clean after all, or
 * another negative errno. Thread: any. */
int store_update_record(const struct store *store, const struct record *record);

/* Whether a sync has covered every change that was counted. Thread: any. */
bool store_is_synced(const struct store *store);

/* Fail all I/O from now on, and log why. Thread: any. */
void store_fail(struct store *store, enum store_fault fault);

/* -ENOMEDIUM once the store has failed, or else 0. It makes no system call. Thread: any. */
int store_status(struct store *store);

/* Whether the file was truncated during this run, even if no I/O has met that. It may block. */
bool store_was_truncated(const struct store *store);

/* The calls that reach the host, which a simulation replaces. Each may block. Thread: any. */

/* Whether the path still names this storage, at its full size. */
enum store_fault store_check(const struct store *store);

/* fdatasync(), by a descriptor that no core uses. Returns 0 or a negative errno. */
int store_sync(const struct store *store);

/* Whether the store has a record. */
bool record_read(const struct store *store, struct record *record);

/* Durably. Returns 0 or a negative errno. */
int record_write(const struct store *store, const struct record *record);

/* Leave @size bytes for the next run. It does what it can to make them durable. */
void handover_write(const struct store *store, const void *data, size_t size);

/* What an earlier run left, for the caller to free; or NULL. */
void *handover_read(const struct store *store, size_t *size);

#endif
