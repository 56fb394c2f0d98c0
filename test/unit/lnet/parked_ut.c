/* SPDX-License-Identifier: BSD-3-Clause */
/* Which of many waiting PUTs a new buffer gets, and what finding them costs. */
#include "pair.h"

#define WAITING 2000
#define EXPOSURES 200

static uint8_t source[8], sink[8];

/* PUT number i has the match bits i % @keys. They arrive on one core of b. */
static void
begin_with_waiting(unsigned cores, unsigned count, unsigned keys)
{
	struct op *sent;

	rig_begin_sim(1);
	a = sim_node_add(world, NULL);
	b = sim_node_add(world, &(struct sim_node_config){.cores = cores,
							  .settings = LIST("lazy_limit=65536")});
	CHECK_EQ(ulnet_portal_set_lazy(b->engine, PORTAL, true), 0);
	sent = op_new();
	for (unsigned i = 0; i < count; i++) {
		PUT(b, b, .into = sent, .buf = flat(source, 8), .match_bits = i % keys,
		    .header_data = i, .timeout_ms = 600000);
		sim_run_idle(world);
	}
	CHECK_COUNTER(b, "parked", count);
}

static uint64_t
cost(void)
{
	return counter(b, "match_steps") + counter(b, "forwarded");
}

/* Expose a buffer for one PUT, and return the number of the PUT that it got. */
static uint64_t
take(unsigned core, uint64_t bits, uint64_t ignore, bool named)
{
	struct op *seen =
		EXPOSE(b, ONCE, .core = core, .buf = flat(sink, 8), .match_bits = bits,
		       .ignore_bits = ignore, .peer = named ? b->nid : (struct ulnet_nid){0});

	AWAIT(seen->ended, 100);
	sim_run_idle(world);
	return seen->events[0].header_data;
}

TEST(an_exposure_looks_only_at_the_puts_with_its_key)
{
	for (unsigned core = 0; core < 2; core++) {
		uint64_t before;

		begin_with_waiting(2, WAITING, WAITING);
		/* The first exposure of each pattern builds an index. */
		CHECK_EQ(take(core, 0, 0, false), 0);
		CHECK_EQ(take(core, 1, 0, true), 1);
		CHECK_EQ(take(core, 2, 1, false), 2);
		before = cost();
		for (unsigned i = WAITING - 4; i >= WAITING - 4 * EXPOSURES; i -= 4) {
			CHECK_EQ(take(core, i, 0, false), i);
			CHECK_EQ(take(core, i + 1, 0, true), i + 1);
			CHECK_EQ(take(core, i + 3, 1, false), i + 2);
		}
		CHECK(cost() - before < 3 * EXPOSURES * 8);
		rig_end();
	}
}

TEST(of_many_puts_with_one_key_only_the_oldest_is_woken)
{
	for (unsigned core = 0; core < 2; core++) {
		uint64_t before;

		begin_with_waiting(2, WAITING, 1);
		CHECK_EQ(take(core, 0, 0, false), 0);
		before = cost();
		for (unsigned i = 1; i <= EXPOSURES; i++)
			CHECK_EQ(take(core, 0, 0, false), i);
		CHECK(cost() - before < EXPOSURES * 8);
		rig_end();
	}
}

TEST(more_patterns_than_indexes_still_find_the_oldest_put)
{
	begin_with_waiting(1, 64, 64);
	for (unsigned round = 0; round < 2; round++)
		for (unsigned bit = 1; bit <= 5; bit++)
			CHECK_EQ(take(0, 1U << bit, (1U << bit) - 1, false), (1U << bit) + round);
	rig_end();
}

TEST(a_lasting_buffer_gets_every_put_with_its_key)
{
	for (unsigned core = 0; core < 2; core++) {
		struct op *seen;

		begin_with_waiting(2, WAITING, 2);
		seen = EXPOSE(b, .core = core, .flags = OPEN, .buf = flat(sink, 8),
			      .match_bits = 1);
		sim_run_for(world, 100);
		CHECK_EQ(seen->requests, WAITING / 2);
		CHECK_EQ(seen->header_sum, WAITING / 2 * (WAITING / 2));
		CHECK_COUNTER(b, "parked", WAITING / 2);
		rig_end();
	}
}

TEST(a_put_that_goes_to_another_buffer_does_not_use_up_the_wake_up)
{
	struct op *exact, *wild;

	begin_with_waiting(2, 3, 2);
	/* PUT 0 is woken for the exact buffer, but the one with ignore bits comes first. */
	exact = EXPOSE(b, ONCE, .core = 1, .buf = flat(sink, 8));
	wild = EXPOSE(b, ONCE, .core = 1, .buf = flat(sink, 8), .ignore_bits = 1);
	AWAIT(exact->ended && wild->ended, 100);
	CHECK_EQ(exact->events[0].header_data, 2);
	rig_end();
}

TEST(a_burst_of_exposures_beyond_the_pool_of_offers_misses_no_put)
{
	for (unsigned core = 0; core < 2; core++) {
		struct op *seen;

		begin_with_waiting(2, WAITING, WAITING);
		seen = op_new();
		for (unsigned i = 0; i < 500; i++)
			EXPOSE(b, ONCE, .into = seen, .core = core, .buf = flat(sink, 8),
			       .match_bits = WAITING - 1 - i);
		AWAIT(seen->finals == 500, 100);
		sim_run_idle(world);
		CHECK_COUNTER(b, "parked", WAITING - 500);
		rig_end();
	}
}

/* Each core has a crowd of PUTs waiting, and only the first core exposes buffers. */
TEST(puts_that_wait_on_a_core_without_buffers_get_their_turn)
{
	struct op *sent;
	unsigned taken[3] = {0};

	begin_with_waiting(3, 0, 1);
	sent = op_new();
	for (unsigned i = 0; i < 300; i++) {
		PUT(b, b, .core = i % 3, .into = sent, .buf = flat(source, 8), .header_data = i % 3,
		    .timeout_ms = 600000);
		sim_run_idle(world);
	}
	for (unsigned i = 0; i < 90; i++)
		taken[take(0, 0, 0, false)]++;
	CHECK(taken[0] == 30 && taken[1] == 30 && taken[2] == 30);
	rig_end();
}

TEST(a_core_that_is_not_polled_does_not_keep_a_buffer_from_the_others)
{
	struct op *seen;

	begin_with_waiting(2, 3, 1);
	PUT(b, b, .core = 1, .buf = flat(source, 8), .timeout_ms = 600000);
	sim_run_idle(world);
	b->execs[1].frozen = true;
	seen = op_new();
	for (unsigned i = 1; i <= 3; i++) {
		EXPOSE(b, ONCE, .into = seen, .buf = flat(sink, 8));
		AWAIT(seen->finals == i, 1);
	}
	CHECK_EQ(seen->header_sum, 3);
	b->execs[1].frozen = false;
	rig_end();
}
