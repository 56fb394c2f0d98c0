/* SPDX-License-Identifier: BSD-3-Clause */
/* Failover between the rails of two simulated nodes: a initiates, and b is the target. */
#include "lnet/md.h"
#include "rig/sim.h"

#define WATCH(from, to) OP_START(ulnet_watch, from, to, .core = 0)
#define GET_ONCE .flags = ULNET_EXPOSE_GET | ULNET_EXPOSE_AUTO_UNLINK, .threshold = 1
#define EACH_LAYOUT(layout)                                                                        \
	for (const struct layout *layout = layouts; layout != layouts + UL_COUNT(layouts); layout++)

static const struct layout {
	const char *rails, *settings;
} layouts[] = {
	{"tcp tcp1", ""},  {"o2ib o2ib1", ""},        {"tcp tcp", ""},
	{"o2ib o2ib", ""}, {"o2ib o2ib1", "cksum=1"}, {"tcp o2ib", ""},
};

static struct sim_node *a, *b;

/* Discover b, and make the connections of every core and path. */
static void
warm_up(void)
{
	struct op *sink = EXPOSE(b, .match_bits = 999, .length = 8, .flags = OPEN);

	for (unsigned i = 0; i < 24; i++) {
		struct op *put = PUT(a, b, .core = i / 12 % UL_MAX(a->config.cores, 1U),
				     .match_bits = 999, .flags = ULNET_PUT_ACK);

		CHECK_EQ(outcome(put), 0);
		rig_run_for(5);
	}
	cancel(sink);
	outcome(sink);
	CHECK_EQ(ul_path_count(a->cores[0], ul_nid_pack(&b->nid), true) > 1, true);
}

static void
begin_with(uint64_t seed, const struct layout *layout, struct sim_node_config config)
{
	rig_begin_sim(seed);
	config.rails = layout->rails;
	a = add_node_with(layout->settings, config);
	config.dial_only = false;
	b = add_node_with(layout->settings, config);
	/* As long as a RoCE device takes by default, so that it is not the device that notices. */
	for (unsigned rail = 0; rail < 2; rail++)
		a->hcas[rail]->retry_ms = b->hcas[rail]->retry_ms = 1600;
	warm_up();
}

static void
begin(const struct layout *layout)
{
	begin_with(1, layout, (struct sim_node_config){0});
}

/* PUTs with and without an ACK, and GETs, of each size. Each has a buffer that takes only it. */
#define MIXED 18
#define COUNTED 10

struct mix {
	struct op *ops[MIXED], *buffers[MIXED];
	struct op *counted_puts, *counter; /* small PUTs to a buffer that would take a duplicate */
};

static bool
is_get(unsigned i)
{
	return i / 2 % 3 == 2;
}

static void
start_mix(struct mix *mix)
{
	static const uint32_t lengths[] = {8, 8000, 200000};
	unsigned cores = UL_MAX(a->config.cores, 1U);

	mix->counter = EXPOSE(b, .match_bits = 100, .length = 8, .flags = OPEN);
	mix->counted_puts = op_new();
	for (unsigned i = 0; i < MIXED; i++) {
		struct op_args args = {
			.core = i / 3 % cores, .match_bits = i, .length = lengths[i / 6]};
		struct op_args exposure = args;

		exposure.flags = (is_get(i) ? ULNET_EXPOSE_GET : ULNET_EXPOSE_PUT) |
				 ULNET_EXPOSE_AUTO_UNLINK;
		exposure.threshold = 1;
		exposure.core = i / 5 % cores;
		mix->buffers[i] = op_expose(b->cores, exposure);
		args.flags = i / 2 % 3 == 1 ? ULNET_PUT_ACK : 0;
		mix->ops[i] = op_start(is_get(i) ? ulnet_get : ulnet_put, a->cores, b->nid, args);
	}
	for (unsigned i = 0; i < COUNTED; i++)
		PUT(a, b, .into = mix->counted_puts, .match_bits = 100, .header_data = 1U << i);
}

static bool
has_ended(const struct mix *mix)
{
	for (unsigned i = 0; i < MIXED; i++)
		if (!mix->ops[i]->ended || !mix->buffers[i]->ended)
			return false;
	return mix->counted_puts->finals == COUNTED;
}

static void
check_mix(struct mix *mix)
{
	for (unsigned i = 0; i < MIXED; i++) {
		struct op *op = mix->ops[i], *buffer = mix->buffers[i];

		CHECK_EQ(op->status, 0);
		CHECK_EQ(op->length, op->args.length);
		CHECK_EQ(op->final.handle, op->handle);
		CHECK_EQ(buffer->requests, 1);
		CHECK_EQ(buffer->failures, 0);
		CHECK(is_get(i) ? received(op, buffer->original, op->length)
				: received(buffer, op->original, op->length));
	}
	CHECK_EQ(mix->counted_puts->failures, 0);
	CHECK_EQ(mix->counter->requests, COUNTED);
	CHECK_EQ(mix->counter->header_sum, (1U << COUNTED) - 1);
	cancel(mix->counter);
	outcome(mix->counter);
}

static void
restore_all(void)
{
	for (unsigned rail = 0; rail < 2; rail++) {
		sim_rail_restore(a, rail);
		sim_rail_restore(b, rail);
	}
}

/* The seed picks the rail, the kind of cut, its moment, and the number of cores. */
static void
cut_during_mix(const struct layout *layout, uint64_t seed, bool dial_only, uint64_t *duplicates)
{
	struct mix mix;

	begin_with(seed, layout,
		   (struct sim_node_config){.cores = 1 + seed / 16 % 2, .dial_only = dial_only});
	start_mix(&mix);
	for (uint32_t steps = sim_below(world, 60); steps != 0; steps--)
		sim_step(world, world->now + UL_MS);
	sim_rail_cut(seed & 1 ? a : b, seed >> 1 & 1,
		     (enum sim_rail_cut)(seed / 4 % SIM_RAIL_CUTS));
	AWAIT(has_ended(&mix), 1000);
	/* Whatever the cut rail still holds arrives now. */
	restore_all();
	rig_run_for(2000);
	check_mix(&mix);
	*duplicates += counter(b, "duplicates");
	rig_end();
}

TEST(every_operation_takes_effect_once_within_a_second_of_any_cut)
{
	EACH_LAYOUT(layout) {
		uint64_t duplicates = 0;

		for (uint64_t seed = 0; seed < test_from_env("RESEND_SEEDS", 32); seed++)
			cut_during_mix(layout, seed, false, &duplicates);
		CHECK(duplicates != 0);
	}
}

TEST(so_does_that_of_a_client_with_process_nids)
{
	uint64_t duplicates = 0;

	for (uint64_t seed = 0; seed < test_from_env("RESEND_SEEDS", 32); seed++) {
		cut_during_mix(&layouts[2], seed, true, &duplicates);
		cut_during_mix(&layouts[1], seed, true, &duplicates);
	}
	CHECK(duplicates != 0);
}

TEST(a_frozen_peer_or_core_is_not_taken_for_a_dead_rail)
{
	EACH_LAYOUT(layout) {
		for (unsigned own = 0; own < 2; own++) {
			struct mix mix;

			begin(layout);
			start_mix(&mix);
			sim_step(world, world->now + UL_MS);
			sim_node_freeze(own ? a : b, true);
			rig_run_for(8000);
			sim_node_freeze(own ? a : b, false);
			AWAIT(has_ended(&mix), 100);
			check_mix(&mix);
			CHECK_EQ(counter(a, "rail_timeouts") + counter(b, "rail_timeouts"), 0);
			CHECK_COUNTER(a, "resend_count", 0);
			rig_end();
		}
	}
}

TEST(the_last_path_is_kept_through_a_partition)
{
	/* On one net there are also spare pairs, which nothing has shown to work. */
	for (unsigned one_net = 0; one_net < 2; one_net++) {
		struct mix mix;

		begin(&layouts[one_net ? 2 : 0]);
		sim_rail_cut(b, 0, SIM_RAIL_SILENT);
		sim_rail_cut(b, 1, SIM_RAIL_SILENT);
		start_mix(&mix);
		rig_run_for(20000);
		CHECK(counter(a, "rail_timeouts") != 0 && counter(a, "conns") != 0);
		restore_all();
		AWAIT(has_ended(&mix), 1000);
		check_mix(&mix);
		rig_end();
	}
}

TEST(a_spare_pair_takes_over_when_each_node_has_lost_another_rail)
{
	for (const struct layout *layout = &layouts[2]; layout <= &layouts[3]; layout++) {
		struct op *watch;
		struct mix mix;

		begin(layout);
		a->hcas[0]->retry_ms = a->hcas[1]->retry_ms = 500;
		watch = WATCH(a, b);
		sim_rail_cut(a, 0, SIM_RAIL_SILENT);
		sim_rail_cut(b, 1, SIM_RAIL_SILENT);
		start_mix(&mix);
		AWAIT(has_ended(&mix), 1200);
		check_mix(&mix);
		rig_run_for(3000);
		CHECK(!watch->ended);
		cancel(watch);
		rig_end();
	}
}

TEST(the_default_retry_count_outlasts_the_loss_of_all_rails_but_one)
{
	for (unsigned left = 0; left < 4; left++) {
		struct op *sink, *put;

		rig_begin_sim(1);
		a = add_rails_node("", "tcp tcp1 tcp2 tcp3 tcp4");
		b = add_rails_node("", "tcp tcp1 tcp2 tcp3 tcp4");
		warm_up();
		sink = EXPOSE(b, .length = 8, .flags = OPEN);
		for (unsigned rail = 0; rail < 5; rail++)
			if (rail != left)
				sim_rail_cut(b, rail, SIM_RAIL_SILENT);
		put = PUT(a, b, .flags = ULNET_PUT_ACK);
		AWAIT(put->ended, 2000);
		CHECK_EQ(put->status, 0);
		CHECK_EQ(sink->requests, 1);
		rig_end();
	}
}

TEST(a_rail_returns_soon_although_the_peer_has_closed_many_connections_on_it)
{
	begin(&(struct layout){"tcp tcp1", "conns_per_peer=8"});
	sim_rail_cut(b, 1, SIM_RAIL_LINK_DOWN);
	rig_run_for(3000);
	sim_rail_restore(b, 1);
	EXPOSE(b, .length = 8, .flags = OPEN);
	for (unsigned i = 0; i < 20; i++) {
		CHECK_EQ(outcome(PUT(a, b, .flags = ULNET_PUT_ACK)), 0);
		rig_run_for(100);
	}
	CHECK_EQ(ul_path_count(a->cores[0], ul_nid_pack(&b->nid), true), 2);
	rig_end();
}

TEST(a_resend_prefers_a_healthy_path_to_one_that_shares_nothing)
{
	rig_begin_sim(1);
	a = add_rails_node("", "tcp tcp1");
	b = add_rails_node("", "tcp tcp tcp1");
	warm_up();
	for (unsigned cut = 0; cut < 2; cut++) {
		struct mix mix;

		sim_rail_cut(b, cut == 0 ? 2 : 0, SIM_RAIL_SILENT);
		start_mix(&mix);
		AWAIT(has_ended(&mix), 500);
		check_mix(&mix);
	}
	rig_end();
}

TEST(a_dial_on_a_silent_rail_delays_no_operation_by_a_second)
{
	EACH_LAYOUT(layout) {
		struct mix mix;

		begin(layout);
		rig_run_for(200000);
		CHECK_COUNTER(a, "conns", 0);
		sim_rail_cut(b, 0, SIM_RAIL_SILENT);
		start_mix(&mix);
		AWAIT(has_ended(&mix), 700);
		check_mix(&mix);
		rig_end();
	}
}

TEST(a_put_that_waits_on_a_lazy_portal_is_delivered_once_however_late)
{
	EACH_LAYOUT(layout) {
		struct op *puts = op_new(), *sink;

		begin_with(1, layout, (struct sim_node_config){.cores = 2});
		for (unsigned i = 0; i < 8; i++) {
			PUT(a, b, .into = puts, .portal = LAZY_PORTAL, .header_data = 1U << i,
			    .timeout_ms = 4 * UL_REMEMBER_MS);
			rig_run_for(1); /* one batch would take one rail */
		}
		rig_run_for(10);
		sim_rail_cut(b, 0, SIM_RAIL_SILENT);
		rig_run_for(1000);
		CHECK(counter(a, "resend_count") != 0);
		restore_all();
		rig_run_for(UL_REMEMBER_MS + 10000);
		sink = EXPOSE(b, .portal = LAZY_PORTAL, .length = 8, .flags = OPEN);
		AWAIT(puts->finals == 8, 100);
		rig_run_for(100);
		CHECK(puts->failures == 0 && sink->requests == 8 && sink->header_sum == 255);
		CHECK_COUNTER(b, "parked", 0);
		cancel(sink);
		outcome(sink);
		rig_end();
	}
}

TEST(a_put_without_an_ack_succeeds_although_nothing_takes_it)
{
	EACH_LAYOUT(layout) {
		struct op *small, *large;

		begin(layout);
		small = PUT(a, b, .length = 8);
		large = PUT(a, b, .length = 100000);
		AWAIT(small->ended && large->ended, 100);
		CHECK(small->status == 0 && small->length == 8);
		CHECK(large->status == 0 && large->length == 100000);
		CHECK_COUNTER(b, "drop_count", 2);
		rig_end();
	}
}

/* Start a GET, and stop a as soon as b has the request. */
static struct op *
get_without_receipt(void)
{
	struct op *source = EXPOSE(b, .length = 64, GET_ONCE);
	uint64_t before = counter(b, "recv_count");

	op_start(ulnet_get, a->cores, b->nid,
		 (struct op_args){.buf = {.addr = rig_memory(64, 0), .length = 64},
				  .into = op_new()});
	WAIT_FOR(counter(b, "recv_count") != before);
	sim_node_freeze(a, true);
	rig_run_for(100);
	CHECK_EQ(source->count, 0);
	return source;
}

TEST(a_source_is_kept_for_a_resend_until_it_is_cancelled_or_the_hold_ends)
{
	for (unsigned cancelled = 0; cancelled < 2; cancelled++) {
		struct op *source;

		begin(&layouts[0]);
		source = get_without_receipt();
		if (cancelled)
			cancel(source);
		AWAIT(source->ended, cancelled ? 10 : UL_HOLD_MS);
		CHECK(source->requests == 1 && source->failed_requests == 0);
		sim_node_freeze(a, false);
		rig_run_for(100);
		CHECK_COUNTER(b, "drop_count", 0);
		rig_end();
	}
}

TEST(a_restarted_peer_is_not_sent_what_it_may_have_had_before)
{
	EACH_LAYOUT(layout) {
		struct op *puts = op_new(), *sink;

		begin(layout);
		sim_node_freeze(b, true);
		for (unsigned i = 0; i < 4; i++)
			PUT(a, b, .into = puts, .flags = ULNET_PUT_ACK);
		rig_run_for(10);
		sim_node_freeze(a, true);
		sim_node_crash(b, SIM_CRASH_PROCESS);
		restart_node(b);
		sink = EXPOSE(b, .length = 8, .flags = OPEN);
		sim_node_freeze(a, false);
		AWAIT(puts->finals == 4, 2500);
		CHECK(puts->failures == 4 && puts->status == -ECONNRESET);
		CHECK_EQ(sink->requests, 0);
		cancel(sink);
		outcome(sink);
		rig_end();
	}
}

/* A node without extensions speaks the kernel's protocol. */
TEST(a_kernel_is_resent_only_what_never_left)
{
	static const struct layout kernels[] = {{"tcp tcp1", "extensions=0"},
						{"o2ib o2ib1", "extensions=0"}};

	for (unsigned i = 0; i < UL_COUNT(kernels); i++) {
		struct op *lost = op_new(), *later = op_new(), *sink;

		begin(&kernels[i]);
		sink = EXPOSE(b, .length = 8, .flags = OPEN);
		/* The PUTs arrive, and their ACKs are lost. */
		sim_rail_cut(b, 0, SIM_RAIL_OUTBOUND);
		for (unsigned n = 0; n < 4; n++) {
			PUT(a, b, .into = lost, .flags = ULNET_PUT_ACK, .timeout_ms = 3000);
			rig_run_for(1); /* one batch would take one rail */
		}
		rig_run_for(600);
		for (unsigned n = 0; n < 4; n++)
			PUT(a, b, .into = later, .flags = ULNET_PUT_ACK);
		AWAIT(later->finals == 4, 50);
		AWAIT(lost->finals == 4, 3000);
		CHECK(later->failures == 0 && lost->failures != 0);
		CHECK(sink->requests <= 8 && counter(a, "resend_count") == 0);

		/* A refused dial has carried nothing. */
		restore_all();
		cancel(sink);
		outcome(sink);
		rig_end();

		begin(&kernels[i]);
		later = op_new();
		sim_node_freeze(a, true);
		sim_node_crash(b, SIM_CRASH_PROCESS);
		restart_node(b);
		sim_node_freeze(a, false);
		b->hcas[0]->ignore_dials = true;
		rig_run_for(100);
		sink = EXPOSE(b, .length = 8, .flags = OPEN);
		for (unsigned n = 0; n < 4; n++)
			PUT(a, b, .into = later, .flags = ULNET_PUT_ACK);
		AWAIT(later->finals == 4, 700);
		CHECK(later->failures == 0 && sink->requests == 4);
		CHECK(counter(a, "resend_count") != 0);
		cancel(sink);
		outcome(sink);
		rig_end();
	}
}

TEST(a_cancelled_or_expired_operation_is_not_resent)
{
	EACH_LAYOUT(layout) {
		struct op *puts = op_new();

		begin(layout);
		sim_rail_cut(b, 0, SIM_RAIL_SILENT);
		for (unsigned i = 0; i < 8; i++) {
			PUT(a, b, .into = puts, .flags = ULNET_PUT_ACK, .timeout_ms = 100);
			if (i < 4)
				cancel(puts);
		}
		rig_run_for(1000);
		CHECK_EQ(puts->failures, 8);
		CHECK_COUNTER(a, "resend_count", 0);
		rig_end();
	}
}

TEST(a_retry_count_of_0_turns_resends_off)
{
	struct op *puts = op_new();

	begin(&layouts[1]);
	CHECK_EQ(ulnet_setting_set(a->engine, "retry_count", 0), 0);
	sim_rail_cut(b, 0, SIM_RAIL_SILENT);
	for (unsigned i = 0; i < 4; i++)
		PUT(a, b, .into = puts, .flags = ULNET_PUT_ACK, .timeout_ms = 3000);
	AWAIT(puts->finals == 4, 3100);
	CHECK_COUNTER(a, "resend_count", 0);
	rig_end();
}

TEST(a_watch_outlives_either_rail_but_not_its_peer)
{
	EACH_LAYOUT(layout) {
		struct op *watch;

		begin(layout);
		watch = WATCH(a, b);
		for (unsigned rail = 0; rail < 2; rail++) {
			struct mix mix;

			sim_rail_cut(b, rail, SIM_RAIL_SILENT);
			start_mix(&mix);
			AWAIT(has_ended(&mix), 1000);
			check_mix(&mix);
			restore_all();
			rig_run_for(10000);
		}
		CHECK(!watch->ended);
		sim_node_crash(b, SIM_CRASH_PROCESS);
		AWAIT(watch->ended, 200);
		CHECK_EQ(watch->status, -ECONNRESET);
		CHECK(ulnet_nid_equal(&watch->final.peer, &b->nid));
		rig_end();
	}
}

TEST(a_watch_outlives_two_of_three_rails)
{
	for (unsigned i = 0; i < 6; i++) {
		unsigned first = i % 3, second = (first + 1 + i / 3) % 3;
		struct op *watch;
		struct mix mix;

		rig_begin_sim(1);
		a = add_rails_node("", "tcp tcp1 tcp2");
		b = add_rails_node("", "tcp tcp1 tcp2");
		warm_up();
		watch = WATCH(a, b);
		sim_rail_cut(b, first, SIM_RAIL_SILENT);
		start_mix(&mix);
		/* The watch may move to the second rail before that is known to be dead. */
		rig_run_for(250);
		sim_rail_cut(b, second, SIM_RAIL_SILENT);
		AWAIT(has_ended(&mix), 1500);
		check_mix(&mix);
		rig_run_for(3000);
		CHECK(!watch->ended);
		cancel(watch);
		rig_end();
	}
}

/* The server cannot dial such a client, and drops its answers. Only the watch can tell. */
TEST(a_watch_ends_if_its_peer_may_have_given_up_an_answer)
{
	struct op *watch, *sink, *answer;
	struct node client;

	begin_with(1, &layouts[2], (struct sim_node_config){.dial_only = true});
	watch = WATCH(a, b);
	sink = EXPOSE(b, .length = 8, .flags = OPEN);
	EXPOSE(a, .length = 8, .flags = OPEN);
	CHECK_EQ(outcome(PUT(a, b, .flags = ULNET_PUT_ACK)), 0);
	client = (struct node){.nid = sink->latest.peer};
	sim_rail_cut(b, 0, SIM_RAIL_LINK_DOWN);
	sim_rail_cut(b, 1, SIM_RAIL_LINK_DOWN);
	answer = PUT(b, &client, .length = 8);
	AWAIT(answer->ended, 6000);
	CHECK(answer->status != 0);
	restore_all();
	AWAIT(watch->ended, 5000);
	CHECK(watch->status != 0);
	rig_end();
}

TEST(requests_wait_while_their_target_has_no_room_for_records)
{
	EACH_LAYOUT(layout) {
		struct op *puts = op_new(), *sink;

		begin(layout);
		sink = EXPOSE(b, .length = 8, .flags = OPEN);
		sim_node_freeze(b, true);
		for (unsigned i = 1; i <= 600; i++)
			PUT(a, b, .into = puts, .header_data = i);
		sim_node_freeze(b, false);
		b->execs[SIM_SLOW].frozen = true;
		rig_run_for(100);
		CHECK(puts->finals < 600 && counter(a, "resend_count") != 0);
		b->execs[SIM_SLOW].frozen = false;
		AWAIT(puts->finals == 600, 1000);
		CHECK(puts->failures == 0 && sink->requests == 600);
		CHECK_EQ(sink->header_sum, 600 * 601 / 2);
		CHECK_EQ(ul_path_count(a->cores[0], ul_nid_pack(&b->nid), true),
			 ul_path_count(a->cores[0], ul_nid_pack(&b->nid), false));
		rig_run_for(UL_REMEMBER_MS + 1000);
		CHECK_EQ(ul_pool_in_use(ul_lnet_core_of(b->cores[0])->once.pool), 0);
		cancel(sink);
		outcome(sink);
		rig_end();
	}
}

static uintptr_t deepest, shallowest;

static void
note_depth(const struct ulnet_event *event, void *arg)
{
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

	deepest = UL_MIN(deepest, frame);
	shallowest = UL_MAX(shallowest, frame);
	*(unsigned *)arg += event->status != 0;
}

/* LU-12402 */
TEST(thousands_of_resends_that_fail_at_once_do_not_recurse)
{
	EACH_LAYOUT(layout) {
		unsigned failed = 0;

		begin(layout);
		deepest = UINTPTR_MAX;
		shallowest = 0;
		sim_node_freeze(b, true);
		for (unsigned i = 0; i < 2000; i++) {
			const struct ulnet_op op = {.size = sizeof(op),
						    .peer = b->nid,
						    .portal = PORTAL,
						    .fn = note_depth,
						    .arg = &failed};

			WAIT_FOR(ulnet_put(a->cores[0], &op, NULL) == 0);
		}
		rig_run_for(10);
		sim_node_crash(b, SIM_CRASH_PROCESS);
		AWAIT(failed == 2000, 500);
		CHECK_COUNTER(a, "failed_resends", 2000);
		CHECK_BETWEEN(shallowest - deepest, 0, 4096);
		rig_end();
	}
}
