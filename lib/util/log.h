/* SPDX-License-Identifier: BSD-3-Clause */
/* Logging, and the text behind ulnet_last_error(). Thread: any. */
#ifndef UL_UTIL_LOG_H
#define UL_UTIL_LOG_H

#include <ulnet/log.h>

#include "util/base.h"

#define UL_ERROR_SIZE 512

/* Replace each control character with '?'. */
void ul_make_printable(char *text);

/* Control characters are replaced, so text from users and peers may be passed as it is. */
void ul_log(enum ulnet_log_level level, const char *format, ...) UL_PRINTF(2, 3);

/* The state of ul_log_limited() for one thread; zeroed at first. */
struct ul_log_limit {
	uint64_t since_ns;
	uint32_t lines, hidden;
};

/* For lines that a peer can trigger: at most 10 in 10 s, then a count of those dropped. */
void ul_log_limited(struct ul_log_limit *limit, uint64_t now_ns, enum ulnet_log_level level,
		    const char *format, ...) UL_PRINTF(4, 5);

/* Set this thread's ulnet_last_error(), which may be among the arguments. */
void ul_set_error(const char *format, ...) UL_PRINTF(1, 2);

/* Set the error text and yield @rc. */
#define UL_FAIL(rc, ...) (ul_set_error(__VA_ARGS__), (rc))

#endif
