/* SPDX-License-Identifier: BSD-3-Clause */
/* Reporting the outcome of the plugin's start to whoever ran nbdkit, also across nbdkit's fork. */
#ifndef NBD_STARTUP_H
#define NBD_STARTUP_H

#include <stdbool.h>

/* From .get_ready. Returns 0, or -1 after telling nbdkit why not. */
int startup_prepare(void);

/* The rest is for .after_fork, in this order. */
void startup_begin(void);

/* Record why the start fails. Returns -1. */
int startup_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Report success, or the recorded cause in one line. Returns what .after_fork must. */
int startup_end(bool started);

#endif
