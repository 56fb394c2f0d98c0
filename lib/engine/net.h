/* SPDX-License-Identifier: BSD-3-Clause */
/* The nets of an engine. */
#ifndef UL_ENGINE_NET_H
#define UL_ENGINE_NET_H

#include "engine/engine.h"

/* While the engine is being built. */
int ul_net_add_loopback(struct ulnet_engine *engine);

/* Once nothing runs any more. */
void ul_net_free(struct ulnet_net *net);

/* The net that reaches @nid, or NULL. The engine's own NIDs are reached through 0@lo. */
struct ulnet_net *ul_net_toward(const struct ulnet_engine *engine, uint64_t nid);

/* Control lane: record whether the net can carry traffic. */
void ul_net_set_up(struct ulnet_net *net, bool up);

#endif
