/* SPDX-License-Identifier: BSD-3-Clause */
/* Many operations at once, with their data checked. */
#include "flood.h"

#include "sim/heap.h"

static bool
is_put(unsigned index)
{
	return index % 2 == 0;
}

struct flood *
flood_start(struct sim_node *from, struct sim_node *to, unsigned count, struct terms like)
{
	struct flood *flood = sim_heap_alloc(world, sizeof(*flood));

	CHECK(count <= FLOOD_MAX);
	flood->count = count;
	for (unsigned i = 0; i < count; i++) {
		struct terms terms = like;

		terms.bits = (uintptr_t)&flood->ops[i];
		terms.length = i / 2 % 2 ? 100 : like.length;
		terms.pieces = UL_MIN(terms.pieces, terms.length);
		terms.core = sim_below(world, to->config.cores);
		terms.flags = OPEN | ULNET_EXPOSE_AUTO_UNLINK;
		terms.threshold = 1;
		terms.timeout_ms = 0;
		flood->targets[i] = rig_expose(to, terms);

		terms.core = sim_below(world, from->config.cores);
		terms.flags = is_put(i) ? ULNET_PUT_ACK : i % 3 == 0 ? ULNET_GET_FILLS : 0;
		terms.timeout_ms = like.timeout_ms;
		flood->ops[i] = rig_operate(is_put(i) ? ulnet_put : ulnet_get, from, to, terms);
	}
	return flood;
}

unsigned
flood_finish(struct flood *flood)
{
	unsigned failures = 0;

	for (unsigned i = 0; i < flood->count; i++) {
		struct loan *op = flood->ops[i], *target = flood->targets[i];

		if (outcome(op) != 0) {
			failures++;
			continue;
		}
		CHECK_EQ(op->length, op->terms.length);
		CHECK(is_put(i) ? received(target, op->original, op->length)
				: received(op, target->original, op->length));
		outcome(target);
		CHECK_EQ(target->events, 1);
	}
	return failures;
}

void
flood_both_ways(struct sim_node *a, struct sim_node *b, unsigned count, struct terms like)
{
	struct flood *there = flood_start(a, b, count, like);
	struct flood *back = flood_start(b, a, count, like);

	CHECK_EQ(flood_finish(there) + flood_finish(back), 0);
}
