/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's end of a lane. Thread: the core on which its request arrived. */
#ifndef PERF_SERVER_LANE_H
#define PERF_SERVER_LANE_H

#include "buffers.h"

enum server_lane_state {
	LANE_NEW,     /* awaits server_lane_open() */
	LANE_OPEN,    /* awaits the client's SIGNAL_CLOSE, or the end of its turn */
	LANE_CLOSED,  /* awaits server_lane_tend(), which cancels its exposed buffers */
	LANE_LEAVING, /* awaits their final events, and those of its PUTs */
};

struct server_lane {
	/* Used for every operation. */
	struct ulnet_core *core;
	uint64_t received;
	uint64_t sync_at; /* the count that the client waits for, or UINT64_MAX */
	uint32_t wire_size;
	uint32_t pending; /* final events to come */
	struct ulnet_op pong;
	bool *attention; /* set when server_lane_tend() has work */

	enum server_lane_state state;
	struct workload work;
	struct ulnet_nid peer;
	uint64_t id, turn, created_ns;
	uint64_t wrong;    /* operations with wrong bytes */
	uint64_t heard_at; /* the count at the last look */
	uint64_t pongs_owed;
	uint64_t signal_owed; /* or 0 */
	uint64_t charged;     /* against the server's memory limit */
	struct buffers buffers;
	struct server_slot *slots;
	ulnet_handle_t signals;
};

/* Make and expose the buffers, and answer the client. It polls, so not from a callback. */
void server_lane_open(struct server_lane *lane);

/* Send what was held up, and take the next step of closing. True once it can be destroyed. */
bool server_lane_tend(struct server_lane *lane);

void server_lane_destroy(struct server_lane *lane);

#endif
