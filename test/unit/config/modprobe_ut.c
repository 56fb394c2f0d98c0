/* SPDX-License-Identifier: BSD-3-Clause */
/* modprobe.d files, in the forms that administrators write. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fake_host.h"

#define BOND "198.51.100.7@o2ib(bond0)"
#define DEFAULT_NET "203.0.113.5@tcp(eth0)"

TEST(a_value_may_be_bare_or_quoted_and_so_may_the_pair)
{
	CHECK_GIVES("options lnet networks=o2ib(bond0)\n", BOND, 0);
	CHECK_GIVES("options lnet networks=\"o2ib(bond0)\"\n", BOND, 0);
	CHECK_GIVES("options lnet 'networks=o2ib(bond0)'\n", BOND, 0);
	CHECK_GIVES("options lnet 'networks=\"o2ib(bond0)\"'\n", BOND, 0);
	CHECK_GIVES("# it's Lustre's\n\n\toptions  lnet\tnetworks=o2ib0(bond0) # don't\n", BOND, 0);
}

TEST(a_net_may_have_two_interfaces)
{
	const char *nets = "198.51.2.4@o2ib(ib0) 198.51.9.1@o2ib(ib1) 203.0.113.6@tcp(eth2)";

	CHECK_GIVES("options lnet networks=\"o2ib0(ib0,ib1),tcp0(eth2)\"\n", nets, 0);
	CHECK_GIVES("options lnet networks=\"o2ib0(ib0[0,1], ib1[2]), tcp0(eth2)[0]\"\n", nets, 1);
	CHECK_HAS(log_text(), "CPU partitions");
}

TEST(a_net_without_an_interface_takes_the_default)
{
	CHECK_GIVES("options lnet networks=tcp1,tcp2\n",
		    "203.0.113.5@tcp1(eth0) 203.0.113.5@tcp2(eth0)", 0);
	CHECK_GIVES("options lnet networks=o2ib\n", "198.51.2.4@o2ib(ib0)", 0);
	CHECK_GIVES("options lnet networks=o2ib\noptions ko2iblnd ipif_name=bond0\n", BOND, 0);
}

TEST(an_interfaces_name_says_nothing_about_the_transport)
{
	CHECK_GIVES("options lnet networks=\"tcp(ib0)\"\n", "198.51.2.4@tcp(ib0)", 0);
}

TEST(lines_add_up)
{
	CHECK_GIVES("options lnet networks=\"o2ib(bond0), \\\n\ttcp(eth0)\" \\\n accept=all\n"
		    "options lnet accept_port=700\n",
		    BOND " " DEFAULT_NET, 0);
	CHECK_IS(conf_tunable(1, "service"), "700");
	CHECK_IS(conf_tunable(1, "require_privileged_port"), "0");
}

TEST(of_a_repeated_option_the_last_counts)
{
	CHECK_GIVES("options lnet networks=o2ib(bond0)\noptions lnet networks=tcp\n", DEFAULT_NET,
		    1);
	CHECK_HAS(log_text(), "a.conf:2: these are given again, and only the last counts");
	CHECK_GIVES("options lnet networks=o2ib(bond0)\noptions lnet networks= ip2nets=\"tcp "
		    "*.*.*.*\"\n",
		    DEFAULT_NET, 1);
}

TEST(ko2iblnd_tunes_every_o2ib_net)
{
	CHECK_GIVES("options ko2iblnd peer_credits=32 peer_credits_hiw=16 concurrent_sends=64 "
		    "map_on_demand=256\noptions lnet networks=o2ib(bond0),o2ib1(ib1),tcp\n",
		    BOND " 198.51.9.1@o2ib1(ib1) " DEFAULT_NET, 0);
	for (uint32_t i = 0; i < 2; i++) {
		CHECK_IS(conf_tunable(i, "peer_credits"), "32");
		CHECK_IS(conf_tunable(i, "peer_credits_hiw"), "16");
		CHECK_IS(conf_tunable(i, "concurrent_sends"), "64");
		CHECK_IS(conf_tunable(i, "map_on_demand"), "256");
	}
	CHECK_IS(conf_tunable(2, "peer_credits"), "0");
}

TEST(ksocklnd_without_networks_tunes_the_default_net)
{
	CHECK_GIVES("options ksocklnd credits=2560 sock-timeout=7 conns_per_peer=0\n", DEFAULT_NET,
		    0);
	CHECK_IS(conf_tunable(0, "credits"), "2560");
	CHECK_IS(conf_tunable(0, "timeout"), "7");
	CHECK_IS(conf_tunable(0, "conns_per_peer"), "1");
}

TEST(accept_port_is_the_tcp_port_only)
{
	CHECK_GIVES("options lnet accept_port=6988 networks=tcp,o2ib(bond0)\n",
		    DEFAULT_NET " " BOND, 0);
	CHECK_IS(conf_tunable(0, "service"), "6988");
	CHECK_IS(conf_tunable(1, "service"), "987");
	CHECK_REFUSES("options lnet accept_port=70000\n", 1,
		      "accept_port: service cannot be '70000'");
}

TEST(ip2nets_takes_every_rule_that_matches)
{
	CHECK_GIVES("options lnet ip2nets=\"tcp0(eth1) 192.0.2.[11,12]; tcp0 192.0.*.*; "
		    "o2ib0 198.51.[1-3].[2-8/2]\"\n",
		    "192.0.2.11@tcp(eth1) " DEFAULT_NET " 198.51.2.4@o2ib(ib0)", 0);
	CHECK_GIVES("options lnet ip2nets=\"tcp0(eth1) 192.0.2.[12,13]; tcp0 192.0.*.*; \\\n"
		    "o2ib0 198.51.[1-3].[3-9/2]; tcp0(eth2) *.*.*.*\"\n",
		    DEFAULT_NET " 203.0.113.6@tcp(eth2)", 0);
	CHECK_GIVES("options lnet ip2nets=\"o2ib(ib0) *.*.*.*; o2ib(ib1) *.*.*.*; o2ib(ib0) "
		    "198.*.*.*\"\n",
		    "198.51.2.4@o2ib(ib0) 198.51.9.1@o2ib(ib1)", 0);
	CHECK_GIVES("options lnet 'ip2nets=\"o2ib(ib0, ib1) 192.0.2.1 192.0.2.11 # servers;\"'\n",
		    "198.51.2.4@o2ib(ib0) 198.51.9.1@o2ib(ib1)", 0);
}

TEST(a_host_that_no_rule_matches_gets_no_net)
{
	CHECK_GIVES("\noptions lnet ip2nets=\"tcp 127.0.0.1; o2ib 192.0.2.99\"\n", "<?>()!", 0);
	CHECK_HAS(conf_config->nis[0]->obstacle, "a.conf:2: no net is left for this host");
	CHECK_GIVES("options lnet networks=efa(eth0)\n", "<?>()!", 1);
}

TEST(a_missing_interface_is_an_obstacle_with_its_line)
{
	CHECK_GIVES("#\n#\noptions lnet networks=o2ib3(ib7)\n", "0.0.0.0@o2ib3(ib7)!", 0);
	CHECK_HAS(conf_config->nis[0]->obstacle, "a.conf:3: no interface ib7 is up");
}

TEST(other_lines_are_ignored_and_never_run)
{
	char dir[] = "/tmp/ulnet-config-XXXXXX", text[512];

	CHECK(mkdtemp(dir) != NULL);
	snprintf(text, sizeof(text),
		 "alias ko2iblnd-opa ko2iblnd\noptions ko2iblnd-opa peer_credits=128 what's this\n"
		 "install lnet touch %s/ran; \\\n options lnet networks=tcp9\nblacklist x\n"
		 "options mlx5_core credits=bad\noptions lnet networks=o2ib(bond0)\n",
		 dir);
	CHECK_GIVES(text, BOND, 0);
	CHECK_IS(conf_tunable(0, "peer_credits"), "0");
	CHECK_EQ(rmdir(dir), 0);
}

TEST(unused_options_get_one_warning_that_names_them)
{
	CHECK_GIVES("options lnet networks=o2ib(bond0)\noptions lnet portal_rotor=1 "
		    "lnet_retry_count=3\noptions ko2iblnd nscheds=2 peer_credit=9\n"
		    "options ksocklnd nscheds=4\n",
		    BOND, 1);
	CHECK_IS(log_text(), "a.conf:2: ulnet has no use for these, and ignores them: "
			     "portal_rotor, nscheds, peer_credit\n");
	CHECK_IS(conf_tunable(0, "retry_count"), "5");
}

TEST(accept_none_makes_tcp_nets_dial_only)
{
	CHECK_GIVES("options lnet networks=o2ib(bond0) accept=none\n", BOND, 0);
	CHECK(!conf_config->nis[0]->dial_only);
	CHECK_GIVES("options lnet accept=none\n", DEFAULT_NET, 1);
	CHECK(conf_config->nis[0]->dial_only);
	CHECK_GIVES("options lnet accept=none accept=all\n", DEFAULT_NET, 0);
	CHECK(!conf_config->nis[0]->dial_only);
}

TEST(numbers_are_read_as_the_kernel_reads_them)
{
	CHECK_GIVES("options ksocklnd credits=0x100 peer_credits=010 peer_timeout=0\n", DEFAULT_NET,
		    0);
	CHECK_IS(conf_tunable(0, "credits"), "256");
	CHECK_IS(conf_tunable(0, "peer_credits"), "8");
	CHECK_IS(conf_tunable(0, "peer_timeout"), "0");
	CHECK_REFUSES("options ksocklnd credits=089\n", 1, "octal");
}

TEST(mistakes_name_the_file_the_line_and_the_cause)
{
	CHECK_REFUSES("#\noptions lnet networks=o2ib(bond0)   <== this line\n", 2,
		      "'<==' is not an option");
	CHECK_REFUSES("options lnet \\\n\\\n ip2nets=\"tcp *.*.*.*; tcp 192.0.2.1.5\"\n", 3,
		      "'192.0.2.1.5' is not a range of addresses: write four parts");
	CHECK_REFUSES("options lnet ip2nets=\"tcp 192.0.2.256\"\n", 1, "up to 255");
	CHECK_REFUSES("options lnet ip2nets=\"tpc 192.0.2.99\"\n", 1, "'tpc' is not a net");
	CHECK_REFUSES("options lnet ip2nets=tcp(eth0)\n", 1, "has no addresses");
	CHECK_REFUSES("options lnet networks=\"tcp(eth0)\n\"\n", 1, "never closed");
	CHECK_REFUSES("options lnet networks=o2bi(ib0)\n", 1, "'o2bi' is not a net");
	CHECK_REFUSES("options lnet networks=o2ib(ib0\n", 1, "not a net with its interfaces");
	CHECK_REFUSES("options lnet networks=\"o2ib(ib0) tcp\"\n", 1, "a comma between nets");
	CHECK_REFUSES("options lnet networks=o2ib()\n", 1, "'' is not an interface");
	CHECK_REFUSES("options lnet networks=tcp(a234567890123456)\n", 1, "up to 15 characters");
	CHECK_REFUSES("options lnet networks = tcp\n", 1, "write NAME=VALUE");
	CHECK_REFUSES("options networks=tcp\n", 1, "needs a module");
	CHECK_REFUSES("options lnet accept=all\n  networks=tcp\n", 2, "no command of modprobe.d");
	CHECK_REFUSES("options lnet accept=some\n", 1, "secure, all or none");
	CHECK_REFUSES("options lnet networks=tcp\noptions lnet ip2nets=\"tcp *.*.*.*\"\n", 2,
		      "that of a.conf:1");
	CHECK_REFUSES("options lnet networks=o2ib\noptions ko2iblnd peer_credits=x\n", 2,
		      "peer_credits cannot be 'x': it takes 0, or 4 to 255");
	CHECK_REFUSES("options lnet networks=o2ib\noptions ko2iblnd credits=9\noptions ko2iblnd "
		      "ntx=4096\n",
		      3, "below ntx / 4");
}
