/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The gateway through which each remote process was last heard. A process cannot be dialled, so
 * only a gateway that it uses is sure to reach it. All cores share the table, because what is sent
 * to a process may leave by another core than its request came by.
 *
 * Cores write without a lock. An entry that is read while it is given to another process costs at
 * most one message the better gateway. Thread: any data core.
 */
#include "lnet/routing/core.h"

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)

/* Reading first keeps the cache line shared among the cores. */
static void
update(_Atomic uint64_t *field, uint64_t value)
{
	if (LOAD(*field) != value)
		atomic_store_explicit(field, value, memory_order_relaxed);
}

/* The entry of @nid if it has one, and otherwise the longest silent of those that it may take. */
static struct ul_remote_process *
entry_for(struct ul_routing *routing, uint64_t nid)
{
	struct ul_remote_process *set =
		routing->processes[ul_hash(nid ^ nid >> 32, UL_PROCESS_SET_BITS)];
	struct ul_remote_process *oldest = set;

	for (struct ul_remote_process *entry = set; entry < set + UL_PROCESS_WAYS; entry++) {
		if (LOAD(entry->nid) == nid)
			return entry;
		if (LOAD(entry->heard) < LOAD(oldest->heard))
			oldest = entry;
	}
	return oldest;
}

void
ul_process_heard(struct ul_routing_core *own, uint64_t nid, uint64_t via)
{
	struct ul_remote_process *entry = entry_for(own->routing, nid);

	update(&entry->heard, own->core->exec.now / (1000 * UL_MS) + 1);
	update(&entry->via, via);
	update(&entry->nid, nid);
}

uint64_t
ul_process_gateway(struct ul_routing *routing, uint64_t nid)
{
	struct ul_remote_process *entry = entry_for(routing, nid);

	return LOAD(entry->nid) == nid ? LOAD(entry->via) : 0;
}
