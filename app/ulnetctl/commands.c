/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl's commands and their options. Those of LNet have lnetctl's names and letters. */
#include "commands.h"

#include <ctype.h>
#include <string.h>

/* clang-format off */
#define FLAGS(...) (const struct flag[]){__VA_ARGS__, {0}}
#define NET(help) {"net", 'n', VALUE_TEXT, "NET", "net", help}
#define VERBOSE(help) {"verbose", 'v', VALUE_NONE, NULL, "verbose", help}
#define LEVEL {"verbose", 'v', VALUE_LEVEL, "[LEVEL]", "verbose", \
	"1 adds counts and limits, 2 health, and 4 the priorities from udsp"}
#define HEALTH {"health", 't', VALUE_NUMBER, "N", "health", "the health value, from 0 to 1000"}
#define HOPS(help) {"hop", 'c', VALUE_NUMBER, "N", "hops", help}, \
	{"hop-count", 0, VALUE_NUMBER, "N", "hops", NULL}
#define GATEWAYS {"gateway", 'g', VALUE_NIDS, "NIDS", "gateways", "the routers, on a local net"}
#define PRIMARY {"prim_nid", 'k', VALUE_NID, "NID", "primary", "the peer's primary NID"}
#define INDEX(help) {"idx", 'i', VALUE_NUMBER, "N", "index", help}
#define CONNS {"conns-per-peer", 'm', VALUE_TUNABLE, "N", "conns_per_peer", "connections to each peer"}
#define SET {"set", 0, VALUE_TEXTS, "TUNABLE=VALUE", "settings", "any tunable; may be repeated"}
#define ACCESS \
	{"allow", 0, VALUE_TEXTS, "NIDRANGE", "allow", \
	 "these peers may read and write, as in '192.0.2.[1-9]@tcp'; may be repeated"}, \
	{"allow-read-only", 0, VALUE_TEXTS, "NIDRANGE", "allow_read_only", "these may only read"}, \
	{"everyone", 0, VALUE_NONE, NULL, "everyone", "every peer that may connect may write"}
#define NEW_VOLUME \
	{"read-only", 0, VALUE_NONE, NULL, "read_only", "open it read-only"}, \
	{"ro", 0, VALUE_NONE, NULL, "read_only", NULL}, \
	{"pi", 0, VALUE_NONE, NULL, "pi", "guard its transfers with T10 tuples"}, \
	{"id", 0, VALUE_TEXT, "TEXT", "id", "its identity, if it has moved to other storage"}, ACCESS
#define PEER_TIMEOUT {"timeout", 't', VALUE_SECONDS, "SECONDS", "timeout_ms", "for each node; 5 by default"}
#define ONLY_KFI "it belongs to kfi, which ulnet does not have"

static const struct flag net_add_flags[] = {
	NET("such as tcp0 or o2ib1"),
	{"if", 'i', VALUE_INTERFACES, "NAMES", "interfaces", "such as eth0, or eth0,eth1"},
	{"nid", 0, VALUE_NID, "NID", "nid", "the new NID, in place of --net and --if"},
	{"ip2net", 'p', VALUE_TEXT, "RULES", "ip2nets", "choose by address, as in 'tcp(eth0) 192.0.2.*'"},
	{"peer-timeout", 't', VALUE_TUNABLE, "SECONDS", "peer_timeout", "until a silent peer is dead"},
	{"peer-credits", 'c', VALUE_TUNABLE, "N", "peer_credits", "messages under way to one peer"},
	{"peer-buffer-credits", 'b', VALUE_TUNABLE, "N", "peer_buffer_credits", "a router's buffers for one peer"},
	{"credits", 'r', VALUE_TUNABLE, "N", "credits", "messages under way on the interface"},
	CONNS,
	{"tos", 0, VALUE_TUNABLE, "N", "tos", "IP's type of service"},
	SET,
	{"skip-mr-route-setup", 'k', VALUE_NONE, NULL, NULL, "leave the host's routes alone, as ulnet always does"},
	{"cpt", 's', VALUE_UNUSED, "LIST", NULL, "ulnet has no CPU partitions: choose cores with --set cores=LIST"},
	{"auth-key", 'a', VALUE_REFUSED, "KEY", NULL, ONLY_KFI},
	{"traffic-class", 'T', VALUE_REFUSED, "CLASS", NULL, ONLY_KFI},
	{0},
};

#define CHANGE(noun, verb, help, flags, method) \
	{noun, verb, NULL, help, flags, run_change, method, TRAIT_CHANGES}
#define SETTING(name, value, help) \
	{"set", name, value, help, NULL, run_set, "setting_set", TRAIT_CHANGES}
#define VOLUME(verb, operands, help, flags) \
	{"volume", verb, operands, help, flags, run_verb, NULL, TRAIT_CHANGES}
#define SHOW(noun, verb, help, flags, run) {noun, verb, NULL, help, flags, run, NULL, 0}
#define ABSENT(noun, verb, why) {noun, verb, NULL, why, NULL, NULL, NULL, 0}

const struct command commands[] = {
	{"ping", NULL, "NIDS...", "list the NIDs of nodes", FLAGS(
		{"source", 's', VALUE_NID, "NID", "source", "the local NID to send from"},
		PEER_TIMEOUT,
		VERBOSE("log how ulnetctl's own engine connects")),
	 run_ping, NULL, TRAIT_OWN_NODE},
	{"discover", NULL, "NIDS...", "learn the NIDs of peers, and tell them this node's", FLAGS(
		{"force", 'f', VALUE_NONE, NULL, NULL, "even if they are known, as ulnet always does"},
		PEER_TIMEOUT),
	 run_discover, NULL, 0},

	SHOW("net", "show", "the nets of a running ulnet process", FLAGS(NET("only this net"), LEVEL), run_net_show),
	CHANGE("net", "add", "open interfaces on a net", net_add_flags, "net_add"),
	CHANGE("net", "del", "close a net, or some of its interfaces", FLAGS(
		NET("such as tcp0"),
		{"if", 'i', VALUE_INTERFACES, "NAMES", "interfaces", "only these interfaces"},
		{"nid", 0, VALUE_NID, "NID", "nid", "the NID, in place of --net and --if"}), "net_remove"),
	CHANGE("net", "set", "change the health or tunables of interfaces", FLAGS(
		{"nid", 'n', VALUE_NID, "NID", "nid", "this interface"},
		{"net", 'i', VALUE_TEXT, "NET", "net", "those of this net"},
		{"all", 'a', VALUE_NONE, NULL, "all", "all of them"},
		HEALTH, CONNS,
		{"lnd-timeout", 'l', VALUE_TUNABLE, "SECONDS", "timeout", "until a stalled connection is closed"},
		SET), "net_set"),

	SHOW("peer", "show", "its peers", FLAGS(
		{"nid", 'n', VALUE_NIDS, "NIDS", "nids", "only the peers that have these NIDs"}, LEVEL), run_peer_show),
	SHOW("peer", "list", "their NIDs", NULL, run_peer_list),
	CHANGE("peer", "add", "define a peer, or give it more NIDs", FLAGS(
		PRIMARY,
		{"nid", 'n', VALUE_NIDS, "NIDS", "nids", "its other NIDs"},
		{"non_mr", 'm', VALUE_NONE, NULL, "single_rail", "it is not Multi-Rail"},
		{"lock_prim", 'l', VALUE_NONE, NULL, "lock", "keep the primary NID, whatever the peer says"}), "peer_add"),
	CHANGE("peer", "del", "forget a peer, or some of its NIDs", FLAGS(
		PRIMARY,
		{"nid", 'n', VALUE_NIDS, "NIDS", "nids", "only these NIDs"},
		{"force", 'f', VALUE_NONE, NULL, "force", "even if its primary NID is locked"}), "peer_remove"),
	CHANGE("peer", "set", "change the health of peers' interfaces", FLAGS(
		{"nid", 'n', VALUE_NID, "NID", "nid", "this interface"},
		{"all", 'a', VALUE_NONE, NULL, "all", "all of them"},
		HEALTH,
		{"state", 's', VALUE_REFUSED, "BITS", NULL, "it sets the kernel's internal flags"}), "peer_set"),

	SHOW("route", "show", "its routes", FLAGS(
		NET("only to this net"),
		{"gateway", 'g', VALUE_NIDS, "NIDS", "gateways", "only through these routers"},
		HOPS("only with this many hops"),
		{"priority", 'p', VALUE_NUMBER, "N", "priority", "only with this priority"},
		{"verbose", 'v', VALUE_LEVEL, "[LEVEL]", "verbose", "add hops, priority and state"}), run_route_show),
	CHANGE("route", "add", "reach a remote net through routers", FLAGS(
		NET("the remote net"), GATEWAYS,
		HOPS("routers on the way, from 1 to 255"),
		{"priority", 'p', VALUE_NUMBER, "N", "priority", "the lowest is used first; 0 by default"},
		{"health_sensitivity", 0, VALUE_UNUSED, "N", NULL, "all peers share one: use `set health_sensitivity`"}),
	       "route_add"),
	CHANGE("route", "del", "remove routes", FLAGS(NET("the remote net"), GATEWAYS), "route_remove"),
	SHOW("routing", "show", "whether it is a router, and its buffers", NULL, run_routing_show),

	SHOW("udsp", "show", "its rules for choosing a path", FLAGS(INDEX("only this rule")), run_udsp_show),
	CHANGE("udsp", "add", "add a rule", FLAGS(
		{"src", 's', VALUE_TEXT, "RANGE", "src", "local nets or NIDs"},
		{"dst", 'd', VALUE_TEXT, "RANGE", "dst", "nets or NIDs of peers"},
		{"rte", 'r', VALUE_TEXT, "RANGE", "rte", "the routers to prefer for --dst"},
		{"priority", 'p', VALUE_NUMBER, "N", "priority", "for --src or --dst alone; the lowest is used first"},
		INDEX("its place; by default the last")), "udsp_add"),
	CHANGE("udsp", "del", "remove rules", FLAGS(
		INDEX("this rule"), {"all", 'a', VALUE_NONE, NULL, "all", "all of them"}), "udsp_remove"),

	SHOW("global", "show", "its node-wide settings", FLAGS(VERBOSE("add how routers are checked")), run_global_show),
	SETTING("discovery", "0|1", "learn the NIDs of peers"),
	SETTING("health_sensitivity", "N", "what a failure takes from an interface's health; 0 is off"),
	SETTING("retry_count", "N", "resends of a message"),
	SETTING("transaction_timeout", "SECONDS", "the deadline of an operation"),
	SETTING("numa_range", "N", "NUMA distances up to this count as equal"),
	SETTING("max_interfaces", "N", "no effect"),
	SETTING("recovery_interval", "SECONDS", "until an unhealthy interface is first pinged"),
	SETTING("max_recovery_ping_interval", "SECONDS", "the longest wait between those pings"),
	SETTING("recovery_limit", "SECONDS", "until they stop; 0 is never"),
	SETTING("response_tracking", "0-3", "no effect"),
	SETTING("routing", "0|1", "forward messages between the nets"),
	SETTING("tiny_buffers", "N", "a router's buffers for messages without payload"),
	SETTING("small_buffers", "N", "its buffers for up to 4 KiB"),
	SETTING("large_buffers", "N", "its buffers for more"),
	SETTING("drop_asym_route", "0|1", "drop what comes through a router that no route uses"),
	SETTING("router_sensitivity", "PERCENT", "no effect"),
	SETTING("check_routers_before_use", "0|1", "a new route is down until its router answers"),
	SETTING("avoid_asym_router_failure", "0|1", "avoid a router whose far side is down"),
	SETTING("alive_router_check_interval", "SECONDS", "between pings of a router; 0 is never"),
	SETTING("router_ping_timeout", "SECONDS", "until a silent router is down"),

	SHOW("stats", "show", "its counters", FLAGS(VERBOSE("add ulnet's own")), run_stats_show),
	CHANGE("stats", "reset", "make lnetctl's counters in `stats show` start from 0", NULL, "stats_reset"),
	{"export", NULL, "[FILE]", "its configuration, for import or --config", FLAGS(
		{"backup", 'b', VALUE_NONE, NULL, "backup", "only what restores it; the default, unless called as lnetctl"},
		VERBOSE("add states and counts")),
	 run_export, NULL, 0},
	{"import", NULL, "[FILE]", "apply a configuration, from FILE or stdin: all of it or none", FLAGS(
		{"add", 'a', VALUE_NONE, NULL, "add", "add what it names; the default"},
		{"del", 'd', VALUE_NONE, NULL, "delete", "remove what it names"},
		{"show", 's', VALUE_NONE, NULL, "show", "show what it names"},
		{"exec", 'e', VALUE_NONE, NULL, "exec", "carry out its sections ping and discover"},
		{"old-api", 'o', VALUE_UNUSED, NULL, NULL, "it chooses between the kernel's interfaces"}),
	 run_import, NULL, TRAIT_CHANGES},
	{"reload", NULL, NULL, "make it read its configuration files again", NULL, run_reload, NULL, TRAIT_CHANGES},
	{"lnet", "configure", NULL, "succeed if a process runs", FLAGS(
		{"all", 'a', VALUE_NONE, NULL, "all", "also reload its configuration files"},
		{"large", 'l', VALUE_NONE, NULL, "large", "interfaces that are added on tcp prefer their IPv6 address"}),
	 run_configure, NULL, TRAIT_CHANGES},
	CHANGE("lnet", "unconfigure", "remove all nets, peers, routes and rules", NULL, "node_clear"),

	{"metrics", NULL, NULL, "its counts and latencies, for Prometheus", NULL, run_metrics, NULL, TRAIT_NO_JSON},
	SHOW("top", NULL, "its busiest volumes, clients and nets", FLAGS(
		{"interval", 0, VALUE_SECONDS, "SECONDS", "interval_ms", "1 by default"},
		{"count", 0, VALUE_COUNT, "N", "count", "how often to print; by default once, or on a terminal forever"}),
	     run_top),
	SHOW("debug", "recovery", "the interfaces that are not in full health", FLAGS(
		{"local", 'l', VALUE_NONE, NULL, "local", "this node's"},
		{"peer", 'p', VALUE_NONE, NULL, "peer", "those of its peers"}), run_recovery_show),
	ABSENT("debug", "peer", "it writes to the kernel's log: use `peer show -v 4 --nid NID`"),
	ABSENT("debug", "nidlist", "it tests Lustre's own parser"),
	SHOW("service-id", NULL, "the InfiniBand service ID of its o2ib port", NULL, run_service_id),

	VOLUME("list", "[NAME]", "a target's volumes", FLAGS(VERBOSE("add their counts"))),
	VOLUME("add", "NAME PATH", "serve a file or a block device", FLAGS(NEW_VOLUME)),
	VOLUME("remove", "NAME", "stop serving it; the data stays", NULL),
	VOLUME("grow", "NAME [SIZE]", "to SIZE, such as 20G, or else to its storage's size", NULL),
	VOLUME("access", "NAME", "replace the lists of who may use it", FLAGS(ACCESS)),
	VOLUME(ANY_VERB, "...", NULL, FLAGS(NEW_VOLUME, VERBOSE(NULL))),
	{"client", "list", "[VOLUME]", "a target's clients, with what they have under way",
	 FLAGS(VERBOSE("add their counts")), run_verb, NULL, TRAIT_CHANGES},
	{"client", ANY_VERB, "...", NULL, FLAGS(VERBOSE(NULL)), run_verb, NULL, TRAIT_CHANGES},
	{"call", NULL, "[METHOD [JSON]]", "run any command of the control socket, or list them", NULL,
	 run_call, NULL, TRAIT_CHANGES},

	{"config", NULL, "FILE...", "the settings that these files give on this host", NULL,
	 run_config, NULL, TRAIT_OWN_NODE | TRAIT_ALONE},
	{"check", NULL, NULL, "whether this host is fit for ulnet, or for --nid or --config", FLAGS(
		{"devices", 0, VALUE_NONE, NULL, "devices", "test each RDMA device, and print a report for a bug"}),
	 run_check, NULL, TRAIT_OWN_NODE | TRAIT_ALONE},

	ABSENT("fault", NULL, "ulnet injects no faults: drop or delay packets with nft or tc"),
	ABSENT("cpt-of-nid", NULL, "ulnet has no CPU partitions, and any core may serve any peer"),
	ABSENT("setup-mrrouting", NULL, "ulnet changes no routes of the host: if a net needs any, adding it says which"),
	ABSENT("setup-sysctl", NULL, "ulnet changes no sysctl: if a net needs any, adding it says which"),
	{0},
};

/* A command has a common option if it has all of @with and none of @without among its traits. */
static const struct {
	unsigned with, without;
	struct flag flag;
} common[] = {
	{TRAIT_CHANGES, 0, {"timeout", 0, VALUE_SECONDS, "SECONDS", "timeout_ms", "how long to wait; 120 by default"}},
	{0, TRAIT_NO_JSON, {"json", 0, VALUE_NONE, NULL, "json", "print JSON instead of YAML"}},
	{0, TRAIT_ALONE, {"pid", 0, VALUE_COUNT, "PID", "pid", "the process to ask"}},
	{0, TRAIT_ALONE, {"socket", 0, VALUE_PATH, "PATH", "socket", "the control socket of the process to ask"}},
};
/* clang-format on */

const struct command *
command_first(const char *noun)
{
	for (const struct command *command = commands; command->noun != NULL; command++)
		if (strcmp(command->noun, noun) == 0)
			return command;
	return NULL;
}

static bool
has_verb(const struct command *command, const char *verb)
{
	if (command->verb == NULL)
		return true;
	if (verb == NULL)
		return strcmp(command->verb, "show") == 0 || strcmp(command->verb, "list") == 0;
	return strcmp(command->verb, verb) == 0 || strcmp(command->verb, ANY_VERB) == 0;
}

const struct command *
command_find(const char *noun, const char *verb)
{
	for (const struct command *command = commands; command->noun != NULL; command++)
		if (strcmp(command->noun, noun) == 0 && has_verb(command, verb))
			return command;
	return NULL;
}

const struct flag *
command_flag(const struct command *command, unsigned index)
{
	for (const struct flag *flag = command->flags; flag != NULL && flag->name != NULL; flag++)
		if (index-- == 0)
			return flag;
	for (size_t i = 0; i < sizeof(common) / sizeof(*common); i++)
		if ((command->traits & (common[i].with | common[i].without)) == common[i].with &&
		    index-- == 0)
			return &common[i].flag;
	return NULL;
}

const struct flag *
command_flag_named(const struct command *command, const char *word)
{
	const struct flag *flag, *abbreviated = NULL;
	size_t length = strlen(word);

	if (length < 2 || word[0] != '-')
		return NULL;
	for (unsigned i = 0; (flag = command_flag(command, i)) != NULL; i++) {
		if (length == 2 ? flag->letter == word[1] : strcmp(flag->name, word + 2) == 0)
			return flag;
		if (length > 2 && word[1] == '-' && strstr(flag->name, word + 2) == flag->name)
			abbreviated = flag;
	}
	return abbreviated;
}

/* Whether @next is the value of the option @word, whose command is not known yet. */
static bool
is_value_of(const char *word, const char *next)
{
	static const struct option of_node[] = {APP_NODE_OPTIONS, {0}};
	const struct flag *best = NULL;

	for (const struct option *option = of_node; option->name != NULL; option++)
		if (strlen(word) > 2 && strstr(option->name, word + 2) == option->name &&
		    option->has_arg == required_argument)
			return true;
	for (const struct command *command = commands; command->noun != NULL; command++) {
		const struct flag *flag = command_flag_named(command, word);

		if (flag != NULL && (best == NULL || strcmp(flag->name, word + 2) == 0))
			best = flag;
	}
	if (best != NULL && best->letter == 'v')
		return isdigit((unsigned char)next[0]);
	return best != NULL && best->placeholder != NULL;
}

struct command_words
command_locate(int argc, char **argv)
{
	struct command_words found = {0};
	int at = 1;

	/* EAL arguments start with an option, and end at a --. */
	for (int end = 1; end < argc && argv[1][0] == '-' && at == 1; end++)
		if (strcmp(argv[end], "--") == 0)
			at = end + 1;
	for (bool options_ended = false; at < argc && found.verb == 0; at++) {
		const struct command *first;

		if (argv[at][0] == '-' && !options_ended) {
			options_ended = strcmp(argv[at], "--") == 0;
			at += !options_ended && at + 1 < argc &&
			      is_value_of(argv[at], argv[at + 1]);
		} else if (found.noun != 0) {
			found.verb = at;
		} else {
			found.noun = at;
			first = command_first(argv[at]);
			if (first == NULL || first->verb == NULL)
				break;
		}
	}
	return found;
}
