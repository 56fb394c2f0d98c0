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

/* Call this first. From then on SIGINT and SIGTERM only make app_stopping() true. */
void app_init(const char *name);

/* Thread: any. */
bool app_stopping(void);

/* Whether a second such signal has come. Thread: any. */
bool app_stopping_at_once(void);

/*
 * Make SIGINT and SIGTERM wake @core, or stop doing so if @on is false. Call this on the core's
 * thread, before and after its loop.
 */
void app_wake_on_stop(struct ulnet_core *core, bool on);

/*
 * Log "name: text" as one line, whatever the arguments hold, if the log level includes @level.
 * Never blocks while an engine exists. Thread: any, a data core too.
 */
void app_log(enum ulnet_log_level level, const char *format, ...) APP_PRINTF(2, 3);

/* Write the "source: text" lines of @lines to stderr through the log. @lines is overwritten. */
void app_relay(char *lines);

/* Print a server's "ready" line on stdout, without blocking on a full pipe. Call this once. */
void app_ready(const char *format, ...) APP_PRINTF(1, 2);

/* Write "name: text" to stderr as one line, whatever the arguments hold. Returns @status. */
int app_error(int status, const char *format, ...) APP_PRINTF(2, 3);

/* As app_error(), then exit with APP_EXIT_USAGE. */
_Noreturn void app_usage_error(const char *format, ...) APP_PRINTF(1, 2);

/* Make app_usage_error() exit with @status instead. */
void app_set_usage_status(int status);

/*
 * Hold back the library's warnings, so that a failure is reported in one line: the latest warning
 * is appended to the next error, or else printed by app_finish(). Once an info or debug line
 * arrives, nothing more is held back.
 */
void app_hold_log(void);

/* Returns the exit status: @status, or a failure if the results could not be written. */
int app_finish(int status);

uint64_t app_now_ns(void);
void app_sleep_us(unsigned us);

#endif
