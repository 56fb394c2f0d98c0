/* SPDX-License-Identifier: BSD-3-Clause */
/* The clock, allocator and devices that an engine uses. The simulator supplies its own. */
#ifndef UL_RUNTIME_ENV_H
#define UL_RUNTIME_ENV_H

#include "util/base.h"

struct ul_driver;
struct ul_netdev_ops;
struct ul_sockets;

struct ul_env {
	void *ctx;
	/* Monotonic nanoseconds. Thread: any. */
	uint64_t (*now)(void *ctx);
	/* now() follows real time, so CLOCK_MONOTONIC_COARSE can tell when to call now() again. */
	bool real_time;
	/*
	 * Zeroed private memory, aligned to a cache line, on NUMA node @node (-1: any node); NULL
	 * on failure. Pages of a large block cost nothing until touched. Thread: any but a data
	 * core.
	 */
	void *(*alloc)(void *ctx, size_t size, int node);
	void (*free)(void *ctx, void *addr, size_t size);
	/* If set, every RDMA interface uses this driver, and passes ctx in its configuration. */
	const struct ul_driver *driver;
	/* If set, every tcp net uses these calls in place of Linux's: see link/tcp/sockets.h. */
	const struct ul_sockets *sockets;
	/* The same for the host's network devices: see util/netdev.h. */
	const struct ul_netdev_ops *netdevs;
	/* LNet's incarnation stamp: non-zero, and different at each start. */
	uint64_t incarnation;
	/*
	 * Simulation, without EAL, threads or file descriptors: one thread steps every executor,
	 * ul_exec_run() calls its function directly, and the heap comes from alloc().
	 */
	bool stepped;
};

/* The real clock and allocator. */
void ul_env_native(struct ul_env *env);

/* The native allocator, which needs no EAL. @ctx is unused. */
void *ul_native_alloc(void *ctx, size_t size, int node);
void ul_native_free(void *ctx, void *addr, size_t size);

#endif
