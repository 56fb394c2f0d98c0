/* SPDX-License-Identifier: BSD-3-Clause */
/* Sharing lazy_bytes among the peers. */
#include "link/share.h"

/* A peer may hold this fraction of the free bytes: alone, a fifth of lazy_bytes. */
#define FREE_BYTES_DIVISOR 4

bool
ul_lazy_has_room(const struct ul_ni_core *ni_core, const struct ul_lazy_share *share,
		 uint64_t bytes)
{
	uint64_t cap = ni_core->ni->tunables.lazy_bytes;
	uint64_t used = ul_links_of(ni_core->core->runtime)->waiting_bytes;

	return used < cap && share->bytes + bytes <= (cap - used) / FREE_BYTES_DIVISOR;
}

void
ul_lazy_charge(struct ul_ni_core *ni_core, struct ul_lazy_share *share, int64_t bytes)
{
	share->bytes += (uint64_t)bytes;
	ul_links_of(ni_core->core->runtime)->waiting_bytes += (uint64_t)bytes;
	ul_count(&ni_core->counters.parked_bytes, bytes);
}
