/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A channel opens at its core's first request for the volume. It closes once it has no jobs, after
 * the volume's removal or as the core stops. So neither adding nor removing waits for a core.
 */
#include "target/server.h"

struct tg_channel *
tg_channel_attach(struct tg_core *tcore, struct tg_volume *volume)
{
	struct tg_channel *channel = &volume->channels[tcore->index];

	if (channel->attached)
		return channel;
	volume->references++;
	channel->attached = true;
	channel->volume = volume;
	channel->tcore = tcore;
	ul_list_init(&channel->syncing);
	ul_list_init(&channel->to_sync);
	ul_list_append(&tcore->open_channels, &channel->link);
	tcore->channels[volume->place] = channel;
	return channel;
}

static UL_COLD int
open_backend(struct tg_channel *channel)
{
	const struct tg_volume *volume = channel->volume;
	struct tg_core *tcore = channel->tcore;
	int rc = 0;

	channel->context = volume->arg;
	if (volume->backend.open_channel != NULL)
		rc = volume->backend.open_channel(volume->arg, tcore->core, &channel->context);
	channel->open = rc == 0;
	if (rc == 0)
		return 0;
	ul_log_limited(&tcore->log_limit, ulnet_time_ns(tcore->core), ULNET_LOG_ERROR,
		       "volume %s: its back end cannot serve on core %u: %s", volume->name,
		       tcore->index, strerror(-rc));
	return -EIO;
}

int
tg_channel_hold(struct tg_channel *channel, struct tg_job *job)
{
	channel->jobs++;
	job->channel = channel;
	job->volume = channel->volume;
	return UL_LIKELY(channel->open) ? 0 : open_backend(channel);
}

void
tg_channel_release(struct tg_channel *channel)
{
	channel->jobs--;
	if (UL_UNLIKELY(channel->removed || channel->tcore->stopping))
		tg_channel_check(channel);
}

/* This runs from a note, so never beneath a call of the back end's. */
static void
close_channel(struct tg_note *note)
{
	struct tg_channel *channel = UL_CONTAINER(note, struct tg_channel, close_note);
	struct tg_volume *volume = channel->volume;
	struct tg_core *tcore = channel->tcore;
	bool detached;

	channel->closing = false;
	if (channel->jobs != 0)
		return;
	if (!tg_gate_try(&tcore->target->gate)) {
		tg_channel_check(channel);
		return;
	}
	/* A removal's note that is on its way will come back here. */
	detached = channel->told == channel->removed;
	channel->attached = !detached;
	tg_gate_leave(&tcore->target->gate);
	if (!detached)
		return;
	if (channel->open && volume->backend.close_channel != NULL)
		volume->backend.close_channel(channel->context);
	channel->open = false;
	ul_list_remove(&channel->link);
	tcore->removed_channels -= channel->removed;
	tcore->channels[volume->place] = NULL;
	tg_volume_put(volume);
}

void
tg_channel_check(struct tg_channel *channel)
{
	if (channel->jobs != 0 || channel->closing ||
	    !(channel->removed || channel->tcore->stopping))
		return;
	channel->closing = true;
	channel->close_note.fn = close_channel;
	tg_post(channel->tcore, &channel->close_note);
}

static void
on_removed(struct tg_note *note)
{
	struct tg_channel *channel = UL_CONTAINER(note, struct tg_channel, removal_note);

	channel->removed = true;
	channel->tcore->removed_channels++;
	tg_channel_check(channel);
}

void
tg_channels_tell_removal(const struct ulnet_target *target, struct tg_volume *volume)
{
	for (unsigned i = 0; i < target->core_count; i++) {
		struct tg_channel *channel = &volume->channels[i];

		if (!channel->attached)
			continue;
		channel->told = true;
		channel->removal_note.fn = on_removed;
		tg_post(target->cores[i], &channel->removal_note);
	}
}
