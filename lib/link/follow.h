/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Following the network devices that have the NIs' addresses. One descriptor for the engine reports
 * which device has changed; the NIs that this may concern are looked up again, and their links are
 * told. Thread: the control thread.
 */
#ifndef UL_LINK_FOLLOW_H
#define UL_LINK_FOLLOW_H

#include "link/ni.h"

/* Thread: any. Look up the device of the NI's address; -ENODEV if there is none. */
int ul_follow_find(const struct ulnet_net *ni, struct ul_netdev *found);

/* An NI holds the descriptor from before it is opened until it is removed. Sets the error text. */
int ul_follow_hold(struct ulnet_net *ni);
void ul_follow_release(struct ulnet_net *ni);

/* Fill ni->netdev for the first time, before the link starts. */
void ul_follow_start(struct ulnet_net *ni);

/* Handle the changes that have been reported. Returns the work done. */
unsigned ul_follow_step(struct ul_links *links);

/* Whether the NI's net has another NI that is up, and can take its traffic. */
bool ul_follow_has_spare(const struct ulnet_net *ni);

#endif
