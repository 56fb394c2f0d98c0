/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The buckets of a hash table of intrusive lists. All zero is an empty table, so a freshly mapped
 * table takes memory only for the buckets that are used.
 */
#ifndef UL_UTIL_HASH_H
#define UL_UTIL_HASH_H

#include "util/list.h"

#define UL_HASH_BITS 12

struct ul_hash_table {
	struct ul_list buckets[1 << UL_HASH_BITS];
};

static inline struct ul_list *
ul_hash_bucket(struct ul_hash_table *table, uint64_t key)
{
	/* Fold the halves, so that keys which differ only in their top bits spread too. */
	struct ul_list *bucket = &table->buckets[ul_hash(key ^ key >> 32, UL_HASH_BITS)];

	if (UL_UNLIKELY(bucket->next == NULL))
		ul_list_init(bucket);
	return bucket;
}

#endif
