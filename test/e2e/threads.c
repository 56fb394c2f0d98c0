/* SPDX-License-Identifier: BSD-3-Clause */
/* Data cores on threads of their own, while another thread uses every call that allows it. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "load.h"

#define CORES 3
#define OPS_PER_CORE 1000
#define SCRATCH_SIZE 65536

struct worker {
	pthread_t thread;
	uint32_t index;
	struct load load;
};

static struct ulnet_engine *engine;
static struct ulnet_nid target;
static atomic_uint finished;
static atomic_bool stopping;

/* Only the first core takes PUTs and only the last serves GETs, so requests cross between cores. */
static void *
work(void *arg)
{
	struct worker *worker = arg;
	struct load_opts opts = {
		.peer = target,
		.timeout_ms = 2000,
		.plain_memory = true,
		.no_sinks = worker->index != 0,
		.no_source = worker->index != CORES - 1,
	};
	bool counted = false;

	load_start(&worker->load, engine, worker->index, &opts);
	while (!stopping) {
		if (!load_step(&worker->load))
			sched_yield();
		if (!counted && worker->load.succeeded >= OPS_PER_CORE) {
			counted = true;
			finished++;
		}
	}
	load_stop(&worker->load);
	return NULL;
}

static void
count_peer(const struct ulnet_peer_info *info, void *arg)
{
	*(unsigned *)arg += info->connections;
}

/* Returns how many calls failed. */
static int
meddle(struct ulnet_net *net, void *scratch)
{
	struct ulnet_region_opts opts = {
		.size = sizeof(opts), .addr = scratch, .length = SCRATCH_SIZE};
	struct ulnet_net_info info = {.size = sizeof(info)};
	struct ulnet_region *region;
	unsigned connections = 0;
	int failures = 0;
	uint64_t value;
	void *memory;

	for (uint32_t i = 0; ulnet_counter_name(i) != NULL; i++)
		failures += ulnet_counter_read(engine, NULL, ULNET_ALL_CORES, ulnet_counter_name(i),
					       &value) != 0;
	failures += ulnet_net_get_info(net, &info) != 0;
	failures += ulnet_peer_list(net, count_peer, &connections) < 0;
	failures += ulnet_mem_alloc(engine, SCRATCH_SIZE, ULNET_NODE_ANY, &memory) != 0 ||
		    ulnet_mem_free(engine, memory) != 0;
	failures += ulnet_region_register(engine, &opts, &region) != 0 ||
		    ulnet_region_unregister(engine, region) != 0;
	return failures;
}

static void
run_cores(bool with_peer)
{
	static struct worker workers[CORES];
	static _Alignas(4096) char scratch[SCRATCH_SIZE];
	uint64_t deadline = real_ns() + LOAD_PATIENCE_NS, forwarded = 0;
	struct ulnet_nid own = load_nid(0);
	int failures = 0, ending = 0;
	struct ulnet_net *net;
	pid_t peer = 0;

	finished = 0;
	stopping = false;
	target = load_nid(with_peer);
	engine = load_engine(CORES, &own, &net);
	if (with_peer)
		peer = load_spawn_peer(&target, &own, 2);
	for (uint32_t i = 0; i < CORES; i++) {
		workers[i].index = i;
		CHECK_EQ(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
	}
	while ((finished < CORES || forwarded == 0) && real_ns() < deadline) {
		failures += meddle(net, scratch);
		forwarded = engine_counter(engine, "forwarded");
		usleep(2000);
	}
	stopping = true;
	for (uint32_t i = 0; i < CORES; i++)
		pthread_join(workers[i].thread, NULL);
	if (with_peer && kill(peer, SIGTERM) == 0)
		waitpid(peer, &ending, 0);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
	CHECK_EQ(ending, 0);
	CHECK_EQ(failures, 0);
	CHECK_EQ(finished, CORES);
	CHECK(forwarded > 0);
	for (uint32_t i = 0; i < CORES; i++)
		CHECK_EQ(workers[i].load.wrong, 0);
}

TEST(cores_load_each_other)
{
	run_cores(false);
}

TEST(cores_load_another_process_and_stop_under_load)
{
	run_cores(true);
}
