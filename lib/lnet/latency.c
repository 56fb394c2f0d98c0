/* SPDX-License-Identifier: BSD-3-Clause */
/* Sampling the latency of operations. */
#include "lnet/latency.h"

#include <ulnet/timer.h>

#define MAX_GAP_BITS 9     /* a gap is then 256 operations on average */
#define SAMPLE_EVERY UL_MS /* the aim, until the gap is at its widest */

UL_COLD void
ul_latency_begin_sample(struct ul_op *op)
{
	struct ul_latency *latency = &op->ni_core->latency;
	uint64_t now = ulnet_time_ns(op->md.core), since = now - latency->sampled_at;

	if (since < SAMPLE_EVERY / 2)
		latency->gap_bits = UL_MIN(latency->gap_bits + 1, MAX_GAP_BITS);
	else if (since > 2 * SAMPLE_EVERY)
		latency->gap_bits /= 2;
	op->started_at = latency->sampled_at = now;
	op->sample_weight = latency->gap + 1;
	latency->random = latency->random * 1664525 + 1013904223;
	latency->gap = (uint32_t)((uint64_t)latency->random << latency->gap_bits >> 32);
	latency->to_skip = (int32_t)latency->gap;
}

UL_COLD void
ul_latency_end_sample(struct ul_op *op)
{
	struct ul_latency *latency = &op->ni_core->latency;
	uint64_t now = ulnet_time_ns(op->md.core), ns = now - UL_MIN(op->started_at, now);

	ul_count(&latency->buckets[ul_latency_bucket(ns)], op->sample_weight);
	ul_count(&latency->total_ns, (int64_t)(ns * op->sample_weight));
	op->sample_weight = 0;
}

int
ulnet_net_get_latency(const struct ulnet_net *net, struct ulnet_latency *latency)
{
	struct ul_links *links;
	int rc;

	if (net == NULL || latency == NULL)
		return -EINVAL;
	*latency = (struct ulnet_latency){0};
	links = ul_links_of(net->runtime);
	pthread_mutex_lock(&links->lock);
	rc = ul_ni_check_present(net);
	for (unsigned core = 0; rc == 0 && core < net->runtime->core_count; core++) {
		if (net->cores[core] == NULL)
			continue;
		latency->total_ns += net->cores[core]->latency.total_ns;
		for (unsigned i = 0; i < ULNET_LATENCY_BUCKETS; i++)
			latency->buckets[i] += net->cores[core]->latency.buckets[i];
	}
	pthread_mutex_unlock(&links->lock);
	return rc;
}
