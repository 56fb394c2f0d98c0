/* SPDX-License-Identifier: BSD-3-Clause */
/* NIDs and NID ranges as text, and the distance to a NID. */
#include "../lnet/pair.h"
#include "engine/engine.h"
#include "link/allow.h"
#include "link/nid.h"

/* Random bits for a NID's net number and address, which is never a multicast one. */
#define RANDOM_LOW(seed) (test_random(seed) >> 16 & ~UINT64_C(0x20000000))

static uint64_t
parsed(const char *text)
{
	struct ulnet_nid nid;

	CHECK_EQ(ulnet_nid_parse(text, &nid), 0);
	return ul_nid_pack(&nid);
}

TEST(texts_have_the_kernels_values)
{
	CHECK_EQ(parsed("192.0.2.2@tcp1"), 0x00020001c0000202);
	CHECK_EQ(parsed("192.0.2.1@o2ib"), 0x00050000c0000201);
	CHECK_EQ(parsed("0@lo"), 0x0009000000000000);
	CHECK_EQ(parsed("192.0.2.1"), parsed("192.0.2.1@tcp"));
	CHECK_EQ(parsed(" 192.0.2.1@O2IB0\r\n"), parsed("192.0.2.1@o2ib"));
	CHECK(strcmp(UL_NID_TEXT(parsed("192.0.2.1@o2ib0")), "192.0.2.1@o2ib") == 0);
	CHECK(strcmp(UL_NID_TEXT(UINT64_MAX), "<?>") == 0);
	CHECK(strcmp(UL_NID_TEXT(0x000d00020000002a), "2a@<13:2>") == 0);
}

TEST(a_process_nid_keeps_its_host_and_net)
{
	const char *const wrong[] = {"U0-192.0.2.1@tcp", "U16383-192.0.2.1@tcp", "U1-7@shm",
				     "U1192.0.2.1@tcp",  "U-192.0.2.1@tcp",      "U1-"};
	struct ulnet_nid nid;
	uint64_t seed = 9;

	CHECK_EQ(ulnet_nid_parse(" u17-192.0.2.1@o2ib3", &nid), 0);
	CHECK(nid.type == ULNET_NET_O2IB && nid.number == 3 && nid.process == 17);
	CHECK(strcmp(UL_NID_TEXT(ul_nid_pack(&nid)), "U17-192.0.2.1@o2ib3") == 0);
	for (unsigned process = 1; process <= ULNET_MAX_PROCESS; process += 3) {
		uint64_t type = process & 1 ? ULNET_NET_TCP : ULNET_NET_O2IB;
		uint64_t host = type << 48 | RANDOM_LOW(&seed);
		uint64_t key = ul_nid_with_process(host, process);

		CHECK(ul_nid_host(key) == host && ul_nid_process(key) == process);
		CHECK(ul_nid_net(key) == ul_nid_net(host) && parsed(UL_NID_TEXT(key)) == key);
	}
	for (size_t i = 0; i < UL_COUNT(wrong); i++)
		CHECK_EQ(ulnet_nid_parse(wrong[i], &nid), -EINVAL);
}

TEST(any_nid_survives_its_text)
{
	const uint64_t types[] = {ULNET_NET_TCP, ULNET_NET_O2IB, ULNET_NET_LO, ULNET_NET_SHM};
	uint64_t seed = 7;

	for (unsigned i = 0; i < 2000; i++) {
		uint64_t nid = types[i % 4] << 48 | RANDOM_LOW(&seed);

		CHECK_EQ(parsed(UL_NID_TEXT(nid)), nid);
	}
}

TEST(wrong_texts_are_refused_by_name)
{
	const char *wrong[] = {"",
			       "@",
			       "7",
			       "@shm",
			       "1@",
			       "1@ib",
			       "1@shm65536",
			       "1@shm-1",
			       "-1@shm",
			       "4294967296@shm",
			       "1.2.3@tcp",
			       "1.2.3.256@o2ib",
			       "1.2.3.4.5@tcp",
			       "1.2.3.4@shm",
			       "1@o2ib",
			       "1@shm x",
			       "1@shm@shm",
			       "1 @shm"};
	struct ulnet_nid nid;

	for (size_t i = 0; i < UL_COUNT(wrong); i++) {
		CHECK_EQ(ulnet_nid_parse(wrong[i], &nid), -EINVAL);
		CHECK(strstr(ulnet_last_error(), wrong[i]) != NULL);
	}
	CHECK_EQ(ulnet_nid_parse("a\033[2J\nb", &nid), -EINVAL);
	CHECK(strpbrk(ulnet_last_error(), "\033\n") == NULL);
	CHECK_EQ(ulnet_nid_parse(NULL, &nid), -EINVAL);
}

TEST(ranges_admit_what_they_name)
{
	const char *const texts[] = {"192.0.[2,4].[1-9,20-30/5]@o2ib", "*@tcp3", "[5-6]@shm", NULL};
	const char *in[] = {"192.0.2.1@o2ib", "192.0.4.25@o2ib", "10.1.1.1@tcp3", "6@shm"};
	const char *out[] = {"192.0.3.1@o2ib", "192.0.2.21@o2ib", "192.0.2.1@o2ib1", "10.1.1.1@tcp",
			     "7@shm"};
	const char *wrong[] = {
		"*",           "1.2.3@tcp", "1.2.3.[9-1]@tcp", "1.2.3.[1@tcp", "1.2.3.256@tcp",
		"[1-5/0]@shm", "*@nonet"};
	struct ul_nid_ranges *list;

	BEGIN_PAIR(.cores = 1);
	CHECK_EQ(ul_allow_create(&a->engine->runtime.env, texts, &list), 0);
	for (size_t i = 0; i < UL_COUNT(in); i++)
		CHECK(ul_allow_admits(list, parsed(in[i])));
	for (size_t i = 0; i < UL_COUNT(out); i++)
		CHECK(!ul_allow_admits(list, parsed(out[i])));
	ul_allow_destroy(&a->engine->runtime.env, list);
	for (size_t i = 0; i < UL_COUNT(wrong); i++) {
		CHECK_EQ(ul_allow_create(&a->engine->runtime.env, (const char *[]){wrong[i], NULL},
					 &list),
			 -EINVAL);
		CHECK(strstr(ulnet_last_error(), wrong[i]) != NULL);
		ul_allow_destroy(&a->engine->runtime.env, list);
	}
	rig_end();
}

static int
distance(const struct sim_node *node, const char *text)
{
	struct ulnet_nid nid = ul_nid_unpack(parsed(text));

	return ulnet_nid_distance(node->engine, &nid);
}

TEST(distance_tells_self_direct_and_unreachable)
{
	BEGIN_PAIR(.cores = 1);
	CHECK_EQ(distance(a, "0@lo"), ULNET_DISTANCE_SELF);
	CHECK_EQ(distance(a, "192.0.2.1@o2ib"), ULNET_DISTANCE_SELF);
	CHECK_EQ(distance(a, "192.0.2.77@o2ib"), ULNET_DISTANCE_DIRECT);
	CHECK_EQ(distance(a, "192.0.2.2@o2ib1"), -EHOSTUNREACH);
	CHECK_EQ(distance(a, "1@lo"), -EHOSTUNREACH);
	CHECK_EQ(ulnet_nid_distance(a->engine, &(struct ulnet_nid){0}), -EINVAL);
	rig_end();
}
