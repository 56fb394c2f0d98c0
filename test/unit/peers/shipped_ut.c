/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults that Lustre's Multi-Rail has shipped, by their tickets. */
#include "../routing/site.h"
#include "rails.h"
#include "scripted.h"

/* LU-11478 */
TEST(a_peer_that_restarts_with_other_nids_and_a_low_sequence_is_followed)
{
	rig_begin_sim(1);
	a = add_rails_node("", "tcp tcp tcp");
	b = add_node_with("", (struct sim_node_config){.rails = "tcp tcp tcp", .spare = 4});
	open_sink(b);
	meet(a, b);
	for (unsigned i = 0; i < 5; i++) {
		sim_rail_cut(b, 1, SIM_RAIL_LINK_DOWN);
		rig_run_for(100);
		sim_rail_restore(b, 1);
		rig_run_for(100);
	}
	sim_node_crash(b, SIM_CRASH_PROCESS);
	b->config.spare = 2;
	restart_node(b);
	open_sink(b);
	rig_run_for(2000);
	meet(a, b);
	CHECK_EQ(peer_of(a, b->nid).count, 2);
	CHECK_NID(peer_of(a, b->nid).nids[1].nid, b->nids[2]);
	CHECK_EQ(peer_of(b, a->nid).count, 3);
	rig_end();
}

/* The same without a new incarnation, as from a node beyond a router. */
TEST(a_push_with_a_lower_sequence_is_believed)
{
	begin("tcp tcp", "tcp");
	set(a, "discovery", 0);
	script_list(a, KERNEL_FEATURES, 50, NIDS(a->nids[0]));
	CHECK_EQ(outcome(script_push(b, 0)), 0);
	rig_run_for(300);
	script_list(a, KERNEL_FEATURES, 1, NIDS(a->nids[0], a->nids[1]));
	CHECK_EQ(outcome(script_push(b, 0)), 0);
	CHECK_EQ(peer_of(b, a->nid).count, 2);
	script.node = NULL;
	rig_end();
}

/* LU-13471 */
TEST(discovery_through_a_router_gives_one_record_at_each_end)
{
	begin("tcp tcp", "o2ib o2ib");
	router = add_router("", "tcp o2ib");
	ROUTE(a, b, router->nids[0]);
	ROUTE(b, a, router->nids[1]);
	rig_run_for(1000);
	meet(a, b);
	CHECK(peer_count(a) == 2 && peer_count(b) == 2); /* with the router */
	CHECK(peer_of(a, b->nid).count == 2 && peer_of(b, a->nid).count == 2);
	CHECK_EQ(outcome(PUT(a, RAIL(b, 1), .source = a->nids[1], .flags = ULNET_PUT_ACK)), 0);
	CHECK_NID(sink->latest.peer, a->nid);
	rig_end();
}

/* LU-12889 */
TEST(a_peer_with_discovery_off_sees_one_source_nid)
{
	begin("tcp tcp", "tcp tcp");
	set(b, "discovery", 0);
	script_list(b, 0x0e, 1, NIDS(b->nids[0], b->nids[1]));
	meet(a, b);
	CHECK_IS(spread(a, b->nid, 14), "14 0");
	for (unsigned i = 0; i < 15; i++)
		CHECK_NID(sink->events[i].peer, a->nid);
	CHECK_EQ(peer_of(a, b->nid).count, 1);
	script.node = NULL;
	rig_end();
}

/* LU-14661 */
TEST(a_peer_that_comes_back_with_discovery_off_has_one_nid)
{
	FOR_EACH_LAYOUT(rails) {
		begin(*rails, *rails);
		meet(a, b);
		sim_node_crash(b, SIM_CRASH_PROCESS);
		restart_node(b);
		set(b, "discovery", 0);
		open_sink(b);
		rig_run_for(2000);
		meet(a, b);
		CHECK(peer_of(a, b->nid).count == 1 && peer_of(a, b->nid).flags == 0);
		CHECK_IS(spread(a, b->nid, 6), "6 0");
		rig_end();
	}
}

/* LU-15234 */
TEST(every_send_ends_while_pushes_keep_coming)
{
	struct op *puts[4];

	rig_begin_sim(2);
	a = add_node_with("", (struct sim_node_config){.rails = "o2ib o2ib", .cores = 4});
	b = add_rails_node("", "o2ib o2ib tcp");
	sink = open_sink(b);
	for (unsigned i = 0; i < 400; i++) {
		if (i < 4)
			puts[i] = op_new();
		PUT(a, b, .core = i % 4, .into = puts[i % 4], .flags = ULNET_PUT_ACK);
		if (i % 8 == 0)
			CHECK_EQ(b->nets[2] != NULL ? sim_rail_remove(b, 2) : sim_rail_add(b, 2),
				 0);
		if (i % 24 == 0)
			CHECK_EQ(ulnet_node_discover(a->engine, &b->nid, 0), 0);
		rig_run_for(i % 5);
	}
	for (unsigned i = 0; i < 4; i++) {
		AWAIT(puts[i]->finals == 100, 1000);
		CHECK_EQ(puts[i]->failures, 0);
	}
	CHECK(sink->requests == 400 && counter(a, "pushes_received") > 20);
	rig_run_for(300);
	CHECK_IS(spread(a, b->nid, 10), "5 5");
	rig_end();
}

/* LU-14810 */
TEST(one_push_is_in_flight_and_the_next_has_the_latest_list)
{
	uint64_t pushes;

	begin("tcp tcp o2ib", "tcp tcp");
	meet(a, b);
	pushes = counter(b, "pushes_received");
	b->execs[SIM_CONTROL].frozen = true; /* which delays the ACK */
	for (unsigned i = 0; i < 9; i++) {
		CHECK_EQ(a->nets[2] != NULL ? sim_rail_remove(a, 2) : sim_rail_add(a, 2), 0);
		rig_run_for(100);
	}
	CHECK_COUNTER(b, "pushes_received", pushes + 1);
	b->execs[SIM_CONTROL].frozen = false;
	rig_run_for(5000);
	CHECK_COUNTER(b, "pushes_received", pushes + 2);
	rig_end();
}

/* LU-13575, LU-15713 */
TEST(equal_nids_and_nets_are_used_in_turn)
{
	begin("tcp tcp o2ib o2ib", "tcp tcp o2ib o2ib");
	meet(a, b);
	CHECK_IS(spread(a, b->nid, 40), "10 10 10 10");
	for (unsigned rail = 0; rail < 4; rail++)
		CHECK_BETWEEN(health_at(a, b->nids[rail]).sent.put, 10, 13);
	rig_end();
}

static bool
carries(unsigned rail)
{
	uint64_t before = rail_health(a, rail).sent.put;

	send_puts(a, b->nid, 4);
	rig_run_for(50);
	return rail_health(a, rail).sent.put > before + 1;
}

/* LU-12303 */
TEST(traffic_is_back_on_a_repaired_rail_within_five_seconds)
{
	static const unsigned cut_ms[] = {1000, 7000, 100000};

	for (unsigned i = 0; i < 2 * 2 * SIM_RAIL_CUTS * 3; i++) {
		const char *rails = layouts[i % 2];
		struct sim_node *cut;
		uint64_t began;

		rig_begin_sim(i);
		a = add_node_with("",
				  (struct sim_node_config){.rails = rails, .dial_only = i % 5 < 2});
		b = add_rails_node("", rails);
		open_sink(b);
		meet(a, b);
		cut = i / 2 % 2 ? a : b;
		sim_rail_cut(cut, 1, (enum sim_rail_cut)(i / 4 % SIM_RAIL_CUTS));
		for (began = rig_now(); ms_since(began) < cut_ms[i / 16] + 97 * i; rig_run_for(400))
			send_puts(a, b->nid, 2);
		CHECK(!carries(1));
		sim_rail_restore(cut, 1);
		for (began = rig_now(); !carries(1) && ms_since(began) < 60000;)
			;
		CHECK_BETWEEN(ms_since(began), 0, 5000);
		rig_end();
	}
}

/* LU-13569 */
TEST(a_nid_that_never_answers_is_pinged_ever_more_seldom)
{
	struct ulnet_nid nobody;

	begin("tcp", "tcp");
	nobody = a->nid;
	nobody.addr[0] += 100;
	set(a, "discovery", 0);
	script_list(a, KERNEL_FEATURES, 1, NIDS(a->nid, nobody));
	CHECK_EQ(outcome(script_push(b, 0)), 0);
	rig_run_for(600000);
	CHECK_BETWEEN(counter(b, "dials"), 2, 11);
	script.node = NULL;
	rig_end();
}

TEST(a_dead_peer_is_pinged_ever_more_seldom_and_not_beyond_recovery_limit)
{
	for (uint32_t limit = 0; limit <= 30; limit += 30) {
		uint64_t dials;

		begin("tcp tcp", "tcp tcp");
		set(a, "recovery_limit", limit);
		meet(a, b);
		sim_node_crash(b, SIM_CRASH_PROCESS);
		CHECK(outcome(PUT(a, b, .flags = ULNET_PUT_ACK, .timeout_ms = 1000)) != 0);
		rig_run_for(60000);
		dials = counter(a, "dials");
		rig_run_for(540000);
		CHECK_BETWEEN(counter(a, "dials") - dials, limit != 0 ? 0 : 2, limit != 0 ? 0 : 16);
		rig_end();
	}
}

/* LU-14955 */
TEST(a_send_is_tried_when_everything_is_marked_as_failed)
{
	begin("o2ib o2ib", "o2ib o2ib");
	meet(a, b);
	CHECK_EQ(ulnet_net_set_health(a->nets[0], 0), 0);
	CHECK_EQ(ulnet_net_set_health(a->nets[1], 0), 0);
	CHECK_EQ(ulnet_node_set_health(a->engine, NULL, 0), 0);
	CHECK_IS(spread(a, b->nid, 4), "2 2");
	CHECK_EQ(health_at(a, b->nid).value, 0);
	rig_end();
}
