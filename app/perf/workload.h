/* SPDX-License-Identifier: BSD-3-Clause */
/* What one row of results measures. The client sends it to the server. */
#ifndef PERF_WORKLOAD_H
#define PERF_WORKLOAD_H

#include <stdbool.h>
#include <ulnet/ulnet.h>

#define MAX_DEPTH 4096
#define MAX_FLOWS 1024 /* a flow is one client core's traffic */
#define MAX_WORKING_SET (1U << 30)
#define PI_BLOCK 512
#define PI_MAX_SIZE (ULNET_MAX_PAYLOAD / (PI_BLOCK + ULNET_PI_TUPLE_SIZE) * PI_BLOCK)

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)

enum test {
	TEST_LAT,
	TEST_PUT,
	TEST_GET,
	TEST_REQUEST,
	TEST_VOLUME,
	TEST_COUNT,
};

enum memory {
	MEMORY_POOL,
	MEMORY_USER,
	MEMORY_UNREGISTERED,
	MEMORY_COUNT,
};

/* What a core does after a poll that found nothing; from the least eager up. */
enum idle {
	IDLE_SLEEP,
	IDLE_YIELD,
	IDLE_POLL,
	IDLE_COUNT,
};

/* Each ends with NULL. */
extern const char *const test_names[], *const memory_names[], *const idle_names[];

struct workload {
	enum test test;
	enum memory memory;
	enum idle idle;
	uint32_t size;
	uint32_t depth; /* operations in flight on each flow */
	uint32_t frags;
	uint32_t working_set; /* bytes that a stream walks through, or of a volume; or 0 */
	bool verify;
	bool pi;
	bool bidir; /* the server runs the same stream toward the client */
	/* Only the client knows these. */
	bool rewrite;       /* fill the source before each PUT */
	uint32_t reads;     /* percent of requests or I/Os */
	uint32_t rate;      /* operations a second on each flow, or 0 for no limit */
	const char *volume; /* the name of a target's volume, in place of the server's own */
};

/* Whether a service answers the operations, rather than buffers that the flow has exposed. */
static inline bool
is_served(const struct workload *work)
{
	return work->test == TEST_REQUEST || work->test == TEST_VOLUME;
}

static inline bool
is_stream(const struct workload *work)
{
	return work->test == TEST_PUT || work->test == TEST_GET;
}

/* Whether each operation in flight is followed on its own (slots.c), or only counted (timed.c). */
static inline bool
has_slots(const struct workload *work)
{
	return work->verify || work->rate != 0 || is_served(work);
}

/* A round trip of `lat` counts as two operations. */
static inline unsigned
legs_of(const struct workload *work)
{
	return work->test == TEST_LAT ? 2 : 1;
}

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
	return is_stream(work) && work->frags == 1 && !has_slots(work) && !work->pi && !work->bidir;
}

static inline bool
can_go_both_ways(const struct workload *work)
{
	return is_stream(work) && !has_slots(work);
}

/* The operations in flight that have a buffer of their own. Otherwise all share the first. */
static inline uint32_t
slot_count(const struct workload *work)
{
	return work->verify || is_served(work) ? work->depth : 1;
}

/* With `lat` or --bidir, each side has one buffer that it exposes and one for its own operations.
 */
#define BUFFER_EXPOSED 0
#define BUFFER_OWN 1

static inline bool
is_mutual(const struct workload *work)
{
	return work->test == TEST_LAT || work->bidir;
}

static inline uint32_t
buffer_count(const struct workload *work)
{
	return is_mutual(work) ? 2 : slot_count(work);
}

#endif
