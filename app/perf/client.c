/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The client: all its flows run each row of the results together, and the first reports. A flow is
 * one data core of the engine, or in an incast one thread with an engine of its own.
 */
#include "client.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "client_flow.h"

#define DEFAULT_STALL_NS (5 * APP_SECOND)
#define VERIFY_PASS_SECONDS 0.05
#define BARRIER_US_PER_FLOW 10

/* One client of an incast. */
struct member {
	struct client *client;
	struct ulnet_engine *engine;
	pthread_t thread;
};

struct client {
	const struct options *options;
	struct child *child;
	struct cpu_usage usage;
	struct client_shared shared;
	struct report report;
	struct app_node nodes[MAX_FLOWS];
	struct member members[MAX_FLOWS];
	unsigned node_count;
	struct result *results; /* by flow */
	atomic_uint arrivals;
	atomic_bool aborted; /* a flow could not start, so no barrier would end */
	/* The first flow writes these between two barriers. */
	int status;
	bool finished;
	uint64_t errors;
};

/* Wait for all flows. Keep polling meanwhile: another core's messages can arrive on this core. */
static void
barrier(struct client *client, struct ulnet_core *core)
{
	unsigned flows = client->shared.flow_count;
	unsigned goal = (client->arrivals++ / flows + 1) * flows;

	while (client->arrivals < goal && !client->aborted)
		if (ulnet_poll(core) <= 0)
			app_sleep_us(BARRIER_US_PER_FLOW * flows);
}

static void
find_server(struct client *client)
{
	enum idle idle = client->options->idle;
	bool apart = true;

	client->shared.server = client->options->server;
	if (client->child != NULL) {
		char map[LCORE_MAP_SIZE];

		apart = cpus_place_server(&client->usage, client->options, map);
		client->status = child_start(client->child, map, &client->shared.server);
	}
	client->report.server = client->shared.server;
	client->report.idle =
		!apart || cpu_usage_crowded(&client->usage) ? MIN(idle, IDLE_YIELD) : idle;
	/* The clients of an incast may crowd each other, and yet leave their server a CPU. */
	client->shared.takes_turns = client->options->clients != 0;
	client->shared.server_idle =
		client->shared.takes_turns && apart ? idle : client->report.idle;
	client->finished = client->status != 0;
}

static struct cpu_times
read_cpu_times(struct client_flow *flow)
{
	uint64_t server_ns = client_flow_server_cpu_ns(flow);

	return (struct cpu_times){app_now_ns(), cpu_time_ns(), server_ns};
}

/* All flows start their measured time together. */
static void
run_flow(struct client *client, struct ulnet_core *core, uint64_t id, const struct workload *work,
	 double seconds)
{
	struct client_flow flow;

	client_flow_open(&flow, &client->shared, core, id, work, seconds,
			 &client->results[FLOW_OF(id)]);
	barrier(client, core);
	if (FLOW_OF(id) == 0)
		client->report.before = read_cpu_times(&flow);
	barrier(client, core);
	client_flow_measure(&flow, seconds);
	barrier(client, core);
	if (FLOW_OF(id) == 0)
		client->report.after = read_cpu_times(&flow);
	client_flow_close(&flow);
	barrier(client, core);
}

static void
run_row(struct client *client, struct ulnet_core *core, unsigned index, unsigned row)
{
	const struct options *options = client->options;
	struct workload work = options->rows.at[row];
	uint32_t session = client->shared.session;

	memset(&client->results[index], 0, sizeof(*client->results));
	work.idle = client->report.idle;
	if (options->verify_first) {
		struct workload pass = work;

		pass.verify = true;
		pass.depth = MIN(work.depth, default_depth(work.size));
		run_flow(client, core, flow_id(session, 2 * row, index), &pass,
			 MIN(options->seconds, VERIFY_PASS_SECONDS));
	}
	run_flow(client, core, flow_id(session, 2 * row + 1, index), &work, options->seconds);
}

static void
finish_row(struct client *client, unsigned row)
{
	const struct rows *rows = &client->options->rows;

	client->finished = client->shared.failed ||
			   !report_row(&client->report, &rows->at[row], client->results) ||
			   row + 1 == rows->count;
	for (unsigned i = 0; i < client->shared.flow_count; i++)
		client->errors += client->results[i].errors;
}

static void
run_rows(struct client *client, struct ulnet_core *core, unsigned index)
{
	cpu_usage_add(&client->usage, core, index);
	barrier(client, core);
	if (client->aborted)
		return;
	if (index == 0)
		find_server(client);
	barrier(client, core);
	for (unsigned row = 0; !client->finished; row++) {
		run_row(client, core, index, row);
		if (index == 0)
			finish_row(client, row);
		barrier(client, core);
	}
}

static int
run_lcore(struct ulnet_core *core, void *client)
{
	struct ulnet_core_info info = {.size = sizeof(info)};

	ulnet_core_get_info(core, &info);
	run_rows(client, core, info.index);
	return 0;
}

static void *
run_member(void *arg)
{
	struct member *member = arg;
	struct client *client = member->client;
	struct ulnet_core *core;

	cpus_place_client(client->options);
	if (ulnet_core_attach(member->engine, 0, &core) != 0) {
		client->aborted = true;
		return NULL;
	}
	run_rows(client, core, (unsigned)(member - client->members));
	ulnet_core_detach(core);
	return NULL;
}

static int
run_incast(struct client *client)
{
	unsigned started = 0;

	for (; started < client->node_count; started++) {
		struct member *member = &client->members[started];

		*member =
			(struct member){.client = client, .engine = client->nodes[started].engine};
		if (pthread_create(&member->thread, NULL, run_member, member) != 0) {
			client->aborted = true;
			break;
		}
	}
	while (started != 0)
		pthread_join(client->members[--started].thread, NULL);
	if (client->aborted)
		return app_error(APP_EXIT_FAILURE,
				 "cannot start %u clients: ask for fewer, or "
				 "raise `ulimit -u` and `ulimit -l`",
				 client->node_count);
	return 0;
}

static int
run_lcores(struct client *client)
{
	int rc = ulnet_launch(client->nodes[0].engine, run_lcore, client);

	if (rc != 0)
		return app_error(APP_EXIT_FAILURE,
				 "cannot run the data cores (%s): try fewer lcores", strerror(-rc));
	return 0;
}

/* How long to wait for a silent server: transaction_timeout, if the user has set that. */
static uint64_t
stall_ns(const struct client *client)
{
	char value[32];

	if (!app_is_set(&client->options->node, "transaction_timeout") ||
	    ulnet_net_get_tunable(client->nodes[0].net, "transaction_timeout", value,
				  sizeof(value)) < 0)
		return DEFAULT_STALL_NS;
	return (uint64_t)(strtod(value, NULL) * (double)APP_SECOND);
}

/* The first engine starts EAL and answers ulnetctl. */
static int
start_nodes(struct client *client)
{
	const struct options *options = client->options;
	struct app_node_opts node = options->node;

	for (; client->node_count < MAX(options->clients, 1); client->node_count++) {
		int status = app_node_start(&node, &options->server, NULL,
					    &client->nodes[client->node_count]);

		if (status != 0)
			return status;
		node.eal_args[0] = NULL;
		node.brief = true;
	}
	return 0;
}

static int
run_flows(struct client *client)
{
	const struct options *options = client->options;

	client->shared.flow_count = options->clients != 0
					    ? options->clients
					    : (unsigned)ulnet_core_count(client->nodes[0].engine);
	client->shared.session = arc4random();
	client->shared.stall_ns = stall_ns(client);
	client->report = (struct report){
		.options = options, .usage = &client->usage, .nodes = client->nodes};
	client->results = calloc(client->shared.flow_count, sizeof(*client->results));
	if (client->results == NULL)
		return app_error(APP_EXIT_FAILURE, "no memory for the results: raise `ulimit -v`");
	return options->clients != 0 ? run_incast(client) : run_lcores(client);
}

static int
exit_status(const struct client *client)
{
	if (client->status != 0)
		return client->status;
	if (client->errors != 0)
		return app_error(APP_EXIT_FAILURE,
				 "%" PRIu64
				 " operations delivered wrong bytes: do not trust this path "
				 "with data, and report it",
				 client->errors);
	if (client->shared.failed && client->report.rows < client->options->rows.count)
		return app_error(APP_EXIT_FAILURE, "%s", client->shared.reason);
	return 0;
}

int
client_run(const struct options *options, struct child *child)
{
	static struct client client = {.usage = CPU_USAGE_INIT};
	int status;

	client.options = options;
	client.child = child;
	app_hold_log();
	status = start_nodes(&client);
	if (status == 0)
		status = run_flows(&client);
	while (client.node_count != 0)
		ulnet_engine_destroy(client.nodes[--client.node_count].engine);
	free(client.results);
	report_clear_progress();
	return status != 0 ? status : exit_status(&client);
}
