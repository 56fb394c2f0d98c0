/* SPDX-License-Identifier: BSD-3-Clause */
/* Reconnecting and resending, and the writes that are left behind. */
#include <stdlib.h>

#include "cluster.h"

#define BLOCK 8192
#define BLOCKS 8

static uint8_t old[BLOCK], new[BLOCK];
static struct ulnet_volume *volume;

static void
begin(void)
{
	cluster_start(1);
	volume = volume_open("plain");
	memset(old, 1, BLOCK);
	memset(new, 2, BLOCK);
}

static void
end(void)
{
	volume_close(volume);
	cluster_stop();
}

static uint64_t
reconnects(void)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};

	CHECK_EQ(ulnet_volume_get_info(volume, &info), 0);
	return info.reconnects;
}

/*
 * Start a write and take its operation off the disk's list, so that it stays pending until the test
 * puts it back.
 */
static struct disk_op *
delay_write(int *status, ulnet_handle_t *handle, unsigned *core)
{
	struct disk_op *op;

	cluster.sim.held = KIND(DISK_WRITE);
	*handle = io_begin(volume, IO(WRITE, .addr = old, .length = BLOCK), status);
	UNTIL(cluster.sim.started[DISK_WRITE] != 0);
	*core = cluster.sim.disks[1].ops != NULL;
	op = cluster.sim.disks[*core].ops;
	cluster.sim.disks[*core].ops = NULL;
	cluster.sim.held = 0;
	return op;
}

static void
land(struct disk_op *op)
{
	memcpy(cluster.image + op->io->offset, op->io->buf, op->io->length);
	ulnet_backend_complete(op->io, 0);
}

TEST(a_write_delayed_in_the_disk_lands_before_newer_ones)
{
	for (unsigned way = 0; way < 3; way++) {
		int first, second;
		ulnet_handle_t handle;
		struct disk_op *op;
		unsigned core;

		begin();
		op = delay_write(&first, &handle, &core);
		if (way == 0)
			sim_cut(cluster.a->hca, cluster.server->hca);
		else if (way == 1)
			CHECK_EQ(ulnet_volume_cancel(volume, handle), 0);
		UNTIL(first != PENDING);
		CHECK_EQ(first, way == 1 ? -ECANCELED : -ETIMEDOUT);
		CHECK_EQ(ulnet_volume_cancel(volume, handle), -ENOENT);
		io_begin(volume, IO(WRITE, .addr = new, .length = BLOCK), &second);
		rig_run_for(1000);
		land(op);
		UNTIL(second == 0);
		CHECK(all_are(cluster.image, BLOCK, 2));
		end();
	}
}

TEST(a_successor_on_another_core_waits_for_it_too)
{
	static uint8_t seen[BLOCK];
	struct ulnet_volume *next;
	int first, read, written;
	ulnet_handle_t handle;
	struct disk_op *op;
	unsigned core;

	begin();
	op = delay_write(&first, &handle, &core);
	next = volume_open_on(cluster.b, "plain");
	volume_close(volume);
	CHECK_EQ(first, -ECANCELED);
	volume = next;
	CHECK_EQ(io_run(next, IO(WRITE, .addr = new, .offset = BLOCK, .length = BLOCK)), 0);
	io_begin(next, IO(READ, .addr = seen, .length = 1), &read);
	io_begin(next, IO(WRITE, .addr = new, .offset = 1, .length = BLOCK - 1), &written);
	rig_run_for(1000);
	CHECK(read == PENDING && written == PENDING);
	land(op);
	UNTIL(read == 0 && written == 0);
	CHECK(cluster.sim.disks[!core].started != 0 && seen[0] == 1 &&
	      all_are(cluster.image + 1, BLOCK, 2));
	end();
}

TEST(a_change_delayed_on_the_net_is_refused)
{
	struct vol_io stale, fresh;
	struct raw raw;

	begin();
	raw_start(&raw, cluster.a);
	CHECK_EQ(raw_open(&raw, 7, 1), 0);
	stale = raw_write(&raw);
	for (unsigned restarts = 0; restarts <= 1; restarts++) {
		CHECK_EQ(raw_open(&raw, 7, 3), 0);
		fresh = raw_write(&raw);
		CHECK_EQ(raw_run(&raw, &fresh, sizeof(fresh), new), 0);
		CHECK_EQ(raw_open(&raw, 7, 2), -ESTALE);
		stale.head.op = ULNET_VOLUME_WRITE;
		CHECK_EQ(raw_run(&raw, &stale, sizeof(stale), old), -ESTALE);
		stale.head.op = ULNET_VOLUME_WRITE_ZEROES;
		CHECK_EQ(raw_run(&raw, &stale, sizeof(stale), NULL), -ESTALE);
		CHECK(all_are(cluster.image, 512, 2));
		CHECK_EQ(raw_run(&raw, &fresh, sizeof(fresh), new), 0);
		target_stop();
		target_start();
		rig_run_for(1000);
		stale = fresh;
	}
	raw_stop(&raw);
	end();
}

/* One client, whose old path stalls after the request has been accepted. */
TEST(a_write_whose_data_is_delayed_is_refused)
{
	struct raw slow, quick;
	struct vol_io write;

	begin();
	raw_start(&slow, cluster.a);
	raw_start(&quick, cluster.b);
	CHECK_EQ(raw_open(&slow, 7, 1), 0);
	write = raw_write(&slow);
	raw_begin(&slow, &write, sizeof(write), old);
	sim_exec_step(&cluster.a->execs[0]);
	sim_node_freeze(cluster.a, true);
	UNTIL(cluster.buffers == 1);
	CHECK_EQ(raw_open(&quick, 7, 2), 0);
	write = raw_write(&quick);
	CHECK_EQ(raw_run(&quick, &write, sizeof(write), new), 0);
	sim_node_freeze(cluster.a, false);
	UNTIL(slow.status != PENDING);
	CHECK(slow.status == -ESTALE && all_are(cluster.image, 512, 2));
	raw_stop(&slow);
	raw_stop(&quick);
	end();
}

/* As after a close and an open, or a restart of the client's process. */
TEST(a_change_of_a_client_that_has_gone_is_refused)
{
	struct vol_io zeroes;
	struct raw gone;

	begin();
	raw_start(&gone, cluster.b);
	CHECK_EQ(raw_open(&gone, 7, 1), 0);
	zeroes = raw_write(&gone);
	zeroes.head.op = ULNET_VOLUME_WRITE_ZEROES;
	volume_close(volume);
	volume = volume_open("plain");
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = new, .length = BLOCK)), 0);
	CHECK_EQ(raw_run(&gone, &zeroes, sizeof(zeroes), NULL), -ESTALE);
	CHECK(all_are(cluster.image, BLOCK, 2));
	raw_stop(&gone);
	end();
}

/* However much the successor has done since, and even if it has only read. */
TEST(nor_does_it_alter_what_its_successor_has_seen)
{
	struct vol_io write;
	struct raw gone;

	for (unsigned more = 0; more <= 300; more += 300) {
		begin();
		raw_start(&gone, cluster.b);
		CHECK_EQ(raw_open(&gone, 7, 1), 0);
		write = raw_write(&gone);
		volume_close(volume);
		volume = volume_open("plain");
		for (unsigned i = 0; i <= more; i++)
			CHECK_EQ(io_run(volume,
					IO(READ, .addr = new, .offset = i * 512, .length = 512)),
				 0);
		CHECK_EQ(raw_run(&gone, &write, sizeof(write), old), -ESTALE);
		CHECK(all_are(cluster.image, BLOCK, 0));
		raw_stop(&gone);
		end();
	}
}

TEST(a_newcomer_costs_a_writer_a_reconnect_only_where_they_meet)
{
	struct ulnet_volume *other;

	begin();
	for (unsigned i = 0; i < 20; i++) {
		other = volume_open("plain");
		CHECK_EQ(io_run(other, IO(WRITE, .addr = old, .offset = BLOCK, .length = BLOCK)),
			 0);
		volume_close(other);
		CHECK_EQ(io_run(volume, IO(WRITE, .addr = new, .length = BLOCK)), 0);
	}
	CHECK_EQ(reconnects(), 0);
	other = volume_open("plain");
	for (unsigned i = 0; i < 600; i++)
		CHECK_EQ(io_run(i % 2 ? other : volume, IO(WRITE, .addr = new, .length = 512)), 0);
	CHECK_EQ(reconnects(), 1);
	volume_close(other);
	end();
}

/* The target's pull of a small write that was given up is never answered. */
TEST(cancelling_one_write_strands_no_others)
{
	int statuses[32];
	ulnet_handle_t handle = 0;

	begin();
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = old, .length = 512)), 0);
	for (unsigned i = 0; i < UL_COUNT(statuses); i++)
		handle = io_begin(volume, IO(WRITE, .addr = new, .length = 512), &statuses[i]);
	CHECK_EQ(ulnet_volume_cancel(volume, handle), 0);
	rig_run_for(500);
	for (unsigned i = 0; i < UL_COUNT(statuses); i++)
		CHECK_EQ(statuses[i], i == UL_COUNT(statuses) - 1 ? -ECANCELED : 0);
	CHECK(cluster.buffers <= 1);
	rig_run_for(2000);
	end();
}

static void
drop_one(struct sim_tap *tap, void *arg)
{
	(void)arg;
	/* Damage the client's id in the request's header, so that the reply matches no buffer. */
	if (tap->type == SIM_TAP_SEND && tap->from == cluster.a->hca &&
	    tap->length >= sizeof(struct vol_io) + 24) {
		tap->data[tap->length - sizeof(struct vol_io) - 16] ^= 1;
		world->tap = NULL;
	}
}

TEST(an_unanswered_io_is_sent_again)
{
	uint64_t began;

	begin();
	began = world->now;
	world->tap = drop_one;
	CHECK_EQ(io_run(volume, IO(WRITE_ZEROES, .length = BLOCK)), 0);
	CHECK(cluster.sim.started[DISK_ZERO] == 1 && reconnects() == 1);
	CHECK(world->now - began >= 2000 * UL_MS && world->now - began < 2100 * UL_MS);
	end();
}

TEST(io_outlasts_an_absent_target_until_its_timeout)
{
	uint64_t began;
	int status;

	begin();
	target_stop();
	began = world->now;
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = old, .length = BLOCK)), -ETIMEDOUT);
	CHECK(world->now - began >= 5000 * UL_MS && world->now - began < 5100 * UL_MS);
	io_begin(volume, IO(WRITE, .addr = new, .length = BLOCK), &status);
	rig_run_for(3000);
	target_start();
	rig_run_for(300);
	CHECK(status == 0 && all_are(cluster.image, BLOCK, 2) && reconnects() == 1);
	end();
}

static int
read_after_restart(void)
{
	target_stop();
	target_start();
	return io_run(volume, IO(READ, .addr = old, .length = 512));
}

TEST(a_volume_that_has_changed_is_not_used)
{
	struct store *store = &cluster.sim.stores[PLAIN];

	begin();
	store->size /= 2;
	CHECK_EQ(read_after_restart(), -EMEDIUMTYPE);
	store->size *= 2;
	store->name = "other";
	CHECK_EQ(read_after_restart(), -ENODEV);
	store->name = "plain";
	CHECK_EQ(read_after_restart(), 0);
	volume_close(volume);
	volume = volume_open("guarded");
	cluster.sim.stores[GUARDED].pi = false;
	CHECK_EQ(read_after_restart(), -EMEDIUMTYPE);
	end();
}

TEST(other_storage_behind_the_name_is_not_used)
{
	struct store *store = &cluster.sim.stores[PLAIN];
	struct sim_image other;
	char id[sizeof(store->id)];

	begin();
	sim_image_init(&other, CAPACITY, 99);
	memcpy(id, store->id, sizeof(id));
	target_stop();
	sim_store_set_image(store, &other);
	target_start();
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = new, .length = BLOCK)), -EMEDIUMTYPE);
	CHECK_EQ(io_run(volume, IO(READ, .addr = old, .length = BLOCK)), -EMEDIUMTYPE);
	CHECK(all_are(other.cached, BLOCK, 0));
	/* The store gets its old identity back, as when an administrator has moved the volume. */
	memcpy(store->id, id, sizeof(id));
	target_restart(SIM_TARGET_STOPPED);
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = new, .length = BLOCK)), 0);
	CHECK_EQ(io_run(volume, IO(FLUSH, .flags = 0)), 0);
	CHECK(all_are(other.durable, BLOCK, 2));
	end();
	sim_image_free(&other);
}

TEST(closing_or_stopping_the_core_ends_every_io)
{
	static int statuses[129];

	begin();
	for (unsigned round = 0; round < 8; round++) {
		cluster.sim.held = ~0U;
		if (round == 6)
			target_stop();
		for (unsigned i = 0; i <= 128; i++)
			io_begin(volume, IO(READ, .addr = old, .length = BLOCK), &statuses[i]);
		CHECK_EQ(statuses[128], -EAGAIN);
		rig_run_for(round * 7);
		if (round == 7)
			sim_core_stop(cluster.a, 0);
		else
			volume_close(volume);
		for (unsigned i = 0; i < 128; i++)
			CHECK_EQ(statuses[i], round == 7 ? -ESHUTDOWN : -ECANCELED);
		if (round == 6)
			target_start();
		cluster.sim.held = 0;
		rig_run_for(300);
		if (round != 7)
			volume = volume_open("plain");
	}
	CHECK_EQ(io_run(volume, IO(FLUSH, .flags = 0)), -ESHUTDOWN);
	end();
}

/*
 * Each block has one writer, so its content is known between one write's end and the next's start.
 */
struct writer {
	int status;
	ulnet_handle_t handle;
	bool reading, known;
	uint8_t value, buf[BLOCK];
};

static unsigned
turn(struct writer *writer, unsigned block)
{
	const uint8_t *stored = cluster.image + block * BLOCK;
	unsigned choice = sim_below(world, 8);
	bool ok = writer->status == 0;
	struct ulnet_volume_io io = {.offset = block * BLOCK, .length = BLOCK};

	CHECK(ok || writer->status == -ECANCELED || writer->status == -ETIMEDOUT);
	writer->known = writer->reading ? writer->known : ok;
	CHECK(!writer->known || all_are(stored, BLOCK, writer->value));
	CHECK(!writer->known || !writer->reading || !ok ||
	      all_are(writer->buf, BLOCK, writer->value));
	writer->reading = choice < 4;
	if (!writer->reading)
		writer->value = choice == 4 ? 0 : (uint8_t)(1 + sim_below(world, 255));
	memset(writer->buf, writer->reading ? ~writer->value : writer->value, BLOCK);
	io.op = writer->reading ? ULNET_VOLUME_READ
		: choice == 4   ? ULNET_VOLUME_WRITE_ZEROES
				: ULNET_VOLUME_WRITE;
	io.addr = writer->buf;
	writer->handle = io_begin(volume, io, &writer->status);
	return ok;
}

static void
misbehave(const struct writer *writers)
{
	unsigned choice = sim_below(world, 3000);

	if (choice < 8) {
		sim_cut(cluster.a->hca, cluster.server->hca);
	} else if (choice < 24) {
		ulnet_volume_cancel(volume, writers[choice % BLOCKS].handle);
	} else if (choice < 60) {
		cluster.sim.delay_percent = choice % 2 * 98;
	} else if (choice < 64) {
		cluster.server->execs[choice % CORES].stalled_until = world->now + 30 * UL_MS;
	} else if (choice == 64) {
		cluster.sim.delay_percent = 0;
		target_stop();
		target_start();
	}
}

/* $VOLUME_SEEDS sets the number of seeds. */
TEST(acknowledged_writes_stay_under_random_faults)
{
	static struct writer writers[BLOCKS];
	uint64_t seeds = test_from_env("VOLUME_SEEDS", 10), sessions = 0;

	for (uint64_t seed = 1; seed <= seeds; seed++) {
		unsigned done = 0;

		cluster_start(seed);
		volume = volume_open(seed % 2 ? "plain" : "guarded");
		memset(writers, 0, sizeof(writers));
		for (unsigned step = 0; done < 600; step++) {
			CHECK(step < 1000000);
			for (unsigned i = 0; i < BLOCKS; i++)
				if (writers[i].status != PENDING)
					done += turn(&writers[i], i);
			misbehave(writers);
			rig_step(true);
		}
		sessions += reconnects();
		cluster.sim.delay_percent = 0;
		volume_close(volume);
		rig_run_for(2000);
		cluster_stop();
	}
	CHECK(sessions >= 5 * seeds);
}
