/* SPDX-License-Identifier: BSD-3-Clause */
/* The client side of a test. A stream sends one RPC after another to one target. */
#include <byteswap.h>

#include "node.h"

static bool
is_brw(const struct ul_st_stream *stream)
{
	return stream->test->spec.service == UL_ST_BRW;
}

static bool
is_read(const struct ul_st_stream *stream)
{
	return is_brw(stream) && stream->test->spec.brw.direction == UL_ST_READ;
}

/* Each worker takes every worker_count-th number, so ids are unique within the node. */
static uint64_t
new_id(struct ulnet_selftest_core *worker)
{
	return worker->next_id += worker->node->worker_count;
}

/* A kernel of the other byte order byte-swaps a ping's reply id, so make that id symmetric. */
static uint64_t
new_reply_id(const struct ul_st_stream *stream)
{
	uint64_t id = new_id(stream->task.worker);

	return is_brw(stream) ? id : (uint32_t)id | bswap_64((uint32_t)id);
}

static void
on_bulk(const struct ulnet_event *event, void *arg)
{
	struct ul_st_stream *stream = arg;

	if (event->type != ULNET_EVENT_UNLINK && event->status == 0 &&
	    event->length != stream->test->spec.brw.length)
		ul_st_task_fail(&stream->task, -EBADMSG);
	ul_st_task_event(event, &stream->task);
}

static void
on_reply(const struct ulnet_event *event, void *arg)
{
	struct ul_st_stream *stream = arg;
	struct ul_st_reply reply;

	if (event->type == ULNET_EVENT_PUT && event->status == 0) {
		if (ul_st_reply_read(event->data, event->length, stream->test->spec.service,
				     &reply) &&
		    reply.status == 0 && (is_brw(stream) || reply.sequence == stream->done))
			stream->big_endian = reply.big_endian;
		else
			ul_st_task_fail(&stream->task, -EBADMSG);
	}
	ul_st_task_event(event, &stream->task);
}

static struct ulnet_exposure
exposure_for(struct ul_st_stream *stream, uint64_t id, uint32_t flags, ulnet_event_fn *fn)
{
	return (struct ulnet_exposure){
		.size = sizeof(struct ulnet_exposure),
		.flags = flags | ULNET_EXPOSE_AUTO_UNLINK,
		.peer = stream->target,
		.portal = UL_ST_REPLY_PORTAL,
		.match_bits = id,
		.threshold = 1,
		.fn = fn,
		.arg = stream,
		.timeout_ms = stream->task.worker->node->opts.rpc_timeout_ms,
	};
}

static int
take_sink(struct ul_st_stream *stream)
{
	const struct ul_st_brw *brw = &stream->test->spec.brw;
	int rc;

	if (!is_read(stream))
		return 0;
	rc = ul_st_task_take_sink(&stream->task, brw->length);
	if (rc == 0)
		ul_st_pattern_erase(stream->task.sink, brw);
	return rc;
}

static int
expose_reply(struct ul_st_stream *stream)
{
	struct ul_st_task *task = &stream->task;
	struct ulnet_exposure reply = exposure_for(stream, new_reply_id(stream),
						   ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND, on_reply);

	stream->reply_id = reply.match_bits;
	return ulnet_expose(task->worker->core, &reply, &task->handles[UL_ST_REPLY]);
}

static int
expose_bulk(struct ul_st_stream *stream)
{
	struct ul_st_task *task = &stream->task;
	struct ulnet_exposure bulk;

	if (!is_brw(stream))
		return 0;
	stream->bulk_id = new_id(task->worker);
	bulk = exposure_for(stream, stream->bulk_id,
			    is_read(stream) ? ULNET_EXPOSE_PUT : ULNET_EXPOSE_GET, on_bulk);
	bulk.buf.addr = is_read(stream) ? task->sink : task->worker->node->pattern;
	bulk.buf.length = stream->test->spec.brw.length;
	return ulnet_expose(task->worker->core, &bulk, &task->handles[UL_ST_BULK]);
}

static int
send_request(struct ul_st_stream *stream)
{
	const struct ul_st_test *test = stream->test;
	struct ul_st_task *task = &stream->task;
	struct ul_st_request request = {
		.service = test->spec.service,
		.features = test->batch->session->features,
		.reply_id = stream->reply_id,
		.bulk_id = stream->bulk_id,
	};
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = stream->target,
		.portal = UL_ST_TEST_PORTAL,
		.match_bits = request.service,
		.buf = {.addr = task->msg, .length = UL_ST_MSG_SIZE},
		.fn = ul_st_task_event,
		.arg = task,
		.timeout_ms = task->worker->node->opts.rpc_timeout_ms,
	};
	int rc;

	if (is_brw(stream)) {
		request.brw = test->spec.brw;
	} else {
		request.ping.sequence = stream->done;
		request.ping.sent_ns = task->worker->now;
	}
	ul_st_request_write(task->msg, &request);
	rc = ulnet_put(task->worker->core, &op, &task->handles[UL_ST_REQUEST]);
	ul_st_count(task->worker, UL_ST_SENT, rc == 0);
	return rc;
}

/* Returns false if a buffer, an entry or a descriptor is lacking for now. */
static bool
start_rpc(struct ul_st_stream *stream)
{
	static int (*const stages[])(struct ul_st_stream *) = {
		[UL_ST_STREAM_SINK] = take_sink,
		[UL_ST_STREAM_REPLY] = expose_reply,
		[UL_ST_STREAM_BULK] = expose_bulk,
		[UL_ST_STREAM_REQUEST] = send_request,
	};

	while (stream->state != UL_ST_STREAM_SENT && stream->task.status == 0) {
		int rc = stages[stream->state](stream);

		if (rc == -EAGAIN)
			return false;
		if (rc != 0)
			ul_st_task_fail(&stream->task, rc);
		stream->state++;
	}
	return true;
}

/* Count the RPC that has ended, and return whether another follows. */
static bool
count_rpc(struct ul_st_stream *stream, enum ul_st_stop stop)
{
	const struct ul_st_test_spec *spec = &stream->test->spec;
	struct ul_st_session *session = stream->test->batch->session;
	int status = stream->task.status;

	if (status == 0 && is_read(stream) &&
	    !ul_st_pattern_holds(stream->task.sink, &spec->brw, stream->big_endian))
		status = -EBADMSG;
	if (status == -EBADMSG || (status != 0 && stop == UL_ST_CONTINUE))
		atomic_fetch_add(is_brw(stream) ? &session->brw_errors : &session->ping_errors, 1);
	stream->done++;
	return stop == UL_ST_CONTINUE && !stream->task.worker->detaching &&
	       !(status != 0 && spec->stop_on_error) &&
	       (spec->loop == UL_ST_FOREVER || stream->done < spec->loop);
}

bool
ul_st_stream_step(struct ul_st_task *task)
{
	struct ul_st_stream *stream = (struct ul_st_stream *)task;
	enum ul_st_stop stop = stream->test->batch->stop;

	if (stop == UL_ST_ABORT || (stop == UL_ST_FINISH && stream->state != UL_ST_STREAM_SENT))
		ul_st_task_fail(task, -ECANCELED);
	if (!start_rpc(stream))
		return false;
	if (ul_st_task_is_waiting(task))
		return true;
	stream->state = UL_ST_STREAM_SINK;
	if (task->status == -EHOSTUNREACH &&
	    ++stream->workers_tried < task->worker->node->worker_count) {
		/* The target's net may be limited to other cores. */
		ul_st_stream_leave(stream, true);
	} else if (count_rpc(stream, stop)) {
		/* Requeue at the back, so that tasks waiting for sink memory go first. */
		ul_st_task_release_sink(task);
		task->status = 0;
		ul_st_task_wake(task);
	} else {
		ul_st_stream_leave(stream, false);
	}
	return true;
}
