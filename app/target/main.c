/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-target: serves files and block devices as volumes. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backing.h"
#include "common/program.h"
#include "core.h"
#include "keeper.h"
#include "options.h"

struct server {
	struct options options;
	struct target target;
	struct ulnet_engine *engine;
	cpu_set_t cpus;     /* the process's affinity before EAL pinned its threads */
	atomic_int serving; /* cores that have started serving */
	atomic_bool failed;
};

struct loop {
	struct ulnet_core *core;
	struct disk *disk;
	bool may_sleep;
	uint64_t idle_since; /* 0 while there is work */
};

static void
log_volume(const struct store *store)
{
	app_log(ULNET_LOG_INFO,
		"volume %s: serving %s, id=%s, %" PRIu64 " bytes in blocks of %u, %s%s%s",
		store->name, store->path, store->id, store->size, store->block_size,
		store->direct      ? "direct"
		: store->in_memory ? "in memory"
				   : "buffered",
		store->read_only ? ", ro" : "", store->pi ? ", pi" : "");
}

static void
announce(const struct server *server, const struct disk *disk)
{
	const struct options *options = &server->options;

	if (disk_ring_error(disk) != 0)
		app_log(ULNET_LOG_INFO, "there is no io_uring (%s), so threads do the disk I/O",
			strerror(-disk_ring_error(disk)));
	for (unsigned i = 0; i < options->store_count; i++)
		log_volume(&options->stores[i]);
	app_server_ready(&options->common);
}

static void
sleep_on_both(const struct loop *loop)
{
	struct pollfd fds[DISK_FDS + 1] = {{.fd = ulnet_core_fd(loop->core), .events = POLLIN}};

	for (unsigned i = 0; i < DISK_FDS; i++)
		fds[i + 1] = (struct pollfd){.fd = disk_fd(loop->disk, i), .events = POLLIN};
	if (ulnet_core_arm(loop->core) == 0)
		poll(fds, DISK_FDS + 1, disk_is_backed_up(loop->disk) ? 1 : -1);
}

/* One pass of the core's loop. After a sleep it returns at once, so the caller can see a stop. */
static void
loop_once(struct loop *loop)
{
	bool work = ulnet_poll(loop->core) > 0;

	if (disk_poll(loop->disk) || work || !loop->may_sleep)
		loop->idle_since = 0;
	else if (loop->idle_since == 0)
		loop->idle_since = ulnet_time_ns(loop->core);
	else if (ulnet_time_ns(loop->core) - loop->idle_since >= ULNET_SPIN_US * UINT64_C(1000))
		sleep_on_both(loop);
}

/* Stop all cores. Only the first core to fail prints its error. */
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
	struct loop loop = {.core = core, .may_sleep = !server->options.common.busy_poll};
	struct target_core *tcore;
	int rc = disk_create(CORE_REQUESTS, &server->cpus, &loop.disk);

	if (rc != 0)
		return fail(server, "a thread for the disks", rc,
			    "raise `ulimit -u`, `ulimit -n` or the cgroup's pids.max");
	rc = target_core_create(&server->target, core, loop.disk, &tcore);
	if (rc != 0) {
		disk_destroy(loop.disk);
		return fail(server, "a core", rc, "free some memory");
	}
	if (++server->serving == ulnet_core_count(server->engine))
		announce(server, loop.disk);
	app_wake_on_stop(core, true);
	while (!app_stopping())
		loop_once(&loop);
	app_wake_on_stop(core, false);
	while (target_core_destroy(tcore) == -EAGAIN) {
		loop.idle_since = 0;
		loop_once(&loop);
		if (loop.idle_since != 0)
			app_sleep_us(100);
	}
	disk_destroy(loop.disk);
	return 0;
}

static int
serve(struct server *server)
{
	const struct options *options = &server->options;
	unsigned cores = (unsigned)ulnet_core_count(server->engine);
	int rc = stores_open_sync_fds(options->stores, options->store_count, cores);

	if (rc == 0)
		rc = app_server_add_nets(&server->options.common, server->engine);
	if (rc != 0)
		return rc;
	server->target.sessions = sessions_create(options->store_count, cores);
	if (server->target.sessions == NULL && errno == ENOMEM)
		return app_error(APP_EXIT_FAILURE, "out of memory for the sessions");
	if (server->target.sessions == NULL)
		return app_error(APP_EXIT_FAILURE, NO_GETRANDOM, strerror(errno));
	rc = ulnet_launch(server->engine, run_core, server);
	sessions_destroy(server->target.sessions);
	return rc < 0 ? app_error(APP_EXIT_FAILURE, "%s", ulnet_last_error()) : rc;
}

static int
serve_with_keeper(struct server *server)
{
	struct keeper keeper;
	int rc = keeper_start(&keeper, server->target.stores, server->target.store_count), end;

	if (rc != 0)
		return rc;
	rc = app_engine_start(&server->options.common.node, &server->engine);
	if (rc == 0) {
		rc = serve(server);
		ulnet_engine_destroy(server->engine);
	}
	end = keeper_finish(&keeper);
	return rc != 0 ? rc : end;
}

int
main(int argc, char **argv)
{
	static struct server server;
	struct target *target = &server.target;
	int rc;

	app_init("ulnet-target");
	options_parse(argc, argv, &server.options);
	sched_getaffinity(0, sizeof(server.cpus), &server.cpus);
	target->stores = server.options.stores;
	target->store_count = server.options.store_count;
	rc = stores_open(target->stores, target->store_count, server.options.state_dir);
	if (rc == 0) {
		rc = serve_with_keeper(&server);
		stores_close(target->stores, target->store_count);
	}
	return rc;
}
