/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's part of the table of commands. */
#include "engine/commands/commands.h"

#include <unistd.h>

#include "control/socket.h"
#include "control/table.h"
#include "engine/telemetry/telemetry.h"

static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;
static struct ulnet_engine *attached; /* the engine that has the table */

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

/* clang-format off */
#define PARAMS(...) ((const struct ulnet_param[]){__VA_ARGS__, {0}})
#define NEEDS(name, type) {name, ULNET_PARAM_##type, 1}
#define TAKES(name, type) {name, ULNET_PARAM_##type, 0}

static const struct ulnet_command commands[] = {
	UL_COMMAND("command_list", "Lists the commands, with their parameters.", NULL, command_list),
	UL_COMMAND("process_get", "Describes this process.", NULL, process_get),
	UL_COMMAND("nid_list", "Lists the NIDs of this process, or those on a net.",
		   PARAMS(TAKES("net", TEXT)), ul_command_nid_list),
	UL_COMMAND("net_get", "Describes an interface and its tunables.",
		   PARAMS(NEEDS("nid", NID)), ul_command_net_get),
	UL_COMMAND("peer_list", "Lists the NIDs of the peers, in order.",
		   PARAMS(TAKES("after", NID), TAKES("limit", NUMBER)), ul_command_peer_list),
	UL_COMMAND("node_list", "Lists the peers, each with all its NIDs and their health.",
		   PARAMS(TAKES("nids", TEXTS)), ul_command_node_list),
	UL_COMMAND("route_list", "Lists the routes, or those that match.",
		   PARAMS(TAKES("net", TEXT), TAKES("gateways", TEXTS), TAKES("hops", NUMBER),
			  TAKES("priority", NUMBER)), ul_command_route_list),
	UL_COMMAND("routing_get", "Describes the router and its pools.", NULL, ul_command_routing_get),
	UL_COMMAND("udsp_list", "Lists the rules for choosing a path.", NULL, ul_command_udsp_list),
	UL_COMMAND("setting_list", "Returns the settings of the whole node.", NULL, ul_command_setting_list),
	UL_COMMAND("stats_get", "Returns the counters, of all nets or of one.",
		   PARAMS(TAKES("nid", NID), TAKES("at_reset", FLAG)), ul_command_stats_get),
	UL_COMMAND("stats_reset", "Notes the counters, for stats_get's at_reset.", NULL, ul_command_stats_reset),
	UL_COMMAND("latency_get", "Returns the latency histogram of a net.",
		   PARAMS(NEEDS("nid", NID)), ul_command_latency_get),
	UL_COMMAND("ping", "Pings a node.",
		   PARAMS(NEEDS("nid", NID), TAKES("source", NID), TAKES("timeout_ms", NUMBER)), ul_command_ping),
	UL_COMMAND("discover", "Learns the NIDs of a peer, and tells it this node's.",
		   PARAMS(NEEDS("nid", NID), TAKES("timeout_ms", NUMBER)), ul_command_discover),
};

/* These take turns, since some make several calls and undo them if one fails. */
static const struct ulnet_command changes[] = {
	UL_COMMAND("net_add", "Opens a NID, interfaces on a net, or what ip2nets rules choose.",
		   PARAMS(TAKES("nid", NID), TAKES("net", TEXT), TAKES("interfaces", TEXTS),
			  TAKES("ip2nets", TEXT), TAKES("settings", TEXTS)), ul_command_net_add),
	UL_COMMAND("net_remove", "Closes a NID, a net, or interfaces on a net.",
		   PARAMS(TAKES("nid", NID), TAKES("net", TEXT), TAKES("interfaces", TEXTS)), ul_command_net_remove),
	UL_COMMAND("net_set", "Changes the health or the tunables of a NID, a net, or all.",
		   PARAMS(TAKES("nid", NID), TAKES("net", TEXT), TAKES("all", FLAG),
			  TAKES("health", NUMBER), TAKES("settings", TEXTS)), ul_command_net_set),
	UL_COMMAND("peer_add", "Defines a peer, or gives it more NIDs.",
		   PARAMS(NEEDS("primary", NID), TAKES("nids", TEXTS), TAKES("single_rail", FLAG),
			  TAKES("lock", FLAG)), ul_command_peer_add),
	UL_COMMAND("peer_remove", "Forgets a peer, or some of its NIDs.",
		   PARAMS(NEEDS("primary", NID), TAKES("nids", TEXTS), TAKES("force", FLAG)), ul_command_peer_remove),
	UL_COMMAND("peer_set", "Changes the health of a peer's NID, or of all.",
		   PARAMS(TAKES("nid", NID), TAKES("all", FLAG), NEEDS("health", NUMBER)), ul_command_peer_set),
	UL_COMMAND("route_add", "Adds a route to a net through each gateway.",
		   PARAMS(NEEDS("net", TEXT), NEEDS("gateways", TEXTS), TAKES("hops", NUMBER),
			  TAKES("priority", NUMBER)), ul_command_route_add),
	UL_COMMAND("route_remove", "Removes any routes to a net through these gateways.",
		   PARAMS(NEEDS("net", TEXT), NEEDS("gateways", TEXTS)), ul_command_route_remove),
	UL_COMMAND("udsp_add", "Adds a rule for choosing a path.",
		   PARAMS(TAKES("src", TEXT), TAKES("dst", TEXT), TAKES("rte", TEXT),
			  TAKES("priority", NUMBER), TAKES("index", NUMBER)), ul_command_udsp_add),
	UL_COMMAND("udsp_remove", "Removes a rule, or all.",
		   PARAMS(TAKES("index", NUMBER), TAKES("all", FLAG)), ul_command_udsp_remove),
	UL_COMMAND("setting_set", "Changes a setting of the whole node, routing or its buffers.",
		   PARAMS(NEEDS("name", TEXT), NEEDS("value", NUMBER)), ul_command_setting_set),
	UL_COMMAND("import", "Applies the text of a configuration file, or removes what it names.",
		   PARAMS(NEEDS("text", TEXT), TAKES("name", TEXT), TAKES("delete", FLAG)), ul_command_import),
	UL_COMMAND("node_clear", "Removes all nets, peers, routes and rules.", NULL, ul_command_node_clear),
};
/* clang-format on */

static int
take_turn(const json_t *params, json_t **result, void *arg)
{
	const struct ulnet_command *change = arg;
	int rc;

	pthread_mutex_lock(&changing);
	rc = change->fn(params, result, attached);
	pthread_mutex_unlock(&changing);
	return rc;
}

static int
add_change(struct ulnet_engine *engine, const struct ulnet_command *change)
{
	static struct ulnet_command in_turn[UL_COUNT(changes)];
	struct ulnet_command *added = &in_turn[change - changes];

	*added = *change;
	added->fn = take_turn;
	return ulnet_command_add(engine, added, (void *)(uintptr_t)change);
}

int
ul_commands_attach(struct ulnet_engine *engine, bool open_socket)
{
	cpu_set_t cpus;
	int rc = 0;

	if (!ul_table_open(engine))
		return UL_FAIL(-EBUSY, "another engine of this process serves telemetry: leave out "
				       "ULNET_ENGINE_TELEMETRY");
	attached = engine;
	engine->takes_commands = true;
	/* Fill the table first, so that no caller finds a part of it. */
	for (size_t i = 0; i < UL_COUNT(commands) && rc == 0; i++)
		rc = ulnet_command_add(engine, &commands[i], engine);
	for (size_t i = 0; i < UL_COUNT(changes) && rc == 0; i++)
		rc = add_change(engine, &changes[i]);
	if (rc == 0 && open_socket) {
		CPU_ZERO(&cpus);
		pthread_getaffinity_np(engine->mgmt.slow, sizeof(cpus), &cpus);
		ul_socket_open(&cpus);
	}
	return rc != 0 ? rc : ul_telemetry_register();
}

void
ul_commands_detach(struct ulnet_engine *engine)
{
	if (!atomic_exchange(&engine->takes_commands, false))
		return;
	ul_table_clear(engine);
	ul_socket_close();
	ul_command_forget_reset();
	ul_table_close(engine);
}
