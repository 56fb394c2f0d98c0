/* SPDX-License-Identifier: BSD-3-Clause */
/* Two engines in one process, one writing to the other and reading back. Public API only. */
#ifndef UL_TEST_EMBED_ROUND_TRIP_H
#define UL_TEST_EMBED_ROUND_TRIP_H

#include <stdatomic.h>

#include "rig/rig.h"

#define TRIP_SIZE 600000U /* more than an shm ring, or a new socket, takes at once */
#define TRIP_PORT "9987"

struct nid_pair {
	struct ulnet_nid client, server;
};

/* Call @fn for shm and for tcp, or only for the two NIDs in $RIG_CLIENT and $RIG_SERVER. */
void for_each_net(void (*fn)(const struct nid_pair *nids));

/* @setting may be NULL. */
struct ulnet_engine *engine_on(const struct ulnet_nid *nid, uint32_t cores, const char *setting);

/* Polls once, or waits for work and polls. */
typedef void step_fn(struct ulnet_core *core);
void step_waiting(struct ulnet_core *core);

/* One core that exposes TRIP_SIZE bytes, with its index as the match bits. */
struct server {
	struct ulnet_engine *engine;
	uint32_t index;
	void *memory;
	step_fn *step;
	_Atomic(struct ulnet_core *) core; /* once it serves */
	atomic_bool stopping;
};

/* Serve on the calling thread until server_stop(). */
void server_run(struct server *server);
void server_await(const struct server *server);
void server_stop(struct server *server);

struct client {
	struct ulnet_core *core;
	struct ulnet_nid server;
	unsigned char *out, *in; /* TRIP_SIZE bytes each */
	step_fn *step;
	uint64_t random;
};

/* PUT fresh bytes to the buffer of the server's core @index, GET them back, and compare. */
void round_trip(struct client *client, uint32_t index, uint32_t length);

/* Stores the status of any event in the int at @arg, which starts as PENDING. */
#define PENDING 1
void note_status(const struct ulnet_event *event, void *arg);

#endif
