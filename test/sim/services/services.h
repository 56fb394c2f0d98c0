/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests and volumes in a random run: what the rest of the run calls. */
#ifndef UL_TEST_SIM_SERVICES_H
#define UL_TEST_SIM_SERVICES_H

#include "sim/random/run.h"

/* Choose the servers and clients of this seed, which may be none. */
void services_plan(struct run *run);

/* Make a random server or client act. */
void services_act(struct run *run);

/* Call it before each step. Returns @limit, or the earlier time at which an app next has work. */
uint64_t services_step(struct run *run, uint64_t limit);

void services_core_stopped(struct host *host, unsigned core);

/* Just before the crash, while the node has its memory. */
void services_crashed(struct host *host, enum sim_crash how);

void services_faults_ended(struct run *run);

/* After all other operations: check that each client is served again, then destroy them all. */
void services_finish(struct run *run);

#endif
