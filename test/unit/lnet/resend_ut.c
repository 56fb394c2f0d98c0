/* SPDX-License-Identifier: BSD-3-Clause */
/* What is resent when a rail fails, and that it takes effect once. */
#include "failover.h"
#include "lnet/md.h"

#define GET_ONCE .flags = ULNET_EXPOSE_GET | ULNET_EXPOSE_AUTO_UNLINK, .threshold = 1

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

#define DOOMED 8

static struct {
	ulnet_handle_t handles[DOOMED];
	unsigned ended;
} doomed;

static void
cancel_the_others(const struct ulnet_event *event, void *arg)
{
	(void)arg;
	CHECK(event->status == -ECONNRESET || event->status == -ECANCELED);
	doomed.ended++;
	for (unsigned i = 0; i < DOOMED; i++)
		ulnet_cancel(event->core, doomed.handles[i]);
}

TEST(a_put_that_had_left_never_reports_a_failed_dial_even_if_it_is_cancelled)
{
	EACH_LAYOUT(layout) {
		begin(layout);
		doomed.ended = 0;
		sim_node_freeze(b, true);
		for (unsigned i = 0; i < DOOMED; i++)
			CHECK_EQ(ulnet_put(a->cores[0],
					   &(struct ulnet_op){.size = sizeof(struct ulnet_op),
							      .peer = b->nid,
							      .portal = 1,
							      .flags = ULNET_PUT_ACK,
							      .fn = cancel_the_others},
					   &doomed.handles[i]),
				 0);
		rig_run_for(10);
		sim_node_crash(b, SIM_CRASH_PROCESS);
		AWAIT(doomed.ended == DOOMED, 3000);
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
