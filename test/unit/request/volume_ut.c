/* SPDX-License-Identifier: BSD-3-Clause */
/* The volume client against a scripted target, which can also say what no real one does. */
#include <stdio.h>
#include <ulnet/volume.h>

#include "held_service.h"
#include "volume/volume_wire.h"

#define PENDING 1
#define BLOCK 512

static struct {
	struct vol_opened opened;
	int open_status, io_status;
	unsigned ops[256]; /* arrivals of each operation */
	unsigned volumes;  /* in its list */
	bool repeats_names;
	struct vol_extents extents;
	uint32_t extent_count;
	uint8_t image[MIB];
} target;

static struct {
	int opened;
	unsigned changes;
	int change;
} heard;

static void
answer(struct ulnet_request *request, struct vol_head *head, size_t length)
{
	head->version = VOL_VERSION;
	head->crc = vol_crc(head, (uint32_t)length);
	CHECK_EQ(ulnet_request_reply(request, REPLY(.message = head, .length = (uint32_t)length)),
		 0);
}

static void
answer_status(struct ulnet_request *request, int status, void *arg)
{
	(void)arg;
	CHECK_EQ(ulnet_request_reply(request, REPLY(.status = status)), 0);
}

static void
list_volumes(struct ulnet_request *request)
{
	const struct vol_list *asked = request->message;
	struct vol_listed listed = {0};
	unsigned count = 0;

	for (unsigned i = 0; i < target.volumes && listed.head.flags == 0; i++) {
		struct ulnet_volume_entry entry = {.capacity = htole64(i)};

		snprintf(entry.name, sizeof(entry.name), "v%03u", i);
		if (strcmp(entry.name, asked->after) <= 0 && !target.repeats_names)
			continue;
		if (count == VOL_LIST_ENTRIES)
			listed.head.flags = htole16(VOL_LIST_MORE);
		else
			listed.entries[count++] = entry;
	}
	answer(request, &listed.head, sizeof(listed.head) + count * sizeof(listed.entries[0]));
}

static void
serve(struct ulnet_request *request, void *arg)
{
	const struct vol_io *io = request->message;
	unsigned op = io->head.op;
	int status = op == VOL_OPEN ? target.open_status : target.io_status;
	struct ulnet_buf data = flat(target.image + le64toh(io->offset) % MIB / BLOCK * BLOCK,
				     request->bulk_length);

	target.ops[op]++;
	if (status == 0 && op == VOL_LIST)
		list_volumes(request);
	else if (status == 0 && (op == VOL_OPEN || op == ULNET_VOLUME_REFRESH))
		answer(request, &target.opened.head, sizeof(target.opened));
	else if (status == 0 && op == ULNET_VOLUME_EXTENTS)
		answer(request, &target.extents.head,
		       sizeof(io->head) + target.extent_count * sizeof(target.extents.extents[0]));
	else if (status == 0 && op == ULNET_VOLUME_READ)
		CHECK_EQ(ulnet_request_reply(request, REPLY(.data = data)), 0);
	else if (status == 0 && op == ULNET_VOLUME_WRITE)
		CHECK_EQ(ulnet_request_pull(request, 0, &data, answer_status, arg), 0);
	else
		answer_status(request, status, arg);
}

static void
start_target(void)
{
	struct ulnet_service_opts opts = {.size = sizeof(opts), .portal = VOL_PORTAL, .fn = serve};

	pair_start(0, NULL);
	service_stop();
	CHECK_EQ(ulnet_service_create(pair.b->cores[0], &opts, &pair.service), 0);
	memset(&target, 0, sizeof(target));
	target.opened = (struct vol_opened){
		.capacity = htole64(MIB),
		.block_size = htole32(BLOCK),
		.max_transfer = htole32(MIB / 2),
		.max_range = htole32(MIB),
		.history = htole64(5),
		.id = "first",
	};
}

static void
note_status(int status, void *arg)
{
	CHECK_EQ(*(int *)arg, PENDING);
	*(int *)arg = status;
}

static void
note_change(int status, void *arg)
{
	(void)arg;
	heard.changes++;
	heard.change = status;
}

static struct ulnet_volume *
begin_open(ulnet_volume_fn *changed_fn, const struct ulnet_volume_info *sibling)
{
	struct ulnet_volume_opts opts = {
		.size = sizeof(opts),
		.target = pair.b->nid,
		.name = "disk",
		.fn = note_status,
		.arg = &heard.opened,
		.changed_fn = changed_fn,
		.sibling = sibling,
	};
	struct ulnet_volume *volume;

	heard.opened = PENDING;
	heard.changes = 0;
	CHECK_EQ(ulnet_volume_open(pair.a->cores[0], &opts, &volume), 0);
	return volume;
}

static void
close_volume(struct ulnet_volume *volume)
{
	AWAIT(ulnet_volume_close(volume) == 0, 200);
}

static struct ulnet_volume_info
info_of(const struct ulnet_volume *volume)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};

	CHECK_EQ(ulnet_volume_get_info(volume, &info), 0);
	return info;
}

#define IO(kind, ...) ((struct ulnet_volume_io){.op = ULNET_VOLUME_##kind, __VA_ARGS__})

static int
submit(struct ulnet_volume *volume, struct ulnet_volume_io io, int *status)
{
	io.size = sizeof(io);
	io.fn = note_status;
	io.arg = status;
	*status = PENDING;
	return ulnet_volume_submit(volume, &io, NULL);
}

static int
run(struct ulnet_volume *volume, struct ulnet_volume_io io)
{
	static int status;

	CHECK_EQ(submit(volume, io, &status), 0);
	UNTIL(status != PENDING);
	return status;
}

static uint8_t data[MIB];

TEST(io_waits_for_the_open)
{
	struct ulnet_volume *volume;
	int partial, too_long;

	start_target();
	fill(data, 100, 1);
	volume = begin_open(NULL, NULL);
	CHECK_EQ(submit(volume, IO(WRITE, .offset = 3, .length = 100, .addr = data), &partial), 0);
	CHECK_EQ(submit(volume, IO(READ, .length = MIB, .addr = data), &too_long), 0);
	UNTIL(partial != PENDING && too_long != PENDING);
	CHECK(heard.opened == 0 && partial == 0 && too_long == -EMSGSIZE);
	CHECK(memcmp(target.image + 3, data, 100) == 0);
	close_volume(volume);
	CHECK_EQ(target.ops[VOL_CLOSE], 1);

	target.open_status = -ENOENT;
	volume = begin_open(NULL, NULL);
	CHECK_EQ(submit(volume, IO(FLUSH), &partial), 0);
	UNTIL(partial != PENDING);
	CHECK(heard.opened == -ENOENT && partial == -ENOENT);
	CHECK_EQ(submit(volume, IO(FLUSH), &partial), -ENOTCONN);
	close_volume(volume);

	volume = begin_open(NULL, NULL);
	CHECK_EQ(submit(volume, IO(FLUSH), &partial), 0);
	close_volume(volume);
	CHECK(heard.opened == -ECANCELED && partial == -ECANCELED);
	pair_stop();
}

TEST(a_scatter_list_has_any_number_of_pieces)
{
	static struct iovec iov[1024];
	struct ulnet_volume *volume;

	start_target();
	volume = begin_open(NULL, NULL);
	strided(iov, (char *)data, UL_COUNT(iov), 64, 128);
	fill(target.image, MIB, 1);
	CHECK_EQ(run(volume, IO(READ, .length = 65536, .iov = iov, .iov_count = 1024)), 0);
	CHECK(memcmp(data + 1023 * 128, target.image + 1023 * 64, 64) == 0);
	CHECK_EQ(run(volume,
		     IO(WRITE, .offset = 65536, .length = 65536, .iov = iov, .iov_count = 1024)),
		 0);
	CHECK(memcmp(target.image, target.image + 65536, 65536) == 0);
	close_volume(volume);
	pair_stop();
}

TEST(extents_must_lie_within_the_range)
{
	struct ulnet_volume_extents found;
	struct ulnet_volume *volume;

	start_target();
	volume = begin_open(NULL, NULL);
	target.extents.extents[0] = (struct ulnet_volume_extent){htole32(4096), 0};
	target.extents.extents[1] = (struct ulnet_volume_extent){htole32(1U << 31), htole32(3)};
	CHECK_EQ(run(volume, IO(EXTENTS, .length = UINT32_MAX, .addr = &found)), -EPROTO);
	target.extent_count = 2;
	CHECK_EQ(run(volume, IO(EXTENTS, .length = UINT32_MAX, .addr = &found)), 0);
	CHECK(found.count == 2 && found.extents[0].length == 4096 && found.extents[0].flags == 0);
	CHECK_EQ(found.extents[1].flags, ULNET_VOLUME_HOLE | ULNET_VOLUME_ZERO);
	CHECK_EQ(run(volume, IO(EXTENTS, .length = 1U << 31, .addr = &found)), -EPROTO);
	target.extent_count = 3;
	CHECK_EQ(run(volume, IO(EXTENTS, .length = UINT32_MAX, .addr = &found)), -EPROTO);
	close_volume(volume);
	pair_stop();
}

TEST(an_idle_client_hears_of_growth_and_removal)
{
	struct ulnet_volume *volume;

	start_target();
	volume = begin_open(note_change, NULL);
	rig_run_for(2500);
	CHECK_EQ(heard.changes, 0);
	target.opened.capacity = htole64(2 * MIB);
	AWAIT(heard.changes == 1, 1100);
	CHECK(heard.change == 0 && info_of(volume).capacity == 2 * MIB);

	target.io_status = -ESTALE;
	target.open_status = -ENOENT;
	AWAIT(heard.changes == 2, 1100);
	CHECK_EQ(heard.change, -ENODEV);
	CHECK_EQ(run(volume, IO(FLUSH)), -ENODEV);
	target.io_status = target.open_status = 0;
	AWAIT(heard.changes == 3, 1100);
	CHECK_EQ(heard.change, 0);

	target.io_status = -EACCES;
	CHECK_EQ(run(volume, IO(FLUSH)), -EACCES);
	CHECK(heard.changes == 4 && heard.change == -EACCES);
	close_volume(volume);
	pair_stop();
}

TEST(a_refresh_brings_the_size_and_the_flags_up_to_date)
{
	struct ulnet_volume *volume;

	start_target();
	volume = begin_open(NULL, NULL);
	UNTIL(heard.opened == 0);
	target.opened.capacity = htole64(3 * MIB);
	target.opened.head.flags = htole16(ULNET_VOLUME_READ_ONLY);
	rig_run_for(2500);
	CHECK_EQ(target.ops[ULNET_VOLUME_REFRESH], 0);
	CHECK_EQ(run(volume, IO(REFRESH)), 0);
	CHECK(info_of(volume).capacity == 3 * MIB &&
	      info_of(volume).flags == ULNET_VOLUME_READ_ONLY);
	close_volume(volume);
	pair_stop();
}

TEST(a_sibling_shares_the_first_handles_storage_and_losses)
{
	struct ulnet_volume_info first;
	struct ulnet_volume *volume;

	start_target();
	volume = begin_open(NULL, NULL);
	UNTIL(heard.opened == 0);
	first = info_of(volume);
	close_volume(volume);

	target.open_status = -ESHUTDOWN;
	volume = begin_open(NULL, &first);
	rig_run_for(3000);
	CHECK_EQ(heard.opened, PENDING);
	target.open_status = 0;
	CHECK_EQ(run(volume, IO(FLUSH)), 0);
	CHECK(heard.opened == 0 && info_of(volume).reconnects == 0);
	close_volume(volume);

	/* The loss passes from sibling to sibling. */
	target.opened.losses = htole64(1);
	for (unsigned i = 0; i < 2; i++) {
		volume = begin_open(NULL, &first);
		CHECK_EQ(run(volume, IO(FLUSH)), -EIO);
		first = info_of(volume);
		close_volume(volume);
	}

	target.opened.id[0]++;
	volume = begin_open(NULL, &first);
	CHECK_EQ(run(volume, IO(READ, .length = BLOCK, .addr = data)), -EMEDIUMTYPE);
	CHECK_EQ(heard.opened, -EMEDIUMTYPE);
	close_volume(volume);
	pair_stop();
}

TEST(a_frozen_target_does_not_hold_up_a_close)
{
	struct ulnet_volume *volume;

	start_target();
	volume = begin_open(note_change, NULL);
	UNTIL(heard.opened == 0);
	sim_node_freeze(pair.b, true);
	close_volume(volume);
	sim_node_freeze(pair.b, false);
	pair_stop();
}

static void
note_list(int status, const struct ulnet_volume_entry *entries, uint32_t count, void *arg)
{
	for (uint32_t i = 0; i < count; i++)
		CHECK_EQ(entries[i].capacity, i);
	*(int *)arg = status != 0 ? status : (int)count;
}

/* Returns the count, or an errno. */
static int
list(unsigned volumes)
{
	int result = INT32_MAX;
	struct ulnet_volume_list_opts opts = {
		.size = sizeof(opts), .target = pair.b->nid, .fn = note_list, .arg = &result};
	struct ulnet_volume_list *opened;

	target.volumes = volumes;
	CHECK_EQ(ulnet_volume_list_open(pair.a->cores[0], &opts, &opened), 0);
	UNTIL(result != INT32_MAX);
	UNTIL(ulnet_volume_list_close(opened) == 0);
	return result;
}

TEST(a_list_has_every_volume_once)
{
	start_target();
	CHECK_EQ(list(0), 0);
	CHECK_EQ(list(VOL_LIST_ENTRIES), VOL_LIST_ENTRIES);
	CHECK_EQ(list(256), 256);
	target.repeats_names = true;
	CHECK_EQ(list(256), -EPROTO);
	pair_stop();
}
