/* SPDX-License-Identifier: BSD-3-Clause */
/* lnet.conf and exports, in the forms that releases of lnetctl and administrators write. */
#include <stdlib.h>

#include "fake_host.h"

#define IB0 "198.51.2.4@o2ib(ib0)"
/* Five lines, which the line numbers in expected messages count on. */
#define NI "net:\n- net type: o2ib\n  local NI(s):\n  - interfaces:\n      0: ib0\n"
#define TUNED(settings) NI "    tunables: {" settings "}\n"

static bool
are_the_same(const char *one, const char *other)
{
	char *first, *second;
	bool same;

	CHECK_GIVES(one, IB0, 0);
	first = conf_dump();
	CHECK_GIVES(other, IB0, 0);
	second = conf_dump();
	same = text_is(second, first);
	free(first);
	free(second);
	return same;
}

TEST(the_older_form_of_a_net_is_the_same)
{
	CHECK(are_the_same(TUNED("credits: 99"),
			   "net:\n    - net: o2ib\n      interfaces:\n          0: ib0\n"
			   "      tunables:\n          credits: 99\n"));
	CHECK_IS(conf_tunable(0, "credits"), "99");
}

TEST(link_tunables_may_stand_in_three_places)
{
	const char *usual = NI "    lnd tunables:\n      ntx: 64\n";

	CHECK(are_the_same(usual, NI "      ntx: 64\n"));
	CHECK(are_the_same(usual, NI "      lnd tunables:\n        ntx: 64\n"));
	CHECK(are_the_same(usual, NI "    tunables:\n      ntx: 64\n    lnd tunables:\n"));
	CHECK_IS(conf_tunable(0, "ntx"), "64");
}

TEST(spellings_are_the_same)
{
	CHECK(are_the_same(TUNED("peercredits_hiw: 6"), TUNED("peer_credits_hiw: 6")));
	CHECK_IS(conf_tunable(0, "peer_credits_hiw"), "6");
	CHECK(are_the_same(TUNED("map_on_demand: true"), TUNED("map_on_demand: 1")));
	CHECK(are_the_same(TUNED("map_on_demand: true"), TUNED("map_on_demand: True")));
	CHECK_IS(conf_tunable(0, "map_on_demand"), "1");
	CHECK(are_the_same(TUNED("fmr_cache: False"), TUNED("fmr_cache: \"0\"")));
	CHECK_IS(conf_tunable(0, "fmr_cache"), "0");
	CHECK(are_the_same(TUNED("credits: -1, timeout: 0"), NI));
}

TEST(interfaces_are_a_map_or_a_list_and_the_nid_may_be_absent)
{
	CHECK(are_the_same(NI, NI "    nid: 198.51.2.4@o2ib\n"));
	CHECK(are_the_same(NI,
			   "net:\n- net type: o2ib\n  local NI(s):\n  - interfaces:\n    - ib0\n"));
	CHECK(are_the_same(NI,
			   "net:\n- net: o2ib0\n  interfaces:\n  - intf: ib0\n    CPT: \"[0]\"\n"));
	CHECK_GIVES(NI "      1: ib1\n", IB0 " 198.51.9.1@o2ib(ib1)", 0);
}

TEST(another_hosts_nid_gives_way_to_the_interfaces_address)
{
	CHECK_GIVES(NI "    nid: 198.51.2.77@o2ib\n", IB0, 1);
	CHECK_IS(log_text(), "a.conf:6: 198.51.2.77@o2ib is not this host's NID on ib0: using "
			     "198.51.2.4@o2ib\n");
	CHECK_GIVES(NI "    nid: 198.51.2.40@o2ib\n", "198.51.2.40@o2ib(ib0)", 0);
	CHECK_GIVES("net: [{net type: tcp, nid: 127.0.0.9@tcp}, {net type: shm, nid: 7@shm}]\n",
		    "127.0.0.9@tcp() 7@shm()", 0);
}

TEST(state_and_the_lo_net_are_ignored)
{
	CHECK(are_the_same(NI, NI "    status: up\n    statistics: {send_count: 4, new_one: 1}\n"
				  "    sent_stats: {put: 1}\n    received_stats: {put: 1}\n"
				  "    dropped_stats: {put: 0}\n    health stats: {timeouts: 3}\n"
				  "    dev cpt: -1\n    CPT: \"[0]\"\n"
				  "- net type: lo\n  local NI(s):\n  - nid: 0@lo\n"
				  "    tunables: {peer_timeout: 0, peer_credits: 0, credits: 0}\n"
				  "statistics:\n  errors: 0\n"));
}

TEST(an_unused_key_gets_a_warning_only_if_it_is_set)
{
	CHECK_GIVES(TUNED("peer_buffer_credits: 0"), IB0, 0);
	CHECK_GIVES(TUNED("peer_buffer_credits: 64"), IB0, 1);
}

TEST(the_mark_is_clamped)
{
	CHECK_GIVES(TUNED("peer_credits: 32, peercredits_hiw: 32"), IB0, 1);
	CHECK_IS(conf_tunable(0, "peer_credits_hiw"), "31");
	CHECK_GIVES(TUNED("peercredits_hiw: 4, peer_credits: 32"), IB0, 1);
	CHECK_IS(conf_tunable(0, "peer_credits_hiw"), "16");
	CHECK_GIVES(TUNED("peer_credits: 255, peercredits_hiw: 255"), IB0, 1);
	CHECK_IS(conf_tunable(0, "peer_credits_hiw"), "254");
	CHECK_GIVES(TUNED("peercredits_hiw: 64"), IB0, 1);
	CHECK_IS(conf_tunable(0, "peer_credits_hiw"), "7");
}

TEST(a_nid_of_another_fabric_is_skipped)
{
	CHECK_GIVES(NI
		    "peer:\n- primary nid: 192.0.2.5@efa\n  Multi-Rail: True\n  peer ni:\n"
		    "  - nid: 192.0.2.5@efa\n  - nid: 192.0.2.5@o2ib\n    state: NA\n"
		    "    max_ni_tx_credits: 8\n  - nid: 192.0.2.5@tcp\n  - nid: 2001:db8::5@tcp\n"
		    "- primary nid: 192.0.2.3@o2ib\n  peer state: 9\n  peer_ni: [nid: "
		    "192.0.2.3@o2ib]\n",
		    IB0, 1);
	CHECK_IS(conf_peers(0), "192.0.2.3@o2ib 192.0.2.5@o2ib");
	CHECK_IS(log_text(), "a.conf:7: ulnet has no such fabric, and skips: efa\n");
	CHECK_GIVES(NI "- net type: kfi1\n  local NI(s): [{nid: 5@kfi1, auth_key: 255}]\n", IB0, 1);
}

TEST(the_type_of_service_is_read)
{
	CHECK_GIVES(TUNED("tos: 106"), IB0, 0);
	CHECK_IS(conf_tunable(0, "tos"), "106");
	CHECK_GIVES(TUNED("tos: -1"), IB0, 0);
	CHECK_IS(conf_tunable(0, "tos"), "0");
	CHECK_GIVES("options lnet networks=o2ib(ib0)\noptions ko2iblnd tos=0x6a\n", IB0, 0);
	CHECK_IS(conf_tunable(0, "tos"), "106");
}

TEST(lnets_retry_count_is_not_the_devices)
{
	CHECK_GIVES(TUNED("tos: -1") "global:\n  retry_count: 2\n  transaction_timeout: 10\n", IB0,
		    0);
	CHECK_IS(conf_tunable(0, "retry_count"), "5");
	CHECK_IS(conf_tunable(0, "transaction_timeout"), "10");
}

TEST(an_export_taken_while_lnet_was_down_is_refused)
{
	CHECK_REFUSES(
		"show:\n    - net:\n          errno: -100\n          descr: \"Network is down\"\n"
		"show:\n    - route:\n          errno: -100\nglobal:\n    discovery: 1\n",
		1, "while LNet was down");
}

TEST(a_wrong_tunable_names_its_key_its_value_and_what_is_allowed)
{
	CHECK_REFUSES(TUNED("ntx: 2048") "    lnd tunables:\n      fmr_pool_size: 100\n", 8,
		      "fmr_pool_size (100) is below ntx / 4: raise it to 512 or more");
	CHECK_REFUSES(TUNED("peer_credits: 9x"), 6,
		      "peer_credits cannot be '9x': it takes 0, or 4 to 255");
	CHECK_REFUSES(TUNED("credits: true"), 6, "credits cannot be 'true'");
	CHECK_REFUSES(TUNED("credits: [1]"), 6, "credits needs one value");
	CHECK_REFUSES(TUNED("peer_credit: 32"), 6,
		      "unknown key in 'peer_credit: 32'; here there can be");
	CHECK_HAS(ulnet_last_error(), "peer_credits");
	CHECK_REFUSES(NI "global:\n  discovry: 1\n", 7,
		      "'discovry: 1'; here there can be transaction_timeout");
	CHECK_REFUSES(NI "peers: []\n", 6, "'peers: ...'; here there can be net,");
	CHECK_REFUSES(NI "peer: [prim_nid: 1@shm]\n", 6, "'prim_nid: 1@shm'");
}

TEST(other_mistakes_name_their_line)
{
	CHECK_REFUSES(NI "  - nid: 198.51.2.4.1@o2ib\n", 6, "is not a NID");
	CHECK_REFUSES(NI "  - nid: 198.51.2.4@tcp\n", 6, "is not on the net o2ib");
	CHECK_REFUSES(NI "- interfaces: [ib1]\n", 6, "names no net");
	CHECK_REFUSES(NI "  net type: tcp\n", 6, "a second 'net type'");
	CHECK_REFUSES(NI "  interfaces: [ib1]\n", 4, "beside its local NI(s)");
	CHECK_REFUSES(NI "\tnid: x\n", 6, "not valid YAML");
	CHECK_REFUSES(NI "# caf\xe9 noir\n", 6, "UTF-8");
	CHECK_REFUSES(NI "      1: \"ib1\\0x\"\n", 6, "must be text");
	CHECK_REFUSES(NI "allow: [192.0.2@o2ib]\n", 6, "not a NID range");
	CHECK_REFUSES(NI "allow:\n", 6, "allow is empty");
	CHECK_REFUSES("\noption lnet networks=tcp\n", 2, "neither lnet.conf");
	CHECK_REFUSES("net: o2ib\n", 1, "net takes lines of the form");
}

TEST(ip2nets_takes_the_interface_that_matches)
{
	CHECK_GIVES(
		"ip2nets:\n- net-spec: tcp1\n  ip-range: {0: 192.0.2.99}\n  interfaces: {0: eth2}\n"
		"- net-spec: tcp1\n  ip-range: {0: 192.0.2.*}\n  tunables: {credits: 7}\n"
		"- net-spec: tcp1\n  interfaces: {0: eth0}\n- net-spec: o2ib\n  interfaces: "
		"[ib0]\n",
		"192.0.2.11@tcp1(eth1) " IB0, 0);
	CHECK_IS(conf_tunable(0, "credits"), "7");
}

TEST(anchors_and_documents_add_up)
{
	CHECK_GIVES("---\n" NI "    tunables: &t {credits: 7}\n- net type: tcp\n  tunables: *t\n"
		    "---\nnet: [net type: shm]\n",
		    IB0 " 203.0.113.5@tcp(eth0) 0@shm()", 0);
	CHECK_IS(conf_tunable(1, "credits"), "7");
	CHECK_IS(conf_tunable(2, "credits"), "256");
}
