/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting or joining DPDK's EAL. It is process-wide and is never shut down before exit. */
#ifndef UL_ENGINE_EAL_H
#define UL_ENGINE_EAL_H

#include <sched.h>
#include <ulnet/engine.h>

#include "util/base.h"

/*
 * Start EAL from opts->eal_args, or join a running EAL; @opts may be NULL. ULNET_ENGINE_TELEMETRY
 * gives EAL a telemetry socket, unless the arguments or the runtime directory rule that out. On
 * failure the error text is set and no file is left behind. EAL cannot be tried again then, and on
 * some wrong arguments it prints its usage or ends the process.
 */
int ul_eal_start(const struct ulnet_engine_opts *opts);

/* -ECHILD, with the error text, in a child of fork(), where @lcore has no thread. */
int ul_eal_check_worker(unsigned lcore);

/* The one CPU that @lcore is pinned to, or -1. */
int ul_eal_lcore_cpu(unsigned lcore);

/*
 * Pin the calling thread, the main lcore's, if ul_eal_start() left it unpinned. Returns true if
 * this call pinned the thread; the caller must then later restore the affinity @before.
 */
bool ul_eal_pin_main(cpu_set_t *before);

#endif
