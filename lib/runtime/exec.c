/* SPDX-License-Identifier: BSD-3-Clause */
/* Executors, and the rings between them. */
#include "runtime/exec.h"

#include <rte_ring.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "runtime/runtime.h"
#include "util/os.h"

/* The fences here only order sleep against wake-up. Data moves in the rings, which TSan sees. */
#if defined(__SANITIZE_THREAD__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wtsan"
#endif

#define INBOX_SLOTS 1024
#define STEPS_PER_READING 16
#define CALL_BUDGET 64

#ifndef NDEBUG
_Thread_local const struct ul_exec *ul_current_exec;
#endif

static size_t
inbox_size(void)
{
	return (size_t)rte_ring_get_memsize(INBOX_SLOTS);
}

static void
queue_init(struct ul_call_queue *queue)
{
	queue->head = NULL;
	queue->tail = &queue->head;
}

static void
queue_push(struct ul_call_queue *queue, struct ul_call *call)
{
	call->next = NULL;
	*queue->tail = call;
	queue->tail = &call->next;
}

int
ul_exec_init(struct ul_exec *exec, struct ul_runtime *runtime, int node, bool sleeps)
{
	exec->runtime = runtime;
	exec->wake_fd = -1;
	exec->now = ul_now(runtime);
	queue_init(&exec->local);
	queue_init(&exec->backlog);
	ul_timers_init(&exec->timers, exec->now);
	exec->inbox = ul_alloc(runtime, inbox_size(), node);
	if (exec->inbox == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a core's ring");
	/* Relaxed tail sync: no sender waits for another that was preempted while sending. */
	rte_ring_init(exec->inbox, "ulnet", INBOX_SLOTS, RING_F_MP_RTS_ENQ | RING_F_SC_DEQ);
	exec->inbox->rts_prod.htd_max = INBOX_SLOTS;
	if (sleeps) {
		exec->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
		if (exec->wake_fd < 0)
			return ul_os_fail("eventfd", errno);
	}
	return 0;
}

void
ul_exec_fini(struct ul_exec *exec)
{
	if (exec->runtime == NULL)
		return;
	ul_close(&exec->wake_fd);
	ul_free(exec->runtime, exec->inbox, inbox_size());
}

/*
 * This fence pairs with the fence in ul_exec_wake(): either the sleeper sees the waker's work, or
 * the waker sees exec->asleep.
 */
void
ul_exec_prepare_sleep(struct ul_exec *exec)
{
	atomic_store(&exec->asleep, true);
	atomic_thread_fence(memory_order_seq_cst);
}

/* If @exec is awake this only reads exec->asleep, so the cache line stays shared among senders. */
void
ul_exec_wake(struct ul_exec *exec)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (atomic_load(&exec->asleep) && atomic_exchange(&exec->asleep, false))
		eventfd_write(exec->wake_fd, 1);
}

static bool
post(struct ul_exec *to, struct ul_call *call)
{
	if (rte_ring_mp_rts_enqueue_bulk_elem(to->inbox, &call, sizeof(void *), 1, NULL) == 0)
		return false;
	ul_exec_wake(to);
	return true;
}

void
ul_exec_send(struct ul_exec *from, struct ul_exec *to, struct ul_call *call, ul_call_fn *fn)
{
	call->fn = fn;
	call->to = to;
	if (from == to)
		queue_push(&from->local, call);
	else if (from->backlog.head != NULL || !post(to, call))
		queue_push(&from->backlog, call);
}

static bool
is_listed(struct ul_exec *const *list, unsigned count, const struct ul_exec *exec)
{
	for (unsigned i = 0; i < count; i++)
		if (list[i] == exec)
			return true;
	return false;
}

/* Retry the backlog. Calls to a full inbox are skipped, so that they delay no other receiver. */
static UL_COLD unsigned
send_backlog(struct ul_exec *exec)
{
	struct ul_exec *full[UL_MAX_CORES + 2];
	struct ul_call *call = exec->backlog.head;
	unsigned full_count = 0, sent = 0;

	queue_init(&exec->backlog);
	while (call != NULL) {
		struct ul_call *next = call->next; /* once posted, the receiver owns the call */
		struct ul_exec *to = call->to;

		if (is_listed(full, full_count, to)) {
			queue_push(&exec->backlog, call);
		} else if (post(to, call)) {
			sent++;
		} else {
			full[full_count++] = to;
			queue_push(&exec->backlog, call);
		}
		call = next;
	}
	return sent;
}

/* Load the whole tail word that senders store with release, so that TSan can pair the two. */
static uint32_t
inbox_count(const struct ul_exec *exec)
{
	union __rte_ring_rts_poscnt tail = {
		.raw = __atomic_load_n(&exec->inbox->rts_prod.tail.raw, __ATOMIC_ACQUIRE),
	};

	return tail.val.pos - exec->inbox->cons.tail;
}

static UL_NOINLINE unsigned
run_inbox(struct ul_exec *exec)
{
	struct ul_call *calls[CALL_BUDGET];
	unsigned count = inbox_count(exec);

	count = rte_ring_sc_dequeue_burst(exec->inbox, (void **)calls, UL_MIN(count, CALL_BUDGET),
					  NULL);
	for (unsigned i = 0; i < count; i++)
		calls[i]->fn(calls[i]);
	return count;
}

static UL_NOINLINE unsigned
run_local(struct ul_exec *exec)
{
	unsigned count = 0;

	for (; count < CALL_BUDGET && exec->local.head != NULL; count++) {
		struct ul_call *call = exec->local.head;

		exec->local.head = call->next;
		if (call->next == NULL)
			queue_init(&exec->local);
		call->fn(call);
	}
	return count;
}

/*
 * Whether exec->now can be reused. Reading the clock costs about half of an empty poll, so up
 * to 16 steps share a reading, unless the cheap coarse clock has ticked in between.
 */
static UL_INLINE bool
now_is_recent(struct ul_exec *exec)
{
	struct timespec coarse;
	uint64_t coarse_now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
	coarse_now = (uint64_t)coarse.tv_sec << 32 | (uint64_t)coarse.tv_nsec;
	if (coarse_now == exec->coarse_now && exec->now_reuses-- != 0)
		return true;
	exec->coarse_now = coarse_now;
	exec->now_reuses = STEPS_PER_READING - 1;
	return false;
}

static UL_NOINLINE unsigned
run_due(struct ul_exec *exec)
{
	const struct ul_env *env = &exec->runtime->env;
	unsigned work = 0;

	if (UL_UNLIKELY(inbox_count(exec) != 0)) {
		exec->now = env->now(env->ctx); /* the executor may have slept until this call */
		work += run_inbox(exec);
	}
	if (exec->local.head != NULL)
		work += run_local(exec);
	if (UL_UNLIKELY(exec->backlog.head != NULL))
		work += send_backlog(exec);
	if (UL_UNLIKELY(exec->now >= exec->timers.next_run)) {
		/* The calls may have taken long, and new timers count from this reading. */
		exec->now = env->now(env->ctx);
		work += ul_timers_run(&exec->timers, exec->now);
	}
	return work;
}

void
ul_exec_read_clock(struct ul_exec *exec)
{
	if (!exec->runtime->env.real_time || !now_is_recent(exec))
		exec->now = ul_now(exec->runtime);
}

unsigned
ul_exec_run_due(struct ul_exec *exec)
{
	if (UL_LIKELY((inbox_count(exec) | (uintptr_t)exec->local.head |
		       (uintptr_t)exec->backlog.head) == 0 &&
		      exec->now < exec->timers.next_run))
		return 0;
	return run_due(exec);
}

bool
ul_exec_has_calls(const struct ul_exec *exec)
{
	return exec->local.head != NULL || inbox_count(exec) != 0;
}

bool
ul_exec_busy(const struct ul_exec *exec)
{
	return ul_exec_has_calls(exec) || exec->backlog.head != NULL;
}

static _Thread_local bool on_mgmt_thread;

void
ul_exec_set_mgmt_thread(bool is_mgmt)
{
	on_mgmt_thread = is_mgmt;
}

/* A call whose sender blocks until the call has run. */
struct sync_call {
	struct ul_call call;
	int (*fn)(void *arg);
	void *arg;
	int rc;
	sem_t done;
	char error[UL_ERROR_SIZE];
};

static void
run_sync_call(struct ul_call *call)
{
	struct sync_call *sync_call = UL_CONTAINER(call, struct sync_call, call);

	ul_set_error("%s", sync_call->error);
	sync_call->rc = sync_call->fn(sync_call->arg);
	snprintf(sync_call->error, sizeof(sync_call->error), "%s", ulnet_last_error());
	sem_post(&sync_call->done);
}

int
ul_exec_run(struct ul_exec *exec, int (*fn)(void *arg), void *arg)
{
	struct sync_call sync_call = {
		.call = {.fn = run_sync_call, .to = exec}, .fn = fn, .arg = arg};

	if (!exec->runtime->threaded) {
		UL_RUN_AS(exec);
		return fn(arg);
	}
	if (on_mgmt_thread)
		return UL_FAIL(-EDEADLK, "peer_fn and log handlers cannot call into the engine: "
					 "leave that to another thread");
	snprintf(sync_call.error, sizeof(sync_call.error), "%s", ulnet_last_error());
	sem_init(&sync_call.done, 0, 0);
	while (!post(exec, &sync_call.call))
		sched_yield();
	while (sem_wait(&sync_call.done) != 0)
		;
	sem_destroy(&sync_call.done);
	if (sync_call.rc < 0)
		ul_set_error("%s", sync_call.error);
	return sync_call.rc;
}

void
ul_control_watch(struct ul_runtime *runtime, int fd)
{
	struct epoll_event event = {.events = EPOLLIN};

	if (runtime->threaded &&
	    epoll_ctl(runtime->control_epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0)
		ul_log(ULNET_LOG_ERROR, "cannot watch a device (%s): connecting will be slow",
		       strerror(errno));
}

void
ul_control_unwatch(struct ul_runtime *runtime, int fd)
{
	if (runtime->threaded)
		epoll_ctl(runtime->control_epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}
