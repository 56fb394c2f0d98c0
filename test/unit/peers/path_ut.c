/* SPDX-License-Identifier: BSD-3-Clause */
/* The choice of a path: by health, rules, NUMA node and load. */
#include "engine/engine.h"
#include "rails.h"

#define TEXT(nid) ulnet_nid_format(&(nid), (char[ULNET_NID_STRLEN]){0}, ULNET_NID_STRLEN)
#define RULE(node, ...)                                                                            \
	CHECK_EQ(ulnet_udsp_add(                                                                   \
			 (node)->engine,                                                           \
			 &(struct ulnet_udsp){.size = sizeof(struct ulnet_udsp), __VA_ARGS__},     \
			 -1),                                                                      \
		 0)

static void
begin_met(const char *rails)
{
	begin(rails, rails);
	meet(a, b);
}

static void
report(unsigned rail, enum ul_path_result result)
{
	UL_RUN_AS(&a->cores[0]->exec);
	ul_path_report(a->nets[rail]->cores[0], ul_nid_pack(&b->nids[rail]), result);
}

TEST(two_rails_need_two_connections)
{
	begin_met("o2ib o2ib");
	send_puts(a, b->nid, 10);
	CHECK_EQ(net_peer_info(a->nets[0], b->nids[1]).connections, 0);
	CHECK_EQ(net_peer_info(a->nets[1], b->nids[0]).connections, 0);
	rig_end();
}

TEST(rails_are_matched_by_subnet)
{
	rig_begin_sim(1);
	a = add_rails_node("", "tcp tcp tcp");
	b = add_node_with("", (struct sim_node_config){.rails = "tcp tcp tcp", .spare = 1});
	open_sink(b);
	meet(a, b);
	send_puts(a, b->nid, 9);
	CHECK(net_peer_info(a->nets[1], b->nids[1]).connections != 0);
	CHECK(net_peer_info(a->nets[2], b->nids[2]).connections != 0);
	CHECK_EQ(net_peer_info(a->nets[1], b->nids[2]).connections, 0);
	rig_end();
}

TEST(a_spare_pair_takes_over_when_each_side_has_lost_another_rail)
{
	begin_met("tcp tcp");
	sim_rail_cut(a, 0, SIM_RAIL_LINK_DOWN);
	rig_run_for(300);
	sim_rail_cut(b, 1, SIM_RAIL_LINK_DOWN);
	send_puts(a, b->nid, 4);
	AWAIT(net_peer_info(a->nets[1], b->nids[0]).connections != 0, 1);
	rig_end();
}

TEST(a_failure_moves_traffic_at_once_and_a_ping_brings_it_back)
{
	begin_met("tcp tcp");
	a->execs[SIM_CONTROL].frozen = true;
	report(0, UL_PATH_REMOTE_DROPPED);
	CHECK_IS(spread(a, b->nid, 6), "0 6");
	CHECK(health_at(a, b->nid).value == 900 && health_at(a, b->nid).dropped == 1);
	CHECK_EQ(rail_health(a, 0).value, 1000);
	a->execs[SIM_CONTROL].frozen = false;
	AWAIT(health_at(a, b->nid).value == 1000, 100);
	CHECK_BETWEEN(spread(a, b->nid, 6)[0], '3', '4');
	rig_end();
}

TEST(a_local_failure_costs_the_interface_health_too)
{
	begin_met("tcp tcp");
	for (unsigned i = 0; i < 12; i++)
		report(1, UL_PATH_LOCAL_ERROR);
	CHECK(rail_health(a, 1).value == 0 && rail_health(a, 1).errors == 12);
	AWAIT(rail_health(a, 1).value == 1000 && health_at(a, b->nids[1]).value == 1000, 1000);
	CHECK_EQ(ulnet_net_set_health(a->nets[1], 750), 0);
	CHECK_IS(spread(a, b->nid, 4), "4 0");
	rig_run_for(2500);
	CHECK_EQ(rail_health(a, 1).value, 950);
	AWAIT(rail_health(a, 1).value == 1000, 1000);
	CHECK_EQ(ulnet_net_set_health(a->nets[1], 1001), -ERANGE);
	rig_end();
}

TEST(without_health_sensitivity_a_failure_changes_nothing)
{
	begin_met("tcp tcp");
	set(a, "health_sensitivity", 0);
	report(0, UL_PATH_LOCAL_ERROR);
	CHECK_IS(spread(a, b->nid, 6), "3 3");
	rig_end();
}

TEST(rules_choose_nets_nids_and_pairs_but_health_comes_first)
{
	begin_met("tcp tcp o2ib");
	RULE(a, .src = "o2ib");
	CHECK_IS(spread(a, b->nid, 4), "0 0 4");
	CHECK_EQ(ulnet_net_set_health(a->nets[2], 900), 0);
	CHECK_IS(spread(a, b->nid, 4), "2 2 0");
	rig_run_for(1100);
	RULE(a, .dst = "tcp", .priority = 5);
	RULE(a, .src = TEXT(a->nids[1]));
	CHECK_IS(spread(a, b->nid, 4), "0 4 0");
	CHECK_EQ(ulnet_udsp_remove(a->engine, -1), 0);
	RULE(a, .dst = TEXT(b->nids[0]));
	CHECK_IS(spread(a, b->nid, 4), "4 0 0");

	CHECK_EQ(ulnet_udsp_remove(a->engine, -1), 0);
	RULE(a, .src = TEXT(a->nids[1]), .dst = TEXT(b->nids[0]));
	rig_run_for(300);
	uint64_t before = health_at(a, b->nids[0]).sent.put;

	CHECK_IS(spread(a, b->nid, 4), "0 4 0");
	CHECK_EQ(health_at(a, b->nids[0]).sent.put, before + 4);
	rig_end();
}

TEST(the_numa_node_of_the_buffer_or_else_the_core_decides)
{
	struct ulnet_buf far = {.length = 8};
	uint64_t before;

	begin("o2ib o2ib", "o2ib o2ib");
	a->nets[0]->node = 0;
	a->nets[1]->node = 1;
	meet(a, b);
	a->cores[0]->node = 0;
	CHECK_IS(spread(a, b->nid, 4), "4 0");
	CHECK_EQ(ulnet_mem_alloc(a->engine, 4096, 1, &far.addr), 0);
	before = rail_health(a, 1).sent.put;
	for (unsigned i = 0; i < 4; i++)
		CHECK_EQ(outcome(PUT(a, b, .buf = far, .flags = ULNET_PUT_ACK)), 0);
	CHECK_EQ(rail_health(a, 1).sent.put, before + 4);
	set(a, "numa_range", 20);
	send_puts(a, b->nid, 1); /* the rail that has had less goes first */
	CHECK_IS(spread(a, b->nid, 4), "2 2");
	rig_end();
}

static void
check_share(uint64_t fast, uint64_t slow, unsigned low, unsigned high)
{
	CHECK_BETWEEN(100 * slow / (fast + slow), low, high);
}

TEST(a_slower_rail_gets_less)
{
	struct ulnet_buf buf = {.length = 65536};
	struct op *puts;

	begin_met("o2ib o2ib");
	buf.addr = rig_memory(buf.length, 1);
	puts = op_new();
	sim_rail_slow(a, 0, 0, 300);
	sim_rail_slow(a, 1, 0, 100);
	for (unsigned i = 0; i < 400; i++) {
		AWAIT(puts->finals + 16 > i, 1000);
		PUT(a, b, .buf = buf, .into = puts, .flags = ULNET_PUT_ACK);
	}
	CHECK(peer_of(a, b->nid).nids[1].queued_bytes != 0);
	AWAIT(puts->finals == 400, 1000);
	check_share(sim_rail_bytes(a, 0), sim_rail_bytes(a, 1), 20, 32);
	CHECK_EQ(peer_of(a, b->nid).nids[1].queued_bytes, 0);
	rig_end();
}

TEST(large_and_small_messages_that_alternate_load_both_rails)
{
	begin_met("tcp tcp");
	for (unsigned i = 0; i < 40; i++)
		CHECK_EQ(outcome(PUT(a, b, .length = i % 2 ? 8 : 60000, .flags = ULNET_PUT_ACK)),
			 0);
	check_share(sim_rail_bytes(a, 0), sim_rail_bytes(a, 1), 44, 56);
	rig_end();
}

/* Start @count small PUTs before the next poll, and wait for them. */
static void
burst(unsigned count)
{
	struct op *puts = op_new();

	for (unsigned i = 0; i < count; i++)
		PUT(a, b, .into = puts, .flags = ULNET_PUT_ACK);
	AWAIT(puts->finals == count, 1000);
}

static uint64_t
puts_on(unsigned rail)
{
	return rail_health(a, rail).sent.put;
}

TEST(a_small_burst_keeps_to_one_rail_and_a_large_one_takes_both)
{
	uint64_t first, second;

	begin_met("tcp tcp");
	first = puts_on(0);
	burst(20);
	CHECK(puts_on(0) == first || puts_on(0) == first + 20);
	first = puts_on(0);
	second = puts_on(1);
	burst(250);
	check_share(puts_on(0) - first, puts_on(1) - second, 40, 60);
	rig_end();
}

TEST(bursts_and_lone_messages_that_alternate_load_both_rails)
{
	begin_met("tcp tcp");
	for (unsigned i = 0; i < 40; i++)
		burst(i % 2 ? 1 : 20);
	check_share(puts_on(0), puts_on(1), 44, 56);
	rig_end();
}

TEST(a_failure_ends_a_batch)
{
	struct op *puts;
	uint64_t before;
	unsigned rail;

	begin_met("tcp tcp");
	puts = op_new();
	before = a->nets[1]->cores[0]->use.sent[UL_HDR_PUT];
	PUT(a, b, .into = puts, .flags = ULNET_PUT_ACK);
	rail = a->nets[1]->cores[0]->use.sent[UL_HDR_PUT] != before;
	before = a->nets[rail]->cores[0]->use.sent[UL_HDR_PUT];
	report(rail, UL_PATH_REMOTE_DROPPED);
	PUT(a, b, .into = puts, .flags = ULNET_PUT_ACK);
	CHECK_EQ(a->nets[rail]->cores[0]->use.sent[UL_HDR_PUT], before);
	AWAIT(puts->finals == 2, 1000);
	rig_end();
}

TEST(each_message_to_a_peer_with_one_path_is_counted)
{
	uint64_t by_rail, by_peer;

	begin("o2ib tcp", "o2ib");
	meet(a, b);
	by_rail = puts_on(0);
	by_peer = health_at(a, b->nid).sent.put;
	for (unsigned i = 0; i < 12; i++)
		CHECK_EQ(outcome(PUT(a, b, .length = i % 3 ? 8 : 60000,
				     .flags = i % 2 ? ULNET_PUT_ACK : 0)),
			 0);
	CHECK_EQ(puts_on(0), by_rail + 12);
	CHECK_EQ(health_at(a, b->nid).sent.put, by_peer + 12);
	CHECK_EQ(peer_of(a, b->nid).nids[0].queued_bytes, 0);
	rig_end();
}

TEST(a_source_fixes_both_ends)
{
	struct ulnet_op op = {.size = sizeof(op), .portal = PORTAL, .fn = op_record};
	uint64_t before;

	begin_met("tcp tcp o2ib");
	before = health_at(b, a->nids[1]).received.put;
	for (unsigned i = 0; i < 4; i++)
		CHECK_EQ(outcome(PUT(a, b, .source = a->nids[1], .flags = ULNET_PUT_ACK)), 0);
	CHECK_EQ(health_at(b, a->nids[1]).received.put, before + 4);
	CHECK(net_peer_info(a->nets[1], b->nids[0]).connections != 0);
	op.peer = b->nid;
	op.source = a->nids[2];
	CHECK_EQ(ulnet_put(a->cores[0], &op, NULL), -EADDRNOTAVAIL);
	rig_end();
}
