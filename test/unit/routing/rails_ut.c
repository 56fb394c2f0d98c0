/* SPDX-License-Identifier: BSD-3-Clause */
/* Multi-Rail on each side of a router. */
#include "site.h"

static const struct site two_rails[] = {
	{"o2ib o2ib", "tcp tcp", "o2ib tcp o2ib tcp", ""},
	{"tcp tcp", "o2ib o2ib", "tcp o2ib tcp o2ib", ""},
	{"o2ib o2ib", "tcp tcp", "o2ib tcp o2ib tcp", "extensions=0"},
};

static void
check_spread(const struct sim_node *node, unsigned first, unsigned second, uint64_t bytes)
{
	CHECK_BETWEEN(sim_rail_bytes(node, first), bytes / 3, 2 * bytes / 3);
	CHECK_BETWEEN(sim_rail_bytes(node, second), bytes / 3, 2 * bytes / 3);
}

TEST(both_rails_of_each_side_carry_one_sources_messages)
{
	for (const struct site *site = two_rails; site < two_rails + 2; site++) {
		struct op *sink;

		site_begin(site);
		sim_run_for(world, 1000);
		sink = EXPOSE(server, .flags = OPEN, .peer = client->nid,
			      .buf = flat(rig_memory(MIB, 0), MIB));
		for (unsigned i = 0; i < 24; i++)
			PUT(client, server, .buf = flat((void *)some_bytes(), MIB));
		AWAIT(sink->requests == 24, 1000);
		check_spread(client, 0, 1, 24 * MIB);
		check_spread(router, 1, 3, 24 * MIB);
		CHECK_EQ(world->warnings, 0);
		rig_end();
	}
}

TEST(nothing_is_refused_while_the_nodes_discover_each_other)
{
	for (const struct site *site = two_rails; site < two_rails + UL_COUNT(two_rails); site++) {
		site_begin_ends(site);
		router = add_router(site->settings, site->both);
		ROUTE(client, server, router->nids[2]);
		ROUTE(server, client, router->nids[3]);
		for (unsigned i = 0; i < 20; i++)
			exchange(client, server, 10);
		CHECK_EQ(world->warnings, 0);
		rig_end();
	}
}

TEST(a_router_waits_for_its_first_check_before_it_refuses_a_gateways_other_nid)
{
	struct sim_node *second;

	site_begin_ends(&(struct site){"o2ib", "tcp1", NULL, ""});
	router = add_router("", "o2ib tcp tcp");
	second = add_router("", "tcp tcp1");
	CHECK_EQ(ulnet_setting_set(second->engine, "discovery", 0), 0);
	ROUTE(client, server, router->nids[0]);
	ROUTE(router, server, second->nids[0]);
	ROUTE(server, client, second->nids[1]);
	sim_run_for(world, 10);
	ROUTE(second, client, router->nids[2]);
	exchange(client, server, 10);
	CHECK_COUNTER(second, "route_drops", 0);
	rig_end();
}

TEST(an_end_node_waits_for_its_first_check_before_it_refuses_a_gateways_other_nid)
{
	struct op *sink, *put;

	site_begin_ends(&(struct site){"o2ib", "tcp", NULL, ""});
	router = add_router("", "o2ib tcp tcp");
	CHECK_EQ(ulnet_setting_set(server->engine, "discovery", 0), 0);
	ROUTING(server, .flags = ULNET_ROUTING_DROP_ASYMMETRIC);
	sink = open_buffer(server);
	ROUTE(client, server, router->nids[0]);
	CHECK_EQ(outcome(PING(router, server)), 0);
	sim_run_for(world, 10);
	ROUTE(server, client, router->nids[2]);
	server->execs[SIM_CONTROL].frozen = true;
	put = flood(client, server, 1, 10);
	sim_run_for(world, 20);
	server->execs[SIM_CONTROL].frozen = false;
	await_flood(put, 100);
	CHECK_EQ(sink->requests, 1);
	CHECK_COUNTER(server, "route_drops", 0);
	rig_end();
}

TEST(the_ends_keep_their_nids_when_any_one_rail_is_lost)
{
	for (const struct site *site = two_rails; site < two_rails + 2; site++) {
		for (unsigned rail = 0; rail < 8; rail++) {
			site_begin(site);
			sim_run_for(world, 1000);
			exchange(client, server, 10);
			sim_rail_cut(rail < 4   ? router
				     : rail < 6 ? client
						: server,
				     rail < 4 ? rail : rail % 2, SIM_RAIL_LINK_DOWN);
			sim_run_for(world, 1000);
			for (unsigned i = 0; i < 4; i++) {
				exchange(client, server, 10000);
				exchange(server, client, 10);
			}
			CHECK_EQ(route_info(client, router->nids[0]).changes, 0);
			rig_end();
		}
	}
}

TEST(new_messages_leave_a_silent_rail_of_either_hop_within_a_second)
{
	for (const struct site *site = two_rails; site < two_rails + 2; site++) {
		for (unsigned rail = 0; rail < 4; rail++) {
			site_begin(site);
			sim_run_for(world, 10000); /* until discovery's monitors have ended */
			open_buffer(server);
			await_flood(flood(client, server, 8, 40000), 100);
			sim_rail_cut(router, rail, SIM_RAIL_SILENT);
			flood(client, server, 8, 40000);
			sim_run_for(world, 500);
			await_flood(flood(client, server, 8, 40000), 100);
			rig_end();
		}
	}
}

TEST(a_gateway_that_answers_on_one_nid_is_dialled_on_the_other_at_once)
{
	site_begin_ends(&(struct site){"tcp", "o2ib", NULL, ""});
	router = add_router("", "tcp o2ib tcp");
	CHECK_EQ(ulnet_setting_set(client->engine, "discovery", 0), 0);
	ROUTE(client, server, router->nids[0]);
	ROUTE(server, client, router->nids[1]);
	exchange(client, server, 10);
	CHECK_EQ(sim_rail_remove(router, 0), 0);
	sim_run_for(world, 200);
	CHECK(outcome(flood(client, server, 1, 10)) != 0);
	CHECK_EQ(sim_rail_add(router, 0), 0);
	sim_run_for(world, 300);
	exchange(client, server, 10);
	rig_end();
}

TEST(a_reply_from_a_nid_that_messages_cannot_take_does_not_clear_a_gateway)
{
	const struct site site = {"tcp", "o2ib", "tcp o2ib", ""};
	struct sim_node *cut;

	site_begin_ends(&site);
	CHECK_EQ(ulnet_setting_set(client->engine, "discovery", 0), 0);
	router = site_add_router(&site, 0);
	cut = add_router("", "tcp o2ib tcp");
	ROUTE(client, server, cut->nids[0]);
	ROUTE(server, client, cut->nids[1]);
	open_buffer(server);
	await_flood(flood(client, server, 8, 10), 100);
	sim_run_for(world, 1000);
	sim_rail_cut(cut, 0, SIM_RAIL_SILENT);
	flood(client, server, 2, 10);
	sim_run_for(world, 500);
	for (unsigned i = 0; i < 200; i++) {
		await_flood(flood(client, server, 2, 10), 10);
		sim_run_for(world, 5);
	}
	rig_end();
}

TEST(a_kernel_is_sent_to_by_its_other_nid_only_after_a_failure)
{
	struct op *sink;

	site_begin(&two_rails[2]);
	sim_run_for(world, 1000);
	sink = open_buffer(server);
	await_flood(flood(client, server, 8, MIB), 1000);
	CHECK_BETWEEN(server->hcas[1]->stats.bytes_received, 0, 10000);
	sim_rail_cut(server, 0, SIM_RAIL_LINK_DOWN);
	sim_run_for(world, 1000);
	await_flood(flood(client, server, 8, MIB), 1000);
	CHECK_EQ(sink->requests, 16);
	rig_end();
}

TEST(a_message_for_a_removed_nid_does_not_cost_the_gateways_connection)
{
	struct op *puts;

	site_begin(&(struct site){"tcp", "o2ib1 o2ib1", "tcp o2ib1 o2ib1", ""});
	open_buffer(server);
	await_flood(flood(client, server, 10, 10), 1000);
	sim_run_for(world, 1000);
	server->execs[SIM_CONTROL].frozen = true;
	CHECK_EQ(sim_rail_remove(server, 0), 0);
	puts = flood(client, server, 10, 10);
	sim_run_for(world, 100);
	server->execs[SIM_CONTROL].frozen = false;
	CHECK(counter(server, "route_drops") != 0 && puts->finals < puts->started);
	CHECK_COUNTER(server, "protocol_errors", 0);
	rig_end();
}
