/* SPDX-License-Identifier: BSD-3-Clause */
/* The stepped and the live rig: nodes on the real host, driven by the test's thread. */
#include <stdio.h>
#include <unistd.h>

#include "engine/core.h"
#include "rig/kind.h"

#define MAX_NODES 16
#define LIVE_REST_US UINT64_C(30)

static const struct rig_kind stepped, live;
static struct node nodes[MAX_NODES];
static uint64_t stepped_clock = 1000 * UL_MS;
static unsigned fds_at_start;

static uint64_t
stepped_now(void)
{
	return stepped_clock;
}

void
rig_advance(uint64_t ns)
{
	stepped_clock += ns;
}

static uint64_t
env_now(void *ctx)
{
	(void)ctx;
	return stepped_clock;
}

static void *
env_alloc(void *ctx, size_t size, int numa_node)
{
	struct node *node = ctx;
	void *addr = node->out_of_memory ? NULL : ul_native_alloc(NULL, size, numa_node);

	node->bytes += addr != NULL ? (int64_t)size : 0;
	return addr;
}

static void
env_free(void *ctx, void *addr, size_t size)
{
	((struct node *)ctx)->bytes -= (int64_t)size;
	ul_native_free(NULL, addr, size);
}

static int
find_netdev(void *ctx, uint32_t address, struct ul_netdev *found)
{
	int rc = ul_native_netdevs.find(NULL, address, found);

	if (((struct node *)ctx)->unplugged)
		found->up = false;
	return rc;
}

static int
next_netdev_change(void *ctx, int fd)
{
	struct node *node = ctx;

	if (node->unplugged == node->heard_unplugged)
		return ul_native_netdevs.next_change(NULL, fd);
	node->heard_unplugged = node->unplugged;
	return 0;
}

struct node *
node_create(struct node_config config)
{
	static struct ul_netdev_ops netdevs;
	struct ulnet_engine_opts opts = engine_opts(config);
	struct ul_env env = {
		.now = env_now,
		.alloc = env_alloc,
		.free = env_free,
		.sockets = config.sockets,
		.netdevs = &netdevs,
		.incarnation = config.incarnation != 0 ? config.incarnation : real_ns(),
		.stepped = true,
	};
	struct node *node = nodes;

	CHECK(opts.cores <= NODE_MAX_CORES);
	while (node->engine != NULL)
		CHECK(++node < nodes + MAX_NODES);
	*node = (struct node){0};
	env.ctx = node;
	netdevs = ul_native_netdevs;
	netdevs.find = find_netdev;
	netdevs.next_change = next_netdev_change;
	if (rig_kind == &stepped)
		CHECK_EQ(ul_engine_create(&opts, &env, &node->engine), 0);
	else
		CHECK_EQ(ulnet_engine_create(&opts, &node->engine), 0);
	return node;
}

int
node_add_net(struct node *node, struct node_config config)
{
	int rc = engine_add_net(node->engine, config, &node->net);

	if (rc == 0)
		node->nid = net_nid(node->net);
	return rc;
}

void
node_attach(struct node *node)
{
	for (uint32_t i = 0; i < (uint32_t)ulnet_core_count(node->engine); i++)
		if (node->cores[i] == NULL)
			CHECK_EQ(ulnet_core_attach(node->engine, i, &node->cores[i]), 0);
}

struct node *
node_start(struct node_config config)
{
	struct node *node = node_create(config);

	CHECK_IS(node_add_net(node, config) == 0 ? "" : ulnet_last_error(), "");
	node_attach(node);
	return node;
}

/* ulnet_core_detach() would wait in vain for the peers, which only this thread polls. */
static bool
detach_step(struct node *node, unsigned mask)
{
	bool done = true;

	for (unsigned i = 0; i < NODE_MAX_CORES; i++) {
		if (!(mask >> i & 1) || node->cores[i] == NULL)
			continue;
		if (ul_core_stop_step(node->cores[i]))
			node->cores[i] = NULL;
		else
			done = false;
	}
	return done;
}

uint64_t
node_detach(struct node *node, unsigned mask)
{
	uint64_t began = rig_now();

	for (unsigned i = 0; i < NODE_MAX_CORES; i++)
		if ((mask >> i & 1) && node->cores[i] != NULL)
			ul_core_stop_begin(node->cores[i]);
	WAIT_TIMED(detach_step(node, mask));
	return ms_since(began);
}

void
node_stop(struct node *node)
{
	struct ulnet_engine *engine = node->engine;
	uint64_t began = rig_now();

	node_detach(node, ~0U);
	if (rig_kind == &live) {
		node->engine = NULL;
		CHECK_EQ(ulnet_engine_destroy(engine), 0);
		return;
	}
	WAIT_TIMED(ul_engine_stop_step(engine));
	ul_engine_free(engine);
	node->engine = NULL;
	CHECK(ms_since(began) < 2000);
	CHECK_EQ(node->bytes, 0);
}

unsigned
nodes_step(void)
{
	unsigned work = 0;

	for (struct node *node = nodes; node < nodes + MAX_NODES; node++) {
		if (node->engine == NULL || node->frozen)
			continue;
		if (rig_kind == &stepped)
			work += ul_control_step(node->engine) + ul_slow_step(node->engine);
		for (unsigned i = 0; i < NODE_MAX_CORES; i++)
			if (node->cores[i] != NULL)
				work += (unsigned)ulnet_poll(node->cores[i]);
	}
	return work;
}

uint64_t
nodes_counter(const char *name)
{
	uint64_t sum = 0;

	for (const struct node *node = nodes; node < nodes + MAX_NODES; node++)
		sum += node->engine != NULL ? counter(node, name) : 0;
	return sum;
}

/* All detach before any engine goes: a live engine's end waits for the peers' cores. */
static void
stop_nodes(void)
{
	for (struct node *node = nodes; node < nodes + MAX_NODES; node++)
		node->frozen = false;
	for (struct node *node = nodes; node < nodes + MAX_NODES && rig_kind == &live; node++)
		node_detach(node, ~0U);
	for (struct node *node = nodes; node < nodes + MAX_NODES; node++)
		if (node->engine != NULL)
			node_stop(node);
	if (rig_kind == &stepped)
		CHECK_EQ(count_fds(), fds_at_start);
}

/*
 * Only idle steps take much time, so a slow machine makes no timer early. They sleep, so that the
 * host's own network work and timers keep up with the clock.
 */
static void
stepped_step(uint64_t limit, bool timed)
{
	static unsigned idle;

	(void)limit;
	stepped_clock += 1000;
	idle = nodes_step() == 0 ? idle + 1 : 0;
	if (idle > 100) {
		usleep(100);
		stepped_clock += timed ? 2 * UL_MS : 0;
	}
}

static void
stepped_run_for(uint64_t ms)
{
	for (uint64_t end = stepped_clock + ms * UL_MS; stepped_clock < end; nodes_step())
		stepped_clock += UL_MIN(end - stepped_clock, UL_MAX(ms / 500, 1) * UL_MS);
}

/* The peers take no step meanwhile, so a flood stays a flood. */
static void
stepped_grow_pools(struct ulnet_core *core)
{
	ul_slow_step(ul_engine_of(core->runtime));
	ulnet_poll(core);
}

static const struct rig_kind stepped = {
	.now = stepped_now,
	.step = stepped_step,
	.stop_nodes = stop_nodes,
	.run_for = stepped_run_for,
	.grow_pools = stepped_grow_pools,
};

void
rig_begin_stepped(void)
{
	memset(nodes, 0, sizeof(nodes));
	rig_begin_kind(&stepped);
	rig_port = free_port();
	fds_at_start = count_fds();
}

/* @limit is less than a rest away while a poller has work. */
static void
live_step(uint64_t limit, bool timed)
{
	(void)timed;
	if (nodes_step() == 0 && real_ns() + LIVE_REST_US * 1000 < limit)
		usleep(LIVE_REST_US);
}

static const struct rig_kind live = {.now = real_ns, .step = live_step, .stop_nodes = stop_nodes};

void
rig_begin_live(void)
{
	if (rig_kind == &live)
		stop_nodes();
	memset(nodes, 0, sizeof(nodes));
	rig_begin_kind(&live);
	rig_port = 0;
}
