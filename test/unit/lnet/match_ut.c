/* SPDX-License-Identifier: BSD-3-Clause */
/* Which exposed buffer a request gets, and which part of it. */
#include "lnet/match.h"
#include "pair.h"

#define HEADER_DATA 0xabcdef0123456789

static uint8_t source[8192], sink[8192];

static struct ulnet_exposure
exposure_of(uint32_t flags, uint64_t bits, void *addr, uint32_t length, struct op *seen)
{
	return (struct ulnet_exposure){
		.size = sizeof(struct ulnet_exposure),
		.flags = flags,
		.portal = PORTAL,
		.match_bits = bits,
		.buf = flat(addr, length),
		.fn = op_record,
		.arg = seen,
	};
}

/* Unlike EXPOSE(), this waits for the pool of match entries to grow. */
static ulnet_handle_t
expose(struct ulnet_exposure exposure)
{
	ulnet_handle_t handle = 0;
	int rc;

	while ((rc = ulnet_expose(b->cores[0], &exposure, &handle)) == -EAGAIN)
		sim_run_idle(world);
	CHECK_EQ(rc, 0);
	return handle;
}

static int
put_status(uint64_t bits, uint32_t length)
{
	return RUN_PUT(b, .match_bits = bits, .buf = flat(source, length)).status;
}

static struct ulnet_event
put_at(uint32_t offset, uint32_t length)
{
	return RUN_PUT(b, .match_bits = 1, .buf = flat(source, length), .offset = offset,
		       .header_data = HEADER_DATA);
}

TEST(entries_with_ignore_bits_match_first_and_then_the_oldest)
{
	const uint64_t ignores[] = {0, 0xff, 0, 0xf0f};
	const unsigned order[] = {1, 3, 0, 2};
	struct op seen = {0};
	ulnet_handle_t handles[4];

	BEGIN_PAIR(.cores = 1);
	for (unsigned i = 0; i < 4; i++) {
		struct ulnet_exposure e = exposure_of(ULNET_EXPOSE_PUT, 0x105, sink, 64, &seen);

		e.ignore_bits = ignores[i];
		e.threshold = 1;
		handles[i] = expose(e);
	}
	CHECK_EQ(put_status(0x1105, 8), -ETIMEDOUT);
	for (unsigned i = 0; i < 4; i++) {
		CHECK_EQ(put_status(0x105, 8), 0);
		CHECK_EQ(seen.events[i].handle, handles[order[i]]);
	}
	CHECK_EQ(put_status(0x105, 8), -ETIMEDOUT);
	CHECK_EQ(seen.count, 4); /* used up, but not unlinked without being asked */
	rig_end();
	CHECK_EQ(seen.count, 8);
	CHECK_EQ(seen.events[7].status, -ESHUTDOWN);
}

TEST(operation_peer_pid_and_portal_must_all_match)
{
	struct op wrong = {0}, right = {0};
	struct ulnet_exposure e = exposure_of(ULNET_EXPOSE_GET, 1, sink, 64, &wrong);

	BEGIN_PAIR(.cores = 1);
	expose(e);
	e.flags = ULNET_EXPOSE_PUT;
	e.peer = b->nid;
	expose(e);
	e.peer = a->nid;
	e.peer_pid = 7;
	expose(e);
	e.peer_pid = ULNET_PID;
	e.portal = PORTAL + 1;
	expose(e);
	CHECK_EQ(put_status(1, 8), -ETIMEDOUT);
	CHECK_COUNTER(b, "drop_count", 1);
	e.portal = PORTAL;
	e.arg = &right;
	expose(e);
	CHECK_EQ(put_status(1, 8), 0);
	CHECK_EQ(wrong.count, 0);
	CHECK(ulnet_nid_equal(&right.events[0].peer, &a->nid));
	CHECK_EQ(right.events[0].peer_pid, ULNET_PID);
	rig_end();
}

TEST(local_offsets_fill_a_buffer_until_max_size_no_longer_fits)
{
	struct op seen = {0};
	struct ulnet_exposure e =
		exposure_of(ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK, 1, sink, 100, &seen);

	BEGIN_PAIR(.cores = 1);
	fill(source, sizeof(source), 1);
	e.max_size = 40;
	expose(e);
	CHECK_EQ(put_status(1, 41), -ETIMEDOUT);
	for (unsigned i = 0; i < 3; i++) {
		CHECK_EQ(put_at(55, 30).length, 30); /* the offset is ignored */
		CHECK_EQ(seen.events[i].offset, 30 * i);
		CHECK_EQ(seen.events[i].header_data, HEADER_DATA);
		CHECK(memcmp(sink + (size_t)30 * i, source, 30) == 0);
	}
	CHECK_EQ(seen.count, 4);
	CHECK_EQ(seen.events[3].type, ULNET_EVENT_UNLINK);
	CHECK_EQ(seen.events[3].status, 0);
	rig_end();
}

TEST(remote_offsets_stay_inside_the_buffer)
{
	struct op seen = {0};

	BEGIN_PAIR(.cores = 1);
	memset(sink, 0, sizeof(sink));
	memset(source, 0x5a, sizeof(source));
	expose(exposure_of(ULNET_EXPOSE_PUT | ULNET_EXPOSE_REMOTE_OFFSET | ULNET_EXPOSE_TRUNCATE, 1,
			   sink, 100, &seen));
	CHECK_EQ(put_at(90, 20).length, 10);
	CHECK(sink[89] == 0 && sink[90] == 0x5a && sink[99] == 0x5a && sink[100] == 0);
	CHECK_EQ(seen.events[0].requested, 20);
	CHECK_EQ(put_at(100, 20).length, 0);
	CHECK_EQ(put_at(101, 20).status, -ETIMEDOUT);
	CHECK_EQ(put_at(UINT32_MAX - 5, 20).status, -ETIMEDOUT);
	CHECK_EQ(seen.count, 2);
	rig_end();
}

TEST(the_first_match_decides_even_if_it_is_too_small)
{
	struct op seen = {0};

	BEGIN_PAIR(.cores = 1);
	expose(exposure_of(ULNET_EXPOSE_PUT, 1, sink, 4, &seen));
	expose(exposure_of(ULNET_EXPOSE_PUT, 1, sink, 64, &seen));
	CHECK_EQ(put_status(1, 8), -ETIMEDOUT);
	CHECK_EQ(seen.count, 0);
	rig_end();
}

TEST(no_ack_takes_the_data_and_stays_silent)
{
	struct op seen = {0};

	BEGIN_PAIR(.cores = 1);
	expose(exposure_of(ULNET_EXPOSE_PUT | ULNET_EXPOSE_NO_ACK, 1, sink, 64, &seen));
	CHECK_EQ(put_status(1, 8), -ETIMEDOUT);
	CHECK_EQ(seen.count, 1);
	rig_end();
}

TEST(immediate_and_rendezvous_payloads_are_both_lent)
{
	const uint32_t lengths[] = {0, 100, 101, ULNET_MAX_LENT};
	struct op seen = {0};

	BEGIN_PAIR(.settings = LIST("max_immediate=100"));
	expose(exposure_of(ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND, 1, NULL, 0, &seen));
	for (unsigned i = 0; i < UL_COUNT(lengths); i++) {
		fill(source, sizeof(source), i);
		CHECK_EQ(put_status(1, lengths[i]), 0);
		CHECK(seen.events[i].data != NULL && seen.events[i].length == lengths[i]);
		CHECK(memcmp(seen.lent, source, lengths[i]) == 0);
	}
	CHECK_EQ(put_status(1, ULNET_MAX_LENT + 1), -ETIMEDOUT);
	rig_end();
}

TEST(patterns_are_limited_and_an_unlink_frees_one)
{
	struct op seen = {0};
	struct ulnet_exposure e = exposure_of(ULNET_EXPOSE_PUT, 0, sink, 8, &seen);
	struct ulnet_limits limits = {.size = sizeof(limits)};
	ulnet_handle_t last = 0;

	BEGIN_PAIR(.cores = 1);
	CHECK_EQ(ulnet_get_limits(b->engine, &limits), 0);
	for (e.ignore_bits = 0; e.ignore_bits < limits.max_patterns; e.ignore_bits++)
		last = expose(e);
	CHECK_EQ(ulnet_expose(b->cores[0], &e, NULL), -ENOSPC);
	CHECK_EQ(ulnet_cancel(b->cores[0], last), 0);
	expose(e);
	rig_end();
	CHECK_EQ(seen.count, limits.max_patterns + 1);
}

/* How many entries 1000 lookups pass over, among @count whose match bits are i << @shift. */
static uint64_t
lookup_steps(uint32_t count, unsigned shift, uint64_t ignore)
{
	struct op seen = {0};
	uint64_t steps, seed = 3;

	BEGIN_PAIR(.max_exposed = 1U << 18);
	for (uint64_t i = 0; i < count; i++) {
		struct ulnet_exposure e = exposure_of(ULNET_EXPOSE_PUT, i << shift, sink, 8, &seen);

		e.ignore_bits = ignore;
		expose(e);
	}
	for (unsigned i = 0; i < 1000; i++) {
		struct ul_hdr hdr = {.portal = PORTAL,
				     .match_bits = test_random(&seed) % count << shift};
		const struct ul_entry *entry =
			ul_match_find(b->cores[0], &hdr, 1, ULNET_EXPOSE_PUT);

		CHECK(entry != NULL && entry->bits == (hdr.match_bits & ~ignore));
	}
	steps = sim_counter(b, "match_steps");
	rig_end();
	CHECK_EQ(seen.count, count);
	return steps;
}

TEST(a_lookup_among_100000_passes_over_less_than_one_entry)
{
	CHECK(lookup_steps(10, 0, 0) < 1000);
	CHECK(lookup_steps(100000, 0, 0) < 1000);
	CHECK(lookup_steps(100000, 6, 0x3f) < 1000);
	CHECK(lookup_steps(100000, 47, 0) < 1000);
	CHECK(lookup_steps(100000, 0, UINT64_MAX) < 1000); /* all have one key */
}

/* The table is small, so that keys collide in its buckets. */
TEST(the_table_agrees_with_a_linear_search)
{
	struct {
		ulnet_handle_t handle;
		uint64_t bits, ignore, age;
	} model[48] = {0};
	struct op seen = {0};
	uint64_t seed = 11;

	BEGIN_PAIR(.max_exposed = 64);
	for (uint64_t round = 1; round < 4000; round++) {
		unsigned slot = (unsigned)(test_random(&seed) % UL_COUNT(model));
		struct ul_hdr hdr = {.portal = PORTAL, .match_bits = test_random(&seed) % 64};
		struct ulnet_exposure e =
			exposure_of(ULNET_EXPOSE_PUT, test_random(&seed) % 64, sink, 8, &seen);
		uint64_t best_age = UINT64_MAX;
		ulnet_handle_t want = 0;
		const struct ul_entry *got;

		if (model[slot].handle != 0)
			CHECK_EQ(ulnet_cancel(b->cores[0], model[slot].handle), 0);
		e.ignore_bits = round % 3 == 0 ? test_random(&seed) % 4 : 0;
		model[slot].handle = expose(e);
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
		got = ul_match_find(b->cores[0], &hdr, 1, ULNET_EXPOSE_PUT);
		CHECK_EQ(got != NULL ? got->md.handle : 0, want);
	}
	rig_end();
}
