/* SPDX-License-Identifier: BSD-3-Clause */
/* The private data of connect, accept and reject. */
#include "link/o2ib/greeting.h"

#include "driver.h"

#define TAIL_MAGIC 0x746c7575U
#define TAIL_VERSION 1

uint32_t
o2ib_greeting_encode(uint8_t *wire, const struct o2ib_greeting *greeting, bool checksum)
{
	struct o2ib_head head = greeting->head;
	bool tail = head.type == O2IB_CONNACK && greeting->features != 0;

	head.credits = head.type == O2IB_CONNREQ ? (uint8_t)greeting->features : 0;
	head.length = O2IB_GREETING_SIZE + (tail ? O2IB_TAIL_SIZE : 0);
	o2ib_head_encode(wire, &head);
	ul_put16(wire + 48, greeting->depth);
	ul_put16(wire + 50, greeting->max_frags);
	ul_put32(wire + 52, UL_MSG_SIZE);
	if (tail) {
		ul_put32(wire + 56, TAIL_MAGIC);
		ul_put16(wire + 60, TAIL_VERSION);
		ul_put16(wire + 62, greeting->features);
		ul_put32(wire + 64, greeting->tail_depth);
		ul_put32(wire + 68, greeting->timeout_ms);
	}
	if (checksum && tail)
		ul_put32(wire + 12, o2ib_checksum(wire, head.length, false));
	return head.length;
}

/* Later versions only add to it, and grant no new feature that was not asked for. */
static void
decode_tail(const uint8_t *wire, struct o2ib_greeting *greeting)
{
	if (greeting->head.length < O2IB_GREETING_SIZE + O2IB_TAIL_SIZE ||
	    ul_get32(wire + 56) != TAIL_MAGIC || ul_get16(wire + 60) < TAIL_VERSION)
		return;
	greeting->features = ul_get16(wire + 62);
	greeting->tail_depth = ul_get16(wire + 64);
	greeting->timeout_ms = ul_get32(wire + 68);
}

const char *
o2ib_greeting_decode(const uint8_t *wire, uint32_t length, enum o2ib_type type, bool checksum,
		     struct o2ib_greeting *greeting)
{
	struct o2ib_head *head = &greeting->head;

	*greeting = (struct o2ib_greeting){0};
	if (length < O2IB_GREETING_SIZE || !o2ib_head_decode(wire, head))
		return "it does not speak o2ib";
	if (head->version != O2IB_VERSION)
		return "its protocol version is not 0x12";
	if (head->type != type || head->length < O2IB_GREETING_SIZE || head->length > length ||
	    head->src_incarnation == 0)
		return "its greeting is malformed";
	if (checksum && !o2ib_checksum_matches(wire, head))
		return "its greeting has a wrong checksum";
	greeting->depth = ul_get16_as(wire + 48, head->big_endian);
	greeting->max_frags = ul_get16_as(wire + 50, head->big_endian);
	greeting->max_msg_size = ul_get32_as(wire + 52, head->big_endian);
	if (greeting->depth == 0 || greeting->max_frags == 0)
		return "its queue depth or fragment limit is 0";
	if (greeting->max_msg_size != UL_MSG_SIZE)
		return "its message size is not 4096";
	if (type == O2IB_CONNREQ)
		greeting->features = head->credits;
	else
		decode_tail(wire, greeting);
	if (!(greeting->features & O2IB_FEATURE_ULNET))
		greeting->features = 0;
	return NULL;
}

void
o2ib_reject_encode(uint8_t wire[O2IB_REJECT_SIZE], const struct o2ib_reject *reject)
{
	ul_put32(wire, O2IB_MAGIC);
	ul_put16(wire + 4, O2IB_VERSION);
	ul_put16(wire + 6, reject->reason);
	ul_put64(wire + 8, reject->incarnation);
	ul_put16(wire + 16, reject->depth);
	ul_put16(wire + 18, reject->max_frags);
	ul_put32(wire + 20, UL_MSG_SIZE);
}

bool
o2ib_reject_decode(const uint8_t *wire, uint32_t length, struct o2ib_reject *reject)
{
	bool big;

	if (length < O2IB_REJECT_SIZE)
		return false;
	big = ul_get32(wire) != O2IB_MAGIC;
	*reject = (struct o2ib_reject){
		.version = ul_get16_as(wire + 4, big),
		.reason = wire[6],
		.incarnation = ul_get64_as(wire + 8, big),
		.depth = ul_get16_as(wire + 16, big),
		.max_frags = ul_get16_as(wire + 18, big),
	};
	return ul_get32_as(wire, big) == O2IB_MAGIC;
}
