/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rails of a simulated node. A rail is an adapter with the interface (NI) on it, and its index
 * is that of node->hcas[], node->nids[] and node->nets[]. See "rails" in struct sim_node_config.
 */
#ifndef UL_TEST_SIM_RAILS_H
#define UL_TEST_SIM_RAILS_H

#include "sim/fabric.h"

enum sim_rail_cut {
	SIM_RAIL_LINK_DOWN, /* the carrier goes, and the rail's own node is told */
	SIM_RAIL_SILENT,    /* all packets are lost, and nobody is told */
	SIM_RAIL_OUTBOUND,  /* only those that leave by the rail, acknowledgements included */
	SIM_RAIL_INBOUND,   /* only those that would arrive on it */
	SIM_RAIL_CUTS,
};

void sim_rail_cut(struct sim_node *node, unsigned rail, enum sim_rail_cut how);

/*
 * Each packet that leaves by the rail is delayed by up to @delay_us, and all together go no faster
 * than @mb_per_s. Either may be 0 for no limit.
 */
void sim_rail_slow(struct sim_node *node, unsigned rail, uint32_t delay_us, uint32_t mb_per_s);

/* Undo both of the above. */
void sim_rail_restore(struct sim_node *node, unsigned rail);

/* The bytes that the rail has delivered to other adapters so far, on RDMA or TCP. */
uint64_t sim_rail_bytes(const struct sim_node *node, unsigned rail);

/* ulnet_net_add() for a rail that has no interface, with the node's settings. */
int sim_rail_add(struct sim_node *node, unsigned rail);

/* ulnet_net_remove(). node->nets[@rail] becomes NULL. */
int sim_rail_remove(struct sim_node *node, unsigned rail);

/* For sim_node_add(): create the adapters, and set config.nets to their number. */
void sim_rails_create(struct sim_node *node);

#endif
