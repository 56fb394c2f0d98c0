/* SPDX-License-Identifier: BSD-3-Clause */
/* Running the data cores on their lcores. */
#include <rte_launch.h>
#include <rte_lcore.h>
#include <semaphore.h>

#include "engine/core.h"
#include "engine/eal.h"

struct launch {
	ulnet_core_fn *fn;
	void *arg;
	/* Two barriers: the cores still running fn, and those that have not begun to stop. */
	atomic_uint running, stopping;
	sem_t detached;
};

struct launched_core {
	struct ulnet_core *core;
	_Atomic(struct launch *) launch; /* stored last, to publish the other fields */
	int result;
};

static void
arrive(const struct ulnet_engine *engine, atomic_uint *left)
{
	if (--*left != 0)
		return;
	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		ulnet_core_wake(engine->runtime.cores[i]);
}

static void
poll_until_all(struct ulnet_core *core, atomic_uint *left)
{
	arrive(ul_engine_of(core->runtime), left);
	while (*left != 0)
		ulnet_wait(core, -1);
}

static int
run_core(void *arg)
{
	struct launched_core *launched = arg;
	struct launch *launch = launched->launch;
	struct ulnet_core *core = launched->core;

	ul_core_set_owner(core);
	launched->result = launch->fn(core, launch->arg);
	if (core->state != UL_CORE_ATTACHED) {
		/* The application's function has detached the core itself. */
		arrive(ul_engine_of(core->runtime), &launch->running);
		arrive(ul_engine_of(core->runtime), &launch->stopping);
	} else {
		poll_until_all(core, &launch->running);
		ul_core_stop_begin(core);
		poll_until_all(core, &launch->stopping);
		ulnet_core_detach(core);
	}
	sem_post(&launch->detached);
	return 0;
}

static void
run_main_core(struct launched_core *launched)
{
	cpu_set_t before;
	bool pinned = ul_eal_pin_main(&before);

	run_core(launched);
	if (pinned)
		sched_setaffinity(0, sizeof(before), &before);
}

static bool
is_main(const struct ulnet_core *core)
{
	return (unsigned)core->lcore == rte_get_main_lcore();
}

static int
check_lcores(const struct ulnet_engine *engine)
{
	if (rte_lcore_id() != rte_get_main_lcore())
		return UL_FAIL(-EINVAL, "ulnet_launch() must be called on EAL's main lcore");
	for (unsigned i = 0; i < engine->runtime.core_count; i++) {
		const struct ulnet_core *core = engine->runtime.cores[i];

		if (core->lcore < 0)
			return UL_FAIL(-EINVAL,
				       "%u data cores need as many lcores: add some with -l",
				       engine->runtime.core_count);
		if (!is_main(core) && ul_eal_check_worker((unsigned)core->lcore) != 0)
			return -ECHILD;
		if (!is_main(core) && rte_eal_get_lcore_state((unsigned)core->lcore) != WAIT)
			return UL_FAIL(-EBUSY, "lcore %d is running something else", core->lcore);
	}
	return 0;
}

/* Attach every core before any runs, so that the first connections spread over all cores. */
static int
attach_all(struct ulnet_engine *engine, struct launched_core *launched)
{
	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		if (engine->runtime.cores[i]->owner != NULL)
			return UL_FAIL(-EBUSY, "data core %u is attached already", i);
	for (unsigned i = 0; i < engine->runtime.core_count; i++) {
		if (ulnet_core_attach(engine, i, &launched[i].core) == 0)
			continue;
		for (unsigned undo = 0; undo < i; undo++)
			ulnet_core_detach(launched[undo].core);
		return UL_FAIL(-EBUSY, "data core %u is attached already", i);
	}
	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		launched[i].core->owner = launched; /* a placeholder until the lcore starts */
	return 0;
}

int
ulnet_launch(struct ulnet_engine *engine, ulnet_core_fn *fn, void *arg)
{
	struct launch launch = {.fn = fn, .arg = arg};
	struct launched_core launched[UL_MAX_CORES] = {0};
	unsigned count;
	int rc;

	if (engine == NULL || fn == NULL)
		return UL_FAIL(-EINVAL, "ulnet_launch() needs an engine and a function");
	rc = check_lcores(engine);
	if (rc == 0)
		rc = attach_all(engine, launched);
	if (rc != 0)
		return rc;
	count = engine->runtime.core_count;
	launch.running = launch.stopping = count;
	sem_init(&launch.detached, 0, 0);
	for (unsigned i = 0; i < count; i++) {
		launched[i].launch = &launch;
		if (!is_main(engine->runtime.cores[i]))
			rte_eal_remote_launch(run_core, &launched[i],
					      (unsigned)engine->runtime.cores[i]->lcore);
	}
	for (unsigned i = 0; i < count; i++)
		if (is_main(engine->runtime.cores[i]))
			run_main_core(&launched[i]);
	/* Sleep first: rte_eal_wait_lcore() spins, perhaps on the management core's CPU. */
	for (unsigned left = count; left != 0;)
		left -= sem_wait(&launch.detached) == 0;
	for (unsigned i = 0; i < count; i++) {
		if (!is_main(engine->runtime.cores[i]))
			rte_eal_wait_lcore((unsigned)engine->runtime.cores[i]->lcore);
		if (rc == 0)
			rc = launched[i].result;
	}
	sem_destroy(&launch.detached);
	return rc;
}
