/* SPDX-License-Identifier: BSD-3-Clause */
/* A real engine whose cores share one session from threads of their own. It tests itself. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "console.h"
#include "util/bytes.h"

#define CORES 3

static struct ulnet_engine *engine;
static struct ulnet_selftest *selftest;
static struct ulnet_core *cores[CORES];
static struct ulnet_selftest_core *attached[CORES];
static struct ulnet_net_info self = {.size = sizeof(self)};
static atomic_bool stopping;
static struct msg reply;
static bool replied, sent;

static int
join(uint32_t index)
{
	int rc = ulnet_core_attach(engine, index, &cores[index]);

	return rc != 0 ? rc : ulnet_selftest_attach(selftest, cores[index], &attached[index]);
}

static void
poll_once(uint32_t index)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (ulnet_poll(cores[index]) +
		    ulnet_selftest_poll(attached[index], (uint64_t)now.tv_sec * 1000 * UL_MS) ==
	    0)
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

static void
on_event(const struct ulnet_event *event, void *arg)
{
	(void)arg;
	sent |= event->type == ULNET_EVENT_PUT_DONE;
	if (event->data != NULL) {
		memcpy(&reply, event->data, MSG_SIZE);
		replied = true;
	}
}

static void
expose(uint32_t flags, uint64_t id, struct ulnet_buf buf)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = flags | ULNET_EXPOSE_REMOTE_OFFSET,
		.portal = 52,
		.match_bits = id,
		.buf = buf,
		.fn = on_event,
	};

	CHECK_EQ(ulnet_expose(cores[0], &exposure, NULL), 0);
}

static struct msg
order(uint32_t service, struct msg request)
{
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = self.nid,
		.portal = 51,
		.match_bits = service,
		.buf = {.addr = &request, .length = MSG_SIZE},
		.fn = on_event,
	};

	request = with(request, 24, 8, 1);
	replied = sent = false;
	CHECK_EQ(ulnet_put(cores[0], &op, NULL), 0);
	while (!replied || !sent)
		poll_once(0);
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

		order(TEST, with(test_request(spec), 48, 8, stamp));
	}
	order(BATCH, with(recorded(KERNEL_BATCH_RUN), 40, 8, stamp));
	rpcs += get(order(STAT, stat), SENT, 4);
	while (get(order(STAT, stat), SENT, 4) < rpcs)
		CHECK_EQ(get(reply, BRW_ERRORS, 4), 0);
}

static void
sessions_come_and_go_under_load(void)
{
	struct ulnet_engine_opts opts = {.size = sizeof(opts), .cores = CORES};
	static uint8_t target[12];
	pthread_t threads[CORES];
	struct ulnet_net *net;
	void *failed;

	CHECK_EQ(ulnet_engine_create(&opts, &engine), 0);
	CHECK_EQ(ulnet_net_add(engine, NULL, &net), 0);
	CHECK_EQ(ulnet_net_get_info(net, &self), 0);
	CHECK_EQ(ulnet_selftest_create(engine, NULL, &selftest), 0);
	CHECK_EQ(join(0), 0);
	ul_put64(target, (uint64_t)self.nid.type << 48 | self.nid.addr[0]);
	expose(ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND, 1, (struct ulnet_buf){0});
	expose(ULNET_EXPOSE_GET, BULK_ID, (struct ulnet_buf){.addr = target, .length = 12});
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
}

static const struct test_case cases[] = {
	TEST_CASE(sessions_come_and_go_under_load),
};

TEST_MAIN(cases)
