/* SPDX-License-Identifier: BSD-3-Clause */
/* A histogram of latencies in nanoseconds, accurate to 1%. Initialize it to zero. */
#ifndef PERF_HISTOGRAM_H
#define PERF_HISTOGRAM_H

#include <stdint.h>

#define HISTOGRAM_STEP_BITS 6 /* log2 of the buckets for each doubling */
#define HISTOGRAM_BUCKETS ((65 - HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS)

struct histogram {
	uint64_t count, sum, max;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t ns);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* The least value that @per_mille thousandths of the samples do not exceed; 0 without samples. */
uint64_t histogram_quantile(const struct histogram *histogram, unsigned per_mille);

/* The samples that are under @ns. Exact if @ns has at most HISTOGRAM_STEP_BITS significant bits. */
uint64_t histogram_below(const struct histogram *histogram, uint64_t ns);

#endif
