/* SPDX-License-Identifier: BSD-3-Clause */
/* The process of ulnet-target, on the simulated storage of the volume's unit tests. */
#include "sim/services/process.h"

#include <inttypes.h>
#include <ulnet/request.h>

#include "sim/heap.h"
#include "sim/services/memory.h"
#include "target/server.h"
#include "unit/volume/sim_target.h"

#define BLOCK 512U
#define GROWTH (8 * BLOCK)
#define MAX_REQUESTS 20U

struct process {
	struct sim_target sim;
	struct sim_image image, other_image;
	uint64_t size;          /* of the volume on its own disk, which leaves room to grow */
	unsigned cores;         /* that serve */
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

struct process *
process_create(struct sim_node *node, const char *name, uint32_t size)
{
	struct process *process = sim_heap_alloc(node->world, sizeof(*process));
	struct store *store;

	world = node->world;
	process->failing = DISK_KINDS;
	process->size = size;
	sim_image_init(&process->image, size + GROWTH, 1);
	sim_image_init(&process->other_image, size, 2);
	sim_target_init(&process->sim, node);
	process->sim.delay_percent = sim_chance(world, 50) ? 50 : 0;
	store = sim_target_add(&process->sim, name, &process->image);
	store->block_size = sim_chance(world, 70) ? BLOCK : 1;
	store->has_buffers = sim_chance(world, 70);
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
	return process->sim.target != NULL;
}

int
process_start(struct process *process, bool with_other_disk)
{
	SIM_TRACE(world, "the target starts%s", with_other_disk ? " with the other disk" : "");
	sim_store_set_image(&process->sim.stores[0],
			    with_other_disk ? &process->other_image : &process->image);
	if (!with_other_disk)
		process->sim.stores[0].size = process->size;
	return sim_target_begin(&process->sim) == 0 ? 0 : -EAGAIN;
}

static void
end(struct process *process, enum sim_target_end how)
{
	SIM_TRACE(world, "the target ends (enum sim_target_end %d)", how);
	process->sim.serving = process->cores != 0;
	sim_target_end(&process->sim, how);
	process->cores = 0;
}

void
process_crash(struct process *process, enum sim_crash how)
{
	if (how == SIM_CRASH_HOST && !process_runs(process))
		memcpy(process->image.cached, process->image.durable, process->image.size);
	else if (how == SIM_CRASH_HOST)
		end(process, SIM_TARGET_POWER_FAILED);
	else if (process_runs(process))
		end(process, sim_chance(world, 70) ? SIM_TARGET_KILLED : SIM_TARGET_ALL_KILLED);
}

int
process_add_core(struct process *process, unsigned core)
{
	int rc = ulnet_target_start(process->sim.target, process->sim.node->cores[core]);

	process->cores += rc == 0;
	if (process->cores == 0)
		end(process, SIM_TARGET_STOPPED);
	return rc;
}

int
process_remove_core(struct process *process, unsigned core)
{
	if (ulnet_target_stop(process->sim.target, process->sim.node->cores[core]) != 0)
		return -EAGAIN;
	if (--process->cores == 0)
		end(process, SIM_TARGET_STOPPED);
	return 0;
}

bool
process_hurry_core(struct process *process, unsigned core)
{
	struct ulnet_target *target = process->sim.target;

	if (target == NULL || core >= target->core_count || !target->cores[core]->serving)
		return false;
	target->cores[core]->stopping = true;
	tg_shares_tick(target->cores[core]);
	return tg_run_notes(target->cores[core]);
}

bool
process_has_disk_work(const struct process *process, unsigned core)
{
	return process->sim.disks[core].ops != NULL;
}

bool
process_has_io(const struct process *process, unsigned core)
{
	for (const struct disk_op *op = process->sim.disks[core].ops; op != NULL; op = op->next)
		if (op->io->op != DISK_SIZE)
			return true;
	return false;
}

bool
process_poll_disk(struct process *process, unsigned core)
{
	struct sim_target *sim = &process->sim;
	enum disk_kind failing = process->failing;
	bool fails = false;

	for (const struct disk_op *op = sim->disks[core].ops; op != NULL; op = op->next)
		fails |= op->io->op == failing;
	if (fails) {
		SIM_TRACE(world, "FAULT disk operations of kind %d fail", failing);
		sim->errors[failing] = failing == DISK_ZERO ? -ENOTSUP : -EIO;
		process->failing = DISK_KINDS;
	}
	sim_disk_finish(&sim->disks[core], ~0U);
	memset(sim->errors, 0, sizeof(sim->errors));
	return fails && failing == DISK_SYNC;
}

void
process_plan_disk_error(struct process *process)
{
	static const enum disk_kind kinds[] = {DISK_READ, DISK_WRITE, DISK_SYNC, DISK_RECORD,
					       DISK_ZERO};

	process->failing = kinds[sim_below(world, UL_COUNT(kinds))];
}

bool
process_needs_restart(const struct process *process)
{
	const struct ulnet_run *run = process->sim.stores[0].run;

	return run != NULL && run->sync_error != 0;
}

void
process_withhold_buffers(struct process *process, uint64_t ns)
{
	SIM_TRACE(world, "FAULT the back end will lack buffers for %" PRIu64 " ns", ns);
	process->sim.stores[0].withholds_ns = ns;
}

void
process_grow(struct process *process)
{
	struct store *store = &process->sim.stores[0];

	if (!store->served || store->image != &process->image ||
	    process->size == process->image.size)
		return;
	process->size += BLOCK;
	SIM_REQUIRE(world,
		    ulnet_target_grow_volume(process->sim.target, store->name, process->size) == 0,
		    "the volume does not grow: %s", ulnet_last_error());
}

void
process_reset_access(struct process *process)
{
	SIM_TRACE(world, "the volume's access lists are replaced");
	ulnet_target_set_access(process->sim.target, process->sim.stores[0].name, NULL);
}

void
process_remove_volume(struct process *process)
{
	SIM_TRACE(world, "FAULT the volume is removed");
	if (process->sim.stores[0].served)
		sim_store_remove(&process->sim.stores[0]);
}

bool
process_restore_volume(struct process *process)
{
	struct store *store = &process->sim.stores[0];

	if (!store->served && (store->run == NULL || sim_store_is_idle(store))) {
		SIM_TRACE(world, "the volume is added again");
		sim_store_serve(store);
	}
	return store->served;
}
