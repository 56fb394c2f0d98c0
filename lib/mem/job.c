/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending batches of jobs from a data core to a management thread and back. */
#include "mem/job.h"

#include "mem/domain.h"

static void
finish(struct ul_job *job)
{
	const struct ul_domain_core *local = job->local;

	ul_list_remove(&job->link);
	job->sent = false;
	if (job->map != NULL) {
		job->map->job = NULL;
		ul_count(&local->counters->reg_wait_ns,
			 (int64_t)(local->core->exec.now - job->since));
	}
	job->type->finish(job);
}

/* Runs on the data core. */
static void
on_return(struct ul_call *call)
{
	struct ul_job_batch *batch = UL_CONTAINER(call, struct ul_job_batch, call);

	while (!ul_list_empty(&batch->sent))
		finish(UL_CONTAINER(batch->sent.next, struct ul_job, link));
	batch->in_flight = false;
	ul_job_batch_dispatch(batch);
}

/* Runs on the control thread. */
static void
on_publish(struct ul_call *call)
{
	struct ul_job_batch *batch = UL_CONTAINER(call, struct ul_job_batch, call);
	struct ulnet_core *core = batch->local->core;

	UL_LIST_FOREACH(node, &batch->sent) {
		struct ul_job *job = UL_CONTAINER(node, struct ul_job, link);

		if (job->type->publish != NULL && job->status == 0)
			job->type->publish(job);
	}
	ul_exec_send(&core->runtime->control, &core->exec, call, on_return);
}

bool
ul_job_claim(struct ul_job *job)
{
	return !atomic_exchange(&job->claimed, true);
}

/* Runs on the batch's management thread. */
static void
on_arrival(struct ul_call *call)
{
	struct ul_job_batch *batch = UL_CONTAINER(call, struct ul_job_batch, call);
	struct ulnet_core *core = batch->local->core;
	bool publish = false;

	UL_LIST_FOREACH(node, &batch->sent) {
		struct ul_job *job = UL_CONTAINER(node, struct ul_job, link);

		if (ul_job_claim(job) && !atomic_load(&job->abandoned))
			job->status = job->type->run(job);
		publish |= job->type->publish != NULL && job->status == 0;
	}
	if (publish)
		ul_exec_send(batch->exec, &core->runtime->control, call, on_publish);
	else
		ul_exec_send(batch->exec, &core->exec, call, on_return);
}

void
ul_job_batch_dispatch(struct ul_job_batch *batch)
{
	if (batch->in_flight || ul_list_empty(&batch->queued))
		return;
	for (unsigned i = 0; i < batch->max_jobs && !ul_list_empty(&batch->queued); i++) {
		struct ul_job *job = UL_CONTAINER(batch->queued.next, struct ul_job, link);

		job->sent = true;
		ul_list_move(&batch->sent, &job->link);
	}
	batch->in_flight = true;
	ul_count(&batch->local->counters->reg_batches, 1);
	ul_exec_send(&batch->local->core->exec, batch->exec, &batch->call, on_arrival);
}

void
ul_job_batch_add(struct ul_job_batch *batch, struct ul_job *job, const struct ul_job_type *type,
		 struct ul_map *map)
{
	struct ul_domain_core *local = batch->local;

	job->type = type;
	job->local = local;
	job->map = map;
	job->status = -ECANCELED;
	atomic_store_explicit(&job->claimed, false, memory_order_relaxed);
	atomic_store_explicit(&job->abandoned, false, memory_order_relaxed);
	ul_list_append(&batch->queued, &job->link);
	if (map == NULL)
		return;
	map->job = job;
	job->since = local->core->exec.now;
	ul_count(&local->counters->reg_waits, 1);
}

int
ul_job_batch_send(struct ul_job_batch *batch, struct ul_job *job, const struct ul_job_type *type,
		  struct ul_map *map)
{
	ul_job_batch_add(batch, job, type, map);
	ul_job_batch_dispatch(batch);
	return -EINPROGRESS;
}

void
ul_job_abandon(struct ul_job *job)
{
	job->map->job = NULL;
	job->map = NULL;
	if (job->sent)
		atomic_store(&job->abandoned, true);
	else
		finish(job);
}

void
ul_job_batch_init(struct ul_job_batch *batch, struct ul_domain_core *local, struct ul_exec *exec,
		  unsigned max_jobs)
{
	batch->local = local;
	batch->exec = exec;
	batch->max_jobs = max_jobs;
	ul_list_init(&batch->queued);
	ul_list_init(&batch->sent);
}
