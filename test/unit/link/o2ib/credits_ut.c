/* SPDX-License-Identifier: BSD-3-Clause */
/* Credits, queue depths and the room in a device's queues. */
#include <stdio.h>

#include "kernel.h"

static const struct op_args modest = {.length = NOT_EAGER};

TEST(both_sides_flood_at_the_smallest_depth)
{
	for (unsigned form = 0; form < FORMS; form++) {
		char settings[64];

		rig_begin_sim(form);
		snprintf(settings, sizeof(settings), "peer_credits=4 ntx=64 %s", forms[form]);
		a = add_node(settings);
		b = add_node(settings);
		CHECK_EQ(outcome(PING(a, b)), 0);
		flood_both_ways(a, b, 600, modest);
		CHECK_EQ(peer_info(a, b).queue_depth, 4);
		CHECK(counter(a, "credit_waits") > 0 && ms_since(0) < 2000);
		check_at_rest(a, b);
		rig_end();
	}
}

/* The kernel's lowest depth is below the lowest that ulnet can be set to. */
TEST(a_kernel_at_depth_1_is_served)
{
	struct sim_node *node;
	struct kconn *conn;

	rig_begin_sim(1);
	node = add_node("");
	conn = kernel_dial(add_kernel(), node, 1);
	EXPOSE(node, .length = BULK, .flags = OPEN);
	for (int i = 0; i < 20; i++) {
		struct op *get = GET(node, conn->kernel->node, .length = BULK);

		kconn_reply(conn, conn, BULK);
		CHECK_EQ(outcome(get), 0);
		kconn_put_bulk(conn, LNET(PUT, .payload_length = BULK, .portal = 1));
		kconn_next(conn, IMMEDIATE);
	}
	CHECK(conn->noops <= 40 && conn->kernel->node->hca->stats.rnr == 0);
	rig_end();
}

TEST(the_high_water_mark_follows_the_agreed_depth)
{
	static const struct {
		const char *settings;
		unsigned noops;
	} rows[] = {
		{"peer_credits=32 peer_credits_hiw=16", 240 / 4},
		{"peer_credits=32 peer_credits_hiw=31", 240 / 7},
		{"peer_credits=32 peer_credits_hiw=1", 240 / 4},
	};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		struct sim_node *node, *sender;
		struct op *sink;
		struct kconn *conn;

		rig_begin_sim(i);
		node = add_node(rows[i].settings);
		sink = EXPOSE(node, .length = 8, .flags = OPEN);
		conn = kernel_dial(add_kernel(), node, 8);
		for (int n = 0; n < 240; n++) {
			kconn_send(conn,
				   make_immediate(&conn->out,
						  LNET(PUT, .handle = NO_ACK, .portal = 1), NULL));
			kconn_wait(conn, 1);
		}
		CHECK(sink->requests == 240 && conn->noops == rows[i].noops);

		sender = add_node("peer_credits=8");
		for (int n = 0; n < 240; n++)
			PUT(sender, node, .length = 8);
		AWAIT(sink->requests == 480, 20);
		check_at_rest(sender, node);
		rig_end();
	}
}

TEST(both_use_the_lower_depth_also_after_a_reconnect)
{
	static const struct {
		const char *dialler, *acceptor;
		uint32_t depth;
	} rows[] = {
		{"peer_credits=128", "peer_credits=8", 8},
		{"peer_credits=8", "peer_credits=128", 8},
		{"", "peer_credits=8", 8},
		{"peer_credits=8", "", 8},
		{"", "", 128},
		{"", "peer_credits=255", 128},
		{"peer_credits=255", "peer_credits=255", 255},
		{"", "extensions=0", 8},
		{"extensions=0", "", 8},
	};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		begin_pair(i, rows[i].dialler, rows[i].acceptor);
		for (int round = 0; round < 2; round++) {
			CHECK_EQ(outcome(PING(a, b)), 0);
			CHECK_EQ(peer_info(a, b).queue_depth, rows[i].depth);
			CHECK_EQ(peer_info(b, a).queue_depth, rows[i].depth);
			flood_both_ways(a, b, rows[i].depth + 8, modest);
			check_at_rest(a, b);
			CHECK_EQ(sim_cut(a->hca, b->hca), 1);
			sim_run_for(world, 100);
		}
		CHECK_COUNTER(a, "rejects_received", 0);
		rig_end();
	}
}

/* The simulated device fails the case if a queue exceeds max_wr or overflows. */
TEST(a_small_send_queue_lowers_the_depth_before_it_is_offered)
{
	static struct sim_caps caps;

	caps = sim_default_caps;
	caps.dev.max_wr = 20;
	caps.dev.max_sge = 1;
	for (unsigned form = 0; form < FORMS; form++) {
		struct sim_node *small, *roomy;
		struct kernel *kernel;
		struct packet request;
		struct kconn *conn;
		struct op *put;
		struct sink sink;

		rig_begin_sim(form);
		small = add_node_with(forms[form], (struct sim_node_config){.caps = &caps});
		roomy = add_node(forms[form]);
		flood_both_ways(small, roomy, 24, (struct op_args){.length = BULK, .pieces = 257});
		CHECK_EQ(peer_info(roomy, small).queue_depth, 5);
		check_at_rest(small, roomy);

		kernel = add_kernel();
		put = PUT(small, kernel->node, .length = MIB, .pieces = 257);
		conn = kernel_accept(kernel);
		CHECK_EQ(conn->depth, 5);
		request = kconn_next(conn, PUT_REQ);
		sink = kernel_sink(kernel, MIB, 256);
		kconn_send(conn, make_put_ack(&conn->out, request_cookie(&request), 1, sink));
		CHECK(outcome(put) == 0 && kernel_holds(sink, put->original, MIB));
		rig_end();
	}
}

TEST(connections_beyond_one_completion_queue_get_another)
{
	static struct sim_caps caps;
	struct sim_node *hub, *spoke;
	struct flood *flood;

	caps = sim_default_caps;
	caps.dev.max_cqe = 256;
	rig_begin_sim(1);
	hub = add_node_with("peer_credits=8", (struct sim_node_config){.caps = &caps});
	spoke = add_node("conns_per_peer=24");
	CHECK_EQ(outcome(PING(spoke, hub)), 0);
	AWAIT(counter(hub, "conns") == 24, 100);
	CHECK_EQ(hub->hca->stats.cqs, 8);

	/* Every connection is cut at once, so all their full send queues are flushed. */
	hub->hca->hold_sends = true;
	flood = flood_start(hub, spoke, 24 * 8, modest);
	sim_run_idle(world);
	CHECK_EQ(sim_cut(hub->hca, spoke->hca), 24);
	CHECK_EQ(flood_finish(flood), flood->count);
	hub->hca->hold_sends = false;
	AWAIT(hub->hca->stats.cqs == 0, 100);
	flood_both_ways(hub, spoke, 40, modest);
	rig_end();
}

TEST(an_overrun_fails_its_connections_and_they_recover)
{
	static struct sim_caps caps;
	struct sim_node *hub, *spokes[4];
	struct op *waiting[4];

	caps = sim_default_caps;
	caps.dev.max_cqe = 256;
	rig_begin_sim(1);
	hub = add_node_with("peer_credits=8", (struct sim_node_config){.caps = &caps});
	for (size_t i = 0; i < UL_COUNT(spokes); i++) {
		spokes[i] = add_node("");
		waiting[i] = UNANSWERED(hub, spokes[i]);
		sim_run_idle(world);
	}
	CHECK(hub->hca->stats.cqs == 2 && sim_overrun_cq(hub->hca, 0));
	sim_run_for(world, 100);
	for (size_t i = 0; i < 3; i++)
		CHECK(waiting[i]->ended && waiting[i]->status == -EIO);
	CHECK(!waiting[3]->ended);
	CHECK_LOGGED("overran");
	for (size_t i = 0; i < UL_COUNT(spokes); i++)
		flood_both_ways(hub, spokes[i], 8, modest);
	rig_end();
}

static unsigned
count_requests(struct kconn *conn, uint64_t *cookie)
{
	unsigned count = 0;

	for (; kconn_wait(conn, 5); count++) {
		struct packet request = kconn_next(conn, PUT_REQ);

		*cookie = request_cookie(&request);
	}
	return count;
}

TEST(the_nets_credits_limit_rendezvous_but_starve_no_peer)
{
	struct kconn *stalled, *other;
	struct sim_node *node;
	uint64_t cookie = 0;

	rig_begin_sim(1);
	node = add_node("credits=3");
	stalled = kernel_dial(add_kernel(), node, 8);
	other = kernel_dial(add_kernel(), node, 8);
	for (int i = 0; i < 8; i++)
		PUT(node, stalled->kernel->node, .length = 5000);
	CHECK_EQ(count_requests(stalled, &cookie), 3);
	CHECK(counter(node, "net_credit_waits") > 0);
	kconn_send(stalled, make_status(&stalled->out, PUT_NAK, cookie, 0));
	CHECK_EQ(count_requests(stalled, &cookie), 1);

	for (int i = 0; i < 4; i++)
		PUT(node, other->kernel->node, .length = 5000);
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(count_requests(other, &cookie), 1);
		kconn_send(other, make_status(&other->out, PUT_NAK, cookie, 0));
	}
	/* A connection that is lost returns the net's credits that it held. */
	CHECK_EQ(count_requests(other, &cookie), 1);
	sim_raw_close(stalled->kernel->raw, stalled->qp);
	CHECK(kconn_wait(other, 100));
	rig_end();
}

TEST(concurrent_sends_limits_the_rendezvous_of_a_connection)
{
	static const struct {
		const char *settings;
		unsigned requests;
	} rows[] = {
		{"concurrent_sends=6", 6},
		{"concurrent_sends=1", 5},
		{"concurrent_sends=256", 8},
		{"concurrent_sends=0", 8},
	};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		struct sim_node *node;
		struct kconn *conn;
		uint64_t cookie = 0;

		rig_begin_sim(1);
		node = add_node(rows[i].settings);
		conn = kernel_dial(add_kernel(), node, 8);
		for (int n = 0; n < 12; n++)
			PUT(node, conn->kernel->node, .length = 5000);
		CHECK_EQ(count_requests(conn, &cookie), rows[i].requests);
		kconn_send(conn, make_status(&conn->out, PUT_NAK, cookie, 0));
		CHECK_EQ(count_requests(conn, &cookie), 1);
		rig_end();
	}
}

/* Two connections wait for a credit of the net, and the first one's PUT is cancelled. */
TEST(a_returned_net_credit_reaches_a_connection_that_wants_it)
{
	struct kconn *conns[3];
	struct sim_node *node;
	uint64_t cookies[3], spare;
	struct op *unwanted;

	rig_begin_sim(1);
	node = add_node("credits=3");
	for (size_t i = 0; i < UL_COUNT(conns); i++) {
		conns[i] = kernel_dial(add_kernel(), node, 8);
		PUT(node, conns[i]->kernel->node, .length = 5000);
		CHECK_EQ(count_requests(conns[i], &cookies[i]), 1);
	}
	unwanted = PUT(node, conns[1]->kernel->node, .length = 5000);
	PUT(node, conns[2]->kernel->node, .length = 5000);
	CHECK_EQ(count_requests(conns[2], &spare), 0);
	cancel(unwanted);
	CHECK_EQ(outcome(unwanted), -ECANCELED);
	kconn_send(conns[0], make_status(&conns[0]->out, PUT_NAK, cookies[0], 0));
	CHECK_EQ(count_requests(conns[2], &spare), 1);
	rig_end();
}

TEST(the_last_credit_is_spent_and_answers_need_none)
{
	struct sim_node *node;
	struct kconn *conn;

	rig_begin_sim(1);
	node = add_node("");
	conn = kernel_dial(add_kernel(), node, 8);
	conn->keeps_credits = true;
	for (int i = 0; i < 9; i++)
		PUT(node, conn->kernel->node, .length = 8);
	for (int i = 0; i < 8; i++)
		kconn_next(conn, IMMEDIATE);
	CHECK(!kconn_wait(conn, 10));

	EXPOSE(node, .length = BULK, .flags = OPEN);
	for (int i = 0; i < 12; i++) {
		kconn_put_bulk(conn,
			       LNET(PUT, .handle = NO_ACK, .payload_length = BULK, .portal = 1));
		kconn_send(conn, make_get_req(&conn->out, LNET(GET, .portal = 1, .length = BULK), 0,
					      kernel_sink(conn->kernel, BULK, 1)));
		kconn_next(conn, GET_DONE);
	}
	conn->keeps_credits = false;
	kconn_next(conn, IMMEDIATE);
	rig_end();
}
