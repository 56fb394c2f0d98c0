/* SPDX-License-Identifier: BSD-3-Clause */
/* The threads of the management core. */
#ifndef UL_ENGINE_MGMT_H
#define UL_ENGINE_MGMT_H

#include "engine/engine.h"

/* Start the control and slow threads, on @lcore or with -1 as EAL control threads. */
int ul_mgmt_start(struct ulnet_engine *engine, int lcore);

/* Make the control thread stop the engine, and wait for both threads to end. */
void ul_mgmt_stop(struct ulnet_engine *engine);

/*
 * -ECHILD, with the error text, in a child of fork(). The child shares the engine's heap with its
 * parent, so an exit handler that tore the engine down there would wipe the parent's buffers.
 */
int ul_mgmt_check_process(const struct ulnet_engine *engine);

#endif
