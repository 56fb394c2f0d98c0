/* SPDX-License-Identifier: BSD-3-Clause */
/* Which exposed buffer a request gets, and which part of it. */
#include <stdlib.h>

#include "lnet/match.h"
#include "pair.h"

#define PUT ULNET_EXPOSE_PUT
#define GET ULNET_EXPOSE_GET

static uint8_t source[8192], sink[8192];

static ulnet_handle_t
expose(struct pair *pair, struct ulnet_exposure exposure)
{
	ulnet_handle_t handle = 0;
	int rc;

	while ((rc = ulnet_expose(pair->b->cores[0], &exposure, &handle)) == -EAGAIN)
		sim_run_idle(pair->world);
	CHECK_EQ(rc, 0);
	return handle;
}

static int
put_status(struct pair *pair, uint64_t bits, uint32_t length)
{
	return run_put(pair, op_to(pair->b, bits, source, length, NULL)).status;
}

static void
ignore_bits_come_first_then_the_oldest(void)
{
	struct pair pair = pair_create(1, NULL);
	const uint64_t ignores[] = {0, 0xff, 0, 0xf0f};
	const unsigned order[] = {1, 3, 0, 2};
	struct seen seen = {0};
	ulnet_handle_t handles[4];

	for (unsigned i = 0; i < 4; i++) {
		struct ulnet_exposure e = exposure_of(PUT, 0x105, sink, 64, &seen);

		e.ignore_bits = ignores[i];
		e.threshold = 1;
		handles[i] = expose(&pair, e);
	}
	CHECK_EQ(put_status(&pair, 0x1105, 8), -ETIMEDOUT);
	for (unsigned i = 0; i < 4; i++) {
		CHECK_EQ(put_status(&pair, 0x105, 8), 0);
		CHECK_EQ(seen.events[i].handle, handles[order[i]]);
	}
	CHECK_EQ(put_status(&pair, 0x105, 8), -ETIMEDOUT);
	CHECK_EQ(seen.count, 4); /* used up, but not unlinked without being asked */
	sim_world_destroy(pair.world);
	CHECK_EQ(seen.count, 8);
	CHECK_EQ(seen.events[7].status, -ESHUTDOWN);
}

static void
operation_peer_pid_and_portal_must_suit(void)
{
	struct pair pair = pair_create(1, NULL);
	struct seen wrong = {0}, right = {0};
	struct ulnet_exposure e = exposure_of(GET, 1, sink, 64, &wrong);

	expose(&pair, e);
	e.flags = PUT;
	e.peer = pair.b->nid;
	expose(&pair, e);
	e.peer = pair.a->nid;
	e.peer_pid = 7;
	expose(&pair, e);
	e.peer_pid = ULNET_PID;
	e.portal = PORTAL + 1;
	expose(&pair, e);
	CHECK_EQ(put_status(&pair, 1, 8), -ETIMEDOUT);
	CHECK_EQ(sim_counter(pair.b, "drop_count"), 1);
	e.portal = PORTAL;
	e.arg = &right;
	expose(&pair, e);
	CHECK_EQ(put_status(&pair, 1, 8), 0);
	CHECK_EQ(wrong.count, 0);
	CHECK(ulnet_nid_equal(&right.events[0].peer, &pair.a->nid));
	CHECK_EQ(right.events[0].peer_pid, ULNET_PID);
	sim_world_destroy(pair.world);
}

static void
local_offsets_fill_a_buffer_until_max_size_no_longer_fits(void)
{
	struct pair pair = pair_create(1, NULL);
	struct seen seen = {0};
	struct ulnet_exposure e = exposure_of(PUT | ULNET_EXPOSE_AUTO_UNLINK, 1, sink, 100, &seen);
	struct ulnet_op op = op_to(pair.b, 1, source, 30, NULL);

	fill(source, sizeof(source), 1);
	e.max_size = 40;
	expose(&pair, e);
	CHECK_EQ(put_status(&pair, 1, 41), -ETIMEDOUT);
	op.offset = 55; /* ignored */
	op.header_data = 0xabcdef0123456789;
	for (unsigned i = 0; i < 3; i++) {
		CHECK_EQ(run_put(&pair, op).length, 30);
		CHECK_EQ(seen.events[i].offset, 30 * i);
		CHECK_EQ(seen.events[i].header_data, op.header_data);
		CHECK(memcmp(sink + (size_t)30 * i, source, 30) == 0);
	}
	CHECK_EQ(seen.count, 4);
	CHECK_EQ(seen.events[3].type, ULNET_EVENT_UNLINK);
	CHECK_EQ(seen.events[3].status, 0);
	sim_world_destroy(pair.world);
}

static void
remote_offsets_stay_inside_the_buffer(void)
{
	struct pair pair = pair_create(1, NULL);
	struct seen seen = {0};
	struct ulnet_op op = op_to(pair.b, 1, source, 20, NULL);

	memset(sink, 0, sizeof(sink));
	memset(source, 0x5a, sizeof(source));
	expose(&pair, exposure_of(PUT | ULNET_EXPOSE_REMOTE_OFFSET | ULNET_EXPOSE_TRUNCATE, 1, sink,
				  100, &seen));
	op.offset = 90;
	CHECK_EQ(run_put(&pair, op).length, 10);
	CHECK(sink[89] == 0 && sink[90] == 0x5a && sink[99] == 0x5a && sink[100] == 0);
	CHECK_EQ(seen.events[0].requested, 20);
	op.offset = 100;
	CHECK_EQ(run_put(&pair, op).length, 0);
	op.offset = 101;
	CHECK_EQ(run_put(&pair, op).status, -ETIMEDOUT);
	op.offset = UINT32_MAX - 5;
	CHECK_EQ(run_put(&pair, op).status, -ETIMEDOUT);
	CHECK_EQ(seen.count, 2);
	sim_world_destroy(pair.world);
}

static void
the_first_match_decides_even_if_it_is_too_small(void)
{
	struct pair pair = pair_create(1, NULL);
	struct seen seen = {0};

	expose(&pair, exposure_of(PUT, 1, sink, 4, &seen));
	expose(&pair, exposure_of(PUT, 1, sink, 64, &seen));
	CHECK_EQ(put_status(&pair, 1, 8), -ETIMEDOUT);
	CHECK_EQ(seen.count, 0);
	sim_world_destroy(pair.world);
}

static void
no_ack_takes_the_data_and_stays_silent(void)
{
	struct pair pair = pair_create(1, NULL);
	struct seen seen = {0};

	expose(&pair, exposure_of(PUT | ULNET_EXPOSE_NO_ACK, 1, sink, 64, &seen));
	CHECK_EQ(put_status(&pair, 1, 8), -ETIMEDOUT);
	CHECK_EQ(seen.count, 1);
	sim_world_destroy(pair.world);
}

static void
a_message_is_lent_however_it_travels(void)
{
	const char *const settings[] = {"max_immediate=100", NULL};
	struct pair pair = pair_create(1, settings);
	const uint32_t lengths[] = {0, 100, 101, ULNET_MAX_LENT};
	struct seen seen = {0};

	expose(&pair, exposure_of(PUT | ULNET_EXPOSE_LEND, 1, NULL, 0, &seen));
	for (unsigned i = 0; i < UL_COUNT(lengths); i++) {
		fill(source, sizeof(source), i);
		CHECK_EQ(put_status(&pair, 1, lengths[i]), 0);
		CHECK(seen.events[i].data != NULL && seen.events[i].length == lengths[i]);
		CHECK(memcmp(seen.lent, source, lengths[i]) == 0);
	}
	CHECK_EQ(put_status(&pair, 1, ULNET_MAX_LENT + 1), -ETIMEDOUT);
	sim_world_destroy(pair.world);
}

static void
patterns_are_limited_and_come_back(void)
{
	struct pair pair = pair_create(1, NULL);
	struct seen seen = {0};
	struct ulnet_exposure e = exposure_of(PUT, 0, sink, 8, &seen);
	struct ulnet_limits limits = {.size = sizeof(limits)};
	ulnet_handle_t last = 0;

	CHECK_EQ(ulnet_get_limits(pair.b->engine, &limits), 0);
	for (e.ignore_bits = 0; e.ignore_bits < limits.max_patterns; e.ignore_bits++)
		last = expose(&pair, e);
	CHECK_EQ(ulnet_expose(pair.b->cores[0], &e, NULL), -ENOSPC);
	CHECK_EQ(ulnet_cancel(pair.b->cores[0], last), 0);
	expose(&pair, e);
	sim_world_destroy(pair.world);
	CHECK_EQ(seen.count, limits.max_patterns + 1);
}

/* Entries passed over by a thousand lookups among @count, whose bits are @shift apart. */
static uint64_t
lookup_steps(uint32_t count, unsigned shift, uint64_t ignore)
{
	struct sim_world *world = sim_world_create(1);
	struct pair pair = {
		world, NULL,
		sim_node_add(world, &(struct sim_node_config){.max_exposed = 1U << 18})};
	struct seen seen = {0};
	uint64_t steps, seed = 3;

	for (uint64_t i = 0; i < count; i++) {
		struct ulnet_exposure e = exposure_of(PUT, i << shift, sink, 8, &seen);

		e.ignore_bits = ignore;
		expose(&pair, e);
	}
	for (unsigned i = 0; i < 1000; i++) {
		struct ul_hdr hdr = {.portal = PORTAL,
				     .match_bits = test_random(&seed) % count << shift};
		const struct ul_entry *entry = ul_match_find(pair.b->cores[0], &hdr, 1, PUT);

		CHECK(entry != NULL && entry->bits == (hdr.match_bits & ~ignore));
	}
	steps = sim_counter(pair.b, "match_steps");
	sim_world_destroy(world);
	CHECK_EQ(seen.count, count);
	return steps;
}

static void
a_lookup_among_100000_passes_over_less_than_one_entry(void)
{
	CHECK(lookup_steps(10, 0, 0) < 1000);
	CHECK(lookup_steps(100000, 0, 0) < 1000);
	CHECK(lookup_steps(100000, 6, 0x3f) < 1000);
	CHECK(lookup_steps(100000, 47, 0) < 1000);
	CHECK(lookup_steps(100000, 0, UINT64_MAX) < 1000); /* all alike */
}

/* Against a plain list of all entries, in a table small enough to collide. */
static void
the_table_agrees_with_a_linear_search(void)
{
	struct sim_world *world = sim_world_create(1);
	struct pair pair = {world, NULL,
			    sim_node_add(world, &(struct sim_node_config){.max_exposed = 64})};
	struct {
		ulnet_handle_t handle;
		uint64_t bits, ignore, age;
	} model[48] = {0};
	struct seen seen = {0};
	uint64_t seed = 11;

	for (uint64_t round = 1; round < 4000; round++) {
		unsigned slot = (unsigned)(test_random(&seed) % UL_COUNT(model));
		struct ul_hdr hdr = {.portal = PORTAL, .match_bits = test_random(&seed) % 64};
		struct ulnet_exposure e = exposure_of(PUT, test_random(&seed) % 64, sink, 8, &seen);
		uint64_t best_age = UINT64_MAX;
		ulnet_handle_t want = 0;
		const struct ul_entry *got;

		if (model[slot].handle != 0)
			CHECK_EQ(ulnet_cancel(pair.b->cores[0], model[slot].handle), 0);
		e.ignore_bits = round % 3 == 0 ? test_random(&seed) % 4 : 0;
		model[slot].handle = expose(&pair, e);
		model[slot].bits = e.match_bits;
		model[slot].ignore = e.ignore_bits;
		model[slot].age = round + (e.ignore_bits == 0 ? 1000000 : 0);
		for (size_t i = 0; i < UL_COUNT(model); i++) {
			if (model[i].handle != 0 && model[i].age < best_age &&
			    ((model[i].bits ^ hdr.match_bits) & ~model[i].ignore) == 0) {
				best_age = model[i].age;
				want = model[i].handle;
			}
		}
		got = ul_match_find(pair.b->cores[0], &hdr, 1, PUT);
		CHECK_EQ(got != NULL ? got->md.handle : 0, want);
	}
	sim_world_destroy(world);
}

static const struct test_case cases[] = {
	TEST_CASE(ignore_bits_come_first_then_the_oldest),
	TEST_CASE(operation_peer_pid_and_portal_must_suit),
	TEST_CASE(local_offsets_fill_a_buffer_until_max_size_no_longer_fits),
	TEST_CASE(remote_offsets_stay_inside_the_buffer),
	TEST_CASE(the_first_match_decides_even_if_it_is_too_small),
	TEST_CASE(no_ack_takes_the_data_and_stays_silent),
	TEST_CASE(a_message_is_lent_however_it_travels),
	TEST_CASE(patterns_are_limited_and_come_back),
	TEST_CASE(a_lookup_among_100000_passes_over_less_than_one_entry),
	TEST_CASE(the_table_agrees_with_a_linear_search),
};
TEST_MAIN(cases)
