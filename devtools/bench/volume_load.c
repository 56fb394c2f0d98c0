/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random I/O on a volume, in runs that a script asks for one by one. It calls only what ulnet 0.1.0
 * has, so that one binary can time any later library too.
 *
 * usage: volume-load TARGET VOLUME poll|sleep [resend=MS|silent=PEERS]
 * With "silent" it first dials that many peers from 127.32.0.1@tcp up. It prints "ready" and the
 * seconds that the open took.
 *
 * Each input line, "read|write|fua|open BYTES DEPTH SECONDS", is one run. "open" closes and opens
 * the volume every millisecond. The output line has the operations a second, the seconds that the
 * slowest took, the time on CLOCK_MONOTONIC at which the slowest ended, and how many failed.
 * With negative SECONDS the process stops itself as soon as its first I/Os have left.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ulnet/timer.h>
#include <ulnet/volume.h>
#include <ulnet/wait.h>
#include <unistd.h>

#include "common.h"

#define MAX_DEPTH 128
#define OPEN_PERIOD_US 1000
#define FIRST_SILENT_ADDRESS 0x7f200001U

static struct ulnet_engine *engine;
static struct ulnet_core *core;
static struct ulnet_volume *volume;
static struct ulnet_volume_opts opts = {.size = sizeof(opts)};
static struct ulnet_volume_io io = {.size = sizeof(io)};
static bool sleeps;

static struct slot {
	char *data;
	uint64_t began_ns;
} slots[MAX_DEPTH];

static struct {
	uint64_t blocks, end_ns, done, failed, slowest_ns;
	double slowest_ended;
	unsigned under_way;
} run;

static void
step(void)
{
	bench_require(sleeps ? ulnet_wait(core, 10) : ulnet_poll(core));
}

static void
on_open(int status, void *opened)
{
	bench_require(status);
	*(bool *)opened = true;
}

static void
open_volume(void)
{
	static bool opened;

	opened = false;
	opts.fn = on_open;
	opts.arg = &opened;
	bench_require(ulnet_volume_open(core, &opts, &volume));
	while (!opened)
		step();
}

static void
submit(struct slot *slot, uint64_t now_ns)
{
	static uint64_t state = 1;

	state = state * UINT64_C(6364136223846793005) + 1;
	slot->began_ns = now_ns;
	io.offset = (state >> 32) % run.blocks * io.length;
	io.addr = slot->data;
	io.arg = slot;
	bench_require(ulnet_volume_submit(volume, &io, NULL));
	run.under_way++;
}

static void
on_done(int status, void *arg)
{
	uint64_t now_ns = ulnet_time_ns(core);
	struct slot *slot = arg;

	run.under_way--;
	run.done += status == 0;
	run.failed += status != 0;
	if (now_ns - slot->began_ns > run.slowest_ns) {
		run.slowest_ns = now_ns - slot->began_ns;
		run.slowest_ended = bench_now();
	}
	if (now_ns < run.end_ns)
		submit(slot, now_ns);
}

static void
reopen_until_the_end(void)
{
	for (; ulnet_time_ns(core) < run.end_ns; run.done++) {
		while (ulnet_volume_close(volume) == -EAGAIN)
			ulnet_poll(core);
		open_volume();
		usleep(OPEN_PERIOD_US);
	}
}

/* One area that only grows, so that later runs meet no page fault. */
static char *
memory_of(size_t size)
{
	static size_t held;
	static void *memory;

	if (size > held) {
		if (memory != NULL)
			bench_require(ulnet_mem_free(engine, memory));
		bench_require(ulnet_mem_alloc(engine, size, ULNET_NODE_ANY, &memory));
		memset(memory, 1, size);
		held = size;
	}
	return memory;
}

static void
perform(const char *kind, unsigned long size, unsigned long depth, double seconds)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};
	bool opens = strcmp(kind, "open") == 0, fua = strcmp(kind, "fua") == 0;
	bool reads = strcmp(kind, "read") == 0;
	uint64_t began_ns;
	char *memory;

	bench_require(ulnet_volume_get_info(volume, &info));
	if (!(opens || fua || reads || strcmp(kind, "write") == 0) || size == 0 ||
	    size > info.max_transfer || size > info.capacity || depth == 0 || depth > MAX_DEPTH)
		errx(2, "a run is: read|write|fua|open BYTES DEPTH SECONDS, within the limits");
	memory = memory_of(size * depth);
	io.op = reads ? ULNET_VOLUME_READ : ULNET_VOLUME_WRITE;
	io.flags = fua ? ULNET_VOLUME_FUA : 0;
	io.length = (uint32_t)size;
	io.fn = on_done;
	began_ns = ulnet_time_ns(core);
	memset(&run, 0, sizeof(run));
	run.blocks = info.capacity / size;
	run.end_ns = began_ns + (uint64_t)(seconds > 0 ? seconds * 1e9 : 0);
	if (opens)
		reopen_until_the_end();
	for (size_t i = 0; !opens && i < depth; i++) {
		slots[i].data = memory + i * size;
		submit(&slots[i], began_ns);
	}
	if (seconds < 0) {
		ulnet_poll(core);
		raise(SIGSTOP);
	}
	while (run.under_way != 0)
		step();
	printf("%.1f %.6f %.6f %" PRIu64 "\n",
	       (double)run.done * 1e9 / (double)(ulnet_time_ns(core) - began_ns),
	       (double)run.slowest_ns / 1e9, run.slowest_ended, run.failed);
}

static void
on_silent_ping(const struct ulnet_event *event, void *arg)
{
	(void)arg;
	if (event->status == 0)
		errx(1, "a peer that should be silent has answered");
}

static void
dial_silent_peers(unsigned long count)
{
	struct ulnet_op ping = {.size = sizeof(ping), .peer = opts.target, .fn = on_silent_ping};
	int rc;

	for (uint32_t i = 0; i < count; i++) {
		ping.peer.addr[0] = FIRST_SILENT_ADDRESS + i;
		while ((rc = ulnet_ping(core, &ping, NULL)) == -EAGAIN)
			step();
		bench_require(rc);
	}
}

/* The value of an option that starts with @name, or 0. */
static unsigned long
value_of(const char *option, const char *name)
{
	return option != NULL && strncmp(option, name, strlen(name)) == 0
		       ? strtoul(option + strlen(name), NULL, 10)
		       : 0;
}

int
main(int argc, char **argv)
{
	struct ulnet_net_opts net = {.size = sizeof(net), .flags = ULNET_NET_TOWARD};
	char kind[16], size[16], depth[16], seconds[16];
	const char *option = argc == 5 ? argv[4] : NULL;
	unsigned long silent = value_of(option, "silent=");
	double began;

	opts.resend_ms = (uint32_t)value_of(option, "resend=");
	if ((argc != 4 && silent == 0 && opts.resend_ms == 0) ||
	    (strcmp(argv[3], "poll") != 0 && strcmp(argv[3], "sleep") != 0))
		errx(2, "usage: volume-load TARGET VOLUME poll|sleep [resend=MS|silent=PEERS]");
	bench_allow_all_files();
	setlinebuf(stdout);
	bench_require(ulnet_nid_parse(argv[1], &opts.target));
	opts.name = argv[2];
	sleeps = strcmp(argv[3], "sleep") == 0;
	net.nid = opts.target;
	net.settings = bench_settings;
	bench_require(ulnet_engine_create(NULL, &engine));
	bench_require(ulnet_net_add(engine, &net, NULL));
	bench_require(ulnet_core_attach(engine, 0, &core));
	dial_silent_peers(silent);
	began = bench_now();
	open_volume();
	printf("ready %.6f\n", bench_now() - began);
	while (scanf("%15s %15s %15s %15s", kind, size, depth, seconds) == 4)
		perform(kind, strtoul(size, NULL, 10), strtoul(depth, NULL, 10),
			strtod(seconds, NULL));
	_exit(0);
}
