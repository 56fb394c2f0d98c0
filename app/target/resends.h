/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps a resent change from overwriting another client's later write to the same store. A table
 * holds the latest change in each slot of each client, as an NFSv4.1 session does, so that a
 * completed change is not repeated. A log holds the latest writes of all clients, so that a change
 * which did not complete, or may not have, can skip the bytes that others have written since.
 *
 * Thread: any; the caller holds the lock on the change's range (ranges.h).
 */
#ifndef TARGET_RESENDS_H
#define TARGET_RESENDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "volume_wire.h"

#define RESENDS_LOG_SIZE (1U << 17)

struct resends;

/* One attempt at a change: the first send, or a resend. */
struct attempt {
	uint64_t client, serial;
	uint64_t offset, end;
	bool resent;
	/* When the client submitted the change, by our clock. For a resend it is an upper bound. */
	int64_t submitted_ns;
	/* The log's length when an earlier attempt began, or UINT64_MAX if none did. */
	uint64_t position;
};

void attempt_init(struct attempt *attempt, const struct vol_io *io, uint64_t now);

/* Allocates memory that a child of fork() shares. Returns NULL if out of memory. */
struct resends *resends_create(void);
void resends_destroy(struct resends *resends);

/* Whether more than one client has written. */
bool resends_are_shared(const struct resends *resends);

/*
 * Returns 0 to go ahead, -EALREADY if the change is already done, or -EIO if it began in an earlier
 * run and another client may have overwritten it.
 */
int attempt_begin(struct resends *resends, struct attempt *attempt);

/*
 * Narrow [*start, *end) to its first stretch that no other client has written since the change was
 * submitted. It may become empty. Returns 0, or -EIO if the log is too short to tell.
 */
int attempt_narrow(struct resends *resends, const struct attempt *attempt, uint64_t *start,
		   uint64_t *end);

/* Log that [start, end) of the change has been written to the file. */
void attempt_wrote(struct resends *resends, const struct attempt *attempt, uint64_t start,
		   uint64_t end);

/* Record that the whole change has been written. */
void attempt_done(struct resends *resends, const struct attempt *attempt);

/*
 * Serialize the table for the next run. Returns memory for the caller to free, or NULL if the table
 * is empty. No other thread may be running, but a thread may have been killed in mid-update.
 */
void *resends_save(const struct resends *resends, uint64_t storage, size_t *size);

/* As resends_save(), but safe while other threads use the table. */
void *resends_save_live(struct resends *resends, uint64_t storage, size_t *size);

/* Restore a saved table, unless it was saved for a different @storage. */
void resends_load(struct resends *resends, uint64_t storage, const void *saved, size_t size);

#endif
