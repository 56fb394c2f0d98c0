/* SPDX-License-Identifier: BSD-3-Clause */
/* What a router and an end node refuse. */
#include "lnet/routing/core.h"
#include "site.h"

static void
forge_with(struct sim_node *node, struct ulnet_nid next_hop, struct ul_hdr hdr)
{
	CHECK_EQ(outcome(PING(node, &(struct node){.nid = next_hop})), 0);
	send_header(node->net, next_hop, hdr);
	sim_run_for(world, 10);
}

static void
forge(struct sim_node *node, struct ulnet_nid next_hop, struct ulnet_nid from, struct ulnet_nid to)
{
	forge_with(node, next_hop, empty_put(from, to));
}

static struct ulnet_nid
nid(const char *text)
{
	struct ulnet_nid parsed;

	CHECK_EQ(ulnet_nid_parse(text, &parsed), 0);
	return parsed;
}

static void
allow_only(struct ulnet_net *net, struct ulnet_nid first, struct ulnet_nid second)
{
	char texts[2][ULNET_NID_STRLEN];

	CHECK_EQ(
		ulnet_net_set_allow(net, LIST(ulnet_nid_format(&first, texts[0], sizeof(*texts)),
					      ulnet_nid_format(&second, texts[1], sizeof(*texts)))),
		0);
}

TEST(a_node_with_two_nets_forwards_nothing_unless_told_to)
{
	FOR_EACH_SITE(site) {
		struct op *sink;

		site_begin_ends(site);
		router = add_rails_node(site->settings, site->both);
		ROUTE(server, client, router->nids[1]);
		sink = EXPOSE(server, .flags = OPEN);
		forge(client, router->nids[0], client->nid, server->nid);
		CHECK(counter(router, "route_drops") == 1 && sink->requests == 0);
		CHECK_IS(route_info(server, router->nids[1]).reason,
			 "the gateway has routing turned off");
		FORWARDING(router, .state = 0);
		forge(client, router->nids[0], client->nid, server->nid);
		CHECK_EQ(sink->requests, 1);
		rig_end();
	}
}

TEST(a_router_that_is_off_forwards_latecomers_until_they_must_have_checked)
{
	const struct site idle = {"o2ib", "tcp", "o2ib tcp", "idle_timeout=2"};
	struct op *sink;

	site_begin(&idle);
	sink = EXPOSE(server, .flags = OPEN);
	ROUTING(client, .flags = ULNET_ROUTING_NO_PERIODIC_CHECK);
	AWAIT(counter(router, "conns") == 0, 10000);
	ROUTING(router, .flags = 0);
	AWAIT(router_state(router) == ULNET_ROUTER_OFF, 2000);
	PUT(client, server, .length = 0);
	AWAIT(sink->requests == 1, 100);
	CHECK_COUNTER(router, "route_drops", 0);
	sim_run_for(world, 71000);
	forge(client, router->nids[0], client->nid, server->nid);
	CHECK_COUNTER(router, "route_drops", 1);
	rig_end();
}

TEST(a_router_drops_a_forged_source)
{
	FOR_EACH_SITE(site) {
		struct ulnet_nid claims[4];

		site_begin(site);
		claims[0] = add_rails_node("", site->near)->nid;
		claims[1] = site_add_server(site)->nid;
		claims[2] = router->nids[1];
		claims[3] = nid("192.0.2.9@tcp9");
		for (size_t i = 0; i < UL_COUNT(claims); i++) {
			forge(client, router->nids[0], claims[i], server->nid);
			CHECK_COUNTER(router, "route_refusals", i + 1);
		}
		CHECK_COUNTER(router, "route_count", 0);
		rig_end();
	}
}

TEST(a_router_believes_a_remote_source_only_from_its_gateway)
{
	struct sim_node *stranger;

	chain_begin("tcp1");
	stranger = add_rails_node("", "tcp");
	forge(stranger, router->nids[1], server->nid, client->nid);
	CHECK_LOGGED("no gateway to its source's net");
	CHECK(counter(router, "route_refusals") == 1 && counter(router, "route_count") == 0);
	rig_end();
}

TEST(a_message_with_no_way_on_is_dropped_and_counted)
{
	struct sim_node *neighbour, *second = chain_begin("tcp1");

	neighbour = add_rails_node("", "tcp");
	forge(neighbour, router->nids[1], neighbour->nid, nid("192.0.2.9@tcp9"));
	CHECK_LOGGED("no route to its net is up");
	forge(neighbour, router->nids[1], neighbour->nid, server->nid);
	CHECK_LOGGED("leads back to the net that it came from");
	forge(neighbour, router->nids[1], neighbour->nid, second->nids[0]);
	CHECK_LOGGED("would go back to the net that it came from");
	forge(neighbour, router->nids[1], neighbour->nid, nid("0@lo"));
	CHECK(counter(router, "drop_count") == 4 && counter(router, "route_count") == 0);
	rig_end();
}

TEST(a_routers_allow_lists_apply_on_each_side)
{
	struct sim_node *other;

	site_begin(&sites[0]);
	other = site_add_server(&sites[0]);
	exchange(client, other, 10);
	allow_only(router->nets[1], server->nid, server->nid);
	exchange(client, server, 10);
	PUT(client, other, .length = 10);
	AWAIT(counter(router, "route_drops") == 1, 100);
	CHECK_LOGGED("its next hop is not on the allow list");
	allow_only(router->nets[0], router->nids[0], router->nids[0]);
	AWAIT(!route_info(client, router->nids[0]).up, 2000);
	rig_end();
}

TEST(a_routed_source_passes_an_allow_list_only_through_its_gateway)
{
	struct sim_node *stranger;
	struct op *sink;

	site_begin(&sites[0]);
	stranger = add_rails_node("", "tcp");
	sink = EXPOSE(server, .flags = OPEN);
	allow_only(server->net, router->nids[1], stranger->nid);
	forge(client, router->nids[0], client->nid, server->nid);
	CHECK_LOGGED("its source is not on the allow list");
	CHECK_EQ(ulnet_net_set_allow(server->net, LIST("*@tcp", "*@o2ib")), 0);
	forge(stranger, server->nid, client->nid, server->nid);
	CHECK_LOGGED("no gateway to its source's net");
	forge(stranger, server->nid, router->nids[1], server->nid);
	CHECK(counter(server, "route_refusals") == 3 && sink->requests == 0);
	forge(client, router->nids[0], client->nid, server->nid);
	CHECK_EQ(sink->requests, 1);
	rig_end();
}

/* A service's bulk data is the answer to its own GET, so answers need guarding like requests. */
TEST(no_other_node_answers_for_a_client_of_a_service_with_an_allow_list)
{
	struct sim_node *neighbour, *stranger;
	struct ul_hdr ack;
	struct op *put;

	site_begin(&sites[0]);
	neighbour = add_rails_node("", "o2ib");
	stranger = add_rails_node("", "tcp");
	ul_portal_guard(server->cores[0]->runtime, PORTAL);
	put = PUT(server, client, .portal = LAZY_PORTAL, .flags = ULNET_PUT_ACK);
	sim_run_for(world, 10);
	ack = empty_put(client->nid, server->nid);
	ack.type = UL_HDR_ACK;
	ack.portal = 0;
	ack.stamp = ul_lnet_core_of(server->cores[0])->stamp;
	ack.handle = put->handle;
	forge_with(stranger, server->nid, ack);
	CHECK(!put->ended);
	ack.src_nid = ul_nid_pack(&neighbour->nid);
	forge_with(neighbour, router->nids[0], ack);
	CHECK(!put->ended);
	ack.src_nid = ul_nid_pack(&client->nid);
	forge_with(client, router->nids[0], ack);
	CHECK(put->ended && put->status == 0);
	rig_end();
}

TEST(a_sender_cannot_make_a_router_remember_any_number_of_dead_nodes)
{
	struct ulnet_nid nobody;

	site_begin(&sites[0]);
	nobody = server->nid;
	for (nobody.process = 1; nobody.process <= UL_MAX_DEAD + 1000; nobody.process++) {
		send_header(client->net, router->nids[0], empty_put(client->nid, nobody));
		sim_run_for(world, 1);
	}
	AWAIT(counter(router, "route_dead_drops") == UL_MAX_DEAD + 1000, 20000);
	CHECK_EQ(ul_pool_in_use(ul_routing_core_of(router->cores[0])->neighbour_pool), UL_MAX_DEAD);
	exchange(client, server, MIB);
	rig_end();
}
