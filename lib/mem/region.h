/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Regions: memory whose lifetime ulnet knows. The slow thread creates, registers and removes them.
 *
 * A hold is a per-core reference count. A core holds a region by raising its count and then
 * checking that the serial number is unchanged. The slow thread closes a region by clearing the
 * serial number and then checking that every count is zero. Each side needs a barrier between its
 * store and its load; the slow thread issues both with membarrier(), so a core pays nothing and
 * nobody waits for a core. Region structures are reused but never freed, so stale pointers are
 * safe.
 */
#ifndef UL_MEM_REGION_H
#define UL_MEM_REGION_H

#include "mem/state.h"

#define UL_MAX_REGIONS 65536U

enum ul_region_kind {
	UL_REGION_USER,     /* from ulnet_region_register() */
	UL_REGION_HEAP,     /* a chunk of ulnet's heap */
	UL_REGION_MESSAGES, /* a chunk of message buffers: never remote, always registered */
	UL_REGION_DPDK,
};

struct ul_region_spec {
	uintptr_t start;
	uint64_t length;
	enum ul_region_kind kind;
	bool lazy;
	int node;               /* the NUMA node of UL_REGION_HEAP, or -1 */
	int fd;                 /* the sealed memfd mapped at start, or -1 */
	struct ul_chunk *chunk; /* freed with the region, or NULL */
};

struct ul_mr_entry {
	struct ul_mr *_Atomic mr; /* NULL until registered; stored last, with release */
	bool writable;
};

/* A region on one domain: an MR for every 1 << shift bytes from its start. */
struct ul_mr_array {
	unsigned shift;
	uint32_t count;
	uint32_t registered; /* MRs that exist; slow thread only */
	struct ul_mr_entry entries[];
};

struct ul_region_holds {
	_Atomic uint32_t count UL_ALIGNED;
};

struct ulnet_region {
	_Atomic uint64_t serial; /* never repeated; 0 while the region is closed */
	/* Constant while the region is held. */
	struct ul_mem *mem;
	struct ul_region_spec spec;
	struct ul_mr_array *mrs[UL_DOMAIN_SLOTS]; /* NULL if the domain was closing already */

	/* Slow thread only. */
	struct ul_list link;
	struct ul_list side_link; /* in mem->dpdk_regions or mem->draining */
	bool listed;              /* in mem->table */
	bool has_temp_mr;         /* a cached MR was made in this region */
	struct ul_call call;

	struct ul_list temp_mrs; /* control thread only: the cached MRs in this region */

	struct ul_region_holds holds[]; /* by core */
};

/* Data core: drop a hold. The release pairs with the slow thread's load in is_held(). */
static UL_INLINE void
ul_region_drop(_Atomic uint32_t *hold)
{
	atomic_store_explicit(hold, atomic_load_explicit(hold, memory_order_relaxed) - 1,
			      memory_order_release);
}

/* Data core, if mem->has_membarrier. The caller must then check that the serial is unchanged. */
static UL_INLINE void
ul_region_raise(_Atomic uint32_t *hold)
{
	atomic_store_explicit(hold, atomic_load_explicit(hold, memory_order_relaxed) + 1,
			      memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

static inline _Atomic uint32_t *
ul_region_hold_of(struct ulnet_region *region, const struct ulnet_core *core)
{
	return &region->holds[core->index].count;
}

/* Data core: hold the open region at @addr and store its serial number, or return NULL. */
struct ulnet_region *ul_region_hold(const struct ulnet_core *core, uintptr_t addr,
				    uint64_t *serial);

/* The bytes of a held region from @addr on; 0 if @addr lies outside the region. */
static inline uint64_t
ul_region_left(const struct ulnet_region *region, uintptr_t addr)
{
	uint64_t offset = addr - region->spec.start;

	return offset < region->spec.length ? region->spec.length - offset : 0;
}

/* The regions under one buffer's data and metadata, held by one data core. */
struct ul_hold_set {
	uint32_t count;
	struct ulnet_region *regions[2 * ULNET_MAX_PIECES];
};

/* Hold the region at @addr until the set is dropped. NULL if there is none, or the set is full. */
struct ulnet_region *ul_hold_set_add(struct ul_hold_set *set, const struct ulnet_core *core,
				     uintptr_t addr);
void ul_hold_set_drop(struct ul_hold_set *set, const struct ulnet_core *core);

/* The part of a region that one MR covers. */
struct ul_extent {
	uintptr_t start;
	uint64_t length;
	struct ul_mr *mr; /* NULL until it is registered */
	bool writable;
};

/* The extent at @addr on domain @slot. Thread: the slow thread, or a core that holds @region. */
static inline struct ul_extent
ul_region_extent(const struct ulnet_region *region, unsigned slot, uintptr_t addr)
{
	struct ul_mr_array *array = region->mrs[slot];
	uint64_t index = (addr - region->spec.start) >> array->shift;
	uint64_t offset = index << array->shift;
	struct ul_extent extent = {
		.start = region->spec.start + offset,
		.length = UL_MIN(region->spec.length - offset, UINT64_C(1) << array->shift),
		.mr = atomic_load_explicit(&array->entries[index].mr, memory_order_acquire),
	};

	extent.writable = extent.mr != NULL && array->entries[index].writable;
	return extent;
}

/* Whether @extent has an MR that covers @length bytes at @addr, and, for a @sink, is writable. */
static inline bool
ul_extent_serves(const struct ul_extent *extent, uintptr_t addr, uint32_t length, bool sink)
{
	return extent->mr != NULL && (extent->writable || !sink) &&
	       length <= extent->start + extent->length - addr;
}

/* The rest is for the slow thread. Functions that fail set the error text. region.c: */

void ul_regions_init(struct ul_mem *mem);
void ul_regions_fini(struct ul_mem *mem);

/* Add a region: register it with every domain, and open it. It must not overlap another. */
int ul_region_add(struct ul_mem *mem, const struct ul_region_spec *spec,
		  struct ulnet_region **added);

/* Close @region, unless a core holds it. */
bool ul_region_try_close(struct ulnet_region *region);

/* Open @region under a new serial number, so that cores can hold it. */
void ul_region_open(struct ulnet_region *region);

/* Close @region now, and remove it with its chunk as soon as no transfer holds it. */
void ul_region_retire(struct ulnet_region *region);

/* region_mr.c: */

/* Give @region its MR array on @domain and, unless it is lazy, its MRs. Failure leaves neither. */
int ul_region_attach(struct ulnet_region *region, struct ul_domain *domain);
void ul_region_detach(struct ulnet_region *region, struct ul_domain *domain);

/* Create the missing MRs of the open regions under @length bytes at @addr. */
int ul_region_fill(struct ul_domain *domain, uintptr_t addr, uint64_t length);

/* Deregister the MRs of lazy regions that nothing holds. Returns whether there were any. */
bool ul_regions_evict(struct ul_mem *mem);

/* Set the error text for a registration that failed with @rc, with @more bytes still to come. */
int ul_explain_registration(const struct ul_domain *domain, int rc, uint64_t length, uint64_t more);

/* dpdk.c: */

void ul_dpdk_init(struct ul_mem *mem);
void ul_dpdk_fini(struct ul_mem *mem);

/*
 * Add a region for DPDK's memory at @addr, if none exists. Returns whether @addr is now in such a
 * region.
 */
bool ul_dpdk_add_region(struct ul_mem *mem, uintptr_t addr);

/* Whether @addr is in memory of DPDK's that can become a region. Thread: any; it takes no lock. */
bool ul_dpdk_has(const struct ul_mem *mem, uintptr_t addr);

/* Give @attr the file behind its range of DPDK's memory, if one file has all of the range. */
void ul_dpdk_find_file(struct ul_mr_attr *attr);

/* Retire the regions of DPDK's memory that overlap [@start, @end). */
void ul_dpdk_retire_regions(struct ul_mem *mem, uintptr_t start, uintptr_t end);

#endif
