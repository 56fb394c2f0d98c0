/* SPDX-License-Identifier: BSD-3-Clause */
/* Timing single loads. */
#include "shm/distance.h"

#ifdef __x86_64__
#include <x86intrin.h>

#define SAMPLES 16

uint32_t
ul_shm_timed_load(const _Atomic uint32_t *word, uint32_t *ticks)
{
	uint64_t start;
	uint32_t value;

	_mm_lfence();
	start = __rdtsc();
	_mm_lfence();
	value = atomic_load_explicit(word, memory_order_acquire);
	_mm_lfence();
	*ticks = (uint32_t)(__rdtsc() - start);
	return value;
}

/* Two thirds of the way from a load that hits the cache to a load from memory. */
uint32_t
ul_shm_far_ticks(void)
{
	static _Atomic uint32_t word UL_ALIGNED;
	uint32_t memory = UINT32_MAX, cache = UINT32_MAX, ticks;

	for (unsigned i = 0; i < SAMPLES; i++) {
		_mm_clflush((const void *)&word);
		_mm_mfence();
		ul_shm_timed_load(&word, &ticks);
		memory = UL_MIN(memory, ticks);
		ul_shm_timed_load(&word, &ticks);
		cache = UL_MIN(cache, ticks);
	}
	/* An emulator's loads all take the same time. */
	return memory > cache + cache / 2 ? memory - (memory - cache) / 3 : UINT32_MAX;
}
#else
uint32_t
ul_shm_timed_load(const _Atomic uint32_t *word, uint32_t *ticks)
{
	*ticks = 0;
	return atomic_load_explicit(word, memory_order_acquire);
}

uint32_t
ul_shm_far_ticks(void)
{
	return UINT32_MAX;
}
#endif
