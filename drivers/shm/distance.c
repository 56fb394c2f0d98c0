/* SPDX-License-Identifier: BSD-3-Clause */
/* Timing single accesses to memory. */
#include "shm/distance.h"

#ifdef __x86_64__
#include <x86intrin.h>

#define SAMPLES 16

uint64_t
ul_shm_ticks(void)
{
	return __rdtsc();
}

uint32_t
ul_shm_time_claim(_Atomic uint64_t *word)
{
	uint64_t start;

	_mm_mfence();
	_mm_lfence();
	start = __rdtsc();
	_mm_lfence();
	/* A compiler may turn an atomic addition of 0 into a mere load. */
	__asm__ volatile("lock addq $0, (%0)" : : "r"(word) : "memory", "cc");
	_mm_lfence();
	return (uint32_t)(__rdtsc() - start);
}

/* Two thirds of the way from an access that hits the cache to one that goes to memory. */
uint32_t
ul_shm_far_ticks(void)
{
	_Atomic uint64_t word UL_ALIGNED = 0;
	uint32_t memory = UINT32_MAX, cache = UINT32_MAX;

	for (unsigned i = 0; i < SAMPLES; i++) {
		uint32_t cold, warm;

		_mm_clflush((const void *)&word);
		cold = ul_shm_time_claim(&word);
		warm = ul_shm_time_claim(&word);
		memory = UL_MIN(memory, cold);
		cache = UL_MIN(cache, warm);
	}
	/* An emulator's accesses all take the same time. */
	return memory > cache + cache / 2 ? memory - (memory - cache) / 3 : UINT32_MAX;
}
#else
uint64_t
ul_shm_ticks(void)
{
	return 0;
}

uint32_t
ul_shm_time_claim(_Atomic uint64_t *word)
{
	(void)word;
	return 0;
}

uint32_t
ul_shm_far_ticks(void)
{
	return UINT32_MAX;
}
#endif
