/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What clients and services send each other; doc/internals/protocols.md describes the protocol.
 * Little-endian.
 */
#ifndef UL_REQUEST_WIRE_H
#define UL_REQUEST_WIRE_H

#include <endian.h>
#include <ulnet/request.h>

#include "util/base.h"

#define RQ_VERSION 1
#define RQ_MAX_ERRNO 4095
#define RQ_MAX_WINDOW 65535U

/* Match bits on a service's portal. */
#define RQ_BITS_REQUEST 1
#define RQ_BITS_WATCH 2

/* A client without calls for this long starts again from a window of one. */
#define RQ_WINDOW_IDLE_NS (100 * UL_MS)

/*
 * A request flag beside enum ulnet_bulk_access: the client's window is 1; please announce a larger
 * window.
 */
#define RQ_WANTS_WINDOW 4
#define RQ_ACCESS (ULNET_BULK_PULL | ULNET_BULK_PUSH)

/* The PUT's header data is the call's id. Every version keeps the first 16 bytes. */
struct rq_request {
	uint8_t version;
	uint8_t flags;
	uint16_t reserved;
	uint32_t timeout_ms;
	uint64_t client; /* the client's id, which is the match bits of replies */
	uint32_t bulk_length;
	uint32_t reserved2;
	uint8_t message[ULNET_MAX_MESSAGE];
};

/* The PUT's header data is the call's id, or 0 if the message only announces a window. */
struct rq_reply {
	uint32_t error;
	uint32_t window;
	uint8_t message[ULNET_MAX_MESSAGE];
};

#define RQ_REQUEST_HEAD ((uint32_t)offsetof(struct rq_request, message))
#define RQ_REQUEST_STABLE ((uint32_t)offsetof(struct rq_request, bulk_length))
#define RQ_REPLY_HEAD ((uint32_t)offsetof(struct rq_reply, message))

static_assert(RQ_REQUEST_HEAD == 24 && RQ_REPLY_HEAD == 8, "the wire's layout");
static_assert(sizeof(struct rq_request) == ULNET_MAX_LENT, "a request can be lent");

/* Set in the header data of a bulk PUT that also serves as the reply. */
#define RQ_LAST (UINT64_C(1) << 63)

static inline uint64_t
rq_last_push(uint32_t error, uint32_t window)
{
	return RQ_LAST | (uint64_t)window << 16 | error;
}

static inline uint64_t
rq_bulk_bits(uint64_t client, uint64_t call)
{
	return client ^ call;
}

/* The size on the wire of @length bytes of @buf's data, with their protection information. */
static inline uint64_t
rq_wire_length(const struct ulnet_buf *buf, uint32_t length)
{
	return buf->pi == NULL
		       ? length
		       : length + (uint64_t)(length / buf->pi->block_size) * ULNET_PI_TUPLE_SIZE;
}

static inline bool
rq_is_service_portal(uint32_t portal)
{
	return portal != 0 && portal < ULNET_REPLY_PORTAL;
}

#endif
