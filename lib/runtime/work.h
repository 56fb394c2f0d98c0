/* SPDX-License-Identifier: BSD-3-Clause */
/* The work that the application's threads hand to a data core with ulnet_core_send(). */
#ifndef UL_RUNTIME_WORK_H
#define UL_RUNTIME_WORK_H

#include <ulnet/work.h>

#include "runtime/exec.h"

/* The values of ul_work_queue.sent that are no pointers. */
#define UL_WORK_CLOSED 0
#define UL_WORK_EMPTY 1

struct ul_work_queue {
	_Atomic uintptr_t sent UL_ALIGNED; /* a stack of struct ulnet_work, the newest on top */
	struct ulnet_work *taken;          /* what the core has yet to run, the oldest first */
	struct ul_call run;                /* under way while taken is not NULL */
};

static inline bool
ul_work_was_sent(const struct ul_work_queue *queue)
{
	return atomic_load_explicit(&queue->sent, memory_order_relaxed) > UL_WORK_EMPTY;
}

/* Thread: the core. Schedule the work that was sent, unless earlier work has yet to run. */
void ul_work_take(struct ulnet_core *core);

/* Thread: the core. Refuse further work, and schedule all that was accepted. */
void ul_work_close(struct ulnet_core *core);

#endif
