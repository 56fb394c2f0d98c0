/* SPDX-License-Identifier: BSD-3-Clause */
/* The whole engine on the modelled cards. */
#include "driver.h"
#include "mlx5/card/card.h"
#include "mlx5/transfer.h"
#include <stdio.h>

#define BULK 65536U
#define LONGEST_PROTECTED 1032192U
#define IN_FLIGHT 48
#define BIND_FAILED 0x06
#define REMOTE_ACCESS 0x13
#define NO_ANSWER 0x15

static const char *const registrations[] = {"registration=fastreg", "registration=cached",
					    "registration=once", "registration=global"};

static void
start_with(struct card_lacks lacks, const char *const *settings)
{
	card_stall(false, false);
	card_set_faults((struct card_faults){0});
	card_set_lacks(lacks);
	nodes_start(settings);
}

/* @setting may be NULL. */
static void
start(struct card_lacks lacks, const char *setting)
{
	start_with(lacks, LIST(setting));
}

static void
expect_driver(const char *setting, const char *name)
{
	struct ulnet_net_info info = {.size = sizeof(info)};

	start((struct card_lacks){0}, setting);
	CHECK_EQ(ulnet_net_get_info(nodes[0]->net, &info), 0);
	CHECK(strcmp(info.driver, name) == 0 && strcmp(info.device, "mlx5_0") == 0);
	transfer((struct shape){.length = BULK, .pieces = 3});
}

TEST(the_driver_is_chosen_unless_overridden)
{
	expect_driver(NULL, "mlx5");
	expect_driver("driver=mlx5", "mlx5");
	expect_driver("driver=verbs", "verbs");
}

TEST(the_deepest_connection_comes_up)
{
	expect_driver("peer_credits=255", "mlx5");
}

/*
 * Both ends of each connection are in this process, on eight cores in all. Without extensions each
 * end takes the other for a kernel, and reserves receives for its credits.
 */
TEST(a_thousand_idle_connections_pin_at_most_64_mib)
{
	static const char *const drivers[] = {"driver=verbs", "driver=mlx5"};

	node_cores[0] = node_cores[1] = 4;
	for (size_t i = 0; i < 2 * UL_COUNT(drivers); i++) {
		start_with((struct card_lacks){0},
			   LIST(drivers[i / 2], i % 2 ? "extensions=0" : "extensions=1",
				"conns_per_peer=125", "max_conns_per_peer=500"));
		for (unsigned core = 0; core < node_cores[0]; core++)
			transfer((struct shape){
				.length = i % 2 ? 8 : 8192, .pieces = 1, .core = core});
		WAIT_FOR(nodes_counter("conns") == 1000);

		printf("# %s: %zu MiB\n", drivers[i / 2], (size_t)card_counters().pinned >> 20);
		CHECK(card_counters().pinned <= 64U << 20);
		CHECK_EQ(nodes_counter("rendezvous"), 0);
	}
	node_cores[0] = node_cores[1] = 1;
}

TEST(a_dial_has_the_configured_type_of_service)
{
	expect_driver(NULL, "mlx5");
	CHECK_EQ(card_latest_dial().tos, -1);
	expect_driver("tos=106", "mlx5");
	CHECK_EQ(card_latest_dial().tos, 106);
}

TEST(every_registration_has_the_configured_ordering)
{
	static const char *const settings[] = {"relaxed_ordering=off", "relaxed_ordering=on", NULL};

	for (size_t i = 0; i < UL_COUNT(settings); i++) {
		bool relaxed = settings[i] != NULL ? i == 1 : ul_cpu_prefers_relaxed_ordering();
		struct card_counters before, after;

		nodes_reset();
		before = card_counters();
		expect_driver(settings[i], "mlx5");
		nodes_reset();
		after = card_counters();
		CHECK(after.registrations > before.registrations);
		CHECK_EQ(after.relaxed_registrations - before.relaxed_registrations,
			 relaxed ? after.registrations - before.registrations : 0);
	}
}

static void
move_every_plain_shape(void)
{
	static const uint32_t shapes[][2] = {
		{8, 1},    {200, 1},  {300, 2},    {3976, 257},
		{4097, 1}, {BULK, 7}, {BULK, 257}, {ULNET_MAX_PAYLOAD, 1},
	};

	for (unsigned i = 0; i < 4 * UL_COUNT(shapes); i++)
		transfer((struct shape){.get = i & 1,
					.registered = i & 2,
					.length = shapes[i / 4][0],
					.pieces = shapes[i / 4][1]});
}

static void
move_every_protected_shape(void)
{
	for (unsigned i = 0; i < 16; i++)
		transfer((struct shape){.get = i & 1,
					.registered = i & 2,
					.length = BULK,
					.pieces = i & 4 ? 5 : 1,
					.block_size = i % 3 ? 512 : 4096,
					.sink_keeps_tuples = i & 8});
	transfer((struct shape){.length = LONGEST_PROTECTED, .pieces = 48, .block_size = 512});
}

TEST(keys_and_tuples_are_the_cards_work_under_every_registration)
{
	for (size_t i = 0; i < UL_COUNT(registrations); i++) {
		struct card_counters before, after;
		const uint64_t blocks = 10 * BULK / 512 + 6 * BULK / 4096 + LONGEST_PROTECTED / 512;

		start((struct card_lacks){0}, registrations[i]);
		before = card_counters();
		move_every_plain_shape();
		after = card_counters();
		CHECK(nodes_counter("fast_regs") >= 4 &&
		      after.nested_lists - before.nested_lists == 4);
		CHECK_EQ(after.binds - before.binds, nodes_counter("window_binds"));
		CHECK(i != 0 || after.binds != before.binds);
		/* Both nodes have made their pools of keys by now. */
		move_every_protected_shape();
		after = card_counters();
		CHECK_EQ(after.blocks_signed - before.blocks_signed, blocks);
		CHECK_EQ(after.blocks_checked - before.blocks_checked, blocks);
		CHECK_EQ(nodes_counter("pi_offloads"), 2 * 17);
		CHECK_EQ(nodes_counter("bounces"), 0);
		CHECK_EQ(nodes_counter("pi_in_use") + nodes_counter("keys_in_use"), 0);
		CHECK_EQ(after.errors, before.errors);
	}
}

TEST(without_devx_they_are_the_cores_work)
{
	for (size_t i = 0; i < UL_COUNT(registrations); i++) {
		struct card_counters before = card_counters(), after;

		start((struct card_lacks){.devx = true}, registrations[i]);
		move_every_plain_shape();
		CHECK(nodes_counter("bounces") >= 4);
		move_every_protected_shape();
		after = card_counters();
		CHECK_EQ(nodes_counter("pi_transfers"), 2 * 17);
		CHECK_EQ(nodes_counter("pi_offloads") + nodes_counter("fast_regs"), 0);
		CHECK(after.lists == before.lists && after.blocks_signed == before.blocks_signed);
	}
}

/* The card's tuples satisfy the software's check, and the reverse. */
TEST(a_card_and_software_agree_on_tuples)
{
	start((struct card_lacks){0}, NULL);
	card_node_stop(1);
	card_node_start(1, LIST("pi_offload=0"));
	move_every_protected_shape();
	CHECK(nodes_counter("pi_offloads") == 17 && nodes_counter("pi_transfers") == 17);
}

TEST(damage_is_reported_alike_by_card_and_software)
{
	/* From the start of the fourth block. */
	static const uint32_t damages[][2] = {
		{17, ULNET_PI_GUARD}, {514, ULNET_PI_APP_TAG}, {519, ULNET_PI_REF_TAG}};

	for (unsigned software = 0; software < 2; software++) {
		uint64_t before;

		start((struct card_lacks){.signatures = software}, NULL);
		before = card_counters().mismatches;
		for (unsigned i = 0; i < 2 * UL_COUNT(damages); i++) {
			struct shape shape = {
				.get = i & 1, .length = BULK, .pieces = 1, .block_size = 512};
			struct transfer *damaged;

			card_set_faults(
				(struct card_faults){.flip_at = 1 + 3 * 520 + damages[i / 2][0]});
			damaged = transfer_start(shape);
			transfer_wait(damaged);
			CHECK_EQ(damaged->sink.event->status, -EBADMSG);
			CHECK_EQ(damaged->sink.event->pi_field, damages[i / 2][1]);
			CHECK_EQ(damaged->sink.event->pi_block, 3);
			transfer_free(damaged);
			transfer(shape);
		}
		CHECK_EQ(card_counters().mismatches - before, software ? 0 : 2 * UL_COUNT(damages));
	}
}

/* As from a peer that announces a transfer and skips its WRITE. */
TEST(unwritten_blocks_fail_with_card_and_software)
{
	for (unsigned software = 0; software < 2; software++) {
		start((struct card_lacks){0}, software ? "pi_offload=0" : NULL);
		for (unsigned i = 0; i < 4; i++) {
			struct shape shape = {.get = i & 1,
					      .length = BULK,
					      .pieces = 1,
					      .block_size = 512,
					      .sink_keeps_tuples = i & 2};
			struct transfer *skipped;

			transfer(shape);
			card_set_faults((struct card_faults){.lose_write = true});
			skipped = transfer_start(shape);
			transfer_wait(skipped);
			CHECK_EQ(skipped->sink.event->status, -EBADMSG);
			CHECK_EQ(skipped->sink.event->pi_block, 0);
			transfer_free(skipped);
		}
		CHECK_EQ(nodes_counter("pi_offloads"), software ? 0 : 2 * 8);
	}
}

TEST(what_the_card_cannot_map_is_bounced)
{
	start((struct card_lacks){0}, NULL);
	transfer((struct shape){
		.length = BULK, .pieces = 257, .block_size = 512, .sink_keeps_tuples = true});
	transfer((struct shape){.length = LONGEST_PROTECTED, .pieces = 257, .block_size = 512});
	/* Only the sinks are bounced. */
	CHECK(nodes_counter("bounces") == 2 && nodes_counter("pi_offloads") == 2);
	for (unsigned i = 0; i < 4; i++) {
		card_set_faults((struct card_faults){.umr_syndrome = BIND_FAILED});
		transfer((struct shape){.registered = i & 1,
					.length = BULK,
					.pieces = 9,
					.block_size = i & 2 ? 512 : 0});
		CHECK_EQ(nodes_counter("bounces"), 3 + i);
	}
}

/* Tags and block numbers count from the start of the buffer, not of the transfer. */
TEST(a_transfer_may_start_inside_a_protected_buffer)
{
	start((struct card_lacks){0}, NULL);
	for (unsigned i = 0; i < 2; i++) {
		struct shape shape = {.get = i & 1,
				      .length = BULK,
				      .pieces = 1,
				      .block_size = 512,
				      .skipped_blocks = 5};
		struct transfer *damaged;

		transfer(shape);
		card_set_faults((struct card_faults){.flip_at = 1 + 3 * 520});
		damaged = transfer_start(shape);
		transfer_wait(damaged);
		CHECK_EQ(damaged->sink.event->status, -EBADMSG);
		CHECK_EQ(damaged->sink.event->pi_block, shape.get ? 3 : 3 + shape.skipped_blocks);
		transfer_free(damaged);
	}
	CHECK_EQ(nodes_counter("bounces"), 0);
}

static struct shape
mixed_shape(unsigned number)
{
	return (struct shape){.get = number & 1,
			      .length = BULK,
			      .pieces = number & 2 ? 60 : 1,
			      .block_size = number & 4 ? 4096 : 0};
}

static void
start_many(struct transfer **transfers)
{
	for (unsigned i = 0; i < IN_FLIGHT; i++)
		transfers[i] = transfer_start(mixed_shape(i));
}

/* Transfers that report success must have the right bytes. Returns how many failed. */
static unsigned
finish_many(struct transfer **transfers)
{
	unsigned failed = 0;

	for (unsigned i = 0; i < IN_FLIGHT; i++) {
		struct transfer *one = transfers[i];

		transfer_wait(one);
		if (one->source.event->status != 0 || one->sink.event->status != 0)
			failed++;
		else
			transfer_check(one);
		transfer_free(one);
	}
	return failed;
}

/* Sinks hold every key of both nodes, so a source that waited for a key would deadlock. */
TEST(sources_do_not_wait_for_keys)
{
	struct transfer *transfers[IN_FLIGHT];

	start_with((struct card_lacks){0}, LIST("ntx=64", "fmr_pool_size=16", "pool_growth=1"));
	for (unsigned i = 0; i < IN_FLIGHT; i++)
		transfers[i] = transfer_start(mixed_shape(i | 4));
	CHECK_EQ(finish_many(transfers), 0);
	CHECK(nodes_counter("key_waits") != 0 && nodes_counter("pi_transfers") != 0);
}

TEST(an_error_completion_fails_its_connection_and_no_more)
{
	struct transfer *transfers[IN_FLIGHT];

	for (size_t i = 0; i < UL_COUNT(registrations); i++) {
		uint64_t before;

		start((struct card_lacks){0}, registrations[i]);
		before = card_counters().errors;
		transfer(mixed_shape(0));
		card_set_faults(
			(struct card_faults){.write_syndrome = i & 1 ? NO_ANSWER : REMOTE_ACCESS});
		start_many(transfers);
		CHECK(finish_many(transfers) != 0 && card_counters().errors > before);
		WAIT_FOR(nodes_counter("keys_in_use") == 0);
		start_many(transfers);
		CHECK_EQ(finish_many(transfers), 0);
	}
}

/* With WRITEs in the queues, keys open, and completions that nobody has polled. */
TEST(a_node_can_stop_with_work_outstanding)
{
	struct transfer *transfers[IN_FLIGHT];

	for (size_t i = 0; i < UL_COUNT(registrations); i++) {
		start((struct card_lacks){0}, registrations[i]);
		transfer(mixed_shape(0));
		card_stall(true, false);
		start_many(transfers);
		WAIT_FOR(nodes_counter("keys_in_use") >= 8);
		card_node_stop(i & 1);
		card_stall(false, false);
		CHECK(finish_many(transfers) != 0);
	}
}

TEST(nothing_is_left_on_the_cards)
{
	nodes_reset();
}

int
main(int argc, char **argv)
{
	card_start(true);
	ulnet_log_set_level(ULNET_LOG_ERROR);
	return test_main(argc, argv);
}
