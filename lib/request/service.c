/* SPDX-License-Identifier: BSD-3-Clause */
/* The serving side: taking requests into slots, and posting free slots again. */
#include "request/service.h"
#include "request/held.h"

#include <stdlib.h>

#include "lnet/portal.h"
#include "util/log.h"
#include "util/sized.h"

#define DEFAULT_REQUESTS 4096
#define DEFAULT_WINDOW 128
#define DEFAULT_MAX_TIMEOUT_MS 120000
#define MAX_REQUESTS 65536
#define MAX_CONTEXT 65536
#define STOP_TIMER_MS 100
#define RETRY_PATIENCE 64

static void on_request(const struct ulnet_event *event, void *arg);

static ulnet_handle_t *
find_entry(struct ulnet_service *service, ulnet_handle_t handle)
{
	for (unsigned i = 0; i < RQ_ENTRIES; i++)
		if (service->entries[i] == handle)
			return &service->entries[i];
	return NULL;
}

/*
 * Expose an entry whose threshold is the number of unposted slots, so that every request that
 * matches has a slot. Requests beyond the clients' windows are parked on the lazy portal.
 */
static int
post(struct ulnet_service *service)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND | ULNET_EXPOSE_AUTO_UNLINK,
		.portal = service->opts.portal,
		.match_bits = RQ_BITS_REQUEST,
		.threshold = service->unposted,
		.max_size = sizeof(struct rq_request),
		.fn = on_request,
		.arg = service,
	};
	ulnet_handle_t *handle = find_entry(service, 0);
	int rc = handle != NULL ? ulnet_expose(service->core, &exposure, handle) : -EAGAIN;

	if (rc != 0)
		return rc;
	service->posted += service->unposted;
	service->unposted = 0;
	service->busy++;
	return 0;
}

void
rq_resume_later(struct ulnet_service *service)
{
	ulnet_timer_start(service->retry, ul_list_empty(&service->ended) ? 1 : 0);
}

/* Post free slots in batches: only when at least half of the free slots are unposted. */
static void
repost(struct ulnet_service *service)
{
	if (service->unposted != 0 && service->unposted >= service->posted && !service->stopping &&
	    post(service) != 0)
		rq_resume_later(service);
}

void
rq_slot_free(struct rq_slot *slot)
{
	struct ulnet_service *service = slot->service;

	if (slot->share != NULL)
		rq_window_leave(&service->windows, slot->share);
	slot->state = RQ_FREE;
	rq_slots_put(&service->slots, slot);
	service->busy--;
	service->unposted++;
	repost(service);
}

static void
on_retry(void *arg)
{
	struct ulnet_service *service = arg;

	service->busy++;
	rq_resume(service, RETRY_PATIENCE);
	repost(service);
	service->busy--;
}

static int
check_header(const struct rq_request *in, uint32_t length)
{
	uint32_t inline_length;

	if (in->version != RQ_VERSION)
		return -EPROTONOSUPPORT;
	if (length < RQ_REQUEST_HEAD || (in->flags & ~RQ_REQUEST_FLAGS) != 0 || in->reserved != 0)
		return -EPROTO;
	length -= RQ_REQUEST_HEAD;
	inline_length = le32toh(in->inline_length);
	return inline_length <= length && length - inline_length <= ULNET_MAX_MESSAGE ? 0 : -EPROTO;
}

static void
serve(struct rq_slot *slot, const char *lent, uint32_t length, uint64_t now)
{
	struct ulnet_service *service = slot->service;
	struct ulnet_request *request = &slot->request;
	uint32_t inline_length = le32toh(slot->in.inline_length);

	request->length = length - RQ_REQUEST_HEAD - inline_length;
	ul_copy(slot->in.body, lent + RQ_REQUEST_HEAD, request->length);
	slot->inline_data = lent + length - inline_length;
	request->access = slot->in.flags & RQ_ACCESS;
	request->bulk_length = le32toh(slot->in.bulk_length);
	if (slot->in.flags & RQ_WANTS_WINDOW)
		rq_announce_window(slot);
	slot->in_time = !ul_lnet_was_deferred(service->core);
	service->serving_at = now;
	service->opts.fn(request, service->opts.arg);
	slot->in_time = false;
	/* A pull of inline data has ended already. */
	if (!ul_list_empty(&service->ended))
		rq_resume(service, 1);
	service->serving_at = 0;
	if (inline_length != 0 && slot->state == RQ_HELD && (request->access & ULNET_BULK_PULL))
		slot->inline_data =
			memcpy(slot->in.body + request->length, slot->inline_data, inline_length);
}

uint64_t
rq_request_now(struct ulnet_request *request)
{
	return rq_now(rq_slot_of(request)->service);
}

void
rq_request_end_pulls(struct ulnet_request *request)
{
	request->access &= ~(uint32_t)ULNET_BULK_PULL;
}

/* Returns false, without using a slot, if the request's timeout passed while it was parked. */
static bool
take_request(struct ulnet_service *service, const struct ulnet_event *event)
{
	struct rq_slot *slot = rq_slots_get(service);
	struct ulnet_request *request = &slot->request;
	uint64_t now = ulnet_time_ns(service->core);
	uint64_t waited_ns = ul_lnet_waited_ns(service->core), timeout_ns;
	int rc;

	/* Copy before checking: a peer on shm can still change a lent message. */
	memcpy(&slot->in, event->data, UL_MIN(event->length, RQ_REQUEST_HEAD));
	timeout_ns = le32toh(slot->in.timeout_ms) * UL_MS;
	if (UL_UNLIKELY(waited_ns > timeout_ns)) {
		rq_slots_put(&service->slots, slot);
		return false;
	}
	service->busy++;
	slot->state = RQ_HELD;
	slot->call = event->header_data;
	slot->peer_core = event->peer_core;
	slot->reply = (struct rq_reply_head){0};
	request->client = le64toh(slot->in.client);
	request->peer = event->peer;
	request->deadline_ns =
		now + UL_MIN(timeout_ns - waited_ns, service->opts.max_timeout_ms * UL_MS);
	slot->share = rq_window_enter(&service->windows, request->client, now);
	rc = service->stopping ? -ESHUTDOWN : check_header(&slot->in, event->length);
	if (UL_UNLIKELY(slot->share == NULL))
		ulnet_request_defer(request);
	else if (UL_UNLIKELY(rc != 0))
		ulnet_request_reply(
			request,
			&(struct ulnet_reply){.size = sizeof(struct ulnet_reply), .status = rc});
	else
		serve(slot, event->data, event->length, now);
	return true;
}

static void
on_request(const struct ulnet_event *event, void *arg)
{
	struct ulnet_service *service = arg;

	if (event->type == ULNET_EVENT_UNLINK) {
		*find_entry(service, event->handle) = 0;
		service->busy--;
		return;
	}
	service->posted--;
	if (!rq_is_answerable(event) || !take_request(service, event))
		service->unposted++;
	repost(service);
}

/*
 * The sentinel is an entry that lasts as long as the service. ulnet_service_destroy() unlinks it
 * last, so an earlier unlink tells the service that its core is being detached.
 */
static void
on_sentinel(const struct ulnet_event *event, void *arg)
{
	struct ulnet_service *service = arg;

	if (event->type != ULNET_EVENT_UNLINK)
		return;
	service->sentinel = 0;
	if (!service->stopping)
		ul_portal_release(service->engine, service->opts.portal);
	service->stopping = true;
	service->core_gone = true;
	rq_resume(service, 1);
	service->busy--;
}

static void
on_stop_timer(void *arg)
{
	struct ulnet_service *service = arg;

	UL_LIST_FOREACH(node, &service->slots.taken)
		rq_cancel(UL_CONTAINER(node, struct rq_slot, link));
	ulnet_cancel(service->core, service->parked_entry);
	ulnet_timer_start(service->stop_timer, STOP_TIMER_MS);
}

static void
free_service(struct ulnet_service *service)
{
	ulnet_timer_destroy(service->retry);
	ulnet_timer_destroy(service->stop_timer);
	rq_windows_fini(&service->windows);
	rq_slots_fini(&service->slots);
	free(service);
}

static int
allocate_slots(struct ulnet_service *service)
{
	const struct ulnet_service_opts *opts = &service->opts;

	if (rq_slots_init(service) != 0 ||
	    rq_windows_init(&service->windows, opts->requests, opts->window) != 0 ||
	    ulnet_timer_create(service->core, on_retry, service, &service->retry) != 0 ||
	    ulnet_timer_create(service->core, on_stop_timer, service, &service->stop_timer) != 0)
		return UL_FAIL(-ENOMEM, "no memory for %u requests: ask for fewer", opts->requests);
	ul_list_init(&service->unsent);
	ul_list_init(&service->ended);
	service->unposted = opts->requests;
	return 0;
}

static int
listen_on_portal(struct ulnet_service *service)
{
	struct ulnet_core_info info = {.size = sizeof(info)};
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
		.portal = service->opts.portal,
		.match_bits = RQ_BITS_SENTINEL,
		.fn = on_sentinel,
		.arg = service,
	};
	int rc = ulnet_expose(service->core, &exposure, &service->sentinel);

	if (rc != 0)
		return UL_FAIL(rc, "cannot serve portal %u on this core: %s", service->opts.portal,
			       strerror(-rc));
	ulnet_core_get_info(service->core, &info);
	service->engine = info.engine;
	ul_portal_hold(service->engine, service->opts.portal);
	service->busy++;
	repost(service);
	return 0;
}

static int
read_opts(const struct ulnet_service_opts *given, struct ulnet_service_opts *opts)
{
	int rc = ul_sized_read(opts, sizeof(*opts), given,
			       UL_SIZE_THROUGH(struct ulnet_service_opts, arg));

	if (rc != 0)
		return UL_FAIL(rc, "the service's options have the wrong size");
	if (!rq_is_service_portal(opts->portal) || opts->fn == NULL)
		return UL_FAIL(-EINVAL, "a service needs a callback, and a portal from 1 to 62");
	if (opts->requests > MAX_REQUESTS || opts->context_size > MAX_CONTEXT)
		return UL_FAIL(-EINVAL,
			       "a service holds up to %u requests, with %u bytes of context",
			       MAX_REQUESTS, MAX_CONTEXT);
	if (opts->requests == 0)
		opts->requests = DEFAULT_REQUESTS;
	opts->window = opts->window != 0 ? UL_MIN(opts->window, RQ_MAX_WINDOW) : DEFAULT_WINDOW;
	if (opts->max_timeout_ms == 0)
		opts->max_timeout_ms = DEFAULT_MAX_TIMEOUT_MS;
	return 0;
}

int
ulnet_service_create(struct ulnet_core *core, const struct ulnet_service_opts *opts,
		     struct ulnet_service **created)
{
	struct ulnet_service *service;
	int rc;

	if (core == NULL || created == NULL)
		return UL_FAIL(-EINVAL, "a service needs a core");
	service = calloc(1, sizeof(*service));
	if (service == NULL)
		return UL_FAIL(-ENOMEM, "no memory for a service: free some");
	service->core = core;
	rc = read_opts(opts, &service->opts);
	if (rc == 0)
		rc = allocate_slots(service);
	if (rc == 0)
		rc = listen_on_portal(service);
	if (rc != 0) {
		free_service(service);
		return rc;
	}
	*created = service;
	return 0;
}

static void
begin_stop(struct ulnet_service *service)
{
	service->stopping = true;
	for (unsigned i = 0; i < RQ_ENTRIES; i++)
		ulnet_cancel(service->core, service->entries[i]);
	if (ul_portal_release(service->engine, service->opts.portal))
		rq_refuse_parked(service);
	UL_LIST_FOREACH(node, &service->slots.taken)
		if (UL_CONTAINER(node, struct rq_slot, link)->state == RQ_HELD)
			rq_cancel(UL_CONTAINER(node, struct rq_slot, link));
	ulnet_timer_start(service->stop_timer, STOP_TIMER_MS);
}

int
ulnet_service_destroy(struct ulnet_service *service)
{
	if (service == NULL)
		return -EINVAL;
	if (!service->stopping)
		begin_stop(service);
	if (service->parked_entry != 0 &&
	    !ul_portal_has_waiting(service->engine, service->opts.portal))
		ulnet_cancel(service->core, service->parked_entry);
	if (service->busy == 1 && service->sentinel != 0)
		ulnet_cancel(service->core, service->sentinel);
	if (service->busy != 0 || service->slots.releasing)
		return -EAGAIN;
	free_service(service);
	return 0;
}
