/* SPDX-License-Identifier: BSD-3-Clause */
/* Verified PUTs and GETs of many sizes from one core, which also serves those of its peer. */
#ifndef UL_TEST_E2E_LOAD_H
#define UL_TEST_E2E_LOAD_H

#include <sys/types.h>

#include "rig/rig.h"

#define LOAD_PUT_PORTAL 40 /* must be lazy */
#define LOAD_SLOTS 8
#define LOAD_SINKS 32
#define LOAD_PATIENCE_NS (HANG_MS * NS_PER_MS)

struct load_opts {
	struct ulnet_nid peer;
	uint32_t timeout_ms;
	bool plain_memory; /* half the buffers lie outside any region */
	bool no_sinks, no_source;
};

struct load_slot {
	struct load *load;
	unsigned char *data;
	bool busy;
	uint32_t length, offset;
	uint64_t began_ns;
};

struct load {
	struct ulnet_engine *engine;
	struct ulnet_core *core;
	struct load_opts opts;
	bool paused; /* it starts nothing, but goes on serving */
	uint64_t random;
	unsigned char *heap, *plain, *source;
	struct load_slot slots[LOAD_SLOTS], sinks[LOAD_SINKS];

	unsigned in_flight;
	uint64_t succeeded, failed, served;
	uint64_t wrong;      /* bytes or lengths, or a second final event */
	uint64_t longest_ns; /* from starting an operation to its final event */
};

/* These three end the process if they fail. */
struct ulnet_engine *load_engine(uint32_t cores, const struct ulnet_nid *nid,
				 struct ulnet_net **net);
void load_start(struct load *load, struct ulnet_engine *engine, uint32_t core,
		const struct load_opts *opts);

/* Start $LOAD_PEER as @nid, loading @target from @cores cores until SIGTERM. */
pid_t load_spawn_peer(const struct ulnet_nid *nid, const struct ulnet_nid *target, unsigned cores);

/* Start an operation in each free slot, and poll once. False if nothing happened. */
bool load_step(struct load *load);

/* Step until @count more operations have succeeded and as many been served. False on a hang. */
bool load_run(struct load *load, uint64_t count);

/* Detach the core. */
void load_stop(struct load *load);

/* A NID on shm that no other process uses. @which is 0 or 1. */
struct ulnet_nid load_nid(unsigned which);

#endif
