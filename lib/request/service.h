/* SPDX-License-Identifier: BSD-3-Clause */
/* A service and the requests that it holds. */
#ifndef UL_REQUEST_SERVICE_H
#define UL_REQUEST_SERVICE_H

#include <ulnet/timer.h>

#include "request/window.h"
#include "request/wire.h"

#define RQ_ENTRIES 32

/* The least timeout of a reply's PUT, even if the request's deadline has passed. */
#define RQ_REPLY_MS 100U

/* In the last four states the slot's GET or PUT is in flight, or waits for a descriptor. */
enum rq_state {
	RQ_FREE,
	RQ_HELD, /* awaits the application */
	RQ_PULLING,
	RQ_PUSHING,
	RQ_REPLYING,
	RQ_REPLYING_WITH_DATA,
};

struct rq_slot {
	struct ulnet_request request;
	struct ul_list link; /* in the service's @free, @unsent or @failed */
	struct ulnet_service *service;
	enum rq_state state;
	int start_error; /* on @failed: why the GET or PUT could not start */
	uint64_t client, call;
	struct rq_share *share;
	uint32_t error, window; /* of the reply */
	uint32_t offset;        /* into the client's bulk, counting protection information */
	struct ulnet_buf buf;
	ulnet_handle_t handle; /* 0 without an operation */
	ulnet_request_done_fn *fn;
	void *arg;
	ulnet_handle_t announcing; /* the PUT that announces the window, or 0 */
	uint32_t announcement[2];  /* its payload: the head of a struct rq_reply */
	union {
		struct rq_request in;
		struct rq_reply out;
	};
};

struct ulnet_service {
	struct ulnet_engine *engine;
	struct ulnet_core *core;
	struct ulnet_service_opts opts;
	struct rq_windows windows;
	struct ul_list free;
	struct ul_list unsent; /* slots whose GET or PUT waits for a descriptor */
	struct ul_list failed; /* slots whose GET or PUT cannot start; callbacks are due */
	/* Free slots: those counted in the threshold of an exposed entry, and the rest. */
	uint32_t posted, unposted;
	uint32_t busy; /* slots in use + exposed entries + PUTs that have no slot */
	bool stopping;
	bool core_gone;                 /* the core is being detached, and runs no more timers */
	struct ulnet_timer *retry;      /* repeats what failed for lack of descriptors or entries */
	struct ulnet_timer *stop_timer; /* while stopping: cancels the replies still unsent */
	ulnet_handle_t watch_entry, entries[RQ_ENTRIES];
	/* While the portal's last service stops: the entry that takes the parked requests. */
	ulnet_handle_t parked_entry;
	uint32_t shutdown_reply[2]; /* the head of the reply to each parked request */
	struct rq_slot *slots;
	char *contexts;
};

/* A request can be answered only if it carries a client id and a call id. */
static inline bool
rq_is_answerable(const struct ulnet_event *event)
{
	return event->status == 0 && event->length >= RQ_REQUEST_STABLE && event->header_data != 0;
}

static inline bool
rq_is_transfer(const struct rq_slot *slot)
{
	return slot->state == RQ_PULLING || slot->state == RQ_PUSHING;
}

/* A PUT of a reply without a message: @head holds the error and the window. */
static inline struct ulnet_op
rq_reply_head_op(const struct ulnet_nid *peer, uint64_t client, uint32_t head[2],
		 ulnet_event_fn *fn, void *arg)
{
	return (struct ulnet_op){
		.size = sizeof(struct ulnet_op),
		.peer = *peer,
		.portal = ULNET_REPLY_PORTAL,
		.match_bits = client,
		.buf = {.addr = head, .length = RQ_REPLY_HEAD},
		.fn = fn,
		.arg = arg,
		.timeout_ms = RQ_REPLY_MS,
	};
}

/* service.c */
void rq_slot_free(struct rq_slot *slot);

/* parked.c: answer the requests that are parked on the portal, if any, with -ESHUTDOWN. */
void rq_refuse_parked(struct ulnet_service *service);

/* transfer.c */
void rq_announce_window(struct rq_slot *slot);

/* Retry the slots on @unsent, and fail those on @failed. Only from an event or a timer. */
void rq_resume(struct ulnet_service *service);

/* Cancel the slot's operation, if it has one. */
void rq_cancel(struct rq_slot *slot);

#endif
