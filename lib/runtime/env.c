/* SPDX-License-Identifier: BSD-3-Clause */
/* The real clock and allocator. */
#include "runtime/env.h"
#include "util/os.h"

#include <numa.h>
#include <numaif.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

/* Smaller blocks come from malloc's heap, without NUMA placement. */
#define MAP_THRESHOLD 4096

/* Not the cycle counter: its real rate can differ from the nominal one by 2,000 ppm. */
static uint64_t
monotonic_now(void *ctx)
{
	struct timespec now;

	(void)ctx;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * UL_MS + (uint64_t)now.tv_nsec;
}

void *
ul_native_alloc(void *ctx, size_t size, int node)
{
	void *addr;

	(void)ctx;
	if (size < MAP_THRESHOLD) {
		size = UL_ROUND_UP(UL_MAX(size, 1), UL_CACHE_LINE);
		addr = aligned_alloc(UL_CACHE_LINE, size);
		return addr != NULL ? memset(addr, 0, size) : NULL;
	}
	addr = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		    -1, 0);
	if (addr == MAP_FAILED)
		return NULL;
	/* Sparse tables would otherwise become resident 2 MiB at a time. */
	madvise(addr, size, MADV_NOHUGEPAGE);
	ul_bind_to_node(addr, size, node, MPOL_PREFERRED);
	return addr;
}

void
ul_native_free(void *ctx, void *addr, size_t size)
{
	(void)ctx;
	if (size < MAP_THRESHOLD)
		free(addr);
	else
		munmap(addr, size);
}

void
ul_env_native(struct ul_env *env)
{
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	*env = (struct ul_env){
		.now = monotonic_now,
		.real_time = true,
		.alloc = ul_native_alloc,
		.free = ul_native_free,
		.incarnation = (uint64_t)wall.tv_sec * 1000000 + (uint64_t)wall.tv_nsec / 1000,
	};
}
