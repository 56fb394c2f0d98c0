/* SPDX-License-Identifier: BSD-3-Clause */
/* The queue between the threads that log and stderr, and the log thread that empties it. */
#ifndef UL_UTIL_LOG_QUEUE_H
#define UL_UTIL_LOG_QUEUE_H

#include <sched.h>
#include <ulnet/log.h>

#define UL_LOG_QUEUE_LINES 512

/*
 * Queue "@source: @text". While the log thread runs, this takes no lock and never waits. Otherwise
 * no engine is running, and the caller writes the line as ulnet_log_flush() does. Thread: any.
 */
void ul_log_enqueue(enum ulnet_log_level level, const char *source, const char *text);

/*
 * Each engine with threads keeps a reference to the log thread; the first reference starts the
 * thread on @cpus. Returns 0 or a negative errno. The last release flushes the queue and ends the
 * thread.
 */
int ul_log_thread_hold(const cpu_set_t *cpus);
void ul_log_thread_release(void);

#endif
