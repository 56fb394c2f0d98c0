/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the system calls and allocations of one thread. It replaces malloc(), so no sanitizer. */
#ifndef UL_TEST_E2E_WATCH_H
#define UL_TEST_E2E_WATCH_H

#include <stdbool.h>

struct watch_counts {
	unsigned syscalls, allocations;
	int last_syscall;
};

/* Choose the calling thread, once, after it has started its threads and children. */
bool watch_install(void);

void watch_begin(void);
struct watch_counts watch_end(void);

/* A sched_yield() that does not count. */
void watch_yield(void);

#endif
