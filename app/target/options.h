/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-target's command line. */
#ifndef TARGET_OPTIONS_H
#define TARGET_OPTIONS_H

#include "common/server.h"
#include "file.h"

struct options {
	struct app_server common;
	struct file_opts volumes[ULNET_TARGET_MAX_VOLUMES];
	unsigned volume_count;
	const char *state_dir; /* or NULL */
};

/* Exits after --help, --version or a usage error. @options must be zeroed. */
void options_parse(int argc, char **argv, struct options *options);

#endif
