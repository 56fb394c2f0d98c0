/* SPDX-License-Identifier: BSD-3-Clause */
/* A data core: attaching and stopping. */
#include "engine/core.h"

#include <sched.h>

#include "lnet/lnet.h"
#include "util/sized.h"

/*
 * A stop may take two seconds. Connections get one second to close in order; cancelling what
 * remains then takes at most UL_ABORT_GRACE_MS and a round trip to the control thread.
 */
#define OTHER_CORES_NS (1100 * UL_MS)

/* Their addresses are the values of core->owner. */
static _Thread_local char this_thread;
static char any_thread;

void
ul_core_set_owner(struct ulnet_core *core)
{
	core->activity = UL_CORE_AWAKE;
	core->owner = &this_thread;
}

static int
attach(struct ulnet_core *taken, struct ulnet_core **core)
{
	if (ul_core_take(taken) != 0)
		return -EBUSY;
	taken->refusing = false;
	taken->closing = false;
	ul_core_set_owner(taken);
	taken->work.sent = UL_WORK_EMPTY;
	taken->state = UL_CORE_ATTACHED;
	*core = taken;
	return 0;
}

int
ulnet_core_attach(struct ulnet_engine *engine, uint32_t index, struct ulnet_core **core)
{
	if (engine == NULL || core == NULL)
		return -EINVAL;
	if (index != ULNET_CORE_ANY)
		return index < engine->runtime.core_count
			       ? attach(engine->runtime.cores[index], core)
			       : -EINVAL;
	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		if (attach(engine->runtime.cores[i], core) == 0)
			return 0;
	return UL_FAIL(-EBUSY, "all %u data cores are attached: create the engine with more",
		       engine->runtime.core_count);
}

static bool
may_use(const struct ulnet_core *core)
{
	return core->owner == &this_thread || core->owner == &any_thread;
}

int
ulnet_core_unbind(struct ulnet_core *core)
{
	if (core == NULL || !may_use(core))
		return -EINVAL;
	core->owner = &any_thread;
	return 0;
}

/* Close the core's connections on every interface. Returns whether none is left. */
static bool
close_ni_cores(struct ulnet_core *core, bool force)
{
	const struct ul_links *links = ul_links_of(core->runtime);
	bool closed = true;

	UL_RUN_AS(&core->exec);
	UL_NI_FOREACH(ni, links) {
		struct ul_ni_core *ni_core = ni->cores[core->index];

		if (ni_core != NULL && !ul_lnet_ni_core_close(ni_core, force))
			closed = false;
	}
	return closed;
}

void
ul_core_stop_begin(struct ulnet_core *core)
{
	struct ulnet_engine *engine = ul_engine_of(core->runtime);

	if (core->stop_phase != UL_STOP_NONE)
		return;
	core->state = UL_CORE_STOPPING;
	core->refusing = true;
	core->closing = true;
	core->stop_began = ul_now(core->runtime);
	core->stop_phase = UL_STOP_CLOSING;
	engine->closing_cores++;
	ul_work_close(core);
}

bool
ul_core_stop_step(struct ulnet_core *core)
{
	struct ulnet_engine *engine = ul_engine_of(core->runtime);
	uint64_t elapsed;

	ul_core_stop_begin(core);
	elapsed = ul_now(core->runtime) - core->stop_began;
	if (core->stop_phase == UL_STOP_CLOSING) {
		if (!close_ni_cores(core, elapsed >= UL_ORDERLY_NS) && elapsed < OTHER_CORES_NS)
			return false;
		engine->closing_cores--;
		core->stop_phase = UL_STOP_WAITING;
	}
	if (core->stop_phase == UL_STOP_WAITING) {
		if (engine->closing_cores != 0 && elapsed < OTHER_CORES_NS)
			return false;
		close_ni_cores(core, true);
		ul_lnet_cancel_all(core, -ESHUTDOWN);
		core->stop_phase = UL_STOP_CANCELLING;
	}
	if (!ul_lnet_is_idle(core) || core->work.taken != NULL)
		return false;
	core->stop_phase = UL_STOP_NONE;
	core->activity = UL_CORE_ABSENT;
	core->owner = NULL;
	core->state = UL_CORE_DETACHED;
	ul_core_leave(core);
	ul_exec_wake(&engine->runtime.control);
	return true;
}

/* Poll all of this thread's cores: a transfer on one may hold a buffer of the stopping @core. */
static void
poll_own_cores(struct ulnet_core *core)
{
	const struct ul_runtime *runtime = core->runtime;
	int work = 0;

	for (unsigned i = 0; i < runtime->core_count; i++)
		if (runtime->cores[i] == core || runtime->cores[i]->owner == &this_thread)
			work |= ulnet_poll(runtime->cores[i]) > 0;
	if (work == 0)
		sched_yield(); /* the management core may share this CPU */
}

static int
check_may_poll(const struct ulnet_core *core)
{
	if (core == NULL || !may_use(core))
		return -EINVAL;
	if (core->activity == UL_CORE_POLLING)
		return -EDEADLK;
	return ul_mgmt_check_process(ul_engine_of(core->runtime));
}

static int
check_may_wait(const struct ulnet_core *core)
{
	int rc = check_may_poll(core);

	for (unsigned i = 0; rc == 0 && i < core->runtime->core_count; i++)
		if (core->runtime->cores[i]->owner == &this_thread &&
		    core->runtime->cores[i]->activity == UL_CORE_POLLING)
			rc = -EDEADLK;
	return rc;
}

int
ulnet_core_detach_step(struct ulnet_core *core)
{
	int rc = check_may_poll(core);

	if (rc != 0)
		return rc;
	ulnet_poll(core);
	return ul_core_stop_step(core) ? 0 : -EAGAIN;
}

int
ulnet_core_detach(struct ulnet_core *core)
{
	int rc = check_may_wait(core);

	if (rc != 0)
		return rc;
	if (core->activity == UL_CORE_ARMED)
		ul_sleep_disarm(core);
	while (!ul_core_stop_step(core))
		poll_own_cores(core);
	return 0;
}

int
ulnet_core_drain(struct ulnet_core *core)
{
	int rc = check_may_wait(core);

	if (rc != 0)
		return rc;
	core->refusing = true;
	ul_lnet_cancel_all(core, -ECANCELED);
	while (!ul_lnet_is_idle(core))
		poll_own_cores(core);
	core->refusing = core->closing;
	return 0;
}

/* A core that was never attached has calls to answer only when an interface or the engine ends. */
bool
ul_core_needs_polling(const struct ulnet_core *core)
{
	enum ul_core_state state = core->state;

	return state == UL_CORE_DETACHED ||
	       (state == UL_CORE_NEW &&
		(core->runtime->stopping || !ul_list_empty(&ul_links_of(core->runtime)->leaving)));
}

unsigned
ul_core_poll_detached(struct ulnet_core *core)
{
	unsigned work = 0;

	if (!ul_core_needs_polling(core) || atomic_exchange(&core->taken, true))
		return 0;
	if (ul_core_needs_polling(core)) {
		core->refusing = true;
		core->closing = true;
		close_ni_cores(core, true);
		work = ul_core_poll_taken(core);
	}
	ul_core_leave(core);
	return work;
}

int
ulnet_core_get_info(const struct ulnet_core *core, struct ulnet_core_info *info)
{
	if (core == NULL)
		return -EINVAL;
	return ul_sized_write(info,
			      &(struct ulnet_core_info){
				      .index = core->index,
				      .lcore = core->lcore,
				      .cpu = core->cpu,
				      .numa_node = core->node,
				      .engine = ul_engine_of(core->runtime),
			      },
			      sizeof(*info));
}
