/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters. Each set has one writing thread, and any thread may read it. */
#ifndef UL_RUNTIME_COUNTERS_H
#define UL_RUNTIME_COUNTERS_H

#include "runtime/mem_counters.h"
#include "util/base.h"

/* X(name, what it counts) */
#define UL_LNET_COUNTERS(X)                                                                        \
	X(send_count, "LNet messages sent")                                                        \
	X(send_length, "payload bytes in them")                                                    \
	X(recv_count, "LNet messages received")                                                    \
	X(recv_length, "payload bytes in them")                                                    \
	X(drop_count, "messages that matched nothing, were too long or waited in vain")            \
	X(drop_length, "payload bytes in them")                                                    \
	X(errors, "operations that failed")                                                        \
	X(timeouts, "operations that met their deadline")                                          \
	X(forwarded, "times a message was offered to another core")                                \
	X(match_steps, "match entries passed over")                                                \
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

#define UL_COUNTERS(X) UL_LNET_COUNTERS(X) UL_LINK_COUNTERS(X) UL_MEM_COUNTERS(X)

typedef _Atomic uint64_t ul_counter_t;

struct ul_counters {
#define UL_COUNTER_FIELD(name, help) ul_counter_t name;
	UL_COUNTERS(UL_COUNTER_FIELD)
#undef UL_COUNTER_FIELD
};

/* Add @change. A gauge may rise in one set and fall in another, so only its sum has meaning. */
static inline void
ul_count(ul_counter_t *counter, int64_t change)
{
	uint64_t value = atomic_load_explicit(counter, memory_order_relaxed);

	atomic_store_explicit(counter, value + (uint64_t)change, memory_order_relaxed);
}

#endif
