/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Work that a core hands to a management lane for a transfer. A job_batch carries it there and back
 * in batches, one at a time, so whatever is asked for meanwhile shares the next trip.
 */
#ifndef UL_MEM_JOB_H
#define UL_MEM_JOB_H

#include "mem/pool.h"

/* A job's status: what is registered has changed, so look at the buffer again. */
#define UL_JOB_AGAIN 1

struct ul_job;

struct ul_job_type {
	int (*run)(struct ul_job *job);      /* on the lane, unless it was abandoned */
	void (*publish)(struct ul_job *job); /* optional: then on the control lane */
	void (*finish)(struct ul_job *job);  /* then on the core */
	bool makes_key; /* from the run on, a sink can be written by whoever guesses that key */
};

struct ul_job {
	struct ul_pool_item item;
	struct ul_list link;
	const struct ul_job_type *type;
	struct ul_domain_core *local;
	struct ul_map *map; /* the core's: who waits for it, or NULL */
	uint64_t since;
	int status; /* -ECANCELED if it did not run */
	bool carried;
	atomic_bool claimed; /* by its lane, to run it, or by the core, so that it never runs */
	atomic_bool abandoned;
};

struct ul_job_batch {
	struct ul_call call;
	struct ul_domain_core *local;
	struct ul_exec *lane;
	struct ul_list queued, carried;
	unsigned batch;
	bool away;
};

void ul_job_batch_init(struct ul_job_batch *job_batch, struct ul_domain_core *local,
		       struct ul_exec *lane, unsigned batch);

/* Queue @job, which @map (may be NULL) then waits for. It leaves with ul_job_batch_dispatch(). */
void ul_job_batch_add(struct ul_job_batch *job_batch, struct ul_job *job,
		      const struct ul_job_type *type, struct ul_map *map);
void ul_job_batch_dispatch(struct ul_job_batch *job_batch);

/* Both of the above. Returns -EINPROGRESS. */
int ul_job_batch_send(struct ul_job_batch *job_batch, struct ul_job *job,
		      const struct ul_job_type *type, struct ul_map *map);

/* See to it that the job never runs. False if its lane has begun it already. */
bool ul_job_forestall(struct ul_job *job);

/* Its map waits no longer. It finishes now if it has not left yet. */
void ul_job_abandon(struct ul_job *job);

#endif
