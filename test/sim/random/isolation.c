/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sixth promise: one party's trouble stays its own. A server exchanges
 * PUTs and GETs with a healthy client, while its other peers, or another thread of that client, get
 * into trouble. Every operation between the two must succeed, and none may be delayed.
 */
#include "sim/heap.h"
#include "sim/random/run.h"

#define LIMIT_NS (250 * UL_MS)
#define MAX_TROUBLED 6
#define MEMORY (256U << 10)
#define OPEN_PORTAL 1
#define TROUBLE_MS 30000 /* the deadline of the operations that are meant to get stuck */

/* A node, and the memory that all its operations and exposed buffers share. */
struct party {
	struct sim_node *node;
	struct sim_caps caps;
	uint8_t *memory;
};

struct scene {
	struct sim_world *world;
	struct tally *tally;
	unsigned tcp;
	struct party server, client, troubled[MAX_TROUBLED];
	unsigned troubled_count;
	bool client_has_sibling; /* the client's core 1 has yet to get into trouble */
	/* The healthy operation that is under way. */
	bool ended;
	int status;
	uint32_t client_core; /* what the server's events give as the client's core 0 */
};

static uint32_t
draw(const struct scene *scene, uint32_t low, uint32_t high)
{
	return low + sim_below(scene->world, high - low + 1);
}

static uint32_t
any_size(const struct scene *scene)
{
	return draw(scene, 0, MEMORY >> draw(scene, 0, 8));
}

static void
ignore(const struct ulnet_event *event, void *arg)
{
	(void)event;
	(void)arg;
}

static void
note_sender(const struct ulnet_event *event, void *arg)
{
	struct scene *scene = arg;

	if (event->match_bits == 1 && ulnet_nid_equal(&event->peer, &scene->client.node->nid))
		scene->client_core = event->peer_core;
}

static void
add_party(struct scene *scene, struct party *party, unsigned cores, unsigned serving)
{
	struct ulnet_region_opts region = {.size = sizeof(region), .length = MEMORY};
	struct ulnet_region *registered;
	/* Pools that cannot grow run out with little traffic. All else is the default. */
	static const char *const small_pools[] = {"pool_growth=1", NULL};
	const struct sim_node_config config = {
		.cores = cores,
		.caps = &party->caps,
		.settings = sim_chance(scene->world, 50) ? small_pools : NULL,
		.tcp = scene->tcp,
		.max_exposed = 16,
	};

	party->caps = sim_default_caps;
	party->caps.dev.shared_receives = sim_chance(scene->world, 50);
	party->node = sim_node_add(scene->world, &config);
	region.addr = party->memory = sim_heap_alloc(scene->world, MEMORY);
	SIM_REQUIRE(scene->world,
		    ulnet_region_register(party->node->engine, &region, &registered) == 0 &&
			    ulnet_portal_set_lazy(party->node->engine, LAZY_PORTAL, true) == 0,
		    "isolation: cannot set up a node: %s", ulnet_last_error());
	for (unsigned core = 0; core < serving; core++) {
		struct ulnet_exposure exposure = {
			.size = sizeof(exposure),
			.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET,
			.portal = OPEN_PORTAL,
			.ignore_bits = UINT64_MAX,
			.buf = {.addr = party->memory, .length = MEMORY},
			.fn = note_sender,
			.arg = scene,
		};

		SIM_REQUIRE(scene->world,
			    ulnet_expose(party->node->cores[core], &exposure, NULL) == 0,
			    "isolation: cannot expose a buffer");
	}
}

static int
start(struct scene *scene, const struct party *from, unsigned core, struct ulnet_op op)
{
	op.size = sizeof(op);
	op.buf.addr = from->memory;
	if (op.portal == OPEN_PORTAL && sim_chance(scene->world, 50))
		return ulnet_get(from->node->cores[core], &op, NULL);
	op.flags = ULNET_PUT_ACK;
	return ulnet_put(from->node->cores[core], &op, NULL);
}

static void
healthy_ended(const struct ulnet_event *event, void *arg)
{
	struct scene *scene = arg;

	scene->ended = true;
	scene->status = event->status;
}

/* A refusal with -EAGAIN counts toward the operation's time. */
static void
run_healthy_operation(struct scene *scene, bool from_server)
{
	struct sim_world *world = scene->world;
	const struct party *from = from_server ? &scene->server : &scene->client;
	const struct party *to = from_server ? &scene->client : &scene->server;
	unsigned core = from_server ? sim_below(world, from->node->config.cores) : 0;
	uint64_t limit = world->now + LIMIT_NS;
	struct ulnet_op op = {
		.peer = to->node->nid,
		.peer_core = from_server ? scene->client_core : 0,
		.portal = OPEN_PORTAL,
		.match_bits = 1,
		.buf.length = any_size(scene),
		.fn = healthy_ended,
		.arg = scene,
	};
	int rc;

	scene->ended = false;
	while ((rc = start(scene, from, core, op)) == -EAGAIN && world->now < limit)
		sim_step(world, limit);
	while (rc == 0 && !scene->ended && world->now < limit)
		sim_step(world, limit);
	SIM_REQUIRE(world, scene->ended && scene->status == 0,
		    "isolation: a healthy operation of %u bytes from core %u.%u %s (%d)",
		    op.buf.length, from->node->number, core,
		    rc != 0        ? "is refused"
		    : scene->ended ? "fails"
				   : "is late",
		    rc != 0 ? rc : scene->status);
	scene->tally->kept_healthy++;
}

static void
take_steps(struct scene *scene, unsigned count)
{
	for (uint64_t limit = scene->world->now + UL_MS; count-- != 0;)
		sim_step(scene->world, limit);
}

/* Start @count operations from a core, or as many as the core accepts once its pools have grown. */
static void
flood(struct scene *scene, const struct party *from, unsigned core, struct ulnet_op op,
      unsigned count)
{
	op.fn = ignore;
	op.timeout_ms = TROUBLE_MS;
	for (unsigned refusals = 0; count != 0 && refusals < 8;) {
		if (start(scene, from, core, op) == 0) {
			count--;
			refusals = 0;
		} else {
			refusals++;
			take_steps(scene, 2);
		}
	}
}

static void
exchange_bulk(struct scene *scene, const struct party *peer, unsigned core)
{
	struct ulnet_op op = {.portal = OPEN_PORTAL, .buf.length = any_size(scene) / 4};

	op.peer = scene->server.node->nid;
	flood(scene, peer, core, op, draw(scene, 1, 128));
	take_steps(scene, draw(scene, 1, 40));
}

/* The server goes on sending to the peer, perhaps until it has no descriptor left for that peer. */
static void
keep_sending_to(struct scene *scene, const struct party *peer)
{
	struct ulnet_op op = {
		.peer = peer->node->nid, .portal = OPEN_PORTAL, .buf.length = any_size(scene)};

	flood(scene, &scene->server, sim_below(scene->world, scene->server.node->config.cores), op,
	      draw(scene, 1, 1000));
}

static void
trouble_a_peer(struct scene *scene)
{
	struct party *peer = &scene->troubled[scene->troubled_count++];
	unsigned kind = draw(scene, 0, 4);

	add_party(scene, peer, 1, 1);
	SIM_TRACE(scene->world, "TROUBLE of kind %u for node %u", kind, peer->node->number);
	exchange_bulk(scene, peer, 0);
	if (kind == 0)
		sim_node_freeze(peer->node, true);
	else if (kind == 1)
		peer->node->execs[0].frozen = true;
	else if (kind == 2)
		sim_node_crash(peer->node, SIM_CRASH_HOST);
	else if (kind == 3)
		sim_black_hole(peer->node->hca, scene->server.node->hca, true);
	else
		flood(scene, peer, 0,
		      (struct ulnet_op){.peer = scene->server.node->nid,
					.portal = LAZY_PORTAL,
					.buf.length = any_size(scene)},
		      draw(scene, 100, 1500));
	if (kind != 4)
		keep_sending_to(scene, peer);
}

/* Dial hosts that have no power, and so give no answer. */
static void
dial_silent_peers(struct scene *scene)
{
	const struct sim_node_config config = {.tcp = scene->tcp, .stopped = true};
	unsigned core = sim_below(scene->world, scene->server.node->config.cores);

	SIM_TRACE(scene->world, "TROUBLE: silent peers");
	for (unsigned i = draw(scene, 1, 100); i != 0 && scene->world->node_count < 100; i--) {
		struct sim_node *node = sim_node_add(scene->world, &config);

		node->hca->powered_off = true;
		flood(scene, &scene->server, core,
		      (struct ulnet_op){.peer = node->nid, .portal = OPEN_PORTAL}, 1);
	}
}

static void
trouble_the_sibling(struct scene *scene)
{
	SIM_TRACE(scene->world, "TROUBLE for the client's other thread");
	scene->client_has_sibling = false;
	exchange_bulk(scene, &scene->client, 1);
	if (sim_chance(scene->world, 50))
		scene->client.node->execs[1].frozen = true;
	else
		sim_core_begin_stop(scene->client.node, 1);
}

static void
make_trouble(struct scene *scene)
{
	unsigned kind = draw(scene, 0, 5);

	scene->tally->faults++;
	if (kind == 0)
		dial_silent_peers(scene);
	else if (kind == 1 && scene->client_has_sibling)
		trouble_the_sibling(scene);
	else if (scene->troubled_count < MAX_TROUBLED)
		trouble_a_peer(scene);
}

void
isolation_play(struct sim_world *world, struct tally *tally)
{
	struct scene *scene = sim_heap_alloc(world, sizeof(*scene));
	unsigned cores = 1 + sim_below(world, MAX_CORES);

	*scene = (struct scene){
		.world = world,
		.tally = tally,
		.tcp = sim_below(world, 2),
		.client_has_sibling = true,
	};
	add_party(scene, &scene->server, cores, cores);
	add_party(scene, &scene->client, 2, 1);
	for (unsigned round = draw(scene, 2, 6); round != 0; round--) {
		make_trouble(scene);
		for (unsigned i = draw(scene, 1, 6); i != 0; i--) {
			/* The server sends only to a thread that it has heard from. */
			run_healthy_operation(scene,
					      scene->client_core != 0 && sim_chance(world, 50));
			sim_run_for(world, draw(scene, 0, 2000) >> draw(scene, 0, 10));
		}
	}
}
