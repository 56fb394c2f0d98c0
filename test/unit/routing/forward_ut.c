/* SPDX-License-Identifier: BSD-3-Clause */
/* A router at work: messages of every kind, its counters, and how it shares its buffers. */
#include "site.h"

TEST(puts_and_gets_of_every_size_cross_a_router)
{
	static const uint32_t lengths[] = {0, 1, 3944, 3976, 3977, 4096, 4097, 9000, 65536, MIB};

	FOR_EACH_SITE(site) {
		uint64_t bytes = 0;

		site_begin(site);
		CHECK_EQ(ulnet_setting_set(client->engine, "discovery", 0),
			 0); /* it would be counted */
		for (size_t i = 0; i < UL_COUNT(lengths); i++) {
			exchange(client, server, lengths[i]);
			bytes += 2 * (uint64_t)lengths[i];
		}
		sim_run_idle(world);
		CHECK_COUNTER(router, "route_count", 4 * UL_COUNT(lengths));
		CHECK_COUNTER(router, "route_length", bytes);
		CHECK_COUNTER(router, "drop_count", 0);
		CHECK(counter(router, "recv_length") + counter(router, "send_length") < 2000);
		CHECK_EQ(world->warnings, 0);
		rig_end();
	}
}

TEST(messages_cross_two_routers)
{
	struct sim_node *second = chain_begin("tcp1");

	exchange(client, server, 100);
	exchange(server, client, MIB);
	sim_run_idle(world);
	CHECK_COUNTER(router, "route_count", 8);
	CHECK_COUNTER(second, "route_count", 8);
	rig_end();
}

TEST(a_router_uses_its_own_gateways_in_turn)
{
	struct sim_node *second = chain_begin("tcp1"), *third = add_router("", "tcp tcp1");

	ROUTE(router, server, third->nids[0]);
	ROUTE(third, client, router->nids[1]);
	open_buffer(server);
	for (unsigned i = 0; i < 10; i++)
		await_flood(flood(client, server, 1, 100000), 100);
	CHECK_COUNTER(second, "route_length", 500000);
	CHECK_COUNTER(third, "route_length", 500000);
	rig_end();
}

TEST(a_ulnet_router_passes_on_the_failure_of_a_get)
{
	site_begin(&sites[0]);
	CHECK_EQ(outcome(GET(client, server, .length = 10)), -ENODATA);
	rig_end();
}

TEST(a_put_waits_on_a_lazy_portal_beyond_a_router)
{
	FOR_EACH_SITE(site) {
		site_begin(site);
		for (uint32_t length = 10; length < MIB; length *= 300) {
			struct op *put = PUT(client, server, .portal = LAZY_PORTAL,
					     .length = length, .flags = ULNET_PUT_ACK),
				  *sink;

			AWAIT(counter(server, "parked") == 1, 100);
			exchange(client, server, 100);
			sink = EXPOSE(server, .portal = LAZY_PORTAL, .length = length, ONCE);
			AWAIT(put->ended && sink->ended, 100);
			CHECK(put->status == 0 && received(sink, put->original, length));
		}
		rig_end();
	}
}

TEST(a_process_that_only_dials_is_answered_through_a_router)
{
	FOR_EACH_SITE(site) {
		struct sim_node *process;

		if (site->settings[0] != '\0')
			continue;
		site_begin(site);
		process = add_node_with(
			"", (struct sim_node_config){.rails = site->near, .dial_only = true});
		ROUTE(process, server, router->nids[0]);
		exchange(process, server, 100);
		exchange(server, process, 100000);
		rig_end();
	}
}

static struct sim_node *
add_process(const char *rails, struct ulnet_nid gateway)
{
	struct sim_node *process =
		add_node_with("", (struct sim_node_config){.rails = rails, .dial_only = true});

	ROUTE(process, server, gateway);
	open_buffer(process);
	return process;
}

/* The server's other gateway has no connection to the process, and cannot dial it. */
TEST(any_core_reaches_a_process_through_the_gateway_that_it_uses)
{
	struct sim_node *process;

	site_begin_empty();
	client = add_rails_node("", "o2ib");
	server = add_node_with("", (struct sim_node_config){.rails = "tcp", .cores = 4});
	site_add_router(&sites[0], 0);
	router = site_add_router(&sites[0], 0);
	process = add_process("o2ib", router->nids[0]);
	open_buffer(server);
	await_flood(flood(process, server, 1, 10), 1000);
	for (unsigned i = 0; i < 4; i++)
		CHECK_EQ(outcome(PUT(server, process, .core = i, .portal = FLOOD_PORTAL,
				     .flags = ULNET_PUT_ACK, .timeout_ms = 1000)),
			 0);
	rig_end();
}

TEST(a_process_is_reached_however_many_others_have_been_heard_since)
{
	struct sim_node *process;

	site_begin(&sites[0]);
	site_add_router(&sites[0], 0);
	process = add_process("o2ib", router->nids[0]);
	open_buffer(server);
	await_flood(flood(process, server, 1, 10), 1000);
	for (uint32_t i = 1; i <= 2000; i++) {
		struct ulnet_nid other = client->nid;

		other.process = i;
		send_header(router->nets[1], server->nid, empty_put(other, server->nid));
		sim_run_for(world, 1);
	}
	CHECK_COUNTER(server, "route_refusals", 0);
	await_flood(flood(server, process, 4, 10), 1000);
	rig_end();
}

TEST(a_small_message_that_waits_in_a_router_outlasts_its_sender)
{
	FOR_EACH_SITE(site) {
		struct op *sink, *puts;

		site_begin(site);
		FORWARDING(router, .buffers = {1, 1, 1});
		sink = open_buffer(server);
		sim_node_freeze(server, true);
		puts = op_new();
		while (router_pool(router, ULNET_ROUTER_SMALL).waiting < 2) {
			PUT(client, server, .into = puts, .portal = FLOOD_PORTAL,
			    .buf = flat(rig_memory(3000, 1), 3000));
			sim_run_for(world, 1);
		}
		await_flood(puts, 100);
		sim_node_stop(client);
		sim_run_for(world, 1000);
		sim_node_freeze(server, false);
		AWAIT(sink->requests == puts->started, 1000);
		rig_end();
	}
}

TEST(nodes_and_a_router_with_several_cores_exchange_messages)
{
	FOR_EACH_SITE(site) {
		struct op *puts = op_new(), *gets = op_new();

		rig_begin_sim(1);
		client = add_node_with(site->settings,
				       (struct sim_node_config){.rails = site->near, .cores = 3});
		server = add_node_with(site->settings,
				       (struct sim_node_config){.rails = site->far, .cores = 2});
		router = add_node_with(site->settings,
				       (struct sim_node_config){.rails = site->both, .cores = 4});
		FORWARDING(router, .state = 0);
		ROUTE(client, server, router->nids[0]);
		ROUTE(server, client, router->nids[1]);
		EXPOSE(server, .core = 1, .flags = OPEN, .buf = flat(rig_memory(MIB, 1), MIB));
		for (unsigned i = 0; i < 60; i++) {
			struct ulnet_buf buf = flat(rig_memory(100000, 0), i % 2 ? 100000 : 10);

			PUT(client, server, .core = i % 3, .into = puts, .buf = buf,
			    .flags = ULNET_PUT_ACK);
			GET(client, server, .core = i % 3, .into = gets, .buf = buf);
		}
		await_flood(puts, 1000);
		await_flood(gets, 1000);
		rig_end();
	}
}

TEST(buffers_appear_on_demand_and_go_when_idle)
{
	site_begin(&sites[0]);
	FORWARDING(router, .buffers[ULNET_ROUTER_LARGE] = 24);
	CHECK_EQ(router_pool(router, ULNET_ROUTER_LARGE).allocated, 0);
	open_buffer(server);
	exchange(client, server, 10);
	sim_node_freeze(server, true);
	struct op *puts = flood(client, server, 40, MIB);

	sim_run_for(world, 1000);
	CHECK_EQ(router_pool(router, ULNET_ROUTER_LARGE).used, 8);
	CHECK_BETWEEN(router_pool(router, ULNET_ROUTER_LARGE).allocated, 8, 24);
	CHECK(router_pool(router, ULNET_ROUTER_LARGE).waiting != 0);
	sim_node_freeze(server, false);
	await_flood(puts, 1000);
	sim_run_for(world, 15000);
	CHECK_EQ(router_pool(router, ULNET_ROUTER_LARGE).allocated, 2);
	rig_end();
}

/* On o2ib the sender's link lets other messages pass those that wait. */
TEST(stalled_destinations_leave_buffers_for_the_others)
{
	for (const struct site *site = sites; site < sites + SITES; site += 2) {
		struct sim_node *stalled[3];
		struct op *puts[3];

		site_begin(site);
		FORWARDING(router, .buffers = {16, 16, 16});
		for (size_t i = 0; i < UL_COUNT(stalled); i++) {
			struct sim_node *sender = add_rails_node(site->settings, site->near);

			ROUTE(sender, server, router->nids[0]);
			stalled[i] = site_add_server(site);
			open_buffer(stalled[i]);
			exchange(sender, stalled[i], 10);
			sim_node_freeze(stalled[i], true);
			puts[i] = flood(sender, stalled[i], 20, MIB);
		}
		sim_run_for(world, 1000);
		CHECK(router_pool(router, ULNET_ROUTER_LARGE).waiting != 0);
		exchange(client, server, MIB);
		for (size_t i = 0; i < UL_COUNT(stalled); i++) {
			sim_node_freeze(stalled[i], false);
			await_flood(puts[i], 2000);
		}
		CHECK_COUNTER(router, "drop_count", 0);
		rig_end();
	}
}

/* A kernel router would stop taking this sender's messages after eight. */
TEST(a_stalled_destination_does_not_hold_up_its_senders_other_traffic)
{
	FOR_EACH_SITE(site) {
		struct sim_node *stalled;
		struct op *large, *small;

		site_begin(site);
		stalled = site_add_server(site);
		open_buffer(stalled);
		exchange(client, stalled, 10);
		sim_node_freeze(stalled, true);
		large = flood(client, stalled, 24, MIB);
		small = flood(client, stalled, 500, 4000);
		sim_run_for(world, 1000);
		exchange(client, server, 10);
		exchange(client, server, MIB);
		sim_node_freeze(stalled, false);
		await_flood(large, 2000);
		await_flood(small, 2000);
		rig_end();
	}
}

static void
flood_both_ways(void)
{
	static const uint32_t lengths[] = {0, 3000, 200000};
	struct op *puts[2 * UL_COUNT(lengths)];

	open_buffer(client);
	open_buffer(server);
	for (size_t i = 0; i < UL_COUNT(puts); i++)
		puts[i] = flood(i % 2 ? client : server, i % 2 ? server : client, i < 4 ? 400 : 40,
				lengths[i / 2]);
	for (size_t i = 0; i < UL_COUNT(puts); i++)
		await_flood(puts[i], 3000);
	rig_end();
}

TEST(the_smallest_pools_carry_traffic_both_ways)
{
	struct sim_node *second;

	FOR_EACH_SITE(site) {
		site_begin(site);
		FORWARDING(router, .buffers = {1, 1, 1});
		flood_both_ways();
	}
	second = chain_begin("tcp1");
	FORWARDING(router, .buffers = {1, 1, 1});
	FORWARDING(second, .buffers = {1, 1, 1});
	flood_both_ways();
}

TEST(a_destination_that_comes_back_gets_messages_again)
{
	FOR_EACH_SITE(site) {
		site_begin(site);
		exchange(client, server, 10);
		sim_node_crash(server, SIM_CRASH_PROCESS);
		for (unsigned i = 0; i < 5; i++) {
			sim_run_for(world, 1000);
			PUT(client, server, .length = 10);
		}
		sim_run_for(world, 100);
		CHECK_COUNTER(router, "route_dead_drops", 5);
		restart_node(server);
		ROUTE(server, client, router->nids[1]);
		sim_run_for(world, 10);
		exchange(client, server, 100000);
		rig_end();
	}
}

TEST(a_drain_waits_for_the_check_of_a_peer_that_takes_no_push)
{
	site_begin(&sites[0]);
	CHECK_EQ(ulnet_setting_set(router->engine, "discovery", 0), 0);
	sim_run_for(world, 1000);
	ROUTING(router, .flags = 0);
	sim_run_for(world, 30000);
	CHECK(route_info(client, router->nids[0]).up &&
	      router_state(router) == ULNET_ROUTER_DRAINING);
	AWAIT(router_state(router) == ULNET_ROUTER_OFF, 32000);
	CHECK(!route_info(client, router->nids[0]).up);
	rig_end();
}

TEST(a_router_stops_or_loses_an_interface_while_messages_wait)
{
	for (unsigned way = 0; way < 3; way++) {
		FOR_EACH_SITE(site) {
			struct op *puts;

			site_begin(site);
			FORWARDING(router, .buffers = {4, 4, 4});
			open_buffer(server);
			exchange(client, server, 10);
			sim_node_freeze(server, true);
			puts = flood(client, server, 12, MIB);
			AWAIT(router_pool(router, ULNET_ROUTER_LARGE).waiting != 0, 1000);
			if (way == 2) {
				sim_node_stop(router);
			} else {
				CHECK_EQ(sim_rail_remove(router, way), 0);
				sim_run_for(world, 3000);
				sim_node_freeze(server, false);
				AWAIT(router_pool(router, ULNET_ROUTER_LARGE).used == 0, 3000);
				CHECK_EQ(router_pool(router, ULNET_ROUTER_LARGE).waiting, 0);
			}
			AWAIT(puts->finals == puts->started, 200000);
			rig_end();
		}
	}
}
