/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue pair's memory windows, which the control thread creates as the core runs out of them. */
#include "mem/map_private.h"

#define FIRST_BATCH 8U
#define MAX_BATCH 64U
#define MAX_WINDOWS 512U /* twice the largest queue depth */
#define RETRY_MS 1000

struct ul_window_batch {
	struct ul_window_batch *next;
	uint32_t size;
	struct ul_window windows[];
};

static size_t
batch_bytes(uint32_t size)
{
	return sizeof(struct ul_window_batch) + size * sizeof(struct ul_window);
}

void
ul_window_put(struct ul_mapper *mapper, struct ul_window *window)
{
	struct ul_map *map = UL_LIST_FIRST(&mapper->waiters, struct ul_map, waiter.link);
	const struct ul_domain_core *local = mapper->local;

	if (map == NULL) {
		window->next = mapper->free;
		mapper->free = window;
		return;
	}
	map->window = window;
	ul_count(&local->counters->keys_in_use, 1);
	ul_count(&local->counters->window_wait_ns,
		 (int64_t)(local->core->exec.now - map->waiter.since));
	ul_map_wake(map);
}

/* Runs on the data core when the control thread has served the request. */
static void
on_answer(struct ul_call *call)
{
	struct ul_mapper *mapper = UL_CONTAINER(call, struct ul_mapper, call);

	mapper->request_pending = false;
	if (mapper->stopped)
		return;
	for (uint32_t i = 0; i < mapper->made; i++)
		ul_window_put(mapper, &mapper->batches->windows[i]);
	if (mapper->made == 0)
		ul_timer_start(&mapper->local->core->exec.timers, &mapper->retry, RETRY_MS);
	else
		ul_windows_request(mapper);
}

/* Create a batch of windows. Returns 0, or the error that cut the batch short. */
static int
make_windows(struct ul_mapper *mapper)
{
	const struct ulnet_core *core = mapper->local->core;
	uint32_t doubled = UL_MIN(UL_MAX(mapper->count, FIRST_BATCH), MAX_BATCH);
	uint32_t size = UL_MIN(doubled, MAX_WINDOWS - mapper->count);
	struct ul_window_batch *batch = ul_alloc(core->runtime, batch_bytes(size), core->node);
	int rc = batch != NULL ? 0 : -ENOMEM;

	mapper->made = 0;
	while (rc == 0 && mapper->made < size) {
		rc = mapper->qp->ops->window_create(mapper->qp, &batch->windows[mapper->made].key);
		mapper->made += rc == 0;
	}
	if (mapper->made == 0) {
		ul_free(core->runtime, batch, batch_bytes(size));
		return rc;
	}
	batch->size = size;
	batch->next = mapper->batches;
	mapper->batches = batch;
	return rc;
}

/* Runs on the control thread. */
static void
on_request(struct ul_call *call)
{
	struct ul_mapper *mapper = UL_CONTAINER(call, struct ul_mapper, call);
	struct ul_domain *domain = mapper->local->domain;
	struct ul_exec *control = &domain->mem->runtime.control;
	int rc = make_windows(mapper);

	if (mapper->made == 0 && !mapper->warned)
		ul_log_limited(&control->log_limit, control->now, ULNET_LOG_WARNING,
			       "%s makes no more memory windows (%s), so transfers wait: lower "
			       "peer_credits, or choose another registration",
			       domain->dev->name, strerror(-rc));
	mapper->warned = mapper->made == 0;
	ul_count(&domain->settings.control_counters->windows, mapper->made);
	mapper->count += mapper->made;
	ul_exec_send(control, &mapper->local->core->exec, call, on_answer);
}

int
ul_windows_request(struct ul_mapper *mapper)
{
	struct ulnet_core *core = mapper->local->core;

	if (mapper->free != NULL || mapper->request_pending || mapper->stopped ||
	    mapper->count == MAX_WINDOWS || ul_timer_running(&mapper->retry))
		return 0;
	mapper->request_pending = true;
	ul_exec_send(&core->exec, &core->runtime->control, &mapper->call, on_request);
	return 0;
}

static void
on_retry(struct ul_timer *timer)
{
	ul_windows_request(UL_CONTAINER(timer, struct ul_mapper, retry));
}

int
ul_window_acquire(struct ul_map *map)
{
	struct ul_mapper *mapper = map->mapper;

	if (mapper->free != NULL)
		map->window = ul_window_take(mapper);
	ul_windows_request(mapper);
	if (map->window != NULL)
		return 0;
	map->waiter.since = map->local->core->exec.now;
	ul_list_append(&mapper->waiters, &map->waiter.link);
	ul_count(&map->local->counters->window_waits, 1);
	return -EINPROGRESS;
}

int
ul_mapper_create(struct ul_domain *domain, struct ulnet_core *core, struct ul_qp *qp,
		 struct ul_mapper **created)
{
	struct ul_mapper *mapper = ul_alloc(core->runtime, sizeof(*mapper), core->node);

	if (mapper == NULL)
		return -ENOMEM;
	mapper->local = domain->cores[core->index];
	mapper->local->used = true;
	mapper->qp = qp;
	ul_list_init(&mapper->waiters);
	for (unsigned i = 0; i < 2 * UL_MAP_POOLS; i++)
		ul_list_init(&mapper->shares[i % 2][i / 2].waiters);
	ul_timer_init(&mapper->retry, on_retry);
	*created = mapper;
	return 0;
}

void
ul_mapper_stop(struct ul_mapper *mapper)
{
	assert(ul_list_empty(&mapper->waiters));
	mapper->stopped = true;
	ul_timer_stop(&mapper->retry);
}

void
ul_mapper_destroy(struct ul_mapper *mapper)
{
	const struct ul_domain *domain = mapper->local->domain;

	assert(!mapper->request_pending && !ul_timer_running(&mapper->retry));
	ul_count(&domain->settings.control_counters->windows, -(int64_t)mapper->count);
	while (mapper->batches != NULL) {
		struct ul_window_batch *batch = mapper->batches;

		mapper->batches = batch->next;
		ul_free(&domain->mem->runtime, batch, batch_bytes(batch->size));
	}
	ul_free(&domain->mem->runtime, mapper, sizeof(*mapper));
}
