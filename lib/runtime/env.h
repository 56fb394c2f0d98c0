/* SPDX-License-Identifier: BSD-3-Clause */
/* What an engine takes from the world. The simulator supplies its own. */
#ifndef UL_RUNTIME_ENV_H
#define UL_RUNTIME_ENV_H

#include "util/base.h"

struct ul_driver;
struct ul_sockets;

struct ul_env {
	void *ctx;
	/* Monotonic nanoseconds. Thread: any. */
	uint64_t (*now)(void *ctx);
	/* It runs with the kernel's clocks, whose coarse one is cheaper to read. */
	bool real_time;
	/*
	 * Zeroed private memory, aligned to a cache line, on a NUMA node or with -1 on any; NULL on
	 * failure. Pages of a large block cost nothing until touched. Thread: any but a data core.
	 */
	void *(*alloc)(void *ctx, size_t size, int node);
	void (*free)(void *ctx, void *addr, size_t size);
	/* If set, every RDMA net uses this driver, and its configuration carries ctx. */
	const struct ul_driver *driver;
	/* If set, every tcp net uses these calls in place of Linux's: see link/tcp/sockets.h. */
	const struct ul_sockets *sockets;
	/* Non-zero, and different at each start. */
	uint64_t incarnation;
	/*
	 * No EAL, threads or descriptors: one thread steps every executor, ul_exec_run() calls
	 * straight through, and the heap comes from alloc.
	 */
	bool stepped;
};

/* The real clock and allocator. EAL must be up. */
void ul_env_native(struct ul_env *env);

/* The native allocator, which needs no EAL. @ctx is unused. */
void *ul_native_alloc(void *ctx, size_t size, int node);
void ul_native_free(void *ctx, void *addr, size_t size);

#endif
