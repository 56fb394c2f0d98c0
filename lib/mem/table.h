/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The regions by address. The slow thread writes, and any thread reads without a lock. There are
 * two copies and readers use the one that is not being changed, so a stalled writer holds nobody
 * up.
 */
#ifndef UL_MEM_TABLE_H
#define UL_MEM_TABLE_H

#include "runtime/runtime.h"

struct ul_table_entry {
	_Atomic uintptr_t start, end;
	struct ulnet_region *_Atomic region;
};

/*
 * A reader may still be in an outgrown array, so outgrown arrays are kept. Together they are
 * smaller than the current array.
 */
struct ul_table_array {
	struct ul_table_array *outgrown;
	uint32_t capacity;
	_Atomic uint32_t count[2];
	struct ul_table_entry entries[]; /* both copies, one after the other */
};

/* Zeroed at first. */
struct ul_table {
	_Atomic uint64_t version; /* its low bit is the copy to read */
	struct ul_table_array *_Atomic array;
};

/*
 * The region at @addr, or NULL. Except on the slow thread the result may be stale: use
 * ul_region_hold().
 */
struct ulnet_region *ul_table_find(struct ul_table *table, uintptr_t addr);

/* Slow thread: the lowest region that overlaps [@start, @end), or NULL. */
struct ulnet_region *ul_table_overlap(struct ul_table *table, uintptr_t start, uintptr_t end);

/* Slow thread: make sure that the next insertion has room. */
int ul_table_reserve(struct ul_table *table, const struct ul_runtime *runtime);
void ul_table_insert(struct ul_table *table, uintptr_t start, uintptr_t end,
		     struct ulnet_region *region);
void ul_table_remove(struct ul_table *table, uintptr_t start);

void ul_table_fini(struct ul_table *table, const struct ul_runtime *runtime);

#endif
