/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking requests in: checking them, opening sessions, and waiting for buffers. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <ulnet/mem.h>

#include "common/program.h"
#include "job.h"

#define MAX_RANGE (256U << 20)
#define BLOCK_ALIGNMENT 4096U
#define LOG_LINES 10
#define LOG_PERIOD_NS (10 * APP_SECOND)

/* With protection information added, a transfer must still fit in one PUT or GET. */
static uint32_t
max_transfer(const struct store *store)
{
	return store->pi ? ULNET_MAX_PAYLOAD / 2 : ULNET_MAX_PAYLOAD;
}

/* Rate-limit the log. Returns a suffix for the line, or NULL if the line must be dropped. */
static const char *
admit_log_line(struct target_core *tcore)
{
	uint64_t now = ulnet_time_ns(tcore->core);

	if (now - tcore->log_since >= LOG_PERIOD_NS) {
		tcore->log_since = now;
		tcore->log_lines = 0;
	}
	if (tcore->log_lines == LOG_LINES)
		return NULL;
	return ++tcore->log_lines == LOG_LINES ? " (more may follow unlogged)" : "";
}

void
job_log(const struct job *job, const char *what, int status)
{
	const char *ending = admit_log_line(job->tcore);
	char peer[ULNET_NID_STRLEN];

	if (ending != NULL)
		app_log(ULNET_LOG_ERROR, "volume %s: %s, %u bytes at %" PRIu64 " for %s: %s%s",
			job->store->name, what, job->length, job->offset,
			ulnet_nid_format(&job->request->peer, peer, sizeof(peer)),
			strerror(-status), ending);
}

static int
refuse_version(const struct job *job, unsigned version)
{
	const char *ending = admit_log_line(job->tcore);
	char peer[ULNET_NID_STRLEN];

	if (ending != NULL)
		app_log(ULNET_LOG_WARNING,
			"%s speaks version %u of the volume protocol and this target %u: run the "
			"same release of ulnet on both%s",
			ulnet_nid_format(&job->request->peer, peer, sizeof(peer)), version,
			VOL_VERSION, ending);
	return -EPROTONOSUPPORT;
}

static void
keep_ticking(struct target_core *tcore)
{
	if (!tcore->ticking)
		ulnet_timer_start(tcore->tick, 1);
	tcore->ticking = true;
}

/* The error with which a waiting job must end now, or 0. */
static int
expiry_status(const struct job *job)
{
	if (job->tcore->stopping)
		return -ESHUTDOWN;
	return ulnet_time_ns(job->tcore->core) >= job->request->deadline_ns ? -ETIMEDOUT : 0;
}

/*
 * Give buffers to waiting jobs in order. A job may overtake larger jobs, because a stalled client
 * may hold all the large buffers.
 */
static void
assign_buffers(struct target_core *tcore)
{
	uint32_t refused = UINT32_MAX; /* the smallest size that found no buffer */

	if (tcore->assigning)
		return;
	tcore->assigning = true;
	for (struct job *job = TAILQ_FIRST(&tcore->need_buffer), *next; job != NULL; job = next) {
		bool expired = expiry_status(job) != 0;

		next = TAILQ_NEXT(job, link);
		if (!expired && job->span >= refused)
			continue;
		if (!expired && ulnet_buf_get(tcore->core, job->span, &job->buf) != 0) {
			refused = job->span;
			keep_ticking(tcore);
			continue;
		}
		TAILQ_REMOVE(&tcore->need_buffer, job, link);
		if (expired)
			job_reply(job, -ESTALE);
		else
			io_continue(job);
	}
	tcore->assigning = false;
}

void
job_want_buffer(struct job *job)
{
	struct target_core *tcore = job->tcore;

	if (TAILQ_EMPTY(&tcore->need_buffer) &&
	    ulnet_buf_get(tcore->core, job->span, &job->buf) == 0) {
		io_continue(job);
		return;
	}
	TAILQ_INSERT_TAIL(&tcore->need_buffer, job, link);
	assign_buffers(tcore);
}

void
job_release_buffer(struct job *job)
{
	if (job->buf == NULL)
		return;
	ulnet_buf_put(job->tcore->core, job->buf);
	job->buf = NULL;
	assign_buffers(job->tcore);
}

void
job_reply(struct job *job, int status)
{
	struct ulnet_reply reply = {.size = sizeof(reply), .status = status};

	job_release_buffer(job);
	ulnet_request_reply(job->request, &reply);
}

static void
confirm_session(struct job *job)
{
	const struct store *store = job->store;
	struct vol_opened opened = {
		.head.version = VOL_VERSION,
		.head.op = VOL_OPEN,
		.head.flags = htole16((uint16_t)((store->read_only ? ULNET_VOLUME_READ_ONLY : 0) |
						 (store->pi ? ULNET_VOLUME_PI : 0))),
		.capacity = htole64(store->size),
		.token = htole64(job->session.token),
		.session = htole32(job->session.index),
		.block_size = htole32(store->block_size),
		.max_transfer = htole32(max_transfer(store)),
		.max_range = htole32(MAX_RANGE),
		.history = htole64(store->record.history),
		.losses = htole64(store->record.losses),
		.run = htole32(store->record.run),
		.unsaved_run = htole32(store->unsaved_before),
	};
	struct ulnet_reply reply = {
		.size = sizeof(reply),
		.message = &opened,
		.length = sizeof(opened),
	};
	const struct vol_open *open = job->request->message;
	char peer[ULNET_NID_STRLEN];

	app_log(ULNET_LOG_INFO, "volume %s: %s by %s", store->name,
		le64toh(open->epoch) == 1 ? "opened" : "opened again",
		ulnet_nid_format(&job->request->peer, peer, sizeof(peer)));
	memcpy(opened.id, store->id, sizeof(opened.id));
	opened.head.crc = vol_crc(&opened, sizeof(opened));
	ulnet_request_reply(job->request, &reply);
}

static void
continue_opens(struct target_core *tcore)
{
	const struct target *target = tcore->target;

	for (struct job *job = TAILQ_FIRST(&tcore->opening), *next; job != NULL; job = next) {
		unsigned store = (unsigned)(job->store - target->stores);
		bool drained = sessions_drained(target->sessions, store, job->generation);
		int status = expiry_status(job);

		next = TAILQ_NEXT(job, link);
		if (!drained && status == 0) {
			keep_ticking(tcore);
			continue;
		}
		TAILQ_REMOVE(&tcore->opening, job, link);
		if (status == 0)
			confirm_session(job);
		else
			job_reply(job, status);
	}
}

static void
on_tick(void *arg)
{
	struct target_core *tcore = arg;

	tcore->ticking = false;
	continue_opens(tcore);
	assign_buffers(tcore);
}

static int
find_store(const struct target *target, const char *name, size_t length)
{
	for (unsigned i = 0; i < target->store_count; i++)
		if (strlen(target->stores[i].name) == length &&
		    memcmp(target->stores[i].name, name, length) == 0)
			return (int)i;
	return -1;
}

static int
take_open(struct job *job)
{
	const struct vol_open *open = job->request->message;
	uint32_t length = job->request->length;
	struct target_core *tcore = job->tcore;
	int store;

	if (length <= VOL_OPEN_HEAD || length > VOL_OPEN_HEAD + ULNET_VOLUME_MAX_NAME ||
	    job->flags != 0)
		return -EPROTO;
	store = find_store(tcore->target, open->name, length - VOL_OPEN_HEAD);
	if (store < 0)
		return -ENOENT;
	if (store_status(&tcore->target->stores[store]) != 0)
		return -ENOMEDIUM;
	if (!session_open(tcore->target->sessions, le64toh(open->client), le64toh(open->epoch),
			  (unsigned)store, &job->session, &job->generation))
		return -ESTALE;
	job->store = &tcore->target->stores[store];
	TAILQ_INSERT_TAIL(&tcore->opening, job, link);
	continue_opens(tcore);
	return 0;
}

static int
check_io(struct job *job)
{
	const struct ulnet_request *request = job->request;
	const struct store *store = job->store;
	uint32_t access = job->op == ULNET_VOLUME_READ ? ULNET_BULK_PUSH : ULNET_BULK_PULL;
	uint64_t span = vol_span(job->offset, job->length, store->block_size);

	if (store->read_only && vol_is_change(job->op))
		return -EROFS;
	if (job->offset > store->size || job->length > store->size - job->offset)
		return job->op == ULNET_VOLUME_READ || job->op == ULNET_VOLUME_DISCARD ? -EINVAL
										       : -ENOSPC;
	if (vol_has_data(job->op) ? span > max_transfer(store) : job->length > MAX_RANGE)
		return -EMSGSIZE;
	job->span = (uint32_t)span;
	if (vol_has_data(job->op) && span != 0 &&
	    (!(request->access & access) || request->bulk_length != span))
		return -EPROTO;
	return 0;
}

static int
take_io(struct job *job)
{
	const struct vol_io *io = job->request->message;
	const struct target *target = job->tcore->target;
	int store, rc;

	if (job->request->length != sizeof(*io))
		return -EPROTO;
	job->offset = le64toh(io->offset);
	job->length = le32toh(io->length);
	job->session = (struct session){.index = le32toh(io->session), .token = le64toh(io->token)};
	if (!vol_is_well_formed(job->op, job->flags, job->offset, job->length))
		return -EPROTO;
	store = session_store(target->sessions, &job->session);
	if (store < 0)
		return -ESTALE;
	job->store = &target->stores[store];
	attempt_init(&job->attempt, io, ulnet_time_ns(job->tcore->core));
	rc = check_io(job);
	if (rc == 0)
		io_start(job);
	return rc;
}

static int
take(struct job *job)
{
	const struct vol_head *head = job->request->message;

	if (job->request->length < sizeof(*head))
		return -EPROTO;
	if (head->crc != vol_crc(head, job->request->length))
		return -EBADMSG;
	if (head->version != VOL_VERSION)
		return refuse_version(job, head->version);
	job->op = head->op;
	job->flags = le16toh(head->flags);
	return job->op == VOL_OPEN ? take_open(job) : take_io(job);
}

static void
on_request(struct ulnet_request *request, void *arg)
{
	struct job *job = request->context;
	int rc;

	job->tcore = arg;
	job->request = request;
	rc = take(job);
	if (rc != 0)
		job_reply(job, rc);
}

/* One block per request, for change.c's read-modify-write. Untouched blocks take no memory. */
static int
create_blocks(struct target_core *tcore)
{
	size_t size = BLOCK_ALIGNMENT;

	for (unsigned i = 0; i < tcore->target->store_count; i++)
		size = MAX(size, tcore->target->stores[i].block_size);
	tcore->block_memory = aligned_alloc(BLOCK_ALIGNMENT, CORE_REQUESTS * size);
	if (tcore->block_memory == NULL)
		return -ENOMEM;
	for (; tcore->free_block_count < CORE_REQUESTS; tcore->free_block_count++)
		tcore->free_blocks[tcore->free_block_count] =
			tcore->block_memory + tcore->free_block_count * size;
	return 0;
}

static void
free_core(struct target_core *tcore)
{
	ulnet_timer_destroy(tcore->tick);
	ulnet_timer_destroy(tcore->clean_timer);
	free(tcore->block_memory);
	free(tcore);
}

int
target_core_create(const struct target *target, struct ulnet_core *core, struct disk *disk,
		   struct target_core **created)
{
	struct target_core *tcore =
		calloc(1, sizeof(*tcore) + target->store_count * sizeof(tcore->stores[0]));
	struct ulnet_core_info info = {.size = sizeof(info)};
	struct ulnet_service_opts opts = {
		.size = sizeof(opts),
		.portal = VOL_PORTAL,
		.requests = CORE_REQUESTS,
		.context_size = sizeof(struct job),
		.fn = on_request,
		.arg = tcore,
	};
	int rc;

	if (tcore == NULL)
		return -ENOMEM;
	ulnet_core_get_info(core, &info);
	tcore->target = target;
	tcore->core = core;
	tcore->index = info.index;
	tcore->disk = disk;
	TAILQ_INIT(&tcore->opening);
	TAILQ_INIT(&tcore->need_buffer);
	for (unsigned i = 0; i < target->store_count; i++) {
		TAILQ_INIT(&tcore->stores[i].syncing);
		TAILQ_INIT(&tcore->stores[i].to_sync);
	}
	rc = ulnet_timer_create(core, on_tick, tcore, &tcore->tick);
	if (rc == 0)
		rc = ulnet_timer_create(core, sync_clean_records, tcore, &tcore->clean_timer);
	if (rc == 0)
		rc = create_blocks(tcore);
	if (rc == 0)
		rc = ulnet_service_create(core, &opts, &tcore->service);
	if (rc != 0) {
		free_core(tcore);
		return rc;
	}
	*created = tcore;
	return 0;
}

int
target_core_destroy(struct target_core *tcore)
{
	tcore->stopping = true;
	continue_opens(tcore);
	assign_buffers(tcore);
	if (tcore->service != NULL && ulnet_service_destroy(tcore->service) == 0)
		tcore->service = NULL;
	if (tcore->service != NULL || tcore->record_writes != 0)
		return -EAGAIN;
	free_core(tcore);
	return 0;
}
