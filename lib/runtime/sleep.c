/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Putting a data core to sleep. Each source of work is first armed and then checked once more, so
 * new work is either seen by that check or makes the core's epoll set readable.
 */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "runtime/runtime.h"
#include "util/os.h"

#define SPIN_NS (ULNET_SPIN_US * UINT64_C(1000))
#define NAP_NS UL_MS
#define SECOND (1000 * UL_MS)
#define EVENTS 16

static int
add_fd(const struct ulnet_core *core, int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

	return epoll_ctl(core->sleep.epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

int
ul_sleep_init(struct ulnet_core *core)
{
	struct ul_sleep *sleep = &core->sleep;

	if (core->runtime->env.stepped)
		return 0;
	sleep->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (sleep->epoll_fd < 0)
		return ul_os_fail("epoll_create1", errno);
	sleep->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (sleep->timer_fd < 0)
		return ul_os_fail("timerfd_create", errno);
	if (add_fd(core, sleep->timer_fd) != 0 || add_fd(core, core->exec.wake_fd) != 0)
		return ul_os_fail("epoll_ctl", errno);
	return 0;
}

void
ul_sleep_fini(struct ulnet_core *core)
{
	ul_close(&core->sleep.timer_fd);
	ul_close(&core->sleep.epoll_fd);
}

enum ul_rest
ul_sleep_watch(struct ulnet_core *core, int fd, bool *watched)
{
	if (!*watched)
		*watched = add_fd(core, fd) == 0;
	if (*watched)
		return UL_REST_SLEEP;
	ul_log_limited(&core->exec.log_limit, core->exec.now, ULNET_LOG_WARNING,
		       "data core %u cannot watch a net (%s), so it wakes every millisecond: raise "
		       "fs.epoll.max_user_watches",
		       core->index, strerror(errno));
	return UL_REST_NAP;
}

void
ul_sleep_unwatch(struct ulnet_core *core, int fd, bool *watched)
{
	if (*watched)
		epoll_ctl(core->sleep.epoll_fd, EPOLL_CTL_DEL, fd, NULL);
	*watched = false;
}

/* Set timer_fd to fire by @when. An earlier setting is kept: it costs only a spare wake-up. */
static void
set_timer_fd(struct ul_sleep *sleep, uint64_t when, uint64_t now)
{
	struct itimerspec in = {
		.it_value = {(time_t)((when - now) / SECOND), (long)((when - now) % SECOND)},
	};

	if (when >= sleep->timer_at)
		return;
	sleep->timer_at = when;
	timerfd_settime(sleep->timer_fd, 0, &in, NULL);
}

static bool
has_work(const struct ulnet_core *core)
{
	return core->unflushed || ul_exec_has_calls(&core->exec) || core->has_events(core) ||
	       ul_work_was_sent(&core->work);
}

static void
disarm_sources(struct ulnet_core *core)
{
	atomic_store_explicit(&core->exec.asleep, false, memory_order_relaxed);
	for (unsigned i = 0; i < core->polled_count; i++)
		if (core->polled[i]->ops->disarm != NULL)
			core->polled[i]->ops->disarm(core->polled[i]);
	core->activity = UL_CORE_AWAKE;
}

/* Arm every source of work. Returns false, with the core not armed, if there is work. */
static bool
arm(struct ulnet_core *core)
{
	uint64_t next = ul_timers_next(&core->exec.timers), now = ul_now(core->runtime);
	/* No file descriptor signals that a full inbox has room again, so retry every 1 ms. */
	enum ul_rest rest = core->exec.backlog.head != NULL ? UL_REST_NAP : UL_REST_SLEEP;

	core->exec.now_reuses = 0; /* the next poll must see which timers are due */
	if (next <= now || has_work(core))
		return false;
	for (unsigned i = 0; i < core->polled_count; i++) {
		enum ul_rest own = core->polled[i]->ops->arm(core->polled[i]);

		rest = UL_MIN(rest, own);
	}
	ul_exec_prepare_sleep(&core->exec);
	if (rest == UL_REST_NONE || has_work(core)) {
		disarm_sources(core);
		return false;
	}
	set_timer_fd(&core->sleep, rest == UL_REST_NAP ? UL_MIN(next, now + NAP_NS) : next, now);
	core->activity = UL_CORE_ARMED;
	return true;
}

/* Returns 1 if a file descriptor other than the timer was ready, 0 if none was, or -EINTR. */
static int
sleep_and_disarm(struct ulnet_core *core, int timeout_ms)
{
	struct epoll_event events[EVENTS];
	int count = epoll_wait(core->sleep.epoll_fd, events, EVENTS, timeout_ms);
	bool fd_ready = false;
	uint64_t unused;

	for (int i = 0; i < count; i++) {
		int fd = events[i].data.fd;

		if (fd == core->exec.wake_fd)
			eventfd_read(fd, &unused);
		if (fd != core->sleep.timer_fd)
			fd_ready = true;
		else if (read(fd, &unused, sizeof(unused)) > 0)
			core->sleep.timer_at = UINT64_MAX;
	}
	disarm_sources(core);
	/* The pollers need the time, and they run before the executor next reads the clock. */
	core->exec.now = ul_now(core->runtime);
	return count < 0 ? -EINTR : fd_ready;
}

UL_COLD void
ul_sleep_disarm(struct ulnet_core *core)
{
	sleep_and_disarm(core, 0);
}

static bool
consume_wake(struct ulnet_core *core)
{
	return atomic_load(&core->sleep.woken) && atomic_exchange(&core->sleep.woken, false);
}

void
ulnet_core_wake(struct ulnet_core *core)
{
	int saved = errno;

	if (core == NULL)
		return;
	/* An exchange, not a store, so that consume_wake() synchronises with all earlier wakers. */
	atomic_exchange(&core->sleep.woken, true);
	ul_exec_wake(&core->exec);
	errno = saved;
}

int
ulnet_core_fd(const struct ulnet_core *core)
{
	if (core == NULL)
		return -EINVAL;
	return core->sleep.epoll_fd >= 0 ? core->sleep.epoll_fd : -ENOTSUP;
}

static int
check_may_sleep(const struct ulnet_core *core)
{
	int fd = ulnet_core_fd(core);

	if (fd < 0)
		return fd;
	if (core->activity == UL_CORE_ABSENT)
		return -EINVAL;
	return core->activity == UL_CORE_POLLING ? -EDEADLK : 0;
}

int
ulnet_core_arm(struct ulnet_core *core)
{
	int rc = check_may_sleep(core);

	if (rc != 0)
		return rc;
	if (core->activity == UL_CORE_ARMED)
		ul_sleep_disarm(core);
	if (!arm(core))
		return -EAGAIN;
	if (consume_wake(core))
		eventfd_write(core->exec.wake_fd, 1);
	return 0;
}

/*
 * A poll can move bytes and still report no work, so every wake-up restarts the spinning. Wake-ups
 * by the timer do not, since most of them only advance the timer wheel.
 */
int
ulnet_wait(struct ulnet_core *core, int timeout_ms)
{
	int rc = check_may_sleep(core);
	uint64_t now, until, spin_until;

	if (rc == 0)
		rc = ulnet_poll(core);
	if (rc != 0)
		return rc;
	now = ul_now(core->runtime);
	until = timeout_ms >= 0 ? now + (uint64_t)timeout_ms * UL_MS : UINT64_MAX;
	spin_until = now + SPIN_NS;
	while (!consume_wake(core) && now < until) {
		bool restart_spin = now >= spin_until;

		if (restart_spin && arm(core)) {
			int ms = timeout_ms >= 0 ? (int)UL_DIV_UP(until - now, UL_MS) : -1;

			rc = sleep_and_disarm(core, atomic_load(&core->sleep.woken) ? 0 : ms);
			if (rc < 0)
				return 0;
			restart_spin = rc > 0;
		}
		rc = ulnet_poll(core);
		if (rc != 0)
			return rc;
		now = ul_now(core->runtime);
		if (restart_spin)
			spin_until = now + SPIN_NS;
	}
	return 0;
}
