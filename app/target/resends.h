/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What keeps a change that is sent again from landing on another client's later write, for one
 * store. A table has the latest change in each slot of each client, as an NFSv4.1 session does, so
 * that a change which was carried out is not repeated. A log has the latest writes of all clients,
 * so that a change which was not carried out, or only perhaps, can leave those bytes alone.
 *
 * Thread: any; the caller holds the change's range (ranges.h).
 */
#ifndef TARGET_RESENDS_H
#define TARGET_RESENDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "volume_wire.h"

#define RESENDS_LOG_SIZE (1U << 17)

struct resends;

/* One arrival of a change. */
struct attempt {
	uint64_t client, serial;
	uint64_t offset, end;
	bool resent;
	/* By the target's clock. For a resend it errs on the late side. */
	int64_t submitted_ns;
	/* If an earlier attempt began, the length of the log at that time; or else UINT64_MAX. */
	uint64_t position;
};

void attempt_init(struct attempt *attempt, const struct vol_io *io, uint64_t now);

/* In memory that a child of fork() shares. Returns NULL for lack of it. */
struct resends *resends_create(void);
void resends_destroy(struct resends *resends);

/* Whether more than one client has written. */
bool resends_are_shared(const struct resends *resends);

/* Returns 0 to go ahead, -EALREADY if it has been carried out, or -EIO if that cannot be told. */
int attempt_begin(struct resends *resends, struct attempt *attempt);

/*
 * Narrow [*start, *end) to its first stretch that no other client has written since the change was
 * submitted. It may become empty. Returns 0, or -EIO if the log is too short to tell.
 */
int attempt_narrow(struct resends *resends, const struct attempt *attempt, uint64_t *start,
		   uint64_t *end);

/* The file has [start, end) of the change. */
void attempt_wrote(struct resends *resends, const struct attempt *attempt, uint64_t start,
		   uint64_t end);

/* The file has all of it. */
void attempt_done(struct resends *resends, const struct attempt *attempt);

/*
 * The table as the next run needs it, for the caller to free; or NULL if it is empty. No other
 * thread may be running. One may have been killed at any point.
 */
void *resends_save(const struct resends *resends, uint64_t storage, size_t *size);

/* The same while other threads use the table. */
void *resends_save_live(struct resends *resends, uint64_t storage, size_t *size);

/* What was saved for other @storage is ignored. */
void resends_load(struct resends *resends, uint64_t storage, const void *saved, size_t size);

#endif
