/* SPDX-License-Identifier: BSD-3-Clause */
/* A service, the requests that it holds, and their transfers. */
#ifndef UL_REQUEST_SERVICE_H
#define UL_REQUEST_SERVICE_H

#include <ulnet/timer.h>

#include "request/window.h"
#include "request/wire.h"
#include "runtime/exec.h"

#define RQ_ENTRIES 32
#define RQ_RELEASE_BATCH 256
#define RQ_PIECES 4 /* operations of one transfer in flight */

/* The least timeout of a reply's PUT, even if the request's deadline has passed. */
#define RQ_REPLY_MS 100U

enum rq_kind {
	RQ_PULL,
	RQ_PUSH,
	RQ_REPLY_MESSAGE,
	RQ_REPLY_LAST,  /* data in one PUT, which is the reply too */
	RQ_REPLY_PARTS, /* data, which an RQ_REPLY_MESSAGE follows */
};

/* One operation of a transfer. */
struct rq_piece {
	struct rq_transfer *transfer;
	ulnet_handle_t handle;
	/* For a part of a buffer with protection information. A tuple may lie in 8 entries. */
	struct ulnet_pi pi;
	struct iovec meta[ULNET_PI_TUPLE_SIZE];
};

/* A pull, a push or a reply. It moves in pieces of at most ULNET_MAX_PAYLOAD bytes. */
struct rq_transfer {
	struct ul_list link; /* in the service's @unsent or @ended, while no piece is in flight */
	struct rq_slot *slot;
	enum rq_kind kind;
	int status;
	uint32_t offset;    /* into the client's bulk, without tuples */
	uint32_t started;   /* bytes of @buf that pieces have been started for */
	unsigned in_flight; /* a mask of @pieces */
	struct ulnet_buf buf;
	ulnet_request_done_fn *fn;
	void *arg;
	struct rq_piece pieces[RQ_PIECES];
};

enum rq_state {
	RQ_FREE,
	RQ_HELD,     /* awaits the application's reply */
	RQ_REPLYING, /* transfers[0] is the reply */
};

struct rq_slot {
	_Alignas(4096) struct ulnet_request request; /* so that pages can be given back */
	struct ul_list link;                         /* in the slots' @warm or @taken */
	struct ulnet_service *service;
	struct rq_share *share; /* NULL if the request exceeded its client's share */
	uint64_t call;
	uint32_t peer_core; /* so that answers take a connection of the thread that called */
	enum rq_state state;
	uint32_t under_way; /* a mask of @transfers */
	/* The service's callback is running, and unsolicited data cannot have been read yet. */
	bool in_time;
	/* In the lent message during the service's callback, then in @in. */
	const char *inline_data;
	struct rq_reply_head reply; /* in the host's byte order */
	uint32_t reply_length;      /* of out.message */
	ulnet_request_done_fn *reply_fn;
	void *reply_arg;
	ulnet_handle_t announcing; /* the PUT that announces the window, or 0 */
	struct rq_reply_head announcement;
	struct rq_transfer transfers[ULNET_MAX_TRANSFERS];
	struct rq_request in;
	struct rq_reply out;
};

/* See slots.c. */
struct rq_slots {
	struct rq_slot *all;
	char *contexts;
	size_t context_stride;
	struct ul_list warm, taken;
	uint32_t warm_count;
	uint32_t least_warm; /* the lowest @warm_count since the timer last looked */
	uint32_t used;       /* the slots from this index on have never been used */
	uint32_t *cold, cold_count;
	struct ulnet_timer *timer;
	bool timing;
	atomic_bool releasing; /* the slow thread has @batch */
	struct ul_call release;
	uint32_t batch[RQ_RELEASE_BATCH], batch_count;
};

struct ulnet_service {
	struct ulnet_engine *engine;
	struct ulnet_core *core;
	struct ulnet_service_opts opts;
	struct rq_windows windows;
	struct ul_list unsent; /* transfers that wait for a descriptor */
	struct ul_list ended;  /* transfers that ended without an event; callbacks are due */
	/* Free slots: those counted in the threshold of an exposed entry, and the rest. */
	uint32_t posted, unposted;
	uint32_t busy;       /* slots in use + exposed entries + PUTs that have no slot */
	uint64_t serving_at; /* during the callback for a request: when that began; else 0 */
	bool stopping;
	bool core_gone;                 /* the core is being detached, and runs no more timers */
	struct ulnet_timer *retry;      /* repeats what failed for lack of descriptors or entries */
	struct ulnet_timer *stop_timer; /* while stopping: cancels the replies still unsent */
	ulnet_handle_t sentinel, entries[RQ_ENTRIES];
	/* While the portal's last service stops: the entry that takes the parked requests. */
	ulnet_handle_t parked_entry;
	struct rq_reply_head shutdown_reply; /* the reply to each parked request */
	struct rq_slots slots;
};

static inline struct rq_slot *
rq_slot_of(struct ulnet_request *request)
{
	return UL_CONTAINER(request, struct rq_slot, request);
}

/* Most requests are answered from their callback, and for those the clock is read once. */
static inline uint64_t
rq_now(const struct ulnet_service *service)
{
	return service->serving_at != 0 ? service->serving_at : ulnet_time_ns(service->core);
}

/* A request can be answered only if it carries a client id and a call id. */
static inline bool
rq_is_answerable(const struct ulnet_event *event)
{
	return event->status == 0 && event->length >= RQ_REQUEST_STABLE && event->header_data != 0;
}

/* A PUT of a reply without a message. */
static inline struct ulnet_op
rq_reply_head_op(const struct ulnet_nid *peer, uint32_t peer_core, uint64_t client,
		 struct rq_reply_head *head, ulnet_event_fn *fn, void *arg)
{
	return (struct ulnet_op){
		.size = sizeof(struct ulnet_op),
		.peer = *peer,
		.peer_core = peer_core,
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

/* Have the service's timer call rq_resume(). */
void rq_resume_later(struct ulnet_service *service);

/* slots.c. rq_slots_fini() is safe even if rq_slots_init() failed or never ran. */
int rq_slots_init(struct ulnet_service *service);
void rq_slots_fini(struct rq_slots *slots);
struct rq_slot *rq_slots_get(struct ulnet_service *service);
void rq_slots_put(struct rq_slots *slots, struct rq_slot *slot);

/* parked.c: answer the requests that are parked on the portal, if any, with -ESHUTDOWN. */
void rq_refuse_parked(struct ulnet_service *service);

/* reply.c */
void rq_announce_window(struct rq_slot *slot);

/* transfer.c */

/* Whether the client allows @access to the range of its bulk at @offset that @buf covers. */
int rq_check_range(const struct ulnet_request *request, uint32_t access, uint32_t offset,
		   const struct ulnet_buf *buf);

/* Start a part of the reply. @fn runs later, unless the service's core is gone. */
void rq_send_reply(struct rq_slot *slot, enum rq_kind kind, const struct ulnet_buf *buf,
		   ulnet_request_done_fn *fn, uint64_t now);

/*
 * Retry the transfers on @unsent until @patience of them have been refused, and finish those on
 * @ended. Only from an event or a timer.
 */
void rq_resume(struct ulnet_service *service, unsigned patience);

/* Cancel the slot's transfers. */
void rq_cancel(struct rq_slot *slot);

/* piece.c: the part of @transfer->buf that the next piece moves. It may point into @piece. */
struct ulnet_buf rq_next_piece(const struct rq_transfer *transfer, struct rq_piece *piece);

#endif
