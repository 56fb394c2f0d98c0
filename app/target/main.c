/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-target: serves files and block devices as volumes. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/config.h"
#include "common/program.h"
#include "lane.h"
#include "options.h"

#define BOOT_ID "/proc/sys/kernel/random/boot_id"

struct server {
	struct options options;
	struct target target;
	struct ulnet_engine *engine;
	struct ulnet_net *nets[MAX_NIDS];
	atomic_int serving; /* cores */
	atomic_bool failed;
};

struct loop {
	struct ulnet_core *core;
	struct disk *disk;
	bool may_sleep;
	uint64_t idle_since; /* 0 while there is work */
};

static void
announce(const struct server *server)
{
	const struct options *options = &server->options;

	for (unsigned i = 0; i < options->store_count; i++) {
		const struct store *store = &options->stores[i];

		printf("volume %u: %" PRIu64 " bytes in blocks of %u, %s%s%s\n", i + 1, store->size,
		       store->block_size,
		       store->direct      ? "direct"
		       : store->in_memory ? "in memory"
					  : "buffered",
		       store->read_only ? ", ro" : "", store->pi ? ", pi" : "");
	}
	printf("ready on");
	for (unsigned i = 0; i < options->nid_count; i++) {
		struct ulnet_net_info info = {.size = sizeof(info)};
		char nid[ULNET_NID_STRLEN];

		ulnet_net_get_info(server->nets[i], &info);
		printf(" %s", ulnet_nid_format(&info.nid, nid, sizeof(nid)));
	}
	printf("\n");
	fflush(stdout);
}

static void
sleep_on_both(const struct loop *loop)
{
	struct pollfd fds[] = {
		{.fd = ulnet_core_fd(loop->core), .events = POLLIN},
		{.fd = disk_fd(loop->disk), .events = POLLIN},
	};

	if (ulnet_core_arm(loop->core) == 0)
		poll(fds, 2, disk_is_backed_up(loop->disk) ? 1 : -1);
}

/* After a sleep it returns without polling, so that the caller can see why it was woken. */
static void
turn(struct loop *loop)
{
	bool work = ulnet_poll(loop->core) > 0;

	if (disk_poll(loop->disk) || work || !loop->may_sleep)
		loop->idle_since = 0;
	else if (loop->idle_since == 0)
		loop->idle_since = ulnet_time_ns(loop->core);
	else if (ulnet_time_ns(loop->core) - loop->idle_since >= ULNET_SPIN_US * UINT64_C(1000))
		sleep_on_both(loop);
}

/* Only the first core to fail says why, and it stops the others. */
static int
fail(struct server *server, const char *what, int rc, const char *fix)
{
	if (!atomic_exchange(&server->failed, true))
		app_error(APP_EXIT_FAILURE, "cannot set up %s (%s): %s", what, strerror(-rc), fix);
	raise(SIGTERM);
	return APP_EXIT_FAILURE;
}

static int
run_core(struct ulnet_core *core, void *arg)
{
	struct server *server = arg;
	struct loop loop = {.core = core, .may_sleep = !server->options.busy_poll};
	struct lane *lane;
	int rc = disk_create(LANE_REQUESTS, &loop.disk);

	if (rc != 0)
		return fail(
			server, "io_uring", rc,
			"allow it in kernel.io_uring_disabled and seccomp, or raise `ulimit -l`");
	rc = lane_create(&server->target, core, loop.disk, &lane);
	if (rc != 0) {
		disk_destroy(loop.disk);
		return fail(server, "a core", rc, "free some memory");
	}
	if (++server->serving == ulnet_core_count(server->engine))
		announce(server);
	app_wake_on_stop(core, true);
	while (!app_stopping())
		turn(&loop);
	app_wake_on_stop(core, false);
	while (lane_destroy(lane) == -EAGAIN) {
		loop.idle_since = 0;
		turn(&loop);
		if (loop.idle_since != 0)
			app_sleep_us(100);
	}
	disk_destroy(loop.disk);
	return 0;
}

static int
read_boot_id(uint8_t boot[16])
{
	FILE *file = fopen(BOOT_ID, "re");
	char digits[3];
	unsigned count = 0;

	while (file != NULL && count < 16 && fscanf(file, "%2[0-9a-f]-", digits) == 1)
		boot[count++] = (uint8_t)strtoul(digits, NULL, 16);
	if (file != NULL)
		fclose(file);
	return count == 16 ? 0
			   : app_error(APP_EXIT_FAILURE, "cannot read " BOOT_ID ": mount /proc");
}

static int
serve(struct server *server)
{
	const struct options *options = &server->options;
	int rc = read_boot_id(server->target.boot);

	for (unsigned i = 0; i < options->nid_count && rc == 0; i++) {
		struct ulnet_net_opts net = {
			.size = sizeof(net),
			.nid = options->nids[i],
			.allow = options->allow,
		};

		rc = app_net_add(&options->node, server->engine, &net, &server->nets[i]);
	}
	if (rc != 0)
		return rc;
	server->target.sessions =
		sessions_create(options->store_count, (unsigned)ulnet_core_count(server->engine));
	if (server->target.sessions == NULL)
		return app_error(APP_EXIT_FAILURE, "cannot set up sessions: %s", strerror(errno));
	rc = ulnet_launch(server->engine, run_core, server);
	sessions_destroy(server->target.sessions);
	return rc < 0 ? app_error(APP_EXIT_FAILURE, "%s", ulnet_last_error()) : rc;
}

int
main(int argc, char **argv)
{
	static struct server server;
	struct target *target = &server.target;
	int rc;

	app_init("ulnet-target");
	signal(SIGXFSZ, SIG_IGN); /* the write fails with EFBIG */
	options_parse(argc, argv, &server.options);
	target->stores = server.options.stores;
	target->store_count = server.options.store_count;
	rc = app_engine_start(&server.options.node, &server.engine);
	if (rc != 0)
		return rc;
	rc = stores_open(target->stores, target->store_count,
			 (unsigned)ulnet_core_count(server.engine));
	if (rc == 0) {
		rc = serve(&server);
		stores_close(target->stores, target->store_count);
	}
	ulnet_engine_destroy(server.engine);
	return rc;
}
