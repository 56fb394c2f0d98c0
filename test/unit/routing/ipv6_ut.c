/* SPDX-License-Identifier: BSD-3-Clause */
/* Routes to and from IPv6 nets. A node with extensions=0 stands for a kernel. */
#include "site.h"

/* The client is on tcp over IPv6. Bit 0 of @far_ipv6 says whether the server is too. */
static void
begin(const char *far, const char *both, unsigned far_ipv6, const char *far_settings)
{
	rig_begin_sim(1);
	client = add_node_with("", (struct sim_node_config){.rails = "tcp", .ipv6 = 1});
	server = add_node_with(far_settings,
			       (struct sim_node_config){.rails = far, .ipv6 = far_ipv6});
	router = add_node_with("",
			       (struct sim_node_config){.rails = both, .ipv6 = 1 | far_ipv6 << 1});
	ROUTING(router, .flags = ULNET_ROUTING_FORWARD);
	ROUTE(client, server, router->nids[0]);
	ROUTE(server, client, router->nids[1]);
	sim_run_for(world, 100);
}

TEST(ipv6_nids_cross_ipv6_links_and_any_tcp_link_between_ulnet_nodes)
{
	for (unsigned i = 0; i < 3; i++) {
		begin("tcp1", "tcp tcp1", i != 0, i == 2 ? "extensions=0" : "");
		for (uint32_t length = 1; length <= MIB; length *= 32) {
			exchange(client, server, length);
			exchange(server, client, length);
		}
		CHECK_COUNTER(router, "drop_count", 0);
		CHECK_EQ(world->warnings, 0);
		rig_end();
	}
}

TEST(an_ipv6_nid_is_never_cut_short)
{
	for (unsigned tcp = 0; tcp <= 1; tcp++) {
		begin(tcp ? "tcp1" : "o2ib", tcp ? "tcp tcp1" : "tcp o2ib", 0,
		      tcp ? "extensions=0" : "");
		for (uint32_t length = 1; length <= MIB; length *= 1024) {
			uint64_t drops = counter(router, "route_drops");

			CHECK_EQ(outcome(PUT(client, server, .length = length,
					     .flags = ULNET_PUT_ACK, .timeout_ms = 2000)),
				 -ETIMEDOUT);
			CHECK_COUNTER(router, "route_drops", drops + 1);
			CHECK_EQ(outcome(PUT(server, client, .length = length)), -EHOSTUNREACH);
			CHECK_LOGGED("cannot take a routed message with an IPv6 NID");
		}
		CHECK_EQ(counter(server, "protocol_errors") + counter(router, "protocol_errors"),
			 0);
		CHECK_COUNTER(server, "drop_count", 0);
		CHECK_EQ(route_info(server, router->nids[1]).up, 1);
		rig_end();
	}
}
