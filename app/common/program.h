/* SPDX-License-Identifier: BSD-3-Clause */
/* How every program reports errors, takes signals and tells the time. */
#ifndef APP_COMMON_PROGRAM_H
#define APP_COMMON_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>
#include <ulnet/engine.h>
#include <ulnet/log.h>

#define APP_EXIT_FAILURE 1
#define APP_EXIT_USAGE 2
#define APP_LINE_SIZE 1024
#define APP_MS UINT64_C(1000000) /* in nanoseconds */
#define APP_SECOND (1000 * APP_MS)

#define APP_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* Call it first. From then on SIGINT and SIGTERM only make app_stopping() true. */
void app_init(const char *name);

/* Thread: any. */
bool app_stopping(void);

/*
 * Have those signals wake @core, or with !@on no longer. Call both on the core's thread, around its
 * loop.
 */
void app_wake_on_stop(struct ulnet_core *core, bool on);

/*
 * Log "name: text" as one line, whatever the arguments hold, unless @level is left out. It never
 * waits while an engine exists. Thread: any, a data core too.
 */
void app_log(enum ulnet_log_level level, const char *format, ...) APP_PRINTF(2, 3);

/* Pass on to stderr, by way of the log, the "source: text" lines of @lines, which is cut up. */
void app_relay(char *lines);

/* Print a server's one line on stdout, without waiting for a reader. Call it once. */
void app_ready(const char *format, ...) APP_PRINTF(1, 2);

/* Write "name: text" to stderr as one line, whatever the arguments hold. Returns @status. */
int app_error(int status, const char *format, ...) APP_PRINTF(2, 3);

/* The same for a wrong call, and exit. */
_Noreturn void app_usage_error(const char *format, ...) APP_PRINTF(1, 2);

/*
 * Hold back the library's log lines, so that a failure stays one line: the latest becomes part of
 * the next error, or else is printed by app_finish(). From the first line above the warning level
 * on, nothing is held back.
 */
void app_hold_log(void);

/* Returns the exit status: @status, or a failure if the results could not be written. */
int app_finish(int status);

uint64_t app_now_ns(void);
void app_sleep_us(unsigned us);

#endif
