/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Any parameters for the engine's commands, on a simulated node. Each line is a command's name, a
 * space and JSON. A command that is refused must name a cause and change nothing, and the engine
 * must stop without a leak.
 */
#include "engine/commands/commands.h"

#include <netdb.h>

#include "control/table.h"
#include "sim/world.h"
#include "text_seeds.h"
#include "util/inet.h"

#define MAX_LINES 24

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int __wrap_getaddrinfo(const char *node, const char *service, const struct addrinfo *hints,
		       struct addrinfo **found);
int __wrap_ul_inet_list_both(struct ul_inet_address **all, bool only_up);

static const char *const seeds[] = {
	"net_add {\"net\":\"tcp\",\"interfaces\":[\"eth1\"],\"settings\":[\"credits=64\"]}\n"
	"net_add {\"net\":\"tcp1\",\"interfaces\":[\"eth2\",\"eth9\"]}\n"
	"net_add {\"ip2nets\":\"o2ib(ib0) 10.100.[0-3/2].*; tcp1(eth2) 10.*.*.*\"}\n"
	"net_set {\"all\":true,\"health\":500,\"settings\":[\"conns_per_peer=2\"]}\n"
	"net_remove {\"net\":\"tcp\",\"interfaces\":[\"eth0\"]}\n"
	"net_add {\"nid\":\"10.0.0.1@tcp\"}\nnet_remove {\"nid\":\"10.0.1.1@tcp\"}\nstats_reset "
	"{}\n",

	"peer_add "
	"{\"primary\":\"10.0.0.7@tcp\",\"nids\":[\"10.0.1.7@tcp\",\"2001:db8::7@tcp\"],\"lock\":"
	"true}\n"
	"peer_add {\"primary\":\"10.0.0.8@tcp\",\"nids\":[\"10.0.1.8@tcp\",\"10.0.1.7@tcp\"]}\n"
	"peer_set {\"nid\":\"10.0.1.7@tcp\",\"health\":1}\nnode_list "
	"{\"nids\":[\"10.0.1.7@tcp\"]}\n"
	"peer_remove {\"primary\":\"10.0.0.7@tcp\",\"nids\":[\"10.0.1.7@tcp\",\"10.0.1.9@tcp\"]}\n"
	"peer_remove {\"primary\":\"10.0.0.7@tcp\",\"force\":true}\npeer_list {\"limit\":1}\n",

	"route_add {\"net\":\"tcp5\",\"gateways\":[\"10.0.0.9@tcp\"],\"hops\":2,\"priority\":1}\n"
	"route_add {\"net\":\"tcp5\",\"gateways\":[\"10.0.0.8@tcp\",\"10.0.0.9@tcp\"]}\n"
	"setting_set {\"name\":\"routing\",\"value\":1}\nsetting_set "
	"{\"name\":\"retry_count\",\"value\":3}\n"
	"udsp_add {\"src\":\"10.0.[0-1].*@tcp\",\"dst\":\"tcp[1-2]\",\"index\":0}\nudsp_remove "
	"{\"index\":0}\n"
	"route_remove {\"net\":\"tcp5\",\"gateways\":[\"10.0.0.9@tcp\"]}\nnode_clear {}\n",

	"import {\"text\":\"net: [{net type: tcp1, interfaces: [eth2]}]\\nroute: [{net: o2ib3, "
	"gateway: "
	"10.1.0.9@tcp1}]\\npeer: [{primary nid: 10.0.0.7@tcp, peer ni: [nid: 10.1.0.7@tcp1]}]\\n"
	"udsp: [{src: tcp1, action: {priority: 1}}]\\nglobal: {discovery: 0, transaction_timeout: "
	"9}\"}\n"
	"import {\"text\":\"options lnet networks=tcp(eth1),tcp2(eth0) forwarding=enabled\"}\n"
	"import {\"text\":\"net: [{net type: tcp1}]\",\"delete\":true,\"name\":\"a\"}\n",
};

/* The rails of the node. */
static const struct ul_inet_address addresses[] = {
	{"eth0", .addr = 0x0a000001},
	{"eth1", .addr = 0x0a000101},
	{"eth2", .addr = 0x0a010001},
	{"ib0", .addr = 0x0a640001},
};

static void
require(bool holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "broken: %s [%s]\n", what, ulnet_last_error());
		abort();
	}
}

/* No name server is asked. */
int
__wrap_getaddrinfo(const char *node, const char *service, const struct addrinfo *hints,
		   struct addrinfo **found)
{
	(void)node;
	(void)service;
	(void)hints;
	(void)found;
	return EAI_NONAME;
}

int
__wrap_ul_inet_list_both(struct ul_inet_address **all, bool only_up)
{
	(void)only_up;
	*all = malloc(sizeof(addresses));
	require(*all != NULL, "there is memory");
	memcpy(*all, addresses, sizeof(addresses));
	return UL_COUNT(addresses);
}

/* Releases @params. */
static json_t *
ask(const char *method, json_t *params)
{
	json_t *result;

	require(ul_table_run(method, params, &result) == 0, method);
	json_decref(params);
	return result;
}

/* All that an export would have. */
static json_t *
take_snapshot(void)
{
	static const char *const lists[] = {"nid_list",    "node_list", "route_list",
					    "routing_get", "udsp_list", "setting_list"};
	json_t *snapshot = json_array(), *nids;

	for (size_t i = 0; i < UL_COUNT(lists); i++)
		json_array_append_new(snapshot, ask(lists[i], json_object()));
	nids = json_array_get(snapshot, 0);
	for (size_t i = 0; i < json_array_size(nids); i++)
		json_array_append_new(snapshot, ask("net_get", json_pack("{sO}", "nid",
									 json_array_get(nids, i))));
	return snapshot;
}

static void
run_command(const char *method, json_t *params)
{
	json_t *before = take_snapshot(), *after, *result;
	int rc = ul_table_run(method, params, &result);

	require(rc == 0 ? result != NULL : ulnet_last_error()[0] != '\0',
		"there is a result or a cause");
	after = rc != 0 ? take_snapshot() : json_incref(before);
	if (!json_equal(before, after))
		fprintf(stderr, "%s\n%s\n%s\n", method, json_dumps(before, 0),
			json_dumps(after, 0));
	require(json_equal(before, after), "a refused command changes nothing");
	json_decref(before);
	json_decref(after);
	json_decref(result);
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	write_seeds(seeds, UL_COUNT(seeds));
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sim_world *world = sim_world_create(1);
	struct sim_node *node = sim_node_add(
		world, &(struct sim_node_config){.rails = "tcp tcp tcp1 o2ib", .spare = 0xe});
	char *text = strndup((const char *)data, size), *rest = text, *line;

	/* These two wait for a data core, which here is the same thread. */
	require(ul_commands_attach(node->engine, false) == 0 &&
			ulnet_command_remove(node->engine, "ping") == 0 &&
			ulnet_command_remove(node->engine, "discover") == 0,
		"the engine takes commands");
	for (unsigned i = 0; i < MAX_LINES && (line = strsep(&rest, "\n")) != NULL; i++) {
		const char *method = strsep(&line, " ");
		json_t *params = line != NULL ? json_loads(line, 0, NULL) : NULL;

		if (json_is_object(params)) {
			run_command(method, params);
			sim_run_for(world, 1);
		}
		json_decref(params);
	}
	free(text);
	ul_commands_detach(node->engine);
	sim_world_destroy(world);
	return 0;
}
