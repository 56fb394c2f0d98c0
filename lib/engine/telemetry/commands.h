/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The telemetry commands. Each runs on a thread of DPDK's, and a negative result is sent as null.
 *
 * DPDK silently drops what exceeds 16 KiB in a reply or 127 bytes in a member, and garbles text
 * that is not ASCII. So replies are small, and long lists come in pages.
 */
#ifndef UL_TELEMETRY_COMMANDS_H
#define UL_TELEMETRY_COMMANDS_H

#include "engine/engine.h"
#include "util/dpdk.h"

struct ul_request {
	bool has_nid, has_number; /* the parameters are [NID[,NUMBER]] */
	uint64_t nid;
	uint32_t number;
	struct rte_tel_data *reply;
};

/* Lock and return the engine that serves telemetry, or NULL. Unlock with ul_telemetry_leave(). */
struct ulnet_engine *ul_telemetry_enter(void);
void ul_telemetry_leave(void);

/* Call these between ul_telemetry_enter() and ul_telemetry_leave(). */
int ul_telemetry_nids(struct ulnet_engine *engine, const struct ul_request *request);
int ul_telemetry_net(struct ulnet_engine *engine, const struct ul_request *request);
int ul_telemetry_allow(struct ulnet_engine *engine, const struct ul_request *request);
int ul_telemetry_peers(struct ulnet_engine *engine, const struct ul_request *request);
int ul_telemetry_stats(struct ulnet_engine *engine, const struct ul_request *request);

/* Call this unlocked: it locks the engine itself, and unlocks it while waiting. */
int ul_telemetry_ping(const struct ul_request *request);

#endif
