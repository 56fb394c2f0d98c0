/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Shared by the files that map a transfer. To avoid deadlock, every map takes resources in the same
 * order: an sg_table, a bounce buffer, and then a window, a temp_mr or an indirect key. The
 * functions for each stage return 0 when the map is ready, -EINPROGRESS or an error. Thread: the
 * data core.
 */
#ifndef UL_MEM_MAP_PRIVATE_H
#define UL_MEM_MAP_PRIVATE_H

#include "mem/domain.h"

/* The stage that ul_map_advance() runs next. */
enum ul_map_stage {
	UL_MAP_START,    /* holds nothing */
	UL_MAP_SG_TABLE, /* needs an sg_table, to list the buffer's pieces */
	UL_MAP_BOUNCE,   /* awaits a bounce buffer */
	UL_MAP_TEMP_MR,  /* needs a temp_mr for its contiguous range */
	UL_MAP_KEY,      /* has an sg_table, and awaits an indirect key */
	UL_MAP_READY,    /* has all that it needs, or will have when woken */
};

/* map_wait.c: */

void ul_maps_init(struct ul_domain_core *local);

/*
 * Take an item, within the mapper's share. On NULL the map is queued, and repeats its stage when it
 * may have one.
 */
void *ul_map_take(struct ul_map *map, enum ul_map_pool pool);

/* The same without queueing, and without the pool's reserve. */
void *ul_map_try(struct ul_map *map, enum ul_map_pool pool);

/* The map has given up its items, or is no longer waiting: let the mapper's other maps go on. */
void ul_map_uncharge(struct ul_map *map);

/* Continue the map in a later poll. */
void ul_map_wake(struct ul_map *map);

/* Continue acquiring now, after the map's job has ended with @status. */
void ul_map_resume(struct ul_map *map, int status);

/* An MR has been deregistered, so retry the first map that failed for lack of memory. */
void ul_maps_retry_nomem(struct ul_domain_core *local);

/* map_general.c: */

int ul_map_begin(struct ul_map *map, const struct ulnet_buf *buf, uint32_t offset);

/*
 * The MR for the map's memory at @addr, which is in no region, or NULL if that memory must be
 * registered. This may make a system call.
 */
struct ul_mr *ul_map_any_mr(struct ul_map *map, uintptr_t addr, uint32_t length);

/* Run the stage that map->stage names. After an error the map holds nothing. */
int ul_map_advance(struct ul_map *map);

int ul_map_end(struct ul_map *map, uint32_t arrived, bool failed);

/* The map's key has been removed: finish releasing the map, and call map->done. */
void ul_map_revoked(struct ul_map *map);

/* window.c: */

/* If no window is free and more can be had, ask the control thread for them. Returns 0. */
int ul_windows_request(struct ul_mapper *mapper);
int ul_window_acquire(struct ul_map *map);
void ul_window_put(struct ul_mapper *mapper, struct ul_window *window);

/* Take a free window. The caller has checked that there is one. */
static UL_INLINE struct ul_window *
ul_window_take(struct ul_mapper *mapper)
{
	struct ul_window *window = mapper->free;

	mapper->free = window->next;
	ul_count(&mapper->local->counters->keys_in_use, 1);
	return window;
}

static UL_INLINE void
ul_window_release(struct ul_map *map)
{
	struct ul_mapper *mapper = map->mapper;
	struct ul_window *window = map->window;

	ul_count(&mapper->local->counters->keys_in_use, -1);
	/* A window that is still bound was destroyed with its queue pair. */
	if (UL_UNLIKELY(map->window_state == UL_WINDOW_BOUND))
		return;
	if (UL_UNLIKELY(!ul_list_empty(&mapper->waiters))) {
		ul_window_put(mapper, window);
		return;
	}
	window->next = mapper->free;
	mapper->free = window;
}

/* temp_mr.c: an MR that covers exactly one sink. With registration=cached it is reused. */

struct ul_temp_mr {
	struct ul_job job; /* while cached, job.link is in the cache's idle list */
	struct ul_domain *domain;
	uintptr_t addr;
	uint32_t length, rkey;
	uint64_t serial;             /* the region's serial number if it may be cached, else 0 */
	struct ulnet_region *region; /* the region if it may be cached, else NULL */
	bool try_dpdk;
	struct ul_list bucket_link;
	/* Written by the slow thread when it registers, and afterwards by the control thread. */
	struct ul_mr *mr;
	struct ul_list region_link;
};

int ul_key_cache_init(struct ul_domain_core *local, uint32_t trigger);
void ul_key_cache_fini(struct ul_domain_core *local);
void ul_key_cache_flush(struct ul_domain_core *local);

int ul_temp_mr_acquire(struct ul_map *map);

/* Returns 0 if the MR stays in the cache, or -EINPROGRESS with ul_map_revoked() to follow. */
int ul_temp_mr_release(struct ul_map *map, bool failed);

/* sg_table.c and build_sg.c: the scatter list of a buffer that is not one range in one MR. */

#define UL_SG_TABLE_ENTRIES 288 /* ULNET_MAX_PIECES, plus some split between two MRs */
#define UL_SG_TABLE_SPANS (2 * ULNET_MAX_PIECES) /* of data and of metadata */
#define UL_NO_SPAN UINT16_MAX

/* A range of memory that must be registered before the transfer can use it. */
struct ul_span {
	uintptr_t addr;
	uint64_t length;
	struct ul_mr *mr;
};

struct ul_indirect {
	struct ul_pool_item item;
	struct ul_key *key;
};

struct ul_sg_table {
	struct ul_job job;
	struct ul_dev *dev;
	uint32_t count, span_count;
	bool lazy;     /* the spans are parts of lazy regions; otherwise no MR serves them */
	bool multi_mr; /* the entries are not all in one MR of a region */
	bool probe;    /* register the spans only to check that they are mapped */
	bool try_dpdk;
	bool pi_offloaded;     /* its indirect key adds or checks tuples: see @protection */
	bool registered;       /* the spans have their MRs */
	atomic_bool cancelled; /* has a key but holds no region; counted in abandoned_keys */
	unsigned access;
	uint64_t sink_bytes; /* the spans' bytes that ul_headroom_admit() counted */
	struct ul_mr *mr;    /* of the last entry */
	struct ul_indirect *indirect;
	struct ul_protection protection;
	struct ul_list mapped_link; /* control thread only: listed while the key is mapped */
	struct ul_hold_set holds;
	struct ul_sge entries[UL_SG_TABLE_ENTRIES];
	uint16_t span_of[UL_SG_TABLE_ENTRIES];
	struct ul_span spans[UL_SG_TABLE_SPANS];
};

/* Fill the map's empty sg_table, metadata last, and hold its regions. False if it overflows. */
bool ul_build_sg_entries(struct ul_map *map);

/* Fill only the spans: the parts of the data and metadata that are not known to be mapped. */
void ul_build_sg_outside(struct ul_map *map);

int ul_sg_table_acquire(struct ul_map *map);
int ul_sg_table_acquire_key(struct ul_map *map);

/* Detach the sg_table from a cancelled map, abandon its job if any, and free it when safe. */
void ul_sg_table_abandon(struct ul_map *map);

/* Returns 0, or -EINPROGRESS with ul_map_revoked() to follow. */
int ul_sg_table_release(struct ul_map *map);

/* Control thread, for a closed region that nothing holds: remove the keys that still reach it. */
void ul_temp_mrs_sweep(struct ulnet_region *region);
void ul_sg_tables_sweep(struct ul_mem *mem);

#endif
