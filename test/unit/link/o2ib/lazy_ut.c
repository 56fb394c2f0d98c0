/* SPDX-License-Identifier: BSD-3-Clause */
/* Lazy portals that are flooded beyond their buffers. */
#include "kernel.h"

#define COUNT 400

/* Offer buffers a few at a time, and check that each PUT lands whole and once. */
static void
take_slowly(struct sim_node *node, struct op **puts, uint32_t length)
{
	bool seen[COUNT] = {false};

	for (unsigned done = 0; done < COUNT; done += 10) {
		struct op *sinks[10];

		for (size_t i = 0; i < UL_COUNT(sinks); i++)
			sinks[i] =
				EXPOSE(node, .portal = LAZY_PORTAL, .length = length,
				       .threshold = 1, .core = sim_below(world, node->config.cores),
				       .flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK);
		for (size_t i = 0; i < UL_COUNT(sinks); i++) {
			uint64_t index;

			AWAIT(sinks[i]->ended, 100);
			index = sinks[i]->latest.header_data;
			CHECK(sinks[i]->failed_requests == 0 && index < COUNT && !seen[index]);
			CHECK(received(sinks[i], puts[index]->original, puts[index]->args.length));
			seen[index] = true;
		}
	}
}

/* Flood a lazy portal. One PUT in every @large_every is a rendezvous. */
static void
flood_from_ulnet(const char *settings, unsigned cores, unsigned large_every)
{
	struct op *puts[COUNT];
	uint64_t began;
	size_t bytes;

	rig_begin_sim(cores + large_every);
	a = add_node(settings);
	b = add_node_with(settings, (struct sim_node_config){.cores = cores});
	CHECK_EQ(outcome(PING(a, b)), 0);
	bytes = b->bytes;
	for (unsigned i = 0; i < COUNT; i++)
		puts[i] = PUT(a, b, .portal = LAZY_PORTAL, .header_data = i,
			      .length = (i + 1) % large_every == 0 ? NOT_EAGER : 300,
			      .flags = i % 3 == 0 ? ULNET_PUT_ACK : 0);
	sim_run_for(world, 100);
	CHECK(counter(b, "pauses") > 0 && counter(b, "parked") < COUNT);
	CHECK_EQ(b->bytes, bytes);

	began = world->now;
	flood_both_ways(a, b, 40, (struct op_args){.length = BULK, .timeout_ms = 500});
	CHECK(ms_since(began) < 100);

	take_slowly(b, puts, NOT_EAGER);
	for (unsigned i = 0; i < COUNT; i++)
		CHECK_EQ(outcome(puts[i]), 0);
	CHECK_COUNTER(b, "drop_count", 0);
	CHECK_EQ(world->warnings, 0);
	check_at_rest(a, b);
	rig_end();
}

TEST(small_puts_from_ulnet_block_nothing_and_none_is_lost)
{
	flood_from_ulnet("peer_credits=4 lazy_limit=8", 1, COUNT + 1);
	flood_from_ulnet("lazy_limit=64", 2, COUNT + 1);
}

TEST(large_puts_from_ulnet_block_nothing_and_none_is_lost)
{
	flood_from_ulnet("peer_credits=4 lazy_limit=8", 1, 1);
	flood_from_ulnet("", 2, 1);
}

TEST(mixed_puts_from_ulnet_block_nothing_and_none_is_lost)
{
	flood_from_ulnet("peer_credits=8 lazy_limit=1 cksum=1", 2, 3);
	flood_from_ulnet("peer_credits=8 peer_credits_hiw=7", 1, 2);
}

/* Parked PUT_REQs hold credits of the sender's net, which its other transfers need. */
TEST(parked_puts_leave_the_nets_credits_to_other_transfers)
{
	begin_pair(1, "credits=16", "");
	for (int i = 0; i < 100; i++)
		PUT(a, b, .portal = LAZY_PORTAL, .length = NOT_EAGER);
	sim_run_for(world, 100);
	flood_both_ways(a, b, 40, (struct op_args){.length = BULK, .timeout_ms = 500});
	rig_end();
}

/* Start @count small PUTs to @portal, let them run, and return how many wait at @to in all. */
static uint64_t
pile_up(struct sim_node *from, struct sim_node *to, uint32_t portal, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		PUT(from, to, .portal = portal, .length = 8);
	sim_run_for(world, 20);
	return counter(to, "parked");
}

/* Check that other traffic passes, and then that every PUT to the lazy portals arrives. */
static void
check_other_traffic_and_drain(uint32_t portals, unsigned each)
{
	struct op *sinks[ULNET_PORTALS];

	flood_both_ways(a, b, 40, (struct op_args){.length = BULK, .timeout_ms = 500});
	for (uint32_t i = 0; i < portals; i++)
		sinks[i] = EXPOSE(b, .portal = LAZY_PORTAL + i, .length = 8, .flags = OPEN);
	for (uint32_t i = 0; i < portals; i++)
		AWAIT(sinks[i]->requests == each, 500);
	CHECK_COUNTER(b, "drop_count", 0);
	check_at_rest(a, b);
	rig_end();
}

/* PUTs that wait for another core to match them are not parked, so no pause is sent. */
TEST(puts_that_pile_up_at_a_slow_core_block_nothing)
{
	rig_begin_sim(1);
	a = add_node("peer_credits=8");
	b = add_node_with("lazy_limit=8", (struct sim_node_config){.cores = 2});
	EXPOSE(b, .portal = LAZY_PORTAL, .match_bits = 1, .length = 8, .flags = OPEN, .core = 1);
	b->execs[1].frozen = true;
	CHECK_EQ(pile_up(a, b, LAZY_PORTAL, COUNT), 0);
	b->execs[1].frozen = false;
	sim_run_for(world, 20);
	CHECK(counter(b, "parked") >= 8);
	check_other_traffic_and_drain(1, COUNT);
}

/* Each portal receives a queue depth of PUTs before its pause reaches the sender. */
TEST(many_flooded_portals_block_nothing)
{
	begin_pair(1, "", "");
	for (uint32_t i = 0; i < 10; i++)
		CHECK_EQ(ulnet_portal_set_lazy(b->engine, LAZY_PORTAL + i, true), 0);
	for (uint32_t i = 0; i < 10; i++)
		CHECK(pile_up(a, b, LAZY_PORTAL + i, 200) >= 200);
	check_other_traffic_and_drain(10, 200);
}

/* The second portal is paused with no PUT parked on it, so only a timer can resume it. */
TEST(a_paused_portal_with_nothing_parked_is_resumed_soon)
{
	struct op *put, *sink;

	begin_pair(1, "", "");
	CHECK_EQ(ulnet_portal_set_lazy(b->engine, LAZY_PORTAL + 1, true), 0);
	for (int i = 0; i < 10; i++)
		PUT(a, b, .portal = LAZY_PORTAL, .length = NOT_EAGER);
	sim_run_for(world, 20);
	put = PUT(a, b, .portal = LAZY_PORTAL + 1, .length = NOT_EAGER);
	sim_run_for(world, 1000);
	CHECK(!put->ended && counter(b, "parked") == 4);
	sink = EXPOSE(b, .portal = LAZY_PORTAL + 1, .length = NOT_EAGER, .flags = OPEN);
	AWAIT(sink->requests == 1, 150);
	CHECK(outcome(put) == 0 && received(sink, put->original, NOT_EAGER));
	rig_end();
}

static void
check_other_traffic(struct sim_node *node, struct kconn *conn)
{
	struct op *sink = EXPOSE(node, .length = BULK, .flags = OPEN);

	/* One way only, so that nothing but NOOPs brings the credits back. */
	for (int i = 0; i < 20; i++)
		kconn_put_bulk(conn,
			       LNET(PUT, .handle = NO_ACK, .payload_length = BULK, .portal = 1));
	AWAIT(sink->requests == 20, 10);
	for (uint32_t length = 100; length <= BULK; length *= 100) {
		struct op *get = GET(node, conn->kernel->node, .length = length);

		kconn_reply(conn, conn, length);
		CHECK(outcome(get) == 0 && received(get, some_bytes(), length));
	}
}

TEST(a_kernels_puts_within_the_limit_block_nothing)
{
	struct lnet put =
		LNET(PUT, .handle = NO_ACK, .portal = LAZY_PORTAL, .payload_length = 5000);
	struct sim_node *node;
	struct kconn *conn;
	struct op *sink;

	rig_begin_sim(1);
	node = add_node("lazy_limit=20");
	conn = kernel_dial(add_kernel(), node, 8);
	for (uint64_t cookie = 0; cookie < 4; cookie++)
		kconn_send(conn, make_put_req(&conn->out, put, cookie));
	put.payload_length = 100;
	for (put.header_data = 0; put.header_data < 16; put.header_data++)
		kconn_send(conn,
			   make_immediate(&conn->out, put, some_bytes() + 100 * put.header_data));
	check_other_traffic(node, conn);
	CHECK_COUNTER(node, "parked", 20);

	/* The parked PUTs are delivered in the order in which they were sent. */
	sink = EXPOSE(node, .portal = LAZY_PORTAL, .length = 4 * 5000 + 1600,
		      .flags = ULNET_EXPOSE_PUT);
	for (uint64_t cookie = 0; cookie < 4; cookie++) {
		struct packet offer = kconn_next(conn, PUT_ACK);

		CHECK_EQ(field(&offer, 48, 8), cookie);
		kconn_send(conn, make_status(&conn->out, PUT_DONE, sink_cookie(&offer), 5000));
	}
	AWAIT(sink->requests == 20, 10);
	CHECK(memcmp(contents(sink) + 4 * 5000, some_bytes(), 1600) == 0);
	rig_end();
}

TEST(a_put_waits_no_longer_than_lazy_timeout)
{
	for (unsigned form = 0; form < FORMS; form++) {
		struct op *put;

		begin_pair(form, forms[form], "lazy_timeout=3");
		PUT(a, b, .portal = LAZY_PORTAL, .length = 100);
		put = PUT(a, b, .portal = LAZY_PORTAL, .length = BULK);
		CHECK_EQ(outcome(put), -ENOBUFS);
		CHECK_BETWEEN(put->took_ms, 3000, 3500);
		check_at_rest(a, b);
		CHECK_COUNTER(b, "lazy_expired", 2);
		CHECK_COUNTER(b, "parked", 0);
		rig_end();
	}
}

TEST(a_put_cancelled_while_it_waits_keeps_the_connection)
{
	struct op *put, *sink;

	begin_pair(1, "timeout=1", "");
	put = PUT(a, b, .portal = LAZY_PORTAL, .length = BULK);
	sim_run_for(world, 5000);
	cancel(put);
	AWAIT(put->ended, 10);
	CHECK_EQ(put->status, -ECANCELED);
	sink = EXPOSE(b, .portal = LAZY_PORTAL, .length = BULK, .flags = OPEN);
	sim_run_for(world, 10);
	CHECK(sink->requests == sink->failed_requests && received(sink, NULL, 0));
	CHECK_COUNTER(a, "conn_failures", 0);
	check_at_rest(a, b);
	rig_end();
}

TEST(a_small_put_outlasts_its_connection_and_a_large_one_does_not)
{
	struct op *small, *large, *sink;

	begin_pair(1, "", "");
	small = PUT(a, b, .portal = LAZY_PORTAL, .length = 100);
	large = PUT(a, b, .portal = LAZY_PORTAL, .length = BULK);
	sim_run_idle(world);
	sim_node_stop(a);
	CHECK(small->status == 0 && large->status != 0);
	sink = EXPOSE(b, .portal = LAZY_PORTAL, .length = BULK, .flags = OPEN);
	sim_run_for(world, 100);
	CHECK(sink->requests == 1 && received(sink, small->original, 100));
	CHECK_COUNTER(b, "conn_bytes", 0);
	rig_end();
}
