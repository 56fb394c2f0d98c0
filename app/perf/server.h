/* SPDX-License-Identifier: BSD-3-Clause */
/* The server. It trusts nothing that a client sends, and serves any number at once. */
#ifndef PERF_SERVER_H
#define PERF_SERVER_H

#include "options.h"

/* Print "ready on NID" and serve until a signal comes. Returns the exit status. */
int server_run(const struct options *options);

#endif
