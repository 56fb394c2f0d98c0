/* SPDX-License-Identifier: BSD-3-Clause */
/* The clock and the CPUs, for benchmark programs on any library. */
#ifndef UL_DEVTOOLS_BENCH_HOST_H
#define UL_DEVTOOLS_BENCH_HOST_H

#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

static inline double
bench_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Pin the calling thread to the CPU that @text names. */
static inline void
bench_pin(const char *text)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtoul(text, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof(set), &set) != 0)
		err(1, "cannot run on CPU %s", text);
}

#endif
