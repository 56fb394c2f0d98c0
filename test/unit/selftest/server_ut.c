/* SPDX-License-Identifier: BSD-3-Clause */
/* The test node as a console and its clients see it: sessions, and the ping and brw services. */
#include <errno.h>
#include <string.h>

#include "console.h"
#include "util/bytes.h"

static void
answers_as(const struct lst_node *node, uint32_t service, const char *request, const char *reply)
{
	struct msg got = ask(node, service, recorded(request)), want = recorded(reply);

	for (unsigned at = 0; at < MSG_SIZE; at += 4)
		CHECK_EQ(get(got, at, 4), get(want, at, 4));
}

static struct msg
brw(uint32_t direction, uint32_t check, uint32_t length)
{
	struct msg msg = with(recorded(KERNEL_BRW_READ), 40, 4, direction);

	return with(with(msg, 44, 4, length), 48, 4, check);
}

TEST(replies_equal_the_kernels_byte_for_byte)
{
	struct lst_node *node;

	lst_begin();
	node = lst_node_add(NULL, NULL);
	answers_as(node, MAKE, KERNEL_MAKE_SESSION, KERNEL_MAKE_SESSION_REPLY);
	answers_as(node, DEBUG, KERNEL_DEBUG, KERNEL_DEBUG_REPLY);
	answers_as(node, ADD_TEST, KERNEL_TEST_PING_SERVER, KERNEL_TEST_REPLY);
	answers_as(node, ADD_TEST, KERNEL_TEST_BRW_SERVER, KERNEL_TEST_REPLY);
	answers_as(node, BATCH, KERNEL_BATCH_RUN, KERNEL_BATCH_RUN_REPLY);
	answers_as(node, PING, KERNEL_PING_TEST, KERNEL_PING_TEST_REPLY);
	offer_bulk(4096);
	answers_as(node, BRW, KERNEL_BRW_READ, KERNEL_BRW_REPLY);
	CHECK_EQ(ul_get64(lst.bulk + 4088), PATTERN);
	offer_bulk(8192);
	fill_bulk(PATTERN);
	CHECK_EQ(status_of(node, BRW, with(recorded(KERNEL_BRW_WRITE), 32, 8, BULK_ID)), 0);
	answers_as(node, BATCH, KERNEL_BATCH_QUERY, KERNEL_BATCH_QUERY_REPLY);
	answers_as(node, BATCH, KERNEL_BATCH_STOP, KERNEL_BATCH_RUN_REPLY);
	ask(node, STAT, recorded(KERNEL_STAT));
	CHECK(memcmp(&lst.reply, recorded(KERNEL_STAT_REPLY).bytes, AGE) == 0);
	answers_as(node, REMOVE, KERNEL_REMOVE_SESSION, KERNEL_REMOVE_SESSION_REPLY);
	lst_end();
}

TEST(without_a_session_requests_are_refused)
{
	struct lst_node *node;

	lst_begin();
	node = lst_node_add(NULL, NULL);
	CHECK_EQ(status_of(node, DEBUG, recorded(KERNEL_DEBUG)), ESRCH);
	CHECK_EQ(status_of(node, REMOVE, recorded(KERNEL_REMOVE_SESSION)), ESRCH);
	CHECK_EQ(status_of(node, BATCH, recorded(KERNEL_BATCH_RUN)), ESRCH);
	CHECK_EQ(status_of(node, STAT, recorded(KERNEL_STAT)), ESRCH);
	CHECK_EQ(status_of(node, ADD_TEST, recorded(KERNEL_TEST_PING_SERVER)), ENOENT);
	CHECK_EQ(status_of(node, MAKE, with(recorded(KERNEL_MAKE_SESSION), 32, 8, UINT64_MAX)),
		 EINVAL);
	CHECK_EQ(get(lst.reply, 28, 8), UINT64_MAX);
	lst_end();
}

TEST(another_console_needs_force)
{
	struct msg other = with(recorded(KERNEL_MAKE_SESSION), 40, 8, 7);
	struct lst_node *node;

	lst_begin();
	node = member_add(1);
	memset(other.bytes + 52, 'x', MSG_SIZE - 52);
	CHECK_EQ(status_of(node, MAKE, other), EBUSY);
	CHECK_EQ(get(lst.reply, 36, 8), 15546);
	CHECK_EQ(strcmp((char *)lst.reply.bytes + 48, "vec"), 0);
	CHECK_EQ(status_of(node, MAKE, with(other, 48, 4, 1)), 0);
	CHECK_EQ(status_of(node, REMOVE, recorded(KERNEL_REMOVE_SESSION)), EBUSY);
	CHECK_EQ(status_of(node, STAT, recorded(KERNEL_STAT)), ESRCH);
	CHECK_EQ(status_of(node, DEBUG, recorded(KERNEL_DEBUG)), 0);
	CHECK_EQ(get(lst.reply, 36, 8), 7);
	CHECK_EQ(strlen((char *)lst.reply.bytes + 52), 31);
	lst_end();
}

TEST(each_make_needs_its_remove)
{
	struct lst_node *node;

	lst_begin();
	node = member_add(1);
	CHECK_EQ(status_of(node, MAKE, recorded(KERNEL_MAKE_SESSION)), 0);
	CHECK_EQ(get(ask(node, REMOVE, recorded(KERNEL_REMOVE_SESSION)), 36, 8), 15546);
	CHECK_EQ(get(ask(node, REMOVE, recorded(KERNEL_REMOVE_SESSION)), 36, 8), UINT64_MAX);
	lst_end();
}

TEST(only_the_console_keeps_a_session_alive)
{
	struct lst_node *node;

	lst_begin();
	node = member_add(2);
	rig_run_for(99000);
	CHECK_EQ(stat_of(node, AGE) / 1000, 99);
	rig_run_for(99000);
	CHECK_EQ(stat_of(node, AGE) / 1000, 198);
	rig_run_for(99000);
	CHECK_EQ(status_of(node, PING, recorded(KERNEL_PING_TEST)), 0);
	rig_run_for(2000);
	CHECK_EQ(status_of(node, DEBUG, recorded(KERNEL_DEBUG)), ESRCH);
	lst_end();
}

TEST(other_versions_and_features_are_refused)
{
	struct lst_node *node;

	lst_begin();
	node = member_add(1);
	CHECK_EQ(status_of(node, DEBUG, with(recorded(KERNEL_DEBUG), 4, 4, 2)), EPROTO);
	CHECK_EQ(status_of(node, PING, with(recorded(KERNEL_PING_TEST), 4, 4, 2)), EPROTO);
	CHECK_EQ(status_of(node, MAKE, with(recorded(KERNEL_MAKE_SESSION), 20, 4, 3)), EPROTO);
	CHECK_EQ(status_of(node, BRW, with(recorded(KERNEL_BRW_READ), 20, 4, 3)), EPROTO);
	CHECK_EQ(get(lst.reply, 20, 4), 1);
	CHECK_EQ(status_of(node, STAT, with(recorded(KERNEL_STAT), 20, 4, 0)), EPROTO);
	CHECK_EQ(status_of(node, DEBUG, with(recorded(KERNEL_DEBUG), 20, 4, 0)), 0);
	CHECK_EQ(get(ask(node, PING, with(recorded(KERNEL_PING_TEST), 20, 4, 0)), 20, 4), 0);
	lst_end();
}

TEST(malformed_requests_are_dropped_and_counted)
{
	struct msg ping[2] = {recorded(KERNEL_PING_TEST)};
	struct lst_node *node;

	lst_begin();
	node = member_add(1);
	console_put(node, 50, PING, ping, MSG_SIZE - 1);
	console_put(node, 50, PING, ping, MSG_SIZE + 1);
	console_put(node, 50, PING, ping, 0);
	console_put(node, 51, PING, ping, MSG_SIZE);
	console_put(node, 50, BRW, ping, MSG_SIZE);
	console_put(node, 50, PING + (UINT64_C(1) << 32), ping, MSG_SIZE);
	console_put(node, 50, PING, with(ping[0], 0, 1, 0).bytes, MSG_SIZE);
	console_put(node, 50, PING, with(ping[0], 32, 1, 0).bytes, MSG_SIZE);
	console_put(node, 51, JOIN, recorded(KERNEL_JOIN).bytes, MSG_SIZE);
	rig_run_for(100);
	CHECK_EQ(lst.replies, 1);
	CHECK_EQ(stat_of(node, DROPPED), 9);
	lst_end();
}

TEST(a_bad_brw_request_moves_no_data)
{
	const struct msg bad[] = {
		brw(READ, FULL, 0),        brw(READ, NONE, 4), brw(WRITE, FULL, 4100),
		brw(WRITE, FULL, MIB + 8), brw(0, FULL, 8),    brw(3, FULL, 8),
		brw(READ, 0, 8),           brw(READ, 5, 8),    with(brw(READ, FULL, 8), 20, 4, 0),
	};
	struct lst_node *node;

	lst_begin();
	node = lst_node_add(NULL, NULL);
	offer_bulk(MIB);
	for (size_t i = 0; i < UL_COUNT(bad); i++)
		CHECK_EQ(status_of(node, BRW, bad[i]), EINVAL);
	CHECK_EQ(lst.transfers, 0);
	lst_end();
}

TEST(a_read_fills_every_word_and_no_more)
{
	static const uint32_t lengths[] = {8, 3976, 3984, 4096, 4104, MIB - 8, MIB};
	struct lst_node *node;

	lst_begin();
	node = lst_node_add(NULL, NULL);
	offer_bulk(MIB);
	for (size_t i = 0; i < UL_COUNT(lengths); i++) {
		size_t wrong = 0;

		fill_bulk(0);
		CHECK_EQ(status_of(node, BRW, brw(READ, NONE + i % 4, lengths[i])), 0);
		WAIT_FOR(lst.transfers > i);
		for (size_t at = 0; at < MIB; at += 8)
			wrong += ul_get64(lst.bulk + at) != (at < lengths[i] ? PATTERN : 0);
		CHECK_EQ(wrong, 0);
	}
	lst_end();
}

TEST(each_check_sees_exactly_its_words)
{
	static const struct {
		uint32_t at;
		bool edge;
	} damage[] = {{0, true},     {8, false},   {4087, false}, {4088, true}, {4096, true},
		      {6000, false}, {8192, true}, {8200, false}, {8215, true}};
	struct lst_node *node;

	lst_begin();
	node = lst_node_add(NULL, NULL);
	offer_bulk(8216);
	fill_bulk(PATTERN);
	CHECK_EQ(status_of(node, BRW, brw(WRITE, FULL, 8216)), 0);
	for (size_t i = 0; i < UL_COUNT(damage); i++) {
		lst.bulk[damage[i].at] ^= 1;
		CHECK_EQ(status_of(node, BRW, brw(WRITE, FULL, 8216)), EBADMSG);
		CHECK_EQ(status_of(node, BRW, brw(WRITE, SIMPLE, 8216)), damage[i].edge * EBADMSG);
		CHECK_EQ(status_of(node, BRW, brw(WRITE, NONE, 8216)), 0);
		CHECK_EQ(status_of(node, BRW, brw(WRITE, DISCARD, 8216)), 0);
		lst.bulk[damage[i].at] ^= 1;
	}
	lst_end();
}

TEST(missing_or_short_data_is_an_error)
{
	struct lst_node *node;

	lst_begin();
	node = lst_node_add(NULL, NULL);
	CHECK_EQ(status_of(node, BRW, brw(WRITE, NONE, 8192)), EIO);
	CHECK_EQ(status_of(node, BRW, brw(WRITE, NONE, 8)), EIO);
	offer_bulk(4096);
	CHECK_EQ(status_of(node, BRW, brw(WRITE, NONE, 8192)), EIO);
	lst_end();
}

TEST(a_big_endian_peer_is_served)
{
	struct msg write = swapped(brw(WRITE, FULL, 4096), "88444");
	struct msg client = test_request((struct test_spec){BRW, 1, 1, READ, FULL, 4096, false});
	struct lst_node *node;

	lst_begin();
	node = lst_node_add(NULL, NULL);
	ask(node, MAKE, swapped(recorded(KERNEL_MAKE_SESSION), "8884"));
	CHECK(memcmp(&lst.reply, recorded(KERNEL_MAKE_SESSION_REPLY).bytes, MSG_SIZE) == 0);
	ask(node, PING, swapped(with(recorded(KERNEL_PING_TEST), 36, 4, 9), "84488"));
	CHECK_EQ(get(lst.reply, 32, 4), 9);
	offer_bulk(4096);
	fill_bulk(PATTERN);
	CHECK_EQ(status_of(node, BRW, write), EBADMSG);
	fill_bulk(__builtin_bswap64(PATTERN));
	CHECK_EQ(status_of(node, BRW, write), 0);

	ul_put64(lst.bulk, __builtin_bswap64(UINT64_C(5) << 48 | lst.console->nid.addr[0]));
	CHECK_EQ(status_of(node, ADD_TEST, swapped(client, "888884441142244")), 0);
	CHECK_EQ(status_of(node, BATCH, swapped(recorded(KERNEL_BATCH_RUN), "8888444")), 0);
	WAIT_FOR(lst.requests == 1);
	CHECK_EQ(get(lst.request, 44, 4), 4096);
	lst_end();
}

TEST(counters_are_true)
{
	struct lst_node *node;

	lst_begin();
	node = member_add(3);
	offer_bulk(MIB);
	CHECK_EQ(status_of(node, BRW, brw(READ, FULL, MIB)), 0);
	CHECK_EQ(status_of(node, BRW, brw(WRITE, FULL, 65536)), 0);
	CHECK_EQ(stat_of(node, RECEIVED), 4);
	CHECK_EQ(get(lst.reply, SENT, 4), 0);
	CHECK_EQ(get(lst.reply, BULK_GOT, 8), 65536);
	CHECK_EQ(get(lst.reply, BULK_PUT, 8), MIB);
	CHECK_EQ(get(lst.reply, 112, 4), 3 + 2); /* replies, and the bulk PUT and GET */
	CHECK_EQ(get(lst.reply, 116, 4), 4 + 1); /* requests, and the GET's answer */
	CHECK_EQ(get(lst.reply, 128, 8), 3 * MSG_SIZE + MIB);
	CHECK_EQ(get(lst.reply, 136, 8), 4 * MSG_SIZE + 65536);
	CHECK_EQ(counter(lst.console, "send_count"), 4 + 1);
	CHECK_EQ(counter(lst.console, "send_length"), 4 * MSG_SIZE + 65536);
	lst_end();
}

TEST(wrong_calls_are_refused)
{
	struct ulnet_selftest_opts newer[2] = {{.size = sizeof(newer)}, {.size = 1}};
	struct ulnet_selftest_core *again;
	struct ulnet_selftest *other;
	struct lst_node *node;

	lst_begin();
	node = lst_node_add(NULL, NULL);
	CHECK_EQ(ulnet_selftest_create(lst.console->engine, &newer[0], &other), -EINVAL);
	CHECK_EQ(ulnet_selftest_create(lst.console->engine, &newer[1], &other), -EINVAL);
	CHECK_EQ(ulnet_selftest_attach(node->selftest, node->sim->cores[0], &again), -EBUSY);
	CHECK_EQ(ulnet_selftest_attach(node->selftest, lst.console->cores[0], &again), -EINVAL);
	CHECK_EQ(ulnet_selftest_destroy(node->selftest), -EBUSY);
	lst_node_detach(node, 0);
	CHECK_EQ(ulnet_selftest_attach(node->selftest, node->sim->cores[0], &node->cores[0]), 0);
	CHECK_EQ(status_of(node, PING, recorded(KERNEL_PING_TEST)), 0);
	lst_end();
}
