/* SPDX-License-Identifier: BSD-3-Clause */
/* A volume across two rails. */
#include "../volume/cluster.h"
#include "rails.h"
#include "request/order.h"

#define ROUNDS 8
#define PIECES 16
#define PIECE (CAPACITY / PIECES)

static struct ulnet_volume *
open_on_rails(uint64_t seed, const char *rails)
{
	cluster_start_on(seed, rails);
	a = sim_node_add(world, &(struct sim_node_config){.rails = rails, .dial_only = seed & 1});
	return volume_open_on(a, "plain");
}

static void
copy(struct ulnet_volume *volume, uint8_t *data, uint32_t op, unsigned depth)
{
	int statuses[PIECES];

	for (uint64_t i = 0; i < PIECES + depth; i++) {
		if (i >= depth) {
			UNTIL(statuses[i - depth] != PENDING);
			CHECK_EQ(statuses[i - depth], 0);
		}
		if (i < PIECES)
			io_begin(volume,
				 (struct ulnet_volume_io){.op = op,
							  .addr = data + i * PIECE,
							  .offset = i * PIECE,
							  .length = PIECE},
				 &statuses[i]);
	}
}

/* Write the whole volume and read it back. Each rail must carry 40% in each direction. */
static void
copy_both_ways(struct ulnet_volume *volume, unsigned depth, uint64_t seed)
{
	uint8_t *data[] = {rig_memory(CAPACITY, seed), rig_memory(CAPACITY, 0)};

	for (unsigned reads = 0; reads < 2; reads++) {
		const struct sim_node *sender = reads ? cluster.server : a;
		uint64_t before[] = {sim_rail_bytes(sender, 0), sim_rail_bytes(sender, 1)};

		for (unsigned round = 0; round < ROUNDS; round++)
			copy(volume, data[reads], reads ? ULNET_VOLUME_READ : ULNET_VOLUME_WRITE,
			     depth);
		for (unsigned rail = 0; rail < 2; rail++)
			CHECK_BETWEEN(100 * (sim_rail_bytes(sender, rail) - before[rail]) / ROUNDS /
					      CAPACITY,
				      40, 62);
	}
	CHECK(memcmp(data[0], data[1], CAPACITY) == 0);
}

TEST(each_rail_carries_its_half_of_a_copy_at_any_depth)
{
	for (unsigned i = 0; i < 2 * 2 * LAYOUTS; i++) {
		struct ulnet_volume *volume = open_on_rails(i, layouts[i / 4]);

		rig_run_for(300);
		copy_both_ways(volume, i & 2 ? 8 : 1, 1 + i);
		volume_close(volume);
		cluster_stop();
	}
}

TEST(a_volume_is_back_on_both_rails_after_its_target_restarts)
{
	for (unsigned i = 0; i < 4 * LAYOUTS; i++) {
		struct ulnet_volume *volume = open_on_rails(i, layouts[i % LAYOUTS]);

		rig_run_for(300);
		target_stop();
		rig_run_for(i * 500);
		target_start();
		copy(volume, rig_memory(CAPACITY, 99), ULNET_VOLUME_WRITE, 8);
		rig_run_for(5000);
		CHECK_EQ(peer_of(cluster.server, net_nid(a->nets[1])).count, 2);
		copy_both_ways(volume, 1, 1 + i);
		volume_close(volume);
		cluster_stop();
	}
}

/* Start 16 reads, and let the simulation take @steps steps. */
static void
begin_reads(struct ulnet_volume *volume, int *statuses, unsigned steps)
{
	uint8_t *data = rig_memory(CAPACITY, 0);

	for (uint64_t i = 0; i < PIECES; i++)
		io_begin(volume,
			 (struct ulnet_volume_io){.op = ULNET_VOLUME_READ,
						  .addr = data + i * PIECE,
						  .offset = i * PIECE,
						  .length = PIECE},
			 &statuses[i]);
	while (steps-- > 0)
		rig_step(false);
}

static void
check_reads_end_within(const int *statuses, uint32_t ms)
{
	rig_run_for(ms);
	for (unsigned i = 0; i < PIECES; i++)
		CHECK_EQ(statuses[i], 0);
}

static struct ulnet_volume *
open_discovered(uint64_t seed, const char *rails)
{
	struct ulnet_volume *volume = open_on_rails(seed, rails);

	rig_run_for(300);
	copy(volume, rig_memory(CAPACITY, 1), ULNET_VOLUME_WRITE, 8);
	return volume;
}

TEST(io_resumes_soon_after_both_rails_were_cut)
{
	for (unsigned seed = 0; seed < 24; seed++) {
		struct ulnet_volume *volume =
			open_discovered(seed, seed & 2 ? "tcp tcp1" : "tcp tcp");
		int statuses[PIECES];

		begin_reads(volume, statuses, seed % 8 * 16 + 20);
		for (unsigned rail = 0; rail < 2; rail++)
			sim_rail_cut(cluster.server, rail,
				     seed / 8 > rail ? SIM_RAIL_LINK_DOWN : SIM_RAIL_SILENT);
		rig_run_for(4000);
		sim_rail_restore(cluster.server, seed / 4 % 2);
		check_reads_end_within(statuses, 5000);
		sim_rail_restore(cluster.server, !(seed / 4 % 2));
		volume_close(volume);
		cluster_stop();
	}
}

static void
turn_discovery_off(struct sim_node *node, struct ulnet_nid peer)
{
	(void)peer;
	set(node, "discovery", 0);
}

static void
delete_peer(struct sim_node *node, struct ulnet_nid peer)
{
	struct ulnet_node_opts opts = {.size = sizeof(opts), .primary = peer};

	CHECK_EQ(ulnet_node_remove(node->engine, &opts), 0);
}

static void
check_delays_no_io(void (*change)(struct sim_node *node, struct ulnet_nid peer))
{
	for (unsigned seed = 0; seed < 24; seed++) {
		struct ulnet_volume *volume = open_discovered(seed, layouts[seed % LAYOUTS]);
		int statuses[PIECES];

		sim_rail_slow(seed & 4 ? a : cluster.server, 1, 5000, 0);
		begin_reads(volume, statuses, seed / 8 * 40 + seed);
		if (seed & 2)
			change(a, cluster.server->nid);
		else
			change(cluster.server, net_nid(a->nets[0]));
		check_reads_end_within(statuses, 1000);
		volume_close(volume);
		cluster_stop();
	}
}

TEST(turning_discovery_off_under_load_delays_no_io)
{
	check_delays_no_io(turn_discovery_off);
}

TEST(deleting_a_peer_under_load_delays_no_io)
{
	check_delays_no_io(delete_peer);
}

/* Otherwise a write's data follows its request unasked, and might overtake it on another rail. */
TEST(requests_rely_on_order_only_while_there_is_one_path)
{
	for (unsigned i = 0; i < 4; i++) {
		begin(i & 1 ? "tcp tcp" : "tcp", i & 2 ? "tcp tcp" : "tcp");
		meet(a, b);
		CHECK_EQ(rq_keeps_order(a->cores[0], &b->nid), i == 0);
		rig_end();
	}
}
