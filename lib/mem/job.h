/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Jobs: registrations and revocations that a data core hands to the control or slow thread. Only
 * one batch of jobs is in flight to each thread; jobs queued meanwhile form the next batch.
 */
#ifndef UL_MEM_JOB_H
#define UL_MEM_JOB_H

#include "mem/pool.h"

/* A job's status: the set of regions or MRs has changed, so map the buffer from the start. */
#define UL_JOB_AGAIN 1

struct ul_job;

struct ul_job_type {
	int (*run)(struct ul_job *job);      /* on the management thread, unless abandoned */
	void (*publish)(struct ul_job *job); /* optional: then on the control thread */
	void (*finish)(struct ul_job *job);  /* last, on the data core */
	bool makes_key; /* run() makes an rkey with which a peer could write to the sink */
};

struct ul_job {
	struct ul_pool_item item;
	struct ul_list link;
	const struct ul_job_type *type;
	struct ul_domain_core *local;
	struct ul_map *map; /* data core only: the map that waits for the job, or NULL */
	uint64_t since;
	int status; /* -ECANCELED if it did not run */
	bool sent;
	/* Set by the management thread to run the job, or by the core to keep it from running. */
	atomic_bool claimed;
	atomic_bool abandoned;
};

struct ul_job_batch {
	struct ul_call call;
	struct ul_domain_core *local;
	struct ul_exec *exec;
	struct ul_list queued, sent;
	unsigned max_jobs;
	bool in_flight;
};

void ul_job_batch_init(struct ul_job_batch *batch, struct ul_domain_core *local,
		       struct ul_exec *exec, unsigned max_jobs);

/* Queue @job until ul_job_batch_dispatch(). @map, which may be NULL, then waits for the job. */
void ul_job_batch_add(struct ul_job_batch *batch, struct ul_job *job,
		      const struct ul_job_type *type, struct ul_map *map);
void ul_job_batch_dispatch(struct ul_job_batch *batch);

/* Queue @job and dispatch the batch. Returns -EINPROGRESS. */
int ul_job_batch_send(struct ul_job_batch *batch, struct ul_job *job,
		      const struct ul_job_type *type, struct ul_map *map);

/* The core and the management thread race to claim a job. If the core wins, the job never runs. */
bool ul_job_claim(struct ul_job *job);

/* Detach @job from its map, which waits no longer. A job not yet dispatched finishes now. */
void ul_job_abandon(struct ul_job *job);

#endif
