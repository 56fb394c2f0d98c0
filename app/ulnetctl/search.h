/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding a running ulnet process. */
#ifndef CTL_SEARCH_H
#define CTL_SEARCH_H

#include "options.h"
#include "process.h"

#define SERVICE_DIRECTORY "/run/ulnet" /* the RuntimeDirectory of ulnetd.service */

enum intent {
	INTENT_READ,
	INTENT_CHANGE,
};

/* Where a process of this user, started now, would keep its socket. */
const char *runtime_directory(void);

/* Look for the owner of @nid; finding none is no failure. Returns the exit status. */
int process_find_owner(const struct options *options, const struct ulnet_nid *nid,
		       struct process *process);

/*
 * Open the process that --socket, --pid or --nid names, or else the only one that has the command
 * @method, or else the only ulnet process. @method may be NULL. A stopped process may be the one
 * that is meant, so only INTENT_READ passes it over for one with @method. Returns the exit status.
 */
int process_choose(const struct options *options, const char *method, enum intent intent,
		   struct process *process);

/* Open the process that lnetctl's commands are for. Returns the exit status. */
int process_choose_node(const struct options *options, struct process *process);

/* Likewise, but silent, and false unless exactly one process fits. */
bool process_try_node(const struct options *options, struct process *process);

#endif
