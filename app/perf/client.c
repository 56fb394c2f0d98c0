/* SPDX-License-Identifier: BSD-3-Clause */
/* The client: all its cores run each row of the results together, and the first core reports. */
#include "client.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "client_flow.h"
#include "protocol.h"

#define DEFAULT_STALL_NS (5 * APP_SECOND)
#define VERIFY_PASS_SECONDS 0.05

struct client {
	const struct options *options;
	struct child *child;
	struct app_node node;
	struct cpu_usage usage;
	struct client_shared shared;
	struct report report;
	struct result *results; /* by core */
	unsigned core_count;
	atomic_uint arrivals;
	/* The first core writes these between two barriers. */
	int status;
	bool finished;
	uint64_t errors;
};

/* Wait for all cores. Keep polling meanwhile: another core's messages can arrive on this core. */
static void
barrier(struct client *client, struct ulnet_core *core)
{
	unsigned goal = (client->arrivals++ / client->core_count + 1) * client->core_count;

	while (client->arrivals < goal)
		if (ulnet_poll(core) <= 0)
			app_sleep_us(20);
}

static void
find_server(struct client *client)
{
	bool apart = true;

	client->shared.server = client->options->server;
	if (client->child != NULL) {
		char map[LCORE_MAP_SIZE];

		apart = cpus_place_server(&client->usage, &client->options->node, map);
		client->status = child_start(client->child, map, &client->shared.server);
	}
	client->report.server = client->shared.server;
	client->report.yield =
		client->options->yield || !apart || cpu_usage_crowded(&client->usage);
	client->finished = client->status != 0;
}

static void
run_row(struct client *client, struct ulnet_core *core, unsigned index, unsigned row)
{
	const struct options *options = client->options;
	struct workload work = options->rows[row];
	struct result *result = &client->results[index];
	struct client_shared *shared = &client->shared;

	memset(result, 0, sizeof(*result));
	work.yield = client->report.yield;
	if (options->verify_first) {
		struct workload pass = work;

		pass.verify = true;
		pass.depth = MIN(work.depth, default_depth(work.size));
		client_flow_run(shared, core, flow_id(shared->session, 2 * row, index), &pass,
				MIN(options->seconds, VERIFY_PASS_SECONDS), result);
		barrier(client, core);
	}
	if (!shared->failed)
		client_flow_run(shared, core, flow_id(shared->session, 2 * row + 1, index), &work,
				options->seconds, result);
}

static void
finish_row(struct client *client, unsigned row)
{
	client->finished =
		client->shared.failed ||
		!report_row(&client->report, &client->options->rows[row], client->results) ||
		row + 1 == client->options->row_count;
	for (unsigned i = 0; i < client->core_count; i++)
		client->errors += client->results[i].errors;
}

static int
run_core(struct ulnet_core *core, void *arg)
{
	struct client *client = arg;
	unsigned index = cpu_usage_add(&client->usage, core);

	barrier(client, core);
	if (index == 0)
		find_server(client);
	barrier(client, core);
	for (unsigned row = 0; !client->finished; row++) {
		run_row(client, core, index, row);
		barrier(client, core);
		if (index == 0)
			finish_row(client, row);
		barrier(client, core);
	}
	if (index == 0 && client->status == 0)
		client_flow_leave(&client->shared, core);
	return 0;
}

/* How long to wait for a silent server: transaction_timeout, if the user has set that. */
static uint64_t
stall_ns(const struct client *client)
{
	char value[32];

	if (!app_is_set(&client->options->node, "transaction_timeout") ||
	    ulnet_net_get_tunable(client->node.net, "transaction_timeout", value, sizeof(value)) <
		    0)
		return DEFAULT_STALL_NS;
	return (uint64_t)(strtod(value, NULL) * (double)APP_SECOND);
}

static int
exit_status(const struct client *client, int rc)
{
	report_clear_progress();
	if (client->status != 0)
		return client->status;
	if (rc != 0)
		return app_error(APP_EXIT_FAILURE,
				 "cannot run the data cores (%s): try fewer lcores", strerror(-rc));
	if (client->errors != 0)
		return app_error(APP_EXIT_FAILURE,
				 "%" PRIu64
				 " operations delivered wrong bytes: do not trust this path "
				 "with data, and report it",
				 client->errors);
	if (client->shared.failed && client->report.rows < client->options->row_count)
		return app_error(APP_EXIT_FAILURE, "%s", client->shared.reason);
	return 0;
}

int
client_run(const struct options *options, struct child *child)
{
	struct client client = {.options = options, .child = child, .usage = CPU_USAGE_INIT};
	int rc;

	app_hold_log();
	rc = app_node_start(&options->node, &options->server, NULL, &client.node);
	if (rc != 0)
		return rc;
	client.core_count = (unsigned)ulnet_core_count(client.node.engine);
	client.results = calloc(client.core_count, sizeof(*client.results));
	client.shared.session = arc4random();
	client.shared.stall_ns = stall_ns(&client);
	client.report = (struct report){
		.options = options,
		.usage = &client.usage,
		.net = &client.node.info,
	};
	rc = client.results != NULL ? ulnet_launch(client.node.engine, run_core, &client) : -ENOMEM;
	ulnet_engine_destroy(client.node.engine);
	free(client.results);
	return exit_status(&client, rc);
}
