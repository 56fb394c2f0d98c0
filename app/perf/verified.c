/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The loop of --verify. Each operation in flight has a slot with a buffer on either side. A slot
 * starts its next round once the operation has ended here and the server has answered, which it
 * does after checking or refilling its buffer.
 */
#include <errno.h>
#include <stdlib.h>

#include "client_lane.h"

struct client_slot {
	struct client_lane *lane;
	uint32_t index;
	uint64_t round;
	uint64_t began_ns;
	bool filled; /* for this round */
	bool awaits_event, awaits_answer;
};

static uint64_t
key_of(const struct client_slot *slot, enum direction direction)
{
	return pattern_key(slot->lane->id | slot->index, slot->round, direction);
}

static void on_done(const struct ulnet_event *event, void *arg);

static void
start(struct client_slot *slot)
{
	struct client_lane *lane = slot->lane;
	enum test test = lane->work.test;
	const struct buffer *buffer =
		&lane->buffers.at[test == TEST_LAT ? LAT_SOURCE : slot->index];
	struct ulnet_op op = lane->op;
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
	rc = (test == TEST_GET ? ulnet_get : ulnet_put)(lane->core, &op, NULL);
	if (rc == 0) {
		lane->posted++;
		slot->awaits_event = slot->awaits_answer = true;
	} else if (rc == -EAGAIN) {
		lane->owed = true;
	} else {
		client_lane_fail(lane, rc);
	}
}

static void
advance(struct client_slot *slot)
{
	struct client_lane *lane = slot->lane;
	uint64_t now;

	if (slot->awaits_event || slot->awaits_answer)
		return;
	now = app_now_ns();
	histogram_add(&lane->result->latency,
		      (now - slot->began_ns) / (lane->work.test == TEST_LAT ? 2 : 1));
	client_lane_look(lane, now);
	slot->round++;
	slot->filled = false;
	if (!lane->stop)
		start(slot);
}

static void
check(struct client_slot *slot)
{
	if (!pattern_holds(&slot->lane->buffers.at[slot->index], key_of(slot, TO_CLIENT)))
		slot->lane->wrong++;
}

static void
on_done(const struct ulnet_event *event, void *arg)
{
	struct client_slot *slot = arg;

	slot->lane->done++;
	slot->awaits_event = false;
	if (!client_lane_moved(slot->lane, event))
		return;
	if (event->type == ULNET_EVENT_GET_DONE)
		check(slot);
	advance(slot);
}

void
verified_on_ready(struct client_lane *lane, uint64_t slot)
{
	if (lane->slots == NULL || slot >= lane->work.depth || !lane->slots[slot].awaits_answer) {
		client_lane_fail(lane, -EPROTO);
		return;
	}
	if (lane->work.test == TEST_LAT)
		check(&lane->slots[slot]);
	lane->answers++;
	lane->slots[slot].awaits_answer = false;
	advance(&lane->slots[slot]);
}

void
verified_on_pong(const struct ulnet_event *event, void *arg)
{
	if (event->type != ULNET_EVENT_UNLINK && client_lane_moved(arg, event))
		verified_on_ready(arg, LAT_SINK);
}

static void
start_idle_slots(struct client_lane *lane)
{
	lane->owed = false;
	for (uint32_t i = 0; i < lane->work.depth && !lane->owed && !lane->failed; i++)
		if (!lane->slots[i].awaits_event && !lane->slots[i].awaits_answer)
			start(&lane->slots[i]);
}

void
verified_run(struct client_lane *lane)
{
	lane->slots = calloc(lane->work.depth, sizeof(*lane->slots));
	if (lane->slots == NULL) {
		client_lane_fail(lane, -ENOMEM);
		return;
	}
	for (uint32_t i = 0; i < lane->work.depth; i++)
		lane->slots[i] = (struct client_slot){.lane = lane, .index = i};
	lane->owed = true;
	while (!lane->failed) {
		if (lane->owed && (!lane->stop || lane->posted == 0))
			start_idle_slots(lane);
		if (lane->stop && lane->posted > 0 && lane->done == lane->posted &&
		    lane->answers == lane->posted)
			return;
		client_lane_poll(lane);
	}
}
