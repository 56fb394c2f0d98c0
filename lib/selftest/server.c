/* SPDX-License-Identifier: BSD-3-Clause */
/* Serving a request: its bulk transfer, if it has one, and then its reply. */
#include "node.h"

static void
on_event(const struct ulnet_event *event, void *arg)
{
	struct ul_st_call *call = arg;

	call->transferred = event->length;
	ul_st_task_event(event, &call->task);
}

static struct ulnet_op
op_for(struct ul_st_call *call, uint64_t id, void *data, uint32_t length)
{
	return (struct ulnet_op){
		.size = sizeof(struct ulnet_op),
		.peer = call->peer,
		.portal = UL_ST_REPLY_PORTAL,
		.match_bits = id,
		.buf = {.addr = data, .length = length},
		.fn = on_event,
		.arg = call,
		.timeout_ms = call->task.worker->node->opts.rpc_timeout_ms,
	};
}

static void
answer(struct ul_st_call *call, const struct ul_st_reply *reply)
{
	ul_st_task_release_sink(&call->task);
	ul_st_reply_write(call->task.msg, call->request.service, reply);
	call->state = UL_ST_CALL_ANSWERED;
}

static void
answer_test(struct ul_st_call *call, uint32_t status)
{
	const struct ul_st_request *request = &call->request;
	struct ul_st_reply reply = {
		.status = status,
		.features = status == EPROTO ? UL_ST_SIZES_IN_BYTES : request->features,
		.sequence = request->ping.sequence,
	};

	answer(call, &reply);
}

/* @targets is the test's target list, or NULL if that has not been fetched. */
static void
serve_console(struct ul_st_call *call, const uint8_t *targets)
{
	struct ul_st_reply reply = {0};

	if (ul_st_session_serve(call->task.worker, &call->request, targets, &reply))
		answer(call, &reply);
	else
		call->state = UL_ST_CALL_ADMITTED;
}

static void
admit(struct ul_st_call *call)
{
	const struct ul_st_request *request = &call->request;
	const struct ulnet_selftest_core *worker = call->task.worker;

	call->deadline = worker->now + worker->node->opts.rpc_timeout_ms * UL_MS;
	if (request->service != UL_ST_BRW && request->service != UL_ST_PING)
		serve_console(call, NULL);
	else if (request->version != UL_ST_VERSION || (request->features & ~UL_ST_SIZES_IN_BYTES))
		answer_test(call, EPROTO);
	else if (request->service == UL_ST_PING)
		answer_test(call, 0);
	else if (!ul_st_brw_is_valid(&request->brw, request->features))
		answer_test(call, EINVAL);
	else
		call->state = UL_ST_CALL_ADMITTED;
}

static uint32_t
bulk_length(const struct ul_st_request *request)
{
	return request->service == UL_ST_BRW ? request->brw.length
					     : request->test.target_count * UL_ST_TARGET_SIZE;
}

static bool
is_read(const struct ul_st_request *request)
{
	return request->service == UL_ST_BRW && request->brw.direction == UL_ST_READ;
}

static int
start_bulk(struct ul_st_call *call)
{
	const struct ul_st_request *request = &call->request;
	struct ul_st_task *task = &call->task;
	struct ulnet_op op =
		op_for(call, request->bulk_id, task->worker->node->pattern, bulk_length(request));

	if (is_read(request))
		return ulnet_put(task->worker->core, &op, &task->handles[UL_ST_BULK]);
	if (task->sink == NULL) {
		int rc = ul_st_task_take_sink(task, op.buf.length);

		if (rc != 0)
			return rc;
		if (request->service == UL_ST_BRW)
			ul_st_pattern_erase(task->sink, &request->brw);
	}
	op.buf.addr = task->sink;
	/* No ULNET_GET_FILLS for a target list: a short source must not leave stale bytes in it. */
	op.flags = request->service == UL_ST_BRW ? ULNET_GET_FILLS : 0;
	return ulnet_get(task->worker->core, &op, &task->handles[UL_ST_BULK]);
}

/* Reply even if the bulk transfer failed, so that the client need not wait for its timeout. */
static void
end_bulk(struct ul_st_call *call)
{
	const struct ul_st_request *request = &call->request;
	struct ul_st_task *task = &call->task;
	bool whole = task->status == 0 && call->transferred == bulk_length(request);
	struct ul_st_reply reply = {0};

	if (task->status == 0)
		ul_st_count(task->worker, is_read(request) ? UL_ST_BULK_PUT : UL_ST_BULK_GOT,
			    call->transferred);
	task->status = 0;
	call->deadline = task->worker->now + task->worker->node->opts.rpc_timeout_ms * UL_MS;
	if (request->service == UL_ST_TEST && whole) {
		serve_console(call, task->sink);
	} else if (request->service == UL_ST_TEST) {
		ul_st_session_refuse(task->worker->node, EIO, &reply);
		answer(call, &reply);
	} else if (!whole) {
		answer_test(call, EIO);
	} else if (is_read(request) ||
		   ul_st_pattern_holds(task->sink, &request->brw, request->big_endian)) {
		answer_test(call, 0);
	} else {
		answer_test(call, EBADMSG);
	}
}

/* Returns 0 if the call now awaits an event. */
static int
advance(struct ul_st_call *call)
{
	struct ul_st_task *task = &call->task;
	struct ulnet_op op;
	int rc;

	if (call->state == UL_ST_CALL_NEW)
		admit(call);
	if (call->state == UL_ST_CALL_BULK)
		end_bulk(call);
	if (call->state == UL_ST_CALL_ADMITTED) {
		rc = start_bulk(call);
		call->state = rc == 0 ? UL_ST_CALL_BULK : call->state;
		return rc;
	}
	op = op_for(call, call->request.reply_id, task->msg, UL_ST_MSG_SIZE);
	rc = ulnet_put(task->worker->core, &op, &task->handles[UL_ST_REPLY]);
	call->state = rc == 0 ? UL_ST_CALL_REPLYING : call->state;
	return rc;
}

static bool
step(struct ul_st_task *task)
{
	struct ul_st_call *call = (struct ul_st_call *)task;
	struct ulnet_selftest_core *worker = task->worker;

	if (ul_st_task_is_waiting(task))
		return true;
	if (call->state != UL_ST_CALL_REPLYING) {
		int rc = worker->detaching ? -ESHUTDOWN : advance(call);

		if (rc == 0)
			return true;
		if (rc == -EAGAIN && worker->now < call->deadline)
			return false;
		ul_st_count(worker, UL_ST_DROPPED, 1);
	}
	ul_st_task_end(task);
	TAILQ_INSERT_HEAD(&worker->free_calls, task, member);
	return true;
}

static struct ul_st_call *
take_call(struct ulnet_selftest_core *worker)
{
	struct ul_st_task *task = TAILQ_FIRST(&worker->free_calls);

	if (task != NULL) {
		TAILQ_REMOVE(&worker->free_calls, task, member);
		return (struct ul_st_call *)task;
	}
	return worker->calls_touched < UL_ST_MAX_CALLS ? &worker->calls[worker->calls_touched++]
						       : NULL;
}

void
ul_st_on_request(const struct ulnet_event *event, void *arg)
{
	struct ulnet_selftest_core *worker = arg;
	struct ul_st_request request;
	struct ul_st_call *call = NULL;

	if (event->status != 0) {
		ul_st_count(worker, UL_ST_FAILED, 1);
		return;
	}
	ul_st_count(worker, UL_ST_RECEIVED, 1);
	if (ul_st_request_read(event->data, event->length, event->portal, event->match_bits,
			       &request))
		call = take_call(worker);
	if (call == NULL) {
		ul_st_count(worker, UL_ST_DROPPED, 1);
		return;
	}
	call->state = UL_ST_CALL_NEW;
	call->peer = event->peer;
	call->request = request;
	call->task.step = step;
	ul_st_task_begin(worker, &call->task);
}
