/* SPDX-License-Identifier: BSD-3-Clause */
/* Log lines and error texts. Thread: any. */
#ifndef ULNET_LOG_H
#define ULNET_LOG_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum ulnet_log_level {
	ULNET_LOG_NONE = 0,
	ULNET_LOG_ERROR = 1,   /**< ulnet cannot do what it was set up to do */
	ULNET_LOG_WARNING = 2, /**< a connection or a resource failed; the default level */
	ULNET_LOG_INFO = 3,    /**< choices made at start-up, peers coming and going */
	ULNET_LOG_DEBUG = 4,
};

/** Receives one line of printable text without its newline, on any of ulnet's threads. */
typedef void ulnet_log_fn(enum ulnet_log_level level, const char *line, void *arg);

/**
 * Send lines to @p fn, or with NULL to the log queue. Call it while no engine exists. @p fn runs on
 * the thread that logs, which may be a data core: if it can block, use ulnet_log_set_writer().
 */
void ulnet_log_set_handler(ulnet_log_fn *fn, void *arg);

/**
 * Send the log queue's lines to @p fn, or with NULL to stderr. Call it while no engine exists.
 * While an engine exists, @p fn runs on the log thread and may block: lines that then overflow the
 * queue are dropped, and a later line says how many.
 */
void ulnet_log_set_writer(ulnet_log_fn *fn, void *arg);

/**
 * Put a line of the application's own in the log queue, unless the log level filters it out;
 * ULNET_LOG_NONE is never filtered. Stderr gets "source: text", and a writer gets only the text,
 * with control characters replaced. While an engine exists this takes no lock and never waits, so a
 * data core may call it.
 */
void ulnet_log_write(enum ulnet_log_level level, const char *source, const char *text);

/**
 * Wait until the log queue is empty, but at most 2 s, and give up if the log has accepted nothing
 * for 0.5 s. ulnet_engine_destroy(), fork() and exit() flush by themselves; _exit() does not.
 */
void ulnet_log_flush(void);

/** Drop lines that are more verbose than @p level. */
void ulnet_log_set_level(enum ulnet_log_level level);

/**
 * The cause, and the fix if one is known, of this thread's latest failed set-up call: parsing, or
 * creating an engine, a net or a region. The text is one line. Data-path calls do not change it.
 */
const char *ulnet_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
