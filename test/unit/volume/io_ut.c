/* SPDX-License-Identifier: BSD-3-Clause */
/* Each kind of I/O between the client and the target: its data, its order, and its errors. */
#include "cluster.h"

static uint8_t data[MIB], back[MIB];
static struct ulnet_volume *volume;

static void
begin(const char *name)
{
	cluster_start(1);
	volume = volume_open(name);
}

/* Make the volume's record dirty first: while it is clean, a write causes an extra sync. */
static void
begin_dirty(void)
{
	begin("plain");
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .offset = MIB, .length = 1)), 0);
	UNTIL(cluster.images[0].record.dirty);
	memset(cluster.sim.started, 0, sizeof(cluster.sim.started));
}

/* After any case the target must still serve, and the client must not have reconnected. */
static void
end(void)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};

	memset(cluster.sim.errors, 0, sizeof(cluster.sim.errors));
	fill(cluster.image, 512, 99);
	CHECK_EQ(io_run(volume, IO(READ, .addr = back, .length = 512)), 0);
	CHECK(memcmp(back, cluster.image, 512) == 0);
	CHECK(ulnet_volume_get_info(volume, &info) == 0 && info.reconnects == 0);
	volume_close(volume);
	cluster_stop();
}

static void
round_trip(uint64_t offset, uint32_t length)
{
	struct iovec halves[] = {{back + length / 2, length - length / 2}, {back, length / 2}};

	fill(data, length, offset + length);
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .offset = offset, .length = length)), 0);
	CHECK(memcmp(cluster.image + offset, data, length) == 0);
	CHECK_EQ(io_run(volume, IO(READ, .iov = halves, .iov_count = 2, .offset = offset,
				   .length = length)),
		 0);
	CHECK(memcmp(halves[0].iov_base, data, halves[0].iov_len) == 0);
	CHECK(memcmp(back, data + halves[0].iov_len, halves[1].iov_len) == 0);
}

TEST(data_is_stored_raw)
{
	static const uint32_t lengths[] = {0, 2, 3976, 3977, 4096, 65537, MIB};

	begin("plain");
	for (size_t i = 0; i < UL_COUNT(lengths); i++) {
		round_trip(i, lengths[i]);
		round_trip(CAPACITY - lengths[i], lengths[i]);
	}
	cluster.sim.stores[PLAIN].at_once = true;
	round_trip(7, 65536);
	end();

	begin("guarded");
	for (uint32_t length = 512; length <= MIB / 2; length *= 4)
		round_trip(CAPACITY - length, length);
	end();
}

TEST(the_crc_is_castagnolis)
{
	CHECK_EQ(le32toh(vol_crc("....123456789", 13)), 0xe3069283);
}

TEST(a_write_is_acknowledged_once_the_file_has_it)
{
	int status;

	begin_dirty();
	cluster.sim.held = KIND(DISK_WRITE);
	io_begin(volume, IO(WRITE, .addr = data, .length = 4096), &status);
	rig_run_for(1000);
	CHECK(cluster.sim.started[DISK_WRITE] == 1 && status == PENDING);
	cluster_finish(DISK_WRITE);
	UNTIL(status == 0);
	CHECK_EQ(cluster.sim.started[DISK_SYNC], 0);
	end();
}

TEST(a_flush_is_answered_after_a_sync_of_its_own)
{
	int first, later[3];

	begin_dirty();
	cluster.sim.held = KIND(DISK_SYNC);
	io_begin(volume, IO(FLUSH, .flags = 0), &first);
	UNTIL(cluster.sim.started[DISK_SYNC] == 1);
	memset(data, 7, 4096);
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .length = 4096)), 0);
	for (unsigned i = 0; i < 3; i++)
		io_begin(volume, IO(FLUSH, .flags = 0), &later[i]);
	rig_run_for(500);
	CHECK_EQ(first, PENDING);

	cluster_finish(DISK_SYNC);
	rig_run_for(500);
	CHECK(first == 0 && all_are(cluster.durable, 4096, 0));
	CHECK(later[0] == PENDING && later[1] == PENDING && later[2] == PENDING);
	cluster_finish(DISK_SYNC);
	UNTIL(later[0] == 0 && later[1] == 0 && later[2] == 0);
	CHECK(all_are(cluster.durable, 4096, 7));
	CHECK_EQ(cluster.sim.started[DISK_SYNC], 2);
	end();
}

TEST(fua_is_answered_after_the_sync_that_follows_the_change)
{
	const struct ulnet_volume_io changes[] = {IO(WRITE, .addr = data), IO(DISCARD, .flags = 0),
						  IO(WRITE_ZEROES, .flags = 0)};
	static const enum disk_kind kinds[] = {DISK_WRITE, DISK_DISCARD, DISK_ZERO};
	int status;

	begin("plain");
	memset(data, 0, 4096);
	cluster.sim.held = ~KIND(DISK_READ);
	for (unsigned i = 0; i < 3; i++) {
		struct ulnet_volume_io io = changes[i];

		memset(cluster.image, 1, 4096);
		memset(cluster.durable, 1, 4096);
		io.flags = ULNET_VOLUME_FUA;
		io.length = 4096;
		io_begin(volume, io, &status);
		rig_run_for(300);
		CHECK(cluster.sim.started[kinds[i]] == 1 && cluster.sim.started[DISK_SYNC] == i);
		cluster_finish(kinds[i]);
		rig_run_for(300);
		CHECK(cluster.sim.started[DISK_SYNC] == i + 1 && status == PENDING);
		cluster_finish(DISK_SYNC);
		UNTIL(status == 0);
		CHECK(all_are(cluster.durable, 4096, 0));
	}
	end();
}

TEST(after_a_failed_sync_nothing_is_called_durable)
{
	begin_dirty();
	cluster.sim.errors[DISK_SYNC] = -ENOSPC;
	CHECK_EQ(io_run(volume, IO(FLUSH, .flags = 0)), -ENOSPC);
	cluster.sim.errors[DISK_SYNC] = 0;
	CHECK_EQ(io_run(volume, IO(FLUSH, .flags = 0)), -ENOSPC);
	CHECK_EQ(io_run(volume, IO(WRITE, .flags = ULNET_VOLUME_FUA, .addr = data, .length = 1)),
		 -ENOSPC);
	round_trip(0, 4096);
	end();
}

TEST(zeroes_are_written_if_the_back_end_has_no_faster_way)
{
	begin("plain");
	for (unsigned lacking = 0; lacking <= 1; lacking++) {
		cluster.sim.errors[DISK_ZERO] = cluster.sim.errors[DISK_DISCARD] =
			lacking ? -ENOTSUP : 0;
		memset(cluster.image, 1, CAPACITY);
		CHECK_EQ(io_run(volume, IO(WRITE_ZEROES, .offset = 1, .length = CAPACITY - 2)), 0);
		CHECK(cluster.image[0] == 1 && cluster.image[CAPACITY - 1] == 1 &&
		      all_are(cluster.image + 1, CAPACITY - 2, 0));
		CHECK(cluster.sim.started[DISK_ZERO] == lacking + 1 &&
		      cluster.sim.started[DISK_WRITE] == 2 * lacking);
	}
	CHECK_EQ(io_run(volume, IO(DISCARD, .offset = CAPACITY - 1, .length = 1)), 0);
	CHECK_EQ(cluster.image[CAPACITY - 1], 1);
	end();
}

TEST(a_fast_zero_that_would_be_slow_changes_nothing)
{
	struct ulnet_volume_io io =
		IO(WRITE_ZEROES, .flags = ULNET_VOLUME_FAST_ZERO, .offset = 1, .length = 4096);

	begin("guarded");
	memset(cluster.image, 1, CAPACITY);
	CHECK_EQ(io_run(volume, io), -ENOTSUP);
	io.offset = 0;
	cluster.sim.errors[DISK_ZERO] = -ENOTSUP;
	CHECK(io_run(volume, io) == -ENOTSUP && all_are(cluster.image, CAPACITY, 1));
	cluster.sim.errors[DISK_ZERO] = 0;
	CHECK(io_run(volume, io) == 0 && all_are(cluster.image, 4096, 0));
	CHECK_EQ(world->warnings, 0);
	end();
}

TEST(extents_are_cut_to_the_bytes_asked_for)
{
	static struct ulnet_volume_extents found;
	const struct ulnet_volume_io io =
		IO(EXTENTS, .addr = &found, .offset = 100, .length = 2000);
	const struct ulnet_volume_extent expected[] = {
		{924, ULNET_VOLUME_HOLE | ULNET_VOLUME_ZERO},
		{512, 0},
		{564, ULNET_VOLUME_HOLE | ULNET_VOLUME_ZERO}};

	begin("guarded");
	cluster.image[1024] = 1;
	CHECK(io_run(volume, io) == 0 && found.count == 3);
	CHECK(memcmp(found.extents, expected, sizeof(expected)) == 0);
	cluster.sim.errors[DISK_EXTENTS] = -ENOTSUP;
	CHECK(io_run(volume, io) == 0 && found.count == 1);
	CHECK(found.extents[0].length == 2000 && found.extents[0].flags == 0);
	CHECK_EQ(io_run(volume, IO(EXTENTS, .addr = &found, .offset = 1, .length = CAPACITY)),
		 -EINVAL);
	end();
}

TEST(parts_of_blocks_leave_the_rest_alone)
{
	static const uint32_t offsets[] = {0, 1, 511, 512, 700},
			      lengths[] = {2, 511, 512, 513, 3000};
	static uint8_t expected[8192];

	begin("guarded");
	for (size_t i = 0; i < UL_COUNT(offsets) * UL_COUNT(lengths); i++) {
		uint32_t offset = offsets[i % UL_COUNT(offsets)],
			 length = lengths[i / UL_COUNT(offsets)];
		uint32_t first = (offset + 511) / 512 * 512, end = (offset + length) / 512 * 512;

		fill(expected, sizeof(expected), i);
		memcpy(cluster.image, expected, sizeof(expected));
		round_trip(offset, length);
		memcpy(expected + offset, data, length);
		CHECK_EQ(io_run(volume, IO(DISCARD, .offset = offset, .length = length)), 0);
		memset(expected + first, 0, end > first ? end - first : 0);
		CHECK(memcmp(cluster.image, expected, sizeof(expected)) == 0);
		CHECK_EQ(io_run(volume, IO(WRITE_ZEROES, .offset = offset, .length = length)), 0);
		memset(expected + offset, 0, length);
		CHECK(memcmp(cluster.image, expected, sizeof(expected)) == 0);
	}
	round_trip(CAPACITY - MIB / 2 + 1, MIB / 2 - 1);
	CHECK_EQ(io_run(volume,
			IO(READ, .iov = &(struct iovec){back, 4}, .iov_count = 1, .length = 5)),
		 -EINVAL);
	end();
}

TEST(wrong_ranges_touch_nothing)
{
	static const uint64_t offsets[] = {CAPACITY - 512, CAPACITY, INT64_MAX - 511,
					   UINT64_MAX - 511};

	begin("guarded");
	for (size_t i = 0; i < UL_COUNT(offsets); i++) {
		uint64_t at = offsets[i];

		CHECK_EQ(io_run(volume, IO(READ, .addr = back, .offset = at, .length = 1024)),
			 -EINVAL);
		CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .offset = at, .length = 1024)),
			 -ENOSPC);
		CHECK_EQ(io_run(volume, IO(DISCARD, .offset = at, .length = 1024)), -EINVAL);
		CHECK_EQ(io_run(volume, IO(WRITE_ZEROES, .offset = at, .length = 1024)), -ENOSPC);
	}
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .offset = 1, .length = MIB / 2)),
		 -EMSGSIZE);
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .length = MIB)), -EMSGSIZE);
	CHECK_EQ(io_run(volume, IO(WRITE, .length = 512)), -EINVAL);
	CHECK_EQ(io_run(volume, IO(READ, .flags = ULNET_VOLUME_FUA, .addr = back)), -EINVAL);
	CHECK_EQ(cluster.sim.disks[0].started + cluster.sim.disks[1].started, 0);
	end();
}

TEST(a_read_only_volume_refuses_changes)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};

	begin("ro");
	CHECK(ulnet_volume_get_info(volume, &info) == 0 && info.flags == ULNET_VOLUME_READ_ONLY);
	CHECK_EQ(info.capacity, CAPACITY);
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .length = 512)), -EROFS);
	CHECK_EQ(io_run(volume, IO(DISCARD, .length = 512)), -EROFS);
	CHECK_EQ(io_run(volume, IO(WRITE_ZEROES, .length = 512)), -EROFS);
	CHECK_EQ(io_run(volume, IO(FLUSH, .flags = 0)), 0);
	CHECK_EQ(cluster.sim.disks[0].started + cluster.sim.disks[1].started, 0);
	end();
}

TEST(an_unknown_volume_is_enoent)
{
	static const char *const names[] = {"plai", "plain2", "../plain"};
	int status;

	begin("plain");
	for (size_t i = 0; i < UL_COUNT(names); i++) {
		struct ulnet_volume *none = volume_begin(
			cluster.b, (struct ulnet_volume_opts){.name = names[i]}, &status);

		UNTIL(status != PENDING);
		CHECK_EQ(status, -ENOENT);
		CHECK_EQ(io_run(none, IO(FLUSH, .flags = 0)), -ENOTCONN);
		volume_close(none);
	}
	end();
}

TEST(the_files_errors_come_back)
{
	begin("plain");
	cluster.sim.errors[DISK_WRITE] = -ENOSPC;
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .length = 8192)), -ENOSPC);
	cluster.sim.errors[DISK_ZERO] = -EDQUOT;
	CHECK_EQ(io_run(volume, IO(WRITE_ZEROES, .length = 512)), -EDQUOT);
	cluster.sim.errors[DISK_WRITE] = -ESTALE; /* as from NFS, and no reason to reconnect */
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .length = 512)), -EIO);
	CHECK_EQ(world->warnings, 3);
	cluster.sim.errors[DISK_READ] = -EIO;
	for (unsigned i = 0; i < 20; i++)
		CHECK_EQ(io_run(volume, IO(READ, .addr = back, .length = 512)), -EIO);
	CHECK_EQ(world->warnings, 10);
	end();
}

/* The client would take the first for a call to resend, and the second for other storage. */
TEST(a_back_ends_errors_do_not_pass_for_the_protocols)
{
	begin("plain");
	cluster.sim.errors[DISK_WRITE] = -ECANCELED;
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .length = 512)), -EIO);
	CHECK_EQ(cluster.sim.started[DISK_WRITE], 1);
	cluster.sim.errors[DISK_READ] = -EMEDIUMTYPE;
	CHECK_EQ(io_run(volume, IO(READ, .addr = back, .length = 512)), -EIO);
	end();
}

TEST(malformed_requests_get_an_errno)
{
	union {
		struct vol_io io;
		struct vol_open open;
		uint8_t bytes[400];
	} message = {0};
	struct raw raw;

	begin("plain");
	raw_start(&raw, cluster.b);
	CHECK_EQ(raw_open(&raw, 1, 1), 0);
	message.io = raw_write(&raw);
	for (uint32_t length = 0; length < 64; length++)
		if (length != sizeof(message.io))
			CHECK_EQ(raw_run(&raw, &message, length, data), -EPROTO);
	CHECK_EQ(raw_run(&raw, &message, sizeof(message.io), NULL), -EPROTO);
#define WITH(field, value)                                                                         \
	(message.io = raw_write(&raw), message.io.field = (value),                                 \
	 raw_run(&raw, &message, sizeof(message.io), data))
	CHECK_EQ(WITH(head.version, 1), -EPROTONOSUPPORT);
	CHECK_HAS(world->last_log, "speaks version 1 of the volume protocol");
	CHECK_EQ(WITH(head.op, 8), -EPROTO);
	CHECK_EQ(WITH(head.op, ULNET_VOLUME_FLUSH), -EPROTO);
	CHECK_EQ(WITH(head.flags, htole16(ULNET_VOLUME_MAY_TRIM)), -EPROTO);
	CHECK_EQ(WITH(length, htole32(513)), -EPROTO);
	CHECK_EQ(WITH(length, htole32(MIB + 1)), -EMSGSIZE);
	CHECK_EQ(WITH(session, UINT32_MAX), -ESTALE);
	CHECK_EQ(WITH(token, raw.opened.token ^ htole64(1)), -ESTALE);
	message.open.head.op = VOL_OPEN;
	CHECK_EQ(raw_run(&raw, &message, VOL_OPEN_HEAD, NULL), -EPROTO);
	CHECK_EQ(raw_run(&raw, &message, sizeof(message), NULL), -EPROTO);
	CHECK_EQ(cluster.sim.disks[0].started + cluster.sim.disks[1].started, 0);
	CHECK_EQ(WITH(offset, 0), 0);
	raw_stop(&raw);
	end();
}

/* Which bit to flip in the next message of at least @length bytes, counted from its end. */
static struct {
	uint32_t length, bit;
	bool armed;
} flip;

static void
flip_a_bit(struct sim_tap *tap, void *arg)
{
	(void)arg;
	if (tap->type == SIM_TAP_SEND && flip.armed && tap->length >= flip.length) {
		tap->data[tap->length - 1 - flip.bit / 8] ^= (uint8_t)(1U << flip.bit % 8);
		flip.armed = false;
	}
}

static int
run_flipped(struct ulnet_volume_io io, uint32_t length, uint32_t bit)
{
	int status;

	rig_run_for(1);
	world->tap = flip_a_bit;
	flip.length = length;
	flip.bit = bit;
	flip.armed = true;
	status = io_run(volume, io);
	CHECK(!flip.armed);
	return status;
}

TEST(pi_catches_a_flipped_bit)
{
	begin("guarded");
	memset(data, 5, 1024);
	for (uint32_t bit = 0; bit < 1040 * 8; bit += bit < 64 ? 1 : 131) {
		CHECK_EQ(run_flipped(IO(WRITE, .addr = data, .length = 1024), 1040, bit), -EBADMSG);
		CHECK_EQ(run_flipped(IO(READ, .addr = back, .length = 1024), 1040, bit), -EBADMSG);
	}
	for (uint32_t bit = 0; bit < sizeof(struct vol_io) * 8; bit++)
		CHECK_EQ(run_flipped(IO(WRITE_ZEROES, .length = 512), sizeof(struct vol_io) + 24,
				     bit),
			 -EBADMSG);
	CHECK_EQ(cluster.sim.started[DISK_WRITE] + cluster.sim.started[DISK_ZERO], 0);
	end();

	begin("plain");
	CHECK_EQ(run_flipped(IO(WRITE, .addr = data, .length = 1024), 1024, 1), 0);
	CHECK_EQ(cluster.image[1023], 5 ^ 2);
	end();
}

TEST(jobs_wait_for_buffers)
{
	static int statuses[16];

	begin("plain");
	round_trip(0, 4096);
	cluster.server->fail_alloc.count = 1000000;
	cluster.sim.held = KIND(DISK_READ);
	for (unsigned i = 0; i < 16; i++)
		io_begin(volume, IO(READ, .addr = back, .length = MIB), &statuses[i]);
	rig_run_for(200);
	CHECK_EQ(cluster.sim.started[DISK_READ], 2);
	/* A write that needs a buffer of another size does not wait behind the reads. */
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .length = 4096)), 0);
	cluster.server->fail_alloc.count = 0;
	cluster.sim.held = 0;
	for (unsigned i = 0; i < 16; i++)
		UNTIL(statuses[i] == 0);
	end();
}
