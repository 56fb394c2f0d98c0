/* SPDX-License-Identifier: BSD-3-Clause */
/* The selftest node as a client: of another such node, and of a server that the test plays. */
#include <errno.h>
#include <string.h>

#include "console.h"
#include "util/bytes.h"

static const struct test_spec endless_ping = {.service = PING, .loop = FOREVER, .concurrency = 4};

static void
start(const struct lst_node *client, struct test_spec spec, const struct sim_node *target)
{
	CHECK_EQ(add_client(client, test_request(spec), target), 0);
	run_batch(client);
}

static void
answer(const struct lst_node *client, struct msg reply)
{
	console_put(client, 52, get(lst.request, 24, 8), &reply, MSG_SIZE);
}

static void
send_bulk(const struct lst_node *client, uint32_t length)
{
	console_put(client, 52, get(lst.request, 32, 8), lst.bulk, length);
}

static void
stop(const struct lst_node *client, bool force)
{
	CHECK_EQ(status_of(client, BATCH, with(recorded(KERNEL_BATCH_STOP), 64, 4, force)), 0);
}

static void
run_every_test(unsigned client_cores, unsigned server_cores)
{
	static const uint32_t lengths[] = {8, 4096, 70000, MIB};
	struct lst_node *client, *server;
	uint32_t bytes = 0, rpcs = 3 * 16;

	lst_begin();
	client = member_add(client_cores);
	server = server_cores != 0 ? member_add(server_cores) : client;
	for (uint32_t i = 0; i < 2 * 4 * UL_COUNT(lengths); i++) {
		struct test_spec spec = {BRW, 2, 2, READ + i % 2, NONE + i / 2 % 4, lengths[i / 8],
					 0};

		CHECK_EQ(add_client(client, test_request(spec), server->sim), 0);
		bytes += 4 * spec.length;
		rpcs += 4;
	}
	start(client, (struct test_spec){.service = PING, .loop = 3, .concurrency = 16},
	      server->sim);
	await_batch(client);
	CHECK_EQ(stat_of(client, BRW_ERRORS) + stat_of(client, PING_ERRORS), 0);
	CHECK_EQ(stat_of(client, SENT), rpcs);
	CHECK_EQ(stat_of(server, BULK_PUT), bytes / 2);
	CHECK_EQ(stat_of(server, BULK_GOT), bytes / 2 + (server == client ? 33 * 12U : 0));
	for (int i = 0; i < (int)client_cores; i++) {
		uint64_t sent;

		ulnet_counter_read(client->sim->engine, NULL, i, "send_count", &sent);
		CHECK(sent >= rpcs / 2 / client_cores);
	}
	run_batch(client);
	await_batch(client);
	CHECK_EQ(stat_of(client, SENT), 2 * rpcs);
	lst_end();
}

TEST(every_test_runs_between_single_cores)
{
	run_every_test(1, 1);
}

TEST(every_test_runs_between_several_cores)
{
	run_every_test(3, 2);
}

TEST(a_node_can_be_its_own_server)
{
	run_every_test(2, 0);
}

TEST(requests_equal_the_kernels_but_for_ids)
{
	struct msg want = recorded(KERNEL_BRW_WRITE);
	struct lst_node *client;

	lst_begin();
	client = member_add(1);
	start(client, (struct test_spec){BRW, 1, 1, WRITE, SIMPLE, 8192, false}, lst.console);
	WAIT_FOR(lst.requests == 1);
	memcpy(want.bytes + 24, lst.request.bytes + 24, 16);
	CHECK(memcmp(&want, &lst.request, MSG_SIZE) == 0);

	client = member_add(1);
	start(client, (struct test_spec){.service = PING, .loop = 1, .concurrency = 1},
	      lst.console);
	WAIT_FOR(lst.requests == 2);
	want = with(recorded(KERNEL_PING_TEST), 24, 8, get(lst.request, 24, 8));
	memcpy(want.bytes + 40, lst.request.bytes + 40, 16);
	CHECK(memcmp(&want, &lst.request, MSG_SIZE) == 0);
	/* As a big-endian kernel answers. */
	console_put(client, 52, __builtin_bswap64(get(lst.request, 24, 8)),
		    swapped(recorded(KERNEL_PING_TEST_REPLY), "444").bytes, MSG_SIZE);
	await_batch(client);
	CHECK_EQ(stat_of(client, PING_ERRORS), 0);
	lst_end();
}

TEST(tests_that_would_halt_a_kernel_are_refused)
{
	static const struct test_spec bad[] = {
		{BRW, 1, 1, READ, NONE, 4100, 0},    {BRW, 1, 1, WRITE, FULL, 0, 0},
		{BRW, 1, 1, READ, FULL, MIB + 8, 0}, {BRW, 1, 1, 0, FULL, 8, 0},
		{BRW, 1, 1, 3, FULL, 8, 0},          {BRW, 1, 1, READ, 0, 8, 0},
		{BRW, 1, 1, READ, 5, 8, 0},          {BRW, 0, 1, READ, FULL, 8, 0},
		{BRW, 1, 0, READ, FULL, 8, 0},       {BRW, 1, 1025, READ, FULL, 8, 0},
		{STAT, 1, 1, READ, FULL, 8, 0},
	};
	struct lst_node *client;

	lst_begin();
	client = member_add(1);
	for (size_t i = 0; i < UL_COUNT(bad); i++)
		CHECK_EQ(add_client(client, test_request(bad[i]), lst.console), EINVAL);
	CHECK_EQ(status_of(client, BATCH, recorded(KERNEL_BATCH_RUN)), ENOENT);
	lst_end();
}

TEST(sizes_can_be_in_pages)
{
	struct msg test =
		with(test_request((struct test_spec){BRW, 1, 1, READ, 0, 3, 0}), 20, 4, 0);
	struct lst_node *client;

	lst_begin();
	client = lst_node_add(NULL, NULL);
	test = with(test, 90, 4, FULL);
	CHECK_EQ(status_of(client, MAKE, with(recorded(KERNEL_MAKE_SESSION), 20, 4, 0)), 0);
	CHECK_EQ(add_client(client, with(test, 86, 4, 0x100001), lst.console), EINVAL);
	CHECK_EQ(add_client(client, test, lst.console), 0);
	CHECK_EQ(status_of(client, BATCH, with(recorded(KERNEL_BATCH_RUN), 20, 4, 0)), 0);
	WAIT_FOR(lst.requests == 1);
	CHECK_EQ(get(lst.request, 20, 4), 0);
	CHECK_EQ(get(lst.request, 44, 4), 3 * 4096);
	CHECK_EQ(get(lst.request, 48, 4), FULL);
	lst_end();
}

TEST(target_lists_are_checked_and_bounded)
{
	struct msg test =
		test_request((struct test_spec){.service = PING, .loop = 1, .concurrency = 1});
	struct lst_node *client, *server;

	lst_begin();
	client = member_add(1);
	server = member_add(1);
	CHECK_EQ(add_client(client, with(test, 78, 4, 0), server->sim), EINVAL);
	CHECK_EQ(add_client(client, with(test, 78, 4, 683), server->sim), EINVAL);
	CHECK_EQ(add_client(client, with(test, 78, 4, 2), server->sim), EIO);
	fill_bulk(UINT64_MAX);
	CHECK_EQ(status_of(client, ADD_TEST, test), EINVAL);
	for (size_t i = 0; i < 682; i++)
		ul_put64(lst.bulk + 12 * i + (i >= 341 ? 4 : 0),
			 UINT64_C(5) << 48 | server->sim->nid.addr[0]);
	offer_bulk(682 * 12);
	test = with(test, 78, 4, 682);
	CHECK_EQ(status_of(client, ADD_TEST, with(test, 72, 4, 97)), ENOMEM);
	CHECK_EQ(status_of(client, ADD_TEST, test), 0);
	run_batch(client);
	await_batch(client);
	CHECK_EQ(stat_of(server, RECEIVED), 682 + 2);
	CHECK_EQ(stat_of(client, PING_ERRORS), 0);
	lst_end();
}

TEST(a_session_holds_a_bounded_number_of_tests)
{
	struct lst_node *node;

	lst_begin();
	node = member_add(1);
	for (unsigned i = 0; i < 4096; i++)
		CHECK_EQ(status_of(node, ADD_TEST, recorded(KERNEL_TEST_PING_SERVER)), 0);
	CHECK_EQ(status_of(node, ADD_TEST, recorded(KERNEL_TEST_PING_SERVER)), ENOMEM);
	CHECK_EQ(status_of(node, REMOVE, recorded(KERNEL_REMOVE_SESSION)), 0);
	CHECK_EQ(status_of(node, MAKE, recorded(KERNEL_MAKE_SESSION)), 0);
	CHECK_EQ(status_of(node, ADD_TEST, recorded(KERNEL_TEST_PING_SERVER)), 0);
	lst_end();
}

TEST(a_read_is_judged_by_its_data_and_its_reply)
{
	struct msg good = recorded(KERNEL_BRW_REPLY);
	struct lst_node *client;

	lst_begin();
	client = member_add(1);
	start(client, (struct test_spec){BRW, 6, 1, READ, FULL, 8192, true}, lst.console);
	fill_bulk(PATTERN);

	WAIT_FOR(lst.requests == 1);
	answer(client, good);
	rig_run_for(100);
	CHECK_EQ(lst.requests, 1); /* the reply overtook the data */
	send_bulk(client, 8192);
	WAIT_FOR(lst.requests == 2);
	CHECK_EQ(stat_of(client, BRW_ERRORS), 0);

	send_bulk(client, 4096);
	WAIT_FOR(lst.requests == 3);
	answer(client, with(good, 24, 4, EINVAL));
	WAIT_FOR(lst.requests == 4);
	answer(client, recorded(KERNEL_PING_TEST_REPLY));
	WAIT_FOR(lst.requests == 5);
	lst.bulk[5000] ^= 1;
	send_bulk(client, 8192);
	answer(client, good);
	WAIT_FOR(lst.requests == 6);
	fill_bulk(__builtin_bswap64(PATTERN));
	send_bulk(client, 8192);
	answer(client, swapped(good, "4"));
	await_batch(client);
	CHECK_EQ(stat_of(client, BRW_ERRORS), 4);
	CHECK_EQ(stat_of(client, EXPIRED), 0);
	lst_end();
}

TEST(a_wrong_ping_reply_ends_its_stream)
{
	struct lst_node *client;

	lst_begin();
	client = member_add(1);
	start(client, (struct test_spec){.service = PING, .loop = 9, .concurrency = 1},
	      lst.console);
	WAIT_FOR(lst.requests == 1);
	answer(client, recorded(KERNEL_PING_TEST_REPLY));
	WAIT_FOR(lst.requests == 2);
	answer(client, recorded(KERNEL_PING_TEST_REPLY)); /* repeats the first sequence number */
	await_batch(client);
	CHECK_EQ(stat_of(client, PING_ERRORS), 1);
	CHECK_EQ(lst.requests, 2);
	lst_end();
}

TEST(a_silent_server_times_out)
{
	struct lst_node *client;

	lst_begin();
	client = member_add(2);
	start(client, endless_ping, lst.console);
	rig_run_for(63000);
	CHECK_EQ(active(client, 1), 4);
	CHECK_EQ(stat_of(client, RUNNING), 1);
	CHECK_EQ(add_client(client, test_request(endless_ping), lst.console), EBUSY);
	CHECK_EQ(status_of(client, BATCH, with(recorded(KERNEL_BATCH_QUERY), 60, 4, 2)), ENOENT);
	run_batch(client);
	rig_run_for(2500);
	CHECK_EQ(active(client, 0), 0);
	CHECK_EQ(stat_of(client, PING_ERRORS), 4);
	CHECK_EQ(stat_of(client, EXPIRED), 4);
	CHECK_EQ(lst.requests, 4);
	lst_end();
}

TEST(stop_waits_for_answers_unless_forced)
{
	struct lst_node *client;

	lst_begin();
	client = member_add(3);
	start(client, endless_ping, lst.console);
	WAIT_FOR(lst.requests == 4);
	stop(client, false);
	answer(client, recorded(KERNEL_PING_TEST_REPLY));
	rig_run_for(5000);
	CHECK_EQ(active(client, 1), 3);
	stop(client, true);
	rig_run_for(1100);
	CHECK_EQ(active(client, 0), 0);
	CHECK_EQ(stat_of(client, PING_ERRORS), 0);
	CHECK_EQ(lst.requests, 4);
	lst_end();
}

TEST(ending_the_session_ends_its_traffic)
{
	struct lst_node *client, *server;
	uint32_t received;

	lst_begin();
	client = member_add(3);
	server = member_add(2);
	start(client, (struct test_spec){BRW, FOREVER, 8, READ, FULL, 65536, true}, server->sim);
	WAIT_FOR(counter(server->sim, "recv_count") > 100);
	sim_node_freeze(server->sim, true);
	client->sim->execs[1].frozen = true;
	CHECK_EQ(status_of(client, REMOVE, recorded(KERNEL_REMOVE_SESSION)), 0);
	CHECK_EQ(status_of(client, MAKE, recorded(KERNEL_MAKE_SESSION)), 0);
	CHECK_EQ(stat_of(client, ENDING), 1);
	client->sim->execs[1].frozen = false;
	sim_node_freeze(server->sim, false);
	rig_run_for(1500);
	CHECK_EQ(stat_of(client, ENDING), 0);
	received = stat_of(server, RECEIVED);
	rig_run_for(1000);
	CHECK_EQ(stat_of(server, RECEIVED), received + 1);
	lst_end();
}

TEST(both_sides_can_leave_under_load)
{
	struct lst_node *client, *server;

	lst_begin();
	client = member_add(2);
	server = member_add(2);
	start(client, (struct test_spec){BRW, FOREVER, 16, WRITE, FULL, 65536, true}, server->sim);
	WAIT_FOR(counter(server->sim, "recv_count") > 100);
	lst_node_detach(server, 0);
	lst_node_detach(client, 1);
	CHECK_EQ(active(client, 1), 8);
	lst_end();
}

TEST(receive_buffers_are_limited)
{
	struct ulnet_selftest_opts opts = {.size = sizeof(opts), .bulk_limit_mib = 2};
	struct lst_node *client;

	lst_begin();
	client = lst_node_add(NULL, &opts);
	CHECK_EQ(status_of(client, MAKE, recorded(KERNEL_MAKE_SESSION)), 0);
	start(client, (struct test_spec){BRW, 1, 16, READ, NONE, MIB, false}, lst.console);
	rig_run_for(3000);
	CHECK_EQ(lst.requests, 2);
	send_bulk(client, MIB);
	answer(client, recorded(KERNEL_BRW_REPLY));
	rig_run_for(3000);
	CHECK_EQ(lst.requests, 3);
	lst_end();
}

TEST(streams_move_to_the_cores_that_have_the_net)
{
	static const char *const settings[] = {"cores=1", NULL};
	struct lst_node *client, *server;
	struct sim_node elsewhere = {.nid = {.type = ULNET_NET_TCP, .addr = {0xc0000209}}};
	struct test_spec spec = {.service = PING, .loop = 2, .concurrency = 6};

	lst_begin();
	client = lst_node_add(&(struct sim_node_config){.cores = 3, .settings = settings}, NULL);
	server = member_add(1);
	CHECK_EQ(status_of(client, MAKE, recorded(KERNEL_MAKE_SESSION)), 0);
	CHECK_EQ(add_client(client, test_request(spec), &elsewhere), 0);
	start(client, spec, server->sim);
	await_batch(client);
	CHECK_EQ(stat_of(client, SENT), 12);
	CHECK_EQ(stat_of(client, PING_ERRORS), 6);
	lst_end();
}
