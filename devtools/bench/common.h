/* SPDX-License-Identifier: BSD-3-Clause */
/* What the small benchmark programs share. */
#ifndef UL_DEVTOOLS_BENCH_COMMON_H
#define UL_DEVTOOLS_BENCH_COMMON_H

#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <ulnet/ulnet.h>

#define BENCH_SECONDS 0.25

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

static inline void
bench_require(int rc)
{
	if (rc < 0)
		errx(1, "error %d; the last set-up error was: %s", rc, ulnet_last_error());
}

#endif
