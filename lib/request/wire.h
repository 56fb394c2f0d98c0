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

#define RQ_VERSION 2
#define RQ_MAX_ERRNO 4095
#define RQ_MAX_WINDOW 65535U

/* Match bits on a service's portal. */
#define RQ_BITS_REQUEST 1
#define RQ_BITS_SENTINEL 2 /* nothing is sent here: see on_sentinel() in service.c */

/* A client without calls for this long starts again from a window of one. */
#define RQ_WINDOW_IDLE_NS (100 * UL_MS)

/* How long a service waits for unsolicited data before it asks for that data with a GET. */
#define RQ_UNSOLICITED_MS 500U

/* Flags of a request, beside enum ulnet_bulk_access. */
#define RQ_ACCESS (ULNET_BULK_PULL | ULNET_BULK_PUSH)
#define RQ_WANTS_WINDOW 4 /* the client's window is 1; please announce a larger window */
#define RQ_UNSOLICITED 8  /* a PUT of the whole bulk follows the request */
#define RQ_REQUEST_FLAGS 15

/* Flags of a reply. */
#define RQ_DEFERRED 1 /* the request was not served: send it again later */
/* The service had a sink for the whole bulk in time for unsolicited data, had any been sent. */
#define RQ_PULLED_AT_ONCE 2

#define RQ_REQUEST_HEAD 24U

/* The PUT's header data is the call's id. Every version keeps the first 16 bytes. */
struct rq_request {
	uint8_t version;
	uint8_t flags;
	uint16_t reserved;
	uint32_t timeout_ms;
	uint64_t client; /* the client's id, which is the match bits of replies */
	uint32_t bulk_length;
	uint32_t inline_length; /* 0, or the whole bulk's length with its tuples */
	uint8_t body[ULNET_MAX_EAGER - RQ_REQUEST_HEAD]; /* the message, and then the inline bulk */
};

/* Every version keeps the first 8 bytes. A receiver takes missing fields for zero. */
struct rq_reply_head {
	uint32_t error;
	uint32_t window;
	uint32_t flags;
	uint32_t data_length; /* bytes, with tuples, of the RQ_PART PUTs that belong to the reply */
};

/* The PUT's header data is the call's id, or 0 if the message only announces a window. */
struct rq_reply {
	struct rq_reply_head head;
	uint8_t message[ULNET_MAX_MESSAGE];
};

#define RQ_REQUEST_STABLE ((uint32_t)offsetof(struct rq_request, bulk_length))
#define RQ_REPLY_HEAD ((uint32_t)sizeof(struct rq_reply_head))
#define RQ_REPLY_STABLE ((uint32_t)offsetof(struct rq_reply_head, flags))

static_assert(offsetof(struct rq_request, body) == RQ_REQUEST_HEAD && RQ_REPLY_HEAD == 16,
	      "the wire's layout");
static_assert(sizeof(struct rq_request) == ULNET_MAX_EAGER &&
		      sizeof(struct rq_reply) <= ULNET_MAX_LENT,
	      "both can be lent");

/* In the header data of a PUT into the client's bulk buffer. */
#define RQ_LAST (UINT64_C(1) << 63) /* the PUT also serves as the reply */
#define RQ_PART (UINT64_C(1) << 62) /* the PUT counts toward the reply's data_length */

/* The header data of an RQ_LAST PUT. Here and below, @head is in the host's byte order. */
static inline uint64_t
rq_last_encode(const struct rq_reply_head *head)
{
	return RQ_LAST | (uint64_t)head->flags << 32 | head->window << 16 | head->error;
}

static inline struct rq_reply_head
rq_last_decode(uint64_t header_data)
{
	return (struct rq_reply_head){
		.error = (uint16_t)header_data,
		.window = (uint16_t)(header_data >> 16),
		.flags = (uint16_t)(header_data >> 32),
	};
}

/* Convert between the host's byte order and the wire's, in either direction. */
static inline struct rq_reply_head
rq_reply_head_swap(struct rq_reply_head head)
{
	return (struct rq_reply_head){htole32(head.error), htole32(head.window),
				      htole32(head.flags), htole32(head.data_length)};
}

/* The match bits of the client's bulk buffer. */
static inline uint64_t
rq_bulk_bits(uint64_t client, uint64_t call)
{
	return client ^ call;
}

/* The match bits of the service's sink for unsolicited data. */
static inline uint64_t
rq_sink_bits(uint64_t client, uint64_t call)
{
	return ~rq_bulk_bits(client, call);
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
