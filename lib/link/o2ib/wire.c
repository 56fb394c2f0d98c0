/* SPDX-License-Identifier: BSD-3-Clause */
/* Encoding, decoding and checking messages in the kernel's form. */
#include "link/o2ib/wire.h"

/* The last word of the LNet header, which is padding in an ACK or REPLY. */
#define STATUS_AT (O2IB_HEAD_SIZE + UL_HDR_SIZE - 4)

bool
o2ib_head_decode(const uint8_t *wire, struct o2ib_head *head)
{
	uint32_t magic = ul_get32(wire);
	bool big;

	UL_FIELDS_READ();
	big = magic != O2IB_MAGIC;
	*head = (struct o2ib_head){
		.big_endian = big,
		.version = ul_get16_as(wire + 4, big),
		.type = wire[6],
		.credits = wire[7],
		.length = ul_get32_as(wire + 8, big),
		.checksum = ul_get32_as(wire + 12, big),
		.src_nid = ul_get64_as(wire + 16, big),
		.src_incarnation = ul_get64_as(wire + 24, big),
		.dst_nid = ul_get64_as(wire + 32, big),
		.dst_incarnation = ul_get64_as(wire + 40, big),
	};
	UL_FIELDS_READ();
	return !big || magic == __builtin_bswap32(O2IB_MAGIC);
}

void
o2ib_head_encode(uint8_t *wire, const struct o2ib_head *head)
{
	ul_put32(wire, O2IB_MAGIC);
	ul_put16(wire + 4, O2IB_VERSION);
	wire[6] = head->type;
	wire[7] = head->credits;
	ul_put32(wire + 8, head->length);
	ul_put32(wire + 12, 0);
	ul_put64(wire + 16, head->src_nid);
	ul_put64(wire + 24, head->src_incarnation);
	ul_put64(wire + 32, head->dst_nid);
	ul_put64(wire + 40, head->dst_incarnation);
}

uint32_t
o2ib_checksum(const uint8_t *wire, uint32_t length, bool signed_bytes)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < length; i++) {
		uint32_t byte = i >= 12 && i < 16 ? 0 : wire[i];

		sum = (sum << 1 | sum >> 31) + (signed_bytes && byte >= 0x80 ? byte - 0x100 : byte);
	}
	return sum != 0 ? sum : 1;
}

bool
o2ib_checksum_matches(const uint8_t *wire, const struct o2ib_head *head)
{
	return head->checksum == 0 || head->checksum == o2ib_checksum(wire, head->length, false) ||
	       head->checksum == o2ib_checksum(wire, head->length, true);
}

uint8_t *
o2ib_begin_full(const struct o2ib_format *format, uint8_t *wire, uint8_t type, uint8_t credits,
		const struct ul_hdr *hdr)
{
	struct o2ib_head head = o2ib_head_of(format, type, credits);

	o2ib_head_encode(wire, &head);
	if (hdr == NULL)
		return wire + O2IB_HEAD_SIZE;
	ul_hdr_encode(wire + O2IB_HEAD_SIZE, hdr, format->self, format->peer);
	if (hdr->status != 0)
		ul_put32(wire + STATUS_AT, (uint32_t)hdr->status);
	return wire + O2IB_HEAD_SIZE + UL_HDR_SIZE;
}

uint8_t *
o2ib_put_ctrl(uint8_t *at, const struct o2ib_ctrl_msg *ctrl)
{
	ul_put32(at, O2IB_CTRL_MAGIC);
	ul_put32(at + 4, ctrl->flags);
	ul_put32(at + 8, ctrl->timeout_ms);
	ul_put32(at + 12, ctrl->withdrawn);
	ul_put64(at + 16, ctrl->paused);
	ul_put32(at + 24, ctrl->msg_size);
	ul_put32(at + 28, ctrl->core);
	static_assert(UL_CORE_WORDS == 2, "the wire has two words for a set of cores");
	ul_put64(at + 32, ctrl->dial_back.words[0]);
	ul_put64(at + 40, ctrl->dial_back.words[1]);
	return at + O2IB_CTRL_SIZE;
}

const char *
o2ib_decode(const struct o2ib_format *format, const uint8_t *wire, uint32_t length,
	    struct o2ib_msg *msg, struct ul_hdr *hdr)
{
	const char *problem = NULL;
	struct o2ib_head head;
	uint32_t prefix;

	if (format->compact)
		return o2ib_decode_compact(format, wire, length, msg, hdr);
	if (length < O2IB_HEAD_SIZE)
		return O2IB_TOO_SHORT;
	if (!o2ib_head_decode(wire, &head))
		return "a wrong magic";
	if (head.version != O2IB_VERSION)
		return "a wrong version";
	prefix = o2ib_prefix_size(format, o2ib_has_lnet(head.type));
	if (head.length > length || head.length < prefix)
		return "a wrong length";
	if (head.src_nid != format->peer || head.dst_nid != format->self)
		return "a wrong NID";
	if (head.src_incarnation != format->peer_incarnation ||
	    head.dst_incarnation != format->self_incarnation)
		return "a wrong incarnation";
	if (format->checksum && !o2ib_checksum_matches(wire, &head) &&
	    !(format->kernel && head.type == O2IB_IMMEDIATE &&
	      head.length > O2IB_HEAD_SIZE + UL_HDR_SIZE))
		return "a wrong checksum";
	msg->type = head.type;
	msg->credits = head.credits;
	msg->big_endian = head.big_endian;
	if (o2ib_has_lnet(head.type)) {
		uint64_t from, to;

		ul_hdr_decode(wire + O2IB_HEAD_SIZE, hdr, &from, &to);
		if (format->statuses && (hdr->type == UL_HDR_ACK || hdr->type == UL_HDR_REPLY))
			hdr->status = (int32_t)ul_get32(wire + STATUS_AT);
		if (to != format->self || from != format->peer)
			problem = head.type == O2IB_GET_REQ
					  ? O2IB_ROUTED_GET_REQ
					  : ul_hdr_decode_routed(wire + O2IB_HEAD_SIZE, hdr);
		if (problem == NULL)
			problem = ul_hdr_check(hdr);
	}
	if (problem == NULL)
		problem = o2ib_decode_body(wire + prefix, head.length - prefix, msg, hdr);
	UL_FIELDS_READ();
	return problem;
}
