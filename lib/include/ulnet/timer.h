/* SPDX-License-Identifier: BSD-3-Clause */
/* A core's clock, and timers that run from its poll. Thread: the one attached to the core. */
#ifndef ULNET_TIMER_H
#define ULNET_TIMER_H

#include <stdint.h>
#include <ulnet/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ulnet_timer;

typedef void ulnet_timer_fn(void *arg);

/** Read the clock that deadlines use, which is CLOCK_MONOTONIC. Thread: any. */
uint64_t ulnet_time_ns(const struct ulnet_core *core);

/**
 * Allocate a stopped timer. @p fn runs from ulnet_poll() as an operation's callback does, but only
 * while the core is attached. A sleeping core wakes for it.
 */
int ulnet_timer_create(struct ulnet_core *core, ulnet_timer_fn *fn, void *arg,
		       struct ulnet_timer **timer);

/** Stop and free a timer, even from its callback, before the engine is destroyed. NULL is OK. */
void ulnet_timer_destroy(struct ulnet_timer *timer);

/**
 * Start or restart the timer, at the cost of a list operation. It fires once, never early and about
 * 10 ms late at most. With no delay it fires in this poll or the next.
 */
void ulnet_timer_start(struct ulnet_timer *timer, uint32_t delay_ms);

/** Stop the timer. Harmless if it is not running. */
void ulnet_timer_stop(struct ulnet_timer *timer);

#ifdef __cplusplus
}
#endif

#endif
