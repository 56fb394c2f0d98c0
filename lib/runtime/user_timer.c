/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's timers, on a data core's wheel. */
#include <stdlib.h>
#include <ulnet/timer.h>

#include "runtime/runtime.h"

struct ulnet_timer {
	struct ul_timer timer;
	struct ulnet_core *core;
	ulnet_timer_fn *fn;
	void *arg;
};

/* The control thread polls a detached core, and must not run the application's timers. */
static void
fire(struct ul_timer *fired)
{
	const struct ulnet_timer *timer = UL_CONTAINER(fired, struct ulnet_timer, timer);

	if (ul_core_is_attached(timer->core))
		timer->fn(timer->arg);
}

uint64_t
ulnet_time_ns(const struct ulnet_core *core)
{
	return ul_now(core->runtime);
}

int
ulnet_timer_create(struct ulnet_core *core, ulnet_timer_fn *fn, void *arg,
		   struct ulnet_timer **timer)
{
	if (core == NULL || fn == NULL || timer == NULL)
		return -EINVAL;
	*timer = malloc(sizeof(**timer));
	if (*timer == NULL)
		return -ENOMEM;
	**timer = (struct ulnet_timer){.core = core, .fn = fn, .arg = arg};
	ul_timer_init(&(*timer)->timer, fire);
	return 0;
}

void
ulnet_timer_destroy(struct ulnet_timer *timer)
{
	if (timer != NULL)
		ulnet_timer_stop(timer);
	free(timer);
}

void
ulnet_timer_start(struct ulnet_timer *timer, uint32_t delay_ms)
{
	struct ul_timers *timers = &timer->core->exec.timers;

	if (UL_UNLIKELY(!ul_core_is_attached(timer->core)))
		return;
	if (delay_ms != 0)
		ul_timer_start(timers, &timer->timer, delay_ms);
	else
		ul_timer_start_due(timers, &timer->timer);
}

void
ulnet_timer_stop(struct ulnet_timer *timer)
{
	bool locked =
		UL_UNLIKELY(!ul_core_is_attached(timer->core)) && ul_core_take(timer->core) == 0;

	ul_timer_stop(&timer->timer);
	if (locked)
		ul_core_leave(timer->core);
}
