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

#include "rig/rig.h"

/* A case whose body runs in a child process. */
#define TEST_IN_CHILD(name)                                                                        \
	static void name##_body(void);                                                             \
	TEST(name)                                                                                 \
	{                                                                                          \
		in_child(name##_body);                                                             \
	}                                                                                          \
	static void name##_body(void)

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
	MUST(ulnet_net_add(engine, NULL, NULL) == 0);
	rc = ulnet_core_count(engine);
	MUST(ulnet_engine_destroy(engine) == 0);
	return rc;
}

static const char *
two_lcores(void)
{
	static char map[32];

	snprintf(map, sizeof(map), "--lcores=(0-1)@%d", sched_getcpu());
	return map;
}

TEST_IN_CHILD(default_is_one_lcore_on_an_allowed_cpu)
{
	cpu_set_t allowed, pinned;

	MUST(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	for (unsigned cpu = 0; CPU_COUNT(&allowed) > 1; cpu++)
		CPU_CLR(cpu, &allowed);
	MUST(sched_setaffinity(0, sizeof(allowed), &allowed) == 0);
	MUST(cycle(NULL) == 1);
	pinned = rte_lcore_cpuset(rte_get_main_lcore());
	MUST(CPU_EQUAL(&pinned, &allowed));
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
TEST_IN_CHILD(starting_eal_leaves_affinity_and_signals_to_the_host)
{
	struct ulnet_engine *engine;
	cpu_set_t before, after;
	sigset_t awaited;

	MUST(sched_getaffinity(0, sizeof(before), &before) == 0);
	MUST(ulnet_engine_create(NULL, &engine) == 0);
	MUST(sched_getaffinity(0, sizeof(after), &after) == 0 && CPU_EQUAL(&before, &after));
	MUST(ulnet_launch(engine, count_own_cpus, NULL) == 1);
	MUST(sched_getaffinity(0, sizeof(after), &after) == 0 && CPU_EQUAL(&before, &after));
	MUST(pthread_sigmask(SIG_BLOCK, NULL, &awaited) == 0 && !sigismember(&awaited, SIGUSR1));
	sigemptyset(&awaited);
	sigaddset(&awaited, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &awaited, NULL);
	kill(getpid(), SIGUSR1);
	MUST(sigwaitinfo(&awaited, NULL) == SIGUSR1);
	MUST(ulnet_engine_destroy(engine) == 0);
}

TEST_IN_CHILD(later_engines_reuse_eal)
{
	const char *map = two_lcores();

	MUST(cycle(LIST(map, "-m", "16")) == 2);
	MUST(cycle(LIST(map, "-m", "16")) == 2);
	MUST(cycle(NULL) == 2);
	MUST(cycle(LIST(map)) == -EINVAL);
	MUST(cycle(LIST(map, "-m", "17")) == -EINVAL);
	MUST(strstr(ulnet_last_error(), "already runs") != NULL);
}

TEST_IN_CHILD(a_failed_start_gives_the_cause_and_is_final)
{
	MUST(cycle(LIST("--no-huge", "-m", "99999999")) == -EINVAL);
	MUST(strstr(ulnet_last_error(), "EAL cannot start") != NULL);
	MUST(strstr(ulnet_last_error(), "memory") != NULL);
	MUST(cycle(NULL) == -EINVAL);
	MUST(strstr(ulnet_last_error(), "restart the process") != NULL);
}

static unsigned forks;

static void
count_fork(void)
{
	forks++;
}

TEST_IN_CHILD(repeating_a_default_is_harmless_and_nothing_forks)
{
	MUST(pthread_atfork(count_fork, NULL, NULL) == 0);
	MUST(cycle(LIST(two_lcores(), "--no-pci", "--no-huge", "--no-shconf", "--no-telemetry",
			"-m", "32", "--no-pci", "--no-telemetry")) == 2);
	MUST(forks == 0);
	MUST(strstr(ulnet_last_error(), "EAL cannot start") == NULL);
}

static void
start_naming_the_main_lcore(void)
{
	MUST(cycle(LIST("--main-lcore", "5")) == 1);
	MUST(rte_get_main_lcore() == 5);
}

/* The directory has no hugepages, so EAL fails, but not for an option that ulnet added. */
static void
start_with_single_file_segments(void)
{
	MUST(cycle(LIST("--huge-dir", "/nonexistent", "--single-file-segments")) == -EINVAL);
	MUST(strstr(ulnet_last_error(), "unlink") == NULL);
}

static int
do_nothing(struct ulnet_core *core, void *arg)
{
	(void)core;
	(void)arg;
	return 0;
}

/* The alarm ends a child that waits for an lcore. */
TEST_IN_CHILD(a_forked_child_is_refused_the_lcores_of_its_parent)
{
	struct ulnet_engine_opts managed = {
		.size = sizeof(managed), .flags = ULNET_ENGINE_MGMT_LCORE, .mgmt_lcore = 1};
	struct ulnet_engine *engine;
	pid_t child;
	int ending;

	MUST(cycle(LIST(two_lcores())) == 2);
	child = fork();
	if (child == 0) {
		alarm(20);
		MUST(ulnet_engine_create(&managed, &engine) == -ECHILD);
		MUST(ulnet_engine_create(NULL, &engine) == 0);
		MUST(ulnet_launch(engine, do_nothing, NULL) == -ECHILD);
		MUST(strstr(ulnet_last_error(), "fork") != NULL);
		MUST(ulnet_engine_destroy(engine) == 0);
		_exit(0);
	}
	MUST(waitpid(child, &ending, 0) == child && ending == 0);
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
	MUST(cycle(LIST(level_option)) == 1);
	MUST((info_lines > 0) == info_expected);
}

TEST_IN_CHILD(joins_the_host_and_leaves_it_alone)
{
	const char *argv[] = {
		"host",        two_lcores(),     "--no-pci",           "--no-huge",
		"--no-shconf", "--no-telemetry", "--file-prefix=host", "--log-level=4"};
	struct sigaction before[NSIG] = {0}, after;
	cpu_set_t cpus, cpus_after;

	MUST(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	MUST(rte_eal_init(sizeof(argv) / sizeof(*argv), (char **)argv) >= 0);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
	for (int number = 1; number < NSIG; number++)
		sigaction(number, NULL, &before[number]);
	MUST(cycle(NULL) == 2);
	MUST(cycle(LIST("--no-huge")) == -EINVAL);
	MUST(cycle(NULL) == 2);
	MUST(sched_getaffinity(0, sizeof(cpus), &cpus_after) == 0 && CPU_EQUAL(&cpus, &cpus_after));
	for (int number = 1; number < NSIG; number++)
		MUST(sigaction(number, NULL, &after) != 0 ||
		     after.sa_handler == before[number].sa_handler);
}

TEST(defaults_give_way_to_the_options_that_contradict_them)
{
	in_child(start_naming_the_main_lcore);
	in_child(start_with_single_file_segments);
}

TEST(log_level_option_sets_ulnets_level)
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
