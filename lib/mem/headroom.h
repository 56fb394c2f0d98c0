/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Headroom under the memlock limit. A sink stays pinned until the peer has pinned its source and
 * written, so two nodes whose sinks had pinned all they could would wait for each other for ever.
 * Pinning a sink must therefore leave room to pin a source. Thread: the slow thread, unless noted.
 */
#ifndef UL_MEM_HEADROOM_H
#define UL_MEM_HEADROOM_H

#include "mem/domain.h"

/* Room for one source and one sink of 1 MiB each, at any alignment. */
#define UL_HEADROOM (2 * UL_MIB + 65536)

/* Whether UL_HEADROOM can still be pinned. @uncounted bytes are pinned but not yet counted. */
bool ul_headroom_is_left(struct ul_domain *domain, uint64_t uncounted);

/* Check the headroom on every device. Returns 0, or -ENOMEM with the error text set. */
int ul_headroom_check_all(struct ul_mem *mem);

/* Count @bytes just registered for one sink. On -ENOMEM the caller must deregister them. */
int ul_headroom_admit(struct ul_domain *domain, uint64_t bytes);

/* Either management thread: @bytes that ul_headroom_admit() counted have been deregistered. */
static inline void
ul_headroom_release(struct ul_mem *mem, uint64_t bytes)
{
	atomic_fetch_sub(&mem->sink_bytes, bytes);
}

#endif
