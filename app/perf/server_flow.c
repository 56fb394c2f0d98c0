/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's end of a flow, which counts, checks and answers one client core's operations. */
#include "server_flow.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/program.h"
#include "cpus.h"
#include "protocol.h"

#define MEMORY_LIMIT (UINT64_C(4) << 30) /* for all flows together */
#define BUFFER_OVERHEAD 16384            /* guards, the list of pieces, rounding */

struct server_slot {
	struct server_flow *flow;
	ulnet_handle_t handle;
	uint32_t index;
	uint64_t round;
	bool answer_unsent, answering;
};

static _Atomic uint64_t memory_in_use;

static void
close_flow(struct server_flow *flow)
{
	if (flow->state == FLOW_OPEN)
		flow->state = FLOW_CLOSED;
	*flow->has_work = true;
}

static void
on_sent(const struct ulnet_event *event, void *arg)
{
	struct server_flow *flow = arg;

	flow->pending--;
	if (UNLIKELY(event->status != 0 || flow->state != FLOW_OPEN))
		close_flow(flow);
}

/* Start the operation. Returns false on -EAGAIN, when the caller must try again later. */
static bool
post(struct server_flow *flow, const struct ulnet_op *op)
{
	bool gets = op == &flow->own_op && flow->work.test == TEST_GET;
	int rc = (gets ? ulnet_get : ulnet_put)(flow->core, op, NULL);

	if (LIKELY(rc == 0))
		flow->pending++;
	else if (rc == -EAGAIN)
		*flow->has_work = true;
	else
		close_flow(flow);
	return rc != -EAGAIN;
}

static void
send_ctrl(struct server_flow *flow, uint64_t ctrl_msg)
{
	struct ulnet_op op = ctrl_op(&flow->peer, flow->id, on_sent, flow);

	op.header_data = ctrl_msg;
	flow->ctrl_unsent = post(flow, &op) ? 0 : ctrl_msg;
}

static void
fail(struct server_flow *flow, int rc)
{
	if (flow->state != FLOW_OPEN)
		return;
	send_ctrl(flow, CTRL_MSG(CTRL_FAILED, (uint32_t)-rc));
	close_flow(flow);
}

static void
answer_sync(struct server_flow *flow)
{
	flow->sync_at = UINT64_MAX;
	send_ctrl(flow, CTRL_MSG(CTRL_SYNCED, flow->work.bidir ? flow->posted : flow->wrong));
}

/* Whether an event of an exposed buffer is an operation that moved all its bytes. */
static inline bool
arrived(struct server_flow *flow, const struct ulnet_event *event)
{
	if (UNLIKELY(event->type == ULNET_EVENT_UNLINK)) {
		flow->pending--;
		close_flow(flow);
		return false;
	}
	if (UNLIKELY(event->status != 0 || event->length != flow->wire_size)) {
		fail(flow, event->status != 0 ? event->status : -EMSGSIZE);
		return false;
	}
	return true;
}

static inline void
count(struct server_flow *flow)
{
	if (UNLIKELY(++flow->received == flow->sync_at))
		answer_sync(flow);
}

static void
on_stream(const struct ulnet_event *event, void *arg)
{
	if (arrived(arg, event))
		count(arg);
}

static void
on_ping(const struct ulnet_event *event, void *arg)
{
	struct server_flow *flow = arg;

	if (!arrived(flow, event))
		return;
	if (UNLIKELY(!post(flow, &flow->own_op)))
		flow->pongs_unsent++;
	count(flow);
}

/* Keep the server's stream of --bidir at its depth. */
static void
stream(struct server_flow *flow)
{
	while (flow->streaming && flow->state == FLOW_OPEN &&
	       flow->posted - flow->done < flow->work.depth && post(flow, &flow->own_op))
		flow->posted++;
}

static void
on_streamed(const struct ulnet_event *event, void *arg)
{
	struct server_flow *flow = arg;

	flow->done++;
	if (arrived(flow, event))
		stream(flow);
	on_sent(event, flow);
}

static void on_answered(const struct ulnet_event *event, void *arg);

/* The client does not reuse a slot until it has this answer: a pong, or CTRL_SLOT_READY. */
static void
answer_slot(struct server_slot *slot)
{
	struct server_flow *flow = slot->flow;
	struct ulnet_op op = ctrl_op(&flow->peer, flow->id, on_answered, slot);

	if (!slot->answer_unsent || slot->answering || flow->state != FLOW_OPEN)
		return;
	op.header_data = CTRL_MSG(CTRL_SLOT_READY, slot->index);
	if (flow->work.test == TEST_LAT) {
		pattern_fill(&flow->buffers.at[BUFFER_OWN],
			     pattern_key(flow->id, slot->round - 1, TO_CLIENT));
		op.portal = PORTAL_DATA;
		op.buf = flow->own_op.buf;
	}
	slot->answering = post(flow, &op);
	slot->answer_unsent = !slot->answering;
}

static void
on_answered(const struct ulnet_event *event, void *arg)
{
	struct server_slot *slot = arg;

	on_sent(event, slot->flow);
	slot->answering = false;
	answer_slot(slot);
}

static void
on_verified(const struct ulnet_event *event, void *arg)
{
	struct server_slot *slot = arg;
	struct server_flow *flow = slot->flow;
	const struct buffer *buffer = &flow->buffers.at[slot->index];
	uint64_t bits = flow->id | slot->index;

	if (!arrived(flow, event))
		return;
	if (flow->work.test == TEST_GET)
		pattern_fill(buffer, pattern_key(bits, slot->round + 1, TO_CLIENT));
	else if (!pattern_holds(buffer, pattern_key(bits, slot->round, TO_SERVER)))
		flow->wrong++;
	slot->round++;
	slot->answer_unsent = true;
	answer_slot(slot);
	count(flow);
}

static void
on_ctrl(const struct ulnet_event *event, void *arg)
{
	struct server_flow *flow = arg;

	if (event->type == ULNET_EVENT_UNLINK)
		flow->pending--;
	switch (event->status == 0 ? CTRL_KIND(event->header_data) : CTRL_CLOSE) {
	case CTRL_STREAM:
		/* The client waits for this answer, so that its CTRL_SYNC cannot overtake. */
		send_ctrl(flow, CTRL_MSG(CTRL_OPENED, 0));
		flow->streaming = flow->work.bidir;
		stream(flow);
		break;
	case CTRL_SYNC:
		flow->streaming = false;
		flow->sync_at = CTRL_VALUE(event->header_data);
		if (flow->received >= flow->sync_at)
			answer_sync(flow);
		break;
	case CTRL_ASK_CPU:
		send_ctrl(flow, CTRL_MSG(CTRL_CPU, cpu_time_ns() / 1000));
		break;
	default:
		close_flow(flow);
	}
}

static void
on_client_lost(const struct ulnet_event *event, void *arg)
{
	struct server_flow *flow = arg;

	(void)event;
	flow->pending--;
	close_flow(flow);
}

static int
watch_client(struct server_flow *flow)
{
	struct ulnet_op op = ctrl_op(&flow->peer, 0, on_client_lost, flow);
	uint64_t deadline = app_now_ns() + APP_SECOND;
	int rc;

	while ((rc = ulnet_watch(flow->core, &op, &flow->watch)) == -EAGAIN &&
	       app_now_ns() < deadline)
		ulnet_poll(flow->core);
	flow->pending += rc == 0;
	return rc;
}

static int
expose(struct server_flow *flow, const struct ulnet_exposure *exposure, ulnet_handle_t *handle)
{
	int rc = expose_waiting(flow->core, exposure, handle);

	flow->pending += rc == 0;
	return rc;
}

static int
expose_slot(struct server_flow *flow, uint32_t index)
{
	bool is_source = flow->work.test == TEST_GET;
	struct server_slot *slot = &flow->slots[index];
	const struct buffer *buffer = &flow->buffers.at[index];
	struct ulnet_exposure exposure = data_exposure(
		&flow->peer, flow->id | index, is_source ? ULNET_EXPOSE_GET : ULNET_EXPOSE_PUT,
		&buffer->buf, flow->work.test == TEST_LAT ? on_ping : on_stream, flow);

	*slot = (struct server_slot){.flow = flow, .index = index};
	if (flow->work.verify) {
		exposure.fn = on_verified;
		exposure.arg = slot;
	}
	pattern_fill(buffer, pattern_key(flow->id | index, is_source ? 0 : ROUND_NONE, TO_CLIENT));
	return expose(flow, &exposure, &slot->handle);
}

static int
expose_buffers(struct server_flow *flow)
{
	const struct workload *work = &flow->work;
	int rc;

	flow->slots = calloc(slot_count(work), sizeof(*flow->slots));
	if (flow->slots == NULL)
		return -ENOMEM;
	rc = buffers_create(&flow->buffers, flow->core, work);
	if (rc == 0 && is_mutual(work))
		flow->own_op =
			data_op(&flow->peer, flow->id, work, &flow->buffers.at[BUFFER_OWN].buf,
				work->bidir ? on_streamed : on_sent, flow);
	for (uint32_t i = 0; rc == 0 && i < slot_count(work); i++)
		rc = expose_slot(flow, i);
	return rc;
}

static int
set_up(struct server_flow *flow)
{
	struct ulnet_exposure ctrl_entry = ctrl_exposure(&flow->peer, flow->id, on_ctrl, flow);
	const struct workload *work = &flow->work;
	uint64_t buffers = is_served(work) ? 0 : buffer_count(work);
	int rc;

	flow->charged =
		buffers * (work->size + BUFFER_OVERHEAD) + work->working_set + BUFFER_OVERHEAD;
	if (atomic_fetch_add(&memory_in_use, flow->charged) + flow->charged > MEMORY_LIMIT)
		return -ENOMEM;
	rc = is_served(work) ? services_start(flow->services, work->test) : expose_buffers(flow);
	if (rc == 0 && work->test == TEST_VOLUME) {
		rc = services_add_volume(flow->services, flow->id, work);
		flow->has_volume = rc == 0;
	}
	if (rc == 0)
		rc = expose(flow, &ctrl_entry, &flow->ctrl_entry);
	return rc != 0 ? rc : watch_client(flow);
}

void
server_flow_open(struct server_flow *flow)
{
	int rc;

	flow->state = FLOW_OPEN;
	flow->sync_at = UINT64_MAX;
	flow->wire_size = wire_size(&flow->work);
	rc = set_up(flow);
	if (rc != 0)
		fail(flow, rc);
	else
		send_ctrl(flow, CTRL_MSG(CTRL_OPENED, 0));
}

bool
server_flow_maintain(struct server_flow *flow)
{
	uint32_t slots = flow->slots != NULL ? slot_count(&flow->work) : 0;

	if (flow->state == FLOW_OPEN) {
		if (flow->ctrl_unsent != 0)
			send_ctrl(flow, flow->ctrl_unsent);
		while (flow->pongs_unsent > 0 && post(flow, &flow->own_op))
			flow->pongs_unsent--;
		stream(flow);
		for (uint32_t i = 0; i < slots; i++)
			answer_slot(&flow->slots[i]);
	}
	if (flow->state == FLOW_CLOSED) {
		for (uint32_t i = 0; i < slots; i++)
			if (flow->slots[i].handle != 0)
				ulnet_cancel(flow->core, flow->slots[i].handle);
		if (flow->ctrl_entry != 0)
			ulnet_cancel(flow->core, flow->ctrl_entry);
		if (flow->watch != 0)
			ulnet_cancel(flow->core, flow->watch);
		flow->state = FLOW_LEAVING;
	}
	return flow->state == FLOW_LEAVING && flow->pending == 0;
}

void
server_flow_destroy(struct server_flow *flow)
{
	if (flow->has_volume)
		services_remove_volume(flow->services, flow->id);
	buffers_destroy(&flow->buffers);
	memory_in_use -= flow->charged;
	free(flow->slots);
	free(flow);
}
