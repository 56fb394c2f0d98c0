/* SPDX-License-Identifier: BSD-3-Clause */
/* Traffic between two ulnet nodes, and the state of their connections after it. */
#ifndef UL_TEST_O2IB_PAIR_H
#define UL_TEST_O2IB_PAIR_H

#include "rig/sim.h"

#define BULK 65536U
#define NOT_EAGER 9000U /* a little more than two ulnet nodes send in one message */
#define FLOOD_MAX 800

/* A PUT that matches nothing, so it awaits its ACK until its deadline or its connection's end. */
#define UNANSWERED(from, to) PUT(from, to, .length = 8, .flags = ULNET_PUT_ACK)

/* Settings for each wire form: compact; the kernel's layout between ulnet nodes; the kernel's. */
#define FORMS 3
extern const char *const forms[FORMS];

/* The two nodes of the running case. begin_pair() begins a rig and adds them. */
extern struct sim_node *a, *b;
void begin_pair(uint64_t seed, const char *a_settings, const char *b_settings);

/* Check that each connection between two idle nodes has all its credits, and no transfer. */
void check_at_rest(struct sim_node *one, struct sim_node *two);

struct flood {
	unsigned count;
	struct op *ops[FLOOD_MAX];
	struct op *targets[FLOOD_MAX];
};

/*
 * Start PUTs with ACKs and GETs in turn, of 100 bytes and of @like.length, each with its own buffer
 * at @to. They come from every core of @from, and their buffers are on every core of @to.
 */
struct flood *flood_start(struct sim_node *from, struct sim_node *to, unsigned count,
			  struct op_args like);

/* Run until all have ended, check the data of those that succeeded, and return the failures. */
unsigned flood_finish(struct flood *flood);

/* Flood in both directions at once, and check that every operation succeeds. */
void flood_both_ways(struct sim_node *one, struct sim_node *two, unsigned count,
		     struct op_args like);

#endif
