/* SPDX-License-Identifier: BSD-3-Clause */
/* Encoding, decoding and checking the handshake and the heads of frames. */
#include "link/tcp/wire.h"

#include <ulnet/op.h>

#include "util/bytes.h"

#define REQUEST_MAGIC 0xacce7100U
#define HELLO_MAGIC 0x45726963U
#define HELLO_VERSION 3
#define LARGE_HELLO_VERSION 4
#define HELLO_TAIL_SIZE 32 /* what follows the NIDs, in either version */

/* An answer carries its failure in the LNet header's last word, which ACK and REPLY leave unused.
 */
#define FAILURE_SIZE 4

/* Error numbers differ between machines, so a failure travels as its place in this list. */
static const int failures[] = {0, -EREMOTEIO, -ENODATA, -EBADMSG, -ENOBUFS, -ECONNABORTED};

static const struct request_version {
	uint32_t number;
	enum tcp_preamble kind;
	bool large;
} request_versions[] = {
	{1, UL_TCP_PREAMBLE_GOOD, false},
	{2, UL_TCP_PREAMBLE_GOOD, true},
	{0x756c0001, UL_TCP_PREAMBLE_PROCESS, false},
	{0x756c0002, UL_TCP_PREAMBLE_PROCESS, true},
	{0x756c0003, UL_TCP_PREAMBLE_HIGH_PORT, true},
};

static bool
has_magic(const uint8_t *wire, uint32_t magic)
{
	return ul_get32_as(wire, ul_get32(wire) != magic) == magic;
}

static uint32_t
version_of(const uint8_t *wire, uint32_t magic)
{
	return ul_get32_as(wire + 4, ul_get32(wire) != magic);
}

static const struct request_version *
find_request_version(const uint8_t *wire)
{
	static const struct request_version unknown = {.kind = UL_TCP_PREAMBLE_OTHER_VERSION};

	for (size_t i = 0; i < UL_COUNT(request_versions); i++)
		if (request_versions[i].number == version_of(wire, REQUEST_MAGIC))
			return &request_versions[i];
	return &unknown;
}

enum tcp_preamble
ul_tcp_request_preamble(const uint8_t *wire)
{
	return has_magic(wire, REQUEST_MAGIC) ? find_request_version(wire)->kind
					      : UL_TCP_PREAMBLE_GARBAGE;
}

uint32_t
ul_tcp_request_size(const uint8_t *wire)
{
	return find_request_version(wire)->large ? UL_TCP_LARGE_REQUEST_SIZE : UL_TCP_REQUEST_SIZE;
}

uint32_t
ul_tcp_request_encode(uint8_t *wire, uint64_t nid, enum tcp_preamble kind)
{
	bool large = ul_nid_is_large(nid);

	ul_put64(wire, REQUEST_MAGIC);
	for (size_t i = 0; i < UL_COUNT(request_versions); i++)
		if (request_versions[i].kind == kind && request_versions[i].large == large)
			ul_put32(wire + 4, request_versions[i].number);
	if (large)
		ul_nid_encode(wire + 8, nid);
	else
		ul_put64(wire + 8, nid);
	return ul_tcp_request_size(wire);
}

static uint64_t
get_small_nid(const uint8_t *wire, bool big_endian)
{
	uint64_t nid = ul_get64_as(wire, big_endian);

	return ul_nid_key_is_valid(nid) ? nid : 0;
}

uint64_t
ul_tcp_request_nid(const uint8_t *wire)
{
	return find_request_version(wire)->large
		       ? ul_nid_decode(wire + 8, 0)
		       : get_small_nid(wire + 8, ul_get32(wire) != REQUEST_MAGIC);
}

enum tcp_preamble
ul_tcp_hello_preamble(const uint8_t *wire)
{
	uint32_t version = version_of(wire, HELLO_MAGIC);

	if (!has_magic(wire, HELLO_MAGIC))
		return UL_TCP_PREAMBLE_GARBAGE;
	return version == HELLO_VERSION || version == LARGE_HELLO_VERSION
		       ? UL_TCP_PREAMBLE_GOOD
		       : UL_TCP_PREAMBLE_OTHER_VERSION;
}

uint32_t
ul_tcp_hello_size(const uint8_t *wire)
{
	return version_of(wire, HELLO_MAGIC) == LARGE_HELLO_VERSION ? UL_TCP_LARGE_HELLO_SIZE
								    : UL_TCP_HELLO_SIZE;
}

uint32_t
ul_tcp_hello_encode(uint8_t *wire, const struct tcp_hello *hello)
{
	uint32_t size = hello->large ? UL_TCP_LARGE_HELLO_SIZE : UL_TCP_HELLO_SIZE;
	uint8_t *tail = wire + size - HELLO_TAIL_SIZE;

	memset(wire, 0, size);
	ul_put32(wire, HELLO_MAGIC);
	ul_put32(wire + 4, hello->large ? LARGE_HELLO_VERSION : HELLO_VERSION);
	if (hello->large) {
		ul_nid_encode(wire + 8, hello->from);
		ul_nid_encode(wire + 8 + UL_NID_WIRE_SIZE, hello->to);
	} else {
		ul_put64(wire + 8, hello->from);
		ul_put64(wire + 16, hello->to);
	}
	ul_put32(tail, hello->pid);
	ul_put64(tail + 8, hello->incarnation);
	ul_put32(tail + 24, hello->type);
	return size;
}

const char *
ul_tcp_hello_decode(const uint8_t *wire, uint64_t self, struct tcp_hello *hello)
{
	const uint8_t *tail = wire + ul_tcp_hello_size(wire) - HELLO_TAIL_SIZE;
	bool big = ul_get32(wire) != HELLO_MAGIC;

	*hello = (struct tcp_hello){
		.pid = ul_get32_as(tail, big),
		.incarnation = ul_get64_as(tail + 8, big),
		.type = ul_get32_as(tail + 24, big),
		.big_endian = big,
		.large = ul_tcp_hello_size(wire) == UL_TCP_LARGE_HELLO_SIZE,
	};
	if (hello->large) {
		hello->from = ul_nid_decode(wire + 8, 0);
		hello->to = ul_nid_decode(wire + 8 + UL_NID_WIRE_SIZE, 0);
	} else {
		/* Some big-endian kernels send the NIDs in our byte order rather than their own. */
		bool swap_nids = big && ul_get64(wire + 16) != self;

		hello->from = get_small_nid(wire + 8, swap_nids);
		hello->to = get_small_nid(wire + 16, swap_nids);
		hello->addresses = ul_get32_as(tail + 28, big);
	}
	if (hello->addresses > UL_TCP_MAX_ADDRESSES)
		return "its HELLO lists too many addresses";
	if (hello->type >= UL_TCP_TYPES && hello->type != UL_TCP_REFUSAL)
		return "its HELLO names an unknown connection type";
	return NULL;
}

static void
put_prefix(uint8_t *wire, uint32_t type, uint64_t acknowledged)
{
	ul_put64(wire, type); /* and no checksum */
	ul_put64(wire + 8, 0);
	ul_put64(wire + 16, acknowledged);
}

void
ul_tcp_noop_encode(uint8_t *wire, uint64_t cookie)
{
	put_prefix(wire, UL_TCP_FRAME_NOOP, cookie);
}

void
ul_tcp_head_retype(uint8_t *wire, enum tcp_frame_type type, uint32_t slot)
{
	ul_put32(wire, type);
	ul_put32(wire + 4, slot);
}

void
ul_tcp_flow_encode(uint8_t *wire, uint32_t portal, const struct tcp_flow_msg *msg)
{
	put_prefix(wire, UL_TCP_FRAME_FLOW, 0);
	ul_put32(wire + 4, portal);
	ul_put32(wire + 8, msg->credits);
	wire[12] = msg->accepted;
	wire[13] = msg->released;
	wire[14] = msg->refused;
	wire[15] = msg->withdrawn;
}

uint32_t
ul_tcp_flow_decode(const uint8_t *wire, struct tcp_flow_msg *msg)
{
	*msg = (struct tcp_flow_msg){
		.credits = ul_get32(wire + 8),
		.accepted = wire[12],
		.released = wire[13],
		.refused = wire[14],
		.withdrawn = wire[15],
	};
	return ul_get32(wire + 4);
}

void
ul_tcp_portals_encode(uint8_t *wire, const struct tcp_portals_msg *msg)
{
	put_prefix(wire, UL_TCP_FRAME_PORTALS, 0);
	ul_put32(wire + 4, msg->flags);
	ul_put64(wire + 8, msg->lazy);
	ul_put16(wire + 16, msg->window);
	ul_put16(wire + 18, msg->core);
}

struct tcp_portals_msg
ul_tcp_portals_decode(const uint8_t *wire)
{
	return (struct tcp_portals_msg){
		.flags = ul_get32(wire + 4),
		.lazy = ul_get64(wire + 8),
		.window = ul_get16(wire + 16),
		.core = ul_get16(wire + 18),
	};
}

static UL_COLD uint32_t
failure_code(int status)
{
	uint32_t code = UL_COUNT(failures) - 1;

	while (code > 1 && failures[code] != status)
		code--;
	return code;
}

uint32_t
ul_tcp_head_encode(uint8_t *wire, const struct tcp_format *format, const struct ul_hdr *hdr)
{
	uint32_t size = ul_tcp_head_size(format, hdr);

	if (UL_LIKELY(size == UL_TCP_HEAD_SIZE)) {
		put_prefix(wire, UL_TCP_FRAME_MESSAGE, 0);
		ul_hdr_encode(wire + UL_TCP_PREFIX_SIZE, hdr, format->self, format->peer);
	} else {
		assert(format->large || format->extended);
		put_prefix(wire, format->large ? UL_TCP_FRAME_MESSAGE : UL_TCP_FRAME_LARGE, 0);
		ul_hdr_encode_large(wire + UL_TCP_PREFIX_SIZE, hdr, &format->ends);
	}
	if (UL_UNLIKELY(hdr->status != 0))
		ul_put32(wire + size - FAILURE_SIZE, failure_code(hdr->status));
	return size;
}

/* Set the frame's size, and decode its LNet header if that is all within @length. */
static UL_INLINE const char *
decode_message(const struct tcp_format *format, const uint8_t *wire, uint32_t length, bool large,
	       struct tcp_frame *frame, struct ul_hdr *hdr)
{
	const uint32_t size = large ? UL_TCP_LARGE_HEAD_SIZE : UL_TCP_HEAD_SIZE;
	const char *problem = NULL;
	uint64_t from, to;

	frame->size = size;
	if (length < size)
		return NULL;
	if (large) {
		problem = ul_hdr_decode_large(wire + UL_TCP_PREFIX_SIZE, hdr, &format->ends);
	} else {
		ul_hdr_decode(wire + UL_TCP_PREFIX_SIZE, hdr, &from, &to);
		if (UL_UNLIKELY(to != format->self || from != format->peer))
			problem = ul_hdr_decode_routed(wire + UL_TCP_PREFIX_SIZE, hdr);
	}
	if (problem != NULL)
		return problem;
	if (format->extended && (hdr->type == UL_HDR_ACK || hdr->type == UL_HDR_REPLY)) {
		uint32_t code = ul_get32(wire + size - FAILURE_SIZE);

		hdr->status = code < UL_COUNT(failures) ? failures[code] : -EREMOTEIO;
	}
	return ul_hdr_check(hdr);
}

/* Decode a frame of the types that only ulnet nodes send. */
static UL_NOINLINE const char *
decode_extension(const struct tcp_format *format, const uint8_t *wire, uint32_t length,
		 struct tcp_frame *frame, struct ul_hdr *hdr)
{
	const char *problem;

	if (!format->extended || frame->type < UL_TCP_FRAME_CREDITED ||
	    frame->type > UL_TCP_FRAME_LARGE)
		return "an unknown frame type";
	frame->cookie = 0;
	if (frame->type == UL_TCP_FRAME_LARGE) {
		frame->type = UL_TCP_FRAME_MESSAGE;
		return decode_message(format, wire, length, true, frame, hdr);
	}
	if (frame->type >= UL_TCP_FRAME_FLOW)
		return NULL;
	problem = decode_message(format, wire, length, format->large, frame, hdr);
	if (problem != NULL || length < frame->size)
		return problem;
	if (ul_hdr_is_routed(hdr) || hdr->type != UL_HDR_PUT || hdr->portal >= ULNET_PORTALS ||
	    ul_get32(wire + 4) >= UL_TCP_SLOTS)
		return "a malformed PUT for a lazy portal";
	frame->slot = wire[4];
	return NULL;
}

const char *
ul_tcp_head_decode(const struct tcp_format *format, const uint8_t *wire, uint32_t length,
		   struct tcp_frame *frame, struct ul_hdr *hdr)
{
	static const char unasked[] = "an acknowledgement of a cookie that it was never sent";
	uint64_t acknowledged;
	uint32_t type;

	frame->size = UL_TCP_PREFIX_SIZE;
	if (length < UL_TCP_PREFIX_SIZE)
		return NULL;
	type = ul_get32_as(wire, format->big_endian);
	frame->cookie = ul_get64_as(wire + 8, format->big_endian);
	acknowledged = ul_get64_as(wire + 16, format->big_endian);
	frame->type = (enum tcp_frame_type)type;
	if (UL_UNLIKELY(type != UL_TCP_FRAME_MESSAGE)) {
		if (type != UL_TCP_FRAME_NOOP)
			return decode_extension(format, wire, length, frame, hdr);
		return frame->cookie != 0 || acknowledged > UL_TCP_KEEPALIVE ? unasked : NULL;
	}
	/* A kernel may put its keepalive in the prefix of a message, too. */
	if (UL_UNLIKELY(acknowledged > UL_TCP_KEEPALIVE))
		return unasked;
	if (UL_UNLIKELY(format->large))
		return decode_message(format, wire, length, true, frame, hdr);
	return decode_message(format, wire, length, false, frame, hdr);
}
