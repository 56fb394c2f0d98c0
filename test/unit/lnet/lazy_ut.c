/* SPDX-License-Identifier: BSD-3-Clause */
/* PUTs that wait on a lazy portal. */
#include "pair.h"

#define ONCE (ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK)

static uint8_t source[16384], sink[16384];

static struct pair
lazy_pair(unsigned cores, const char *const *settings)
{
	struct pair pair = pair_create(cores, settings);

	CHECK_EQ(ulnet_portal_set_lazy(pair.b->engine, PORTAL, true), 0);
	return pair;
}

static void
put(struct pair *pair, struct sim_node *from, uint32_t length, uint64_t number, struct seen *seen)
{
	struct ulnet_op op = op_to(pair->b, 1, source, length, seen);

	op.header_data = number;
	op.timeout_ms = 60000;
	CHECK_EQ(ulnet_put(from->cores[0], &op, NULL), 0);
	sim_run_for(pair->world, 50);
}

static void
expose_once(struct pair *pair, unsigned core, struct seen *seen)
{
	struct ulnet_exposure e = exposure_of(ONCE, 1, sink, sizeof(sink), seen);

	e.threshold = 1;
	CHECK_EQ(ulnet_expose(pair->b->cores[core], &e, NULL), 0);
	sim_run_for(pair->world, 50);
}

static void
a_put_waits_for_a_buffer_on_any_core(void)
{
	for (unsigned variant = 0; variant < 12; variant++) {
		struct pair pair = lazy_pair(3, NULL);
		uint32_t length = variant & 1 ? sizeof(source) : 100;
		struct seen sent = {0}, seen = {0};

		fill(source, length, variant);
		put(&pair, variant & 2 ? pair.b : pair.a, length, 0, &sent);
		CHECK_EQ(sim_counter(pair.b, "parked"), 1);
		expose_once(&pair, variant / 4, &seen);
		CHECK(seen.count == 2 && seen.events[0].length == length);
		CHECK(memcmp(sink, source, length) == 0);
		CHECK(sent.count == 1 && sent.events[0].status == 0);
		CHECK_EQ(sim_counter(pair.b, "parked"), 0);
		sim_world_destroy(pair.world);
	}
}

static void
the_oldest_goes_first_even_after_its_sender_has_left(void)
{
	struct pair pair = lazy_pair(1, NULL);
	struct seen sent = {0}, seen = {0};

	for (unsigned i = 0; i < 5; i++)
		put(&pair, pair.a, 8, i, &sent);
	sim_node_stop(pair.a);
	for (size_t i = 0; i < 5; i++) {
		expose_once(&pair, 0, &seen);
		CHECK_EQ(seen.count, 2 * i + 2);
		CHECK_EQ(seen.events[2 * i].header_data, i);
	}
	CHECK_EQ(sim_counter(pair.b, "conn_bytes"), 0);
	sim_world_destroy(pair.world);
}

static void
a_get_never_waits(void)
{
	struct pair pair = lazy_pair(1, NULL);

	for (uint32_t length = 0; length <= sizeof(sink); length += sizeof(sink) / 8) {
		CHECK_EQ(run_get(&pair, op_to(pair.b, 1, sink, length, NULL)).status, -ENODATA);
		CHECK_EQ(run_get(&pair, op_to(pair.a, 1, sink, length, NULL)).status, -ENODATA);
	}
	sim_world_destroy(pair.world);
}

static void
waiting_ends_at_lazy_timeout(void)
{
	const char *const settings[] = {"lazy_timeout=2", NULL};
	struct pair pair = lazy_pair(1, settings);
	struct seen small = {0}, large = {0};

	put(&pair, pair.a, 8, 0, &small);
	put(&pair, pair.a, sizeof(source), 0, &large);
	sim_run_for(pair.world, 1800);
	CHECK_EQ(sim_counter(pair.b, "parked"), 2);
	sim_run_for(pair.world, 400);
	CHECK_EQ(sim_counter(pair.b, "lazy_expired"), 2);
	CHECK(large.count == 1 && large.events[0].status == -ENOBUFS);
	sim_world_destroy(pair.world);
}

static void
turning_it_off_drops_those_that_wait(void)
{
	struct pair pair = lazy_pair(2, NULL);
	struct seen sent = {0}, seen = {0};

	put(&pair, pair.a, 8, 0, &sent);
	CHECK_EQ(ulnet_portal_set_lazy(pair.b->engine, PORTAL, false), 0);
	sim_run_for(pair.world, 50);
	expose_once(&pair, 0, &seen);
	CHECK_EQ(seen.count, 0);
	CHECK_EQ(sim_counter(pair.b, "drop_count"), 1);
	sim_world_destroy(pair.world);
}

static void
a_cancelled_large_put_delivers_nothing_and_spares_the_connection(void)
{
	struct pair pair = lazy_pair(1, NULL);
	struct seen sent = {0}, seen = {0};
	struct ulnet_op op = op_to(pair.b, 1, source, sizeof(source), &sent);

	op.timeout_ms = 100;
	memset(sink, 0, sizeof(sink));
	memset(source, 1, sizeof(source));
	CHECK_EQ(ulnet_put(pair.a->cores[0], &op, NULL), 0);
	sim_run_for(pair.world, 1000);
	CHECK(sent.count == 1 && sent.events[0].status == -ETIMEDOUT);
	expose_once(&pair, 0, &seen);
	CHECK_EQ(seen.count, 0);
	CHECK_EQ(sink[0], 0);
	CHECK_EQ(sim_counter(pair.a, "conn_failures"), 0);
	sim_world_destroy(pair.world);
}

static void
a_node_is_told_when_its_put_to_itself_has_waited_in_vain(void)
{
	struct pair pair = lazy_pair(1, NULL);
	struct seen sent = {0};

	put(&pair, pair.b, 8, 0, &sent);
	CHECK_EQ(ulnet_portal_set_lazy(pair.b->engine, PORTAL, false), 0);
	sim_run_for(pair.world, 50);
	CHECK(sent.count == 1 && sent.events[0].status == -ENOBUFS);
	sim_world_destroy(pair.world);
}

static const struct test_case cases[] = {
	TEST_CASE(a_node_is_told_when_its_put_to_itself_has_waited_in_vain),
	TEST_CASE(a_put_waits_for_a_buffer_on_any_core),
	TEST_CASE(the_oldest_goes_first_even_after_its_sender_has_left),
	TEST_CASE(a_get_never_waits),
	TEST_CASE(waiting_ends_at_lazy_timeout),
	TEST_CASE(turning_it_off_drops_those_that_wait),
	TEST_CASE(a_cancelled_large_put_delivers_nothing_and_spares_the_connection),
};
TEST_MAIN(cases)
