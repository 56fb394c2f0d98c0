/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet_watch(), on both links. */
#include "pair.h"

#define WATCH(from, to, ...) OP_START(ulnet_watch, from, to, __VA_ARGS__)

static struct op *
watch(struct sim_node *peer)
{
	struct op *record = op_new();
	struct ulnet_op op = {
		.size = sizeof(op), .peer = peer->nid, .fn = op_record, .arg = record};

	record->core = a->cores[0];
	record->started = 1;
	CHECK_EQ(ulnet_watch(a->cores[0], &op, &record->handle), 0);
	return record;
}

static void
connect_to(struct sim_node *peer)
{
	CHECK_EQ(final_event(PING(a, peer)).status, 0);
}

TEST(a_watch_ends_when_its_own_peer_dies)
{
	for (unsigned tcp = 0; tcp < 2; tcp++) {
		struct sim_node *other;
		struct op *early, *late, *unrelated;

		BEGIN_PAIR(.tcp = tcp);
		other = sim_node_add(world, &(struct sim_node_config){.tcp = tcp});
		early = watch(b);
		connect_to(b);
		connect_to(other);
		late = watch(b);
		unrelated = watch(other);
		sim_run_for(world, 400000);
		CHECK(!early->ended && !late->ended);
		sim_node_crash(b, SIM_CRASH_PROCESS);
		AWAIT(early->ended && late->ended, 100);
		CHECK(early->final.type == ULNET_EVENT_WATCH_DONE && early->status == -ECONNRESET);
		CHECK(ulnet_nid_equal(&late->final.peer, &b->nid));
		CHECK(!unrelated->ended);
		cancel(unrelated);
		CHECK_EQ(outcome(unrelated), -ECANCELED);
		CHECK_COUNTER(a, "errors", 0);
		rig_end();
	}
}

TEST(a_watch_notices_a_host_that_has_gone_silent)
{
	for (unsigned tcp = 0; tcp < 2; tcp++) {
		struct op *record;

		BEGIN_PAIR(.tcp = tcp, .settings = LIST("peer_timeout=2", "keepalive=0.5"));
		connect_to(b);
		record = watch(b);
		sim_node_crash(b, SIM_CRASH_HOST);
		AWAIT(record->ended, 4000);
		CHECK(record->status != 0);
		rig_end();
	}
}

TEST(a_watch_sends_nothing_and_ends_at_its_deadline_or_with_its_core)
{
	struct op *timed, *lasting;

	BEGIN_PAIR(.cores = 1);
	timed = WATCH(a, b, .timeout_ms = 100);
	lasting = watch(b);
	AWAIT(timed->ended, 200);
	CHECK_EQ(timed->status, -ETIMEDOUT);
	CHECK_COUNTER(a, "dials", 0);
	sim_core_stop(a, 0);
	CHECK(lasting->ended && lasting->status == -ESHUTDOWN);
	rig_end();
}

TEST(a_watch_is_no_part_of_the_latency_histogram)
{
	struct ulnet_latency latency;

	BEGIN_PAIR(.cores = 1);
	CHECK_EQ(final_event(WATCH(a, b, .timeout_ms = 100)).status, -ETIMEDOUT);
	CHECK_EQ(ulnet_net_get_latency(a->net, &latency), 0);
	CHECK_EQ(latency.total_ns, 0);
	rig_end();
}
