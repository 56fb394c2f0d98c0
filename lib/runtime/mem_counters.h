/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters of pools, regions and keys, as X(name, what it counts). */
#ifndef UL_RUNTIME_MEM_COUNTERS_H
#define UL_RUNTIME_MEM_COUNTERS_H

/* In the order of enum ul_pool_counter. */
#define UL_POOL_KIND_COUNTERS(X, kind, what)                                                       \
	X(kind##_items, what " in pools now, taken or free")                                       \
	X(kind##_grows, "pools of " what " added")                                                 \
	X(kind##_shrinks, "pools of " what " freed")                                               \
	X(kind##_misses, "requests for " what " that found none")                                  \
	X(kind##_waits, "times something waited for " what)                                        \
	X(kind##_wait_ns, "nanoseconds until they were woken")

#define UL_POOL_COUNTERS(X)                                                                        \
	X(pool_requests, "times a core asked for another pool")                                    \
	X(pool_grows, "pools added")                                                               \
	X(pool_grow_failures, "pools that could not be added")                                     \
	X(pool_shrinks, "pools freed")                                                             \
	UL_POOL_KIND_COUNTERS(X, desc, "descriptors")                                              \
	UL_POOL_KIND_COUNTERS(X, msg, "message buffers")                                           \
	UL_POOL_KIND_COUNTERS(X, buf, "application buffers")                                       \
	UL_POOL_KIND_COUNTERS(X, bounce, "bounce buffers")                                         \
	UL_POOL_KIND_COUNTERS(X, list, "scatter tables")                                           \
	UL_POOL_KIND_COUNTERS(X, key, "indirect keys")                                             \
	UL_POOL_KIND_COUNTERS(X, lease, "registration slots")

#define UL_REGION_COUNTERS(X)                                                                      \
	X(regions, "regions now, the heap's and DPDK's included")                                  \
	X(heap_bytes, "size of ulnet's heap now")                                                  \
	X(region_mrs, "MRs that cover regions now")                                                \
	X(region_mr_bytes, "bytes under them")                                                     \
	X(lazy_regs, "MRs of lazy regions made on first use")                                      \
	X(lazy_evictions, "MRs of lazy regions removed to make room")

#define UL_KEY_COUNTERS(X)                                                                         \
	X(keys_in_use, "windows, indirect keys and registrations that transfers hold now")         \
	X(windows, "memory windows now")                                                           \
	X(window_binds, "windows bound")                                                           \
	X(window_invalidations, "windows invalidated")                                             \
	X(window_waits, "times a transfer waited for a window")                                    \
	X(window_wait_ns, "nanoseconds until they had one")                                        \
	X(fast_regs, "scatter lists that the management core mapped onto indirect keys")           \
	X(once_regs, "sinks registered for one transfer")                                          \
	X(temp_regs, "other ranges outside any region, registered for one transfer")               \
	X(global_keys, "transfers given the lasting key of a region")                              \
	X(cache_hits, "transfers that reused a cached key")                                        \
	X(cache_misses, "transfers that needed a new cached key")                                  \
	X(cache_keys, "released keys that are still valid now")                                    \
	X(cache_flushes, "batches of them dropped")                                                \
	X(cache_flushed, "keys in those batches")                                                  \
	X(reg_batches, "batches of registrations or revocations sent to the management core")      \
	X(reg_failures, "registrations for a transfer that failed")                                \
	X(reg_waits, "times a transfer waited for a registration or a revocation")                 \
	X(reg_wait_ns, "nanoseconds until they had it")                                            \
	X(bounces, "transfers through a bounce buffer")                                            \
	X(pi_transfers, "those among them that carried protection information")                    \
	X(pi_offloads, "transfers whose protection information was left to the device")            \
	X(pi_in_use, "integrity keys that transfers hold now")

#define UL_MEM_COUNTERS(X) UL_POOL_COUNTERS(X) UL_REGION_COUNTERS(X) UL_KEY_COUNTERS(X)

#endif
