/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl: ping, operate running ulnet processes, and check a host and its configuration. */
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "common/config.h"
#include "common/program.h"
#include "common/values.h"
#include "output.h"

#define MAX_TIMEOUT_SECONDS 3600
#define MAX_WORDS 65

static const char help[] =
	"Usage: ulnetctl [EAL arguments --] COMMAND [options]\n"
	"\n"
	"  ping NID             list a node's NIDs; the owner of --nid sends it, if one runs\n"
	"  net show             the nets of a running ulnet process; --nid chooses among several\n"
	"  peer show            its peers\n"
	"  stats show           its counters\n"
	"  export               its configuration, for --config\n"
	"  reload               make it read its configuration files again\n"
	"  metrics              its counts and latencies, for Prometheus\n"
	"  top                  its busiest volumes, clients and nets\n"
	"  volume list [NAME]   a target's volumes\n"
	"  volume add NAME PATH [--read-only] [--pi] [--id TEXT] [ACCESS]\n"
	"  volume remove NAME   stop serving it; the data stays\n"
	"  volume grow NAME [SIZE]   to SIZE, such as 20G, or else to its storage's size\n"
	"  volume access NAME ACCESS replace the lists of who may use it\n"
	"  client list [VOLUME] a target's clients, with what they have under way\n"
	"  call [METHOD [JSON]] run any command of the control socket, or list them\n"
	"  config FILE...       the settings that these files give on this host\n"
	"  check                whether this host is fit for ulnet, or for --nid or --config\n"
	"  check --devices      test each RDMA device in loopback, and print a report for a bug\n"
	"\n"
	"ACCESS is --everyone, or any number of these:\n"
	"  --allow NIDRANGE     these peers may read and write, as in '192.0.2.[1-9]@tcp'\n"
	"  --allow-read-only NIDRANGE\n"
	"\n"
	"  --json               print JSON instead of YAML\n"
	"  -v, --verbose        show tunables, details of peers, or every counter\n"
	"  --timeout SECONDS    for ping (default 5), or for a change (default 120)\n"
	"  --interval SECONDS   for top (default 1)\n"
	"  --count N            how often top prints; by default once, or on a terminal forever\n"
	"  --pid PID            the process to ask\n"
	"  --socket PATH        the control socket of the process to ask\n";

enum {
	OPTION_JSON = APP_OPTION_OWN,
	OPTION_TIMEOUT,
	OPTION_SOCKET,
	OPTION_DEVICES,
	OPTION_PID,
	OPTION_INTERVAL,
	OPTION_COUNT,
	OPTION_READ_ONLY, /* from here on, in the order of param_options[] */
	OPTION_PI,
	OPTION_ID,
	OPTION_ALLOW,
	OPTION_ALLOW_READ_ONLY,
	OPTION_EVERYONE,
};

static const struct option table[] = {
	{"json", no_argument, NULL, OPTION_JSON},
	{"verbose", no_argument, NULL, 'v'},
	{"timeout", required_argument, NULL, OPTION_TIMEOUT},
	{"socket", required_argument, NULL, OPTION_SOCKET},
	{"devices", no_argument, NULL, OPTION_DEVICES},
	{"pid", required_argument, NULL, OPTION_PID},
	{"interval", required_argument, NULL, OPTION_INTERVAL},
	{"count", required_argument, NULL, OPTION_COUNT},
	{"read-only", no_argument, NULL, OPTION_READ_ONLY},
	{"ro", no_argument, NULL, OPTION_READ_ONLY},
	{"pi", no_argument, NULL, OPTION_PI},
	{"id", required_argument, NULL, OPTION_ID},
	{"allow", required_argument, NULL, OPTION_ALLOW},
	{"allow-read-only", required_argument, NULL, OPTION_ALLOW_READ_ONLY},
	{"everyone", no_argument, NULL, OPTION_EVERYONE},
	APP_NODE_OPTIONS,
	{0},
};

/* The options that become parameters. The process's table says which command takes which. */
static const struct param_option {
	const char *name;
	bool repeats;
} param_options[] = {
	{"read_only", false},      {"pi", false},       {"id", false}, {"allow", true},
	{"allow_read_only", true}, {"everyone", false},
};

enum operands {
	OPERANDS_NONE,
	OPERANDS_SHOW, /* the word "show", which is optional as in lnetctl */
	OPERANDS_NID,
	OPERANDS_FILES,
	OPERANDS_OWN, /* the command reads options->words */
};

static const struct command {
	const char *name;
	enum operands operands;
	bool takes_settings;
	int (*run)(const struct options *options);
} commands[] = {
	{"ping", OPERANDS_NID, true, run_ping},
	{"net", OPERANDS_SHOW, false, run_net_show},
	{"peer", OPERANDS_SHOW, false, run_peer_show},
	{"stats", OPERANDS_SHOW, false, run_stats_show},
	{"export", OPERANDS_NONE, false, run_export},
	{"reload", OPERANDS_NONE, false, run_reload},
	{"metrics", OPERANDS_NONE, false, run_metrics},
	{"top", OPERANDS_NONE, false, run_top},
	{"volume", OPERANDS_OWN, false, run_verb},
	{"client", OPERANDS_OWN, false, run_verb},
	{"call", OPERANDS_OWN, false, run_call},
	{"config", OPERANDS_FILES, true, run_config},
	{"check", OPERANDS_NONE, true, run_check},
};

struct given {
	struct options options;
	const char *words[MAX_WORDS + 1];
	unsigned count;
};

bool
is_option_param(const char *name)
{
	for (size_t i = 0; i < sizeof(param_options) / sizeof(*param_options); i++)
		if (strcmp(param_options[i].name, name) == 0)
			return true;
	return false;
}

static void
take_param(json_t *params, const struct param_option *option, const char *value)
{
	json_t *given = value != NULL ? json_string_nocheck(value) : json_true();

	if (option->repeats)
		json_array_append_new(member_of(params, option->name, json_array), given);
	else
		json_object_set_new(params, option->name, given);
}

static uint32_t
parse_ms(const char *option, const char *value)
{
	return MAX((uint32_t)(app_parse_seconds(option, value, MAX_TIMEOUT_SECONDS) * 1000), 1);
}

static void
take(int option, const char *value, void *arg)
{
	struct given *given = arg;
	struct options *options = &given->options;

	if (option >= OPTION_READ_ONLY) {
		take_param(options->params, &param_options[option - OPTION_READ_ONLY], value);
		return;
	}
	switch (option) {
	case OPTION_JSON:
		options->json = true;
		break;
	case 'v':
		options->verbose = true;
		break;
	case OPTION_TIMEOUT:
		options->timeout_ms = parse_ms("--timeout", value);
		break;
	case OPTION_INTERVAL:
		options->interval_ms = parse_ms("--interval", value);
		break;
	case OPTION_COUNT:
		options->count = app_parse_count("--count", value, 1, UINT32_MAX);
		break;
	case OPTION_PID:
		options->pid = (int)app_parse_count("--pid", value, 1, INT_MAX);
		break;
	case OPTION_DEVICES:
		options->devices = true;
		break;
	case OPTION_SOCKET:
		options->socket = value;
		break;
	default:
		if (given->count == MAX_WORDS)
			app_usage_error("too many arguments: give at most %d", MAX_WORDS);
		given->words[given->count++] = value;
	}
}

static const struct command *
find_command(const struct given *given)
{
	if (given->count == 0)
		app_usage_error("no command: see --help");
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
		if (strcmp(given->words[0], commands[i].name) == 0)
			return &commands[i];
	app_usage_error("unknown command '%s': see --help", given->words[0]);
}

static void
take_operands(const struct command *command, struct given *given)
{
	struct options *options = &given->options;
	unsigned used = 1;

	if (command->operands == OPERANDS_SHOW && given->count > 1 &&
	    strcmp(given->words[1], "show") == 0)
		used++;
	if (command->operands == OPERANDS_NID) {
		if (given->count == 1)
			app_usage_error("ping needs a NID, such as 192.0.2.1@o2ib");
		options->peer = app_parse_nid("ping", given->words[used++]);
	}
	while (command->operands == OPERANDS_FILES && used < given->count)
		app_config_add_file(&options->node, given->words[used++]);
	if (command->operands == OPERANDS_FILES &&
	    (options->node.files[0] == NULL || options->node.nid.type != ULNET_NET_ANY))
		app_usage_error(
			"config takes one file or more, such as /etc/lnet.conf, and no --nid");
	if (used < given->count && command->operands != OPERANDS_OWN)
		app_usage_error("unexpected argument '%s': see --help", given->words[used]);
}

static void
check_options(const struct command *command, const struct options *options)
{
	/* In `--nid 7@shm -- volume remove v`, ignoring the NID could remove another target's
	 * volume. */
	if (options->node.eal_args[0] != NULL &&
	    (command->run == run_verb || command->run == run_call || command->run == run_reload))
		app_usage_error(
			"'%s' is before a --, where EAL arguments go, and %s takes none: put "
			"the command first",
			options->node.eal_args[0], command->name);
	if (json_object_size(options->params) > 0 && command->run != run_verb)
		app_usage_error("%s has no parameter '%s': see --help", command->name,
				json_object_iter_key(json_object_iter(options->params)));
	if ((options->interval_ms != 0 || options->count != 0) && command->run != run_top)
		app_usage_error("--interval and --count go with top: leave them out");
	if (options->json && command->run == run_metrics)
		app_usage_error("metrics prints Prometheus text: leave out --json");
	if (options->devices &&
	    (command->run != run_check || options->node.nid.type != ULNET_NET_ANY ||
	     options->node.settings[0] != NULL || options->node.files[0] != NULL))
		app_usage_error(
			"--devices goes with check, and tests every device with the default "
			"settings: leave out --nid, --config and the settings");
	if (!command->takes_settings &&
	    (options->node.settings[0] != NULL || options->node.files[0] != NULL))
		app_usage_error(
			"%s changes nothing in a running process's settings: leave them out",
			command->name);
}

int
main(int argc, char **argv)
{
	static struct given given = {.options.words = given.words};
	struct app_command line = {"ulnetctl", help, table, take, &given};
	const struct command *command;

	app_init("ulnetctl");
	output_init();
	given.options.params = json_object();
	app_parse_words(&line, "v", argc, argv, &given.options.node);
	command = find_command(&given);
	take_operands(command, &given);
	check_options(command, &given.options);
	app_config_load(&given.options.node);
	if (command->operands == OPERANDS_NID && !names_a_process(&given.options))
		app_config_take_nid(&given.options.node, &given.options.peer);
	return app_finish(command->run(&given.options));
}
