/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Refuses the requests that are parked on a portal when its last service stops. The portal is then
 * no longer lazy, so LNet matches each parked request once more and drops it if no entry matches.
 * This file exposes an entry without a threshold to take those requests. They need no slots, as
 * each gets the reply -ESHUTDOWN.
 */
#include "lnet/portal.h"
#include "request/service.h"

static void
on_refused(const struct ulnet_event *event, void *arg)
{
	struct ulnet_service *service = arg;

	(void)event;
	service->busy--;
}

static void
on_parked(const struct ulnet_event *event, void *arg)
{
	struct ulnet_service *service = arg;
	struct ulnet_op op;
	uint64_t client;

	if (event->type == ULNET_EVENT_UNLINK) {
		service->parked_entry = 0;
		service->busy--;
		return;
	}
	if (!rq_is_answerable(event))
		return;
	memcpy(&client, (const char *)event->data + offsetof(struct rq_request, client),
	       sizeof(client));
	op = rq_reply_head_op(&event->peer, event->peer_core, le64toh(client),
			      &service->shutdown_reply, on_refused, service);
	op.header_data = event->header_data;
	/* If the reply cannot be sent, the call ends at its deadline. */
	if (ulnet_put(service->core, &op, NULL) == 0)
		service->busy++;
}

void
rq_refuse_parked(struct ulnet_service *service)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
		.portal = service->opts.portal,
		.match_bits = RQ_BITS_REQUEST,
		.max_size = sizeof(struct rq_request),
		.fn = on_parked,
		.arg = service,
	};

	if (!ul_portal_has_waiting(service->engine, service->opts.portal))
		return;
	service->shutdown_reply =
		rq_reply_head_swap((struct rq_reply_head){.error = ESHUTDOWN, .window = 1});
	if (ulnet_expose(service->core, &exposure, &service->parked_entry) == 0)
		service->busy++;
}
