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
struct cpu_survey {
	pthread_mutex_t lock;
	struct ulnet_core_info cores[MAX_LANES];
	unsigned core_count;
	cpu_set_t used;
	bool shared;         /* two are pinned to one CPU */
	atomic_bool crowded; /* that, or they outnumber their CPUs */
};

#define CPU_SURVEY_INIT                                                                            \
	{                                                                                          \
		.lock = PTHREAD_MUTEX_INITIALIZER                                                  \
	}

/* Thread: the one attached to @core. Returns the core's index. */
unsigned cpu_survey_add(struct cpu_survey *survey, const struct ulnet_core *core);

static inline bool
cpu_survey_crowded(const struct cpu_survey *survey)
{
	return atomic_load_explicit(&survey->crowded, memory_order_relaxed);
}

/*
 * Note the CPUs that the process may use, before EAL pins it. A lone --listen or --connect gets a
 * default lcore here, so that two of them on one host do not land on the same CPU.
 */
void cpus_init(struct options *options);

/*
 * Write an --lcores value that gives a server the client's lcores on other CPUs, as far as there
 * are any. Returns false if some threads have to share.
 */
bool cpus_place_server(const struct cpu_survey *client, const struct app_node_opts *node,
		       char map[LCORE_MAP_SIZE]);

#endif
