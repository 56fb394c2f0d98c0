/* SPDX-License-Identifier: BSD-3-Clause */
/* Peers that are defined by hand, and the other calls of <ulnet/peer.h>. */
#include "rails.h"
#include "scripted.h"

#define MR ULNET_PEER_MULTI_RAIL

/* @nids has the primary NID first, and ends with the wildcard. */
static struct ulnet_node_opts *
opts(uint32_t flags, const struct ulnet_nid *nids)
{
	static struct ulnet_node_opts made;

	made = (struct ulnet_node_opts){sizeof(made), flags, nids[0], nids + 1, 0, 0};
	while (made.nids[made.count].type != 0)
		made.count++;
	return &made;
}

#define ADD(node, flags, ...) ulnet_node_add((node)->engine, opts(flags, NIDS(__VA_ARGS__)))
#define REMOVE(node, flags, ...) ulnet_node_remove((node)->engine, opts(flags, NIDS(__VA_ARGS__)))

static struct ulnet_nid
other(uint32_t number)
{
	struct ulnet_nid nid = a->nid;

	nid.addr[0] += 0x1000 + number;
	return nid;
}

TEST(peers_by_hand_use_both_rails_without_discovery)
{
	FOR_EACH_LAYOUT(rails) {
		begin(*rails, *rails);
		set(a, "discovery", 0);
		set(b, "discovery", 0);
		CHECK_EQ(ADD(a, MR, b->nids[0], b->nids[1]), 0);
		CHECK_EQ(ADD(b, MR, a->nids[1], a->nids[0]), 0);
		rig_run_for(5000);
		CHECK_COUNTER(a, "dials", 0);
		meet(a, b);
		CHECK_IS(spread(a, b->nid, 10), "5 5");
		for (unsigned i = 0; i < 11; i++)
			CHECK_NID(sink->events[i].peer, a->nids[1]);
		CHECK_COUNTER(b, "pushes_received", 0);
		rig_end();
	}
}

TEST(a_peer_by_hand_is_reached_while_its_primary_nid_is_dead)
{
	begin("tcp tcp", "tcp tcp");
	CHECK_EQ(ADD(a, MR, b->nids[0], b->nids[1]), 0);
	sim_rail_cut(b, 0, SIM_RAIL_SILENT);
	send_puts(a, b->nid, 4);
	rig_end();
}

TEST(discovery_changes_neither_the_nids_nor_the_flag_of_a_peer_by_hand)
{
	begin("tcp tcp", "tcp tcp");
	CHECK_EQ(ADD(a, 0, b->nid), 0);
	meet(a, b);
	rig_run_for(2000);
	CHECK(peer_of(a, b->nid).count == 1 && peer_of(a, b->nid).flags == ULNET_PEER_BY_HAND);
	CHECK_IS(spread(a, b->nid, 6), "6 0");
	rig_end();
}

TEST(a_peer_by_hand_takes_nids_from_a_discovered_one)
{
	begin("tcp tcp", "tcp tcp");
	meet(a, b);
	CHECK_EQ(ADD(a, MR, other(1), b->nids[1]), 0);
	rig_run_for(1000);
	CHECK_NID(peer_of(a, b->nids[1]).primary, other(1));
	CHECK_EQ(peer_of(a, b->nid).count, 1);
	CHECK_EQ(REMOVE(a, 0, other(1)), 0);
	CHECK_EQ(ulnet_node_discover(a->engine, &b->nid, 0), 0);
	rig_run_for(300);
	CHECK_EQ(peer_of(a, b->nid).count, 2);
	CHECK_EQ(ADD(a, MR, b->nids[1], b->nids[0]), 0);
	CHECK_NID(peer_of(a, b->nid).primary, b->nids[1]);
	CHECK_IS(spread(a, b->nid, 6), "3 3");
	rig_end();
}

TEST(a_refused_change_changes_nothing)
{
	struct ulnet_nid many[ULNET_MAX_PEER_NIDS + 2] = {0};

	begin("tcp", "tcp");
	CHECK_EQ(ADD(a, MR | ULNET_PEER_LOCKED, other(1), other(2), other(2), other(1)), 0);
	CHECK_EQ(ADD(a, MR, other(3), other(4), other(2)), -EEXIST);
	CHECK_HAS(ulnet_last_error(), "belongs to the peer");
	CHECK_EQ(ADD(a, MR, other(2), other(4)), -EEXIST);
	CHECK_EQ(ADD(a, 0, other(1)), -EPERM);
	CHECK_EQ(ADD(a, 0, other(3), other(4)), -EPERM);
	CHECK_EQ(ADD(a, MR, other(3), a->nid), -EINVAL);
	CHECK_EQ(ADD(a, MR, other(3), {.type = ULNET_NET_SHM, .addr = {1}}), -EINVAL);
	for (uint32_t i = 0; i < ULNET_MAX_PEER_NIDS; i++)
		many[i] = other(i != 0 ? 10 + i : 1);
	CHECK_EQ(ulnet_node_add(a->engine, opts(MR, many)), -E2BIG);
	CHECK_EQ(REMOVE(a, 0, other(2)), -ENOENT);
	CHECK_EQ(REMOVE(a, 0, other(1), other(2), other(3)), -ENOENT);
	CHECK_EQ(REMOVE(a, 0, other(1), other(2), other(1)), -EBUSY);
	CHECK_EQ(REMOVE(a, 0, other(1)), -EBUSY);
	CHECK(peer_count(a) == 1 && peer_of(a, other(2)).count == 2);

	CHECK_EQ(REMOVE(a, 0, other(1), other(2)), 0);
	CHECK_EQ(ulnet_node_add(a->engine, opts(MR, many)), 0);
	CHECK_EQ(peer_of(a, other(1)).count, ULNET_MAX_PEER_NIDS);
	CHECK_EQ(REMOVE(a, ULNET_PEER_FORCE, other(1)), 0);
	CHECK_EQ(peer_count(a), 0);
	rig_end();
}

TEST(a_peer_is_added_whole_or_not_at_all_when_memory_is_short)
{
	int rc = -ENOMEM;

	begin("tcp", "tcp");
	for (unsigned allowed = 0; rc != 0; allowed++) {
		a->fail_alloc = (struct sim_failure){.skip = allowed, .count = 1};
		rc = ADD(a, MR, other(1), other(2), other(3));
		a->fail_alloc = (struct sim_failure){0};
		CHECK(rc == 0 ? allowed >= 4 : rc == -ENOMEM && peer_count(a) == 0);
	}
	CHECK_EQ(peer_of(a, other(3)).count, 3);
	rig_end();
}

TEST(a_nid_that_is_removed_under_load_loses_no_message)
{
	struct op *puts;

	begin("o2ib o2ib", "o2ib o2ib");
	meet(a, b);
	puts = op_new();
	for (unsigned i = 0; i < 300; i++) {
		PUT(a, b, .into = puts, .flags = ULNET_PUT_ACK);
		if (i % 30 == 0)
			CHECK_EQ(ADD(a, MR, b->nids[0], b->nids[1]), 0);
		if (i % 30 == 10)
			CHECK_EQ(REMOVE(a, 0, b->nids[0], b->nids[1]), 0);
		if (i % 30 == 20)
			CHECK_EQ(REMOVE(a, 0, b->nids[0]), 0);
		rig_step(false);
	}
	AWAIT(puts->finals == 300, 1000);
	CHECK_EQ(puts->failures, 0);
	CHECK_EQ(sink->requests, 1 + 300);
	rig_end();
}

/* It goes on sending from both NIDs, and has no reason to push again. */
TEST(a_peer_that_is_removed_while_it_is_connected_is_discovered_again)
{
	for (unsigned rails = 1; rails <= 2; rails++) {
		begin("tcp tcp", rails == 1 ? "tcp" : "tcp tcp");
		meet(a, b);
		CHECK_EQ(REMOVE(b, 0, a->nids[0]), 0);
		rig_run_for(300);
		send_puts(a, b->nid, 4);
		for (unsigned i = 1; i <= 4; i++)
			CHECK_NID(sink->events[i].peer, a->nids[0]);
		rig_end();
	}
}

TEST(a_node_with_one_rail_discovers_on_request)
{
	struct ulnet_nid nowhere = {.type = ULNET_NET_O2IB, .addr = {1}};

	begin("tcp", "tcp");
	CHECK_EQ(ulnet_node_discover(a->engine, &nowhere, 10), -EHOSTUNREACH);
	CHECK_EQ(ulnet_node_discover(a->engine, &a->nid, 10), -EINVAL);
	CHECK_EQ(ulnet_node_discover(a->engine, &b->nid, 10), -ETIMEDOUT);
	rig_run_for(300);
	CHECK_EQ(peer_of(a, b->nid).flags, MR);
	CHECK_COUNTER(b, "pushes_received", 1);
	rig_end();
}

TEST(an_operation_waits_for_a_new_pair_when_the_ready_ones_refuse)
{
	struct op *put;

	begin("tcp tcp tcp", "tcp tcp tcp");
	CHECK_EQ(ADD(a, MR, b->nids[0], b->nids[1], b->nids[2]), 0);
	meet(a, b);
	CHECK_EQ(sim_rail_remove(b, 0), 0);
	CHECK_EQ(sim_rail_remove(b, 1), 0);
	sim_run_for(world, 10);
	/* The pair of the new interface is not ready before its ping and its push are answered. */
	sim_rail_slow(b, 2, 5000, 0);
	CHECK_EQ(sim_rail_remove(a, 2), 0);
	CHECK_EQ(sim_rail_add(a, 2), 0);
	put = PUT(a, b, .flags = ULNET_PUT_ACK);
	CHECK_EQ(outcome(put), 0);
	rig_end();
}
