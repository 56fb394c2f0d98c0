/* SPDX-License-Identifier: BSD-3-Clause */
/* What a served bdev leaves for the next target: see ulnet_run_begin(). Thread: the worker. */
#ifndef ULNET_SPDK_RUN_H
#define ULNET_SPDK_RUN_H

#include <stdbool.h>
#include <ulnet/target.h>

#include "worker.h"

struct run_memory;

struct run {
	const char *id, *state_dir;
	/* The bdev's completed writes outlast this process, and have just been flushed. */
	bool recoverable;
	struct run_memory *memory; /* NULL unless the run has begun */
	int segment;               /* of System V shared memory, which holds it */
};

/* Begin the run, whose first three fields are set. Returns 0, or fails @job. */
int run_begin(struct job *job, struct run *run, struct ulnet_run **begun);

/*
 * End the run, if it has begun. Unless the bdev is @flushed, the next run takes this one for a
 * crash. Returns 0 or a negative errno.
 */
int run_end(struct run *run, bool flushed);

#endif
