/* SPDX-License-Identifier: BSD-3-Clause */
/* Values that a kernel clamps, or takes although ulnet cannot use them. */
#include "fake_host.h"

#define IB0 "198.51.2.4@o2ib(ib0)"
#define ETH0 "203.0.113.5@tcp(eth0)"
#define O2IB(options) "options lnet networks=o2ib(ib0)\noptions ko2iblnd " options "\n"
#define TCP(options) "options lnet networks=tcp\noptions ksocklnd " options "\n"

TEST(a_value_beyond_a_limit_becomes_the_nearest_with_a_warning)
{
	static const struct {
		const char *file, *tunable, *value;
	} rows[] = {
		{O2IB("peer_credits=256 credits=1024"), "peer_credits", "255"},
		{O2IB("peer_credits=3"), "peer_credits", "8"},
		{O2IB("peer_credits=128 credits=64"), "peer_credits", "64"},
		{O2IB("peer_credits=32 concurrent_sends=256"), "concurrent_sends", "64"},
		{O2IB("peer_credits=32 concurrent_sends=4"), "concurrent_sends", "16"},
		{O2IB("peer_credits=128 peer_credits_hiw=300"), "peer_credits_hiw", "127"},
		{O2IB("retry_count=7"), "retry_count", "6"},
		{O2IB("dev_failover=2"), "dev_failover", "1"},
		{O2IB("map_on_demand=1024"), "map_on_demand", "257"},
		{O2IB("timeout=100000"), "timeout", "86400"},
		{TCP("peer_credits=512 credits=2048"), "peer_credits", "255"},
		{TCP("conns_per_peer=200"), "conns_per_peer", "127"},
		{TCP("tx_buffer_size=1024"), "tx_buffer_size", "4096"},
	};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		CHECK_IS(conf_read(rows[i].file) == 0 ? conf_tunable(0, rows[i].tunable)
						      : ulnet_last_error(),
			 rows[i].value);
		CHECK_HAS(log_text(), "a.conf:2: ");
		CHECK_HAS(log_text(), rows[i].tunable);
	}
}

TEST(a_warning_comes_once_for_all_the_rails)
{
	CHECK_GIVES("options lnet networks=o2ib(ib0,ib1)\noptions ko2iblnd peer_credits=256\n",
		    IB0 " 198.51.9.1@o2ib(ib1)", 1);
	CHECK_IS(log_text(),
		 "a.conf:2: peer_credits is 255 instead of 256, the nearest that ulnet can use\n");
}

TEST(a_link_that_is_not_opened_is_not_judged)
{
	struct ulnet_config_net net = {.size = sizeof(net)};

	CHECK_GIVES("options ko2iblnd peer_credits=999 tos=high\n", ETH0, 0);
	CHECK_EQ(ulnet_config_net_for(conf_config, &(struct ulnet_nid){.type = ULNET_NET_O2IB},
				      &net),
		 0);
	CHECK_HAS(net.obstacle, "a.conf:1: tos cannot be 'high'");
	CHECK_GIVES("options lnet networks=o2ib(ib0) accept_port=0\n", IB0, 0);
}

TEST(ulnets_own_export_is_not_held_to_the_kernels_limits)
{
	CHECK_GIVES("net: [{net: o2ib, interfaces: ib0, tunables: {peer_credits: 4, credits: 2}, "
		    "lnd tunables: {concurrent_sends: 100}, ulnet tunables: {ntx: 64}}]\n",
		    IB0, 0);
	CHECK_IS(conf_tunable(0, "peer_credits"), "4");
	CHECK_IS(conf_tunable(0, "concurrent_sends"), "100");
}

TEST(ksocklnd_counts_in_milliseconds)
{
	CHECK_GIVES(TCP("min_reconnectms=250 max_reconnectms=60000"), ETH0, 0);
	CHECK_IS(conf_tunable(0, "min_reconnect"), "0.250");
	CHECK_IS(conf_tunable(0, "max_reconnect"), "60");
}

TEST(module_options_and_global_give_the_same_settings)
{
	const char *want =
		"drop_asym_route=1;numa_range=20;discovery=0;retry_count=3;health_sensitivity=50;";

	CHECK_GIVES("options lnet lnet_peer_discovery_disabled=1 lnet_retry_count=3 "
		    "lnet_numa_range=20 lnet_health_sensitivity=50 lnet_drop_asym_route=1\n",
		    ETH0, 0);
	CHECK_IS(conf_settings(), want);
	CHECK_GIVES("global: {discovery: 0, retry_count: 3, health_sensitivity: 50, "
		    "drop_asym_route: 1, max_interfaces: 200, lnd_timeout: 49, response_tracking: "
		    "3}\nnuma: {range: 20}\n",
		    ETH0, 0);
	CHECK_IS(conf_settings(), want);
}

TEST(settings_are_clamped_or_refused_as_in_a_kernel)
{
	CHECK_GIVES("global: {recovery_interval: 0}\n", ETH0, 1);
	CHECK_IS(conf_settings(), "recovery_interval=1;");
	CHECK_GIVES("global: {health_sensitivity: 0, retry_count: 2}\n", ETH0, 1);
	CHECK_IS(conf_settings(), "retry_count=0;health_sensitivity=0;");
	CHECK_GIVES("global: {router_sensitivity: 50}\n", ETH0, 1);
	CHECK_REFUSES("global:\n  health_sensitivity: 1001\n", 2, "it takes 0 to 1000");
	CHECK_REFUSES("global:\n  discovery: maybe\n", 2, "discovery cannot be 'maybe'");
	CHECK_REFUSES("global:\n  transaction_timeout: soon\n", 2, "cannot be 'soon'");
}

TEST(further_interfaces_get_the_nets_tunables_of_the_first)
{
	CHECK_EQ(conf_read("net: [{net: tcp, local NI(s): [{interfaces: eth0, peer_credits: 16, "
			   "credits: 99, conns_per_peer: 4}, {interfaces: eth1, credits: 50}]}, "
			   "{net: tcp1}]\n"),
		 0);
	CHECK_IS(conf_tunable(1, "peer_credits"), "16");
	CHECK_IS(conf_tunable(1, "credits"), "99");
	CHECK_EQ(log_warnings(), 1);
	CHECK_HAS(log_text(), "a.conf:1: credits=50 is ignored");
	CHECK_IS(conf_tunable(1, "conns_per_peer"), "1");
	CHECK_IS(conf_tunable(2, "peer_credits"), "0");
}

#define TWO_RAILS(first, second)                                                                   \
	"net: [{net: tcp, local NI(s): [{interfaces: eth0, " first "}, {interfaces: eth1, " second \
	"}]}]\n"

TEST(only_ulnets_own_export_gives_a_further_interface_other_values)
{
	CHECK_EQ(conf_read(TWO_RAILS("credits: 16", "credits: 0x10, peer_timeout: 180")), 0);
	CHECK_EQ(log_warnings(), 0);
	CHECK_EQ(conf_read(TWO_RAILS("credits: 16", "peer_timeout: 7")), 0);
	CHECK_IS(conf_tunable(1, "peer_timeout"), "180");
	CHECK_EQ(log_warnings(), 1);
	CHECK_EQ(conf_read(TWO_RAILS("credits: 16", "peer_timeout: 7, ulnet tunables: {}")), 0);
	CHECK_IS(conf_tunable(1, "peer_timeout"), "7");
	CHECK_IS(conf_tunable(1, "credits"), "16");
	CHECK_EQ(log_warnings(), 0);
	CHECK_REFUSES(TWO_RAILS("credits: 16", "credits: many"), 1, "credits cannot be 'many'");
}

TEST(numbers_may_be_written_as_json_has_them)
{
	CHECK_GIVES("net: [{net: tcp, timeout: 1.25E+00, credits: 16.0, keepalive: 0.0, tos: 0.0, "
		    "ntx: 1e2}]\n",
		    ETH0, 0);
	CHECK_IS(conf_tunable(0, "timeout"), "1.250");
	CHECK_IS(conf_tunable(0, "credits"), "16");
	CHECK_IS(conf_tunable(0, "ntx"), "100");
	CHECK_REFUSES("net: [{net: tcp, credits: 16.5}]\n", 1, "credits cannot be '16.5");
	CHECK_REFUSES("net: [{net: tcp, timeout: 1e999}]\n", 1, "timeout cannot be '1e999'");
}
