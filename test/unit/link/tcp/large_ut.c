/* SPDX-License-Identifier: BSD-3-Clause */
/* Acceptor version 2, HELLO version 4 and the large LNet header. */
#include "raw.h"
#include "util/bytes.h"

#define ONE "\x0c\x02\x00\x01\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x01"
#define TWO "\x0c\x02\x00\x01\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x02"
#define SMALL "\x00\x02\x00\x00\xc0\x00\x02\x02\0\0\0\0\0\0\0\0\0\0\0\0"

static uint64_t
key(const char *text)
{
	struct ulnet_nid nid;

	CHECK_EQ(ulnet_nid_parse(text, &nid), 0);
	return ul_nid_pack(&nid);
}

static struct tcp_format
format_of(uint64_t self, uint64_t peer, bool large)
{
	return (struct tcp_format){
		.self = self, .peer = peer, .large = large, .ends = ul_large_ends_of(self, peer)};
}

TEST(the_large_handshake_has_the_kernels_layout)
{
	struct tcp_hello read, hello = {.from = key("2001:db8::1@tcp1"),
					.to = key("2001:db8::2@tcp1"),
					.pid = 12345,
					.incarnation = 0x0807060504030201,
					.type = UL_TCP_BULK_OUT,
					.large = true};
	uint8_t wire[UL_TCP_LARGE_HELLO_SIZE];

	CHECK_EQ(ul_tcp_request_encode(wire, hello.to, UL_TCP_PREAMBLE_GOOD), 28);
	CHECK(memcmp(wire, "\x00\x71\xce\xac\x02\0\0\0" TWO, 28) == 0);
	CHECK_EQ(ul_tcp_request_nid(wire), hello.to);
	CHECK_EQ(ul_tcp_hello_encode(wire, &hello), 80);
	CHECK(memcmp(wire,
		     "\x63\x69\x72\x45\x04\0\0\0" ONE TWO "\x39\x30\0\0\0\0\0\0\1\2\3\4\5\6\7\x08"
		     "\0\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0",
		     80) == 0);
	/* No addresses follow, whatever the count says. */
	wire[76] = 200;
	CHECK(ul_tcp_hello_decode(wire, hello.to, &read) == NULL);
	CHECK(read.from == hello.from && read.to == hello.to && read.large && read.addresses == 0);
}

TEST(a_token_is_never_taken_from_the_wire)
{
	uint64_t large = key("2001:db8::1@tcp1"), self = key("192.0.2.1@tcp");
	struct tcp_format format = format_of(self, self + 1, false);
	uint8_t wire[UL_TCP_LARGE_HEAD_SIZE];
	struct tcp_frame frame;
	struct tcp_hello hello;
	struct ul_hdr hdr = raw_put(0, false);

	ul_tcp_hello_encode(wire, &(struct tcp_hello){.from = large, .to = large});
	CHECK(ul_tcp_hello_decode(wire, large, &hello) == NULL && (hello.from | hello.to) == 0);
	ul_tcp_request_encode(wire, self, UL_TCP_PREAMBLE_GOOD);
	ul_put64(wire + 8, large);
	CHECK_EQ(ul_tcp_request_nid(wire), 0);
	ul_tcp_noop_encode(wire, 0);
	wire[0] = UL_TCP_FRAME_MESSAGE;
	ul_hdr_encode(wire + UL_TCP_PREFIX_SIZE, &hdr, large, self);
	CHECK_HAS(ul_tcp_head_decode(&format, wire, sizeof(wire), &frame, &hdr), "malformed NID");
}

TEST(the_large_header_has_the_kernels_layout)
{
	uint64_t one = key("2001:db8::1@tcp1"), two = key("2001:db8::2@tcp1");
	struct tcp_format sender = format_of(one, two, true), receiver = format_of(two, one, true);
	struct ul_hdr read, hdr = raw_put(5, true);
	uint8_t wire[UL_TCP_LARGE_HEAD_SIZE];
	struct tcp_frame frame;

	hdr.match_bits = 11;
	hdr.header_data = 12;
	hdr.offset = 13;
	CHECK_EQ(ul_tcp_head_encode(wire, &sender, &hdr), 120);
	CHECK(ul_get64(wire) == 0xc1 && memcmp(wire + 24, TWO ONE, 40) == 0);
	CHECK(ul_get32(wire + 72) == 1 && ul_get32(wire + 76) == 5 && ul_get64(wire + 80) == 7);
	CHECK(ul_get64(wire + 96) == 11 && ul_get64(wire + 104) == 12);
	CHECK(ul_get32(wire + 112) == PORTAL && ul_get32(wire + 116) == 13);
	for (uint32_t have = 0; have <= sizeof(wire); have++) {
		CHECK(ul_tcp_head_decode(&receiver, wire, have, &frame, &read) == NULL);
		CHECK_EQ(frame.size > have, have < sizeof(wire));
	}
	CHECK(!ul_hdr_is_routed(&read) && read.offset == 13 && read.header_data == 12);

	memcpy(wire + 44, SMALL, 20);
	CHECK(ul_tcp_head_decode(&receiver, wire, sizeof(wire), &frame, &read) == NULL);
	CHECK(read.src_nid == key("192.0.2.2@tcp") && read.dst_nid == two);
	wire[63] = 1;
	CHECK_HAS(ul_tcp_head_decode(&receiver, wire, sizeof(wire), &frame, &read),
		  "malformed NID");
}

TEST(a_routed_ipv6_process_crosses_an_ipv4_connection_between_ulnet_nodes)
{
	uint64_t router = key("192.0.2.1@tcp"), server = key("192.0.2.2@tcp");
	struct tcp_format sender = format_of(router, server, false);
	struct tcp_format receiver = format_of(server, router, false);
	struct ul_hdr read, hdr = raw_put(0, true);
	uint8_t wire[UL_TCP_LARGE_HEAD_SIZE];
	struct tcp_frame frame;

	sender.extended = true;
	hdr.src_nid = key("U7-2001:db8::1@tcp1");
	hdr.dst_nid = server;
	CHECK_EQ(ul_tcp_head_encode(wire, &sender, &hdr), sizeof(wire));
	CHECK(memcmp(wire + 24, SMALL ONE, 40) == 0);
	CHECK_HAS(ul_tcp_head_decode(&receiver, wire, sizeof(wire), &frame, &read),
		  "unknown frame");
	receiver.extended = true;
	CHECK(ul_tcp_head_decode(&receiver, wire, sizeof(wire), &frame, &read) == NULL);
	CHECK(frame.type == UL_TCP_FRAME_MESSAGE && frame.size == sizeof(wire));
	CHECK(read.src_nid == hdr.src_nid && read.dst_nid == server);
}

TEST(a_peer_can_name_only_so_many_addresses)
{
	uint64_t one = key("2001:db8::1@tcp1"), two = key("2001:db8::2@tcp1");
	struct tcp_format sender = format_of(one, two, true), receiver = format_of(two, one, true);
	struct ul_hdr hdr = raw_put(0, false);
	uint8_t wire[UL_TCP_LARGE_HEAD_SIZE];
	struct tcp_frame frame;
	uint32_t named = 0;

	ul_tcp_head_encode(wire, &sender, &hdr);
	wire[47] = 9;
	do
		ul_put32(wire + 56, ++named);
	while (ul_tcp_head_decode(&receiver, wire, sizeof(wire), &frame, &hdr) == NULL &&
	       named < UL_INET6_NAMED);
	CHECK_EQ(named, UL_INET6_NAMED / 2 + 1);
	ul_inet6_reset(1);
}

/* Call with version 4, and return the type that the node answers with in that version. */
static uint32_t
call_large(const struct raw *raw, int fd, uint32_t type)
{
	uint8_t wire[UL_TCP_REQUEST_SIZE + UL_TCP_LARGE_HELLO_SIZE];
	struct tcp_hello hello = {.from = raw->nid,
				  .to = nid_of(raw->node),
				  .pid = ULNET_PID,
				  .incarnation = raw->incarnation,
				  .type = type,
				  .large = true};

	ul_tcp_hello_encode(wire + ul_tcp_request_encode(wire, hello.to, UL_TCP_PREAMBLE_GOOD),
			    &hello);
	raw_send(fd, wire, sizeof(wire));
	raw_read(fd, wire, UL_TCP_LARGE_HELLO_SIZE);
	CHECK(ul_tcp_hello_decode(wire, raw->nid, &hello) == NULL && hello.large);
	CHECK_EQ(hello.from, nid_of(raw->node));
	return hello.type;
}

TEST(version_4_between_small_nids_has_large_headers_and_ends_version_3)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	struct tcp_format format = format_of(raw.nid, nid_of(node), true);
	int old = raw_dial(&raw, UL_TCP_CONTROL), fd = raw_connect(&raw);
	uint8_t wire[UL_TCP_LARGE_HEAD_SIZE];
	struct ul_hdr hdr = raw_put(0, true);
	struct tcp_frame frame;

	EXPOSE(node, .flags = OPEN);
	CHECK_EQ(call_large(&raw, fd, UL_TCP_CONTROL), UL_TCP_CONTROL);
	CHECK_EQ(raw_drain(old), 0);
	raw_send(fd, wire, ul_tcp_head_encode(wire, &format, &hdr));
	raw_read(fd, wire, sizeof(wire));
	CHECK(ul_tcp_head_decode(&format, wire, sizeof(wire), &frame, &hdr) == NULL);
	CHECK(hdr.type == UL_HDR_ACK && hdr.handle == 9);
}

/* Lustre before 2.17.54 halts if such a socket is its last, and closes while messages wait. */
TEST(a_kernel_of_version_4_is_never_left_with_a_socket_that_it_cannot_send_on)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);

	CHECK_EQ(call_large(&raw, raw_connect(&raw), UL_TCP_BULK_IN), UL_TCP_REFUSAL);
	CHECK_EQ(call_large(&raw, raw_connect(&raw), UL_TCP_CONTROL), UL_TCP_CONTROL);
	CHECK_EQ(call_large(&raw, raw_connect(&raw), UL_TCP_BULK_IN), UL_TCP_BULK_OUT);
}
