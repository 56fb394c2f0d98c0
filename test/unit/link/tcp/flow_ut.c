/* SPDX-License-Identifier: BSD-3-Clause */
/* Lazy portals between ulnet nodes: the sender keeps what has no room to wait. */
#include "engine/engine.h"
#include "raw.h"

#define OTHER_LAZY 6
#define NOT_LAZY 7

#define PUT_MANY(from, to, count, ...) put_many(from, to, count, (struct op_args){__VA_ARGS__})

static struct op *
put_many(struct node *from, struct node *to, unsigned count, struct op_args args)
{
	args.into = op_new();
	for (args.header_data = 0; args.header_data < count; args.header_data++)
		op_start(ulnet_put, from->cores, to->nid, args);
	return args.into;
}

static void
everything_else_passes(struct node *client, struct node *server)
{
	static const uint32_t sizes[] = {8, 2000, MIB};
	unsigned last = client->engine->runtime.core_count - 1;
	uint8_t *data = rig_memory(MIB, 2);

	EXPOSE(client, .core = last, .flags = OPEN, .buf = flat(data, MIB));
	for (uint32_t portal = OTHER_LAZY; portal <= NOT_LAZY; portal++) {
		EXPOSE(server, .flags = OPEN, .portal = portal, .buf = flat(data, MIB));
		for (unsigned i = 0; i < UL_COUNT(sizes); i++) {
			struct ulnet_buf buf = flat(rig_memory(sizes[i], 0), sizes[i]);

			CHECK_EQ(outcome(GET(client, server, .core = last, .portal = portal,
					     .buf = buf)),
				 0);
			CHECK_EQ(outcome(PUT(client, server, .core = last, .portal = portal,
					     .flags = ULNET_PUT_ACK, .buf = buf)),
				 0);
			CHECK_EQ(outcome(GET(server, client, .buf = buf)), 0);
		}
	}
}

static void
flood(unsigned cores, uint32_t length)
{
	const unsigned count = 300;
	struct node *server = lazy_node(cores, LIST("lazy_limit=32"));
	struct node *client = TCP_NODE(.cores = cores);
	uint8_t *data = rig_memory(length, 1), *target = rig_memory(length, 0);
	struct op *ops, *seen = op_new();

	connect_nodes(client, server);
	CHECK_EQ(ulnet_portal_set_lazy(server->engine, OTHER_LAZY, true), 0);
	ops = PUT_MANY(client, server, count, .core = cores - 1, .buf = flat(data, length));
	WAIT_FOR(counter(server, "parked") == (length <= UL_TCP_ROOM ? 32 : UL_TCP_SLOTS));
	rig_run_for(120000);
	everything_else_passes(client, server);
	CHECK_EQ(ops->finals, length <= UL_TCP_ROOM ? 32 : 0);
	for (unsigned i = 0; i < count; i++) {
		EXPOSE(server, .core = i % cores, ONCE, .buf = flat(target, length), .into = seen);
		WAIT_FOR(seen->requests == i + 1);
		CHECK(cores != 1 || seen->latest.header_data == i);
	}
	WAIT_FOR(ops->finals == count && counter(server, "parked_bytes") == 0);
	CHECK(ops->failures == 0 && seen->failures == 0 && memcmp(target, data, length) == 0);
	CHECK_EQ(seen->header_sum, count * (count - 1) / 2);
	CHECK_EQ(counter(server, "drop_count") + counter(server, "conn_failures"), 0);
	rig_reset();
}

TEST(a_flood_of_one_portal_loses_nothing_and_holds_up_nothing_else)
{
	static const uint32_t sizes[] = {8, UL_TCP_ROOM, UL_TCP_ROOM + 1, 100000};

	for (unsigned i = 0; i < 2 * UL_COUNT(sizes); i++)
		flood(i % 2 ? 3 : 1, sizes[i / 2]);
}

/* The PUTs are in the socket before their sender can know that the portal is lazy. */
TEST(puts_sent_before_the_portal_became_lazy_are_kept)
{
	struct node *server = TCP_NODE(.settings = LIST("lazy_limit=4"));
	struct node *client = TCP_NODE(.cores = 1);
	struct op *ops, *seen;

	connect_nodes(client, server);
	server->frozen = true;
	ops = PUT_MANY(client, server, 200, .core = 0);
	CHECK_EQ(ulnet_portal_set_lazy(server->engine, PORTAL, true), 0);
	WAIT_FOR(ops->finals == 200);
	server->frozen = false;
	WAIT_FOR(counter(server, "parked") == 4);
	rig_run_for(10000);
	seen = EXPOSE(server, .flags = OPEN);
	WAIT_FOR(seen->requests == 200);
}

TEST(held_puts_leave_when_the_portal_is_no_longer_lazy)
{
	struct node *server = lazy_node(1, LIST("lazy_limit=4"));
	struct node *client = TCP_NODE(.cores = 1);
	struct op *ops = PUT_MANY(client, server, 50, .core = 0);

	WAIT_FOR(counter(server, "parked") == 4);
	CHECK_EQ(ulnet_portal_set_lazy(server->engine, PORTAL, false), 0);
	WAIT_FOR(ops->finals == 50 && counter(server, "drop_count") == 50);
}

TEST(a_parked_put_fails_after_lazy_timeout)
{
	struct node *server = lazy_node(1, LIST("lazy_timeout=5"));
	struct node *client = TCP_NODE(.cores = 1);
	struct op *acked = PUT(client, server, .flags = ULNET_PUT_ACK);
	struct op *offered = PUT(client, server, .buf = flat(rig_memory(MIB, 0), MIB));

	WAIT_FOR(counter(server, "parked") == 2);
	rig_run_for(5100);
	CHECK_EQ(outcome(acked), -ENOBUFS);
	CHECK_EQ(outcome(offered), -ENOBUFS);
}

/* There are more rounds than slots or credits, so leaking either would block a later PUT. */
TEST(a_put_may_be_cancelled_at_any_moment)
{
	struct node *server = lazy_node(2, LIST("lazy_limit=2"));
	struct node *client = TCP_NODE(.cores = 2, .settings = LIST("tx_buffer_size=65536"));
	uint8_t *data = rig_memory(200000, 1), *target = rig_memory(200000, 0);

	connect_nodes(client, server);
	for (unsigned i = 0; i < 16 * 12; i++) {
		unsigned sender = i & 1, receiver = i >> 1 & 1;
		uint32_t length = i & 4 ? 200000 : 3000;
		struct op *op = PUT(client, server, .core = sender, .buf = flat(data, length));
		struct op *sink = EXPOSE(server, .core = receiver, ONCE,
					 .buf = flat(memset(target, 0, length), length));

		for (unsigned step = 0; step < i / 16; step++)
			rig_step(false);
		if (i & 8) {
			ulnet_cancel(op->core, op->handle);
			outcome(op);
		}
		ulnet_cancel(sink->core, sink->handle);
		outcome(sink);
		CHECK(sink->requests == 0 || sink->latest.status != 0 ||
		      memcmp(target, data, length) == 0);
		sink = EXPOSE(server, .core = receiver, .flags = OPEN, .buf = flat(target, 200000));
		outcome(op);
		CHECK_EQ(outcome(PUT(client, server, .core = sender, .flags = ULNET_PUT_ACK,
				     .buf = flat(data, length))),
			 0);
		ulnet_cancel(sink->core, sink->handle);
		outcome(sink);
	}
	CHECK_COUNTER(server, "parked_bytes", 0);
	CHECK_COUNTER(client, "dials", 2);
}

TEST(an_offer_whose_sender_gives_up_takes_no_buffer)
{
	struct node *server = lazy_node(1, NULL), *client = TCP_NODE(.cores = 1);
	struct op *ops = PUT_MANY(client, server, 20, .timeout_ms = 1000,
				  .buf = flat(rig_memory(MIB, 0), MIB));

	WAIT_FOR(counter(server, "parked") == UL_TCP_SLOTS);
	rig_run_for(1100);
	WAIT_FOR(ops->finals == 20 && counter(server, "parked") == 0);
	CHECK(ops->failures == 20 && ops->status == -ETIMEDOUT);
}

TEST(when_the_sender_stops_each_put_has_failed_or_still_waits)
{
	struct node *server = lazy_node(1, LIST("lazy_limit=10"));
	struct node *client = TCP_NODE(.cores = 1);
	struct op *small, *large, *seen;

	connect_nodes(client, server);
	small = PUT_MANY(client, server, 50, .core = 0);
	large = PUT_MANY(client, server, 20, .buf = flat(rig_memory(MIB, 0), MIB));
	WAIT_FOR(counter(server, "parked") == 10 + UL_TCP_SLOTS);
	node_stop(client);
	CHECK(small->failures == 40 && large->failures == 20);
	WAIT_TIMED(counter(server, "conns") == 0);
	seen = EXPOSE(server, .flags = OPEN);
	WAIT_FOR(counter(server, "conn_bytes") == 0);
	CHECK(seen->requests == 10 && seen->failures == 0);
}

TEST(many_senders_share_lazy_bytes_equally)
{
	struct node *server = lazy_node(1, LIST("lazy_bytes=8388608")), *clients[15];
	uint8_t *data = rig_memory(MIB, 0);
	struct op *ops[UL_COUNT(clients)], *seen;
	unsigned least = UINT32_MAX, most = 0;

	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		clients[i] = TCP_NODE(.cores = 1);
		CHECK_EQ(outcome(PING(clients[i], server)), 0);
	}
	WAIT_FOR(counter(server, "conns") == UL_COUNT(clients));
	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		ops[i] = PUT_MANY(clients[i], server, 200, .core = 0);
		PUT(clients[i], server, .buf = flat(data, MIB));
	}
	for (unsigned i = 0; i < 30; i++)
		CHECK_EQ(outcome(PING(clients[i % UL_COUNT(clients)], server)), 0);
	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		least = UL_MIN(least, ops[i]->finals);
		most = UL_MAX(most, ops[i]->finals);
	}
	CHECK(least >= 16 && most <= 3 * least);
	CHECK(counter(server, "parked_bytes") <= 8388608);
	seen = EXPOSE(server, .flags = OPEN, .buf = flat(data, MIB));
	WAIT_FOR(seen->requests == 201 * UL_COUNT(clients));
	CHECK_EQ(seen->failures, 0);
}

TEST(breaking_flow_control_closes_the_group)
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
		CHECK_COUNTER(node, "protocol_errors", i + 1);
	}
}

/* Most of the PUTs are still in the sender's closed socket, which a write to it would reset. */
TEST(puts_outlast_a_sender_that_stops_while_the_receiver_is_not_polled)
{
	const unsigned count = 60;

	for (unsigned lazy = 0; lazy < 2; lazy++) {
		struct node *server = TCP_NODE(.settings = LIST("rx_buffer_size=32768"));
		struct node *client = TCP_NODE(.settings = LIST("tx_buffer_size=1048576"));
		struct op_args op = {.buf = flat(rig_memory(UL_TCP_ROOM, 1), UL_TCP_ROOM)};
		struct op *ops, *seen;

		CHECK_EQ(ulnet_portal_set_lazy(server->engine, PORTAL, lazy), 0);
		seen = EXPOSE(server, .flags = OPEN,
			      .buf = flat(rig_memory(UL_TCP_ROOM, 0), UL_TCP_ROOM));
		connect_nodes(client, server);
		/* These PUTs raise the portal's credits to their limit, and spend half of them. */
		put_many(client, server, count, op);
		WAIT_FOR(seen->requests == count);
		rig_run_for(10);
		server->frozen = true;
		ops = put_many(client, server, count, op);
		WAIT_FOR(ops->finals == count);
		node_stop(client);
		server->frozen = false;
		WAIT_FOR(counter(server, "conns") == 0);
		CHECK_EQ(ops->failures, 0);
		CHECK_EQ(seen->requests, 2 * count);
		rig_reset();
	}
}

TEST(a_node_with_another_version_is_treated_as_a_kernel)
{
	struct node *node = lazy_node(1, NULL);
	struct raw raw = raw_beside(node, 1);

	raw.incarnation = (UL_TCP_MARK - 1) << UL_TCP_MARK_SHIFT | 1;
	/* The first frame that the raw peer reads must be the REPLY, not a PORTALS frame. */
	raw_ping(&raw, raw_dial(&raw, UL_TCP_CONTROL));
}
