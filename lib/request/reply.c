/* SPDX-License-Identifier: BSD-3-Clause */
/* Answering a request: the reply, a deferral, and the window that is announced ahead of either. */
#include "request/service.h"
#include "util/sized.h"

static void
run_reply_fn(struct rq_slot *slot, int status)
{
	ulnet_request_done_fn *fn = slot->reply_fn;

	slot->reply_fn = NULL;
	if (fn != NULL)
		fn(&slot->request, status, slot->reply_arg);
}

static void
on_message_sent(struct ulnet_request *request, int status, void *arg)
{
	(void)arg;
	run_reply_fn(rq_slot_of(request), status);
	rq_slot_free(rq_slot_of(request));
}

static void
send_message(struct rq_slot *slot, uint64_t now)
{
	struct ulnet_buf buf = {.addr = &slot->out, .length = RQ_REPLY_HEAD + slot->reply_length};

	slot->out.head = rq_reply_head_swap(slot->reply);
	rq_send_reply(slot, RQ_REPLY_MESSAGE, &buf, on_message_sent, now);
}

static void
on_data_sent(struct ulnet_request *request, int status, void *arg)
{
	struct rq_slot *slot = rq_slot_of(request);

	(void)arg;
	run_reply_fn(slot, status);
	/* The data failed at this end, so the client may know nothing: send it the error. */
	if (status == -EFAULT || status == -EBADMSG || status == -EINVAL ||
	    (status == -ECANCELED && !slot->service->stopping)) {
		slot->reply.error = (uint32_t)-status;
		slot->reply.data_length = 0;
		slot->reply_length = 0;
	} else if (status != 0 || slot->reply.data_length == 0) {
		rq_slot_free(slot);
		return;
	}
	send_message(slot, ulnet_time_ns(slot->service->core));
}

static int
check_unanswered(const struct rq_slot *slot)
{
	if (slot->state != RQ_HELD)
		return -EINVAL;
	return slot->under_way != 0 ? -EBUSY : 0;
}

static int
check_reply(const struct rq_slot *slot, const struct ulnet_reply *reply)
{
	int rc = check_unanswered(slot);

	if (rc != 0)
		return rc;
	if (reply->status > 0 || reply->status < -RQ_MAX_ERRNO || reply->reserved != 0 ||
	    (reply->length != 0 && reply->message == NULL))
		return -EINVAL;
	if (reply->length > ULNET_MAX_MESSAGE)
		return -EMSGSIZE;
	return reply->data.length != 0
		       ? rq_check_range(&slot->request, ULNET_BULK_PUSH, 0, &reply->data)
		       : 0;
}

/* Returns the time. */
static uint64_t
begin_reply(struct rq_slot *slot)
{
	uint64_t now = rq_now(slot->service);

	slot->state = RQ_REPLYING;
	slot->request.deadline_ns = UL_MAX(slot->request.deadline_ns, now + RQ_REPLY_MS * UL_MS);
	return now;
}

int
ulnet_request_reply(struct ulnet_request *request, const struct ulnet_reply *reply)
{
	struct ulnet_reply copy;
	struct rq_slot *slot;
	uint64_t now, length;
	int rc = 0;

	if (request == NULL)
		return -EINVAL;
	slot = rq_slot_of(request);
	if (reply == NULL || UL_UNLIKELY(reply->size != sizeof(*reply))) {
		rc = ul_sized_read(&copy, sizeof(copy), reply,
				   UL_SIZE_THROUGH(struct ulnet_reply, arg));
		reply = &copy;
	}
	if (rc == 0)
		rc = check_reply(slot, reply);
	if (rc != 0)
		return rc;

	now = begin_reply(slot);
	slot->reply.error = (uint32_t)-reply->status;
	slot->reply.window = rq_window_reply(&slot->service->windows, slot->share, now);
	slot->reply_fn = reply->fn;
	slot->reply_arg = reply->arg;
	slot->reply_length = reply->length;
	ul_copy(slot->out.message, reply->message, reply->length);
	if (reply->data.length == 0) {
		send_message(slot, now);
		return 0;
	}
	length = rq_wire_length(&reply->data, reply->data.length);
	if (reply->length != 0 || length > ULNET_MAX_PAYLOAD)
		slot->reply.data_length = (uint32_t)length;
	rq_send_reply(slot, slot->reply.data_length != 0 ? RQ_REPLY_PARTS : RQ_REPLY_LAST,
		      &reply->data, on_data_sent, now);
	return 0;
}

int
ulnet_request_defer(struct ulnet_request *request)
{
	struct rq_slot *slot;
	int rc;

	if (request == NULL)
		return -EINVAL;
	slot = rq_slot_of(request);
	rc = check_unanswered(slot);
	if (rc != 0)
		return rc;
	if (slot->share != NULL)
		rq_window_defer(&slot->service->windows, slot->share);
	slot->reply.flags = RQ_DEFERRED;
	slot->reply_length = 0;
	send_message(slot, begin_reply(slot));
	return 0;
}

int
ulnet_request_abort(struct ulnet_request *request)
{
	struct rq_slot *slot;

	if (request == NULL)
		return -EINVAL;
	slot = rq_slot_of(request);
	if (slot->state == RQ_FREE)
		return -EINVAL;
	if (slot->state == RQ_HELD || slot->transfers[0].kind != RQ_REPLY_MESSAGE)
		rq_cancel(slot);
	return 0;
}

static void
on_announced(const struct ulnet_event *event, void *arg)
{
	struct rq_slot *slot = arg;

	(void)event;
	slot->announcing = 0;
	slot->service->busy--;
}

/* Send the window ahead of the reply, so that a slow first request does not delay the next. */
void
rq_announce_window(struct rq_slot *slot)
{
	struct ulnet_service *service = slot->service;
	uint32_t window = rq_window_open(&service->windows, slot->share);
	struct ulnet_op op =
		rq_reply_head_op(&slot->request.peer, slot->peer_core, slot->request.client,
				 &slot->announcement, on_announced, slot);

	if (window == 1 || slot->announcing != 0)
		return;
	slot->announcement = (struct rq_reply_head){.window = htole32(window)};
	if (ulnet_put(service->core, &op, &slot->announcing) == 0)
		service->busy++;
}
