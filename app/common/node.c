/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line of every program that opens a net, and the engine that it describes. */
#include "common/node.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/config.h"
#include "common/eal.h"
#include "common/program.h"
#include "common/values.h"

static const char verbose_help[] =
	"  -v, --verbose        log peers, drivers and volumes; twice to log everything\n";

static const char node_help[] =
	"  --nid NID            this process's own NID; may be repeated, for several rails\n"
	"  --port N             the port to listen on and to dial\n"
	"  --config FILE        read lnet.conf or a modprobe.d file; may be repeated; flags win\n"
	"  --set TUNABLE=VALUE  set one of the tunables below; may be repeated\n"
	"  --mgmt-lcore N       dedicate this lcore to management\n"
	"  --help, --version\n"
	"\n"
	"EAL arguments choose the data cores, as in `-l 2-5 --` or `--lcores 0@2,1@4 --`.\n"
	"\n"
	"Tunables:\n";

static void
print_help(const struct app_command *command, const struct app_node_opts *opts)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};

	printf("%s%s%s", command->help, opts->owns_v ? "" : verbose_help, node_help);
	for (uint32_t i = 0; ulnet_tunable_at(i, &info) == 0; i++)
		printf("  %-24s %s (default %s)\n", info.name, info.values, info.initial);
}

static void
add_setting(struct app_node_opts *opts, const char *setting)
{
	unsigned count = 0;

	while (opts->settings[count] != NULL)
		count++;
	if (count == APP_MAX_SETTINGS)
		app_usage_error("too many settings: give at most %d", APP_MAX_SETTINGS);
	if (strchr(setting, '=') == NULL)
		app_usage_error("--set '%s' has no value: write TUNABLE=VALUE", setting);
	opts->settings[count] = setting;
}

void
app_set_port(struct app_node_opts *opts, uint16_t port)
{
	snprintf(opts->port, sizeof(opts->port), "service=%u", port);
	add_setting(opts, opts->port);
}

static void
add_nid(struct app_node_opts *opts, struct ulnet_nid nid)
{
	if (opts->nid.type == ULNET_NET_ANY)
		opts->nid = nid;
	else if (opts->rail_count == APP_MAX_NIDS - 1)
		app_usage_error("too many NIDs: give at most %d", APP_MAX_NIDS);
	else if (!ulnet_nid_equal(&opts->nid, &nid))
		opts->rails[opts->rail_count++] = nid;
}

static void
take_option(const struct app_command *command, int option, struct app_node_opts *opts)
{
	switch (option) {
	case APP_OPTION_NID:
		add_nid(opts, app_parse_nid("--nid", optarg));
		break;
	case APP_OPTION_PORT:
		app_set_port(opts, (uint16_t)app_parse_count("--port", optarg, 1, UINT16_MAX));
		break;
	case APP_OPTION_CONFIG:
		app_config_add_file(opts, optarg);
		break;
	case APP_OPTION_SET:
		add_setting(opts, optarg);
		break;
	case APP_OPTION_MGMT_LCORE:
		opts->mgmt_lcore = app_parse_count("--mgmt-lcore", optarg, 0, UINT16_MAX);
		opts->has_mgmt_lcore = true;
		break;
	case 'v':
		if (opts->owns_v)
			command->take(option, optarg, command->arg);
		else
			ulnet_log_set_level(++opts->verbose > 1 ? ULNET_LOG_DEBUG : ULNET_LOG_INFO);
		break;
	case APP_OPTION_HELP:
	case 'h':
		print_help(command, opts);
		exit(app_finish(0));
	case APP_OPTION_VERSION:
		printf("%s %s\n", command->name, ulnet_version());
		exit(app_finish(0));
	default:
		command->take(option, optarg, command->arg);
	}
}

/* Returns the index of the argument before the first option. */
static int
take_eal_args(int argc, char **argv, struct app_node_opts *opts)
{
	int end = 1;

	while (end < argc && strcmp(argv[end], "--") != 0)
		end++;
	if (end >= argc)
		return 0;
	if (end - 1 > APP_MAX_EAL_ARGS)
		app_usage_error("too many EAL arguments: give at most %d", APP_MAX_EAL_ARGS);
	for (int i = 1; i < end; i++)
		opts->eal_args[i - 1] = argv[i];
	return end;
}

static void
parse(const struct app_command *command, const char *letters, int argc, char **argv,
      struct app_node_opts *opts)
{
	bool takes_words = letters[0] == '-';
	/* EAL arguments start with an option. After a word, a -- only ends the options. */
	int skipped =
		takes_words && argc > 1 && argv[1][0] != '-' ? 0 : take_eal_args(argc, argv, opts);

	argc -= skipped;
	argv += skipped;
	for (;;) {
		int at = optind, option = getopt_long(argc, argv, letters, command->options, NULL);

		if (option == -1)
			break;
		if (option == ':')
			app_usage_error("%s needs a value: see --help", argv[at]);
		if (option == '?')
			app_usage_error(
				"unknown option '%s': see --help; EAL arguments go before a --",
				argv[at]);
		take_option(command, option, opts);
	}
	while (takes_words && optind < argc)
		command->take(1, argv[optind++], command->arg);
	if (optind < argc)
		app_usage_error("unexpected argument '%s': see --help", argv[optind]);
}

void
app_parse(const struct app_command *command, int argc, char **argv, struct app_node_opts *opts)
{
	const char *file = secure_getenv(ULNET_CONFIG_VARIABLE);

	parse(command, "+:hv", argc, argv, opts);
	if (opts->files[0] == NULL && file != NULL && file[0] != '\0')
		app_config_add_file(opts, file);
	app_config_load(opts);
}

void
app_parse_words(const struct app_command *command, const char *letters, int argc, char **argv,
		struct app_node_opts *opts)
{
	char all[32];

	opts->owns_v = strchr(letters, 'v') != NULL;
	snprintf(all, sizeof(all), "-:h%s", letters);
	parse(command, all, argc, argv, opts);
}

bool
app_is_set(const struct app_node_opts *opts, const char *tunable)
{
	size_t len = strlen(tunable);

	for (const char *const *setting = opts->settings; *setting != NULL; setting++)
		if (strncmp(*setting, tunable, len) == 0 && (*setting)[len] == '=')
			return true;
	return false;
}

/*
 * If @arg starts an EAL option that names lcores, how many arguments the option takes up; else 0.
 */
static unsigned
lcore_option_length(const char *const *arg)
{
	bool is_short = strncmp(*arg, "-l", 2) == 0 || strncmp(*arg, "-c", 2) == 0;

	if (!is_short && strncmp(*arg, "--lc", 4) != 0 && strncmp(*arg, "--cor", 5) != 0)
		return 0;
	if (is_short ? (*arg)[2] != '\0' : strchr(*arg, '=') != NULL)
		return 1;
	return arg[1] != NULL ? 2 : 1;
}

bool
app_has_lcores(const struct app_node_opts *opts)
{
	for (const char *const *arg = opts->eal_args; *arg != NULL; arg++)
		if (lcore_option_length(arg) != 0)
			return true;
	return false;
}

void
app_set_lcores(struct app_node_opts *opts, const char *map)
{
	const char **to = opts->eal_args;

	for (const char **from = to; *from != NULL;) {
		unsigned length = lcore_option_length(from);

		if (length == 0)
			*to++ = *from++;
		from += length;
	}
	*to++ = "--lcores";
	*to++ = map;
	*to = NULL;
}

int
app_engine_start(const struct app_node_opts *opts, struct ulnet_engine **engine)
{
	struct ulnet_engine_opts wanted = {
		.size = sizeof(wanted),
		.flags = (opts->has_mgmt_lcore ? ULNET_ENGINE_MGMT_LCORE : 0U) |
			 (opts->brief ? 0U : ULNET_ENGINE_TELEMETRY),
		.eal_args = opts->eal_args,
		.mgmt_lcore = opts->mgmt_lcore,
	};

	return app_engine_create(&wanted, engine);
}

/* A server's NID, followed by the other interfaces on its net if the files have that NID. */
static uint32_t
list_rails(const struct app_node_opts *opts, struct ulnet_nid nids[APP_MAX_NIDS])
{
	struct ulnet_config_net net = {.size = sizeof(net)};
	uint32_t count = 1;

	if (ulnet_config_net_for(opts->config, nids, &net) != 0 || !ulnet_nid_equal(&net.nid, nids))
		return count;
	for (uint32_t i = 0;
	     count < APP_MAX_NIDS && ulnet_config_net_at(opts->config, i, &net) == 0; i++)
		if (net.nid.type == nids->type && net.nid.number == nids->number &&
		    net.obstacle == NULL && !ulnet_nid_equal(&net.nid, nids))
			nids[count++] = net.nid;
	return count;
}

int
app_node_start(const struct app_node_opts *opts, const struct ulnet_nid *peer,
	       ulnet_peer_fn *peer_fn, struct app_node *node)
{
	bool client = peer->type != ULNET_NET_ANY && !ulnet_nid_equal(&opts->nid, peer);
	struct ulnet_nid nids[APP_MAX_NIDS] = {opts->nid};
	struct ulnet_config_apply_opts how = {
		.flags = client ? ULNET_CONFIG_CLIENT : 0,
		.peer_fn = peer_fn,
		.nids = nids,
		.nid_count = client ? opts->nid.type != ULNET_NET_ANY : list_rails(opts, nids),
		.toward = client ? *peer : (struct ulnet_nid){0},
	};
	int rc = app_engine_start(opts, &node->engine);

	if (rc != 0)
		return rc;
	if (opts->rail_count > 0) {
		memcpy(nids + 1, opts->rails, opts->rail_count * sizeof(*nids));
		how.nid_count = 1 + opts->rail_count;
	}
	rc = app_config_apply(opts, node->engine, how);
	if (rc != 0) {
		ulnet_engine_destroy(node->engine);
		return rc;
	}
	ulnet_net_list(node->engine, &node->net, 1);
	node->info = (struct ulnet_net_info){.size = sizeof(node->info)};
	ulnet_net_get_info(node->net, &node->info);
	return 0;
}
