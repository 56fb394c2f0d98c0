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

#define LAZY_PORTAL 41

static struct ulnet_engine *engine;
static struct ulnet_core *core, *other;

/* Poll and arm @on until its descriptor stays quiet. */
static void
settle(struct ulnet_core *on)
{
	while (ulnet_poll(on) != 0 || ulnet_core_arm(on) != 0 || is_readable(ulnet_core_fd(on), 20))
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

TEST(deadlines_wake_a_sleeper)
{
	struct epoll_event event = {.events = EPOLLIN};
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC), distant, status;

	open_engine();
	MUST(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ulnet_core_fd(core), &event) == 0);
	expose(core, 3000, note_status, &distant);
	for (unsigned by_epoll = 0; by_epoll < 2; by_epoll++) {
		uint64_t began = real_ns();
		unsigned turns = 0;

		expose(core, 100, note_status, &status);
		while (status == PENDING) {
			turns++;
			if (!by_epoll)
				CHECK(ulnet_wait(core, HANG_MS) > 0);
			else if (ulnet_poll(core) == 0 && ulnet_core_arm(core) == 0)
				CHECK_EQ(epoll_wait(epoll_fd, &event, 1, HANG_MS), 1);
		}
		CHECK_EQ(status, -ETIMEDOUT);
		CHECK(real_ns() - began >= 95 * NS_PER_MS);
		CHECK(turns < 50);
	}
	close(epoll_fd);
	close_engine();
}

/* A poll runs the nets before it reads the clock, so a timer that a net starts uses the old time.
 */
TEST(a_sleep_leaves_no_stale_clock)
{
	uint64_t awoke;

	open_engine();
	settle(core);
	awoke = ulnet_time_ns(core);
	ul_sleep_disarm(core);
	CHECK(core->exec.now >= awoke);
	close_engine();
}

TEST(a_buffer_on_another_core_wakes_a_waiting_put)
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
	CHECK_EQ(engine_counter(engine, "parked"), 1);
	expose(other, 0, note_status, &received);
	CHECK(is_readable(ulnet_core_fd(core), 0));
	/* The core is awake now, so nothing wakes it: arming must find the work. */
	CHECK_EQ(ulnet_core_arm(core), -EAGAIN);
	settle(other);
	settle(core);
	CHECK(is_readable(ulnet_core_fd(other), 0));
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

TEST(calls_that_found_a_full_inbox_leave_a_sleeping_core)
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
		CHECK(is_readable(ulnet_core_fd(core), HANG_MS));
		CHECK(ulnet_poll(core) > 0);
	}
	settle(other);
	CHECK_EQ(calls_run, UL_COUNT(calls));
	close_engine();
}

TEST(a_wake_is_kept_until_it_is_noticed)
{
	uint64_t began;

	open_engine();
	settle(core);
	ulnet_core_wake(core);
	CHECK(is_readable(ulnet_core_fd(core), 0));
	settle(core);

	ulnet_poll(core);
	ulnet_core_wake(core);
	ulnet_poll(core);
	CHECK_EQ(ulnet_core_arm(core), 0);
	CHECK(is_readable(ulnet_core_fd(core), 0));
	settle(core);

	ulnet_core_wake(core);
	CHECK_EQ(ulnet_wait(core, -1), 0);
	CHECK_EQ(ulnet_wait(core, 0), 0);
	began = real_ns();
	CHECK_EQ(ulnet_wait(core, 40), 0);
	CHECK(real_ns() - began >= 38 * NS_PER_MS);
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
TEST(a_wake_on_the_way_to_sleep_is_not_lost)
{
	static const struct ul_poller_ops ops = {
		.poll = poll_nothing,
		.flush = poll_nothing,
		.arm = wake_while_arming,
	};
	static struct ul_poller poller = {.ops = &ops};
	uint64_t began = real_ns();

	open_engine();
	core->polled[core->polled_count++] = &poller;
	CHECK_EQ(ulnet_wait(core, HANG_MS), 0);
	CHECK(real_ns() - began < HANG_MS * NS_PER_MS / 2);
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
		uint64_t until = real_ns() + ULNET_SPIN_US * 900 +
				 test_random(&random) % (ULNET_SPIN_US * 200);
		uint64_t given_up = until + HANG_MS * NS_PER_MS;

		while (real_ns() < until)
			;
		asked = round;
		ulnet_core_wake(core);
		while (answered != round) {
			MUST(real_ns() < given_up);
			sched_yield();
		}
	}
	return NULL;
}

TEST(no_wake_from_another_thread_is_lost)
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

TEST(a_signal_ends_the_wait)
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

TEST(wrong_calls_are_refused)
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

/* Each try may open one more descriptor, so a failure that leaked one would never get further. */
TEST(a_lack_of_descriptors_is_named)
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
