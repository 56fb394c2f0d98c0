/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps a resent change from overwriting another client's later write to the same volume. A table
 * holds the latest change in each slot of each client, as an NFSv4.1 session does, so that a
 * completed change is not repeated. A log holds the latest writes of all clients, so that a change
 * which did not complete, or may not have, can skip the bytes that others have written since.
 *
 * The caller is inside the run's gate, and holds the lock on the change's range (ranges.h).
 */
#ifndef UL_TARGET_RESENDS_H
#define UL_TARGET_RESENDS_H

#include "util/base.h"
#include "volume/volume_wire.h"

#define TG_LOG_SIZE (1U << 17)
#define TG_SETS 65536U
#define TG_WAYS 4U
#define TG_SETS_IN_GROUP 64U

struct tg_entry {
	uint64_t client, serial;
	uint64_t offset;
	uint64_t position; /* the length of the log when the change began */
	uint32_t length;
	uint16_t state;
	uint16_t runs; /* restarts of the target since then */
};

struct tg_write {
	uint64_t client;
	uint64_t start, end;
	int64_t submitted_ns;
	int64_t latest_ns; /* the latest submitted_ns up to this place in the log */
};

/* All zero at first. Most of it is never touched, and so takes no memory. */
struct tg_resends {
	atomic_bool shared; /* more than one client has written; read outside the gate too */
	uint64_t logged;    /* writes, so far */
	uint64_t first_client;
	int64_t latest_ns;
	bool group_used[TG_SETS / TG_SETS_IN_GROUP];
	struct tg_entry sets[TG_SETS][TG_WAYS];
	struct tg_write log[TG_LOG_SIZE];
};

/* One attempt at a change: the first send, or a resend. */
struct tg_attempt {
	uint64_t client, serial;
	uint64_t offset, end;
	bool resent;
	/* When the client submitted the change, by our clock. For a resend it is an upper bound. */
	int64_t submitted_ns;
	/* The log's length when an earlier attempt began, or UINT64_MAX if none did. */
	uint64_t position;
};

void tg_attempt_init(struct tg_attempt *attempt, const struct vol_io *io, uint64_t now);

/*
 * Returns 0 to go ahead, -EALREADY if the change is already done, or -EIO if it began in an earlier
 * run and another client may have overwritten it.
 */
int tg_attempt_begin(struct tg_resends *resends, struct tg_attempt *attempt);

/*
 * For a resend: narrow [*start, *end) to its first stretch that no other client has written since
 * the change was submitted. It may become empty. Returns 0, or -EIO if the log is too short to
 * tell.
 */
int tg_attempt_narrow(const struct tg_resends *resends, const struct tg_attempt *attempt,
		      uint64_t *start, uint64_t *end);

/* Log that [start, end) of the change has been written. */
void tg_attempt_wrote(struct tg_resends *resends, const struct tg_attempt *attempt, uint64_t start,
		      uint64_t end);

/* Record that the whole change has been written. */
void tg_attempt_done(struct tg_resends *resends, const struct tg_attempt *attempt);

/*
 * Copy the entries that the next run needs, and return their number. With a NULL @entries, only
 * count them. A thread may have been killed in mid-update.
 */
size_t tg_resends_save(const struct tg_resends *resends, struct tg_entry *entries);
void tg_resends_load(struct tg_resends *resends, const struct tg_entry *entries, size_t count);

#endif
