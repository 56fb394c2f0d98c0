/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetd: an LNet node with one net or several. */
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <ulnet/selftest.h>

#include "common/program.h"
#include "common/reload.h"

#define DRAIN_CHECK_MS 50
#define SELFTEST_CLOCK_MS 250 /* how often an idle core tells the selftest the time */

static const char help[] =
	"Usage: ulnetd [EAL arguments --] [options]\n"
	"Run an LNet node that answers pings, with one net for each --nid, or else those of\n"
	"--config, or else one on shm. If the files turn forwarding on, it is a router.\n"
	"SIGHUP reloads the files.\n"
	"\n"
	"  --selftest           be a test node for lst; any allowed peer can then start traffic\n"
	"  --allow NIDRANGE     let only these peers connect, as in '192.0.2.[1-9]@o2ib';\n"
	"                       may be repeated\n"
	"  --busy-poll          keep the data cores spinning while idle, instead of sleeping\n";

static const struct option table[] = {
	{"selftest", no_argument, NULL, APP_SERVER_OPTION_OWN},
	APP_SERVER_OPTIONS,
	{0},
};

struct daemon {
	struct app_server server;
	bool wants_selftest;
	struct ulnet_engine *engine;
	struct ulnet_selftest *selftest; /* NULL without --selftest */
	atomic_int polling;              /* cores that have started polling */
};

static void
take_option(int option, const char *value, void *arg)
{
	struct daemon *daemon = arg;

	if (option == APP_SERVER_OPTION_OWN)
		daemon->wants_selftest = true;
	else
		app_server_take(&daemon->server, option, value);
}

/* Turn routing off, even if a reload has just turned it on. Returns whether the router drains. */
static bool
is_draining(struct ulnet_engine *engine)
{
	struct ulnet_routing routing = {.size = sizeof(routing)};

	if (ulnet_routing_get(engine, &routing) != 0)
		return false;
	if (routing.state != ULNET_ROUTER_ON)
		return routing.state == ULNET_ROUTER_DRAINING;
	routing.flags &= ~(uint32_t)ULNET_ROUTING_FORWARD;
	return ulnet_routing_set(engine, &routing) == 0;
}

/* A router goes on forwarding until its peers have turned to other routers. */
static void
drain(struct ulnet_engine *engine, struct ulnet_core *core)
{
	while (!app_stopping_at_once() && is_draining(engine))
		for (uint64_t until = app_now_ns() + DRAIN_CHECK_MS * APP_MS; app_now_ns() < until;)
			ulnet_wait(core, DRAIN_CHECK_MS);
}

static int
run_core(struct ulnet_core *core, void *arg)
{
	struct daemon *daemon = arg;
	struct ulnet_selftest_core *tests = NULL;
	bool testing = false;

	if (daemon->selftest != NULL)
		ulnet_selftest_attach(daemon->selftest, core, &tests);
	if (++daemon->polling == ulnet_core_count(daemon->engine))
		app_server_ready(&daemon->server);
	app_wake_on_stop(core, true);
	while (!app_stopping()) {
		if (daemon->server.busy_poll || testing)
			ulnet_poll(core);
		else
			ulnet_wait(core, tests != NULL ? SELFTEST_CLOCK_MS : -1);
		testing = tests != NULL && ulnet_selftest_poll(tests, app_now_ns()) > 0;
	}
	app_wake_on_stop(core, false);
	while (tests != NULL && ulnet_selftest_detach(tests) == -EAGAIN)
		if (ulnet_poll(core) == 0)
			sched_yield();
	drain(daemon->engine, core);
	return 0;
}

static int
start_failed(int rc)
{
	return app_error(rc == -EINVAL || rc == -EEXIST ? APP_EXIT_USAGE : APP_EXIT_FAILURE, "%s",
			 ulnet_last_error());
}

static int
serve(struct daemon *daemon)
{
	int rc = 0;

	if (daemon->wants_selftest)
		rc = ulnet_selftest_create(daemon->engine, NULL, &daemon->selftest);
	if (rc != 0)
		return app_error(APP_EXIT_FAILURE,
				 "no memory for the selftest: free some, or raise `ulimit -l`");
	rc = ulnet_launch(daemon->engine, run_core, daemon);
	if (daemon->selftest != NULL)
		ulnet_selftest_destroy(daemon->selftest);
	return rc != 0 ? start_failed(rc) : 0;
}

int
main(int argc, char **argv)
{
	static struct daemon daemon;
	struct app_command command = {"ulnetd", help, table, take_option, &daemon};
	int rc;

	app_init("ulnetd");
	app_reload_init();
	app_parse(&command, argc, argv, &daemon.server.node);
	app_server_choose_nids(&daemon.server);
	rc = app_engine_start(&daemon.server.node, &daemon.engine);
	if (rc != 0)
		return rc;
	rc = app_server_add_nets(&daemon.server, daemon.engine);
	if (rc == 0)
		rc = app_reload_start(&daemon.server, daemon.engine, NULL, NULL);
	if (rc == 0) {
		rc = serve(&daemon);
		app_reload_stop();
	}
	ulnet_engine_destroy(daemon.engine);
	return rc;
}
