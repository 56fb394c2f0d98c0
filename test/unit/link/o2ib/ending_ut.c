/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Transfers and connections that end early, or in order. The rig refills each buffer at its final
 * event, and fails the case if the device could still reach it then or it changes afterwards.
 */
#include "kernel.h"

static void
begin_connected(uint64_t seed, const char *settings)
{
	begin_pair(seed, settings, settings);
	CHECK_EQ(outcome(PING(a, b)), 0);
}

/*
 * Make one PUT and stop the sender, with a CM event injected twice at step number @when. Returns
 * false if the sender had stopped before that step.
 */
static bool
run_with_event(enum ul_cm_type type, bool dialler, unsigned when)
{
	struct ul_cm_event event = {.type = type, .status = when % 2 ? -ESTALE : -EIO};
	struct sim_hca *hca;
	struct flood *flood;
	unsigned round = 0;

	begin_pair(7, "ntx=8 fmr_pool_size=4", "ntx=8 fmr_pool_size=4");
	hca = (dialler ? a : b)->hca;
	flood = flood_start(a, b, 1, (struct op_args){.length = NOT_EAGER, .timeout_ms = 100});
	while (a->state != SIM_STOPPED) {
		if (flood->ops[0]->ended)
			sim_node_begin_stop(a);
		if (!sim_step(world, world->now + UL_MS) || round++ != when)
			continue;
		event.qp = type != UL_CM_DEVICE ? sim_qp_at(hca, NULL, 0) : NULL;
		if (event.qp != NULL || type == UL_CM_DEVICE) {
			sim_inject_event(hca, &event);
			sim_inject_event(hca, &event);
		}
	}
	flood_finish(flood);
	AWAIT(b->hca->stats.qps == 0, 13000);
	rig_end();
	return round > when;
}

TEST(every_cm_event_is_survived_in_every_state)
{
	static const enum ul_cm_type types[] = {UL_CM_RESOLVED, UL_CM_ESTABLISHED,  UL_CM_REJECTED,
						UL_CM_FAILED,   UL_CM_DISCONNECTED, UL_CM_DEVICE};

	for (size_t i = 0; i < 2 * UL_COUNT(types); i++) {
		unsigned when = 0;

		while (run_with_event(types[i / 2], i % 2, when))
			when++;
		CHECK(when > 20);
	}
}

TEST(a_get_whose_send_completes_late_times_out_cleanly)
{
	for (unsigned run = 0; run < 4; run++) {
		uint32_t length = run & 1 ? BULK : 8;
		struct op *get, *next;

		begin_connected(run, "");
		EXPOSE(b, .length = length, .flags = OPEN);
		a->hca->hold_completions = true;
		a->hca->hold_sends = true;
		get = GET(a, b, .length = length, .timeout_ms = 100);
		/* Either within UL_ABORT_GRACE_MS of the deadline, or beyond it. */
		sim_run_for(world, run & 2 ? 1100 : 200);
		a->hca->hold_completions = false;
		a->hca->hold_sends = false;
		CHECK_EQ(outcome(get), -ETIMEDOUT);
		/* The next GET reuses the descriptor, and must not receive the late REPLY. */
		next = GET(a, b, .length = length, .portal = 2, .timeout_ms = 100);
		CHECK(outcome(next) != 0 && received(next, NULL, 0));
		CHECK_COUNTER(a, "conn_failures", run == 3);
		check_at_rest(a, b);
		rig_end();
	}
}

static void
hold_after_first_write(struct sim_tap *tap, void *arg)
{
	(void)arg;
	if (tap->type == SIM_TAP_WRITE) {
		tap->from->hold_sends = true;
		world->tap = NULL;
	}
}

struct transfer {
	struct op *source, *sink, *op;
};

/* Stop a transfer from a to b half-way. The bits of @run choose its kind. */
static struct transfer
begin_half_transfer(unsigned run, uint32_t source_timeout_ms)
{
	static const char *const kinds[] = {"", "extensions=0", "registration=once",
					    "registration=cached"};
	struct op_args source = {.length = BULK, .timeout_ms = source_timeout_ms};
	struct op_args sink = {.length = BULK, .pieces = run & 2 ? 5 : 0};
	struct transfer transfer;

	begin_connected(run, kinds[run / 4]);
	world->tap = hold_after_first_write;
	if (run & 1) {
		source.flags = OPEN;
		transfer.source = op_expose(a->cores, source);
		transfer.op = transfer.sink = op_start(ulnet_get, b->cores, a->nid, sink);
	} else {
		sink.flags = OPEN;
		transfer.sink = op_expose(b->cores, sink);
		transfer.op = transfer.source = op_start(ulnet_put, a->cores, b->nid, source);
	}
	AWAIT(a->hca->hold_sends, 10);
	CHECK(a->hca->stats.write_bytes > 0 && a->hca->stats.write_bytes < BULK);
	return transfer;
}

TEST(a_cancelled_sink_is_not_written_when_its_source_resumes)
{
	for (unsigned run = 0; run < 16; run++) {
		struct transfer transfer = begin_half_transfer(run, 0);

		cancel(transfer.sink);
		AWAIT(transfer.sink->ended, 1000);
		CHECK_EQ(transfer.sink->status, -ECANCELED);
		a->hca->hold_sends = false;
		sim_run_for(world, 1000);
		CHECK(run & 1 ? transfer.source->failed_requests == 1
			      : outcome(transfer.source) != 0);
		CHECK_EQ(outcome(PING(a, b)), 0);
		rig_end();
	}
}

TEST(a_source_that_times_out_half_way_fails_its_sink)
{
	for (unsigned run = 0; run < 16; run++) {
		struct transfer transfer = begin_half_transfer(run, 100);

		sim_node_freeze(b, true);
		CHECK_EQ(outcome(transfer.source), -ETIMEDOUT);
		a->hca->hold_sends = false;
		sim_run_for(world, 100);
		sim_node_freeze(b, false);
		sim_run_for(world, 100);
		CHECK(run & 1 ? transfer.sink->ended && transfer.sink->status != 0
			      : transfer.sink->requests == 1 &&
					transfer.sink->failed_requests == 1);
		CHECK(a->hca->stats.write_bytes < BULK);
		rig_end();
	}
}

TEST(a_cancelled_transfer_that_ends_in_time_costs_no_connection)
{
	for (unsigned run = 0; run < 8; run++) {
		struct transfer transfer = begin_half_transfer(run, 0);

		cancel(transfer.op);
		sim_run_for(world, 100);
		a->hca->hold_sends = false;
		CHECK_EQ(outcome(transfer.op), -ECANCELED);
		sim_run_for(world, 1000);
		CHECK_COUNTER(a, "conn_failures", 0);
		check_at_rest(a, b);
		rig_end();
	}
}

/* The simulated device fails the case if memory or a CQ is freed before its queue pair. */
TEST(a_stop_under_load_needs_no_completion)
{
	for (unsigned run = 0; run < 4 * FORMS; run++) {
		struct op_args args = {.length = BULK, .unregistered = run & 2};
		struct flood *there, *back;
		uint64_t began;

		begin_connected(run, forms[run / 4]);
		there = flood_start(a, b, 40, args);
		back = flood_start(b, a, 40, args);
		AWAIT(a->hca->stats.writes > 0, 10);
		a->hca->hold_completions = true;
		sim_node_freeze(b, run & 1);
		began = world->now;
		sim_node_stop(a);
		CHECK(ms_since(began) <= 2000);
		sim_node_freeze(b, false);
		CHECK(flood_finish(there) > 0);
		flood_finish(back);
		rig_end();
	}
}

TEST(close_fails_nothing_that_is_under_way)
{
	for (unsigned run = 0; run < 24; run++) {
		struct flood *there, *back;

		rig_begin_sim(run);
		a = add_node_with(forms[run % 2], (struct sim_node_config){.cores = run % 3 + 1});
		b = add_node("");
		for (unsigned core = 0; core < a->config.cores; core++)
			CHECK_EQ(outcome(PING_WITH(a, b, .core = core)), 0);
		a->hca->delay_us = b->hca->delay_us = 3000;
		there = flood_start(a, b, 24, (struct op_args){.length = BULK});
		back = flood_start(b, a, 24, (struct op_args){.length = BULK});
		AWAIT(counter(a, "rendezvous") == 12 && counter(b, "rendezvous") == 12, 10);
		CHECK(!there->ops[0]->ended && !back->ops[0]->ended);
		if (run / 6 != 0)
			sim_node_begin_stop(b);
		if (run / 6 != 1)
			sim_node_begin_stop(a);
		AWAIT((run / 6 != 1 ? a : b)->state == SIM_STOPPED, 500);
		CHECK_EQ(flood_finish(there) + flood_finish(back), 0);
		CHECK_EQ(world->warnings, 0);
		for (unsigned i = 0; i < 2; i++)
			if (world->nodes[i]->state == SIM_RUNNING)
				CHECK_COUNTER(world->nodes[i], "conn_failures", 0);
		rig_end();
	}
}

TEST(a_stop_sends_what_is_queued_first)
{
	for (unsigned run = 0; run < 2 * FORMS; run++) {
		struct flood *flood;

		begin_pair(run, forms[run / 2], "peer_credits=4");
		if (run % 2)
			CHECK_EQ(outcome(PING(a, b)), 0);
		flood = flood_start(a, b, 100, (struct op_args){.length = NOT_EAGER});
		sim_node_stop(a);
		CHECK_EQ(flood_finish(flood) + world->warnings, 0);
		rig_end();
	}
}

TEST(requests_move_on_when_one_core_of_the_peer_stops)
{
	struct op *sink, *puts[200];

	rig_begin_sim(1);
	a = add_node("peer_credits=4");
	b = add_node_with("", (struct sim_node_config){.cores = 2});
	sink = EXPOSE(b, .length = NOT_EAGER, .flags = OPEN, .core = 1);
	for (size_t i = 0; i < UL_COUNT(puts); i++)
		puts[i] = PUT(a, b, .length = i % 2 ? NOT_EAGER : 8, .flags = ULNET_PUT_ACK);
	AWAIT(sink->requests > 10, 10);
	sim_core_stop(b, 0);
	for (size_t i = 0; i < UL_COUNT(puts); i++)
		CHECK_EQ(outcome(puts[i]), 0);
	CHECK_EQ(sink->requests, UL_COUNT(puts));
	CHECK_COUNTER(a, "dials", 2);
	rig_end();
}

TEST(a_peer_that_begins_to_close_and_falls_silent_is_dropped)
{
	struct op *put;
	uint64_t began, noops;

	begin_connected(1, "");
	put = UNANSWERED(b, a);
	sim_run_idle(world);
	noops = counter(a, "noops");
	sim_node_begin_stop(a);
	AWAIT(counter(a, "noops") > noops, 20);
	sim_node_freeze(a, true);
	began = world->now;
	CHECK_EQ(outcome(put), -ECONNRESET);
	CHECK(ms_since(began) <= 2000);
	rig_end();
}

TEST(what_a_kernel_sent_before_it_disconnected_still_counts)
{
	struct kconn *conn;
	struct op *sink;

	rig_begin_sim(1);
	a = add_node("");
	sink = EXPOSE(a, .length = 8, .flags = OPEN);
	conn = kernel_dial(add_kernel(), a, 100);
	a->execs[0].frozen = true;
	for (int i = 0; i < 100; i++)
		kconn_send(conn, make_immediate(&conn->out,
						LNET(PUT, .handle = NO_ACK, .portal = 1), NULL));
	sim_run_idle(world);
	sim_raw_close(conn->kernel->raw, conn->qp);
	sim_run_for(world, 100);
	a->execs[0].frozen = false;
	AWAIT(counter(a, "conns") == 0, 100);
	CHECK(sink->requests == 100 && world->warnings == 0);
	rig_end();
}

/* The rig checks that no key covers a buffer at its final event, even a key never sent. */
TEST(a_sink_cancelled_while_its_key_is_made_ends_after_the_key)
{
	for (unsigned crash = 0; crash < 2; crash++) {
		struct op *get;

		begin_connected(crash, "registration=cached");
		CHECK_EQ(outcome(PING(a, b)), 0);
		/* The slow thread makes a cached key, and the control thread passes it on. */
		a->execs[SIM_CONTROL].frozen = true;
		get = GET(a, b, .length = BULK);
		sim_run_for(world, 10);
		cancel(get);
		if (crash)
			sim_node_crash(b, SIM_CRASH_PROCESS);
		sim_run_for(world, 100);
		a->execs[SIM_CONTROL].frozen = false;
		AWAIT(get->ended, 10);
		CHECK_EQ(get->status, -ECANCELED);
		if (!crash)
			check_at_rest(a, b);
		rig_end();
	}
}
