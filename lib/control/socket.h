/* SPDX-License-Identifier: BSD-3-Clause */
/* The control socket. A process has at most one, and a child of fork() has none. */
#ifndef UL_CONTROL_SOCKET_H
#define UL_CONTROL_SOCKET_H

#include <sched.h>

#define UL_MAX_CALLERS 64

/* Serve the table of commands, from threads on @cpus. A failure is logged, and is not fatal. */
void ul_socket_open(const cpu_set_t *cpus);

/* Hang up on every caller, wait for their threads, and remove the socket, if there is one. */
void ul_socket_close(void);

/* The socket's path, or "". Thread: a command's. */
const char *ul_socket_path(void);

#endif
