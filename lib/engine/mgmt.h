/* SPDX-License-Identifier: BSD-3-Clause */
/* The threads of the management core. */
#ifndef UL_ENGINE_MGMT_H
#define UL_ENGINE_MGMT_H

#include "engine/engine.h"

/* Start both lanes, on @lcore or with -1 as EAL control threads. */
int ul_mgmt_start(struct ulnet_engine *engine, int lcore);

/* Have the control lane stop the engine, and wait for both lanes to end. */
void ul_mgmt_stop(struct ulnet_engine *engine);

/* Control lane: wake it whenever @fd is readable. Neither does anything in a stepped engine. */
void ul_mgmt_watch(struct ulnet_engine *engine, int fd);
void ul_mgmt_unwatch(struct ulnet_engine *engine, int fd);

#endif
