/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking an I/O, and moving its data between the client, a buffer and the back end. */
#include "request/held.h"
#include "target/server.h"

/* The most that one request for extents asks of the back end, so that its blocks fit 32 bits. */
#define MAX_EXTENTS_LENGTH (UINT32_MAX - 2 * TG_MAX_BLOCK)

static uint64_t
span_start(const struct tg_job *job)
{
	return job->range.start;
}

static struct ulnet_volume_extents *
extents_of(const struct tg_job *job)
{
	return &job->tcore->extents[job - job->tcore->jobs];
}

static struct ulnet_buf
data_of(struct tg_job *job)
{
	bool pi = job->volume->flags & ULNET_VOLUME_PI;

	if (pi)
		job->pi = vol_pi(span_start(job));
	return (struct ulnet_buf){
		.addr = job->buf, .length = job->span, .pi = pi ? &job->pi : NULL};
}

static void
on_data_sent(struct ulnet_request *request, int status, void *arg)
{
	struct tg_job *job = arg;

	(void)request;
	if (status == -EBADMSG)
		tg_job_log(job, "a read was damaged on its way", status);
	tg_job_end_transfer(job, status);
	tg_job_free(job);
}

static void
on_read(struct tg_job *job, int status)
{
	struct ulnet_reply reply = {.size = sizeof(reply), .fn = on_data_sent, .arg = job};

	if (status != 0) {
		tg_job_log(job, "a read failed", status);
		tg_job_reply(job, status);
		return;
	}
	reply.data = data_of(job);
	tg_job_count(job, 0);
	tg_job_begin_transfer(job);
	ulnet_request_reply(job->request, &reply);
}

/* Cut the back end's extents to the I/O's bytes, and put them in the wire's byte order. */
static uint32_t
cut_extents(const struct tg_job *job, const struct ulnet_volume_extents *found,
	    struct vol_extents *reply)
{
	uint64_t at = span_start(job), end = UL_MIN(job->offset + job->length, job->range.end);
	uint32_t count = 0;

	for (uint32_t i = 0; i < UL_MIN(found->count, ULNET_VOLUME_MAX_EXTENTS) && at < end; i++) {
		uint64_t from = UL_MAX(at, job->offset);

		at = UL_MIN(at + found->extents[i].length, end);
		if (at > from)
			reply->extents[count++] = (struct ulnet_volume_extent){
				htole32((uint32_t)(at - from)),
				htole32(found->extents[i].flags &
					(ULNET_VOLUME_HOLE | ULNET_VOLUME_ZERO)),
			};
	}
	if (count == 0)
		reply->extents[count++] =
			(struct ulnet_volume_extent){htole32((uint32_t)(end - job->offset)), 0};
	return count;
}

static void
on_extents(struct tg_job *job, int status)
{
	struct ulnet_volume_extents *found = extents_of(job);
	struct vol_extents reply;

	if (status != 0 && status != -ENOTSUP) {
		tg_job_log(job, "a search for holes failed", status);
		tg_job_reply(job, status);
		return;
	}
	if (status != 0)
		found->count = 0;
	reply.head.flags = 0;
	tg_job_reply_with(job, &reply.head,
			  (uint32_t)(offsetof(struct vol_extents, extents) +
				     cut_extents(job, found, &reply) * sizeof(reply.extents[0])));
}

static void
look(struct tg_job *job)
{
	struct ulnet_volume_extents *found = extents_of(job);

	if (job->op == ULNET_VOLUME_READ) {
		tg_job_submit(job, ULNET_BACKEND_READ, job->buf, span_start(job), job->span,
			      on_read);
		return;
	}
	found->count = 0;
	tg_job_submit(job, ULNET_BACKEND_EXTENTS, found, span_start(job), job->span, on_extents);
}

/* What a new client has seen, no change of an earlier session may alter: see ranges.h. */
static void
start_looking(struct tg_job *job)
{
	const struct tg_volume *volume = job->volume;

	if (volume->run != NULL && UL_UNLIKELY(job->pass.birth > volume->ranges.settled))
		tg_job_await_changes(job, TG_RANGE_READ, look);
	else
		look(job);
}

static void
on_pulled(struct ulnet_request *request, int status, void *arg)
{
	struct tg_job *job = arg;

	rq_request_end_pulls(request);
	tg_job_end_transfer(job, status);
	if (status == 0) {
		tg_change_start(job);
		return;
	}
	if (status == -EBADMSG)
		tg_job_log(job, "a write was damaged on its way, and is refused", status);
	tg_job_reply(job, status == -EBADMSG ? status : -ESTALE);
}

static void
pull(struct tg_job *job)
{
	struct ulnet_buf data = data_of(job);
	int rc;

	tg_job_begin_transfer(job);
	rc = ulnet_request_pull(job->request, 0, &data, on_pulled, job);
	if (rc != 0)
		on_pulled(job->request, rc, job);
}

static bool
is_past_the_end(const struct tg_job *job)
{
	uint64_t capacity = job->volume->capacity;

	return job->offset > capacity || job->length > capacity - job->offset;
}

static int
check(struct tg_job *job)
{
	const struct ulnet_request *request = job->request;
	const struct tg_volume *volume = job->volume;
	uint32_t access = job->op == ULNET_VOLUME_READ ? ULNET_BULK_PUSH : ULNET_BULK_PULL;
	uint64_t span =
		vol_span(job->offset, UL_MIN(job->length, MAX_EXTENTS_LENGTH), volume->block_size);

	if (is_past_the_end(job))
		return job->op == ULNET_VOLUME_WRITE || job->op == ULNET_VOLUME_WRITE_ZEROES
			       ? -ENOSPC
			       : -EINVAL;
	if (vol_has_data(job->op) ? span > volume->max_transfer
				  : vol_is_change(job->op) && job->length > volume->max_range)
		return -EMSGSIZE;
	if (vol_has_data(job->op) && span != 0 &&
	    (!(request->access & access) || request->bulk_length != span))
		return -EPROTO;
	/* Part of a block would have to be written, perhaps before the rest is refused. */
	if ((job->flags & ULNET_VOLUME_FAST_ZERO) && span != job->length)
		return -ENOTSUP;
	job->span = (uint32_t)span;
	job->range.start = job->offset - job->offset % volume->block_size;
	job->range.end = job->range.start + span;
	return tg_job_obstacle(job);
}

static void
dispatch(struct tg_job *job)
{
	int rc = check(job);

	if (rc == 0 && job->op == ULNET_VOLUME_FLUSH && job->volume->run != NULL)
		tg_job_admit(job, tg_sync_and_reply);
	else if (rc != 0 || job->length == 0)
		tg_job_reply(job, rc);
	else if (job->op == ULNET_VOLUME_WRITE)
		tg_job_admit(job, pull);
	else
		tg_job_admit(job, vol_is_change(job->op) ? tg_change_start : start_looking);
}

static void
publish(struct tg_job *job)
{
	struct tg_activity *activity = &job->activity;

	atomic_store_explicit(&activity->peer, job->peer, memory_order_relaxed);
	atomic_store_explicit(&activity->began_ns, job->began_ns, memory_order_relaxed);
	atomic_store_explicit(&activity->op, job->op, memory_order_relaxed);
	atomic_store_explicit(&activity->length, job->length, memory_order_relaxed);
	atomic_store_explicit(&activity->token, job->pass.token, memory_order_release);
}

static void
start_on(struct tg_job *job, struct tg_channel *channel)
{
	int rc = channel != NULL && job->pass.token >= channel->volume->valid_from
			 ? tg_channel_hold(channel, job)
			 : -ESTALE;

	if (rc == 0 && job->op == ULNET_VOLUME_REFRESH) {
		tg_take_refresh(job);
		return;
	}
	if (rc == 0)
		publish(job);
	if (rc == 0 && vol_is_change(job->op) && !job->pass.writable)
		rc = -EROFS;
	if (rc != 0)
		tg_job_reply(job, rc);
	else if (UL_UNLIKELY(is_past_the_end(job)))
		tg_job_get_size(job, dispatch);
	else
		dispatch(job);
}

/* The session was opened on another core, or its volume has been removed. */
static void
start_without_channel(struct tg_job *job)
{
	struct ulnet_target *target = job->tcore->target;
	struct tg_channel *channel = NULL;
	struct tg_volume *volume;

	if (!tg_job_enter(job, &target->gate, start_without_channel))
		return;
	volume = target->places[job->pass.token % TG_PLACES];
	if (volume != NULL && job->pass.token >= volume->valid_from &&
	    !tg_volume_is_removed(volume))
		channel = tg_channel_attach(job->tcore, volume);
	tg_gate_leave(&target->gate);
	start_on(job, channel);
}

static int
parse(struct tg_job *job)
{
	const struct vol_io *io = job->request->message;

	if (job->request->length != sizeof(*io))
		return -EPROTO;
	job->offset = le64toh(io->offset);
	job->length = le32toh(io->length);
	job->pass.index = le32toh(io->session);
	job->pass.token = le64toh(io->token);
	/* A close has the form of a flush. */
	if (!vol_is_well_formed(job->op == VOL_CLOSE ? ULNET_VOLUME_FLUSH : job->op, job->flags,
				job->offset, job->length))
		return -EPROTO;
	if (!tg_session_find(&job->tcore->target->sessions, &job->pass, job->peer, job->began_ns))
		return -ESTALE;
	if (vol_is_change(job->op))
		tg_attempt_init(&job->attempt, io, job->began_ns);
	return 0;
}

void
tg_take_io(struct tg_job *job)
{
	int rc = parse(job);
	struct tg_channel *channel = job->tcore->channels[job->pass.token % TG_PLACES];

	if (rc != 0)
		tg_job_reply(job, rc);
	else if (job->op == VOL_CLOSE)
		tg_take_close(job);
	else if (UL_LIKELY(channel != NULL))
		start_on(job, channel);
	else
		start_without_channel(job);
}
