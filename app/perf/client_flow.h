/* SPDX-License-Identifier: BSD-3-Clause */
/* The client's end of a flow, which is one core's run of one workload. Thread: that core. */
#ifndef PERF_CLIENT_FLOW_H
#define PERF_CLIENT_FLOW_H

#include <errno.h>

#include "buffers.h"
#include "common/program.h"
#include "protocol.h"
#include "report.h"

/* What the flows of a process share. */
struct client_shared {
	struct ulnet_nid server;
	uint32_t session;
	unsigned flow_count;
	bool takes_turns; /* yield after every poll, so that the scheduler favours no client */
	enum idle server_idle;
	uint64_t stall_ns;  /* give up after this long without progress */
	atomic_bool failed; /* the flow that sets this writes @reason */
	char reason[APP_LINE_SIZE];
};

struct client_flow {
	/* Used for every operation. */
	struct ulnet_core *core;
	uint64_t posted, done; /* operations started, and operations ended */
	uint64_t answers;   /* pongs, slots that the server has made ready, or its own operations */
	uint64_t sample_at; /* the next operation to time; UINT64_MAX during a sample */
	uint32_t wire_size;
	uint32_t polls_left; /* until the next client_flow_check() */
	bool stop;           /* time is up, or the flow has failed */
	bool failed;
	bool takes_turns;
	bool retry; /* a ping got -EAGAIN in a callback: start it again */
	struct workload work;
	struct ulnet_op op;

	struct client_shared *shared;
	struct result *result;
	uint64_t id;
	uint32_t sample_gap;
	uint64_t sample_ns, end_ns, shown_ns;
	uint64_t wake_ns;               /* a sleep must end by then; or 0 */
	uint64_t posted_before;         /* @posted when this run began */
	uint64_t progress, progress_ns; /* done + answers, and when that last changed */
	struct request request;
	uint64_t ctrl_msg;     /* the server's answer to a control message, or 0 */
	uint32_t ctrl_pending; /* control messages that await their final event */
	bool opened;
	uint64_t wrong; /* operations whose bytes were found wrong here, or by the service */
	struct buffers buffers;
	struct slots *slots;
	struct ulnet_client *client;
	struct ulnet_volume *volume;
	uint64_t volume_blocks; /* places for an I/O; 0 until the volume is open */
};

/*
 * A flow is opened, which includes a warm-up, then measured, which adds to @result, and then
 * closed. After a failure shared->failed is set, and each later step does what it still must.
 */
void client_flow_open(struct client_flow *flow, struct client_shared *shared,
		      struct ulnet_core *core, uint64_t id, const struct workload *work,
		      double seconds, struct result *result);
void client_flow_measure(struct client_flow *flow, double seconds);
void client_flow_close(struct client_flow *flow);

/* The CPU time of the server's process; 0 if that is no ulnet-perf, or after a failure. */
uint64_t client_flow_server_cpu_ns(struct client_flow *flow);

/* The rest is for the loops in timed.c and slots.c, and for calls.c. */

/* Fail the flow. The user sees only the reason of the first flow to fail. */
void client_flow_give_up(struct client_flow *flow, const char *format, ...) APP_PRINTF(2, 3);

/* Fail the flow because one of its operations failed with the negative errno @rc. */
void client_flow_fail(struct client_flow *flow, int rc);

#define SERVER(flow)                                                                               \
	ulnet_nid_format(&(flow)->shared->server, (char[ULNET_NID_STRLEN]){0}, ULNET_NID_STRLEN)

/* Check whether time is up, the server is silent, or the program is stopping. */
void client_flow_check(struct client_flow *flow, uint64_t now_ns);

void client_flow_sleep(struct client_flow *flow);

static inline void
client_flow_poll(struct client_flow *flow)
{
	if (UNLIKELY(flow->work.idle == IDLE_SLEEP))
		client_flow_sleep(flow);
	else if ((ulnet_poll(flow->core) <= 0 || flow->takes_turns) &&
		 flow->work.idle == IDLE_YIELD)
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

/* Start operations, at least one, until flow->stop, and wait for all of them to end. */
void timed_run(struct client_flow *flow);

/* The callbacks for the exposed buffer of `lat` and of --bidir. */
ulnet_event_fn timed_on_pong, timed_on_reverse;

#endif
