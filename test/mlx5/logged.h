/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping the library's log for a test to search. Thread: any. */
#ifndef UL_TEST_MLX5_LOGGED_H
#define UL_TEST_MLX5_LOGGED_H

#include <ulnet/log.h>

void logged_start(enum ulnet_log_level level);
void logged_clear(void);
/* Since the latest clear. Each line ends with a newline. */
unsigned times_logged(const char *text);

#endif
