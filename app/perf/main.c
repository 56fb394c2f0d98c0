/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-perf: latency and throughput between two processes. */
#include <signal.h>

#include "client.h"
#include "common/program.h"
#include "cpus.h"
#include "server.h"

int
main(int argc, char **argv)
{
	struct options options;
	struct child child;
	int status;

	app_init("ulnet-perf");
	options_parse(argc, argv, &options);
	cpus_init(&options);
	if (options.mode == MODE_LISTEN) {
		signal(SIGHUP, SIG_IGN);
		return server_run(&options);
	}
	if (options.mode == MODE_CONNECT)
		return app_finish(client_run(&options, NULL));
	status = child_fork(&child, &options);
	if (status != 0)
		return status;
	status = client_run(&options, &child);
	return app_finish(child_stop(&child, status));
}
