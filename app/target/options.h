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

/*
 * Check that each net which other hosts can reach has an allow list, from --allow or from @config,
 * which may be NULL. Returns 0, or -EINVAL with ulnet_last_error() set.
 */
int options_check_allow(const struct options *options, const struct ulnet_config *config);

#endif
