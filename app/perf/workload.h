/* SPDX-License-Identifier: BSD-3-Clause */
/* What one row of results measures. The client sends it to the server. */
#ifndef PERF_WORKLOAD_H
#define PERF_WORKLOAD_H

#include <stdbool.h>
#include <ulnet/ulnet.h>

#define MAX_DEPTH 4096
#define MAX_FLOWS 256 /* a flow is one client core's traffic */
#define MAX_WORKING_SET (1U << 30)
#define PI_BLOCK 512
#define PI_MAX_SIZE (ULNET_MAX_PAYLOAD / (PI_BLOCK + ULNET_PI_TUPLE_SIZE) * PI_BLOCK)

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)

enum test {
	TEST_LAT,
	TEST_PUT,
	TEST_GET,
	TEST_COUNT,
};

extern const char *const test_names[];

struct workload {
	enum test test;
	uint32_t size;
	uint32_t depth; /* operations in flight on each flow */
	uint32_t frags;
	uint32_t working_set; /* bytes that a stream walks through on each side, or 0 */
	bool rewrite;         /* the client fills the source before each PUT */
	bool user_memory;
	bool verify;
	bool pi;
	bool yield; /* give up the CPU after an idle poll */
};

/* The length that an event reports for one operation. */
static inline uint32_t
wire_size(const struct workload *work)
{
	return work->size + (work->pi ? work->size / PI_BLOCK * ULNET_PI_TUPLE_SIZE : 0);
}

/* The distance between operations in the working set: the size, in whole cache lines. */
static inline uint32_t
walk_stride(const struct workload *work)
{
	return work->size == 0 ? 64 : (work->size + 63) & ~63U;
}

static inline bool
can_walk(const struct workload *work)
{
	return work->test != TEST_LAT && work->frags == 1 && !work->verify && !work->pi;
}

/* A slot carries one verified operation at a time, in a buffer of its own. */
static inline uint32_t
slot_count(const struct workload *work)
{
	return work->verify ? work->depth : 1;
}

/* Each side of a flow has a buffer for each slot, and for `lat` a second buffer to send from. */
#define LAT_SINK 0
#define LAT_SOURCE 1

static inline uint32_t
buffer_count(const struct workload *work)
{
	return work->test == TEST_LAT ? 2 : slot_count(work);
}

#endif
