/* SPDX-License-Identifier: BSD-3-Clause */
/* A hashed timer wheel. */
#include "runtime/timer.h"

/* The most timers that one run examines, and the most that it fires, for each unit of pace. */
#define SCAN_BUDGET 256
#define FIRE_BUDGET 32
#define PACE_NS 100000
#define MAX_PACE 32

void
ul_timers_init(struct ul_timers *timers, uint64_t now)
{
	timers->next_run = 0;
	timers->pace = 1;
	timers->behind_at = 0;
	timers->tick = now / UL_TICK_NS;
	ul_list_init(&timers->fresh);
	ul_list_init(&timers->due);
	for (unsigned i = 0; i < UL_WHEEL_SLOTS; i++)
		ul_list_init(&timers->wheel[i]);
}

/* A slot is emptied when its tick begins, so use the first tick at or after the expiry time. */
static void
place(struct ul_timers *timers, struct ul_timer *timer)
{
	uint64_t tick = UL_MAX(UL_DIV_UP(timer->when, UL_TICK_NS), timers->tick);

	ul_list_move(&timers->wheel[tick % UL_WHEEL_SLOTS], &timer->link);
}

static void
advance(struct ul_timers *timers, uint64_t now)
{
	uint64_t last = now / UL_TICK_NS;

	if (last >= timers->tick + UL_WHEEL_SLOTS)
		timers->tick = last + 1 - UL_WHEEL_SLOTS;
	for (; timers->tick <= last; timers->tick++)
		ul_list_splice(&timers->due, &timers->wheel[timers->tick % UL_WHEEL_SLOTS]);
}

unsigned
ul_timers_run(struct ul_timers *timers, uint64_t now)
{
	unsigned fired = 0;
	struct ul_timer *timer;

	timers->pace = timers->behind_at != 0 && now > timers->behind_at
			       ? (unsigned)UL_MIN(1 + (now - timers->behind_at) / PACE_NS, MAX_PACE)
			       : 1;
	advance(timers, now);
	for (unsigned n = 0; n < SCAN_BUDGET * timers->pace && fired < FIRE_BUDGET * timers->pace;
	     n++) {
		timer = UL_LIST_FIRST(&timers->due, struct ul_timer, link);
		if (timer == NULL)
			break;
		if (timer->when > now) {
			place(timers, timer);
			continue;
		}
		ul_timer_stop(timer);
		timer->fn(timer);
		fired++;
	}
	for (unsigned n = 0; n < SCAN_BUDGET * timers->pace; n++) {
		timer = UL_LIST_FIRST(&timers->fresh, struct ul_timer, link);
		if (timer == NULL)
			break;
		timer->when += now;
		place(timers, timer);
	}
	timers->behind_at = now;
	if (ul_list_empty(&timers->due) && ul_list_empty(&timers->fresh)) {
		timers->next_run = timers->tick * UL_TICK_NS;
		timers->behind_at = 0;
	}
	return fired;
}

uint64_t
ul_timers_next(const struct ul_timers *timers)
{
	if (!ul_list_empty(&timers->due) || !ul_list_empty(&timers->fresh))
		return timers->next_run;
	for (uint64_t tick = timers->tick; tick < timers->tick + UL_WHEEL_SLOTS; tick++)
		if (!ul_list_empty(&timers->wheel[tick % UL_WHEEL_SLOTS]))
			return tick * UL_TICK_NS;
	return UINT64_MAX;
}

static void
stop_list(struct ul_list *list)
{
	while (list->next != NULL && !ul_list_empty(list))
		ul_list_remove(list->next);
}

void
ul_timers_stop_all(struct ul_timers *timers)
{
	stop_list(&timers->fresh);
	stop_list(&timers->due);
	for (unsigned slot = 0; slot < UL_WHEEL_SLOTS; slot++)
		stop_list(&timers->wheel[slot]);
}
