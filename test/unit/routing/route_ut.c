/* SPDX-License-Identifier: BSD-3-Clause */
/* An end node's routes: the list, the choice among them, gateway checks and watches. */
#include "site.h"

static int
try_put(struct sim_node *from, const struct sim_node *to)
{
	const struct ulnet_op op = {.size = sizeof(op),
				    .peer = to->nid,
				    .portal = PORTAL,
				    .fn = op_record,
				    .arg = op_new()};

	return ulnet_put(from->cores[0], &op, NULL);
}

TEST(a_wrong_route_is_refused_with_its_cause)
{
	site_begin(&sites[0]);
	CHECK_EQ(TRY_ROUTE(client, server, router->nids[0], .priority = 3), -EEXIST);
	CHECK_EQ(TRY_ROUTE(client, router, router->nids[0], .hops = 1), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "o2ib is one of this node's own nets");
	CHECK_EQ(TRY_ROUTE(client, server, router->nids[1], .hops = 1), -EHOSTUNREACH);
	CHECK_HAS(ulnet_last_error(), "is on none of this node's nets");
	CHECK_EQ(TRY_ROUTE(client, server, client->nid, .hops = 1), -EINVAL);
	CHECK_EQ(TRY_ROUTE(client, server, router->nids[0], .hops = 256), -EINVAL);
	CHECK_EQ(ulnet_route_remove(client->engine, &client->nid, NULL), -ENOENT);
	CHECK_EQ(ulnet_nid_distance(client->engine, &server->nid), ULNET_DISTANCE_ROUTED);
	exchange(client, server, 10);
	CHECK_EQ(ulnet_route_remove(client->engine, &server->nid, &router->nids[0]), 1);
	CHECK_EQ(ulnet_nid_distance(client->engine, &server->nid), -EHOSTUNREACH);
	CHECK_EQ(try_put(client, server), -EHOSTUNREACH);
	rig_end();
}

TEST(a_replacement_with_one_wrong_route_changes_nothing)
{
	struct ulnet_route routes[2];

	site_begin(&sites[0]);
	for (unsigned i = 0; i < 2; i++)
		routes[i] = (struct ulnet_route){.size = sizeof(*routes),
						 .net = server->nid,
						 .gateway = router->nids[i],
						 .priority = 7};
	CHECK_EQ(ulnet_route_replace_all(client->engine, routes, 2), -EHOSTUNREACH);
	CHECK_EQ(route_info(client, router->nids[0]).priority, 0);
	CHECK_EQ(ulnet_route_replace_all(client->engine, routes, 1), 0);
	CHECK_EQ(route_info(client, router->nids[0]).priority, 7);
	exchange(client, server, 10);
	rig_end();
}

TEST(equal_routes_take_turns_and_worse_ones_stand_by)
{
	struct sim_node *equal, *longer, *lower;

	site_begin(&sites[0]);
	equal = site_add_router(&sites[0], 0);
	lower = site_add_router(&sites[0], 1);
	longer = add_router("", sites[0].both);
	CHECK_EQ(TRY_ROUTE(client, server, longer->nids[0], .hops = 2), 0);
	open_buffer(server);
	await_flood(flood(client, server, 100, 10), 100);
	CHECK(counter(router, "route_length") == 500 && counter(equal, "route_length") == 500);
	sim_node_crash(router, SIM_CRASH_PROCESS);
	sim_node_crash(equal, SIM_CRASH_PROCESS);
	sim_run_for(world, 100);
	await_flood(flood(client, server, 100, 10), 100);
	CHECK(counter(longer, "route_length") == 1000 && counter(lower, "route_length") == 0);
	sim_node_crash(longer, SIM_CRASH_PROCESS);
	sim_run_for(world, 100);
	await_flood(flood(client, server, 100, 10), 100);
	CHECK_COUNTER(lower, "route_length", 1000);
	rig_end();
}

TEST(a_udsp_rule_prefers_a_gateway_over_a_better_route)
{
	char gateway[ULNET_NID_STRLEN];
	struct sim_node *lower;

	site_begin(&sites[0]);
	lower = site_add_router(&sites[0], 1);
	ulnet_nid_format(&lower->nid, gateway, sizeof(gateway));
	CHECK_EQ(ulnet_udsp_add(client->engine,
				&(struct ulnet_udsp){.size = sizeof(struct ulnet_udsp),
						     .dst = "tcp",
						     .rte = gateway},
				-1),
		 0);
	exchange(client, server, 10);
	CHECK_COUNTER(router, "route_count", 0);
	rig_end();
}

TEST(a_message_for_a_gateway_that_cannot_be_dialled_takes_another)
{
	FOR_EACH_SITE(site) {
		struct sim_node *absent;

		site_begin_ends(site);
		router = site_add_router(site, 1);
		absent = add_router(site->settings, site->both);
		sim_node_stop(absent);
		ROUTE(client, server, absent->nids[0]);
		exchange(client, server, 10);
		AWAIT(!route_info(client, absent->nids[0]).up, 1000);
		CHECK_IS(route_info(client, absent->nids[0]).reason, "the gateway does not answer");
		rig_end();
	}
}

TEST(new_messages_leave_a_gateway_within_a_second_of_its_losing_power)
{
	FOR_EACH_SITE(site) {
		struct sim_node *second;

		site_begin(site);
		second = site_add_router(site, 0);
		for (unsigned i = 0; i < 4; i++)
			exchange(client, server, 10);
		sim_node_crash(second, SIM_CRASH_HOST);
		open_buffer(server);
		flood(client, server, 2, 10);
		sim_run_for(world, 500);
		await_flood(flood(client, server, 8, 10), 10);
		rig_end();
	}
}

TEST(messages_leave_a_dial_to_a_silent_gateway_within_a_second)
{
	FOR_EACH_SITE(site) {
		struct sim_node *silent;

		site_begin(site);
		silent = add_router(site->settings, site->both);
		sim_rail_cut(silent, 0, SIM_RAIL_SILENT);
		ROUTE(client, server, silent->nids[0]);
		open_buffer(server);
		await_flood(flood(client, server, 8, 10), 1000);
		await_flood(flood(client, server, 8, 10), 10);
		rig_end();
	}
}

TEST(forwarded_messages_leave_a_dial_to_a_silent_gateway_within_a_second)
{
	struct sim_node *silent;

	chain_begin("tcp1");
	silent = add_router("", "tcp tcp1");
	sim_rail_cut(silent, 0, SIM_RAIL_SILENT);
	ROUTE(router, server, silent->nids[0]);
	open_buffer(server);
	await_flood(flood(client, server, 8, 40000), 1000);
	await_flood(flood(client, server, 8, 10), 10);
	CHECK_COUNTER(router, "route_drops", 0);
	rig_end();
}

TEST(messages_wait_for_slow_dials_to_all_gateways)
{
	struct sim_node *slow[2];
	struct op *sink, *puts;

	site_begin_ends(&sites[1]);
	for (unsigned i = 0; i < 2; i++) {
		slow[i] = add_router("", sites[1].both);
		ROUTE(server, client, slow[i]->nids[1]);
		sim_node_freeze(slow[i], true);
		ROUTE(client, server, slow[i]->nids[0]);
	}
	sink = open_buffer(server);
	puts = flood(client, server, 7, 10);
	sim_run_for(world, 4000);
	sim_node_freeze(slow[1], false);
	await_flood(puts, 1000);
	sim_node_freeze(slow[0], false);
	sim_run_for(world, 1000);
	CHECK_EQ(sink->requests, 7);
	rig_end();
}

TEST(a_route_comes_up_within_seconds_of_its_gateway)
{
	FOR_EACH_SITE(site) {
		site_begin(site);
		sim_node_crash(router, SIM_CRASH_PROCESS);
		AWAIT(!route_info(client, router->nids[0]).up, 1000);
		CHECK_EQ(try_put(client, server), -EHOSTUNREACH);
		sim_run_for(world, 300000);
		restart_node(router);
		FORWARDING(router, .state = 0);
		AWAIT(route_info(client, router->nids[0]).up &&
			      route_info(server, router->nids[1]).up,
		      10000);
		exchange(client, server, 10);
		CHECK_EQ(route_info(client, router->nids[0]).changes, 2);
		rig_end();
	}
}

TEST(a_route_is_down_while_the_gateways_far_link_is)
{
	site_begin(&sites[0]);
	ROUTING(client, .check_interval_ms = 1000);
	sim_rail_cut(router, 1, SIM_RAIL_LINK_DOWN);
	AWAIT(!route_info(client, router->nids[0]).up, 3000);
	CHECK_IS(route_info(client, router->nids[0]).reason,
		 "the gateway reports the remote net down");
	ROUTING(client, .flags = ULNET_ROUTING_IGNORE_FAR_SIDE);
	AWAIT(route_info(client, router->nids[0]).up, 1000);
	rig_end();
}

TEST(a_route_of_one_hop_needs_a_gateway_on_its_net)
{
	chain_begin("tcp1");
	UNROUTE(client);
	CHECK_EQ(TRY_ROUTE(client, server, router->nids[0], .hops = 1), 0);
	AWAIT(!route_info(client, router->nids[0]).up, 1000);
	CHECK_HAS(route_info(client, router->nids[0]).reason, "hop is 1");
	rig_end();
}

static struct op *
watch_server(void)
{
	struct op *watch = OP_START(ulnet_watch, client, server, .core = 0);

	sim_run_for(world, 200000);
	CHECK(!watch->ended);
	return watch;
}

TEST(a_watch_ends_when_a_node_beyond_a_router_restarts_or_goes)
{
	struct op *watch;

	site_begin(&sites[0]);
	watch = watch_server();
	sim_node_crash(server, SIM_CRASH_PROCESS);
	restart_node(server);
	ROUTE(server, client, router->nids[1]);
	AWAIT(watch->ended, 2000);
	CHECK_EQ(watch->status, -ECONNRESET);
	watch = watch_server();
	sim_node_crash(server, SIM_CRASH_HOST);
	AWAIT(watch->ended, 55000);
	CHECK_EQ(watch->status, -ETIMEDOUT);
	rig_end();
}

TEST(a_watch_ends_when_a_gateway_dies_with_messages_in_it)
{
	struct op *watch;

	site_begin(&sites[0]);
	site_add_router(&sites[0], 0);
	watch = watch_server();
	sim_node_crash(router, SIM_CRASH_PROCESS);
	AWAIT(watch->ended, 100);
	CHECK_EQ(watch->status, -ECONNRESET);
	rig_end();
}
