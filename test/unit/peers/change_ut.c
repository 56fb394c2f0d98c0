/* SPDX-License-Identifier: BSD-3-Clause */
/* Operations that are under way when an interface goes, and answers from the right NID. */
#include "lnet/path.h"
#include "rails.h"
#include "sim/sockets.h"

#define BULK 100000

TEST(a_single_rail_peer_is_answered_from_the_nid_that_it_asked)
{
	for (const char *const *rails = layouts; rails < layouts + 2; rails++) {
		begin(rails == layouts ? "tcp" : "o2ib", *rails);
		set(a, "discovery", 0);
		for (unsigned rail = 0; rail < 2; rail++) {
			struct op *answer = EXPOSE(a, .length = 10, .peer = b->nids[rail], ONCE);

			send_puts(a, b->nids[rail], 1);
			PUT(b, a, .length = 10, .peer_core = sink->latest.peer_core);
			AWAIT(answer->ended, 100);
		}
		rig_end();
	}
}

TEST(parked_puts_outlast_the_removal_of_an_interface_at_either_end)
{
	FOR_EACH_LAYOUT(rails) {
		for (unsigned end = 0; end < 2; end++) {
			struct op *puts[4];

			begin(*rails, *rails);
			meet(a, b);
			for (size_t i = 0; i < UL_COUNT(puts); i++)
				puts[i] = PUT(a, b, .portal = LAZY_PORTAL, .length = BULK);
			sim_run_for(world, 10);
			CHECK_EQ(sim_rail_remove(end == 0 ? a : b, 1), 0);
			sim_run_for(world, 3000);
			for (size_t i = 0; i < UL_COUNT(puts); i++)
				CHECK_EQ(outcome(EXPOSE(b, .portal = LAZY_PORTAL, .length = BULK,
							ONCE)),
					 0);
			for (size_t i = 0; i < UL_COUNT(puts); i++)
				CHECK_EQ(outcome(puts[i]), 0);
			rig_end();
		}
	}
}

TEST(an_operation_outlasts_the_nid_that_it_was_sent_to)
{
	FOR_EACH_LAYOUT(rails) {
		struct op *puts;

		begin(*rails, *rails);
		meet(a, b);
		puts = op_new();
		CHECK_EQ(sim_rail_remove(b, 1), 0);
		while (peer_of(a, b->nids[1]).count == 2 && puts->started < 100) {
			PUT(a, RAIL(b, 1), .into = puts, .buf = flat(NULL, 0));
			sim_step(world, world->now + UL_MS);
		}
		AWAIT(puts->finals == puts->started, 3000);
		CHECK_EQ(puts->failures, 0);
		rig_end();
	}
}

TEST(a_ping_reply_from_a_removed_interface_does_not_split_its_node)
{
	begin("tcp tcp tcp", "tcp tcp tcp");
	meet(a, b);
	sim_node_freeze(b, true);
	CHECK_EQ(ulnet_node_discover(a->engine, &b->nids[0], 0), 0);
	sim_run_for(world, 10);
	CHECK_EQ(sim_rail_remove(b, 0), 0);
	sim_node_freeze(b, false);
	sim_run_for(world, 1000);
	CHECK_NID(peer_of(a, b->nids[1]).primary, b->nids[0]);
	CHECK_NID(peer_of(a, b->nids[2]).primary, b->nids[0]);
	rig_end();
}

TEST(a_peer_keeps_its_name_while_memory_is_short)
{
	struct op *late;

	begin("tcp tcp", "tcp tcp");
	meet(a, b);
	b->fail_alloc = (struct sim_failure){.percent = 100};
	ulnet_node_set_health(b->engine, NULL, 900);
	sim_run_for(world, 10);
	CHECK_EQ(outcome(PUT(a, RAIL(b, 1), .source = a->nids[1], .portal = LAZY_PORTAL)), 0);
	late = EXPOSE(b, .portal = LAZY_PORTAL, ONCE);
	CHECK_EQ(outcome(late), 0);
	CHECK_NID(late->latest.peer, a->nids[0]);
	b->fail_alloc = (struct sim_failure){0};
	rig_end();
}

TEST(a_peer_is_found_at_a_primary_nid_that_came_back_while_it_was_idle)
{
	begin("tcp tcp", "tcp tcp");
	meet(a, b);
	CHECK_EQ(sim_rail_remove(b, 0), 0);
	sim_run_for(world, 200000);
	CHECK_EQ(sim_rail_add(b, 0), 0);
	CHECK_EQ(sim_rail_remove(b, 1), 0);
	sim_run_for(world, 1000);
	send_puts(a, b->nids[0], 1);
	rig_end();
}

TEST(a_rail_that_dies_under_a_push_is_left_within_a_second)
{
	FOR_EACH_LAYOUT(rails) {
		for (unsigned how = SIM_RAIL_LINK_DOWN; how <= SIM_RAIL_SILENT; how++) {
			struct op *put;
			uint64_t pushes;

			rig_begin_sim(1);
			a = add_rails_node("idle_timeout=1", *rails);
			b = add_rails_node("idle_timeout=1", *rails);
			sink = open_sink(b);
			meet(a, b);
			sim_run_for(world, 10000);
			/* Discovery starts again, and the rail dies before the first ACK. */
			pushes = counter(b, "pushes_received");
			PUT(a, b, .flags = ULNET_PUT_ACK);
			AWAIT(counter(b, "pushes_received") > pushes, 100);
			sim_rail_cut(b, 0, how);
			put = PUT(a, b, .flags = ULNET_PUT_ACK);
			AWAIT(put->finals == 1, 1000);
			CHECK_EQ(outcome(put), 0);
			rig_end();
		}
	}
}

TEST(an_idle_peer_hears_that_all_the_nids_that_it_knew_have_gone)
{
	FOR_EACH_LAYOUT(rails) {
		rig_begin_sim(1);
		a = add_rails_node("idle_timeout=1", *rails);
		b = add_rails_node("idle_timeout=1", *rails);
		sink = open_sink(b);
		meet(a, b);
		CHECK_EQ(sim_rail_remove(b, 1), 0);
		sim_run_for(world, 10000);
		CHECK_EQ(sim_rail_add(b, 1), 0);
		sim_run_for(world, 10000);
		CHECK_EQ(sim_rail_remove(b, 0), 0);
		sim_run_for(world, 10000);
		send_puts(a, b->nids[0], 1);
		rig_end();
	}
}

TEST(an_idle_peer_that_has_gone_is_not_pinged_for_ever)
{
	uint64_t pings;

	rig_begin_sim(1);
	a = add_rails_node("idle_timeout=1", "tcp tcp tcp");
	b = add_rails_node("idle_timeout=1", "tcp tcp");
	sink = open_sink(b);
	meet(a, b);
	sim_run_for(world, 10000);
	sim_rail_cut(b, 0, SIM_RAIL_SILENT);
	sim_rail_cut(b, 1, SIM_RAIL_SILENT);
	pings = rail_health(a, 0).sent.get;
	CHECK_EQ(sim_rail_remove(a, 2), 0);
	sim_run_for(world, 100000);
	CHECK_EQ(rail_health(a, 0).sent.get, pings + 2); /* one to each of its NIDs */
	rig_end();
}

TEST(a_resend_that_meets_a_stale_connection_does_not_go_back_to_the_dead_rail)
{
	for (unsigned turn = 0; turn < 2; turn++) {
		struct sim_socket *stale[8];
		unsigned count = 0;
		struct op *put;

		rig_begin_sim(1);
		a = add_rails_node("conns_per_peer=3", "o2ib tcp1");
		b = add_rails_node("conns_per_peer=3", "o2ib tcp1");
		sink = open_sink(b);
		meet(a, b);
		send_puts(a, b->nid, 20 + turn);
		sim_run_for(world, 5000);
		while (count < UL_COUNT(stale) &&
		       (stale[count] = sim_socket_at(b, a, count)) != NULL)
			count++;
		while (count != 0)
			sim_socket_break(stale[--count]);
		sim_rail_cut(b, 0, SIM_RAIL_SILENT);
		put = PUT(a, b, .flags = ULNET_PUT_ACK);
		AWAIT(put->finals == 1, 600);
		CHECK_EQ(outcome(put), 0);
		rig_end();
	}
}

TEST(a_dead_rail_that_is_in_two_pairs_costs_one_timeout)
{
	uint64_t began;

	begin("tcp tcp", "tcp tcp tcp");
	meet(a, b);
	sim_run_for(world, 5000);
	sim_rail_cut(a, 0, SIM_RAIL_SILENT);
	began = world->now;
	for (unsigned i = 0; i < 12; i++)
		CHECK_EQ(outcome(PUT(a, b, .length = 30000, .flags = ULNET_PUT_ACK)), 0);
	CHECK(world->now - began < 600 * UL_MS);
	rig_end();
}

TEST(a_node_that_only_dials_replaces_a_broken_connection_before_it_is_needed)
{
	struct sim_socket *broken[8];
	unsigned count = 0;

	rig_begin_sim(1);
	a = add_node_with("", (struct sim_node_config){.rails = "o2ib tcp1", .dial_only = true});
	b = add_rails_node("", "o2ib tcp1");
	sink = open_sink(b);
	open_sink(a);
	meet(a, b);
	sim_run_for(world, 5000);
	while (count < UL_COUNT(broken) && (broken[count] = sim_socket_at(a, b, count)) != NULL)
		count++;
	while (count != 0)
		sim_socket_cut(broken[--count]);
	sim_run_for(world, 5000);
	sim_rail_cut(a, 0, SIM_RAIL_SILENT);
	send_puts(b, a->nid, 1);
	rig_end();
}

TEST(a_new_interface_joins_its_node_although_the_peers_match_for_the_old_one_is_down)
{
	begin("tcp tcp", "tcp tcp");
	meet(a, b);
	CHECK_EQ(sim_rail_remove(a, 1), 0);
	sim_rail_cut(b, 0, SIM_RAIL_LINK_DOWN);
	rig_run_for(1000);
	CHECK_EQ(sim_rail_add(a, 1), 0);
	rig_run_for(1000);
	CHECK_EQ(peer_count(b), 1);
	CHECK_EQ(peer_of(b, a->nid).count, 2);
	rig_end();
}

TEST(a_node_that_has_dialled_a_nid_before_adding_it_is_not_its_own_peer)
{
	struct op *own;

	begin("tcp tcp tcp", "tcp");
	own = open_sink(a);
	CHECK_EQ(sim_rail_remove(a, 1), 0);
	sim_rail_cut(a, 1, SIM_RAIL_SILENT);
	PUT(a, &(struct node){.nid = a->nids[1]}, .flags = ULNET_PUT_ACK);
	rig_run_for(10);
	CHECK_EQ(sim_rail_add(a, 1), 0);
	sim_rail_restore(a, 1);
	AWAIT(own->requests == 1, 5000);
	send_puts(a, a->nids[1], 1);
	CHECK_NID(own->latest.peer, a->nids[1]);
	rig_end();
}

TEST(a_nid_that_this_node_adds_is_taken_from_the_peer_that_had_it)
{
	struct op *own;

	begin("tcp tcp", "tcp");
	own = open_sink(a);
	CHECK_EQ(sim_rail_remove(a, 1), 0);
	CHECK_EQ(ulnet_node_add(a->engine,
				&(struct ulnet_node_opts){.size = sizeof(struct ulnet_node_opts),
							  .primary = a->nids[1]}),
		 0);
	CHECK_EQ(sim_rail_add(a, 1), 0);
	CHECK_EQ(peer_count(a), 0);
	send_puts(a, a->nids[1], 1);
	CHECK_EQ(own->requests, 1);
	rig_end();
}

/* The push has the connection monitored before it has carried anything that can be resent. */
TEST(an_operation_leaves_a_connection_that_was_found_silent_before_its_first_use)
{
	struct op *put;

	begin("tcp tcp1", "tcp tcp1");
	set(b, "health_sensitivity", 0);
	meet(a, b);
	sim_rail_cut(b, 1, SIM_RAIL_SILENT);
	rig_run_for(600);
	sim_rail_cut(a, 0, SIM_RAIL_LINK_DOWN);
	rig_run_for(10);
	put = PUT(a, b, .flags = ULNET_PUT_ACK);
	rig_run_for(100);
	sim_rail_restore(a, 0);
	AWAIT(put->ended, 2000);
	CHECK_EQ(put->status, 0);
	CHECK_EQ(sink->requests, 2);
	rig_end();
}

/* Core 1 waits for a dial on the silent rail, by which b also tries to prove the new NID. */
TEST(a_resend_waits_until_the_peer_can_name_a_new_interface)
{
	struct op *puts = op_new();

	rig_begin_sim(1);
	a = add_node_with("", (struct sim_node_config){.rails = "o2ib o2ib", .cores = 2});
	b = add_rails_node("", "o2ib o2ib");
	open_sink(b);
	meet(a, b);
	CHECK_EQ(sim_rail_remove(a, 1), 0);
	rig_run_for(5000);
	sink = EXPOSE(b, .portal = 2, .flags = OPEN, .length = 8, .peer = a->nid);
	sim_rail_cut(b, 0, SIM_RAIL_SILENT);
	for (unsigned i = 0; i < 2; i++) {
		PUT(a, b, .core = 1, .portal = 2, .flags = ULNET_PUT_ACK, .into = puts);
		rig_run_for(100);
	}
	CHECK_EQ(sim_rail_add(a, 1), 0);
	AWAIT(puts->finals == 2, 1000);
	CHECK_EQ(sink->requests, 2);
	rig_end();
}

TEST(a_removed_nid_keeps_its_nodes_name_for_a_moment)
{
	begin("o2ib o2ib", "o2ib o2ib");
	meet(a, b);
	CHECK_EQ(sim_rail_remove(a, 1), 0);
	rig_run_for(100);
	CHECK_EQ(net_peer_info(b->nets[1], a->nids[1]).connections, 0);
	CHECK_EQ(ul_path_name(b->cores[0], ul_nid_pack(&a->nids[1])), ul_nid_pack(&a->nid));
	rig_run_for(1000);
	CHECK_EQ(ul_path_name(b->cores[0], ul_nid_pack(&a->nids[1])), ul_nid_pack(&a->nids[1]));
	rig_end();
}
