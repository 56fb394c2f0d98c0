/* SPDX-License-Identifier: BSD-3-Clause */
/* Restarts, the peer table, and the callback for peers that come and go. */
#include "kernel.h"

struct changes {
	unsigned ups, downs;
	int status;
	struct ulnet_nid peer;
};

static void
on_change(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status, void *arg)
{
	struct changes *changes = arg;

	CHECK_EQ(changes->ups - changes->downs, state == ULNET_PEER_DOWN);
	CHECK_EQ(world->current->index, SIM_CONTROL);
	*(state == ULNET_PEER_UP ? &changes->ups : &changes->downs) += 1;
	changes->status = status;
	changes->peer = *peer;
}

TEST(a_peer_that_restarts_at_once_is_served)
{
	for (unsigned run = 0; run < 3 * FORMS; run++) {
		struct op *waiting;
		uint64_t old;

		rig_begin_sim(run);
		a = add_node_with(forms[run / 3], (struct sim_node_config){.cores = 2});
		b = add_node(forms[run / 3]);
		CHECK_EQ(outcome(PING(a, b)), 0);
		waiting = PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK, .core = 1);
		sim_run_idle(world);
		old = peer_info(a, b).incarnation;
		if (run % 3 == 2)
			sim_node_stop(b);
		else
			sim_node_crash(b, run % 3 ? SIM_CRASH_HOST : SIM_CRASH_PROCESS);
		restart_node(b);
		CHECK_EQ(outcome(PING(b, a)), 0);
		AWAIT(waiting->ended, 100);
		CHECK_EQ(waiting->status, -ECONNRESET);
		flood_both_ways(a, b, 16, (struct op_args){.length = NOT_EAGER});
		CHECK(peer_info(a, b).incarnation != old);
		if (run % 3 == 1)
			CHECK_COUNTER(a, "peer_restarts", 1);
		check_at_rest(a, b);
		rig_end();
	}
}

TEST(a_restart_that_we_meet_by_sending_costs_one_operation)
{
	begin_pair(1, "", "");
	CHECK_EQ(outcome(PING(a, b)), 0);
	sim_node_crash(b, SIM_CRASH_HOST);
	restart_node(b);
	CHECK_EQ(outcome(PING_WITH(a, b, .timeout_ms = 5000)), -ETIMEDOUT);
	CHECK_EQ(outcome(PING(a, b)), 0);
	rig_end();
}

TEST(frames_of_the_old_incarnation_are_refused)
{
	struct lnet put = LNET(PUT, .handle = NO_ACK, .portal = 1);
	struct kconn *old[2], *fresh;
	struct sim_node *node;
	struct kernel *kernel;
	struct op *sink;

	rig_begin_sim(1);
	node = add_node_with("", (struct sim_node_config){.cores = 2});
	sink = EXPOSE(node, .length = 8, .flags = OPEN);
	kernel = add_kernel();
	old[0] = kernel_dial(kernel, node, 8);
	old[1] = kernel_dial(kernel, node, 8);
	kernel->incarnation++;
	fresh = kernel_dial(kernel, node, 8);
	CHECK(kconn_is_closed(old[0]) && kconn_is_closed(old[1]));
	kconn_send(fresh, make_immediate(&fresh->out, put, NULL));
	AWAIT(sink->requests == 1, 10);
	kconn_send(old[0], make_immediate(&old[0]->out, put, NULL));
	kconn_send(fresh, make_immediate(&old[0]->out, put, NULL));
	AWAIT(kconn_is_closed(fresh), 10);
	CHECK_EQ(sink->requests, 1);
	rig_end();
}

TEST(an_answer_to_our_earlier_incarnation_is_dropped)
{
	struct sim_node *node;
	struct kconn *conn;
	struct packet old;
	struct op *get;

	rig_begin_sim(1);
	node = add_node("");
	conn = kernel_dial(add_kernel(), node, 8);
	GET(node, conn->kernel->node, .length = 8);
	old = kconn_next(conn, IMMEDIATE);
	sim_node_stop(node);
	restart_node(node);
	conn = kernel_dial(conn->kernel, node, 8);
	get = GET(node, conn->kernel->node, .length = 8);
	kconn_send(conn, make_immediate(&conn->out,
					LNET(REPLY, .handle = HANDLE_OF(&old), .payload_length = 8),
					some_bytes() + 1));
	kconn_reply(conn, conn, 8);
	CHECK(outcome(get) == 0 && received(get, some_bytes(), 8));
	rig_end();
}

TEST(only_configured_peers_stay_in_the_table)
{
	struct sim_node *node, *configured, *passing;

	rig_begin_sim(1);
	node = add_node("");
	configured = add_node("");
	passing = add_node("");
	CHECK_EQ(ulnet_peer_add(node->net, &configured->nid), 0);
	CHECK(peer_info(node, configured).configured);
	CHECK_EQ(peer_info(node, configured).state, ULNET_PEER_DOWN);
	CHECK_EQ(ulnet_peer_remove(node->net, &passing->nid), -ENOENT);
	CHECK_EQ(peer_info(node, passing).size, 0);

	CHECK(outcome(PING(node, configured)) == 0 && outcome(PING(passing, node)) == 0);
	CHECK(peer_info(node, passing).state == ULNET_PEER_UP && peer_info(node, passing).is_ulnet);
	sim_node_stop(configured);
	sim_node_stop(passing);
	sim_run_for(world, 100);
	CHECK_EQ(peer_info(node, passing).size, 0);

	/* An unreachable peer stays in the table while its back-off lasts. */
	CHECK_EQ(outcome(PING(node, passing)), -ECONNREFUSED);
	CHECK_EQ(peer_info(node, passing).last_error, -ECONNREFUSED);
	sim_run_for(world, 130000);
	CHECK_EQ(peer_info(node, passing).size, 0);
	CHECK(peer_info(node, configured).configured);
	CHECK(peer_info(node, configured).incarnation != 0);
	CHECK_EQ(peer_info(node, configured).connections, 0);
	CHECK_EQ(ulnet_peer_remove(node->net, &configured->nid), 0);
	CHECK_EQ(peer_info(node, configured).size, 0);
	rig_end();
}

TEST(the_callback_follows_the_first_and_the_last_connection)
{
	static struct changes changes;
	struct kconn *first, *second;
	struct sim_node *node;
	struct kernel *kernel;

	rig_begin_sim(1);
	changes = (struct changes){0};
	node = add_node_with("", (struct sim_node_config){
					 .cores = 2, .peer_fn = on_change, .peer_arg = &changes});
	kernel = add_kernel();
	first = kernel_dial(kernel, node, 8);
	second = kernel_dial(kernel, node, 8);
	CHECK(changes.ups == 1 && changes.status == 0);
	CHECK(ulnet_nid_equal(&changes.peer, &kernel->node->nid));
	sim_raw_close(kernel->raw, first->qp);
	sim_run_for(world, 100);
	CHECK_EQ(changes.downs, 0);
	kconn_inject(second, (struct packet){.length = 48});
	sim_run_idle(world);
	CHECK(changes.downs == 1 && changes.status == -EPROTO);

	PUT(node, kernel->node, .length = 1);
	kernel_accept(kernel);
	CHECK_EQ(changes.ups, 2);
	sim_node_stop(node);
	CHECK(changes.downs == 2 && changes.status == -ESHUTDOWN);
	rig_end();
}

/* This holds even if the new connection is made before a core has closed the old one. */
TEST(the_callback_reports_a_restart_as_down_and_up)
{
	for (unsigned run = 0; run < 4; run++) {
		static struct changes changes;
		struct sim_node *node, *peer;

		rig_begin_sim(run);
		changes = (struct changes){0};
		node = add_node_with("", (struct sim_node_config){.cores = 2,
								  .peer_fn = on_change,
								  .peer_arg = &changes});
		peer = add_node("");
		CHECK_EQ(outcome(PING(node, peer)), 0);
		node->execs[0].frozen = true;
		sim_node_crash(peer, run & 1 ? SIM_CRASH_HOST : SIM_CRASH_PROCESS);
		restart_node(peer);
		CHECK_EQ(outcome(run & 2 ? PING(peer, node) : PING_WITH(node, peer, .core = 1)), 0);
		CHECK(changes.downs == 1 && changes.ups == 2);
		CHECK_EQ(peer_info(node, peer).last_error, -ECONNRESET);
		node->execs[0].frozen = false;
		AWAIT(counter(node, "conns") == 1, 100);
		CHECK(changes.downs == 1 && peer_info(node, peer).connections == 1);
		rig_end();
	}
}
