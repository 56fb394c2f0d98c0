/* SPDX-License-Identifier: BSD-3-Clause */
/* A service and the requests that it holds. */
#ifndef UL_REQUEST_SERVICE_H
#define UL_REQUEST_SERVICE_H

#include <ulnet/timer.h>

#include "request/window.h"
#include "request/wire.h"

#define RQ_POSTINGS 32

/* A reply is worth sending for this long, however late it is. */
#define RQ_REPLY_MS 100U

/* The last four await the final event of their operation, or at first a descriptor for it. */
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
	struct ul_list link; /* among the free, or the unsent */
	struct ulnet_service *service;
	enum rq_state state;
	int refusal; /* why its operation could not start */
	uint64_t client, call;
	struct rq_share *share;
	uint32_t error, window; /* of the reply */
	uint32_t offset;        /* on the wire */
	struct ulnet_buf buf;
	ulnet_handle_t handle; /* 0 without an operation */
	ulnet_request_done_fn *fn;
	void *arg;
	ulnet_handle_t announcing; /* the PUT that reads @announcement, or 0 */
	uint32_t announcement[2];  /* the head of a reply */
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
	struct ul_list unsent;  /* operations that found no descriptor */
	struct ul_list refused; /* and those that cannot start, whose callbacks are due */
	/* Free slots: those that exposed entries have promised to requests, and the rest. */
	uint32_t promised, unposted;
	uint32_t busy; /* slots that are not free, entries, and PUTs that have no slot */
	bool stopping;
	bool lost;                 /* the core may run no timer any more */
	struct ulnet_timer *retry; /* for whatever ran out of descriptors or entries */
	struct ulnet_timer *grace; /* of replies, while stopping */
	ulnet_handle_t watches, postings[RQ_POSTINGS];
	/* While the portal's last service stops: the entry that takes the waiting requests. */
	ulnet_handle_t leftovers;
	uint32_t shutdown_reply[2]; /* the head of the reply to each of them */
	struct rq_slot *slots;
	char *contexts;
};

/* Without the names of a client and a call there is nobody to answer. */
static inline bool
rq_is_answerable(const struct ulnet_event *event)
{
	return event->status == 0 && event->length >= RQ_REQUEST_STABLE && event->header_data != 0;
}

/* service.c */
void rq_slot_free(struct rq_slot *slot);

/* leftovers.c: answer the requests that wait on the portal with -ESHUTDOWN, if there are any. */
void rq_refuse_leftovers(struct ulnet_service *service);

/* transfer.c */
void rq_announce_window(struct rq_slot *slot);

/* Try the unsent operations again, and end the refused. Only from an event or a timer. */
void rq_resume(struct ulnet_service *service);

/* Cancel the slot's operation, if it has one. */
void rq_cancel(struct rq_slot *slot);

#endif
