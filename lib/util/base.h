/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiler hints and small arithmetic. */
#ifndef UL_UTIL_BASE_H
#define UL_UTIL_BASE_H

#include <assert.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define UL_LIKELY(x) __builtin_expect(!!(x), 1)
#define UL_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define UL_COLD __attribute__((cold, noinline))
#define UL_NOINLINE __attribute__((noinline))
#define UL_INLINE inline __attribute__((always_inline))
#define UL_PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))

#define UL_CACHE_LINE 64
#define UL_ALIGNED __attribute__((aligned(UL_CACHE_LINE)))

#define UL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define UL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define UL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define UL_DIV_UP(n, d) (((n) + (d)-1) / (d))
#define UL_ROUND_UP(n, d) (UL_DIV_UP(n, d) * (d))
#define UL_CONTAINER(ptr, type, member) ((type *)(void *)((char *)(ptr)-offsetof(type, member)))

#define UL_MS UINT64_C(1000000) /* in nanoseconds */

/* Whether a counter that wraps around has reached @mark. */
static inline bool
ul_reached(uint32_t counter, uint32_t mark)
{
	return (int32_t)(counter - mark) >= 0;
}

/* The top @bits (1 to 32) of a multiplicative hash. */
static inline uint32_t
ul_hash(uint64_t key, unsigned bits)
{
	return (uint32_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - bits));
}

/* memcpy() that inlines copies of 8 to 16 bytes. With @len 0 the pointers may be NULL. */
static UL_INLINE void
ul_copy(void *to, const void *from, size_t len)
{
	if (len - 8 <= 8) {
		memcpy(to, from, 8);
		memcpy((char *)to + len - 8, (const char *)from + len - 8, 8);
	} else if (len != 0) {
		memcpy(to, from, len);
	}
}

/* Change a state. The table @allowed gives, for each state, the UL_STATE()s that may follow it. */
#define UL_STATE(state) (1U << (state))
#define UL_SET_STATE(variable, next, allowed)                                                      \
	((void)(allowed), assert((allowed)[variable] & UL_STATE(next)), (void)((variable) = (next)))

#endif
