/* SPDX-License-Identifier: BSD-3-Clause */
/* What the request layer needs of lazy portals beyond the public API. */
#ifndef UL_LNET_PORTAL_H
#define UL_LNET_PORTAL_H

#include <ulnet/engine.h>

#include "util/base.h"

/*
 * A portal is lazy while it has a hold, whatever ulnet_portal_set_lazy() says. The release returns
 * whether it gave up the last hold. Thread: any.
 */
void ul_portal_hold(struct ulnet_engine *engine, unsigned portal);
bool ul_portal_release(struct ulnet_engine *engine, unsigned portal);

/* Whether a PUT looks or waits for a buffer on this lazy portal, on any core. Thread: any. */
bool ul_portal_has_waiting(const struct ulnet_engine *engine, unsigned portal);

/* During a ULNET_EVENT_PUT: how long that PUT waited on a lazy portal, in nanoseconds. */
uint64_t ul_lnet_waited_ns(const struct ulnet_core *core);

/*
 * During a ULNET_EVENT_PUT: false if the link has only just received the whole PUT, and so has read
 * nothing that followed it on its connection.
 */
bool ul_lnet_was_deferred(const struct ulnet_core *core);

#endif
