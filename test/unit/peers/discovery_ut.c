/* SPDX-License-Identifier: BSD-3-Clause */
/* Discovery between ulnet nodes, and the primary NID. */
#include "rails.h"
#include "scripted.h"

TEST(one_message_makes_both_nodes_know_all_nids)
{
	FOR_EACH_LAYOUT(rails) {
		begin(*rails, *rails);
		meet(a, b);
		CHECK_EQ(peer_count(a), 1);
		CHECK_EQ(peer_count(b), 1);
		CHECK_EQ(peer_of(a, b->nids[1]).count, 2);
		CHECK_EQ(peer_of(a, b->nids[1]).flags, ULNET_PEER_MULTI_RAIL);
		CHECK_NID(peer_of(a, b->nids[1]).primary, b->nids[0]);
		CHECK_NID(peer_of(b, a->nids[1]).primary, a->nids[0]);
		CHECK_IS(spread(a, b->nid, 20), "10 10");
		rig_end();
	}
}

TEST(a_client_with_process_nids_uses_both_rails_in_both_directions)
{
	FOR_EACH_LAYOUT(rails) {
		rig_begin_sim(2);
		a = add_node_with("", (struct sim_node_config){.rails = *rails, .dial_only = true});
		b = add_rails_node("", *rails);
		sink = open_sink(b);
		open_sink(a);
		meet(a, b);
		CHECK_EQ(peer_count(b), 1);
		CHECK_IS(spread(a, b->nid, 10), "5 5");
		for (unsigned i = 0; i < 11; i++)
			CHECK_NID(sink->events[i].peer, net_nid(a->nets[0]));
		CHECK(sink->latest.peer.process != 0);
		CHECK_IS(spread(b, sink->latest.peer, 10), "5 5");
		rig_end();
	}
}

TEST(a_client_that_admits_only_its_server_uses_all_of_its_nids)
{
	rig_begin_sim(2);
	b = add_rails_node("", "tcp tcp");
	a = add_node_with("", (struct sim_node_config){.rails = "tcp tcp",
						       .dial_only = true,
						       .allow = LIST("10.0.0.1@tcp")});
	CHECK_EQ(b->nid.addr[0], 0x0a000001);
	open_sink(b);
	meet(a, b);
	CHECK_IS(spread(a, b->nid, 10), "5 5");
	CHECK_EQ(health_at(a, b->nids[1]).sent.put, 5 + 1); /* and a push */
	rig_end();
}

TEST(a_peer_whose_record_found_no_memory_is_discovered_all_the_same)
{
	for (unsigned failing = 0; failing < 24; failing++) {
		begin("o2ib o2ib", "o2ib");
		a->fail_alloc = (struct sim_failure){.skip = failing, .count = 1};
		if (outcome(PUT(a, b, .flags = ULNET_PUT_ACK)) == 0) {
			rig_run_for(3000);
			CHECK_EQ(peer_of(b, a->nid).count, 2);
		}
		rig_end();
	}
}

TEST(single_rail_nodes_send_nothing_but_the_messages)
{
	begin("tcp", "tcp");
	meet(a, b);
	rig_run_for(5000);
	CHECK_COUNTER(a, "send_count", 1);
	CHECK_COUNTER(b, "recv_count", 1);
	CHECK_EQ(peer_of(a, b->nid).count, 1);
	rig_end();
}

TEST(a_push_of_one_nid_to_a_node_with_one_rail_starts_nothing)
{
	begin("tcp", "tcp");
	script_list(a, KERNEL_FEATURES, 1, NIDS(a->nid));
	CHECK_EQ(outcome(script_push(b, 0)), 0);
	rig_run_for(5000);
	CHECK_COUNTER(a, "recv_count", 1);
	CHECK_EQ(peer_of(b, a->nid).flags, 0);
	script.node = NULL;
	rig_end();
}

TEST(a_node_with_one_rail_learns_both_of_its_peer)
{
	for (unsigned first = 0; first < 2; first++) {
		begin("o2ib", "o2ib o2ib");
		open_sink(a);
		meet(first ? a : b, first ? b : a);
		CHECK_EQ(peer_of(a, b->nid).count, 2);
		send_puts(a, b->nid, 10);
		CHECK_BETWEEN(health_at(a, b->nids[1]).sent.put, 5, 6);
		CHECK_IS(spread(b, a->nid, 10), "5 5");
		rig_end();
	}
}

TEST(a_ping_lists_the_oldest_nid_first_and_the_rest_by_net)
{
	struct op *ping;

	begin("o2ib", "tcp o2ib tcp");
	ping = PING(a, RAIL(b, 1));
	CHECK_EQ(outcome(ping), 0);
	CHECK(ping->ping.features == 0x1e && ping->ping.count == 3);
	CHECK_NID(ping->ping_entries[0].nid, b->nids[0]);
	CHECK_NID(ping->ping_entries[1].nid, b->nids[2]);
	CHECK_NID(ping->ping_entries[2].nid, b->nids[1]);
	rig_end();
}

TEST(a_buffer_for_any_nid_of_a_peer_matches_messages_from_all)
{
	for (unsigned early = 0; early < 2; early++) {
		struct op *own;

		begin("tcp tcp", "tcp tcp");
		if (!early)
			meet(a, b);
		own = EXPOSE(b, .portal = 2, .flags = OPEN, .length = 8, .peer = a->nids[1]);
		meet(a, b);
		for (unsigned rail = 0; rail < 2; rail++) {
			CHECK_EQ(outcome(PUT(a, RAIL(b, rail), .portal = 2, .source = a->nids[rail],
					     .flags = ULNET_PUT_ACK)),
				 0);
			CHECK_NID(own->latest.peer, a->nids[0]);
		}
		cancel(own);
		rig_end();
	}
}

TEST(a_waiting_put_finds_a_buffer_that_names_another_nid_of_its_sender)
{
	struct op *put;

	begin("o2ib o2ib", "o2ib o2ib");
	meet(a, b);
	put = PUT(a, b, .portal = LAZY_PORTAL, .length = 8, .flags = ULNET_PUT_ACK);
	rig_run_for(100);
	EXPOSE(b, .portal = LAZY_PORTAL, .length = 8, ONCE, .peer = a->nids[1]);
	CHECK_EQ(outcome(put), 0);
	rig_end();
}

TEST(a_peer_keeps_the_nid_by_which_the_application_knows_it)
{
	struct op *back, *put;

	begin("tcp tcp", "tcp tcp");
	back = open_sink(a);
	send_puts(a, b->nids[1], 1);
	rig_run_for(300);
	send_puts(b, a->nid, 4);
	for (unsigned i = 0; i < 4; i++) {
		CHECK_NID(back->events[i].peer, b->nids[1]);
		put = PUT(a, RAIL(b, i / 2), .flags = ULNET_PUT_ACK);
		CHECK_EQ(outcome(put), 0);
		CHECK_NID(put->final.peer, b->nids[i / 2]);
	}
	rig_end();
}

TEST(a_peer_that_the_application_has_not_met_gets_its_listed_primary_nid)
{
	for (unsigned i = 0; i < 8; i++) {
		begin(i & 2 ? "tcp" : "tcp tcp", "tcp tcp");
		world->random += i;
		CHECK_EQ(ulnet_node_discover(a->engine, &b->nids[i % 2], 0), 0);
		rig_run_for(300);
		CHECK_NID(peer_of(a, b->nids[1]).primary, b->nids[0]);
		CHECK_EQ(peer_of(b, a->nid).count, a->config.nets);
		rig_end();
	}
}

TEST(no_message_has_another_name_while_discovery_runs)
{
	for (unsigned seed = 0; seed < 40; seed++) {
		struct op *strict, *puts;

		rig_begin_sim(seed);
		a = add_node_with("", (struct sim_node_config){.rails = layouts[seed % LAYOUTS],
							       .cores = 2,
							       .dial_only = seed & 1});
		b = add_node_with(
			"", (struct sim_node_config){.rails = layouts[seed % LAYOUTS], .cores = 2});
		strict = open_sink(b);
		puts = op_new();
		for (unsigned i = 0; i < 200; i++) {
			PUT(a, b, .core = i % 2, .into = puts, .flags = ULNET_PUT_ACK);
			AWAIT(strict->requests == i + 1, 1000);
			CHECK_NID(strict->latest.peer, net_nid(a->nets[0]));
			rig_run_for(i % 4 == 0);
		}
		AWAIT(puts->finals == 200, 1000);
		CHECK(puts->failures == 0 && rail_health(a, 1).sent.put > 40);
		rig_end();
	}
}

TEST(peers_follow_an_interface_that_is_added_removed_or_loses_its_link)
{
	FOR_EACH_LAYOUT(rails) {
		rig_begin_sim(3);
		a = add_rails_node("", *rails);
		b = add_node_with("", (struct sim_node_config){.rails = *rails, .spare = 2});
		sink = open_sink(b);
		meet(a, b);
		CHECK_EQ(peer_of(a, b->nid).count, 1);
		CHECK_EQ(sim_rail_add(b, 1), 0);
		rig_run_for(300);
		CHECK_EQ(peer_of(a, b->nid).count, 2);
		CHECK_IS(spread(a, b->nid, 10), "5 5");

		sim_rail_cut(b, 1, SIM_RAIL_LINK_DOWN);
		AWAIT(peer_of(a, b->nid).nids[1].listed_down, 300);
		CHECK_IS(spread(a, b->nid, 10), "10 0");
		sim_rail_restore(b, 1);
		rig_run_for(2000);
		CHECK_IS(spread(a, b->nid, 10), "5 5");

		CHECK_EQ(sim_rail_remove(b, 1), 0);
		AWAIT(peer_of(a, b->nid).count == 1, 300);
		rig_run_for(2000);
		CHECK_EQ(peer_count(a), 1);
		send_puts(a, b->nid, 10);
		rig_end();
	}
}

TEST(a_second_interface_starts_discovery_of_the_peers_that_are_connected)
{
	rig_begin_sim(4);
	a = add_node_with("", (struct sim_node_config){.rails = "tcp tcp", .spare = 2});
	b = add_rails_node("", "tcp");
	sink = open_sink(b);
	meet(a, b);
	CHECK_EQ(sim_rail_add(a, 1), 0);
	rig_run_for(300);
	CHECK_IS(spread(a, b->nid, 10), "5 5");
	CHECK_NID(sink->events[1].peer, a->nid);
	CHECK_NID(sink->events[2].peer, a->nid);
	rig_end();
}

TEST(turning_discovery_off_makes_peers_forget_and_on_makes_them_learn)
{
	begin("o2ib o2ib", "o2ib o2ib");
	meet(a, b);
	set(b, "discovery", 0);
	rig_run_for(1000);
	CHECK(peer_of(a, b->nid).count == 1 && peer_of(a, b->nid).flags == 0);
	CHECK(peer_of(b, a->nid).count == 1 && peer_of(b, a->nid).flags == 0);
	CHECK_IS(spread(a, b->nid, 10), "10 0");
	set(b, "discovery", 1);
	rig_run_for(1000);
	CHECK(peer_count(a) == 1 && peer_count(b) == 1);
	CHECK_IS(spread(a, b->nid, 10), "5 5");
	rig_end();
}

TEST(a_single_rail_peer_sees_the_nid_that_it_first_spoke_to)
{
	struct op *back;

	rig_begin_sim(5);
	a = add_rails_node("idle_timeout=5", "tcp");
	b = add_rails_node("idle_timeout=5", "tcp tcp");
	set(a, "discovery", 0);
	open_sink(b);
	back = open_sink(a);
	send_puts(a, b->nids[1], 1);
	for (unsigned round = 0; round < 2; round++) {
		CHECK_IS(spread(b, a->nid, 6), "0 6");
		CHECK_NID(back->latest.peer, b->nids[1]);
		rig_run_for(200000);
		CHECK_COUNTER(b, "conns", 0);
	}
	rig_end();
}

/* A kernel holds its messages until its push is acknowledged, and then uses all its NIDs. */
TEST(the_ack_of_a_push_waits_until_the_pushed_nids_are_proven)
{
	rig_begin_sim(6);
	a = add_rails_node("extensions=0", "tcp tcp");
	b = add_rails_node("", "tcp");
	set(a, "discovery", 0);
	sink = open_sink(b);
	script_list(a, KERNEL_FEATURES, 1, NIDS(a->nids[0], a->nids[1]));
	CHECK_EQ(outcome(script_push(b, 1)), 0);
	CHECK_EQ(peer_of(b, a->nid).count, 2);
	CHECK_EQ(outcome(PUT(a, b, .source = a->nids[1], .flags = ULNET_PUT_ACK)), 0);
	CHECK_NID(sink->latest.peer, a->nids[0]);
	script.node = NULL;
	rig_end();
}

TEST(a_client_with_process_nids_is_single_rail_to_a_kernel)
{
	struct op *ping;

	rig_begin_sim(7);
	a = add_node_with("", (struct sim_node_config){.rails = "tcp tcp", .dial_only = true});
	b = add_rails_node("extensions=0", "tcp tcp");
	sink = open_sink(b);
	meet(a, b);
	CHECK_IS(spread(a, b->nid, 10), "10 0");
	ping = PING(b, &(struct node){.nid = sink->latest.peer});
	CHECK_EQ(outcome(ping), 0);
	CHECK(ping->ping.features == 0x06 && ping->ping.count == 1);
	CHECK_EQ(ping->ping_entries[0].nid.process, 0);
	rig_end();
}

/* Otherwise its first message could come from a NID that is not yet known to be its own. */
TEST(a_kernel_gets_no_push_until_its_nids_are_proven_or_half_a_second_has_passed)
{
	for (unsigned silent = 0; silent <= 1; silent++) {
		rig_begin_sim(9);
		a = add_rails_node("", "tcp tcp");
		b = add_rails_node("extensions=0", "tcp tcp");
		if (silent)
			sim_rail_cut(b, 1, SIM_RAIL_SILENT);
		else
			sim_rail_slow(b, 1, 50000, 0);
		CHECK_EQ(outcome(PING(b, a)), 0);
		AWAIT(counter(b, "pushes_received") != 0, 600);
		CHECK_EQ(peer_of(a, b->nid).count, silent ? 1 : 2);
		rig_end();
	}
}

TEST(a_core_that_is_not_polled_does_not_hold_discovery_up)
{
	rig_begin_sim(8);
	a = add_node_with("", (struct sim_node_config){.rails = "tcp tcp", .cores = 2});
	b = add_rails_node("", "tcp");
	open_sink(b);
	a->execs[0].frozen = true;
	CHECK_EQ(outcome(PUT(a, b, .core = 1, .flags = ULNET_PUT_ACK)), 0);
	AWAIT(peer_of(b, a->nid).count == 2, 1000);
	a->execs[0].frozen = false;
	rig_end();
}

TEST(a_server_forgets_the_clients_that_have_left)
{
	size_t blocks = 0;

	rig_begin_sim(9);
	b = add_rails_node("", "tcp tcp");
	a = add_node_with("", (struct sim_node_config){.rails = "tcp tcp", .dial_only = true});
	open_sink(b);
	for (unsigned round = 0; round < 4; round++) {
		meet(a, b);
		CHECK_EQ(peer_of(b, net_nid(a->nets[1])).count, 2);
		sim_node_stop(a);
		rig_run_for(130000);
		CHECK_EQ(peer_count(b), 0);
		CHECK(round < 2 || b->blocks == blocks);
		blocks = b->blocks;
		restart_node(a);
	}
	rig_end();
}

TEST(a_put_that_waits_while_its_senders_nids_are_joined_finds_its_buffer)
{
	for (unsigned variant = 0; variant < 4; variant++) {
		unsigned from = variant & 1;
		bool early = variant & 2;
		struct op *put, *own = NULL;

		begin("tcp tcp", "tcp tcp");
		set(b, "discovery", 0);
		meet(a, b);
		put = PUT(a, RAIL(b, from), .source = a->nids[from], .portal = LAZY_PORTAL,
			  .length = 8, .flags = ULNET_PUT_ACK);
		rig_run_for(100);
		if (early)
			own = EXPOSE(b, .portal = LAZY_PORTAL, .length = 8, ONCE,
				     .peer = a->nids[!from]);
		rig_run_for(100);
		set(b, "discovery", 1);
		rig_run_for(1000);
		CHECK_EQ(peer_of(b, a->nid).count, 2);
		if (!early)
			own = EXPOSE(b, .portal = LAZY_PORTAL, .length = 8, ONCE,
				     .peer = a->nids[!from]);
		CHECK_EQ(outcome(put), 0);
		CHECK_NID(own->latest.peer, a->nids[0]);
		rig_end();
	}
}
