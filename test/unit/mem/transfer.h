/* SPDX-License-Identifier: BSD-3-Clause */
/* Two real engines side by side, joined by shm and polled by the calling thread. */
#ifndef UL_TEST_UNIT_MEM_TRANSFER_H
#define UL_TEST_UNIT_MEM_TRANSFER_H

#include "rig/rig.h"

/* Bytes always move from the sender to the receiver, by its PUT or by the receiver's GET. */
extern struct node *sender, *receiver;

/* The event that told the receiver of the latest transfer. */
extern struct ulnet_event receiver_event;

/* Begin a live rig. Both nets get these settings, of which either may be NULL. */
void pair_start(const char *first, const char *second);
void pair_start_with(struct node_config config);

/* Returns the initiator's status, once the target's buffer is unlinked too. */
int pair_move(struct ulnet_buf to, struct ulnet_buf from, bool by_get);

/* The same within the sender, by its own NID. receiver_event is then the exposed buffer's. */
int pair_loop(struct ulnet_buf to, struct ulnet_buf from, bool by_get);

/* Fill @from anew, move it both ways, and check what arrives. */
void pair_verify(struct ulnet_buf to, struct ulnet_buf from);

/* Anonymous memory, at @addr unless that is NULL. */
char *map_pages(void *addr, size_t size);

#endif
