/* SPDX-License-Identifier: BSD-3-Clause */
/* The client of the request layer. The service's window limits the calls that are in flight. */
#include <stdlib.h>
#include <sys/random.h>
#include <ulnet/net.h>
#include <ulnet/timer.h>

#include "request/wire.h"
#include "util/list.h"
#include "util/log.h"
#include "util/sized.h"

#define DEFAULT_CALLS 128
#define DEFAULT_TIMEOUT_MS 30000
#define WATCH_MS UINT32_MAX /* the longest timeout of an operation: 49.7 days */
#define INDEX_BITS 16
#define MAX_CALLS (1U << INDEX_BITS)

enum call_state {
	CALL_FREE,
	CALL_QUEUED, /* awaits room in the window, or a descriptor */
	CALL_SENT,   /* awaits the reply */
	CALL_ENDED,  /* has its result, and awaits the final events of its PUT and its bulk */
};

struct call {
	struct ul_list link;
	struct ulnet_client *client;
	enum call_state state;
	uint32_t length; /* of the request on the wire */
	uint32_t block;  /* block size of the bulk's protection information, or 0 */
	uint64_t id;     /* a serial number << INDEX_BITS, plus the index in client->calls */
	uint64_t deadline;
	ulnet_handle_t put, bulk; /* each is 0 after its final event */
	struct ulnet_timer *timer;
	ulnet_call_fn *fn;
	void *arg;
	struct ulnet_call_result result;
	struct rq_request request;
	struct rq_reply reply;
};

struct ulnet_client {
	struct ulnet_core *core;
	struct ulnet_client_opts opts;
	uint64_t id, serial;
	uint32_t window, sent; /* the limit on calls in CALL_SENT, and their count */
	uint32_t busy;         /* calls that are not free, and callbacks that are running */
	uint64_t idle_since;   /* when @sent last fell to 0 */
	uint64_t watch_expires;
	bool stopping;
	struct ul_list free, queued;
	ulnet_handle_t replies, watch; /* the replies' entry and the watch PUT; 0 once ended */
	struct ulnet_timer *retry;
	struct call *calls;
};

static void send_queued(struct ulnet_client *client);

/* Run an ended call's callback once its PUT and bulk are over. Only from an event or a timer. */
static void
complete_if_ended(struct call *call)
{
	struct ulnet_client *client = call->client;
	struct ulnet_call_result result;

	if (call->state != CALL_ENDED || call->put != 0 || call->bulk != 0)
		return;
	result = call->result;
	ulnet_timer_stop(call->timer);
	call->state = CALL_FREE;
	ul_list_prepend(&client->free, &call->link);
	call->fn(&result, call->arg);
	client->busy--;
}

/* Set the call's result, unless already set, and cancel its PUT and bulk. No callback runs here. */
static void
end_call(struct call *call, int status)
{
	struct ulnet_client *client = call->client;

	if (call->state == CALL_QUEUED)
		ul_list_remove(&call->link);
	else if (call->state != CALL_SENT)
		return;
	else if (--client->sent == 0)
		client->idle_since = ulnet_time_ns(client->core);
	call->state = CALL_ENDED;
	call->result.status = status;
	if (call->put != 0 && !call->result.replied)
		ulnet_cancel(client->core, call->put);
	if (call->bulk != 0)
		ulnet_cancel(client->core, call->bulk);
}

/* End the call from a context that must not run callbacks: the call's timer completes it. */
static void
abort_call(struct call *call, int status)
{
	if (call->state == CALL_FREE)
		return;
	/* The reply has overtaken the end of the PUT, which may be stuck on another connection. */
	if (call->state == CALL_ENDED && call->put != 0)
		ulnet_cancel(call->client->core, call->put);
	end_call(call, status);
	ulnet_timer_start(call->timer, 0);
}

static void
progress(struct call *call)
{
	send_queued(call->client);
	complete_if_ended(call);
}

static void
on_deadline(void *arg)
{
	end_call(arg, -ETIMEDOUT);
	progress(arg);
}

static void
take_reply(struct call *call, uint32_t error, uint32_t window)
{
	call->client->window = UL_MAX(window, 1U);
	call->result.replied = error <= RQ_MAX_ERRNO;
	end_call(call, error <= RQ_MAX_ERRNO ? -(int)error : -EPROTO);
}

static void
on_put(const struct ulnet_event *event, void *arg)
{
	struct call *call = arg;

	call->put = 0;
	if (event->status != 0)
		end_call(call, event->status);
	progress(call);
}

static void
on_bulk(const struct ulnet_event *event, void *arg)
{
	struct call *call = arg;

	if (event->type == ULNET_EVENT_UNLINK) {
		call->bulk = 0;
		end_call(call, event->status);
	} else if (call->state != CALL_SENT) {
		return;
	} else if (event->status != 0) {
		call->result.pi_field = event->pi_field;
		call->result.pi_block = event->pi_block;
		end_call(call, event->status);
	} else if (event->type == ULNET_EVENT_PUT) {
		call->result.pushed +=
			call->block == 0
				? event->length
				: event->length / (call->block + ULNET_PI_TUPLE_SIZE) * call->block;
		if (event->header_data & RQ_LAST)
			take_reply(call, (uint16_t)event->header_data,
				   (uint16_t)(event->header_data >> 16));
	}
	progress(call);
}

static struct call *
find_call(const struct ulnet_client *client, uint64_t id)
{
	uint32_t index = id % MAX_CALLS;
	struct call *call = index < client->opts.calls ? &client->calls[index] : NULL;

	return call != NULL && call->id == id && call->state != CALL_FREE ? call : NULL;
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

static void
on_reply(const struct ulnet_event *event, void *arg)
{
	struct ulnet_client *client = arg;
	struct call *call;
	uint32_t window;

	if (event->type == ULNET_EVENT_UNLINK) {
		client->replies = 0;
		stop(client, event->status);
		return;
	}
	if (event->status != 0 || event->length < RQ_REPLY_HEAD)
		return;
	if (event->header_data == 0) {
		memcpy(&window, (const char *)event->data + offsetof(struct rq_reply, window),
		       sizeof(window));
		client->window = UL_MAX(le32toh(window), 1U);
		send_queued(client);
		return;
	}
	call = find_call(client, event->header_data);
	if (call == NULL || call->state != CALL_SENT)
		return;
	ul_copy(&call->reply, event->data, event->length);
	call->result.length = event->length - RQ_REPLY_HEAD;
	take_reply(call, le32toh(call->reply.error), le32toh(call->reply.window));
	progress(call);
}

static void
on_watch(const struct ulnet_event *event, void *arg)
{
	struct ulnet_client *client = arg;

	client->watch = 0;
	ulnet_timer_start(client->retry, 0);
	/* The watch's own timeout says nothing of the connection: on_retry() renews the watch. */
	if (event->status == -ETIMEDOUT && ulnet_time_ns(client->core) >= client->watch_expires)
		return;
	client->window = 1;
	for (uint32_t i = 0; client->sent != 0 && i < client->opts.calls; i++)
		if (client->calls[i].state == CALL_SENT)
			abort_call(&client->calls[i], event->status != 0 ? event->status : -EPROTO);
}

/*
 * A request's PUT ends when it has left, so it cannot report a connection that breaks later. The
 * "watch" reports such a break: it is a PUT that asks for an ACK, which services never send, so it
 * stays pending until the connection fails.
 */
static int
start_watch(struct ulnet_client *client)
{
	struct ulnet_op op = {
		.size = sizeof(op),
		.flags = ULNET_PUT_ACK,
		.peer = client->opts.server,
		.portal = client->opts.portal,
		.match_bits = RQ_BITS_WATCH,
		.fn = on_watch,
		.arg = client,
		.timeout_ms = WATCH_MS,
	};

	client->watch_expires = ulnet_time_ns(client->core) + WATCH_MS * UL_MS;
	return ulnet_put(client->core, &op, &client->watch);
}

static int
send_call(struct call *call, uint64_t now)
{
	struct ulnet_client *client = call->client;
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = client->opts.server,
		.portal = client->opts.portal,
		.match_bits = RQ_BITS_REQUEST,
		.header_data = call->id,
		.buf = {.addr = &call->request, .length = call->length},
		.fn = on_put,
		.arg = call,
	};
	int rc = client->watch != 0 ? 0 : start_watch(client);

	if (rc != 0)
		return rc;
	if (now >= call->deadline)
		return -ETIMEDOUT;
	if (client->sent == 0 && now - client->idle_since > RQ_WINDOW_IDLE_NS)
		client->window = 1;
	op.timeout_ms = (uint32_t)UL_DIV_UP(call->deadline - now, UL_MS);
	call->request.timeout_ms = htole32(op.timeout_ms);
	call->request.flags &= RQ_ACCESS;
	call->request.flags |= client->window == 1 ? RQ_WANTS_WINDOW : 0;
	return ulnet_put(client->core, &op, &call->put);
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
		struct call *call = UL_CONTAINER(client->queued.next, struct call, link);
		int rc = client->stopping ? -ESHUTDOWN : send_call(call, now);

		if (rc == -EAGAIN) {
			ulnet_timer_start(client->retry, 1);
			return;
		}
		if (rc != 0) {
			abort_call(call, rc);
			continue;
		}
		ul_list_remove(&call->link);
		call->state = CALL_SENT;
		client->sent++;
	}
}

static void
send_queued(struct ulnet_client *client)
{
	if (may_send(client))
		send_queued_at(client, ulnet_time_ns(client->core));
}

static void
on_retry(void *arg)
{
	struct ulnet_client *client = arg;

	if (client->sent != 0 && client->watch == 0 && start_watch(client) == -EAGAIN)
		ulnet_timer_start(client->retry, 1);
	send_queued(client);
}

static int
expose_bulk(struct call *call, const struct ulnet_call *args)
{
	struct ulnet_client *client = call->client;
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_REMOTE_OFFSET |
			 (args->access & ULNET_BULK_PULL ? ULNET_EXPOSE_GET : 0U) |
			 (args->access & ULNET_BULK_PUSH ? ULNET_EXPOSE_PUT : 0U),
		.peer = client->opts.server,
		.portal = ULNET_REPLY_PORTAL,
		.match_bits = rq_bulk_bits(client->id, call->id),
		.buf = args->bulk,
		.fn = on_bulk,
		.arg = call,
	};
	int rc = ulnet_expose(client->core, &exposure, &call->bulk);

	call->block = rc == 0 && args->bulk.pi != NULL ? args->bulk.pi->block_size : 0;
	return rc;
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

int
ulnet_call_start(struct ulnet_client *client, const struct ulnet_call *args, ulnet_handle_t *handle)
{
	struct ulnet_call copy;
	struct call *call;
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
	call = UL_CONTAINER(client->free.next, struct call, link);
	call->id = ++client->serial << INDEX_BITS | call->id % MAX_CALLS;
	rc = args->access != 0 ? expose_bulk(call, args) : 0;
	if (rc != 0)
		return rc;

	now = ulnet_time_ns(client->core);
	timeout_ms = args->timeout_ms != 0 ? args->timeout_ms : client->opts.timeout_ms;
	call->deadline = now + timeout_ms * UL_MS;
	ulnet_timer_start(call->timer, timeout_ms);
	call->fn = args->fn;
	call->arg = args->arg;
	call->result = (struct ulnet_call_result){
		.size = sizeof(call->result),
		.message = call->reply.message,
	};
	call->request.version = RQ_VERSION;
	call->request.flags = (uint8_t)args->access;
	call->request.client = htole64(client->id);
	call->request.bulk_length = htole32(args->bulk.length);
	ul_copy(call->request.message, args->message, args->length);
	call->length = RQ_REQUEST_HEAD + args->length;
	call->state = CALL_QUEUED;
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
	struct call *call;

	if (client == NULL)
		return -EINVAL;
	call = find_call(client, handle);
	if (call == NULL)
		return -ENOENT;
	abort_call(call, -ECANCELED);
	return 0;
}

static void
free_client(struct ulnet_client *client)
{
	for (uint32_t i = 0; client->calls != NULL && i < client->opts.calls; i++)
		ulnet_timer_destroy(client->calls[i].timer);
	ulnet_timer_destroy(client->retry);
	free(client->calls);
	free(client);
}

static int
allocate_calls(struct ulnet_client *client)
{
	int rc = ulnet_timer_create(client->core, on_retry, client, &client->retry);

	ul_list_init(&client->free);
	ul_list_init(&client->queued);
	client->calls = calloc(client->opts.calls, sizeof(*client->calls));
	if (client->calls == NULL)
		rc = -ENOMEM;
	for (uint32_t i = 0; rc == 0 && i < client->opts.calls; i++) {
		struct call *call = &client->calls[i];

		call->client = client;
		call->id = i;
		ul_list_append(&client->free, &call->link);
		rc = ulnet_timer_create(client->core, on_deadline, call, &call->timer);
	}
	return rc != 0 ? UL_FAIL(rc, "no memory for %u calls: ask for fewer", client->opts.calls)
		       : 0;
}

static int
expose_replies(struct ulnet_client *client)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
		.peer = client->opts.server,
		.portal = ULNET_REPLY_PORTAL,
		.max_size = sizeof(struct rq_reply),
		.fn = on_reply,
		.arg = client,
	};
	int rc;

	/* The id is random, so that replies to an earlier process with this NID do not match. */
	if (getrandom(&client->id, sizeof(client->id), 0) != sizeof(client->id))
		return UL_FAIL(-EIO, "getrandom() failed: allow that system call");
	exposure.match_bits = client->id;
	rc = ulnet_expose(client->core, &exposure, &client->replies);
	return rc != 0 ? UL_FAIL(rc, "cannot take replies on this core: %s", strerror(-rc)) : 0;
}

static int
read_opts(struct ulnet_core *core, const struct ulnet_client_opts *given,
	  struct ulnet_client_opts *opts)
{
	struct ulnet_core_info info = {.size = sizeof(info)};
	char nid[ULNET_NID_STRLEN];
	int rc = ul_sized_read(opts, sizeof(*opts), given,
			       UL_SIZE_THROUGH(struct ulnet_client_opts, gone_arg));

	if (rc != 0)
		return UL_FAIL(rc, "the client's options have the wrong size");
	if (!rq_is_service_portal(opts->portal) || opts->calls > MAX_CALLS)
		return UL_FAIL(-EINVAL, "a client takes a portal from 1 to 62, and up to %u calls",
			       MAX_CALLS);
	ulnet_core_get_info(core, &info);
	rc = ulnet_nid_distance(info.engine, &opts->server);
	if (rc < 0)
		return UL_FAIL(rc, "no net reaches %s: add one",
			       ulnet_nid_format(&opts->server, nid, sizeof(nid)));
	if (opts->calls == 0)
		opts->calls = DEFAULT_CALLS;
	if (opts->timeout_ms == 0)
		opts->timeout_ms = DEFAULT_TIMEOUT_MS;
	return 0;
}

int
ulnet_client_create(struct ulnet_core *core, const struct ulnet_client_opts *opts,
		    struct ulnet_client **created)
{
	struct ulnet_client *client;
	int rc;

	if (core == NULL || created == NULL)
		return UL_FAIL(-EINVAL, "a client needs a core");
	client = calloc(1, sizeof(*client));
	if (client == NULL)
		return UL_FAIL(-ENOMEM, "no memory for a client: free some");
	client->core = core;
	client->window = 1;
	rc = read_opts(core, opts, &client->opts);
	if (rc == 0)
		rc = allocate_calls(client);
	if (rc == 0)
		rc = expose_replies(client);
	if (rc != 0) {
		free_client(client);
		return rc;
	}
	*created = client;
	return 0;
}

int
ulnet_client_destroy(struct ulnet_client *client)
{
	if (client == NULL)
		return -EINVAL;
	if (!client->stopping) {
		client->stopping = true;
		for (uint32_t i = 0; i < client->opts.calls; i++)
			abort_call(&client->calls[i], -ECANCELED);
		ulnet_cancel(client->core, client->replies);
		ulnet_cancel(client->core, client->watch);
	}
	if (client->busy != 0 || client->replies != 0 || client->watch != 0)
		return -EAGAIN;
	free_client(client);
	return 0;
}
