/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The messages on a queue pair, in the kernel's form and in the compact form that two ulnet nodes
 * can agree on. doc/internals/wire.md has the layouts. The forms differ only in how a message
 * begins.
 */
#ifndef UL_O2IB_WIRE_H
#define UL_O2IB_WIRE_H

#include <ulnet/nid.h>

#include "link/number.h"
#include "runtime/core_set.h"
#include "util/bytes.h"

#define O2IB_MAGIC 0x0be91b91U
#define O2IB_VERSION 0x12
#define O2IB_OWN_VERSION 0x7501    /* of a CONNREQ that is for ulnet only, and of its reject */
#define O2IB_KERNEL_MSG_SIZE 4096U /* the largest SEND that a kernel takes */
#define O2IB_HEAD_SIZE 48U
#define O2IB_COMPACT_HEAD_SIZE 8U
#define O2IB_COMPACT_LNET_SIZE 32U
#define O2IB_COMPACT_PREFIX_SIZE (O2IB_COMPACT_HEAD_SIZE + O2IB_COMPACT_LNET_SIZE)
/* A routed message has this flag in its compact LNet type, and then its NIDs, stamp and PIDs. */
#define O2IB_COMPACT_ROUTED 0x80U
#define O2IB_COMPACT_ROUTED_SIZE 32U
#define O2IB_FRAG_SIZE 12U
#define O2IB_MAX_FRAGS 257U
#define O2IB_CTRL_MAGIC 0x6e6c7575U
#define O2IB_CTRL_SIZE 48U

enum o2ib_type {
	O2IB_CONNREQ = 0xc0,
	O2IB_CONNACK = 0xc1,
	O2IB_NOOP = 0xd0,
	O2IB_IMMEDIATE = 0xd1,
	O2IB_PUT_REQ = 0xd2,
	O2IB_PUT_NAK = 0xd3,
	O2IB_PUT_ACK = 0xd4,
	O2IB_PUT_DONE = 0xd5,
	O2IB_GET_REQ = 0xd6,
	O2IB_GET_DONE = 0xd7,
};

/* The two ends of a connection, and the form of its messages. */
struct o2ib_format {
	bool compact;
	bool checksum;
	bool statuses; /* an ACK or REPLY can carry a failure */
	/*
	 * The peer is a kernel. Kernels differ in their checksums, so we send a kernel no checksum;
	 * and their checksum of an IMMEDIATE with a payload is wrong, so we do not verify that
	 * checksum.
	 */
	bool kernel;
	uint64_t self, self_incarnation;
	uint64_t peer, peer_incarnation;
};

/* The kernel's 48-byte common header. */
struct o2ib_head {
	bool big_endian;
	uint8_t type, credits;
	uint16_t version;
	uint32_t length, checksum;
	uint64_t src_nid, src_incarnation;
	uint64_t dst_nid, dst_incarnation;
};

enum o2ib_ctrl_flag {
	O2IB_CTRL_CLOSE = 1, /* no more requests follow */
	O2IB_CTRL_DONE = 2,  /* as CLOSE, and the receiver's requests are all answered */
	O2IB_CTRL_IDLE = 4, /* with CLOSE: nobody is leaving, so all that is under way may finish */
	O2IB_CTRL_ASK_IDLE = 8, /* in this message only: please close, if you are idle too */
};

/* A control message: a ulnet sender's state, appended to a NOOP. Repeating it is harmless. */
struct o2ib_ctrl_msg {
	uint32_t flags;
	uint32_t timeout_ms;
	uint64_t paused;              /* portals to which no PUT should be sent for now */
	uint32_t withdrawn;           /* o2ib_cookie_bit() of each newly withdrawn PUT_REQ */
	uint32_t msg_size;            /* the largest SEND that the sender takes */
	uint16_t core;                /* 1 + the index of the sender's core */
	struct ul_core_set dial_back; /* the sender's cores that newly want to be dialled */
};

/* Several cookies share a bit. A PUT_REQ that is refused by mistake is simply sent again. */
static inline uint32_t
o2ib_cookie_bit(uint64_t cookie)
{
	return UINT32_C(1) << cookie % 32;
}

/* A decoded message. Only the fields of its type are set. */
struct o2ib_msg {
	uint8_t type, credits;
	bool big_endian;
	bool has_ctrl;
	uint64_t cookie;      /* names the sender's transfer in a request, else the receiver's */
	uint64_t sink_cookie; /* PUT_ACK */
	int32_t status;
	uint32_t rkey, frag_count;
	const uint8_t *data; /* the payload, or the fragments */
	struct o2ib_ctrl_msg ctrl;
};

/* Returns false if the magic is wrong in both byte orders. */
bool o2ib_head_decode(const uint8_t *wire, struct o2ib_head *head);
void o2ib_head_encode(uint8_t *wire, const struct o2ib_head *head);

static inline struct o2ib_head
o2ib_head_of(const struct o2ib_format *format, uint8_t type, uint8_t credits)
{
	return (struct o2ib_head){
		.type = type,
		.credits = credits,
		.src_nid = format->self,
		.src_incarnation = format->self_incarnation,
		.dst_nid = format->peer,
		.dst_incarnation = format->peer_incarnation,
	};
}

/* Kernels differ in whether they add signed or unsigned bytes. */
uint32_t o2ib_checksum(const uint8_t *wire, uint32_t length, bool signed_bytes);
bool o2ib_checksum_matches(const uint8_t *wire, const struct o2ib_head *head);

/*
 * Decode and check @length received bytes, reading each field once. Returns NULL, or what the peer
 * got wrong. @hdr is set for the types that carry an LNet header.
 */
const char *o2ib_decode(const struct o2ib_format *format, const uint8_t *wire, uint32_t length,
			struct o2ib_msg *msg, struct ul_hdr *hdr);

/*
 * The compact form has no stamp. The high half of a numbered request's stamp takes the place of a
 * field that its type does not have, and the low half is that of the sender's incarnation.
 */
static UL_INLINE void
o2ib_compact_number_decode(const struct o2ib_format *format, struct ul_hdr *hdr)
{
	uint64_t high = hdr->type == UL_HDR_PUT ? hdr->wanted : hdr->header_data;

	if (high == 0)
		return;
	hdr->stamp = high << 32 | (uint32_t)format->peer_incarnation;
	if (hdr->type == UL_HDR_PUT)
		hdr->wanted = 0;
	else
		hdr->header_data = 0;
}

static UL_INLINE void
o2ib_compact_lnet_decode(const struct o2ib_format *format, const uint8_t *wire, uint64_t head,
			 struct ul_hdr *hdr)
{
	hdr->type = (uint8_t)(head >> 16);
	hdr->portal = (uint8_t)(head >> 24);
	hdr->length = (uint32_t)(head >> 32);
	hdr->handle = ul_get64(wire + 8);
	hdr->match_bits = ul_get64(wire + 16);
	hdr->header_data = ul_get64(wire + 24);
	hdr->offset = ul_get32(wire + 32);
	hdr->wanted = ul_get32(wire + 36);
	hdr->pid = ULNET_PID;
	hdr->src_nid = hdr->dst_nid = 0;
	UL_FIELDS_READ();
	/* No stamp is sent: the connection already ties an answer to our incarnation. */
	if (hdr->type == UL_HDR_PUT || hdr->type == UL_HDR_GET) {
		hdr->stamp = UL_NO_HANDLE;
		hdr->status = 0;
		if (UL_UNLIKELY((int32_t)hdr->handle >= 0))
			o2ib_compact_number_decode(format, hdr);
	} else {
		hdr->stamp = format->self_incarnation;
		hdr->status = (int32_t)hdr->offset;
	}
}

/* Decode the LNet header of a routed message, which is long enough. Returns NULL or its fault. */
static UL_INLINE const char *
o2ib_compact_routed_decode(const uint8_t *wire, uint64_t head, struct ul_hdr *hdr)
{
	hdr->type = (uint8_t)(head >> 16) & ~O2IB_COMPACT_ROUTED;
	hdr->portal = (uint8_t)(head >> 24);
	hdr->length = (uint32_t)(head >> 32);
	hdr->handle = ul_get64(wire + 8);
	hdr->match_bits = ul_get64(wire + 16);
	hdr->header_data = ul_get64(wire + 24);
	hdr->offset = ul_get32(wire + 32);
	hdr->wanted = ul_get32(wire + 36);
	hdr->src_nid = ul_get64(wire + 40);
	hdr->dst_nid = ul_get64(wire + 48);
	hdr->stamp = ul_get64(wire + 56);
	hdr->pid = ul_get32(wire + 64);
	hdr->other_pid = ul_get32(wire + 68);
	hdr->status = 0;
	UL_FIELDS_READ();
	/* A router passes the header on, so clear what its type does not have. */
	if (hdr->type == UL_HDR_PUT || hdr->type == UL_HDR_REPLY)
		hdr->wanted = 0;
	if (hdr->type == UL_HDR_ACK || hdr->type == UL_HDR_REPLY) {
		hdr->status = (int32_t)hdr->offset;
		hdr->offset = hdr->portal = 0;
	}
	return ul_hdr_check_routed(hdr);
}

/* The decoding of a body and of the compact form is inline, as it is on the data path. */
#define O2IB_TOO_SHORT "a message that is too short"
#define O2IB_ROUTED_GET_REQ "a GET_REQ from or for another node"

static UL_INLINE bool
o2ib_has_lnet(uint8_t type)
{
	return type == O2IB_IMMEDIATE || type == O2IB_PUT_REQ || type == O2IB_GET_REQ;
}

static UL_INLINE const char *
o2ib_decode_descriptor(const uint8_t *at, uint32_t left, struct o2ib_msg *msg)
{
	msg->rkey = ul_get32_as(at, msg->big_endian);
	msg->frag_count = ul_get32_as(at + 4, msg->big_endian);
	msg->data = at + 8;
	UL_FIELDS_READ();
	if (msg->frag_count == 0 || msg->frag_count > O2IB_MAX_FRAGS)
		return "a wrong number of fragments";
	return 8 + msg->frag_count * O2IB_FRAG_SIZE <= left ? NULL : O2IB_TOO_SHORT;
}

static UL_INLINE void
o2ib_decode_ctrl(const uint8_t *at, uint32_t left, struct o2ib_msg *msg)
{
	msg->has_ctrl = left >= O2IB_CTRL_SIZE && ul_get32(at) == O2IB_CTRL_MAGIC;
	if (msg->has_ctrl)
		msg->ctrl = (struct o2ib_ctrl_msg){
			.flags = ul_get32(at + 4),
			.timeout_ms = ul_get32(at + 8),
			.withdrawn = ul_get32(at + 12),
			.paused = ul_get64(at + 16),
			.msg_size = ul_get32(at + 24),
			.core = ul_get16(at + 28),
			.dial_back = {{ul_get64(at + 32), ul_get64(at + 40)}},
		};
}

static UL_INLINE const char *
o2ib_decode_body(const uint8_t *at, uint32_t left, struct o2ib_msg *msg, const struct ul_hdr *hdr)
{
	switch (msg->type) {
	case O2IB_NOOP:
		o2ib_decode_ctrl(at, left, msg);
		return NULL;
	case O2IB_IMMEDIATE:
		msg->data = at;
		return hdr->length <= left ? NULL : O2IB_TOO_SHORT;
	case O2IB_PUT_REQ:
		if (left < 8)
			return O2IB_TOO_SHORT;
		msg->cookie = ul_get64(at);
		return hdr->type == UL_HDR_PUT || hdr->type == UL_HDR_REPLY
			       ? NULL
			       : "a PUT_REQ that is no PUT or REPLY";
	case O2IB_GET_REQ:
		if (left < 16)
			return O2IB_TOO_SHORT;
		msg->cookie = ul_get64(at);
		return hdr->type == UL_HDR_GET ? o2ib_decode_descriptor(at + 8, left - 8, msg)
					       : "a GET_REQ that is no GET";
	case O2IB_PUT_ACK:
		if (left < 24)
			return O2IB_TOO_SHORT;
		msg->cookie = ul_get64(at);
		msg->sink_cookie = ul_get64(at + 8);
		return o2ib_decode_descriptor(at + 16, left - 16, msg);
	case O2IB_PUT_NAK:
	case O2IB_PUT_DONE:
	case O2IB_GET_DONE:
		if (left < 12)
			return O2IB_TOO_SHORT;
		msg->cookie = ul_get64(at);
		msg->status = (int32_t)ul_get32_as(at + 8, msg->big_endian);
		return NULL;
	default:
		return "an unknown message type";
	}
}

/* o2ib_decode(), for a connection that uses the compact form. */
static UL_INLINE const char *
o2ib_decode_compact(const struct o2ib_format *format, const uint8_t *wire, uint32_t length,
		    struct o2ib_msg *msg, struct ul_hdr *hdr)
{
	uint32_t prefix = O2IB_COMPACT_HEAD_SIZE;
	const char *problem = NULL;
	uint64_t head;

	if (length < prefix)
		return O2IB_TOO_SHORT;
	head = ul_get64(wire);
	UL_FIELDS_READ();
	msg->type = (uint8_t)head;
	msg->credits = (uint8_t)(head >> 8);
	msg->big_endian = false;
	if (o2ib_has_lnet(msg->type)) {
		prefix += O2IB_COMPACT_LNET_SIZE;
		if (length < prefix)
			return O2IB_TOO_SHORT;
		if (UL_LIKELY(!(head >> 16 & O2IB_COMPACT_ROUTED))) {
			o2ib_compact_lnet_decode(format, wire, head, hdr);
		} else {
			prefix += O2IB_COMPACT_ROUTED_SIZE;
			if (length < prefix)
				return O2IB_TOO_SHORT;
			problem = msg->type == O2IB_GET_REQ
					  ? O2IB_ROUTED_GET_REQ
					  : o2ib_compact_routed_decode(wire, head, hdr);
		}
		if (problem == NULL)
			problem = ul_hdr_check(hdr);
	}
	if (problem == NULL)
		problem = o2ib_decode_body(wire + prefix, length - prefix, msg, hdr);
	UL_FIELDS_READ();
	return problem;
}

/* The bytes before a message's body. */
static inline uint32_t
o2ib_prefix_size(const struct o2ib_format *format, bool with_lnet)
{
	if (format->compact)
		return O2IB_COMPACT_HEAD_SIZE + (with_lnet ? O2IB_COMPACT_LNET_SIZE : 0);
	return O2IB_HEAD_SIZE + (with_lnet ? UL_HDR_SIZE : 0);
}

/* What the prefix of a routed message has beyond that. */
static inline uint32_t
o2ib_routed_size(const struct o2ib_format *format)
{
	return format->compact ? O2IB_COMPACT_ROUTED_SIZE : 0;
}

uint8_t *o2ib_begin_full(const struct o2ib_format *format, uint8_t *wire, uint8_t type,
			 uint8_t credits, const struct ul_hdr *hdr);

static UL_INLINE uint8_t *
o2ib_begin_compact(uint8_t *wire, uint8_t type, uint8_t credits, const struct ul_hdr *hdr)
{
	uint64_t head = type | (uint64_t)credits << 8;

	if (hdr == NULL) {
		ul_put64(wire, head);
		return wire + O2IB_COMPACT_HEAD_SIZE;
	}
	ul_put64(wire, head | hdr->type << 16 | hdr->portal << 24 | (uint64_t)hdr->length << 32);
	ul_put64(wire + 8, hdr->handle);
	ul_put64(wire + 16, hdr->match_bits);
	ul_put64(wire + 24, hdr->header_data);
	/* A request has no status and an answer has no offset, so the two share a field. */
	ul_put32(wire + 32, hdr->offset | (uint32_t)hdr->status);
	ul_put32(wire + 36, hdr->wanted);
	if (ul_hdr_is_numbered(hdr) && hdr->type == UL_HDR_PUT)
		ul_put32(wire + 36, (uint32_t)(hdr->stamp >> 32));
	else if (ul_hdr_is_numbered(hdr) && hdr->type == UL_HDR_GET)
		ul_put64(wire + 24, hdr->stamp >> 32);
	return wire + O2IB_COMPACT_PREFIX_SIZE;
}

static UL_INLINE uint8_t *
o2ib_begin_compact_routed(const struct o2ib_format *format, uint8_t *wire, uint8_t type,
			  uint8_t credits, const struct ul_hdr *hdr)
{
	uint8_t *at = o2ib_begin_compact(wire, type, credits, hdr);

	wire[2] = (uint8_t)(hdr->type | O2IB_COMPACT_ROUTED);
	ul_put64(at, hdr->src_nid != 0 ? hdr->src_nid : format->self);
	ul_put64(at + 8, hdr->dst_nid);
	ul_put64(at + 16, hdr->stamp);
	ul_put32(at + 24, hdr->other_pid);
	ul_put32(at + 28, hdr->pid);
	return at + O2IB_COMPACT_ROUTED_SIZE;
}

/* Write what comes before the body, and return where the body starts. @hdr may be NULL. */
static UL_INLINE uint8_t *
o2ib_begin(const struct o2ib_format *format, uint8_t *wire, uint8_t type, uint8_t credits,
	   const struct ul_hdr *hdr)
{
	if (UL_UNLIKELY(!format->compact))
		return o2ib_begin_full(format, wire, type, credits, hdr);
	if (hdr != NULL && UL_UNLIKELY(ul_hdr_is_routed(hdr)))
		return o2ib_begin_compact_routed(format, wire, type, credits, hdr);
	return o2ib_begin_compact(wire, type, credits, hdr);
}

/* Finish the message that stops at @end, and return its length. */
static UL_INLINE uint32_t
o2ib_end(const struct o2ib_format *format, uint8_t *wire, const uint8_t *end)
{
	uint32_t length = (uint32_t)(end - wire);

	if (UL_UNLIKELY(!format->compact)) {
		ul_put32(wire + 8, length);
		if (format->checksum && !format->kernel)
			ul_put32(wire + 12, o2ib_checksum(wire, length, false));
	}
	return length;
}

/* Write the parts of a body. Each function returns where the next part goes. */

/* Cookies are opaque, so they keep the byte order in which they came. */
static inline uint8_t *
o2ib_put_cookie(uint8_t *at, uint64_t cookie)
{
	ul_put64(at, cookie);
	return at + 8;
}

static inline uint8_t *
o2ib_put_status(uint8_t *at, uint64_t cookie, int32_t status)
{
	ul_put32(o2ib_put_cookie(at, cookie), (uint32_t)status);
	return at + 12;
}

static inline uint8_t *
o2ib_put_descriptor(uint8_t *at, uint32_t rkey, uint32_t frag_count)
{
	ul_put32(at, rkey);
	ul_put32(at + 4, frag_count);
	return at + 8;
}

static inline uint8_t *
o2ib_put_frag(uint8_t *at, uint64_t addr, uint32_t length)
{
	ul_put32(at, length);
	ul_put64(at + 4, addr);
	return at + O2IB_FRAG_SIZE;
}

uint8_t *o2ib_put_ctrl(uint8_t *at, const struct o2ib_ctrl_msg *ctrl);

#endif
