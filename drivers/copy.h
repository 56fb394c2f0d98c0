/* SPDX-License-Identifier: BSD-3-Clause */
/* Copying payloads to and from memory that another CPU, or a device, also uses. */
#ifndef UL_DRIVERS_COPY_H
#define UL_DRIVERS_COPY_H

#include "util/base.h"

/* From about this length on, memcpy() uses `rep movsb`. */
#define UL_COPY_LONG 2048

#ifdef __x86_64__
#include <immintrin.h>

#define UL_COPY_AHEAD 1024

__attribute__((target("avx2"))) static inline void
ul_copy_line(uint8_t *to, const uint8_t *from)
{
	__m256i low = _mm256_loadu_si256((const void *)from);
	__m256i high = _mm256_loadu_si256((const void *)(from + 32));

	_mm256_storeu_si256((void *)to, low);
	_mm256_storeu_si256((void *)(to + 32), high);
}

/* Copy with aligned stores. The unaligned first and last cache lines overlap the rest. */
__attribute__((target("avx2"))) static inline void
ul_copy_long(uint8_t *to, const uint8_t *from, size_t length)
{
	size_t at = -(uintptr_t)to % UL_CACHE_LINE;

	if (length >= UL_COPY_AHEAD) {
#pragma GCC unroll 16
		for (size_t line = UL_CACHE_LINE; line < UL_COPY_AHEAD; line += UL_CACHE_LINE)
			__builtin_prefetch(from + line);
	}
	ul_copy_line(to, from);
	/* Do not prefetch past the end: the peer may be writing those cache lines. */
	for (; at + UL_COPY_AHEAD < length; at += UL_CACHE_LINE) {
		__builtin_prefetch(from + at + UL_COPY_AHEAD);
		ul_copy_line(to + at, from + at);
	}
	for (; at + UL_CACHE_LINE < length; at += UL_CACHE_LINE)
		ul_copy_line(to + at, from + at);
	ul_copy_line(to + length - UL_CACHE_LINE, from + length - UL_CACHE_LINE);
}

/* The largest copy whose source and destination both fit the L1 cache. */
#define UL_COPY_WIDE (16 * 1024)

__attribute__((target("avx512f"))) static inline void
ul_copy_wide(uint8_t *to, const uint8_t *from, size_t length)
{
	size_t last = length - UL_CACHE_LINE;

	_mm512_storeu_si512(to, _mm512_loadu_si512(from));
	for (size_t at = UL_CACHE_LINE - (uintptr_t)to % UL_CACHE_LINE; at < last;
	     at += UL_CACHE_LINE)
		_mm512_store_si512(to + at, _mm512_loadu_si512(from + at));
	_mm512_storeu_si512(to + last, _mm512_loadu_si512(from + last));
}

__attribute__((target("avx2"))) static inline void
ul_stream_lines(uint8_t *to, const uint8_t *from, size_t length)
{
	for (size_t at = 0; at < length; at += UL_CACHE_LINE) {
		__m256i low = _mm256_loadu_si256((const void *)(from + at));
		__m256i high = _mm256_loadu_si256((const void *)(from + at + 32));

		_mm256_stream_si256((void *)(to + at), low);
		_mm256_stream_si256((void *)(to + at + 32), high);
	}
}
#endif

/*
 * Copy at least a cache line's bytes to memory, past the caches, and zero the rest of the last
 * line. Nothing orders these stores before later ones until ul_stream_fence().
 */
static inline void
ul_stream(uint8_t *to, const uint8_t *from, size_t length)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2")) {
		size_t head = -(uintptr_t)to % UL_CACHE_LINE;
		size_t end = length - (length - head) % UL_CACHE_LINE;

		ul_copy(to, from, head);
		ul_stream_lines(to + head, from + head, end - head);
		if (end != length) {
			uint8_t last[UL_CACHE_LINE] = {0};

			memcpy(last, from + end, length - end);
			ul_stream_lines(to + end, last, sizeof(last));
		}
		return;
	}
#endif
	memcpy(to, from, length);
}

static inline void
ul_stream_fence(void)
{
#ifdef __x86_64__
	_mm_sfence();
#endif
}

/*
 * Copy to where another CPU is polling the first line. Between 257
 * bytes and UL_COPY_LONG memcpy() stores that line last, when the poller has taken it back.
 */
static inline void
ul_copy_out(uint8_t *to, const uint8_t *from, size_t length)
{
#ifdef __x86_64__
	if (length > 256 && length < UL_COPY_LONG && __builtin_cpu_supports("avx2")) {
		ul_copy_long(to, from, length);
		return;
	}
#endif
	memcpy(to, from, length);
}

/* Copy bytes that this CPU has not written. */
static inline void
ul_copy_in(uint8_t *to, const uint8_t *from, size_t length)
{
#ifdef __x86_64__
	/*
	 * On Zen 3 `rep movsb` is slow to fetch from L3, and slower still from another core. On Zen
	 * 5 `rep movsb` is fastest, but only for copies long enough to repay its start-up cost.
	 */
	if (length >= UL_COPY_LONG && __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2")) {
		if (!__builtin_cpu_supports("avx512f")) {
			ul_copy_long(to, from, length);
			return;
		}
		if (length <= UL_COPY_WIDE) {
			ul_copy_wide(to, from, length);
			return;
		}
	}
#endif
	memcpy(to, from, length);
}

#endif
