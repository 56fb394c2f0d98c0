/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding, removing, growing, restricting and listing volumes while they are served. */
#include <stdio.h>
#include <stdlib.h>

#include "cluster.h"
#include "target/sessions.h"

#define BLOCK 4096

static uint8_t data[BLOCK];
static struct ulnet_volume *volume;
static struct ulnet_target *target;

static struct {
	unsigned count;
	struct ulnet_target_volume_info volume;
	struct ulnet_target_client_info clients[2];
	char names[64], allow[32];
} seen;

static void
begin(void)
{
	cluster_start(1);
	target = cluster.sim.target;
	volume = volume_open("plain");
}

static void
end(void)
{
	volume_close(volume);
	cluster_stop();
}

static void
note_volume(const struct ulnet_target_volume_info *info, void *arg)
{
	size_t used = strlen(seen.names);

	(void)arg;
	seen.count++;
	seen.volume = *info;
	snprintf(seen.names + used, sizeof(seen.names) - used, "%.20s ", info->name);
	if (info->access.allow[0] != NULL)
		snprintf(seen.allow, sizeof(seen.allow), "%s", info->access.allow[0]);
}

static void
note_client(const struct ulnet_target_client_info *info, void *arg)
{
	(void)arg;
	seen.clients[seen.count++ % 2] = *info;
}

static unsigned
list_volumes(const char *name)
{
	memset(&seen, 0, sizeof(seen));
	CHECK_EQ(ulnet_target_list_volumes(target, name, note_volume, NULL), 0);
	return seen.count;
}

static unsigned
list_clients(const char *name)
{
	memset(&seen, 0, sizeof(seen));
	CHECK_EQ(ulnet_target_list_clients(target, name, note_client, NULL), 0);
	return seen.count;
}

static int
write_at(struct ulnet_volume *handle, uint64_t offset)
{
	return io_run(handle, IO(WRITE, .addr = data, .offset = offset, .length = BLOCK));
}

static int
read_first(struct ulnet_volume *handle)
{
	return io_run(handle, IO(READ, .addr = data, .length = BLOCK));
}

static uint64_t
refreshed_capacity(void)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};

	rig_run_for(11);
	CHECK_EQ(io_run(volume, IO(REFRESH, .flags = 0)), 0);
	CHECK_EQ(ulnet_volume_get_info(volume, &info), 0);
	return info.capacity;
}

TEST(a_removal_under_load_ends_only_that_volumes_io)
{
	static int statuses[128];
	struct store *store = &cluster.sim.stores[PLAIN];
	struct ulnet_volume *other;
	unsigned succeeded = 0;

	begin();
	other = volume_open("guarded");
	store->hung = true;
	for (unsigned i = 0; i < UL_COUNT(statuses); i++)
		io_begin(volume, IO(WRITE, .addr = cluster.image, .length = 70000), &statuses[i]);
	rig_run_for(200);
	sim_store_remove(store);
	CHECK_EQ(ulnet_target_remove_volume(target, "plain"), -ENOENT);
	UNTIL(statuses[127] == -ENODEV);
	CHECK(write_at(other, 0) == 0 && !sim_store_is_idle(store) && list_volumes(NULL) == 2);
	store->hung = false;
	for (unsigned i = 0; i < UL_COUNT(statuses); i++) {
		UNTIL(statuses[i] != PENDING);
		CHECK(statuses[i] == 0 || statuses[i] == -ENODEV);
		succeeded += statuses[i] == 0;
	}
	CHECK(succeeded != 0 && succeeded == cluster.sim.started[DISK_WRITE] - 1);
	UNTIL(sim_store_is_idle(store));
	CHECK_EQ(read_first(volume), -ENODEV);
	CHECK(sim_store_serve(store) == 0 && list_clients("plain") == 0);
	CHECK(read_first(volume) == 0 && io_run(volume, IO(FLUSH, .flags = 0)) == 0);
	volume_close(other);
	end();
}

TEST(a_stopped_client_does_not_keep_a_removed_volume_open)
{
	struct ulnet_volume *stopped;
	int status;

	begin();
	stopped = volume_begin(cluster.b, (struct ulnet_volume_opts){.name = "plain"}, &status);
	UNTIL(status == 0);
	CHECK_EQ(io_run(stopped, IO(WRITE, .addr = cluster.image, .length = 70000)), 0);
	io_begin(stopped, IO(WRITE, .addr = cluster.image, .length = 70000), &status);
	while (cluster.buffers == 0)
		rig_step(true);
	sim_node_freeze(cluster.b, true);
	sim_store_remove(&cluster.sim.stores[PLAIN]);
	AWAIT(sim_store_is_idle(&cluster.sim.stores[PLAIN]), 2500);
	sim_node_freeze(cluster.b, false);
	UNTIL(status == -ENODEV);
	volume_close(stopped);
	end();
}

TEST(a_session_does_not_reach_the_next_volume_in_its_place)
{
	struct store *store = &cluster.sim.stores[PLAIN];
	struct vol_io write;
	struct raw raw;

	begin();
	raw_start(&raw, cluster.b);
	CHECK_EQ(raw_open(&raw, 7, 1), 0);
	write = raw_write(&raw);
	sim_store_remove(store);
	UNTIL(sim_store_is_idle(store));
	store->name = "next";
	CHECK_EQ(sim_store_serve(store), 0);
	CHECK_EQ(raw_run(&raw, &write, sizeof(write), data), -ESTALE);
	raw_stop(&raw);
	end();
}

TEST(a_volume_grows_by_a_call_or_with_its_storage)
{
	struct store *store = &cluster.sim.stores[GUARDED];

	begin();
	store->size = MIB;
	target_restart(SIM_TARGET_STOPPED);
	target = cluster.sim.target;
	volume_close(volume);
	volume = volume_open("guarded");
	CHECK_EQ(write_at(volume, MIB), -ENOSPC);
	CHECK_EQ(ulnet_target_grow_volume(target, "guarded", MIB - 512), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "cannot shrink");
	CHECK_EQ(ulnet_target_grow_volume(target, "guarded", MIB + 1), -EINVAL);
	CHECK_EQ(ulnet_target_grow_volume(target, "guarded", 2 * CAPACITY), -ENOSPC);
	CHECK(store->size == MIB && refreshed_capacity() == MIB);
	CHECK_EQ(ulnet_target_grow_volume(target, "guarded", MIB + BLOCK), 0);
	CHECK(write_at(volume, MIB) == 0 && refreshed_capacity() == MIB + BLOCK);
	store->size += BLOCK;
	CHECK_EQ(write_at(volume, MIB + BLOCK), 0);
	store->size += BLOCK + 100;
	CHECK_EQ(refreshed_capacity(), MIB + 3 * BLOCK);
	store->size = CAPACITY;
	CHECK_EQ(ulnet_target_grow_volume(target, "guarded", 0), 0);
	CHECK(list_volumes("guarded") == 1 && seen.volume.capacity == CAPACITY);
	end();
}

static int
set_access(const char *writer, const char *reader)
{
	const char *writers[] = {writer, NULL}, *readers[] = {reader, NULL};

	return ulnet_target_set_access(target, "plain",
				       &(struct ulnet_target_access){writers, readers});
}

TEST(access_lists_govern_open_handles_too)
{
	struct ulnet_volume *other;

	begin();
	other = volume_open_on(cluster.b, "plain");
	CHECK_EQ(set_access("192.0.2.2@o2ib", "192.0.2.[1-2]@o2ib"), 0);
	CHECK(write_at(volume, 0) == -EROFS && read_first(volume) == 0 && write_at(other, 0) == 0);
	CHECK(list_clients("plain") == 2 && seen.clients[0].flags == ULNET_VOLUME_READ_ONLY &&
	      seen.clients[1].flags == 0);
	CHECK_EQ(set_access("192.0.2.1@o2ib", "nonsense"), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "'nonsense' is not a NID range");
	CHECK(list_volumes("plain") == 1 && strcmp(seen.allow, "192.0.2.2@o2ib") == 0);
	CHECK_EQ(set_access(NULL, "192.0.2.2@o2ib"), 0);
	CHECK(read_first(volume) == -EACCES && write_at(other, 0) == -EROFS);
	CHECK_EQ(set_access(NULL, NULL), 0);
	CHECK(write_at(volume, 0) == 0 && write_at(other, 0) == 0);
	volume_close(other);
	end();
}

TEST(a_session_serves_only_the_peer_that_opened_it)
{
	struct raw owner, stranger;
	struct vol_io write;

	begin();
	raw_start(&owner, cluster.a);
	raw_start(&stranger, cluster.b);
	CHECK_EQ(raw_open(&owner, 7, 1), 0);
	write = raw_write(&owner);
	CHECK_EQ(raw_run(&stranger, &write, sizeof(write), data), -ESTALE);
	CHECK_EQ(raw_run(&owner, &write, sizeof(write), data), 0);
	raw_stop(&owner);
	raw_stop(&stranger);
	end();
}

TEST(listings_count_what_is_done_and_what_is_under_way)
{
	const struct ulnet_target_counts *writes = &seen.volume.counts[ULNET_VOLUME_WRITE];
	const struct ulnet_latency *reads = &seen.volume.latency[ULNET_VOLUME_READ];
	const struct ulnet_target_client_info *client = &seen.clients[0];
	struct ulnet_volume *second;
	int status;

	begin();
	second = volume_open("plain");
	CHECK(write_at(volume, 0) == 0 && write_at(second, 0) == 0 && write_at(volume, 0) == 0);
	CHECK_EQ(write_at(volume, CAPACITY), -ENOSPC);
	cluster.sim.held = KIND(DISK_READ);
	io_begin(volume, IO(READ, .addr = data, .length = 100), &status);
	rig_run_for(100);
	CHECK(list_clients(NULL) == 1 && ulnet_nid_equal(&client->peer, &cluster.a->nid));
	CHECK(client->handles == 2 && client->in_flight[ULNET_VOLUME_READ] == 1 &&
	      client->in_flight_bytes == 100);
	CHECK(client->oldest_ns > 90 * UL_MS && client->oldest_ns < 110 * UL_MS);
	CHECK(client->counts[ULNET_VOLUME_WRITE].ops == 4 &&
	      client->counts[ULNET_VOLUME_WRITE].errors == 1 &&
	      client->counts[ULNET_VOLUME_WRITE].bytes == UINT64_C(3) * BLOCK);
	CHECK(list_volumes("plain") == 1 && seen.volume.clients == 2 && seen.volume.in_flight == 1);
	cluster.sim.held = 0;
	UNTIL(status == 0);
	volume_close(second);
	CHECK(list_volumes("plain") == 1 && seen.volume.clients == 1 && seen.volume.in_flight == 0);
	CHECK(writes->ops == 4 && writes->errors == 1 && writes->bytes == UINT64_C(3) * BLOCK);
	CHECK(reads->buckets[17] == 1 && reads->total_ns > 90 * UL_MS &&
	      reads->total_ns < 110 * UL_MS);
	CHECK(list_volumes(NULL) == 3 && strcmp(seen.names, "guarded plain ro ") == 0);
	CHECK_EQ(ulnet_target_list_clients(target, "none", note_client, NULL), -ENOENT);
	end();
}

static void
refuse_all(void *channel, struct ulnet_backend_io *io)
{
	(void)channel;
	ulnet_backend_complete(io, -ENOTSUP);
}

static int
add(struct ulnet_target_volume_opts opts)
{
	static const struct ulnet_backend backend = {.size = sizeof(backend), .submit = refuse_all};

	opts.size = sizeof(opts);
	opts.flags |= ULNET_VOLUME_READ_ONLY;
	opts.backend = &backend;
	return ulnet_target_add_volume(target, &opts);
}

#define ADD(...) add((struct ulnet_target_volume_opts){__VA_ARGS__})

TEST(a_clients_counts_outlast_all_but_its_last_handle)
{
	const struct ulnet_target_counts *writes = &seen.clients[0].counts[ULNET_VOLUME_WRITE];
	struct ulnet_volume *more[3], *stranger;

	begin();
	stranger = volume_open_on(cluster.b, "plain");
	for (unsigned i = 0; i < UL_COUNT(more); i++) {
		more[i] = volume_open("plain");
		CHECK(write_at(more[i], 0) == 0 && write_at(more[i], CAPACITY) == -ENOSPC);
	}
	for (unsigned i = 1; i <= UL_COUNT(more); i++) {
		volume_close(more[i % UL_COUNT(more)]);
		CHECK(list_clients("plain") == 2 && seen.clients[0].handles == 4 - i);
		CHECK(writes->ops == 6 && writes->errors == 3 &&
		      writes->bytes == UINT64_C(3) * BLOCK);
		CHECK_EQ(seen.clients[1].counts[ULNET_VOLUME_WRITE].ops, 0);
	}
	CHECK_EQ(write_at(stranger, 0), 0);
	volume_close(stranger);
	stranger = volume_open_on(cluster.b, "plain");
	CHECK(list_clients("plain") == 2 && seen.clients[1].counts[ULNET_VOLUME_WRITE].ops == 0);
	volume_close(stranger);
	end();
}

TEST(wrong_volumes_are_refused)
{
	const char *ranges[] = {"192.0.2.1", NULL};
	char text[ULNET_VOLUME_MAX_NAME + 2] = {0};

	begin();
	memset(text, 'x', sizeof(text) - 1);
	CHECK_EQ(ADD(.name = "plain", .capacity = 1), -EEXIST);
	CHECK_EQ(ADD(.name = "", .capacity = 1), -EINVAL);
	CHECK_EQ(ADD(.name = text, .capacity = 1), -ENAMETOOLONG);
	CHECK_EQ(ADD(.name = "v", .id = text, .capacity = 1), -EINVAL);
	CHECK_EQ(ADD(.name = "v", .capacity = 0), -EINVAL);
	CHECK_EQ(ADD(.name = "v", .capacity = 1000, .block_size = 512), -EINVAL);
	CHECK_EQ(ADD(.name = "v", .capacity = MIB, .block_size = MIB), -EINVAL);
	CHECK_EQ(ADD(.name = "v", .capacity = 520, .block_size = 520, .flags = ULNET_VOLUME_PI),
		 -EINVAL);
	CHECK_EQ(ADD(.name = "v", .capacity = 1, .access.allow = ranges), -EINVAL);
	CHECK_EQ(ulnet_target_start(target, cluster.server->cores[0]), -EALREADY);
	CHECK_EQ(ulnet_target_destroy(target), -EBUSY);
	CHECK_EQ(list_volumes(NULL), STORES);
	end();
}

static void
note_list(int status, const struct ulnet_volume_entry *entries, uint32_t count, void *arg)
{
	CHECK_EQ(status, 0);
	for (uint32_t i = 1; i < count; i++)
		CHECK(strcmp(entries[i - 1].name, entries[i].name) < 0);
	*(uint32_t *)arg = count;
}

TEST(a_client_lists_every_volume_that_it_may_open)
{
	const char *others[] = {"192.0.2.2@o2ib", NULL};
	uint32_t count = 0;
	struct ulnet_volume_list_opts opts = {.size = sizeof(opts), .fn = note_list, .arg = &count};
	struct ulnet_volume_list *list;
	char name[16];

	begin();
	for (unsigned i = STORES; i < ULNET_TARGET_MAX_VOLUMES; i++) {
		snprintf(name, sizeof(name), "%u", i);
		CHECK_EQ(ADD(.name = name, .capacity = 1,
			     .access.allow = i % 4 == 0 ? others : NULL),
			 0);
	}
	CHECK_EQ(ADD(.name = "one more", .capacity = 1), -ENOSPC);
	opts.target = cluster.server->nid;
	CHECK_EQ(ulnet_volume_list_open(cluster.a->cores[0], &opts, &list), 0);
	UNTIL(count != 0);
	CHECK_EQ(count, ULNET_TARGET_MAX_VOLUMES / 4 * 3 + 1);
	UNTIL(ulnet_volume_list_close(list) == 0);
	end();
}

TEST(ten_thousand_clients_keep_their_sessions)
{
	struct vol_io write;
	struct raw raw;

	begin();
	raw_start(&raw, cluster.b);
	for (uint64_t client = 1; client <= 10000; client++) {
		CHECK_EQ(raw_open(&raw, client, 1), 0);
		if (client == 1)
			write = raw_write(&raw);
	}
	CHECK_EQ(raw_run(&raw, &write, sizeof(write), data), 0);
	CHECK(list_volumes("plain") == 1 && seen.volume.clients == 10001);
	raw_stop(&raw);
	end();
}

TEST(an_idle_session_makes_room_before_a_busy_one)
{
	struct tg_sessions *sessions = aligned_alloc(UL_CACHE_LINE, sizeof(*sessions));
	struct tg_opening opening = {.client = 1, .epoch = 1, .first_token = 1};
	struct tg_pass busy, pass;

	memset(sessions, 0, sizeof(*sessions));
	CHECK(tg_session_open(sessions, &opening, &busy));
	for (opening.client = 2; opening.client < TG_SESSIONS + 1000; opening.client++) {
		opening.now++;
		CHECK(tg_session_find(sessions, &busy, 0, opening.now + 1));
		CHECK(tg_session_open(sessions, &opening, &pass));
	}
	CHECK(sessions->used == TG_SESSIONS &&
	      !tg_session_open(sessions, &(struct tg_opening){.client = 1, .epoch = 1}, &pass));
	free(sessions);
}

/* As when another core, or the thread that saves the table, is descheduled inside it. */
TEST(a_core_that_finds_a_volumes_gate_shut_serves_the_others)
{
	struct tg_gate *gate;
	struct ulnet_volume *other;
	int status;

	begin();
	other = volume_open("guarded");
	CHECK_EQ(write_at(other, 0), 0);
	CHECK_EQ(write_at(other, 0), 0);
	gate = &cluster.sim.stores[PLAIN].run->gate;
	tg_gate_wait(gate);
	io_begin(volume, IO(WRITE, .addr = data, .length = BLOCK), &status);
	CHECK(write_at(other, 0) == 0 && write_at(other, 0) == 0 && status == PENDING);
	tg_gate_leave(gate);
	UNTIL(status == 0);
	volume_close(other);
	end();
}
