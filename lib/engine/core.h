/* SPDX-License-Identifier: BSD-3-Clause */
/* How a data core is attached, and how it stops. */
#ifndef UL_ENGINE_CORE_H
#define UL_ENGINE_CORE_H

#include "engine/engine.h"

/* How long connections get to close in order, when their core stops or their NI is removed. */
#define UL_ORDERLY_NS (1000 * UL_MS)

/* Record the calling thread as the one that polls an attached core. */
void ul_core_set_owner(struct ulnet_core *core);

/* The first step of ulnet_core_detach(). It may be repeated. */
void ul_core_stop_begin(struct ulnet_core *core);

/* Control thread: whether it has to poll @core, as no application thread does. */
bool ul_core_needs_polling(const struct ulnet_core *core);

/* Control thread: poll @core once if that is so. Returns the work done. */
unsigned ul_core_poll_detached(struct ulnet_core *core);

#endif
