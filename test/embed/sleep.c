/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sleeping cores. $SLEEP_ROUNDS lengthens the races, $SLEEP_IDLE_MS the idle spells, and $ULNETD
 * names that program.
 */
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lnet/link.h"
#include "rig.h"
#include "support/cases.h"

#define SERVER_CORES 2
#define LAZY_PORTAL 41
#define IDLE_LIMIT 200 /* hundredths of a percent of a CPU, for one node */

/* Without a sanitizer, two nodes that also send keepalives must keep to the limit for one. */
#ifdef SANITIZED
#define PAIR_IDLE_LIMIT (2 * IDLE_LIMIT)
#else
#define PAIR_IDLE_LIMIT IDLE_LIMIT
#endif

struct pair {
	struct ulnet_engine *client_engine, *server_engine;
	struct rig_client client;
	struct rig_server servers[SERVER_CORES];
	pthread_t threads[SERVER_CORES];
};

static _Atomic uint64_t sleeps;

static unsigned
from_env(const char *name, unsigned otherwise)
{
	const char *text = getenv(name);

	return text != NULL ? (unsigned)strtoul(text, NULL, 10) : otherwise;
}

static bool
is_readable(const struct ulnet_core *core, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = ulnet_core_fd(core), .events = POLLIN}, 1, timeout_ms) >
	       0;
}

/* Leaves the core armed, with nothing to announce. */
static void
settle(struct ulnet_core *core)
{
	while (ulnet_poll(core) != 0 || ulnet_core_arm(core) != 0 || is_readable(core, 20))
		;
}

static void
step_waiting(struct ulnet_core *core)
{
	MUST(ulnet_wait(core, -1) >= 0);
}

/*
 * A core's timer would soon make up for a lost wake-up and hide it. So the core is made to believe
 * that its timer is set, which leaves it unset. It arms without a spin, after a pause that sweeps
 * the moment across the peer's answer.
 */
static void
step_without_timer(struct ulnet_core *core)
{
	static _Thread_local uint64_t random;
	uint64_t until = rig_clock_ns(CLOCK_MONOTONIC) + test_random(&random) % 4000;
	int rc;

	if (ulnet_poll(core) != 0)
		return;
	while (rig_clock_ns(CLOCK_MONOTONIC) < until)
		;
	core->sleep.timer_at = 0;
	rc = ulnet_core_arm(core);
	MUST(rc == 0 || rc == -EAGAIN);
	if (rc == 0) {
		sleeps += !is_readable(core, 0);
		MUST(is_readable(core, RIG_PATIENCE_MS));
	}
}

static void *
serve(void *arg)
{
	rig_server_run(arg);
	return NULL;
}

static void
client_start(struct pair *pair, const struct rig_nids *nids, const char *setting, rig_step_fn *step)
{
	pair->client_engine = rig_engine(&nids->client, 1, setting);
	pair->client = (struct rig_client){
		.server = nids->server,
		.out = calloc(1, RIG_SIZE),
		.in = calloc(1, RIG_SIZE),
		.step = step,
	};
	MUST(pair->client.out != NULL && pair->client.in != NULL);
	MUST(ulnet_core_attach(pair->client_engine, 0, &pair->client.core) == 0);
}

static void
client_stop(struct pair *pair)
{
	MUST(ulnet_core_detach(pair->client.core) == 0);
	MUST(ulnet_engine_destroy(pair->client_engine) == 0);
	free(pair->client.out);
	free(pair->client.in);
}

/* On shm the server's bytes are copied from its heap, and the client's go through the ring. */
static void
pair_start(struct pair *pair, const struct rig_nids *nids, const char *setting, rig_step_fn *step)
{
	pair->server_engine = rig_engine(&nids->server, SERVER_CORES, setting);
	for (uint32_t i = 0; i < SERVER_CORES; i++) {
		struct rig_server *server = &pair->servers[i];

		*server = (struct rig_server){
			.engine = pair->server_engine, .index = i, .step = step};
		MUST(ulnet_mem_alloc(server->engine, RIG_SIZE, ULNET_NODE_ANY, &server->memory) ==
		     0);
		MUST(pthread_create(&pair->threads[i], NULL, serve, server) == 0);
		rig_server_await(server);
	}
	client_start(pair, nids, setting, step);
}

static void
pair_stop(struct pair *pair)
{
	client_stop(pair);
	for (unsigned i = 0; i < SERVER_CORES; i++)
		rig_server_stop(&pair->servers[i]);
	for (unsigned i = 0; i < SERVER_CORES; i++)
		pthread_join(pair->threads[i], NULL);
	MUST(ulnet_engine_destroy(pair->server_engine) == 0);
}

/* Half the requests find their buffer on another core than their connection's. */
static void
race(const struct rig_nids *nids)
{
	static const uint32_t sizes[] = {0, 8, 8, 8, 8, 3976, 3977, 40000};
	unsigned rounds = from_env("SLEEP_ROUNDS", 600);
	struct pair pair;

	sleeps = 0;
	pair_start(&pair, nids, NULL, step_without_timer);
	for (unsigned i = 0; i < rounds; i++) {
		uint64_t dice = test_random(&pair.client.random);

		rig_round_trip(&pair.client, dice & 1, i % 50 ? sizes[dice >> 61] : RIG_SIZE);
	}
	printf("# %u round trips, %" PRIu64 " sleeps\n", rounds, sleeps);
	MUST(rig_counter(pair.server_engine, "forwarded") != 0);
	pair_stop(&pair);
	CHECK(sleeps != 0);
}

static void
s4_no_wake_up_is_lost(void)
{
	rig_for_each_net(race);
}

/* Hundredths of a percent of one CPU that @clock counts while @core waits. */
static uint64_t
idle_load(struct ulnet_core *core, clockid_t clock)
{
	uint64_t spell = from_env("SLEEP_IDLE_MS", 700) * RIG_MS;
	uint64_t began = rig_clock_ns(CLOCK_MONOTONIC), used = rig_clock_ns(clock), took;

	while ((took = rig_clock_ns(CLOCK_MONOTONIC) - began) < spell)
		MUST(ulnet_wait(core, (int)((spell - took) / RIG_MS) + 1) >= 0);
	used = (rig_clock_ns(clock) - used) * 10000 / took;
	printf("# %" PRIu64 ".%02" PRIu64 "%% of a CPU\n", used / 100, used % 100);
	return used;
}

static void
sit_idle(const struct rig_nids *nids)
{
	uint64_t connected, restarted, keepalives;
	struct pair pair;

	pair_start(&pair, nids, "keepalive=0.4", step_waiting);
	for (unsigned i = 0; i < 20; i++)
		rig_round_trip(&pair.client, i % SERVER_CORES, i < 2 ? RIG_SIZE : 8);
	connected = idle_load(pair.client.core, CLOCK_PROCESS_CPUTIME_ID);
	keepalives = rig_counter(pair.server_engine, "keepalives");
	/* The server's queue goes with its last connection, and comes back. */
	client_stop(&pair);
	client_start(&pair, nids, NULL, step_waiting);
	rig_round_trip(&pair.client, 0, 8);
	restarted = idle_load(pair.client.core, CLOCK_PROCESS_CPUTIME_ID);
	rig_round_trip(&pair.client, 1, RIG_SIZE);
	pair_stop(&pair);
	CHECK(connected < PAIR_IDLE_LIMIT);
	CHECK(restarted < PAIR_IDLE_LIMIT);
	CHECK(keepalives != 0 || nids->server.type == ULNET_NET_TCP);
}

static void
s4_idle_peers_use_under_two_percent(void)
{
	rig_for_each_net(sit_idle);
}

static pid_t
start_daemon(const struct ulnet_nid *nid, const char *option)
{
	char text[ULNET_NID_STRLEN], lcores[32], line[256] = "";
	const char *argv[] = {getenv("ULNETD"), lcores,   "--",   "--nid", text,
			      "--port",         RIG_PORT, option, NULL};
	posix_spawn_file_actions_t actions;
	int out[2];
	pid_t pid;

	ulnet_nid_format(nid, text, sizeof(text));
	snprintf(lcores, sizeof(lcores), "--lcores=(0-1)@%d", sched_getcpu());
	MUST(argv[0] != NULL && pipe(out) == 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
	MUST(posix_spawn(&pid, argv[0], &actions, NULL, (char **)argv, environ) == 0);
	posix_spawn_file_actions_destroy(&actions);
	close(out[1]);
	MUST(read(out[0], line, sizeof(line) - 1) > 0 && strstr(line, "ready") != NULL);
	close(out[0]);
	return pid;
}

static int
ping(struct rig_client *client)
{
	int status = RIG_PENDING;
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = client->server,
		.fn = rig_note_status,
		.arg = &status,
		.timeout_ms = RIG_PATIENCE_MS,
	};

	MUST(ulnet_ping(client->core, &op, NULL) == 0);
	while (status == RIG_PENDING)
		step_waiting(client->core);
	return status;
}

static uint64_t
daemon_load(const struct rig_nids *nids, const char *option)
{
	struct pair pair;
	clockid_t clock;
	int first, second, ending;
	uint64_t load;
	pid_t pid;

	client_start(&pair, nids, NULL, step_waiting);
	pid = start_daemon(&nids->server, option);
	first = ping(&pair.client);
	MUST(clock_getcpuclockid(pid, &clock) == 0);
	load = idle_load(pair.client.core, clock);
	second = ping(&pair.client);
	client_stop(&pair);
	kill(pid, SIGTERM);
	CHECK_EQ(waitpid(pid, &ending, 0), pid);
	CHECK(first == 0 && second == 0 && ending == 0);
	return load;
}

static void
compare_daemons(const struct rig_nids *nids)
{
	CHECK(daemon_load(nids, nids->server.type == ULNET_NET_TCP ? "--selftest" : NULL) <
	      IDLE_LIMIT);
	if (nids->server.type == ULNET_NET_SHM)
		CHECK(daemon_load(nids, "--busy-poll") >= IDLE_LIMIT);
}

static void
s4_ulnetd_sleeps_unless_told_to_poll(void)
{
	rig_for_each_net(compare_daemons);
}

/* The rest needs no peer: one thread has both cores of an engine. */
static struct ulnet_engine *engine;
static struct ulnet_core *core, *other;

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

	*status = RIG_PENDING;
	MUST(ulnet_expose(on, &exposure, &handle) == 0);
}

static void
s4_deadlines_wake_a_sleeper(void)
{
	struct epoll_event event = {.events = EPOLLIN};
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC), distant, status;

	open_engine();
	MUST(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ulnet_core_fd(core), &event) == 0);
	expose(core, 3000, rig_note_status, &distant);
	for (unsigned by_epoll = 0; by_epoll < 2; by_epoll++) {
		uint64_t began = rig_clock_ns(CLOCK_MONOTONIC);
		unsigned turns = 0;

		expose(core, 100, rig_note_status, &status);
		while (status == RIG_PENDING) {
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
	int sent = RIG_PENDING, received;
	struct ulnet_op op = {
		.size = sizeof(op),
		.flags = ULNET_PUT_ACK,
		.peer = {.type = ULNET_NET_LO},
		.portal = LAZY_PORTAL,
		.fn = rig_note_status,
		.arg = &sent,
	};

	open_engine();
	CHECK_EQ(ulnet_portal_set_lazy(engine, LAZY_PORTAL, true), 0);
	settle(core);
	CHECK_EQ(ulnet_put(core, &op, NULL), 0);
	CHECK_EQ(ulnet_core_arm(core), -EAGAIN);
	settle(core);
	CHECK_EQ(rig_counter(engine, "parked"), 1);
	expose(other, 0, rig_note_status, &received);
	CHECK(is_readable(core, 0));
	/* Now awake, it is not woken, and has to find that work itself. */
	CHECK_EQ(ulnet_core_arm(core), -EAGAIN);
	settle(other);
	settle(core);
	CHECK(is_readable(other, 0));
	CHECK_EQ(ulnet_core_arm(other), -EAGAIN);
	while (sent == RIG_PENDING || received == RIG_PENDING)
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
		CHECK(is_readable(core, RIG_PATIENCE_MS));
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
	CHECK(is_readable(core, 0));
	settle(core);

	ulnet_poll(core);
	ulnet_core_wake(core);
	ulnet_poll(core);
	CHECK_EQ(ulnet_core_arm(core), 0);
	CHECK(is_readable(core, 0));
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
poll_nothing(struct ul_port *port)
{
	(void)port;
	return 0;
}

static enum ul_rest
wake_while_arming(struct ul_port *port)
{
	ulnet_core_wake(port->core);
	return UL_REST_SLEEP;
}

/* A port stands in for a thread that comes after the spin and before the core counts as asleep. */
static void
a_wake_on_the_way_to_sleep_is_not_lost(void)
{
	static const struct ul_link link = {
		.poll = poll_nothing,
		.flush = poll_nothing,
		.arm = wake_while_arming,
	};
	static struct ul_port port = {.link = &link};
	uint64_t began = rig_clock_ns(CLOCK_MONOTONIC);

	open_engine();
	port.core = core;
	core->polled[core->polled_count++] = &port;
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
s4_no_wake_from_another_thread_is_lost(void)
{
	unsigned rounds = from_env("SLEEP_ROUNDS", 600);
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
	while (status == RIG_PENDING)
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
	TEST_CASE(s4_deadlines_wake_a_sleeper),
	TEST_CASE(s4_no_wake_from_another_thread_is_lost),
	TEST_CASE(s4_no_wake_up_is_lost),
	TEST_CASE(s4_idle_peers_use_under_two_percent),
	TEST_CASE(s4_ulnetd_sleeps_unless_told_to_poll),
};

TEST_MAIN(cases)
