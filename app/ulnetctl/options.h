/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl's command line, and its commands. Each command returns the exit status. */
#ifndef CTL_OPTIONS_H
#define CTL_OPTIONS_H

#include <jansson.h>

#include "common/node.h"

#define MAX_LISTED_NIDS 16384 /* on one command line */

/* lnetctl's statuses: -EINVAL for most failures, and -1 for an unknown command or a silent peer. */
#define LNETCTL_EXIT_FAILURE 234
#define LNETCTL_EXIT_NO_ANSWER 255

struct options {
	const struct command *command;
	struct app_node_opts node;
	const char *socket;          /* or NULL to search */
	int pid;                     /* or 0 for any */
	const char *verb;            /* as it was written, or NULL */
	const char *const *operands; /* ending with NULL */
	json_t *params;              /* the command's own options */
	uint32_t timeout_ms;         /* 0 unless given */
	unsigned verbose;            /* the level; 0 unless given */
	bool json;
	bool as_lnetctl; /* the program was called by that name */
};

static inline bool
names_a_process(const struct options *options)
{
	return options->socket != NULL || options->pid != 0;
}

static inline bool
is_given(const struct options *options, const char *param)
{
	return json_object_get(options->params, param) != NULL;
}

/* Read a command line. Exits after help, or if it is wrong. */
void options_parse(int argc, char **argv, struct options *options);

/* Add the NIDs of the list @text to the array @nids. Exits with an error that names @what. */
void options_add_nids(json_t *nids, const char *what, const char *text);

/* A number from 0 as lnetctl reads it: 32, 0x20 and 040 are the same. Exits likewise. */
uint32_t options_parse_number(const char *what, const char *text);

int run_ping(const struct options *options);
int run_discover(const struct options *options);
int run_net_show(const struct options *options);
int run_peer_show(const struct options *options);
int run_peer_list(const struct options *options);
int run_route_show(const struct options *options);
int run_routing_show(const struct options *options);
int run_udsp_show(const struct options *options);
int run_global_show(const struct options *options);
int run_stats_show(const struct options *options);
int run_recovery_show(const struct options *options);
int run_service_id(const struct options *options);
int run_export(const struct options *options);
int run_import(const struct options *options);
int run_change(const struct options *options);
int run_set(const struct options *options);
int run_configure(const struct options *options);
int run_config(const struct options *options);
int run_check(const struct options *options);
int run_device_check(const struct options *options);
int run_verb(const struct options *options);
int run_reload(const struct options *options);
int run_call(const struct options *options);
int run_metrics(const struct options *options);
int run_top(const struct options *options);

#endif
