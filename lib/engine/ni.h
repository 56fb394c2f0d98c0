/* SPDX-License-Identifier: BSD-3-Clause */
/* The interfaces of an engine. */
#ifndef UL_ENGINE_NI_H
#define UL_ENGINE_NI_H

#include "engine/engine.h"

/* Add 0@lo, while the engine is being created. */
int ul_ni_add_loopback(struct ulnet_engine *engine);

/* Free an interface that no thread uses any more. */
void ul_ni_free(struct ulnet_net *ni);

#endif
