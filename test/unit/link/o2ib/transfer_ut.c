/* SPDX-License-Identifier: BSD-3-Clause */
/* PUTs and GETs between two engines, in each form: sizes, truncation and misses. */
#include "link/ni.h"
#include "pair.h"

#define CUTS (OPEN | ULNET_EXPOSE_TRUNCATE)

static const uint32_t sizes[] = {0, 1, 136, 137, 216, 217, 3975, 3976, 3977, BULK, MIB};
static void
begin_in_form(unsigned form)
{
	begin_pair(form, forms[form], forms[form]);
}

static void
end_pair(void)
{
	check_at_rest(a, b);
	CHECK_EQ(world->warnings, 0);
	CHECK_COUNTER(a, "dials", 1);
	rig_end();
}

static uint64_t
rendezvous(void)
{
	return counter(a, "rendezvous") + counter(b, "rendezvous");
}

/* Make one PUT, check its data, and return how many rendezvous it took. */
static uint64_t
put_once(struct op_args source, struct op_args sink)
{
	uint32_t kept = UL_MIN(source.length, sink.length);
	uint64_t before = rendezvous();
	struct op *to = op_expose(b->cores, sink), *put;

	source.flags = ULNET_PUT_ACK;
	put = op_start(ulnet_put, a->cores, b->nid, source);
	CHECK_EQ(outcome(put), 0);
	CHECK(put->length == kept && received(to, put->original, kept));
	CHECK(to->requests == 1 && to->latest.length == kept &&
	      to->latest.requested == source.length);
	cancel(to);
	CHECK_EQ(outcome(to), -ECANCELED);
	return rendezvous() - before;
}

static uint64_t
get_once(struct op_args source, struct op_args sink)
{
	uint32_t kept = UL_MIN(source.length, sink.length);
	uint64_t before = rendezvous();
	struct op *from = op_expose(b->cores, source),
		  *get = op_start(ulnet_get, a->cores, b->nid, sink);

	CHECK_EQ(outcome(get), 0);
	CHECK(get->length == kept && received(get, from->original, kept));
	AWAIT(from->requests == 1, 10);
	CHECK(from->latest.status == 0 && from->latest.length == kept);
	cancel(from);
	CHECK_EQ(outcome(from), -ECANCELED);
	return rendezvous() - before;
}

static struct op_args
plain(uint32_t length, uint32_t flags)
{
	return (struct op_args){.length = length, .flags = flags};
}

/* The device's largest SEND, or without extensions a kernel's, less the headers. */
static uint32_t
eager_limit(void)
{
	const struct ul_tunables *tunables = &a->net->tunables;
	uint32_t size = tunables->extensions ? UL_MSG_SIZE : 4096;

	return UL_MIN(size - (tunables->extensions && !tunables->cksum ? 40 : 120),
		      tunables->max_immediate);
}

TEST(a_put_is_immediate_up_to_the_agreed_size)
{
	for (unsigned form = 0; form < FORMS; form++) {
		begin_in_form(form);
		for (size_t i = 0; i < UL_COUNT(sizes); i++)
			CHECK_EQ(put_once(plain(sizes[i], 0), plain(sizes[i], OPEN)),
				 sizes[i] > eager_limit());
		for (uint32_t size = eager_limit(); size <= eager_limit() + 1; size++)
			CHECK_EQ(put_once(plain(size, 0), plain(size, OPEN)), size > eager_limit());
		end_pair();
	}
}

TEST(a_get_has_the_right_length_and_data)
{
	static const uint32_t sinks[] = {49, 3977, MIB};

	for (unsigned run = 0; run < 2 * FORMS; run++) {
		uint32_t flags = run % 2 ? ULNET_GET_FILLS : 0;

		begin_in_form(run / 2);
		for (size_t i = 0; i < UL_COUNT(sizes); i++)
			CHECK_EQ(get_once(plain(sizes[i], OPEN), plain(sizes[i], flags)),
				 sizes[i] > eager_limit());
		for (size_t i = 0; i < UL_COUNT(sinks); i++) {
			get_once(plain(0, CUTS), plain(sinks[i], flags));
			get_once(plain(48, CUTS), plain(sinks[i], flags));
			get_once(plain(sinks[i] - 1, CUTS), plain(sinks[i], flags));
		}
		end_pair();
	}
}

TEST(a_sink_truncates_either_kind_of_put)
{
	static const uint32_t rows[][2] = {
		{100, 99}, {100, 0}, {BULK, BULK - 1}, {BULK, 1}, {BULK, 0}};

	for (unsigned form = 0; form < FORMS; form++) {
		begin_in_form(form);
		for (size_t i = 0; i < UL_COUNT(rows); i++)
			put_once(plain(rows[i][0], 0), plain(rows[i][1], CUTS));
		end_pair();
	}
}

TEST(what_matches_nothing_or_does_not_fit_moves_nothing)
{
	for (unsigned run = 0; run < 2 * FORMS; run++) {
		uint64_t bits = run % 2;
		struct op *small;

		begin_in_form(run / 2);
		small = EXPOSE(b, .length = 10, .flags = OPEN);
		CHECK_EQ(outcome(PUT(a, b, .length = BULK, .match_bits = bits)), 0);
		CHECK_EQ(outcome(PUT(a, b, .length = BULK, .match_bits = bits,
				     .flags = ULNET_PUT_ACK, .timeout_ms = 50)),
			 -ETIMEDOUT);
		CHECK_EQ(outcome(GET(a, b, .length = 11, .match_bits = bits, .timeout_ms = 50)),
			 run / 2 == FORMS - 1 ? -ETIMEDOUT : -ENODATA);
		CHECK_EQ(outcome(GET(a, b, .length = BULK, .match_bits = bits,
				     .flags = ULNET_GET_FILLS)),
			 -ENODATA);
		CHECK(small->requests == 0 && received(small, NULL, 0));
		CHECK_COUNTER(b, "drop_count", 4);
		end_pair();
	}
}

TEST(max_immediate_moves_the_limit_for_the_sender_only)
{
	for (uint32_t limit = 0; limit <= 100; limit += 100) {
		begin_pair(limit, limit == 0 ? "max_immediate=0" : "max_immediate=100", "");
		for (uint32_t length = limit; length <= limit + 1; length++) {
			CHECK_EQ(put_once(plain(length, 0), plain(length, OPEN)), length > limit);
			CHECK_EQ(get_once(plain(length, OPEN), plain(length, 0)), length > limit);
		}
		CHECK_COUNTER(b, "rendezvous", 0);
		EXPOSE(a, .length = 3976, .flags = OPEN);
		CHECK_EQ(outcome(PUT(b, a, .length = 3976, .flags = ULNET_PUT_ACK)), 0);
		CHECK_EQ(rendezvous(), 2);
		CHECK_EQ(outcome(GET(b, a, .length = limit + 1)), 0);
		CHECK_EQ(rendezvous(), 3);
		end_pair();
	}
}

TEST(lists_and_unregistered_memory_arrive_whole)
{
	for (unsigned run = 0; run < 8; run++) {
		struct op_args near = {.length = run & 1 ? MIB : 3000, .pieces = 257};
		struct op_args far = {.length = near.length, .pieces = 7, .flags = OPEN};

		begin_in_form(run % FORMS);
		near.unregistered = run & 2;
		far.unregistered = run & 4;
		put_once(near, far);
		get_once(far, near);
		end_pair();
	}
}

/* Between ulnet nodes the ACK or REPLY carries the failure, so no operation times out. */
TEST(wrong_protection_information_fails_one_transfer_only)
{
	static uint8_t tuples[16 * ULNET_PI_TUPLE_SIZE];
	static const struct iovec meta = {tuples, sizeof(tuples)};
	static const struct ulnet_pi checked = {.size = sizeof(checked), .block_size = 512};
	static const struct ulnet_pi wrong = {
		.size = sizeof(wrong), .block_size = 512, .meta = &meta, .meta_count = 1};

	for (uint32_t blocks = 1; blocks <= 16; blocks += 15) {
		uint32_t data = blocks * 512, wire = blocks * 520;
		struct op *sink, *source;

		begin_in_form(0);
		sink = EXPOSE(b, .length = data, .flags = OPEN, .pi = &checked);
		source = EXPOSE(b, .length = data, .flags = OPEN, .pi = &wrong, .portal = 2);
		EXPOSE(b, .length = wire, .flags = OPEN, .portal = 3);
		CHECK_EQ(outcome(PUT(a, b, .length = wire, .flags = ULNET_PUT_ACK)), -EBADMSG);
		CHECK_EQ(sink->latest.status, -EBADMSG);
		CHECK_EQ(outcome(GET(a, b, .length = wire, .portal = 2)), -EBADMSG);
		AWAIT(source->failed_requests == 1, 10);
		CHECK_EQ(outcome(PUT(a, b, .length = data, .pi = &wrong, .portal = 3)), -EBADMSG);
		CHECK_EQ(outcome(GET(a, b, .length = data, .pi = &checked, .portal = 3)), -EBADMSG);
		CHECK_EQ(outcome(PUT(a, b, .length = data, .pi = &checked, .flags = ULNET_PUT_ACK)),
			 0);
		check_at_rest(a, b);
		CHECK_COUNTER(a, "conn_failures", 0);
		rig_end();
	}
}

static void
refuse_immediate_data(struct sim_tap *tap, void *arg)
{
	(void)arg;
	CHECK(tap->type != SIM_TAP_POST || tap->imm == 0);
}

TEST(nodes_do_without_immediate_data_if_either_device_has_none)
{
	static struct sim_caps iwarp;

	iwarp = sim_default_caps;
	iwarp.dev.no_immediate = true;
	for (unsigned run = 0; run < 3 * FORMS; run++) {
		rig_begin_sim(run);
		world->tap = refuse_immediate_data;
		a = add_node_with(forms[run / 3],
				  (struct sim_node_config){.caps = run % 3 != 0 ? &iwarp : NULL});
		b = add_node_with("",
				  (struct sim_node_config){.caps = run % 3 != 1 ? &iwarp : NULL});
		CHECK_EQ(outcome(PING(a, b)), 0);
		CHECK_EQ(peer_info(a, b).is_ulnet, run / 3 != FORMS - 1);
		flood_both_ways(a, b, 40, (struct op_args){.length = BULK});
		end_pair();
	}
}
