/* SPDX-License-Identifier: BSD-3-Clause */
/* The plugin's one data core, which nbdkit's threads share under a lock and poll themselves. */
#ifndef NBD_SHARED_CORE_H
#define NBD_SHARED_CORE_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "settings.h"

#define STOP_CHECK_MS 1000 /* how often a waiting thread should ask whether to give up */

/* A thread that waits for a callback. Zero it before use. */
struct waiter {
	bool slow; /* the callback is far off: spinning would only take CPU from other threads */
	bool woken;
	pthread_cond_t *asleep_on; /* or NULL */
	TAILQ_ENTRY(waiter) link;
};

/* Start the engine. Returns 0, or -1 after startup_fail(). */
int shared_core_start(const struct settings *settings);

/* No volume may be open. Does nothing unless the start succeeded. */
void shared_core_stop(void);

/* The lock also guards whatever the core's callbacks touch. */
struct ulnet_core *shared_core_lock(void);
void shared_core_unlock(void);

/*
 * Keep the core running until shared_core_wake(@waiter), and return true; or return false after
 * @timeout_ms. The caller holds the lock, which is released meanwhile.
 */
bool shared_core_wait(struct waiter *waiter, unsigned timeout_ms);

/* The caller holds the lock. */
void shared_core_wake(struct waiter *waiter);

/*
 * Whether a thread should stop waiting: nbdkit is stopping, and either the target is down or the
 * wait is not @for_a_change. It is slow, so ask only after a timeout.
 */
bool shared_core_should_give_up(bool for_a_change);

#endif
