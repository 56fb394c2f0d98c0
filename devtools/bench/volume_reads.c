/* SPDX-License-Identifier: BSD-3-Clause */
/* volume-reads TARGET VOLUME DEPTH SECONDS: prints the rate of 4 KiB reads at random offsets. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <ulnet/timer.h>
#include <ulnet/ulnet.h>
#include <ulnet/volume.h>

#define BLOCK 4096

static struct ulnet_core *core;
static struct ulnet_volume *volume;
static uint64_t blocks, reads, state = 1;
static bool opened, running = true;

static void
require(int rc, const char *what)
{
	if (rc != 0) {
		fprintf(stderr, "volume-reads: %s: error %d; %s\n", what, -rc, ulnet_last_error());
		exit(1);
	}
}

static void
on_open(int status, void *arg)
{
	(void)arg;
	require(status, "open");
	opened = true;
}

static void on_read(int status, void *buf);

static void
start_read(void *buf)
{
	struct ulnet_volume_io io = {
		.size = sizeof(io),
		.op = ULNET_VOLUME_READ,
		.length = BLOCK,
		.addr = buf,
		.fn = on_read,
		.arg = buf,
	};

	state = state * UINT64_C(6364136223846793005) + 1;
	io.offset = (state >> 32) % blocks * BLOCK;
	require(ulnet_volume_submit(volume, &io, NULL), "submit");
}

static void
on_read(int status, void *buf)
{
	if (!running)
		return;
	require(status, "read");
	reads++;
	start_read(buf);
}

/* The rate over the next @seconds. */
static double
run_for(double seconds)
{
	uint64_t began = ulnet_time_ns(core), elapsed;

	reads = 0;
	do {
		ulnet_wait(core, 100);
		elapsed = ulnet_time_ns(core) - began;
	} while ((double)elapsed < seconds * 1e9);
	return (double)reads * 1e9 / (double)elapsed;
}

int
main(int argc, char **argv)
{
	struct ulnet_volume_opts opts = {.size = sizeof(opts), .fn = on_open};
	struct ulnet_net_opts net = {.size = sizeof(net), .flags = ULNET_NET_TOWARD};
	struct ulnet_volume_info info = {.size = sizeof(info)};
	struct ulnet_engine *engine;
	void *memory;

	if (argc != 5) {
		fprintf(stderr, "usage: volume-reads TARGET VOLUME DEPTH SECONDS\n");
		return 2;
	}
	require(ulnet_nid_parse(argv[1], &opts.target), "the target");
	opts.name = argv[2];
	opts.depth = (uint32_t)strtoul(argv[3], NULL, 10);
	net.nid = opts.target;
	require(ulnet_engine_create(NULL, &engine), "the engine");
	require(ulnet_net_add(engine, &net, NULL), "the net");
	require(ulnet_mem_alloc(engine, (size_t)opts.depth * BLOCK, ULNET_NODE_ANY, &memory),
		"memory");
	require(ulnet_core_attach(engine, 0, &core), "the core");
	require(ulnet_volume_open(core, &opts, &volume), "the volume");
	while (!opened)
		ulnet_wait(core, -1);
	ulnet_volume_get_info(volume, &info);
	blocks = info.capacity / BLOCK;
	require(blocks != 0 ? 0 : -EINVAL, "the volume's size");
	for (uint32_t i = 0; i < opts.depth; i++)
		start_read((char *)memory + (size_t)i * BLOCK);
	run_for(0.1);
	printf("%.0f\n", run_for(strtod(argv[4], NULL)));
	running = false;
	while (ulnet_volume_close(volume) == -EAGAIN)
		ulnet_poll(core);
	ulnet_core_detach(core);
	return ulnet_engine_destroy(engine) != 0;
}
