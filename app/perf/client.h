/* SPDX-License-Identifier: BSD-3-Clause */
/* The client: all its cores run each row of the results together. */
#ifndef PERF_CLIENT_H
#define PERF_CLIENT_H

#include "child.h"

/* @child is NULL with --connect. Returns the exit status. */
int client_run(const struct options *options, struct child *child);

#endif
