/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl's command line, and its commands. Each command returns the exit status. */
#ifndef CTL_OPTIONS_H
#define CTL_OPTIONS_H

#include <jansson.h>

#include "common/node.h"

struct options {
	struct app_node_opts node;
	const char *socket;       /* or NULL to search */
	int pid;                  /* or 0 for any */
	struct ulnet_nid peer;    /* to ping */
	const char *const *words; /* the command and its operands, ending with NULL */
	json_t *params;           /* the options that are parameters of the process's command */
	uint32_t timeout_ms;      /* 0 unless given */
	uint32_t interval_ms;     /* likewise */
	uint32_t count;           /* likewise */
	bool json;
	bool devices;
	bool verbose;
};

static inline bool
names_a_process(const struct options *options)
{
	return options->socket != NULL || options->pid != 0;
}

/* Whether the command line gives the parameter @name as an option, rather than as an operand. */
bool is_option_param(const char *name);

int run_ping(const struct options *options);
int run_net_show(const struct options *options);
int run_peer_show(const struct options *options);
int run_stats_show(const struct options *options);
int run_export(const struct options *options);
int run_config(const struct options *options);
int run_check(const struct options *options);
int run_device_check(const struct options *options);
int run_verb(const struct options *options);
int run_reload(const struct options *options);
int run_call(const struct options *options);
int run_metrics(const struct options *options);
int run_top(const struct options *options);

#endif
