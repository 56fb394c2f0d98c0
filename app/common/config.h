/* SPDX-License-Identifier: BSD-3-Clause */
/* --config: what the files add to the flags. A flag overrides the files. */
#ifndef APP_COMMON_CONFIG_H
#define APP_COMMON_CONFIG_H

#include "common/node.h"
#include "common/program.h"

void app_config_add_file(struct app_node_opts *opts, const char *path);

/* Read the files, if there are any. Exits if a file is invalid. */
void app_config_load(struct app_node_opts *opts);

/* What happens to a configured NI when a program opens every net of the files. */
enum app_use {
	APP_USE_OPEN,
	APP_USE_SKIPPED, /* skipped: an earlier NI is on the same net */
	APP_USE_BLOCKED, /* the node cannot start */
};

/* Whether NI @index, which must exist, is opened. If not, @why gives the reason. */
enum app_use app_config_use(const struct ulnet_config *config, uint32_t index,
			    char why[APP_LINE_SIZE]);

/*
 * The NID of each net in the files, from its first interface. Returns 0, or the exit status after
 * printing the error.
 */
int app_config_nids(const struct app_node_opts *opts, struct ulnet_nid *nids, unsigned room,
		    unsigned *count);

/* Without --nid, take the NID that the files give this host on the net of @peer, if any. */
void app_config_take_nid(struct app_node_opts *opts, const struct ulnet_nid *peer);

/* Add the peers of @files to @net. Returns 0 or a negative errno. */
int app_config_add_peers(struct ulnet_net *net, const struct ulnet_config_net *files);

/*
 * ulnet_net_add() with the settings and peers of the flags and files, and the files' allow list
 * unless @wanted has one. Returns 0, or the exit status after printing the error.
 */
int app_net_add(const struct app_node_opts *opts, struct ulnet_engine *engine,
		const struct ulnet_net_opts *wanted, struct ulnet_net **net);

#endif
