/* SPDX-License-Identifier: BSD-3-Clause */
/* The server that a client starts for itself. It never outlives the client. */
#ifndef PERF_CHILD_H
#define PERF_CHILD_H

#include <stdio.h>
#include <sys/types.h>

#include "options.h"

struct child {
	pid_t pid;
	FILE *sock; /* a socket to the server's stdout and stderr */
};

/* Call this before any thread starts. Returns 0, or the exit status after printing the error. */
int child_fork(struct child *child, const struct options *options);

/* Start the server on the lcores of @map, and wait for its NID. Returns as child_fork(). */
int child_start(struct child *child, const char *map, struct ulnet_nid *nid);

/* Stop the server. Returns @status, or a failure if @status is 0 and the server ended badly. */
int child_stop(struct child *child, int status);

#endif
