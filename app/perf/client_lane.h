/* SPDX-License-Identifier: BSD-3-Clause */
/* The client's end of a lane: one core's run of one workload. Thread: that core. */
#ifndef PERF_CLIENT_LANE_H
#define PERF_CLIENT_LANE_H

#include <errno.h>

#include "buffers.h"
#include "common/program.h"
#include "report.h"

/* What the lanes of a client share. */
struct route {
	struct ulnet_nid server;
	uint32_t session;
	uint64_t patience_ns; /* with a server that makes no progress */
	atomic_bool failed;   /* whoever sets it writes the reason */
	char reason[APP_LINE_SIZE];
};

struct client_lane {
	/* Used for every operation. */
	struct ulnet_core *core;
	uint64_t posted, done; /* operations started, and their final events */
	uint64_t answers;      /* pongs, and slots that the server has made ready */
	uint64_t sample_at;    /* the operation to time next, or UINT64_MAX while one is timed */
	uint32_t wire_size;
	uint32_t polls_left; /* until the next look at the clock */
	bool stop;           /* time is up, or it has failed */
	bool failed;
	bool owed; /* an operation met -EAGAIN in a callback */
	struct workload work;
	struct ulnet_op op;

	struct route *route;
	struct result *result;
	uint64_t id;
	bool shows_progress;
	uint32_t sample_gap;
	uint64_t sample_ns, end_ns, shown_ns;
	uint64_t progress, progress_ns; /* at the last change */
	uint64_t signal;                /* the server's answer, or 0 */
	uint32_t signals_pending;       /* the client's that await their final event */
	bool opened;
	uint64_t wrong; /* operations whose bytes the client found wrong */
	struct buffers buffers;
	struct client_slot *slots;
};

/* Run @work and add to @result. On failure route->failed is set, and nothing is in flight. */
void client_lane_run(struct route *route, struct ulnet_core *core, uint64_t id,
		     const struct workload *work, double seconds, struct result *result);

/* Tell the server that it is free for others. */
void client_lane_leave(struct route *route, struct ulnet_core *core);

/* The rest is for the loops in timed.c and verified.c. */

/* End the lane over the negative errno @rc of one of its operations. */
void client_lane_fail(struct client_lane *lane, int rc);

/* Look at the clock: is time up, the server silent, or the program stopping? */
void client_lane_look(struct client_lane *lane, uint64_t now_ns);

static inline void
client_lane_poll(struct client_lane *lane)
{
	if (ulnet_poll(lane->core) <= 0 && lane->work.yield)
		sched_yield();
	if (UNLIKELY(--lane->polls_left == 0))
		client_lane_look(lane, app_now_ns());
}

/* Whether the event is of an operation that moved all its bytes. If not, the lane has failed. */
static inline bool
client_lane_moved(struct client_lane *lane, const struct ulnet_event *event)
{
	if (LIKELY(event->status == 0 && event->length == lane->wire_size))
		return true;
	client_lane_fail(lane, event->status != 0 ? event->status : -EMSGSIZE);
	return false;
}

/* Both start operations until lane->stop, at least one, and wait for all to end. */
void timed_run(struct client_lane *lane);
void verified_run(struct client_lane *lane);

/* The callbacks for the sink of `lat`, and for SIGNAL_SLOT_READY. */
ulnet_event_fn timed_on_pong, verified_on_pong;
void verified_on_ready(struct client_lane *lane, uint64_t slot);

#endif
