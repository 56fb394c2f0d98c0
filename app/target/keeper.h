/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The keeper is a child process that ends the stores' runs, however the target ends. Linux reports
 * a failed write-back only to descriptors that were open before the failure was first reported, so
 * the next target could not tell whether a killed target had lost writes. The keeper has such
 * descriptors, and it holds the stores' locks until it is done.
 */
#ifndef TARGET_KEEPER_H
#define TARGET_KEEPER_H

#include <sys/types.h>

#include "store.h"

struct keeper {
	struct store *stores; /* in shared memory */
	unsigned store_count;
	pid_t pid;
	int pipe; /* the keeper acts when this is closed */
};

/*
 * Call keeper_start() before any thread starts. Both return 0, or the exit status after an error.
 */
int keeper_start(struct keeper *keeper, struct store *stores, unsigned count);
int keeper_finish(struct keeper *keeper);

#endif
