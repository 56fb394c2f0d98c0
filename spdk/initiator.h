/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The node that dials one target, shared by the bdevs that reach it with the same parameters.
 * Each target gets an engine of its own, as its port and tunables are those of the engine's nets.
 * Thread: the application thread.
 */
#ifndef ULNET_SPDK_INITIATOR_H
#define ULNET_SPDK_INITIATOR_H

#include "node.h"

struct initiator_params {
	char *target, *nid; /* nid may be NULL */
	struct net_params net;
	uint32_t max_threads; /* 0 for the default */
};

struct initiator_user {
	LIST_ENTRY(initiator_user) link;
	struct initiator_params params;
	struct ulnet_nid target;
	struct node *node;
	struct job job;
	void (*ready)(struct initiator_user *user);
};

/* Set @user's node and target, and call @ready. If the node is NULL then, the job says why. */
void initiator_get(struct initiator_user *user, void (*ready)(struct initiator_user *user));

/* @user has no core left. Calls @done, after destroying a node that has no other user. */
void initiator_put(struct initiator_user *user, spdk_msg_fn done, void *arg);

#endif
