/* SPDX-License-Identifier: BSD-3-Clause */
/* A real engine as its own selftest peer. Its cores, each on a thread, share one session. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "console.h"
#include "util/bytes.h"

#define CORES 3

static struct ulnet_engine *engine;
static struct ulnet_selftest *selftest;
static struct ulnet_core *cores[CORES];
static struct ulnet_selftest_core *attached[CORES];
static struct ulnet_nid self;
static atomic_bool stopping;
static struct msg reply;
static struct op *replies;

static int
join(uint32_t index)
{
	int rc = ulnet_core_attach(engine, index, &cores[index]);

	return rc != 0 ? rc : ulnet_selftest_attach(selftest, cores[index], &attached[index]);
}

static void
poll_once(uint32_t index)
{
	if (ulnet_poll(cores[index]) + ulnet_selftest_poll(attached[index], real_ns()) == 0)
		sched_yield();
}

static int
leave(uint32_t index)
{
	while (ulnet_selftest_detach(attached[index]) == -EAGAIN)
		poll_once(index);
	return ulnet_core_detach(cores[index]);
}

static void *
run_core(void *arg)
{
	uint32_t index = (uint32_t)(uintptr_t)arg;

	if (join(index) != 0)
		return arg;
	while (!stopping)
		poll_once(index);
	return leave(index) == 0 ? NULL : arg;
}

static struct msg
order(uint32_t service, struct msg request)
{
	unsigned before = replies->requests;
	struct op put = {0};

	request = with(request, 24, 8, 1);
	op_start(ulnet_put, cores, self,
		 (struct op_args){.into = &put,
				  .portal = 51,
				  .match_bits = service,
				  .buf = flat(&request, MSG_SIZE)});
	while (replies->requests == before || !put.ended)
		poll_once(0);
	memcpy(&reply, replies->lent, MSG_SIZE);
	CHECK_EQ(get(reply, 24, 4), 0);
	return reply;
}

/* A new session that replaces the one before, under load. */
static void
run_session(uint64_t stamp, uint64_t rpcs)
{
	struct msg stat = with(recorded(KERNEL_STAT), 40, 8, stamp);

	order(MAKE, with(with(recorded(KERNEL_MAKE_SESSION), 40, 8, stamp), 48, 4, 1));
	for (uint32_t direction = READ; direction <= WRITE; direction++) {
		struct test_spec spec = {BRW, FOREVER, 6, direction, FULL, 8192, false};

		order(ADD_TEST, with(test_request(spec), 48, 8, stamp));
	}
	order(BATCH, with(recorded(KERNEL_BATCH_RUN), 40, 8, stamp));
	rpcs += get(order(STAT, stat), SENT, 4);
	while (get(order(STAT, stat), SENT, 4) < rpcs)
		CHECK_EQ(get(reply, BRW_ERRORS, 4), 0);
}

TEST(sessions_come_and_go_under_load)
{
	static uint8_t target[12];
	pthread_t threads[CORES];
	struct ulnet_net *net;
	void *failed;

	rig_begin_live();
	engine = engine_start((struct node_config){.cores = CORES}, &net);
	self = net_nid(net);
	CHECK_EQ(ulnet_selftest_create(engine, NULL, &selftest), 0);
	CHECK_EQ(join(0), 0);
	ul_put64(target, (uint64_t)self.type << 48 | self.addr[0]);
	replies = op_expose(cores, (struct op_args){.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND |
							     ULNET_EXPOSE_REMOTE_OFFSET,
						    .portal = 52,
						    .match_bits = 1});
	op_expose(cores, (struct op_args){.flags = OPEN,
					  .portal = 52,
					  .match_bits = BULK_ID,
					  .buf = flat(target, 12)});
	for (uintptr_t i = 1; i < CORES; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, run_core, (void *)i), 0);
	for (uint64_t stamp = 1; stamp <= 20; stamp++)
		run_session(stamp, 200);
	stopping = true;
	CHECK_EQ(leave(0), 0);
	for (unsigned i = 1; i < CORES; i++)
		CHECK(pthread_join(threads[i], &failed) == 0 && failed == NULL);
	CHECK_EQ(ulnet_selftest_destroy(selftest), 0);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
	rig_end();
}
