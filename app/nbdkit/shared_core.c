/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * nbdkit gives each request a thread, which must block until the request has ended. Handing the
 * request to an I/O thread and back would cost two wake-ups, so each thread submits its own request
 * and then polls the core itself.
 *
 * A thread that has polled for long enough sleeps. One sleeper, the watcher, sleeps on the core's
 * descriptor; the others sleep until their callback has run or the core needs a new watcher. While
 * there are no requests, a thread of the plugin's own is the watcher.
 */
#include "shared_core.h"

#include <errno.h>
#include <nbdkit-plugin.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "../common/yield.h"
#include "log.h"
#include "startup.h"

#define US UINT64_C(1000)
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define SPIN_NS (500 * US) /* long enough for the client's and the target's turns on this CPU */
#define MAX_BACKOFF 511
#define IDLE_AFTER_US 10000 /* without a request, until the idle thread takes over */
#define IDLE_WAIT_MS 3600000

static struct {
	struct ulnet_engine *engine;
	bool busy_poll;
	atomic_bool target_up, nbdkit_stopping;
	pthread_t idle_thread;
	int watcher_fd; /* an eventfd that wakes the watcher */

	pthread_mutex_t lock; /* of the rest */
	struct ulnet_core *core;
	unsigned spinning;   /* threads */
	uint64_t yield_from; /* see app_yield() */
	unsigned backoff;    /* doubles with each spin in a row that was in vain */
	unsigned skips;      /* spins to leave out before the next try */
	struct waiter *watcher;
	TAILQ_HEAD(, waiter) sleepers;
	struct waiter idle;
	bool used, stopping;
} shared = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.sleepers = TAILQ_HEAD_INITIALIZER(shared.sleepers),
	.idle.slow = true,
};

static uint64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

struct ulnet_core *
shared_core_lock(void)
{
	pthread_mutex_lock(&shared.lock);
	return shared.core;
}

void
shared_core_unlock(void)
{
	pthread_mutex_unlock(&shared.lock);
}

void
shared_core_wake(struct waiter *waiter)
{
	if (waiter->woken)
		return;
	waiter->woken = true;
	if (waiter == shared.watcher)
		eventfd_write(shared.watcher_fd, 1);
	else if (waiter->asleep_on != NULL)
		pthread_cond_signal(waiter->asleep_on);
}

/* Spinning is in vain if the disk is slow, or if a thread that computes shares the CPU. */
static bool
spin_may_pay(const struct waiter *waiter, uint64_t now)
{
	if (waiter->slow || now < shared.yield_from)
		return false;
	if (shared.skips == 0)
		return true;
	shared.skips--;
	return false;
}

/*
 * Poll until @waiter is woken, for at most SPIN_NS; or only once, if more would not pay. Between
 * polls the CPU goes to the other threads, which is cheaper than a sleep and a wake-up. With
 * busy_poll, one thread polls until @deadline.
 */
static void
spin(const struct waiter *waiter, uint64_t deadline)
{
	bool busy = shared.busy_poll && shared.spinning == 0;
	uint64_t now, until;

	ulnet_poll(shared.core);
	now = now_ns();
	if (waiter->woken || !(busy || spin_may_pay(waiter, now)))
		return;
	until = busy ? deadline : now + SPIN_NS;
	shared.spinning++;
	while (!waiter->woken && now < until) {
		struct ulnet_core *core = shared.core;
		uint64_t yield_from;

		shared_core_unlock();
		yield_from = app_yield(core, &now);
		shared_core_lock();
		shared.yield_from = MAX(shared.yield_from, yield_from);
		if (!waiter->woken)
			ulnet_poll(core);
	}
	shared.spinning--;
	shared.backoff = waiter->woken ? 0 : MIN(2 * shared.backoff + 1, MAX_BACKOFF);
	shared.skips = shared.backoff / 32;
}

/* A thread has stopped polling: see that some sleeper notices the core's next work. */
static void
hand_over(void)
{
	if (shared.spinning != 0)
		return;
	if (shared.watcher != NULL) {
		if (ulnet_core_arm(shared.core) != 0)
			eventfd_write(shared.watcher_fd, 1);
	} else if (!TAILQ_EMPTY(&shared.sleepers)) {
		pthread_cond_signal(TAILQ_FIRST(&shared.sleepers)->asleep_on);
	}
}

static void
watch(struct waiter *waiter, uint64_t timeout_ns)
{
	struct pollfd fds[] = {
		{.fd = shared.watcher_fd, .events = POLLIN},
		{.fd = ulnet_core_fd(shared.core), .events = POLLIN},
	};
	eventfd_t unused;

	if (ulnet_core_arm(shared.core) != 0)
		return;
	shared.watcher = waiter;
	shared_core_unlock();
	if (poll(fds, 2, (int)(timeout_ns / MS) + 1) > 0 && fds[0].revents != 0)
		eventfd_read(shared.watcher_fd, &unused);
	shared_core_lock();
	shared.watcher = NULL;
}

static void
sleep_until(struct waiter *waiter, uint64_t deadline)
{
	struct timespec until = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
	pthread_cond_t cond = PTHREAD_COND_INITIALIZER;

	hand_over();
	waiter->asleep_on = &cond;
	TAILQ_INSERT_TAIL(&shared.sleepers, waiter, link);
	pthread_cond_clockwait(&cond, &shared.lock, CLOCK_MONOTONIC, &until);
	TAILQ_REMOVE(&shared.sleepers, waiter, link);
	waiter->asleep_on = NULL;
	pthread_cond_destroy(&cond);
}

static bool
wait_for(struct waiter *waiter, unsigned timeout_ms)
{
	uint64_t deadline = now_ns() + timeout_ms * MS;
	bool woken;

	while (!waiter->woken) {
		uint64_t now;

		spin(waiter, deadline);
		if (waiter->woken || (now = now_ns()) >= deadline)
			break;
		if (shared.spinning == 0 && shared.watcher == NULL)
			watch(waiter, deadline - now);
		else
			sleep_until(waiter, deadline);
	}
	hand_over();
	woken = waiter->woken;
	waiter->woken = false;
	return woken;
}

bool
shared_core_wait(struct waiter *waiter, unsigned timeout_ms)
{
	if (!shared.used) {
		shared.used = true;
		shared_core_wake(&shared.idle);
	}
	return wait_for(waiter, timeout_ms);
}

static void *
run_while_idle(void *arg)
{
	shared_core_lock();
	while (!shared.stopping) {
		if (!shared.used) {
			wait_for(&shared.idle, IDLE_WAIT_MS);
			continue;
		}
		shared.used = false;
		shared_core_unlock();
		usleep(IDLE_AFTER_US);
		shared_core_lock();
	}
	shared_core_unlock();
	return arg;
}

/* Start the thread with all signals blocked, so that they go to nbdkit's threads. */
static int
start_idle_thread(void)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	error = pthread_create(&shared.idle_thread, NULL, run_while_idle, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error != 0)
		return startup_fail("cannot start a thread (%s): raise `ulimit -u` or `ulimit -v`",
				    strerror(error));
	return 0;
}

static void
on_peer(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status, void *arg)
{
	(void)peer;
	(void)status;
	(void)arg;
	shared.target_up = state == ULNET_PEER_UP;
}

static void
release_engine(void)
{
	ulnet_core_detach(shared.core);
	ulnet_engine_destroy(shared.engine);
	close(shared.watcher_fd);
	shared.core = NULL;
}

int
shared_core_start(const struct settings *settings)
{
	shared.busy_poll = settings->busy_poll;
	shared.watcher_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (shared.watcher_fd < 0)
		return startup_fail("cannot make an eventfd (%s): raise ulimit -n",
				    strerror(errno));
	if (settings_start_engine(settings, on_peer, NULL, &shared.engine) != 0) {
		close(shared.watcher_fd);
		return -1;
	}
	log_mark();
	ulnet_core_attach(shared.engine, 0, &shared.core);
	ulnet_core_unbind(shared.core);
	if (start_idle_thread() == 0)
		return 0;
	release_engine();
	return -1;
}

void
shared_core_stop(void)
{
	if (shared.core == NULL)
		return;
	shared_core_lock();
	shared.stopping = true;
	shared_core_wake(&shared.idle);
	shared_core_unlock();
	pthread_join(shared.idle_thread, NULL);
	release_engine();
}

static void *
check_for_stop(void *arg)
{
	if (nbdkit_nanosleep(0, 1) != 0)
		shared.nbdkit_stopping = true;
	return arg;
}

/*
 * The only way to learn that nbdkit is stopping is that nbdkit_nanosleep() fails. On a connection's
 * thread that call also fails after NBD_CMD_DISC, when requests must still be carried out. So make
 * the call on a new thread, which has no connection.
 */
bool
shared_core_should_give_up(bool for_a_change)
{
	pthread_t thread;

	if (for_a_change && shared.target_up)
		return false;
	if (!shared.nbdkit_stopping && pthread_create(&thread, NULL, check_for_stop, NULL) == 0)
		pthread_join(thread, NULL);
	return shared.nbdkit_stopping;
}
