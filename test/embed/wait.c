/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Arming, waiting and waking, with no peer: one thread has both cores of an engine. $SLEEP_ROUNDS
 * lengthens the race.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "round_trip.h"
#include "runtime/core.h"
#include "support/cases.h"

#define LAZY_PORTAL 41

static struct ulnet_engine *engine;
static struct ulnet_core *core, *other;

/* Leaves @on armed, with nothing to announce. */
static void
settle(struct ulnet_core *on)
{
	while (ulnet_poll(on) != 0 || ulnet_core_arm(on) != 0 || core_is_readable(on, 20))
		;
}

static void
open_engine(void)
{
	struct ulnet_engine_opts opts = {.size = sizeof(opts), .cores = 2};

	MUST(ulnet_engine_create(&opts, &engine) == 0);
	MUST(ulnet_core_attach(engine, 0, &core) == 0 && ulnet_core_attach(engine, 1, &other) == 0);
}

static void
close_engine(void)
{
	CHECK_EQ(ulnet_core_detach(core), 0);
	CHECK_EQ(ulnet_core_detach(other), 0);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
}

static void
expose(struct ulnet_core *on, uint32_t timeout_ms, ulnet_event_fn *fn, int *status)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
		.portal = LAZY_PORTAL,
		.fn = fn,
		.arg = status,
		.timeout_ms = timeout_ms,
	};
	ulnet_handle_t handle;

	*status = PENDING;
	MUST(ulnet_expose(on, &exposure, &handle) == 0);
}

static void
deadlines_wake_a_sleeper(void)
{
	struct epoll_event event = {.events = EPOLLIN};
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC), distant, status;

	open_engine();
	MUST(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ulnet_core_fd(core), &event) == 0);
	expose(core, 3000, note_status, &distant);
	for (unsigned by_epoll = 0; by_epoll < 2; by_epoll++) {
		uint64_t began = rig_clock_ns(CLOCK_MONOTONIC);
		unsigned turns = 0;

		expose(core, 100, note_status, &status);
		while (status == PENDING) {
			turns++;
			if (!by_epoll)
				CHECK(ulnet_wait(core, RIG_PATIENCE_MS) > 0);
			else if (ulnet_poll(core) == 0 && ulnet_core_arm(core) == 0)
				CHECK_EQ(epoll_wait(epoll_fd, &event, 1, RIG_PATIENCE_MS), 1);
		}
		CHECK_EQ(status, -ETIMEDOUT);
		CHECK(rig_clock_ns(CLOCK_MONOTONIC) - began >= 95 * RIG_MS);
		CHECK(turns < 50);
	}
	close(epoll_fd);
	close_engine();
}

/* A poll asks the nets before it reads the clock, and a wait that begins there is timed from it. */
static void
a_sleep_leaves_no_stale_clock(void)
{
	uint64_t awoke;

	open_engine();
	settle(core);
	awoke = ulnet_time_ns(core);
	ul_sleep_disarm(core);
	CHECK(core->exec.now >= awoke);
	close_engine();
}

static void
a_buffer_on_another_core_wakes_a_waiting_put(void)
{
	int sent = PENDING, received;
	struct ulnet_op op = {
		.size = sizeof(op),
		.flags = ULNET_PUT_ACK,
		.peer = {.type = ULNET_NET_LO},
		.portal = LAZY_PORTAL,
		.fn = note_status,
		.arg = &sent,
	};

	open_engine();
	CHECK_EQ(ulnet_portal_set_lazy(engine, LAZY_PORTAL, true), 0);
	settle(core);
	CHECK_EQ(ulnet_put(core, &op, NULL), 0);
	CHECK_EQ(ulnet_core_arm(core), -EAGAIN);
	settle(core);
	CHECK_EQ(rig_counter(engine, "parked"), 1);
	expose(other, 0, note_status, &received);
	CHECK(core_is_readable(core, 0));
	/* Now awake, it is not woken, and has to find that work itself. */
	CHECK_EQ(ulnet_core_arm(core), -EAGAIN);
	settle(other);
	settle(core);
	CHECK(core_is_readable(other, 0));
	CHECK_EQ(ulnet_core_arm(other), -EAGAIN);
	while (sent == PENDING || received == PENDING)
		CHECK(ulnet_poll(core) + ulnet_poll(other) > 0);
	CHECK(sent == 0 && received == 0);
	close_engine();
}

static unsigned calls_run;

static void
count_call(struct ul_call *call)
{
	(void)call;
	calls_run++;
}

static void
calls_that_found_a_full_inbox_leave_a_sleeping_core(void)
{
	static struct ul_call calls[3000];

	open_engine();
	settle(core);
	ulnet_poll(core);
	for (size_t i = 0; i < UL_COUNT(calls); i++)
		ul_exec_send(&core->exec, &other->exec, &calls[i], count_call);
	CHECK(core->exec.backlog.head != NULL);
	while (core->exec.backlog.head != NULL) {
		CHECK_EQ(ulnet_core_arm(core), 0);
		while (ulnet_poll(other) != 0)
			;
		CHECK(core_is_readable(core, RIG_PATIENCE_MS));
		CHECK(ulnet_poll(core) > 0);
	}
	settle(other);
	CHECK_EQ(calls_run, UL_COUNT(calls));
	close_engine();
}

static void
a_wake_is_kept_until_it_is_noticed(void)
{
	uint64_t began;

	open_engine();
	settle(core);
	ulnet_core_wake(core);
	CHECK(core_is_readable(core, 0));
	settle(core);

	ulnet_poll(core);
	ulnet_core_wake(core);
	ulnet_poll(core);
	CHECK_EQ(ulnet_core_arm(core), 0);
	CHECK(core_is_readable(core, 0));
	settle(core);

	ulnet_core_wake(core);
	CHECK_EQ(ulnet_wait(core, -1), 0);
	CHECK_EQ(ulnet_wait(core, 0), 0);
	began = rig_clock_ns(CLOCK_MONOTONIC);
	CHECK_EQ(ulnet_wait(core, 40), 0);
	CHECK(rig_clock_ns(CLOCK_MONOTONIC) - began >= 38 * RIG_MS);
	settle(core); /* and detach it armed */
	close_engine();
}

static unsigned
poll_nothing(struct ul_poller *poller)
{
	(void)poller;
	return 0;
}

static enum ul_rest
wake_while_arming(struct ul_poller *poller)
{
	(void)poller;
	ulnet_core_wake(core);
	return UL_REST_SLEEP;
}

/* A poller stands in for a thread that comes after the spin and before the core counts as asleep.
 */
static void
a_wake_on_the_way_to_sleep_is_not_lost(void)
{
	static const struct ul_poller_ops ops = {
		.poll = poll_nothing,
		.flush = poll_nothing,
		.arm = wake_while_arming,
	};
	static struct ul_poller poller = {.ops = &ops};
	uint64_t began = rig_clock_ns(CLOCK_MONOTONIC);

	open_engine();
	core->polled[core->polled_count++] = &poller;
	CHECK_EQ(ulnet_wait(core, RIG_PATIENCE_MS), 0);
	CHECK(rig_clock_ns(CLOCK_MONOTONIC) - began < RIG_PATIENCE_MS * RIG_MS / 2);
	core->polled_count--;
	close_engine();
}

static atomic_uint asked, answered;

static void *
keep_asking(void *arg)
{
	uint64_t random = 0;

	for (unsigned round = 1; round <= *(unsigned *)arg; round++) {
		/* Around the end of the spin, where the core is about to sleep. */
		uint64_t until = rig_clock_ns(CLOCK_MONOTONIC) + ULNET_SPIN_US * 900 +
				 test_random(&random) % (ULNET_SPIN_US * 200);
		uint64_t given_up = until + RIG_PATIENCE_MS * RIG_MS;

		while (rig_clock_ns(CLOCK_MONOTONIC) < until)
			;
		asked = round;
		ulnet_core_wake(core);
		while (answered != round) {
			MUST(rig_clock_ns(CLOCK_MONOTONIC) < given_up);
			sched_yield();
		}
	}
	return NULL;
}

static void
no_wake_from_another_thread_is_lost(void)
{
	unsigned rounds = test_from_env("SLEEP_ROUNDS", 600);
	pthread_t thread;

	open_engine();
	MUST(pthread_create(&thread, NULL, keep_asking, &rounds) == 0);
	while (answered != rounds) {
		step_waiting(core);
		answered = asked;
	}
	pthread_join(thread, NULL);
	close_engine();
}

static void
on_alarm(int number)
{
	(void)number;
}

static void
a_signal_ends_the_wait(void)
{
	struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};

	open_engine();
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
	CHECK_EQ(ulnet_wait(core, -1), 0);
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
	close_engine();
}

static void
try_to_sleep(const struct ulnet_event *event, void *arg)
{
	MUST(ulnet_core_arm(event->core) == -EDEADLK);
	*(int *)arg = ulnet_wait(event->core, -1);
}

static void
wrong_calls_are_refused(void)
{
	int status;

	open_engine();
	ulnet_core_wake(NULL);
	CHECK_EQ(ulnet_wait(NULL, 0), -EINVAL);
	CHECK_EQ(ulnet_core_arm(NULL), -EINVAL);
	CHECK_EQ(ulnet_core_fd(NULL), -EINVAL);
	expose(core, 1, try_to_sleep, &status);
	while (status == PENDING)
		step_waiting(core);
	CHECK_EQ(status, -EDEADLK);
	CHECK_EQ(ulnet_core_detach(core), 0);
	CHECK_EQ(ulnet_poll(core), -EINVAL);
	CHECK_EQ(ulnet_wait(core, -1), -EINVAL);
	CHECK_EQ(ulnet_core_arm(core), -EINVAL);
	CHECK_EQ(ulnet_core_attach(engine, 0, &core), 0);
	close_engine();
}

/* Each try is allowed one more, so a failure that leaked one would never get further. */
static void
a_lack_of_descriptors_is_named(void)
{
	struct rlimit before, limit;
	int lowest, rc;

	open_engine();
	close_engine();
	lowest = dup(STDOUT_FILENO);
	close(lowest);
	MUST(getrlimit(RLIMIT_NOFILE, &before) == 0);
	limit = (struct rlimit){(rlim_t)lowest, before.rlim_max};
	do {
		MUST(setrlimit(RLIMIT_NOFILE, &limit) == 0);
		rc = ulnet_engine_create(NULL, &engine);
		MUST(setrlimit(RLIMIT_NOFILE, &before) == 0);
		CHECK(rc == 0 ||
		      (rc == -EMFILE && strstr(ulnet_last_error(), "ulimit -n") != NULL));
		CHECK(++limit.rlim_cur < (rlim_t)lowest + 20);
	} while (rc != 0);
	CHECK(limit.rlim_cur > (rlim_t)lowest + 3);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
}

static const struct test_case cases[] = {
	TEST_CASE(wrong_calls_are_refused),
	TEST_CASE(a_lack_of_descriptors_is_named),
	TEST_CASE(calls_that_found_a_full_inbox_leave_a_sleeping_core),
	TEST_CASE(a_wake_is_kept_until_it_is_noticed),
	TEST_CASE(a_wake_on_the_way_to_sleep_is_not_lost),
	TEST_CASE(a_signal_ends_the_wait),
	TEST_CASE(a_sleep_leaves_no_stale_clock),
	TEST_CASE(a_buffer_on_another_core_wakes_a_waiting_put),
	TEST_CASE(deadlines_wake_a_sleeper),
	TEST_CASE(no_wake_from_another_thread_is_lost),
};

TEST_MAIN(cases)
