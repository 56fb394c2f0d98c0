/* SPDX-License-Identifier: BSD-3-Clause */
/* Keepalives, silent peers, and a stall in each queue where an operation can wait. */
#include "kernel.h"

static struct sim_node *node;
static struct kconn *conn;

static const struct sim_node *
begin_with_kernel(const char *settings)
{
	rig_begin_sim(1);
	node = add_node(settings);
	conn = kernel_dial(add_kernel(), node, 8);
	return conn->kernel->node;
}

TEST(a_kernel_hears_a_noop_within_keepalive_and_need_not_answer)
{
	begin_with_kernel("");
	for (unsigned i = 1; i <= 5; i++) {
		uint64_t since = world->now;

		AWAIT(kconn_wait(conn, 0) || conn->noops == i, 100000);
		CHECK(ms_since(since) >= 75000);
	}
	CHECK(!kconn_is_closed(conn));
	CHECK_COUNTER(node, "keepalives", 5);
	rig_end();
}

TEST(traffic_or_a_keepalive_of_0_means_no_noop)
{
	const struct sim_node *peer = begin_with_kernel("keepalive=2");

	for (int i = 0; i < 20; i++) {
		PUT(node, peer, .length = 1);
		kconn_next(conn, IMMEDIATE);
		kconn_wait(conn, 900);
	}
	CHECK_EQ(conn->noops, 0);
	rig_end();

	begin_with_kernel("keepalive=0");
	kconn_wait(conn, 400000);
	CHECK(conn->noops == 0 && !kconn_is_closed(conn));
	rig_end();
}

static const char *const unequal_settings[][2] = {
	{"timeout=0.1", "timeout=86400 keepalive=0 peer_timeout=0"},
	{"timeout=2 keepalive=0", "timeout=0.1 keepalive=0 cksum=1"},
	{"timeout=1 keepalive=86400 peer_timeout=0.01", "keepalive=0.5"},
	{"timeout=4", "timeout=4"},
};

TEST(an_idle_ulnet_peer_is_never_declared_dead)
{
	for (size_t i = 0; i < 2 * UL_COUNT(unequal_settings); i++) {
		begin_pair(i, unequal_settings[i / 2][i % 2], unequal_settings[i / 2][1 - i % 2]);
		CHECK_EQ(outcome(PING(a, b)), 0);
		UNANSWERED(a, b);
		sim_run_for(world, 40000);
		CHECK(counter(a, "conns") == 1 && counter(b, "conns") == 1);
		CHECK_EQ(world->warnings, 0);
		check_at_rest(a, b);
		rig_end();
	}
}

TEST(a_silent_ulnet_peer_is_dead_after_twice_the_timeout)
{
	static const uint32_t timeouts_ms[] = {100, 2000, 1000, 4000};

	for (size_t i = 0; i < 2 * UL_COUNT(unequal_settings); i++) {
		uint32_t limit = 2 * timeouts_ms[i / 2];
		struct sim_node *watcher, *silent;
		struct op *get;

		rig_begin_sim(i);
		watcher = add_node(unequal_settings[i / 2][0]);
		silent = add_node(unequal_settings[i / 2][1]);
		CHECK_EQ(outcome(i % 2 ? PING(watcher, silent) : PING(silent, watcher)), 0);
		sim_run_idle(world);
		sim_node_freeze(silent, true);
		get = GET(watcher, silent, .length = 8);
		CHECK_EQ(outcome(get), -ETIMEDOUT);
		CHECK_BETWEEN(get->took_ms, limit - 2, limit + limit / 4);
		CHECK_LOGGED("silent");
		CHECK_COUNTER(watcher, "conn_timeouts", 1);
		rig_end();
	}
}

TEST(a_node_that_was_itself_stopped_does_not_blame_its_peer)
{
	begin_pair(1, "timeout=1", "timeout=1");
	CHECK_EQ(outcome(PING(a, b)), 0);
	sim_node_freeze(a, true);
	sim_node_freeze(b, true);
	sim_run_for(world, 60000);
	sim_node_freeze(a, false);
	sim_run_for(world, 500);
	sim_node_freeze(b, false);
	sim_run_for(world, 5000);
	CHECK(counter(a, "conns") == 1 && world->warnings == 0);
	rig_end();
}

TEST(peer_timeout_drops_a_kernel_that_owes_an_answer_and_is_silent)
{
	const struct sim_node *peer = begin_with_kernel("peer_timeout=4");
	struct op *get;

	kconn_wait(conn, 20000);
	get = GET(node, peer, .length = 8);
	kconn_next(conn, IMMEDIATE);
	for (int i = 0; i < 5; i++) {
		kconn_wait(conn, 3000);
		kconn_send(conn, make_noop(&conn->out));
	}
	CHECK_EQ(outcome(get), -ETIMEDOUT);
	CHECK_BETWEEN(get->took_ms, 15000 + 4000, 15000 + 6100);
	CHECK_LOGGED("peer_timeout");
	rig_end();

	/* The kernel still owes the answer after the operation's own deadline has passed. */
	peer = begin_with_kernel("peer_timeout=4");
	get = GET(node, peer, .length = 8, .timeout_ms = 2500);
	AWAIT(kconn_is_closed(conn), 6100);
	CHECK(get->ended && ms_since(get->began) >= 4000);
	rig_end();

	peer = begin_with_kernel("peer_timeout=0");
	get = GET(node, peer, .length = 8, .timeout_ms = 400000);
	AWAIT(kconn_wait(conn, 0) && get->ended, 401000);
	CHECK(get->took_ms >= 400000 && !kconn_is_closed(conn));
	rig_end();
}

/* A kernel uses its connections in turn, so it may stay silent on the request's connection. */
TEST(peer_timeout_spares_a_kernel_that_answered_on_another_connection)
{
	const struct sim_node *peer = begin_with_kernel("peer_timeout=4");
	struct op *get = GET(node, peer, .length = 8);
	struct kconn *other = kernel_dial(conn->kernel, node, 8);

	sim_run_for(world, 2500);
	kconn_reply(conn, other, 8);
	CHECK_EQ(outcome(get), 0);
	sim_run_for(world, 20000);
	CHECK(!kconn_is_closed(conn) && !kconn_is_closed(other));
	rig_end();
}

TEST(peer_timeout_spares_a_kernel_when_another_peer_misses_a_deadline)
{
	const struct sim_node *peer = begin_with_kernel("peer_timeout=4");
	struct op *get = GET(node, peer, .length = 8);
	struct kconn *other = kernel_dial(conn->kernel, node, 8);
	struct op *late =
		PUT(node, add_node(""), .length = 8, .flags = ULNET_PUT_ACK, .timeout_ms = 2600);

	sim_run_for(world, 2500);
	kconn_reply(conn, other, 8);
	CHECK(outcome(get) == 0 && outcome(late) == -ETIMEDOUT);
	sim_run_for(world, 20000);
	CHECK(!kconn_is_closed(conn) && !kconn_is_closed(other));
	rig_end();
}

/* @timed ends at its deadline of 300 ms. @untimed ends with its connection, after 4 s. */
static void
check_stall(const struct op *timed, const struct op *untimed)
{
	CHECK_EQ(outcome(timed), -ETIMEDOUT);
	CHECK(timed->took_ms >= 299 && !untimed->ended);
	CHECK_EQ(outcome(untimed), -ETIMEDOUT);
	CHECK_BETWEEN(untimed->took_ms, 3990, 5000);
	AWAIT(kconn_is_closed(conn), 100);
	CHECK_COUNTER(node, "conn_timeouts", 1);
	rig_end();
}

/* A small PUT that was never sent moves to the next connection. */
TEST(a_wait_for_credits_times_out)
{
	for (uint32_t length = 8; length <= BULK; length *= 8192) {
		const struct sim_node *peer = begin_with_kernel("timeout=4");
		struct op *timed, *untimed;

		conn->keeps_credits = true;
		for (int i = 0; i < 8; i++)
			CHECK_EQ(outcome(PUT(node, peer, .length = 8)), 0);
		timed = PUT(node, peer, .length = length, .timeout_ms = 300);
		untimed = PUT(node, peer, .length = length);
		if (length == BULK) {
			check_stall(timed, untimed);
			continue;
		}
		CHECK(outcome(timed) == -ETIMEDOUT && timed->took_ms < 350);
		AWAIT(kconn_is_closed(conn), 5000);
		CHECK(ms_since(untimed->began) >= 4000);
		kconn_next(kernel_accept(conn->kernel), IMMEDIATE);
		CHECK_EQ(outcome(untimed), 0);
		rig_end();
	}
}

TEST(a_wait_for_a_put_ack_or_a_reserved_credit_times_out)
{
	const struct sim_node *peer = begin_with_kernel("timeout=4");
	struct op *untimed = NULL,
		  *source = EXPOSE(node, .length = BULK, .flags = OPEN, .timeout_ms = 300);

	for (int i = 0; i < 8; i++) {
		untimed = i < 2 ? PUT(node, peer, .length = BULK)
				: GET(node, peer, .length = BULK, .flags = ULNET_GET_FILLS);
		kconn_next(conn, i < 2 ? PUT_REQ : GET_REQ);
	}
	/* With no reserved credit, a large PUT and a large REPLY wait; a small PUT passes. */
	kconn_send(conn, make_immediate(&conn->out, LNET(GET, .portal = 1, .length = BULK), NULL));
	PUT(node, peer, .length = BULK, .timeout_ms = 300);
	PUT(node, peer, .length = 8);
	kconn_next(conn, IMMEDIATE);
	CHECK(!kconn_wait(conn, 400) && source->ended && source->failed_requests == 1);
	check_stall(source, untimed);
}

TEST(a_wait_for_a_done_times_out)
{
	const struct sim_node *peer = begin_with_kernel("timeout=4");
	struct op *sink, *get = GET(node, peer, .length = BULK, .flags = ULNET_GET_FILLS);

	check_stall(GET(node, peer, .length = 8, .timeout_ms = 300), get);

	begin_with_kernel("timeout=4");
	sink = EXPOSE(node, .length = BULK, .flags = OPEN);
	kconn_send(conn,
		   make_put_req(&conn->out, LNET(PUT, .portal = 1, .payload_length = BULK), 1));
	AWAIT(sink->failed_requests == 1, 5000);
	CHECK(sink->latest.status == -ETIMEDOUT && ms_since(sink->began) >= 3990);
	rig_end();
}

TEST(a_wait_for_a_completion_times_out)
{
	for (uint32_t deadline = 0; deadline <= 300; deadline += 300) {
		const struct sim_node *peer = begin_with_kernel("timeout=4");
		struct op *put = PUT(node, peer, .length = BULK, .timeout_ms = deadline);
		struct packet request = kconn_next(conn, PUT_REQ);

		node->hca->hold_completions = true;
		kconn_send(conn, make_put_ack(&conn->out, request_cookie(&request), 1,
					      kernel_sink(conn->kernel, BULK, 1)));
		CHECK_EQ(outcome(put), -ETIMEDOUT);
		CHECK_BETWEEN(put->took_ms, deadline != 0 ? 300 : 3990, 5000);
		AWAIT(kconn_is_closed(conn), 10);
		rig_end();
	}
}

TEST(a_wait_for_the_send_queue_or_message_buffers_times_out)
{
	for (uint32_t length = 8; length <= 2048; length *= 256) {
		struct op *puts[100];

		begin_pair(length, "timeout=4 ntx=128 pool_growth=1 peer_credits=64", "");
		CHECK_EQ(outcome(PING(a, b)), 0);
		a->hca->hold_completions = true;
		for (int round = 0; round < 4; round++) {
			for (size_t i = 0; i < UL_COUNT(puts); i++)
				puts[i] = PUT(a, b, .length = length, .timeout_ms = 300);
			for (size_t i = 0; i < UL_COUNT(puts); i++)
				outcome(puts[i]);
		}
		CHECK_EQ(puts[0]->status, -ETIMEDOUT);
		AWAIT(counter(a, "conn_timeouts") == 1, 5000);
		a->hca->hold_completions = false;
		AWAIT(counter(b, "conns") == 0, 100);
		flood_both_ways(a, b, 100, (struct op_args){.length = 2048});
		rig_end();
	}
}

/* A slow registration is a local fault, so the connection stays open. */
TEST(a_wait_for_a_key_times_out_and_keeps_the_connection)
{
	for (unsigned run = 0; run < 8; run++) {
		bool at_target = run & 1, timed = run & 4;
		struct op_args args = {.length = BULK, .unregistered = !at_target};
		struct op *op;

		begin_pair(run, at_target ? "" : "timeout=4", at_target ? "timeout=4" : "");
		EXPOSE(b, .length = BULK, .flags = OPEN, .unregistered = at_target,
		       .timeout_ms = at_target && timed ? 300 : 0);
		(at_target ? b : a)->execs[SIM_SLOW].frozen = true;
		args.timeout_ms = !at_target && timed ? 300 : 0;
		op = op_start(run & 2 ? ulnet_get : ulnet_put, a->cores, b->nid, args);
		CHECK_EQ(outcome(op), at_target ? -EREMOTEIO : -ETIMEDOUT);
		CHECK_BETWEEN(op->took_ms, timed ? 290 : 3990, timed ? 400 : 5000);
		(at_target ? b : a)->execs[SIM_SLOW].frozen = false;
		check_at_rest(a, b);
		CHECK_COUNTER(a, "conn_failures", 0);
		rig_end();
	}
}
