/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet's heap: chunks of shareable memory, each a region. Thread: the slow lane. */
#ifndef UL_MEM_HEAP_H
#define UL_MEM_HEAP_H

#include "mem/region.h"

/* Whoever divides a chunk keeps a table of @table_size zeroed bytes with it. */
struct ul_chunk_spec {
	size_t size; /* a multiple of UL_PAGE */
	size_t table_size;
	int node;
	enum ul_region_kind kind;
	bool lazy;
	struct ul_pool *buffers; /* the pool of application buffers that it backs, or NULL */
	uint32_t buffer_size;
	bool shared; /* ulnet_mem_alloc() divides it */
};

struct ul_chunk {
	struct ul_chunk_spec spec;
	struct ul_mem *mem;
	struct ulnet_region *region;
	char *base;
	void *mapping; /* what is to be freed */
	size_t mapped;
	int fd;
	uint64_t table[];
};

/* Zeroed and registered, or the error text is set. ul_region_retire() gives it back. */
int ul_chunk_create(struct ul_mem *mem, const struct ul_chunk_spec *spec,
		    struct ul_chunk **created);

/* For the removal of its region. */
void ul_chunk_free(struct ul_chunk *chunk);

#endif
