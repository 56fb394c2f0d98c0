/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-target's command line. */
#ifndef TARGET_OPTIONS_H
#define TARGET_OPTIONS_H

#include "common/server.h"
#include "common/volume.h"

struct options {
	struct app_server common;
	json_t *volumes;       /* of --volume: an object of names and descriptions */
	const char *state_dir; /* or NULL */
};

/* Exits after --help, --version or a usage error. @options must be zeroed. */
void options_parse(int argc, char **argv, struct options *options);

#endif
