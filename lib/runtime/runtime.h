/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The bottom layer of an engine: its environment and its executors.
 *
 * Each layer above keeps its state in a structure that begins with the structure of the layer
 * below: ul_runtime, ul_mem, ul_links, ul_lnet, ulnet_engine. So a layer finds its state by casting
 * the runtime pointer, and does not know the layers above. Data cores nest in the same way:
 * ulnet_core, ul_mem_core, ul_lnet_core.
 */
#ifndef UL_RUNTIME_RUNTIME_H
#define UL_RUNTIME_RUNTIME_H

#include "runtime/core.h"
#include "runtime/core_set.h"
#include "runtime/env.h"
#include "runtime/grace.h"

/*
 * The management core runs two threads, so that nothing urgent waits behind a registration. The
 * control thread connects, accepts, revokes keys and destroys queue pairs. The slow thread
 * registers memory and grows pools.
 */
struct ul_runtime {
	struct ul_env env;
	struct ul_exec control;
	struct ul_exec slow;
	struct ul_counters control_counters; /* counts that belong to no interface */
	struct ul_counters slow_counters;
	bool threaded;        /* the control and slow threads are running */
	int control_epoll_fd; /* if threaded: device events that wake the control thread */
	unsigned core_count;
	struct ulnet_core *cores[UL_MAX_CORES];
	atomic_bool stopping; /* set by the control thread */
	struct ul_graces graces;
};

/* For public calls, which are given the engine. */
static inline struct ul_runtime *
ul_runtime_of(const struct ulnet_engine *engine)
{
	return (struct ul_runtime *)engine;
}

/* Read the engine's clock, in nanoseconds. An executor's `now` is cheaper, but may be stale. */
static inline uint64_t
ul_now(const struct ul_runtime *runtime)
{
	return runtime->env.now(runtime->env.ctx);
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

/* Control thread: start or stop waking when @fd is readable. Both do nothing in a simulation. */
void ul_control_watch(struct ul_runtime *runtime, int fd);
void ul_control_unwatch(struct ul_runtime *runtime, int fd);

#endif
