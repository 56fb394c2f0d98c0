/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults in routing that Lustre's LNet has shipped. The comments name their tickets. */
#include "site.h"

#define CHECK_STAYED_UP(node, gateway)                                                             \
	CHECK(route_info(node, gateway).up &&route_info(node, gateway).changes == 0)

/* LU-18444 */
TEST(a_dead_node_beyond_a_router_does_not_take_the_route_down)
{
	FOR_EACH_SITE(site) {
		struct sim_node *doomed;

		site_begin(site);
		doomed = site_add_server(site);
		exchange(client, doomed, 10);
		sim_node_crash(doomed, SIM_CRASH_HOST);
		for (unsigned i = 0; i < 30; i++) {
			struct op *lost = GET(client, doomed, .length = 10, .timeout_ms = 10000);

			exchange(client, server, 10);
			AWAIT(lost->ended, 11000);
			CHECK_EQ(lost->status, -ETIMEDOUT);
		}
		CHECK_STAYED_UP(client, router->nids[0]);
		CHECK_COUNTER(client, "conn_failures", 0);
		rig_end();
	}
}

/* LU-17855 */
TEST(messages_for_a_dead_node_are_dropped_at_once)
{
	FOR_EACH_SITE(site) {
		struct sim_node *doomed;

		site_begin(site);
		FORWARDING(router, .buffers = {4, 4, 4});
		doomed = site_add_server(site);
		exchange(client, doomed, 10);
		sim_node_crash(doomed, SIM_CRASH_PROCESS);
		sim_run_for(world, 100);
		flood(client, doomed, 50, 100000);
		AWAIT(counter(router, "route_dead_drops") == 50, 100);
		CHECK_COUNTER(router, "drop_length", 50 * 100000);
		CHECK_EQ(router_pool(router, ULNET_ROUTER_LARGE).used, 0);
		exchange(client, server, 100000);
		rig_end();
	}
}

/* LU-17854 */
TEST(a_slow_node_gets_messages_that_have_waited_for_longer_than_any_timeout)
{
	FOR_EACH_SITE(site) {
		struct op *sink, *puts = op_new();
		uint64_t began;

		site_begin_ends(site);
		router =
			add_router("timeout=10 transaction_timeout=10 peer_timeout=10", site->both);
		ROUTE(client, server, router->nids[0]);
		ROUTE(server, client, router->nids[1]);
		sink = EXPOSE(server, .flags = OPEN, .buf = flat(rig_memory(MIB, 0), MIB));
		exchange(server, client, 10);
		sim_rail_slow(router, 1, 0, 1);
		began = world->now;
		for (unsigned i = 0; i < 60; i++)
			PUT(client, server, .into = puts, .buf = flat((void *)some_bytes(), MIB));
		AWAIT(sink->requests == 60, 90000);
		CHECK_BETWEEN(ms_since(began), 50000, 90000);
		CHECK_EQ(sink->failed_requests, 0);
		CHECK_COUNTER(router, "drop_count", 0);
		rig_end();
	}
}

/* LU-17440 */
TEST(a_request_is_answered_through_a_router_that_is_no_gateway)
{
	FOR_EACH_SITE(site) {
		struct sim_node *other;

		site_begin(site);
		CHECK_EQ(ulnet_setting_set(client->engine, "discovery", 0),
			 0); /* it would be counted */
		other = add_router(site->settings, site->both);
		ROUTE(client, server, other->nids[0]);
		for (unsigned i = 0; i < 2; i++) {
			exchange(client, server, 100000);
			CHECK_EQ(outcome(PING(client, server)), 0);
		}
		CHECK(counter(other, "route_count") == 6 && counter(router, "route_count") == 6);
		rig_end();
	}
}

/* LU-13779 */
TEST(the_asymmetry_check_drops_a_message_without_a_route_back)
{
	struct sim_node *other;
	struct op *sink;

	site_begin(&sites[0]);
	other = add_router("", sites[0].both);
	ROUTING(server, .flags = ULNET_ROUTING_DROP_ASYMMETRIC);
	sink = open_buffer(server);
	await_flood(flood(client, server, 1, 10), 100);
	UNROUTE(server);
	flood(client, server, 1, 10);
	AWAIT(counter(server, "route_refusals") == 1, 100);
	ROUTE(server, client, other->nids[1]);
	flood(client, server, 1, 10);
	AWAIT(counter(server, "route_refusals") == 2, 100);
	CHECK_EQ(sink->requests, 1);
	rig_end();
}

/* LU-14945 */
TEST(a_route_without_a_hop_count_may_have_several)
{
	chain_begin("tcp1");
	sim_run_for(world, 200000);
	CHECK(route_info(client, router->nids[0]).multi_hop);
	CHECK_STAYED_UP(client, router->nids[0]);
	CHECK_EQ(outcome(PING(client, server)), 0);
	rig_end();
}

/* LU-14206 */
TEST(a_gateway_that_is_connected_but_never_replies_goes_down)
{
	FOR_EACH_SITE(site) {
		site_begin(site);
		CHECK_EQ(ulnet_setting_set(client->engine, "discovery", 0), 0);
		ROUTING(client, .check_interval_ms = 2000, .ping_timeout_ms = 1000);
		router->execs[0].frozen = true;
		AWAIT(!route_info(client, router->nids[0]).up, 3500);
		router->execs[0].frozen = false;
		AWAIT(route_info(client, router->nids[0]).up, 3500);
		rig_end();
	}
}

/* LU-13714 */
TEST(a_router_reports_a_net_down_on_which_nobody_has_a_route)
{
	site_begin(&sites[0]);
	UNROUTE(server);
	for (unsigned i = 0; i < 18; i++) {
		CHECK_EQ(outcome(PING(router, server)), 0);
		sim_run_for(world, 10000);
	}
	CHECK_IS(route_info(client, router->nids[0]).reason,
		 "the gateway reports the remote net down");
	ROUTE(server, client, router->nids[1]);
	AWAIT(route_info(client, router->nids[0]).up, 5000);
	exchange(client, server, 10);
	rig_end();
}

/* LU-16106 */
TEST(a_gateway_that_is_assumed_down_is_checked_and_comes_up)
{
	site_begin(&sites[0]);
	UNROUTE(client);
	ROUTING(client, .flags = ULNET_ROUTING_CHECK_BEFORE_USE);
	ROUTE(client, server, router->nids[0]);
	CHECK_IS(route_info(client, router->nids[0]).reason, "the gateway has not answered yet");
	AWAIT(route_info(client, router->nids[0]).up, 100);
	exchange(client, server, 10);
	rig_end();
}

/* LU-13605 */
TEST(routers_keep_the_destination_nid)
{
	chain_begin("tcp1 tcp1");
	for (unsigned i = 0; i < 8; i++) {
		struct op *sink = EXPOSE(server, .length = 10, ONCE), *answer;

		CHECK_EQ(outcome(PUT(client, RAIL(server, i / 4), .length = 10,
				     .flags = ULNET_PUT_ACK)),
			 0);
		AWAIT(sink->ended, 100);
		/* What the server sends back comes from the NID that the request was for. */
		answer = EXPOSE(client, .length = 10, .peer = server->nids[i / 4], ONCE);
		PUT(server, client, .length = 10, .peer_core = sink->latest.peer_core);
		AWAIT(answer->ended, 100);
	}
	rig_end();
}

/* LU-20379 */
TEST(one_dead_local_interface_does_not_make_a_route_flap)
{
	for (unsigned i = 0; i < 4; i++) {
		site_begin_ends(&(struct site){"o2ib o2ib", "tcp", NULL, ""});
		CHECK_EQ(ulnet_setting_set(client->engine, "discovery", 0), 0);
		router = site_add_router(&sites[0], 0);
		sim_rail_cut(client, i % 2, i / 2 ? SIM_RAIL_SILENT : SIM_RAIL_LINK_DOWN);
		sim_run_for(world, 600000);
		CHECK_STAYED_UP(client, router->nids[0]);
		open_buffer(server);
		await_flood(flood(client, server, 10, 10), 1000);
		rig_end();
	}
}

/* LU-15135 */
TEST(a_router_that_is_turned_off_under_load_loses_nothing)
{
	FOR_EACH_SITE(site) {
		struct op *sinks[2];
		unsigned sent = 0;

		site_begin(site);
		site_add_router(site, 0);
		sinks[0] = open_buffer(server);
		sinks[1] = open_buffer(client);
		while (router->state == SIM_RUNNING || sent % 16 != 0) {
			struct op *out = flood(client, server, 4, 50000),
				  *back = flood(server, client, 4, 10);

			if (++sent == 3)
				ROUTING(router, .flags = 0);
			if (router->state == SIM_RUNNING &&
			    router_state(router) == ULNET_ROUTER_OFF)
				sim_node_begin_stop(router);
			await_flood(out, 1000);
			await_flood(back, 1000);
			sim_run_for(world, 200);
			CHECK(sent <= 32);
		}
		CHECK(sinks[0]->requests == 4 * sent && sinks[1]->requests == 4 * sent);
		rig_end();
	}
}
