/* SPDX-License-Identifier: BSD-3-Clause */
/* The threads of one client are independent: each is answered on a connection of its own. */
#include "pair.h"

static struct op *requests;

/* Both cores of the client a send a request, core 0 last. Core 1 takes the answers. */
static void
begin(unsigned server_cores, bool dial_only)
{
	rig_begin_sim(1);
	a = add_node_with("", (struct sim_node_config){.cores = 2, .dial_only = dial_only});
	b = add_node_with("", (struct sim_node_config){.cores = server_cores});
	requests = EXPOSE(b, .length = 8, .flags = OPEN);
	EXPOSE(a, .length = BULK, .flags = OPEN, .core = 1);
	for (unsigned core = 2; core-- != 0;) {
		CHECK_EQ(outcome(PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK, .core = core)), 0);
		CHECK_EQ(requests->latest.peer_core, core + 1);
	}
}

static void
check_prompt_answers(unsigned core, uint32_t peer_core)
{
	for (unsigned i = 0; i < 4; i++) {
		struct op *put = PUT(b, a, .length = i % 2 ? BULK : 8, .flags = ULNET_PUT_ACK,
				     .core = core, .peer_core = peer_core);

		AWAIT(put->ended, 10);
		CHECK_EQ(put->status, 0);
	}
}

TEST(an_answer_from_any_core_passes_a_thread_that_has_stopped)
{
	for (unsigned run = 0; run < 6; run++) {
		unsigned cores = 1 + run / 2;

		begin(cores, run % 2);
		a->execs[0].frozen = true;
		for (unsigned core = 0; core < cores; core++)
			check_prompt_answers(core, 2);
		CHECK_COUNTER(a, "forwarded", 0);
		rig_end();
	}
}

TEST(an_answer_that_names_no_core_goes_to_the_thread_that_spoke_last)
{
	begin(1, false);
	a->execs[0].frozen = true;
	CHECK_EQ(outcome(PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK, .core = 1)), 0);
	check_prompt_answers(0, 0);
	rig_end();
}

TEST(an_answer_for_a_thread_that_has_left_takes_another_connection)
{
	for (unsigned dial_only = 0; dial_only < 2; dial_only++) {
		begin(1, dial_only);
		sim_core_stop(a, 0);
		sim_run_idle(world);
		check_prompt_answers(0, 1);
		CHECK(counter(b, "conns") == 1 && world->warnings == 0);
		rig_end();
	}
}

TEST(a_watch_on_one_thread_outlasts_another)
{
	struct op *watches[2];

	begin(1, false);
	for (unsigned i = 0; i < 2; i++)
		watches[i] = OP_START(ulnet_watch, b, a, .peer_core = i + 1);
	sim_core_stop(a, 0);
	CHECK_EQ(outcome(watches[0]), -ECONNRESET);
	sim_run_for(world, 100);
	CHECK(!watches[1]->ended);
	rig_end();
}

TEST(the_connections_of_one_peer_spread_over_cores_with_uneven_loads)
{
	struct op *sinks[2];

	rig_begin_sim(1);
	a = add_node_with("", (struct sim_node_config){.cores = 2});
	b = add_node_with("", (struct sim_node_config){.cores = 2});
	/* Core 0 gets two connections while core 1 is away. */
	sim_core_stop(b, 1);
	for (unsigned i = 0; i < 2; i++) {
		struct sim_node *other = add_node("");

		CHECK_EQ(outcome(PING(other, b)), 0);
	}
	sim_core_attach(b, 1);
	for (unsigned core = 0; core < 2; core++)
		sinks[core] = EXPOSE(b, .length = 8, .flags = OPEN, .core = core);
	for (unsigned core = 0; core < 2; core++)
		CHECK_EQ(outcome(PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK, .core = core)), 0);
	CHECK(sinks[0]->requests == 1 && sinks[1]->requests == 1);
	rig_end();
}
