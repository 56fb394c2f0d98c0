/* SPDX-License-Identifier: BSD-3-Clause */
/* Peers, udsp rules, routes and forwarding, in both formats. */
#include "fake_host.h"

#define ETH0 "203.0.113.5@tcp(eth0)"
#define ROUTES(text) "options lnet routes=\"" text "\"\n"

TEST(a_peer_has_its_primary_nid_first)
{
	CHECK_GIVES("peer:\n- peer ni: [nid: 192.0.2.2@tcp, nid: 192.0.2.1@tcp, nid: "
		    "\"2001:db8::1@tcp1\"]\n"
		    "  primary nid: 192.0.2.1@tcp\n  Multi-Rail: True\n"
		    "- {primary nid: 192.0.2.3@tcp, Multi-Rail: False}\n"
		    "- {primary nid: 192.0.2.4@tcp, non_mr: true}\n"
		    "- {peer ni: [nid: \"192.0.2.[5-9/4]@o2ib\"], lock_prim: true}\n",
		    ETH0, 0);
	CHECK_IS(conf_nodes(), "192.0.2.1@tcp 192.0.2.2@tcp 2001:db8::1@tcp1;192.0.2.3@tcp "
			       "single;192.0.2.4@tcp single;192.0.2.5@o2ib 192.0.2.9@o2ib locked;");
}

TEST(nids_and_gateways_may_be_lists)
{
	CHECK_GIVES("peer:\n- primary nid: 192.0.2.1@tcp\n  peer ni:\n"
		    "  - nid: 192.0.2.[2,3]@tcp,192.0.2.4@tcp 192.0.2.5@o2ib\n"
		    "route:\n- net: tcp1\n  gateway: 192.0.2.8@tcp, 192.0.2.9@tcp\n",
		    ETH0, 0);
	CHECK_IS(conf_nodes(),
		 "192.0.2.1@tcp 192.0.2.2@tcp 192.0.2.3@tcp 192.0.2.4@tcp 192.0.2.5@o2ib;");
	CHECK_IS(conf_routes(), "tcp1 192.0.2.8@tcp 0:0;tcp1 192.0.2.9@tcp 0:0;");
	CHECK_REFUSES("route: [{net: tcp1, gateway: \",\"}]\n", 1, "no range");
}

TEST(an_action_may_be_a_list)
{
	CHECK_GIVES("udsp:\n- src: tcp\n  action:\n  - priority: 3\n", ETH0, 0);
	CHECK_IS(conf_rules(), "tcp - - 3;");
}

TEST(a_peer_on_another_fabric_keeps_its_other_nids)
{
	CHECK_GIVES("peer: [{primary nid: 5@kfi, peer ni: [nid: 5@kfi, nid: 192.0.2.5@tcp]}, "
		    "primary nid: 6@kfi]\n",
		    ETH0, 1);
	CHECK_IS(conf_nodes(), "192.0.2.5@tcp;");
}

TEST(ambiguous_peers_are_refused)
{
	CHECK_REFUSES("peer:\n- {primary nid: 192.0.2.1@tcp, nid: 192.0.2.9@tcp}\n- {primary nid: "
		      "192.0.2.2@tcp, nid: 192.0.2.9@tcp}\n",
		      3, "192.0.2.9@tcp belongs to this peer and to that of a.conf:2");
	CHECK_REFUSES("peer:\n- primary nid: 192.0.2.1@tcp\n  primary nid: 192.0.2.2@tcp\n", 3,
		      "start it with a dash");
	CHECK_REFUSES(
		"peer:\n- {primary nid: 192.0.2.1@tcp, nid: 192.0.2.2@tcp, Multi-Rail: false}\n", 2,
		"not Multi-Rail has one NID");
	CHECK_REFUSES("peer:\n- nid: 192.0.2.[1-200]@tcp\n", 2, "the limit is 128");
}

TEST(rules_are_read_in_the_old_form_and_the_new)
{
	CHECK_GIVES("udsp:\n- {idx: 0, src: o2ib, dst: NA, rte: NA, action: {priority: 0}}\n"
		    "- {src: 192.0.2.*@tcp, dst: \"192.0.2.[1-9]@tcp\"}\n"
		    "- {dst: tcp1, rte: 192.0.2.7@tcp}\n- {src: efa1, action: {priority: 1}}\n",
		    ETH0, 1);
	CHECK_IS(conf_rules(),
		 "o2ib - - 0;192.0.2.*@tcp 192.0.2.[1-9]@tcp - -;- tcp1 192.0.2.7@tcp -;");
}

TEST(a_wrong_rule_names_its_line)
{
	CHECK_REFUSES("udsp:\n- src: tcp\n- src: tpc\n", 3, "src 'tpc' is neither a net nor");
	CHECK_REFUSES("udsp:\n- {src: tcp, rte: tcp}\n", 2, "a rule needs one of");
	CHECK_REFUSES("udsp:\n- {src: tcp, prio: 1}\n", 2, "'prio: 1'");
	CHECK_REFUSES("udsp:\n- src: tcp\n  src: o2ib\n", 3, "start it with a dash");
}

TEST(yaml_routes_take_ranges_and_ipv6)
{
	CHECK_GIVES("route:\n- {net: o2ib1, gateway: \"192.0.2.[1-2]@tcp\", hop: -1, priority: 3, "
		    "health_sensitivity: 1, state: down, type: multi-hop}\n"
		    "- {net: tcp2, gateway: \"2001:db8::1@tcp\", hop: 2}\n- {net: gni, gateway: "
		    "192.0.2.1@tcp}\n",
		    ETH0, 1);
	CHECK_IS(conf_routes(),
		 "o2ib1 192.0.2.1@tcp 0:3;o2ib1 192.0.2.2@tcp 0:3;tcp2 2001:db8::1@tcp 2:0;");
}

TEST(the_option_routes_expands_nets_and_gateways)
{
	CHECK_GIVES(ROUTES("tcp1 1 192.0.2.[1-4/3]@tcp:2; o2ib[1,2] 192.0.2.9@tcp # far;"), ETH0,
		    0);
	CHECK_IS(conf_routes(), "tcp1 192.0.2.1@tcp 1:2;tcp1 192.0.2.4@tcp 1:2;o2ib1 192.0.2.9@tcp "
				"0:0;o2ib2 192.0.2.9@tcp 0:0;");
	CHECK_GIVES(ROUTES("[tcp1,o2ib] 2001:db8::1@tcp:7"), ETH0, 0);
	CHECK_IS(conf_routes(), "tcp1 2001:db8::1@tcp 0:7;o2ib 2001:db8::1@tcp 0:7;");
}

TEST(the_last_gateways_priority_is_that_of_its_entry)
{
	CHECK_GIVES(ROUTES("tcp1 192.0.2.1@tcp:1 192.0.2.2@tcp:5"), ETH0, 1);
	CHECK_IS(conf_routes(), "tcp1 192.0.2.1@tcp 0:5;tcp1 192.0.2.2@tcp 0:5;");
}

TEST(one_string_serves_a_site_and_its_gateways_forward)
{
	CHECK_GIVES(ROUTES("tcp 198.51.2.1@o2ib; o2ib 203.0.113.1@tcp; tcp2 198.51.2.1@o2ib"), ETH0,
		    0);
	CHECK_IS(conf_routes(),
		 "tcp 198.51.2.1@o2ib 0:0!;o2ib 203.0.113.1@tcp 0:0;tcp2 198.51.2.1@o2ib 0:0!;");
	CHECK_IS(conf_settings(), "");
	CHECK_GIVES(ROUTES("o2ib 203.0.113.5@tcp"), ETH0, 0);
	CHECK_IS(conf_settings(), "routing=1;");
	CHECK_GIVES(ROUTES("o2ib 203.0.113.5@tcp") "options lnet forwarding=disabled\n", ETH0, 0);
	CHECK_IS(conf_settings(), "routing=0;");
}

TEST(both_formats_describe_a_router)
{
	const char *want = "routing=1;tiny_buffers=4096;large_buffers=512;";

	CHECK_GIVES("options lnet forwarding=\"enabled\" tiny_router_buffers=4096 "
		    "large_router_buffers=512\n",
		    ETH0, 0);
	CHECK_IS(conf_settings(), want);
	CHECK_GIVES("routing:\n- cpt[0]: {tiny: {nbuffers: 512}}\n- enable: 1\nbuffers: {tiny: "
		    "4096, small: -1, large: 512}\n",
		    ETH0, 0);
	CHECK_IS(conf_settings(), want);
	CHECK_GIVES("route:\nrouting:\n  enable: 0\n", ETH0, 0);
	CHECK_IS(conf_settings(), "routing=0;");
}

TEST(a_wrong_route_names_its_line)
{
	CHECK_REFUSES("route:\n- net: tcp1\n", 2, "this route has no gateway");
	CHECK_REFUSES("route:\n- net: tcp1\n  gateway: 192.0.2.1@tcp\n  net: tcp2\n", 4,
		      "with a dash");
	CHECK_REFUSES("route:\n- {net: tcp1, gateway: 192.0.2.1@tcp, hop: 256}\n", 2,
		      "hop cannot be");
	CHECK_REFUSES("route:\n- {net: tcp1, gateway: U7-192.0.2.1@tcp}\n", 2,
		      "cannot be a gateway");
	CHECK_REFUSES("options lnet routes=tcp1\n", 1, "has no gateway");
	CHECK_REFUSES(ROUTES("tcp1 0 192.0.2.1@tcp"), 1, "cannot have 0 hops");
	CHECK_REFUSES(ROUTES("tcp1 192.0.2.1@tcp:high"), 1, "the priority");
	CHECK_REFUSES(ROUTES("tcp1 192.0.2.[1-@tcp"), 1, "no range");
	CHECK_REFUSES(ROUTES("tcp1 10.[0-255].[0-255].[0-255]@tcp"), 1, "too many names");
	CHECK_REFUSES("options lnet forwarding=1\n", 1, "enabled or disabled");
}

/* A file of a few kilobytes must not stand for thousands of millions of skipped names. */
TEST(skipped_gateways_count_toward_the_limit)
{
	CHECK_EQ(conf_load(ROUTES("tcp[1-4000] [1-4000]@kfi"), NULL, NULL), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "a.conf:1: too many names");
}
