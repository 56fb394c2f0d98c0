/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl's command line, and its commands. Each command returns the exit status. */
#ifndef CTL_OPTIONS_H
#define CTL_OPTIONS_H

#include "common/node.h"

struct options {
	struct app_node_opts node;
	const char *socket;    /* or NULL to search */
	struct ulnet_nid peer; /* to ping */
	uint32_t timeout_ms;
	bool json;
	bool devices;
	bool verbose;
};

int run_ping(const struct options *options);
int run_net_show(const struct options *options);
int run_peer_show(const struct options *options);
int run_stats_show(const struct options *options);
int run_export(const struct options *options);
int run_config(const struct options *options);
int run_check(const struct options *options);
int run_device_check(const struct options *options);

#endif
