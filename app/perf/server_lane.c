/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's end of a flow, which counts, checks and answers one client core's operations. */
#include "server_lane.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "protocol.h"

#define MEMORY_LIMIT (UINT64_C(4) << 30) /* for all flows together */
#define BUFFER_OVERHEAD 16384            /* guards, the list of pieces, rounding */

struct server_slot {
	struct server_lane *lane;
	ulnet_handle_t handle;
	uint32_t index;
	uint64_t round;
	bool answer_owed, answering;
};

static _Atomic uint64_t memory_in_use;

static void
close_lane(struct server_lane *lane)
{
	if (lane->state == LANE_OPEN)
		lane->state = LANE_CLOSED;
	*lane->attention = true;
}

static void
on_sent(const struct ulnet_event *event, void *arg)
{
	struct server_lane *lane = arg;

	lane->pending--;
	if (UNLIKELY(event->status != 0))
		close_lane(lane);
}

/* Start the PUT. Returns false on -EAGAIN, when the caller must try again later. */
static bool
post(struct server_lane *lane, const struct ulnet_op *op)
{
	int rc = ulnet_put(lane->core, op, NULL);

	if (LIKELY(rc == 0))
		lane->pending++;
	else if (rc == -EAGAIN)
		*lane->attention = true;
	else
		close_lane(lane);
	return rc != -EAGAIN;
}

static void
send_signal(struct server_lane *lane, uint64_t signal)
{
	struct ulnet_op op = signal_op(&lane->peer, lane->id, on_sent, lane);

	op.header_data = signal;
	lane->signal_owed = post(lane, &op) ? 0 : signal;
}

static void
fail(struct server_lane *lane, int rc)
{
	if (lane->state != LANE_OPEN)
		return;
	send_signal(lane, SIGNAL(SIGNAL_FAILED, (uint32_t)-rc));
	close_lane(lane);
}

static void
answer_sync(struct server_lane *lane)
{
	lane->sync_at = UINT64_MAX;
	send_signal(lane, SIGNAL(SIGNAL_SYNCED, lane->wrong));
}

/* Whether an event of an exposed buffer is an operation that moved all its bytes. */
static inline bool
arrived(struct server_lane *lane, const struct ulnet_event *event)
{
	if (UNLIKELY(event->type == ULNET_EVENT_UNLINK)) {
		lane->pending--;
		close_lane(lane);
		return false;
	}
	if (UNLIKELY(event->status != 0 || event->length != lane->wire_size)) {
		fail(lane, event->status != 0 ? event->status : -EMSGSIZE);
		return false;
	}
	return true;
}

static inline void
count(struct server_lane *lane)
{
	if (UNLIKELY(++lane->received == lane->sync_at))
		answer_sync(lane);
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
	struct server_lane *lane = arg;

	if (!arrived(lane, event))
		return;
	if (UNLIKELY(!post(lane, &lane->pong)))
		lane->pongs_owed++;
	count(lane);
}

static void on_answered(const struct ulnet_event *event, void *arg);

/* The client does not reuse a slot until it has this answer: a pong, or SIGNAL_SLOT_READY. */
static void
answer_slot(struct server_slot *slot)
{
	struct server_lane *lane = slot->lane;
	struct ulnet_op op = signal_op(&lane->peer, lane->id, on_answered, slot);

	if (!slot->answer_owed || slot->answering || lane->state != LANE_OPEN)
		return;
	op.header_data = SIGNAL(SIGNAL_SLOT_READY, slot->index);
	if (lane->work.test == TEST_LAT) {
		pattern_fill(&lane->buffers.at[LAT_SOURCE],
			     pattern_key(lane->id, slot->round - 1, TO_CLIENT));
		op.portal = PORTAL_DATA;
		op.buf = lane->pong.buf;
	}
	slot->answering = post(lane, &op);
	slot->answer_owed = !slot->answering;
}

static void
on_answered(const struct ulnet_event *event, void *arg)
{
	struct server_slot *slot = arg;

	on_sent(event, slot->lane);
	slot->answering = false;
	answer_slot(slot);
}

static void
on_verified(const struct ulnet_event *event, void *arg)
{
	struct server_slot *slot = arg;
	struct server_lane *lane = slot->lane;
	const struct buffer *buffer = &lane->buffers.at[slot->index];
	uint64_t bits = lane->id | slot->index;

	if (!arrived(lane, event))
		return;
	if (lane->work.test == TEST_GET)
		pattern_fill(buffer, pattern_key(bits, slot->round + 1, TO_CLIENT));
	else if (!pattern_holds(buffer, pattern_key(bits, slot->round, TO_SERVER)))
		lane->wrong++;
	slot->round++;
	slot->answer_owed = true;
	answer_slot(slot);
	count(lane);
}

static void
on_signal(const struct ulnet_event *event, void *arg)
{
	struct server_lane *lane = arg;

	if (event->type == ULNET_EVENT_UNLINK)
		lane->pending--;
	if (event->status != 0 || SIGNAL_KIND(event->header_data) != SIGNAL_SYNC) {
		close_lane(lane);
		return;
	}
	lane->sync_at = SIGNAL_VALUE(event->header_data);
	if (lane->received >= lane->sync_at)
		answer_sync(lane);
}

static int
expose(struct server_lane *lane, const struct ulnet_exposure *exposure, ulnet_handle_t *handle)
{
	int rc = expose_waiting(lane->core, exposure, handle);

	lane->pending += rc == 0;
	return rc;
}

static int
expose_slot(struct server_lane *lane, uint32_t index)
{
	bool is_source = lane->work.test == TEST_GET;
	struct server_slot *slot = &lane->slots[index];
	const struct buffer *buffer = &lane->buffers.at[index];
	struct ulnet_exposure exposure = data_exposure(
		&lane->peer, lane->id | index, is_source ? ULNET_EXPOSE_GET : ULNET_EXPOSE_PUT,
		&buffer->buf, lane->work.test == TEST_LAT ? on_ping : on_stream, lane);

	*slot = (struct server_slot){.lane = lane, .index = index};
	if (lane->work.verify) {
		exposure.fn = on_verified;
		exposure.arg = slot;
	}
	pattern_fill(buffer, pattern_key(lane->id | index, is_source ? 0 : ROUND_NONE, TO_CLIENT));
	return expose(lane, &exposure, &slot->handle);
}

static int
set_up(struct server_lane *lane)
{
	struct ulnet_exposure signals = signal_exposure(&lane->peer, lane->id, on_signal, lane);
	const struct workload *work = &lane->work;
	int rc;

	lane->charged =
		(uint64_t)buffer_count(work) * (work->size + BUFFER_OVERHEAD) + work->working_set;
	if (atomic_fetch_add(&memory_in_use, lane->charged) + lane->charged > MEMORY_LIMIT)
		return -ENOMEM;
	lane->slots = calloc(slot_count(work), sizeof(*lane->slots));
	if (lane->slots == NULL)
		return -ENOMEM;
	rc = buffers_create(&lane->buffers, lane->core, work);
	if (rc == 0 && work->test == TEST_LAT) {
		lane->pong = signal_op(&lane->peer, lane->id, on_sent, lane);
		lane->pong.portal = PORTAL_DATA;
		lane->pong.buf = lane->buffers.at[LAT_SOURCE].buf;
	}
	for (uint32_t i = 0; rc == 0 && i < slot_count(work); i++)
		rc = expose_slot(lane, i);
	return rc != 0 ? rc : expose(lane, &signals, &lane->signals);
}

void
server_lane_open(struct server_lane *lane)
{
	int rc;

	lane->state = LANE_OPEN;
	lane->sync_at = UINT64_MAX;
	lane->wire_size = wire_size(&lane->work);
	rc = set_up(lane);
	if (rc != 0)
		fail(lane, rc);
	else
		send_signal(lane, SIGNAL(SIGNAL_OPENED, 0));
}

bool
server_lane_tend(struct server_lane *lane)
{
	uint32_t slots = lane->slots != NULL ? slot_count(&lane->work) : 0;

	if (lane->state == LANE_OPEN) {
		if (lane->signal_owed != 0)
			send_signal(lane, lane->signal_owed);
		while (lane->pongs_owed > 0 && post(lane, &lane->pong))
			lane->pongs_owed--;
		for (uint32_t i = 0; i < slots; i++)
			answer_slot(&lane->slots[i]);
	}
	if (lane->state == LANE_CLOSED) {
		for (uint32_t i = 0; i < slots; i++)
			if (lane->slots[i].handle != 0)
				ulnet_cancel(lane->core, lane->slots[i].handle);
		if (lane->signals != 0)
			ulnet_cancel(lane->core, lane->signals);
		lane->state = LANE_LEAVING;
	}
	return lane->state == LANE_LEAVING && lane->pending == 0;
}

void
server_lane_destroy(struct server_lane *lane)
{
	buffers_destroy(&lane->buffers);
	memory_in_use -= lane->charged;
	free(lane->slots);
	free(lane);
}
