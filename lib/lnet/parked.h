/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The PUTs that are parked on a core's lazy portals, and the buffers that are offered to them.
 * Thread: the core on which the PUTs arrived, unless noted.
 */
#ifndef UL_LNET_PARKED_H
#define UL_LNET_PARKED_H

#include "lnet/md.h"

/* Call these while the core is not polled. fini is safe even if init failed or never ran. */
int ul_parked_init(struct ulnet_core *core);
void ul_parked_fini(struct ulnet_core *core);

/* Let @rx rest until a new buffer may match it. It keeps its place in the order until removed. */
void ul_parked_add(struct ul_rx *rx);
void ul_parked_remove(struct ul_rx *rx);

/* Put @rx on @list, one of its portal's lists of PUTs that the next polls match. */
void ul_parked_queue(struct ul_rx *rx, struct ul_list *list);

/* Take the next step with the portal's oldest offer. This may add to the portal's retry list. */
void ul_parked_serve_offer(struct ulnet_core *core, unsigned index);

/* Whether the portal's offers and held PUTs must wait, because another core's PUTs go first. */
bool ul_parked_awaits_turn(const struct ulnet_core *core, struct ul_portal *portal);

/* Put every resting PUT of the portal on its retry list. */
void ul_parked_wake_all(struct ulnet_core *core, unsigned index);

/* On every portal, match again the PUTs whose senders @chosen selects, under their present names.
 */
void ul_parked_wake_senders(struct ulnet_core *core,
			    bool (*chosen)(const struct ulnet_core *core, uint64_t sender));

/* Make every core that has PUTs waiting on the portal match them all again. Thread: any. */
void ul_parked_notify_all(struct ul_runtime *runtime, unsigned index);

/* @entry has been exposed: offer it to the parked PUTs of every core. Thread: its core. */
void ul_parked_offer(struct ul_entry *entry);

#endif
