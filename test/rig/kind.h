/* SPDX-License-Identifier: BSD-3-Clause */
/* What differs between a simulated, a stepped and a live rig. Only the rig's files include it. */
#ifndef UL_TEST_RIG_KIND_H
#define UL_TEST_RIG_KIND_H

#include "rig/rig.h"

struct rig_kind {
	bool simulated; /* nothing depends on real time */
	uint64_t (*now)(void);
	/* Step every node once. A simulated clock does not pass @limit. */
	void (*step)(uint64_t limit, bool timed);
	void (*stop_nodes)(void);

	/* The rest may be NULL. */

	/* In place of steps until the time has passed. */
	void (*run_for)(uint64_t ms);
	/* In place of a step, when an operation on @core is refused with -EAGAIN. */
	void (*grow_pools)(struct ulnet_core *core);
	/* Further checks on an event of an operation with a record of its own, once recorded. */
	void (*check_event)(const struct op *op);
};

extern const struct rig_kind *rig_kind;

void rig_begin_kind(const struct rig_kind *kind);

/* The memory of the guarded buffers that are not "unregistered". */
#define ARENA_SIZE ((size_t)64 * MIB)
void *ops_arena(void);

void ops_begin(void);
void ops_end(void);

/* engine_start() in two parts. The rig adds its port to the settings of a tcp net. */
struct ulnet_engine_opts engine_opts(struct node_config config);
int engine_add_net(struct ulnet_engine *engine, struct node_config config, struct ulnet_net **net);

#endif
