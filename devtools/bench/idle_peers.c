/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Many peers in one process, each an engine of its own on the real driver or sockets. One thread
 * steps them all, as the simulator does: 20,000 management threads would swamp the host.
 *
 * usage: idle-peers NID FIRST COUNT
 * On tcp, FIRST numbers the first peer's address.
 * It prints "ready" once they exist. On the first input line each starts a ping of the server, and
 * it prints "dialled". On the second it awaits the pings, and prints how many failed and the first
 * reason. Then the peers stay idle until the input ends.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common.h"
#include "engine/engine.h"

#define IDLE_US 2000

struct peer {
	struct ulnet_engine *engine;
	struct ulnet_core *core;
	bool started, ended;
};

static struct ulnet_nid server;
static unsigned long failed;
static int first_error;

static void
end_ping(struct peer *peer, int status)
{
	peer->ended = true;
	if (status != 0 && failed++ == 0)
		first_error = status;
}

static void
on_ping(const struct ulnet_event *event, void *peer)
{
	end_ping(peer, event->status);
}

/* Small pools, so that 10,000 engines fit on one host. The server keeps its defaults. */
static void
create(struct peer *peer, uint32_t number)
{
	struct ulnet_engine_opts small = {.size = sizeof(small), .cores = 1, .max_exposed = 16};
	struct ulnet_net_opts net = {
		.size = sizeof(net),
		.flags = ULNET_NET_DIAL_ONLY,
		.settings = (const char *[]){BENCH_PORT, "ntx=16", "fmr_pool_size=16", NULL},
	};
	struct ul_env env;

	if (server.type == ULNET_NET_TCP)
		net.nid = bench_loopback_nid(number);
	ul_env_native(&env);
	env.stepped = true;
	bench_require(ul_engine_create(&small, &env, &peer->engine));
	bench_require(ulnet_net_add(peer->engine, &net, NULL));
	bench_require(ulnet_core_attach(peer->engine, 0, &peer->core));
}

static bool
step(struct peer *peer)
{
	unsigned work = ulnet_poll(peer->core) > 0;

	work += ul_control_step(peer->engine);
	return work + ul_slow_step(peer->engine) != 0;
}

/* Poll each peer whose ping has not ended, and return their number. */
static size_t
sweep(struct peer *peers, size_t count)
{
	struct ulnet_op ping = {.size = sizeof(ping), .peer = server, .fn = on_ping};
	size_t waiting = 0;

	for (struct peer *peer = peers; peer < peers + count; peer++) {
		if (!peer->started) {
			int rc;

			ping.arg = peer;
			rc = ulnet_ping(peer->core, &ping, NULL);
			peer->started = rc != -EAGAIN;
			if (peer->started && rc != 0)
				end_ping(peer, rc);
		}
		while (!peer->ended && step(peer))
			;
		waiting += !peer->ended;
	}
	return waiting;
}

static void
await_line(void)
{
	char line[16];

	if (fgets(line, sizeof(line), stdin) == NULL)
		_exit(0);
}

int
main(int argc, char **argv)
{
	size_t count = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
	struct peer *peers = count != 0 ? calloc(count, sizeof(*peers)) : NULL;

	if (peers == NULL)
		errx(2, "usage: idle-peers NID FIRST COUNT");
	setlinebuf(stdout);
	bench_require(ulnet_nid_parse(argv[1], &server));
	bench_allow_all_files();
	for (size_t i = 0; i < count; i++)
		create(&peers[i], (uint32_t)(strtoul(argv[2], NULL, 10) + i));
	puts("ready");
	await_line();
	sweep(peers, count);
	puts("dialled");
	await_line();
	while (sweep(peers, count) != 0)
		usleep(IDLE_US);
	printf("%lu %s\n", failed, strerror(-first_error));
	for (;;)
		await_line();
}
