/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line of every program that opens a net, and the engine that it describes. */
#ifndef APP_COMMON_NODE_H
#define APP_COMMON_NODE_H

#include <getopt.h>
#include <ulnet/config.h>
#include <ulnet/ulnet.h>

#define APP_MAX_EAL_ARGS 128
#define APP_MAX_SETTINGS 64
#define APP_MAX_FILES 64
#define APP_MAX_NIDS 64

struct app_node_opts {
	const char *eal_args[APP_MAX_EAL_ARGS + 3]; /* ends with NULL; room for --lcores */
	const char *settings[APP_MAX_SETTINGS + 1]; /* ends with NULL */
	const char *files[APP_MAX_FILES + 1];       /* ends with NULL */
	const struct ulnet_config *config;          /* NULL without files */
	struct ulnet_nid nid;                       /* the wildcard unless given */
	struct ulnet_nid rails[APP_MAX_NIDS - 1];   /* from each further --nid */
	unsigned rail_count;
	bool brief;       /* a short-lived process, which opens no control socket */
	unsigned verbose; /* how often -v was given */
	bool owns_v;      /* the program gives -v a meaning of its own */
	bool has_mgmt_lcore;
	uint32_t mgmt_lcore;
	char port[sizeof("service=65535")];
};

enum {
	APP_OPTION_NID = 256,
	APP_OPTION_PORT,
	APP_OPTION_CONFIG,
	APP_OPTION_SET,
	APP_OPTION_MGMT_LCORE,
	APP_OPTION_HELP,
	APP_OPTION_VERSION,
	APP_OPTION_OWN, /* a program numbers its options from here */
};

/* clang-format off */
#define APP_NODE_OPTIONS \
	{"nid", required_argument, NULL, APP_OPTION_NID}, \
	{"port", required_argument, NULL, APP_OPTION_PORT}, \
	{"config", required_argument, NULL, APP_OPTION_CONFIG}, \
	{"set", required_argument, NULL, APP_OPTION_SET}, \
	{"mgmt-lcore", required_argument, NULL, APP_OPTION_MGMT_LCORE}, \
	{"verbose", no_argument, NULL, 'v'}, \
	{"help", no_argument, NULL, APP_OPTION_HELP}, \
	{"version", no_argument, NULL, APP_OPTION_VERSION}
/* clang-format on */

struct app_command {
	const char *name;
	const char *help;             /* the usage line and the program's own options */
	const struct option *options; /* the program's options, APP_NODE_OPTIONS, then {0} */
	void (*take)(int option, const char *value, void *arg);
	void *arg;
};

/* Parse `[EAL arguments --] [options]`. Exits after --help, --version or a usage error. */
void app_parse(const struct app_command *command, int argc, char **argv,
	       struct app_node_opts *opts);

/*
 * As app_parse(), but also accepts the one-letter flags in @letters, and positional arguments,
 * which take() gets as option 1. The caller loads the configuration files.
 */
void app_parse_words(const struct app_command *command, const char *letters, int argc, char **argv,
		     struct app_node_opts *opts);

bool app_is_set(const struct app_node_opts *opts, const char *tunable);

/* Set the tunable `service`, as --port does. */
void app_set_port(struct app_node_opts *opts, uint16_t port);
bool app_has_lcores(const struct app_node_opts *opts);

/* Replace any EAL option that names lcores by `--lcores @map`. @map is not copied. */
void app_set_lcores(struct app_node_opts *opts, const char *map);

/* Returns 0, or the exit status after printing the error. */
int app_engine_start(const struct app_node_opts *opts, struct ulnet_engine **engine);

struct app_node {
	struct ulnet_engine *engine;
	struct ulnet_net *net;
	struct ulnet_net_info info;
};

/*
 * Start an engine, with the files applied; @node gets its first net. If @opts has no NID, choose
 * the NIDs that reach @peer, or a free NID on shm if @peer is the wildcard. The nets only dial,
 * unless
 * @peer is the wildcard or the NID of @opts, as for a server. Returns 0, or the exit status after
 * printing the error.
 */
int app_node_start(const struct app_node_opts *opts, const struct ulnet_nid *peer,
		   ulnet_peer_fn *peer_fn, struct app_node *node);

#endif
