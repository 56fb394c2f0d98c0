/* SPDX-License-Identifier: BSD-3-Clause */
/* IPv6 addresses: in NIDs, on the wire, in patterns, and in the table of tokens. */
#include <pthread.h>

#include "link/nid.h"
#include "link/pattern.h"
#include "rig/rig.h"

#define ADDRESS(n) ((const uint32_t[]){0x20010db8, 0, 1, (n)})

static struct ulnet_nid
nid_from(const char *text)
{
	struct ulnet_nid nid;

	CHECK_EQ(ulnet_nid_parse(text, &nid), 0);
	return nid;
}

static uint64_t
key_from(const char *text)
{
	struct ulnet_nid nid = nid_from(text);

	return ul_nid_pack(&nid);
}

TEST(an_ipv6_nid_is_written_compressed)
{
	struct ulnet_nid nid = nid_from(" 2001:DB8:0:0::0001@tcp1\n");
	const char *longest = "U16382-2001:db8f:ffff:ffff:ffff:ffff:ffff:ffff@tcp65535";

	CHECK(nid.addr[0] == 0x20010db8 && nid.addr[1] == 0 && nid.addr[3] == 1 && nid.number == 1);
	CHECK_IS(UL_NID_TEXT(ul_nid_pack(&nid)), "2001:db8::1@tcp1");
	CHECK_IS(UL_NID_TEXT(key_from("::1")), "::1@tcp");
	CHECK_IS(UL_NID_TEXT(key_from(longest)), longest);
	nid = nid_from("::1");
	CHECK(ulnet_nid_has_address(&nid) && ulnet_nid_is_ipv6(&nid));
}

TEST(a_large_key_keeps_its_net_its_host_and_its_process)
{
	uint64_t host = key_from("2001:db8::1@tcp7"), process = key_from("U9-2001:db8::1@tcp7");

	CHECK(ul_nid_is_large(host) && ul_nid_is_large(process));
	CHECK(ul_nid_process(host) == 0 && ul_nid_process(process) == 9);
	CHECK(ul_nid_host(process) == host && ul_nid_host(host) == host);
	CHECK_EQ(ul_nid_with_process(host, 9), process);
	CHECK_EQ(ul_nid_net(host), ul_nid_net(key_from("192.0.2.1@tcp7")));
	CHECK(!ul_nid_key_is_valid(host) && !ul_nid_key_is_valid(process));
	CHECK(!ul_nid_is_large(key_from("3758096385@shm")));
}

TEST(addresses_that_no_nid_can_have_are_refused_with_the_reason)
{
	static const char *const wrong[][2] = {
		{"2001:db8::1@o2ib", "o2ib has no IPv6"},
		{"fe80::1@tcp", "link-local"},
		{"ff02::1@tcp", "multicast"},
		{"224.0.0.1@tcp", "multicast"},
		{"U3-239.1.1.1@tcp", "multicast"},
		{"2001:db8::@tcp", "a prefix"},
		{"::@tcp", "a prefix"},
		{"::ffff:192.0.2.1@tcp", "without ::ffff:"},
		{"[2001:db8::1]@tcp", "without brackets"},
		{"fe80::1%eth0@tcp", "a zone"},
		{"2001:db8::1@shm", "a number"},
		{"2001:db8::1 x", "ADDRESS@NET"},
	};
	struct ulnet_nid nid;

	for (size_t i = 0; i < UL_COUNT(wrong); i++) {
		CHECK_EQ(ulnet_nid_resolve(wrong[i][0], &nid), -EINVAL);
		CHECK_HAS(ulnet_last_error(), wrong[i][1]);
	}
}

TEST(a_hosts_name_is_resolved_but_a_short_address_is_no_name)
{
	struct ulnet_nid nid;

	CHECK_EQ(ulnet_nid_resolve("localhost@o2ib2", &nid), 0);
	CHECK_IS(UL_NID_TEXT(ul_nid_pack(&nid)), "127.0.0.1@o2ib2");
	CHECK_EQ(ulnet_nid_parse("localhost@tcp", &nid), -EINVAL);
	CHECK_EQ(ulnet_nid_resolve("127.1@tcp", &nid), -EINVAL);
	CHECK_EQ(ulnet_nid_resolve("0x7f000001@tcp", &nid), -EINVAL);
	CHECK_EQ(ulnet_nid_resolve("localhost@shm", &nid), -EINVAL);
}

TEST(twenty_bytes_are_the_kernels)
{
	const uint8_t large[20] = {0x0c, 2, 0, 1, 0x20, 0x01, 0x0d, 0xb8, [19] = 1};
	const uint8_t small[20] = {0, 2, 0, 1, 0xc0, 0, 2, 2};
	const char *const ours[] = {"U9-2001:db8::1@tcp1", "U9-192.0.2.1@o2ib", "3758096385@shm"};
	uint8_t wire[UL_NID_WIRE_SIZE];

	ul_nid_encode(wire, key_from("2001:db8::1@tcp1"));
	CHECK(memcmp(wire, large, sizeof(wire)) == 0);
	CHECK_EQ(ul_nid_decode(large, 0), key_from("2001:db8::1@tcp1"));
	ul_nid_encode(wire, key_from("192.0.2.2@tcp1"));
	CHECK(memcmp(wire, small, sizeof(wire)) == 0);
	CHECK_EQ(ul_nid_decode(small, 0), key_from("192.0.2.2@tcp1"));
	for (size_t i = 0; i < UL_COUNT(ours); i++) {
		ul_nid_encode(wire, key_from(ours[i]));
		CHECK_EQ(ul_nid_decode(wire, 0), key_from(ours[i]));
	}
	CHECK(ul_nid_compare(key_from("::1@tcp"), key_from("203.0.113.255@tcp")) > 0);
	CHECK(ul_nid_compare(key_from("2001:db8::1@tcp"), key_from("2001:db8::2@tcp")) < 0);
}

TEST(a_token_or_a_malformed_nid_from_the_wire_is_refused)
{
	const uint8_t wrong[][20] = {
		{0, 2, 0, 0, 0xe0, 0, 0, 1},                   /* a token as an IPv4 address */
		{0x80, 0, 0, 0, 0xe0, 0, 0, 1},                /* a large key */
		{0x80, 5, 0, 0, 0xe0, 0, 0, 1},                /* the same of a process */
		{0, 2, 0, 0, 0xc0, 0, 2, 1, [19] = 1},         /* padding that is not zero */
		{0x0c, 5, 0, 0, 0x20, 1, 0xd, 0xb8, [19] = 1}, /* o2ib */
		{0x0c, 2, 0, 0, 0x20, 1, 0xd, 0xb8},           /* a prefix */
		{0x08, 2, 0, 0, 0x20, 1, 0xd, 0xb8, [15] = 1}, /* another length */
		{0x0c, 2, 0, 0, 0xfe, 0x80, [19] = 1},         /* link-local */
	};

	for (size_t i = 0; i < UL_COUNT(wrong); i++)
		CHECK_EQ(ul_nid_decode(wrong[i], 0), 0);
}

static bool
covers(const char *text, const char *nid_text)
{
	struct ulnet_nid nid = nid_from(nid_text);
	struct ul_pattern pattern;

	CHECK_EQ(ul_pattern_parse(&pattern, text, strlen(text), true), 0);
	return ul_pattern_covers(&pattern, &nid);
}

TEST(a_prefix_covers_its_addresses_and_only_its_family)
{
	const char *const wrong[] = {"2001:db8::/129", "2001:db8::/", "2001:db8:::/3", "192.0.2/24",
				     "192.0.2.0/33",   "2001:db8::*", "::/1x"};
	struct ul_pattern pattern;

	CHECK(covers("2001:db8::/32", "2001:db8:ffff::1") &&
	      !covers("2001:db8::/32", "2001:db9::1"));
	CHECK(covers("2001:db8::/33", "2001:db8:7fff::1") &&
	      !covers("2001:db8::/33", "2001:db8:8000::1"));
	CHECK(covers("2001:db8::2/127", "2001:db8::3") && !covers("2001:db8::2", "2001:db8::3"));
	CHECK(covers("192.0.2.0/25", "192.0.2.127") && !covers("192.0.2.0/25", "192.0.2.128"));
	CHECK(covers("192.0.2.0-9/3", "192.0.2.6") && !covers("192.0.2.0-9/3", "192.0.2.7"));
	CHECK(covers("*", "::1") && covers("::/0", "::1") && !covers("::/0", "192.0.2.1"));
	CHECK(!covers("*.*.*.*", "2001:db8::1") && !covers("32.1.0.0/16", "2001:db8::1"));
	for (size_t i = 0; i < UL_COUNT(wrong); i++)
		CHECK_EQ(ul_pattern_parse(&pattern, wrong[i], strlen(wrong[i]), true), -EINVAL);
}

static bool
stands_for(uint32_t token, uint32_t number)
{
	uint32_t address[4];

	return ul_inet6_lookup(token, address) &&
	       memcmp(address, ADDRESS(number), sizeof(address)) == 0;
}

/* Let @sponsor name new addresses until it is refused. Returns how many it got. */
static uint32_t
name_until_refused(uint64_t sponsor, uint32_t first)
{
	uint32_t count = 0;

	while (ul_inet6_intern_for(ADDRESS(first + count), sponsor) != UL_INET6_NONE)
		CHECK(++count <= UL_INET6_NAMED);
	return count;
}

TEST(a_peer_that_names_addresses_without_end_leaves_room_for_others)
{
	ul_inet6_reset(1);
	CHECK_EQ(name_until_refused(1, 1000000), UL_INET6_NAMED / 2);
	CHECK_EQ(name_until_refused(2, 2000000), UL_INET6_NAMED / 4);
	CHECK(stands_for(ul_inet6_intern_for(ADDRESS(1), 3), 1));
	CHECK(stands_for(ul_inet6_intern(ADDRESS(2)), 2));
	CHECK(stands_for(ul_inet6_intern_for(ADDRESS(2), 1), 2));
}

TEST(named_addresses_are_reclaimed_once_idle_unless_held_or_used)
{
	uint32_t held, used, idle;

	ul_inet6_reset(2);
	held = ul_inet6_intern_for(ADDRESS(1), 1);
	used = ul_inet6_intern_for(ADDRESS(2), 1);
	idle = ul_inet6_intern_for(ADDRESS(3), 1);
	ul_inet6_hold(held);
	name_until_refused(1, 1000000);
	for (unsigned minute = 0; minute < 4; minute++) {
		CHECK_EQ(ul_inet6_intern_for(ADDRESS(4), 1), UL_INET6_NONE);
		CHECK(stands_for(used, 2));
		ul_inet6_skip_minute();
	}
	CHECK_EQ(name_until_refused(1, 2000000), UL_INET6_NAMED / 2 - 2);
	CHECK(stands_for(held, 1) && stands_for(used, 2) && !stands_for(idle, 3));
	CHECK_EQ(ul_inet6_intern(ADDRESS(3)), idle);
}

static void *
flood(void *refused)
{
	for (uint32_t i = 1000; i < 400000; i++)
		*(bool *)refused |= ul_inet6_intern(ADDRESS(i)) == UL_INET6_NONE;
	return NULL;
}

TEST(a_flood_of_callers_displaces_no_held_or_named_address)
{
	uint32_t tokens[200];
	pthread_t thread;
	bool intact = true, refused = false;

	ul_inet6_reset(3);
	for (uint32_t i = 0; i < UL_COUNT(tokens); i++) {
		tokens[i] = ul_inet6_intern_for(ADDRESS(i), i % 2);
		if (i % 2 == 0)
			ul_inet6_hold(tokens[i]);
	}
	CHECK_EQ(pthread_create(&thread, NULL, flood, &refused), 0);
	for (uint32_t i = 0; i < 100000; i++)
		intact &= stands_for(tokens[i % UL_COUNT(tokens)], i % UL_COUNT(tokens));
	pthread_join(thread, NULL);
	for (uint32_t i = 0; i < UL_COUNT(tokens); i++)
		intact &= stands_for(tokens[i], i);
	CHECK(intact && !refused);
}

/* Among this many addresses some dozen pairs have the same hash. */
TEST(addresses_with_the_same_hash_get_different_tokens)
{
	ul_inet6_reset(4);
	for (unsigned pass = 0; pass < 2; pass++)
		for (uint32_t i = 0; i < 80000; i++)
			CHECK(stands_for(ul_inet6_intern(ADDRESS(i)), i));
}
