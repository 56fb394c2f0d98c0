/* SPDX-License-Identifier: BSD-3-Clause */
/* What a data core needs in order to sleep. Thread: the core, except for init and fini. */
#ifndef UL_RUNTIME_SLEEP_H
#define UL_RUNTIME_SLEEP_H

#include "util/base.h"

struct ulnet_core;

/* How long a core may sleep without polling a poller, from the shortest to the longest. */
enum ul_rest {
	UL_REST_NONE,  /* not at all: the poller has work */
	UL_REST_NAP,   /* 1 ms: no file descriptor signals what the poller waits for */
	UL_REST_SLEEP, /* until a watched file descriptor, a call or a timer wakes it */
};

struct ul_sleep {
	int epoll_fd; /* the executor's eventfd, timer_fd, and what the pollers have added */
	int timer_fd;
	uint64_t timer_at; /* when timer_fd fires, or UINT64_MAX */
	atomic_bool woken; /* ulnet_core_wake() was called, and has not been reported */
};

#define UL_SLEEP_INIT ((struct ul_sleep){.epoll_fd = -1, .timer_fd = -1, .timer_at = UINT64_MAX})

/* Init follows ul_exec_init(), and does nothing in a simulation. Fini is safe without init. */
int ul_sleep_init(struct ulnet_core *core);
void ul_sleep_fini(struct ulnet_core *core);

/* Undo ulnet_core_arm(). */
void ul_sleep_disarm(struct ulnet_core *core);

/*
 * Make @fd wake the core whenever it is readable; *@watched records that this is set up. Returns
 * UL_REST_SLEEP, or UL_REST_NAP if @fd cannot be watched.
 */
enum ul_rest ul_sleep_watch(struct ulnet_core *core, int fd, bool *watched);
void ul_sleep_unwatch(struct ulnet_core *core, int fd, bool *watched);

#endif
