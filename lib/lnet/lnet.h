/* SPDX-License-Identifier: BSD-3-Clause */
/* What the engine needs of LNet. */
#ifndef UL_LNET_LNET_H
#define UL_LNET_LNET_H

#include "link/link.h"

#define UL_MAX_HANDLES UL_POOL_MAX_ITEMS /* in one pool of descriptors */
#define UL_MAX_PATTERNS 32

/* Call these while no core is polled. Each fini is safe even if its init failed or never ran. */
int ul_lnet_init(struct ul_runtime *runtime, uint32_t max_exposed);
void ul_lnet_fini(struct ul_runtime *runtime);

/* The same for an interface, while the core does not know it. publish lets operations use it. */
int ul_lnet_ni_core_init(struct ul_ni_core *ni_core);
void ul_lnet_ni_core_publish(struct ul_ni_core *ni_core);
void ul_lnet_ni_core_fini(struct ul_ni_core *ni_core);

/* The link's close_ni_core, and the same for the routed messages that LNet holds. */
bool ul_lnet_ni_core_close(struct ul_ni_core *ni_core, bool force);

/*
 * The steps of a core with a removed interface, in this order: start no operation on it; end its
 * watches; wait until no operation is left on it; and repeat retire until that returns true.
 */
void ul_lnet_ni_core_leave(struct ul_ni_core *ni_core);
void ul_lnet_ni_core_end_watches(struct ul_ni_core *ni_core);
bool ul_lnet_ni_core_is_unused(const struct ul_ni_core *ni_core);
bool ul_lnet_ni_core_retire(struct ul_ni_core *ni_core);

/* The interface that reaches @nid, or NULL. This node's own NIDs are reached through 0@lo. */
struct ulnet_net *ul_ni_toward(const struct ul_links *links, uint64_t nid);

/* End every operation and exposed buffer of the core with @status. */
void ul_lnet_cancel_all(struct ulnet_core *core, int status);

/* Whether every operation and exposed buffer of the core has had its final event. */
bool ul_lnet_is_idle(const struct ulnet_core *core);

#endif
