/* SPDX-License-Identifier: BSD-3-Clause */
/* The heap's chunks: each is a sealed memfd where that is allowed, on a chosen NUMA node. */
#include <fcntl.h>
#include <numaif.h>
#include <rte_eal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mem/heap.h"
#include "util/os.h"

#define FILE_NAME "ulnet-heap"
#define HUGE_PAGE (2 * UL_MIB)
#define MFD_HUGE_PAGE (MFD_HUGETLB | 21U << 26) /* <linux/memfd.h> clashes with <sys/mman.h> */

/* Map @fd, or with -1 anonymous memory. On failure @fd is closed. */
static int
map_pages(struct ul_chunk *chunk, size_t size, int fd)
{
	void *addr = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  fd >= 0 ? MAP_SHARED : MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, fd, 0);
	int rc = -errno;

	if (addr == MAP_FAILED) {
		ul_close(&fd);
		return rc;
	}
	chunk->fd = fd;
	chunk->base = addr;
	chunk->mapping = addr;
	chunk->mapped = size;
	return 0;
}

static void
unmap(struct ul_chunk *chunk)
{
	if (chunk->mem->runtime.env.stepped) {
		ul_free(&chunk->mem->runtime, chunk->mapping, chunk->mapped);
		return;
	}
	munmap(chunk->mapping, chunk->mapped);
	if (chunk->fd < 0)
		return;
	/* A peer's mapping may keep the file alive for a while, so free the pages now. */
	fallocate(chunk->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)chunk->mapped);
	close(chunk->fd);
}

static bool
map_huge(struct ul_chunk *chunk)
{
	const struct ul_chunk_spec *spec = &chunk->spec;
	size_t size = UL_ROUND_UP(spec->size, HUGE_PAGE);
	int fd;

	if (rte_eal_has_hugepages() == 0 || spec->size < HUGE_PAGE)
		return false;
	fd = ul_memfd_create(FILE_NAME, size, MFD_HUGE_PAGE);
	if (fd < 0 || map_pages(chunk, size, fd) != 0)
		return false;
	ul_bind_to_node(chunk->mapping, chunk->mapped, spec->node, MPOL_BIND);
	/* Fault the huge pages in now: if there are too few, a later access would raise SIGBUS. */
	if (madvise(chunk->mapping, chunk->mapped, MADV_POPULATE_WRITE) == 0)
		return true;
	unmap(chunk);
	return false;
}

static int
map_chunk(struct ul_chunk *chunk)
{
	const struct ul_chunk_spec *spec = &chunk->spec;
	int fd, rc;

	if (chunk->mem->runtime.env.stepped) {
		chunk->fd = -1;
		chunk->mapped = spec->size + UL_PAGE;
		chunk->mapping = ul_alloc(&chunk->mem->runtime, chunk->mapped, spec->node);
		if (chunk->mapping == NULL)
			return -ENOMEM;
		chunk->base = (char *)chunk->mapping + -(uintptr_t)chunk->mapping % UL_PAGE;
		return 0;
	}
	if (map_huge(chunk))
		return 0;
	/* If the memfd is refused, use anonymous memory: only shm's one-copy path needs a file. */
	fd = ul_memfd_create(FILE_NAME, spec->size, 0);
	if (fd == -EMFILE)
		return fd;
	rc = map_pages(chunk, spec->size, UL_MAX(fd, -1));
	if (rc == 0)
		ul_bind_to_node(chunk->mapping, chunk->mapped, spec->node, MPOL_PREFERRED);
	return rc;
}

static int
explain(int rc, size_t size)
{
	return UL_FAIL(rc, "the heap cannot grow by %zu KiB (%s): %s", size / 1024, strerror(-rc),
		       ul_os_advice(-rc));
}

int
ul_chunk_create(struct ul_mem *mem, const struct ul_chunk_spec *spec, struct ul_chunk **created)
{
	size_t bytes = sizeof(struct ul_chunk) + spec->table_size;
	struct ul_chunk *chunk = ul_alloc(&mem->runtime, bytes, spec->node);
	struct ul_region_spec region = {.length = spec->size,
					.kind = spec->kind,
					.lazy = spec->lazy,
					.node = spec->node,
					.chunk = chunk};
	int rc;

	if (chunk == NULL)
		return explain(-ENOMEM, spec->size);
	chunk->spec = *spec;
	chunk->mem = mem;
	rc = map_chunk(chunk);
	if (rc != 0) {
		ul_free(&mem->runtime, chunk, bytes);
		return explain(rc, spec->size);
	}
	ul_count(&mem->runtime.slow_counters.heap_bytes, (int64_t)spec->size);
	region.start = (uintptr_t)chunk->base;
	/* Do not let peers on shm map the message buffers. */
	region.fd = spec->kind != UL_REGION_MESSAGES ? chunk->fd : -1;
	/* DPDK may just have freed this address range, and left a stale region there. */
	ul_dpdk_retire_regions(mem, region.start, region.start + region.length);
	rc = ul_region_add(mem, &region, &chunk->region);
	if (rc != 0) {
		ul_chunk_free(chunk);
		return rc;
	}
	*created = chunk;
	return 0;
}

void
ul_chunk_free(struct ul_chunk *chunk)
{
	struct ul_runtime *runtime = &chunk->mem->runtime;

	ul_count(&runtime->slow_counters.heap_bytes, -(int64_t)chunk->spec.size);
	unmap(chunk);
	ul_free(runtime, chunk, sizeof(*chunk) + chunk->spec.table_size);
}
