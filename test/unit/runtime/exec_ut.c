/* SPDX-License-Identifier: BSD-3-Clause */
/* The timer wheel, and calls between executors. */
#include "engine/engine.h"
#include "rig/sim.h"

#define MANY 3000

struct probe {
	struct ul_timer timer;
	struct ul_call call;
	uint64_t due, fired_at;
	unsigned count, order;
};

static struct probe probes[MANY];
static uint64_t now;
static unsigned next_order;

static void
fired(struct ul_timer *timer)
{
	struct probe *probe = UL_CONTAINER(timer, struct probe, timer);

	probe->fired_at = now;
	probe->count++;
}

TEST(slow_polls_do_not_make_many_deadlines_late)
{
	static struct ul_timers timers;
	unsigned count = 0;

	now = UL_MS;
	ul_timers_init(&timers, now);
	for (unsigned i = 0; i < MANY; i++) {
		ul_timer_init(&probes[i].timer, fired);
		ul_timer_start(&timers, &probes[i].timer, 50);
	}
	for (; now < 150 * UL_MS; now += 10 * UL_MS)
		count += ul_timers_run(&timers, now);
	CHECK_EQ(count, MANY);
}

TEST(timers_fire_once_and_never_early)
{
	static struct ul_timers timers;
	uint64_t seed = 5;

	now = 123456789;
	memset(probes, 0, sizeof(probes));
	ul_timers_init(&timers, now);
	CHECK_EQ(ul_timers_next(&timers), UINT64_MAX);
	for (unsigned i = 0; i < MANY; i++) {
		uint64_t ms = test_random(&seed) % 20000;

		probes[i].due = now + ms * UL_MS;
		ul_timer_init(&probes[i].timer, fired);
		ul_timer_start(&timers, &probes[i].timer, ms);
		if (i % 10 == 0)
			ul_timer_stop(&probes[i].timer);
	}
	for (uint64_t next; (next = ul_timers_next(&timers)) != UINT64_MAX;) {
		now = UL_MAX(now, next);
		ul_timers_run(&timers, now);
	}
	for (unsigned i = 0; i < MANY; i++) {
		CHECK_EQ(probes[i].count, i % 10 != 0);
		CHECK(i % 10 == 0 || probes[i].fired_at - probes[i].due <= 2 * UL_TICK_NS);
	}
}

TEST(a_jump_of_the_clock_fires_all_in_bounded_runs)
{
	static struct ul_timers timers;
	unsigned total = 0;

	memset(probes, 0, sizeof(probes));
	ul_timers_init(&timers, 0);
	for (unsigned i = 0; i < MANY; i++) {
		ul_timer_init(&probes[i].timer, fired);
		ul_timer_start(&timers, &probes[i].timer, 10 + i);
	}
	while (timers.next_run == 0)
		CHECK_EQ(ul_timers_run(&timers, 0), 0);
	for (now = 3600000 * UL_MS; timers.next_run <= now;) {
		unsigned count = ul_timers_run(&timers, now);

		CHECK(count <= 32);
		total += count;
	}
	CHECK_EQ(total, MANY);
}

static void
called(struct ul_call *call)
{
	struct probe *probe = UL_CONTAINER(call, struct probe, call);

	probe->order = next_order++;
	probe->count++;
}

TEST(calls_keep_their_order_and_pass_a_stalled_core)
{
	struct sim_node *node;

	rig_begin_sim(1);
	node = sim_node_add(world, &(struct sim_node_config){.cores = 3});
	memset(probes, 0, sizeof(probes));
	node->execs[1].frozen = true;
	for (unsigned i = 0; i < MANY; i++)
		ul_exec_send(&node->cores[0]->exec, &node->cores[i < MANY - 1 ? 1 : 2]->exec,
			     &probes[i].call, called);
	AWAIT(probes[MANY - 1].count == 1, 100);
	CHECK_EQ(next_order, 1);
	node->execs[1].frozen = false;
	AWAIT(next_order == MANY, 100);
	for (unsigned i = 0; i < MANY - 1; i++)
		CHECK(probes[i].count == 1 && probes[i].order == i + 1);
	rig_end();
}
