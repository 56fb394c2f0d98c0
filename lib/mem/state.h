/* SPDX-License-Identifier: BSD-3-Clause */
/* What lib/mem keeps for an engine, and for each of its cores. */
#ifndef UL_MEM_STATE_H
#define UL_MEM_STATE_H

#include <pthread.h>

#include "mem/mem.h"
#include "mem/table.h"

#define UL_PAGE 4096U
#define UL_MIB (UINT64_C(1) << 20)

/* Two for each interface: its device, and after a failover the old device while that drains. */
#define UL_DOMAIN_SLOTS 32

#define UL_BUF_CLASSES 3
#define UL_BOUNCE_CLASSES 2

/* A pool set whose items each own a piece of the heap. */
struct ul_buffer_set {
	struct ul_pool_set *set;
	struct ulnet_core *core;
	uint32_t size;
};

struct ul_mem_core {
	struct ulnet_core core; /* first */
	struct ul_buffer_set messages;
	struct ul_buffer_set buffers[UL_BUF_CLASSES];
	struct ul_buffer_set bounces[UL_BOUNCE_CLASSES];
};

struct ul_mem {
	struct ul_runtime runtime; /* first: see runtime/runtime.h */

	/* Read by every core. */
	struct ul_table table;
	bool has_membarrier; /* membarrier() works, so a hold needs no fence: see region.h */
	atomic_bool stopping;
	_Atomic uint32_t pressure; /* rises whenever an allocation or registration fails */
	_Atomic uint32_t idle_ms;  /* the shortest pool_idle; 0 before the first net */

	_Atomic uint32_t calls UL_ALIGNED; /* ul_calls in flight outside any domain */
	/* Indirect keys of cancelled transfers, which may be mapped though no region is held. */
	_Atomic uint32_t abandoned_keys;
	_Atomic uint64_t sink_bytes; /* pinned by MRs made for single sinks: see headroom.h */

	/* Slow thread only. */
	struct ul_list regions UL_ALIGNED; /* oldest first; includes closing regions */
	struct ul_list spare_regions;
	struct ul_list draining; /* closed regions that a transfer still holds */
	struct ul_timer drain_timer;
	uint32_t region_count;
	uint64_t last_serial;
	uint64_t mr_bytes;
	struct ul_domain *domains[UL_DOMAIN_SLOTS];
	struct ul_list shared_chunks; /* the chunks that ulnet_mem_alloc() allocates from */
	uint64_t shared_bytes;
	uint32_t buffer_cap; /* the largest cap that any interface asks for, or 0 */
	bool started;        /* ul_mem_init() has run */
	bool finished;       /* ul_mem_fini() is running */

	/* Control thread only. */
	struct ul_list mapped_sg_tables UL_ALIGNED;

	/* DPDK's memory. The slow thread and DPDK's callbacks take the lock. */
	pthread_mutex_t dpdk_lock;
	struct ul_list dpdk_regions;
	struct ul_timer dpdk_timer;
	bool dpdk_events;
};

static inline struct ul_mem *
ul_mem_of(const struct ul_runtime *runtime)
{
	return UL_CONTAINER(runtime, struct ul_mem, runtime);
}

static inline struct ul_mem_core *
ul_mem_core_of(const struct ulnet_core *core)
{
	return UL_CONTAINER(core, struct ul_mem_core, core);
}

/* Report a lack of memory. Within a second, spare pools and cached keys are then freed. */
static inline void
ul_mem_note_pressure(struct ul_mem *mem)
{
	atomic_fetch_add_explicit(&mem->pressure, 1, memory_order_relaxed);
}

static inline uint32_t
ul_mem_pressure(struct ul_mem *mem)
{
	return atomic_load_explicit(&mem->pressure, memory_order_relaxed);
}

#endif
