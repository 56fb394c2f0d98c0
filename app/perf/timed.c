/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The loops that run at full speed. Without a working set, a flow reuses one source and one sink.
 * The clock is read only for the few operations that are sampled.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "client_lane.h"

/* Operations between samples. Not powers of two, which would resonate with queue depths. */
#define PING_SAMPLE_GAP 60U
#define STREAM_SAMPLE_GAP 509U
#define SAMPLE_GAP_BYTES 65536U /* beside moving this many bytes, a clock read is free */

typedef int start_fn(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);

static void
on_done(const struct ulnet_event *event, void *arg)
{
	struct client_lane *lane = arg;

	lane->done++;
	client_lane_moved(lane, event);
}

static void
end_sample(struct client_lane *lane, unsigned legs)
{
	uint64_t now = app_now_ns();

	histogram_add(&lane->result->latency, (now - lane->sample_ns) / legs);
	lane->sample_at = lane->posted + lane->sample_gap;
	client_lane_look(lane, now);
}

static void
on_sample_done(const struct ulnet_event *event, void *arg)
{
	on_done(event, arg);
	end_sample(arg, 1);
}

static void
refused(struct client_lane *lane, int rc)
{
	if (rc != -EAGAIN)
		client_lane_fail(lane, rc);
}

/* Aim the next operation at the next place in the working set, on both sides. */
static inline void
walk(struct client_lane *lane)
{
	uint32_t stride = walk_stride(&lane->work), at = lane->op.offset + stride;

	if (at + stride > lane->work.working_set)
		at = 0;
	lane->op.offset = lane->op.buf.offset = at;
	if (lane->work.rewrite)
		memset((char *)lane->op.buf.addr + at, (int)lane->done, lane->work.size);
}

/* A sampled PUT asks for an ACK, since only that tells when it has arrived. */
static void
post_sample(struct client_lane *lane, start_fn *start)
{
	struct ulnet_op op;
	int rc;

	if (lane->work.working_set != 0)
		walk(lane);
	op = lane->op;
	op.fn = on_sample_done;
	if (lane->work.test == TEST_PUT)
		op.flags |= ULNET_PUT_ACK;
	lane->sample_ns = app_now_ns();
	rc = start(lane->core, &op, NULL);
	if (rc != 0) {
		refused(lane, rc);
		return;
	}
	lane->posted++;
	lane->sample_at = UINT64_MAX;
}

static inline __attribute__((always_inline)) void
stream(struct client_lane *lane, start_fn *start)
{
	struct ulnet_core *core = lane->core;
	const bool walks = lane->work.working_set != 0;
	uint64_t first = lane->posted;

	while (LIKELY(!lane->stop) || (lane->posted == first && !lane->failed)) {
		uint64_t limit = lane->done + lane->work.depth, posted;

		if (UNLIKELY(lane->posted >= lane->sample_at) && lane->posted < limit)
			post_sample(lane, start);
		for (posted = lane->posted; posted < limit; posted++) {
			int rc;

			if (UNLIKELY(walks))
				walk(lane);
			rc = start(core, &lane->op, NULL);
			if (UNLIKELY(rc != 0)) {
				refused(lane, rc);
				break;
			}
		}
		lane->posted = posted;
		client_lane_poll(lane);
	}
}

static inline void
ping(struct client_lane *lane)
{
	int rc;

	if (UNLIKELY(lane->posted >= lane->sample_at)) {
		lane->sample_at = UINT64_MAX;
		lane->sample_ns = app_now_ns();
	}
	rc = ulnet_put(lane->core, &lane->op, NULL);
	lane->owed = rc != 0;
	if (LIKELY(rc == 0))
		lane->posted++;
	else
		refused(lane, rc);
}

void
timed_on_pong(const struct ulnet_event *event, void *arg)
{
	struct client_lane *lane = arg;

	if (UNLIKELY(event->type == ULNET_EVENT_UNLINK) || !client_lane_moved(lane, event))
		return;
	lane->answers++;
	if (UNLIKELY(lane->sample_at == UINT64_MAX))
		end_sample(lane, 2);
	if (LIKELY(!lane->stop))
		ping(lane);
}

static void
ping_pong(struct client_lane *lane)
{
	lane->owed = true;
	while (!lane->failed && (lane->owed || lane->answers < lane->posted)) {
		if (UNLIKELY(lane->owed))
			ping(lane);
		client_lane_poll(lane);
	}
}

void
timed_run(struct client_lane *lane)
{
	enum test test = lane->work.test;

	lane->op.fn = on_done;
	lane->sample_at = lane->posted;
	lane->sample_gap = MIN(test == TEST_LAT ? PING_SAMPLE_GAP : STREAM_SAMPLE_GAP,
			       SAMPLE_GAP_BYTES / MAX(lane->work.size, 1));
	if (test == TEST_LAT)
		ping_pong(lane);
	else if (test == TEST_PUT)
		stream(lane, ulnet_put);
	else
		stream(lane, ulnet_get);
	while (lane->done < lane->posted && !lane->failed)
		client_lane_poll(lane);
}
