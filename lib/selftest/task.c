/* SPDX-License-Identifier: BSD-3-Clause */
/* What served requests and client streams have in common. */
#include "node.h"

void
ul_st_task_begin(struct ulnet_selftest_core *worker, struct ul_st_task *task)
{
	task->worker = worker;
	task->status = 0;
	TAILQ_INSERT_TAIL(&worker->tasks, task, member);
	ul_st_task_wake(task);
}

/* Call this only from the task's own step, during which the task is not queued. */
void
ul_st_task_end(struct ul_st_task *task)
{
	ul_st_task_release_sink(task);
	TAILQ_REMOVE(&task->worker->tasks, task, member);
}

void
ul_st_task_wake(struct ul_st_task *task)
{
	if (task->queued)
		return;
	task->queued = true;
	task->worker->queue_length++;
	TAILQ_INSERT_TAIL(&task->worker->queue, task, queue);
}

bool
ul_st_task_is_waiting(const struct ul_st_task *task)
{
	for (unsigned i = 0; i < UL_ST_PARTS; i++)
		if (task->handles[i] != 0)
			return true;
	return false;
}

void
ul_st_task_fail(struct ul_st_task *task, int status)
{
	if (task->status != 0)
		return;
	task->status = status;
	for (unsigned i = 0; i < UL_ST_PARTS; i++)
		if (task->handles[i] != 0)
			ulnet_cancel(task->worker->core, task->handles[i]);
}

void
ul_st_task_event(const struct ulnet_event *event, void *arg)
{
	struct ul_st_task *task = arg;
	bool final = event->type != ULNET_EVENT_PUT && event->type != ULNET_EVENT_GET;

	for (unsigned i = 0; final && i < UL_ST_PARTS; i++)
		if (task->handles[i] == event->handle)
			task->handles[i] = 0;
	if (event->status != 0 && task->status == 0) {
		ul_st_count(task->worker,
			    event->status == -ETIMEDOUT ? UL_ST_EXPIRED : UL_ST_FAILED, 1);
		ul_st_task_fail(task, event->status);
	}
	if (!ul_st_task_is_waiting(task))
		ul_st_task_wake(task);
}

/* The limit is tested before @size is added, so that small transfers cannot starve large ones. */
int
ul_st_task_take_sink(struct ul_st_task *task, uint32_t size)
{
	struct ulnet_selftest_core *worker = task->worker;
	int rc;

	if (worker->sink_bytes >> 20 >= worker->node->opts.bulk_limit_mib)
		return -EAGAIN;
	rc = ulnet_buf_get(worker->core, size, &task->sink);
	if (rc != 0) {
		task->sink = NULL;
		return rc;
	}
	task->sink_size = size;
	worker->sink_bytes += size;
	return 0;
}

void
ul_st_task_release_sink(struct ul_st_task *task)
{
	if (task->sink == NULL)
		return;
	ulnet_buf_put(task->worker->core, task->sink);
	task->worker->sink_bytes -= task->sink_size;
	task->sink = NULL;
}
