/* SPDX-License-Identifier: BSD-3-Clause */
/* A call, from its start to its callback. The service's window limits the calls in flight. */
#include "mem/buf.h"
#include "mem/probe.h"
#include "request/client.h"
#include "request/order.h"
#include "util/sized.h"

#define WATCH_IDLE_MS 1000U
#define MAX_BACKOFF_MS 256U
/* Beyond this a client's large calls wait to be asked, which costs a busy connection nothing. */
#define MAX_UNSOLICITED (4 * ULNET_MAX_PAYLOAD)
/* After unsolicited data came too late to be used, the client sends none for this long. */
#define UNSOLICITED_PAUSE_NS (60000 * UL_MS)

static void send_queued(struct ulnet_client *client);

/* Run an ended call's callback once its PUT and bulk are over. Only from an event or a timer. */
static void
complete_if_ended(struct rq_call *call)
{
	struct ulnet_client *client = call->client;
	struct ulnet_call_result result;

	if (call->state != RQ_CALL_ENDED || call->put != 0 || call->bulk != 0)
		return;
	result = call->result;
	ulnet_timer_stop(call->timer);
	call->state = RQ_CALL_FREE;
	ul_list_prepend(&client->free, &call->link);
	call->fn(&result, call->arg);
	client->busy--;
}

/* Give up a sent call's place in the window. */
static void
leave_window(struct rq_call *call)
{
	struct ulnet_client *client = call->client;

	client->unsolicited -= call->unsolicited;
	call->data_due = false;
	if (--client->sent == 0)
		client->idle_since = ulnet_time_ns(client->core);
}

/* Set the call's result, unless already set, and cancel its PUT and bulk. No callback runs here. */
static void
end_call(struct rq_call *call, int status)
{
	struct ulnet_client *client = call->client;

	if (call->state == RQ_CALL_FREE || call->state == RQ_CALL_ENDED)
		return;
	if (call->state == RQ_CALL_SENT)
		leave_window(call);
	else
		ul_list_remove(&call->link);
	call->state = RQ_CALL_ENDED;
	call->result.status = status;
	if (call->put != 0 && !call->result.replied)
		ulnet_cancel(client->core, call->put);
	if (call->bulk != 0)
		ulnet_cancel(client->core, call->bulk);
}

void
rq_abort_call(struct rq_call *call, int status)
{
	if (call->state == RQ_CALL_FREE)
		return;
	/* The reply has overtaken the end of the PUT, which may be stuck on another connection. */
	if (call->state == RQ_CALL_ENDED && call->put != 0)
		ulnet_cancel(call->client->core, call->put);
	end_call(call, status);
	ulnet_timer_start(call->timer, 0);
}

static void
progress(struct rq_call *call)
{
	send_queued(call->client);
	complete_if_ended(call);
}

void
rq_on_deadline(void *arg)
{
	end_call(arg, -ETIMEDOUT);
	progress(arg);
}

/* Queue the oldest deferred call again, ahead of the calls that have never been sent. */
static void
requeue_deferred(struct ulnet_client *client)
{
	struct rq_call *call = UL_LIST_FIRST(&client->deferred, struct rq_call, link);

	if (call == NULL || call->put != 0)
		return;
	call->state = RQ_CALL_QUEUED;
	ul_list_remove(&call->link);
	ul_list_prepend(&client->queued, &call->link);
}

/* While the service serves none of the deferred calls, they are tried one at a time. */
void
rq_on_backoff(void *arg)
{
	struct ulnet_client *client = arg;

	client->backoff_ms = UL_MIN(2 * client->backoff_ms, MAX_BACKOFF_MS);
	requeue_deferred(client);
	if (!ul_list_empty(&client->deferred))
		ulnet_timer_start(client->backoff, client->backoff_ms);
	send_queued(client);
}

static void
defer(struct rq_call *call)
{
	struct ulnet_client *client = call->client;

	leave_window(call);
	client->pulls_at_once &= !call->may_be_unsolicited;
	if (ul_list_empty(&client->deferred))
		ulnet_timer_start(client->backoff, client->backoff_ms);
	call->state = RQ_CALL_DEFERRED;
	call->was_deferred = true;
	call->has_reply = false;
	ul_list_append(&client->deferred, &call->link);
}

/* The service has served a call that it had deferred: let two more follow. */
static void
end_backoff(struct ulnet_client *client)
{
	client->backoff_ms = 1;
	requeue_deferred(client);
	requeue_deferred(client);
	if (!ul_list_empty(&client->deferred))
		ulnet_timer_start(client->backoff, client->backoff_ms);
}

/* Send unsolicited data only to a service that has shown that it would have used it. */
static void
learn_how_service_pulls(const struct rq_call *call)
{
	struct ulnet_client *client = call->client;
	uint64_t now;

	client->pulls_at_once = call->reply.flags & RQ_PULLED_AT_ONCE;
	if (client->pulls_at_once || call->unsolicited == 0)
		return;
	now = ulnet_time_ns(client->core);
	if (now - call->sent_at >= RQ_UNSOLICITED_MS * UL_MS)
		client->unsolicited_from = now + UNSOLICITED_PAUSE_NS;
}

/* Act on call->reply, once its data has arrived too. */
static void
take_reply(struct rq_call *call)
{
	const struct rq_reply_head *reply = &call->reply;

	if (!call->has_reply || call->parts < reply->data_length)
		return;
	if (UL_UNLIKELY(reply->flags & RQ_DEFERRED)) {
		defer(call);
		return;
	}
	if (UL_UNLIKELY(call->was_deferred))
		end_backoff(call->client);
	if (call->may_be_unsolicited)
		learn_how_service_pulls(call);
	call->client->window = UL_MAX(reply->window, 1U);
	call->result.replied = reply->error <= RQ_MAX_ERRNO;
	end_call(call, call->result.replied ? -(int)reply->error : -EPROTO);
}

static uint32_t
ms_left(const struct rq_call *call, uint64_t now)
{
	return now < call->deadline ? (uint32_t)UL_DIV_UP(call->deadline - now, UL_MS) : 1;
}

static void on_put(const struct ulnet_event *event, void *arg);

/*
 * The request has left, so on tcp its data cannot overtake it. Without a descriptor the data stays
 * here, and the service asks for it after RQ_UNSOLICITED_MS.
 */
static void
send_unsolicited(struct rq_call *call)
{
	struct ulnet_client *client = call->client;
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = client->opts.server,
		.portal = ULNET_REPLY_PORTAL,
		.match_bits = rq_sink_bits(client->id, call->id),
		.buf = call->buf,
		.fn = on_put,
		.arg = call,
		.timeout_ms = ms_left(call, ulnet_time_ns(client->core)),
	};

	call->data_due = false;
	if (ulnet_put(client->core, &op, &call->put) != 0)
		call->put = 0;
}

static void
fail_with(struct rq_call *call, const struct ulnet_event *event)
{
	if (call->state != RQ_CALL_ENDED) {
		call->result.pi_field = event->pi_field;
		call->result.pi_block = event->pi_block;
	}
	end_call(call, event->status);
}

static void
on_put(const struct ulnet_event *event, void *arg)
{
	struct rq_call *call = arg;

	call->put = 0;
	if (event->status != 0)
		fail_with(call, event);
	else if (call->data_due)
		send_unsolicited(call);
	progress(call);
}

static void
take_push(struct rq_call *call, const struct ulnet_event *event)
{
	const struct ulnet_pi *pi = call->buf.pi;

	call->result.pushed += pi == NULL ? event->length
					  : event->length / (pi->block_size + ULNET_PI_TUPLE_SIZE) *
						    pi->block_size;
	if (event->header_data & RQ_LAST) {
		call->reply = rq_last_decode(event->header_data);
		call->has_reply = true;
	} else if (event->header_data & RQ_PART) {
		call->parts += event->length;
	}
	take_reply(call);
}

static void
on_bulk(const struct ulnet_event *event, void *arg)
{
	struct rq_call *call = arg;

	if (event->type == ULNET_EVENT_UNLINK) {
		call->bulk = 0;
		end_call(call, event->status);
	} else if (call->state != RQ_CALL_SENT) {
		return;
	} else if (event->status != 0) {
		fail_with(call, event);
	} else if (event->type == ULNET_EVENT_PUT) {
		take_push(call, event);
	}
	progress(call);
}

static struct rq_call *
find_call(const struct ulnet_client *client, uint64_t id)
{
	uint32_t index = id % RQ_MAX_CALLS;
	struct rq_call *call = index < client->opts.calls ? &client->calls[index] : NULL;

	return call != NULL && call->id == id && call->state != RQ_CALL_FREE ? call : NULL;
}

/* The entry for replies is gone: end every call now, as a detaching core runs no more timers. */
static void
stop(struct ulnet_client *client, int status)
{
	client->stopping = true;
	client->busy++;
	if (client->opts.gone_fn != NULL)
		client->opts.gone_fn(status, client->opts.gone_arg);
	for (uint32_t i = 0; i < client->opts.calls; i++) {
		end_call(&client->calls[i], status);
		complete_if_ended(&client->calls[i]);
	}
	client->busy--;
}

void
rq_on_reply(const struct ulnet_event *event, void *arg)
{
	struct ulnet_client *client = arg;
	struct rq_reply_head head = {0};
	struct rq_call *call;

	if (event->type == ULNET_EVENT_UNLINK) {
		client->replies = 0;
		stop(client, event->status);
		return;
	}
	if (event->status != 0 || event->length < RQ_REPLY_STABLE)
		return;
	ul_copy(&head, event->data, UL_MIN(event->length, RQ_REPLY_HEAD));
	head = rq_reply_head_swap(head);
	if (event->header_data == 0) {
		client->window = UL_MAX(head.window, 1U);
		send_queued(client);
		return;
	}
	call = find_call(client, event->header_data);
	if (call == NULL || call->state != RQ_CALL_SENT)
		return;
	call->reply = head;
	call->has_reply = true;
	if (event->length > RQ_REPLY_HEAD) {
		call->result.length = event->length - RQ_REPLY_HEAD;
		ul_copy(call->messages->reply, (const char *)event->data + RQ_REPLY_HEAD,
			call->result.length);
	}
	take_reply(call);
	progress(call);
}

static void
on_watch(const struct ulnet_event *event, void *arg)
{
	struct ulnet_client *client = arg;

	client->busy--;
	if (event->handle != client->watch)
		return;
	client->watch = 0;
	client->window = 1;
	for (uint32_t i = 0; client->sent != 0 && i < client->opts.calls; i++)
		if (client->calls[i].state == RQ_CALL_SENT)
			rq_abort_call(&client->calls[i], event->status);
	ulnet_timer_stop(client->idle);
	ulnet_timer_start(client->retry, 0);
}

/* A request's PUT ends when it has left, so only a watch reports a connection that breaks later. */
static int
start_watch(struct ulnet_client *client)
{
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = client->opts.server,
		.fn = on_watch,
		.arg = client,
	};
	int rc = ulnet_watch(client->core, &op, &client->watch);

	if (rc == 0) {
		client->busy++;
		ulnet_timer_start(client->idle, WATCH_IDLE_MS);
	}
	return rc;
}

/* A watch keeps its connection open and probed, so a client without calls gives its watch up. */
void
rq_on_idle(void *arg)
{
	struct ulnet_client *client = arg;

	if (client->sent != 0) {
		ulnet_timer_start(client->idle, WATCH_IDLE_MS);
		return;
	}
	ulnet_cancel(client->core, client->watch);
	client->watch = 0;
}

static int
send_call(struct rq_call *call, uint64_t now)
{
	struct ulnet_client *client = call->client;
	struct rq_request *request = &call->messages->request;
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = client->opts.server,
		.portal = client->opts.portal,
		.match_bits = RQ_BITS_REQUEST,
		.header_data = call->id,
		.buf = {.addr = request, .length = call->length},
		.fn = on_put,
		.arg = call,
		.timeout_ms = ms_left(call, now),
	};
	bool unsolicited = call->may_be_unsolicited && client->pulls_at_once &&
			   client->unsolicited < MAX_UNSOLICITED &&
			   now >= client->unsolicited_from &&
			   rq_keeps_order(client->core, &client->opts.server);
	int rc = client->watch != 0 ? 0 : start_watch(client);

	if (rc != 0)
		return rc;
	if (now >= call->deadline)
		return -ETIMEDOUT;
	if (client->sent == 0 && now - client->idle_since > RQ_WINDOW_IDLE_NS)
		client->window = 1;
	request->timeout_ms = htole32(op.timeout_ms);
	request->flags &= RQ_ACCESS;
	request->flags |=
		(client->window == 1 ? RQ_WANTS_WINDOW : 0) | (unsolicited ? RQ_UNSOLICITED : 0);
	rc = ulnet_put(client->core, &op, &call->put);
	if (rc != 0)
		return rc;
	ul_list_remove(&call->link);
	call->state = RQ_CALL_SENT;
	call->sent_at = now;
	call->data_due = unsolicited;
	call->unsolicited = unsolicited ? call->buf.length : 0;
	client->unsolicited += call->unsolicited;
	client->sent++;
	return 0;
}

static bool
may_send(const struct ulnet_client *client)
{
	return !ul_list_empty(&client->queued) && client->sent < client->window;
}

static void
send_queued_at(struct ulnet_client *client, uint64_t now)
{
	while (may_send(client)) {
		struct rq_call *call = UL_CONTAINER(client->queued.next, struct rq_call, link);
		int rc = client->stopping ? -ESHUTDOWN : send_call(call, now);

		if (rc == -EAGAIN) {
			ulnet_timer_start(client->retry, 1);
			return;
		}
		if (rc != 0)
			rq_abort_call(call, rc);
	}
}

static void
send_queued(struct ulnet_client *client)
{
	if (may_send(client))
		send_queued_at(client, ulnet_time_ns(client->core));
}

void
rq_on_retry(void *arg)
{
	send_queued(arg);
}

static int
expose_bulk(struct rq_call *call, uint32_t access)
{
	struct ulnet_client *client = call->client;
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_REMOTE_OFFSET |
			 (access & ULNET_BULK_PULL ? ULNET_EXPOSE_GET : 0U) |
			 (access & ULNET_BULK_PUSH ? ULNET_EXPOSE_PUT : 0U),
		.peer = client->opts.server,
		.portal = ULNET_REPLY_PORTAL,
		.match_bits = rq_bulk_bits(client->id, call->id),
		.buf = call->buf,
		.fn = on_bulk,
		.arg = call,
	};

	return ulnet_expose(client->core, &exposure, &call->bulk);
}

/*
 * Copy a small bulk to the end of the request, or else expose it. So a bad address or bad
 * protection information fails the call only if the service pulls, whatever the length.
 */
static int
offer_bulk(struct rq_call *call, uint32_t access)
{
	const struct ulnet_client *client = call->client;
	struct rq_request *request = &call->messages->request;
	struct ul_pi_fault fault;
	uint32_t length;

	if (access != ULNET_BULK_PULL || call->buf.length == 0 || ul_buf_check(&call->buf) != 0)
		return expose_bulk(call, access);
	length = ul_buf_length(&call->buf);
	if (length > sizeof(*request) - call->length) {
		call->may_be_unsolicited = length <= ULNET_MAX_PAYLOAD;
		return expose_bulk(call, access);
	}
	if (ul_buf_probe(client->core, &call->buf, 0, length, false) != 0 ||
	    ul_buf_read(&call->buf, 0, (char *)request + call->length, length, &fault) != 0)
		return expose_bulk(call, access);
	request->inline_length = htole32(length);
	call->length += length;
	return 0;
}

static int
check_call(const struct ulnet_client *client, const struct ulnet_call *args)
{
	if (args->fn == NULL || (args->access & ~(uint32_t)RQ_ACCESS) != 0 ||
	    (args->access == 0 && args->bulk.length != 0) ||
	    (args->message == NULL && args->length != 0))
		return -EINVAL;
	if (args->length > ULNET_MAX_MESSAGE)
		return -EMSGSIZE;
	if (client->stopping)
		return -ESHUTDOWN;
	return ul_list_empty(&client->free) ? -EAGAIN : 0;
}

static void
describe(struct rq_call *call, const struct ulnet_call *args)
{
	struct ulnet_client *client = call->client;
	struct rq_request *request = &call->messages->request;

	call->id = ++client->serial << RQ_INDEX_BITS | call->id % RQ_MAX_CALLS;
	call->fn = args->fn;
	call->arg = args->arg;
	call->buf = args->bulk;
	call->length = RQ_REQUEST_HEAD + args->length;
	call->may_be_unsolicited = false;
	call->was_deferred = false;
	call->has_reply = false;
	call->parts = 0;
	call->result = (struct ulnet_call_result){
		.size = sizeof(call->result),
		.message = call->messages->reply,
	};
	request->version = RQ_VERSION;
	request->flags = (uint8_t)args->access;
	request->reserved = 0;
	request->client = htole64(client->id);
	request->bulk_length = htole32(args->bulk.length);
	request->inline_length = 0;
	ul_copy(request->body, args->message, args->length);
}

int
ulnet_call_start(struct ulnet_client *client, const struct ulnet_call *args, ulnet_handle_t *handle)
{
	struct ulnet_call copy;
	struct rq_call *call;
	uint32_t timeout_ms;
	uint64_t now;
	int rc = 0;

	if (client == NULL || args == NULL)
		return -EINVAL;
	if (UL_UNLIKELY(args->size != sizeof(*args))) {
		rc = ul_sized_read(&copy, sizeof(copy), args,
				   UL_SIZE_THROUGH(struct ulnet_call, arg));
		args = &copy;
	}
	if (rc == 0)
		rc = check_call(client, args);
	if (rc != 0)
		return rc;
	call = UL_CONTAINER(client->free.next, struct rq_call, link);
	describe(call, args);
	rc = args->access != 0 ? offer_bulk(call, args->access) : 0;
	if (rc != 0)
		return rc;

	now = ulnet_time_ns(client->core);
	timeout_ms = args->timeout_ms != 0 ? args->timeout_ms : client->opts.timeout_ms;
	call->deadline = now + timeout_ms * UL_MS;
	ulnet_timer_start(call->timer, timeout_ms);
	call->state = RQ_CALL_QUEUED;
	ul_list_move(&client->queued, &call->link);
	client->busy++;
	if (handle != NULL)
		*handle = call->id;
	send_queued_at(client, now);
	return 0;
}

int
ulnet_call_cancel(struct ulnet_client *client, ulnet_handle_t handle)
{
	struct rq_call *call;

	if (client == NULL)
		return -EINVAL;
	call = find_call(client, handle);
	if (call == NULL)
		return -ENOENT;
	rq_abort_call(call, -ECANCELED);
	return 0;
}
