/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's commands on the control socket. doc/control.md has their parameters and results. */
#ifndef UL_ENGINE_COMMANDS_H
#define UL_ENGINE_COMMANDS_H

#include <ulnet/control.h>

#include "control/json.h"
#include "engine/engine.h"

/*
 * Make @engine answer commands, from DPDK's telemetry and with @open_socket on the control socket.
 * -EBUSY, with the error text, if another engine does.
 */
int ul_commands_attach(struct ulnet_engine *engine, bool open_socket);

/* Stop @engine answering, and wait for the commands that run. Harmless if it is not attached. */
void ul_commands_detach(struct ulnet_engine *engine);

/* The commands. Their argument is the engine. */
ulnet_command_fn ul_command_nid_list, ul_command_net_get, ul_command_peer_list,
	ul_command_stats_get, ul_command_latency_get, ul_command_ping;

/* The parameter @name, which is a NID, in 64 bits; or 0 if it was left out. */
uint64_t ul_command_nid(const json_t *params, const char *name);

#endif
