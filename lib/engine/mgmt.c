/* SPDX-License-Identifier: BSD-3-Clause */
/* The management core: its two step functions, and the threads that run them. */
#include <poll.h>
#include <pthread.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/core.h"
#include "engine/eal.h"
#include "link/follow.h"
#include "link/link.h"
#include "util/dpdk.h"
#include "util/log_queue.h"
#include "util/os.h"

/* Sleep limits: while a detached core needs polling, while calls are backlogged, and when idle. */
#define DETACHED_MS 20
#define BUSY_MS 1
#define LONGEST_SLEEP_MS 60000

unsigned
ul_control_step(struct ulnet_engine *engine)
{
	UL_RUN_AS(&engine->runtime.control);
	unsigned work = ul_exec_step(&engine->runtime.control);

	/* Before the links, which begin the dials that the executor has just taken. */
	work += ul_follow_step(&engine->links);
	UL_NI_FOREACH(ni, &engine->links)
		if (ni->link->control != NULL)
			work += ni->link->control(ni);
	UL_LIST_FOREACH(node, &engine->links.leaving) {
		struct ulnet_net *ni = UL_CONTAINER(node, struct ulnet_net, list_link);

		work += ni->link->control(ni);
	}
	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		work += ul_core_poll_detached(engine->runtime.cores[i]);
	return work;
}

unsigned
ul_slow_step(struct ulnet_engine *engine)
{
	UL_RUN_AS(&engine->runtime.slow);
	return ul_exec_step(&engine->runtime.slow);
}

static int
control_sleep_limit(const struct ulnet_engine *engine)
{
	if (engine->runtime.stopping || engine->mgmt.stop_control)
		return BUSY_MS;
	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		if (ul_core_needs_polling(engine->runtime.cores[i]))
			return DETACHED_MS;
	return LONGEST_SLEEP_MS;
}

/* Compute @limit_ms after calling ul_exec_prepare_sleep(), or a wake-up can be missed. */
static void
sleep_until_work(struct ul_exec *exec, int other_fd, int limit_ms)
{
	struct pollfd fds[] = {{exec->wake_fd, POLLIN, 0}, {other_fd, POLLIN, 0}};
	uint64_t next = ul_timers_next(&exec->timers);
	uint64_t ms = next > exec->now ? (next - exec->now) / UL_MS + 1 : 0;
	eventfd_t count;

	if (ul_exec_busy(exec))
		limit_ms = exec->backlog.head != NULL ? BUSY_MS : 0;
	if (poll(fds, UL_COUNT(fds), (int)UL_MIN(ms, (uint64_t)limit_ms)) > 0 &&
	    fds[0].revents != 0)
		eventfd_read(exec->wake_fd, &count);
	exec->asleep = false;
	exec->now_reuses = 0; /* the next step must see which timers are due */
}

static int
run_control(void *arg)
{
	struct ulnet_engine *engine = arg;
	struct ul_mgmt *mgmt = &engine->mgmt;

	(void)atomic_load(&engine->links.ni_end); /* pairs with the addition in start_control() */
	ul_exec_set_mgmt_thread(true);
	while (!mgmt->stop_control || !ul_engine_stop_step(engine)) {
		if (ul_control_step(engine) != 0)
			continue;
		if (mgmt->dedicated) {
			sched_yield(); /* to the slow thread, on the same CPU */
			continue;
		}
		ul_exec_prepare_sleep(&engine->runtime.control);
		sleep_until_work(&engine->runtime.control, engine->runtime.control_epoll_fd,
				 control_sleep_limit(engine));
	}
	ul_exec_set_mgmt_thread(false);
	mgmt->control_ended = true;
	return 0;
}

static ul_thread_result
control_thread(void *arg)
{
	run_control(arg);
	return 0;
}

static ul_thread_result
slow_thread(void *arg)
{
	struct ulnet_engine *engine = arg;

	ul_exec_set_mgmt_thread(true);
	while (!engine->mgmt.stop_slow) {
		if (ul_slow_step(engine) != 0)
			continue;
		ul_exec_prepare_sleep(&engine->runtime.slow);
		sleep_until_work(&engine->runtime.slow, -1,
				 engine->mgmt.stop_slow ? 0 : LONGEST_SLEEP_MS);
	}
	return 0;
}

/* Start a thread that takes no signals, on @lcore's CPUs or, with -1, on EAL's control CPUs. */
static int
start_thread(struct ulnet_engine *engine, pthread_t *thread, const char *name,
	     ul_thread_result (*fn)(void *), int lcore)
{
	sigset_t all, before;
	int rc;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	rc = ul_dpdk_control_thread(thread, name, fn, engine);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (rc != 0)
		return ul_os_fail("pthread_create", abs(rc));
	if (lcore >= 0) {
		rte_cpuset_t cpus = rte_lcore_cpuset((unsigned)lcore);

		pthread_setaffinity_np(*thread, sizeof(cpus), &cpus);
	}
	return 0;
}

static int
start_control(struct ulnet_engine *engine, int lcore)
{
	struct ul_mgmt *mgmt = &engine->mgmt;

	/* The main lcore's thread is the application's, so start a new thread on its CPUs. */
	if (lcore < 0 || (unsigned)lcore == rte_get_main_lcore())
		return start_thread(engine, &mgmt->control, "ulnet-mgmt", control_thread, lcore);
	if (ul_eal_check_worker((unsigned)lcore) != 0)
		return -ECHILD;
	atomic_fetch_add(&engine->links.ni_end, 0); /* publishes the engine to the lcore */
	if (rte_eal_remote_launch(run_control, engine, (unsigned)lcore) != 0)
		return UL_FAIL(-EBUSY, "the management lcore %d is running something else", lcore);
	mgmt->lcore = lcore;
	return 0;
}

/* The log thread runs on the same CPUs as the slow thread. */
static int
hold_log(const struct ul_mgmt *mgmt)
{
	cpu_set_t cpus;
	int rc;

	CPU_ZERO(&cpus);
	pthread_getaffinity_np(mgmt->slow, sizeof(cpus), &cpus);
	rc = ul_log_thread_hold(&cpus);
	return rc != 0 ? ul_os_fail("pthread_create", -rc) : 0;
}

static void
stop_slow(struct ulnet_engine *engine)
{
	engine->mgmt.stop_slow = true;
	ul_exec_wake(&engine->runtime.slow);
	pthread_join(engine->mgmt.slow, NULL);
}

/* Start the slow thread, the log thread and the control thread; on failure, leave none running. */
static int
start_threads(struct ulnet_engine *engine, int lcore)
{
	int rc = start_thread(engine, &engine->mgmt.slow, "ulnet-mem", slow_thread, lcore);

	if (rc != 0)
		return rc;
	rc = hold_log(&engine->mgmt);
	if (rc == 0) {
		rc = start_control(engine, lcore);
		if (rc != 0)
			ul_log_thread_release();
	}
	if (rc != 0)
		stop_slow(engine);
	return rc;
}

int
ul_mgmt_start(struct ulnet_engine *engine, int lcore)
{
	int rc;

	engine->mgmt = (struct ul_mgmt){.process = getpid(), .lcore = -1, .dedicated = lcore >= 0};
	engine->runtime.control_epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (engine->runtime.control_epoll_fd < 0)
		return ul_os_fail("epoll_create1", errno);
	engine->runtime.threaded = true;
	rc = start_threads(engine, lcore);
	if (rc != 0) {
		engine->runtime.threaded = false;
		ul_close(&engine->runtime.control_epoll_fd);
	}
	return rc;
}

void
ul_mgmt_stop(struct ulnet_engine *engine)
{
	struct ul_mgmt *mgmt = &engine->mgmt;

	mgmt->stop_control = true;
	ul_exec_wake(&engine->runtime.control);
	if (mgmt->lcore >= 0) {
		while (!mgmt->control_ended)
			usleep(200);
		rte_eal_wait_lcore((unsigned)mgmt->lcore);
	} else {
		pthread_join(mgmt->control, NULL);
	}
	stop_slow(engine);
	engine->runtime.threaded = false;
	ul_close(&engine->runtime.control_epoll_fd);
	ul_log_thread_release();
}

int
ul_mgmt_check_process(const struct ulnet_engine *engine)
{
	if (!engine->runtime.threaded || engine->mgmt.process == getpid())
		return 0;
	return UL_FAIL(-ECHILD,
		       "the engine belongs to process %d, and a child of fork() cannot use it",
		       engine->mgmt.process);
}
