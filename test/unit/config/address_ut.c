/* SPDX-License-Identifier: BSD-3-Clause */
/* Which interfaces and addresses a file comes to: ip2nets, placeholders, and IPv6. */
#include "fake_host.h"

#define ETH0 "203.0.113.5@tcp(eth0)"
#define ETH1 "192.0.2.11@tcp(eth1)"
#define ETH2 "203.0.113.6@tcp(eth2)"
#define ETH2_IPV6 "2001:db8:2::6@tcp(eth2)"
#define SIX0 "2001:db8:5::9@tcp(six0)"
#define NI(keys) "net:\n- net type: tcp\n  local NI(s):\n  - {" keys "}\n"
#define RULE(keys) "- {net-spec: tcp, " keys "}\n"

TEST(a_yaml_rule_needs_the_address_on_the_interface_that_it_names)
{
	CHECK_GIVES("ip2nets:\n" RULE("interfaces: [eth0], ip-range: [192.0.2.*]")
			    RULE("interfaces: [eth1], ip-range: [192.0.2.*]"),
		    ETH1, 0);
	CHECK_GIVES("ip2nets:\n" RULE("interfaces: [absent0]") RULE("interfaces: [eth2]"), ETH2, 0);
	CHECK_GIVES("ip2nets:\n" RULE("interfaces: [eth0, eth1], ip-range: [192.0.2.*]"), "<?>()!",
		    0);
}

TEST(a_yaml_rule_may_give_several_rails)
{
	CHECK_GIVES("ip2nets:\n" RULE("interfaces: [eth0, eth1], ip-range: [192.0.2.*, 203.*.*.*]"),
		    ETH0 " " ETH1, 0);
	CHECK_GIVES("ip2nets:\n" RULE("ip-range: [203.0.113.*]") RULE("ip-range: [192.0.2.*]"),
		    ETH0 " " ETH2, 0);
}

TEST(ranges_may_be_prefixes_of_either_family)
{
	CHECK_GIVES("ip2nets:\n" RULE("ip-range: [192.0.2.8/29]"), ETH1, 0);
	CHECK_GIVES("ip2nets:\n" RULE("ip-range: [\"2001:db8:7::/48\"]")
			    RULE("ip-range: [\"2001:db8:5::/48\"]"),
		    SIX0, 0);
	CHECK_GIVES("ip2nets:\n" RULE("interfaces: [eth2], ip-range: [\"2001:db8::/32\"]"),
		    ETH2_IPV6, 0);
	CHECK_GIVES(
		"options lnet ip2nets=\"tcp(eth0) 2001:db8:7::/48; tcp(six0) 2001:db8:5::/48\"\n",
		SIX0, 0);
}

TEST(an_interface_gives_ipv4_unless_ipv6_is_asked_for_or_all_that_it_has)
{
	CHECK_GIVES(NI("interfaces: [eth2]"), ETH2, 0);
	CHECK_GIVES(NI("interfaces: [six0]"), SIX0, 0);
	CHECK_GIVES(NI("interfaces: [eth2], nid: \"2001:db8:2::6@tcp\""), ETH2_IPV6, 0);
	CHECK_GIVES(NI("interfaces: [eth2], nid: \"2001:db8:2::77@tcp\""), ETH2_IPV6, 1);
	CHECK_GIVES(NI("interfaces: [eth2, eth1]") "global: {large_nids: 1}\n", ETH2_IPV6 " " ETH1,
		    0);
}

TEST(a_missing_ipv6_interface_is_no_mistake_in_the_file)
{
	CHECK_GIVES(NI("interfaces: [six9], nid: \"2001:db8:9::1@tcp\""),
		    "2001:db8:9::1@tcp(six9)!", 0);
}

TEST(o2ib_has_no_ipv6)
{
	CHECK_GIVES("options lnet networks=o2ib(six0)\n", "0.0.0.0@o2ib(six0)!", 0);
	CHECK_HAS(conf_config->nis[0]->obstacle, "a.conf:1: six0 has only IPv6 addresses");
	CHECK_GIVES("options lnet networks=o2ib(eth2) large_nids=1\n", "203.0.113.6@o2ib(eth2)", 0);
}

TEST(allow_lists_take_ipv6)
{
	CHECK_GIVES("allow: [\"2001:db8::/32@tcp\", \"2001:db8::1@tcp1\"]\n", ETH0, 0);
	CHECK_IS(conf_config->allow.at[1], "2001:db8::1@tcp1");
	CHECK_REFUSES("\nallow: [\"2001:db8::/32@o2ib\"]\n", 2, "o2ib has no IPv6");
}

TEST(beside_an_interface_the_nid_may_be_a_placeholder)
{
	CHECK_GIVES(NI("interfaces: [eth1], nid: my_address@tcp"), ETH1, 1);
	CHECK_HAS(log_text(), "a.conf:4: using the address of eth1, since ");
	CHECK_GIVES(NI("interfaces: [eth1], nid: <IP>@tcp"), ETH1, 1);
	CHECK_GIVES(NI("interfaces: [eth1], nid: 192.0.2.11@o2ib"), ETH1, 1);
	CHECK_GIVES(NI("interfaces: [eth1], nid: "), ETH1, 1);
	CHECK_REFUSES(NI("nid: my_address@tcp"), 4, "is not a NID");
}

TEST(an_interface_may_carry_cpu_partitions)
{
	CHECK_GIVES(NI("interfaces: [\"eth0[2,3]\", \"eth1 [0-1]\"]"), ETH0 " " ETH1, 1);
	CHECK_HAS(log_text(), "CPU partitions");
	CHECK_REFUSES(NI("interfaces: [\"eth0[a]\"]"), 4, "not a list of CPU partitions");
}

TEST(one_interface_in_both_files_is_one_rail)
{
	CHECK_EQ(conf_load("options lnet networks=tcp(eth0,eth1)\n",
			   NI("nid: 192.0.2.11@tcp, conns_per_peer: 9"), NULL),
		 0);
	CHECK_IS(conf_nets(), ETH0 " " ETH1);
	CHECK_IS(conf_tunable(0, "conns_per_peer"), "1");
	CHECK_IS(conf_tunable(1, "conns_per_peer"), "9");
}

TEST(a_blank_file_beside_another_adds_nothing)
{
	CHECK_EQ(conf_load("options lnet networks=tcp(eth1)\n", " \r\n", NULL), 0);
	CHECK_IS(conf_nets(), ETH1);
	CHECK_EQ(conf_load("", "\n", NULL), -EINVAL);
}
