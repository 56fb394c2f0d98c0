/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The loop of --verify, --rate, requests and volumes. Each operation in flight has a slot, and is
 * timed. A slot starts its next round once the operation has ended here and, for `lat` or a
 * verified PUT or GET, the server has answered, which it does after checking or refilling its own
 * buffer.
 */
#include "slots.h"

#include <stdlib.h>

struct slots {
	uint64_t random;
	uint64_t due_ns; /* of the next operation under --rate, or 0 */
	uint32_t idle_count;
	struct slot **idle; /* a stack */
	struct slot at[];
};

uint64_t
slots_random(struct client_flow *flow, uint64_t limit)
{
	flow->slots->random = flow->slots->random * UINT64_C(6364136223846793005) + 1;
	return (uint64_t)((__uint128_t)flow->slots->random * limit >> 64);
}

/* A verified volume is written in each even round, and read back in the next. */
static bool
reads_back(const struct slot *slot)
{
	const struct workload *work = &slot->flow->work;

	return work->test == TEST_VOLUME && work->verify && slot->round % 2 == 1;
}

static uint64_t
key_of(const struct slot *slot, uint64_t round, enum direction direction)
{
	return pattern_key(slot->flow->id | slot->index, round, direction);
}

uint64_t
slot_key(const struct slot *slot)
{
	if (reads_back(slot))
		return key_of(slot, slot->round - 1, TO_SERVER);
	return key_of(slot, slot->round, slot->reads ? TO_CLIENT : TO_SERVER);
}

static void
prepare(struct slot *slot)
{
	const struct workload *work = &slot->flow->work;

	if (!is_served(work))
		slot->reads = work->test == TEST_GET;
	else if (work->test == TEST_VOLUME && work->verify)
		slot->reads = reads_back(slot);
	else
		slot->reads = slots_random(slot->flow, 100) < work->reads;
	/* Before a read back, this round's pattern replaces the one that is expected. */
	if (work->verify && (!slot->reads || reads_back(slot)))
		pattern_fill(slot->buffer, key_of(slot, slot->round, TO_SERVER));
	slot->prepared = true;
}

static void
advance(struct slot *slot)
{
	struct client_flow *flow = slot->flow;
	uint64_t now;

	if (slot->awaits_event || slot->awaits_answer)
		return;
	now = app_now_ns();
	histogram_add(&flow->result->latency, (now - slot->began_ns) / legs_of(&flow->work));
	client_flow_check(flow, now);
	slot->began_ns = now;
	slot->round++;
	slot->prepared = false;
	flow->slots->idle[flow->slots->idle_count++] = slot;
}

void
slot_ended(struct slot *slot, int status)
{
	struct client_flow *flow = slot->flow;

	flow->done++;
	slot->awaits_event = false;
	if (status != 0) {
		client_flow_fail(flow, status);
		return;
	}
	flow->result->reads += slot->reads;
	if (flow->work.verify && slot->reads && !pattern_holds(slot->buffer, slot_key(slot)))
		flow->wrong++;
	advance(slot);
}

static void
on_done(const struct ulnet_event *event, void *arg)
{
	struct slot *slot = arg;
	bool cut = event->status == 0 && event->length != slot->flow->wire_size;

	slot_ended(slot, cut ? -EMSGSIZE : event->status);
}

static int
start_put_or_get(struct slot *slot)
{
	struct client_flow *flow = slot->flow;
	struct ulnet_op op = flow->op;

	if (flow->work.verify)
		op.match_bits |= slot->index;
	op.buf = slot->buffer->buf;
	op.fn = on_done;
	op.arg = slot;
	/* Only an ACK tells when a PUT has arrived. Verify PUTs both with and without one. */
	if (flow->work.test == TEST_PUT &&
	    (!flow->work.verify || (slot->round + slot->index) % 2 == 1))
		op.flags |= ULNET_PUT_ACK;
	return (slot->reads ? ulnet_get : ulnet_put)(flow->core, &op, NULL);
}

/* Under --rate, an operation that had to wait for a slot counts from when it was due. */
static bool
start(struct slot *slot)
{
	struct client_flow *flow = slot->flow;
	const struct workload *work = &flow->work;
	uint64_t due_ns = flow->slots->due_ns, began_ns;
	int rc;

	if (!slot->prepared)
		prepare(slot);
	began_ns = due_ns != 0 && due_ns < slot->began_ns ? due_ns : app_now_ns();
	rc = is_served(work) ? calls_start(slot) : start_put_or_get(slot);
	if (rc != 0) {
		if (rc != -EAGAIN)
			client_flow_fail(flow, rc);
		return false;
	}
	flow->posted++;
	slot->began_ns = began_ns;
	slot->awaits_event = true;
	slot->awaits_answer = work->test == TEST_LAT || (work->verify && !is_served(work));
	return true;
}

void
slots_on_ready(struct client_flow *flow, uint64_t index)
{
	struct slot *slot =
		flow->slots && index < flow->work.depth ? &flow->slots->at[index] : NULL;

	if (slot == NULL || !slot->awaits_answer) {
		client_flow_fail(flow, -EPROTO);
		return;
	}
	if (flow->work.test == TEST_LAT && flow->work.verify &&
	    !pattern_holds(&flow->buffers.at[BUFFER_EXPOSED], key_of(slot, slot->round, TO_CLIENT)))
		flow->wrong++;
	flow->answers++;
	slot->awaits_answer = false;
	advance(slot);
}

void
slots_on_pong(const struct ulnet_event *event, void *arg)
{
	if (event->type != ULNET_EVENT_UNLINK && client_flow_moved(arg, event))
		slots_on_ready(arg, 0);
}

/* Whether --rate lets the next operation start. If not, a sleep must end when it does. */
static bool
is_due(struct client_flow *flow)
{
	double legs = (double)(flow->posted - flow->posted_before) * legs_of(&flow->work);
	uint64_t now = app_now_ns();

	flow->slots->due_ns =
		flow->result->began_ns + (uint64_t)(legs * (double)APP_SECOND / flow->work.rate);
	if (flow->slots->due_ns <= now)
		return true;
	flow->wake_ns = flow->slots->due_ns < flow->end_ns ? flow->slots->due_ns : flow->end_ns;
	if (flow->done == flow->posted && flow->slots->idle_count == flow->work.depth)
		flow->progress_ns = now;
	flow->stop |= now >= flow->end_ns;
	return false;
}

/* Start what may start. Returns how many slots have no more to do in this run. */
static uint32_t
start_idle_slots(struct client_flow *flow)
{
	struct slots *slots = flow->slots;
	uint32_t retired = 0;

	flow->wake_ns = 0;
	for (; slots->idle_count != 0; slots->idle_count--) {
		struct slot *slot = slots->idle[slots->idle_count - 1];
		bool over = flow->stop && flow->posted != flow->posted_before;

		if (over && !reads_back(slot))
			retired++;
		else if ((flow->work.rate != 0 && !is_due(flow) && !over) || !start(slot))
			break;
	}
	return retired;
}

void
slots_run(struct client_flow *flow)
{
	struct slots *slots = flow->slots;
	uint32_t active = flow->work.depth;

	for (slots->idle_count = 0; slots->idle_count < active; slots->idle_count++)
		slots->idle[slots->idle_count] = &slots->at[slots->idle_count];
	while (!flow->failed && (active -= start_idle_slots(flow)) != 0)
		client_flow_poll(flow);
	flow->wake_ns = 0;
}

int
slots_create(struct client_flow *flow)
{
	const struct workload *work = &flow->work;
	struct slots *slots =
		calloc(1, sizeof(*slots) + work->depth * (sizeof(struct slot) + sizeof(void *)));

	if (slots == NULL)
		return -ENOMEM;
	slots->random = flow->id;
	slots->idle = (struct slot **)&slots->at[work->depth];
	for (uint32_t i = 0; i < work->depth; i++) {
		uint32_t buffer = is_mutual(work) ? BUFFER_OWN : i % slot_count(work);

		slots->at[i] = (struct slot){
			.flow = flow, .buffer = &flow->buffers.at[buffer], .index = i};
	}
	flow->slots = slots;
	return 0;
}
