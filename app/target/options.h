/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-target's command line. */
#ifndef TARGET_OPTIONS_H
#define TARGET_OPTIONS_H

#include "common/node.h"
#include "store.h"

#define MAX_NIDS 64
#define MAX_ALLOW 256

struct options {
	struct app_node_opts node;
	struct ulnet_nid nids[MAX_NIDS]; /* at least one, which may be the wildcard */
	unsigned nid_count;
	const char *allow[MAX_ALLOW + 1]; /* ends with NULL */
	unsigned allow_count;
	struct store *stores;    /* in memory that a child of fork() shares */
	char *texts[MAX_STORES]; /* the --volume arguments, into which the stores point */
	unsigned store_count;
	const char *state_dir; /* or NULL */
	bool busy_poll;
};

/* Exits after --help, --version or a usage error. @options must be zeroed. */
void options_parse(int argc, char **argv, struct options *options);

#endif
