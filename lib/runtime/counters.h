/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters. Each set has one writing thread, and any thread may read it. */
#ifndef UL_RUNTIME_COUNTERS_H
#define UL_RUNTIME_COUNTERS_H

#include <ulnet/stats.h>

#include "util/base.h"

/* X(name, what it counts) */
#define UL_LNET_COUNTERS(X)                                                                        \
	X(send_count, "LNet messages sent")                                                        \
	X(send_length, "payload bytes in them")                                                    \
	X(recv_count, "LNet messages received")                                                    \
	X(recv_length, "payload bytes in them")                                                    \
	X(drop_count, "messages that matched nothing, were too long or waited in vain")            \
	X(drop_length, "payload bytes in them")                                                    \
	X(route_count, "messages that this router has forwarded")                                  \
	X(route_length, "payload bytes in them")                                                   \
	X(route_waits, "messages that had to wait for a router buffer")                            \
	X(route_drops, "routed messages dropped, which drop_count includes")                       \
	X(route_dead_drops, "those among them whose next hop was dead")                            \
	X(route_refusals, "those among them whose source was not believed or not allowed")         \
	X(pushes_received, "pushes, in which peers have listed their NIDs")                        \
	X(errors, "operations that failed")                                                        \
	X(timeouts, "operations that met their deadline")                                          \
	X(resend_count, "times an operation was sent again, on another path if there was one")     \
	X(successful_resends, "operations that then succeeded")                                    \
	X(failed_resends, "operations that failed all the same")                                   \
	X(local_interrupt_count, "sends that failed because the local interface was interrupted")  \
	X(local_dropped_count, "or because it dropped them")                                       \
	X(local_aborted_count, "or aborted them")                                                  \
	X(local_no_route_count, "or had no way to the peer")                                       \
	X(local_timeout_count, "or held them too long")                                            \
	X(local_error_count, "or had another error")                                               \
	X(remote_dropped_count, "sends that failed because the peer dropped them")                 \
	X(remote_timeout_count, "or did not take them in time")                                    \
	X(remote_error_count, "or had an error")                                                   \
	X(duplicates, "resent requests that had matched before, and stale copies")                 \
	X(forwarded, "times a message was offered to another core")                                \
	X(match_steps, "match entries passed over, and waiting PUTs looked at")                    \
	X(parked, "PUTs waiting on a lazy portal now")                                             \
	X(parked_bytes, "memory that they take, which lazy_bytes limits")                          \
	X(lazy_expired, "PUTs that waited there for lazy_timeout")                                 \
	X(lazy_refused, "PUTs dropped at a limit; always 0, as senders are held back")

#define UL_LINK_COUNTERS(X)                                                                        \
	X(conns, "connections open now")                                                           \
	X(conn_bytes, "address space that they reserve, without the driver's")                     \
	X(dials, "connection attempts")                                                            \
	X(dial_failures, "dials given up")                                                         \
	X(accepts, "connections accepted")                                                         \
	X(rejects_sent, "connection requests refused")                                             \
	X(rejects_received, "connection attempts that the peer refused")                           \
	X(conn_failures, "connections that ended other than in order")                             \
	X(conn_timeouts, "connections closed because they were stalled or silent")                 \
	X(rail_timeouts, "times a connection was found dead after rail_timeout")                   \
	X(idle_closes, "connections closed after idle_timeout")                                    \
	X(protocol_errors, "connections closed or refused for what the peer sent")                 \
	X(peer_restarts, "new incarnations of a connected peer")                                   \
	X(cqs, "completion queues open now")                                                       \
	X(failovers, "devices replaced")                                                           \
	X(rendezvous, "PUT_REQ and GET_REQ messages sent")                                         \
	X(noops, "NOOP messages sent")                                                             \
	X(keepalives, "NOOPs among them sent for lack of other traffic")                           \
	X(doorbells, "batches handed to the device")                                               \
	X(credit_waits, "times a connection had something to send and no credit")                  \
	X(net_credit_waits, "times a connection was held back by the net's credits")               \
	X(pauses, "times a peer was held back because its PUTs wait on a lazy portal")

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
	UL_POOL_KIND_COUNTERS(X, lease, "registration slots")                                      \
	UL_POOL_KIND_COUNTERS(X, router, "router buffers")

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
	X(pi_in_use, "integrity keys and protected bounce buffers in use now")

#define UL_MEM_COUNTERS(X) UL_POOL_COUNTERS(X) UL_REGION_COUNTERS(X) UL_KEY_COUNTERS(X)
#define UL_COUNTERS(X) UL_LNET_COUNTERS(X) UL_LINK_COUNTERS(X) UL_MEM_COUNTERS(X)

typedef _Atomic uint64_t ul_counter_t;

struct ul_counters {
#define UL_COUNTER_FIELD(name, help) ul_counter_t name;
	UL_COUNTERS(UL_COUNTER_FIELD)
#undef UL_COUNTER_FIELD
};

/*
 * Add @change. A gauge may rise in one set and fall in another, so only the sum over all sets has
 * meaning.
 */
static inline void
ul_count(ul_counter_t *counter, int64_t change)
{
	uint64_t value = atomic_load_explicit(counter, memory_order_relaxed);

	atomic_store_explicit(counter, value + (uint64_t)change, memory_order_relaxed);
}

/* The bucket of struct ulnet_latency that counts a time of @ns. */
static inline unsigned
ul_latency_bucket(uint64_t ns)
{
	unsigned bits = ns < 1000 ? 0 : 64 - (unsigned)__builtin_clzll(ns / 1000);

	return UL_MIN(bits, ULNET_LATENCY_BUCKETS - 1);
}

#endif
