/* SPDX-License-Identifier: BSD-3-Clause */
/* PUTs that wait on a lazy portal. */
#include "pair.h"

static uint8_t source[16384], sink[16384];

static void
begin_lazy(unsigned cores, const char *const *settings)
{
	BEGIN_PAIR(.cores = cores, .settings = settings);
	CHECK_EQ(ulnet_portal_set_lazy(b->engine, PORTAL, true), 0);
}

static struct op *
put(struct sim_node *from, uint32_t length, uint64_t number)
{
	struct op *op = PUT(from, b, .buf = flat(source, length), .header_data = number,
			    .timeout_ms = 60000);

	sim_run_for(world, 50);
	return op;
}

static struct op *
expose_once(unsigned core)
{
	struct op *op = EXPOSE(b, ONCE, .core = core, .buf = flat(sink, sizeof(sink)));

	sim_run_for(world, 50);
	return op;
}

TEST(a_put_waits_for_a_buffer_on_any_core)
{
	for (unsigned variant = 0; variant < 12; variant++) {
		uint32_t length = variant & 1 ? sizeof(source) : 100;
		struct op *sent, *seen;

		begin_lazy(3, NULL);
		fill(source, length, variant);
		sent = put(variant & 2 ? b : a, length, 0);
		CHECK_COUNTER(b, "parked", 1);
		seen = expose_once(variant / 4);
		CHECK(seen->count == 2 && seen->events[0].length == length);
		CHECK(memcmp(sink, source, length) == 0);
		CHECK(sent->count == 1 && sent->status == 0);
		CHECK_COUNTER(b, "parked", 0);
		rig_end();
	}
}

TEST(the_oldest_waiting_put_goes_first_even_after_its_sender_has_left)
{
	begin_lazy(1, NULL);
	for (unsigned i = 0; i < 5; i++)
		put(a, 8, i);
	sim_node_stop(a);
	for (size_t i = 0; i < 5; i++) {
		struct op *seen = expose_once(0);

		CHECK_EQ(seen->count, 2);
		CHECK_EQ(seen->events[0].header_data, i);
	}
	CHECK_COUNTER(b, "conn_bytes", 0);
	rig_end();
}

TEST(a_get_never_waits)
{
	begin_lazy(1, NULL);
	for (uint32_t length = 0; length <= sizeof(sink); length += sizeof(sink) / 8) {
		CHECK_EQ(RUN_GET(b, .buf = flat(sink, length)).status, -ENODATA);
		CHECK_EQ(RUN_GET(a, .buf = flat(sink, length)).status, -ENODATA);
	}
	rig_end();
}

TEST(waiting_ends_at_lazy_timeout)
{
	struct op *large;

	begin_lazy(1, LIST("lazy_timeout=2"));
	put(a, 8, 0);
	large = put(a, sizeof(source), 0);
	sim_run_for(world, 1800);
	CHECK_COUNTER(b, "parked", 2);
	sim_run_for(world, 400);
	CHECK_COUNTER(b, "lazy_expired", 2);
	CHECK(large->count == 1 && large->status == -ENOBUFS);
	rig_end();
}

TEST(a_portal_that_ceases_to_be_lazy_drops_its_waiting_puts)
{
	begin_lazy(2, NULL);
	put(a, 8, 0);
	CHECK_EQ(ulnet_portal_set_lazy(b->engine, PORTAL, false), 0);
	sim_run_for(world, 50);
	CHECK_EQ(expose_once(0)->count, 0);
	CHECK_COUNTER(b, "drop_count", 1);
	rig_end();
}

TEST(a_cancelled_large_put_delivers_nothing_and_spares_the_connection)
{
	struct op *sent;

	begin_lazy(1, NULL);
	memset(sink, 0, sizeof(sink));
	memset(source, 1, sizeof(source));
	sent = PUT(a, b, .buf = flat(source, sizeof(source)), .timeout_ms = 100);
	sim_run_for(world, 1000);
	CHECK(sent->count == 1 && sent->status == -ETIMEDOUT);
	CHECK_EQ(expose_once(0)->count, 0);
	CHECK_EQ(sink[0], 0);
	CHECK_COUNTER(a, "conn_failures", 0);
	rig_end();
}

TEST(a_node_is_told_when_its_waiting_put_to_itself_is_dropped)
{
	struct op *sent;

	begin_lazy(1, NULL);
	sent = put(b, 8, 0);
	CHECK_EQ(ulnet_portal_set_lazy(b->engine, PORTAL, false), 0);
	sim_run_for(world, 50);
	CHECK(sent->count == 1 && sent->status == -ENOBUFS);
	rig_end();
}
