/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's part of the table of commands. */
#include "engine/commands/commands.h"

#include <unistd.h>

#include "control/socket.h"
#include "control/table.h"
#include "engine/telemetry/telemetry.h"
#include "link/nid.h"

uint64_t
ul_command_nid(const json_t *params, const char *name)
{
	const char *text = ul_json_param(params, name);
	struct ulnet_nid nid;

	return text != NULL && ulnet_nid_parse(text, &nid) == 0 ? ul_nid_pack(&nid) : 0;
}

static int
command_list(const json_t *params, json_t **result, void *engine)
{
	(void)params;
	(void)engine;
	return ul_json_result(result, ul_table_describe());
}

static int
process_get(const json_t *params, json_t **result, void *engine)
{
	json_t *nids;
	int rc = ul_command_nid_list(params, &nids, engine);

	if (rc != 0)
		return rc;
	return ul_json_result(result,
			      json_pack("{si so ss so so so}", "pid", getpid(), "program",
					ul_json_text(program_invocation_short_name), "version",
					ulnet_version(), "socket", ul_json_text(ul_socket_path()),
					"nids", nids, "commands", ul_table_describe()));
}

static const struct ulnet_param a_net[] = {{"nid", ULNET_PARAM_NID, 1}, {0}};
static const struct ulnet_param any_net[] = {{"nid", ULNET_PARAM_NID, 0}, {0}};
static const struct ulnet_param a_page[] = {
	{"after", ULNET_PARAM_NID, 0}, {"limit", ULNET_PARAM_NUMBER, 0}, {0}};
static const struct ulnet_param a_ping[] = {
	{"nid", ULNET_PARAM_NID, 1}, {"timeout_ms", ULNET_PARAM_NUMBER, 0}, {0}};

static const struct ulnet_command commands[] = {
	UL_COMMAND("command_list", "Lists the commands, with their parameters.", NULL,
		   command_list),
	UL_COMMAND("process_get", "Describes this process.", NULL, process_get),
	UL_COMMAND("nid_list", "Lists the NIDs of this process.", NULL, ul_command_nid_list),
	UL_COMMAND("net_get", "Describes a net and its tunables.", a_net, ul_command_net_get),
	UL_COMMAND("peer_list", "Lists the peers, in the order of their NIDs.", a_page,
		   ul_command_peer_list),
	UL_COMMAND("stats_get", "Returns the counters, of all nets or of one.", any_net,
		   ul_command_stats_get),
	UL_COMMAND("latency_get", "Returns the latency histogram of a net.", a_net,
		   ul_command_latency_get),
	UL_COMMAND("ping", "Pings a node.", a_ping, ul_command_ping),
};

int
ul_commands_attach(struct ulnet_engine *engine, bool open_socket)
{
	cpu_set_t cpus;
	int rc = 0;

	if (!ul_table_open(engine))
		return UL_FAIL(-EBUSY, "another engine of this process serves telemetry: leave out "
				       "ULNET_ENGINE_TELEMETRY");
	engine->takes_commands = true;
	CPU_ZERO(&cpus);
	pthread_getaffinity_np(engine->mgmt.slow, sizeof(cpus), &cpus);
	/* Fill the table first, so that no caller finds a part of it. */
	for (size_t i = 0; i < UL_COUNT(commands) && rc == 0; i++)
		rc = ulnet_command_add(engine, &commands[i], engine);
	if (rc == 0 && open_socket)
		ul_socket_open(&cpus);
	return rc != 0 ? rc : ul_telemetry_register();
}

void
ul_commands_detach(struct ulnet_engine *engine)
{
	if (!atomic_exchange(&engine->takes_commands, false))
		return;
	ul_table_clear(engine);
	ul_socket_close();
	ul_table_close(engine);
}
