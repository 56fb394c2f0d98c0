/* SPDX-License-Identifier: BSD-3-Clause */
/* --config: what the files add to the flags. A flag overrides the files. */
#ifndef APP_COMMON_CONFIG_H
#define APP_COMMON_CONFIG_H

#include "common/node.h"
#include "common/program.h"

void app_config_add_file(struct app_node_opts *opts, const char *path);

/* Read the files, if there are any. Exits if a file is invalid. */
void app_config_load(struct app_node_opts *opts);

/* Whether a server can open NI @index, which must exist. If not, @why gives the reason. */
bool app_config_can_open(const struct ulnet_config *config, uint32_t index,
			 char why[APP_LINE_SIZE]);

/* Without --nid, take the NID that the files give this host on the net of @peer, if any. */
void app_config_take_nid(struct app_node_opts *opts, const struct ulnet_nid *peer);

/*
 * ulnet_config_apply() with the files and the settings of @opts. Returns 0, or the exit status
 * after printing the error.
 */
int app_config_apply(const struct app_node_opts *opts, struct ulnet_engine *engine,
		     struct ulnet_config_apply_opts how);

#endif
