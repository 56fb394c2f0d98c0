/* SPDX-License-Identifier: BSD-3-Clause */
/* Reporting the outcome of the plugin's start to whoever ran nbdkit, also across nbdkit's fork. */
#ifndef NBD_STARTUP_H
#define NBD_STARTUP_H

#include <stdbool.h>

/* Prepare for nbdkit's fork. Call from .get_ready. Returns 0, or -1 after nbdkit_error(). */
int startup_prepare(void);

/* Call the following from .after_fork, in this order. */
void startup_begin(void);

/* Record why the start fails. Returns -1. */
int startup_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Report success, or the recorded cause in one line. Returns the result for .after_fork. */
int startup_end(bool started);

#endif
