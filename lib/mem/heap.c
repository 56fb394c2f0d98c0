/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet_mem_alloc(): dividing chunks into blocks of whole pages, first fit, on the slow thread. */
#include "mem/heap.h"

#include <numa.h>
#include <unistd.h>

/*
 * The heap grows by a quarter within these limits: few files and MRs, and little unused memory
 * pinned.
 */
#define MIN_STEP UL_MIB
#define MAX_STEP (256 * UL_MIB)

/* The allocation table of a chunk. It lies outside the chunk, where no peer can reach it. */
struct blocks {
	struct ul_list link;
	struct ul_chunk *chunk;
	size_t pages, free_pages;
	size_t first_free; /* no page before this one is free */
	size_t first_new;  /* pages from this one on were never allocated, so are zero */
	/* At a block's first page: its page count, negated if the block is free. Elsewhere 0. */
	int32_t runs[];
};

static struct blocks *
blocks_of(struct ul_chunk *chunk)
{
	return (struct blocks *)chunk->table;
}

/*
 * Merge the free gap at @page with the gaps right after it, and return the merged length in pages.
 */
static size_t
merged_gap(struct blocks *blocks, size_t page)
{
	size_t end = page + (size_t)-blocks->runs[page];

	while (end < blocks->pages && blocks->runs[end] < 0) {
		size_t next = end + (size_t)-blocks->runs[end];

		blocks->runs[end] = 0;
		end = next;
	}
	blocks->runs[page] = -(int32_t)(end - page);
	return end - page;
}

static void *
carve(struct blocks *blocks, size_t page, size_t gap, size_t pages)
{
	char *addr = blocks->chunk->base + page * UL_PAGE;

	blocks->runs[page] = (int32_t)pages;
	if (gap > pages)
		blocks->runs[page + pages] = -(int32_t)(gap - pages);
	blocks->free_pages -= pages;
	if (page == blocks->first_free)
		blocks->first_free += pages;
	/* Zero by hand: punching a hole would leave the MRs pointing at the old pages. */
	if (page < blocks->first_new)
		memset(addr, 0, UL_MIN(pages, blocks->first_new - page) * UL_PAGE);
	blocks->first_new = UL_MAX(blocks->first_new, page + pages);
	return addr;
}

static void *
take_block(struct blocks *blocks, size_t pages, size_t alignment)
{
	size_t page = blocks->first_free;

	while (page < blocks->pages && blocks->free_pages >= pages) {
		size_t gap, lead;

		if (blocks->runs[page] > 0) {
			size_t next = page + (size_t)blocks->runs[page];

			if (page == blocks->first_free)
				blocks->first_free = next;
			page = next;
			continue;
		}
		gap = merged_gap(blocks, page);
		lead = -((uintptr_t)blocks->chunk->base + page * UL_PAGE) % alignment / UL_PAGE;
		if (gap >= lead + pages) {
			blocks->runs[page] = -(int32_t)lead;
			return carve(blocks, page + lead, gap - lead, pages);
		}
		page += gap;
	}
	return NULL;
}

static int
add_chunk(struct ul_mem *mem, size_t size, int node, struct blocks **added)
{
	size_t pages = size / UL_PAGE;
	struct ul_chunk_spec spec = {
		.size = size,
		.table_size = sizeof(struct blocks) + pages * sizeof(int32_t),
		.node = node,
		.kind = UL_REGION_HEAP,
		.shared = true,
	};
	struct ul_chunk *chunk;
	struct blocks *blocks;
	int rc = ul_chunk_create(mem, &spec, &chunk);

	if (rc != 0)
		return rc;
	blocks = blocks_of(chunk);
	blocks->chunk = chunk;
	blocks->pages = pages;
	blocks->free_pages = pages;
	blocks->runs[0] = -(int32_t)pages;
	ul_list_append(&mem->shared_chunks, &blocks->link);
	mem->shared_bytes += size;
	*added = blocks;
	return 0;
}

struct request {
	struct ul_mem *mem;
	size_t size, alignment;
	int node;
	void *addr;
};

static int
run_alloc(void *arg)
{
	struct request *request = arg;
	struct ul_mem *mem = request->mem;
	size_t step = UL_MIN(UL_MAX(mem->shared_bytes / 4 / UL_MIB * UL_MIB, MIN_STEP), MAX_STEP);
	size_t pages = request->size / UL_PAGE;
	size_t size = request->size + request->alignment - UL_PAGE; /* fits wherever a chunk lies */
	struct blocks *blocks;
	int rc;

	UL_LIST_FOREACH(node, &mem->shared_chunks) {
		blocks = UL_CONTAINER(node, struct blocks, link);
		if (request->node != ULNET_NODE_ANY && request->node != blocks->chunk->spec.node)
			continue;
		request->addr = take_block(blocks, pages, request->alignment);
		if (request->addr != NULL)
			return 0;
	}
	rc = add_chunk(mem, UL_MAX(step / size, 1) * size, request->node, &blocks);
	/* Near the memlock limit, a chunk of just the requested size may still fit. */
	if (rc == -ENOMEM && step / size > 1)
		rc = add_chunk(mem, size, request->node, &blocks);
	if (rc == 0)
		request->addr = take_block(blocks, pages, request->alignment);
	else
		ul_mem_note_pressure(mem);
	return rc;
}

/* Pages are allocated when touched, so without this limit a huge request would fail only then. */
static size_t
largest_block(const struct ul_runtime *runtime)
{
	size_t limit = (size_t)INT32_MAX * UL_PAGE - ULNET_MAX_ALIGNMENT;

	if (runtime->env.stepped)
		return limit;
	return UL_MIN(limit, (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE));
}

int
ulnet_mem_alloc_aligned(struct ulnet_engine *engine, size_t size, size_t alignment, int numa_node,
			void **addr)
{
	struct request request = {.alignment = UL_MAX(alignment, UL_PAGE), .node = numa_node};
	int rc;

	if (engine == NULL || addr == NULL || size == 0)
		return UL_FAIL(-EINVAL, "give ulnet_mem_alloc() an engine, a size and a result");
	if ((alignment & (alignment - 1)) != 0 || alignment > ULNET_MAX_ALIGNMENT)
		return UL_FAIL(-EINVAL,
			       "cannot align to %zu bytes: give a power of two up to 1 GiB",
			       alignment);
	/* Without /sys libnuma knows no node, and every core reports node 0. */
	if (numa_node < ULNET_NODE_ANY ||
	    (!ul_runtime_of(engine)->env.stepped && numa_node > UL_MAX(numa_max_node(), 0)))
		return UL_FAIL(-EINVAL, "there is no NUMA node %d: give another, or ULNET_NODE_ANY",
			       numa_node);
	if (size > largest_block(ul_runtime_of(engine)))
		return UL_FAIL(-ENOMEM, "%zu bytes are more than the host has: ask for less", size);
	request.mem = ul_mem_of(ul_runtime_of(engine));
	request.size = UL_ROUND_UP(size, UL_PAGE);
	rc = ul_exec_run(&ul_runtime_of(engine)->slow, run_alloc, &request);
	if (rc == 0)
		*addr = request.addr;
	return rc;
}

int
ulnet_mem_alloc(struct ulnet_engine *engine, size_t size, int numa_node, void **addr)
{
	return ulnet_mem_alloc_aligned(engine, size, 0, numa_node, addr);
}

static int
run_free(void *arg)
{
	const struct request *request = arg;
	struct ulnet_region *region = ul_table_find(&request->mem->table, (uintptr_t)request->addr);
	struct ul_chunk *chunk = region != NULL ? region->spec.chunk : NULL;
	struct blocks *blocks = chunk != NULL && chunk->spec.shared ? blocks_of(chunk) : NULL;
	size_t offset = blocks != NULL ? (size_t)((char *)request->addr - chunk->base) : 0;
	size_t page = offset / UL_PAGE;

	if (blocks == NULL || offset % UL_PAGE != 0 || blocks->runs[page] <= 0)
		return UL_FAIL(-EINVAL, "%p is not from ulnet_mem_alloc(), or was freed already",
			       request->addr);
	blocks->free_pages += (size_t)blocks->runs[page];
	blocks->runs[page] = -blocks->runs[page];
	blocks->first_free = UL_MIN(blocks->first_free, page);
	if (blocks->free_pages == blocks->pages) {
		ul_list_remove(&blocks->link);
		request->mem->shared_bytes -= chunk->spec.size;
		ul_region_retire(region);
	}
	return 0;
}

int
ulnet_mem_free(struct ulnet_engine *engine, void *addr)
{
	struct request request = {.addr = addr};

	if (engine == NULL)
		return UL_FAIL(-EINVAL, "give ulnet_mem_free() an engine");
	request.mem = ul_mem_of(ul_runtime_of(engine));
	return ul_exec_run(&ul_runtime_of(engine)->slow, run_free, &request);
}
