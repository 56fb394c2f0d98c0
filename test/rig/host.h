/* SPDX-License-Identifier: BSD-3-Clause */
/* What a test asks of the real host, and the library's log. Thread: any. */
#ifndef UL_TEST_RIG_HOST_H
#define UL_TEST_RIG_HOST_H

#include <stdbool.h>
#include <time.h>
#include <ulnet/ulnet.h>

#define NS_PER_MS UINT64_C(1000000)

/* How long a test waits for what must happen sooner or later. Only a failure spends it. */
#define HANG_MS 60000

uint64_t clock_ns(clockid_t clock);
uint64_t real_ns(void); /* CLOCK_MONOTONIC */
uint64_t real_ms(void);

/* A TCP port of the loopback interface that nothing is bound to. */
uint16_t free_port(void);
bool is_readable(int fd, int timeout_ms);

/* For finding leaks: directory entries, descriptors, and lines of /proc/self/maps with @text. */
unsigned count_entries(const char *path);
unsigned count_fds(void);
unsigned count_mappings(const char *text);

/* Keep what the library logs at @level and above, instead of printing it. This clears the log. */
void log_capture(enum ulnet_log_level level);
void log_clear(void);

/* Since the log was cleared. Each line ends with a newline; only the first 64 KiB are kept. */
unsigned times_logged(const char *text);
unsigned log_warnings(void); /* errors count too */
const char *log_text(void);
const char *log_last_line(void); /* without its newline, and kept even beyond 64 KiB */

#endif
