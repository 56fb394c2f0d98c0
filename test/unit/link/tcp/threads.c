/* SPDX-License-Identifier: BSD-3-Clause */
/* Two engines on tcp that load each other, with every data core on a thread of its own. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "e2e/load.h"
#include "rig/kind.h"
#include "rig/rig.h"

#define CORES 3
#define OPS_PER_CORE 300

struct side;

struct worker {
	pthread_t thread;
	struct side *side;
	uint32_t index;
	struct load load;
	atomic_bool stopping;
	_Atomic uint64_t succeeded, failed;
};

struct side {
	struct ulnet_engine *engine;
	struct ulnet_nid nid, peer;
	uint32_t timeout_ms; /* of the operations of its last core */
	struct worker workers[CORES];
};

static struct side sides[2];

/* Only the first core takes PUTs and only the last serves GETs, so requests cross between cores. */
static void *
work(void *arg)
{
	struct worker *worker = arg;
	bool last = worker->index == CORES - 1;
	struct load_opts opts = {
		.peer = worker->side->peer,
		.timeout_ms = last ? worker->side->timeout_ms : 2000,
		.plain_memory = true,
		.no_sinks = worker->index != 0,
		.no_source = !last,
	};

	load_start(&worker->load, worker->side->engine, worker->index, &opts);
	while (!worker->stopping) {
		if (!load_step(&worker->load))
			sched_yield();
		/* Relaxed, so that the test adds no ordering that could hide a race. */
		atomic_store_explicit(&worker->succeeded, worker->load.succeeded,
				      memory_order_relaxed);
		atomic_store_explicit(&worker->failed, worker->load.failed, memory_order_relaxed);
	}
	load_stop(&worker->load);
	return NULL;
}

static void
start_worker(struct worker *worker)
{
	worker->stopping = false;
	worker->succeeded = 0;
	CHECK_EQ(pthread_create(&worker->thread, NULL, work, worker), 0);
}

static void
join_worker(struct worker *worker)
{
	worker->stopping = true;
	pthread_join(worker->thread, NULL);
	CHECK_EQ(worker->load.wrong, 0);
	CHECK_EQ(worker->load.in_flight, 0);
}

static void
open_side(struct side *side, const char *setting)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	const char *const *settings = LIST("conns_per_peer=3", "lazy_limit=4", setting);
	struct ulnet_net *net;

	side->engine = engine_start(
		(struct node_config){.tcp = true, .cores = CORES, .settings = settings}, &net);
	CHECK_EQ(ulnet_portal_set_lazy(side->engine, LOAD_PUT_PORTAL, true), 0);
	CHECK_EQ(ulnet_net_get_info(net, &info), 0);
	side->nid = info.nid;
}

static void
start(const char *setting, uint32_t timeout_ms)
{
	rig_port = free_port();
	open_side(&sides[0], setting);
	open_side(&sides[1], setting);
	for (unsigned s = 0; s < 2; s++) {
		sides[s].peer = sides[!s].nid;
		sides[s].timeout_ms = timeout_ms;
		for (uint32_t i = 0; i < CORES; i++) {
			sides[s].workers[i].side = &sides[s];
			sides[s].workers[i].index = i;
			start_worker(&sides[s].workers[i]);
		}
	}
}

/* Wait until the first @cores cores of each side have made progress. Portals change meanwhile. */
static void
await_progress(unsigned cores)
{
	uint64_t deadline = real_ns() + LOAD_PATIENCE_NS, goals[2 * CORES];
	bool lazy = false;

	for (unsigned i = 0; i < 2 * cores; i++)
		goals[i] = sides[i % 2].workers[i / 2].succeeded + OPS_PER_CORE;
	for (unsigned i = 0; i < 2 * cores; i++) {
		while (sides[i % 2].workers[i / 2].succeeded < goals[i]) {
			CHECK(real_ns() < deadline);
			lazy = !lazy;
			CHECK_EQ(ulnet_portal_set_lazy(sides[i % 2].engine, 9, lazy), 0);
			usleep(2000);
		}
	}
}

static void
stop(void)
{
	for (unsigned i = 0; i < 2 * CORES; i++)
		sides[i % 2].workers[i / 2].stopping = true;
	for (unsigned i = 0; i < 2 * CORES; i++)
		join_worker(&sides[i % 2].workers[i / 2]);
	for (unsigned s = 0; s < 2; s++) {
		CHECK(counter(&sides[s], "forwarded") > 0);
		CHECK_EQ(counter(&sides[s], "protocol_errors"), 0);
		CHECK_EQ(ulnet_engine_destroy(sides[s].engine), 0);
	}
}

TEST(cores_load_each_other_and_stop_under_load)
{
	start(NULL, 2000);
	await_progress(CORES);
	stop();
}

TEST(cores_load_each_other_with_the_kernels_protocol)
{
	start("extensions=0", 2000);
	await_progress(CORES);
	stop();
}

TEST(operations_expire_and_a_core_restarts_under_load)
{
	start("tx_buffer_size=65536", 1);
	await_progress(CORES - 1);
	join_worker(&sides[0].workers[1]);
	start_worker(&sides[0].workers[1]);
	await_progress(CORES - 1);
	stop();
}

static uint64_t
failures(void)
{
	uint64_t sum = 0;

	for (unsigned i = 0; i < 2 * CORES; i++)
		sum += sides[i % 2].workers[i / 2].failed;
	return sum;
}

/* Pipes do not count: ThreadSanitizer opens two when it first needs its symbolizer. */
static unsigned
count_descriptors(void)
{
	struct stat about;
	unsigned count = 0;

	for (int fd = 0; fd < 1024; fd++) {
		char path[32];

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		count += stat(path, &about) == 0 && !S_ISFIFO(about.st_mode);
	}
	return count;
}

TEST(a_second_rail_comes_and_goes_under_load)
{
	struct ulnet_net *rails[2];
	unsigned descriptors;
	uint64_t early_failures;

	/* EAL keeps the descriptors that it opens for the first engine. */
	CHECK_EQ(ulnet_engine_destroy(engine_start((struct node_config){0}, NULL)), 0);
	descriptors = count_descriptors();
	start(NULL, 2000);
	await_progress(CORES);
	early_failures = failures(); /* GETs that came before their buffer */
	for (unsigned round = 0; round < 3; round++) {
		for (unsigned s = 0; s < 2; s++)
			CHECK_EQ(engine_add_net(sides[s].engine, (struct node_config){.tcp = true},
						&rails[s]),
				 0);
		await_progress(CORES);
		for (unsigned s = 0; s < 2; s++)
			CHECK_EQ(ulnet_net_remove(rails[s]), 0);
	}
	await_progress(CORES);
	CHECK_EQ(failures(), early_failures);
	stop();
	CHECK_EQ(count_descriptors(), descriptors);
}
