/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's commands on the control socket. doc/control.md has their parameters and results. */
#ifndef UL_ENGINE_COMMANDS_H
#define UL_ENGINE_COMMANDS_H

#include <ulnet/control.h>
#include <ulnet/peer.h>

#include "control/json.h"
#include "engine/engine.h"

/*
 * Make @engine answer commands, from DPDK's telemetry and with @open_socket on the control socket.
 * -EBUSY, with the error text, if another engine does.
 */
int ul_commands_attach(struct ulnet_engine *engine, bool open_socket);

/* Stop @engine answering, and wait for the commands that run. Harmless if it is not attached. */
void ul_commands_detach(struct ulnet_engine *engine);

/* The commands, by file. Their argument is the engine. */
ulnet_command_fn ul_command_nid_list, ul_command_net_get, ul_command_stats_get,
	ul_command_stats_reset, ul_command_latency_get;
ulnet_command_fn ul_command_net_add, ul_command_net_remove, ul_command_net_set, ul_command_import,
	ul_command_node_clear;
ulnet_command_fn ul_command_peer_list, ul_command_node_list;
ulnet_command_fn ul_command_peer_add, ul_command_peer_remove, ul_command_peer_set,
	ul_command_discover;
ulnet_command_fn ul_command_udsp_add, ul_command_udsp_remove, ul_command_udsp_list;
ulnet_command_fn ul_command_route_add, ul_command_route_remove, ul_command_route_list,
	ul_command_routing_get;
ulnet_command_fn ul_command_setting_list, ul_command_setting_set;
ulnet_command_fn ul_command_ping;

/* As the command import, of a configuration that is written as @tree. Releases @tree. */
int ul_command_import_tree(struct ulnet_engine *engine, json_t *tree, uint32_t flags,
			   json_t **result);

/* The counts that stats_reset has noted are forgotten. */
void ul_command_forget_reset(void);

#define UL_COMMAND_FULL_HEALTH                                                                     \
	{                                                                                          \
		.value = ULNET_MAX_HEALTH, .priority = ULNET_NO_PRIORITY,                          \
		.net_priority = ULNET_NO_PRIORITY                                                  \
	}

/* Add @health's members to the object *@to, as ul_json_set() does. */
void ul_command_add_health(json_t **to, const struct ulnet_health *health);

/* params.c: reading parameters whose types the table has checked. Failures set the error text. */

#define UL_COMMAND_TIMEOUT_MS 5000 /* for a peer's answer, unless timeout_ms is given */

static inline bool
ul_command_has(const json_t *params, const char *name)
{
	return json_object_get(params, name) != NULL;
}

static inline bool
ul_command_flag(const json_t *params, const char *name)
{
	return json_is_true(json_object_get(params, name));
}

uint32_t ul_command_number(const json_t *params, const char *name, uint32_t otherwise);

/* The wildcard if the parameter was left out. */
struct ulnet_nid ul_command_nid(const json_t *params, const char *name);

/* The parameter "net" as a NID without an address, or the wildcard if it was left out. */
int ul_command_net(const json_t *params, struct ulnet_nid *net);

/* Read an array of NIDs into *@nids, which the caller frees even on failure. Returns their number.
 */
int ul_command_nids(const json_t *params, const char *name, struct ulnet_nid **nids);

json_t *ul_command_nid_text(const struct ulnet_nid *nid);
json_t *ul_command_net_text(const struct ulnet_nid *nid);

#endif
