/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding a running ulnet process, and asking it through DPDK telemetry. */
#ifndef CTL_PROCESS_H
#define CTL_PROCESS_H

#include <jansson.h>

#include "common/program.h"
#include "options.h"

#define SERVICE_DIRECTORY "/run/ulnet" /* the RuntimeDirectory of ulnetd.service */

struct process {
	int fd;
	int pid;
	json_t *nids; /* strings; NULL if there is no such process */
};

/* Where a process of this user, started now, would keep its socket. */
const char *runtime_directory(void);

/* Look for the owner of @nid; finding none is no failure. Returns the exit status. */
int process_find_owner(const struct options *options, const struct ulnet_nid *nid,
		       struct process *process);

/*
 * Open the process that --socket or --nid names, or else the only ulnet process. Returns the exit
 * status.
 */
int process_choose(const struct options *options, struct process *process);

/* The reply to a command that may take @wait_ms, or NULL after printing the error. */
json_t *process_ask(const struct process *process, uint32_t wait_ms, const char *format, ...)
	APP_PRINTF(3, 4);

void process_close(struct process *process);

#endif
