/* SPDX-License-Identifier: BSD-3-Clause */
/* What the connections of a core share: transfers, net credits, descriptors and receives. */
#include "kernel.h"
#include "link/o2ib/conn.h"

#define SENDERS 8
#define EACH 200

static const struct o2ib_xfer_pool *
pool_of(const struct sim_node *node)
{
	return &o2ib_ni_core_of(node->net->cores[0])->xfers;
}

/* Park more PUTs on b than its first pool has transfers. */
static void
send_burst(void)
{
	struct op *puts = op_new();

	for (unsigned i = 0; i < SENDERS; i++) {
		struct sim_node *sender = add_node("");

		for (unsigned n = 0; n < EACH; n++)
			PUT(sender, b, .portal = LAZY_PORTAL, .into = puts);
	}
	sim_run_for(world, 100);
}

static void
take_burst(void)
{
	struct op *sink = EXPOSE(b, .portal = LAZY_PORTAL, .length = 8, .flags = OPEN);

	AWAIT(sink->requests == SENDERS * EACH, 3000);
	CHECK_COUNTER(b, "conn_failures", 0);
}

TEST(the_transfers_that_a_burst_took_are_freed_within_seconds)
{
	uint32_t first;

	begin_pair(1, "", "");
	first = pool_of(b)->set->total;
	send_burst();
	CHECK(counter(b, "parked") == (uint64_t)SENDERS * EACH && SENDERS * EACH > first);
	take_burst();
	AWAIT(pool_of(b)->set->total == first, 15000);
	rig_end();
}

TEST(messages_wait_in_the_device_while_there_is_no_memory_for_transfers)
{
	begin_pair(1, "", "");
	b->execs[SIM_SLOW].frozen = true;
	send_burst();
	CHECK(pool_of(b)->batch == 0 && counter(b, "parked") < (uint64_t)SENDERS * EACH);
	b->execs[SIM_SLOW].frozen = false;
	AWAIT(counter(b, "parked") == (uint64_t)SENDERS * EACH, 100);
	take_burst();
	rig_end();
}

/* Add a peer of a, and stop it once it is connected. */
static struct sim_node *
add_stopped_peer(void)
{
	struct sim_node *peer = add_node("");

	CHECK_EQ(outcome(PING(a, peer)), 0);
	sim_node_freeze(peer, true);
	return peer;
}

TEST(a_connection_gets_its_equal_share_of_credits_that_a_stopped_peer_holds)
{
	struct sim_node *stopped;

	begin_pair(1, "credits=40", "");
	stopped = add_stopped_peer();
	for (unsigned i = 0; i < 50; i++)
		PUT(a, stopped, .length = BULK);
	sim_run_for(world, 10);
	CHECK_COUNTER(a, "rendezvous", 40);
	CHECK_EQ(outcome(PING(a, b)), 0);
	sim_node_freeze(b, true);
	for (unsigned i = 0; i < 50; i++)
		PUT(a, b, .length = BULK);
	sim_run_for(world, 10);
	CHECK_COUNTER(a, "rendezvous", 40 + 20);
	rig_end();
}

static void
ignore(const struct ulnet_event *event, void *arg)
{
	(void)event, (void)arg;
}

/* Start GETs until one is refused although the pools have had time to grow. */
static unsigned
get_until_refused(const struct sim_node *peer)
{
	const struct ulnet_op get = {
		.size = sizeof(get), .peer = peer->nid, .portal = PORTAL, .fn = ignore};
	unsigned count = 0, before;

	do {
		for (before = count; ulnet_get(a->cores[0], &get, NULL) == 0;)
			count++;
		sim_run_idle(world);
	} while (count != before);
	return count;
}

TEST(a_stopped_peer_cannot_take_every_descriptor)
{
	begin_pair(1, "ntx=256 pool_growth=2", "");
	CHECK_EQ(get_until_refused(add_stopped_peer()), 512 + 128);
	CHECK_EQ(outcome(PING(a, b)), 0);
	sim_node_freeze(b, true);
	CHECK_EQ(get_until_refused(b), 128);
	rig_end();
}

TEST(shared_receives_are_reserved_for_a_kernels_credits_only)
{
	struct sim_caps caps = sim_default_caps;
	struct kernel *kernel;

	caps.dev.shared_receives = true;
	rig_begin_sim(1);
	a = add_node_with("", (struct sim_node_config){.caps = &caps});
	b = add_node("");
	kernel = add_kernel();
	PUT(a, kernel->node, .length = 8);
	kernel_accept(kernel);
	kernel_dial(kernel, a, 32);
	CHECK_EQ(outcome(PING(a, b)), 0);
	CHECK_EQ(sim_qp_info(sim_qp_at(a->hca, kernel->node->hca, 0)).reserved, 8 + 2);
	CHECK_EQ(sim_qp_info(sim_qp_at(a->hca, kernel->node->hca, 1)).reserved, 32 + 2);
	CHECK_EQ(sim_qp_info(sim_qp_at(a->hca, b->hca, 0)).reserved, 0);
	rig_end();
}

TEST(an_unreachable_peer_cannot_take_every_message_buffer)
{
	struct sim_node *stalled;
	struct op *put;

	rig_begin_sim(1);
	a = add_node("ntx=64 pool_growth=1");
	b = add_node("");
	stalled = add_node("");
	CHECK_EQ(outcome(PING(a, stalled)), 0);
	CHECK_EQ(outcome(PING(a, b)), 0);
	sim_black_hole(a->hca, stalled->hca, true);
	for (unsigned i = 0; i < 100; i++)
		PUT(a, stalled, .length = 1000);
	sim_run_for(world, 10);
	put = PUT(a, b, .length = 1000);
	AWAIT(put->ended, 10);
	CHECK_EQ(put->status, 0);
	rig_end();
}
