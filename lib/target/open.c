/* SPDX-License-Identifier: BSD-3-Clause */
/* The requests that are no I/O: opening and closing a session, a volume's size, and the list. */
#include "link/nid.h"
#include "target/server.h"

#define REFRESH_PERIOD_NS (10 * UL_MS) /* between two GET_SIZEs for refreshes, on one core */

static void
on_size(struct tg_job *job, int status)
{
	job->channel->sizing--;
	if (status == 0)
		tg_volume_grow(job->volume, job->io.offset);
	/* Let go of the share, as an I/O asks again with its buffer. */
	tg_job_leave_shares(job);
	job->sized(job);
}

static void
ask_size(struct tg_job *job)
{
	job->channel->sizing++;
	tg_job_submit(job, ULNET_BACKEND_GET_SIZE, NULL, 0, 0, on_size);
}

void
tg_job_get_size(struct tg_job *job, tg_step_fn *step)
{
	job->sized = step;
	job->span = 0;
	tg_job_admit(job, ask_size);
}

static void
describe(struct tg_job *job)
{
	const struct tg_volume *volume = job->volume;
	const struct ulnet_run *run = volume->run;
	struct vol_opened opened = {
		.head.flags = htole16((uint16_t)((job->pass.writable ? 0 : ULNET_VOLUME_READ_ONLY) |
						 (volume->flags & ULNET_VOLUME_PI))),
		.capacity = htole64(volume->capacity),
		.token = htole64(job->pass.token),
		.session = htole32(job->pass.index),
		.block_size = htole32(volume->block_size),
		.max_transfer = htole32(volume->max_transfer),
		.max_range = htole32(volume->max_range),
		.history = htole64(volume->history),
		.losses = htole64(run != NULL ? run->record.losses : 0),
		.run = htole32(run != NULL ? run->record.run : 0),
		.unsaved_run = htole32(run != NULL ? run->unsaved_before : 0),
		.instance = htole64(job->tcore->target->instance),
	};
	int rc = tg_job_obstacle(job);

	memcpy(opened.id, volume->id, sizeof(opened.id));
	if (rc == 0)
		tg_job_reply_with(job, &opened.head, sizeof(opened));
	else
		tg_job_reply(job, rc);
}

/* While the back end owes one answer about the size, others do not wait behind it. */
static void
describe_afresh(struct tg_job *job)
{
	if (job->channel->sizing == 0 && tg_job_obstacle(job) == 0)
		tg_job_get_size(job, describe);
	else
		describe(job);
}

void
tg_take_refresh(struct tg_job *job)
{
	if (job->began_ns < job->channel->refresh_due) {
		describe(job);
		return;
	}
	job->channel->refresh_due = job->began_ns + REFRESH_PERIOD_NS;
	describe_afresh(job);
}

static void
on_drained(struct tg_job *job)
{
	tg_job_leave_shares(job);
	describe_afresh(job);
}

/* The client sends nothing until its changes of earlier sessions, on any core, have ended. */
static void
drain(struct tg_job *job)
{
	tg_job_await_changes(job, TG_RANGE_REOPEN, on_drained);
}

/* Inside the target's gate. Returns the channel, or NULL with job->status set. */
static struct tg_channel *
open_session(struct tg_job *job, const char *name)
{
	const struct vol_open *open = job->request->message;
	struct ulnet_target *target = job->tcore->target;
	struct tg_volume *volume = tg_volume_find(target, name);
	int flags = volume != NULL ? tg_volume_flags_for(volume, job->peer) : -ENOENT;
	struct tg_opening opening;

	job->status = flags;
	if (flags < 0)
		return NULL;
	opening = (struct tg_opening){
		.client = le64toh(open->client),
		.epoch = le64toh(open->epoch),
		.peer = job->peer,
		.now = job->began_ns,
		.place = volume->place,
		.first_token = volume->first_token,
		.writable = !(flags & ULNET_VOLUME_READ_ONLY),
	};
	job->attempt.client = opening.client;
	job->status = volume->gone ? -ENOMEDIUM : -ESTALE;
	if (volume->gone || !tg_session_open(&target->sessions, &opening, &job->pass))
		return NULL;
	return tg_channel_attach(job->tcore, volume);
}

void
tg_take_open(struct tg_job *job)
{
	const struct vol_open *open = job->request->message;
	uint32_t length = job->request->length - VOL_OPEN_HEAD;
	struct tg_gate *gate = &job->tcore->target->gate;
	char name[ULNET_VOLUME_MAX_NAME + 1];
	struct tg_channel *channel;
	bool first;
	int rc;

	if (length - 1 >= ULNET_VOLUME_MAX_NAME || job->flags != 0 ||
	    memchr(open->name, 0, length) != NULL) {
		tg_job_reply(job, -EPROTO);
		return;
	}
	memcpy(name, open->name, length);
	name[length] = '\0';
	if (!tg_job_enter(job, gate, tg_take_open))
		return;
	channel = open_session(job, name);
	tg_gate_leave(gate);
	rc = channel != NULL ? tg_channel_hold(channel, job) : job->status;
	if (rc != 0) {
		tg_job_reply(job, rc);
		return;
	}
	first = le64toh(open->epoch) == 1;
	ul_log(ULNET_LOG_INFO, "volume %s: %s by %s", name, first ? "opened" : "opened again",
	       UL_NID_TEXT(job->peer));
	if (first || job->volume->run == NULL)
		describe_afresh(job);
	else
		tg_job_admit(job, drain);
}

void
tg_take_close(struct tg_job *job)
{
	struct ulnet_target *target = job->tcore->target;

	if (!tg_job_enter(job, &target->gate, tg_take_close))
		return;
	tg_session_close(&target->sessions, &job->pass);
	tg_gate_leave(&target->gate);
	tg_job_reply(job, 0);
}

/* Inside the target's gate. Returns the number of entries. */
static unsigned
fill_list(const struct ulnet_target *target, const char *after, uint64_t peer,
	  struct vol_listed *listed)
{
	unsigned count = 0;

	for (unsigned i = tg_volume_position(target, after); i < target->volume_count; i++) {
		const struct tg_volume *volume = target->by_name[i];
		int flags = tg_volume_flags_for(volume, peer);

		if (flags < 0 || strcmp(volume->name, after) == 0)
			continue;
		if (count == VOL_LIST_ENTRIES) {
			listed->head.flags = htole16(VOL_LIST_MORE);
			break;
		}
		listed->entries[count].capacity = htole64(volume->capacity);
		listed->entries[count].flags = htole32((uint32_t)flags);
		memcpy(listed->entries[count++].name, volume->name, sizeof(volume->name));
	}
	return count;
}

void
tg_take_list(struct tg_job *job)
{
	const struct vol_list *list = job->request->message;
	struct ulnet_target *target = job->tcore->target;
	struct vol_listed listed = {0};
	size_t count;

	if (job->request->length != sizeof(*list) || job->flags != 0 ||
	    list->after[ULNET_VOLUME_MAX_NAME] != '\0') {
		tg_job_reply(job, -EPROTO);
		return;
	}
	if (!tg_job_enter(job, &target->gate, tg_take_list))
		return;
	count = fill_list(target, list->after, job->peer, &listed);
	tg_gate_leave(&target->gate);
	tg_job_reply_with(job, &listed.head,
			  (uint32_t)(offsetof(struct vol_listed, entries) +
				     count * sizeof(listed.entries[0])));
}
