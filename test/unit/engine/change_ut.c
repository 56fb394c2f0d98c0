/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding and removing interfaces on a running node, in the simulator and on both links. */
#include "link/ni.h"
#include "rig/sim.h"

#define ACK .flags = ULNET_PUT_ACK
#define BULK 300000

/* Rail 1 is on a net of its own, so an operation that names it has no other path. */
static const char *const two_nets[] = {"tcp tcp1", "o2ib o2ib1"};
#define EACH(rails, list) for (const char *const *rails = (list); rails < (list) + 2; rails++)

static struct sim_node *a, *b;

/* a has two cores, and leaves out the rails in @spare. */
static void
begin(const char *settings, const char *rails, unsigned spare)
{
	rig_begin_sim(1);
	a = add_node_with(settings,
			  (struct sim_node_config){.cores = 2, .rails = rails, .spare = spare});
	b = add_rails_node(settings, rails);
}

static bool
is_freed(const struct sim_node *node)
{
	return ul_list_empty(&ul_links_of(ul_runtime_of(node->engine))->leaving);
}

static void
remove_rail(struct sim_node *node, unsigned rail)
{
	CHECK_EQ(ulnet_net_remove(node->nets[rail]), 0);
}

/* Bulk in both directions between the nodes' NIDs on @rail, into buffers on a's core 1. */
static void
exchange(unsigned rail)
{
	struct op *sink = EXPOSE(a, .core = 1, .length = BULK, ONCE);
	struct op *source = EXPOSE(b, .length = BULK, .flags = OPEN);
	struct op *put = PUT(b, RAIL(a, rail), .source = b->nids[rail], .length = BULK, ACK);
	struct op *get = GET(a, RAIL(b, rail), .source = a->nids[rail], .length = BULK);

	CHECK_EQ(outcome(put), 0);
	CHECK_EQ(outcome(get), 0);
	CHECK_EQ(outcome(sink), 0);
	CHECK(received(sink, put->original, BULK) && received(get, source->original, BULK));
	cancel(source);
	outcome(source);
}

TEST(a_new_interface_serves_earlier_buffers_and_regions)
{
	EACH(rails, two_nets)
	{
		struct op *sink, *put;

		begin("", *rails, 2);
		sink = EXPOSE(a, .core = 1, .length = BULK, ONCE);
		CHECK_EQ(outcome(PING(a, b)), 0);
		CHECK_EQ(sim_rail_add(a, 1), 0);
		put = PUT(b, RAIL(a, 1), .source = b->nids[1], .length = BULK, ACK);
		CHECK_EQ(outcome(put), 0);
		CHECK(outcome(sink) == 0 && received(sink, put->original, BULK));
		CHECK(sim_rail_bytes(b, 1) >= BULK);
		rig_end();
	}
}

TEST(a_core_may_use_a_new_interface_before_its_next_poll)
{
	EACH(rails, two_nets)
	{
		struct op *ping;

		begin("", *rails, 2);
		a->execs[1].frozen = true;
		CHECK_EQ(sim_rail_add(a, 1), 0);
		ping = PING_WITH(a, RAIL(b, 1), .core = 1);
		CHECK_EQ(outcome(PING(a, RAIL(b, 1))), 0);
		a->execs[1].frozen = false;
		CHECK_EQ(outcome(ping), 0);
		rig_end();
	}
}

TEST(a_refused_addition_changes_nothing)
{
	EACH(rails, two_nets)
	{
		unsigned skip = 0, fds;
		size_t blocks;

		begin("", *rails, 2);
		exchange(0);
		rig_run_for(100);
		blocks = a->blocks;
		fds = a->open_fds;
		for (;; skip++) {
			a->fail_alloc = (struct sim_failure){.skip = skip, .count = 1};
			if (sim_rail_add(a, 1) == 0)
				break;
			CHECK(a->blocks == blocks && a->open_fds == fds);
			CHECK_EQ(a->hcas[1]->stats.devs, 0);
			CHECK_EQ(ulnet_net_list(a->engine, NULL, 0), 1);
		}
		CHECK(skip > 10);
		a->fail_alloc.count = 0;
		CHECK_EQ(sim_rail_add(a, 1), -EEXIST);
		exchange(1);
		rig_end();
	}
}

TEST(an_interface_that_comes_and_goes_leaves_nothing_behind)
{
	EACH(rails, two_nets)
	{
		size_t blocks = 0;
		unsigned fds = 0;
		uint64_t sent = 0;

		begin("", *rails, 2);
		exchange(0);
		for (unsigned round = 0; round < 2 * UL_MAX_NIS; round++) {
			CHECK_EQ(sim_rail_add(a, 1), 0);
			exchange(1);
			remove_rail(a, 1);
			AWAIT(is_freed(a), 200);
			CHECK_EQ(a->hcas[1]->stats.devs, 0);
			CHECK(counter(a, "send_count") > sent);
			sent = counter(a, "send_count");
			if (round <= 2) {
				blocks = a->blocks;
				fds = a->open_fds;
			}
			CHECK(a->blocks <= blocks && a->open_fds == fds);
			rig_run_for(1100); /* b's back-off */
		}
		rig_end();
	}
}

TEST(gauges_forget_a_removed_interface)
{
	const char *const gauges[] = {"conns",     "conn_bytes", "cqs",
				      "key_items", "desc_items", "list_items"};

	EACH(rails, two_nets)
	{
		uint64_t before[UL_COUNT(gauges)];

		begin("", *rails, 0);
		exchange(1);
		remove_rail(a, 0);
		remove_rail(a, 1);
		AWAIT(is_freed(a), 200);
		for (size_t i = 0; i < UL_COUNT(gauges); i++)
			before[i] = counter(a, gauges[i]);
		CHECK(before[0] == 0 && before[1] == 0 && before[2] == 0);
		CHECK_COUNTER(a, "region_mrs", 0);
		CHECK_EQ(sim_rail_add(a, 1), 0);
		rig_run_for(1100);
		exchange(1);
		remove_rail(a, 1);
		AWAIT(is_freed(a), 200);
		for (size_t i = 0; i < UL_COUNT(gauges); i++)
			CHECK_EQ(counter(a, gauges[i]), before[i]);
		rig_end();
	}
}

static void
ignore_peer(const struct ulnet_peer_info *info, void *arg)
{
	(void)info;
	(void)arg;
}

static void
check_calls_fail(struct ulnet_net *net)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	struct ulnet_latency latency;
	struct ulnet_net *found;
	uint64_t value;
	char text[16];

	CHECK_EQ(ulnet_net_remove(net), -ENODEV);
	CHECK_EQ(ulnet_net_get_info(net, &info), -ENODEV);
	CHECK_EQ(ulnet_net_get_tunable(net, "ntx", text, sizeof(text)), -ENODEV);
	CHECK_EQ(ulnet_net_set_allow(net, LIST("*@tcp")), -ENODEV);
	CHECK_EQ(ulnet_net_get_latency(net, &latency), -ENODEV);
	CHECK_EQ(ulnet_peer_add(net, &b->nids[1]), -ENODEV);
	CHECK_EQ(ulnet_peer_list(net, ignore_peer, NULL), -ENODEV);
	CHECK_EQ(ulnet_counter_read(a->engine, net, ULNET_ALL_CORES, "conns", &value), -ENODEV);
	CHECK_EQ(ulnet_net_find(a->engine, &a->nids[1], &found), -ENOENT);
}

TEST(calls_on_a_removed_net_fail_before_and_after_it_is_freed)
{
	begin("", "tcp tcp1", 0);
	remove_rail(a, 1);
	check_calls_fail(a->nets[1]);
	AWAIT(is_freed(a), 200);
	check_calls_fail(a->nets[1]);
	rig_end();
}

TEST(nets_are_listed_oldest_first)
{
	struct ulnet_net *nets[3] = {0}, *found;

	begin("", "tcp tcp o2ib", 0);
	remove_rail(a, 0);
	AWAIT(is_freed(a), 200);
	CHECK_EQ(sim_rail_add(a, 0), 0);
	CHECK_EQ(ulnet_net_list(a->engine, nets, 2), 3);
	CHECK(nets[0] == a->nets[1] && nets[1] == a->nets[2] && nets[2] == NULL);
	CHECK(ulnet_net_find(a->engine, &a->nids[0], &found) == 0 && found == a->nets[0]);
	rig_end();
}

TEST(transfers_under_way_finish_when_their_interface_is_removed)
{
	EACH(rails, two_nets)
	{
		struct ulnet_buf data = {.addr = (void *)some_bytes(), .length = BULK};
		struct op *sink, *source, *all;

		begin("", *rails, 0);
		all = op_new();
		remove_rail(a, 0);
		exchange(1);
		sink = EXPOSE(a, .length = BULK, .flags = OPEN);
		source = EXPOSE(b, .length = BULK, .flags = OPEN);
		sim_rail_slow(a, 1, 2000, 100);
		for (unsigned i = 0; i < 4; i++) {
			PUT(a, RAIL(b, 1), .buf = data, ACK, .into = all);
			PUT(b, RAIL(a, 1), .buf = data, ACK, .into = all);
		}
		rig_run_for(1);
		CHECK(all->finals < 4);
		remove_rail(a, 1);
		AWAIT(all->finals == 8 && is_freed(a), 900);
		CHECK(all->failures == 0 && sink->requests == 4 && source->requests == 4);
		rig_end();
	}
}

TEST(operations_with_no_other_path_end_with_enetdown)
{
	EACH(rails, two_nets)
	{
		struct op *awaiting, *dialling, *watch;
		struct ulnet_op ping = {.size = sizeof(ping), .fn = op_record};
		struct sim_node *silent;

		begin("", *rails, 0);
		silent = add_rails_node("", *rails);
		sim_node_freeze(silent, true);
		remove_rail(a, 0);
		exchange(1);
		sim_node_freeze(b, true);
		awaiting = PUT(a, RAIL(b, 1), .length = BULK, ACK);
		watch = OP_START(ulnet_watch, a, RAIL(b, 1), .core = 1);
		ping.peer = b->nids[1];
		dialling = PING(a, RAIL(silent, 1));
		rig_run_for(10);
		remove_rail(a, 1);
		AWAIT(awaiting->ended && watch->ended && dialling->ended && is_freed(a), 1500);
		CHECK_EQ(awaiting->status, -ENETDOWN);
		CHECK_EQ(watch->status, -ENETDOWN);
		CHECK_EQ(dialling->status, -ENETDOWN);
		CHECK_EQ(ulnet_cancel(awaiting->core, awaiting->handle), -ENOENT);
		CHECK_EQ(ulnet_ping(a->cores[0], &ping, NULL), -EHOSTUNREACH);
		rig_end();
	}
}

TEST(parked_puts_outlast_their_interface)
{
	EACH(rails, two_nets)
	{
		struct op *put, *sink;

		begin("", *rails, 0);
		remove_rail(a, 0);
		put = PUT(b, RAIL(a, 1), .portal = LAZY_PORTAL, .length = 100);
		AWAIT(counter(a, "parked") == 1, 100);
		remove_rail(a, 1);
		rig_run_for(5000);
		CHECK_EQ(a->hcas[1]->stats.devs, 0);
		sink = EXPOSE(a, .core = 1, .portal = LAZY_PORTAL, .length = 100, ONCE);
		CHECK(outcome(sink) == 0 && received(sink, put->original, 100));
		AWAIT(is_freed(a), 1000);
		rig_end();
	}
}

TEST(an_engine_stops_while_a_removed_interface_has_parked_puts)
{
	EACH(rails, two_nets)
	{
		begin("", *rails, 0);
		remove_rail(a, 0);
		PUT(b, RAIL(a, 1), .portal = LAZY_PORTAL, .length = 100);
		AWAIT(counter(a, "parked") == 1, 100);
		remove_rail(a, 1);
		rig_run_for(5000);
		sim_node_stop(a);
		CHECK(a->stop_took < 1000 * UL_MS);
		rig_end();
	}
}

TEST(a_stalled_core_delays_only_the_freeing)
{
	EACH(rails, two_nets)
	{
		begin("", *rails, 0);
		CHECK_EQ(outcome(PING_WITH(a, RAIL(b, 1), .core = 1)), 0);
		a->execs[1].frozen = true;
		remove_rail(a, 1);
		CHECK_EQ(sim_rail_add(a, 1), 0);
		CHECK_EQ(outcome(PING_WITH(a, RAIL(b, 1), .source = a->nids[1])), 0);
		rig_run_for(5000);
		CHECK(!is_freed(a));
		a->execs[1].frozen = false;
		AWAIT(is_freed(a), 1500);
		exchange(1);
		rig_end();
	}
}

TEST(the_control_thread_answers_for_a_detached_core)
{
	EACH(rails, two_nets)
	{
		begin("", *rails, 0);
		exchange(1);
		sim_core_stop(a, 1);
		remove_rail(a, 1);
		AWAIT(is_freed(a), 500);
		CHECK_EQ(sim_rail_add(a, 1), 0);
		sim_core_attach(a, 1);
		rig_run_for(1100);
		exchange(1);
		rig_end();
	}
}

TEST(indexes_run_out_only_while_removed_interfaces_are_held)
{
	unsigned added = 0;

	begin("", "tcp tcp1", 2);
	a->execs[1].frozen = true;
	for (; sim_rail_add(a, 1) == 0; added++)
		remove_rail(a, 1);
	CHECK_EQ(added, UL_MAX_NIS - 2);
	CHECK_HAS(ulnet_last_error(), "poll every core");
	a->execs[1].frozen = false;
	AWAIT(is_freed(a), 500);
	CHECK_EQ(sim_rail_add(a, 1), 0);
	exchange(1);
	rig_end();
}

struct reports {
	unsigned ups, downs;
	int status;
};

static void
count_report(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status, void *arg)
{
	struct reports *reports = arg;

	(void)peer;
	++*(state == ULNET_PEER_UP ? &reports->ups : &reports->downs);
	reports->status = status;
}

TEST(peer_fn_has_made_its_last_call_when_a_removal_returns)
{
	EACH(rails, two_nets)
	{
		struct reports first = {0}, second = {0};

		rig_begin_sim(1);
		a = add_node_with("", (struct sim_node_config){.cores = 2,
							       .rails = *rails,
							       .peer_fn = count_report,
							       .rail_args = {&first, &second}});
		b = add_rails_node("", *rails);
		exchange(1);
		CHECK(second.ups == 1 && second.downs == 0);
		remove_rail(a, 1);
		CHECK(second.downs == 1 && second.status == -ENETDOWN);
		AWAIT(is_freed(a), 3000);
		CHECK(second.ups == 1 && second.downs == 1 && first.downs == 0);
		rig_end();
	}
}
