/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sixth promise, for volumes. A healthy client reads back what it writes, while the seed hangs
 * other volumes' storage, stops clients in mid-transfer, opens the volume again and again, and
 * adds, removes and grows volumes. No I/O of the healthy client may fail or be slow.
 *
 * $VOLUME_SEEDS sets the number of seeds, and $VOLUME_SEED the first.
 */
#include <inttypes.h>

#include "unit/volume/cluster.h"

#define SLOWEST_NS (250 * UL_MS)
#define SLOT (128U << 10) /* of the volume, for each of the healthy client's streams */
#define STREAMS 4
#define MAX_PARTIES 10
#define DEPTH 128
#define NODES 6 /* for clients that stop */
#define EVENTS 14

enum {
	SPARE = STORES
};

struct stream {
	uint32_t length;
	uint8_t value;
	bool reading, busy;
	uint64_t began;
	uint8_t buf[SLOT];
};

/* A client that keeps DEPTH I/Os under way, whatever becomes of them. */
struct party {
	struct sim_node *node;
	struct ulnet_volume *volume;
	struct ulnet_volume_io io;
	int opened;
	unsigned under_way, unsent;
};

static struct scene {
	struct ulnet_volume *healthy, *opener;
	bool opening;
	int opened;
	struct stream streams[STREAMS];
	struct party parties[MAX_PARTIES];
	unsigned party_count;
	struct sim_node *nodes[NODES];
	unsigned node_count;
	struct sim_image spare;
} scene;

static uint8_t junk[MIB];

static void
check_time(const struct stream *stream)
{
	SIM_REQUIRE(world, world->now - stream->began < SLOWEST_NS,
		    "isolation: a healthy %s of %u bytes has taken %" PRIu64 " ms",
		    stream->reading ? "read" : "write", stream->length,
		    (world->now - stream->began) / UL_MS);
}

static void
on_healthy_io(int status, void *arg)
{
	struct stream *stream = arg;

	CHECK_EQ(status, 0);
	check_time(stream);
	CHECK(all_are(stream->buf, stream->length, stream->value));
	stream->busy = false;
}

static void
continue_stream(struct stream *stream)
{
	static const uint32_t lengths[] = {512, 4096, 4096, 20480, SLOT};
	struct ulnet_volume_io io = {
		.size = sizeof(io),
		.offset = (uint64_t)(stream - scene.streams) * SLOT,
		.addr = stream->buf,
		.fn = on_healthy_io,
		.arg = stream,
	};

	stream->reading = !stream->reading && stream->length != 0;
	if (!stream->reading) {
		stream->length = lengths[sim_below(world, UL_COUNT(lengths))];
		stream->value++;
		io.flags = sim_chance(world, 3) ? ULNET_VOLUME_FUA : 0;
	}
	memset(stream->buf, stream->reading ? ~stream->value : stream->value, stream->length);
	io.op = stream->reading ? ULNET_VOLUME_READ : ULNET_VOLUME_WRITE;
	io.length = stream->length;
	stream->began = world->now;
	stream->busy = true;
	CHECK_EQ(ulnet_volume_submit(scene.healthy, &io, NULL), 0);
}

static void
on_party_io(int status, void *arg)
{
	struct party *party = arg;

	(void)status;
	party->under_way--;
}

static void
feed(struct party *party)
{
	while (party->opened == 0 && party->unsent != 0 && party->under_way < DEPTH &&
	       !party->node->execs[0].frozen &&
	       ulnet_volume_submit(party->volume, &party->io, NULL) == 0) {
		party->under_way++;
		party->unsent--;
	}
}

static void
continue_opener(void)
{
	if (scene.opener != NULL && scene.opened != PENDING &&
	    ulnet_volume_close(scene.opener) == 0)
		scene.opener = NULL;
	if (scene.opener == NULL && scene.opening)
		scene.opener = volume_begin(cluster.b, (struct ulnet_volume_opts){.name = "plain"},
					    &scene.opened);
}

/* The healthy client works in bursts, so that simulated time passes cheaply in between. */
static void
pass(unsigned ms)
{
	for (uint64_t until = world->now + ms * UL_MS; world->now < until;) {
		for (unsigned i = 0; i < STREAMS; i++) {
			if (scene.streams[i].busy)
				check_time(&scene.streams[i]);
			else
				continue_stream(&scene.streams[i]);
		}
		for (unsigned i = 0; i < scene.party_count; i++)
			feed(&scene.parties[i]);
		continue_opener();
		rig_run_for(1 + ms / 8);
	}
}

static struct party *
add_party(struct sim_node *node, const char *name, uint32_t resend_ms)
{
	static const uint32_t lengths[] = {4096, 8192, 65536, 66048};
	struct party *party = &scene.parties[scene.party_count++];
	struct ulnet_volume_opts opts = {.name = name, .resend_ms = resend_ms};

	party->node = node;
	party->io =
		IO(READ, .size = sizeof(party->io), .offset = MIB, .addr = junk, .fn = on_party_io,
		   .arg = party, .length = lengths[sim_below(world, UL_COUNT(lengths))]);
	if (sim_chance(world, 50))
		party->io.op = ULNET_VOLUME_WRITE;
	party->unsent = 2 * DEPTH;
	party->volume = volume_begin(node, opts, &party->opened);
	while (party->opened == PENDING && !node->execs[0].frozen &&
	       world->now % (100 * UL_MS) < 90 * UL_MS)
		pass(1);
	return party;
}

/* It may share the healthy client's process, and it resends much sooner than by default. */
static void
hang_a_volume(void)
{
	struct store *store = &cluster.sim.stores[sim_chance(world, 50) ? GUARDED : SPARE];
	struct party *party =
		add_party(sim_chance(world, 30) ? cluster.a : cluster.b, store->name, 40);

	store->hung = true;
	feed(party);
}

/* On the healthy client's own volume, with its requests on their way. */
static void
stop_a_client(void)
{
	struct sim_node *node = scene.nodes[sim_below(world, scene.node_count)];
	struct party *party;

	if (node->execs[0].frozen)
		return;
	party = add_party(node, "plain", 0);
	feed(party);
	for (unsigned steps = 1 + sim_below(world, 6); steps != 0; steps--)
		rig_step(true);
	sim_node_freeze(node, true);
}

static void
manage(void)
{
	struct store *spare = &cluster.sim.stores[SPARE], *plain = &cluster.sim.stores[PLAIN];

	if (spare->served && sim_chance(world, 60))
		sim_store_remove(spare);
	else if (!spare->served && (spare->run == NULL || sim_store_is_idle(spare)))
		CHECK_EQ(sim_store_serve(spare), 0);
	else if (plain->size < CAPACITY)
		CHECK_EQ(ulnet_target_grow_volume(cluster.sim.target, "plain", plain->size + 4096),
			 0);
}

static void
make_trouble(void)
{
	unsigned choice = sim_below(world, scene.party_count < MAX_PARTIES ? 10 : 4);

	if (choice < 3)
		manage();
	else if (choice == 3)
		scene.opening = !scene.opening;
	else if (choice < 7)
		hang_a_volume();
	else
		stop_a_client();
}

static void
begin(uint64_t seed)
{
	struct sim_node_config config = {0};

	memset(&scene, 0, sizeof(scene));
	cluster_start(seed);
	target_stop();
	sim_image_init(&scene.spare, CAPACITY, 9);
	sim_target_add(&cluster.sim, "spare", &scene.spare);
	cluster.sim.stores[PLAIN].size = CAPACITY - MIB / 2;
	cluster.sim.stores[PLAIN].has_buffers = seed % 4 == 1;
	cluster.sim.stores[PLAIN].at_once = seed % 2;
	target_start();
	while (scene.node_count < NODES)
		scene.nodes[scene.node_count++] = sim_node_add(world, &config);
	scene.healthy = volume_open("plain");
}

static void
end(void)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};

	for (unsigned i = 0; i < STREAMS; i++) {
		UNTIL(!scene.streams[i].busy);
		CHECK(scene.streams[i].value != 0);
	}
	/* Each other client fences the volume at most once, and an opener never. */
	CHECK(ulnet_volume_get_info(scene.healthy, &info) == 0 &&
	      info.reconnects <= scene.party_count);
	for (unsigned i = 0; i < scene.node_count; i++)
		sim_node_freeze(scene.nodes[i], false);
	for (unsigned i = 0; i < cluster.sim.store_count; i++)
		cluster.sim.stores[i].hung = false;
	for (unsigned i = 0; i < scene.party_count; i++)
		volume_close(scene.parties[i].volume);
	if (scene.opener != NULL)
		volume_close(scene.opener);
	volume_close(scene.healthy);
	AWAIT(cluster.buffers == 0, 40000);
	cluster_stop();
	sim_image_free(&scene.spare);
}

TEST(no_trouble_of_another_volume_or_client_delays_a_healthy_one)
{
	uint64_t first = test_from_env("VOLUME_SEED", 1);

	for (uint64_t seed = first; seed < first + test_from_env("VOLUME_SEEDS", 8); seed++) {
		begin(seed);
		for (unsigned i = 0; i < EVENTS; i++) {
			make_trouble();
			pass(sim_chance(world, 25) ? 400 : 10);
		}
		pass(600);
		end();
	}
}

/* With so many, a share for each is not enough: those that have long been stopped must give way. */
TEST(buffers_come_back_from_stopped_clients_once_others_need_them)
{
	int status;

	begin(1);
	cluster.sim.stores[PLAIN].buffer_limit = 4;
	add_party(scene.nodes[0], "plain", 0)->io =
		IO(WRITE, .size = sizeof(struct ulnet_volume_io), .offset = MIB, .addr = junk,
		   .length = SLOT, .fn = on_party_io, .arg = &scene.parties[0]);
	for (unsigned i = 0; i < STREAMS; i++)
		UNTIL(!scene.streams[i].busy);
	UNTIL(scene.parties[0].under_way == 0);
	scene.parties[0].unsent = 8;
	feed(&scene.parties[0]);
	sim_exec_step(&scene.nodes[0]->execs[0]);
	sim_node_freeze(scene.nodes[0], true);
	UNTIL(cluster.buffers == 4);
	volume_close(scene.healthy);
	scene.healthy =
		volume_begin(cluster.a, (struct ulnet_volume_opts){.name = "plain"}, &scene.opened);
	io_begin(scene.healthy, IO(READ, .addr = junk, .length = SLOT), &status);
	AWAIT(status == 0, 12000);
	end();
}
