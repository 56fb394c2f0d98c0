/* SPDX-License-Identifier: BSD-3-Clause */
/* Decoding a message's body, and the compact form. Inline, as this is on the data path. */
#ifndef UL_O2IB_DECODE_H
#define UL_O2IB_DECODE_H

#include "link/o2ib/wire.h"

#define O2IB_TOO_SHORT "a message that is too short"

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
		return hdr->length <= UL_MIN(left, ULNET_MAX_LENT) ? NULL : O2IB_TOO_SHORT;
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
	msg->foreign = false;
	if (o2ib_has_lnet(msg->type)) {
		prefix += O2IB_COMPACT_LNET_SIZE;
		if (length < prefix)
			return O2IB_TOO_SHORT;
		o2ib_compact_lnet_decode(format, wire, head, hdr);
		problem = ul_hdr_check(hdr);
	}
	if (problem == NULL)
		problem = o2ib_decode_body(wire + prefix, length - prefix, msg, hdr);
	UL_FIELDS_READ();
	return problem;
}

#endif
