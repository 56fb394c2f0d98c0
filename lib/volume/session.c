/* SPDX-License-Identifier: BSD-3-Clause */
/* What a volume client knows of its volume, and how it judges the answer to each open. */
#include "volume/session.h"

static int
read_answer(const struct ulnet_call_result *result, struct vol_opened *opened,
	    struct ulnet_volume_info *info)
{
	if (result->length != sizeof(*opened))
		return -EPROTO;
	memcpy(opened, result->message, sizeof(*opened));
	if (opened->head.crc != vol_crc(opened, sizeof(*opened)))
		return -EBADMSG;
	*info = (struct ulnet_volume_info){
		.size = sizeof(*info),
		.flags = le16toh(opened->head.flags) & (ULNET_VOLUME_READ_ONLY | ULNET_VOLUME_PI),
		.capacity = le64toh(opened->capacity),
		.block_size = le32toh(opened->block_size),
		.max_transfer = le32toh(opened->max_transfer),
		.max_range = le32toh(opened->max_range),
	};
	if (opened->head.version != VOL_VERSION || info->block_size == 0 ||
	    info->capacity > INT64_MAX || info->capacity % info->block_size != 0 ||
	    info->max_transfer == 0 || info->max_transfer > ULNET_MAX_PAYLOAD ||
	    info->max_transfer % info->block_size != 0 || info->max_range == 0 ||
	    info->max_range % info->block_size != 0 ||
	    ((info->flags & ULNET_VOLUME_PI) && info->block_size % VOL_PI_BLOCK != 0))
		return -EPROTO;
	return 0;
}

/* Whether the limits that the application was given at the first open still hold. */
static bool
is_compatible(const struct ulnet_volume_info *first, const struct ulnet_volume_info *now)
{
	return now->capacity >= first->capacity && first->block_size % now->block_size == 0 &&
	       now->max_transfer >= first->max_transfer && now->max_range >= first->max_range &&
	       ((now->flags ^ first->flags) & ULNET_VOLUME_PI) == 0;
}

/*
 * @history identifies the target's record of the volume, in which @losses counts the runs that may
 * have lost any client's changes. A new record says nothing of earlier losses, so then only this
 * client's unflushed changes are in doubt.
 */
static bool
may_have_lost_changes(const struct ul_vol_session *session, const struct vol_opened *opened)
{
	if (opened->history != 0 && opened->history == session->history)
		return opened->losses != session->losses;
	return session->changes != session->flushed;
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
	if (session->info.size == 0) {
		session->info = info;
	} else if (!is_compatible(&session->info, &info) ||
		   memcmp(opened.id, session->opened.id, sizeof(opened.id)) != 0) {
		return -EMEDIUMTYPE;
	} else {
		session->info.reconnects++;
		if (may_have_lost_changes(session, &opened))
			session->loss_epoch = epoch;
	}
	if (opened.history != 0) {
		session->history = opened.history;
		session->losses = opened.losses;
	}
	session->opened = opened;
	return 0;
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
