/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The loops that run at full speed. Without a working set, a flow reuses one source and one sink.
 * The clock is read only for the few operations that are sampled.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "client_flow.h"

/* Operations between samples. Not powers of two, which would resonate with queue depths. */
#define PING_SAMPLE_GAP 60U
#define STREAM_SAMPLE_GAP 509U
#define SAMPLE_GAP_BYTES 65536U /* one clock read per this many bytes costs little */

typedef int start_fn(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);

static void
on_done(const struct ulnet_event *event, void *arg)
{
	struct client_flow *flow = arg;

	flow->done++;
	client_flow_moved(flow, event);
}

void
timed_on_reverse(const struct ulnet_event *event, void *arg)
{
	struct client_flow *flow = arg;

	if (event->type != ULNET_EVENT_UNLINK && client_flow_moved(flow, event))
		flow->answers++;
}

static void
end_sample(struct client_flow *flow, unsigned legs)
{
	uint64_t now = app_now_ns();

	histogram_add(&flow->result->latency, (now - flow->sample_ns) / legs);
	flow->sample_at = flow->posted + flow->sample_gap;
	client_flow_check(flow, now);
}

static void
on_sample_done(const struct ulnet_event *event, void *arg)
{
	on_done(event, arg);
	end_sample(arg, 1);
}

static void
refused(struct client_flow *flow, int rc)
{
	if (rc != -EAGAIN)
		client_flow_fail(flow, rc);
}

/* Aim the next operation at the next place in the working set, on both sides. */
static inline void
walk(struct client_flow *flow)
{
	uint32_t stride = walk_stride(&flow->work), at = flow->op.offset + stride;

	if (at + stride > flow->work.working_set)
		at = 0;
	flow->op.offset = flow->op.buf.offset = at;
	if (flow->work.rewrite)
		memset((char *)flow->op.buf.addr + at, (int)flow->done, flow->work.size);
}

/* A sampled PUT asks for an ACK, since only that tells when it has arrived. */
static void
post_sample(struct client_flow *flow, start_fn *start)
{
	struct ulnet_op op;
	int rc;

	if (flow->work.working_set != 0)
		walk(flow);
	op = flow->op;
	op.fn = on_sample_done;
	if (flow->work.test == TEST_PUT)
		op.flags |= ULNET_PUT_ACK;
	flow->sample_ns = app_now_ns();
	rc = start(flow->core, &op, NULL);
	if (rc != 0) {
		refused(flow, rc);
		return;
	}
	flow->posted++;
	flow->sample_at = UINT64_MAX;
}

static inline __attribute__((always_inline)) void
stream(struct client_flow *flow, start_fn *start)
{
	struct ulnet_core *core = flow->core;
	const bool walks = flow->work.working_set != 0;
	uint64_t first = flow->posted;

	while (LIKELY(!flow->stop) || (flow->posted == first && !flow->failed)) {
		uint64_t limit = flow->done + flow->work.depth, posted;

		if (UNLIKELY(flow->posted >= flow->sample_at) && flow->posted < limit)
			post_sample(flow, start);
		for (posted = flow->posted; posted < limit; posted++) {
			int rc;

			if (UNLIKELY(walks))
				walk(flow);
			rc = start(core, &flow->op, NULL);
			if (UNLIKELY(rc != 0)) {
				refused(flow, rc);
				break;
			}
		}
		flow->posted = posted;
		client_flow_poll(flow);
	}
}

static inline void
ping(struct client_flow *flow)
{
	int rc;

	if (UNLIKELY(flow->posted >= flow->sample_at)) {
		flow->sample_at = UINT64_MAX;
		flow->sample_ns = app_now_ns();
	}
	rc = ulnet_put(flow->core, &flow->op, NULL);
	flow->retry = rc != 0;
	if (LIKELY(rc == 0))
		flow->posted++;
	else
		refused(flow, rc);
}

void
timed_on_pong(const struct ulnet_event *event, void *arg)
{
	struct client_flow *flow = arg;

	if (UNLIKELY(event->type == ULNET_EVENT_UNLINK) || !client_flow_moved(flow, event))
		return;
	flow->answers++;
	if (UNLIKELY(flow->sample_at == UINT64_MAX))
		end_sample(flow, 2);
	if (LIKELY(!flow->stop))
		ping(flow);
}

static void
ping_pong(struct client_flow *flow)
{
	flow->retry = true;
	while (!flow->failed && (flow->retry || flow->answers < flow->posted)) {
		if (UNLIKELY(flow->retry))
			ping(flow);
		client_flow_poll(flow);
	}
}

void
timed_run(struct client_flow *flow)
{
	enum test test = flow->work.test;

	flow->op.fn = on_done;
	flow->sample_at = flow->posted;
	flow->sample_gap = MIN(test == TEST_LAT ? PING_SAMPLE_GAP : STREAM_SAMPLE_GAP,
			       SAMPLE_GAP_BYTES / MAX(flow->work.size, 1));
	if (test == TEST_LAT)
		ping_pong(flow);
	else if (test == TEST_PUT)
		stream(flow, ulnet_put);
	else
		stream(flow, ulnet_get);
	while (flow->done < flow->posted && !flow->failed)
		client_flow_poll(flow);
}
