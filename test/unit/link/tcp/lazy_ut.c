/* SPDX-License-Identifier: BSD-3-Clause */
/* PUTs that wait on a lazy portal, above all those of a kernel, which has no flow control. */
#include "raw.h"

TEST(waiting_puts_block_nothing_and_arrive_later)
{
	static const uint32_t sizes[] = {0, 100, 4096, 4097, 50000, MIB};

	for (unsigned cores = 1; cores <= 3; cores += 2) {
		struct node *server = lazy_node(cores, NULL);
		struct node *client = TCP_NODE(.settings = LIST("min_bulk=2097152"));
		uint8_t *data = rig_memory(MIB + 8, 1);
		struct op *ops[UL_COUNT(sizes)];

		for (unsigned i = 0; i < UL_COUNT(sizes); i++)
			ops[i] = PUT(client, server, .flags = ULNET_PUT_ACK, .match_bits = i,
				     .buf = flat(data + i, sizes[i]));
		CHECK_EQ(outcome(PING(client, server)), 0);
		CHECK_COUNTER(server, "parked", UL_COUNT(sizes));
		for (unsigned i = UL_COUNT(sizes); i-- > 0;) {
			uint8_t *target = rig_memory(sizes[i], 0);

			CHECK_EQ(ops[i]->finals, 0);
			EXPOSE(server, .core = cores - 1, ONCE, .match_bits = i,
			       .buf = flat(target, sizes[i]));
			CHECK_EQ(outcome(ops[i]), 0);
			CHECK(memcmp(target, data + i, sizes[i]) == 0);
		}
		rig_reset();
	}
}

/* The ACK and the NOOP may come in either order. */
static void
expect_ack_and_cookie(const struct raw *raw, int fd, uint32_t kept, uint64_t cookie)
{
	uint8_t type;

	WAIT_FOR(recv(fd, &type, 1, MSG_PEEK | MSG_DONTWAIT) == 1);
	if (type == 0xc0)
		CHECK_EQ(raw_read_noop(fd), cookie);
	CHECK_EQ(raw_read_head(raw, fd).wanted, kept);
	if (type != 0xc0)
		CHECK_EQ(raw_read_noop(fd), cookie);
}

/* Before the PUT's spill is allocated, while the spill is half full, and once it is full. */
TEST(a_buffer_may_appear_at_any_moment)
{
	for (unsigned steps = 0; steps < 12; steps++) {
		struct node *node = lazy_node(1 + steps % 2, NULL);
		struct raw raw = raw_beside(node, 1);
		uint8_t *data = rig_memory(20000, 1), *target = rig_memory(20000, 0);
		int fd = raw_dial(&raw, UL_TCP_CONTROL);

		raw_send_head(&raw, fd, raw_put(20000, true), 2);
		raw_send(fd, data, 10000);
		WAIT_FOR(counter(node, "parked") == 1);
		for (unsigned i = 0; i < steps / 2; i++)
			rig_step(false);
		EXPOSE(node, .core = steps % 2, ONCE, .buf = flat(target, 20000));
		ulnet_poll(node->cores[0]);
		raw_send(fd, data + 10000, 10000);
		expect_ack_and_cookie(&raw, fd, 20000, 2);
		CHECK(memcmp(target, data, 20000) == 0);
		rig_reset();
	}
}

TEST(a_burst_beyond_the_limit_is_held_back_not_lost)
{
	struct node *server = lazy_node(1, LIST("lazy_limit=4"));
	struct node *client = TCP_NODE(.settings = LIST("extensions=0"));
	struct op *ops = op_new(), *seen = op_new();

	for (unsigned i = 0; i < 40; i++)
		PUT(client, server, .header_data = i, .into = ops);
	for (unsigned i = 0; i < 40; i++) {
		WAIT_FOR(counter(server, "parked") == UL_MIN(4, 40 - i));
		rig_run_for(10000);
		EXPOSE(server, ONCE, .into = seen);
		WAIT_FOR(seen->requests == i + 1);
		CHECK_EQ(seen->latest.header_data, i);
	}
	CHECK_COUNTER(server, "drop_count", 0);
}

/* Also when a long payload has to stay in the socket, for want of a share of lazy_bytes. */
TEST(a_kernel_that_is_held_back_for_long_is_disconnected)
{
	for (uint32_t length = 0; length <= 20000; length += 20000) {
		struct node *node =
			lazy_node(1, LIST("lazy_limit=4", "lazy_bytes=135168", "keepalive=0"));
		struct raw raw = raw_beside(node, 1), other = raw_beside(node, 2);
		uint8_t *data = rig_memory(length, 1);
		int fd = raw_dial(&raw, UL_TCP_CONTROL);
		struct op *seen;

		raw_send_head(&raw, fd, raw_put(0, false), 0);
		raw_ping(&raw, fd);
		for (unsigned i = 0; i < (length != 0 ? 1 : 9); i++) {
			raw_send_head(&raw, fd, raw_put(length, false), 0);
			raw_send(fd, data, length);
		}
		WAIT_FOR(counter(node, "pauses") == 1);
		raw_ping(&other, raw_dial(&other, UL_TCP_CONTROL));
		rig_run_for(49000);
		CHECK(counter(node, "conns") == 2 && counter(node, "drop_count") == 0);
		rig_run_for(20000);
		CHECK_COUNTER(node, "conn_timeouts", 1);
		raw_drain(fd);
		seen = EXPOSE(node, .flags = OPEN);
		WAIT_FOR(counter(node, "parked") == 0);
		CHECK_EQ(seen->requests, length != 0 ? 1 : 3);
		rig_reset();
	}
}

struct flooder {
	struct raw raw;
	int fd;
	size_t sent;
};

/* Send what the socket takes of @count PUTs of 100,000 bytes. Returns whether it took any. */
static bool
send_more(struct flooder *peer, unsigned count, uint8_t *frame)
{
	const size_t size = UL_TCP_HEAD_SIZE + 100000, at = peer->sent % size;
	struct ul_hdr hdr = raw_put(100000, false);
	ssize_t sent;

	if (peer->sent == count * size)
		return false;
	raw_head(&peer->raw, &hdr, 0, frame);
	sent = send(peer->fd, frame + at, size - at, MSG_DONTWAIT);
	peer->sent += sent > 0 ? (size_t)sent : 0;
	return sent > 0;
}

static bool
flood_until(struct flooder *peers, unsigned count, uint8_t *frame, bool done)
{
	for (unsigned i = 0; i < count; i++)
		send_more(&peers[i], 12, frame);
	return done;
}

TEST(a_hundred_kernels_stay_within_lazy_bytes_and_lose_nothing)
{
	struct node *node = lazy_node(1, LIST("lazy_bytes=16777216"));
	uint8_t *frame = rig_memory(MIB, 1);
	struct flooder peers[100] = {0};
	struct op *seen;
	int64_t before;

	for (int i = 0; i < 100; i++) {
		peers[i].raw = raw_beside(node, i + 1);
		peers[i].fd = raw_dial(&peers[i].raw, UL_TCP_CONTROL);
	}
	before = node->bytes;
	WAIT_FOR(flood_until(peers, 100, frame, counter(node, "pauses") >= 100));
	CHECK(node->bytes - before > 8 * (int64_t)MIB);
	CHECK(node->bytes - before <= 16 * (int64_t)MIB);
	seen = EXPOSE(node, .flags = OPEN, .buf = flat(rig_memory(MIB, 0), MIB));
	WAIT_FOR(flood_until(peers, 100, frame, seen->requests == 1200));
	CHECK_EQ(seen->failures, 0);
	WAIT_FOR(node->bytes == before && counter(node, "parked_bytes") == 0);
}

TEST(reconnecting_gains_a_peer_no_more_memory)
{
	struct node *node = lazy_node(1, LIST("lazy_bytes=16777216", "timeout=1"));
	struct flooder peer = {.raw = raw_beside(node, 1)};
	uint8_t *frame = rig_memory(MIB, 0);

	for (unsigned round = 0; round < 5; round++) {
		peer.fd = raw_dial(&peer.raw, UL_TCP_CONTROL);
		peer.sent = 0;
		WAIT_FOR(!send_more(&peer, 100, frame) && counter(node, "pauses") > round);
		rig_run_for(1500);
		WAIT_TIMED(counter(node, "conns") == 0);
		CHECK(counter(node, "parked_bytes") <= 16777216 / 4);
	}
}

TEST(a_payload_stays_in_the_socket_while_memory_is_short)
{
	struct node *node = lazy_node(1, NULL);
	struct raw raw = raw_beside(node, 1);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);

	node->out_of_memory = true;
	raw_send_head(&raw, fd, raw_put(20000, false), 2);
	raw_send(fd, rig_memory(20000, 1), 20000);
	WAIT_FOR(counter(node, "pauses") == 1);
	node->out_of_memory = false;
	rig_run_for(7000);
	CHECK_EQ(raw_read_noop(fd), 2);
	CHECK(counter(node, "parked") == 1 && counter(node, "drop_count") == 0);
}

TEST(a_waiting_put_outlasts_the_detaching_of_its_core)
{
	struct node *node = lazy_node(2, NULL);
	struct raw raw = raw_beside(node, 1);
	struct op *seen;

	raw_send_head(&raw, raw_dial(&raw, UL_TCP_CONTROL), raw_put(0, false), 0);
	WAIT_FOR(counter(node, "parked") == 1);
	node_detach(node, 1U << 0);
	rig_run_for(100);
	CHECK(counter(node, "conns") == 0 && counter(node, "parked") == 1);
	seen = EXPOSE(node, .core = 1, .flags = OPEN);
	WAIT_FOR(seen->requests == 1);
}

TEST(only_whole_puts_outlive_their_connection)
{
	struct node *node = lazy_node(1, NULL);
	struct raw raw = raw_beside(node, 1);
	uint8_t *data = rig_memory(20000, 1), *target = rig_memory(40000, 0);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);
	struct op *seen;

	for (unsigned i = 0; i < 2; i++) {
		raw_send_head(&raw, fd, raw_put(20000, true), 0);
		raw_send(fd, data, 20000 - i);
	}
	WAIT_FOR(counter(node, "parked") == 2);
	raw_close(fd);
	WAIT_FOR(counter(node, "conns") == 0 && counter(node, "parked") == 1);
	seen = EXPOSE(node, .flags = ULNET_EXPOSE_PUT, .buf = flat(target, 40000));
	WAIT_FOR(counter(node, "conn_bytes") == 0);
	CHECK(seen->requests == 1 && seen->failures == 0 && memcmp(target, data, 20000) == 0);
}
