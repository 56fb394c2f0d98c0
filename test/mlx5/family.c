/* SPDX-License-Identifier: BSD-3-Clause */
/* The whole engine, with its default settings, on one of the model's other families of devices. */
#include <stdio.h>

#include "mlx5/card/card.h"
#include "mlx5/transfer.h"

#define SMALL_BURST 400 /* more than a connection has receives */
#define BULK_BURST 64

static const char *family;
static struct card_counters before;

static bool
is_iwarp(void)
{
	return strcmp(family, "bnxt_re") != 0;
}

static void
start(unsigned first_cores, unsigned second_cores, const char *setting)
{
	struct ulnet_net_info info = {.size = sizeof(info)};

	node_cores[0] = first_cores;
	node_cores[1] = second_cores;
	nodes_start(LIST(setting));
	CHECK_EQ(ulnet_net_get_info(nodes[0]->net, &info), 0);
	CHECK(strcmp(info.driver, "verbs") == 0 && strstr(info.device, family) == info.device);
	before = card_counters();
	log_clear();
}

static void
expect_no_trouble(void)
{
	CHECK_EQ(card_counters().terminations, before.terminations);
	CHECK_EQ(card_counters().errors, before.errors);
	CHECK_EQ(times_logged("\n"), 0);
}

TEST(every_shape_moves_between_two_cores_a_side)
{
	static const uint32_t shapes[][2] = {
		{8, 1},
		{200, 1},
		{3976, 257},
		{4097, 1},
		{65536, 7},
		{65536, 257},
		{ULNET_MAX_PAYLOAD, 1},
	};

	start(2, 2, NULL);
	for (unsigned i = 0; i < 8 * UL_COUNT(shapes); i++)
		transfer((struct shape){.get = i & 1,
					.registered = i & 2,
					.core = i >> 2 & 1,
					.length = shapes[i / 8][0],
					.pieces = shapes[i / 8][1]});
	transfer((struct shape){.length = 65536, .pieces = 3, .block_size = 512});
	/* One for each core that dialled, and none failed. */
	CHECK(nodes_counter("dials") == 2 && nodes_counter("conns") == 4);
	CHECK(card_counters().writes > before.writes);
	CHECK(card_counters().inline_sends > before.inline_sends || strcmp(family, "irdma") == 0);
	expect_no_trouble();
}

static void
burst(unsigned count, uint32_t length)
{
	static struct transfer *transfers[SMALL_BURST];

	for (unsigned i = 0; i < count; i++)
		transfers[i] = transfer_start((struct shape){
			.get = i % 3 == 0, .core = i % 8 == 0, .length = length, .pieces = 1});
	for (unsigned i = 0; i < count; i++) {
		transfer_wait(transfers[i]);
		transfer_check(transfers[i]);
		transfer_free(transfers[i]);
	}
}

/* iWARP has no RNR retry. Without the extensions, the protocol is that of a kernel peer. */
TEST(a_burst_always_finds_receives_posted)
{
	for (unsigned plain = 0; plain < 2; plain++) {
		start(2, 1, plain ? "extensions=0" : NULL);
		burst(SMALL_BURST, 64);
		burst(BULK_BURST, 16384);
		expect_no_trouble();
	}
}

TEST(a_dial_moves_on_from_a_port_that_the_host_uses)
{
	if (!is_iwarp()) {
		test_skip("only iWARP shares TCP's ports");
		return;
	}
	start(1, 1, NULL);
	card_occupy_ports(2);
	transfer((struct shape){.length = 8, .pieces = 1});
	CHECK_EQ(nodes_counter("dials"), 3);
}

TEST(a_node_reconnects_to_a_restarted_peer)
{
	start(1, 1, NULL);
	transfer((struct shape){.length = 65536, .pieces = 1});
	card_disconnect();
	WAIT_FOR(nodes_counter("conns") == 0);
	card_node_stop(1);
	card_node_start(1, NULL);
	transfer((struct shape){.length = 65536, .pieces = 1});
	nodes_reset();
}

int
main(int argc, char **argv)
{
	if (argc < 2 || !card_use_profile(argv[1])) {
		fputs("usage: mlx5-family bnxt_re|irdma|cxgb4|siw [CASE...]\n", stderr);
		return 2;
	}
	family = argv[1];
	card_start(true);
	log_capture(ULNET_LOG_WARNING);
	return test_main(argc - 1, argv + 1);
}
