/* SPDX-License-Identifier: BSD-3-Clause */
/* Latencies in nanoseconds, in buckets that widen as values double. */
#include "histogram.h"

#include <sys/param.h>

#define STEPS (1U << HISTOGRAM_STEP_BITS)

static unsigned
bucket_of(uint64_t ns)
{
	unsigned shift = 63 - HISTOGRAM_STEP_BITS - (unsigned)__builtin_clzll(ns | STEPS);

	return shift * STEPS + (unsigned)(ns >> shift);
}

void
histogram_add(struct histogram *histogram, uint64_t ns)
{
	histogram->buckets[bucket_of(ns)]++;
	histogram->max = MAX(histogram->max, ns);
	histogram->count++;
	histogram->sum += ns;
}

void
histogram_merge(struct histogram *into, const struct histogram *from)
{
	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
		into->buckets[i] += from->buckets[i];
	into->count += from->count;
	into->sum += from->sum;
	into->max = MAX(into->max, from->max);
}

static uint64_t
middle_of(unsigned bucket)
{
	unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;

	return ((uint64_t)(bucket - shift * STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

uint64_t
histogram_quantile(const struct histogram *histogram, unsigned per_mille)
{
	uint64_t seen = 0;

	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
		seen += histogram->buckets[i];
		if (seen * 1000 >= histogram->count * per_mille)
			return MIN(middle_of(i), histogram->max);
	}
	return 0;
}

uint64_t
histogram_below(const struct histogram *histogram, uint64_t ns)
{
	uint64_t count = 0;

	for (unsigned i = 0; i < bucket_of(ns); i++)
		count += histogram->buckets[i];
	return count;
}
