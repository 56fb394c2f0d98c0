/* SPDX-License-Identifier: BSD-3-Clause */
/* The nets of an engine. */
#ifndef UL_ENGINE_NET_H
#define UL_ENGINE_NET_H

#include "engine/engine.h"

/* While the engine is being built. */
int ul_net_add_loopback(struct ulnet_engine *engine);

/* Once nothing runs any more. */
void ul_net_free(struct ulnet_net *net);

#endif
