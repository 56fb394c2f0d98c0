/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK's memory as lazy regions. A run of mapped pages becomes a region when a transfer first uses
 * it. DPDK's free event closes the region before any page is unmapped. That callback holds DPDK's
 * lock on an unknown thread, so it must not wait: the slow thread removes the region later.
 */
#include <rte_eal_memconfig.h>
#include <rte_fbarray.h>
#include <rte_memory.h>

#include "mem/region.h"

#define CALLBACK_NAME "ulnet"
#define REAP_MS 250

static bool
overlaps(const struct ulnet_region *region, uintptr_t start, uintptr_t end)
{
	return region->spec.start < end && start < region->spec.start + region->spec.length;
}

static void
on_event(enum rte_mem_event type, const void *addr, size_t length, void *arg)
{
	struct ul_mem *mem = arg;

	if (type != RTE_MEM_EVENT_FREE)
		return;
	pthread_mutex_lock(&mem->dpdk_lock);
	UL_LIST_FOREACH(node, &mem->dpdk_regions) {
		struct ulnet_region *region = UL_CONTAINER(node, struct ulnet_region, side_link);

		if (overlaps(region, (uintptr_t)addr, (uintptr_t)addr + length))
			atomic_store(&region->serial, 0);
	}
	pthread_mutex_unlock(&mem->dpdk_lock);
}

/* Regions that DPDK's free event has closed are retired too, whatever the range. */
void
ul_dpdk_retire_regions(struct ul_mem *mem, uintptr_t start, uintptr_t end)
{
	struct ul_list gone;

	ul_list_init(&gone);
	pthread_mutex_lock(&mem->dpdk_lock);
	UL_LIST_FOREACH(node, &mem->dpdk_regions) {
		struct ulnet_region *region = UL_CONTAINER(node, struct ulnet_region, side_link);

		if (atomic_load(&region->serial) == 0 || overlaps(region, start, end))
			ul_list_move(&gone, node);
	}
	pthread_mutex_unlock(&mem->dpdk_lock);
	UL_LIST_FOREACH(node, &gone) {
		ul_list_remove(node);
		ul_region_retire(UL_CONTAINER(node, struct ulnet_region, side_link));
	}
}

static void
start_reaping(struct ul_mem *mem)
{
	if (mem->dpdk_events && !ul_list_empty(&mem->dpdk_regions) &&
	    !ul_timer_running(&mem->dpdk_timer))
		ul_timer_start(&mem->runtime.slow.timers, &mem->dpdk_timer, REAP_MS);
}

static void
on_reap(struct ul_timer *timer)
{
	struct ul_mem *mem = UL_CONTAINER(timer, struct ul_mem, dpdk_timer);

	if (atomic_load(&mem->stopping))
		return;
	ul_dpdk_retire_regions(mem, 0, 0);
	start_reaping(mem);
}

/* The list of pages at @addr, or NULL. A list that may go without a free event does not count. */
static struct rte_memseg_list *
list_at(const struct ul_mem *mem, uintptr_t addr)
{
	struct rte_memseg_list *list = rte_mem_virt2memseg_list((void *)addr);

	return list == NULL || (list->external != 0 && !(mem->dpdk_events && list->heap != 0))
		       ? NULL
		       : list;
}

bool
ul_dpdk_has(const struct ul_mem *mem, uintptr_t addr)
{
	return !mem->runtime.env.stepped && list_at(mem, addr) != NULL;
}

/* The file of the page at @addr, or a negative number, and the offset of @addr in that file. */
static int
file_at(const char *addr, uint64_t *offset)
{
	const struct rte_memseg *page = rte_mem_virt2memseg(addr, NULL);
	size_t start;

	if (page == NULL || page->addr == NULL || rte_memseg_get_fd_offset(page, &start) != 0)
		return -1;
	*offset = start + (size_t)(addr - (const char *)page->addr);
	return rte_memseg_get_fd(page);
}

void
ul_dpdk_find_file(struct ul_mr_attr *attr)
{
	uint64_t first = 0, last = 0;
	int fd = file_at(attr->addr, &first);

	if (fd < 0 || file_at((char *)attr->addr + attr->length - 1, &last) != fd ||
	    last - first != attr->length - 1)
		return;
	attr->fd = fd;
	attr->fd_offset = first;
	attr->fd_unsealed = true;
}

/* Under DPDK's lock: find the run of mapped pages around @addr. False if there is none. */
static bool
find_run(const struct ul_mem *mem, uintptr_t addr, uintptr_t *start, uintptr_t *end)
{
	struct rte_memseg_list *list = list_at(mem, addr);
	unsigned page;
	int before, after;

	if (list == NULL)
		return false;
	page = (unsigned)((addr - (uintptr_t)list->base_va) / list->page_sz);
	/* Both counts include the page itself. */
	before = rte_fbarray_find_rev_contig_used(&list->memseg_arr, page);
	after = rte_fbarray_find_contig_used(&list->memseg_arr, page);
	if (before <= 0 || after <= 0)
		return false;
	*start = (uintptr_t)list->base_va + (page + 1 - (unsigned)before) * list->page_sz;
	*end = (uintptr_t)list->base_va + (page + (unsigned)after) * list->page_sz;
	return true;
}

/* Narrow the range to the gap between regions in which @addr lies. */
static void
clip(struct ul_mem *mem, uintptr_t addr, uintptr_t *start, uintptr_t *end)
{
	const struct ulnet_region *other;

	while ((other = ul_table_overlap(&mem->table, *start, *end)) != NULL) {
		if (other->spec.start > addr)
			*end = other->spec.start;
		else
			*start = other->spec.start + other->spec.length;
	}
}

static bool
add_region_locked(struct ul_mem *mem, uintptr_t addr)
{
	struct ul_region_spec spec = {.kind = UL_REGION_DPDK, .lazy = true, .fd = -1};
	struct ulnet_region *region;
	uintptr_t end;

	if (!find_run(mem, addr, &spec.start, &end))
		return false;
	clip(mem, addr, &spec.start, &end);
	spec.length = end - spec.start;
	if (ul_region_add(mem, &spec, &region) != 0)
		return false;
	pthread_mutex_lock(&mem->dpdk_lock);
	ul_list_append(&mem->dpdk_regions, &region->side_link);
	pthread_mutex_unlock(&mem->dpdk_lock);
	start_reaping(mem);
	return true;
}

bool
ul_dpdk_add_region(struct ul_mem *mem, uintptr_t addr)
{
	const struct ulnet_region *region;
	bool added;

	if (mem->runtime.env.stepped)
		return false;
	ul_dpdk_retire_regions(mem, 0, 0);
	region = ul_table_find(&mem->table, addr);
	if (region != NULL)
		return region->spec.kind == UL_REGION_DPDK;
	rte_mcfg_mem_read_lock();
	added = add_region_locked(mem, addr);
	rte_mcfg_mem_read_unlock();
	return added;
}

void
ul_dpdk_init(struct ul_mem *mem)
{
	pthread_mutex_init(&mem->dpdk_lock, NULL);
	ul_list_init(&mem->dpdk_regions);
	ul_timer_init(&mem->dpdk_timer, on_reap);
	/* Without hugepages DPDK refuses the callback, but then its memory never changes. */
	mem->dpdk_events = !mem->runtime.env.stepped &&
			   rte_mem_event_callback_register(CALLBACK_NAME, on_event, mem) == 0;
}

void
ul_dpdk_fini(struct ul_mem *mem)
{
	if (mem->dpdk_events)
		rte_mem_event_callback_unregister(CALLBACK_NAME, mem);
	ul_timer_stop(&mem->dpdk_timer);
	pthread_mutex_destroy(&mem->dpdk_lock);
}
