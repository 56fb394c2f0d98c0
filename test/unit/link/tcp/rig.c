/* SPDX-License-Identifier: BSD-3-Clause */
/* Stepped engines on loopback, and the program that runs every suite. */
#include "rig.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "engine/core.h"
#include "free_port.h"
#include "raw.h"
#include "support/entries.h"

#define MAX_CASES 128
#define MAX_BLOCKS 4096
#define MAX_SETTINGS 8

uint16_t rig_port;
uint64_t rig_now = 1000 * UL_MS;

static struct node nodes[RIG_NODES];
static void *blocks[MAX_BLOCKS];
static unsigned block_count, fds_at_start;

static uint64_t
real_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * UL_MS + (uint64_t)now.tv_nsec;
}

uint64_t
real_ms(void)
{
	return real_ns() / UL_MS;
}

static uint64_t
env_now(void *ctx)
{
	(void)ctx;
	return rig_now;
}

static void *
env_alloc(void *ctx, size_t size, int numa_node)
{
	if (((struct node *)ctx)->out_of_memory)
		return NULL;
	((struct node *)ctx)->bytes += (int64_t)size;
	return ul_native_alloc(NULL, size, numa_node);
}

static void
env_free(void *ctx, void *addr, size_t size)
{
	((struct node *)ctx)->bytes -= (int64_t)size;
	ul_native_free(NULL, addr, size);
}

static bool
interface_is_up(void *ctx, int fd, const char name[IF_NAMESIZE])
{
	return !((struct node *)ctx)->unplugged &&
	       ul_native_sockets.interface_is_up(NULL, fd, name);
}

/* What a failed case has left behind is abandoned. */
static void
begin(void)
{
	memset(nodes, 0, sizeof(nodes));
	raw_close_all();
	block_count = 0;
	rig_port = free_port();
	fds_at_start = count_fds();
}

void
rig_reset(void)
{
	raw_close_all();
	for (unsigned i = 0; i < RIG_NODES; i++)
		nodes[i].frozen = false;
	for (unsigned i = 0; i < RIG_NODES; i++)
		if (nodes[i].engine != NULL)
			node_stop(&nodes[i]);
	while (block_count != 0)
		free(blocks[--block_count]);
	CHECK_EQ(count_fds(), fds_at_start);
	begin();
}

struct node *
node_create(unsigned cores)
{
	static struct ul_sockets sockets;
	struct ulnet_engine_opts opts = {.size = sizeof(opts), .cores = cores, .max_exposed = 4096};
	struct ul_env env = {
		.now = env_now,
		.alloc = env_alloc,
		.free = env_free,
		.sockets = &sockets,
		.incarnation = real_ns(),
		.stepped = true,
	};
	struct node *node = nodes;

	while (node->engine != NULL)
		CHECK(++node < nodes + RIG_NODES);
	*node = (struct node){0};
	env.ctx = node;
	sockets = ul_native_sockets;
	sockets.interface_is_up = interface_is_up;
	CHECK_EQ(ul_engine_create(&opts, &env, &node->engine), 0);
	return node;
}

int
node_add_net(struct node *node, uint64_t nid, const char *const *settings, const char *const *allow)
{
	char service[32];
	const char *all[MAX_SETTINGS + 2] = {service};
	struct ulnet_net_opts opts = {
		.size = sizeof(opts),
		.flags = nid == 0 ? ULNET_NET_TOWARD : 0,
		.nid = ul_nid_unpack(nid != 0 ? nid : TCP_NID(INADDR_LOOPBACK)),
		.settings = all,
		.allow = allow,
	};
	int rc;

	snprintf(service, sizeof(service), "service=%u", rig_port);
	for (unsigned i = 0; settings != NULL && settings[i] != NULL && i < MAX_SETTINGS; i++)
		all[i + 1] = settings[i];
	rc = ulnet_net_add(node->engine, &opts, &node->net);
	if (rc == 0)
		node->nid = node->net->nid;
	return rc;
}

void
node_attach(struct node *node)
{
	for (unsigned i = 0; i < node->engine->runtime.core_count; i++)
		if (node->cores[i] == NULL)
			CHECK_EQ(ulnet_core_attach(node->engine, i, &node->cores[i]), 0);
}

struct node *
node_start(unsigned cores, uint64_t nid, const char *const *settings, const char *const *allow)
{
	struct node *node = node_create(cores);

	CHECK_EQ(node_add_net(node, nid, settings, allow), 0);
	node_attach(node);
	return node;
}

struct node *
lazy_node(unsigned cores, const char *const *settings)
{
	struct node *node = node_start(cores, 0, settings, NULL);

	CHECK_EQ(ulnet_portal_set_lazy(node->engine, PORTAL, true), 0);
	return node;
}

static bool
detach_step(struct node *node, unsigned mask)
{
	bool done = true;

	for (unsigned i = 0; i < RIG_CORES; i++) {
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
	uint64_t began = rig_now;

	for (unsigned i = 0; i < RIG_CORES; i++)
		if ((mask >> i & 1) && node->cores[i] != NULL)
			ul_core_stop_begin(node->cores[i]);
	WAIT_TIMED(detach_step(node, mask));
	return (rig_now - began) / UL_MS;
}

void
node_stop(struct node *node)
{
	uint64_t began = rig_now;

	node_detach(node, ~0U);
	WAIT_TIMED(ul_engine_stop_step(node->engine));
	ul_engine_free(node->engine);
	node->engine = NULL;
	CHECK(rig_now - began < 2000 * UL_MS);
	CHECK_EQ(node->bytes, 0);
}

uint64_t
counter(const struct node *node, const char *name)
{
	uint64_t value;

	if (ulnet_counter_read(node->engine, NULL, ULNET_ALL_CORES, name, &value) != 0)
		test_abort(name, __FILE__, __LINE__);
	return value;
}

static unsigned
step_nodes(void)
{
	unsigned work = 0;

	for (struct node *node = nodes; node < nodes + RIG_NODES; node++) {
		if (node->engine == NULL || node->frozen)
			continue;
		work += ul_control_step(node->engine) + ul_slow_step(node->engine);
		for (unsigned i = 0; i < RIG_CORES; i++)
			if (node->cores[i] != NULL)
				work += (unsigned)ulnet_poll(node->cores[i]);
	}
	return work;
}

/*
 * Only idle steps take time, so a slow machine makes no timer early. They sleep, so that the
 * host's own network work and timers keep up with the clock.
 */
void
rig_step(bool timed)
{
	static unsigned idle;

	rig_now += 1000;
	idle = step_nodes() == 0 ? idle + 1 : 0;
	if (idle > 100) {
		usleep(100);
		rig_now += timed ? 2 * UL_MS : 0;
	}
}

void
rig_pass(unsigned ms)
{
	for (uint64_t end = rig_now + ms * UL_MS; rig_now < end; step_nodes())
		rig_now += UL_MIN(end - rig_now, UL_MAX(ms / 500, 1) * UL_MS);
}

void *
rig_memory(size_t size, uint64_t seed)
{
	uint64_t *words = calloc(size / 8 + 1, 8);

	CHECK(words != NULL && block_count < MAX_BLOCKS);
	blocks[block_count++] = words;
	for (size_t i = 0, count = seed != 0 ? size / 8 + 1 : 0; i < count; i++)
		words[i] = test_random(&seed);
	return words;
}

struct seen *
new_seen(void)
{
	return rig_memory(sizeof(struct seen), 0);
}

void
record(const struct ulnet_event *event, void *arg)
{
	struct seen *seen = arg;

	seen->failures += event->status != 0;
	if (event->type == ULNET_EVENT_PUT || event->type == ULNET_EVENT_GET) {
		seen->events++;
		seen->last = *event;
		seen->header_sum += event->header_data;
	} else {
		seen->finals++;
		seen->final = *event;
	}
	if (event->data != NULL)
		memcpy(seen->lent, event->data, event->length);
	if (event->ping != NULL && event->ping->count != 0)
		seen->pinged = ul_nid_pack(&event->ping->entries[0].nid);
}

struct seen *
expose(struct ulnet_core *core, struct ulnet_exposure exposure, struct seen *seen)
{
	seen = seen != NULL ? seen : new_seen();
	exposure.size = sizeof(exposure);
	exposure.portal = exposure.portal != 0 ? exposure.portal : PORTAL;
	exposure.fn = record;
	exposure.arg = seen;
	CHECK_EQ(ulnet_expose(core, &exposure, &seen->handle), 0);
	return seen;
}

static struct seen *
start(int (*fn)(struct ulnet_core *, const struct ulnet_op *, ulnet_handle_t *),
      struct ulnet_core *core, uint64_t to, struct ulnet_op op, struct seen *seen)
{
	int rc;

	seen = seen != NULL ? seen : new_seen();
	op.size = sizeof(op);
	op.peer = ul_nid_unpack(to);
	op.portal = op.portal != 0 ? op.portal : PORTAL;
	op.fn = record;
	op.arg = seen;
	/* Only the pools grow meanwhile, so a flood stays a flood. */
	for (unsigned tries = 0; (rc = fn(core, &op, &seen->handle)) == -EAGAIN && tries < 100;
	     tries++) {
		ul_slow_step(ul_engine_of(core->runtime));
		ulnet_poll(core);
	}
	CHECK_EQ(rc, 0);
	return seen;
}

struct seen *
put(struct ulnet_core *core, uint64_t to, struct ulnet_op op, struct seen *seen)
{
	return start(ulnet_put, core, to, op, seen);
}

struct seen *
get(struct ulnet_core *core, uint64_t to, struct ulnet_op op, struct seen *seen)
{
	return start(ulnet_get, core, to, op, seen);
}

struct seen *
ping(struct ulnet_core *core, uint64_t to)
{
	return start(ulnet_ping, core, to, (struct ulnet_op){0}, NULL);
}

int
outcome(struct seen *seen)
{
	WAIT_FOR(seen->finals != 0);
	CHECK_EQ(seen->finals, 1);
	return seen->final.status;
}

void
connect_nodes(struct node *from, struct node *to, unsigned sockets)
{
	CHECK_EQ(outcome(ping(from->cores[0], to->nid)), 0);
	WAIT_FOR(counter(from, "conns") == sockets && counter(to, "conns") == sockets);
	rig_pass(2);
}

static const struct suite *const suites[] = {&kernel_suite, &handshake_suite, &api_suite,
					     &lazy_suite,   &fault_suite,     &liveness_suite,
					     &nets_suite,   &flow_suite};

static void
run_case(void)
{
	begin();
	for (size_t i = 0; i < UL_COUNT(suites); i++)
		for (size_t n = 0; n < suites[i]->count; n++)
			if (strcmp(suites[i]->cases[n].name, CU_get_current_test()->pName) == 0)
				suites[i]->cases[n].fn();
	rig_reset();
}

int
main(int argc, char **argv)
{
	struct test_case cases[MAX_CASES];
	size_t count = 0;

	ulnet_log_set_level(getenv("TCP_LOG") != NULL ? ULNET_LOG_DEBUG : ULNET_LOG_NONE);
	for (size_t i = 0; i < UL_COUNT(suites); i++) {
		if (count + suites[i]->count > MAX_CASES)
			abort();
		for (size_t n = 0; n < suites[i]->count; n++)
			cases[count++] = (struct test_case){suites[i]->cases[n].name, run_case};
	}
	return test_run(cases, count, argc, argv);
}
