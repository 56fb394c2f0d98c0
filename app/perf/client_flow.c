/* SPDX-License-Identifier: BSD-3-Clause */
/* The client's end of a flow: opening the flow, timing a run, and giving up on the server. */
#include "client_flow.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "protocol.h"

#define POLLS_PER_CHECK 1024
#define POLLS_PER_CHECK_YIELDING 16
#define PROGRESS_PERIOD_NS (200 * APP_MS)
#define MAX_WARM_UP_NS (100 * APP_MS)
#define MAX_FIRST_PASS_NS (2 * APP_SECOND)
#define SET_UP_NS_PER_BYTE UINT64_C(60) /* a minute for each GiB of fresh pages */
#define BUSY_WAIT_NS ((SILENCE_MS + 1000) * APP_MS)

/* Fail the flow. The user sees only the reason of the first flow to fail. */
static APP_PRINTF(2, 3) void give_up(struct client_flow *flow, const char *format, ...)
{
	va_list args;

	flow->failed = flow->stop = true;
	if (atomic_exchange(&flow->shared->failed, true))
		return;
	va_start(args, format);
	vsnprintf(flow->shared->reason, sizeof(flow->shared->reason), format, args);
	va_end(args);
}

#define SERVER(flow)                                                                               \
	ulnet_nid_format(&(flow)->shared->server, (char[ULNET_NID_STRLEN]){0}, ULNET_NID_STRLEN)

void
client_flow_fail(struct client_flow *flow, int rc)
{
	if (flow->opened)
		give_up(flow, "an operation with %s failed (%s): check that the server still runs",
			SERVER(flow), strerror(-rc));
	else if (rc == -EMFILE || rc == -ENOMEM)
		give_up(flow, "cannot connect to %s (%s): raise `ulimit %s`", SERVER(flow),
			strerror(-rc), rc == -EMFILE ? "-n" : "-v");
	else
		give_up(flow,
			"cannot reach %s (%s): start `ulnet-perf --listen %s` with the same port",
			SERVER(flow), strerror(-rc), SERVER(flow));
}

static void
fail_set_up(struct client_flow *flow, const char *where, int rc)
{
	const char *fix = "lower --depth or --size, or raise ulimit -l";

	if (rc == -ENOBUFS)
		fix = "lower --depth, or use --memory user";
	else if (rc == -EPROTO)
		fix = "run the same version of ulnet-perf on both sides";
	give_up(flow, "%s cannot set up the test (%s): %s", where, strerror(-rc), fix);
}

void
client_flow_check(struct client_flow *flow, uint64_t now_ns)
{
	uint64_t progress = flow->done + flow->answers, began_ns = flow->result->began_ns;
	uint64_t stall_ns = flow->shared->stall_ns;

	/* The server fills its working set before it answers. */
	if (!flow->opened)
		stall_ns += flow->work.working_set * SET_UP_NS_PER_BYTE;
	flow->polls_left = flow->work.yield ? POLLS_PER_CHECK_YIELDING : POLLS_PER_CHECK;
	flow->stop |= now_ns >= flow->end_ns;
	if (progress != flow->progress) {
		flow->progress = progress;
		flow->progress_ns = now_ns;
	}
	if (app_stopping() || atomic_load_explicit(&flow->shared->failed, memory_order_relaxed))
		give_up(flow, "stopped by a signal before the test ended");
	else if (now_ns > flow->progress_ns + stall_ns)
		give_up(flow,
			"%s has not answered for %g s: check that `ulnet-perf --listen` runs "
			"there, or "
			"raise --set transaction_timeout",
			SERVER(flow), (double)stall_ns / (double)APP_SECOND);
	if (flow->shows_progress && !flow->stop && now_ns > flow->shown_ns + PROGRESS_PERIOD_NS) {
		flow->shown_ns = now_ns;
		report_progress(&flow->work,
				flow->done * (flow->work.test == TEST_LAT ? 2 : 1) -
					flow->result->ops,
				now_ns - began_ns, flow->end_ns - began_ns);
	}
}

static void
on_ctrl(const struct ulnet_event *event, void *arg)
{
	struct client_flow *flow = arg;
	uint64_t kind = CTRL_KIND(event->header_data), value = CTRL_VALUE(event->header_data);
	int rc = -(int)MIN(value, INT16_MAX);

	if (event->type != ULNET_EVENT_PUT || event->status != 0)
		return;
	if (kind == CTRL_SLOT_READY)
		verified_on_ready(flow, value);
	else if (kind != CTRL_FAILED)
		flow->ctrl_msg = event->header_data;
	else if (!flow->opened)
		fail_set_up(flow, SERVER(flow), rc);
	else
		give_up(flow, "an operation failed at %s (%s): see the server's log", SERVER(flow),
			strerror(-rc));
}

static void
on_ctrl_sent(const struct ulnet_event *event, void *arg)
{
	struct client_flow *flow = arg;

	flow->ctrl_pending--;
	if (event->status != 0)
		client_flow_fail(flow, event->status);
}

/* Send @op and wait for its final event. */
static void
tell(struct client_flow *flow, const struct ulnet_op *op)
{
	int rc = 0;

	flow->progress_ns = app_now_ns();
	while (!flow->failed && (rc = ulnet_put(flow->core, op, NULL)) == -EAGAIN)
		client_flow_poll(flow);
	if (flow->failed)
		return;
	if (rc != 0)
		client_flow_fail(flow, rc);
	flow->ctrl_pending += rc == 0;
	while (flow->ctrl_pending > 0 && !flow->failed)
		client_flow_poll(flow);
}

/* Send the control message @op, and return the server's answer, or 0 on failure. */
static uint64_t
ask(struct client_flow *flow, const struct ulnet_op *op)
{
	flow->ctrl_msg = 0;
	tell(flow, op);
	while (flow->ctrl_msg == 0 && !flow->failed)
		client_flow_poll(flow);
	return flow->failed ? 0 : flow->ctrl_msg;
}

static struct ulnet_op
ctrl_to_server(struct client_flow *flow, uint64_t ctrl_msg)
{
	struct ulnet_op op = ctrl_op(&flow->shared->server, flow->id, on_ctrl_sent, flow);

	op.header_data = ctrl_msg;
	return op;
}

static int
set_up(struct client_flow *flow)
{
	const struct ulnet_nid *server = &flow->shared->server;
	struct ulnet_exposure exposure = ctrl_exposure(server, flow->id, on_ctrl, flow);
	const struct workload *work = &flow->work;
	ulnet_handle_t handle;
	int rc = buffers_create(&flow->buffers, flow->core, work);

	if (rc == 0)
		rc = expose_waiting(flow->core, &exposure, &handle);
	if (rc != 0)
		return rc;
	for (uint32_t i = 0; i < flow->buffers.count; i++)
		pattern_fill(&flow->buffers.at[i],
			     pattern_key(flow->id | i, ROUND_NONE, TO_SERVER));
	flow->op = ctrl_op(server, flow->id, NULL, flow);
	flow->op.portal = PORTAL_DATA;
	flow->op.flags = work->test == TEST_GET ? ULNET_GET_FILLS : 0;
	flow->op.buf = flow->buffers.at[work->test == TEST_LAT ? LAT_SOURCE : 0].buf;
	flow->op.buf.length = work->size;
	if (work->test != TEST_LAT)
		return 0;
	exposure =
		data_exposure(server, flow->id, ULNET_EXPOSE_PUT, &flow->buffers.at[LAT_SINK].buf,
			      work->verify ? verified_on_pong : timed_on_pong, flow);
	return expose_waiting(flow->core, &exposure, &handle);
}

/* @request must stay valid until the core is drained. */
static void
open_flow(struct client_flow *flow, struct request *request)
{
	struct ulnet_op op = ctrl_to_server(flow, CTRL_MSG(CTRL_OPEN, PROTOCOL_VERSION));
	uint64_t deadline = app_now_ns() + BUSY_WAIT_NS;

	op.portal = PORTAL_OPEN;
	op.buf = (struct ulnet_buf){.addr = request, .length = sizeof(*request)};
	while (CTRL_KIND(ask(flow, &op)) == CTRL_BUSY) {
		if (app_now_ns() > deadline)
			give_up(flow,
				"%s is busy with another client: try again when that has finished",
				SERVER(flow));
		app_sleep_us(50000);
	}
	flow->opened = !flow->failed;
}

/*
 * The measured time ends when the server confirms that its callback has run for every operation.
 * Returns the number of operations in which the server found wrong bytes.
 */
static uint64_t
run_for(struct client_flow *flow, uint64_t ns)
{
	struct result *result = flow->result;
	struct ulnet_op sync;
	uint64_t answer;

	memset(&result->latency, 0, sizeof(result->latency));
	result->began_ns = flow->progress_ns = flow->shown_ns = app_now_ns();
	flow->end_ns = result->began_ns + ns;
	flow->stop = flow->failed;
	if (flow->work.verify)
		verified_run(flow);
	else
		timed_run(flow);
	sync = ctrl_to_server(flow, CTRL_MSG(CTRL_SYNC, flow->posted));
	answer = ask(flow, &sync);
	result->ended_ns = app_now_ns();
	result->ops = flow->posted * (flow->work.test == TEST_LAT ? 2 : 1) - result->ops;
	return CTRL_VALUE(answer);
}

/* Warm up over the whole working set, since the peer takes a page fault on each first access. */
static void
warm_up(struct client_flow *flow, uint64_t ns)
{
	uint64_t deadline = app_now_ns() + MAX_FIRST_PASS_NS;

	do {
		flow->result->ops = 0;
		run_for(flow, ns);
	} while (flow->posted * walk_stride(&flow->work) < flow->work.working_set &&
		 !flow->failed && flow->result->ended_ns < deadline);
}

static void
measure(struct client_flow *flow, uint64_t ns)
{
	struct result *result = flow->result;
	uint64_t wrong;

	/* During a run, result->ops holds the warm-up's count, which run_for() subtracts. */
	result->ops = 0;
	if (!flow->work.verify)
		warm_up(flow, MIN(ns / 10, MAX_WARM_UP_NS));
	wrong = run_for(flow, ns);
	wrong += flow->wrong;
	result->errors += wrong;
	if (flow->work.verify)
		result->verified += result->ops - MIN(wrong, result->ops);
}

void
client_flow_run(struct client_shared *shared, struct ulnet_core *core, uint64_t id,
		const struct workload *work, double seconds, struct result *result)
{
	struct request request = request_encode(work);
	struct client_flow flow = {
		.core = core,
		.wire_size = wire_size(work),
		.polls_left = 1,
		.work = *work,
		.shared = shared,
		.result = result,
		.id = id,
		.shows_progress = FLOW_OF(id) == 0,
	};
	struct ulnet_op closing = ctrl_to_server(&flow, CTRL_MSG(CTRL_CLOSE, 0));
	int rc = set_up(&flow);

	if (rc != 0)
		fail_set_up(&flow, "the client", rc);
	else
		open_flow(&flow, &request);
	if (flow.opened)
		measure(&flow, (uint64_t)(seconds * (double)APP_SECOND));
	tell(&flow, &closing);
	flow.stop = true;
	ulnet_core_drain(core);
	buffers_destroy(&flow.buffers);
	free(flow.slots);
}

void
client_flow_leave(struct client_shared *shared, struct ulnet_core *core)
{
	struct result unused = {0};
	struct client_flow flow = {
		.core = core,
		.polls_left = 1,
		.work.yield = true,
		.shared = shared,
		.result = &unused,
		.id = flow_id(shared->session, 0, 0),
	};
	struct ulnet_op op = ctrl_to_server(&flow, CTRL_MSG(CTRL_LEAVE, 0));

	op.portal = PORTAL_OPEN;
	op.flags = ULNET_PUT_ACK;
	tell(&flow, &op);
	ulnet_core_drain(core);
}
