/* SPDX-License-Identifier: BSD-3-Clause */
/* Encoding, decoding and checking the handshake and the heads of frames. */
#include "link/tcp/wire.h"

#include <ulnet/op.h>

#include "util/bytes.h"

#define REQUEST_MAGIC 0xacce7100U
#define REQUEST_VERSION 1
#define PROCESS_REQUEST_VERSION 0x756c0001U
#define HELLO_MAGIC 0x45726963U
#define HELLO_VERSION 3

/* An answer carries its failure in a word of the LNet header that ACK and REPLY leave unused. */
#define FAILURE_AT (UL_TCP_PREFIX_SIZE + 68)

/* Error numbers differ between machines, so a failure travels as its place in this list. */
static const int failures[] = {0, -EREMOTEIO, -ENODATA, -EBADMSG, -ENOBUFS};

static enum tcp_preamble
check_preamble(const uint8_t *wire, uint32_t magic, uint32_t version)
{
	bool big = ul_get32(wire) != magic;

	if (ul_get32_as(wire, big) != magic)
		return UL_TCP_PREAMBLE_GARBAGE;
	return ul_get32_as(wire + 4, big) == version ? UL_TCP_PREAMBLE_GOOD
						     : UL_TCP_PREAMBLE_OTHER_VERSION;
}

enum tcp_preamble
ul_tcp_request_preamble(const uint8_t *wire)
{
	if (check_preamble(wire, REQUEST_MAGIC, PROCESS_REQUEST_VERSION) == UL_TCP_PREAMBLE_GOOD)
		return UL_TCP_PREAMBLE_PROCESS;
	return check_preamble(wire, REQUEST_MAGIC, REQUEST_VERSION);
}

void
ul_tcp_request_encode(uint8_t *wire, uint64_t nid, bool from_process)
{
	ul_put32(wire, REQUEST_MAGIC);
	ul_put32(wire + 4, from_process ? PROCESS_REQUEST_VERSION : REQUEST_VERSION);
	ul_put64(wire + 8, nid);
}

uint64_t
ul_tcp_request_nid(const uint8_t *wire)
{
	return ul_get64_as(wire + 8, ul_get32(wire) != REQUEST_MAGIC);
}

enum tcp_preamble
ul_tcp_hello_preamble(const uint8_t *wire)
{
	return check_preamble(wire, HELLO_MAGIC, HELLO_VERSION);
}

void
ul_tcp_hello_encode(uint8_t *wire, const struct tcp_hello *hello)
{
	memset(wire, 0, UL_TCP_HELLO_SIZE);
	ul_put32(wire, HELLO_MAGIC);
	ul_put32(wire + 4, HELLO_VERSION);
	ul_put64(wire + 8, hello->from);
	ul_put64(wire + 16, hello->to);
	ul_put32(wire + 24, hello->pid);
	ul_put64(wire + 32, hello->incarnation);
	ul_put32(wire + 48, hello->type);
}

const char *
ul_tcp_hello_decode(const uint8_t *wire, uint64_t self, struct tcp_hello *hello)
{
	bool big = ul_get32(wire) != HELLO_MAGIC;
	/* Some big-endian kernels send the NIDs in our byte order rather than their own. */
	bool swap_nids = big && ul_get64(wire + 16) != self;

	*hello = (struct tcp_hello){
		.from = ul_get64_as(wire + 8, swap_nids),
		.to = ul_get64_as(wire + 16, swap_nids),
		.pid = ul_get32_as(wire + 24, big),
		.incarnation = ul_get64_as(wire + 32, big),
		.type = ul_get32_as(wire + 48, big),
		.addresses = ul_get32_as(wire + 52, big),
		.big_endian = big,
	};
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

void
ul_tcp_head_encode(uint8_t *wire, const struct tcp_format *format, const struct ul_hdr *hdr)
{
	put_prefix(wire, UL_TCP_FRAME_MESSAGE, 0);
	ul_hdr_encode(wire + UL_TCP_PREFIX_SIZE, hdr, format->self, format->peer);
	if (UL_UNLIKELY(hdr->status != 0))
		ul_put32(wire + FAILURE_AT, failure_code(hdr->status));
}

static UL_INLINE const char *
decode_message(const struct tcp_format *format, const uint8_t *wire, struct ul_hdr *hdr)
{
	uint64_t from, to;

	ul_hdr_decode(wire + UL_TCP_PREFIX_SIZE, hdr, &from, &to);
	if (UL_UNLIKELY(to != format->self || from != format->peer)) {
		const char *problem = ul_hdr_decode_routed(wire + UL_TCP_PREFIX_SIZE, hdr);

		if (problem != NULL)
			return problem;
	}
	if (format->extended && (hdr->type == UL_HDR_ACK || hdr->type == UL_HDR_REPLY)) {
		uint32_t code = ul_get32(wire + FAILURE_AT);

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
	    frame->type > UL_TCP_FRAME_PORTALS)
		return "an unknown frame type";
	frame->cookie = 0;
	if (frame->type >= UL_TCP_FRAME_FLOW)
		return NULL;
	frame->size = UL_TCP_HEAD_SIZE;
	if (length < UL_TCP_HEAD_SIZE)
		return NULL;
	problem = decode_message(format, wire, hdr);
	if (problem == NULL && (ul_hdr_is_routed(hdr) || hdr->type != UL_HDR_PUT ||
				hdr->portal >= ULNET_PORTALS || ul_get32(wire + 4) >= UL_TCP_SLOTS))
		return "a malformed PUT for a lazy portal";
	frame->slot = wire[4];
	return problem;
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
	frame->size = UL_TCP_HEAD_SIZE;
	return length < UL_TCP_HEAD_SIZE ? NULL : decode_message(format, wire, hdr);
}
