/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl: ping, look into running ulnet processes, and check a host and its configuration. */
#include <string.h>
#include <sys/param.h>

#include "common/config.h"
#include "common/program.h"
#include "common/values.h"
#include "output.h"

#define DEFAULT_TIMEOUT_MS 5000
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
	"  config FILE...       the settings that these files give on this host\n"
	"  check                whether this host is fit for ulnet, or for --nid or --config\n"
	"  check --devices      test each RDMA device in loopback, and print a report for a bug\n"
	"\n"
	"  --json               print JSON instead of YAML\n"
	"  -v, --verbose        show tunables, details of peers, or every counter\n"
	"  --timeout SECONDS    for ping (default 5)\n"
	"  --socket PATH        the telemetry socket of the process to ask\n";

enum {
	OPTION_JSON = APP_OPTION_OWN,
	OPTION_TIMEOUT,
	OPTION_SOCKET,
	OPTION_DEVICES,
};

static const struct option table[] = {
	{"json", no_argument, NULL, OPTION_JSON},
	{"verbose", no_argument, NULL, 'v'},
	{"timeout", required_argument, NULL, OPTION_TIMEOUT},
	{"socket", required_argument, NULL, OPTION_SOCKET},
	{"devices", no_argument, NULL, OPTION_DEVICES},
	APP_NODE_OPTIONS,
	{0},
};

enum operands {
	OPERANDS_NONE,
	OPERANDS_SHOW, /* the word "show", which is optional as in lnetctl */
	OPERANDS_NID,
	OPERANDS_FILES,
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
	{"config", OPERANDS_FILES, true, run_config},
	{"check", OPERANDS_NONE, true, run_check},
};

struct given {
	struct options options;
	const char *words[MAX_WORDS];
	unsigned count;
};

static void
take(int option, const char *value, void *arg)
{
	struct given *given = arg;
	struct options *options = &given->options;
	double seconds;

	switch (option) {
	case OPTION_JSON:
		options->json = true;
		break;
	case 'v':
		options->verbose = true;
		break;
	case OPTION_TIMEOUT:
		seconds = app_parse_seconds("--timeout", value, MAX_TIMEOUT_SECONDS);
		options->timeout_ms = MAX((uint32_t)(seconds * 1000), 1);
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
	if (used < given->count)
		app_usage_error("unexpected argument '%s': see --help", given->words[used]);
	if (options->devices &&
	    (command->run != run_check || options->node.nid.type != ULNET_NET_ANY ||
	     options->node.settings[0] != NULL || options->node.files[0] != NULL))
		app_usage_error(
			"--devices goes with check, and tests every device with the default "
			"settings: leave out --nid, --config and the settings");
	if (!command->takes_settings &&
	    (options->node.settings[0] != NULL || options->node.files[0] != NULL))
		app_usage_error("%s changes nothing in a running process: leave out the settings",
				command->name);
}

int
main(int argc, char **argv)
{
	static struct given given = {.options.timeout_ms = DEFAULT_TIMEOUT_MS};
	struct app_command line = {"ulnetctl", help, table, take, &given};
	const struct command *command;

	app_init("ulnetctl");
	output_init();
	app_parse_words(&line, "v", argc, argv, &given.options.node);
	command = find_command(&given);
	take_operands(command, &given);
	app_config_load(&given.options.node);
	if (command->operands == OPERANDS_NID && given.options.socket == NULL)
		app_config_take_nid(&given.options.node, &given.options.peer);
	return app_finish(command->run(&given.options));
}
