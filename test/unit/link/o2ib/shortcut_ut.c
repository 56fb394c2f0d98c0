/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The fast paths for small PUTs (no descriptor to send, no search to match) behave like the general
 * ones.
 */
#include "lnet/md.h"
#include "pair.h"

static struct op *sink;

/* Connect two nodes and deliver one PUT, which sets the receiver's last match. */
static void
begin(void)
{
	begin_pair(1, forms[0], forms[0]);
	sink = EXPOSE(b, .match_bits = 5, .length = 64, .flags = OPEN);
	CHECK_EQ(outcome(PUT(a, b, .match_bits = 5, .length = 8, .flags = ULNET_PUT_ACK)), 0);
	CHECK(ul_lnet_core_of(b->cores[0])->last_match[1] != NULL);
}

static uint32_t
unreported(void)
{
	return ul_sent_count(&ul_lnet_core_of(a->cores[0])->sent);
}

TEST(both_events_describe_the_put)
{
	struct op *put;

	begin();
	put = PUT(a, b, .match_bits = 5, .length = 24, .offset = 40, .header_data = 77);
	CHECK_EQ(unreported(), 1);
	CHECK(outcome(put) == 0 && put->length == 24);
	AWAIT(sink->requests == 2, 10);
	CHECK(sink->latest.length == 24 && sink->latest.requested == 24);
	CHECK(sink->latest.offset == 40 && sink->latest.header_data == 77);
	CHECK(sink->latest.handle == sink->handle && sink->latest.data == NULL);
	CHECK(memcmp(contents(sink) + 40, put->original, 24) == 0);
	rig_end();
}

TEST(a_cancel_finds_a_sent_put_until_its_event)
{
	struct op *first, *second;

	begin();
	first = PUT(a, b, .match_bits = 5, .length = 8);
	CHECK_EQ(unreported(), 1);
	CHECK_EQ(ulnet_cancel(a->cores[0], first->handle), 0);
	CHECK_EQ(outcome(first), 0);
	CHECK_EQ(ulnet_cancel(a->cores[0], first->handle), -ENOENT);
	second = PUT(a, b, .match_bits = 5, .length = 8);
	CHECK(unreported() == 1 && second->handle != first->handle);
	CHECK_EQ(ulnet_cancel(a->cores[0], first->handle), -ENOENT);
	rig_end();
}

TEST(a_stop_reports_the_puts_that_were_sent)
{
	struct op *put;

	begin();
	put = PUT(a, b, .match_bits = 5, .length = 8);
	CHECK(unreported() == 1 && !ul_lnet_is_idle(a->cores[0]) &&
	      a->cores[0]->has_events(a->cores[0]));
	sim_core_stop(a, 0);
	CHECK(put->ended && put->status == 0);
	rig_end();
}

TEST(the_last_match_keeps_its_key_and_bounds)
{
	begin();
	PUT(a, b, .match_bits = 6, .length = 8);
	PUT(a, b, .match_bits = 5, .length = 8, .offset = 57);
	PUT(a, b, .match_bits = 5, .length = 8, .offset = UINT32_MAX - 3);
	PUT(a, b, .match_bits = 5, .length = 65);
	AWAIT(counter(b, "drop_count") == 4, 10);
	CHECK_EQ(sink->requests, 1);
	cancel(sink);
	CHECK_EQ(outcome(sink), -ECANCELED);
	PUT(a, b, .match_bits = 5, .length = 8);
	AWAIT(counter(b, "drop_count") == 5, 10);
	rig_end();
}

static void
count_put(const struct ulnet_event *event, void *arg)
{
	*(unsigned *)arg += event->type == ULNET_EVENT_PUT;
}

/* A buffer with ignore_bits is matched before a buffer without them. */
TEST(a_new_wildcard_buffer_replaces_the_last_match)
{
	static unsigned taken;
	struct ulnet_exposure wildcard = {
		.size = sizeof(wildcard),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
		.portal = 1,
		.ignore_bits = 7,
		.fn = count_put,
		.arg = &taken,
	};

	begin();
	CHECK_EQ(ulnet_expose(b->cores[0], &wildcard, NULL), 0);
	PUT(a, b, .match_bits = 5, .length = 8);
	PUT(a, b, .match_bits = 5, .length = 8);
	AWAIT(taken == 2, 10);
	CHECK_EQ(sink->requests, 1);
	rig_end();
}
