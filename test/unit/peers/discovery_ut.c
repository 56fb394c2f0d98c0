/* SPDX-License-Identifier: BSD-3-Clause */
/* Discovery between ulnet nodes, and the primary NID. */
#include "rails.h"

static const char *const layouts[] = {"tcp tcp", "o2ib o2ib", "tcp o2ib1"};

#define FOR_EACH_LAYOUT(rails)                                                                     \
	for (const char *const *rails = layouts; rails < layouts + 3; rails++)

static struct sim_node *a, *b;
static struct op *sink;

static void
begin(const char *a_rails, const char *b_rails)
{
	rig_begin_sim(1);
	a = add_rails_node("", a_rails);
	b = add_rails_node("", b_rails);
	sink = open_sink(b);
}

TEST(one_message_makes_both_nodes_know_all_nids)
{
	FOR_EACH_LAYOUT(rails)
	{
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
	FOR_EACH_LAYOUT(rails)
	{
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
	CHECK_EQ(health_at(a, b->nids[1]).sent.put, 5);
	rig_end();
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
