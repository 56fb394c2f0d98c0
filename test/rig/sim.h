/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rig on a simulated world. Here an operation must also get its events from its own core's
 * executor, end within a second of its deadline, and by then have put a guarded buffer out of every
 * peer's reach.
 */
#ifndef UL_TEST_RIG_SIM_H
#define UL_TEST_RIG_SIM_H

#include "rig/rig.h"
#include "sim/world.h"

#define LAZY_PORTAL 9

extern struct sim_world *world;

void rig_begin_sim(uint64_t seed);

/*
 * A node on which the guarded buffers are registered and LAZY_PORTAL is lazy. The settings are
 * separated by spaces. For a node with neither, call sim_node_add().
 */
struct sim_node *add_node(const char *settings);
struct sim_node *add_node_with(const char *settings, struct sim_node_config config);
void restart_node(struct sim_node *node);

/* add_node() with a rail on each net named, such as "tcp tcp o2ib1". See sim/rails.h. */
struct sim_node *add_rails_node(const char *settings, const char *rails);

/* In place of a node as the destination of PUT() and the like: one of its other NIDs. */
#define RAIL(of, rail) (&(struct node){.nid = (of)->nids[rail]})

/* The latest warning or error of any node contains @text. */
#define CHECK_LOGGED(text) CHECK_HAS(world->last_log, text)

#endif
