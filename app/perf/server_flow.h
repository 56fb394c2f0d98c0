/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's end of a flow. Thread: the core on which the flow's request arrived. */
#ifndef PERF_SERVER_FLOW_H
#define PERF_SERVER_FLOW_H

#include <sys/queue.h>

#include "buffers.h"
#include "services.h"

enum server_flow_state {
	FLOW_NEW,     /* awaits server_flow_open() */
	FLOW_OPEN,    /* awaits the client's CTRL_CLOSE, or the loss of the client */
	FLOW_CLOSED,  /* awaits server_flow_maintain(), which cancels its exposed buffers */
	FLOW_LEAVING, /* awaits the final events of its buffers and its PUTs */
};

struct server_flow {
	/* Used for every operation. */
	struct ulnet_core *core;
	uint64_t received;
	uint64_t sync_at; /* the @received that the client waits for, or UINT64_MAX */
	uint32_t wire_size;
	uint32_t pending;       /* final events to come */
	struct ulnet_op own_op; /* the pong, or an operation of the server's stream */
	uint64_t posted, done;  /* operations of that stream */
	bool streaming;
	bool *has_work; /* the core's flag; set when server_flow_maintain() has work */

	enum server_flow_state state;
	struct workload work;
	struct ulnet_nid peer;
	uint64_t id;
	struct services_core *services;
	bool has_volume;
	TAILQ_ENTRY(server_flow) link;
	uint64_t wrong; /* operations with wrong bytes */
	uint64_t pongs_unsent;
	uint64_t ctrl_unsent; /* a control message that got -EAGAIN, or 0 */
	uint64_t charged;     /* bytes counted against MEMORY_LIMIT */
	struct buffers buffers;
	struct server_slot *slots;
	ulnet_handle_t ctrl_entry, watch;
};

/* Allocate and expose the buffers, and answer the client. Polls, so not from a callback. */
void server_flow_open(struct server_flow *flow);

/* Retry sends that got -EAGAIN, and advance a close. True once the flow can be destroyed. */
bool server_flow_maintain(struct server_flow *flow);

void server_flow_destroy(struct server_flow *flow);

#endif
