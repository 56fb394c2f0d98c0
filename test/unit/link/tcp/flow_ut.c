/* SPDX-License-Identifier: BSD-3-Clause */
/* Lazy portals between ulnet nodes: the sender keeps what has no room to wait. */
#include "engine/engine.h"
#include "raw.h"

#define OTHER_LAZY 6
#define NOT_LAZY 7

static struct seen *
put_many(struct ulnet_core *core, uint64_t to, unsigned count, struct ulnet_op op)
{
	struct seen *ops = new_seen();

	for (op.header_data = 0; op.header_data < count; op.header_data++)
		put(core, to, op, ops);
	return ops;
}

static void
everything_else_passes(struct node *client, struct node *server)
{
	static const uint32_t sizes[] = {8, 2000, MIB};
	struct ulnet_core *from = client->cores[client->engine->runtime.core_count - 1];
	uint8_t *data = rig_memory(MIB, 2);

	EXPOSE(from, .flags = ANYWHERE, .buf = flat(data, MIB));
	for (uint32_t portal = OTHER_LAZY; portal <= NOT_LAZY; portal++) {
		EXPOSE(server->cores[0], .flags = ANYWHERE, .portal = portal,
		       .buf = flat(data, MIB));
		for (unsigned i = 0; i < UL_COUNT(sizes); i++) {
			struct ulnet_buf buf = flat(rig_memory(sizes[i], 0), sizes[i]);

			CHECK_EQ(outcome(GET(from, server->nid, .portal = portal, .buf = buf)), 0);
			CHECK_EQ(outcome(PUT(from, server->nid, .portal = portal,
					     .flags = ULNET_PUT_ACK, .buf = buf)),
				 0);
			CHECK_EQ(outcome(GET(server->cores[0], client->nid, .buf = buf)), 0);
		}
	}
}

static void
flood(unsigned cores, uint32_t length)
{
	const unsigned count = 300;
	struct node *server = lazy_node(cores, LIST("lazy_limit=32"));
	struct node *client = node_start(cores, 0, NULL, NULL);
	uint8_t *data = rig_memory(length, 1), *target = rig_memory(length, 0);
	struct seen *ops, *seen = new_seen();

	connect_nodes(client, server, 3);
	CHECK_EQ(ulnet_portal_set_lazy(server->engine, OTHER_LAZY, true), 0);
	ops = put_many(client->cores[cores - 1], server->nid, count,
		       (struct ulnet_op){.buf = flat(data, length)});
	WAIT_FOR(counter(server, "parked") == (length <= UL_TCP_ROOM ? 32 : UL_TCP_SLOTS));
	rig_pass(120000);
	everything_else_passes(client, server);
	CHECK_EQ(ops->finals, length <= UL_TCP_ROOM ? 32 : 0);
	for (unsigned i = 0; i < count; i++) {
		expose(server->cores[i % cores],
		       (struct ulnet_exposure){ONCE, .buf = flat(target, length)}, seen);
		WAIT_FOR(seen->events == i + 1);
		CHECK(cores != 1 || seen->last.header_data == i);
	}
	WAIT_FOR(ops->finals == count && counter(server, "parked_bytes") == 0);
	CHECK(ops->failures == 0 && seen->failures == 0 && memcmp(target, data, length) == 0);
	CHECK_EQ(seen->header_sum, count * (count - 1) / 2);
	CHECK_EQ(counter(server, "drop_count") + counter(server, "conn_failures"), 0);
	rig_reset();
}

static void
a_flood_of_one_portal_loses_nothing_and_holds_up_nothing_else(void)
{
	static const uint32_t sizes[] = {8, UL_TCP_ROOM, UL_TCP_ROOM + 1, 100000};

	for (unsigned i = 0; i < 2 * UL_COUNT(sizes); i++)
		flood(i % 2 ? 3 : 1, sizes[i / 2]);
}

/* They are in the socket's buffers before their sender can know that the portal is lazy. */
static void
puts_sent_before_the_portal_became_lazy_are_kept(void)
{
	struct node *server = node_start(1, 0, LIST("lazy_limit=4"), NULL);
	struct node *client = node_start(1, 0, NULL, NULL);
	struct seen *ops, *seen;

	connect_nodes(client, server, 3);
	server->frozen = true;
	ops = put_many(client->cores[0], server->nid, 200, (struct ulnet_op){0});
	CHECK_EQ(ulnet_portal_set_lazy(server->engine, PORTAL, true), 0);
	WAIT_FOR(ops->finals == 200);
	server->frozen = false;
	WAIT_FOR(counter(server, "parked") == 4);
	rig_pass(10000);
	seen = EXPOSE(server->cores[0], .flags = ANYWHERE);
	WAIT_FOR(seen->events == 200);
}

static void
held_puts_leave_when_the_portal_is_no_longer_lazy(void)
{
	struct node *server = lazy_node(1, LIST("lazy_limit=4"));
	struct node *client = node_start(1, 0, NULL, NULL);
	struct seen *ops = put_many(client->cores[0], server->nid, 50, (struct ulnet_op){0});

	WAIT_FOR(counter(server, "parked") == 4);
	CHECK_EQ(ulnet_portal_set_lazy(server->engine, PORTAL, false), 0);
	WAIT_FOR(ops->finals == 50 && counter(server, "drop_count") == 50);
}

static void
a_parked_put_fails_after_lazy_timeout(void)
{
	struct node *server = lazy_node(1, LIST("lazy_timeout=5"));
	struct node *client = node_start(1, 0, NULL, NULL);
	struct seen *acked = PUT(client->cores[0], server->nid, .flags = ULNET_PUT_ACK);
	struct seen *offered =
		PUT(client->cores[0], server->nid, .buf = flat(rig_memory(MIB, 0), MIB));

	WAIT_FOR(counter(server, "parked") == 2);
	rig_pass(5100);
	CHECK_EQ(outcome(acked), -ENOBUFS);
	CHECK_EQ(outcome(offered), -ENOBUFS);
}

/* More of them than there are slots or credits, so one that is not given back stops the last PUT.
 */
static void
a_put_may_be_cancelled_at_any_moment(void)
{
	struct node *server = lazy_node(2, LIST("lazy_limit=2"));
	struct node *client = node_start(2, 0, LIST("tx_buffer_size=65536"), NULL);
	uint8_t *data = rig_memory(200000, 1), *target = rig_memory(200000, 0);

	connect_nodes(client, server, 3);
	for (unsigned i = 0; i < 16 * 12; i++) {
		struct ulnet_core *from = client->cores[i & 1], *to = server->cores[i >> 1 & 1];
		uint32_t length = i & 4 ? 200000 : 3000;
		struct seen *op = PUT(from, server->nid, .buf = flat(data, length));
		struct seen *sink =
			EXPOSE(to, ONCE, .buf = flat(memset(target, 0, length), length));

		for (unsigned step = 0; step < i / 16; step++)
			rig_step(false);
		if (i & 8) {
			ulnet_cancel(from, op->handle);
			outcome(op);
		}
		ulnet_cancel(to, sink->handle);
		outcome(sink);
		CHECK(sink->events == 0 || sink->last.status != 0 ||
		      memcmp(target, data, length) == 0);
		sink = EXPOSE(to, .flags = ANYWHERE, .buf = flat(target, 200000));
		outcome(op);
		CHECK_EQ(outcome(PUT(from, server->nid, .flags = ULNET_PUT_ACK,
				     .buf = flat(data, length))),
			 0);
		ulnet_cancel(to, sink->handle);
		outcome(sink);
	}
	CHECK_EQ(counter(server, "parked_bytes"), 0);
	CHECK_EQ(counter(client, "dials"), 3);
}

static void
an_offer_whose_sender_gives_up_takes_no_buffer(void)
{
	struct node *server = lazy_node(1, NULL), *client = node_start(1, 0, NULL, NULL);
	struct seen *ops = put_many(
		client->cores[0], server->nid, 20,
		(struct ulnet_op){.timeout_ms = 1000, .buf = flat(rig_memory(MIB, 0), MIB)});

	WAIT_FOR(counter(server, "parked") == UL_TCP_SLOTS);
	rig_pass(1100);
	WAIT_FOR(ops->finals == 20 && counter(server, "parked") == 0);
	CHECK(ops->failures == 20 && ops->final.status == -ETIMEDOUT);
}

static void
when_the_sender_stops_each_put_has_failed_or_still_waits(void)
{
	struct node *server = lazy_node(1, LIST("lazy_limit=10"));
	struct node *client = node_start(1, 0, NULL, NULL);
	struct seen *small, *large, *seen;

	connect_nodes(client, server, 3);
	small = put_many(client->cores[0], server->nid, 50, (struct ulnet_op){0});
	large = put_many(client->cores[0], server->nid, 20,
			 (struct ulnet_op){.buf = flat(rig_memory(MIB, 0), MIB)});
	WAIT_FOR(counter(server, "parked") == 10 + UL_TCP_SLOTS);
	node_stop(client);
	CHECK(small->failures == 40 && large->failures == 20);
	WAIT_TIMED(counter(server, "conns") == 0);
	seen = EXPOSE(server->cores[0], .flags = ANYWHERE);
	WAIT_FOR(counter(server, "conn_bytes") == 0);
	CHECK(seen->events == 10 && seen->failures == 0);
}

static void
many_senders_share_lazy_bytes_equally(void)
{
	struct node *server = lazy_node(1, LIST("lazy_bytes=4194304")), *clients[RIG_NODES - 1];
	uint8_t *data = rig_memory(MIB, 0);
	struct seen *ops[UL_COUNT(clients)], *seen;
	unsigned least = UINT32_MAX, most = 0;

	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		clients[i] = node_start(1, 0, NULL, NULL);
		CHECK_EQ(outcome(ping(clients[i]->cores[0], server->nid)), 0);
	}
	WAIT_FOR(counter(server, "conns") == 3 * UL_COUNT(clients));
	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		ops[i] = put_many(clients[i]->cores[0], server->nid, 200, (struct ulnet_op){0});
		PUT(clients[i]->cores[0], server->nid, .buf = flat(data, MIB));
	}
	for (unsigned i = 0; i < 30; i++)
		CHECK_EQ(outcome(ping(clients[i % UL_COUNT(clients)]->cores[0], server->nid)), 0);
	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		least = UL_MIN(least, ops[i]->finals);
		most = UL_MAX(most, ops[i]->finals);
	}
	CHECK(least >= 16 && most <= 3 * least);
	CHECK(counter(server, "parked_bytes") <= 4194304);
	seen = EXPOSE(server->cores[0], .flags = ANYWHERE, .buf = flat(data, MIB));
	WAIT_FOR(seen->events == 201 * UL_COUNT(clients));
	CHECK_EQ(seen->failures, 0);
}

static void
breaking_flow_control_closes_the_group(void)
{
	static const struct {
		enum tcp_frame_type type;
		uint32_t word, portal, length, times;
	} flaws[] = {
		{UL_TCP_FRAME_CREDITED, 0, PORTAL, 0, 5}, /* one more than lazy_limit */
		{UL_TCP_FRAME_CREDITED, 0, NOT_LAZY, 0, 1},
		{UL_TCP_FRAME_CREDITED, 0, ULNET_PORTALS, 0, 1},
		{UL_TCP_FRAME_CREDITED, 0, PORTAL, MIB, 1},
		{UL_TCP_FRAME_OFFER, UL_TCP_SLOTS, PORTAL, MIB, 1},
		{UL_TCP_FRAME_OFFER, 0, PORTAL, MIB, 2},
		{UL_TCP_FRAME_OFFER, 0, PORTAL, 8, 1},
		{UL_TCP_FRAME_FLOW, ULNET_PORTALS, 0, 0, 1},
	};
	struct node *node = lazy_node(1, LIST("lazy_limit=4"));
	struct raw raw = raw_beside(node, 1);

	raw.incarnation = ul_tcp_mark(1);
	for (size_t i = 0; i < UL_COUNT(flaws); i++) {
		struct ul_hdr hdr = raw_put(flaws[i].length, false);
		int fd = raw_dial(&raw, UL_TCP_CONTROL);
		uint8_t wire[UL_TCP_HEAD_SIZE];

		hdr.portal = flaws[i].portal;
		raw_head(&raw, &hdr, 0, wire);
		ul_tcp_head_retype(wire, flaws[i].type, flaws[i].word);
		for (unsigned n = 0; n < flaws[i].times; n++)
			raw_send(fd, wire, sizeof(wire));
		raw_drain(fd);
		CHECK_EQ(counter(node, "protocol_errors"), i + 1);
	}
}

/* Most of the PUTs are still in the sender's closed socket, which a write to it would reset. */
static void
puts_outlast_a_sender_that_stops_while_the_receiver_is_not_polled(void)
{
	const unsigned count = 60;

	for (unsigned lazy = 0; lazy < 2; lazy++) {
		struct node *server = node_start(1, 0, LIST("rx_buffer_size=32768"), NULL);
		struct node *client = node_start(1, 0, LIST("tx_buffer_size=1048576"), NULL);
		struct ulnet_op op = {.buf = flat(rig_memory(UL_TCP_ROOM, 1), UL_TCP_ROOM)};
		struct seen *ops, *seen;

		CHECK_EQ(ulnet_portal_set_lazy(server->engine, PORTAL, lazy), 0);
		seen = EXPOSE(server->cores[0], .flags = ANYWHERE,
			      .buf = flat(rig_memory(UL_TCP_ROOM, 0), UL_TCP_ROOM));
		connect_nodes(client, server, 3);
		/* These earn the socket a full window of credits, of which they spend half. */
		put_many(client->cores[0], server->nid, count, op);
		WAIT_FOR(seen->events == count);
		rig_pass(10);
		server->frozen = true;
		ops = put_many(client->cores[0], server->nid, count, op);
		WAIT_FOR(ops->finals == count);
		node_stop(client);
		server->frozen = false;
		WAIT_FOR(counter(server, "conns") == 0);
		CHECK_EQ(ops->failures, 0);
		CHECK_EQ(seen->events, 2 * count);
		rig_reset();
	}
}

static void
a_node_with_another_version_is_treated_as_a_kernel(void)
{
	struct node *node = lazy_node(1, NULL);
	struct raw raw = raw_beside(node, 1);

	raw.incarnation = (UL_TCP_MARK - 1) << UL_TCP_MARK_SHIFT | 1;
	/* The first frame that it reads is the REPLY, not one of flow control. */
	raw_ping(&raw, raw_dial(&raw, UL_TCP_CONTROL));
}

SUITE(flow_suite, TEST_CASE(a_flood_of_one_portal_loses_nothing_and_holds_up_nothing_else),
      TEST_CASE(puts_sent_before_the_portal_became_lazy_are_kept),
      TEST_CASE(held_puts_leave_when_the_portal_is_no_longer_lazy),
      TEST_CASE(a_parked_put_fails_after_lazy_timeout),
      TEST_CASE(a_put_may_be_cancelled_at_any_moment),
      TEST_CASE(an_offer_whose_sender_gives_up_takes_no_buffer),
      TEST_CASE(when_the_sender_stops_each_put_has_failed_or_still_waits),
      TEST_CASE(puts_outlast_a_sender_that_stops_while_the_receiver_is_not_polled),
      TEST_CASE(many_senders_share_lazy_bytes_equally),
      TEST_CASE(breaking_flow_control_closes_the_group),
      TEST_CASE(a_node_with_another_version_is_treated_as_a_kernel));
