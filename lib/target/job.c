/* SPDX-License-Identifier: BSD-3-Clause */
/* A job's beginning and end, and its calls to the back end. */
#include <inttypes.h>

#include "link/nid.h"
#include "request/held.h"
#include "target/server.h"

static struct tg_job *
allocate(struct tg_core *tcore)
{
	struct tg_job *job = UL_LIST_FIRST(&tcore->free_jobs, struct tg_job, link);
	unsigned used;

	if (UL_LIKELY(job != NULL)) {
		ul_list_remove(&job->link);
		return job;
	}
	used = tcore->jobs_used;
	if (used == TG_JOBS)
		return NULL;
	job = &tcore->jobs[used];
	job->tcore = tcore;
	ul_list_init(&job->link);
	tcore->jobs_used = used + 1;
	return job;
}

void
tg_job_free(struct tg_job *job)
{
	struct tg_core *tcore = job->tcore;
	struct tg_channel *channel = job->channel;

	atomic_store_explicit(&job->activity.token, 0, memory_order_relaxed);
	if (job->account != NULL)
		tg_job_leave_shares(job);
	job->channel = NULL;
	tcore->job_count--;
	ul_list_prepend(&tcore->free_jobs, &job->link);
	if (channel != NULL)
		tg_channel_release(channel);
}

static void
add(_Atomic uint64_t *own, uint64_t amount)
{
	atomic_store_explicit(own, atomic_load_explicit(own, memory_order_relaxed) + amount,
			      memory_order_relaxed);
}

static void
count_for_client(const struct tg_job *job, uint64_t bytes, int status)
{
	struct tg_session *session = &job->tcore->target->sessions.table[job->pass.index];
	struct tg_counts *counts = &session->counts[job->op];

	if (atomic_load_explicit(&session->birth, memory_order_relaxed) != job->pass.birth)
		return;
	atomic_fetch_add_explicit(&counts->ops, 1, memory_order_relaxed);
	if (status == 0)
		atomic_fetch_add_explicit(&counts->bytes, bytes, memory_order_relaxed);
	else
		atomic_fetch_add_explicit(&counts->errors, 1, memory_order_relaxed);
}

/* -ESTALE and -ESHUTDOWN are not counted, as the client sends the request again. */
void
tg_job_count(struct tg_job *job, int status)
{
	struct tg_channel *channel = job->channel;
	uint64_t now, took;

	if (atomic_load_explicit(&job->activity.token, memory_order_relaxed) == 0 ||
	    status == -ESTALE || status == -ESHUTDOWN)
		return;
	now = ulnet_time_ns(job->tcore->core);
	took = now - UL_MIN(now, job->began_ns);
	add(&channel->counts[job->op].ops, 1);
	if (status == 0)
		add(&channel->counts[job->op].bytes, job->length);
	else
		add(&channel->counts[job->op].errors, 1);
	add(&channel->latency[job->op].total_ns, took);
	add(&channel->latency[job->op].buckets[ul_latency_bucket(took)], 1);
	count_for_client(job, job->length, status);
}

static void
answer(struct tg_job *job, const struct ulnet_reply *reply)
{
	tg_job_count(job, reply->status);
	ulnet_request_reply(job->request, reply);
	tg_job_free(job);
}

void
tg_job_reply(struct tg_job *job, int status)
{
	answer(job, &(struct ulnet_reply){.size = sizeof(struct ulnet_reply), .status = status});
}

void
tg_job_reply_with(struct tg_job *job, struct vol_head *message, uint32_t length)
{
	struct ulnet_reply reply = {.size = sizeof(reply), .message = message, .length = length};

	message->version = VOL_VERSION;
	message->op = (uint8_t)job->op;
	message->crc = vol_crc(message, length);
	answer(job, &reply);
}

void
tg_job_defer(struct tg_job *job)
{
	ulnet_request_defer(job->request);
	tg_job_free(job);
}

static void
on_posted(struct tg_note *note)
{
	struct tg_job *job = UL_CONTAINER(note, struct tg_job, note);

	job->step(job);
}

void
tg_job_post(struct tg_job *job, tg_step_fn *step)
{
	if (step != NULL)
		job->step = step;
	job->note.fn = on_posted;
	tg_post(job->tcore, &job->note);
}

void
tg_job_log(const struct tg_job *job, const char *what, int status)
{
	struct tg_core *tcore = job->tcore;

	/* The back end has said why, once. */
	if (status == -ENOMEDIUM)
		return;
	ul_log_limited(&tcore->log_limit, ulnet_time_ns(tcore->core), ULNET_LOG_ERROR,
		       "volume %s: %s, %u bytes at %" PRIu64 " for %s: %s", job->volume->name, what,
		       job->length, job->offset, UL_NID_TEXT(job->peer), strerror(-status));
}

int
tg_job_obstacle(const struct tg_job *job)
{
	if (UL_UNLIKELY(tg_volume_is_removed(job->volume)))
		return -ENODEV;
	return job->volume->gone ? -ENOMEDIUM : 0;
}

/* Jobs go on in a loop, so that a back end which completes at once causes no recursion. */
static void
continue_jobs(struct tg_core *tcore)
{
	struct tg_job *job;

	tcore->continuing = true;
	while ((job = UL_LIST_FIRST(&tcore->completed, struct tg_job, link)) != NULL) {
		ul_list_remove(&job->link);
		job->done(job, job->status);
	}
	tcore->continuing = false;
}

void
tg_job_submit(struct tg_job *job, enum ulnet_backend_op op, void *buf, uint64_t offset,
	      uint32_t length, tg_done_fn *done)
{
	struct tg_core *tcore = job->tcore;
	bool nested = tcore->continuing;

	job->done = done;
	job->io = (struct ulnet_backend_io){
		.op = op,
		.flags = op == ULNET_BACKEND_WRITE_ZEROES ? job->flags & ~(uint32_t)ULNET_VOLUME_FUA
							  : 0,
		.offset = offset,
		.length = length,
		.buf = buf,
		.context = job->context,
	};
	tcore->continuing = true;
	job->volume->backend.submit(job->channel->context, &job->io);
	if (!nested)
		continue_jobs(tcore);
}

/* Turn the errnos that have a meaning in the volume protocol into -EIO. */
static UL_COLD int
status_for_client(struct tg_volume *volume, int status)
{
	if (status == -ENOMEDIUM) {
		volume->gone = true;
		if (volume->run != NULL)
			volume->run->gone = true;
	}
	if (status > 0 || status < -4095 || status == -ESTALE || status == -ESHUTDOWN ||
	    status == -ECANCELED || status == -EBADMSG || status == -ENODEV || status == -EACCES ||
	    status == -EMEDIUMTYPE)
		return -EIO;
	return status;
}

void
ulnet_backend_complete(struct ulnet_backend_io *io, int status)
{
	struct tg_job *job = UL_CONTAINER(io, struct tg_job, io);
	struct tg_core *tcore = job->tcore;

	job->status = UL_LIKELY(status == 0) ? 0 : status_for_client(job->volume, status);
	ul_list_append(&tcore->completed, &job->link);
	if (!tcore->continuing)
		continue_jobs(tcore);
}

static int
check_head(const struct tg_job *job)
{
	const struct vol_head *head = job->request->message;

	if (job->request->length < sizeof(*head))
		return -EPROTO;
	if (head->crc != vol_crc(head, job->request->length))
		return -EBADMSG;
	if (UL_LIKELY(head->version == VOL_VERSION))
		return 0;
	ul_log_limited(
		&job->tcore->log_limit, job->began_ns, ULNET_LOG_WARNING,
		"%s speaks version %u of the volume protocol and this target %u: run the same "
		"release of ulnet on both",
		UL_NID_TEXT(job->peer), head->version, VOL_VERSION);
	return -EPROTONOSUPPORT;
}

void
tg_on_request(struct ulnet_request *request, void *arg)
{
	const struct vol_head *head = request->message;
	struct tg_core *tcore = arg;
	struct tg_job *job = allocate(tcore);
	int rc;

	if (UL_UNLIKELY(job == NULL)) {
		ulnet_request_defer(request);
		return;
	}
	tcore->job_count++;
	job->request = request;
	job->peer = ul_nid_pack(&request->peer);
	job->began_ns = rq_request_now(request);
	rc = check_head(job);
	if (rc != 0) {
		tg_job_reply(job, rc);
		return;
	}
	job->op = head->op;
	job->flags = le16toh(head->flags);
	if (job->op == VOL_OPEN)
		tg_take_open(job);
	else if (job->op == VOL_LIST)
		tg_take_list(job);
	else
		tg_take_io(job);
}
