/* SPDX-License-Identifier: BSD-3-Clause */
/* Who may touch a data core, and how it stops. */
#ifndef UL_ENGINE_CORE_H
#define UL_ENGINE_CORE_H

#include "engine/engine.h"

/* Become the one thread that touches an unattached core; -EBUSY if it is attached. */
int ul_core_take(struct ulnet_core *core);
void ul_core_leave(struct ulnet_core *core);

/* Record the calling thread as the one that polls an attached core. */
void ul_core_adopt(struct ulnet_core *core);

/* The first step of ulnet_core_detach(). It may be repeated. */
void ul_core_stop_begin(struct ulnet_core *core);

/* Control lane: poll a core that no application thread does any more. Returns the work done. */
unsigned ul_core_answer_for(struct ulnet_core *core);

#endif
