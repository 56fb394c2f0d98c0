/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetd's command line. */
#ifndef APP_ULNETD_OPTIONS_H
#define APP_ULNETD_OPTIONS_H

#include "common/node.h"

#define MAX_NIDS 64
#define MAX_ALLOW 256

struct options {
	struct app_node_opts node; /* its settings apply to every net */
	struct ulnet_nid nids[MAX_NIDS];
	unsigned nid_count; /* at least 1: the wildcard stands for a free one on shm */
	const char *allow[MAX_ALLOW + 1]; /* ends with NULL */
	unsigned allow_count;
	bool selftest;
	bool busy_poll;
};

/* It exits after --help, --version or a wrong call. */
void options_parse(int argc, char **argv, struct options *options);

#endif
