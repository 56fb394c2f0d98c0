/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes one simulated node list what the test says, in its ping replies and pushes: to play a
 * kernel, or a node that lies. The program is linked with --wrap=ul_ping_write.
 */
#ifndef UL_TEST_PEERS_SCRIPTED_H
#define UL_TEST_PEERS_SCRIPTED_H

#include "rig/sim.h"

#define KERNEL_FEATURES 0x1e

struct script {
	struct sim_node *node; /* NULL if every node tells the truth */
	uint32_t length;
	uint8_t bytes[512];
};

extern struct script script;

#define NIDS(...)                                                                                  \
	(const struct ulnet_nid[])                                                                 \
	{                                                                                          \
		__VA_ARGS__,                                                                       \
		{                                                                                  \
			0                                                                          \
		}                                                                                  \
	}

/* @nids ends with the wildcard. */
void script_list(struct sim_node *node, uint32_t features, uint32_t sequence,
		 const struct ulnet_nid *nids);

/* Push the script from the rail @rail, to the same rail of @to or else to its first. */
struct op *script_push(struct sim_node *to, unsigned rail);

#endif
