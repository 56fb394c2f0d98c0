/* SPDX-License-Identifier: BSD-3-Clause */
/* RDMA devices that are removed and return, and ports that go down and up. */
#include "pair.h"

static const char *const defaults[] = {NULL};
static const struct op_args bulk = {.length = BULK};

static struct ulnet_net_info
info_of(const struct sim_node *node)
{
	struct ulnet_net_info info = {.size = sizeof(info)};

	CHECK_EQ(ulnet_net_get_info(node->net, &info), 0);
	return info;
}

TEST(a_device_is_removed_under_load_and_comes_back)
{
	for (unsigned run = 0; run < 2 * FORMS; run++) {
		struct sim_node_config config = {.cores = 2, .second_settings = defaults};
		struct flood *there, *back, *beside;
		struct op *lasting, *get;
		unsigned mrs;

		rig_begin_sim(run);
		a = add_node_with(forms[run / 2], config);
		b = add_node_with(forms[run / 2], config);
		lasting = EXPOSE(a, .length = BULK, .flags = OPEN, .portal = 2);
		mrs = a->hca->stats.mrs;
		there = flood_start(a, b, 40,
				    (struct op_args){.length = BULK, .unregistered = run % 2});
		back = flood_start(b, a, 40, bulk);
		beside =
			flood_start(a, b, 40, (struct op_args){.length = BULK, .peer = b->nids[1]});
		AWAIT(a->hca->stats.writes > 2, 10);
		sim_hca_set_removed(a->hca, true);
		CHECK(flood_finish(there) > 0 && flood_finish(back) > 0);
		CHECK_EQ(flood_finish(beside), 0);
		CHECK_EQ(outcome(PING(a, b)), -ENETDOWN);
		CHECK(!info_of(a).up && a->hca->stats.devs == 0 && a->hca->stats.mrs == 0);
		CHECK_EQ(outcome(PING_WITH(b, a, .peer = a->nids[1])), 0);

		sim_hca_set_removed(a->hca, false);
		AWAIT(info_of(a).up, 1000);
		CHECK(a->hca->stats.mrs >= mrs);
		CHECK_COUNTER(a, "failovers", 1);
		sim_run_for(world, 1000);
		get = GET(b, a, .length = BULK, .portal = 2);
		CHECK(outcome(get) == 0 && received(get, lasting->original, BULK));
		flood_both_ways(a, b, 20, bulk);
		check_at_rest(a, b);
		rig_end();
	}
}

TEST(the_status_follows_the_link_and_a_failover)
{
	rig_begin_sim(1);
	a = add_node_with("", (struct sim_node_config){.stopped = true});
	b = add_node("");
	sim_hca_set_link(a->hca, false);
	restart_node(a);
	CHECK(!info_of(a).up);
	CHECK_EQ(outcome(PING(a, b)), -ENETDOWN);

	sim_hca_set_link(a->hca, true);
	AWAIT(info_of(a).up, 10);
	flood_both_ways(a, b, 8, bulk);

	/* A port that is down for less than the transport's retry time costs no connection. */
	sim_hca_set_link(a->hca, false);
	AWAIT(!info_of(a).up, 10);
	CHECK_LOGGED("is down");
	sim_hca_set_link(a->hca, true);
	AWAIT(info_of(a).up, 10);
	flood_both_ways(a, b, 8, bulk);
	CHECK_COUNTER(a, "conn_failures", 0);

	/* The address moves to a device with shorter queues and no memory windows. */
	sim_hca_set_removed(a->hca, true);
	AWAIT(!info_of(a).up, 10);
	a->hca->caps.dev.max_wr = 64;
	a->hca->caps.dev.windows = false;
	a->hca->caps.dev.max_indirect = 0;
	sim_hca_set_removed(a->hca, false);
	AWAIT(info_of(a).up, 1000);
	AWAIT(counter(b, "conns") == 0, 250); /* b hears of the loss only now */
	flood_both_ways(a, b, 8, (struct op_args){.length = BULK, .pieces = 4});
	CHECK(peer_info(a, b).queue_depth <= 16 && a->hca->stats.devs == 1);
	rig_end();
}

static uint64_t
net_counter(const struct sim_node *node, unsigned net, const char *name)
{
	uint64_t value = 0;

	CHECK_EQ(ulnet_counter_read(node->engine, node->nets[net], ULNET_ALL_CORES, name, &value),
		 0);
	return value;
}

TEST(each_net_gives_its_own_kind_of_key_to_one_buffer)
{
	static const char *const once[] = {"registration=once", NULL};
	const struct sim_node_config config = {.second_settings = once};
	struct op *sink;

	rig_begin_sim(1);
	a = add_node_with("registration=fastreg", config);
	b = add_node_with("registration=fastreg", config);
	sink = EXPOSE(b, .length = BULK, .flags = OPEN);
	for (unsigned net = 0; net < 2; net++) {
		struct op *put =
			PUT(a, b, .length = BULK, .flags = ULNET_PUT_ACK, .peer = b->nids[net]);

		CHECK(outcome(put) == 0 && received(sink, put->original, BULK));
	}
	for (unsigned net = 0; net < 2; net++) {
		CHECK_EQ(net_counter(b, net, "window_binds"), net == 0);
		CHECK_EQ(net_counter(b, net, "once_regs"), net == 1);
	}
	rig_end();
}

TEST(without_dev_failover_the_net_stays_down)
{
	begin_pair(1, "dev_failover=0", "");
	sim_hca_set_removed(a->hca, true);
	sim_run_idle(world);
	CHECK_LOGGED("dev_failover");
	sim_hca_set_removed(a->hca, false);
	sim_run_for(world, 5000);
	CHECK(!info_of(a).up && outcome(PING(a, b)) == -ENETDOWN);
	rig_end();
}

TEST(a_successor_that_cannot_register_is_tried_again_quietly)
{
	begin_pair(1, "", "");
	a->hca->fail_reg.percent = 100;
	sim_hca_set_removed(a->hca, true);
	sim_hca_set_removed(a->hca, false);
	sim_run_for(world, 5000);
	CHECK(!info_of(a).up && a->hca->fail_reg.failed > 5);
	CHECK_BETWEEN(world->warnings, 2, 3);
	a->hca->fail_reg.percent = 0;
	AWAIT(info_of(a).up, 1000);
	flood_both_ways(a, b, 8, bulk);
	rig_end();
}

TEST(a_stop_during_a_failover_is_clean)
{
	struct sim_node *node;

	rig_begin_sim(1);
	node = add_node("");
	sim_hca_set_removed(node->hca, true);
	AWAIT(node->hca->stats.devs == 0, 100);
	node->slow_lane_ms = 200;
	sim_hca_set_removed(node->hca, false);
	AWAIT(node->hca->stats.devs == 1, 1000);
	CHECK(!info_of(node).up);
	rig_end();
}

TEST(a_device_that_cannot_be_opened_leaves_nothing_behind)
{
	struct sim_node *node;

	rig_begin_sim(1);
	node = add_node_with("", (struct sim_node_config){.stopped = true});
	for (unsigned skip = 0; skip < 2; skip++) {
		node->hca->fail_conn = (struct sim_failure){.skip = skip, .count = 1};
		CHECK(sim_node_start(node) < 0);
	}
	node->hca->fail_reg.count = 1;
	CHECK(sim_node_start(node) < 0);
	node->hca->caps.dev.max_wr = 3;
	CHECK_EQ(sim_node_start(node), -ENOTSUP);
	CHECK(strstr(ulnet_last_error(), "too small") != NULL);
	CHECK(node->blocks == 0 && node->hca->stats.devs == 0);
	rig_end();
}
