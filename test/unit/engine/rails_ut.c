/* SPDX-License-Identifier: BSD-3-Clause */
/* Interfaces that come and go between Multi-Rail peers, under a load that names only one NID. */
#include <ulnet/peer.h>

#include "link/ni.h"
#include "rig/sim.h"

#define BULK 100000
#define DEPTH 4

static const char *const layouts[] = {"tcp tcp", "o2ib o2ib", "tcp tcp1", "o2ib tcp1"};
#define EACH_LAYOUT(rails)                                                                         \
	for (const char *const *rails = layouts; rails < layouts + UL_COUNT(layouts); rails++)

/* One direction of the load. Its buffer is exposed before any interface changes. */
struct flow {
	struct sim_node *from, *to;
	struct op *sink, *puts;
	uint64_t header_sum;
};

static struct sim_node *a, *b;
static struct flow flows[2];

/* b leaves out the rails in @spare. */
static void
begin(const char *rails, unsigned spare)
{
	rig_begin_sim(1);
	a = add_rails_node("", rails);
	b = add_node_with("", (struct sim_node_config){.cores = 2, .rails = rails, .spare = spare});
	flows[0] = (struct flow){a, b, EXPOSE(b, .core = 1, .length = BULK, .flags = OPEN),
				 op_new(), 0};
	flows[1] = (struct flow){b, a, EXPOSE(a, .length = BULK, .flags = OPEN), op_new(), 0};
}

/* Keep both flows full until each has started @count more PUTs, which are then left in flight. */
static void
load(unsigned count)
{
	for (unsigned i = 0; i < 2 * count; i++) {
		struct flow *flow = &flows[i % 2];
		struct op *puts = flow->puts;
		struct ulnet_buf data = {.addr = (void *)some_bytes(), .length = i & 2 ? BULK : 64};

		AWAIT(puts->started - puts->finals < DEPTH, 2000);
		flow->header_sum += (uint64_t)puts->started * puts->started;
		PUT(flow->from, flow->to, .buf = data, .flags = ULNET_PUT_ACK, .into = puts,
		    .header_data = (uint64_t)puts->started * puts->started);
	}
}

/* Every PUT has arrived exactly once, and its sender still has the name that it had at first. */
static void
drain(void)
{
	for (struct flow *flow = flows; flow < flows + 2; flow++) {
		AWAIT(flow->puts->finals == flow->puts->started, 2000);
		CHECK_EQ(flow->puts->failures, 0);
		CHECK_EQ(flow->sink->requests, flow->puts->started);
		CHECK_EQ(flow->sink->header_sum, flow->header_sum);
		CHECK(ulnet_nid_equal(&flow->puts->final.peer, &flow->to->nid));
		CHECK(ulnet_nid_equal(&flow->sink->latest.peer, &flow->from->nid));
	}
}

/* Whether a further load makes both nodes send a fair part of it by @rail. */
static bool
carries(unsigned rail)
{
	uint64_t from_a = sim_rail_bytes(a, rail), from_b = sim_rail_bytes(b, rail);

	load(40);
	drain();
	return sim_rail_bytes(a, rail) - from_a > 4 * BULK &&
	       sim_rail_bytes(b, rail) - from_b > 4 * BULK;
}

static bool
is_freed(const struct sim_node *node)
{
	return ul_list_empty(&ul_links_of(ul_runtime_of(node->engine))->leaving);
}

TEST(an_interface_that_is_added_under_load_takes_its_part)
{
	EACH_LAYOUT(rails) {
		begin(*rails, 2);
		load(20);
		CHECK_EQ(sim_rail_add(b, 1), 0);
		load(20);
		rig_run_for(100);
		CHECK(carries(1) && carries(0));
		rig_end();
	}
}

/* LU-20403: a kernel forgot a peer's other rails along with the net of its primary NID. */
TEST(traffic_goes_on_when_the_net_of_the_primary_nid_is_deleted)
{
	EACH_LAYOUT(rails) {
		for (unsigned who = 1; who <= 3; who++) {
			begin(*rails, 0);
			load(20);
			rig_run_for(100);
			CHECK(carries(0) && carries(1));
			load(DEPTH);
			CHECK(!(who & 1) || sim_rail_remove(a, 0) == 0);
			CHECK(!(who & 2) || sim_rail_remove(b, 0) == 0);
			CHECK(carries(1));
			rig_run_for(5000);
			CHECK(is_freed(a) && is_freed(b) && carries(1));
			rig_end();
		}
	}
}

/* Pools grow and shrink by a few blocks, which is less than a leak of one in each round. */
TEST(rails_that_come_and_go_under_load_leave_nothing_behind)
{
	EACH_LAYOUT(rails) {
		size_t held, most_at_first = 0, least_at_last = SIZE_MAX;

		begin(*rails, 0);
		load(20);
		for (unsigned round = 0; round < 30; round++) {
			rig_run_for(3000);
			CHECK(is_freed(b) && carries(0) && carries(1));
			held = a->blocks + b->blocks + a->open_fds + b->open_fds;
			if (round < 10)
				most_at_first = UL_MAX(most_at_first, held);
			if (round >= 20)
				least_at_last = UL_MIN(least_at_last, held);
			load(DEPTH);
			CHECK_EQ(sim_rail_remove(b, round % 2), 0);
			load(DEPTH);
			CHECK_EQ(sim_rail_add(b, round % 2), 0);
			load(DEPTH);
		}
		drain();
		CHECK(least_at_last <= most_at_first);
		rig_end();
	}
}

static void
count_nids(const struct ulnet_node_info *info, void *count)
{
	*(uint32_t *)count += info->count;
}

/* The new interface's own push, which is slow, may arrive behind the one that takes it back. */
TEST(a_late_push_does_not_bring_back_a_removed_interface)
{
	EACH_LAYOUT(rails) {
		for (unsigned ms = 0; ms < 30; ms++) {
			uint32_t count = 0;

			begin(*rails, 2);
			load(2);
			drain();
			sim_rail_slow(b, 1, 4000, 0);
			CHECK_EQ(sim_rail_add(b, 1), 0);
			rig_run_for(ms);
			CHECK_EQ(sim_rail_remove(b, 1), 0);
			rig_run_for(3000);
			ulnet_node_list(a->engine, &b->nid, count_nids, &count);
			CHECK_EQ(count, 1);
			rig_end();
		}
	}
}
