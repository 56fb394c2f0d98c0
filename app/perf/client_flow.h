/* SPDX-License-Identifier: BSD-3-Clause */
/* The client's end of a flow, which is one core's run of one workload. Thread: that core. */
#ifndef PERF_CLIENT_FLOW_H
#define PERF_CLIENT_FLOW_H

#include <errno.h>

#include "buffers.h"
#include "common/program.h"
#include "report.h"

/* What the flows of a client share. */
struct client_shared {
	struct ulnet_nid server;
	uint32_t session;
	uint64_t stall_ns;  /* give up after this long without progress */
	atomic_bool failed; /* the flow that sets this writes @reason */
	char reason[APP_LINE_SIZE];
};

struct client_flow {
	/* Used for every operation. */
	struct ulnet_core *core;
	uint64_t posted, done; /* operations started, and operations ended */
	uint64_t answers;      /* pongs, and slots that the server has made ready */
	uint64_t sample_at;    /* the next operation to time; UINT64_MAX during a sample */
	uint32_t wire_size;
	uint32_t polls_left; /* until the next client_flow_check() */
	bool stop;           /* time is up, or the flow has failed */
	bool failed;
	bool retry; /* an operation got -EAGAIN in a callback: start it again */
	struct workload work;
	struct ulnet_op op;

	struct client_shared *shared;
	struct result *result;
	uint64_t id;
	bool shows_progress;
	uint32_t sample_gap;
	uint64_t sample_ns, end_ns, shown_ns;
	uint64_t progress, progress_ns; /* done + answers, and when that last changed */
	uint64_t ctrl_msg;              /* the server's answer to a control message, or 0 */
	uint32_t ctrl_pending;          /* control messages that await their final event */
	bool opened;
	uint64_t wrong; /* operations whose bytes the client found wrong */
	struct buffers buffers;
	struct client_slot *slots;
};

/* Run @work and add to @result. On failure shared->failed is set, and nothing is in flight. */
void client_flow_run(struct client_shared *shared, struct ulnet_core *core, uint64_t id,
		     const struct workload *work, double seconds, struct result *result);

/* End the session, so that the server can take other clients. */
void client_flow_leave(struct client_shared *shared, struct ulnet_core *core);

/* The rest is for the loops in timed.c and verified.c. */

/* Fail the flow because one of its operations failed with the negative errno @rc. */
void client_flow_fail(struct client_flow *flow, int rc);

/* Check whether time is up, the server is silent, or the program is stopping. */
void client_flow_check(struct client_flow *flow, uint64_t now_ns);

static inline void
client_flow_poll(struct client_flow *flow)
{
	if (ulnet_poll(flow->core) <= 0 && flow->work.yield)
		sched_yield();
	if (UNLIKELY(--flow->polls_left == 0))
		client_flow_check(flow, app_now_ns());
}

/* Whether the event's operation moved all its bytes. If not, this fails the flow. */
static inline bool
client_flow_moved(struct client_flow *flow, const struct ulnet_event *event)
{
	if (LIKELY(event->status == 0 && event->length == flow->wire_size))
		return true;
	client_flow_fail(flow, event->status != 0 ? event->status : -EMSGSIZE);
	return false;
}

/* Each starts operations, at least one, until flow->stop, and waits for all of them to end. */
void timed_run(struct client_flow *flow);
void verified_run(struct client_flow *flow);

/* The callbacks for the sink of `lat`, and for CTRL_SLOT_READY. */
ulnet_event_fn timed_on_pong, verified_on_pong;
void verified_on_ready(struct client_flow *flow, uint64_t slot);

#endif
