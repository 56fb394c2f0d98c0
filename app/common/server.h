/* SPDX-License-Identifier: BSD-3-Clause */
/* What ulnetd and ulnet-target share: the options of a server with several nets, and its start. */
#ifndef APP_COMMON_SERVER_H
#define APP_COMMON_SERVER_H

#include <sched.h>

#include "common/node.h"

#define APP_MAX_ALLOW 256

struct app_server {
	struct app_node_opts node; /* its settings apply to every net */
	struct ulnet_nid
		nids[APP_MAX_NIDS]; /* those of --nid; once started, those that it had then */
	unsigned nid_count;
	bool nids_from_files;
	cpu_set_t cpus; /* the affinity of the process, before EAL pinned its main thread */
	const char *allow[APP_MAX_ALLOW + 1]; /* ends with NULL */
	unsigned allow_count;
	bool busy_poll;
	bool needs_allow; /* it refuses to be open to every host */
};

enum {
	APP_SERVER_OPTION_NID = APP_OPTION_OWN,
	APP_SERVER_OPTION_ALLOW,
	APP_SERVER_OPTION_BUSY_POLL,
	APP_SERVER_OPTION_OWN, /* a server numbers its options from here */
};

/* This --nid may be repeated. It overrides the single --nid of APP_NODE_OPTIONS. */
/* clang-format off */
#define APP_SERVER_OPTIONS \
	{"nid", required_argument, NULL, APP_SERVER_OPTION_NID}, \
	{"allow", required_argument, NULL, APP_SERVER_OPTION_ALLOW}, \
	{"busy-poll", no_argument, NULL, APP_SERVER_OPTION_BUSY_POLL}, \
	APP_NODE_OPTIONS
/* clang-format on */

/* Apply --nid, --allow or --busy-poll. Exits on a usage error. */
void app_server_take(struct app_server *server, int option, const char *value);

/*
 * Call this after app_parse(). Without --nid, use the NIDs of the configuration files, or else the
 * wildcard, which stands for a free NID on shm. Exits if a net of the files cannot be opened.
 */
void app_server_choose_nids(struct app_server *server);

/* How the files are applied, at the start and on a reload. */
struct ulnet_config_apply_opts app_server_how(const struct app_server *server);

/* Add the nets, and apply the files. Returns 0, or the exit status after printing the error. */
int app_server_add_nets(struct app_server *server, struct ulnet_engine *engine);

/* Print "ready on" and the NID of each net, and tell systemd. */
void app_server_ready(const struct app_server *server);

#endif
