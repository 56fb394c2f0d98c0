/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters. Thread: any. doc/counters.md lists them. */
#ifndef ULNET_STATS_H
#define ULNET_STATS_H

#include <stdint.h>
#include <ulnet/engine.h>
#include <ulnet/net.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ULNET_ALL_CORES (-1)

/**
 * Read the counter @p name, summed over all nets if @p net is NULL and over all cores if @p core
 * is ULNET_ALL_CORES. What belongs to no net, or no core, appears in those sums only.
 *
 * @retval -ENOENT No such counter.
 */
int ulnet_counter_read(struct ulnet_engine *engine, const struct ulnet_net *net, int core,
		       const char *name, uint64_t *value);

/** The name of counter number @p index, or NULL past the last. */
const char *ulnet_counter_name(uint32_t index);

#define ULNET_LATENCY_BUCKETS 28U

/** A histogram of times. */
struct ulnet_latency {
	uint64_t total_ns;
	/** Bucket N has the times under 2^N microseconds that no lower one has; the last, the rest.
	 */
	uint64_t buckets[ULNET_LATENCY_BUCKETS];
};

/**
 * Estimate how long the net's operations have taken, from their start to their final event. Under
 * load about one in 256 is timed, and counts for those that were not. A PUT that leaves at once and
 * wants no ACK may not count at all.
 */
int ulnet_net_get_latency(const struct ulnet_net *net, struct ulnet_latency *latency);

#ifdef __cplusplus
}
#endif

#endif
