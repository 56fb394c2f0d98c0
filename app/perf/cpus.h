/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the polling threads run. */
#ifndef PERF_CPUS_H
#define PERF_CPUS_H

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "options.h"

#define LCORE_MAP_SIZE 4096

/* The data cores of this process. */
struct cpu_usage {
	pthread_mutex_t lock;
	struct ulnet_core_info cores[MAX_FLOWS];
	unsigned core_count;
	cpu_set_t used;
	bool shared;         /* two cores are pinned to one CPU */
	atomic_bool crowded; /* @shared, or there are more cores than CPUs */
};

#define CPU_USAGE_INIT                                                                             \
	{                                                                                          \
		.lock = PTHREAD_MUTEX_INITIALIZER                                                  \
	}

/* Record @core as number @index of the process. Thread: the one attached to @core. */
void cpu_usage_add(struct cpu_usage *usage, const struct ulnet_core *core, unsigned index);

/* The time for which all threads of the process have run. */
uint64_t cpu_time_ns(void);

static inline bool
cpu_usage_crowded(const struct cpu_usage *usage)
{
	return atomic_load_explicit(&usage->crowded, memory_order_relaxed);
}

/*
 * Record the CPUs that the process may use, before EAL pins it. Without lcore options, --listen and
 * --connect get different default CPUs, so that a pair on one host does not share a CPU.
 */
void cpus_init(struct options *options);

/* Keep the calling client of an incast off the CPU that is left for its own server, if it has one.
 */
void cpus_place_client(const struct options *options);

/*
 * Write an --lcores value for the server: the client's lcore numbers (one for an incast), on CPUs
 * that the client does not use if there are any. Returns false if some threads have to share a CPU.
 */
bool cpus_place_server(const struct cpu_usage *client, const struct options *options,
		       char map[LCORE_MAP_SIZE]);

#endif
