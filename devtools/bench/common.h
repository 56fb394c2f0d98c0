/* SPDX-License-Identifier: BSD-3-Clause */
/* What the benchmark programs on ulnet share. */
#ifndef UL_DEVTOOLS_BENCH_COMMON_H
#define UL_DEVTOOLS_BENCH_COMMON_H

#include <errno.h>
#include <sys/resource.h>
#include <ulnet/ulnet.h>

#include "host.h"

#define BENCH_SECONDS 0.25

/* A port that needs no privilege; every other tunable keeps its default. */
#define BENCH_PORT "service=9988"
static const char *const bench_settings[] = {BENCH_PORT, NULL};

/* An address in 127.128.0.0/9 for each @number, such as a process's identifier. */
static inline struct ulnet_nid
bench_loopback_nid(uint32_t number)
{
	return (struct ulnet_nid){.type = ULNET_NET_TCP, .addr = {0x7f800000U + number}};
}

static inline void
bench_allow_all_files(void)
{
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

static inline void
bench_require(int rc)
{
	if (rc < 0)
		errx(1, "error %d; the last set-up error was: %s", rc, ulnet_last_error());
}

#endif
