/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets of data cores. */
#ifndef UL_RUNTIME_CORE_SET_H
#define UL_RUNTIME_CORE_SET_H

#include "util/base.h"

#define UL_MAX_CORES 128
#define UL_CORE_WORDS (UL_MAX_CORES / 64)

struct ul_core_set {
	uint64_t words[UL_CORE_WORDS];
};

static inline bool
ul_core_set_has(const struct ul_core_set *set, unsigned core)
{
	return set->words[core / 64] >> core % 64 & 1;
}

static inline void
ul_core_set_add(struct ul_core_set *set, unsigned core)
{
	set->words[core / 64] |= UINT64_C(1) << core % 64;
}

/* One core's share of @total, among @cores: at least @floor, unless @total is less. */
static inline uint32_t
ul_core_share(uint32_t total, unsigned cores, uint32_t floor)
{
	return UL_MAX(total / cores, UL_MIN(floor, total));
}

/* A set in which each core sets and clears its own bit. Accesses are sequentially consistent. */
struct ul_shared_core_set {
	_Atomic uint64_t words[UL_CORE_WORDS];
};

static inline void
ul_shared_core_set_change(struct ul_shared_core_set *set, unsigned core, bool member)
{
	uint64_t bit = UINT64_C(1) << core % 64;

	if (member)
		atomic_fetch_or(&set->words[core / 64], bit);
	else
		atomic_fetch_and(&set->words[core / 64], ~bit);
}

/* The lowest member from @first on that is not @except, or -1. */
static inline int
ul_shared_core_set_next(struct ul_shared_core_set *set, unsigned first, unsigned except)
{
	for (unsigned word = first / 64; word < UL_CORE_WORDS; word++) {
		uint64_t bits = atomic_load(&set->words[word]);

		if (word == first / 64)
			bits &= UINT64_MAX << first % 64;
		if (word == except / 64)
			bits &= ~(UINT64_C(1) << except % 64);
		if (bits != 0)
			return (int)word * 64 + __builtin_ctzll(bits);
	}
	return -1;
}

#endif
