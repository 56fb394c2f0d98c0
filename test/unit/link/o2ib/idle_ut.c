/* SPDX-License-Identifier: BSD-3-Clause */
/* Idle connections close, and no application notices. */
#include "kernel.h"
#include "link/o2ib/conn.h"

#define IDLE "idle_timeout=1"

static void
begin_connected(const char *a_settings, const char *b_settings)
{
	begin_pair(1, a_settings, b_settings);
	CHECK_EQ(outcome(PING(a, b)), 0);
}

static void
check_closed_quietly(void)
{
	AWAIT(counter(a, "conns") + counter(b, "conns") == 0, 3000);
	CHECK(counter(a, "idle_closes") != 0 &&
	      counter(a, "idle_closes") == counter(b, "idle_closes"));
	CHECK_EQ(counter(a, "conn_failures") + counter(b, "conn_failures") + world->warnings, 0);
}

static void
check_stays(struct sim_node *node)
{
	sim_run_for(world, 10000);
	CHECK(counter(node, "conns") == 1 && counter(node, "idle_closes") == 0);
}

TEST(an_idle_connection_closes_after_a_minute_and_returns_its_memory)
{
	size_t bytes;

	begin_pair(1, "", "");
	bytes = b->bytes;
	CHECK_EQ(outcome(PING(a, b)), 0);
	sim_run_for(world, 59000);
	CHECK_COUNTER(a, "conns", 1);
	sim_run_for(world, 15000);
	check_closed_quietly();
	AWAIT(b->bytes == bytes, 100);
	CHECK_EQ(outcome(PING(b, a)), 0);
	rig_end();
}

TEST(traffic_in_either_direction_keeps_a_connection)
{
	begin_connected(IDLE, IDLE);
	for (unsigned i = 0; i < 20; i++) {
		sim_run_for(world, 700);
		CHECK_EQ(outcome(i < 10 ? PUT(a, b, .length = 8) : PUT(b, a, .length = 8)), 0);
	}
	CHECK_COUNTER(a, "idle_closes", 0);
	rig_end();
}

static void
ignore_peer(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status, void *arg)
{
	(void)peer, (void)state, (void)status, (void)arg;
}

TEST(a_connection_stays_if_either_end_needs_it)
{
	static const char *const others[] = {"192.0.2.9@o2ib", NULL};
	const struct sim_node_config needy[] = {
		{.dial_only = true}, {.peer_fn = ignore_peer}, {.allow = others}};

	begin_connected(IDLE, "idle_timeout=0");
	check_stays(a);
	rig_end();
	for (size_t i = 0; i < UL_COUNT(needy); i++) {
		rig_begin_sim(1);
		a = add_node_with(IDLE, needy[i]);
		b = add_node(IDLE);
		CHECK_EQ(outcome(PING(a, b)), 0);
		check_stays(b);
		CHECK_EQ(outcome(PING(b, a)), 0);
		rig_end();
	}
}

TEST(a_kernels_connection_stays)
{
	rig_begin_sim(1);
	a = add_node(IDLE);
	kernel_dial(add_kernel(), a, 8);
	check_stays(a);
	rig_end();
}

TEST(a_connection_stays_while_something_is_awaited_on_it)
{
	for (unsigned kind = 0; kind < 3; kind++) {
		struct op *op;

		begin_connected(IDLE, IDLE);
		op = kind == 0   ? UNANSWERED(a, b)
		     : kind == 1 ? OP_START(ulnet_watch, a, b, .core = 0)
				 : PUT(a, b, .portal = LAZY_PORTAL, .length = BULK);
		check_stays(a);
		cancel(op);
		CHECK_EQ(outcome(op), -ECANCELED);
		check_closed_quietly();
		rig_end();
	}
}

/* Run until a has asked to close, and then for @steps more. */
static void
run_into_close(unsigned steps)
{
	const struct o2ib_conn *conn = sim_qp_at(a->hca, b->hca, 0)->user;

	AWAIT(conn->may_end_idle, 2000);
	while (steps-- != 0)
		sim_step(world, world->now + 1000);
}

TEST(operations_that_begin_at_any_step_of_the_close_succeed)
{
	for (unsigned steps = 0; steps < 60; steps++) {
		begin_pair(steps, IDLE " max_conns_per_peer=3", "max_conns_per_peer=3");
		CHECK_EQ(outcome(PING(a, b)), 0);
		run_into_close(steps / 2);
		flood_both_ways(a, b, 8, (struct op_args){.length = BULK});
		check_closed_quietly();
		rig_end();
	}
}

TEST(a_close_waits_for_a_thread_that_is_away_and_for_a_buffer)
{
	struct op *put, *sink;

	begin_connected(IDLE, "");
	run_into_close(0);
	a->execs[0].frozen = true;
	sim_run_for(world, 5000);
	put = PUT(a, b, .portal = LAZY_PORTAL, .length = 8, .flags = ULNET_PUT_ACK);
	a->execs[0].frozen = false;
	sim_run_for(world, 5000);
	sink = EXPOSE(b, .portal = LAZY_PORTAL, .length = 8, ONCE);
	CHECK(outcome(put) == 0 && received(sink, put->original, 8));
	check_closed_quietly();
	rig_end();
}

TEST(a_peer_that_was_added_counts_as_up_without_its_idle_connection)
{
	begin_connected(IDLE, IDLE);
	CHECK_EQ(ulnet_peer_add(a->net, &b->nid), 0);
	check_closed_quietly();
	CHECK_EQ(peer_info(a, b).state, ULNET_PEER_UP);
	sim_node_stop(b);
	CHECK_EQ(outcome(PING(a, b)), -ECONNREFUSED);
	CHECK_EQ(peer_info(a, b).state, ULNET_PEER_DOWN);
	rig_end();
}
