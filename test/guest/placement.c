/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where cores run and where their memory lies, as the kernel sees it: placement NID PEER.
 * It is for the guest, which has CPUs 0 and 2 on node 0, CPU 1 on node 1, and hugepages on both.
 */
#include <errno.h>
#include <numaif.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ulnet/ulnet.h>

#include "rig/rig.h"

#define CORES 2
#define MGMT_CPU 2

/* Enough buffers of each size that the last is from a 2 MiB pool, which gets a hugepage. */
static const struct {
	size_t size;
	unsigned count;
} sizes[] = {{4096, 600}, {65536, 40}, {ULNET_MAX_PAYLOAD, 3}};
#define SIZES (sizeof(sizes) / sizeof(sizes[0]))

struct sighting {
	struct ulnet_core_info info;
	int cpu;
	bool pinged;
	int ping_status;
	void *first[SIZES], *last[SIZES];
};

static struct sighting seen[CORES];
static atomic_int mgmt_cpu = -1;
static struct ulnet_nid peer;

/* The one CPU that this thread may run on, or -1. */
static int
pinned_cpu(void)
{
	cpu_set_t set;

	return sched_getaffinity(0, sizeof(set), &set) == 0 && CPU_COUNT(&set) == 1 ? sched_getcpu()
										    : -1;
}

/* The caller runs on node 0, so a page on node 1 was put there by policy, not by first touch. */
static int
node_of(void *addr)
{
	int node;

	*(volatile char *)addr = 1;
	return move_pages(0, 1, &addr, NULL, &node, 0) == 0 ? node : -1;
}

static long
page_kib_of(const void *addr)
{
	static const char label[] = "KernelPageSize:";
	FILE *maps = fopen("/proc/self/smaps", "re");
	bool inside = false;
	char line[512];
	long kib = -1;

	if (maps == NULL)
		return -1;
	while (fgets(line, sizeof(line), maps) != NULL) {
		char *rest;
		uintptr_t start = strtoul(line, &rest, 16);

		if (*rest == '-')
			inside = start <= (uintptr_t)addr &&
				 (uintptr_t)addr < strtoul(rest + 1, NULL, 16);
		else if (inside && strncmp(line, label, strlen(label)) == 0)
			kib = strtol(line + strlen(label), NULL, 10);
	}
	fclose(maps);
	return kib;
}

static void
on_peer(const struct ulnet_nid *nid, enum ulnet_peer_state state, int status, void *arg)
{
	(void)nid;
	(void)status;
	(void)arg;
	if (state == ULNET_PEER_UP)
		mgmt_cpu = pinned_cpu();
}

static void
on_ping(const struct ulnet_event *event, void *arg)
{
	struct sighting *mine = arg;

	mine->ping_status = event->status;
	mine->pinged = true;
}

/* The buffers are kept until the engine is destroyed. */
static int
take_buffers(struct ulnet_core *core, struct sighting *mine, size_t i)
{
	int rc = 0;

	for (unsigned n = 0; n < sizes[i].count && rc == 0; n++) {
		void **buffer = n == 0 ? &mine->first[i] : &mine->last[i];

		while ((rc = ulnet_buf_get(core, sizes[i].size, buffer)) == -EAGAIN)
			ulnet_poll(core);
	}
	return rc;
}

static int
look_around(struct ulnet_core *core, void *arg)
{
	struct ulnet_core_info info = {.size = sizeof(info)};
	struct ulnet_op ping = {
		.size = sizeof(ping), .peer = peer, .fn = on_ping, .timeout_ms = 30000};
	struct sighting *mine;
	int rc = ulnet_core_get_info(core, &info);

	(void)arg;
	if (rc != 0 || info.index >= CORES)
		return -EINVAL;
	mine = &seen[info.index];
	mine->info = info;
	mine->cpu = pinned_cpu();
	for (size_t i = 0; i < SIZES && rc == 0; i++)
		rc = take_buffers(core, mine, i);
	ping.arg = mine;
	if (rc == 0)
		rc = ulnet_ping(core, &ping, NULL);
	while (rc == 0 && !mine->pinged)
		ulnet_poll(core);
	return rc;
}

TEST(each_core_is_pinned_and_reaches_the_peer)
{
	for (int i = 0; i < CORES; i++) {
		CHECK_EQ(seen[i].cpu, i);
		CHECK_EQ(seen[i].info.cpu, i);
		CHECK_EQ(seen[i].ping_status, 0);
	}
}

TEST(management_runs_on_its_own_lcore)
{
	CHECK_EQ(mgmt_cpu, MGMT_CPU);
}

TEST(pool_buffers_lie_on_their_cores_node)
{
	for (int i = 0; i < CORES; i++) {
		CHECK_EQ(seen[i].info.numa_node, i);
		for (size_t s = 0; s < SIZES; s++) {
			CHECK_EQ(node_of(seen[i].first[s]), i);
			CHECK_EQ(node_of(seen[i].last[s]), i);
		}
	}
}

TEST(grown_pools_lie_in_hugepages)
{
	for (int i = 0; i < CORES; i++)
		for (size_t s = 0; s < SIZES; s++)
			CHECK_EQ(page_kib_of(seen[i].last[s]), 2048);
}

int
main(int argc, char **argv)
{
	static const char *const eal_args[] = {"--no-pci", "-l", "0-2", NULL};
	struct ulnet_engine_opts opts = {
		.size = sizeof(opts),
		.flags = ULNET_ENGINE_MGMT_LCORE,
		.eal_args = eal_args,
		.mgmt_lcore = MGMT_CPU,
	};
	struct ulnet_net_opts net = {.size = sizeof(net), .peer_fn = on_peer};
	struct ulnet_engine *engine;
	int rc;

	if (argc != 3 || ulnet_nid_parse(argv[1], &net.nid) != 0 ||
	    ulnet_nid_parse(argv[2], &peer) != 0) {
		fputs("usage: placement NID PEER\n", stderr);
		return 2;
	}
	rc = ulnet_engine_create(&opts, &engine);
	if (rc == 0)
		rc = ulnet_net_add(engine, &net, NULL);
	if (rc == 0)
		rc = ulnet_launch(engine, look_around, NULL);
	if (rc != 0) {
		fprintf(stderr, "placement: %s (%s)\n", ulnet_last_error(), strerror(-rc));
		return 1;
	}
	rc = test_main(1, argv);
	return ulnet_engine_destroy(engine) != 0 ? 1 : rc;
}
