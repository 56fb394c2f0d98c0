/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A simulated ulnet-target with one volume, driven a core at a time. This header hides the target's
 * own headers, whose names clash with those of the random run.
 */
#ifndef UL_TEST_SIM_SERVICES_PROCESS_H
#define UL_TEST_SIM_SERVICES_PROCESS_H

#include "sim/world.h"

struct process;

/* The seed chooses the block size, protection information, and how the disk ends operations. */
struct process *process_create(struct sim_node *node, const char *name, uint32_t size);
void process_destroy(struct process *process);

/* The volume's own disk: what a read would see, and what a power loss would leave. */
const uint8_t *process_cached(const struct process *process);
const uint8_t *process_durable(const struct process *process);

/* True from process_start() until the process has stopped on every core, or crashes. */
bool process_runs(const struct process *process);
int process_start(struct process *process, bool with_other_disk);

/* The host may also crash while the process does not run. */
void process_crash(struct process *process, enum sim_crash how);

/* As ulnet_target_start() and ulnet_target_stop(). */
int process_add_core(struct process *process, unsigned core);
int process_remove_core(struct process *process, unsigned core);

/* In a stop: do at once what the core would do in its next poll. Returns whether there was any. */
bool process_hurry_core(struct process *process, unsigned core);

bool process_has_disk_work(const struct process *process, unsigned core);

/* Whether any of that work is more than a question about the size. */
bool process_has_io(const struct process *process, unsigned core);

/* Finish some disk operations. Returns whether a sync failed, which may drop cached writes. */
bool process_poll_disk(struct process *process, unsigned core);

/* Have the next operations of one kind fail. */
void process_plan_disk_error(struct process *process);

/* Whether a sync has failed, so that every flush fails until the target restarts. */
bool process_needs_restart(const struct process *process);

/* While the process runs. */
void process_withhold_buffers(struct process *process, uint64_t ns);
void process_grow(struct process *process);
void process_reset_access(struct process *process);
void process_remove_volume(struct process *process);

/* Add a removed volume again, once its back end has closed. Returns whether it is served. */
bool process_restore_volume(struct process *process);

#endif
