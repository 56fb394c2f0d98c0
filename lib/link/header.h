/* SPDX-License-Identifier: BSD-3-Clause */
/* The LNet header, and its two forms on the wire: with 8-byte NIDs, and with 20-byte NIDs. */
#ifndef UL_LINK_HEADER_H
#define UL_LINK_HEADER_H

#include <ulnet/buf.h>

#include "link/nid.h"

#define UL_HDR_SIZE 72
#define UL_HDR_LARGE_SIZE 96

/* Both words of the handle of a PUT that wants no ACK. */
#define UL_NO_HANDLE UINT64_MAX

enum ul_hdr_type {
	UL_HDR_ACK,
	UL_HDR_PUT,
	UL_HDR_GET,
	UL_HDR_REPLY,
};

/* Fields that a type does not have are zero. */
struct ul_hdr {
	/* The wire handle, which the answer echoes. ulnet sends its incarnation and a handle. */
	uint64_t stamp, handle;
	uint64_t match_bits;
	uint64_t header_data;
	uint32_t offset;
	uint32_t wanted; /* GET: the sink's length. ACK: the bytes kept. */
	uint32_t length; /* of the payload */
	uint32_t portal;
	uint32_t type;
	uint32_t pid;   /* the source PID if received; the destination PID if sent */
	int32_t status; /* of an answer; only ulnet peers can send a failure */

	/* The rest is for a routed message: one whose ends are not both those of its channel. */
	uint32_t other_pid; /* the destination PID if received; the source PID if sent */
	/*
	 * dst_nid is 0 unless the message is routed. src_nid is then 0 too, and may be 0 in any
	 * message that is sent: it stands for the channel's near end.
	 */
	uint64_t src_nid, dst_nid;
	bool forwarded; /* by this node, so that the link does not count it as sent */
};

static inline bool
ul_hdr_is_routed(const struct ul_hdr *hdr)
{
	return hdr->dst_nid != 0;
}

/* Whether @hdr is routed, and has a NID that only the large form can carry. */
static inline bool
ul_hdr_has_large_nid(const struct ul_hdr *hdr)
{
	return UL_UNLIKELY((int64_t)(hdr->src_nid | hdr->dst_nid) < 0) &&
	       (ul_nid_is_large(hdr->src_nid) || ul_nid_is_large(hdr->dst_nid));
}

/* @from and @to are the ends of the channel. */
void ul_hdr_encode(uint8_t *wire, const struct ul_hdr *hdr, uint64_t from, uint64_t to);
void ul_hdr_decode(const uint8_t *wire, struct ul_hdr *hdr, uint64_t *from, uint64_t *to);
/*
 * After ul_hdr_decode(), if the NIDs on the wire are not the ends of the channel:
 * make @hdr a routed header. Returns NULL, or what is wrong with it.
 */
const char *ul_hdr_decode_routed(const uint8_t *wire, struct ul_hdr *hdr);
/* NULL, or what is wrong with the NIDs of a routed header. */
static inline const char *
ul_hdr_check_routed(const struct ul_hdr *hdr)
{
	if (hdr->src_nid == 0 || hdr->dst_nid == 0 || !ul_nid_key_is_valid(hdr->src_nid) ||
	    !ul_nid_key_is_valid(hdr->dst_nid))
		return "a message with a malformed NID";
	return NULL;
}

/* The ends of a channel as keys, and as the large form has them. */
struct ul_large_ends {
	uint64_t self, peer;
	uint8_t self_wire[UL_NID_WIRE_SIZE], peer_wire[UL_NID_WIRE_SIZE];
};

struct ul_large_ends ul_large_ends_of(uint64_t self, uint64_t peer);
void ul_hdr_encode_large(uint8_t *wire, const struct ul_hdr *hdr, const struct ul_large_ends *ends);
/* Decodes a routed header too. Returns NULL, or what is wrong with its NIDs. */
const char *ul_hdr_decode_large(const uint8_t *wire, struct ul_hdr *hdr,
				const struct ul_large_ends *ends);

/* NULL, or what is wrong with @hdr. The link then closes the connection. */
static inline const char *
ul_hdr_check(const struct ul_hdr *hdr)
{
	if (hdr->type > UL_HDR_REPLY)
		return "an unknown LNet type";
	if (hdr->length >
	    (hdr->type == UL_HDR_PUT || hdr->type == UL_HDR_REPLY ? ULNET_MAX_PAYLOAD : 0))
		return "an LNet payload that is too long";
	return NULL;
}

static inline bool
ul_hdr_wants_answer(const struct ul_hdr *hdr)
{
	return hdr->type == UL_HDR_GET ||
	       (hdr->type == UL_HDR_PUT && (hdr->stamp & hdr->handle) != UL_NO_HANDLE);
}

/* The ACK or REPLY for @request, of which @length bytes were kept or are returned. */
static inline struct ul_hdr
ul_hdr_answer(const struct ul_hdr *request, uint32_t length, int status)
{
	bool ack = request->type == UL_HDR_PUT;

	if (status != 0)
		length = 0;
	return (struct ul_hdr){
		.type = ack ? UL_HDR_ACK : UL_HDR_REPLY,
		.stamp = request->stamp,
		.handle = request->handle,
		.match_bits = ack ? request->match_bits : 0,
		.wanted = ack ? length : 0,
		.length = ack ? 0 : length,
		.pid = request->pid,
		.status = status,
		.other_pid = request->other_pid,
		.src_nid = request->dst_nid,
		.dst_nid = request->src_nid,
	};
}

#endif
