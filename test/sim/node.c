/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a simulated node: its environment, starts, steps, stops and crashes. */
#include "engine/core.h"
#include "sim/device.h"
#include "sim/heap.h"

#define STOP_PATIENCE_MS 30000

static uint64_t
env_now(void *ctx)
{
	const struct sim_node *node = ctx;

	return node->world->now;
}

static void *
env_alloc(void *ctx, size_t size, int numa_node)
{
	struct sim_node *node = ctx;

	(void)numa_node;
	SIM_REQUIRE(node->world, !sim_on_core(node->world), "a data core allocates %zu bytes",
		    size);
	if (size > (size_t)64 << 30 || sim_should_fail(node->world, &node->fail_alloc))
		return NULL;
	node->blocks++;
	node->bytes += size;
	return sim_heap_alloc(node, size);
}

static void
env_free(void *ctx, void *addr, size_t size)
{
	struct sim_node *node = ctx;

	SIM_REQUIRE(node->world, !sim_on_core(node->world), "a data core frees %zu bytes", size);
	SIM_REQUIRE(node->world, sim_heap_free(node, addr, size),
		    "node %u frees %p, which is not its block of %zu bytes", node->number, addr,
		    size);
	node->blocks--;
	node->bytes -= size;
}

struct sim_node *
sim_node_add(struct sim_world *world, const struct sim_node_config *config)
{
	struct sim_node *node = sim_zalloc(sizeof(*node));

	if (config != NULL)
		node->config = *config;
	node->config.cores = UL_MAX(node->config.cores, 1U);
	SIM_REQUIRE(world, world->node_count < SIM_MAX_NODES && node->config.cores <= SIM_MAX_CORES,
		    "too many nodes or cores");
	world->nodes[world->node_count++] = node;
	node->world = world;
	node->number = world->node_count;
	sim_rails_create(node);
	for (unsigned i = 0; i < SIM_EXECS; i++)
		node->execs[i] = (struct sim_exec){.node = node, .index = i};
	if (!node->config.stopped)
		SIM_REQUIRE(world, sim_node_start(node) == 0, "node %u does not start: %s",
			    node->number, ulnet_last_error());
	return node;
}

static void
forget_engine(struct sim_node *node)
{
	node->state = SIM_STOPPED;
	node->engine = NULL;
	node->net = NULL;
	memset(node->nets, 0, sizeof(node->nets));
	memset(node->cores, 0, sizeof(node->cores));
	for (unsigned i = 0; i < SIM_EXECS; i++)
		node->execs[i].state = SIM_STOPPED;
}

static void
check_leaks(struct sim_node *node)
{
	SIM_REQUIRE(node->world, node->blocks == 0,
		    "leak: node %u leaves %zu blocks, one of them of %zu bytes", node->number,
		    node->blocks, sim_heap_any(node));
	SIM_REQUIRE(node->world, node->open_fds == 0, "leak: node %u leaves %u descriptors open",
		    node->number, node->open_fds);
	for (unsigned i = 0; i < SIM_MAX_HCAS && node->hcas[i] != NULL; i++)
		SIM_REQUIRE(node->world, node->hcas[i]->stats.devs == 0,
			    "leak: node %u leaves a device open", node->number);
}

int
sim_node_start(struct sim_node *node)
{
	struct sim_world *world = node->world;
	struct ulnet_engine_opts opts = {.size = sizeof(opts),
					 .cores = node->config.cores,
					 .max_exposed = node->config.max_exposed};
	struct ul_env env = {.ctx = node,
			     .now = env_now,
			     .alloc = env_alloc,
			     .free = env_free,
			     .driver = &sim_driver,
			     .sockets = &sim_sockets,
			     .netdevs = &sim_netdevs,
			     .incarnation = ++world->now << 8 | node->number,
			     .stepped = true};
	int rc;

	SIM_REQUIRE(world, node->state == SIM_STOPPED, "node %u runs already", node->number);
	SIM_TRACE(world, "node %u starts", node->number);
	rc = ul_engine_create(&opts, &env, &node->engine);
	if (rc != 0) {
		forget_engine(node);
		check_leaks(node);
		return rc;
	}
	node->state = node->execs[SIM_CONTROL].state = node->execs[SIM_SLOW].state = SIM_RUNNING;
	for (unsigned i = 0; rc == 0 && i < SIM_MAX_HCAS && node->hcas[i] != NULL; i++) {
		node->hcas[i]->powered_off = false;
		if (!(node->config.spare >> i & 1))
			rc = sim_rail_add(node, i);
	}
	if (rc != 0) {
		char cause[UL_ERROR_SIZE];

		memccpy(cause, ulnet_last_error(), 0, sizeof(cause));
		sim_node_stop(node);
		return UL_FAIL(rc, "%s", cause);
	}
	for (unsigned i = 0; i < node->config.cores; i++)
		sim_core_attach(node, i);
	return 0;
}

void
sim_core_attach(struct sim_node *node, unsigned core)
{
	int rc = ulnet_core_attach(node->engine, core, &node->cores[core]);

	SIM_REQUIRE(node->world, rc == 0, "core %u.%u does not attach: %d", node->number, core, rc);
	SIM_TRACE(node->world, "core %u.%u attached", node->number, core);
	node->execs[core].state = SIM_RUNNING;
}

void
sim_core_begin_stop(struct sim_node *node, unsigned core)
{
	struct sim_exec *exec = &node->execs[core];

	if (exec->state != SIM_RUNNING)
		return;
	SIM_TRACE(node->world, "core %u.%u begins to stop", node->number, core);
	exec->state = SIM_STOPPING;
	exec->stop_began = node->world->now;
}

void
sim_core_stop(struct sim_node *node, unsigned core)
{
	sim_core_begin_stop(node, core);
	SIM_REQUIRE(node->world,
		    SIM_RUN_UNTIL(node->world, node->execs[core].state == SIM_STOPPED,
				  STOP_PATIENCE_MS),
		    "core %u.%u never stops", node->number, core);
}

void
sim_node_begin_stop(struct sim_node *node)
{
	if (node->state != SIM_RUNNING)
		return;
	SIM_TRACE(node->world, "node %u begins to stop", node->number);
	node->state = SIM_STOPPING;
	node->stop_began = 0;
	/* As in ulnet_launch(), every core begins to stop before any core takes its next step. */
	for (unsigned i = 0; i < node->config.cores; i++) {
		sim_core_begin_stop(node, i);
		if (node->execs[i].state == SIM_STOPPING)
			ul_core_stop_begin(node->cores[i]);
	}
}

void
sim_node_stop(struct sim_node *node)
{
	sim_node_begin_stop(node);
	SIM_REQUIRE(node->world,
		    SIM_RUN_UNTIL(node->world, node->state == SIM_STOPPED, STOP_PATIENCE_MS),
		    "node %u never stops", node->number);
}

void
sim_node_crash(struct sim_node *node, enum sim_crash how)
{
	SIM_TRACE(node->world, "node %u crashes%s", node->number,
		  how == SIM_CRASH_HOST ? " with its host" : "");
	for (unsigned i = 0; i < SIM_MAX_HCAS && node->hcas[i] != NULL; i++) {
		node->hcas[i]->powered_off = how == SIM_CRASH_HOST;
		sim_hca_abandon(node->hcas[i]);
	}
	sim_sockets_abandon(node, how);
	sim_heap_free_all(node);
	node->blocks = node->bytes = 0;
	forget_engine(node);
	sim_node_freeze(node, false);
}

void
sim_node_freeze(struct sim_node *node, bool frozen)
{
	for (unsigned i = 0; i < SIM_EXECS; i++)
		node->execs[i].frozen = frozen;
}

uint64_t
sim_counter(struct sim_node *node, const char *name)
{
	uint64_t value = 0;

	SIM_REQUIRE(node->world,
		    ulnet_counter_read(node->engine, NULL, ULNET_ALL_CORES, name, &value) == 0,
		    "there is no counter %s", name);
	return value;
}

static bool
step_core(struct sim_exec *exec)
{
	struct sim_node *node = exec->node;
	struct ulnet_core *core = node->cores[exec->index];
	int rc;

	if (exec->state == SIM_STOPPING && ul_core_stop_step(core)) {
		SIM_TRACE(node->world, "detached");
		exec->state = SIM_STOPPED;
		exec->stop_took = node->world->now - exec->stop_began;
		return true;
	}
	rc = ulnet_poll(core);
	SIM_REQUIRE(node->world, rc >= 0, "ulnet_poll() returns %d", rc);
	return rc > 0;
}

static bool
has_attached_core(const struct sim_node *node)
{
	for (unsigned i = 0; i < node->config.cores; i++)
		if (node->execs[i].state != SIM_STOPPED)
			return true;
	return false;
}

static bool
step_control(struct sim_node *node)
{
	bool worked = ul_control_step(node->engine) != 0;

	if (node->state != SIM_STOPPING || has_attached_core(node))
		return worked;
	if (node->stop_began == 0) {
		node->stop_began = node->world->now;
		worked = true;
	}
	if (!ul_engine_stop_step(node->engine))
		return worked;
	node->world->current = NULL;
	ul_engine_free(node->engine);
	node->stop_took = node->world->now - node->stop_began;
	forget_engine(node);
	SIM_TRACE(node->world, "node %u has stopped", node->number);
	check_leaks(node);
	return true;
}

bool
sim_exec_step(struct sim_exec *exec)
{
	struct sim_node *node = exec->node;
	struct sim_world *world = node->world;
	bool worked;

	if (exec->state == SIM_STOPPED)
		return false;
	world->current = exec;
	exec->steps++;
	if (exec->index == SIM_CONTROL)
		worked = step_control(node);
	else if (exec->index == SIM_SLOW)
		worked = ul_slow_step(node->engine) != 0;
	else
		worked = step_core(exec);
	world->current = NULL;
	if (!worked)
		return false;
	world->steps++;
	world->now += 100 + sim_below(world, 900);
	if (world->after_step != NULL)
		world->after_step(world, exec);
	return true;
}
