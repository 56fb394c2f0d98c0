/* SPDX-License-Identifier: BSD-3-Clause */
/* The session's batches and their tests. */
#include <stdlib.h>

#include "node.h"

static struct ul_st_batch *
find(const struct ul_st_session *session, uint64_t id)
{
	struct ul_st_batch *batch = STAILQ_FIRST(&session->batches);

	while (batch != NULL && batch->id != id)
		batch = STAILQ_NEXT(batch, link);
	return batch;
}

static struct ul_st_batch *
find_or_create(struct ul_st_session *session, uint64_t id)
{
	struct ul_st_batch *batch = find(session, id);

	if (batch != NULL)
		return batch;
	batch = calloc(1, sizeof(*batch));
	if (batch == NULL)
		return NULL;
	batch->session = session;
	batch->id = id;
	STAILQ_INIT(&batch->tests);
	STAILQ_INSERT_TAIL(&session->batches, batch, link);
	return batch;
}

static bool
is_valid(const struct ul_st_test_spec *spec, uint32_t features)
{
	if (spec->loop == 0 || spec->concurrency == 0 || spec->concurrency > UL_ST_MAX_CONCURRENCY)
		return false;
	if (spec->is_client && (spec->target_count == 0 || spec->target_count > UL_ST_MAX_TARGETS))
		return false;
	/* Check a server's test too: if we refuse, the console does not start the clients. */
	return spec->service == UL_ST_PING ||
	       (spec->service == UL_ST_BRW && ul_st_brw_is_valid(&spec->brw, features));
}

static bool
init_streams(struct ul_st_test *test, const uint8_t *targets, bool big_endian)
{
	for (uint32_t i = 0; i < test->stream_count; i++) {
		struct ul_st_stream *stream = &test->streams[i];

		stream->task.step = ul_st_stream_step;
		stream->test = test;
		if (!ul_st_target_read(targets, i / test->spec.concurrency, big_endian,
				       &stream->target))
			return false;
	}
	return true;
}

uint32_t
ul_st_batch_add(struct ulnet_selftest *node, const struct ul_st_request *request,
		const uint8_t *targets)
{
	const struct ul_st_test_spec *spec = &request->test;
	const struct ul_st_batch *batch = find(node->session, spec->batch);
	uint32_t count = spec->is_client ? spec->concurrency * spec->target_count : 0, status = 0;
	struct ul_st_test *test;

	if (!is_valid(spec, node->session->features))
		return EINVAL;
	if (batch != NULL && batch->running != 0)
		return EBUSY;
	if (node->tests == UL_ST_MAX_TESTS || count > UL_ST_MAX_STREAMS - node->streams)
		return ENOMEM;
	if (spec->is_client && targets == NULL)
		return UL_ST_NEEDS_TARGETS;
	test = calloc(1, sizeof(*test) + count * sizeof(test->streams[0]));
	if (test == NULL)
		return ENOMEM;
	test->spec = *spec;
	test->stream_count = count;
	if (!init_streams(test, targets, request->big_endian))
		status = EINVAL;
	else
		test->batch = find_or_create(node->session, test->spec.batch);
	if (test->batch == NULL) {
		free(test);
		return status != 0 ? status : ENOMEM;
	}
	STAILQ_INSERT_TAIL(&test->batch->tests, test, link);
	node->tests++;
	node->streams += count;
	return 0;
}

bool
ul_st_stream_assign(struct ulnet_selftest *node, struct ul_st_stream *stream, uint32_t after)
{
	for (uint32_t i = 1; i <= node->worker_count; i++) {
		struct ulnet_selftest_core *worker =
			&node->workers[(after + i) % node->worker_count];

		if (worker->attached) {
			TAILQ_INSERT_TAIL(&worker->inbox, &stream->task, member);
			ul_st_notify(worker);
			node->last_assigned = worker->index;
			return true;
		}
	}
	return false;
}

/* Start the batch's streams. Assigning a stream cannot fail: the calling worker is attached. */
static void
run(struct ulnet_selftest *node, struct ul_st_batch *batch)
{
	batch->stop = UL_ST_CONTINUE;
	for (struct ul_st_test *test = STAILQ_FIRST(&batch->tests); test != NULL;
	     test = STAILQ_NEXT(test, link)) {
		for (uint32_t i = 0; i < test->stream_count; i++) {
			test->streams[i].done = 0;
			test->streams[i].workers_tried = 0;
			ul_st_stream_assign(node, &test->streams[i], node->last_assigned);
		}
		test->running = test->stream_count;
		batch->running += test->running != 0;
	}
	batch->session->running += batch->running != 0;
}

void
ul_st_batch_stop(struct ulnet_selftest *node, struct ul_st_batch *batch, enum ul_st_stop stop)
{
	if (batch->running == 0 || batch->stop >= stop)
		return;
	batch->stop = stop;
	for (uint32_t i = 0; i < node->worker_count; i++)
		ul_st_notify(&node->workers[i]);
}

static uint32_t
query(const struct ul_st_batch *batch, uint32_t index, uint32_t *active)
{
	const struct ul_st_test *test = STAILQ_FIRST(&batch->tests);

	if (index == 0) {
		*active = batch->running;
		return 0;
	}
	while (test != NULL && --index != 0)
		test = STAILQ_NEXT(test, link);
	if (test == NULL)
		return ENOENT;
	*active = test->running;
	return 0;
}

uint32_t
ul_st_batch_control(struct ulnet_selftest *node, const struct ul_st_request *request,
		    uint32_t *active)
{
	struct ul_st_batch *batch = find(node->session, request->batch.id);

	if (batch == NULL)
		return ENOENT;
	switch (request->batch.op) {
	case UL_ST_RUN:
		if (batch->running == 0)
			run(node, batch);
		return 0;
	case UL_ST_STOP:
		ul_st_batch_stop(node, batch,
				 request->batch.argument != 0 ? UL_ST_ABORT : UL_ST_FINISH);
		return 0;
	case UL_ST_QUERY:
		return query(batch, request->batch.index, active);
	default:
		return EINVAL;
	}
}
