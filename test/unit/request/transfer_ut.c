/* SPDX-License-Identifier: BSD-3-Clause */
/* How a request's data moves: with the request, behind it, in pieces, and with the reply. */
#include "held_service.h"

#define LONG (5 * MIB + 1536)
#define LONG_BLOCKS (LONG / 512)

static uint8_t near[LONG], far[LONG];
static struct outcome got, done;
static struct ulnet_buf sink;

static void
start_on(bool tcp)
{
	pair_start_with(0, (struct sim_node_config){.tcp = tcp});
	done.count = 0;
}

static uint64_t
messages(void)
{
	return counter(pair.a, "send_count") + counter(pair.b, "send_count");
}

static void
reply_with_status(struct ulnet_request *request, int status, void *arg)
{
	(void)arg;
	CHECK_EQ(ulnet_request_reply(request, REPLY(.status = status)), 0);
}

static void
pull_into_sink(struct ulnet_request *request, void *arg)
{
	CHECK_EQ(ulnet_request_pull(request, 0, &sink, reply_with_status, arg), 0);
}

static void
begin_write(uint32_t length, const struct ulnet_pi *pi)
{
	struct ulnet_call call = {.access = ULNET_BULK_PULL, .message = far, .length = 200};

	fill(near, length, messages() + 1);
	call.bulk = (struct ulnet_buf){.addr = near, .length = length, .pi = pi};
	sink = (struct ulnet_buf){.addr = far, .length = length, .pi = pi};
	call_on(pair.client, call, &got);
}

static void
end_write(void)
{
	UNTIL(got.count == 1);
	CHECK(got.status == 0 && got.result.replied && memcmp(near, far, sink.length) == 0);
}

/* Returns the messages that the server sent for the write. */
static uint64_t
write_once(uint32_t length, const struct ulnet_pi *pi)
{
	uint64_t before = counter(pair.b, "send_count");

	begin_write(length, pi);
	end_write();
	return counter(pair.b, "send_count") - before;
}

static const struct ulnet_pi tuples = {.size = sizeof(tuples), .block_size = 512, .ref_tag = 7};

TEST(a_write_of_up_to_8_kib_is_a_request_and_a_reply)
{
	for (int tcp = 0; tcp <= 1; tcp++) {
		uint64_t before;

		start_on(tcp);
		pair.serve = pull_into_sink;
		write_once(1, NULL);
		before = messages();
		write_once(1, NULL);
		write_once(4096, NULL);
		write_once(8192, NULL);
		write_once(8192, &tuples);
		CHECK_EQ(messages() - before, 4 * 2);
		for (uint32_t length = 8350; length < 8370; length++)
			write_once(length, NULL);
		pair_stop();
	}
}

TEST(data_that_came_with_the_request_can_be_pulled_later_and_in_parts)
{
	struct ulnet_pi part = tuples;
	struct ulnet_buf buf = {.addr = far, .length = 1024, .pi = &part};
	struct ulnet_request *request;

	start_on(false);
	begin_write(4096, &tuples);
	request = next_request();
	sim_node_freeze(pair.a, true);
	CHECK_EQ(ulnet_request_pull(request, 2048, &buf, note_done, &done), 0);
	CHECK_EQ(done.count, 0);
	UNTIL(done.count == 1);
	CHECK_EQ(done.status, -EBADMSG);
	part.ref_tag += 4;
	CHECK_EQ(ulnet_request_pull(request, 2048, &buf, note_done, &done), 0);
	UNTIL(done.count == 2);
	CHECK(done.status == 0 && memcmp(far, near + 2048, 1024) == 0);
	sim_node_freeze(pair.a, false);
	pull_into_sink(request, NULL);
	end_write();
	pair_stop();
}

TEST(a_large_write_on_tcp_is_not_asked_for)
{
	start_on(true);
	pair.serve = pull_into_sink;
	write_once(65536, NULL);
	CHECK_EQ(write_once(9000, NULL), 1);
	CHECK_EQ(write_once(MIB, NULL), 1);
	CHECK_EQ(write_once(MIB / 2, &tuples), 1);
	CHECK_EQ(counter(pair.b, "drop_count"), 0);
	pair_stop();
}

TEST(over_several_sockets_a_write_waits_to_be_asked)
{
	const char *const *settings[] = {LIST("conns_per_peer=3"), LIST("extensions=0")};

	for (size_t i = 0; i < UL_COUNT(settings); i++) {
		pair_start_with(0, (struct sim_node_config){.tcp = 1, .settings = settings[i]});
		pair.serve = pull_into_sink;
		write_once(65536, NULL);
		rig_run_for(10);
		for (unsigned n = 0; n < 10; n++)
			CHECK_EQ(write_once(65536, NULL), 2);
		CHECK_EQ(counter(pair.b, "drop_count"), 0);
		pair_stop();
	}
}

TEST(a_service_that_pulls_late_is_sent_no_more_data_unasked)
{
	start_on(true);
	pair.serve = pull_into_sink;
	write_once(65536, NULL);
	pair.serve = NULL;
	for (unsigned i = 0; i < 3; i++) {
		begin_write(65536, NULL);
		rig_run_for(10);
		pull_into_sink(next_request(), NULL);
		end_write();
		CHECK_EQ(counter(pair.b, "drop_count"), 1);
	}
	pair_stop();
}

static void
freeze_client_and_pull(struct ulnet_request *request, void *arg)
{
	sim_node_freeze(pair.a, true);
	pull_into_sink(request, arg);
}

TEST(data_that_is_held_up_behind_its_request_is_asked_for)
{
	start_on(true);
	pair.serve = pull_into_sink;
	write_once(65536, NULL);
	pair.serve = freeze_client_and_pull;
	begin_write(MIB, NULL);
	rig_run_for(800);
	CHECK_EQ(got.count, 0);
	sim_node_freeze(pair.a, false);
	end_write();

	pair.serve = pull_into_sink;
	write_once(65536, NULL);
	CHECK_EQ(write_once(65536, NULL), 2);
	pair_stop();
}

/* The client has @whole and the server @buf. Pull all, push it back changed, and reply with it. */
static void
move_long(struct ulnet_buf whole, struct ulnet_buf buf)
{
	struct ulnet_request *request;

	fill(near, LONG, 1);
	call_on(pair.client,
		(struct ulnet_call){.access = ULNET_BULK_PULL | ULNET_BULK_PUSH, .bulk = whole},
		&got);
	request = next_request();
	done.count = 0;
	CHECK_EQ(ulnet_request_pull(request, 0, &buf, note_done, &done), 0);
	UNTIL(done.count == 1);
	CHECK(done.status == 0 && memcmp(near, far, LONG) == 0);

	memset(near, 0, LONG);
	CHECK_EQ(ulnet_request_push(request, 0, &buf, note_done, &done), 0);
	UNTIL(done.count == 2);
	CHECK(done.status == 0 && memcmp(near, far, LONG) == 0);

	memset(near, 0, LONG);
	CHECK_EQ(ulnet_request_reply(request, REPLY(.data = buf, .message = "value", .length = 6)),
		 0);
	UNTIL(got.count == 1);
	CHECK(got.status == 0 && got.result.pushed == 2 * LONG && memcmp(near, far, LONG) == 0);
	CHECK(got.result.length == 6 && memcmp(got.message, "value", 6) == 0);
}

TEST(a_transfer_has_any_length)
{
	static uint8_t stored[LONG_BLOCKS * ULNET_PI_TUPLE_SIZE];
	struct iovec meta[24], list[] = {{far, 100},
					 {far + 100, 3 * MIB},
					 {far + 100 + 3 * MIB, LONG - 100 - 3 * MIB}};
	struct ulnet_pi with_meta = tuples;

	/* Short entries, so that tuples straddle them. */
	with_meta.meta = meta;
	with_meta.meta_count = strided(meta, (char *)stored, UL_COUNT(meta), 3, 3).iov_count;
	meta[23].iov_len = sizeof(stored) - 23 * 3;
	for (int tcp = 0; tcp <= 1; tcp++) {
		struct ulnet_buf guarded = {.addr = near, .length = LONG, .pi = &tuples};

		start_on(tcp);
		move_long(flat(near, LONG), flat(far, LONG));
		move_long(flat(near, LONG),
			  (struct ulnet_buf){.iov = list, .iov_count = 3, .length = LONG});
		move_long(guarded,
			  (struct ulnet_buf){.addr = far, .length = LONG, .pi = &with_meta});
		pair_stop();
	}
}

static struct ulnet_request *
request_with(uint32_t access, uint32_t length)
{
	call_on(pair.client, (struct ulnet_call){.access = access, .bulk = flat(near, length)},
		&got);
	return next_request();
}

TEST(a_request_has_several_transfers_at_once)
{
	const uint32_t size = 20000, all = ULNET_MAX_TRANSFERS * size;
	struct ulnet_request *request;

	pair_start(0, LIST("ntx=4", "pool_growth=1"));
	fill(near, all, 1);
	fill(far, all, 2);
	done.count = 0;
	request = request_with(ULNET_BULK_PULL | ULNET_BULK_PUSH, all);
	for (uint32_t at = 0; at < all; at += 2 * size) {
		CHECK_EQ(ulnet_request_pull(request, at, BUF(far + at, size), note_done, &done), 0);
		CHECK_EQ(ulnet_request_push(request, at + size, BUF(far + at + size, size),
					    note_done, &done),
			 0);
	}
	CHECK_EQ(ulnet_request_pull(request, 0, BUF(far, 1), note_done, &done), -EBUSY);
	CHECK_EQ(ulnet_request_defer(request), -EBUSY);
	UNTIL(done.count == ULNET_MAX_TRANSFERS);
	CHECK(memcmp(near, far, all) == 0);
	CHECK_EQ(ulnet_request_reply(request, NULL), 0);
	UNTIL(got.count == 1);
	CHECK_EQ(got.result.pushed, all / 2);
	pair_stop();
}

TEST(an_abort_takes_buffers_back_from_a_stopped_client)
{
	for (int replying = 0; replying <= 1; replying++) {
		struct ulnet_request *request;

		start_on(true);
		request = request_with(replying ? ULNET_BULK_PUSH : ULNET_BULK_PULL, LONG);
		sim_node_freeze(pair.a, true);
		CHECK_EQ(
			replying
				? ulnet_request_reply(request, REPLY(.data = flat(far, LONG),
								     .fn = note_done, .arg = &done))
				: ulnet_request_pull(request, 0, BUF(far, LONG), note_done, &done),
			0);
		rig_run_for(100);
		CHECK_EQ(done.count, 0);
		CHECK_EQ(ulnet_request_abort(request), 0);
		AWAIT(done.count == 1, 1000);
		CHECK_EQ(done.status, -ECANCELED);
		if (!replying)
			reply_with_status(request, done.status, NULL);
		sim_node_freeze(pair.a, false);
		UNTIL(got.count == 1);
		CHECK(got.status == -ECANCELED && got.result.replied);
		pair_stop();
	}
}

static void
count_and_pull(struct ulnet_request *request, void *arg)
{
	done.count++;
	pull_into_sink(request, arg);
}

TEST(a_call_is_served_once_and_within_a_second_whenever_a_rail_is_cut)
{
	for (unsigned n = 0; n < 48; n++) {
		uint32_t length = n % 3 == 0 ? 4096 : 300000;

		pair_start_with(0,
				(struct sim_node_config){.rails = n & 1 ? "tcp tcp" : "o2ib o2ib"});
		pair.serve = count_and_pull;
		write_once(length, NULL);
		rig_run_for(100);
		write_once(length, NULL);
		done.count = 0;
		for (unsigned call = 0; call < 4; call++) {
			uint64_t began = rig_now();

			begin_write(length, NULL);
			for (unsigned steps = 0; call == 0 && steps < n; steps++)
				sim_step(world, world->now + UL_MS);
			sim_rail_cut(pair.b, n >> 1 & 1, SIM_RAIL_SILENT);
			end_write();
			CHECK_BETWEEN(ms_since(began), 0, 999);
		}
		CHECK_EQ(done.count, 4);
		CHECK(counter(pair.a, "resend_count") + counter(pair.b, "resend_count") != 0);
		pair_stop();
	}
}
