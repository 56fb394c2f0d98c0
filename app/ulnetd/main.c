/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetd: an LNet node with one net or several. */
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <ulnet/selftest.h>

#include "common/config.h"
#include "common/program.h"
#include "options.h"

#define SELFTEST_CLOCK_MS 250 /* how often an idle core tells the selftest the time */

struct daemon {
	struct options options;
	struct ulnet_engine *engine;
	struct ulnet_net *nets[MAX_NIDS];
	struct ulnet_selftest *selftest; /* NULL unless asked for */
	atomic_int polling;              /* cores that have started polling */
};

static void
announce(struct daemon *daemon)
{
	char nids[MAX_NIDS * ULNET_NID_STRLEN + 1] = "";
	size_t used = 0;

	for (unsigned i = 0; i < daemon->options.nid_count; i++) {
		struct ulnet_net_info info = {.size = sizeof(info)};
		char nid[ULNET_NID_STRLEN];

		ulnet_net_get_info(daemon->nets[i], &info);
		used += (size_t)snprintf(nids + used, sizeof(nids) - used, " %s",
					 ulnet_nid_format(&info.nid, nid, sizeof(nid)));
	}
	app_ready("ready on%s", nids);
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
		announce(daemon);
	app_wake_on_stop(core, true);
	while (!app_stopping()) {
		if (daemon->options.busy_poll || testing)
			ulnet_poll(core);
		else
			ulnet_wait(core, tests != NULL ? SELFTEST_CLOCK_MS : -1);
		testing = tests != NULL && ulnet_selftest_poll(tests, app_now_ns()) > 0;
	}
	app_wake_on_stop(core, false);
	while (tests != NULL && ulnet_selftest_detach(tests) == -EAGAIN)
		if (ulnet_poll(core) == 0)
			sched_yield();
	return 0;
}

static int
start_failed(int rc)
{
	return app_error(rc == -EINVAL || rc == -EEXIST ? APP_EXIT_USAGE : APP_EXIT_FAILURE, "%s",
			 ulnet_last_error());
}

static int
add_nets(struct daemon *daemon)
{
	const struct options *options = &daemon->options;
	int rc = 0;

	for (unsigned i = 0; i < options->nid_count && rc == 0; i++) {
		struct ulnet_net_opts net = {
			.size = sizeof(net),
			.nid = options->nids[i],
			.allow = options->allow,
		};

		rc = app_net_add(&options->node, daemon->engine, &net, &daemon->nets[i]);
	}
	return rc;
}

static int
serve(struct daemon *daemon)
{
	int rc = 0;

	if (daemon->options.selftest)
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
	int rc;

	app_init("ulnetd");
	options_parse(argc, argv, &daemon.options);
	rc = app_engine_start(&daemon.options.node, &daemon.engine);
	if (rc != 0)
		return rc;
	rc = add_nets(&daemon);
	if (rc == 0)
		rc = serve(&daemon);
	ulnet_engine_destroy(daemon.engine);
	return rc;
}
