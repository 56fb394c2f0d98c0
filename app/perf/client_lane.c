/* SPDX-License-Identifier: BSD-3-Clause */
/* The client's end of a flow: opening the flow, timing a run, and giving up on the server. */
#include "client_lane.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "protocol.h"

#define POLLS_PER_LOOK 1024
#define POLLS_PER_LOOK_YIELDING 16
#define PROGRESS_PERIOD_NS (200 * APP_MS)
#define MAX_WARM_UP_NS (100 * APP_MS)
#define MAX_LAP_NS (2 * APP_SECOND)
#define SET_UP_NS_PER_BYTE UINT64_C(60) /* a minute for each GiB of fresh pages */
#define BUSY_WAIT_NS ((SILENCE_MS + 1000) * APP_MS)

/* Fail the flow. The user sees only the reason of the first flow to fail. */
static APP_PRINTF(2, 3) void give_up(struct client_lane *lane, const char *format, ...)
{
	va_list args;

	lane->failed = lane->stop = true;
	if (atomic_exchange(&lane->route->failed, true))
		return;
	va_start(args, format);
	vsnprintf(lane->route->reason, sizeof(lane->route->reason), format, args);
	va_end(args);
}

#define SERVER(lane)                                                                               \
	ulnet_nid_format(&(lane)->route->server, (char[ULNET_NID_STRLEN]){0}, ULNET_NID_STRLEN)

void
client_lane_fail(struct client_lane *lane, int rc)
{
	if (lane->opened)
		give_up(lane, "an operation with %s failed (%s): check that the server still runs",
			SERVER(lane), strerror(-rc));
	else if (rc == -EMFILE || rc == -ENOMEM)
		give_up(lane, "cannot connect to %s (%s): raise `ulimit %s`", SERVER(lane),
			strerror(-rc), rc == -EMFILE ? "-n" : "-v");
	else
		give_up(lane,
			"cannot reach %s (%s): start `ulnet-perf --listen %s` with the same port",
			SERVER(lane), strerror(-rc), SERVER(lane));
}

static void
fail_set_up(struct client_lane *lane, const char *where, int rc)
{
	const char *fix = "lower --depth or --size, or raise ulimit -l";

	if (rc == -ENOBUFS)
		fix = "lower --depth, or use --memory user";
	else if (rc == -EPROTO)
		fix = "run the same version of ulnet-perf on both sides";
	give_up(lane, "%s cannot set up the test (%s): %s", where, strerror(-rc), fix);
}

void
client_lane_look(struct client_lane *lane, uint64_t now_ns)
{
	uint64_t progress = lane->done + lane->answers, began_ns = lane->result->began_ns;
	uint64_t patience_ns = lane->route->patience_ns;

	/* The server fills its working set before it answers. */
	if (!lane->opened)
		patience_ns += lane->work.working_set * SET_UP_NS_PER_BYTE;
	lane->polls_left = lane->work.yield ? POLLS_PER_LOOK_YIELDING : POLLS_PER_LOOK;
	lane->stop |= now_ns >= lane->end_ns;
	if (progress != lane->progress) {
		lane->progress = progress;
		lane->progress_ns = now_ns;
	}
	if (app_stopping() || atomic_load_explicit(&lane->route->failed, memory_order_relaxed))
		give_up(lane, "stopped by a signal before the test ended");
	else if (now_ns > lane->progress_ns + patience_ns)
		give_up(lane,
			"%s has not answered for %g s: check that `ulnet-perf --listen` runs "
			"there, or "
			"raise --set transaction_timeout",
			SERVER(lane), (double)patience_ns / (double)APP_SECOND);
	if (lane->shows_progress && !lane->stop && now_ns > lane->shown_ns + PROGRESS_PERIOD_NS) {
		lane->shown_ns = now_ns;
		report_progress(&lane->work,
				lane->done * (lane->work.test == TEST_LAT ? 2 : 1) -
					lane->result->ops,
				now_ns - began_ns, lane->end_ns - began_ns);
	}
}

static void
on_signal(const struct ulnet_event *event, void *arg)
{
	struct client_lane *lane = arg;
	uint64_t kind = SIGNAL_KIND(event->header_data), value = SIGNAL_VALUE(event->header_data);
	int rc = -(int)MIN(value, INT16_MAX);

	if (event->type != ULNET_EVENT_PUT || event->status != 0)
		return;
	if (kind == SIGNAL_SLOT_READY)
		verified_on_ready(lane, value);
	else if (kind != SIGNAL_FAILED)
		lane->signal = event->header_data;
	else if (!lane->opened)
		fail_set_up(lane, SERVER(lane), rc);
	else
		give_up(lane, "an operation failed at %s (%s): see the server's log", SERVER(lane),
			strerror(-rc));
}

static void
on_signal_sent(const struct ulnet_event *event, void *arg)
{
	struct client_lane *lane = arg;

	lane->signals_pending--;
	if (event->status != 0)
		client_lane_fail(lane, event->status);
}

/* Send @op and wait for its final event. */
static void
tell(struct client_lane *lane, const struct ulnet_op *op)
{
	int rc = 0;

	lane->progress_ns = app_now_ns();
	while (!lane->failed && (rc = ulnet_put(lane->core, op, NULL)) == -EAGAIN)
		client_lane_poll(lane);
	if (lane->failed)
		return;
	if (rc != 0)
		client_lane_fail(lane, rc);
	lane->signals_pending += rc == 0;
	while (lane->signals_pending > 0 && !lane->failed)
		client_lane_poll(lane);
}

/* Send the control message @op, and return the server's answer, or 0 on failure. */
static uint64_t
ask(struct client_lane *lane, const struct ulnet_op *op)
{
	lane->signal = 0;
	tell(lane, op);
	while (lane->signal == 0 && !lane->failed)
		client_lane_poll(lane);
	return lane->failed ? 0 : lane->signal;
}

static struct ulnet_op
signal_to_server(struct client_lane *lane, uint64_t signal)
{
	struct ulnet_op op = signal_op(&lane->route->server, lane->id, on_signal_sent, lane);

	op.header_data = signal;
	return op;
}

static int
set_up(struct client_lane *lane)
{
	const struct ulnet_nid *server = &lane->route->server;
	struct ulnet_exposure exposure = signal_exposure(server, lane->id, on_signal, lane);
	const struct workload *work = &lane->work;
	ulnet_handle_t handle;
	int rc = buffers_create(&lane->buffers, lane->core, work);

	if (rc == 0)
		rc = expose_waiting(lane->core, &exposure, &handle);
	if (rc != 0)
		return rc;
	for (uint32_t i = 0; i < lane->buffers.count; i++)
		pattern_fill(&lane->buffers.at[i],
			     pattern_key(lane->id | i, ROUND_NONE, TO_SERVER));
	lane->op = signal_op(server, lane->id, NULL, lane);
	lane->op.portal = PORTAL_DATA;
	lane->op.flags = work->test == TEST_GET ? ULNET_GET_FILLS : 0;
	lane->op.buf = lane->buffers.at[work->test == TEST_LAT ? LAT_SOURCE : 0].buf;
	lane->op.buf.length = work->size;
	if (work->test != TEST_LAT)
		return 0;
	exposure =
		data_exposure(server, lane->id, ULNET_EXPOSE_PUT, &lane->buffers.at[LAT_SINK].buf,
			      work->verify ? verified_on_pong : timed_on_pong, lane);
	return expose_waiting(lane->core, &exposure, &handle);
}

/* @request must stay valid until the core is drained. */
static void
open_lane(struct client_lane *lane, struct request *request)
{
	struct ulnet_op op = signal_to_server(lane, SIGNAL(SIGNAL_OPEN, PROTOCOL_VERSION));
	uint64_t deadline = app_now_ns() + BUSY_WAIT_NS;

	op.portal = PORTAL_OPEN;
	op.buf = (struct ulnet_buf){.addr = request, .length = sizeof(*request)};
	while (SIGNAL_KIND(ask(lane, &op)) == SIGNAL_BUSY) {
		if (app_now_ns() > deadline)
			give_up(lane,
				"%s is busy with another client: try again when that has finished",
				SERVER(lane));
		app_sleep_us(50000);
	}
	lane->opened = !lane->failed;
}

/*
 * The measured time ends when the server confirms that its callback has run for every operation.
 * Returns the number of operations in which the server found wrong bytes.
 */
static uint64_t
run_for(struct client_lane *lane, uint64_t ns)
{
	struct result *result = lane->result;
	struct ulnet_op sync;
	uint64_t answer;

	memset(&result->latency, 0, sizeof(result->latency));
	result->began_ns = lane->progress_ns = lane->shown_ns = app_now_ns();
	lane->end_ns = result->began_ns + ns;
	lane->stop = lane->failed;
	if (lane->work.verify)
		verified_run(lane);
	else
		timed_run(lane);
	sync = signal_to_server(lane, SIGNAL(SIGNAL_SYNC, lane->posted));
	answer = ask(lane, &sync);
	result->ended_ns = app_now_ns();
	result->ops = lane->posted * (lane->work.test == TEST_LAT ? 2 : 1) - result->ops;
	return SIGNAL_VALUE(answer);
}

/* Warm up over the whole working set, since the peer takes a page fault on each first access. */
static void
warm_up(struct client_lane *lane, uint64_t ns)
{
	uint64_t deadline = app_now_ns() + MAX_LAP_NS;

	do {
		lane->result->ops = 0;
		run_for(lane, ns);
	} while (lane->posted * walk_stride(&lane->work) < lane->work.working_set &&
		 !lane->failed && lane->result->ended_ns < deadline);
}

static void
measure(struct client_lane *lane, uint64_t ns)
{
	struct result *result = lane->result;
	uint64_t wrong;

	/* During a run, result->ops holds the warm-up's count, which run_for() subtracts. */
	result->ops = 0;
	if (!lane->work.verify)
		warm_up(lane, MIN(ns / 10, MAX_WARM_UP_NS));
	wrong = run_for(lane, ns);
	wrong += lane->wrong;
	result->errors += wrong;
	if (lane->work.verify)
		result->verified += result->ops - MIN(wrong, result->ops);
}

void
client_lane_run(struct route *route, struct ulnet_core *core, uint64_t id,
		const struct workload *work, double seconds, struct result *result)
{
	struct request request = request_encode(work);
	struct client_lane lane = {
		.core = core,
		.wire_size = wire_size(work),
		.polls_left = 1,
		.work = *work,
		.route = route,
		.result = result,
		.id = id,
		.shows_progress = LANE_OF(id) == 0,
	};
	struct ulnet_op closing = signal_to_server(&lane, SIGNAL(SIGNAL_CLOSE, 0));
	int rc = set_up(&lane);

	if (rc != 0)
		fail_set_up(&lane, "the client", rc);
	else
		open_lane(&lane, &request);
	if (lane.opened)
		measure(&lane, (uint64_t)(seconds * (double)APP_SECOND));
	tell(&lane, &closing);
	lane.stop = true;
	ulnet_core_drain(core);
	buffers_destroy(&lane.buffers);
	free(lane.slots);
}

void
client_lane_leave(struct route *route, struct ulnet_core *core)
{
	struct result unused = {0};
	struct client_lane lane = {
		.core = core,
		.polls_left = 1,
		.work.yield = true,
		.route = route,
		.result = &unused,
		.id = lane_id(route->session, 0, 0),
	};
	struct ulnet_op op = signal_to_server(&lane, SIGNAL(SIGNAL_LEAVE, 0));

	op.portal = PORTAL_OPEN;
	op.flags = ULNET_PUT_ACK;
	tell(&lane, &op);
	ulnet_core_drain(core);
}
