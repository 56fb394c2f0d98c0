/* SPDX-License-Identifier: BSD-3-Clause */
/* LNet over TCP on the wire: the acceptor request, HELLO and frames. ulnet sends little-endian. */
#ifndef UL_TCP_WIRE_H
#define UL_TCP_WIRE_H

#include "link/header.h"

#define UL_TCP_PREAMBLE_SIZE 8U /* the magic and version that open a request or a HELLO */
#define UL_TCP_REQUEST_SIZE 16U
#define UL_TCP_HELLO_SIZE 56U
/* With 20-byte NIDs: acceptor version 2, and HELLO version 4. */
#define UL_TCP_LARGE_REQUEST_SIZE 28U
#define UL_TCP_LARGE_HELLO_SIZE 80U
#define UL_TCP_MAX_ADDRESSES 16U /* IPv4 addresses that an old kernel lists after its HELLO */
#define UL_TCP_PREFIX_SIZE 24U   /* the start of every frame, and the whole of a NOOP */
#define UL_TCP_HEAD_SIZE (UL_TCP_PREFIX_SIZE + UL_HDR_SIZE)
#define UL_TCP_LARGE_HEAD_SIZE (UL_TCP_PREFIX_SIZE + UL_HDR_LARGE_SIZE)
#define UL_TCP_KEEPALIVE 1U /* a NOOP that acknowledges this cookie is a keepalive */

/* A socket's type, as its own side sees it: one side's BULK_IN is the other's BULK_OUT. */
enum tcp_type {
	UL_TCP_ANY, /* from a kernel without typed connections */
	UL_TCP_CONTROL,
	UL_TCP_BULK_IN,
	UL_TCP_BULK_OUT,
	UL_TCP_TYPES,
};

#define UL_TCP_REFUSAL UINT32_MAX /* as a HELLO's type: try again later */

static inline uint32_t
ul_tcp_mirror(uint32_t type)
{
	return type == UL_TCP_BULK_IN || type == UL_TCP_BULK_OUT ? type ^ 1 : type;
}

enum tcp_preamble {
	UL_TCP_PREAMBLE_GOOD,
	/*
	 * These two are requests with versions of ulnet's own. A kernel answers an unknown version
	 * with a request of version 1 and closes, before it has learnt a NID or an incarnation.
	 */
	UL_TCP_PREAMBLE_PROCESS, /* from a process NID */
	/* From a host's NID, over IPv6 and from a port above 1023: its HELLO would halt a kernel.
	 */
	UL_TCP_PREAMBLE_HIGH_PORT,
	UL_TCP_PREAMBLE_OTHER_VERSION,
	UL_TCP_PREAMBLE_GARBAGE,
};

enum tcp_preamble ul_tcp_request_preamble(const uint8_t *wire);
/* Returns the size. @kind is one of the first three, and HIGH_PORT needs a large @nid. */
uint32_t ul_tcp_request_encode(uint8_t *wire, uint64_t nid, enum tcp_preamble kind);
/* Call these after a preamble of those kinds. A malformed NID gives 0. */
uint32_t ul_tcp_request_size(const uint8_t *wire);
uint64_t ul_tcp_request_nid(const uint8_t *wire);

struct tcp_hello {
	uint64_t from, to;
	uint64_t incarnation;
	uint32_t pid;
	uint32_t type;
	uint32_t addresses;
	bool big_endian;
	bool large; /* version 4, in which every LNet header has the large form */
};

enum tcp_preamble ul_tcp_hello_preamble(const uint8_t *wire);
/* Returns the size. */
uint32_t ul_tcp_hello_encode(uint8_t *wire, const struct tcp_hello *hello);
/* Call these after a good preamble. Decoding returns NULL, or what is wrong with the HELLO. */
uint32_t ul_tcp_hello_size(const uint8_t *wire);
const char *ul_tcp_hello_decode(const uint8_t *wire, uint64_t self, struct tcp_hello *hello);

/*
 * A kernel only compares incarnations, and a kernel's incarnation is the time in nanoseconds. ulnet
 * marks its incarnation with top bits that such a time reaches in the year 2238. The mark is also
 * the version of the frames between ulnet nodes: a node with another mark is treated as a kernel.
 */
#define UL_TCP_MARK UINT64_C(0x758)
#define UL_TCP_MARK_SHIFT 52

static inline uint64_t
ul_tcp_mark(uint64_t incarnation)
{
	return UL_TCP_MARK << UL_TCP_MARK_SHIFT |
	       (incarnation & ((UINT64_C(1) << UL_TCP_MARK_SHIFT) - 1));
}

static inline bool
ul_tcp_is_marked(uint64_t incarnation)
{
	return incarnation >> UL_TCP_MARK_SHIFT == UL_TCP_MARK;
}

/* What the handshake has settled for the frames of one connection. */
struct tcp_format {
	uint64_t self, peer;
	bool big_endian; /* the byte order of the peer's frame prefixes */
	bool extended;   /* both sides are ulnet: answers can carry a failure; flow.h applies */
	bool large;      /* as in struct tcp_hello */
	struct ul_large_ends ends;
};

/* Between ulnet nodes, a routed message with an IPv6 NID can cross an IPv4 connection too. */
static inline uint32_t
ul_tcp_head_size(const struct tcp_format *format, const struct ul_hdr *hdr)
{
	return UL_UNLIKELY(format->large) || ul_hdr_has_large_nid(hdr) ? UL_TCP_LARGE_HEAD_SIZE
								       : UL_TCP_HEAD_SIZE;
}

#define UL_TCP_SLOTS 8 /* offers that may be open on one portal of one socket */

enum tcp_frame_type {
	UL_TCP_FRAME_NOOP = 0xc0,
	UL_TCP_FRAME_MESSAGE,
	/* Only between ulnet nodes (flow.h). The first three have a PUT's header. */
	UL_TCP_FRAME_CREDITED = 0x7570,
	UL_TCP_FRAME_OFFER,
	UL_TCP_FRAME_DATA,
	UL_TCP_FRAME_FLOW,
	UL_TCP_FRAME_PORTALS,
	UL_TCP_FRAME_LARGE, /* a MESSAGE with a large header, in version 3. Decoded as a MESSAGE */
};

struct tcp_frame {
	uint32_t size; /* of the head; if fewer bytes were given, only size is valid */
	enum tcp_frame_type type;
	uint8_t slot;    /* of an OFFER or DATA */
	uint64_t cookie; /* of a kernel's zero-copy send, to acknowledge after the payload; or 0 */
};

/* Flags of a PORTALS frame. */
#define UL_TCP_PROBE 1U   /* send a PORTALS frame in return, as a sign of life */
#define UL_TCP_CLOSING 2U /* no further request follows on this socket */
/* See idle.c. */
#define UL_TCP_IDLE_ASK 4U
#define UL_TCP_IDLE_AGREE 8U
#define UL_TCP_IDLE_DECLINE 16U

struct tcp_portals_msg {
	uint64_t lazy; /* a mask of the sender's lazy portals */
	uint32_t flags;
	uint16_t window; /* places in the window that are free again: see flow.h */
	uint16_t core;   /* the index of the core that polls the sender's end */
};

/* A FLOW frame. Each uint8_t is a bit mask of offer slots. */
struct tcp_flow_msg {
	uint32_t credits;  /* newly granted */
	uint8_t accepted;  /* send these offers' payloads */
	uint8_t released;  /* these offers have ended */
	uint8_t refused;   /* released offers that were parked and never matched */
	uint8_t withdrawn; /* from the offers' sender: their payloads will not come */
};

static_assert(UL_TCP_SLOTS == 8, "a set of slots is a uint8_t");

/* Returns ul_tcp_head_size(). */
uint32_t ul_tcp_head_encode(uint8_t *wire, const struct tcp_format *format,
			    const struct ul_hdr *hdr);
/* Turn the encoded head (prefix and LNet header) of a PUT into another type of frame. */
void ul_tcp_head_retype(uint8_t *wire, enum tcp_frame_type type, uint32_t slot);
void ul_tcp_noop_encode(uint8_t *wire, uint64_t cookie);

/* Both frames are UL_TCP_PREFIX_SIZE long. Decoding a FLOW frame returns its portal. */
void ul_tcp_flow_encode(uint8_t *wire, uint32_t portal, const struct tcp_flow_msg *msg);
uint32_t ul_tcp_flow_decode(const uint8_t *wire, struct tcp_flow_msg *msg);
void ul_tcp_portals_encode(uint8_t *wire, const struct tcp_portals_msg *msg);
struct tcp_portals_msg ul_tcp_portals_decode(const uint8_t *wire);

/* Read the head of a frame from @length bytes. Returns NULL, or the reason to close. */
const char *ul_tcp_head_decode(const struct tcp_format *format, const uint8_t *wire,
			       uint32_t length, struct tcp_frame *frame, struct ul_hdr *hdr);

#endif
