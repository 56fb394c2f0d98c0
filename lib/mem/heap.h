/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet's heap: chunks of shareable memory, each a region. Thread: the slow thread. */
#ifndef UL_MEM_HEAP_H
#define UL_MEM_HEAP_H

#include "mem/region.h"

/* The chunk gets a zeroed table of @table_size bytes, in which its user tracks allocations. */
struct ul_chunk_spec {
	size_t size; /* a multiple of UL_PAGE */
	size_t table_size;
	int node;
	enum ul_region_kind kind;
	bool lazy;
	struct ul_pool *buffers; /* the pool of application buffers that it backs, or NULL */
	uint32_t buffer_size;
	bool shared; /* ulnet_mem_alloc() allocates from it */
};

struct ul_chunk {
	struct ul_chunk_spec spec;
	struct ul_mem *mem;
	struct ulnet_region *region;
	char *base;
	void *mapping; /* the address to unmap or free */
	size_t mapped; /* the size of @mapping */
	int fd;
	uint64_t table[];
};

/* Create a zeroed, registered chunk, or set the error text. ul_region_retire() frees it. */
int ul_chunk_create(struct ul_mem *mem, const struct ul_chunk_spec *spec,
		    struct ul_chunk **created);

/* Called when the chunk's region is removed. */
void ul_chunk_free(struct ul_chunk *chunk);

#endif
