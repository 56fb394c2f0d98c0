/* SPDX-License-Identifier: BSD-3-Clause */
/* Each client's share of a service, beside clients that stop, resend or come in crowds. */
#include <sys/mman.h>
#include <unistd.h>

#include "held_service.h"

#define DEPTH 128
#define CROWD 10000
#define INCAST 100
#define FEW_SLOTS 512

static uint8_t near[65536], far[65536];
static struct outcome many[DEPTH];
static unsigned succeeded;

static void
answer_all(void)
{
	while (pair.held_count != 0)
		CHECK_EQ(ulnet_request_reply(next_request(), NULL), 0);
}

static void
count_success(const struct ulnet_call_result *result, void *arg)
{
	(void)arg;
	succeeded += result->status == 0;
}

static void
start_calls(struct ulnet_client *client, unsigned count, struct ulnet_call call)
{
	call.size = sizeof(call);
	call.fn = count_success;
	while (count-- != 0)
		CHECK_EQ(ulnet_call_start(client, &call, NULL), 0);
}

/* How many calls of the pair's client the service takes at once. Nothing else may be held. */
static unsigned
healthy_depth(void)
{
	unsigned depth;

	start_calls(pair.client, DEPTH, (struct ulnet_call){0});
	rig_run_for(20);
	depth = pair.held_count;
	while (pair.held_count != 0) {
		answer_all();
		rig_run_for(1);
	}
	return depth;
}

static void
start_reads(struct ulnet_client *client, unsigned count)
{
	start_calls(client, count,
		    (struct ulnet_call){.access = ULNET_BULK_PUSH, .bulk = flat(near, 65536)});
	rig_run_for(20);
}

static void
answer_reads(void)
{
	while (pair.held_count != 0)
		CHECK_EQ(ulnet_request_reply(next_request(), REPLY(.data = flat(far, 65536))), 0);
}

/* The depth that a client gets beside @count that have stopped with DEPTH reads each. */
static unsigned
depth_beside_stopped_readers(uint32_t requests, unsigned count)
{
	struct ulnet_client *clients[20];
	struct sim_node *nodes[20];
	unsigned depth;

	pair_start(requests, NULL);
	for (unsigned i = 0; i < count; i++) {
		nodes[i] = sim_node_add(world, &(struct sim_node_config){0});
		clients[i] = client_start(nodes[i], DEPTH);
		start_reads(clients[i], DEPTH);
		sim_node_freeze(nodes[i], true);
		answer_reads();
		rig_run_for(400);
	}
	depth = healthy_depth();
	for (unsigned i = 0; i < count; i++) {
		sim_node_freeze(nodes[i], false);
		client_stop(clients[i]);
	}
	rig_run_for(400);
	answer_all();
	rig_run_for(400);
	CHECK_EQ(healthy_depth(), DEPTH);
	pair_stop();
	return depth;
}

TEST(stopped_readers_leave_slots_for_others)
{
	CHECK_EQ(depth_beside_stopped_readers(0, 20), DEPTH);
	CHECK(depth_beside_stopped_readers(FEW_SLOTS, 8) >= 3);
}

/* Each node has more replies due than it may have descriptors. */
TEST(a_reply_that_lacks_a_descriptor_does_not_wait_behind_a_stopped_peers)
{
	struct ulnet_client *clients[4];
	struct sim_node *stopped;

	pair_start(0, LIST("ntx=4", "pool_growth=1"));
	stopped = sim_node_add(world, &(struct sim_node_config){0});
	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		clients[i] = client_start(i < 2 ? stopped : pair.a, DEPTH);
		start_reads(clients[i], DEPTH);
	}
	CHECK_EQ(pair.held_count, UL_COUNT(clients) * DEPTH);
	sim_node_freeze(stopped, true);
	succeeded = 0;
	answer_reads();
	AWAIT(succeeded == 2 * DEPTH, 250);
	sim_node_freeze(stopped, false);
	UNTIL(succeeded == 4 * DEPTH);
	for (unsigned i = 0; i < UL_COUNT(clients); i++)
		client_stop(clients[i]);
	pair_stop();
}

TEST(calls_that_time_out_and_start_again_take_no_further_slots)
{
	struct ulnet_request *hung[DEPTH];
	struct ulnet_client *resender;

	pair_start(FEW_SLOTS, NULL);
	resender = client_start(pair.a, DEPTH);
	for (unsigned round = 0; round < 6; round++) {
		start_calls(resender, DEPTH, (struct ulnet_call){.timeout_ms = 200});
		rig_run_for(250);
		CHECK_EQ(pair.held_count, DEPTH);
	}
	for (unsigned i = 0; i < DEPTH; i++)
		hung[i] = next_request();
	CHECK_EQ(healthy_depth(), DEPTH);

	/* Calls beyond the share wait in the client, and are served once there is room. */
	for (unsigned i = 0; i < DEPTH; i++)
		call_on(resender, (struct ulnet_call){0}, &many[i]);
	rig_run_for(3000);
	CHECK_EQ(pair.held_count, 0);
	for (unsigned i = 0; i < DEPTH; i++)
		CHECK_EQ(ulnet_request_reply(hung[i], NULL), 0);
	for (unsigned i = 0; i < DEPTH; i++)
		CHECK_EQ(ulnet_request_reply(next_request(), NULL), 0);
	rig_run_for(10);
	for (unsigned i = 0; i < DEPTH; i++)
		CHECK(many[i].count == 1 && many[i].status == 0);
	client_stop(resender);
	pair_stop();
}

static bool stuck;

/* Requests with a message need something that may be stuck. */
static void
defer_if_stuck(struct ulnet_request *request, void *arg)
{
	(void)arg;
	CHECK_EQ(stuck && request->length != 0 ? ulnet_request_defer(request)
					       : ulnet_request_reply(request, NULL),
		 0);
}

TEST(deferred_calls_wait_cheaply_and_let_the_same_client_go_on)
{
	struct outcome got;

	pair_start(FEW_SLOTS, NULL);
	pair.serve = defer_if_stuck;
	stuck = true;
	for (unsigned i = 0; i < 100; i++)
		call_on(pair.client,
			(struct ulnet_call){
				.message = "", .length = 1, .timeout_ms = i == 0 ? 1000 : 0},
			&many[i]);
	rig_run_for(5000);
	CHECK(pair.arrivals < 100 + 40);
	CHECK(many[0].status == -ETIMEDOUT && many[1].count == 0);
	call_on(pair.client, (struct ulnet_call){0}, &got);
	AWAIT(got.count == 1, 5);
	stuck = false;
	rig_run_for(300);
	for (unsigned i = 1; i < 100; i++)
		CHECK(many[i].count == 1 && many[i].status == 0);
	pair_stop();
}

TEST(stalled_clients_do_not_shrink_the_share_of_the_others)
{
	static struct ulnet_client *clients[200];
	struct ulnet_request *hung[UL_COUNT(clients)];

	pair_start(FEW_SLOTS, NULL);
	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		clients[i] = client_start(pair.a, 1);
		start_calls(clients[i], 1, (struct ulnet_call){0});
		hung[i] = next_request();
	}
	rig_run_for(400);
	healthy_depth();
	CHECK_EQ(healthy_depth(), DEPTH);
	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		CHECK_EQ(ulnet_request_reply(hung[i], NULL), 0);
		client_stop(clients[i]);
	}
	pair_stop();
}

static bool
is_resident(void *addr)
{
	unsigned char flags;

	CHECK_EQ(mincore((char *)addr - (uintptr_t)addr % (uintptr_t)getpagesize(), 1, &flags), 0);
	return flags & 1;
}

TEST(slots_give_back_the_memory_of_a_burst)
{
	static struct ulnet_request *burst[16 * DEPTH];
	struct ulnet_client *clients[16];

	pair_start(4096, NULL);
	for (unsigned i = 0; i < UL_COUNT(clients); i++)
		clients[i] = client_start(pair.a, DEPTH);
	for (unsigned round = 0; round < 2; round++) {
		unsigned resident = 0;

		for (unsigned i = 0; i < UL_COUNT(clients); i++)
			start_calls(clients[i], DEPTH, (struct ulnet_call){0});
		UNTIL(pair.held_count == UL_COUNT(burst));
		memcpy(burst, pair.held, sizeof(burst));
		answer_all();
		for (unsigned tick = 0; tick < 30; tick++) {
			rig_run_for(100);
			CHECK_EQ(healthy_depth(), DEPTH);
		}
		for (unsigned i = 0; i < UL_COUNT(burst); i++)
			resident += is_resident(burst[i]);
		CHECK(resident <= 512 + DEPTH);
	}
	for (unsigned i = 0; i < UL_COUNT(clients); i++)
		client_stop(clients[i]);
	pair_stop();
}

struct caller {
	struct ulnet_client *client;
	unsigned served;
};

static void call_again(const struct ulnet_call_result *result, void *arg);

static void
call_for_ever(struct caller *caller)
{
	struct ulnet_call call = {.size = sizeof(call), .fn = call_again, .arg = caller};

	CHECK_EQ(ulnet_call_start(caller->client, &call, NULL), 0);
}

static void
call_again(const struct ulnet_call_result *result, void *arg)
{
	struct caller *caller = arg;

	if (result->status != 0)
		return;
	caller->served++;
	call_for_ever(caller);
}

/*
 * Clients of @depth calls each join one after another, and the service answers in order of arrival.
 * Returns the slowest client's calls as a fraction of the mean.
 */
static double
fairness(unsigned count, unsigned depth, unsigned rounds)
{
	static struct caller callers[CROWD];
	unsigned least = UINT32_MAX, total = 0;

	pair_start_with(FEW_SLOTS, (struct sim_node_config){.max_exposed = 2 * CROWD});
	for (unsigned i = 0; i < count; i++) {
		callers[i] = (struct caller){client_start(pair.a, depth), 0};
		for (unsigned k = 0; k < depth; k++)
			call_for_ever(&callers[i]);
		if (i < INCAST || i % 64 == 0)
			sim_run_idle(world);
	}
	for (unsigned round = 0; round < rounds; round++) {
		sim_run_idle(world);
		answer_all();
	}
	for (unsigned i = 0; i < count; i++) {
		least = UL_MIN(least, callers[i].served);
		total += callers[i].served;
		ulnet_client_destroy(callers[i].client);
	}
	stuck = false;
	pair.serve = defer_if_stuck;
	answer_all();
	for (unsigned i = 0; i < count; i++)
		client_stop(callers[i].client);
	pair_stop();
	return (double)least * count / total;
}

TEST(an_incast_is_fair)
{
	CHECK(fairness(INCAST, 32, 100) >= 0.8);
}

TEST(none_of_ten_thousand_clients_starves)
{
	CHECK(fairness(CROWD, 2, 110) >= 0.5);
}
