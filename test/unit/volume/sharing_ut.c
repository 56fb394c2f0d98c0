/* SPDX-License-Identifier: BSD-3-Clause */
/* Two clients of one volume: parts of the same block, and resends that meet the other's writes. */
#include <stdlib.h>

#include "cluster.h"
#include "target/resends.h"

#define BLOCK 512
#define LENGTH (4 * BLOCK)

static uint8_t ones[LENGTH], twos[LENGTH];
static struct ulnet_volume *a, *b;

/* Both clients write once, so that neither has a reconnect still to come. */
static void
begin(uint64_t seed)
{
	cluster_start(seed);
	a = volume_open_on(cluster.a, "guarded");
	b = volume_open_on(cluster.b, "guarded");
	CHECK_EQ(io_run(a, IO(WRITE_ZEROES, .length = BLOCK)), 0);
	CHECK_EQ(io_run(b, IO(WRITE_ZEROES, .length = BLOCK)), 0);
	CHECK(cluster.sim.disks[0].started != 0 && cluster.sim.disks[1].started != 0);
	memset(ones, 1, LENGTH);
	memset(twos, 2, LENGTH);
}

static void
end(void)
{
	cluster.sim.delay_percent = 0;
	volume_close(a);
	volume_close(b);
	rig_run_for(2000);
	cluster_stop();
}

TEST(a_write_of_whole_blocks_waits_for_a_merge)
{
	int part, whole, apart;

	for (unsigned same_client = 0; same_client <= 1; same_client++) {
		begin(1);
		cluster.sim.held = KIND(DISK_WRITE);
		io_begin(a, IO(WRITE, .addr = ones, .offset = 5, .length = 1), &part);
		UNTIL(cluster.sim.started[DISK_WRITE] == 1);
		io_begin(same_client ? a : b, IO(WRITE_ZEROES, .length = BLOCK), &whole);
		io_begin(b, IO(WRITE_ZEROES, .offset = BLOCK, .length = BLOCK), &apart);
		rig_run_for(100);
		CHECK(part == PENDING && whole == PENDING && apart == 0);
		cluster.sim.held = 0;
		UNTIL(part == 0 && whole == 0);
		CHECK(all_are(cluster.image, BLOCK, 0));
		end();
	}
}

#define STREAMS 8

/* Each stream writes a byte range of its own. Most ranges share a block with their neighbours. */
TEST(neighbours_in_one_block_keep_their_bytes)
{
	static const uint32_t edges[STREAMS + 1] = {0, 1, 100, 511, 513, 1024, 1536, 1537, LENGTH};
	static uint8_t bufs[STREAMS][LENGTH];
	int statuses[STREAMS];

	for (uint64_t seed = 1; seed <= test_from_env("VOLUME_SEEDS", 3); seed++) {
		begin(seed);
		memset(bufs, 0, sizeof(bufs));
		memset(statuses, 0, sizeof(statuses));
		cluster.sim.delay_percent = 70;
		for (unsigned done = 0; done < 500; rig_step(true)) {
			unsigned i = sim_below(world, STREAMS), value = sim_below(world, 4);
			struct ulnet_volume_io io = IO(WRITE, .addr = bufs[i], .offset = edges[i],
						       .length = edges[i + 1] - edges[i]);

			if (statuses[i] == PENDING)
				continue;
			CHECK(statuses[i] == 0 &&
			      all_are(cluster.image + io.offset, io.length, bufs[i][0]));
			memset(bufs[i], (int)value, io.length);
			io.op = value != 0 ? ULNET_VOLUME_WRITE : ULNET_VOLUME_WRITE_ZEROES;
			io_begin(i % 2 ? a : b, io, &statuses[i]);
			if (++done % 50 == 0)
				sim_cut(cluster.a->hca, cluster.server->hca);
		}
		end();
	}
}

enum fate {
	NEVER_ARRIVED,
	LANDED,
	/* The write landed, but the target was killed before it saw the completion. */
	LANDED_UNSEEN,
};

/* Client a writes ones, gets no answer, and stays frozen until resume(). */
static void
lose_answer(enum fate fate, int *status)
{
	cluster.sim.held = KIND(DISK_WRITE);
	sim_black_hole(cluster.a->hca, cluster.server->hca, fate == NEVER_ARRIVED);
	io_begin(a, IO(WRITE, .addr = ones, .length = LENGTH), status);
	rig_run_for(1);
	UNTIL(fate == NEVER_ARRIVED || cluster.sim.started[DISK_WRITE] == 1);
	sim_node_freeze(cluster.a, true);
	sim_cut(cluster.a->hca, cluster.server->hca);
	sim_black_hole(cluster.a->hca, cluster.server->hca, true);
	if (fate == LANDED_UNSEEN) {
		memset(cluster.image, 1, LENGTH);
		cluster.sim.errors[DISK_WRITE] = -EINTR;
	}
	cluster.sim.held = 0;
	rig_run_for(100);
	cluster.sim.errors[DISK_WRITE] = 0;
	CHECK(all_are(cluster.image, LENGTH, fate != NEVER_ARRIVED));
}

static int
resume(const int *status)
{
	sim_black_hole(cluster.a->hca, cluster.server->hca, false);
	sim_node_freeze(cluster.a, false);
	UNTIL(*status != PENDING);
	return *status;
}

static void
write_twos(void)
{
	CHECK_EQ(io_run(b, IO(WRITE, .addr = twos, .offset = 700, .length = 1000)), 0);
	CHECK_EQ(io_run(b, IO(WRITE, .addr = twos, .offset = 600, .length = 100)), 0);
}

static bool
has_twos_on_ones(void)
{
	return all_are(cluster.image, 600, 1) && all_are(cluster.image + 600, 1100, 2) &&
	       all_are(cluster.image + 1700, LENGTH - 1700, 1);
}

TEST(a_resend_leaves_a_later_write_alone)
{
	int status;

	for (int fate = NEVER_ARRIVED; fate <= LANDED_UNSEEN; fate++) {
		for (unsigned restarts = 0; restarts <= 1; restarts++) {
			begin(1);
			lose_answer((enum fate)fate, &status);
			if (restarts)
				target_restart(SIM_TARGET_KILLED);
			write_twos();
			CHECK(resume(&status) == 0 && has_twos_on_ones());
			end();
		}
	}
}

TEST(even_if_the_target_has_restarted_since_that_write)
{
	int status;

	for (int fate = LANDED; fate <= LANDED_UNSEEN; fate++) {
		begin(1);
		lose_answer((enum fate)fate, &status);
		write_twos();
		target_restart(SIM_TARGET_KILLED);
		target_restart(SIM_TARGET_STOPPED);
		CHECK_EQ(resume(&status), fate == LANDED ? 0 : -EIO);
		CHECK(has_twos_on_ones());
		end();
	}
}

TEST(or_its_host_has_crashed)
{
	int status;

	for (unsigned clean = 0; clean <= 1; clean++) {
		begin(1);
		lose_answer(LANDED, &status);
		write_twos();
		CHECK_EQ(io_run(b, IO(FLUSH, .flags = 0)), 0);
		UNTIL(!clean || !cluster.images[1].record.dirty);
		target_restart(SIM_TARGET_POWER_FAILED);
		CHECK(resume(&status) == (clean ? 0 : -EIO) && has_twos_on_ones());
		end();
	}
}

/* The record is still clean when the write lands, so no loss is counted. */
TEST(or_the_run_that_began_it_has_left_no_table)
{
	int status;

	begin(1);
	CHECK_EQ(io_run(b, IO(FLUSH, .flags = 0)), 0);
	UNTIL(!cluster.images[1].record.dirty);
	lose_answer(LANDED_UNSEEN, &status);
	CHECK(!cluster.images[1].record.dirty);
	target_restart(SIM_TARGET_ALL_KILLED);
	write_twos();
	target_restart(SIM_TARGET_STOPPED);
	CHECK(resume(&status) == -EIO && has_twos_on_ones());
	end();
}

TEST(or_its_table_could_not_be_saved)
{
	int status;

	begin(1);
	lose_answer(LANDED, &status);
	write_twos();
	cluster.sim.errors[DISK_TABLE] = -ENOSPC;
	CHECK_EQ(io_run(b, IO(FLUSH, .flags = 0)), 0);
	rig_run_for(1100);
	CHECK(cluster.images[1].record.dirty);
	target_restart(SIM_TARGET_STOPPED);
	CHECK(resume(&status) == -EIO && has_twos_on_ones());
	end();
}

TEST(a_resend_does_land_on_an_earlier_write)
{
	int status;

	begin(1);
	write_twos();
	memset(cluster.image, 0, LENGTH);
	lose_answer(NEVER_ARRIVED, &status);
	CHECK(resume(&status) == 0 && all_are(cluster.image, LENGTH, 1));
	end();
}

TEST(a_change_in_doubt_is_refused_once_the_log_has_moved_on)
{
	struct tg_resends *resends = calloc(1, sizeof(*resends));
	struct tg_attempt first = {.client = 1, .serial = 1, .end = BLOCK}, other = {.client = 2};
	uint64_t start = 0, end = BLOCK;

	CHECK_EQ(tg_attempt_begin(resends, &first), 0);
	for (unsigned i = 0; i < TG_LOG_SIZE; i++)
		tg_attempt_wrote(resends, &other, BLOCK, LENGTH);
	first.resent = true;
	CHECK_EQ(tg_attempt_begin(resends, &first), 0);
	CHECK(tg_attempt_narrow(resends, &first, &start, &end) == 0 && start == 0 && end == BLOCK);
	tg_attempt_wrote(resends, &other, BLOCK, LENGTH);
	CHECK_EQ(tg_attempt_narrow(resends, &first, &start, &end), -EIO);
	free(resends);
}
