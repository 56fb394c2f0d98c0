/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A gate admits one thread at a time to state that the cores share, for a few list operations. A
 * core never waits at a gate: if it is shut, the job tries again from a later poll, and the core
 * goes on with its other work. See tg_job_enter().
 */
#ifndef UL_TARGET_GATE_H
#define UL_TARGET_GATE_H

#include <sched.h>

#include "util/base.h"

/* Enough loads to outlast another core's usual stay, which is shorter than a poll. */
#define TG_GATE_TRIES 256

struct tg_gate {
	atomic_bool shut;
};

static inline bool
tg_gate_try(struct tg_gate *gate)
{
	for (unsigned i = 0; i < TG_GATE_TRIES; i++)
		if (!atomic_load_explicit(&gate->shut, memory_order_relaxed) &&
		    !atomic_exchange_explicit(&gate->shut, true, memory_order_acquire))
			return true;
	return false;
}

/* Thread: any but a data core. */
static inline void
tg_gate_wait(struct tg_gate *gate)
{
	while (!tg_gate_try(gate))
		sched_yield();
}

static inline void
tg_gate_leave(struct tg_gate *gate)
{
	atomic_store_explicit(&gate->shut, false, memory_order_release);
}

#endif
