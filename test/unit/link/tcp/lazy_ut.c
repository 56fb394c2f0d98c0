/* SPDX-License-Identifier: BSD-3-Clause */
/* PUTs that wait on a lazy portal, above all those of a kernel, which has no flow control. */
#include "raw.h"

static void
waiting_puts_block_nothing_and_arrive_later(void)
{
	static const uint32_t sizes[] = {0, 100, 4096, 4097, 50000, MIB};

	for (unsigned cores = 1; cores <= 3; cores += 2) {
		struct node *server = lazy_node(cores, NULL);
		struct node *client = node_start(1, 0, LIST("min_bulk=2097152"), NULL);
		uint8_t *data = rig_memory(MIB + 8, 1);
		struct seen *ops[UL_COUNT(sizes)];

		for (unsigned i = 0; i < UL_COUNT(sizes); i++)
			ops[i] = PUT(client->cores[0], server->nid, .flags = ULNET_PUT_ACK,
				     .match_bits = i, .buf = flat(data + i, sizes[i]));
		CHECK_EQ(outcome(ping(client->cores[0], server->nid)), 0);
		CHECK_EQ(counter(server, "parked"), UL_COUNT(sizes));
		for (unsigned i = UL_COUNT(sizes); i-- > 0;) {
			uint8_t *target = rig_memory(sizes[i], 0);

			CHECK_EQ(ops[i]->finals, 0);
			EXPOSE(server->cores[cores - 1], ONCE, .match_bits = i,
			       .buf = flat(target, sizes[i]));
			CHECK_EQ(outcome(ops[i]), 0);
			CHECK(memcmp(target, data + i, sizes[i]) == 0);
		}
		rig_reset();
	}
}

/* The protocol puts the two in no order. */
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

/* Before there is memory to put it aside, while that is half full, and once it is full. */
static void
a_buffer_may_appear_at_any_moment(void)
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
		EXPOSE(node->cores[steps % 2], ONCE, .buf = flat(target, 20000));
		ulnet_poll(node->cores[0]);
		raw_send(fd, data + 10000, 10000);
		expect_ack_and_cookie(&raw, fd, 20000, 2);
		CHECK(memcmp(target, data, 20000) == 0);
		rig_reset();
	}
}

static void
a_burst_beyond_the_limit_is_held_back_not_lost(void)
{
	struct node *server = lazy_node(1, LIST("lazy_limit=4"));
	struct node *client = node_start(1, 0, LIST("extensions=0"), NULL);
	struct seen *ops = new_seen(), *seen = new_seen();

	for (unsigned i = 0; i < 40; i++)
		put(client->cores[0], server->nid, (struct ulnet_op){.header_data = i}, ops);
	for (unsigned i = 0; i < 40; i++) {
		WAIT_FOR(counter(server, "parked") == UL_MIN(4, 40 - i));
		rig_pass(10000);
		expose(server->cores[0], (struct ulnet_exposure){ONCE}, seen);
		WAIT_FOR(seen->events == i + 1);
		CHECK_EQ(seen->last.header_data, i);
	}
	CHECK_EQ(counter(server, "drop_count"), 0);
}

/* Also when a long payload has to stay in the socket, for want of a share of lazy_bytes. */
static void
a_kernel_that_is_held_back_for_long_is_disconnected(void)
{
	for (uint32_t length = 0; length <= 20000; length += 20000) {
		struct node *node =
			lazy_node(1, LIST("lazy_limit=4", "lazy_bytes=65536", "keepalive=0"));
		struct raw raw = raw_beside(node, 1), other = raw_beside(node, 2);
		uint8_t *data = rig_memory(length, 1);
		int fd = raw_dial(&raw, UL_TCP_CONTROL);
		struct seen *seen;

		raw_send_head(&raw, fd, raw_put(0, false), 0);
		raw_ping(&raw, fd);
		for (unsigned i = 0; i < (length != 0 ? 1 : 9); i++) {
			raw_send_head(&raw, fd, raw_put(length, false), 0);
			raw_send(fd, data, length);
		}
		WAIT_FOR(counter(node, "pauses") == 1);
		raw_ping(&other, raw_dial(&other, UL_TCP_CONTROL));
		rig_pass(49000);
		CHECK(counter(node, "conns") == 2 && counter(node, "drop_count") == 0);
		rig_pass(20000);
		CHECK_EQ(counter(node, "conn_timeouts"), 1);
		raw_drain(fd);
		seen = EXPOSE(node->cores[0], .flags = ANYWHERE);
		WAIT_FOR(counter(node, "parked") == 0);
		CHECK_EQ(seen->events, length != 0 ? 1 : 3);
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

static void
a_hundred_kernels_stay_within_lazy_bytes_and_lose_nothing(void)
{
	struct node *node = lazy_node(1, LIST("lazy_bytes=16777216"));
	uint8_t *frame = rig_memory(MIB, 1);
	struct flooder peers[100] = {0};
	struct seen *seen;
	int64_t before;

	for (int i = 0; i < 100; i++) {
		peers[i].raw = raw_beside(node, i + 1);
		peers[i].fd = raw_dial(&peers[i].raw, UL_TCP_CONTROL);
	}
	before = node->bytes;
	WAIT_FOR(flood_until(peers, 100, frame, counter(node, "pauses") >= 100));
	CHECK(node->bytes - before > 8 * (int64_t)MIB);
	CHECK(node->bytes - before <= 16 * (int64_t)MIB);
	seen = EXPOSE(node->cores[0], .flags = ANYWHERE, .buf = flat(rig_memory(MIB, 0), MIB));
	WAIT_FOR(flood_until(peers, 100, frame, seen->events == 1200));
	CHECK_EQ(seen->failures, 0);
	WAIT_FOR(node->bytes == before && counter(node, "parked_bytes") == 0);
}

static void
reconnecting_gains_a_peer_no_more_memory(void)
{
	struct node *node = lazy_node(1, LIST("lazy_bytes=16777216", "timeout=1"));
	struct flooder peer = {.raw = raw_beside(node, 1)};
	uint8_t *frame = rig_memory(MIB, 0);

	for (unsigned round = 0; round < 5; round++) {
		peer.fd = raw_dial(&peer.raw, UL_TCP_CONTROL);
		peer.sent = 0;
		WAIT_FOR(!send_more(&peer, 100, frame) && counter(node, "pauses") > round);
		rig_pass(1500);
		WAIT_TIMED(counter(node, "conns") == 0);
		CHECK(counter(node, "parked_bytes") <= 16777216 / 4);
	}
}

static void
a_payload_stays_in_the_socket_while_memory_is_short(void)
{
	struct node *node = lazy_node(1, NULL);
	struct raw raw = raw_beside(node, 1);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);

	node->out_of_memory = true;
	raw_send_head(&raw, fd, raw_put(20000, false), 2);
	raw_send(fd, rig_memory(20000, 1), 20000);
	WAIT_FOR(counter(node, "pauses") == 1);
	node->out_of_memory = false;
	rig_pass(7000);
	CHECK_EQ(raw_read_noop(fd), 2);
	CHECK(counter(node, "parked") == 1 && counter(node, "drop_count") == 0);
}

static void
a_waiting_put_outlasts_the_detaching_of_its_core(void)
{
	struct node *node = lazy_node(2, NULL);
	struct raw raw = raw_beside(node, 1);
	struct seen *seen;

	raw_send_head(&raw, raw_dial(&raw, UL_TCP_CONTROL), raw_put(0, false), 0);
	WAIT_FOR(counter(node, "parked") == 1);
	node_detach(node, 1U << 0);
	rig_pass(100);
	CHECK(counter(node, "conns") == 0 && counter(node, "parked") == 1);
	seen = EXPOSE(node->cores[1], .flags = ANYWHERE);
	WAIT_FOR(seen->events == 1);
}

static void
only_whole_puts_outlive_their_connection(void)
{
	struct node *node = lazy_node(1, NULL);
	struct raw raw = raw_beside(node, 1);
	uint8_t *data = rig_memory(20000, 1), *target = rig_memory(40000, 0);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);
	struct seen *seen;

	for (unsigned i = 0; i < 2; i++) {
		raw_send_head(&raw, fd, raw_put(20000, true), 0);
		raw_send(fd, data, 20000 - i);
	}
	WAIT_FOR(counter(node, "parked") == 2);
	raw_close(fd);
	WAIT_FOR(counter(node, "conns") == 0 && counter(node, "parked") == 1);
	seen = EXPOSE(node->cores[0], .flags = ULNET_EXPOSE_PUT, .buf = flat(target, 40000));
	WAIT_FOR(counter(node, "conn_bytes") == 0);
	CHECK(seen->events == 1 && seen->failures == 0 && memcmp(target, data, 20000) == 0);
}

SUITE(lazy_suite, TEST_CASE(waiting_puts_block_nothing_and_arrive_later),
      TEST_CASE(a_buffer_may_appear_at_any_moment),
      TEST_CASE(a_burst_beyond_the_limit_is_held_back_not_lost),
      TEST_CASE(a_kernel_that_is_held_back_for_long_is_disconnected),
      TEST_CASE(a_hundred_kernels_stay_within_lazy_bytes_and_lose_nothing),
      TEST_CASE(a_payload_stays_in_the_socket_while_memory_is_short),
      TEST_CASE(a_waiting_put_outlasts_the_detaching_of_its_core),
      TEST_CASE(reconnecting_gains_a_peer_no_more_memory),
      TEST_CASE(only_whole_puts_outlive_their_connection));
