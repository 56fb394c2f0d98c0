/* SPDX-License-Identifier: BSD-3-Clause */
/* What a service sends for a request: pulls, pushes, the reply, and window announcements. */
#include "request/service.h"
#include "util/sized.h"

static void start(struct rq_slot *slot);

static struct rq_slot *
slot_of(struct ulnet_request *request)
{
	return UL_CONTAINER(request, struct rq_slot, request);
}

static void
prepare_message(struct rq_slot *slot, const void *message, uint32_t length)
{
	slot->state = RQ_REPLYING;
	if (length != 0)
		memmove(slot->out.message, message, length);
	slot->out.error = htole32(slot->error);
	slot->out.window = htole32(slot->window);
	slot->offset = 0;
	slot->buf = (struct ulnet_buf){.addr = &slot->out, .length = RQ_REPLY_HEAD + length};
}

static void
finish(struct rq_slot *slot, int status)
{
	bool transfer = rq_is_transfer(slot);
	bool with_data = slot->state == RQ_REPLYING_WITH_DATA;

	if (transfer)
		slot->state = RQ_HELD;
	if (slot->fn != NULL)
		slot->fn(&slot->request, status, slot->arg);
	if (transfer)
		return;
	/* The push failed on our own buffer, so the client may know nothing: send it the error. */
	if (with_data && (status == -EFAULT || status == -EBADMSG || status == -EINVAL) &&
	    !slot->service->core_gone) {
		slot->fn = NULL;
		slot->error = (uint32_t)-status;
		prepare_message(slot, NULL, 0);
		start(slot);
	} else {
		rq_slot_free(slot);
	}
}

static void
on_done(const struct ulnet_event *event, void *arg)
{
	struct rq_slot *slot = arg;
	struct ulnet_service *service = slot->service;
	int status = event->status;

	slot->handle = 0;
	if (status == 0 && event->length != event->requested)
		status = -EPROTO;
	service->busy++;
	finish(slot, status);
	if (UL_UNLIKELY(!ul_list_empty(&service->unsent)))
		rq_resume(service);
	service->busy--;
}

static int
try_start(struct rq_slot *slot, uint64_t now)
{
	struct ulnet_core *core = slot->service->core;
	uint64_t deadline = slot->request.deadline_ns;
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = slot->request.peer,
		.portal = ULNET_REPLY_PORTAL,
		.match_bits = rq_bulk_bits(slot->client, slot->call),
		.offset = slot->offset,
		.buf = slot->buf,
		.fn = on_done,
		.arg = slot,
	};

	if (now >= deadline)
		return -ETIMEDOUT;
	op.timeout_ms = (uint32_t)UL_DIV_UP(deadline - now, UL_MS);
	switch (slot->state) {
	case RQ_PULLING:
		op.flags = ULNET_GET_FILLS;
		return ulnet_get(core, &op, &slot->handle);
	case RQ_PUSHING:
		op.flags = ULNET_PUT_ACK;
		break;
	case RQ_REPLYING_WITH_DATA:
		op.header_data = rq_last_push(slot->error, slot->window);
		break;
	default:
		op.match_bits = slot->client;
		op.header_data = slot->call;
	}
	return ulnet_put(core, &op, &slot->handle);
}

/* Queue a slot whose GET or PUT did not start: to retry if @rc is -EAGAIN, or else to fail. */
static void
defer(struct rq_slot *slot, int rc)
{
	struct ulnet_service *service = slot->service;

	slot->start_error = rc;
	ul_list_move(rc == -EAGAIN ? &service->unsent : &service->failed, &slot->link);
	ulnet_timer_start(service->retry, ul_list_empty(&service->failed) ? 1 : 0);
}

static void
start(struct rq_slot *slot)
{
	int rc = try_start(slot, ulnet_time_ns(slot->service->core));

	if (rc != 0)
		defer(slot, rc);
}

void
rq_resume(struct ulnet_service *service)
{
	struct rq_slot *slot;

	while ((slot = UL_LIST_FIRST(&service->unsent, struct rq_slot, link)) != NULL) {
		int rc = service->core_gone ? -ESHUTDOWN
					    : try_start(slot, ulnet_time_ns(service->core));

		if (rc == -EAGAIN) {
			ulnet_timer_start(service->retry, 1);
			break;
		}
		ul_list_remove(&slot->link);
		if (rc != 0)
			defer(slot, rc);
	}
	while ((slot = UL_LIST_FIRST(&service->failed, struct rq_slot, link)) != NULL) {
		ul_list_remove(&slot->link);
		finish(slot, slot->start_error);
	}
}

void
rq_cancel(struct rq_slot *slot)
{
	if (slot->handle != 0)
		ulnet_cancel(slot->service->core, slot->handle);
	else if (slot->state != RQ_FREE && slot->state != RQ_HELD)
		defer(slot, -ECANCELED);
	if (slot->announcing != 0)
		ulnet_cancel(slot->service->core, slot->announcing);
}

static int
check_range(const struct ulnet_request *request, uint32_t access, uint32_t offset,
	    const struct ulnet_buf *buf)
{
	uint32_t block = buf->pi != NULL ? buf->pi->block_size : 1;

	if (block == 0 || offset % block != 0)
		return -EINVAL;
	if (!(request->access & access))
		return -EACCES;
	if ((uint64_t)offset + buf->length > request->bulk_length ||
	    rq_wire_length(buf, offset) > UINT32_MAX)
		return -ERANGE;
	return rq_wire_length(buf, buf->length) > ULNET_MAX_PAYLOAD ? -EMSGSIZE : 0;
}

static int
transfer(struct ulnet_request *request, enum rq_state state, uint32_t offset,
	 const struct ulnet_buf *buf, ulnet_request_done_fn *fn, void *arg)
{
	struct rq_slot *slot;
	int rc;

	if (request == NULL || buf == NULL || fn == NULL)
		return -EINVAL;
	slot = slot_of(request);
	if (slot->state != RQ_HELD)
		return rq_is_transfer(slot) ? -EBUSY : -EINVAL;
	if (slot->service->stopping)
		return -ESHUTDOWN;
	rc = check_range(request, state == RQ_PULLING ? ULNET_BULK_PULL : ULNET_BULK_PUSH, offset,
			 buf);
	if (rc != 0)
		return rc;
	slot->state = state;
	slot->offset = (uint32_t)rq_wire_length(buf, offset);
	slot->buf = *buf;
	slot->fn = fn;
	slot->arg = arg;
	rc = try_start(slot, ulnet_time_ns(slot->service->core));
	if (rc == -EAGAIN) {
		defer(slot, rc);
		return 0;
	}
	if (rc != 0)
		slot->state = RQ_HELD;
	return rc;
}

int
ulnet_request_pull(struct ulnet_request *request, uint32_t offset, const struct ulnet_buf *buf,
		   ulnet_request_done_fn *fn, void *arg)
{
	return transfer(request, RQ_PULLING, offset, buf, fn, arg);
}

int
ulnet_request_push(struct ulnet_request *request, uint32_t offset, const struct ulnet_buf *buf,
		   ulnet_request_done_fn *fn, void *arg)
{
	return transfer(request, RQ_PUSHING, offset, buf, fn, arg);
}

static int
check_reply(const struct rq_slot *slot, const struct ulnet_reply *reply)
{
	if (slot->state != RQ_HELD)
		return rq_is_transfer(slot) ? -EBUSY : -EINVAL;
	if (reply->status > 0 || reply->status < -RQ_MAX_ERRNO || reply->reserved != 0 ||
	    (reply->length != 0 && (reply->message == NULL || reply->data.length != 0)))
		return -EINVAL;
	if (reply->length > ULNET_MAX_MESSAGE)
		return -EMSGSIZE;
	return reply->data.length != 0
		       ? check_range(&slot->request, ULNET_BULK_PUSH, 0, &reply->data)
		       : 0;
}

int
ulnet_request_reply(struct ulnet_request *request, const struct ulnet_reply *reply)
{
	struct ulnet_service *service;
	struct ulnet_reply copy;
	struct rq_slot *slot;
	uint64_t now;
	int rc = 0;

	if (request == NULL)
		return -EINVAL;
	slot = slot_of(request);
	service = slot->service;
	if (reply == NULL || UL_UNLIKELY(reply->size != sizeof(*reply))) {
		rc = ul_sized_read(&copy, sizeof(copy), reply,
				   UL_SIZE_THROUGH(struct ulnet_reply, arg));
		reply = &copy;
	}
	if (rc == 0)
		rc = check_reply(slot, reply);
	if (rc != 0)
		return rc;

	now = ulnet_time_ns(service->core);
	request->deadline_ns = UL_MAX(request->deadline_ns, now + RQ_REPLY_MS * UL_MS);
	slot->error = (uint32_t)-reply->status;
	slot->window = rq_window_leave(&service->windows, slot->share, now);
	slot->fn = reply->fn;
	slot->arg = reply->arg;
	if (reply->data.length != 0) {
		slot->state = RQ_REPLYING_WITH_DATA;
		slot->offset = 0;
		slot->buf = reply->data;
	} else {
		prepare_message(slot, reply->message, reply->length);
	}
	if (UL_UNLIKELY(service->core_gone))
		finish(slot, -ESHUTDOWN);
	else if ((rc = try_start(slot, now)) != 0)
		defer(slot, rc);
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
	struct ulnet_op op = rq_reply_head_op(&slot->request.peer, slot->client, slot->announcement,
					      on_announced, slot);

	if (window == 1 || slot->announcing != 0)
		return;
	slot->announcement[1] = htole32(window);
	if (ulnet_put(service->core, &op, &slot->announcing) == 0)
		service->busy++;
}
