/* SPDX-License-Identifier: BSD-3-Clause */
/* A flush succeeds only if all that it covers is durable, whatever happens to the target or file.
 */
#include "cluster.h"

#define BLOCK 4096

static uint8_t data[BLOCK], back[BLOCK];
static struct ulnet_volume *writer, *other;

static int
write_block(uint32_t flags)
{
	data[0]++;
	memset(data, data[0], BLOCK);
	return io_run(writer, IO(WRITE, .flags = flags, .addr = data, .length = BLOCK));
}

static int
flush(struct ulnet_volume *volume)
{
	return io_run(volume, IO(FLUSH, .flags = 0));
}

static bool
is_durable(void)
{
	return memcmp(cluster.durable, data, BLOCK) == 0;
}

static void
begin(void)
{
	cluster_start(1);
	other = volume_open_on(cluster.b, "plain");
	writer = volume_open("plain");
	data[0] = 0;
}

/* Begin with one write that is acknowledged but not yet durable. */
static void
begin_dirty(void)
{
	begin();
	CHECK_EQ(write_block(0), 0);
	UNTIL(cluster.images[0].record.dirty);
	CHECK_EQ(write_block(0), 0);
	CHECK(!is_durable());
}

static void
end(void)
{
	memset(cluster.sim.errors, 0, sizeof(cluster.sim.errors));
	volume_close(writer);
	volume_close(other);
	cluster_stop();
}

static void
check_that_loss_is_reported(void)
{
	for (unsigned restarts = 0; restarts < 2; restarts++) {
		CHECK_EQ(flush(other), -EIO);
		CHECK_EQ(flush(writer), -EIO);
		CHECK_EQ(flush(writer), -EIO);
		target_restart(SIM_TARGET_STOPPED);
	}
	volume_close(writer);
	writer = volume_open("plain");
	CHECK(write_block(0) == 0 && flush(writer) == 0 && is_durable());
}

TEST(a_restart_or_a_kill_that_loses_nothing_is_invisible)
{
	for (int how = SIM_TARGET_STOPPED; how <= SIM_TARGET_KILLED; how++) {
		begin_dirty();
		target_restart((enum sim_target_end)how);
		CHECK(flush(other) == 0 && flush(writer) == 0 && is_durable());
		end();
	}
}

TEST(so_is_a_reboot_after_a_stop)
{
	begin_dirty();
	target_restart(SIM_TARGET_STOPPED);
	target_restart(SIM_TARGET_POWER_FAILED);
	CHECK(flush(writer) == 0 && is_durable());
	end();
}

TEST(so_is_a_power_failure_once_all_is_flushed_and_quiet)
{
	begin_dirty();
	CHECK_EQ(flush(other), 0);
	rig_run_for(1100);
	CHECK_EQ(write_block(ULNET_VOLUME_FUA), 0);
	target_restart(SIM_TARGET_POWER_FAILED);
	CHECK(flush(other) == 0 && flush(writer) == 0 && is_durable());
	end();
}

TEST(a_crash_with_unflushed_writes_fails_every_clients_flushes)
{
	for (int how = SIM_TARGET_ALL_KILLED; how <= SIM_TARGET_POWER_FAILED; how++) {
		begin_dirty();
		CHECK(flush(writer) == 0 && write_block(0) == 0);
		rig_run_for(3000);
		target_restart((enum sim_target_end)how);
		check_that_loss_is_reported();
		end();
	}
}

TEST(a_failed_sync_is_not_forgotten_by_a_restart)
{
	for (int how = SIM_TARGET_STOPPED; how <= SIM_TARGET_POWER_FAILED; how++) {
		begin_dirty();
		cluster.sim.errors[DISK_SYNC] = -ENOSPC;
		CHECK_EQ(flush(other), -ENOSPC);
		cluster.sim.errors[DISK_SYNC] = 0;
		rig_run_for(3000);
		target_restart((enum sim_target_end)how);
		check_that_loss_is_reported();
		end();
	}
}

TEST(nor_is_one_that_only_the_keeper_sees)
{
	begin_dirty();
	cluster.sim.errors[DISK_SYNC] = -EIO;
	target_end(SIM_TARGET_KILLED);
	cluster.sim.errors[DISK_SYNC] = 0;
	target_start();
	check_that_loss_is_reported();
	end();
}

TEST(until_the_record_is_dirty_each_write_is_durable)
{
	begin();
	cluster.sim.held = KIND(DISK_RECORD);
	CHECK(write_block(0) == 0 && is_durable());
	CHECK(write_block(0) == 0 && is_durable());
	cluster.sim.held = 0;
	cluster.sim.errors[DISK_RECORD] = -EIO;
	for (unsigned i = 0; i < 3; i++)
		CHECK(write_block(0) == 0 && is_durable());
	cluster.sim.errors[DISK_RECORD] = 0;
	CHECK(write_block(0) == 0 && cluster.images[0].record.dirty);

	cluster.sim.held = KIND(DISK_RECORD);
	cluster.sim.started[DISK_RECORD] = 0;
	UNTIL(cluster.sim.started[DISK_RECORD] == 1);
	CHECK(write_block(0) == 0 && is_durable());
	end();
}

TEST(without_the_record_a_client_still_knows_its_own_writes)
{
	begin_dirty();
	target_end(SIM_TARGET_POWER_FAILED);
	cluster.images[0].record = (struct tg_record){0};
	target_start();
	CHECK_EQ(flush(writer), -EIO);
	end();
}

TEST(storage_that_is_gone_fails_the_flush_that_was_syncing_it)
{
	int status;

	begin_dirty();
	cluster.sim.held = KIND(DISK_SYNC);
	io_begin(writer, IO(FLUSH, .flags = 0), &status);
	rig_run_for(1);
	cluster.images[0].gone = true;
	cluster.sim.held = 0;
	UNTIL(status != PENDING);
	CHECK_EQ(status, -ENOMEDIUM);
	cluster.images[0].gone = false;
	CHECK_EQ(write_block(0), -ENOMEDIUM);
	CHECK_EQ(io_run(other, IO(READ, .addr = back, .length = BLOCK)), -ENOMEDIUM);
	target_restart(SIM_TARGET_STOPPED);
	check_that_loss_is_reported();
	end();
}

TEST(a_record_of_the_end_vouches_only_for_an_orderly_one)
{
	begin();
	cluster.sim.stores[PLAIN].run_flags = ULNET_RUN_RECORD_END;
	target_restart(SIM_TARGET_STOPPED);
	CHECK(write_block(0) == 0 && !is_durable());
	target_restart(SIM_TARGET_STOPPED);
	CHECK(flush(writer) == 0 && is_durable());
	target_restart(SIM_TARGET_POWER_FAILED);
	CHECK(flush(writer) == 0 && write_block(0) == 0);
	target_restart(SIM_TARGET_POWER_FAILED);
	CHECK(flush(writer) == -EIO && flush(other) == 0);
	CHECK_EQ(cluster.sim.started[DISK_RECORD], 0);
	end();
}

TEST(without_a_record_a_reconnection_alone_is_no_loss)
{
	begin();
	cluster.sim.stores[PLAIN].run_flags = 0;
	target_restart(SIM_TARGET_STOPPED);
	CHECK(write_block(0) == 0 && !is_durable());
	sim_cut(cluster.a->hca, cluster.server->hca);
	CHECK_EQ(io_run(other, IO(READ, .addr = back, .length = BLOCK)), 0);
	CHECK_EQ(write_block(0), 0);
	CHECK(flush(writer) == 0 && is_durable());
	CHECK_EQ(write_block(0), 0);
	target_restart(SIM_TARGET_POWER_FAILED);
	CHECK_EQ(flush(writer), -EIO);
	end();
}

TEST(a_flush_does_not_vouch_for_a_siblings_lost_write)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};
	struct ulnet_volume *sibling;
	int status;

	begin();
	cluster.sim.stores[PLAIN].run_flags = ULNET_RUN_RECORD_END;
	target_restart(SIM_TARGET_STOPPED);
	CHECK(write_block(0) == 0 && ulnet_volume_get_info(writer, &info) == 0);
	sibling = volume_begin(
		cluster.a, (struct ulnet_volume_opts){.name = "plain", .sibling = &info}, &status);
	UNTIL(status == 0);
	target_restart(SIM_TARGET_STOPPED);
	CHECK(flush(sibling) == 0 && is_durable());
	CHECK_EQ(write_block(0), 0);
	target_restart(SIM_TARGET_POWER_FAILED);
	CHECK(flush(sibling) == -EIO && !is_durable());
	volume_close(sibling);
	end();
}

TEST(state_in_another_format_is_refused_and_left_alone)
{
	struct store *store = &cluster.sim.stores[PLAIN];
	struct sim_image *image = &cluster.images[0];

	begin_dirty();
	sim_store_remove(store);
	UNTIL(sim_store_is_idle(store));
	for (unsigned i = 0; i < 2; i++) {
		uint32_t *version = i == 0 ? &image->record.version : image->handover;

		++*version;
		CHECK_EQ(sim_store_serve(store), -EPROTONOSUPPORT);
		CHECK_HAS(ulnet_last_error(),
			  i == 0 ? "record is not in format 1" : "table of resends");
		CHECK_EQ(--*version, TG_STATE_VERSION);
	}
	CHECK_EQ(sim_store_serve(store), 0);
	CHECK(flush(writer) == 0 && is_durable());
	end();
}
