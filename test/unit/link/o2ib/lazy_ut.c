/* SPDX-License-Identifier: BSD-3-Clause */
/* Lazy portals that are flooded beyond their buffers. */
#include "flood.h"
#include "kernel.h"

#define COUNT 400

/* Offer buffers a few at a time, and check that each PUT lands whole and once. */
static void
take_slowly(struct sim_node *node, struct loan **puts, uint32_t length)
{
	bool seen[COUNT] = {false};

	for (unsigned done = 0; done < COUNT; done += 10) {
		struct loan *sinks[10];

		for (size_t i = 0; i < UL_COUNT(sinks); i++)
			sinks[i] =
				EXPOSE(node, .portal = LAZY_PORTAL, .length = length,
				       .threshold = 1, .core = sim_below(world, node->config.cores),
				       .flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK);
		for (size_t i = 0; i < UL_COUNT(sinks); i++) {
			uint64_t index;

			AWAIT(sinks[i]->ended, 100);
			index = sinks[i]->latest.header_data;
			CHECK(sinks[i]->failures == 0 && index < COUNT && !seen[index]);
			CHECK(received(sinks[i], puts[index]->original, puts[index]->terms.length));
			seen[index] = true;
		}
	}
}

/* Every @large_every'th PUT is a rendezvous. */
static void
flood_from_ulnet(const char *settings, unsigned cores, unsigned large_every)
{
	struct loan *puts[COUNT];
	struct sim_node *a, *b;
	uint64_t began;
	size_t bytes;

	rig_begin(cores + large_every);
	a = add_node(settings);
	b = add_node_with(settings, (struct sim_node_config){.cores = cores});
	CHECK_EQ(outcome(PING(a, b)), 0);
	bytes = b->bytes;
	for (unsigned i = 0; i < COUNT; i++)
		puts[i] = PUT(a, b, .portal = LAZY_PORTAL, .header_data = i,
			      .length = (i + 1) % large_every == 0 ? 5000 : 300,
			      .flags = i % 3 == 0 ? ULNET_PUT_ACK : 0);
	sim_run_for(world, 100);
	CHECK(sim_counter(b, "pauses") > 0 && sim_counter(b, "parked") < COUNT);
	CHECK_EQ(b->bytes, bytes);

	began = world->now;
	flood_both_ways(a, b, 40, (struct terms){.length = BULK, .timeout_ms = 500});
	CHECK(ms_since(began) < 100);

	take_slowly(b, puts, 5000);
	for (unsigned i = 0; i < COUNT; i++)
		CHECK_EQ(outcome(puts[i]), 0);
	CHECK_COUNTER(b, "drop_count", 0);
	CHECK_EQ(world->warnings, 0);
	check_at_rest(a, b);
	rig_end();
}

static void
small_puts_from_ulnet_block_nothing_and_none_is_lost(void)
{
	flood_from_ulnet("peer_credits=4 lazy_limit=8", 1, COUNT + 1);
	flood_from_ulnet("lazy_limit=64", 2, COUNT + 1);
}

static void
large_puts_from_ulnet_block_nothing_and_none_is_lost(void)
{
	flood_from_ulnet("peer_credits=4 lazy_limit=8", 1, 1);
	flood_from_ulnet("", 2, 1);
}

static void
mixed_puts_from_ulnet_block_nothing_and_none_is_lost(void)
{
	flood_from_ulnet("peer_credits=8 lazy_limit=1 cksum=1", 2, 3);
	flood_from_ulnet("peer_credits=8 peer_credits_hiw=7", 1, 2);
}

/* Parked rendezvous must not use up what the sender's other transfers share. */
static void
parked_puts_leave_the_nets_credits_to_other_transfers(void)
{
	struct sim_node *a, *b;

	rig_begin(1);
	a = add_node("credits=16");
	b = add_node("");
	for (int i = 0; i < 100; i++)
		PUT(a, b, .portal = LAZY_PORTAL, .length = 5000);
	sim_run_for(world, 100);
	flood_both_ways(a, b, 40, (struct terms){.length = BULK, .timeout_ms = 500});
	rig_end();
}

/* Start @count small PUTs to @portal, let them run, and return how many wait at @to in all. */
static uint64_t
pile_up(struct sim_node *from, struct sim_node *to, uint32_t portal, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		PUT(from, to, .portal = portal, .length = 8);
	sim_run_for(world, 20);
	return sim_counter(to, "parked");
}

/* Then everything that waited, here or there, must still arrive. */
static void
check_passage_and_drain(struct sim_node *a, struct sim_node *b, uint32_t portals, unsigned each)
{
	struct loan *sinks[ULNET_PORTALS];

	flood_both_ways(a, b, 40, (struct terms){.length = BULK, .timeout_ms = 500});
	for (uint32_t i = 0; i < portals; i++)
		sinks[i] = EXPOSE(b, .portal = LAZY_PORTAL + i, .length = 8, .flags = OPEN);
	for (uint32_t i = 0; i < portals; i++)
		AWAIT(sinks[i]->events == each, 500);
	CHECK_COUNTER(b, "drop_count", 0);
	check_at_rest(a, b);
	rig_end();
}

/* They have not parked yet, so nothing has told the peer to pause. */
static void
puts_that_pile_up_at_a_slow_core_block_nothing(void)
{
	struct sim_node *a, *b;

	rig_begin(1);
	a = add_node("peer_credits=8");
	b = add_node_with("lazy_limit=8", (struct sim_node_config){.cores = 2});
	EXPOSE(b, .portal = LAZY_PORTAL, .bits = 1, .length = 8, .flags = OPEN, .core = 1);
	b->execs[1].frozen = true;
	CHECK_EQ(pile_up(a, b, LAZY_PORTAL, COUNT), 0);
	b->execs[1].frozen = false;
	sim_run_for(world, 20);
	CHECK(sim_counter(b, "parked") >= 8);
	check_passage_and_drain(a, b, 1, COUNT);
}

/* Each takes a queue's worth before its pause arrives. */
static void
many_flooded_portals_block_nothing(void)
{
	struct sim_node *a, *b;

	rig_begin(1);
	a = add_node("");
	b = add_node("");
	for (uint32_t i = 0; i < 10; i++)
		CHECK_EQ(ulnet_portal_set_lazy(b->engine, LAZY_PORTAL + i, true), 0);
	for (uint32_t i = 0; i < 10; i++)
		CHECK(pile_up(a, b, LAZY_PORTAL + i, 200) >= 200);
	check_passage_and_drain(a, b, 10, 200);
}

/* No PUT waits there, so no match can end its pause. */
static void
a_portal_paused_for_another_ones_flood_is_tried_again_soon(void)
{
	struct sim_node *a, *b;
	struct loan *put, *sink;

	rig_begin(1);
	a = add_node("");
	b = add_node("");
	CHECK_EQ(ulnet_portal_set_lazy(b->engine, LAZY_PORTAL + 1, true), 0);
	for (int i = 0; i < 10; i++)
		PUT(a, b, .portal = LAZY_PORTAL, .length = 5000);
	sim_run_for(world, 20);
	put = PUT(a, b, .portal = LAZY_PORTAL + 1, .length = 5000);
	sim_run_for(world, 1000);
	CHECK(!put->ended && sim_counter(b, "parked") == 4);
	sink = EXPOSE(b, .portal = LAZY_PORTAL + 1, .length = 5000, .flags = OPEN);
	AWAIT(sink->events == 1, 150);
	CHECK(outcome(put) == 0 && received(sink, put->original, 5000));
	rig_end();
}

static void
check_passage(struct sim_node *node, struct link *link)
{
	struct loan *sink = EXPOSE(node, .length = BULK, .flags = OPEN);

	/* One way only, so that nothing but NOOPs brings the credits back. */
	for (int i = 0; i < 20; i++)
		link_put_bulk(link,
			      LNET(PUT, .handle = NO_ACK, .payload_length = BULK, .portal = 1));
	AWAIT(sink->events == 20, 10);
	for (uint32_t length = 100; length <= BULK; length *= 100) {
		struct loan *get = GET(node, link->kernel->node, .length = length);

		link_reply(link, link, length);
		CHECK(outcome(get) == 0 && received(get, some_bytes(), length));
	}
}

static void
a_kernels_puts_within_the_limit_block_nothing(void)
{
	struct lnet put =
		LNET(PUT, .handle = NO_ACK, .portal = LAZY_PORTAL, .payload_length = 5000);
	struct sim_node *node;
	struct link *link;
	struct loan *sink;

	rig_begin(1);
	node = add_node("lazy_limit=20");
	link = kernel_dial(add_kernel(), node, 8);
	for (uint64_t cookie = 0; cookie < 4; cookie++)
		link_send(link, make_put_req(&link->out, put, cookie));
	put.payload_length = 100;
	for (put.header_data = 0; put.header_data < 16; put.header_data++)
		link_send(link,
			  make_immediate(&link->out, put, some_bytes() + 100 * put.header_data));
	check_passage(node, link);
	CHECK_COUNTER(node, "parked", 20);

	/* Those that waited arrive in their order. */
	sink = EXPOSE(node, .portal = LAZY_PORTAL, .length = 4 * 5000 + 1600,
		      .flags = ULNET_EXPOSE_PUT);
	for (uint64_t cookie = 0; cookie < 4; cookie++) {
		struct packet offer = link_next(link, PUT_ACK);

		CHECK_EQ(field(&offer, 48, 8), cookie);
		link_send(link, make_status(&link->out, PUT_DONE, field(&offer, 56, 8), 5000));
	}
	AWAIT(sink->events == 20, 10);
	CHECK(memcmp(contents(sink) + 4 * 5000, some_bytes(), 1600) == 0);
	rig_end();
}

static void
a_put_waits_no_longer_than_lazy_timeout(void)
{
	for (unsigned form = 0; form < FORMS; form++) {
		struct sim_node *a, *b;
		struct loan *put;

		rig_begin(form);
		a = add_node(forms[form]);
		b = add_node("lazy_timeout=3");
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

static void
a_put_cancelled_while_it_waits_keeps_the_connection(void)
{
	struct sim_node *a, *b;
	struct loan *put, *sink;

	rig_begin(1);
	a = add_node("timeout=1");
	b = add_node("");
	put = PUT(a, b, .portal = LAZY_PORTAL, .length = BULK);
	sim_run_for(world, 5000);
	cancel(put);
	AWAIT(put->ended, 10);
	CHECK_EQ(put->status, -ECANCELED);
	sink = EXPOSE(b, .portal = LAZY_PORTAL, .length = BULK, .flags = OPEN);
	sim_run_for(world, 10);
	CHECK(sink->events == sink->failures && received(sink, NULL, 0));
	CHECK_COUNTER(a, "conn_failures", 0);
	check_at_rest(a, b);
	rig_end();
}

static void
a_small_put_outlasts_its_connection_and_a_large_one_does_not(void)
{
	struct sim_node *a, *b;
	struct loan *small, *large, *sink;

	rig_begin(1);
	a = add_node("");
	b = add_node("");
	small = PUT(a, b, .portal = LAZY_PORTAL, .length = 100);
	large = PUT(a, b, .portal = LAZY_PORTAL, .length = BULK);
	sim_run_idle(world);
	sim_node_stop(a);
	CHECK(small->status == 0 && large->status != 0);
	sink = EXPOSE(b, .portal = LAZY_PORTAL, .length = BULK, .flags = OPEN);
	sim_run_for(world, 100);
	CHECK(sink->events == 1 && received(sink, small->original, 100));
	CHECK_COUNTER(b, "conn_bytes", 0);
	rig_end();
}

static const struct test_case cases[] = {
	TEST_CASE(small_puts_from_ulnet_block_nothing_and_none_is_lost),
	TEST_CASE(large_puts_from_ulnet_block_nothing_and_none_is_lost),
	TEST_CASE(mixed_puts_from_ulnet_block_nothing_and_none_is_lost),
	TEST_CASE(parked_puts_leave_the_nets_credits_to_other_transfers),
	TEST_CASE(puts_that_pile_up_at_a_slow_core_block_nothing),
	TEST_CASE(many_flooded_portals_block_nothing),
	TEST_CASE(a_portal_paused_for_another_ones_flood_is_tried_again_soon),
	TEST_CASE(a_kernels_puts_within_the_limit_block_nothing),
	TEST_CASE(a_put_waits_no_longer_than_lazy_timeout),
	TEST_CASE(a_put_cancelled_while_it_waits_keeps_the_connection),
	TEST_CASE(a_small_put_outlasts_its_connection_and_a_large_one_does_not),
};

GROUP(lazy, cases);
