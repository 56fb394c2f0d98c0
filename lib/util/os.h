/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls to the operating system that must not disturb the application. Thread: any. */
#ifndef UL_UTIL_OS_H
#define UL_UTIL_OS_H

#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "util/base.h"

static inline uint64_t
ul_monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * UL_MS + (uint64_t)now.tv_nsec;
}

struct ul_write_signals {
	sigset_t mask_before;
	sigset_t ours; /* SIGPIPE and SIGXFSZ, unless pending already */
};

/*
 * Between these two calls, a write to a closed pipe or past `ulimit -f` only fails: the application
 * sees no SIGPIPE or SIGXFSZ. Both keep errno.
 */
void ul_write_signals_block(struct ul_write_signals *signals);
void ul_write_signals_discard(const struct ul_write_signals *signals);

/*
 * If the application has closed descriptor 0, 1 or 2, fill that number with a dummy that fails all
 * I/O, so that nothing meant for stdout or stderr is written into a socket or a heap chunk.
 */
void ul_reserve_standard_descriptors(void);

/* Close *@fd unless it is negative, and set it to -1. */
void ul_close(int *fd);

/* The number in the /proc or /sys file with that path, or @fallback if there is none. */
UL_PRINTF(2, 3) int ul_read_number(int fallback, const char *path_format, ...);

/* mbind() the pages to @node, unless that is -1. Failure, as in a container, is ignored. */
void ul_bind_to_node(void *addr, size_t size, int node, int policy);

/* Start a thread that takes no signals. Returns 0 or a negative errno. */
int ul_thread_create(pthread_t *thread, void *(*fn)(void *), void *arg);

/* A new memfd, sealed at @size, that children of fork() close; or a negative errno. */
int ul_memfd_create(const char *name, size_t size, unsigned flags);

/* What to do about @error, a positive errno from a call that creates a descriptor or a mapping. */
const char *ul_os_advice(int error);

/* Set the error text, with the cause and the advice, for the system call @call. Returns -@error. */
int ul_os_fail(const char *call, int error);

#endif
