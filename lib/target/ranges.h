/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The order of I/O on one volume, across all cores. The caller is inside the run's gate.
 *
 * Range locks: two changes that share a block run in arrival order if either is a resend or a
 * read-modify-write, or if their clients differ.
 *
 * The fence: a new client may be the successor of one that died with changes still on the net. So
 * once the new client has read or changed a block, no session that began before its first open may
 * change that block. Its first I/Os are noted one by one, which lets older clients write elsewhere
 * undisturbed. When a note makes room for another, it fences the whole volume instead.
 */
#ifndef UL_TARGET_RANGES_H
#define UL_TARGET_RANGES_H

#include "util/list.h"

#define TG_FENCE_NOTES 256U

enum tg_range_kind {
	TG_RANGE_WRITE,
	TG_RANGE_REWRITE, /* a change that may read a block and write it back */
	/* These two only wait for changes, and delay nothing. */
	TG_RANGE_READ,   /* a new client's: for those of sessions that it has fenced */
	TG_RANGE_REOPEN, /* for all of the same client's */
};

struct tg_range {
	struct ul_list link;
	enum tg_range_kind kind;
	unsigned blockers;   /* earlier ranges that this range waits for */
	uint64_t start, end; /* byte offsets, aligned to blocks */
	uint64_t client;
	uint64_t token, birth; /* as in struct tg_session */
};

struct tg_ranges {
	struct ul_list list;
	unsigned waiting;
	uint64_t fence;  /* the lowest token that may change the volume */
	uint64_t newest; /* the highest birth in @notes */
	uint64_t noted;  /* so far */
	/* No change in @list has a lower token, so clients born by then read without a range. */
	UL_ALIGNED _Atomic uint64_t settled;
	UL_ALIGNED struct {
		uint64_t start, end, birth;
	} notes[TG_FENCE_NOTES];
};

/* Whether a newer client has fenced the session of @change out of its range. */
bool tg_range_is_fenced(const struct tg_ranges *ranges, const struct tg_range *change);

/* Returns true if granted at once. Only a change then holds its range, until it is unlocked. */
bool tg_range_lock(struct tg_ranges *ranges, struct tg_range *range);

/* Release a range, and pass each range that is thereby granted to @granted. */
void tg_range_unlock(struct tg_ranges *ranges, struct tg_range *range,
		     void (*granted)(struct tg_range *range));

#endif
