/* SPDX-License-Identifier: BSD-3-Clause */
/* A data core: attaching, the poll loop, and stopping. */
#include "engine/core.h"

#include <sched.h>
#include <unistd.h>

#include "engine/mgmt.h"
#include "lnet/lnet.h"
#include "util/sized.h"

/*
 * A stop may take two seconds. Connections get the first to close in order, and cancelling takes
 * at most UL_ABORT_GRACE_MS and a round trip to the control lane after that.
 */
#define ORDERLY_NS (1000 * UL_MS)
#define OTHERS_NS (1100 * UL_MS)

static _Thread_local char this_thread;

static UL_INLINE unsigned
poll_once(struct ulnet_core *core)
{
	unsigned work = 0;

	for (unsigned i = 0; i < core->polled_count; i++)
		work += core->polled[i]->link->poll(core->polled[i]);
	work += ul_exec_step(&core->exec);
	work += ul_lnet_poll(core);
	if (core->unflushed) {
		core->unflushed = false;
		for (unsigned i = 0; i < core->polled_count; i++)
			work += core->polled[i]->link->flush(core->polled[i]);
	}
	return work;
}

int
ulnet_poll(struct ulnet_core *core)
{
	unsigned work;

	if (UL_UNLIKELY(core == NULL))
		return -EINVAL;
	if (UL_UNLIKELY(core->activity != UL_CORE_AWAKE)) {
		if (core->activity != UL_CORE_ARMED)
			return core->activity == UL_CORE_POLLING ? -EDEADLK : -EINVAL;
		ul_sleep_disarm(core);
	}
	core->activity = UL_CORE_POLLING;
	work = poll_once(core);
	core->activity = UL_CORE_AWAKE;
	return (int)work;
}

static bool
is_attached(const struct ulnet_core *core)
{
	enum ul_core_state state = core->state;

	return state == UL_CORE_ATTACHED || state == UL_CORE_STOPPING;
}

int
ul_core_take(struct ulnet_core *core)
{
	while (atomic_exchange(&core->taken, true)) {
		if (is_attached(core))
			return -EBUSY;
		usleep(100);
	}
	return 0;
}

void
ul_core_leave(struct ulnet_core *core)
{
	core->taken = false;
}

void
ul_core_adopt(struct ulnet_core *core)
{
	core->activity = UL_CORE_AWAKE;
	core->owner = &this_thread;
}

int
ulnet_core_attach(struct ulnet_engine *engine, uint32_t index, struct ulnet_core **core)
{
	struct ulnet_core *taken;

	if (engine == NULL || core == NULL || index >= engine->core_count)
		return -EINVAL;
	taken = engine->cores[index];
	if (ul_core_take(taken) != 0)
		return -EBUSY;
	taken->refusing = false;
	taken->closing = false;
	ul_core_adopt(taken);
	taken->state = UL_CORE_ATTACHED;
	*core = taken;
	return 0;
}

/* Returns whether no connection is left. */
static bool
close_ports(struct ulnet_core *core, bool force)
{
	bool closed = true;

	for (unsigned i = 0; i < UL_MAX_NETS; i++)
		if (core->ports[i] != NULL &&
		    !core->ports[i]->link->close_port(core->ports[i], force))
			closed = false;
	return closed;
}

void
ul_core_stop_begin(struct ulnet_core *core)
{
	struct ulnet_engine *engine = core->engine;

	if (core->stop_phase != UL_STOP_NONE)
		return;
	core->state = UL_CORE_STOPPING;
	core->refusing = true;
	core->closing = true;
	core->stop_began = engine->env.now(engine->env.ctx);
	core->stop_phase = UL_STOP_CLOSING;
	engine->closing_cores++;
}

bool
ul_core_stop_step(struct ulnet_core *core)
{
	struct ulnet_engine *engine = core->engine;
	uint64_t elapsed;

	ul_core_stop_begin(core);
	elapsed = engine->env.now(engine->env.ctx) - core->stop_began;
	if (core->stop_phase == UL_STOP_CLOSING) {
		if (!close_ports(core, elapsed >= ORDERLY_NS) && elapsed < OTHERS_NS)
			return false;
		engine->closing_cores--;
		core->stop_phase = UL_STOP_WAITING;
	}
	if (core->stop_phase == UL_STOP_WAITING) {
		if (engine->closing_cores != 0 && elapsed < OTHERS_NS)
			return false;
		close_ports(core, true);
		ul_lnet_cancel_all(core, -ESHUTDOWN);
		core->stop_phase = UL_STOP_CANCELLING;
	}
	if (!ul_lnet_is_idle(core))
		return false;
	core->stop_phase = UL_STOP_NONE;
	core->activity = UL_CORE_ABSENT;
	core->owner = NULL;
	core->state = UL_CORE_DETACHED;
	ul_core_leave(core);
	ul_exec_wake(&engine->control);
	return true;
}

/* A buffer of one core may be held by a transfer on another that only this thread polls. */
static void
poll_own_cores(const struct ulnet_engine *engine)
{
	int work = 0;

	for (unsigned i = 0; i < engine->core_count; i++)
		if (engine->cores[i]->owner == &this_thread)
			work |= ulnet_poll(engine->cores[i]) > 0;
	if (work == 0)
		sched_yield(); /* the management core may share this CPU */
}

static int
check_may_wait(const struct ulnet_core *core)
{
	if (core == NULL || core->owner != &this_thread)
		return -EINVAL;
	for (unsigned i = 0; i < core->engine->core_count; i++)
		if (core->engine->cores[i]->owner == &this_thread &&
		    core->engine->cores[i]->activity == UL_CORE_POLLING)
			return -EDEADLK;
	return ul_mgmt_check_process(core->engine);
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
		poll_own_cores(core->engine);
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
		poll_own_cores(core->engine);
	core->refusing = false;
	return 0;
}

static bool
is_abandoned(const struct ulnet_core *core)
{
	enum ul_core_state state = core->state;

	return state == UL_CORE_DETACHED || (state == UL_CORE_NEW && core->engine->stopping);
}

unsigned
ul_core_answer_for(struct ulnet_core *core)
{
	unsigned work = 0;

	if (!is_abandoned(core) || atomic_exchange(&core->taken, true))
		return 0;
	if (is_abandoned(core)) {
		core->refusing = true;
		core->closing = true;
		close_ports(core, true);
		work = poll_once(core);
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
				      .engine = core->engine,
			      },
			      sizeof(*info));
}
