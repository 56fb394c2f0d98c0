/* SPDX-License-Identifier: BSD-3-Clause */
/* Start many engines, connect each to a server with a ping, and leave them idle until killed. */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common.h"

static void
pinged(const struct ulnet_event *event, void *done)
{
	bench_require(event->status);
	*(bool *)done = true;
}

static void
add_peer(const struct ulnet_nid *server)
{
	struct ulnet_net_opts net = {
		.size = sizeof(net),
		.flags = ULNET_NET_TOWARD,
		.nid = *server,
		.settings = (const char *[]){"ntx=16", "fmr_pool_size=16", NULL},
	};
	bool sent = false, done = false;
	struct ulnet_op ping = {.size = sizeof(ping), .peer = *server, .fn = pinged, .arg = &done};
	struct ulnet_engine *engine;
	struct ulnet_core *core;

	bench_require(ulnet_engine_create(NULL, &engine));
	bench_require(ulnet_net_add(engine, &net, NULL));
	bench_require(ulnet_core_attach(engine, 0, &core));
	while (!done) {
		sent = sent || ulnet_ping(core, &ping, NULL) == 0;
		if (ulnet_poll(core) == 0)
			usleep(100);
	}
}

int
main(int argc, char **argv)
{
	struct ulnet_nid server;
	struct rlimit files;

	if (argc != 3)
		errx(2, "usage: idle-peers NID COUNT");
	bench_require(ulnet_nid_parse(argv[1], &server));
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	for (unsigned long left = strtoul(argv[2], NULL, 10); left != 0; left--)
		add_peer(&server);
	puts("ready");
	fflush(stdout);
	return pause();
}
