/* SPDX-License-Identifier: BSD-3-Clause */
/* Dialling: rejects, bad answers, races and back-off. */
#include "kernel.h"

enum {
	RACE = 1,
	RESOURCES,
	FATAL,
	VERSION,
	STALE,
	FRAGS,
	DEPTH
};

static struct sim_node *node;
static struct kernel *kernel;

static struct op *
begin_dial(const char *settings)
{
	rig_begin_sim(1);
	node = add_node(settings);
	kernel = add_kernel();
	return PUT(node, kernel->node, .length = 8);
}

static void
reject_next(uint8_t reason, uint16_t depth, uint16_t frags)
{
	struct incoming incoming = kernel_listen(kernel, 1500);

	incoming_reject(&incoming, make_reject(&incoming.back, reason, depth, frags));
}

TEST(a_reject_that_can_be_met_is_retried_with_what_it_says)
{
	/* A reject's reason, depth and max_frags; then the next CONNREQ's depth and max_frags. */
	static const uint16_t rows[][5] = {
		{RACE, 8, 257, 16, 256}, {VERSION, 8, 257, 16, 256}, {STALE, 8, 257, 16, 256},
		{FRAGS, 8, 32, 16, 32},  {FRAGS, 8, 257, 16, 257},   {DEPTH, 8, 257, 8, 256},
	};

	for (size_t i = 0; i < 2 * UL_COUNT(rows); i++) {
		const uint16_t *row = rows[i / 2];
		struct op *put = begin_dial("peer_credits=16");
		struct incoming incoming;

		kernel->big_endian = i % 2;
		reject_next((uint8_t)row[0], row[1], row[2]);
		incoming = kernel_listen(kernel, 200);
		CHECK(incoming.qp != NULL && !put->ended);
		CHECK_EQ(field(&incoming.request, 40, 8), kernel->incarnation);
		CHECK_EQ(field(&incoming.request, 48, 2), row[3]);
		CHECK_EQ(field(&incoming.request, 50, 2), row[4]);
		kconn_next(incoming_answer(&incoming, make_connparams(&incoming.back, CONNACK,
								      row[3], row[4])),
			   IMMEDIATE);
		CHECK_EQ(outcome(put) + (int)world->warnings, 0);
		CHECK_COUNTER(node, "rejects_received", 1);
		rig_end();
	}
}

static void
check_given_up(const struct op *put, int status)
{
	AWAIT(put->ended, 10);
	CHECK_EQ(put->status, status);
	CHECK_EQ(world->warnings, 1);
	CHECK_LOGGED("192.0.2.2@o2ib");
	CHECK_COUNTER(node, "dial_failures", 1);
	CHECK(kernel_listen(kernel, 3000).qp == NULL);
	CHECK_EQ(node->hca->stats.qps, 0);
	rig_end();
}

TEST(any_other_reject_fails_what_waits)
{
	static const uint16_t rows[][3] = {
		{RESOURCES, 8, 257}, {FATAL, 0, 0},   {FRAGS, 8, 258},  {FRAGS, 8, 256},
		{FRAGS, 8, 0},       {DEPTH, 8, 257}, {DEPTH, 32, 257}, {DEPTH, 0, 257},
		{8, 8, 257},         {9, 8, 257},     {0, 8, 257},      {200, 8, 257},
	};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		struct op *put = begin_dial("");

		reject_next((uint8_t)rows[i][0], rows[i][1], rows[i][2]);
		check_given_up(put, -ECONNREFUSED);
	}
	for (int i = 0; i < 3; i++) {
		struct op *put = begin_dial("");
		struct incoming incoming = kernel_listen(kernel, 10);
		struct packet reject = make_reject(&incoming.back, VERSION, 8, 257);

		if (i == 0)
			set_field(&reject, 4, 2, 0x11);
		else if (i == 1)
			reject.bytes[0] ^= 1;
		else
			reject.length = 0;
		incoming_reject(&incoming, reject);
		check_given_up(put, -ECONNREFUSED);
	}
}

TEST(a_wrong_connack_is_refused)
{
	/* The field to spoil: offset, width and value. */
	static const uint32_t rows[][3] = {
		{0, 4, 1},  {4, 2, 0x11}, {6, 1, CONNREQ}, {8, 4, 55}, {8, 4, 197}, {16, 1, 9},
		{24, 8, 0}, {32, 1, 9},   {40, 8, 0},      {40, 8, 9}, {48, 2, 0},  {48, 2, 9},
		{50, 2, 0}, {50, 2, 257}, {52, 4, 4097},   {12, 4, 1},
	};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		struct op *put = begin_dial(rows[i][0] == 12 ? "cksum=1" : "");
		struct incoming incoming = kernel_listen(kernel, 10);
		struct packet ack = make_connparams(&incoming.back, CONNACK, 8, 256);

		set_field(&ack, rows[i][0], rows[i][1], rows[i][2]);
		incoming_answer(&incoming, ack);
		CHECK_COUNTER(node, "protocol_errors", 1);
		check_given_up(put, -EPROTO);
	}
}

static struct packet
with_extension(const struct incoming *incoming, uint16_t version, uint16_t features, uint16_t depth)
{
	struct packet ack = make_connparams(&incoming->back, CONNACK, 8, 256);

	append(&ack, 4, 0x746c7575);
	append(&ack, 2, version);
	append(&ack, 2, features);
	append(&ack, 4, depth);
	append(&ack, 4, 50000);
	append(&ack, 4, 4096);
	return ack;
}

TEST(a_connack_extension_may_be_newer_but_grant_only_what_was_asked)
{
	static const uint16_t wrong[][2] = {{0x53, 8}, {0x43, 129}, {0x43, 0}};
	struct packet ack;
	struct incoming incoming;

	begin_dial("");
	incoming = kernel_listen(kernel, 10);
	ack = with_extension(&incoming, 3, 0x41, 100);
	append(&ack, 8, UINT64_MAX);
	CHECK(incoming_answer(&incoming, ack) != NULL);
	CHECK(peer_info(node, kernel->node).is_ulnet);
	CHECK_EQ(peer_info(node, kernel->node).queue_depth, 100);
	rig_end();
	for (size_t i = 0; i < UL_COUNT(wrong); i++) {
		struct op *put = begin_dial("");

		incoming = kernel_listen(kernel, 10);
		incoming_answer(&incoming, with_extension(&incoming, 2, wrong[i][0], wrong[i][1]));
		check_given_up(put, -EPROTO);
	}
}

TEST(a_lost_race_ends_with_the_winners_connection)
{
	struct op *put = begin_dial("");

	reject_next(RACE, 8, 257);
	kconn_next(kernel_dial(kernel, node, 8), IMMEDIATE);
	CHECK_EQ(outcome(put), 0);
	CHECK(kernel_listen(kernel, 20000).qp == NULL);
	CHECK_COUNTER(node, "dial_failures", 0);
	rig_end();
}

/* A kernel accepts the dial after rejecting it twenty times as a race. */
TEST(a_dial_survives_twenty_lost_races)
{
	struct op *put = begin_dial("");

	for (int i = 0; i < 20; i++)
		reject_next(RACE, 8, 257);
	sim_run_for(world, 500);
	kconn_next(kernel_accept(kernel), IMMEDIATE);
	CHECK_EQ(outcome(put), 0);
	rig_end();
}

TEST(simultaneous_dials_keep_both_connections)
{
	for (unsigned seed = 0; seed < 12; seed++) {
		begin_pair(seed, forms[seed % FORMS], forms[seed % FORMS]);
		flood_both_ways(a, b, 8, (struct op_args){.length = NOT_EAGER});
		check_at_rest(a, b);
		CHECK(counter(a, "conns") == 2 && counter(b, "conns") == 2);
		CHECK_EQ(counter(a, "rejects_sent") + counter(b, "rejects_sent"), 0);
		rig_end();
	}
}

TEST(traffic_flows_while_one_of_two_dials_is_stuck)
{
	for (unsigned core = 0; core < 3; core++) {
		struct op *stuck;

		rig_begin_sim(core);
		a = add_node_with("", (struct sim_node_config){.cores = 3});
		b = add_node("");
		b->hca->ignore_dials = true;
		stuck = PING_WITH(a, b, .core = core);
		sim_run_idle(world);
		CHECK_EQ(outcome(PING(b, a)), 0);
		CHECK(outcome(stuck) == 0 && stuck->took_ms < 10);
		/* When the stuck dial times out, the accepted connection keeps working. */
		for (int i = 0; i < 40; i++) {
			sim_run_for(world, 500);
			CHECK_EQ(outcome(PING_WITH(a, b, .core = core)), 0);
		}
		CHECK_EQ(a->hca->stats.qps, 1);
		rig_end();
	}
}

TEST(endless_rejects_slow_down_and_take_no_memory)
{
	struct op *untimed = begin_dial(""), *timed;
	unsigned early = 0, late = 0;
	size_t bytes = 0;

	timed = PUT(node, kernel->node, .length = 8, .timeout_ms = 3000);
	while (!untimed->ended) {
		struct incoming incoming = kernel_listen(kernel, 10);

		CHECK(ms_since(untimed->began) < 13500);
		if (incoming.qp == NULL)
			continue;
		if (bytes == 0)
			bytes = node->bytes;
		CHECK_EQ(node->bytes, bytes);
		*(ms_since(untimed->began) < 500 ? &early : &late) += 1;
		incoming_reject(&incoming, make_reject(&incoming.back, STALE, 8, 257));
	}
	CHECK(early == 10 && late <= 13);
	CHECK(timed->ended && timed->status == -ETIMEDOUT);
	CHECK(untimed->ended && untimed->status == -ECONNREFUSED && untimed->took_ms < 13500);
	CHECK_EQ(outcome(PUT(node, kernel->node, .length = 8)), -EHOSTDOWN);
	rig_end();
}

TEST(an_unanswered_dial_ends_by_our_timer_or_a_stop)
{
	struct op *put = begin_dial("");
	uint64_t began;

	kernel->node->hca->ignore_dials = true;
	CHECK_EQ(outcome(put), -ETIMEDOUT);
	CHECK_BETWEEN(put->took_ms, 12500, 13500);
	CHECK_EQ(node->hca->stats.qps, 0);

	sim_run_for(world, 1100);
	put = PUT(node, kernel->node, .length = 8);
	sim_run_for(world, 100);
	CHECK_EQ(node->hca->stats.qps, 1);
	began = world->now;
	sim_node_stop(node);
	CHECK(put->status == -ESHUTDOWN && ms_since(began) < 1200);
	rig_end();
}

TEST(a_hundred_sends_share_the_fate_of_their_dial)
{
	for (int slow = 0; slow <= 1; slow++) {
		struct op *puts[100] = {begin_dial("")};
		struct kconn *conn;
		struct incoming incoming;

		for (size_t i = 1; i < UL_COUNT(puts); i++)
			puts[i] = PUT(node, kernel->node, .length = 8);
		incoming = kernel_listen(kernel, 10);
		sim_run_for(world, 10000);
		if (slow) {
			conn = incoming_answer(&incoming,
					       make_connparams(&incoming.back, CONNACK, 8, 256));
			for (size_t i = 0; i < UL_COUNT(puts); i++)
				CHECK(memcmp(kconn_next(conn, IMMEDIATE).bytes + 120,
					     puts[i]->original, 8) == 0);
		} else {
			incoming_reject(&incoming, make_reject(&incoming.back, RESOURCES, 8, 257));
		}
		for (size_t i = 0; i < UL_COUNT(puts); i++)
			CHECK_EQ(outcome(puts[i]), slow ? 0 : -ECONNREFUSED);
		CHECK_COUNTER(node, "errors", slow ? 0 : 100);
		CHECK_COUNTER(node, "dials", 1);
		rig_end();
	}
}

TEST(back_off_doubles_from_1_to_60_seconds_and_fails_fast)
{
	static const uint32_t waits[] = {1, 2, 4, 8, 16, 32, 60, 60};

	rig_begin_sim(1);
	a = add_node_with("max_reconnect=60", (struct sim_node_config){.cores = 2});
	b = add_node_with("", (struct sim_node_config){.stopped = true});
	for (size_t i = 0; i < UL_COUNT(waits); i++) {
		struct op *first = PING(a, b), *second = PING_WITH(a, b, .core = 1), *early;
		uint64_t dials;

		CHECK(outcome(first) == -ECONNREFUSED || outcome(second) == -ECONNREFUSED);
		CHECK(outcome(second) != 0);
		CHECK_BETWEEN(peer_info(a, b).retry_ms, waits[i] * 1000 - 10, waits[i] * 1000);
		dials = a->hca->stats.dials;
		sim_run_for(world, waits[i] * 1000 - 20);
		early = PING(a, b);
		CHECK(outcome(early) == -EHOSTDOWN && early->took_ms < 2);
		CHECK_EQ(a->hca->stats.dials, dials);
		sim_run_for(world, 30);
	}
	CHECK_EQ(outcome(PING(a, b)), -ECONNREFUSED);

	/* An accepted connection ends the back-off on every core, and resets it to 1 s. */
	restart_node(b);
	CHECK_EQ(outcome(PING(b, a)), 0);
	CHECK(outcome(PING(a, b)) == 0 && outcome(PING_WITH(a, b, .core = 1)) == 0);
	sim_node_stop(b);
	sim_run_for(world, 100);
	CHECK_EQ(outcome(PING(a, b)), -ECONNREFUSED);
	CHECK_BETWEEN(peer_info(a, b).retry_ms, 990, 1000);
	rig_end();
}

TEST(conns_per_peer_are_dialled_and_used_in_turn)
{
	struct kconn *conns[3];

	begin_dial("conns_per_peer=3");
	for (size_t i = 0; i < UL_COUNT(conns); i++)
		conns[i] = kernel_accept(kernel);
	kconn_next(conns[0], IMMEDIATE);
	for (int i = 0; i < 6; i++)
		PUT(node, kernel->node, .length = 8);
	for (size_t i = 0; i < 2 * UL_COUNT(conns); i++)
		kconn_next(conns[i / 2], IMMEDIATE);
	CHECK(kernel_listen(kernel, 3000).qp == NULL);
	CHECK_EQ(peer_info(node, kernel->node).connections, 3);

	sim_raw_close(kernel->raw, conns[0]->qp);
	sim_raw_close(kernel->raw, conns[1]->qp);
	sim_run_for(world, 100);
	for (int i = 0; i < 3; i++) {
		PUT(node, kernel->node, .length = 8);
		kconn_next(conns[2], IMMEDIATE);
	}
	rig_end();
}

TEST(a_failure_at_any_step_of_a_dial_is_survived)
{
	for (unsigned run = 0; run < 32; run++) {
		struct sim_node *faulty;
		struct sim_failure *failure;

		begin_pair(run, "", "");
		faulty = run & 1 ? a : b;
		failure = run & 2 ? &faulty->fail_alloc : &faulty->hca->fail_conn;
		EXPOSE(b, .length = 8, .flags = OPEN);
		*failure = (struct sim_failure){.skip = run / 4, .count = 1};
		outcome(GET(a, b, .length = 8, .timeout_ms = 2000));
		CHECK(run >= 12 || failure->failed == 1);
		*failure = (struct sim_failure){0};
		sim_run_for(world, 1100);
		CHECK_EQ(outcome(GET(a, b, .length = 8)), 0);
		check_at_rest(a, b);
		rig_end();
	}
}

TEST(more_dials_than_the_first_pool_holds_all_end)
{
	struct op *puts[150];

	rig_begin_sim(1);
	a = add_node("");
	for (size_t i = 0; i < UL_COUNT(puts); i++)
		add_node_with("", (struct sim_node_config){.stopped = true});
	for (size_t i = 0; i < UL_COUNT(puts); i++)
		puts[i] = PUT(a, world->nodes[i + 1], .length = 8, .timeout_ms = 500);
	for (size_t i = 0; i < UL_COUNT(puts); i++)
		CHECK_EQ(outcome(puts[i]), -ECONNREFUSED);
	rig_end();
}

TEST(where_the_dialler_must_send_first_an_unused_connection_opens_with_a_noop)
{
	static struct sim_caps caps;

	for (unsigned first = 0; first < 2; first++) {
		caps = sim_default_caps;
		caps.dev.dialler_first = first;
		rig_begin_sim(first);
		node = add_node_with("conns_per_peer=2", (struct sim_node_config){.caps = &caps});
		kernel = add_kernel();
		PUT(node, kernel->node, .length = 8);
		kconn_next(kernel_accept(kernel), IMMEDIATE);

		struct kconn *unused = kernel_accept(kernel);

		CHECK(!kconn_wait(unused, 10));
		CHECK_EQ(unused->noops, first);
		rig_end();
	}
}
