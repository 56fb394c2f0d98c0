/* SPDX-License-Identifier: BSD-3-Clause */
/* The default for PCIe relaxed ordering. As in UCX, it is on for AMD's Zen processors only. */
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "driver.h"

#define FIRST_ZEN_FAMILY 0x17

bool
ul_cpu_prefers_relaxed_ordering(void)
{
#if defined(__x86_64__)
	unsigned signature, ebx, ecx, edx;

	/* The family is the sum of its base and extended fields. */
	return __builtin_cpu_is("amd") && __get_cpuid(1, &signature, &ebx, &ecx, &edx) &&
	       (signature >> 8 & 0xf) + (signature >> 20 & 0xff) >= FIRST_ZEN_FAMILY;
#else
	return false;
#endif
}
