/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Memory of every kind for the workload's buffers. No range is used twice, and a released range is
 * poisoned, so that any late access is detected.
 */
#include <sanitizer/asan_interface.h>

#include "sim/heap.h"
#include "sim/random/run.h"

#define PAGE 4096U
#define AREA_SIZE (64U << 10)
#define MR_BOUNDARY (2U << 20) /* a multiple of every max_mr_size that a run uses */
#define GUARD 0x5a

enum area_kind {
	AREA_UNREGISTERED,
	AREA_HEAP,
	AREA_REGION,
	AREA_LAZY,
	AREA_KINDS,
};

struct area {
	struct ul_list link;
	enum area_kind kind;
	uint8_t *addr;
	size_t size;
	size_t start, used; /* the range between these has been given to buffers */
	unsigned users;
	struct ulnet_region *region;
};

static bool
is_all(const uint8_t *bytes, size_t size, uint8_t value)
{
	return size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Call it when no buffer uses the area any more. */
static void
check_untouched(const struct host *host, const struct area *area)
{
	REQUIRE(host->run, is_all(area->addr + area->start, area->used - area->start, GUARD),
		"ownership: memory at %p was written after its final event", (void *)area->addr);
}

static int
obtain(struct host *host, struct area *area)
{
	struct ulnet_region_opts opts = {.size = sizeof(opts), .length = area->size};
	void *addr;
	int rc;

	if (area->kind == AREA_HEAP) {
		rc = ulnet_mem_alloc(host->node->engine, area->size, ULNET_NODE_ANY, &addr);
		if (rc != 0)
			return rc;
		area->addr = addr;
		REQUIRE(host->run,
			(uintptr_t)addr % PAGE == 0 &&
				is_all(area->addr + area->start, area->size - area->start, 0),
			"heap memory is not aligned and zeroed");
		return 0;
	}
	opts.addr = area->addr = sim_heap_alloc(host, area->size);
	opts.flags = area->kind == AREA_LAZY ? ULNET_REGION_LAZY : 0;
	if (area->kind == AREA_UNREGISTERED)
		return 0;
	return ulnet_region_register(host->node->engine, &opts, &area->region);
}

static struct area *
create_area(struct host *host, enum area_kind kind, size_t size)
{
	struct area *area = sim_heap_alloc(host, sizeof(*area));
	int rc;

	area->kind = kind;
	if (chance(host->run, 10))
		area->used = area->start = MR_BOUNDARY - between(host->run, 1, 4) * PAGE;
	area->size = area->start + UL_MAX(size, AREA_SIZE);
	rc = obtain(host, area);
	if (rc != 0) {
		REQUIRE(host->run, !host->run->undisturbed, "no memory of kind %d: %s", kind,
			ulnet_last_error());
		return NULL;
	}
	SIM_TRACE(host->run->world, "node %u: area of kind %d at %p + %zu", host->node->number,
		  kind, (void *)area->addr, area->size);
	ul_list_prepend(&host->areas, &area->link);
	return area;
}

static struct area *
find_area(struct host *host, enum area_kind kind, size_t size)
{
	UL_LIST_FOREACH(link, &host->areas) {
		struct area *area = UL_CONTAINER(link, struct area, link);

		if (area->kind == kind && area->size - area->used >= size)
			return area;
	}
	/* Inside a callback, no memory can be registered, as that blocks. */
	if (kind != AREA_UNREGISTERED && host->run->world->current != NULL)
		return NULL;
	return create_area(host, kind, size);
}

static bool
take_from_pool(struct host *host, unsigned core, struct extent *extent)
{
	unsigned other = below(host->run, host->node->config.cores);
	void *addr;
	int rc;

	/* One core may take a buffer and another give it back. */
	if (host->run->world->current == NULL && host_can_call(host, other))
		core = other;
	rc = ulnet_buf_get(host->node->cores[core], extent->size, &addr);
	REQUIRE(host->run, rc == 0 || rc == -EAGAIN, "ulnet_buf_get() returns %d", rc);
	if (rc != 0)
		return false;
	REQUIRE(host->run, (uintptr_t)addr % PAGE == 0, "a pool buffer is not aligned");
	extent->addr = addr;
	memset(addr, GUARD, extent->size);
	return true;
}

/* Each extent has its own pages, since a device may round a registration out to pages. */
void
extent_take(struct host *host, unsigned core, size_t size, struct extent *extent)
{
	size_t whole = UL_ROUND_UP(size, PAGE);
	struct area *area;

	*extent = (struct extent){.size = size};
	if (size <= ULNET_MAX_PAYLOAD && chance(host->run, 20) &&
	    take_from_pool(host, core, extent))
		return;
	area = find_area(host, below(host->run, AREA_KINDS), whole);
	if (area == NULL)
		area = find_area(host, AREA_UNREGISTERED, whole);
	extent->area = area;
	extent->addr = memset(area->addr + area->used, GUARD, whole);
	area->used += whole;
	area->users++;
}

/* The caller has overwritten the data with guard bytes, so the whole extent must be guard. */
void
extent_release(struct host *host, unsigned core, const struct extent *extent)
{
	REQUIRE(host->run, is_all(extent->addr, extent->size, GUARD),
		"guard: bytes next to the buffer at %p were changed", (void *)extent->addr);
	if (extent->area == NULL) {
		REQUIRE(host->run, ulnet_buf_put(host->node->cores[core], extent->addr) == 0,
			"a pool buffer is not taken back");
		return;
	}
	ASAN_POISON_MEMORY_REGION(extent->addr, UL_ROUND_UP(extent->size, PAGE));
	extent->area->users--;
}

void
extent_wipe(void *addr, size_t size)
{
	memset(addr, GUARD, size);
}

static void
retire(struct host *host, struct area *area)
{
	struct sim_node *node = host->node;
	int rc = 0;

	ASAN_UNPOISON_MEMORY_REGION(area->addr + area->start, area->used - area->start);
	check_untouched(host, area);
	ul_list_remove(&area->link);
	SIM_TRACE(node->world, "node %u: area at %p goes", node->number, (void *)area->addr);
	if (area->kind == AREA_HEAP)
		rc = ulnet_mem_free(node->engine, area->addr);
	else if (area->region != NULL)
		rc = ulnet_region_unregister(node->engine, area->region);
	REQUIRE(host->run, rc == 0, "idle memory of kind %d cannot be given up: %d", area->kind,
		rc);
	if (area->kind == AREA_HEAP)
		return;
	FOR_EACH_RAIL(rail, host)
		REQUIRE(host->run, sim_reach(rail_hca(rail), area->addr, area->size) == 0,
			"ownership: the device reaches unregistered memory at %p",
			(void *)area->addr);
	sim_heap_free(host, area->addr, area->size);
}

/* Give up the idle areas: all, or those that are nearly used up. Not from a callback. */
void
areas_retire(struct host *host, bool all)
{
	UL_LIST_FOREACH(link, &host->areas) {
		struct area *area = UL_CONTAINER(link, struct area, link);

		if (area->users == 0 && (all || area->size - area->used < AREA_SIZE / 2))
			retire(host, area);
	}
}

/* Forget the host's areas: its engine is gone, with its heap and its regions. */
void
areas_abandon(struct host *host)
{
	UL_LIST_FOREACH(link, &host->areas) {
		struct area *area = UL_CONTAINER(link, struct area, link);

		ASAN_UNPOISON_MEMORY_REGION(area->addr + area->start, area->used - area->start);
		if (area->kind == AREA_HEAP)
			continue;
		if (area->users == 0)
			check_untouched(host, area);
		sim_heap_free(host, area->addr, area->size);
	}
	ul_list_init(&host->areas);
}
