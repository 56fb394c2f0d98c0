/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of udsp rules, and what it says about NIDs. */
#include "lnet/udsp.h"

#include <stdio.h>

#include "lnet/path.h"
#include "pair.h"

#define RULE(...) (&(struct ulnet_udsp){.size = sizeof(struct ulnet_udsp), __VA_ARGS__})
#define ADD(...) ulnet_udsp_add(a->engine, RULE(__VA_ARGS__), -1)
#define PRIORITY(side, nid) ul_udsp_priority(ul_runtime_of(a->engine), UL_UDSP_##side, key(nid))
#define NET_PRIORITY(side, nid)                                                                    \
	ul_udsp_net_priority(ul_runtime_of(a->engine), UL_UDSP_##side, key(nid))

static uint64_t
key(const char *text)
{
	struct ulnet_nid nid;

	CHECK_EQ(ulnet_nid_parse(text, &nid), 0);
	return ul_nid_pack(&nid);
}

static void
describe(const struct ulnet_udsp *rule, void *text)
{
	snprintf((char *)text + strlen(text), 64, "%s>%s=%d;", rule->src != NULL ? rule->src : "",
		 rule->dst != NULL ? rule->dst : "", (int)rule->priority);
}

static void
check_rules(const char *wanted)
{
	char text[512] = "";

	CHECK(ulnet_udsp_list(a->engine, describe, text) >= 0);
	CHECK_IS(text, wanted);
}

TEST(the_first_rule_for_a_nid_or_its_net_gives_the_priority)
{
	BEGIN_PAIR(.tcp = true);
	CHECK_EQ(ADD(.src = "tcp[1-2]", .priority = 4), 0);
	CHECK_EQ(ADD(.src = "tcp*", .priority = 5), 0);
	CHECK_EQ(ADD(.dst = "192.0.2.[1-9/2]@tcp", .priority = 1), 0);
	CHECK_EQ(ADD(.dst = "2001:db8::/32@tcp", .priority = 2), 0);
	CHECK_EQ(ADD(.dst = "*@tcp", .priority = 3), 0);
	CHECK_EQ(NET_PRIORITY(SRC, "192.0.2.1@tcp2"), 4);
	CHECK_EQ(NET_PRIORITY(SRC, "192.0.2.1@tcp"), 5);
	CHECK_EQ(NET_PRIORITY(SRC, "192.0.2.1@o2ib"), ULNET_NO_PRIORITY);
	CHECK_EQ(NET_PRIORITY(DST, "192.0.2.1@tcp"), ULNET_NO_PRIORITY);
	CHECK_EQ(PRIORITY(SRC, "192.0.2.1@tcp"), ULNET_NO_PRIORITY);
	CHECK_EQ(PRIORITY(DST, "192.0.2.3@tcp"), 1);
	CHECK_EQ(PRIORITY(DST, "2001:db8::7@tcp"), 2);
	CHECK_EQ(PRIORITY(DST, "192.0.2.4@tcp"), 3);
	CHECK_EQ(PRIORITY(DST, "192.0.2.3@tcp1"), ULNET_NO_PRIORITY);
	rig_end();
}

TEST(a_rule_with_two_texts_prefers_a_pair_and_gives_no_priority)
{
	const uint64_t local = key("192.0.2.1@tcp"), peer = key("192.0.2.2@tcp");
	const uint64_t far = key("198.51.100.1@o2ib");

	BEGIN_PAIR(.tcp = true);
	CHECK_EQ(ADD(.src = "192.0.2.1@tcp", .dst = "192.0.2.2@tcp"), 0);
	CHECK_EQ(ADD(.dst = "o2ib", .rte = "192.0.2.2@tcp"), 0);
	CHECK(ul_udsp_prefers_pair(ul_runtime_of(a->engine), local, peer));
	CHECK(!ul_udsp_prefers_pair(ul_runtime_of(a->engine), peer, local));
	CHECK(ul_udsp_prefers_gateway(a->cores[0], far, peer));
	CHECK(!ul_udsp_prefers_gateway(a->cores[0], far, local));
	CHECK(!ul_udsp_prefers_gateway(a->cores[0], local, peer));
	CHECK_EQ(PRIORITY(SRC, "192.0.2.1@tcp"), ULNET_NO_PRIORITY);
	rig_end();
}

TEST(rules_keep_their_order_through_changes)
{
	BEGIN_PAIR(.tcp = true);
	CHECK_EQ(ADD(.src = "tcp", .priority = 1), 0);
	CHECK_EQ(ulnet_udsp_add(a->engine, RULE(.dst = "tcp", .priority = 2), 0), 0);
	CHECK_EQ(ulnet_udsp_add(a->engine, RULE(.src = "o2ib", .dst = "o2ib"), 99), 0);
	CHECK_EQ(ADD(.src = "tcp", .priority = 1), -EALREADY);
	CHECK_EQ(ADD(.src = "tcp", .priority = 7), 0);
	check_rules(">tcp=2;tcp>=7;o2ib>o2ib=-1;");
	CHECK_EQ(ulnet_udsp_remove(a->engine, 3), -ENOENT);
	CHECK_EQ(ulnet_udsp_remove(a->engine, 1), 0);
	check_rules(">tcp=2;o2ib>o2ib=-1;");
	CHECK_EQ(ulnet_udsp_remove(a->engine, -1), 0);
	check_rules("");
	rig_end();
}

TEST(a_bad_rule_or_one_too_many_changes_nothing)
{
	static const char *const bad[] = {"",         "eth0",           "tcp1[2]", "tcp[2-1]",
					  "tcp[1]x",  "192.0.2@tcp",    "[1]",     "@tcp",
					  "tcp65536", "192.0.2.256@tcp"};
	char text[16];

	BEGIN_PAIR(.tcp = true);
	for (size_t i = 0; i < UL_COUNT(bad); i++)
		CHECK_EQ(ADD(.dst = bad[i]), -EINVAL);
	CHECK_EQ(ADD(.priority = 1), -EINVAL);
	CHECK_EQ(ADD(.src = "tcp", .rte = "tcp"), -EINVAL);
	check_rules("");
	for (int i = 0; i < ULNET_MAX_RULES; i++) {
		snprintf(text, sizeof(text), "tcp%d", i);
		CHECK_EQ(ADD(.dst = text), 0);
	}
	CHECK_EQ(ADD(.dst = "o2ib"), -ENOSPC);
	rig_end();
}
