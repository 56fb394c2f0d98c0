/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A PUT that leaves at once and wants no ACK has nothing left to wait for. It needs no descriptor:
 * one cache line holds the fields of its final event until the next poll.
 */
#ifndef UL_LNET_SENT_H
#define UL_LNET_SENT_H

#include <ulnet/op.h>

#include "util/base.h"

#define UL_SENT_SLOTS 256U

struct ul_sent_put {
	ulnet_event_fn *fn UL_ALIGNED;
	void *arg;
	uint64_t match_bits, header_data;
	uint32_t portal, offset;
	ulnet_handle_t handle; /* the index in the handle is that of this slot */
	uint64_t nid;
	uint32_t length;
};

/* A ring. first and last return to 0 when the ring empties, so that few cache lines are in use. */
struct ul_sent {
	uint32_t first, last;
	struct ul_sent_put slots[UL_SENT_SLOTS];
};

static inline uint32_t
ul_sent_count(const struct ul_sent *sent)
{
	return sent->last - sent->first;
}

/* Whether @handle is that of a PUT whose event has yet to run. */
bool ul_sent_has(const struct ul_sent *sent, ulnet_handle_t handle);

/* Run the events of the PUTs that are in the ring now, and return how many. */
unsigned ul_sent_report(struct ul_sent *sent, struct ulnet_core *core);

#endif
