/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's messages, field by field. */
#include "packet.h"

#include <stdio.h>
#include <string.h>

#include "rig/cases.h"

uint64_t
field(const struct packet *packet, uint32_t at, uint32_t width)
{
	uint64_t value = 0;

	for (uint32_t i = 0; i < width; i++)
		value = value << 8 | packet->bytes[at + (packet->big_endian ? i : width - 1 - i)];
	return value;
}

void
set_little(struct packet *packet, uint32_t at, uint32_t width, uint64_t value)
{
	for (uint32_t i = 0; i < width; i++)
		packet->bytes[at + i] = (uint8_t)(value >> 8 * i);
}

void
set_field(struct packet *packet, uint32_t at, uint32_t width, uint64_t value)
{
	set_little(packet, at, width,
		   packet->big_endian ? __builtin_bswap64(value) >> (64 - 8 * width) : value);
}

static uint32_t
grow(struct packet *packet, uint32_t width)
{
	packet->length += width;
	set_field(packet, 8, 4, packet->length);
	return packet->length - width;
}

void
append(struct packet *packet, uint32_t width, uint64_t value)
{
	set_field(packet, grow(packet, width), width, value);
}

/* Cookies are never swapped. */
static void
append_cookie(struct packet *packet, uint64_t cookie)
{
	set_little(packet, grow(packet, 8), 8, cookie);
}

uint32_t
packet_sum(const struct packet *packet, bool signed_bytes)
{
	struct packet zeroed = *packet;
	uint32_t sum = 0;

	set_field(&zeroed, 12, 4, 0);
	for (uint32_t i = 0; i < zeroed.length; i++) {
		sum = sum << 1 | sum >> 31;
		sum += zeroed.bytes[i];
		if (signed_bytes && zeroed.bytes[i] > 127)
			sum -= 256;
	}
	return sum == 0 ? 1 : sum;
}

static struct packet
begin(const struct direction *dir, uint8_t type, uint32_t length)
{
	struct packet packet = {.big_endian = dir->big_endian, .length = length};

	set_field(&packet, 0, 4, 0x0be91b91);
	set_field(&packet, 4, 2, 0x12);
	packet.bytes[6] = type;
	return packet;
}

static struct packet
make_head(const struct direction *dir, uint8_t type)
{
	struct packet packet = begin(dir, type, 16);

	append(&packet, 8, dir->from);
	append(&packet, 8, dir->from_incarnation);
	append(&packet, 8, dir->to);
	append(&packet, 8, dir->to_incarnation);
	return packet;
}

struct packet
make_connparams(const struct direction *dir, uint8_t type, uint16_t depth, uint16_t frags)
{
	struct packet packet = make_head(dir, type);

	append(&packet, 2, depth);
	append(&packet, 2, frags);
	append(&packet, 4, 4096);
	return packet;
}

struct packet
make_reject(const struct direction *dir, uint8_t reason, uint16_t depth, uint16_t frags)
{
	struct packet packet = begin(dir, reason, 24);

	set_field(&packet, 8, 8, dir->from_incarnation);
	set_field(&packet, 16, 2, depth);
	set_field(&packet, 18, 2, frags);
	set_field(&packet, 20, 4, 4096);
	return packet;
}

struct packet
make_noop(const struct direction *dir)
{
	return make_head(dir, NOOP);
}

static struct packet
with_lnet(const struct direction *dir, uint8_t type, const struct lnet *lnet)
{
	struct packet packet = make_head(dir, type);
	uint32_t at = grow(&packet, 72);

	set_little(&packet, at, 8, dir->to);
	set_little(&packet, at + 8, 8, dir->from);
	set_little(&packet, at + 16, 4, 12345);
	set_little(&packet, at + 20, 4, 12345);
	set_little(&packet, at + 24, 4, lnet->type);
	set_little(&packet, at + 28, 4, lnet->payload_length);
	set_little(&packet, at + 32, 8, lnet->handle[0]);
	set_little(&packet, at + 40, 8, lnet->handle[1]);
	set_little(&packet, at + 48, 8, lnet->bits);
	if (lnet->type == LNET_PUT) {
		set_little(&packet, at + 56, 8, lnet->header_data);
		set_little(&packet, at + 64, 4, lnet->portal);
		set_little(&packet, at + 68, 4, lnet->offset);
	} else if (lnet->type == LNET_GET) {
		set_little(&packet, at + 56, 4, lnet->portal);
		set_little(&packet, at + 60, 4, lnet->offset);
		set_little(&packet, at + 64, 4, lnet->length);
	} else if (lnet->type == LNET_ACK) {
		set_little(&packet, at + 56, 4, lnet->length);
	}
	return packet;
}

struct packet
make_immediate(const struct direction *dir, struct lnet lnet, const void *payload)
{
	struct packet packet = with_lnet(dir, IMMEDIATE, &lnet);

	if (payload != NULL)
		memcpy(packet.bytes + grow(&packet, lnet.payload_length), payload,
		       lnet.payload_length);
	return packet;
}

struct packet
make_put_req(const struct direction *dir, struct lnet lnet, uint64_t cookie)
{
	struct packet packet = with_lnet(dir, PUT_REQ, &lnet);

	append_cookie(&packet, cookie);
	return packet;
}

static void
append_sink(struct packet *packet, struct sink sink)
{
	append(packet, 4, sink.rkey);
	append(packet, 4, sink.count);
	for (; sink.count > 0; sink.count--) {
		uint32_t part = sink.length / sink.count;

		append(packet, 4, part);
		append(packet, 8, sink.addr);
		sink.length -= part;
		sink.addr += part + sink.gap;
	}
}

struct packet
make_get_req(const struct direction *dir, struct lnet lnet, uint64_t cookie, struct sink sink)
{
	struct packet packet = with_lnet(dir, GET_REQ, &lnet);

	append_cookie(&packet, cookie);
	append_sink(&packet, sink);
	return packet;
}

struct packet
make_put_ack(const struct direction *dir, uint64_t source_cookie, uint64_t sink_cookie,
	     struct sink sink)
{
	struct packet packet = make_head(dir, PUT_ACK);

	append_cookie(&packet, source_cookie);
	append_cookie(&packet, sink_cookie);
	append_sink(&packet, sink);
	return packet;
}

struct packet
make_status(const struct direction *dir, uint8_t type, uint64_t cookie, int32_t status)
{
	struct packet packet = make_head(dir, type);

	append_cookie(&packet, cookie);
	append(&packet, 4, (uint32_t)status);
	return packet;
}

void
check_bytes(const void *got, uint32_t length, struct packet want)
{
	const uint8_t *bytes = got;

	for (uint32_t i = 0; i < length && i < want.length; i++) {
		if (bytes[i] != want.bytes[i]) {
			printf("# byte %u of a message of type %#x differs\n", i, want.bytes[6]);
			CHECK_EQ(bytes[i], want.bytes[i]);
		}
	}
	CHECK_EQ(length, want.length);
}
