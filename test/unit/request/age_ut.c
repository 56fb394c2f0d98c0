/* SPDX-License-Identifier: BSD-3-Clause */
/* What time does to a client, to requests that wait for a service, and to those it leaves. */
#include "held_service.h"

#define WAITING 6
#define CROWD 1000

static struct outcome first, got, many[CROWD];

static void
answer(struct ulnet_request *request, const struct outcome *outcome)
{
	CHECK_EQ(ulnet_request_reply(request, NULL), 0);
	UNTIL(outcome->count == 1);
	CHECK(outcome->status == 0 && outcome->result.replied);
}

TEST(a_client_that_was_idle_still_notices_a_lost_connection)
{
	pair_start(0, NULL);
	for (unsigned idle_ms = 990; idle_ms < 1020; idle_ms++) {
		struct ulnet_request *request;

		call_on(pair.client, (struct ulnet_call){0}, &got);
		answer(next_request(), &got);
		rig_run_for(idle_ms);
		call_on(pair.client, (struct ulnet_call){0}, &got);
		request = next_request();
		rig_run_for(2500);
		CHECK_EQ(got.count, 0);
		CHECK(sim_cut(pair.a->hca, pair.b->hca) > 0);
		AWAIT(got.count == 1, 100);
		CHECK_EQ(got.status, -ECONNRESET);
		CHECK_EQ(ulnet_request_reply(request, NULL), 0);
		sim_run_idle(world);
	}
	pair_stop();
}

/* Start the pair with a service of one slot, and return the request that fills it. */
static struct ulnet_request *
fill_the_service(const char *const *settings)
{
	pair_start(1, settings);
	call_on(pair.client, (struct ulnet_call){0}, &first);
	return next_request();
}

/* Each client may have one call under way, so each waiting request needs its own. */
static struct ulnet_client *
start_waiting_call(uint32_t timeout_ms, struct outcome *outcome)
{
	struct ulnet_client *client = client_start(pair.a, 1);
	uint64_t before = counter(pair.b, "parked");

	call_on(client, (struct ulnet_call){.timeout_ms = timeout_ms}, outcome);
	UNTIL(counter(pair.b, "parked") == before + 1);
	return client;
}

TEST(a_deadline_counts_from_the_arrival)
{
	static const char *const rendezvous[] = {"max_immediate=0", NULL};
	const char *const *settings[] = {NULL, rendezvous};

	for (size_t i = 0; i < UL_COUNT(settings); i++) {
		struct ulnet_request *request = fill_the_service(settings[i]);
		uint64_t deadline = world->now + 5000 * UL_MS;
		struct ulnet_client *client = start_waiting_call(5000, &got);

		rig_run_for(3000);
		answer(request, &first);
		request = next_request();
		CHECK(request->deadline_ns + 10 * UL_MS > deadline);
		CHECK(request->deadline_ns < deadline + 10 * UL_MS);
		answer(request, &got);
		client_stop(client);
		pair_stop();
	}
}

TEST(a_request_that_expired_while_waiting_is_not_run)
{
	struct ulnet_request *request = fill_the_service(NULL);
	struct ulnet_client *client = start_waiting_call(300, &got);

	rig_run_for(1000);
	CHECK(got.count == 1 && got.status == -ETIMEDOUT);
	answer(request, &first);
	rig_run_for(100);
	CHECK_EQ(pair.arrivals, 1);

	call_on(client, (struct ulnet_call){0}, &got);
	answer(next_request(), &got);
	client_stop(client);
	pair_stop();
}

TEST(every_call_of_a_crowd_outlasts_a_long_pause)
{
	static struct ulnet_client *clients[CROWD];

	for (unsigned tcp = 0; tcp <= 1; tcp++) {
		pair_start_with(4, (struct sim_node_config){.tcp = tcp});
		for (unsigned i = 0; i < CROWD; i++) {
			clients[i] = client_start(pair.a, 1);
			call_on(clients[i], (struct ulnet_call){.timeout_ms = 300000}, &many[i]);
		}
		rig_run_for(200000);
		for (unsigned i = 0; i < CROWD; i++)
			CHECK_EQ(ulnet_request_reply(next_request(), NULL), 0);
		for (unsigned i = 0; i < CROWD; i++) {
			UNTIL(many[i].count == 1);
			CHECK_EQ(many[i].status, 0);
			client_stop(clients[i]);
		}
		pair_stop();
	}
}

TEST(a_destroyed_service_refuses_the_waiting_requests)
{
	struct ulnet_request *request = fill_the_service(NULL);
	struct ulnet_client *clients[WAITING];

	for (unsigned i = 0; i < WAITING; i++)
		clients[i] = start_waiting_call(0, &many[i]);
	CHECK_EQ(ulnet_service_destroy(pair.service), -EAGAIN);
	CHECK_EQ(ulnet_request_reply(request, NULL), 0);
	service_stop();
	service_start(0);
	rig_run_for(100);
	CHECK_EQ(pair.arrivals, 1);
	for (unsigned i = 0; i < WAITING; i++) {
		CHECK(many[i].count == 1 && many[i].status == -ESHUTDOWN && many[i].result.replied);
		client_stop(clients[i]);
	}
	pair_stop();
}

TEST(nothing_waits_on_a_portal_without_a_service)
{
	pair_start(0, NULL);
	service_stop();
	call_on(pair.client, (struct ulnet_call){.timeout_ms = 500}, &got);
	rig_run_for(100);
	CHECK_EQ(counter(pair.b, "parked"), 0);
	service_start(0);
	UNTIL(got.count == 1);
	CHECK(got.status == -ETIMEDOUT && pair.arrivals == 0);
	pair_stop();
}

TEST(another_service_of_the_portal_inherits_the_waiting_requests)
{
	struct ulnet_request *request = fill_the_service(NULL), *other;
	struct ulnet_service *leaving = pair.service;
	struct ulnet_client *second = client_start(pair.a, 1), *third;

	service_start(1);
	call_on(second, (struct ulnet_call){0}, &many[0]);
	other = next_request();
	third = start_waiting_call(0, &got);
	CHECK_EQ(ulnet_service_destroy(leaving), -EAGAIN);
	answer(request, &first);
	UNTIL(ulnet_service_destroy(leaving) == 0);
	answer(other, &many[0]);
	answer(next_request(), &got);
	client_stop(second);
	client_stop(third);
	pair_stop();
}
