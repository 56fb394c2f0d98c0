/* SPDX-License-Identifier: BSD-3-Clause */
/* The node's one session, and the console's requests about it. */
#include <stdlib.h>

#include "node.h"

static bool
is_ours(const struct ulnet_selftest *node, const struct ul_st_request *request)
{
	return node->session != NULL && node->session->sid.nid == request->sid.nid &&
	       node->session->sid.stamp == request->sid.stamp;
}

static void
free_session(struct ulnet_selftest *node, struct ul_st_session *session)
{
	struct ul_st_batch *batch;
	struct ul_st_test *test;

	while ((batch = STAILQ_FIRST(&session->batches)) != NULL) {
		STAILQ_REMOVE_HEAD(&session->batches, link);
		while ((test = STAILQ_FIRST(&batch->tests)) != NULL) {
			STAILQ_REMOVE_HEAD(&batch->tests, link);
			node->tests--;
			node->streams -= test->stream_count;
			free(test);
		}
		free(batch);
	}
	free(session);
}

static void
end_session(struct ulnet_selftest *node)
{
	struct ul_st_session *session = node->session;

	if (session == NULL)
		return;
	node->session = NULL;
	node->session_ends = UINT64_MAX;
	if (session->running == 0) {
		free_session(node, session);
		return;
	}
	node->ending_sessions++;
	for (struct ul_st_batch *batch = STAILQ_FIRST(&session->batches); batch != NULL;
	     batch = STAILQ_NEXT(batch, link))
		ul_st_batch_stop(node, batch, UL_ST_ABORT);
}

static uint32_t
make(struct ulnet_selftest *node, const struct ul_st_request *request, uint64_t now)
{
	struct ul_st_session *session;

	if (request->sid.nid == UL_ST_NO_SID.nid)
		return EINVAL;
	if (is_ours(node, request)) {
		node->session->references++;
		return 0;
	}
	if (node->session != NULL && !request->make.force)
		return EBUSY;
	session = calloc(1, sizeof(*session));
	if (session == NULL)
		return ENOMEM;
	session->sid = request->sid;
	memcpy(session->name, request->make.name, sizeof(session->name));
	session->features = request->features;
	session->references = 1;
	session->began = now;
	STAILQ_INIT(&session->batches);
	end_session(node);
	node->session = session;
	return 0;
}

static uint32_t
remove_reference(struct ulnet_selftest *node, const struct ul_st_request *request)
{
	if (!is_ours(node, request))
		return node->session == NULL ? ESRCH : EBUSY;
	if (--node->session->references == 0)
		end_session(node);
	return 0;
}

static uint64_t
lnet_counter(const struct ulnet_selftest *node, const char *name)
{
	uint64_t value = 0;

	ulnet_counter_read(node->engine, NULL, ULNET_ALL_CORES, name, &value);
	return value;
}

static void
read_stats(const struct ulnet_selftest *node, uint64_t now, struct ul_st_stats *stats)
{
	const struct ul_st_session *session = node->session;

	*stats = (struct ul_st_stats){
		/* Another core may have begun the session since this core read the clock. */
		.age_ms = now > session->began ? (uint32_t)((now - session->began) / UL_MS) : 0,
		.running_batches = session->running,
		.ending_sessions = node->ending_sessions,
		.brw_errors = session->brw_errors,
		.ping_errors = session->ping_errors,
		.errors = lnet_counter(node, "errors"),
		.send_count = lnet_counter(node, "send_count"),
		.recv_count = lnet_counter(node, "recv_count"),
		.drop_count = lnet_counter(node, "drop_count"),
		.send_length = lnet_counter(node, "send_length"),
		.recv_length = lnet_counter(node, "recv_length"),
		.drop_length = lnet_counter(node, "drop_length"),
		.route_count = lnet_counter(node, "route_count"),
		.route_length = lnet_counter(node, "route_length"),
	};
	for (uint32_t i = 0; i < node->worker_count; i++)
		for (unsigned which = 0; which < UL_ST_COUNTERS; which++)
			stats->own[which] += node->workers[i].counters[which];
}

static bool
speaks_our_protocol(const struct ulnet_selftest *node, const struct ul_st_request *request)
{
	if (request->version != UL_ST_VERSION || (request->features & ~UL_ST_SIZES_IN_BYTES))
		return false;
	return request->service == UL_ST_MAKE || request->service == UL_ST_DEBUG ||
	       node->session == NULL || node->session->features == request->features;
}

static uint32_t
carry_out(struct ulnet_selftest_core *worker, const struct ul_st_request *request,
	  const uint8_t *targets, struct ul_st_reply *reply)
{
	struct ulnet_selftest *node = worker->node;

	if (!speaks_our_protocol(node, request))
		return EPROTO;
	switch (request->service) {
	case UL_ST_MAKE:
		return make(node, request, worker->now);
	case UL_ST_REMOVE:
		return remove_reference(node, request);
	case UL_ST_TEST:
		return is_ours(node, request) ? ul_st_batch_add(node, request, targets) : ENOENT;
	case UL_ST_BATCH:
		return is_ours(node, request) ? ul_st_batch_control(node, request, &reply->active)
					      : ESRCH;
	case UL_ST_STAT:
		if (!is_ours(node, request))
			return ESRCH;
		read_stats(node, worker->now, &reply->stats);
		return 0;
	default:
		return node->session != NULL ? 0 : ESRCH;
	}
}

/* Every reply names the session as it is after the request. */
static void
describe(const struct ulnet_selftest *node, struct ul_st_reply *reply)
{
	reply->sid = node->session != NULL ? node->session->sid : UL_ST_NO_SID;
	reply->features = node->session != NULL ? node->session->features : UL_ST_SIZES_IN_BYTES;
	reply->timeout_s = node->session != NULL ? node->opts.session_timeout_s : 0;
}

bool
ul_st_session_serve(struct ulnet_selftest_core *worker, const struct ul_st_request *request,
		    const uint8_t *targets, struct ul_st_reply *reply)
{
	struct ulnet_selftest *node = worker->node;

	pthread_mutex_lock(&node->lock);
	reply->status = carry_out(worker, request, targets, reply);
	describe(node, reply);
	if (node->session != NULL) {
		node->session_ends = worker->now + UL_MS * 1000 * node->opts.session_timeout_s;
		if (request->service == UL_ST_DEBUG || reply->status == EBUSY)
			memcpy(reply->name, node->session->name, sizeof(reply->name));
	}
	pthread_mutex_unlock(&node->lock);
	return reply->status != UL_ST_NEEDS_TARGETS;
}

void
ul_st_session_refuse(struct ulnet_selftest *node, uint32_t status, struct ul_st_reply *reply)
{
	pthread_mutex_lock(&node->lock);
	reply->status = status;
	describe(node, reply);
	pthread_mutex_unlock(&node->lock);
}

void
ul_st_session_expire(struct ulnet_selftest *node, uint64_t now)
{
	pthread_mutex_lock(&node->lock);
	if (now >= node->session_ends)
		end_session(node);
	pthread_mutex_unlock(&node->lock);
}

static void
retire(struct ulnet_selftest *node, struct ul_st_test *test)
{
	struct ul_st_session *session = test->batch->session;

	if (--test->running != 0 || --test->batch->running != 0 || --session->running != 0 ||
	    session == node->session)
		return;
	node->ending_sessions--;
	free_session(node, session);
}

void
ul_st_stream_leave(struct ul_st_stream *stream, bool move_on)
{
	struct ulnet_selftest_core *worker = stream->task.worker;
	struct ulnet_selftest *node = worker->node;

	ul_st_task_end(&stream->task);
	pthread_mutex_lock(&node->lock);
	if (!move_on || !ul_st_stream_assign(node, stream, worker->index))
		retire(node, stream->test);
	pthread_mutex_unlock(&node->lock);
}
