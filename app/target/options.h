/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-target's command line. */
#ifndef TARGET_OPTIONS_H
#define TARGET_OPTIONS_H

#include "common/server.h"
#include "store.h"

struct options {
	struct app_server common;
	struct store *stores;    /* in memory that a child of fork() shares */
	char *texts[MAX_STORES]; /* the --volume arguments, into which the stores point */
	unsigned store_count;
	const char *state_dir; /* or NULL */
};

/* Exits after --help, --version or a usage error. @options must be zeroed. */
void options_parse(int argc, char **argv, struct options *options);

#endif
