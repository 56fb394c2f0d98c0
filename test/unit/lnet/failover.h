/* SPDX-License-Identifier: BSD-3-Clause */
/* Two simulated nodes with several rails: a initiates, and b is the target. */
#ifndef UL_TEST_LNET_FAILOVER_H
#define UL_TEST_LNET_FAILOVER_H

#include "rig/sim.h"

#define WATCH(from, to) OP_START(ulnet_watch, from, to, .core = 0)

struct layout {
	const char *rails, *settings;
};

#define LAYOUTS 6
extern const struct layout layouts[LAYOUTS];
#define EACH_LAYOUT(layout)                                                                        \
	for (const struct layout *layout = layouts; layout != layouts + LAYOUTS; layout++)

extern struct sim_node *a, *b;

/* Discover b, and make the connections of every core and path. */
void warm_up(void);

/* Start a rig with both nodes, and warm_up(). Only a takes config.dial_only. */
void begin_with(uint64_t seed, const struct layout *layout, struct sim_node_config config);
void begin(const struct layout *layout);

/* Restore the first two rails of both nodes. */
void restore_all(void);

/* PUTs with and without an ACK, and GETs, of each size. Each has a buffer that takes only it. */
#define MIXED 18

struct mix {
	struct op *ops[MIXED], *buffers[MIXED];
	struct op *counted_puts, *counter; /* small PUTs to a buffer that would take a duplicate */
};

void start_mix(struct mix *mix);
bool has_ended(const struct mix *mix);
/* Each operation has succeeded, and taken effect once. */
void check_mix(struct mix *mix);

#endif
