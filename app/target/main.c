/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-target: serves files and block devices as volumes. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/program.h"
#include "common/reload.h"
#include "common/yield.h"
#include "options.h"
#include "volumes.h"

struct server {
	struct options options;
	struct ulnet_target *target;
	struct ulnet_engine *engine;
	atomic_int serving; /* cores that have started serving */
	atomic_bool failed;
};

struct loop {
	struct ulnet_core *core;
	struct file_core *disk;
	bool may_sleep;
	uint64_t idle_since; /* 0 while there is work */
	uint64_t yield_from; /* see app_yield() */
};

/* One pass of the core's loop. After a sleep it returns at once, so the caller can see a stop. */
static void
loop_once(struct loop *loop)
{
	bool work = ulnet_poll(loop->core) > 0;
	uint64_t now;

	if (file_core_poll(loop->disk) || work || !loop->may_sleep) {
		loop->idle_since = 0;
		return;
	}
	now = ulnet_time_ns(loop->core);
	if (loop->idle_since == 0)
		loop->idle_since = now;
	else if (now - loop->idle_since >= ULNET_SPIN_US * UINT64_C(1000))
		file_core_sleep(loop->disk);
	else if (now >= loop->yield_from)
		loop->yield_from = app_yield(loop->core, &now); /* a client may share this CPU */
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
	int rc = file_core_create(core, &loop.disk);

	if (rc != 0)
		return fail(server, "a thread for the disks", rc,
			    "raise `ulimit -u`, `ulimit -n` or the cgroup's pids.max");
	rc = ulnet_target_start(server->target, core);
	if (rc != 0) {
		file_core_destroy(loop.disk);
		return fail(server, "a core", rc, "free some memory");
	}
	if (++server->serving == ulnet_core_count(server->engine))
		app_server_ready(&server->options.common);
	app_wake_on_stop(core, true);
	while (!app_stopping())
		loop_once(&loop);
	app_wake_on_stop(core, false);
	while (ulnet_target_stop(server->target, core) == -EAGAIN) {
		loop.idle_since = 0;
		loop_once(&loop);
		if (loop.idle_since != 0)
			app_sleep_us(100);
	}
	file_core_destroy(loop.disk);
	return 0;
}

static int
reload(const struct ulnet_config *config, json_t *report, void *unused)
{
	(void)unused;
	return volumes_reload(config, report);
}

static int
launch(struct server *server)
{
	struct options *options = &server->options;
	int rc = app_server_add_nets(&options->common, server->engine);

	if (rc == 0)
		rc = app_reload_start(&options->common, server->engine, reload, NULL);
	if (rc != 0)
		return rc;
	rc = ulnet_launch(server->engine, run_core, server);
	if (rc < 0)
		rc = app_error(APP_EXIT_FAILURE, "%s", ulnet_last_error());
	app_reload_stop();
	return rc;
}

static int
serve(struct server *server)
{
	int rc;

	if (ulnet_target_create(server->engine, &server->target) != 0)
		return app_error(APP_EXIT_FAILURE, "%s", ulnet_last_error());
	rc = volumes_serve(server->engine, server->target);
	if (rc == 0)
		rc = launch(server);
	volumes_withdraw(server->engine);
	ulnet_target_destroy(server->target);
	return rc;
}

int
main(int argc, char **argv)
{
	static struct server server;
	struct options *options = &server.options;
	int rc, end;

	app_init("ulnet-target");
	app_reload_init();
	options_parse(argc, argv, options);
	rc = files_start(options->state_dir);
	if (rc != 0)
		return rc;
	rc = volumes_open(options->volumes, options->common.node.config);
	if (rc == 0)
		rc = app_engine_start(&options->common.node, &server.engine);
	if (rc == 0) {
		rc = serve(&server);
		ulnet_engine_destroy(server.engine);
	}
	volumes_finish();
	end = files_finish();
	return rc != 0 ? rc : end;
}
