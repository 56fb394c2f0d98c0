/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sampling the latency of operations, from their start to their final event. While operations are
 * rare each is timed. As they come faster the gap between samples widens, and each sample counts
 * for all the operations of its gap. The gap is random, so it cannot fall in step with a workload.
 */
#ifndef UL_LNET_LATENCY_H
#define UL_LNET_LATENCY_H

#include "lnet/md.h"

void ul_latency_begin_sample(struct ul_op *op);
void ul_latency_end_sample(struct ul_op *op);

static UL_INLINE void
ul_latency_begin(struct ul_ni_core *ni_core, struct ul_op *op)
{
	if (UL_UNLIKELY(--ni_core->latency.to_skip < 0))
		ul_latency_begin_sample(op);
}

static UL_INLINE void
ul_latency_end(struct ul_op *op)
{
	if (UL_UNLIKELY(op->sample_weight != 0))
		ul_latency_end_sample(op);
}

#endif
