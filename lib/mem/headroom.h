/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The reserve of lockable memory. A sink stays pinned until the peer's source has been, so two
 * nodes whose sinks had pinned everything would wait for each other. Whatever is pinned for sinks
 * must therefore leave room for a source. Thread: the slow lane, unless noted.
 */
#ifndef UL_MEM_HEADROOM_H
#define UL_MEM_HEADROOM_H

#include "mem/domain.h"

/* A source and a lone sink of 1 MiB each, at any alignment. */
#define UL_HEADROOM (2 * UL_MIB + 65536)

/* Whether there is that room, with @uncounted bytes just registered. */
bool ul_headroom_is_left(struct ul_domain *domain, uint64_t uncounted);

/* The same on every device, or -ENOMEM with the error text set. */
int ul_headroom_check_all(struct ul_mem *mem);

/* Count @bytes that were just registered for one sink. After -ENOMEM they must be removed. */
int ul_headroom_admit(struct ul_domain *domain, uint64_t bytes);

/* Either lane: admitted bytes are no longer registered. */
static inline void
ul_headroom_release(struct ul_mem *mem, uint64_t bytes)
{
	atomic_fetch_sub(&mem->sink_bytes, bytes);
}

#endif
