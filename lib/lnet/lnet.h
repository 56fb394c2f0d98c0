/* SPDX-License-Identifier: BSD-3-Clause */
/* What the engine needs of LNet. */
#ifndef UL_LNET_LNET_H
#define UL_LNET_LNET_H

#include "link/link.h"

#define UL_MAX_HANDLES (1U << 20) /* of one kind on one core */
#define UL_MAX_PATTERNS 32

/* While no core is polled. Each fini is safe after a failed init, or none. */
int ul_lnet_init(struct ulnet_engine *engine);
void ul_lnet_fini(struct ulnet_engine *engine);
int ul_lnet_port_init(struct ul_port *port);
void ul_lnet_port_fini(struct ul_port *port);

/* Deliver final events, and offer waiting PUTs to new buffers. Returns the work done. */
unsigned ul_lnet_poll(struct ulnet_core *core);

/* Whether that has anything to do. For a core about to sleep. */
bool ul_lnet_has_work(const struct ulnet_core *core);

/*
 * A portal is lazy while it has a hold, whatever ulnet_portal_set_lazy() says. The release returns
 * whether it was the last. Thread: any.
 */
void ul_portal_hold(struct ulnet_engine *engine, unsigned portal);
bool ul_portal_release(struct ulnet_engine *engine, unsigned portal);

/* Whether a PUT looks or waits for a buffer on this lazy portal, on any core. Thread: any. */
bool ul_portal_has_waiting(const struct ulnet_engine *engine, unsigned portal);

/* During a ULNET_EVENT_PUT: how long that PUT waited on a lazy portal, in nanoseconds. */
uint64_t ul_lnet_waited_ns(const struct ulnet_core *core);

/* End every operation and exposed buffer of the core with @status. */
void ul_lnet_cancel_all(struct ulnet_core *core, int status);

/* Whether every one has had its final event. */
bool ul_lnet_is_idle(const struct ulnet_core *core);

#endif
