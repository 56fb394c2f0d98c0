/* SPDX-License-Identifier: BSD-3-Clause */
/* driver=auto on a card that is sound, broken in one way, or hung. */
#include <stdio.h>

#include "mlx5/card/card.h"
#include "mlx5/transfer.h"

#define FALLS_BACK "mlx5_0 uses the verbs driver, as the mlx5 driver did not pass its self-test: "

/* Only the first node meets the defect. */
static void
start(enum card_defect defect, struct card_lacks lacks, const char *setting, const char *driver)
{
	struct ulnet_net_info info = {.size = sizeof(info)};

	card_set_defect(CARD_SOUND);
	nodes_reset();
	log_clear();
	card_set_lacks(lacks);
	card_set_defect(defect);
	card_node_start(0, LIST(setting));
	CHECK_EQ(ulnet_net_get_info(nodes[0]->net, &info), 0);
	CHECK(strcmp(info.driver, driver) == 0);
}

static void
expect_traffic(void)
{
	card_node_start(1, LIST("driver=verbs"));
	transfer((struct shape){.length = 8, .pieces = 1});
	transfer((struct shape){.get = true, .length = 65536, .pieces = 3});
	transfer((struct shape){.get = true, .registered = true, .length = 65536, .pieces = 1});
}

/* The defect stays, so the traffic shows that the verbs driver avoids it. */
static void
expect_fallback(enum card_defect defect, const char *step, const char *why)
{
	char line[256];

	start(defect, (struct card_lacks){0}, NULL, "verbs");
	snprintf(line, sizeof(line), FALLS_BACK "the step '%s' failed: ", step);
	CHECK(times_logged(line) == 1 && times_logged(why) == 1);
	expect_traffic();
}

TEST(a_sound_card_is_tested_in_silence)
{
	static const struct card_lacks kinds[] = {
		{0},
		{.devx = true},
		{.signatures = true, .ethernet = true},
		{.blueflame = true, .large_wqes = true, .mismatch_qpns = true},
	};

	for (size_t i = 0; i < UL_COUNT(kinds); i++) {
		uint64_t binds = card_counters().binds;

		start(CARD_SOUND, kinds[i], NULL, "mlx5");
		CHECK_EQ(card_counters().binds, binds + 1);
		expect_traffic();
		CHECK_EQ(times_logged("\n"), 0);
	}
}

TEST(a_card_that_fails_a_step_gets_the_verbs_driver)
{
	static const struct {
		enum card_defect defect;
		const char *step, *why;
	} kinds[] = {
		{CARD_REFUSES_TO_CONNECT, "connect", "cannot connect two queue pairs: Invalid"},
		{CARD_FAILS_SENDS, "inline send", "(syndrome 0x14, vendor 0x88)"},
		{CARD_DAMAGES_INLINE_DATA, "inline send", "a message of 8 bytes arrived changed"},
		{CARD_DAMAGES_FETCHED_SENDS, "send", "a message of 8704 bytes arrived changed"},
		{CARD_DROPS_WRITES, "write", "its bytes are not in place"},
		{CARD_FAILS_BINDS, "window", "(syndrome 0x06, vendor 0x88)"},
		{CARD_KEEPS_WINDOWS, "invalidated window", "went through the invalidated key"},
		{CARD_FAILS_UMRS, "indirect key", "changing an indirect key failed: memory"},
		{CARD_KEEPS_INDIRECT_KEYS, "invalidated indirect key",
		 "went through the invalidated key"},
		{CARD_HIDES_MISMATCHES, "t10 check", "a wrong guard was not reported"},
	};

	for (size_t i = 0; i < UL_COUNT(kinds); i++)
		expect_fallback(kinds[i].defect, kinds[i].step, kinds[i].why);
}

TEST(a_card_that_hangs_gets_the_verbs_driver)
{
	expect_fallback(CARD_HANGS, "inline send", "the device does not answer");
	expect_fallback(CARD_HANGS_ON_UMRS, "indirect key", "the card does not answer");
	expect_fallback(CARD_RAISES_NO_EVENTS, "completion event", "raises no event");
}

TEST(a_port_that_is_down_proves_nothing)
{
	start(CARD_SOUND, (struct card_lacks){.link = true}, NULL, "verbs");
	CHECK_EQ(times_logged(FALLS_BACK "the port is not active"), 1);
}

static void
fail_over(enum card_defect defect, unsigned failed_attempts, const char *driver)
{
	struct ulnet_net_info info = {.size = sizeof(info)};

	log_clear();
	card_set_defect(defect);
	card_lose_address(failed_attempts);
	WAIT_FOR(times_logged(" now uses ") == 1);
	CHECK_EQ(ulnet_net_get_info(nodes[0]->net, &info), 0);
	CHECK(strcmp(info.driver, driver) == 0);
}

TEST(a_failover_fails_the_test_once_however_often_it_tries)
{
	start(CARD_SOUND, (struct card_lacks){0}, NULL, "mlx5");
	fail_over(CARD_FAILS_SENDS, 2, "verbs");
	CHECK_EQ(times_logged(FALLS_BACK), 1);
	fail_over(CARD_SOUND, 0, "mlx5");
}

TEST(a_driver_that_is_named_is_not_tested)
{
	start(CARD_HANGS, (struct card_lacks){0}, "driver=mlx5", "mlx5");
	CHECK_EQ(times_logged("\n"), 0);
	nodes_reset();
}

int
main(int argc, char **argv)
{
	card_start(true);
	log_capture(ULNET_LOG_WARNING);
	return test_main(argc, argv);
}
