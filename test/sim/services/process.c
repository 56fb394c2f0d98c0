/* SPDX-License-Identifier: BSD-3-Clause */
/* The process of ulnet-target, on the simulated storage of the volume's unit tests. */
#include "sim/services/process.h"

#include <stdarg.h>
#include <stdio.h>
#include <ulnet/request.h>

#include "common/program.h"
#include "sim/heap.h"
#include "sim/services/memory.h"
#include "unit/volume/sim_target.h"

#define BLOCK 512U
#define MAX_REQUESTS 20U

struct process {
	struct sim_target sim;
	struct sim_image image, other_image;
	struct allocations allocations;
	struct target_core *tcores[SIM_MAX_CORES];
	bool runs;
	enum disk_kind failing; /* or DISK_KINDS */
};

static struct sim_world *world;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(ulnet_service_create) __real_ulnet_service_create, __wrap_ulnet_service_create;
/* NOLINTEND(bugprone-reserved-identifier) */

/* Cap a service's requests: the target's own number would never run out, and is slow to set up. */
int
__wrap_ulnet_service_create(struct ulnet_core *core, const struct ulnet_service_opts *opts,
			    struct ulnet_service **created)
{
	struct ulnet_service_opts fewer = *opts;

	fewer.requests = UL_MIN(opts->requests, MAX_REQUESTS);
	return __real_ulnet_service_create(core, &fewer, created);
}

void
app_log(enum ulnet_log_level level, const char *format, ...)
{
	char line[APP_LINE_SIZE];
	va_list args;

	if (!world->trace)
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	sim_print(world, "target's log, level %d: %s", level, line);
}

struct process *
process_create(struct sim_node *node, const char *name, uint32_t size)
{
	struct process *process = sim_heap_alloc(node->world, sizeof(*process));
	struct store *store;

	world = node->world;
	process->failing = DISK_KINDS;
	sim_image_init(&process->image, size, 1);
	sim_image_init(&process->other_image, size, 2);
	sim_target_init(&process->sim, node);
	process->sim.delay_percent = sim_chance(world, 50) ? 50 : 0;
	process->sim.most = sim_chance(world, 30) ? 2 * BLOCK : 0;
	store = sim_target_add(&process->sim, name, &process->image);
	store->block_size = sim_chance(world, 70) ? BLOCK : 1;
	store->pi = store->block_size == BLOCK && sim_chance(world, 40);
	return process;
}

void
process_destroy(struct process *process)
{
	sim_image_free(&process->image);
	sim_image_free(&process->other_image);
}

const uint8_t *
process_cached(const struct process *process)
{
	return process->image.cached;
}

const uint8_t *
process_durable(const struct process *process)
{
	return process->image.durable;
}

bool
process_runs(const struct process *process)
{
	return process->runs;
}

void
process_start(struct process *process, bool with_other_disk)
{
	struct memory_owner before =
		memory_set_owner((struct memory_owner){world, &process->allocations, true});

	SIM_TRACE(world, "the target starts%s", with_other_disk ? " with the other disk" : "");
	sim_store_set_image(&process->sim.stores[0],
			    with_other_disk ? &process->other_image : &process->image);
	sim_target_begin(&process->sim);
	memory_set_owner(before);
	process->runs = true;
}

static void
end(struct process *process, enum sim_target_end how)
{
	struct memory_owner before =
		memory_set_owner((struct memory_owner){world, &process->allocations, false});

	SIM_TRACE(world, "the target ends (enum sim_target_end %d)", how);
	sim_target_end(&process->sim, how);
	memory_set_owner(before);
	memset(process->tcores, 0, sizeof(process->tcores));
	process->runs = false;
}

void
process_crash(struct process *process, enum sim_crash how)
{
	if (how == SIM_CRASH_HOST && !process->runs)
		memcpy(process->image.cached, process->image.durable, process->image.size);
	else if (how == SIM_CRASH_HOST)
		end(process, SIM_TARGET_POWER_FAILED);
	else if (process->runs)
		end(process, sim_chance(world, 70) ? SIM_TARGET_KILLED : SIM_TARGET_ALL_KILLED);
}

static void
end_without_cores(struct process *process)
{
	for (unsigned i = 0; i < SIM_MAX_CORES; i++)
		if (process->tcores[i] != NULL)
			return;
	end(process, SIM_TARGET_STOPPED);
}

int
process_add_core(struct process *process, unsigned core)
{
	struct sim_target *sim = &process->sim;
	int rc = target_core_create(&sim->target, sim->node->cores[core], &sim->disks[core],
				    &process->tcores[core]);

	end_without_cores(process);
	return rc;
}

int
process_remove_core(struct process *process, unsigned core)
{
	if (target_core_destroy(process->tcores[core]) != 0)
		return -EAGAIN;
	process->tcores[core] = NULL;
	end_without_cores(process);
	return 0;
}

bool
process_has_disk_work(const struct process *process, unsigned core)
{
	return process->sim.disks[core].ops != NULL || process->sim.disks[core].posted != NULL;
}

bool
process_poll_disk(struct process *process, unsigned core)
{
	struct sim_target *sim = &process->sim;
	enum disk_kind failing = process->failing;
	bool fails = false;

	for (const struct disk_op *op = sim->disks[core].ops; op != NULL; op = op->next)
		fails |= op->kind == failing;
	if (fails) {
		SIM_TRACE(world, "FAULT disk operations of kind %d fail", failing);
		sim->errors[failing] = -EIO;
		process->failing = DISK_KINDS;
	}
	sim_disk_finish(&sim->disks[core], ~0U);
	memset(sim->errors, 0, sizeof(sim->errors));
	return fails && failing == DISK_SYNC;
}

void
process_plan_disk_error(struct process *process)
{
	static const enum disk_kind kinds[] = {DISK_READ, DISK_WRITE, DISK_SYNC, DISK_RECORD};

	process->failing = kinds[sim_below(world, UL_COUNT(kinds))];
}

bool
process_needs_restart(const struct process *process)
{
	return process->sim.stores[0].sync_error != 0;
}
