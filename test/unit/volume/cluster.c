/* SPDX-License-Identifier: BSD-3-Clause */
/* A simulated target of two cores, whose disk has a volatile cache and does as the test says. */
#include "cluster.h"

struct cluster cluster;

int __real_ulnet_buf_get(struct ulnet_core *core, size_t size, void **buf);
int __real_ulnet_buf_put(struct ulnet_core *core, void *buf);
int __wrap_ulnet_buf_get(struct ulnet_core *core, size_t size, void **buf);
int __wrap_ulnet_buf_put(struct ulnet_core *core, void *buf);

int
__wrap_ulnet_buf_get(struct ulnet_core *core, size_t size, void **buf)
{
	int rc = __real_ulnet_buf_get(core, size, buf);

	cluster.buffers += rc == 0;
	return rc;
}

int
__wrap_ulnet_buf_put(struct ulnet_core *core, void *buf)
{
	cluster.buffers--;
	CHECK_EQ(__real_ulnet_buf_put(core, buf), 0);
	return 0;
}

void
cluster_finish(enum disk_kind kind)
{
	sim_target_finish(&cluster.sim, KIND(kind));
}

static bool
step_target(void)
{
	return sim_target_step(&cluster.sim);
}

void
target_start(void)
{
	CHECK_EQ(sim_node_start(cluster.server), 0);
	sim_target_start(&cluster.sim);
}

void
target_end(enum sim_target_end how)
{
	struct sim_node *clients[] = {cluster.a, cluster.b};

	cluster.sim.held = 0;
	for (size_t i = 0; i < UL_COUNT(clients); i++)
		sim_black_hole(clients[i]->hca, cluster.server->hca, true);
	UNTIL(sim_target_try_stop(&cluster.sim));
	sim_target_end(&cluster.sim, how);
	sim_node_stop(cluster.server);
	for (size_t i = 0; i < UL_COUNT(clients); i++) {
		sim_cut(clients[i]->hca, cluster.server->hca);
		sim_black_hole(clients[i]->hca, cluster.server->hca, false);
	}
}

void
target_stop(void)
{
	target_end(SIM_TARGET_STOPPED);
}

void
target_restart(enum sim_target_end how)
{
	target_end(how);
	target_start();
}

static void
look_at(const char *name)
{
	const struct sim_image *image = &cluster.images[strcmp(name, "guarded") == 0];

	cluster.image = image->cached;
	cluster.durable = image->durable;
}

void
cluster_start(uint64_t seed)
{
	cluster_start_on(seed, NULL);
}

void
cluster_start_on(uint64_t seed, const char *rails)
{
	static const char *const settings[] = {"min_reconnect=0.05", "max_reconnect=0.2", NULL};
	static const char *const names[] = {"plain", "guarded", "ro"};
	struct sim_node_config config = {.settings = settings, .rails = rails};

	memset(&cluster, 0, sizeof(cluster));
	rig_begin_sim(seed);
	rig_add_poller(step_target, 1);
	cluster.a = sim_node_add(world, &config);
	cluster.b = sim_node_add(world, &config);
	config.cores = CORES;
	config.stopped = true;
	cluster.server = sim_node_add(world, &config);
	sim_target_init(&cluster.sim, cluster.server);
	for (unsigned i = 0; i < UL_COUNT(cluster.images); i++)
		sim_image_init(&cluster.images[i], CAPACITY, i + 1);
	for (unsigned i = 0; i < STORES; i++) {
		struct store *store =
			sim_target_add(&cluster.sim, names[i], &cluster.images[i == GUARDED]);

		store->read_only = i == READ_ONLY;
		store->pi = i == GUARDED;
		store->block_size = i == GUARDED ? 512 : 1;
	}
	look_at("plain");
	target_start();
}

void
cluster_stop(void)
{
	if (cluster.server->state == SIM_RUNNING) {
		cluster.sim.held = 0;
		rig_run_for(1000);
		CHECK_EQ(cluster.buffers, 0);
		target_stop();
	}
	rig_end();
	for (unsigned i = 0; i < UL_COUNT(cluster.images); i++)
		sim_image_free(&cluster.images[i]);
}

void
note_status(int status, void *arg)
{
	CHECK_EQ(*(int *)arg, PENDING);
	*(int *)arg = status;
}

struct ulnet_volume *
volume_begin(struct sim_node *node, struct ulnet_volume_opts opts, int *status)
{
	struct ulnet_volume *volume;

	opts.size = sizeof(opts);
	opts.target = cluster.server->nid;
	opts.fn = note_status;
	opts.arg = status;
	*status = PENDING;
	CHECK_EQ(ulnet_volume_open(node->cores[0], &opts, &volume), 0);
	return volume;
}

struct ulnet_volume *
volume_open_on(struct sim_node *node, const char *name)
{
	static int status;
	struct ulnet_volume_opts opts = {.name = name, .timeout_ms = 5000, .resend_ms = 2000};
	struct ulnet_volume *volume = volume_begin(node, opts, &status);

	UNTIL(status != PENDING);
	CHECK_EQ(status, 0);
	look_at(name);
	return volume;
}

struct ulnet_volume *
volume_open(const char *name)
{
	return volume_open_on(cluster.a, name);
}

void
volume_close(struct ulnet_volume *volume)
{
	UNTIL(ulnet_volume_close(volume) == 0);
}

ulnet_handle_t
io_begin(struct ulnet_volume *volume, struct ulnet_volume_io io, int *status)
{
	ulnet_handle_t handle = 0;
	int rc;

	io.size = sizeof(io);
	io.fn = note_status;
	io.arg = status;
	rc = ulnet_volume_submit(volume, &io, &handle);
	*status = rc != 0 ? rc : PENDING;
	return handle;
}

int
io_run(struct ulnet_volume *volume, struct ulnet_volume_io io)
{
	static int status;

	io_begin(volume, io, &status);
	UNTIL(status != PENDING);
	return status;
}

void
raw_start(struct raw *raw, struct sim_node *node)
{
	struct ulnet_client_opts opts = {
		.size = sizeof(opts),
		.portal = VOL_PORTAL,
		.server = cluster.server->nid,
	};

	CHECK_EQ(ulnet_client_create(node->cores[0], &opts, &raw->client), 0);
}

void
raw_stop(struct raw *raw)
{
	UNTIL(ulnet_client_destroy(raw->client) == 0);
}

static void
note_answer(const struct ulnet_call_result *result, void *arg)
{
	struct raw *raw = arg;

	CHECK(result->replied);
	raw->status = result->status;
	if (result->length == sizeof(raw->opened))
		memcpy(&raw->opened, result->message, result->length);
}

void
raw_begin(struct raw *raw, void *message, uint32_t length, void *data)
{
	struct ulnet_call call = {
		.size = sizeof(call),
		.message = message,
		.length = length,
		.access = data != NULL ? ULNET_BULK_PULL | ULNET_BULK_PUSH : 0,
		.bulk = {.addr = data, .length = data != NULL ? 512 : 0},
		.fn = note_answer,
		.arg = raw,
	};

	if (length >= sizeof(struct vol_head))
		((struct vol_head *)message)->crc = vol_crc(message, length);
	raw->status = PENDING;
	CHECK_EQ(ulnet_call_start(raw->client, &call, NULL), 0);
}

int
raw_run(struct raw *raw, void *message, uint32_t length, void *data)
{
	raw_begin(raw, message, length, data);
	UNTIL(raw->status != PENDING);
	return raw->status;
}

int
raw_open(struct raw *raw, uint64_t client, uint64_t epoch)
{
	struct vol_open open = {
		.head = {.version = VOL_VERSION, .op = VOL_OPEN},
		.client = htole64(client),
		.epoch = htole64(epoch),
		.name = "plain",
	};

	raw->id = client;
	return raw_run(raw, &open, VOL_OPEN_HEAD + 5, NULL);
}

struct vol_io
raw_write(const struct raw *raw)
{
	return (struct vol_io){
		.head = {.version = VOL_VERSION, .op = ULNET_VOLUME_WRITE},
		.token = raw->opened.token,
		.session = raw->opened.session,
		.length = htole32(512),
		.client = htole64(raw->id),
	};
}
