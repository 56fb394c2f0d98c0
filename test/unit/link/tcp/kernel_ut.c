/* SPDX-License-Identifier: BSD-3-Clause */
/* The codec against bytes recorded from a kernel, and the kernel's side replayed to an engine. */
#include <stdio.h>
#include <stdlib.h>

#include "raw.h"
#include "util/bytes.h"

#define FIRST TCP_NID(0xc0000201)
#define SECOND TCP_NID(0xc0000202)

struct vector {
	uint8_t *bytes;
	uint32_t size;
};

static uint32_t
read_line(char *line, struct vector *vector)
{
	char *at;
	uint32_t start = (uint32_t)strtoul(line, &at, 10), end = start, width;

	for (at += strspn(at, " "); strspn(at, "0123456789abcdef") == 2; at += strspn(at, " ")) {
		CHECK(end < vector->size);
		vector->bytes[end++] = (uint8_t)strtoul(at, &at, 16);
	}
	width = end - start;
	for (unsigned long n = *at == '*' ? strtoul(at + 1, NULL, 10) : 1; n > 1; n--) {
		CHECK(end + width <= vector->size);
		memcpy(vector->bytes + end, vector->bytes + start, width);
		end += width;
	}
	return end;
}

static struct vector
recorded(const char *name)
{
	FILE *file = fopen(KERNEL_VECTORS, "r");
	struct vector vector = {0};
	char line[256], title[64];
	uint32_t end = 0;

	CHECK(file != NULL);
	snprintf(title, sizeof(title), "[%s]", name);
	while ((vector.size == 0 || end < vector.size) && fgets(line, sizeof(line), file) != NULL) {
		if (strncmp(line, title, strlen(title)) == 0) {
			vector.size = (uint32_t)strtoul(line + strlen(title), NULL, 10);
			vector.bytes = rig_memory(vector.size, 0);
		} else if (vector.size != 0 && line[0] == ' ') {
			end = read_line(line, &vector);
		}
	}
	fclose(file);
	CHECK(vector.size != 0 && end == vector.size);
	return vector;
}

/* A recorded vector, with its two NIDs replaced by @first and @second. */
static struct vector
between(const char *name, uint64_t first, uint64_t second)
{
	struct vector vector = recorded(name);

	for (uint32_t at = 0; at + 8 <= vector.size; at += 8) {
		uint64_t word = ul_get64(vector.bytes + at);

		if (word == FIRST || word == SECOND)
			ul_put64(vector.bytes + at, word == FIRST ? first : second);
	}
	return vector;
}

TEST(handshakes_match_the_kernels)
{
	static const struct {
		const char *name;
		uint64_t from;
		uint32_t type;
	} hellos[] = {
		{"hello-control", FIRST, UL_TCP_CONTROL},
		{"hello-control-answer", SECOND, UL_TCP_CONTROL},
		{"hello-bulk-in", FIRST, UL_TCP_BULK_IN},
		{"hello-bulk-in-answer", SECOND, UL_TCP_BULK_OUT},
		{"hello-bulk-out", FIRST, UL_TCP_BULK_OUT},
		{"hello-bulk-out-answer", SECOND, UL_TCP_BULK_IN},
		{"hello-refusal", FIRST, UL_TCP_REFUSAL},
		{"hello-v4-answer", FIRST, UL_TCP_CONTROL},
	};
	uint8_t wire[UL_TCP_LARGE_HELLO_SIZE];
	struct tcp_hello hello;

	ul_tcp_request_encode(wire, SECOND, UL_TCP_PREAMBLE_GOOD);
	CHECK(memcmp(wire, recorded("acceptor-request").bytes, UL_TCP_REQUEST_SIZE) == 0);
	CHECK_EQ(ul_tcp_request_preamble(wire), UL_TCP_PREAMBLE_GOOD);
	CHECK_EQ(ul_tcp_request_nid(wire), SECOND);
	for (size_t i = 0; i < UL_COUNT(hellos); i++) {
		struct vector vector = recorded(hellos[i].name);
		uint64_t to = hellos[i].from == FIRST ? SECOND : FIRST;

		CHECK_EQ(ul_tcp_hello_preamble(vector.bytes), UL_TCP_PREAMBLE_GOOD);
		CHECK(ul_tcp_hello_decode(vector.bytes, to, &hello) == NULL);
		CHECK_EQ(hello.from, hellos[i].from);
		CHECK_EQ(hello.to, to);
		CHECK_EQ(hello.type, hellos[i].type);
		CHECK_EQ(hello.pid, 12345);
		CHECK(!ul_tcp_is_marked(hello.incarnation));
		CHECK(memcmp(wire, vector.bytes, ul_tcp_hello_encode(wire, &hello)) == 0);
	}
}

TEST(frames_match_the_kernels)
{
	static const struct {
		const char *name;
		uint32_t type, portal, wanted;
		uint64_t cookie;
	} frames[] = {
		{"ping-get", UL_HDR_GET, 0, 3960, 0},        {"ping-reply", UL_HDR_REPLY, 0, 0, 0},
		{"push-put", UL_HDR_PUT, 0, 0, 0},           {"push-ack", UL_HDR_ACK, 0, 48, 0},
		{"zero-copy-request", UL_HDR_PUT, 52, 0, 2},
	};
	uint8_t wire[UL_TCP_HEAD_SIZE];
	struct tcp_frame frame;
	struct ul_hdr hdr;

	for (size_t i = 0; i < UL_COUNT(frames); i++) {
		struct vector vector = recorded(frames[i].name);
		uint64_t to = ul_get64(vector.bytes + 24), from = to == FIRST ? SECOND : FIRST;
		struct tcp_format format = {.self = to, .peer = from};

		for (uint32_t have = 0; have <= UL_TCP_HEAD_SIZE; have++) {
			CHECK(ul_tcp_head_decode(&format, vector.bytes, have, &frame, &hdr) ==
			      NULL);
			CHECK_EQ(frame.size > have, have < UL_TCP_HEAD_SIZE);
		}
		CHECK(frame.type == UL_TCP_FRAME_MESSAGE && !ul_hdr_is_routed(&hdr));
		CHECK_EQ(frame.cookie, frames[i].cookie);
		CHECK_EQ(hdr.type, frames[i].type);
		CHECK_EQ(hdr.portal, frames[i].portal);
		CHECK_EQ(hdr.wanted, frames[i].wanted);
		CHECK_EQ(frame.size + hdr.length, vector.size);
		ul_tcp_head_encode(wire, &(struct tcp_format){.self = from, .peer = to}, &hdr);
		ul_put64(wire + 8, frame.cookie);
		CHECK(memcmp(wire, vector.bytes, sizeof(wire)) == 0);
	}
	ul_tcp_noop_encode(wire, 2);
	CHECK(memcmp(wire, recorded("zero-copy-ack").bytes, UL_TCP_PREFIX_SIZE) == 0);
	CHECK(ul_tcp_head_decode(&(struct tcp_format){0}, wire, 24, &frame, &hdr) != NULL);
	CHECK(ul_tcp_head_decode(&(struct tcp_format){0}, recorded("keepalive").bytes, 24, &frame,
				 &hdr) == NULL);
	CHECK(frame.type == UL_TCP_FRAME_NOOP && frame.size == 24);
}

static void
play(int fd, struct vector vector)
{
	raw_send(fd, vector.bytes, vector.size);
}

/* The node must send @vector, except for @skip bytes at @from, which are copied into @vector. */
static void
expect(int fd, struct vector vector, uint32_t from, uint32_t skip)
{
	uint8_t *got = rig_memory(vector.size, 0);

	raw_read(fd, got, vector.size);
	memcpy(vector.bytes + from, got + from, skip);
	CHECK(memcmp(got, vector.bytes, vector.size) == 0);
}

static const char *const hello_names[][2] = {
	{"hello-control", "hello-control-answer"},
	{"hello-bulk-in", "hello-bulk-in-answer"},
	{"hello-bulk-out", "hello-bulk-out-answer"},
};

TEST(a_replayed_kernel_dials_pings_and_writes)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, -1);
	struct vector bulk = between("zero-copy-request", raw.nid, nid_of(node));
	struct vector reply = between("ping-reply", raw.nid, nid_of(node));
	uint8_t *sink = rig_memory(16384, 1);
	struct op *seen = EXPOSE(node, .flags = OPEN, .portal = 52,
				 .match_bits = 0x8b1c000000000002, .buf = flat(sink, 16384));
	int fds[3];

	for (unsigned i = 0; i < 3; i++) {
		fds[i] = raw_connect(&raw);
		play(fds[i], between("acceptor-request", raw.nid, nid_of(node)));
		play(fds[i], between(hello_names[i][0], raw.nid, nid_of(node)));
		expect(fds[i], between(hello_names[i][1], raw.nid, nid_of(node)), 32, 8);
	}
	play(fds[1], recorded("keepalive"));
	play(fds[0], between("ping-get", raw.nid, nid_of(node)));
	expect(fds[0], reply, 120, 4);

	play(fds[2], bulk);
	expect(fds[2], recorded("zero-copy-ack"), 0, 0);
	WAIT_FOR(seen->requests == 1);
	CHECK_EQ(seen->latest.length, 16384);
	CHECK(memcmp(sink, bulk.bytes + 96, 16384) == 0);

	/* What matches nothing is acknowledged too. */
	bulk.bytes[72] ^= 1;
	play(fds[2], bulk);
	expect(fds[2], recorded("zero-copy-ack"), 0, 0);
	CHECK_COUNTER(node, "drop_count", 1);
	CHECK_COUNTER(node, "conns", 3);
	CHECK_COUNTER(node, "dials", 0);
}

TEST(a_replayed_kernel_is_dialled_and_pinged)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	struct op *seen = PING(node, AT(raw.nid));
	struct vector request = between("ping-get", nid_of(node), raw.nid);
	struct vector reply = between("ping-reply", nid_of(node), raw.nid);
	int fds[3];

	for (unsigned i = 0; i < 3; i++) {
		fds[i] = raw_accept(&raw);
		expect(fds[i], between("acceptor-request", nid_of(node), raw.nid), 0, 0);
		expect(fds[i], between(hello_names[i][0], nid_of(node), raw.nid), 32, 8);
		play(fds[i], between(hello_names[i][1], nid_of(node), raw.nid));
	}
	expect(fds[0], request, 56, 16);
	memcpy(reply.bytes + 56, request.bytes + 56, 16);
	/* Stale bytes where ulnet would put a failure, and on another socket than the GET's. */
	memset(reply.bytes + 72, 0x02, 24);
	play(fds[1], reply);
	CHECK_EQ(outcome(seen), 0);
	CHECK_EQ(ul_nid_pack(&seen->ping_entries[0].nid), raw.nid);
	rig_run_for(3000);
	CHECK(!raw_is_dialled(&raw));
}

TEST(other_versions_get_the_kernels_answers)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	struct vector request = between("acceptor-request", raw.nid, nid_of(node));
	struct vector hello = recorded("hello-v4-answer");
	int fd = raw_connect(&raw);

	hello.bytes[4] = 5;
	play(fd, request);
	play(fd, hello);
	expect(fd, between("hello-refusal", nid_of(node), raw.nid), 32, 8);
	CHECK_EQ(raw_drain(fd), 0);
	fd = raw_connect(&raw);
	request.bytes[4] = 9;
	play(fd, request);
	expect(fd, recorded("acceptor-unknown-version"), 0, 0);
	CHECK_EQ(raw_drain(fd), 0);
}

TEST(frames_to_a_kernel_take_the_socket_of_their_size)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	uint8_t *data = rig_memory(8192, 1), *got = rig_memory(8192, 0);
	int fds[UL_TCP_TYPES];

	EXPOSE(node, .flags = OPEN, .buf = flat(data, 8192));
	GET(node, AT(raw.nid), .buf = flat(got, 8192));
	raw_grant_all(&raw, fds);
	CHECK_EQ(raw_read_head(&raw, fds[UL_TCP_CONTROL]).wanted, 8192);
	for (uint32_t length = 927; length <= 928; length++) {
		int fd = fds[length == 927 ? UL_TCP_CONTROL : UL_TCP_BULK_OUT];
		struct ul_hdr hdr = {.type = UL_HDR_GET, .portal = PORTAL, .wanted = length};

		PUT(node, AT(raw.nid), .buf = flat(data, length));
		CHECK_EQ(raw_read_head(&raw, fd).type, UL_HDR_PUT);
		raw_read(fd, got, length);
		raw_send_head(&raw, fds[UL_TCP_CONTROL], hdr, 0);
		CHECK_EQ(raw_read_head(&raw, fd).length, length);
		raw_read(fd, got, length);
		CHECK(memcmp(got, data, length) == 0);
	}
	/* A kernel gets no answer to a GET that matches nothing. */
	raw_send_head(&raw, fds[UL_TCP_CONTROL], (struct ul_hdr){.type = UL_HDR_GET, .portal = 9},
		      0);
	raw_ping(&raw, fds[UL_TCP_CONTROL]);
	CHECK(!raw_has_input(fds[UL_TCP_BULK_IN]) && !raw_has_input(fds[UL_TCP_BULK_OUT]));
}

/* More than UL_TCP_MAX_COOKIES arrive while the socket is in the middle of a long REPLY. */
TEST(zero_copy_acks_wait_for_the_end_of_a_frame)
{
	struct node *node = TCP_NODE(.settings = LIST("tx_buffer_size=16384"));
	struct raw raw = raw_beside(node, 1);
	uint8_t *data = rig_memory(MIB, 1), *got = rig_memory(MIB, 0);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);

	EXPOSE(node, .flags = OPEN, .buf = flat(data, MIB));
	raw_send_head(&raw, fd,
		      (struct ul_hdr){.type = UL_HDR_GET, .portal = PORTAL, .wanted = MIB}, 0);
	WAIT_FOR(raw_has_input(fd));
	for (uint64_t cookie = 2; cookie < 100; cookie++)
		raw_send_head(&raw, fd, raw_put(0, false), cookie);
	CHECK_EQ(raw_read_head(&raw, fd).length, MIB);
	raw_read(fd, got, MIB);
	CHECK(memcmp(got, data, MIB) == 0);
	for (uint64_t cookie = 2; cookie < 100; cookie++)
		CHECK_EQ(raw_read_noop(fd), cookie);
}
