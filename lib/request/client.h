/* SPDX-License-Identifier: BSD-3-Clause */
/* A client of the request layer, and its calls. */
#ifndef UL_REQUEST_CLIENT_H
#define UL_REQUEST_CLIENT_H

#include <ulnet/timer.h>

#include "request/wire.h"
#include "util/list.h"

#define RQ_INDEX_BITS 16
#define RQ_MAX_CALLS (1U << RQ_INDEX_BITS)

enum rq_call_state {
	RQ_CALL_FREE,
	RQ_CALL_QUEUED,   /* awaits room in the window, or a descriptor */
	RQ_CALL_SENT,     /* awaits the reply, or the reply's data */
	RQ_CALL_DEFERRED, /* the service has handed it back; awaits its turn to be queued again */
	RQ_CALL_ENDED,    /* has its result, and awaits the final events of its PUT and its bulk */
};

/* These take memory only as far as they are used. */
struct rq_messages {
	struct rq_request request;
	_Alignas(8) uint8_t reply[ULNET_MAX_MESSAGE];
};

struct rq_call {
	struct ul_list link; /* in the client's @free, @queued or @deferred */
	struct ulnet_client *client;
	enum rq_call_state state;
	uint32_t length; /* of the request on the wire */
	uint64_t id;     /* a serial number << RQ_INDEX_BITS, plus the index in client->calls */
	uint64_t sent_at, deadline;
	/* The PUT of the request and then of its unsolicited data, and the exposed bulk; or 0. */
	ulnet_handle_t put, bulk;
	struct ulnet_buf buf;
	bool may_be_unsolicited; /* the bulk is of a kind that can follow its request */
	bool data_due;           /* the PUT of the unsolicited data has yet to be started */
	bool was_deferred;
	uint32_t unsolicited;       /* its part of client->unsolicited */
	uint64_t parts;             /* bytes of the RQ_PART PUTs that have arrived */
	bool has_reply;             /* the reply's message has arrived, perhaps before its data */
	struct rq_reply_head reply; /* in the host's byte order */
	struct ulnet_timer *timer;
	ulnet_call_fn *fn;
	void *arg;
	struct ulnet_call_result result;
	struct rq_messages *messages;
};

struct ulnet_client {
	struct ulnet_core *core;
	struct ulnet_client_opts opts;
	uint64_t id, serial;
	uint32_t window, sent; /* the limit on calls in RQ_CALL_SENT, and their count */
	uint32_t busy;       /* calls that are not free, watches, and callbacks that are running */
	uint64_t idle_since; /* when @sent last fell to 0 */
	bool stopping;
	struct ul_list free, queued, deferred;
	ulnet_handle_t replies, watch; /* the replies' entry and the current watch, or 0 */
	struct ulnet_timer *retry;     /* sends what lacked a descriptor */
	struct ulnet_timer *idle;      /* runs with @watch, and ends it when no call needs it */
	struct ulnet_timer *backoff;   /* runs while @deferred has calls */
	uint32_t backoff_ms;
	/* Unsolicited data: the bytes of the calls under way, and the time from which to send any.
	 */
	uint32_t unsolicited;
	uint64_t unsolicited_from;
	bool pulls_at_once; /* what the service said of the latest call that could have had any */
	struct rq_call *calls;
	struct rq_messages *messages;
};

/* call.c: the callbacks of the client's entry for replies and of its timers. */
ulnet_event_fn rq_on_reply;
ulnet_timer_fn rq_on_retry, rq_on_idle, rq_on_backoff, rq_on_deadline;

/* End the call from a context that must not run callbacks: the call's timer completes it. */
void rq_abort_call(struct rq_call *call, int status);

#endif
