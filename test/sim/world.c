/* SPDX-License-Identifier: BSD-3-Clause */
/* The world's scheduler and clock. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "sim/device.h"
#include "sim/heap.h"

#define START_NS (1000 * UL_MS)
/* An idle engine is still polled this often; more often while it has a core that is not running. */
#define LONGEST_JUMP_NS (200 * UL_MS)
#define STOPPING_JUMP_NS (10 * UL_MS)
#define SPIN_ROUNDS 1000000

static struct sim_world *the_world;
static struct {
	uint64_t moves, rounds;
} spin;

static void
take_log_line(enum ulnet_log_level level, const char *line, void *arg)
{
	struct sim_world *world = arg;

	SIM_TRACE(world, "log: %s", line);
	if (level > ULNET_LOG_WARNING)
		return;
	world->warnings++;
	snprintf(world->last_log, sizeof(world->last_log), "%s", line);
}

static void
discard(struct sim_world *world)
{
	world->current = NULL;
	world->tap = NULL;
	world->trace = false;
	for (unsigned i = 0; i < world->node_count; i++) {
		for (unsigned j = 0; j < SIM_MAX_HCAS && world->nodes[i]->hcas[j] != NULL; j++)
			sim_hca_abandon(world->nodes[i]->hcas[j]);
		sim_sockets_abandon(world->nodes[i], SIM_CRASH_HOST);
	}
	sim_fabric_destroy(world);
	for (unsigned i = 0; i < world->node_count; i++) {
		for (unsigned j = 0; j < SIM_MAX_HCAS; j++)
			free(world->nodes[i]->hcas[j]);
		free(world->nodes[i]);
	}
	sim_heap_reset();
	ulnet_log_set_handler(NULL, NULL);
	free(world);
	the_world = NULL;
}

struct sim_world *
sim_world_create(uint64_t seed)
{
	struct sim_world *world = sim_zalloc(sizeof(*world));

	if (the_world != NULL)
		discard(the_world);
	the_world = world;
	world->seed = seed;
	world->random = seed * UINT64_C(0xd1342543de82ef95);
	world->now = START_NS;
	world->skip_percent = 20;
	world->trace = getenv("SIM_TRACE") != NULL;
	spin.rounds = 0;
	sim_fabric_create(world);
	ulnet_log_set_handler(take_log_line, world);
	return world;
}

void
sim_world_destroy(struct sim_world *world)
{
	for (unsigned i = 0; i < world->node_count; i++) {
		sim_node_freeze(world->nodes[i], false);
		sim_node_begin_stop(world->nodes[i]);
	}
	for (unsigned i = 0; i < world->node_count; i++)
		sim_node_stop(world->nodes[i]);
	discard(world);
}

static struct ul_exec *
engine_exec(const struct sim_exec *exec)
{
	struct sim_node *node = exec->node;

	if (exec->index < SIM_MAX_CORES)
		return &node->cores[exec->index]->exec;
	return exec->index == SIM_CONTROL ? &node->engine->runtime.control
					  : &node->engine->runtime.slow;
}

/* The time until which @exec takes no step. A slow registration delays the slow thread's step. */
static uint64_t
held_until(struct sim_exec *exec)
{
	struct sim_node *node = exec->node;

	if (exec->frozen || exec->state == SIM_STOPPED)
		return SIM_NEVER;
	if (exec->index != SIM_SLOW || node->slow_lane_ms == 0 || !ul_exec_busy(engine_exec(exec)))
		return exec->stalled_until;
	if (exec->work_since == 0)
		exec->work_since = node->world->now;
	return UL_MAX(exec->stalled_until, exec->work_since + node->slow_lane_ms * UL_MS);
}

static struct sim_exec *
exec_at(struct sim_node *node, unsigned position)
{
	unsigned cores = node->config.cores;

	return &node->execs[position < cores ? position : SIM_CONTROL + position - cores];
}

static bool
step_node(struct sim_node *node, unsigned skip_percent)
{
	struct sim_world *world = node->world;
	unsigned count = node->config.cores + 2;
	unsigned position = sim_below(world, count);
	unsigned stride = sim_chance(world, 50) ? 1 : count - 1;
	bool worked = false;

	for (unsigned i = 0; i < count; i++, position = (position + stride) % count) {
		struct sim_exec *exec = exec_at(node, position);

		if (held_until(exec) > world->now || sim_chance(world, skip_percent))
			continue;
		exec->work_since = 0;
		worked |= sim_exec_step(exec);
	}
	return worked;
}

static bool
run_round(struct sim_world *world, unsigned skip_percent)
{
	unsigned count = world->node_count;
	unsigned first = sim_below(world, count);
	bool worked = sim_fabric_step(world);

	for (unsigned i = 0; i < count; i++) {
		struct sim_node *node = world->nodes[(first + i) % count];

		if (node->state != SIM_STOPPED)
			worked |= step_node(node, skip_percent);
	}
	return worked;
}

/* ul_timers_next(), without looking further ahead than @due. */
static uint64_t
timers_due(const struct ul_timers *timers, uint64_t due)
{
	if (!ul_list_empty(&timers->due) || !ul_list_empty(&timers->fresh))
		return UL_MIN(due, timers->next_run);
	for (uint64_t tick = timers->tick; tick * UL_TICK_NS < due; tick++)
		if (!ul_list_empty(&timers->wheel[tick % UL_WHEEL_SLOTS]))
			return tick * UL_TICK_NS;
	return due;
}

/* A real data core does not sleep while this holds. */
static bool
has_events(struct sim_exec *exec)
{
	struct ulnet_core *core;

	if (exec->index >= SIM_CONTROL)
		return false;
	core = UL_CONTAINER(engine_exec(exec), struct ulnet_core, exec);
	return core->has_events(core);
}

/* The earlier of @due and the time at which the executor next has work. */
static uint64_t
exec_due(struct sim_exec *exec, uint64_t due)
{
	uint64_t now = exec->node->world->now, held = held_until(exec);

	if (exec->node->state == SIM_STOPPING ||
	    (exec->node->state == SIM_RUNNING && exec->state != SIM_RUNNING))
		due = UL_MIN(due, now + STOPPING_JUMP_NS);
	if (held > now)
		return UL_MIN(due, held);
	if (ul_exec_busy(engine_exec(exec)) || has_events(exec))
		return now;
	return timers_due(&engine_exec(exec)->timers, due);
}

/*
 * A core that polls busy sockets asks epoll about the others only now and then, and cores that
 * close sockets together watch each other's counters. Neither sets a timer, so the cores are polled
 * twice more soon after a socket has changed.
 */
static uint64_t
sockets_due(const struct sim_world *world)
{
	uint64_t last = world->fabric->socket_activity;

	if (world->now < last + 20 * SIM_US)
		return last + 20 * SIM_US;
	return world->now < last + 100 * SIM_US ? last + 100 * SIM_US : SIM_NEVER;
}

static uint64_t
next_due(struct sim_world *world, uint64_t limit)
{
	uint64_t due = UL_MIN(UL_MIN(world->fabric->due, limit), world->now + LONGEST_JUMP_NS);

	due = UL_MIN(due, sockets_due(world));
	for (unsigned i = 0; i < world->node_count; i++) {
		struct sim_node *node = world->nodes[i];

		for (unsigned j = 0; j < node->config.cores + 2; j++)
			due = exec_due(exec_at(node, j), due);
	}
	return due;
}

static void
check_spin(struct sim_world *world)
{
	if (spin.moves != world->fabric->moves) {
		spin.moves = world->fabric->moves;
		spin.rounds = 0;
	}
	SIM_REQUIRE(world, ++spin.rounds < SPIN_ROUNDS,
		    "spin: the engines stay busy while nothing crosses the fabric");
}

bool
sim_step(struct sim_world *world, uint64_t limit)
{
	uint64_t due;

	if (run_round(world, world->skip_percent) ||
	    (world->skip_percent != 0 && run_round(world, 0))) {
		check_spin(world);
		return true;
	}
	spin.rounds = 0;
	due = next_due(world, limit);
	/* An executor may wait on a frozen one's full inbox; time must pass even so. */
	if (due <= world->now)
		due = world->now + 20 * SIM_US;
	world->now = UL_MAX(world->now, UL_MIN(due, limit));
	return false;
}

void
sim_run_idle(struct sim_world *world)
{
	uint64_t limit = world->now + UL_MS;

	while (world->now < limit)
		if (sim_step(world, limit))
			limit = world->now + UL_MS;
}

void
sim_run_for(struct sim_world *world, uint64_t ms)
{
	uint64_t limit = world->now + ms * UL_MS;

	while (world->now < limit)
		sim_step(world, limit);
}

bool
sim_run_until(struct sim_world *world, bool (*done)(void *arg), void *arg, uint64_t ms)
{
	return SIM_RUN_UNTIL(world, done(arg), ms);
}
