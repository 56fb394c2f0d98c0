/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting, joining and reusing EAL. A process has it once, so each case runs in a child. */
#include <errno.h>
#include <libgen.h>
#include <pthread.h>
#include <rte_eal.h>
#include <rte_lcore.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ulnet/ulnet.h>
#include <unistd.h>

#include "support/cases.h"

#define REQUIRE(cond) ((cond) ? (void)0 : give_up(#cond, __LINE__))
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

static _Noreturn void
give_up(const char *what, unsigned line)
{
	printf("# line %u: %s (%s)\n", line, what, ulnet_last_error());
	exit(1);
}

static void
in_child(void (*fn)(void))
{
	char runtime_dir[] = "/tmp/ulnet-eal-XXXXXX", made[64];
	pid_t child;
	int ending;

	CHECK(mkdtemp(runtime_dir) != NULL);
	child = fork();
	if (child == 0) {
		setenv("RUNTIME_DIRECTORY", runtime_dir, 1);
		fn();
		exit(0);
	}
	CHECK_EQ(waitpid(child, &ending, 0), child);
	/* What the host's own EAL leaves is not ulnet's. */
	snprintf(made, sizeof(made), "%s/dpdk/host", runtime_dir);
	if (rmdir(made) == 0)
		rmdir(dirname(made));
	CHECK_EQ(rmdir(runtime_dir), 0);
	CHECK_EQ(ending, 0);
}

/* An engine's whole life. Returns the number of its cores, or the error. */
static int
cycle(const char *const *args)
{
	struct ulnet_engine_opts opts = {.size = sizeof(opts), .eal_args = args};
	struct ulnet_engine *engine;
	int rc = ulnet_engine_create(&opts, &engine);

	if (rc != 0)
		return rc;
	REQUIRE(ulnet_net_add(engine, NULL, NULL) == 0);
	rc = ulnet_core_count(engine);
	REQUIRE(ulnet_engine_destroy(engine) == 0);
	return rc;
}

static const char *
two_lcores(void)
{
	static char map[32];

	snprintf(map, sizeof(map), "--lcores=(0-1)@%d", sched_getcpu());
	return map;
}

static void
start_confined(void)
{
	cpu_set_t allowed, pinned;

	REQUIRE(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	for (unsigned cpu = 0; CPU_COUNT(&allowed) > 1; cpu++)
		CPU_CLR(cpu, &allowed);
	REQUIRE(sched_setaffinity(0, sizeof(allowed), &allowed) == 0);
	REQUIRE(cycle(NULL) == 1);
	pinned = rte_lcore_cpuset(rte_get_main_lcore());
	REQUIRE(CPU_EQUAL(&pinned, &allowed));
}

static int
count_own_cpus(struct ulnet_core *core, void *arg)
{
	cpu_set_t cpus;

	(void)core;
	(void)arg;
	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : -1;
}

/* The signal would end the process if any thread of EAL's or ulnet's took it. */
static void
start_unasked(void)
{
	struct ulnet_engine *engine;
	cpu_set_t before, after;
	sigset_t awaited;

	REQUIRE(sched_getaffinity(0, sizeof(before), &before) == 0);
	REQUIRE(ulnet_engine_create(NULL, &engine) == 0);
	REQUIRE(sched_getaffinity(0, sizeof(after), &after) == 0 && CPU_EQUAL(&before, &after));
	REQUIRE(ulnet_launch(engine, count_own_cpus, NULL) == 1);
	REQUIRE(sched_getaffinity(0, sizeof(after), &after) == 0 && CPU_EQUAL(&before, &after));
	REQUIRE(pthread_sigmask(SIG_BLOCK, NULL, &awaited) == 0 && !sigismember(&awaited, SIGUSR1));
	sigemptyset(&awaited);
	sigaddset(&awaited, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &awaited, NULL);
	kill(getpid(), SIGUSR1);
	REQUIRE(sigwaitinfo(&awaited, NULL) == SIGUSR1);
	REQUIRE(ulnet_engine_destroy(engine) == 0);
}

static void
start_again(void)
{
	const char *map = two_lcores();

	REQUIRE(cycle(ARGS(map, "-m", "16")) == 2);
	REQUIRE(cycle(ARGS(map, "-m", "16")) == 2);
	REQUIRE(cycle(NULL) == 2);
	REQUIRE(cycle(ARGS(map)) == -EINVAL);
	REQUIRE(cycle(ARGS(map, "-m", "17")) == -EINVAL);
	REQUIRE(strstr(ulnet_last_error(), "already runs") != NULL);
}

static void
start_with_too_much_memory(void)
{
	REQUIRE(cycle(ARGS("--no-huge", "-m", "99999999")) == -EINVAL);
	REQUIRE(strstr(ulnet_last_error(), "EAL cannot start") != NULL);
	REQUIRE(strstr(ulnet_last_error(), "memory") != NULL);
	REQUIRE(cycle(NULL) == -EINVAL);
	REQUIRE(strstr(ulnet_last_error(), "restart the process") != NULL);
}

static unsigned forks;

static void
count_fork(void)
{
	forks++;
}

static void
start_repeating_defaults(void)
{
	REQUIRE(pthread_atfork(count_fork, NULL, NULL) == 0);
	REQUIRE(cycle(ARGS(two_lcores(), "--no-pci", "--no-huge", "--no-shconf", "--no-telemetry",
			   "-m", "32", "--no-pci", "--no-telemetry")) == 2);
	REQUIRE(forks == 0);
	REQUIRE(strstr(ulnet_last_error(), "EAL cannot start") == NULL);
}

static void
start_naming_the_main_lcore(void)
{
	REQUIRE(cycle(ARGS("--main-lcore", "5")) == 1);
	REQUIRE(rte_get_main_lcore() == 5);
}

/* The directory has no hugepages, so EAL fails, but not for an option that ulnet added. */
static void
start_with_single_file_segments(void)
{
	REQUIRE(cycle(ARGS("--huge-dir", "/nonexistent", "--single-file-segments")) == -EINVAL);
	REQUIRE(strstr(ulnet_last_error(), "unlink") == NULL);
}

static int
do_nothing(struct ulnet_core *core, void *arg)
{
	(void)core;
	(void)arg;
	return 0;
}

/* The alarm ends a child that waits for an lcore. */
static void
use_lcores_after_fork(void)
{
	struct ulnet_engine_opts managed = {
		.size = sizeof(managed), .flags = ULNET_ENGINE_MGMT_LCORE, .mgmt_lcore = 1};
	struct ulnet_engine *engine;
	pid_t child;
	int ending;

	REQUIRE(cycle(ARGS(two_lcores())) == 2);
	child = fork();
	if (child == 0) {
		alarm(20);
		REQUIRE(ulnet_engine_create(&managed, &engine) == -ECHILD);
		REQUIRE(ulnet_engine_create(NULL, &engine) == 0);
		REQUIRE(ulnet_launch(engine, do_nothing, NULL) == -ECHILD);
		REQUIRE(strstr(ulnet_last_error(), "fork") != NULL);
		REQUIRE(ulnet_engine_destroy(engine) == 0);
		_exit(0);
	}
	REQUIRE(waitpid(child, &ending, 0) == child && ending == 0);
}

static const char *level_option;
static bool info_expected;
static atomic_uint info_lines;

static void
count_info(enum ulnet_log_level level, const char *line, void *arg)
{
	(void)line;
	(void)arg;
	info_lines += level == ULNET_LOG_INFO;
}

/* Adding a net logs its driver at the info level. */
static void
start_with_log_level(void)
{
	ulnet_log_set_handler(count_info, NULL);
	REQUIRE(cycle(ARGS(level_option)) == 1);
	REQUIRE((info_lines > 0) == info_expected);
}

static void
join_host(void)
{
	const char *argv[] = {
		"host",        two_lcores(),     "--no-pci",           "--no-huge",
		"--no-shconf", "--no-telemetry", "--file-prefix=host", "--log-level=4"};
	struct sigaction before[NSIG] = {0}, after;
	cpu_set_t cpus, cpus_after;

	REQUIRE(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	REQUIRE(rte_eal_init(sizeof(argv) / sizeof(*argv), (char **)argv) >= 0);
	REQUIRE(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
	for (int number = 1; number < NSIG; number++)
		sigaction(number, NULL, &before[number]);
	REQUIRE(cycle(NULL) == 2);
	REQUIRE(cycle(ARGS("--no-huge")) == -EINVAL);
	REQUIRE(cycle(NULL) == 2);
	REQUIRE(sched_getaffinity(0, sizeof(cpus), &cpus_after) == 0 &&
		CPU_EQUAL(&cpus, &cpus_after));
	for (int number = 1; number < NSIG; number++)
		REQUIRE(sigaction(number, NULL, &after) != 0 ||
			after.sa_handler == before[number].sa_handler);
}

static void
default_is_one_lcore_on_an_allowed_cpu(void)
{
	in_child(start_confined);
}

static void
starting_eal_leaves_affinity_and_signals_to_the_host(void)
{
	in_child(start_unasked);
}

static void
later_engines_reuse_eal(void)
{
	in_child(start_again);
}

static void
a_failed_start_gives_the_cause_and_is_final(void)
{
	in_child(start_with_too_much_memory);
}

static void
repeating_a_default_is_harmless_and_nothing_forks(void)
{
	in_child(start_repeating_defaults);
}

static void
defaults_give_way_to_the_options_that_contradict_them(void)
{
	in_child(start_naming_the_main_lcore);
	in_child(start_with_single_file_segments);
}

static void
a_forked_child_is_refused_the_lcores_of_its_parent(void)
{
	in_child(use_lcores_after_fork);
}

static void
log_level_option_sets_ulnets_level(void)
{
	static const struct {
		const char *option;
		bool info;
	} levels[] = {
		{"--no-pci", false},
		{"--log-level=debug", true},
		{"--log-level=7", true},
		{"--log-level=ulnet:info", true},
		{"--log-level=warning", false},
		{"--log-level=lib.eal:debug", false},
	};

	for (size_t i = 0; i < sizeof(levels) / sizeof(*levels); i++) {
		level_option = levels[i].option;
		info_expected = levels[i].info;
		in_child(start_with_log_level);
	}
}

static void
joins_the_host_and_leaves_it_alone(void)
{
	in_child(join_host);
}

static const struct test_case cases[] = {
	TEST_CASE(default_is_one_lcore_on_an_allowed_cpu),
	TEST_CASE(starting_eal_leaves_affinity_and_signals_to_the_host),
	TEST_CASE(later_engines_reuse_eal),
	TEST_CASE(a_failed_start_gives_the_cause_and_is_final),
	TEST_CASE(repeating_a_default_is_harmless_and_nothing_forks),
	TEST_CASE(defaults_give_way_to_the_options_that_contradict_them),
	TEST_CASE(a_forked_child_is_refused_the_lcores_of_its_parent),
	TEST_CASE(log_level_option_sets_ulnets_level),
	TEST_CASE(joins_the_host_and_leaves_it_alone),
};

TEST_MAIN(cases)
