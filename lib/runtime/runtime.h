/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The bottom layer of an engine: its environment and its executors.
 *
 * Each layer above keeps its state in a structure that begins with that of the layer below:
 * ul_runtime, ul_mem, ul_links, ul_lnet, ulnet_engine. A layer thus finds its own state from the
 * runtime, at no cost, and knows nothing of what follows. Data cores nest in the same way:
 * ulnet_core, ul_mem_core, ul_lnet_core.
 */
#ifndef UL_RUNTIME_RUNTIME_H
#define UL_RUNTIME_RUNTIME_H

#include "runtime/core.h"
#include "runtime/core_set.h"
#include "runtime/env.h"

/*
 * The management core has two lanes, so that nothing urgent waits behind a registration.
 * The control lane connects, accepts, revokes keys and kills queue pairs.
 * The slow lane registers memory and grows pools.
 */
struct ul_runtime {
	struct ul_env env;
	struct ul_exec control;
	struct ul_exec slow;
	struct ul_counters control_counters; /* what belongs to no net */
	struct ul_counters slow_counters;
	bool threaded;        /* the lanes have threads of their own now */
	int control_epoll_fd; /* while threaded: what wakes the control lane, besides calls */
	unsigned core_count;
	struct ulnet_core *cores[UL_MAX_CORES];
	atomic_bool stopping; /* set by the control lane */
};

/* For public calls, which are given the engine. */
static inline struct ul_runtime *
ul_runtime_of(const struct ulnet_engine *engine)
{
	return (struct ul_runtime *)engine;
}

static inline void *
ul_alloc(const struct ul_runtime *runtime, size_t size, int node)
{
	return runtime->env.alloc(runtime->env.ctx, size, node);
}

/* @addr may be NULL. */
static inline void
ul_free(const struct ul_runtime *runtime, void *addr, size_t size)
{
	if (addr != NULL)
		runtime->env.free(runtime->env.ctx, addr, size);
}

/* Control lane: wake it whenever @fd is readable. Neither does anything in a stepped engine. */
void ul_control_watch(struct ul_runtime *runtime, int fd);
void ul_control_unwatch(struct ul_runtime *runtime, int fd);

#endif
