/* SPDX-License-Identifier: BSD-3-Clause */
/* Handing work to a data core from any thread. */
#ifndef ULNET_WORK_H
#define ULNET_WORK_H

#include <ulnet/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ulnet_work;

typedef void ulnet_work_fn(struct ulnet_core *core, struct ulnet_work *work);

/** Embed this in the state of the work. */
struct ulnet_work {
	ulnet_work_fn *fn;
	struct ulnet_work *next; /**< ulnet's own */
};

/**
 * Run work->fn once from the core's ulnet_poll(), as a callback, and wake the core if it sleeps.
 * What the caller stored before is visible to the callback. The work of one thread runs in the
 * order sent, and all accepted work runs before the core has detached. @p work belongs to ulnet
 * until the callback begins. This never blocks, locks or allocates.
 *
 * Thread: any, and signal handlers, until the engine is destroyed.
 * @retval -ESHUTDOWN The core is not attached, or is stopping.
 */
int ulnet_core_send(struct ulnet_core *core, struct ulnet_work *work);

#ifdef __cplusplus
}
#endif

#endif
