/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's messages, written out field by field and sharing no code with lib/link/o2ib. */
#ifndef UL_TEST_O2IB_PACKET_H
#define UL_TEST_O2IB_PACKET_H

#include <stdbool.h>
#include <stdint.h>

enum {
	CONNREQ = 0xc0,
	CONNACK,
	NOOP = 0xd0,
	IMMEDIATE,
	PUT_REQ,
	PUT_NAK,
	PUT_ACK,
	PUT_DONE,
	GET_REQ,
	GET_DONE,
};

enum {
	LNET_ACK,
	LNET_PUT,
	LNET_GET,
	LNET_REPLY
};

#define NO_ACK                                                                                     \
	{                                                                                          \
		UINT64_MAX, UINT64_MAX                                                             \
	}
#define PING_BITS UINT64_C(0x8000000000000000)

/* One direction of a connection. */
struct direction {
	uint64_t from, from_incarnation, to, to_incarnation;
	bool big_endian;
};

struct packet {
	bool big_endian;
	uint32_t length;
	uint8_t bytes[4096];
};

struct lnet {
	uint32_t type, payload_length;
	uint64_t handle[2];
	uint64_t bits, header_data;
	uint32_t portal, offset;
	uint32_t length; /* of a GET's sink, or that an ACK accepts */
};

/* @length bytes in @count fragments of about equal size, which lie @gap bytes apart. */
struct sink {
	uint32_t rkey, count, length, gap;
	uint64_t addr;
};

uint64_t field(const struct packet *packet, uint32_t at, uint32_t width);
void set_field(struct packet *packet, uint32_t at, uint32_t width, uint64_t value);
void set_little(struct packet *packet, uint32_t at, uint32_t width, uint64_t value);

/* Add a field, and count it in the message's length. */
void append(struct packet *packet, uint32_t width, uint64_t value);

uint32_t packet_sum(const struct packet *packet, bool signed_bytes);

struct packet make_connparams(const struct direction *dir, uint8_t type, uint16_t depth,
			      uint16_t frags);
struct packet make_reject(const struct direction *dir, uint8_t reason, uint16_t depth,
			  uint16_t frags);
struct packet make_noop(const struct direction *dir);
struct packet make_immediate(const struct direction *dir, struct lnet lnet, const void *payload);
struct packet make_put_req(const struct direction *dir, struct lnet lnet, uint64_t cookie);
struct packet make_get_req(const struct direction *dir, struct lnet lnet, uint64_t cookie,
			   struct sink sink);
struct packet make_put_ack(const struct direction *dir, uint64_t source_cookie,
			   uint64_t sink_cookie, struct sink sink);
struct packet make_status(const struct direction *dir, uint8_t type, uint64_t cookie,
			  int32_t status);

/* The sender's cookie in a PUT_REQ or GET_REQ, and in a PUT_ACK. */
#define request_cookie(packet) field(packet, 120, 8)
#define sink_cookie(packet) field(packet, 56, 8)

/* An LNet header, such as LNET(PUT, .portal = 52). */
#define LNET(kind, ...) ((struct lnet){.type = LNET_##kind, __VA_ARGS__})
#define HANDLE_OF(packet)                                                                          \
	{                                                                                          \
		field(packet, 80, 8), field(packet, 88, 8)                                         \
	}

/* Fail the case unless @got equals @want, naming the first byte that differs. */
void check_bytes(const void *got, uint32_t length, struct packet want);

#endif
