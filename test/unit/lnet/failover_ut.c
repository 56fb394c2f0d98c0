/* SPDX-License-Identifier: BSD-3-Clause */
/* Which rail is left when, for which other, and what a watch makes of that. */
#include "failover.h"

#include <ulnet/peer.h>

#include "lnet/md.h"

TEST(a_frozen_peer_or_core_is_not_taken_for_a_dead_rail)
{
	EACH_LAYOUT(layout) {
		for (unsigned own = 0; own < 2; own++) {
			struct mix mix;

			begin(layout);
			start_mix(&mix);
			sim_step(world, world->now + UL_MS);
			sim_node_freeze(own ? a : b, true);
			rig_run_for(8000);
			sim_node_freeze(own ? a : b, false);
			AWAIT(has_ended(&mix), 100);
			check_mix(&mix);
			CHECK_EQ(counter(a, "rail_timeouts") + counter(b, "rail_timeouts"), 0);
			CHECK_COUNTER(a, "resend_count", 0);
			rig_end();
		}
	}
}

TEST(the_last_path_is_kept_through_a_partition)
{
	/* On one net there are also spare pairs, which nothing has shown to work. */
	for (unsigned one_net = 0; one_net < 2; one_net++) {
		struct mix mix;

		begin(&layouts[one_net ? 2 : 0]);
		sim_rail_cut(b, 0, SIM_RAIL_SILENT);
		sim_rail_cut(b, 1, SIM_RAIL_SILENT);
		start_mix(&mix);
		rig_run_for(20000);
		CHECK(counter(a, "rail_timeouts") != 0 && counter(a, "conns") != 0);
		restore_all();
		AWAIT(has_ended(&mix), 1000);
		check_mix(&mix);
		rig_end();
	}
}

TEST(a_spare_pair_takes_over_when_each_node_has_lost_another_rail)
{
	for (const struct layout *layout = &layouts[2]; layout <= &layouts[3]; layout++) {
		struct op *watch;
		struct mix mix;

		begin(layout);
		a->hcas[0]->retry_ms = a->hcas[1]->retry_ms = 500;
		watch = WATCH(a, b);
		sim_rail_cut(a, 0, SIM_RAIL_SILENT);
		sim_rail_cut(b, 1, SIM_RAIL_SILENT);
		start_mix(&mix);
		AWAIT(has_ended(&mix), 1200);
		check_mix(&mix);
		rig_run_for(3000);
		CHECK(!watch->ended);
		cancel(watch);
		rig_end();
	}
}

/* With no rail_timeout, only the PUT finds out which rails are dead. */
TEST(the_default_retry_count_outlasts_the_loss_of_all_rails_but_one)
{
	for (unsigned left = 0; left < 4; left++) {
		struct op *sink, *put;

		rig_begin_sim(1);
		a = add_rails_node("rail_timeout=0", "o2ib o2ib1 o2ib2 o2ib3 o2ib4");
		b = add_rails_node("rail_timeout=0", "o2ib o2ib1 o2ib2 o2ib3 o2ib4");
		warm_up();
		sink = EXPOSE(b, .length = 8, .flags = OPEN);
		for (unsigned rail = 0; rail < 5; rail++)
			if (rail != left)
				sim_rail_cut(b, rail, SIM_RAIL_SILENT);
		put = PUT(a, b, .flags = ULNET_PUT_ACK);
		AWAIT(put->ended, 4000);
		CHECK_EQ(put->status, 0);
		CHECK_EQ(sink->requests, 1);
		rig_end();
	}
}

TEST(a_rail_returns_soon_although_its_pings_meet_several_stale_connections)
{
	begin(&(struct layout){"tcp tcp1", "conns_per_peer=4"});
	rig_run_for(5000);
	sim_rail_cut(b, 1, SIM_RAIL_LINK_DOWN);
	rig_run_for(5000);
	sim_rail_restore(b, 1);
	rig_run_for(10);
	CHECK(net_peer_info(a->nets[1], b->nids[1]).connections >= 4);
	CHECK_EQ(ulnet_node_set_health(a->engine, &b->nids[1], 900), 0);
	AWAIT(ul_path_count(a->cores[0], ul_nid_pack(&b->nid), true) == 2, 1500);
	rig_end();
}

TEST(a_dial_whose_socket_the_peer_closed_during_a_cut_is_repeated_soon)
{
	struct op *put;

	rig_begin_sim(1);
	a = add_rails_node("", "tcp");
	b = add_rails_node("", "tcp");
	b->execs[SIM_CONTROL].frozen = true;
	put = PUT(a, b, .flags = ULNET_PUT_ACK);
	rig_run_for(10);
	sim_node_crash(b, SIM_CRASH_HOST);
	restart_node(b);
	EXPOSE(b, .length = 8, .flags = OPEN);
	AWAIT(put->ended, 2500);
	CHECK_EQ(put->status, 0);
	rig_end();
}

TEST(a_silent_rail_is_left_for_an_interface_that_has_lost_health_elsewhere)
{
	EACH_LAYOUT(layout) {
		struct mix mix;

		begin(layout);
		CHECK_EQ(ulnet_net_set_health(a->nets[0], 500), 0);
		sim_rail_cut(b, 1, SIM_RAIL_SILENT);
		start_mix(&mix);
		AWAIT(has_ended(&mix), 1000);
		check_mix(&mix);
		rig_end();
	}
}

TEST(an_operation_leaves_the_dial_of_a_nid_that_the_peer_withdraws)
{
	struct op *puts = op_new();

	begin(&layouts[0]);
	rig_run_for(200000);
	EXPOSE(b, .length = 8, .flags = OPEN);
	sim_rail_cut(a, 0, SIM_RAIL_LINK_DOWN);
	sim_rail_cut(b, 1, SIM_RAIL_SILENT);
	PUT(a, b, .into = puts, .flags = ULNET_PUT_ACK);
	rig_run_for(10);
	sim_rail_restore(a, 0);
	CHECK_EQ(sim_rail_remove(b, 1), 0);
	AWAIT(puts->finals == 1, 1000);
	CHECK_EQ(puts->failures, 0);
	rig_end();
}

TEST(dead_rails_are_noticed_together)
{
	struct op *put;

	rig_begin_sim(1);
	a = add_rails_node("", "tcp tcp1 tcp2 tcp3");
	b = add_rails_node("", "tcp tcp1 tcp2 tcp3");
	warm_up();
	rig_run_for(5000);
	EXPOSE(b, .length = 8, .flags = OPEN);
	CHECK_EQ(ulnet_udsp_add(
			 a->engine,
			 &(struct ulnet_udsp){.size = sizeof(struct ulnet_udsp), .src = "tcp[0-2]"},
			 -1),
		 0);
	for (unsigned rail = 0; rail < 3; rail++)
		sim_rail_cut(b, rail, SIM_RAIL_SILENT);
	put = PUT(a, b, .flags = ULNET_PUT_ACK);
	AWAIT(put->ended, 700);
	CHECK_EQ(put->status, 0);
	rig_end();
}

TEST(a_client_that_only_dials_replaces_a_connection_that_its_server_gave_up)
{
	struct op *sink, *puts = op_new();
	struct node client;

	begin_with(1, &layouts[0], (struct sim_node_config){.dial_only = true});
	sink = EXPOSE(b, .length = 8, .flags = OPEN);
	EXPOSE(a, .length = 8, .flags = OPEN);
	CHECK_EQ(outcome(PUT(a, b, .flags = ULNET_PUT_ACK)), 0);
	client = (struct node){.nid = sink->latest.peer};
	for (unsigned rail = 0; rail < 2; rail++) {
		rig_run_for(5000);
		sim_rail_cut(b, rail, SIM_RAIL_SILENT);
		for (unsigned i = 0; i < 2; i++) {
			PUT(b, &client, .into = puts, .flags = ULNET_PUT_ACK);
			rig_run_for(1000);
		}
		restore_all();
	}
	CHECK_EQ(puts->finals, 4);
	CHECK_EQ(puts->failures, 0);
	rig_end();
}

TEST(a_dial_that_was_answered_in_time_survives_a_stall_until_just_past_its_limit)
{
	struct op *ping;

	rig_begin_sim(1);
	a = add_rails_node("timeout=4", "tcp");
	b = add_rails_node("", "tcp");
	b->execs[SIM_CONTROL].frozen = true;
	ping = PING(a, b);
	rig_run_for(10);
	a->execs[SIM_CONTROL].frozen = true;
	b->execs[SIM_CONTROL].frozen = false;
	rig_run_for(4100);
	a->execs[SIM_CONTROL].frozen = false;
	CHECK_EQ(outcome(ping), 0);
	CHECK_COUNTER(a, "dials", 1);
	rig_end();
}

TEST(a_resend_prefers_a_healthy_path_to_one_that_shares_nothing)
{
	rig_begin_sim(1);
	a = add_rails_node("", "tcp tcp1");
	b = add_rails_node("", "tcp tcp tcp1");
	warm_up();
	for (unsigned cut = 0; cut < 2; cut++) {
		struct mix mix;

		sim_rail_cut(b, cut == 0 ? 2 : 0, SIM_RAIL_SILENT);
		start_mix(&mix);
		AWAIT(has_ended(&mix), 500);
		check_mix(&mix);
	}
	rig_end();
}

TEST(a_dial_on_a_silent_rail_delays_no_operation_by_a_second)
{
	EACH_LAYOUT(layout) {
		struct mix mix;

		begin(layout);
		rig_run_for(200000);
		CHECK_COUNTER(a, "conns", 0);
		sim_rail_cut(b, 0, SIM_RAIL_SILENT);
		start_mix(&mix);
		AWAIT(has_ended(&mix), 700);
		check_mix(&mix);
		rig_end();
	}
}

TEST(a_watch_outlives_either_rail_but_not_its_peer)
{
	EACH_LAYOUT(layout) {
		struct op *watch;

		begin(layout);
		watch = WATCH(a, b);
		for (unsigned rail = 0; rail < 2; rail++) {
			struct mix mix;

			sim_rail_cut(b, rail, SIM_RAIL_SILENT);
			start_mix(&mix);
			AWAIT(has_ended(&mix), 1000);
			check_mix(&mix);
			restore_all();
			rig_run_for(10000);
		}
		CHECK(!watch->ended);
		sim_node_crash(b, SIM_CRASH_PROCESS);
		AWAIT(watch->ended, 200);
		CHECK_EQ(watch->status, -ECONNRESET);
		CHECK(ulnet_nid_equal(&watch->final.peer, &b->nid));
		rig_end();
	}
}

TEST(a_watch_outlives_two_of_three_rails)
{
	for (unsigned i = 0; i < 6; i++) {
		unsigned first = i % 3, second = (first + 1 + i / 3) % 3;
		struct op *watch;
		struct mix mix;

		rig_begin_sim(1);
		a = add_rails_node("", "tcp tcp1 tcp2");
		b = add_rails_node("", "tcp tcp1 tcp2");
		warm_up();
		watch = WATCH(a, b);
		sim_rail_cut(b, first, SIM_RAIL_SILENT);
		start_mix(&mix);
		/* The watch may move to the second rail before that is known to be dead. */
		rig_run_for(250);
		sim_rail_cut(b, second, SIM_RAIL_SILENT);
		AWAIT(has_ended(&mix), 1500);
		check_mix(&mix);
		rig_run_for(3000);
		CHECK(!watch->ended);
		cancel(watch);
		rig_end();
	}
}

/* The server cannot dial such a client, and drops its answers. Only the watch can tell. */
TEST(a_watch_ends_if_its_peer_may_have_given_up_an_answer)
{
	struct op *watch, *sink, *answer;
	struct node client;

	begin_with(1, &layouts[2], (struct sim_node_config){.dial_only = true});
	watch = WATCH(a, b);
	sink = EXPOSE(b, .length = 8, .flags = OPEN);
	EXPOSE(a, .length = 8, .flags = OPEN);
	CHECK_EQ(outcome(PUT(a, b, .flags = ULNET_PUT_ACK)), 0);
	client = (struct node){.nid = sink->latest.peer};
	sim_rail_cut(b, 0, SIM_RAIL_LINK_DOWN);
	sim_rail_cut(b, 1, SIM_RAIL_LINK_DOWN);
	answer = PUT(b, &client, .length = 8);
	AWAIT(answer->ended, 6000);
	CHECK(answer->status != 0);
	restore_all();
	AWAIT(watch->ended, 5000);
	CHECK(watch->status != 0);
	rig_end();
}
