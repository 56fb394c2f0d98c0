/* SPDX-License-Identifier: BSD-3-Clause */
/* Two simulated nodes for the tests of LNet: a initiates, and b is the target. */
#ifndef UL_TEST_UNIT_LNET_PAIR_H
#define UL_TEST_UNIT_LNET_PAIR_H

#include "rig/sim.h"

static struct sim_node *a, *b;

#define BEGIN_PAIR(...) begin_pair((struct sim_node_config){__VA_ARGS__})

static inline void
begin_pair(struct sim_node_config config)
{
	rig_begin_sim(1);
	a = sim_node_add(world, &config);
	b = sim_node_add(world, &config);
}

/* Run a PUT with an ACK, or a GET, from a to its end, and return its final event. */
#define RUN_PUT(to, ...)                                                                           \
	final_event(PUT(a, to, .flags = ULNET_PUT_ACK, .timeout_ms = 1000, __VA_ARGS__))
#define RUN_GET(to, ...) final_event(GET(a, to, .timeout_ms = 1000, __VA_ARGS__))

static inline struct ulnet_event
final_event(const struct op *op)
{
	AWAIT(op->ended, 2000);
	sim_run_idle(world);
	CHECK_EQ(op->count, 1);
	return op->final;
}

#endif
