/* SPDX-License-Identifier: BSD-3-Clause */
/* How a data core is attached, and how it stops. */
#ifndef UL_ENGINE_CORE_H
#define UL_ENGINE_CORE_H

#include "engine/engine.h"

/* Record the calling thread as the one that polls an attached core. */
void ul_core_set_owner(struct ulnet_core *core);

/* The first step of ulnet_core_detach(). It may be repeated. */
void ul_core_stop_begin(struct ulnet_core *core);

/* Control thread: poll @core once if it has been detached. Returns the work done. */
unsigned ul_core_poll_detached(struct ulnet_core *core);

#endif
