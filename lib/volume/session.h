/* SPDX-License-Identifier: BSD-3-Clause */
/* What a volume client knows of its volume, and how it judges the answer to each open. */
#ifndef UL_VOLUME_SESSION_H
#define UL_VOLUME_SESSION_H

#include <ulnet/request.h>

#include "util/base.h"
#include "volume/volume_wire.h"

struct ul_vol_session {
	struct ulnet_volume_info info; /* info.size is 0 until the first open succeeds */
	struct vol_opened opened;      /* the target's answer to the latest open */
	/* Counts of changes acknowledged without FUA: all, and those that a flush has covered. */
	uint64_t changes, flushed;
	uint64_t history, losses; /* from the latest struct vol_opened that had a history */
	/* The latest epoch whose open reported possibly lost changes, or 0. Flushes then fail. */
	uint64_t loss_epoch;
	bool has_siblings;
};

/* Start from what another handle knows of the volume. -EINVAL if no handle gave @sibling. */
int ul_vol_session_inherit(struct ul_vol_session *session, const struct ulnet_volume_info *sibling);

/*
 * Take the answer to the open of @epoch. Returns 1 if session->info has a new capacity or new
 * flags, else 0; or -EMEDIUMTYPE if the volume is other storage than at first, or no longer has its
 * limits.
 */
int ul_vol_session_take(struct ul_vol_session *session, const struct ulnet_call_result *result,
			uint64_t epoch);

/* Likewise for the answer to a ULNET_VOLUME_REFRESH. */
int ul_vol_session_refresh(struct ul_vol_session *session, const struct ulnet_call_result *result);

/* Whether the answer to an open, which was -EMEDIUMTYPE, came from a target that has not restarted.
 */
bool ul_vol_session_has_same_target(const struct ul_vol_session *session,
				    const struct ulnet_call_result *result);

/* Check a reply that is a head and up to @most records of @size bytes. Their count, or an errno. */
int ul_vol_count_records(const struct ulnet_call_result *result, size_t size, uint32_t most);

/* Whether the target can tell what became of a change that was first sent in @run of the target. */
bool ul_vol_session_may_resend(const struct ul_vol_session *session, uint32_t run);

#endif
