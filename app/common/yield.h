/* SPDX-License-Identifier: BSD-3-Clause */
/* Spinning on a CPU that the awaited thread may need. */
#ifndef APP_COMMON_YIELD_H
#define APP_COMMON_YIELD_H

#include <sched.h>
#include <stdint.h>
#include <ulnet/timer.h>

#define APP_LONG_YIELD_NS 1000000
#define APP_YIELD_PAUSE 20 /* times the length of a long yield */

/*
 * Let other threads run, and return the time from which the next yield is worth while; *@now is the
 * time before, and then after. A thread that computes keeps the CPU for its whole time slice, so
 * beside such a thread the caller does better to sleep and be woken.
 */
static inline uint64_t
app_yield(const struct ulnet_core *core, uint64_t *now)
{
	uint64_t before = *now;

	sched_yield();
	*now = ulnet_time_ns(core);
	return *now - before < APP_LONG_YIELD_NS ? 0 : *now + APP_YIELD_PAUSE * (*now - before);
}

#endif
