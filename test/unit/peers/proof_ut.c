/* SPDX-License-Identifier: BSD-3-Clause */
/* A peer gains nothing by listing NIDs that are not its own. Here c is the one that does. */
#include "link/nid.h"
#include "rails.h"
#include "scripted.h"

static struct sim_node *c;

static void
begin_three(const char *rails)
{
	begin(rails, rails);
	c = add_rails_node("", rails);
	set(c, "discovery", 0);
}

static void
end_three(void)
{
	script.node = NULL;
	rig_end();
}

static void
check_apart(void)
{
	struct op *for_a = EXPOSE(b, .portal = 2, .flags = OPEN, .length = 8, .peer = a->nid);
	struct op *at_c = open_sink(c);

	rig_run_for(2000);
	CHECK_EQ(peer_of(b, c->nid).count, 1);
	CHECK_NID(peer_of(b, c->nid).primary, c->nid);
	send_puts(c, b->nid, 1);
	CHECK_NID(sink->latest.peer, c->nid);
	CHECK_EQ(outcome(GET(c, b, .portal = 2, .length = 8)), -ENODATA);
	cancel(for_a);
	if (a->state == SIM_RUNNING) {
		open_sink(a);
		send_puts(b, a->nid, 8);
	}
	CHECK_EQ(at_c->requests, 0);
}

TEST(listing_the_nids_of_a_known_peer_takes_none)
{
	FOR_EACH_LAYOUT(rails) {
		begin_three(*rails);
		meet(a, b);
		script_list(c, KERNEL_FEATURES, 1, NIDS(a->nids[0], c->nid, a->nids[1]));
		CHECK_EQ(outcome(script_push(b, 0)), 0);
		check_apart();
		CHECK_EQ(peer_of(b, a->nid).count, 2);
		end_three();
	}
}

TEST(listing_the_nid_of_an_unknown_or_absent_node_does_not_make_it_ours)
{
	for (unsigned absent = 0; absent < 2; absent++) {
		begin_three("tcp tcp");
		if (absent)
			sim_node_crash(a, SIM_CRASH_HOST);
		script_list(c, KERNEL_FEATURES, 1, NIDS(a->nid, c->nid));
		CHECK_EQ(outcome(script_push(b, 0)), 0);
		check_apart();
		end_three();
	}
}

TEST(a_list_without_its_sender_says_nothing_of_others)
{
	begin_three("o2ib o2ib");
	meet(a, b);
	script_list(c, KERNEL_FEATURES, 99, NIDS(a->nids[0]));
	CHECK_EQ(outcome(script_push(b, 0)), 0);
	check_apart();
	CHECK_EQ(peer_of(b, a->nid).count, 2);
	end_three();
}

TEST(a_listed_nid_that_the_allow_list_lacks_is_not_dialled)
{
	char first[ULNET_NID_STRLEN];

	begin("tcp tcp", "tcp");
	ulnet_nid_format(&a->nid, first, sizeof(first));
	CHECK_EQ(ulnet_net_set_allow(b->net, (const char *[]){first, NULL}), 0);
	meet(a, b);
	rig_run_for(5000);
	CHECK_EQ(peer_of(b, a->nid).count, 1);
	CHECK_EQ(net_peer_info(b->net, a->nids[1]).connections, 0);
	CHECK_IS(spread(a, b->nid, 10), "10 0");
	rig_end();
}

/* The client a admits only its server b, whose list leads it to dial c. */
TEST(a_host_that_a_server_lists_does_not_pass_the_allow_list_of_a_client)
{
	static const char *const client_rails[] = {"tcp", "tcp tcp"};

	for (unsigned i = 0; i < UL_COUNT(client_rails); i++) {
		struct op *at_a, *at_c;

		rig_begin_sim(1);
		b = add_rails_node("", "tcp tcp");
		c = add_rails_node("", "tcp");
		a = add_node_with("", (struct sim_node_config){.rails = client_rails[i],
							       .dial_only = true,
							       .allow = LIST("10.0.0.1@tcp")});
		open_sink(b);
		at_a = open_sink(a);
		at_c = open_sink(c);
		script_list(b, KERNEL_FEATURES, 1, NIDS(b->nids[0], b->nids[1], c->nid));
		meet(a, b);
		CHECK(net_peer_info(c->net, a->nid).connections != 0);
		CHECK(outcome(PUT(c, a, .flags = ULNET_PUT_ACK, .timeout_ms = 1000)) != 0);
		CHECK(outcome(GET(c, a, .length = 8, .timeout_ms = 1000)) != 0);
		CHECK_EQ(at_a->requests, 0);
		CHECK_IS(spread(b, a->nid, 10), "5 5");

		/* A host that the application itself addresses may answer. */
		send_puts(a, c->nid, 1);
		send_puts(c, at_c->latest.peer, 1);
		end_three();
	}
}

/* As above, but c withdraws its second NID while a is dialling that. */
TEST(a_dial_that_outlasts_the_listing_of_its_nid_does_not_pass_the_allow_list)
{
	for (unsigned wait_ms = 500; wait_ms <= 3000; wait_ms += 500) {
		struct op *at_a;

		rig_begin_sim(1);
		b = add_rails_node("", "tcp tcp");
		c = add_rails_node("", "tcp tcp");
		a = add_node_with("", (struct sim_node_config){.rails = "tcp",
							       .dial_only = true,
							       .allow = LIST("10.0.0.1@tcp")});
		open_sink(b);
		at_a = open_sink(a);
		script_list(b, KERNEL_FEATURES, 1, NIDS(b->nids[0], b->nids[1], c->nid));
		meet(a, b);
		CHECK_EQ(peer_of(a, c->nid).count, 2);
		script_list(c, KERNEL_FEATURES, 100, NIDS(c->nids[0], c->nids[1]));
		CHECK_EQ(sim_rail_remove(c, 1), 0);
		rig_run_for(100);
		sim_rail_cut(c, 1, SIM_RAIL_SILENT);
		rig_run_for(wait_ms);
		script_list(c, KERNEL_FEATURES, 101, NIDS(c->nids[0]));
		CHECK_EQ(outcome(script_push(a, 0)), 0);
		CHECK_EQ(sim_rail_add(c, 1), 0);
		sim_rail_restore(c, 1);
		rig_run_for(4000);
		outcome(PUT(c, a, .source = c->nids[1], .flags = ULNET_PUT_ACK,
			    .timeout_ms = 1000));
		CHECK_EQ(at_a->requests, 0);
		end_three();
	}
}

TEST(a_primary_nid_that_is_taken_off_the_allow_list_is_not_dialled)
{
	char second[ULNET_NID_STRLEN];

	begin("tcp tcp", "tcp");
	open_sink(a);
	meet(a, b);
	ulnet_nid_format(&a->nids[1], second, sizeof(second));
	CHECK_EQ(ulnet_net_set_allow(b->net, (const char *[]){second, NULL}), 0);
	rig_run_for(5000);
	send_puts(b, a->nid, 10);
	CHECK_EQ(net_peer_info(b->net, a->nid).connections, 0);
	CHECK(outcome(PUT(a, b, .source = a->nid, .flags = ULNET_PUT_ACK)) != 0);
	rig_end();
}

TEST(a_node_that_gets_a_dead_peers_second_address_does_not_get_its_name)
{
	begin("tcp tcp", "tcp tcp");
	meet(a, b);
	sim_node_crash(a, SIM_CRASH_PROCESS);
	a->config.spare = 1;
	restart_node(a);
	script_list(a, KERNEL_FEATURES, 1, NIDS(a->nids[0], a->nids[1]));
	for (unsigned i = 0; i < 2; i++) {
		send_puts(a, b->nids[1], 1);
		CHECK_NID(sink->latest.peer, a->nids[1]);
		CHECK_EQ(outcome(script_push(b, 1)), 0);
		rig_run_for(1000);
	}
	end_three();
}

TEST(a_corrupt_push_is_acknowledged_and_followed_by_a_ping)
{
	for (uint32_t length = 0; length < 64; length += 9) {
		struct op *push;

		begin("tcp tcp", "tcp");
		set(a, "discovery", 0);
		script_list(a, KERNEL_FEATURES, 1, NIDS(a->nids[0], a->nids[1]));
		script.length = length;
		push = script_push(b, 0);
		script.length = 64;
		CHECK_EQ(outcome(push), 0);
		AWAIT(peer_of(b, a->nid).count == 2, 300);
		end_three();
	}
}

TEST(pushes_of_ever_new_nids_cause_few_dials_and_keep_no_memory)
{
	struct ulnet_nid nids[30] = {0};
	size_t blocks = 0;

	begin("tcp", "tcp");
	set(a, "discovery", 0);
	for (uint32_t round = 0; round < 200; round++) {
		for (uint32_t i = 0; i < UL_COUNT(nids) - 1; i++) {
			nids[i] = a->nid;
			nids[i].addr[0] += i != 0 ? 0x1000 + round * 32 + i : 0;
		}
		script_list(a, KERNEL_FEATURES, round, nids);
		script_push(b, 0);
		rig_run_for(20);
		blocks = round == 50 ? b->blocks : blocks;
	}
	CHECK_BETWEEN(counter(b, "dials"), 28, 130);
	CHECK(b->blocks <= blocks + 8);
	end_three();
}
