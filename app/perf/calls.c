/* SPDX-License-Identifier: BSD-3-Clause */
/* The client's side of the tests `request` and `volume`. */
#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <ulnet/request.h>
#include <ulnet/volume.h>

#include "slots.h"

static void
on_reply(const struct ulnet_call_result *result, void *arg)
{
	struct slot *slot = arg;
	int status = result->status;

	if (status == STATUS_WRONG && result->replied) {
		slot->flow->wrong++;
		status = 0;
	} else if (status == 0 && slot->reads && result->pushed != slot->flow->work.size) {
		status = -EMSGSIZE;
	}
	slot_ended(slot, status);
}

static int
start_call(struct slot *slot)
{
	const struct workload *work = &slot->flow->work;
	struct call_message message = {
		.key = htole64(work->verify ? slot_key(slot) : 0),
		.flags = htole64(flags_of(work)),
	};
	struct ulnet_call call = {
		.size = sizeof(call),
		.message = &message,
		.length = sizeof(message),
		.fn = on_reply,
		.arg = slot,
	};

	if (work->size != 0) {
		call.access = slot->reads ? ULNET_BULK_PUSH : ULNET_BULK_PULL;
		call.bulk = slot->buffer->buf;
	}
	return ulnet_call_start(slot->flow->client, &call, NULL);
}

/* The slots that share the volume. Under --verify each has every so many blocks to itself. */
static uint64_t
sharers_of(const struct client_flow *flow)
{
	const struct workload *work = &flow->work;

	if (!work->verify)
		return 1;
	return (uint64_t)work->depth * (work->volume != NULL ? flow->shared->flow_count : 1);
}

static void
on_io(int status, void *slot)
{
	slot_ended(slot, status);
}

static int
start_io(struct slot *slot)
{
	struct client_flow *flow = slot->flow;
	const struct ulnet_buf *buf = &slot->buffer->buf;
	uint64_t sharers = sharers_of(flow), places = flow->volume_blocks / sharers;
	uint64_t own = ((uint64_t)FLOW_OF(flow->id) * flow->work.depth + slot->index) % sharers;
	struct ulnet_volume_io io = {
		.size = sizeof(io),
		.op = slot->reads ? ULNET_VOLUME_READ : ULNET_VOLUME_WRITE,
		.length = buf->length,
		.addr = buf->addr,
		.iov = buf->iov,
		.iov_count = buf->iov_count,
		.fn = on_io,
		.arg = slot,
	};

	if (!(flow->work.verify && slot->reads))
		slot->offset = (slots_random(flow, places) * sharers + own) * io.length;
	io.offset = slot->offset;
	return ulnet_volume_submit(flow->volume, &io, NULL);
}

int
calls_start(struct slot *slot)
{
	return slot->flow->work.test == TEST_REQUEST ? start_call(slot) : start_io(slot);
}

static void
on_volume_open(int status, void *arg)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};
	struct client_flow *flow = arg;
	const struct workload *work = &flow->work;
	uint64_t span;

	if (status == 0)
		status = ulnet_volume_get_info(flow->volume, &info);
	span = work->working_set != 0 ? MIN(work->working_set, info.capacity) : info.capacity;
	if (status != 0)
		client_flow_give_up(flow,
				    "cannot open the volume at %s (%s): check that its target runs "
				    "on that port, and serves that name to this host",
				    SERVER(flow), strerror(-status));
	else if (work->size > info.max_transfer)
		client_flow_give_up(flow,
				    "an I/O of this volume has at most %u bytes: lower --size",
				    info.max_transfer);
	else if (span / work->size < sharers_of(flow))
		client_flow_give_up(flow,
				    "%" PRIu64 " bytes of the volume are too few: lower --size or "
				    "--depth",
				    span);
	else if (info.flags & ULNET_VOLUME_READ_ONLY && work->reads != 100)
		client_flow_give_up(flow, "the volume is read-only: give --reads 100");
	else
		flow->volume_blocks = span / work->size;
}

static int
open_volume(struct client_flow *flow)
{
	char name[VOLUME_NAME_SIZE];
	struct ulnet_volume_opts opts = {
		.size = sizeof(opts),
		.depth = flow->work.depth,
		.target = flow->shared->server,
		.name = flow->work.volume != NULL ? flow->work.volume : volume_name(flow->id, name),
		.fn = on_volume_open,
		.arg = flow,
	};
	int rc = ulnet_volume_open(flow->core, &opts, &flow->volume);

	flow->progress_ns = app_now_ns();
	while (rc == 0 && flow->volume_blocks == 0 && !flow->failed)
		client_flow_poll(flow);
	return rc;
}

void
calls_open(struct client_flow *flow)
{
	struct ulnet_client_opts opts = {
		.size = sizeof(opts),
		.portal = PORTAL_SERVICE,
		.server = flow->shared->server,
		.calls = flow->work.depth,
	};
	int rc = flow->work.test == TEST_VOLUME
			 ? open_volume(flow)
			 : ulnet_client_create(flow->core, &opts, &flow->client);

	if (rc != 0)
		client_flow_give_up(flow, "%s", ulnet_last_error());
}

void
calls_close(struct client_flow *flow)
{
	while (flow->client != NULL && ulnet_client_destroy(flow->client) == -EAGAIN)
		ulnet_poll(flow->core);
	while (flow->volume != NULL && ulnet_volume_close(flow->volume) == -EAGAIN)
		ulnet_poll(flow->core);
}
