/* SPDX-License-Identifier: BSD-3-Clause */
/* Many operations at once from one node to another, with their data checked. */
#ifndef UL_TEST_O2IB_FLOOD_H
#define UL_TEST_O2IB_FLOOD_H

#include "rig.h"

#define FLOOD_MAX 800

struct flood {
	unsigned count;
	struct loan *ops[FLOOD_MAX];
	struct loan *targets[FLOOD_MAX];
};

/*
 * Start PUTs with ACKs and GETs in turn, of 100 bytes and of @like.length, each with its own buffer
 * at @to. They come from every core of @from, and their buffers are on every core of @to.
 */
struct flood *flood_start(struct sim_node *from, struct sim_node *to, unsigned count,
			  struct terms like);

/* Run until all have ended, check the data of those that succeeded, and return the failures. */
unsigned flood_finish(struct flood *flood);

/* Both ways at once, with no failure. */
void flood_both_ways(struct sim_node *a, struct sim_node *b, unsigned count, struct terms like);

#endif
