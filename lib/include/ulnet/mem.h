/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that is registered with the devices in advance. */
#ifndef ULNET_MEM_H
#define ULNET_MEM_H

#include <stddef.h>
#include <stdint.h>
#include <ulnet/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ulnet_region;

/**
 * Take a registered buffer of at least @p size bytes, up to ULNET_MAX_PAYLOAD, from the core's
 * pools. It lies on the core's NUMA node and is aligned to 4096 bytes. Never blocks.
 *
 * Thread: the one attached to @p core.
 * @retval -EAGAIN   The pool is empty or at its cap: poll, then try again.
 * @retval -EMSGSIZE Too large.
 */
int ulnet_buf_get(struct ulnet_core *core, size_t size, void **buf);

/**
 * Give back a buffer that ulnet_buf_get() handed to any core of the engine.
 *
 * Thread: the one attached to @p core.
 * @retval -EINVAL @p buf is not a pool buffer or is free already, or the core is detached.
 */
int ulnet_buf_put(struct ulnet_core *core, void *buf);

#define ULNET_NODE_ANY (-1)

/**
 * Allocate zeroed, registered memory, aligned to 4096 bytes, from ulnet's heap. Peers on shm copy
 * straight from it. On failure ulnet_last_error() has the cause. Thread: any; it blocks.
 */
int ulnet_mem_alloc(struct ulnet_engine *engine, size_t size, int numa_node, void **addr);

#define ULNET_MAX_ALIGNMENT ((size_t)1 << 30)

/**
 * ulnet_mem_alloc() at a multiple of @p alignment, or of 4096 if that is more.
 * @retval -EINVAL @p alignment is not 0 or a power of two up to ULNET_MAX_ALIGNMENT.
 */
int ulnet_mem_alloc_aligned(struct ulnet_engine *engine, size_t size, size_t alignment,
			    int numa_node, void **addr);

/**
 * Free memory from ulnet_mem_alloc() or ulnet_mem_alloc_aligned(). Thread: any; it blocks.
 * @retval -EINVAL Not from ulnet_mem_alloc(), or freed already.
 */
int ulnet_mem_free(struct ulnet_engine *engine, void *addr);

enum ulnet_memory_type {
	ULNET_MEMORY_HOST = 0,
};

enum ulnet_region_flag {
	/** Register each part of the region when it is first used, instead of all of it now. */
	ULNET_REGION_LAZY = 1,
};

struct ulnet_region_opts {
	uint32_t size;
	uint32_t flags; /**< enum ulnet_region_flag */
	void *addr;
	uint64_t length;
	uint32_t memory_type; /**< enum ulnet_memory_type */
	uint32_t reserved;
};

/**
 * Register the application's memory with every net, including nets added later. The range must stay
 * mapped until it is unregistered. On failure ulnet_last_error() has the cause.
 *
 * Thread: any; it blocks.
 * @retval -EEXIST It overlaps another region.
 * @retval -ENOMEM The memlock limit is too low.
 */
int ulnet_region_register(struct ulnet_engine *engine, const struct ulnet_region_opts *opts,
			  struct ulnet_region **region);

/**
 * Afterwards no device or peer can reach the range through this region. Exposed buffers and waiting
 * operations in the range continue as unregistered memory: keep it mapped until their final events.
 *
 * Thread: any; it blocks.
 * @retval -EBUSY A transfer is using it; nothing was done.
 */
int ulnet_region_unregister(struct ulnet_engine *engine, struct ulnet_region *region);

#ifdef __cplusplus
}
#endif

#endif
