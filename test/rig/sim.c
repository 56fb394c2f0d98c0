/* SPDX-License-Identifier: BSD-3-Clause */
/* The rig on a simulated world. */
#include "rig/sim.h"

#include "rig/kind.h"

#define MAX_SETTINGS 12

struct sim_world *world;

static uint64_t
now(void)
{
	return world->now;
}

static void
step(uint64_t limit, bool timed)
{
	(void)timed;
	sim_step(world, limit);
}

static void
stop_nodes(void)
{
	for (unsigned i = 0; i < world->node_count; i++) {
		sim_node_freeze(world->nodes[i], false);
		sim_node_begin_stop(world->nodes[i]);
	}
	for (unsigned i = 0; i < world->node_count; i++)
		AWAIT(world->nodes[i]->state == SIM_STOPPED, 2000);
	sim_world_destroy(world);
}

static void
check_event(const struct op *op)
{
	const struct sim_exec *exec = world->current;

	CHECK(exec != NULL && exec->index == op->args.core);
	CHECK(exec->node->cores[exec->index] == op->core);
	if (op->ended && op->args.timeout_ms != 0)
		CHECK(op->took_ms <= op->args.timeout_ms + 1000);
	for (unsigned i = 0; op->ended && op->cell != NULL && i < exec->node->config.nets; i++)
		CHECK_EQ(sim_reach(exec->node->hcas[i], op->cell, op->cell_size), 0);
}

void
rig_begin_sim(uint64_t seed)
{
	static const struct rig_kind simulated = {
		.simulated = true,
		.now = now,
		.step = step,
		.stop_nodes = stop_nodes,
		.check_event = check_event,
	};

	world = sim_world_create(seed);
	rig_begin_kind(&simulated);
}

static void
prepare_engine(struct sim_node *node)
{
	engine_register(node->engine, ops_arena(), ARENA_SIZE, 0);
	CHECK_EQ(ulnet_portal_set_lazy(node->engine, LAZY_PORTAL, true), 0);
}

struct sim_node *
add_node_with(const char *settings, struct sim_node_config config)
{
	const char **list = rig_memory((MAX_SETTINGS + 1) * sizeof(*list), 0);
	char *text = rig_memory(strlen(settings) + 1, 0), *rest;
	struct sim_node *node;

	memcpy(text, settings, strlen(settings) + 1);
	for (size_t i = 0; i < MAX_SETTINGS; i++)
		list[i] = strtok_r(i == 0 ? text : NULL, " ", &rest);
	config.settings = list;
	config.max_exposed = config.max_exposed != 0 ? config.max_exposed : 1024;
	world->trust_addresses = true;
	node = sim_node_add(world, &config);
	if (!config.stopped)
		prepare_engine(node);
	return node;
}

struct sim_node *
add_node(const char *settings)
{
	return add_node_with(settings, (struct sim_node_config){0});
}

struct sim_node *
add_rails_node(const char *settings, const char *rails)
{
	return add_node_with(settings, (struct sim_node_config){.rails = rails});
}

void
restart_node(struct sim_node *node)
{
	CHECK_EQ(sim_node_start(node), 0);
	prepare_engine(node);
}
