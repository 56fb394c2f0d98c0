/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls of the test node: create, destroy, attach, poll and detach. */
#include "node.h"

#include <stdlib.h>
#include <time.h>

#define STEPS_PER_POLL 64

static int
read_opts(const struct ulnet_selftest_opts *given, struct ulnet_selftest_opts *opts)
{
	*opts = (struct ulnet_selftest_opts){0};
	if (given != NULL) {
		if (given->size < sizeof(*opts))
			return -EINVAL;
		for (size_t i = sizeof(*opts); i < given->size; i++)
			if (((const char *)given)[i] != 0)
				return -EINVAL;
		*opts = *given;
	}
	if (opts->session_timeout_s == 0)
		opts->session_timeout_s = 100;
	if (opts->rpc_timeout_ms == 0)
		opts->rpc_timeout_ms = 64000;
	if (opts->bulk_limit_mib == 0)
		opts->bulk_limit_mib = 128;
	return 0;
}

/* RPC ids start from the time of day, so that a reply to an earlier process matches nothing. */
static int
add_workers(struct ulnet_selftest *node, uint32_t count)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	node->workers =
		aligned_alloc(_Alignof(struct ulnet_selftest_core), count * sizeof(*node->workers));
	if (node->workers == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++) {
		struct ulnet_selftest_core *worker = &node->workers[node->worker_count++];

		*worker = (struct ulnet_selftest_core){
			.node = node,
			.index = i,
			.next_id = (uint64_t)now.tv_sec * 1000 * UL_MS + (uint64_t)now.tv_nsec + i,
			.calls = calloc(UL_ST_MAX_CALLS, sizeof(*worker->calls)),
		};
		TAILQ_INIT(&worker->tasks);
		TAILQ_INIT(&worker->queue);
		TAILQ_INIT(&worker->free_calls);
		TAILQ_INIT(&worker->inbox);
		if (worker->calls == NULL)
			return -ENOMEM;
	}
	return 0;
}

static void
free_node(struct ulnet_selftest *node)
{
	for (uint32_t i = 0; i < node->worker_count; i++)
		free(node->workers[i].calls);
	free(node->workers);
	pthread_mutex_destroy(&node->lock);
	free(node);
}

int
ulnet_selftest_create(struct ulnet_engine *engine, const struct ulnet_selftest_opts *opts,
		      struct ulnet_selftest **selftest)
{
	struct ulnet_selftest *node;
	int rc;

	if (engine == NULL || selftest == NULL)
		return -EINVAL;
	node = calloc(1, sizeof(*node));
	if (node == NULL)
		return -ENOMEM;
	node->engine = engine;
	node->session_ends = UINT64_MAX;
	pthread_mutex_init(&node->lock, NULL);
	rc = read_opts(opts, &node->opts);
	if (rc == 0)
		rc = add_workers(node, (uint32_t)ulnet_core_count(engine));
	if (rc == 0)
		rc = ulnet_mem_alloc(engine, ULNET_MAX_PAYLOAD, ULNET_NODE_ANY, &node->pattern);
	if (rc != 0) {
		free_node(node);
		return rc;
	}
	ul_st_pattern_fill(node->pattern, ULNET_MAX_PAYLOAD);
	*selftest = node;
	return 0;
}

int
ulnet_selftest_destroy(struct ulnet_selftest *selftest)
{
	if (selftest == NULL)
		return -EINVAL;
	for (uint32_t i = 0; i < selftest->worker_count; i++)
		if (selftest->workers[i].core != NULL)
			return -EBUSY;
	ul_st_session_expire(selftest, UINT64_MAX);
	ulnet_mem_free(selftest->engine, selftest->pattern);
	free_node(selftest);
	return 0;
}

static void
on_listener(const struct ulnet_event *event, void *arg)
{
	struct ulnet_selftest_core *worker = arg;

	if (event->type != ULNET_EVENT_UNLINK)
		ul_st_on_request(event, worker);
	else
		worker->listeners[worker->listeners[1] == event->handle] = 0;
}

/* Expose an entry on each request portal that lacks one. After a failure the next poll retries. */
static void
listen_all(struct ulnet_selftest_core *worker)
{
	struct ulnet_exposure requests = {
		.size = sizeof(requests),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
		.ignore_bits = UINT64_MAX,
		.fn = on_listener,
		.arg = worker,
	};

	for (uint32_t i = 0; i < 2; i++) {
		requests.portal = UL_ST_TEST_PORTAL + i;
		if (worker->listeners[i] == 0)
			ulnet_expose(worker->core, &requests, &worker->listeners[i]);
	}
}

void
ul_st_notify(struct ulnet_selftest_core *worker)
{
	worker->notified = true;
	if (worker->attached)
		ulnet_core_wake(worker->core);
}

static void
set_attached(struct ulnet_selftest_core *worker, bool attached)
{
	pthread_mutex_lock(&worker->node->lock);
	worker->attached = attached;
	worker->notified = true;
	pthread_mutex_unlock(&worker->node->lock);
}

int
ulnet_selftest_attach(struct ulnet_selftest *selftest, struct ulnet_core *core,
		      struct ulnet_selftest_core **attached)
{
	struct ulnet_core_info info = {.size = sizeof(info)};
	struct ulnet_selftest_core *worker;

	if (selftest == NULL || attached == NULL || ulnet_core_get_info(core, &info) != 0 ||
	    info.engine != selftest->engine)
		return -EINVAL;
	worker = &selftest->workers[info.index];
	if (worker->core != NULL)
		return -EBUSY;
	worker->core = core;
	worker->detaching = false;
	listen_all(worker);
	set_attached(worker, true);
	*attached = worker;
	return 0;
}

static void
take_notification(struct ulnet_selftest_core *worker)
{
	struct ul_st_task *task;

	pthread_mutex_lock(&worker->node->lock);
	worker->notified = false;
	while ((task = TAILQ_FIRST(&worker->inbox)) != NULL) {
		TAILQ_REMOVE(&worker->inbox, task, member);
		ul_st_task_begin(worker, task);
	}
	pthread_mutex_unlock(&worker->node->lock);
	for (task = TAILQ_FIRST(&worker->tasks); task != NULL; task = TAILQ_NEXT(task, member))
		ul_st_task_wake(task);
}

static int
run_tasks(struct ulnet_selftest_core *worker)
{
	int work = 0;

	if (atomic_load_explicit(&worker->notified, memory_order_relaxed))
		take_notification(worker);
	for (uint32_t left = UL_MIN(worker->queue_length, STEPS_PER_POLL); left > 0; left--) {
		struct ul_st_task *task = TAILQ_FIRST(&worker->queue);

		TAILQ_REMOVE(&worker->queue, task, queue);
		worker->queue_length--;
		task->queued = false;
		if (worker->detaching)
			ul_st_task_fail(task, -ESHUTDOWN);
		if (task->step(task))
			work++;
		else
			ul_st_task_wake(task);
	}
	/* Tasks that lack a resource get no event and must be polled, so keep the core awake. */
	if (work == 0 && worker->queue_length != 0)
		ulnet_core_wake(worker->core);
	return work;
}

int
ulnet_selftest_poll(struct ulnet_selftest_core *attached, uint64_t now_ns)
{
	if (attached == NULL || attached->core == NULL)
		return -EINVAL;
	attached->now = now_ns;
	if (!attached->detaching && (attached->listeners[0] == 0 || attached->listeners[1] == 0))
		listen_all(attached);
	if (now_ns >= atomic_load_explicit(&attached->node->session_ends, memory_order_relaxed))
		ul_st_session_expire(attached->node, now_ns);
	return run_tasks(attached);
}

int
ulnet_selftest_detach(struct ulnet_selftest_core *attached)
{
	if (attached == NULL || attached->core == NULL)
		return -EINVAL;
	if (!attached->detaching) {
		attached->detaching = true;
		set_attached(attached, false);
		ulnet_cancel(attached->core, attached->listeners[0]);
		ulnet_cancel(attached->core, attached->listeners[1]);
	}
	run_tasks(attached);
	if (!TAILQ_EMPTY(&attached->tasks) || attached->listeners[0] != 0 ||
	    attached->listeners[1] != 0)
		return -EAGAIN;
	attached->core = NULL;
	return 0;
}
