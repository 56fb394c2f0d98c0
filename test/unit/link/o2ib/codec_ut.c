/* SPDX-License-Identifier: BSD-3-Clause */
/* The codec against messages captured from Lustre's kernel. */
#include <stdio.h>
#include <stdlib.h>

#include "link/nid.h"
#include "link/o2ib/connparams.h"
#include "packet.h"
#include "pair.h"

#define VECTOR_COUNT 24
#define MAX_VALUES 40

struct value {
	char key[32];
	uint64_t number, second; /* a handle has two words */
	bool checked;
};

struct vector {
	char name[32];
	struct packet packet;
	struct value values[MAX_VALUES];
	unsigned count;
};

static struct vector vectors[VECTOR_COUNT];

static void
read_value(struct vector *vector, char *word)
{
	struct value *value = &vector->values[vector->count++];
	char *text = strchr(word, '='), *end;
	struct ulnet_nid nid;

	CHECK(text != NULL && vector->count <= MAX_VALUES);
	*text++ = '\0';
	snprintf(value->key, sizeof(value->key), "%s", word);
	if (strchr(text, '@') != NULL) {
		CHECK_EQ(ulnet_nid_parse(text, &nid), 0);
		value->number = ul_nid_pack(&nid);
		return;
	}
	value->number = strtoull(text, &end, 0);
	if (*end == ':')
		value->second = strtoull(end + 1, &end, 0);
	CHECK(*end == '\0');
}

static void
read_line(struct vector *vector, char *line)
{
	struct packet *packet = &vector->packet;
	bool hex = strncmp(line, "hex ", 4) == 0;
	char *rest, *word;

	strtok_r(line, " \n", &rest);
	if (hex)
		CHECK_EQ(strtoul(rest, &rest, 10), packet->length);
	while ((word = strtok_r(NULL, " \n", &rest)) != NULL) {
		if (hex)
			packet->bytes[packet->length++] = (uint8_t)strtoul(word, NULL, 16);
		else
			read_value(vector, word);
	}
}

static void
load(void)
{
	FILE *file = fopen(VECTORS_PATH, "r");
	unsigned count = 0;
	char line[256];

	CHECK(file != NULL);
	memset(vectors, 0, sizeof(vectors));
	while (fgets(line, sizeof(line), file) != NULL) {
		if (line[0] == '[') {
			CHECK(count < VECTOR_COUNT);
			CHECK_EQ(sscanf(line, "[%31[^]]", vectors[count++].name), 1);
		} else if (line[0] != '#' && line[0] != '\n') {
			CHECK(count > 0);
			read_line(&vectors[count - 1], line);
		}
	}
	fclose(file);
	CHECK_EQ(count, VECTOR_COUNT);
}

static struct value *
find(struct vector *vector, const char *key)
{
	for (unsigned i = 0; i < vector->count; i++)
		if (strcmp(vector->values[i].key, key) == 0)
			return &vector->values[i];
	return NULL;
}

static uint64_t
stated(struct vector *vector, const char *key)
{
	const struct value *value = find(vector, key);

	return value != NULL ? value->number : 0;
}

/* Compare @got with the vector's value for @key, if the vector has that key. */
static void
compare(struct vector *vector, const char *key, uint64_t got)
{
	struct value *value = find(vector, key);

	if (value == NULL)
		return;
	if (got != value->number)
		printf("# %s: %s\n", vector->name, key);
	CHECK_EQ(got, value->number);
	value->checked = true;
}

static bool
is_reject(struct vector *vector)
{
	return find(vector, "reason") != NULL;
}

static bool
is_connparams(struct vector *vector)
{
	return stated(vector, "type") == CONNREQ || stated(vector, "type") == CONNACK;
}

static struct direction
way_of(struct vector *vector)
{
	return (struct direction){
		.from = stated(vector, "src_nid"),
		.from_incarnation =
			stated(vector, "src_incarnation") | stated(vector, "incarnation"),
		.to = stated(vector, "dst_nid"),
		.to_incarnation = stated(vector, "dst_incarnation"),
	};
}

static struct o2ib_format
receiver_of(struct vector *vector)
{
	struct direction dir = way_of(vector);

	return (struct o2ib_format){.self = dir.to,
				    .self_incarnation = dir.to_incarnation,
				    .peer = dir.from,
				    .peer_incarnation = dir.from_incarnation};
}

static void
compare_head(struct vector *vector)
{
	const struct packet *packet = &vector->packet;
	struct o2ib_head head;

	CHECK(o2ib_head_decode(packet->bytes, &head) && !head.big_endian);
	compare(vector, "version", head.version);
	compare(vector, "type", head.type);
	compare(vector, "credits", head.credits);
	compare(vector, "length", head.length);
	compare(vector, "checksum", head.checksum);
	compare(vector, "src_nid", head.src_nid);
	compare(vector, "src_incarnation", head.src_incarnation);
	compare(vector, "dst_nid", head.dst_nid);
	compare(vector, "dst_incarnation", head.dst_incarnation);
	compare(vector, "sum_signed_bytes", o2ib_checksum(packet->bytes, head.length, true));
	compare(vector, "sum_unsigned_bytes", o2ib_checksum(packet->bytes, head.length, false));
}

static void
compare_reject(struct vector *vector)
{
	struct o2ib_reject reject;

	CHECK(o2ib_reject_decode(vector->packet.bytes, vector->packet.length, &reject));
	compare(vector, "version", reject.version);
	compare(vector, "reason", reject.reason);
	compare(vector, "incarnation", reject.incarnation);
	compare(vector, "queue_depth", reject.depth);
	compare(vector, "max_frags", reject.max_frags);
	compare(vector, "max_msg_size", O2IB_KERNEL_MSG_SIZE);
}

static struct o2ib_connparams
decode_connparams(struct vector *vector)
{
	struct o2ib_connparams connparams;

	CHECK(o2ib_connparams_decode(vector->packet.bytes, vector->packet.length,
				     vector->packet.bytes[6], true, &connparams) == NULL);
	return connparams;
}

static void
compare_connparams(struct vector *vector)
{
	struct o2ib_connparams connparams = decode_connparams(vector);

	CHECK_EQ(connparams.features, 0);
	compare(vector, "queue_depth", connparams.depth);
	compare(vector, "max_frags", connparams.max_frags);
	compare(vector, "max_msg_size", connparams.max_msg_size);
}

static void
compare_lnet(struct vector *vector, const struct ul_hdr *hdr)
{
	struct ul_hdr again;
	uint64_t from, to;

	ul_hdr_decode(vector->packet.bytes + O2IB_HEAD_SIZE, &again, &from, &to);
	compare(vector, "lnet.dst_nid", to);
	compare(vector, "lnet.src_nid", from);
	compare(vector, "lnet.dst_pid", ULNET_PID);
	compare(vector, "lnet.src_pid", hdr->pid);
	compare(vector, "lnet.type", hdr->type);
	compare(vector, "lnet.payload_length", hdr->length);
	compare(vector, "lnet.handle", hdr->stamp);
	CHECK_EQ(hdr->handle, find(vector, "lnet.handle")->second);
	compare(vector, "lnet.match_bits", hdr->match_bits);
	compare(vector, "lnet.header_data", hdr->header_data);
	compare(vector, "lnet.portal", hdr->portal);
	compare(vector, "lnet.offset", hdr->offset);
	compare(vector, "lnet.source_offset", hdr->offset);
	compare(vector, "lnet.sink_length", hdr->wanted);
	compare(vector, "lnet.accepted_length", hdr->wanted);
}

/* Comparing the fields of a ping shows that the decoder has found the payload. */
static void
compare_ping(struct vector *vector, const uint8_t *payload)
{
	compare(vector, "ping.magic", ul_get32(payload));
	compare(vector, "ping.features", ul_get32(payload + 4));
	compare(vector, "ping.pid", ul_get32(payload + 8));
	compare(vector, "ping.count", ul_get32(payload + 12));
	compare(vector, "ping.nid0", ul_get64(payload + 16));
	compare(vector, "ping.sequence", ul_get32(payload + 24));
	compare(vector, "ping.nid1", ul_get64(payload + 32));
	compare(vector, "ping.status1", ul_get32(payload + 40));
}

static void
decode_message(struct vector *vector, struct o2ib_msg *msg, struct ul_hdr *hdr)
{
	struct o2ib_format format = receiver_of(vector);

	*msg = (struct o2ib_msg){0};
	*hdr = (struct ul_hdr){0};
	CHECK(o2ib_decode(&format, vector->packet.bytes, vector->packet.length, msg, hdr) == NULL);
	CHECK(!msg->has_ctrl);
}

static void
compare_message(struct vector *vector)
{
	struct o2ib_msg msg;
	struct ul_hdr hdr;

	decode_message(vector, &msg, &hdr);
	compare(vector, "type", msg.type);
	compare(vector, "credits", msg.credits);
	compare(vector, "cookie", msg.cookie);
	compare(vector, "source_cookie", msg.cookie);
	compare(vector, "sink_cookie", msg.sink_cookie);
	compare(vector, "status", (uint64_t)msg.status);
	compare(vector, "rkey", msg.rkey);
	compare(vector, "nfrags", msg.frag_count);
	if (msg.frag_count != 0) {
		compare(vector, "frag0_length", ul_get32(msg.data));
		compare(vector, "frag0_address", ul_get64(msg.data + 4));
	}
	if (find(vector, "lnet.type") != NULL)
		compare_lnet(vector, &hdr);
	if (find(vector, "ping.magic") != NULL)
		compare_ping(vector, msg.data);
}

TEST(every_vector_decodes_to_its_stated_values)
{
	load();
	for (struct vector *vector = vectors; vector < vectors + VECTOR_COUNT; vector++) {
		compare(vector, "magic", O2IB_MAGIC);
		if (is_reject(vector)) {
			compare_reject(vector);
		} else {
			compare_head(vector);
			(is_connparams(vector) ? compare_connparams : compare_message)(vector);
		}
		for (unsigned i = 0; i < vector->count; i++)
			CHECK(vector->values[i].checked);
	}
}

static uint32_t
encode_message(struct vector *vector, uint8_t *wire)
{
	struct direction dir = way_of(vector);
	struct o2ib_format format = {.self = dir.from,
				     .self_incarnation = dir.from_incarnation,
				     .peer = dir.to,
				     .peer_incarnation = dir.to_incarnation};
	struct o2ib_msg msg;
	struct ul_hdr hdr;
	uint8_t *at;

	decode_message(vector, &msg, &hdr);
	at = o2ib_begin(&format, wire, msg.type, msg.credits,
			find(vector, "lnet.type") != NULL ? &hdr : NULL);
	if (msg.type == O2IB_IMMEDIATE)
		at = mempcpy(at, msg.data, hdr.length);
	else if (find(vector, "status") != NULL)
		at = o2ib_put_status(at, msg.cookie, msg.status);
	else if (msg.type != O2IB_NOOP)
		at = o2ib_put_cookie(at, msg.cookie);
	if (msg.type == O2IB_PUT_ACK)
		at = o2ib_put_cookie(at, msg.sink_cookie);
	if (msg.frag_count != 0)
		at = o2ib_put_frag(o2ib_put_descriptor(at, msg.rkey, 1), ul_get64(msg.data + 4),
				   ul_get32(msg.data));
	return o2ib_end(&format, wire, at);
}

/* The vector with its checksum cleared, as ulnet would send it to a kernel. */
static struct packet
without_checksum(struct vector *vector)
{
	struct packet packet = vector->packet;

	if (!is_reject(vector))
		set_field(&packet, 12, 4, 0);
	return packet;
}

TEST(every_vector_is_encoded_byte_for_byte)
{
	load();
	for (struct vector *vector = vectors; vector < vectors + VECTOR_COUNT; vector++) {
		uint32_t length = O2IB_REJECT_SIZE;
		struct o2ib_connparams connparams;
		struct o2ib_reject reject;
		uint8_t wire[UL_MSG_SIZE];

		memset(wire, 0xa5, sizeof(wire));
		if (is_reject(vector)) {
			CHECK(o2ib_reject_decode(vector->packet.bytes, length, &reject));
			o2ib_reject_encode(wire, &reject);
		} else if (is_connparams(vector)) {
			connparams = decode_connparams(vector);
			length = o2ib_connparams_encode(wire, &connparams, false);
		} else {
			length = encode_message(vector, wire);
		}
		check_bytes(wire, length, without_checksum(vector));
	}
}

static struct lnet
lnet_of(struct vector *vector)
{
	const struct value *handle = find(vector, "lnet.handle");

	return (struct lnet){
		.type = (uint32_t)stated(vector, "lnet.type"),
		.payload_length = (uint32_t)stated(vector, "lnet.payload_length"),
		.handle = {handle->number, handle->second},
		.bits = stated(vector, "lnet.match_bits"),
		.portal = (uint32_t)stated(vector, "lnet.portal"),
		.length = (uint32_t)(stated(vector, "lnet.sink_length") |
				     stated(vector, "lnet.accepted_length")),
	};
}

static struct packet
play(struct vector *vector)
{
	struct direction dir = way_of(vector);
	uint8_t type = vector->packet.bytes[6];
	uint16_t depth = (uint16_t)stated(vector, "queue_depth");
	uint16_t frags = (uint16_t)stated(vector, "max_frags");
	uint64_t cookie = stated(vector, "cookie");
	struct sink sink = {(uint32_t)stated(vector, "rkey"), 1,
			    (uint32_t)stated(vector, "frag0_length"), 0,
			    stated(vector, "frag0_address")};

	if (is_reject(vector))
		return make_reject(&dir, type, depth, frags);
	switch (type) {
	case CONNREQ:
	case CONNACK:
		return make_connparams(&dir, type, depth, frags);
	case NOOP:
		return make_noop(&dir);
	case IMMEDIATE:
		return make_immediate(&dir, lnet_of(vector), vector->packet.bytes + 120);
	case PUT_REQ:
		return make_put_req(&dir, lnet_of(vector), cookie);
	case GET_REQ:
		return make_get_req(&dir, lnet_of(vector), cookie, sink);
	case PUT_ACK:
		return make_put_ack(&dir, stated(vector, "source_cookie"),
				    stated(vector, "sink_cookie"), sink);
	default:
		return make_status(&dir, type, cookie, (int32_t)stated(vector, "status"));
	}
}

/* The other groups compare the engine with packet.c, so packet.c is checked here. */
TEST(the_mock_kernel_writes_what_the_real_one_does)
{
	load();
	for (struct vector *vector = vectors; vector < vectors + VECTOR_COUNT; vector++) {
		struct packet packet = play(vector);

		packet.bytes[7] = (uint8_t)stated(vector, "credits");
		check_bytes(packet.bytes, packet.length, without_checksum(vector));
		compare(vector, "sum_signed_bytes", packet_sum(&packet, true));
		compare(vector, "sum_unsigned_bytes", packet_sum(&packet, false));
	}
}

static bool
is_taken(struct vector *vector, uint32_t length, bool checksum, bool from_kernel)
{
	const uint8_t *wire = vector->packet.bytes;
	struct o2ib_format format = receiver_of(vector);
	struct o2ib_connparams connparams;
	struct o2ib_reject reject;
	struct o2ib_msg msg;
	struct ul_hdr hdr;

	format.checksum = checksum;
	format.kernel = from_kernel;
	if (is_reject(vector))
		return o2ib_reject_decode(wire, length, &reject);
	if (is_connparams(vector))
		return o2ib_connparams_decode(wire, length, wire[6], checksum, &connparams) == NULL;
	return o2ib_decode(&format, wire, length, &msg, &hdr) == NULL;
}

TEST(a_vector_cut_short_is_refused)
{
	load();
	for (struct vector *vector = vectors; vector < vectors + VECTOR_COUNT; vector++) {
		for (uint32_t length = 0; length < vector->packet.length; length++) {
			struct vector honest = *vector;

			CHECK(!is_taken(vector, length, false, true));
			set_field(&honest.packet, 8, 4, length);
			CHECK(!is_taken(&honest, length, false, true));
		}
	}
}

TEST(either_checksum_is_taken_and_no_other)
{
	load();
	for (struct vector *vector = vectors; vector < vectors + VECTOR_COUNT; vector++) {
		struct packet *packet = &vector->packet;
		uint32_t sums[] = {0, packet_sum(packet, true), packet_sum(packet, false)};
		bool has_payload = packet->bytes[6] == IMMEDIATE && packet->length > 120;

		if (is_reject(vector))
			continue;
		CHECK(is_taken(vector, packet->length, true, true));
		for (size_t i = 0; i < UL_COUNT(sums); i++) {
			set_field(packet, 12, 4, sums[i]);
			CHECK(is_taken(vector, packet->length, true, false));
		}
		set_field(packet, 12, 4, sums[2] ^ 0x100);
		CHECK(!is_taken(vector, packet->length, true, false));
		CHECK(is_taken(vector, packet->length, false, false));
		CHECK_EQ(is_taken(vector, packet->length, true, true), has_payload);
	}
}

TEST(a_sum_of_zero_becomes_one)
{
	static const uint8_t zeros[48];

	CHECK_EQ(o2ib_checksum(zeros, sizeof(zeros), false), 1);
}
