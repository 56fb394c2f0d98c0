/* SPDX-License-Identifier: BSD-3-Clause */
/* A timer wheel. Starting and stopping cost a list operation and never read the clock. */
#ifndef UL_RUNTIME_TIMER_H
#define UL_RUNTIME_TIMER_H

#include "util/list.h"

#define UL_TICK_NS (UINT64_C(1) << 22) /* about 4 ms */
#define UL_WHEEL_SLOTS 1024

struct ul_timer;
typedef void ul_timer_fn(struct ul_timer *timer);

struct ul_timer {
	struct ul_list link;
	ul_timer_fn *fn;
	uint64_t when; /* the delay while on the fresh list, then the expiry time */
};

struct ul_timers {
	uint64_t next_run; /* ul_timers_run() has no work before this time */
	uint64_t tick;     /* slots before this one have been emptied */
	/*
	 * While timers are left over, a run's budget is multiplied by its pace, which grows with
	 * the time since the run before. So slow polls do not make deadlines late.
	 */
	unsigned pace;
	uint64_t behind_at;   /* the time of the latest run if that left timers over, or 0 */
	struct ul_list fresh; /* timers whose delay starts at the next clock reading */
	struct ul_list due;   /* timers taken from past slots, to be fired or put back */
	struct ul_list wheel[UL_WHEEL_SLOTS];
};

static inline void
ul_timer_init(struct ul_timer *timer, ul_timer_fn *fn)
{
	ul_list_init(&timer->link);
	timer->fn = fn;
}

static inline bool
ul_timer_running(const struct ul_timer *timer)
{
	return !ul_list_empty(&timer->link);
}

/* Start or restart @timer. It fires once, never early, and about two ticks late at most. */
static inline void
ul_timer_start(struct ul_timers *timers, struct ul_timer *timer, uint64_t delay_ms)
{
	timer->when = delay_ms * UL_MS;
	ul_list_move(&timers->fresh, &timer->link);
}

/* Start or restart, to fire in the next run without waiting for a tick. */
static inline void
ul_timer_start_due(struct ul_timers *timers, struct ul_timer *timer)
{
	timer->when = 0;
	timers->next_run = 0;
	ul_list_move(&timers->due, &timer->link);
}

static inline void
ul_timer_stop(struct ul_timer *timer)
{
	ul_list_remove(&timer->link);
}

void ul_timers_init(struct ul_timers *timers, uint64_t now);

/* Stop every timer, so that their owners can be freed in any order. @timers may be all zeros. */
void ul_timers_stop_all(struct ul_timers *timers);

/* Handle a bounded number of timers; return how many fired. Call when @now >= next_run. */
unsigned ul_timers_run(struct ul_timers *timers, uint64_t now);

/* When ul_timers_run() may next have work, or UINT64_MAX. For an executor about to sleep. */
uint64_t ul_timers_next(const struct ul_timers *timers);

#endif
