/* SPDX-License-Identifier: BSD-3-Clause */
/* Two simulated nodes, and records of their events. */
#ifndef UL_TEST_UNIT_LNET_PAIR_H
#define UL_TEST_UNIT_LNET_PAIR_H

#include "sim/world.h"
#include "support/cases.h"

#define PORTAL 9
#define MAX_SEEN 16

struct pair {
	struct sim_world *world;
	struct sim_node *a, *b; /* a initiates and b is the target */
};

/* Events in the order they came; those past MAX_SEEN are only counted. */
struct seen {
	unsigned count;
	struct ulnet_event events[MAX_SEEN];
	uint8_t lent[ULNET_MAX_LENT];
	struct ulnet_ping_reply ping;
	struct ulnet_ping_entry nids[4];
};

struct pair pair_create(unsigned cores, const char *const *settings);

/* A ulnet_event_fn for a struct seen. */
void see(const struct ulnet_event *event, void *arg);

/* To PORTAL of @to, with a deadline of one second. */
struct ulnet_op op_to(const struct sim_node *to, uint64_t bits, void *addr, uint32_t length,
		      struct seen *seen);
struct ulnet_exposure exposure_of(uint32_t flags, uint64_t bits, void *addr, uint32_t length,
				  struct seen *seen);

/* Run a PUT with an ACK, or a GET, from a's first core to its end, and return its event. */
struct ulnet_event run_put(struct pair *pair, struct ulnet_op op);
struct ulnet_event run_get(struct pair *pair, struct ulnet_op op);

void fill(uint8_t *bytes, size_t length, uint64_t seed);

#endif
