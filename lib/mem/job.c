/* SPDX-License-Identifier: BSD-3-Clause */
/* Carrying batches of jobs from a core to a management lane and back. */
#include "mem/job.h"

#include "mem/domain.h"

static void
finish(struct ul_job *job)
{
	const struct ul_domain_core *local = job->local;

	ul_list_remove(&job->link);
	job->carried = false;
	if (job->map != NULL) {
		job->map->job = NULL;
		ul_count(&local->counters->reg_wait_ns,
			 (int64_t)(local->core->exec.now - job->since));
	}
	job->type->finish(job);
}

/* Core. */
static void
on_return(struct ul_call *call)
{
	struct ul_courier *courier = UL_CONTAINER(call, struct ul_courier, call);

	while (!ul_list_empty(&courier->carried))
		finish(UL_CONTAINER(courier->carried.next, struct ul_job, link));
	courier->away = false;
	ul_courier_dispatch(courier);
}

/* Control lane. */
static void
on_publish(struct ul_call *call)
{
	struct ul_courier *courier = UL_CONTAINER(call, struct ul_courier, call);
	struct ulnet_core *core = courier->local->core;

	UL_LIST_FOREACH(node, &courier->carried) {
		struct ul_job *job = UL_CONTAINER(node, struct ul_job, link);

		if (job->type->publish != NULL && job->status == 0)
			job->type->publish(job);
	}
	ul_exec_send(&core->runtime->control, &core->exec, call, on_return);
}

/* The lane and the core race for a waiting job. */
static bool
claim(struct ul_job *job)
{
	return !atomic_exchange(&job->claimed, true);
}

bool
ul_job_forestall(struct ul_job *job)
{
	return claim(job);
}

/* The courier's lane. */
static void
on_arrival(struct ul_call *call)
{
	struct ul_courier *courier = UL_CONTAINER(call, struct ul_courier, call);
	struct ulnet_core *core = courier->local->core;
	bool publish = false;

	UL_LIST_FOREACH(node, &courier->carried) {
		struct ul_job *job = UL_CONTAINER(node, struct ul_job, link);

		if (claim(job) && !atomic_load(&job->abandoned))
			job->status = job->type->run(job);
		publish |= job->type->publish != NULL && job->status == 0;
	}
	if (publish)
		ul_exec_send(courier->lane, &core->runtime->control, call, on_publish);
	else
		ul_exec_send(courier->lane, &core->exec, call, on_return);
}

void
ul_courier_dispatch(struct ul_courier *courier)
{
	if (courier->away || ul_list_empty(&courier->queued))
		return;
	for (unsigned i = 0; i < courier->batch && !ul_list_empty(&courier->queued); i++) {
		struct ul_job *job = UL_CONTAINER(courier->queued.next, struct ul_job, link);

		job->carried = true;
		ul_list_move(&courier->carried, &job->link);
	}
	courier->away = true;
	ul_count(&courier->local->counters->reg_batches, 1);
	ul_exec_send(&courier->local->core->exec, courier->lane, &courier->call, on_arrival);
}

void
ul_courier_add(struct ul_courier *courier, struct ul_job *job, const struct ul_job_type *type,
	       struct ul_map *map)
{
	struct ul_domain_core *local = courier->local;

	job->type = type;
	job->local = local;
	job->map = map;
	job->status = -ECANCELED;
	atomic_store_explicit(&job->claimed, false, memory_order_relaxed);
	atomic_store_explicit(&job->abandoned, false, memory_order_relaxed);
	ul_list_append(&courier->queued, &job->link);
	if (map == NULL)
		return;
	map->job = job;
	job->since = local->core->exec.now;
	ul_count(&local->counters->reg_waits, 1);
}

int
ul_courier_send(struct ul_courier *courier, struct ul_job *job, const struct ul_job_type *type,
		struct ul_map *map)
{
	ul_courier_add(courier, job, type, map);
	ul_courier_dispatch(courier);
	return -EINPROGRESS;
}

void
ul_job_abandon(struct ul_job *job)
{
	job->map->job = NULL;
	job->map = NULL;
	if (job->carried)
		atomic_store(&job->abandoned, true);
	else
		finish(job);
}

void
ul_courier_init(struct ul_courier *courier, struct ul_domain_core *local, struct ul_exec *lane,
		unsigned batch)
{
	courier->local = local;
	courier->lane = lane;
	courier->batch = batch;
	ul_list_init(&courier->queued);
	ul_list_init(&courier->carried);
}
