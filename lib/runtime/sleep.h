/* SPDX-License-Identifier: BSD-3-Clause */
/* What a data core needs in order to sleep. Thread: the core, but for set-up. */
#ifndef UL_RUNTIME_SLEEP_H
#define UL_RUNTIME_SLEEP_H

#include "util/base.h"

struct ulnet_core;

/* How long a poller can be left alone, from the shortest to the longest. */
enum ul_rest {
	UL_REST_NONE,  /* it has work */
	UL_REST_NAP,   /* it awaits something that no descriptor announces */
	UL_REST_SLEEP, /* until a watched descriptor, a call or a timer */
};

struct ul_sleep {
	int epoll_fd; /* the executor's eventfd, timer_fd, and what the pollers have added */
	int timer_fd;
	uint64_t timer_at; /* when timer_fd fires, or UINT64_MAX */
	atomic_bool woken; /* by ulnet_core_wake(), and the application has yet to be told */
};

#define UL_SLEEP_INIT ((struct ul_sleep){.epoll_fd = -1, .timer_fd = -1, .timer_at = UINT64_MAX})

/* After the core's executor. A stepped engine gets no descriptors. Fini needs no init. */
int ul_sleep_init(struct ulnet_core *core);
void ul_sleep_fini(struct ulnet_core *core);

/* Undo ulnet_core_arm(). */
void ul_sleep_disarm(struct ulnet_core *core);

/*
 * Let @fd wake the core whenever it is readable, unless *@watched says that it does. Returns how
 * long the core may rest as far as @fd goes.
 */
enum ul_rest ul_sleep_watch(struct ulnet_core *core, int fd, bool *watched);
void ul_sleep_unwatch(struct ulnet_core *core, int fd, bool *watched);

#endif
