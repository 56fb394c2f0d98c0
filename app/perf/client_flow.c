/* SPDX-License-Identifier: BSD-3-Clause */
/* The client's end of a flow: opening the flow, timing a run, and giving up on the server. */
#include "client_flow.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <ulnet/wait.h>

#include "slots.h"

#define POLLS_PER_CHECK 1024
#define POLLS_PER_CHECK_YIELDING 16
#define PROGRESS_PERIOD_NS (200 * APP_MS)
#define MAX_WARM_UP_NS (100 * APP_MS)
#define MAX_FIRST_PASS_NS (2 * APP_SECOND)
#define SET_UP_NS_PER_BYTE UINT64_C(60) /* a minute for each GiB of fresh pages */
#define SLEEP_NS (10 * APP_MS)

void
client_flow_give_up(struct client_flow *flow, const char *format, ...)
{
	va_list args;

	flow->failed = flow->stop = true;
	if (atomic_exchange(&flow->shared->failed, true))
		return;
	va_start(args, format);
	vsnprintf(flow->shared->reason, sizeof(flow->shared->reason), format, args);
	va_end(args);
}

void
client_flow_fail(struct client_flow *flow, int rc)
{
	if (flow->opened)
		client_flow_give_up(
			flow, "an operation with %s failed (%s): check that the server still runs",
			SERVER(flow), strerror(-rc));
	else if (rc == -EMFILE || rc == -ENOMEM)
		client_flow_give_up(flow, "cannot connect to %s (%s): raise `ulimit %s`",
				    SERVER(flow), strerror(-rc), rc == -EMFILE ? "-n" : "-v");
	else
		client_flow_give_up(
			flow,
			"cannot reach %s (%s): start `ulnet-perf --listen %s` with the same port",
			SERVER(flow), strerror(-rc), SERVER(flow));
}

static void
fail_set_up(struct client_flow *flow, const char *where, int rc)
{
	const char *fix = "lower --depth or --size, or raise ulimit -l";

	if (rc == -EPROTO)
		fix = "run the same version of ulnet-perf on both sides";
	client_flow_give_up(flow, "%s cannot set up the test (%s): %s", where, strerror(-rc), fix);
}

void
client_flow_check(struct client_flow *flow, uint64_t now_ns)
{
	uint64_t progress = flow->done + flow->answers, began_ns = flow->result->began_ns;
	uint64_t stall_ns = flow->shared->stall_ns;

	/* The server fills its working set before it answers. */
	if (!flow->opened)
		stall_ns += flow->work.working_set * SET_UP_NS_PER_BYTE;
	flow->polls_left =
		flow->work.idle == IDLE_POLL ? POLLS_PER_CHECK : POLLS_PER_CHECK_YIELDING;
	flow->stop |= now_ns >= flow->end_ns;
	if (progress != flow->progress) {
		flow->progress = progress;
		flow->progress_ns = now_ns;
	}
	if (app_stopping() || atomic_load_explicit(&flow->shared->failed, memory_order_relaxed))
		client_flow_give_up(flow, "stopped by a signal before the test ended");
	else if (now_ns > flow->progress_ns + stall_ns)
		client_flow_give_up(
			flow,
			"%s has not answered for %g s: check that %s runs there, or raise --set "
			"transaction_timeout",
			SERVER(flow), (double)stall_ns / (double)APP_SECOND,
			flow->work.volume != NULL ? "a target"
						  : "`ulnet-perf --listen` of this version");
	if (FLOW_OF(flow->id) == 0 && !flow->stop && now_ns > flow->shown_ns + PROGRESS_PERIOD_NS) {
		flow->shown_ns = now_ns;
		report_progress(&flow->work,
				(flow->posted - flow->posted_before) * legs_of(&flow->work),
				now_ns - began_ns, flow->end_ns - began_ns);
	}
}

/* Sleep until there is work, or for @ns, which ulnet_wait() could only round. */
static int
sleep_exactly(struct client_flow *flow, uint64_t ns)
{
	struct pollfd wakes = {.fd = ulnet_core_fd(flow->core), .events = POLLIN};

	if (ulnet_poll(flow->core) <= 0 && ulnet_core_arm(flow->core) == 0)
		ppoll(&wakes, 1, &(struct timespec){.tv_nsec = (long)ns}, NULL);
	return ulnet_poll(flow->core);
}

void
client_flow_sleep(struct client_flow *flow)
{
	uint64_t ns = SLEEP_NS;
	int rc;

	if (flow->wake_ns != 0) {
		uint64_t now = app_now_ns();

		ns = MIN(flow->wake_ns - MIN(now, flow->wake_ns), ns);
	}
	if (flow->wake_ns != 0 && flow->done == flow->posted)
		rc = sleep_exactly(flow, ns);
	else
		rc = ulnet_wait(flow->core, (int)(ns / APP_MS));
	if (rc <= 0)
		flow->polls_left = 1;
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
		slots_on_ready(flow, value);
	else if (kind != CTRL_FAILED)
		flow->ctrl_msg = event->header_data;
	else if (!flow->opened)
		fail_set_up(flow, SERVER(flow), rc);
	else
		client_flow_give_up(flow, "an operation failed at %s (%s): see the server's log",
				    SERVER(flow), strerror(-rc));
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

static uint64_t
ask_for(struct client_flow *flow, enum ctrl_kind kind, uint64_t value)
{
	struct ulnet_op op = ctrl_to_server(flow, CTRL_MSG(kind, value));

	return CTRL_VALUE(ask(flow, &op));
}

static ulnet_event_fn *
callback_of_exposed(const struct workload *work)
{
	if (work->bidir)
		return timed_on_reverse;
	return has_slots(work) ? slots_on_pong : timed_on_pong;
}

static int
set_up(struct client_flow *flow)
{
	const struct ulnet_nid *server = &flow->shared->server;
	struct ulnet_exposure exposure = ctrl_exposure(server, flow->id, on_ctrl, flow);
	const struct workload *work = &flow->work;
	ulnet_handle_t handle;
	int rc = buffers_create(&flow->buffers, flow->core, work);

	if (rc == 0 && has_slots(work))
		rc = slots_create(flow);
	if (rc == 0)
		rc = expose_waiting(flow->core, &exposure, &handle);
	if (rc != 0)
		return rc;
	for (uint32_t i = 0; i < flow->buffers.count; i++)
		pattern_fill(&flow->buffers.at[i],
			     pattern_key(flow->id | i, ROUND_NONE, TO_SERVER));
	flow->op = data_op(server, flow->id, work,
			   &flow->buffers.at[is_mutual(work) ? BUFFER_OWN : 0].buf, NULL, flow);
	if (!is_mutual(work))
		return 0;
	exposure = data_exposure(
		server, flow->id, work->test == TEST_GET ? ULNET_EXPOSE_GET : ULNET_EXPOSE_PUT,
		&flow->buffers.at[BUFFER_EXPOSED].buf, callback_of_exposed(work), flow);
	return expose_waiting(flow->core, &exposure, &handle);
}

static void
open_at_server(struct client_flow *flow)
{
	struct ulnet_op op = ctrl_to_server(flow, CTRL_MSG(CTRL_OPEN, PROTOCOL_VERSION));
	struct workload work = flow->work;

	work.idle = flow->shared->server_idle;
	flow->request = request_encode(&work);
	op.portal = PORTAL_OPEN;
	op.buf = (struct ulnet_buf){.addr = &flow->request, .length = sizeof(flow->request)};
	ask(flow, &op);
}

/*
 * The measured time ends when the callback of every operation has run on both sides. Returns the
 * number of PUTs in which the server found wrong bytes.
 */
static uint64_t
run_for(struct client_flow *flow, uint64_t ns)
{
	const struct workload *work = &flow->work;
	struct result *result = flow->result;
	uint64_t answers_before = flow->answers, synced = 0;

	memset(&result->latency, 0, sizeof(result->latency));
	result->reads = 0;
	result->began_ns = flow->progress_ns = flow->shown_ns = app_now_ns();
	flow->end_ns = result->began_ns + ns;
	flow->posted_before = flow->posted;
	flow->stop = flow->failed;
	if (work->bidir)
		ask_for(flow, CTRL_STREAM, 0);
	if (has_slots(work))
		slots_run(flow);
	else
		timed_run(flow);
	if (!is_served(work))
		synced = ask_for(flow, CTRL_SYNC, flow->posted);
	while (work->bidir && flow->answers < synced && !flow->failed)
		client_flow_poll(flow);
	result->ended_ns = app_now_ns();
	result->reverse_ops = work->bidir ? flow->answers - answers_before : 0;
	result->ops = (flow->posted - flow->posted_before) * legs_of(work) + result->reverse_ops;
	return work->bidir ? 0 : synced;
}

/* Warm up over the whole working set, since the peer takes a page fault on each first access. */
static void
warm_up(struct client_flow *flow, uint64_t ns)
{
	uint64_t lap = can_walk(&flow->work) ? flow->work.working_set : 0;
	uint64_t deadline = app_now_ns() + MAX_FIRST_PASS_NS;

	do
		run_for(flow, ns);
	while (flow->posted * walk_stride(&flow->work) < lap && !flow->failed &&
	       flow->result->ended_ns < deadline);
}

void
client_flow_open(struct client_flow *flow, struct client_shared *shared, struct ulnet_core *core,
		 uint64_t id, const struct workload *work, double seconds, struct result *result)
{
	bool failed = shared->failed;
	int rc;

	*flow = (struct client_flow){
		.core = core,
		.wire_size = wire_size(work),
		.polls_left = 1,
		.stop = true,
		.failed = failed,
		.takes_turns = shared->takes_turns,
		.work = *work,
		.shared = shared,
		.result = result,
		.id = id,
	};
	rc = failed ? 0 : set_up(flow);
	if (rc != 0)
		fail_set_up(flow, "the client", rc);
	if (work->volume == NULL)
		open_at_server(flow);
	if (!flow->failed && is_served(work))
		calls_open(flow);
	flow->opened = !flow->failed;
	if (flow->opened && !work->verify)
		warm_up(flow, MIN((uint64_t)(seconds * (double)APP_SECOND) / 10, MAX_WARM_UP_NS));
}

void
client_flow_measure(struct client_flow *flow, double seconds)
{
	struct result *result = flow->result;
	uint64_t wrong;

	if (flow->failed)
		return;
	wrong = run_for(flow, (uint64_t)(seconds * (double)APP_SECOND));
	wrong += flow->wrong;
	result->errors += wrong;
	if (flow->work.verify)
		result->verified += result->ops - MIN(wrong, result->ops);
}

uint64_t
client_flow_server_cpu_ns(struct client_flow *flow)
{
	return flow->work.volume == NULL ? ask_for(flow, CTRL_ASK_CPU, 0) * 1000 : 0;
}

void
client_flow_close(struct client_flow *flow)
{
	struct ulnet_op closing = ctrl_to_server(flow, CTRL_MSG(CTRL_CLOSE, 0));

	flow->stop = true;
	calls_close(flow);
	if (flow->work.volume == NULL)
		tell(flow, &closing);
	ulnet_core_drain(flow->core);
	buffers_destroy(&flow->buffers);
	free(flow->slots);
}
