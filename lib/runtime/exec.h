/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An executor is the event loop of one thread: a data core, the control thread or the slow thread.
 * Executors share no state; they send each other calls (struct ul_call). A step is one pass of the
 * loop; on a data core that is one poll. A step reads the time from the engine's clock, so a
 * simulator can run any number of executors in one thread.
 */
#ifndef UL_RUNTIME_EXEC_H
#define UL_RUNTIME_EXEC_H

#include "runtime/timer.h"
#include "util/log.h"

struct rte_ring;
struct ul_runtime;
struct ul_call;

typedef void ul_call_fn(struct ul_call *call);

/*
 * A message to an executor. It is embedded in the object that it is about, so sending never
 * allocates or fails. It must not be sent again until it has run.
 */
struct ul_call {
	ul_call_fn *fn;
	struct ul_call *next;
	struct ul_exec *to;
};

struct ul_call_queue {
	struct ul_call *head, **tail;
};

struct ul_exec {
	/* Read by every sender. */
	struct rte_ring *inbox;
	struct ul_runtime *runtime;
	int wake_fd; /* an eventfd, or -1 if the executor never sleeps */
	atomic_bool asleep;

	/* Used only by the executor's own thread. */
	uint64_t now UL_ALIGNED;      /* ns; read in this step or one of the last few */
	uint64_t coarse_now;          /* CLOCK_MONOTONIC_COARSE when now was read */
	uint32_t now_reuses;          /* further steps that may reuse now */
	struct ul_call_queue local;   /* calls from this executor to itself */
	struct ul_call_queue backlog; /* outgoing calls that found the inbox full */
	struct ul_log_limit log_limit;
	struct ul_timers timers;
};

/*
 * For debug builds. UL_RUN_AS() says that this thread works for @exec until the enclosing block
 * ends. UL_ASSERT_OWNER() fails if the thread works for another executor than @exec.
 */
#ifdef NDEBUG
#define UL_RUN_AS(exec) (void)(exec)
#define UL_ASSERT_OWNER(exec) (void)sizeof(exec)
#else
extern _Thread_local const struct ul_exec *ul_current_exec;

static inline void
ul_exec_restore(const struct ul_exec *const *outer)
{
	ul_current_exec = *outer;
}

#define UL_RUN_AS(exec)                                                                            \
	__attribute__((cleanup(ul_exec_restore), unused)) const struct ul_exec *const outer_exec = \
		ul_current_exec;                                                                   \
	ul_current_exec = (exec)
#define UL_ASSERT_OWNER(exec) assert(ul_current_exec == NULL || ul_current_exec == (exec))
#endif

int ul_exec_init(struct ul_exec *exec, struct ul_runtime *runtime, int node, bool sleeps);
void ul_exec_fini(struct ul_exec *exec);

/*
 * Run @fn on @to in a later step, even if @to is @from. Calls from one executor to another run in
 * the order sent. Thread: @from.
 */
void ul_exec_send(struct ul_exec *from, struct ul_exec *to, struct ul_call *call, ul_call_fn *fn);

/*
 * Run @fn on the control or slow thread @exec, wait, and return @fn's result and error text.
 * Thread: any other. Called on the control or slow thread, as from peer_fn or a log handler, this
 * fails with -EDEADLK.
 */
int ul_exec_run(struct ul_exec *exec, int (*fn)(void *arg), void *arg);

/* Mark the calling thread as the control or slow thread, for the check in ul_exec_run(). */
void ul_exec_set_mgmt_thread(bool is_mgmt);

/* Bring exec->now up to date. */
void ul_exec_read_clock(struct ul_exec *exec);

/* Run a bounded number of calls, and of the timers that are due at exec->now; return how many. */
unsigned ul_exec_run_due(struct ul_exec *exec);

static inline unsigned
ul_exec_step(struct ul_exec *exec)
{
	ul_exec_read_clock(exec);
	return ul_exec_run_due(exec);
}

/* Whether a call waits to be run. */
bool ul_exec_has_calls(const struct ul_exec *exec);

/* Whether a call waits to be run, or waits in the backlog to be sent. */
bool ul_exec_busy(const struct ul_exec *exec);

/* Make senders signal wake_fd. The caller must check for work once more before it sleeps. */
void ul_exec_prepare_sleep(struct ul_exec *exec);

/* Make a sleeping @exec look at shared state that the caller has just changed. Thread: any. */
void ul_exec_wake(struct ul_exec *exec);

#endif
