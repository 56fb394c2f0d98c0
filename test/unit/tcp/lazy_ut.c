/* SPDX-License-Identifier: BSD-3-Clause */
/* PUTs that wait on a lazy portal. */
#include "raw.h"

#define ONCE .flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK, .threshold = 1

static struct node *
lazy_node(unsigned cores, const char *const *settings)
{
	struct node *node = node_start(cores, 0, settings, NULL);

	CHECK_EQ(ulnet_portal_set_lazy(node->engine, PORTAL, true), 0);
	return node;
}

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
	struct node *client = node_start(1, 0, NULL, NULL);
	struct seen *ops = new_seen(), *seen = new_seen();

	for (unsigned i = 0; i < 40; i++)
		put(client->cores[0], server->nid, (struct ulnet_op){.header_data = i}, ops);
	for (unsigned i = 0; i < 40; i++) {
		WAIT_FOR(counter(server, "parked") == UL_MIN(4, 40 - i));
		rig_pass(100);
		expose(server->cores[0], (struct ulnet_exposure){ONCE}, seen);
		WAIT_FOR(seen->events == i + 1);
		CHECK_EQ(seen->last.header_data, i);
	}
	CHECK_EQ(counter(server, "drop_count"), 0);
}

static void
a_portal_that_nobody_empties_lets_answers_through(void)
{
	struct node *server = lazy_node(1, LIST("lazy_limit=4", "lazy_timeout=5"));
	struct node *client = node_start(1, 0, NULL, NULL);
	struct seen *ops = new_seen(), *answer;

	connect_nodes(client, server, 3);
	for (unsigned i = 0; i < 40; i++)
		put(client->cores[0], server->nid, (struct ulnet_op){.flags = ULNET_PUT_ACK}, ops);
	WAIT_FOR(counter(server, "parked") == 4);
	answer = ping(server->cores[0], client->nid);
	rig_pass(270);
	CHECK_EQ(outcome(answer), 0);
	WAIT_FOR(ops->finals == 36);
	CHECK_EQ(counter(server, "lazy_refused"), 36);
	rig_pass(5000);
	WAIT_FOR(ops->finals == 40);
	CHECK(ops->failures == 40 && ops->final.status == -ENOBUFS);
	CHECK_EQ(counter(server, "parked"), 0);
}

static void
the_memory_that_a_peer_can_take_is_bounded(void)
{
	struct node *node = lazy_node(1, NULL);
	struct raw raw = raw_beside(node, 1);
	uint8_t *data = rig_memory(MIB, 0);
	int64_t before;
	int fds[5];

	for (unsigned i = 0; i < UL_COUNT(fds); i++)
		fds[i] = raw_dial(&raw, UL_TCP_BULK_OUT);
	before = node->bytes;
	for (unsigned i = 0; i < UL_COUNT(fds); i++) {
		for (unsigned n = 0; n < 17; n++) {
			raw_send_head(&raw, fds[i], raw_put(MIB, false), 2 + n);
			if (n == 16)
				WAIT_TIMED(counter(node, "lazy_refused") >= i + 1);
			raw_send(fds[i], data, MIB);
			CHECK_EQ(raw_read_noop(fds[i]), 2 + n);
		}
		CHECK_EQ(counter(node, "parked"), UL_MIN(16 * (i + 1), 64));
	}
	CHECK(node->bytes - before < 65 * (int64_t)MIB);
	CHECK_EQ(ulnet_portal_set_lazy(node->engine, PORTAL, false), 0);
	WAIT_FOR(node->bytes == before);
}

static void
reconnecting_gains_a_peer_no_more_memory(void)
{
	struct node *node = lazy_node(1, NULL);
	struct raw raw = raw_beside(node, 1);
	uint8_t *data = rig_memory(MIB, 0);

	for (unsigned round = 0; round < 5; round++) {
		int fd = raw_dial(&raw, UL_TCP_CONTROL);

		for (unsigned n = 0; n < 15; n++) {
			raw_send_head(&raw, fd, raw_put(MIB, false), 2);
			raw_send(fd, data, MIB);
			CHECK_EQ(raw_read_noop(fd), 2);
		}
		raw_reset(fd);
		WAIT_FOR(counter(node, "conns") == 0);
	}
	CHECK(counter(node, "parked") == 64 && counter(node, "lazy_refused") == 5 * 15 - 64);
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
      TEST_CASE(a_portal_that_nobody_empties_lets_answers_through),
      TEST_CASE(the_memory_that_a_peer_can_take_is_bounded),
      TEST_CASE(reconnecting_gains_a_peer_no_more_memory),
      TEST_CASE(only_whole_puts_outlive_their_connection));
