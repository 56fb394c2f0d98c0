/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The parts that map a transfer. A map takes what it needs in one order, so that none waits for
 * what a map behind it holds: an sg_table, a bounce buffer, and then a window, a temp_mr or an
 * indirect key. Steps return 0 when the map is ready, -EINPROGRESS or an error. Thread: the core.
 */
#ifndef UL_MEM_MAP_PRIVATE_H
#define UL_MEM_MAP_PRIVATE_H

#include "mem/domain.h"

/* What a map does when it next goes on. */
enum ul_map_stage {
	UL_MAP_START,    /* holds nothing */
	UL_MAP_SG_TABLE, /* awaits an sg_table, to go through the pieces */
	UL_MAP_BOUNCE,   /* awaits a bounce buffer */
	UL_MAP_TEMP_MR,  /* awaits a temp_mr for its one range */
	UL_MAP_KEY,      /* has an sg_table, and awaits an indirect key */
	UL_MAP_READY,    /* has all it needs, or will have when it goes on */
};

/* map_wait.c: */

void ul_maps_init(struct ul_domain_core *local);

/* Take an item in turn, or return NULL and go on at the same stage when there is one. */
void *ul_map_take(struct ul_map *map, struct ul_pool_set *set);

/* Go on in a later step. */
void ul_map_wake(struct ul_map *map);

/* Go on now, after a job of its acquiring that ended with @status. */
void ul_map_resume(struct ul_map *map, int status);

/* A registration has gone, so a map that found no memory may now succeed. */
void ul_maps_feed(struct ul_domain_core *local);

/* map_general.c: */

int ul_map_begin(struct ul_map *map, const struct ulnet_buf *buf, uint32_t offset);

/* Take the step of the map's stage. After an error it holds nothing. */
int ul_map_advance(struct ul_map *map);

/* Give back everything, without waiting. No key of the map was published. */
void ul_map_let_go(struct ul_map *map);

int ul_map_end(struct ul_map *map, uint32_t arrived, bool failed);

/* Its key is gone: finish releasing it, and call done. */
void ul_map_revoked(struct ul_map *map);

/* window.c: */

/* Ask the control lane for more, unless that is under way or pointless. Returns 0. */
int ul_windows_ask(struct ul_mapper *mapper);
int ul_window_acquire(struct ul_map *map);
void ul_window_hand_on(struct ul_mapper *mapper, struct ul_window *window);

/* There is a free one. */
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
	/* Its queue pair is gone, and the window with it. */
	if (UL_UNLIKELY(map->window_state == UL_WINDOW_BOUND))
		return;
	if (UL_UNLIKELY(!ul_list_empty(&mapper->waiters))) {
		ul_window_hand_on(mapper, window);
		return;
	}
	window->next = mapper->free;
	mapper->free = window;
}

/* temp_mr.c: a registration of exactly one sink, which is kept under `cached`. */

struct ul_temp_mr {
	struct ul_job job; /* its link is in the cache's idle list meanwhile */
	struct ul_domain *domain;
	uintptr_t addr;
	uint32_t length, rkey;
	uint64_t serial;             /* of its region, if it may be kept; else 0 */
	struct ulnet_region *region; /* likewise */
	bool may_adopt;
	struct ul_list bucket_link;
	/* The slow lane's, and from then on the control lane's. */
	struct ul_mr *mr;
	struct ul_list region_link;
};

int ul_key_cache_init(struct ul_domain_core *local, uint32_t trigger);
void ul_key_cache_fini(struct ul_domain_core *local);
void ul_key_cache_flush(struct ul_domain_core *local);

int ul_temp_mr_acquire(struct ul_map *map);

/* Returns 0 if it stays in the cache, or -EINPROGRESS with ul_map_revoked() to follow. */
int ul_temp_mr_release(struct ul_map *map, bool failed);

/* sg_table.c and build_sg.c: the table of a buffer that is not one range in one MR. */

#define UL_SG_TABLE_ENTRIES 288 /* the most pieces, and some that cross from one MR to the next */
#define UL_SG_TABLE_SPANS (2 * ULNET_MAX_PIECES) /* of data and of metadata */
#define UL_NO_SPAN UINT16_MAX

/* Memory that has no MR yet. */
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
	uint32_t count, hold_count, span_count;
	bool lazy;    /* the spans are parts of lazy regions; otherwise they lie outside any */
	bool several; /* the entries are not all in one MR of a region */
	bool probe;   /* the spans are registered only to learn that they are mapped */
	bool may_adopt;
	bool protects;      /* its key adds or checks tuples, as @protection says */
	bool registered;    /* the spans have their MRs */
	atomic_bool orphan; /* it has a key but holds no region: counted in abandoned_keys */
	unsigned access;
	uint64_t sink_bytes; /* of the spans, once admitted */
	struct ul_mr *mr;    /* of the last entry */
	struct ul_indirect *indirect;
	struct ul_protection protection;
	struct ul_list mapped_link; /* the control lane's: listed while the key is mapped */
	_Atomic uint32_t *holds[UL_SG_TABLE_ENTRIES];
	struct ul_sge entries[UL_SG_TABLE_ENTRIES];
	uint16_t span_of[UL_SG_TABLE_ENTRIES];
	struct ul_span spans[UL_SG_TABLE_SPANS];
};

/* Fill the map's empty sg_table, metadata last, holding the regions. False if that does not fit. */
bool ul_build_sg_entries(struct ul_map *map);

/* Fill only its spans, with what no device has vouched for, metadata included. */
void ul_build_sg_outside(struct ul_map *map);

/* Hold the regions that the map's bounce buffer will be emptied into. */
void ul_build_sg_hold(struct ul_map *map);

int ul_sg_table_acquire(struct ul_map *map);
int ul_sg_table_acquire_key(struct ul_map *map);

/* Take the sg_table from its map, whose job, if it has one, is the sg_table's. */
void ul_sg_table_abandon(struct ul_map *map);

/* Returns 0, or -EINPROGRESS with ul_map_revoked() to follow. */
int ul_sg_table_release(struct ul_map *map);

/* Control lane, for a closed region that nothing holds: remove the keys that still reach it. */
void ul_temp_mrs_sweep(struct ulnet_region *region);
void ul_sg_tables_sweep(struct ul_mem *mem);

#endif
