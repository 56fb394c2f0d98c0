/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests and volumes in a random run: what the rest of the run calls. */
#ifndef UL_TEST_SIM_SERVICES_H
#define UL_TEST_SIM_SERVICES_H

#include "sim/random/run.h"

/* Choose the servers and clients of this seed, which may be none. */
void services_plan(struct run *run);

/* One of them does something. */
void services_act(struct run *run);

/* Before each round. Returns @limit, or the earlier time at which they next have work. */
uint64_t services_step(struct run *run, uint64_t limit);

void services_core_stopped(struct host *host, unsigned core);

/* Just before the crash, while the node has its memory. */
void services_crashed(struct host *host, enum sim_crash how);

void services_faults_ended(struct run *run);

/* Once the other operations have ended too: every client must be served again, and then all are
 * destroyed. */
void services_finish(struct run *run);

#endif
