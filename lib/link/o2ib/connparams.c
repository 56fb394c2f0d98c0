/* SPDX-License-Identifier: BSD-3-Clause */
/* The private data of connect, accept and reject. */
#include "link/o2ib/connparams.h"

#define EXT_MAGIC 0x746c7575U
#define EXT_VERSION 2

uint32_t
o2ib_connparams_encode(uint8_t *wire, const struct o2ib_connparams *connparams, bool checksum)
{
	struct o2ib_head head = connparams->head;
	bool has_ext = head.type == O2IB_CONNACK && connparams->features != 0;

	head.credits = head.type == O2IB_CONNREQ ? (uint8_t)connparams->features : 0;
	head.length = O2IB_CONNPARAMS_SIZE + (has_ext ? O2IB_EXT_SIZE : 0);
	o2ib_head_encode(wire, &head);
	ul_put16(wire + 48, connparams->depth);
	ul_put16(wire + 50, connparams->max_frags);
	ul_put32(wire + 52, O2IB_KERNEL_MSG_SIZE);
	if (connparams->own) {
		ul_put16(wire + 4, O2IB_OWN_VERSION);
		ul_put16(wire + 12, connparams->core);
		ul_put16(wire + 14, connparams->wanted_core);
	}
	if (has_ext) {
		ul_put32(wire + 56, EXT_MAGIC);
		ul_put16(wire + 60, EXT_VERSION);
		ul_put16(wire + 62, connparams->features);
		ul_put16(wire + 64, connparams->ext_depth);
		ul_put16(wire + 66, connparams->core);
		ul_put32(wire + 68, connparams->timeout_ms);
		ul_put32(wire + 72, connparams->msg_size);
	}
	if (checksum && has_ext)
		ul_put32(wire + 12, o2ib_checksum(wire, head.length, false));
	return head.length;
}

/* A later version of the extension only adds fields, so its start can be read as this version. */
static void
decode_extension(const uint8_t *wire, struct o2ib_connparams *connparams)
{
	if (connparams->head.length < O2IB_CONNPARAMS_SIZE + O2IB_EXT_SIZE ||
	    ul_get32(wire + 56) != EXT_MAGIC || ul_get16(wire + 60) < EXT_VERSION)
		return;
	connparams->features = ul_get16(wire + 62);
	connparams->ext_depth = ul_get16(wire + 64);
	connparams->core = ul_get16(wire + 66);
	connparams->timeout_ms = ul_get32(wire + 68);
	connparams->msg_size = ul_get32(wire + 72);
}

const char *
o2ib_connparams_decode(const uint8_t *wire, uint32_t length, enum o2ib_type type, bool checksum,
		       struct o2ib_connparams *connparams)
{
	struct o2ib_head *head = &connparams->head;

	*connparams = (struct o2ib_connparams){0};
	if (length < O2IB_CONNPARAMS_SIZE || !o2ib_head_decode(wire, head))
		return "it does not speak o2ib";
	connparams->own = type == O2IB_CONNREQ && head->version == O2IB_OWN_VERSION;
	if (connparams->own) {
		/* The cores take the place of the checksum. */
		connparams->core = (uint16_t)head->checksum;
		connparams->wanted_core = (uint16_t)(head->checksum >> 16);
		head->checksum = 0;
	} else if (head->version != O2IB_VERSION) {
		return "its protocol version is not 0x12";
	}
	if (head->type != type || head->length < O2IB_CONNPARAMS_SIZE || head->length > length ||
	    head->src_incarnation == 0)
		return "its CONNREQ or CONNACK is malformed";
	if (checksum && !o2ib_checksum_matches(wire, head))
		return "its CONNREQ or CONNACK has a wrong checksum";
	connparams->depth = ul_get16_as(wire + 48, head->big_endian);
	connparams->max_frags = ul_get16_as(wire + 50, head->big_endian);
	connparams->max_msg_size = ul_get32_as(wire + 52, head->big_endian);
	if (connparams->depth == 0 || connparams->max_frags == 0)
		return "its queue depth or fragment limit is 0";
	if (connparams->max_msg_size != O2IB_KERNEL_MSG_SIZE)
		return "its message size is not 4096";
	if (type == O2IB_CONNREQ)
		connparams->features = head->credits;
	else
		decode_extension(wire, connparams);
	if (!(connparams->features & O2IB_FEATURE_ULNET))
		connparams->features = 0;
	if (connparams->core > UL_MAX_CORES || connparams->wanted_core > UL_MAX_CORES ||
	    (connparams->own && connparams->features == 0))
		return "its CONNREQ or CONNACK is malformed";
	return NULL;
}

void
o2ib_reject_encode(uint8_t wire[O2IB_REJECT_SIZE], const struct o2ib_reject *reject)
{
	ul_put32(wire, O2IB_MAGIC);
	ul_put16(wire + 4, reject->version);
	ul_put16(wire + 6, reject->reason);
	ul_put64(wire + 8, reject->incarnation);
	ul_put16(wire + 16, reject->depth);
	ul_put16(wire + 18, reject->max_frags);
	ul_put32(wire + 20, O2IB_KERNEL_MSG_SIZE);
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
