/* SPDX-License-Identifier: BSD-3-Clause */
/* Where ulnet's log goes under nbdkit. */
#ifndef NBD_LOG_H
#define NBD_LOG_H

#include "settings.h"

#define LOG_HELD_SIZE 2048

/* Call this before the engine starts. Without verbose= or log-level=, warnings are held back. */
void log_start(const struct settings *settings);

/*
 * Make log_last_warning() ignore the warnings so far. Call this once the engine has started: only
 * later warnings can explain why the volume failed to open.
 */
void log_mark(void);

/* The last held warning since log_mark(), or NULL. Only after log_release(). */
const char *log_last_warning(void);

/* Stop holding warnings back. Returns the held lines, each preceded by a newline. */
const char *log_release(void);

/* Replace the control characters of @text, and return it. */
char *log_printable(char *text);

#endif
