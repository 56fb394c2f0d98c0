/* SPDX-License-Identifier: BSD-3-Clause */
/* The poll loop of a data core, and taking a core that no thread has attached. */
#include "runtime/core.h"

#include <unistd.h>

static UL_INLINE unsigned
poll_once(struct ulnet_core *core)
{
	unsigned work = 0;

	UL_RUN_AS(&core->exec);
	/* First, so that the clock does not come between a message and the caller's answer. */
	ul_exec_read_clock(&core->exec);
	for (unsigned i = 0; i < core->polled_count; i++)
		work += core->polled[i]->ops->poll(core->polled[i]);
	if (UL_UNLIKELY(ul_work_was_sent(&core->work)))
		ul_work_take(core);
	work += ul_exec_run_due(&core->exec);
	work += core->deliver(core);
	if (core->unflushed) {
		core->unflushed = false;
		for (unsigned i = 0; i < core->polled_count; i++)
			work += core->polled[i]->ops->flush(core->polled[i]);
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

int
ul_core_take(struct ulnet_core *core)
{
	while (atomic_exchange(&core->taken, true)) {
		if (ul_core_is_attached(core))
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

unsigned
ul_core_poll_taken(struct ulnet_core *core)
{
	return poll_once(core);
}
