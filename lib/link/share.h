/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory that PUTs take while they wait on lazy portals: lazy_bytes for the node, shared among
 * its peers. Thread: any data core.
 *
 * A peer may hold a fixed part of what is still free, as a port of a shared-buffer switch may. Its
 * share shrinks as other peers fill their shares, busy peers converge on equal shares, and some of
 * lazy_bytes is always left for the next peer.
 *
 * Having no room is back-pressure, never a reason to drop. A link keeps the PUTs that are already
 * on their way, and lets one PUT of every connection wait whatever the share says, so that the peer
 * has a place in the portal's queue. The link looks for room again whenever one of that
 * connection's PUTs is taken.
 */
#ifndef UL_LINK_SHARE_H
#define UL_LINK_SHARE_H

#include "link/ni.h"

/* The memory that one peer's waiting PUTs take, on all its connections. */
struct ul_lazy_share {
	_Atomic uint64_t bytes;
};

/* Whether the peer may have @bytes more waiting. */
bool ul_lazy_has_room(const struct ul_ni_core *ni_core, const struct ul_lazy_share *share,
		      uint64_t bytes);

/* A waiting PUT has taken @bytes, or with a negative number given them back. */
void ul_lazy_charge(struct ul_ni_core *ni_core, struct ul_lazy_share *share, int64_t bytes);

#endif
