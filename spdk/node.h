/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A ulnet engine inside SPDK. The worker creates and destroys it. Each SPDK thread that uses it has
 * one data core, which a poller of that thread runs and which moves with the thread.
 */
#ifndef ULNET_SPDK_NODE_H
#define ULNET_SPDK_NODE_H

#include <spdk/thread.h>
#include <stdatomic.h>
#include <ulnet/ulnet.h>

#include "worker.h"

struct node {
	struct ulnet_engine *engine;
	atomic_uint refs; /* the io_device's, and one for each attached core */
	struct job job;
	spdk_msg_fn closed;
	void *closed_arg;
};

struct node_core {
	struct ulnet_core *core;
	/* I/Os under way, kept by the core's users. At 0 the core is polled only now and then. */
	unsigned active;
	struct node *node;
	struct spdk_io_channel *channel;
	struct spdk_poller *poller;
	uint64_t next_poll;
	bool detaching;
};

/* What the methods that add a net take. */
struct net_params {
	uint16_t port; /* 0 for the default */
	char **tunables;
};

/* For a job's run(): create a node without nets, add a net, and undo the first. */
int node_create(struct job *job, uint32_t flags, uint32_t cores, struct node **created);
int node_add_net(struct job *job, struct node *node, struct ulnet_net_opts *net,
		 const struct net_params *params);
void node_discard(struct node *node);

/* Let SPDK's threads use a created node. Thread: the application thread. */
void node_open(struct node *node);

/* Destroy the node once no thread has a core, then call @closed. Thread: as above. */
void node_close(struct node *node, spdk_msg_fn closed, void *arg);

/* The calling SPDK thread's core, or NULL after logging why. Each get needs a put. */
struct node_core *node_get_core(struct node *node);
void node_put_core(struct node_core *core);

#endif
