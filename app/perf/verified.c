/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The loop of --verify. Each operation in flight has a slot with a buffer on either side. A slot
 * starts its next round once the operation has ended here and the server has answered, which the
 * server does after checking or refilling its own buffer.
 */
#include <errno.h>
#include <stdlib.h>

#include "client_flow.h"

struct client_slot {
	struct client_flow *flow;
	uint32_t index;
	uint64_t round;
	uint64_t began_ns;
	bool filled; /* for this round */
	bool awaits_event, awaits_answer;
};

static uint64_t
key_of(const struct client_slot *slot, enum direction direction)
{
	return pattern_key(slot->flow->id | slot->index, slot->round, direction);
}

static void on_done(const struct ulnet_event *event, void *arg);

static void
start(struct client_slot *slot)
{
	struct client_flow *flow = slot->flow;
	enum test test = flow->work.test;
	const struct buffer *buffer =
		&flow->buffers.at[test == TEST_LAT ? LAT_SOURCE : slot->index];
	struct ulnet_op op = flow->op;
	int rc;

	if (test != TEST_GET && !slot->filled)
		pattern_fill(buffer, key_of(slot, TO_SERVER));
	slot->filled = true;
	op.match_bits |= slot->index;
	op.buf = buffer->buf;
	op.fn = on_done;
	op.arg = slot;
	if (test == TEST_PUT && (slot->round + slot->index) % 2 == 1)
		op.flags |= ULNET_PUT_ACK; /* verify PUTs both with and without an ACK */
	slot->began_ns = app_now_ns();
	rc = (test == TEST_GET ? ulnet_get : ulnet_put)(flow->core, &op, NULL);
	if (rc == 0) {
		flow->posted++;
		slot->awaits_event = slot->awaits_answer = true;
	} else if (rc == -EAGAIN) {
		flow->retry = true;
	} else {
		client_flow_fail(flow, rc);
	}
}

static void
advance(struct client_slot *slot)
{
	struct client_flow *flow = slot->flow;
	uint64_t now;

	if (slot->awaits_event || slot->awaits_answer)
		return;
	now = app_now_ns();
	histogram_add(&flow->result->latency,
		      (now - slot->began_ns) / (flow->work.test == TEST_LAT ? 2 : 1));
	client_flow_check(flow, now);
	slot->round++;
	slot->filled = false;
	if (!flow->stop)
		start(slot);
}

static void
check(struct client_slot *slot)
{
	if (!pattern_holds(&slot->flow->buffers.at[slot->index], key_of(slot, TO_CLIENT)))
		slot->flow->wrong++;
}

static void
on_done(const struct ulnet_event *event, void *arg)
{
	struct client_slot *slot = arg;

	slot->flow->done++;
	slot->awaits_event = false;
	if (!client_flow_moved(slot->flow, event))
		return;
	if (event->type == ULNET_EVENT_GET_DONE)
		check(slot);
	advance(slot);
}

void
verified_on_ready(struct client_flow *flow, uint64_t slot)
{
	if (flow->slots == NULL || slot >= flow->work.depth || !flow->slots[slot].awaits_answer) {
		client_flow_fail(flow, -EPROTO);
		return;
	}
	if (flow->work.test == TEST_LAT)
		check(&flow->slots[slot]);
	flow->answers++;
	flow->slots[slot].awaits_answer = false;
	advance(&flow->slots[slot]);
}

void
verified_on_pong(const struct ulnet_event *event, void *arg)
{
	if (event->type != ULNET_EVENT_UNLINK && client_flow_moved(arg, event))
		verified_on_ready(arg, LAT_SINK);
}

static void
start_idle_slots(struct client_flow *flow)
{
	flow->retry = false;
	for (uint32_t i = 0; i < flow->work.depth && !flow->retry && !flow->failed; i++)
		if (!flow->slots[i].awaits_event && !flow->slots[i].awaits_answer)
			start(&flow->slots[i]);
}

void
verified_run(struct client_flow *flow)
{
	flow->slots = calloc(flow->work.depth, sizeof(*flow->slots));
	if (flow->slots == NULL) {
		client_flow_fail(flow, -ENOMEM);
		return;
	}
	for (uint32_t i = 0; i < flow->work.depth; i++)
		flow->slots[i] = (struct client_slot){.flow = flow, .index = i};
	flow->retry = true;
	while (!flow->failed) {
		if (flow->retry && (!flow->stop || flow->posted == 0))
			start_idle_slots(flow);
		if (flow->stop && flow->posted > 0 && flow->done == flow->posted &&
		    flow->answers == flow->posted)
			return;
		client_flow_poll(flow);
	}
}
