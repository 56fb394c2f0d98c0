/* SPDX-License-Identifier: BSD-3-Clause */
/* What a volume client knows of its volume, and how it judges the answer to each open. */
#include "volume/session.h"

#define SIBLING_HAS_LOSS UINT64_MAX /* in place of the count of losses in info.history[1] */

int
ul_vol_count_records(const struct ulnet_call_result *result, size_t size, uint32_t most)
{
	const struct vol_head *head = result->message;
	size_t bytes = result->length - sizeof(*head);

	if (result->length < sizeof(*head) || bytes % size != 0 || bytes / size > most)
		return -EPROTO;
	if (head->crc != vol_crc(head, result->length))
		return -EBADMSG;
	return head->version == VOL_VERSION ? (int)(bytes / size) : -EPROTO;
}

static bool
has_sound_limits(const struct ulnet_volume_info *info)
{
	return info->block_size != 0 && info->capacity <= INT64_MAX && info->max_transfer != 0 &&
	       info->max_transfer <= ULNET_MAX_PAYLOAD &&
	       info->max_transfer % info->block_size == 0 && info->max_range != 0 &&
	       info->max_range % info->block_size == 0 &&
	       (!(info->flags & ULNET_VOLUME_PI) || info->block_size % VOL_PI_BLOCK == 0);
}

static int
read_answer(const struct ulnet_call_result *result, struct vol_opened *opened,
	    struct ulnet_volume_info *info)
{
	int count = ul_vol_count_records(result, sizeof(*opened) - sizeof(opened->head), 1);

	if (count != 1)
		return count < 0 ? count : -EPROTO;
	memcpy(opened, result->message, sizeof(*opened));
	*info = (struct ulnet_volume_info){
		.size = sizeof(*info),
		.flags = le16toh(opened->head.flags) & (ULNET_VOLUME_READ_ONLY | ULNET_VOLUME_PI),
		.capacity = le64toh(opened->capacity),
		.block_size = le32toh(opened->block_size),
		.max_transfer = le32toh(opened->max_transfer),
		.max_range = le32toh(opened->max_range),
	};
	memcpy(info->id, opened->id, sizeof(info->id));
	return has_sound_limits(info) && info->capacity % info->block_size == 0 ? 0 : -EPROTO;
}

/* Whether it is the same storage, and the limits that the application was given still hold. */
static bool
is_compatible(const struct ulnet_volume_info *first, const struct ulnet_volume_info *now)
{
	return memcmp(now->id, first->id, sizeof(now->id)) == 0 &&
	       first->block_size % now->block_size == 0 &&
	       now->max_transfer >= first->max_transfer && now->max_range >= first->max_range &&
	       ((now->flags ^ first->flags) & ULNET_VOLUME_PI) == 0;
}

/*
 * @history identifies the target's record of the volume, in which @losses counts the runs that may
 * have lost any client's changes. A new record says nothing of earlier losses, so then only this
 * client's unflushed changes are in doubt. A handle cannot see whether its siblings had any.
 */
static bool
may_have_lost_changes(const struct ul_vol_session *session, const struct vol_opened *opened)
{
	if (opened->history != 0 && opened->history == session->history)
		return opened->losses != session->losses;
	return session->changes != session->flushed ||
	       (session->has_siblings && opened->history != 0 && session->history != 0);
}

/* Returns whether anything has changed. Answers can overtake each other, so no capacity falls. */
static bool
update_info(struct ulnet_volume_info *known, const struct ulnet_volume_info *now)
{
	bool changed = now->capacity > known->capacity || now->flags != known->flags;

	known->capacity = UL_MAX(known->capacity, now->capacity);
	known->flags = now->flags;
	return changed;
}

int
ul_vol_session_inherit(struct ul_vol_session *session, const struct ulnet_volume_info *sibling)
{
	if (sibling->size < sizeof(*sibling) || !has_sound_limits(sibling))
		return -EINVAL;
	session->info = *sibling;
	session->info.size = sizeof(session->info);
	session->info.reconnects = 0;
	session->has_siblings = true;
	session->history = sibling->history[0];
	session->losses = sibling->history[1];
	session->loss_epoch = sibling->history[1] == SIBLING_HAS_LOSS;
	return 0;
}

int
ul_vol_session_take(struct ul_vol_session *session, const struct ulnet_call_result *result,
		    uint64_t epoch)
{
	struct ulnet_volume_info info;
	struct vol_opened opened;
	int rc = read_answer(result, &opened, &info);

	if (rc != 0)
		return rc;
	if (session->info.size == 0)
		session->info = info;
	else if (!is_compatible(&session->info, &info) || info.capacity < session->info.capacity)
		return -EMEDIUMTYPE;
	else if (may_have_lost_changes(session, &opened))
		session->loss_epoch = epoch;
	if (opened.history != 0) {
		session->history = opened.history;
		session->losses = opened.losses;
	}
	session->info.reconnects += session->opened.head.version != 0;
	session->info.history[0] = session->history;
	session->info.history[1] = session->loss_epoch != 0 ? SIBLING_HAS_LOSS : session->losses;
	session->opened = opened;
	return update_info(&session->info, &info);
}

bool
ul_vol_session_has_same_target(const struct ul_vol_session *session,
			       const struct ulnet_call_result *result)
{
	const struct vol_opened *opened = result->message;

	return result->status == 0 && opened->instance != 0 &&
	       opened->instance == session->opened.instance;
}

int
ul_vol_session_refresh(struct ul_vol_session *session, const struct ulnet_call_result *result)
{
	struct ulnet_volume_info info;
	struct vol_opened opened;
	int rc = read_answer(result, &opened, &info);

	if (rc != 0)
		return rc;
	return is_compatible(&session->info, &info) ? update_info(&session->info, &info)
						    : -EMEDIUMTYPE;
}

/*
 * A run that left no table of resends has forgotten the changes that it began. The next run still
 * knows what other clients have written since, but the run after that does not.
 */
bool
ul_vol_session_may_resend(const struct ul_vol_session *session, uint32_t run)
{
	return run == 0 || run > le32toh(session->opened.unsaved_run) ||
	       run + 1 >= le32toh(session->opened.run);
}
