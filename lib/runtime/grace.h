/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Freeing an object that data cores read without a lock. The control thread first makes the object
 * unreachable. It is freed when every core has since run a call, so no core may keep a pointer to
 * it from one poll to the next.
 */
#ifndef UL_RUNTIME_GRACE_H
#define UL_RUNTIME_GRACE_H

#include "runtime/exec.h"
#include "util/list.h"

struct ul_grace;

typedef void ul_grace_fn(struct ul_runtime *runtime, struct ul_grace *grace);

/* It is embedded in the object. */
struct ul_grace {
	struct ul_list link;
	ul_grace_fn *release;
};

/* The control thread's, but for the call and next_core while that is under way. */
struct ul_graces {
	struct ul_list passing, waiting; /* of struct ul_grace: in this round, and for the next */
	struct ul_call call;
	unsigned next_core;
};

void ul_grace_init(struct ul_runtime *runtime);

/* Control thread. @release runs there later, or in ul_grace_fini(), and must begin no grace. */
void ul_grace_begin(struct ul_runtime *runtime, struct ul_grace *grace, ul_grace_fn *release);

/* Release all objects that still wait. No executor may run again. */
void ul_grace_fini(struct ul_runtime *runtime);

#endif
