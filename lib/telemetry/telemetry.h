/* SPDX-License-Identifier: BSD-3-Clause */
/* What the engine asks of DPDK telemetry, through which ulnetctl sees a running process. */
#ifndef UL_TELEMETRY_TELEMETRY_H
#define UL_TELEMETRY_TELEMETRY_H

#include "engine/engine.h"

/*
 * Before EAL starts: make its runtime directory, and clear away the sockets of killed
 * processes beside it. Returns whether a socket can be put there.
 */
bool ul_telemetry_prepare(void);

/* Remove the runtime directory if it is empty: EAL makes it even when it has nothing to put there.
 */
void ul_telemetry_remove_directory(void);

/* Answer requests from @engine. -EBUSY, with the error text, if another engine does. */
int ul_telemetry_attach(struct ulnet_engine *engine);

/* Keep the text of a new net's allow list, if its engine is attached. */
int ul_telemetry_keep_allow(const struct ulnet_net *net, const char *const *allow);

/* Once this returns no request touches @engine, which need not be attached. */
void ul_telemetry_detach(const struct ulnet_engine *engine);

#endif
