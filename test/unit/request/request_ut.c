/* SPDX-License-Identifier: BSD-3-Clause */
/* The request layer and the timers under it, on the simulated fabric. */
#include "held_service.h"
#include "request/wire.h"

#define BULK (3 * 65536)

static uint8_t near[BULK], far[BULK];
static struct outcome got, done, many[512];

static struct ulnet_call
with_bulk(uint32_t access, uint32_t length)
{
	return (struct ulnet_call){.access = access, .bulk = {.addr = near, .length = length}};
}

static void
echo_on(struct ulnet_client *client, uint32_t length)
{
	struct ulnet_request *request;

	fill(near, length, length);
	call_on(client, (struct ulnet_call){.message = near, .length = length}, &got);
	memcpy(far, near, length);
	memset(near, 0, length);
	request = next_request();
	CHECK_EQ(request->length, length);
	CHECK_EQ(ulnet_request_reply(request, REPLY(.status = -ENOSPC, .message = request->message,
						    .length = length)),
		 0);
	UNTIL(got.count == 1);
	CHECK(got.status == -ENOSPC && got.result.replied && got.result.length == length);
	CHECK(memcmp(got.message, far, length) == 0);
}

TEST(messages_and_statuses_arrive)
{
	static const char *const rendezvous[] = {"max_immediate=0", NULL};
	static const char *const kernel[] = {"extensions=0", NULL};
	const char *const *settings[] = {NULL, rendezvous, kernel};

	for (size_t i = 0; i < UL_COUNT(settings); i++) {
		struct ulnet_client *own;

		pair_start(2, settings[i]);
		own = client_start(pair.b, 1);
		for (uint32_t length = 0; length <= ULNET_MAX_MESSAGE; length += 247) {
			echo_on(pair.client, length);
			echo_on(own, length);
		}
		client_stop(own);
		pair_stop();
	}
}

TEST(the_server_directs_the_bulk)
{
	static uint8_t expected[BULK];

	for (int guarded = 0; guarded <= 1; guarded++) {
		struct ulnet_pi whole = {.size = sizeof(whole), .block_size = 512}, part = whole;
		struct ulnet_call call = with_bulk(ULNET_BULK_PULL | ULNET_BULK_PUSH, BULK);
		struct ulnet_buf buf = {.addr = far, .length = 65536, .pi = guarded ? &part : NULL};
		struct ulnet_request *request;

		pair_start(0, NULL);
		fill(near, BULK, 1);
		memcpy(expected, near, BULK);
		call.bulk.pi = guarded ? &whole : NULL;
		call_on(pair.client, call, &got);
		request = next_request();
		CHECK(request->bulk_length == BULK &&
		      ulnet_nid_equal(&request->peer, &pair.a->nid));

		done.count = 0;
		part.ref_tag = 2 * 128;
		CHECK_EQ(ulnet_request_pull(request, 2 * 65536, &buf, note_done, &done), 0);
		CHECK_EQ(ulnet_request_reply(request, NULL), -EBUSY);
		UNTIL(done.count == 1);
		CHECK(done.status == 0 && memcmp(far, near + 2 * 65536, 65536) == 0);

		part.ref_tag = 128;
		CHECK_EQ(ulnet_request_push(request, 65536, &buf, note_done, &done), 0);
		UNTIL(done.count == 2);
		memcpy(expected + 65536, far, 65536);
		CHECK(done.status == 0 && memcmp(near, expected, BULK) == 0);

		part.ref_tag = 0;
		buf.length = 4096;
		CHECK_EQ(ulnet_request_reply(request,
					     REPLY(.data = buf, .fn = note_done, .arg = &done)),
			 0);
		UNTIL(got.count == 1 && done.count == 3);
		memcpy(expected, far, 4096);
		CHECK(got.status == 0 && got.result.replied && memcmp(near, expected, BULK) == 0);
		CHECK_EQ(got.result.pushed, 65536 + 4096);
		CHECK_EQ(sim_reach(pair.a->hca, near, BULK), 0);
		pair_stop();
	}
}

TEST(a_reply_with_data_is_one_put)
{
	uint64_t before;

	pair_start(0, NULL);
	echo_on(pair.client, 0);
	before = counter(pair.a, "send_count") + counter(pair.b, "send_count");
	call_on(pair.client, with_bulk(ULNET_BULK_PUSH, 4096), &got);
	CHECK_EQ(ulnet_request_reply(next_request(), REPLY(.data = *BUF(far, 4096))), 0);
	UNTIL(got.count == 1);
	CHECK_EQ(counter(pair.a, "send_count") + counter(pair.b, "send_count"), before + 2);
	CHECK_EQ(counter(pair.a, "errors"), 0);
	pair_stop();
}

TEST(wrong_use_is_refused)
{
	struct ulnet_client_opts opts = {.size = sizeof(opts), .portal = ULNET_REPLY_PORTAL};
	struct ulnet_call call = {.size = sizeof(call), .message = near, .fn = note_result};
	struct ulnet_request *request;
	struct ulnet_client *client;

	pair_start(0, NULL);
	opts.server = pair.b->nid;
	CHECK_EQ(ulnet_client_create(pair.a->cores[0], &opts, &client), -EINVAL);
	opts.portal = PORTAL;
	opts.server.number = 7;
	CHECK_EQ(ulnet_client_create(pair.a->cores[0], &opts, &client), -EHOSTUNREACH);
	client = client_start(pair.a, 1);
	call.length = ULNET_MAX_MESSAGE + 1;
	CHECK_EQ(ulnet_call_start(client, &call, NULL), -EMSGSIZE);
	call.length = 0;
	call_on(client, with_bulk(ULNET_BULK_PULL, 100), &got);
	CHECK_EQ(ulnet_call_start(client, &call, NULL), -EAGAIN);

	request = next_request();
	CHECK_EQ(ulnet_request_push(request, 0, BUF(far, 1), note_done, &done), -EACCES);
	CHECK_EQ(ulnet_request_pull(request, 1, BUF(far, 100), note_done, &done), -ERANGE);
	CHECK_EQ(ulnet_request_pull(request, UINT32_MAX, BUF(far, 2), note_done, &done), -ERANGE);
	CHECK_EQ(ulnet_request_reply(request, REPLY(.data = *BUF(far, 1))), -EACCES);
	CHECK_EQ(ulnet_request_reply(request, REPLY(.status = 1)), -EINVAL);
	CHECK_EQ(ulnet_request_reply(request, REPLY(.message = far, .length = 4000)), -EMSGSIZE);
	CHECK_EQ(ulnet_request_reply(request, NULL), 0);
	CHECK_EQ(ulnet_request_reply(request, NULL), -EINVAL);
	UNTIL(got.count == 1);
	CHECK_EQ(got.status, 0);
	client_stop(client);
	pair_stop();
}

/* Every client starts all its calls at once. Returns the most PUTs that ever had to wait. */
static uint64_t
flood(uint32_t requests, unsigned clients, unsigned calls, unsigned *most_held)
{
	struct ulnet_client *all[64];
	uint64_t most_parked = 0;

	pair_start(requests, NULL);
	for (unsigned i = 0; i < clients; i++) {
		all[i] = client_start(pair.a, calls);
		for (unsigned k = 0; k < calls; k++)
			call_on(all[i], NO_BULK, &many[i * calls + k]);
		sim_run_idle(world);
	}
	for (unsigned n = 0; n < clients * calls; n++) {
		sim_run_idle(world);
		*most_held = UL_MAX(*most_held, pair.held_count);
		most_parked = UL_MAX(most_parked, counter(pair.b, "parked"));
		CHECK_EQ(ulnet_request_reply(next_request(), NULL), 0);
	}
	sim_run_idle(world);
	for (unsigned n = 0; n < clients * calls; n++)
		CHECK(many[n].count == 1 && many[n].status == 0);
	CHECK_EQ(pair.arrivals, clients * calls);
	for (unsigned i = 0; i < clients; i++)
		client_stop(all[i]);
	pair_stop();
	return most_parked;
}

TEST(windows_keep_clients_within_the_buffers)
{
	unsigned most_held = 0;

	CHECK_EQ(flood(32, 8, 64, &most_held), 0);
	CHECK_EQ(most_held, 24 + 7);
}

TEST(more_clients_than_buffers_lose_nothing)
{
	unsigned most_held = 0;

	CHECK(flood(4, 64, 4, &most_held) > 0);
	CHECK_EQ(most_held, 4);
}

TEST(a_newcomer_gets_its_share)
{
	struct ulnet_client *late;
	unsigned of_late = 0;

	pair_start(32, NULL);
	late = client_start(pair.a, 0);
	for (unsigned i = 0; i < 128; i++)
		call_on(pair.client, NO_BULK, &many[i]);
	sim_run_idle(world);
	CHECK_EQ(pair.held_count, 24); /* although no request has been answered yet */
	for (unsigned i = 128; i < 256; i++)
		call_on(late, (struct ulnet_call){.message = "", .length = 1}, &many[i]);
	for (unsigned n = 0; n < 256; n++) {
		sim_run_idle(world);
		for (unsigned i = 0; n == 100 && i < pair.held_count; i++)
			of_late += pair.held[i]->length;
		CHECK_EQ(ulnet_request_reply(next_request(), NULL), 0);
	}
	CHECK_EQ(of_late, 12);

	/* Once the first client has been idle, the late one gets the whole window. */
	rig_run_for(400);
	for (unsigned i = 0; i < 24; i++)
		call_on(late, NO_BULK, &many[i]);
	UNTIL(pair.held_count == 24);
	while (pair.held_count != 0)
		ulnet_request_reply(next_request(), NULL);
	client_stop(late);
	pair_stop();
}

TEST(a_shortage_of_descriptors_only_delays)
{
	struct ulnet_request *requests[128];

	pair_start(0, LIST("ntx=4", "pool_growth=1"));
	for (unsigned i = 0; i < 128; i++)
		call_on(pair.client, with_bulk(ULNET_BULK_PUSH, 8192), &many[i]);
	for (unsigned i = 0; i < 128; i++)
		requests[i] = next_request();
	for (unsigned i = 0; i < 128; i++)
		CHECK_EQ(ulnet_request_reply(requests[i], REPLY(.data = *BUF(far, 8192))), 0);
	CHECK(counter(pair.b, "desc_misses") > 0);
	for (unsigned i = 0; i < 128; i++) {
		UNTIL(many[i].count == 1);
		CHECK(many[i].status == 0 && many[i].result.pushed == 8192);
	}
	pair_stop();
}

TEST(what_comes_after_the_deadline_touches_nothing)
{
	struct ulnet_call call = with_bulk(ULNET_BULK_PUSH, 8192);
	struct ulnet_request *late[2];
	uint64_t began;

	pair_start(0, NULL);
	began = world->now;
	call.timeout_ms = 300;
	for (unsigned i = 0; i < 2; i++) {
		call_on(pair.client, call, &many[i]);
		late[i] = next_request();
	}
	UNTIL(many[0].count + many[1].count == 2);
	CHECK(many[0].status == -ETIMEDOUT && !many[0].result.replied);
	CHECK(world->now - began >= 300 * UL_MS && world->now - began < 400 * UL_MS);

	/* New calls take the same slots of the client, and the same memory. */
	memset(near, 1, 8192);
	memset(far, 2, 8192);
	call.timeout_ms = 0;
	for (unsigned i = 0; i < 2; i++)
		call_on(pair.client, call, &many[i]);
	rig_run_for(50);
	CHECK_EQ(ulnet_request_push(late[0], 0, BUF(far, 8192), note_done, &done), -ETIMEDOUT);
	CHECK_EQ(ulnet_request_reply(late[0], NULL), 0);
	CHECK_EQ(ulnet_request_reply(late[1], REPLY(.data = *BUF(far, 8192))), 0);
	rig_run_for(500);
	CHECK(many[0].count + many[1].count == 0 && memchr(near, 2, 8192) == NULL);
	for (unsigned i = 0; i < 2; i++) {
		ulnet_request_reply(next_request(), NULL);
		UNTIL(many[i].count == 1);
		CHECK_EQ(many[i].status, 0);
	}
	pair_stop();
}

TEST(a_lost_connection_ends_the_call_at_once)
{
	struct ulnet_request *request;

	pair_start(0, NULL);
	for (unsigned round = 0; round < 3; round++) {
		call_on(pair.client, NO_BULK, &got);
		request = next_request();
		rig_run_for(500);
		CHECK(sim_cut(pair.a->hca, pair.b->hca) > 0);
		AWAIT(got.count == 1, 100);
		CHECK(got.status == -ECONNRESET && !got.result.replied);
		sim_run_idle(world);
		CHECK_EQ(ulnet_request_reply(request, NULL), 0);
		sim_run_idle(world);
		CHECK_EQ(got.count, 1);
	}
	echo_on(pair.client, 10);
	pair_stop();
}

TEST(cancelling_ends_sent_and_queued_calls)
{
	ulnet_handle_t sent, queued;

	pair_start(1, NULL);
	sent = call_on(pair.client, with_bulk(ULNET_BULK_PULL, BULK), &many[0]);
	queued = call_on(pair.client, NO_BULK, &many[1]);
	sim_run_idle(world);
	CHECK(ulnet_call_cancel(pair.client, queued) == 0 &&
	      ulnet_call_cancel(pair.client, sent) == 0);
	CHECK_EQ(many[0].count + many[1].count, 0);
	UNTIL(many[0].count + many[1].count == 2);
	CHECK(many[0].status == -ECANCELED && many[1].status == -ECANCELED);
	CHECK_EQ(ulnet_call_cancel(pair.client, sent), -ENOENT);
	ulnet_request_reply(next_request(), NULL);
	sim_run_idle(world);
	CHECK_EQ(pair.arrivals, 1);
	pair_stop();
}

/* A reply can overtake the end of its request's PUT. Here that PUT never ends by itself. */
TEST(cancelling_an_answered_call_ends_its_put)
{
	static struct rq_reply reply;
	struct ulnet_request *request;
	ulnet_handle_t call;

	pair_start(1, LIST("max_immediate=0"));
	call_on(pair.client, (struct ulnet_call){.timeout_ms = 100}, &got);
	request = next_request();
	UNTIL(got.count == 1);
	call = call_on(pair.client, NO_BULK, &got);
	UNTIL(counter(pair.b, "parked") == 1);
	PUT(pair.b, pair.a, .portal = ULNET_REPLY_PORTAL, .header_data = call,
	    .match_bits = request->client, .buf = flat(&reply, RQ_REPLY_HEAD));
	rig_run_for(100);
	CHECK_EQ(got.count, 0);

	CHECK_EQ(ulnet_call_cancel(pair.client, call), 0);
	AWAIT(got.count == 1, 1000);
	CHECK(got.status == 0 && got.result.replied);
	CHECK_EQ(ulnet_request_reply(request, NULL), 0);
	pair_stop();
}

static void
reply_when_done(struct ulnet_request *request, int status, void *outcome)
{
	note_done(request, status, outcome);
	CHECK_EQ(ulnet_request_reply(request, NULL), 0);
}

TEST(both_ends_stop_and_start_under_load)
{
	pair_start(0, NULL);
	for (unsigned round = 0; round < 10; round++) {
		for (unsigned i = 0; i < 8; i++)
			call_on(pair.client, with_bulk(ULNET_BULK_PULL, BULK), &many[i]);
		UNTIL(pair.held_count == 8);
		done.count = 0;
		sim_node_freeze(pair.a, round % 2 == 0);
		while (pair.held_count != 0)
			CHECK_EQ(ulnet_request_pull(next_request(), 0, BUF(far, BULK),
						    reply_when_done, &done),
				 0);
		for (unsigned steps = 0; steps < round; steps++)
			sim_step(world, world->now);
		service_stop();
		CHECK_EQ(done.count, 8);
		sim_node_freeze(pair.a, false);
		client_stop(pair.client);
		for (unsigned i = 0; i < 8; i++)
			CHECK_EQ(many[i].count, 1);
		sim_run_idle(world);
		service_start(0);
		pair.client = client_start(pair.a, 0);
		echo_on(pair.client, 100);
	}
	pair_stop();
}

TEST(stopping_the_core_ends_everything)
{
	struct ulnet_call call = {.size = sizeof(call), .fn = note_result};
	struct ulnet_request *request;

	pair_start(1, NULL);
	for (unsigned i = 0; i < 8; i++)
		call_on(pair.client, with_bulk(i % 2 * ULNET_BULK_PULL, i % 2), &many[i]);
	request = next_request();
	sim_core_stop(pair.a, 0);
	for (unsigned i = 0; i < 8; i++)
		CHECK(many[i].count == 1 && many[i].status < 0);
	CHECK_EQ(ulnet_call_start(pair.client, &call, NULL), -ESHUTDOWN);
	sim_core_stop(pair.b, 0);
	CHECK_EQ(ulnet_service_destroy(pair.service), -EAGAIN);
	done.count = 0;
	CHECK_EQ(ulnet_request_reply(request, REPLY(.fn = note_done, .arg = &done)), 0);
	CHECK(done.count == 1 && done.status == -ESHUTDOWN);
	pair_stop();
}

/* Returns the errno of the reply, or 0 without one. */
static uint32_t
send_raw(struct rq_request request, uint32_t length)
{
	struct op *replies;
	uint32_t error = 0;

	replies = EXPOSE(pair.a, .portal = ULNET_REPLY_PORTAL,
			 .flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND);
	PUT(pair.a, pair.b, .match_bits = RQ_BITS_REQUEST, .header_data = 9,
	    .buf = flat(&request, length));
	rig_run_for(50);
	if (replies->latest.header_data == 9)
		memcpy(&error, replies->lent, sizeof(error));
	cancel(replies);
	CHECK_EQ(outcome(replies), -ECANCELED);
	return le32toh(error);
}

TEST(malformed_requests_are_answered_or_dropped)
{
	pair_start(1, NULL);
	CHECK_EQ(send_raw((struct rq_request){.version = 1}, 24), EPROTONOSUPPORT);
	CHECK_EQ(send_raw((struct rq_request){.version = RQ_VERSION, .flags = 0x80}, 24), EPROTO);
	CHECK_EQ(send_raw((struct rq_request){.version = RQ_VERSION, .inline_length = 1}, 24),
		 EPROTO);
	for (uint32_t length = 0; length < 24; length++)
		CHECK_EQ(send_raw((struct rq_request){.version = RQ_VERSION}, length),
			 length < 16 ? 0 : EPROTO);
	CHECK_EQ(pair.arrivals, 0);
	echo_on(pair.client, 10);
	pair_stop();
}

static void
note_time(void *arg)
{
	*(uint64_t *)arg = ulnet_time_ns(pair.a->cores[0]);
}

TEST(timers_fire_once_and_on_time)
{
	struct ulnet_timer *timer;
	uint64_t fired = 0, began;

	pair_start(0, NULL);
	CHECK_EQ(ulnet_timer_create(pair.a->cores[0], note_time, &fired, &timer), 0);
	began = world->now;
	ulnet_timer_start(timer, 10);
	ulnet_timer_start(timer, 5000);
	rig_run_for(12000);
	CHECK(fired >= began + 5000 * UL_MS && fired <= began + 5010 * UL_MS);
	ulnet_timer_start(timer, 0);
	sim_exec_step(&pair.a->execs[0]);
	CHECK(fired > began + 11000 * UL_MS);

	fired = 0;
	ulnet_timer_start(timer, 10);
	ulnet_timer_stop(timer);
	rig_run_for(100);
	ulnet_timer_start(timer, 3000);
	sim_core_stop(pair.a, 0);
	rig_run_for(4000);
	CHECK_EQ(fired, 0);
	ulnet_timer_destroy(timer);
	pair_stop();
}

TEST(the_wait_after_a_failed_dial_is_tunable)
{
	static const uint64_t waits_ms[] = {100, 200, 300, 300};

	pair_start(0, LIST("min_reconnect=0.1", "max_reconnect=0.3"));
	service_stop();
	sim_node_stop(pair.b);
	for (size_t i = 0; i < 2 * UL_COUNT(waits_ms); i++) {
		call_on(pair.client, NO_BULK, &got);
		UNTIL(got.count == 1);
		CHECK_EQ(got.status, i % 2 == 0 ? -ECONNREFUSED : -EHOSTDOWN);
		rig_run_for(i % 2 == 0 ? waits_ms[i / 2] - 20 : 30);
	}
	pair_stop();
}
