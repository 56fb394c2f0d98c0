/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting or joining DPDK's EAL. */
#include "engine/eal.h"

#include <argz.h>
#include <limits.h>
#include <pthread.h>
#include <rte_eal.h>
#include <rte_lcore.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/eal_start.h"
#include "engine/telemetry/telemetry.h"
#include "util/log.h"
#include "util/os.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool failed;                      /* rte_eal_init() failed, and cannot be retried */
static char *given[UL_EAL_MAX_ARGS + 1]; /* the arguments with which ulnet started EAL */
static pid_t process;                    /* the process in which the lcores' threads run */
static bool unpinned; /* the main lcore's thread has its original affinity back */

/* EAL's threads inherit the mask. Fault signals stay unblocked, or a fault would be fatal. */
static void
block_signals(sigset_t *before)
{
	static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < UL_COUNT(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, before);
}

/*
 * EAL takes its runtime directory only from the environment. setenv() may free environ while an
 * application thread reads it, so EAL is given a copy of environ. The copy is never freed, as such
 * a thread may be reading it too.
 */
static int
init_in_runtime_base(struct ul_eal_command *command)
{
	static char setting[PATH_MAX], **copy;
	char **before = environ;
	size_t count = 0;
	int parsed;

	while (before != NULL && before[count] != NULL)
		count++;
	if (command->runtime_base != NULL)
		copy = calloc(count + 2, sizeof(*copy));
	if (copy == NULL)
		return rte_eal_init(command->argc, command->argv);
	snprintf(setting, sizeof(setting), "RUNTIME_DIRECTORY=%s", command->runtime_base);
	ul_copy(copy, before, count * sizeof(*copy));
	copy[count] = setting;
	environ = copy;
	parsed = rte_eal_init(command->argc, command->argv);
	if (environ == copy)
		environ = before;
	else
		unsetenv("RUNTIME_DIRECTORY");
	return parsed;
}

/* Start EAL, then restore this thread's signal mask and, if the user named no lcores, affinity. */
static int
init_and_restore_thread(struct ul_eal_command *command)
{
	struct ul_write_signals write_signals;
	cpu_set_t cpus;
	sigset_t mask;
	int parsed;

	unpinned = command->lcores[0] != '\0' && sched_getaffinity(0, sizeof(cpus), &cpus) == 0;
	/* If `ulimit -f` refuses the memfd for EAL's heap, EAL copes, unless SIGXFSZ kills it. */
	ul_write_signals_block(&write_signals);
	block_signals(&mask);
	parsed = init_in_runtime_base(command);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	ul_write_signals_discard(&write_signals);
	if (unpinned)
		sched_setaffinity(0, sizeof(cpus), &cpus);
	return parsed;
}

static int
init(struct ul_eal_command *command, bool show_log)
{
	int parsed, rc = ul_eal_log_begin(show_log);

	if (rc != 0)
		return rc;
	ul_telemetry_clean_up_at_exit();
	parsed = init_and_restore_thread(command);
	ul_eal_log_end();
	failed = parsed < 0 || parsed + 1 < command->argc;
	if (parsed >= 0 && failed)
		ul_set_error("EAL cannot start ('%s' is not an EAL option)",
			     command->argv[parsed + 1]);
	if (failed)
		return -EINVAL;
	ul_set_error("%s", ""); /* clear the text prepared for a failure */
	ul_telemetry_publish();
	return 0;
}

/* Copy @args to given[], for good, because EAL keeps pointers into some of them. */
static int
keep_args(const char *const *args)
{
	char *text;
	size_t size;

	if (argz_create((char *const *)args, &text, &size) != 0)
		return UL_FAIL(-ENOMEM, "out of memory while starting EAL");
	if (argz_count(text, size) > UL_EAL_MAX_ARGS) {
		free(text);
		return UL_FAIL(-EINVAL, "too many EAL arguments: give at most %d", UL_EAL_MAX_ARGS);
	}
	argz_extract(text, size, given);
	return 0;
}

static int
start(const char *const *args, bool telemetry)
{
	static struct ul_eal_command command;
	int rc = ul_eal_check_host(telemetry);

	if (rc == 0)
		rc = keep_args(args);
	if (rc != 0)
		return rc;
	ul_eal_command_build(&command, (const char *const *)given, telemetry);
	rc = init(&command, ul_eal_args_have(args, "--log-level -v --version"));
	ul_telemetry_remove_directory();
	return rc;
}

static int
join(const char *const *args)
{
	unsigned i = 0;

	while (args[i] != NULL && given[i] != NULL && strcmp(args[i], given[i]) == 0)
		i++;
	if (args[i] == NULL && (i == 0 || given[i] == NULL))
		return 0;
	return UL_FAIL(-EINVAL,
		       "EAL already runs in this process, and its arguments cannot change: "
		       "give none to join it");
}

int
ul_eal_start(const struct ulnet_engine_opts *opts)
{
	static const char *const none[] = {NULL};
	const char *const *args = opts != NULL && opts->eal_args != NULL ? opts->eal_args : none;
	bool telemetry = opts != NULL && (opts->flags & ULNET_ENGINE_TELEMETRY);
	int rc;

	pthread_mutex_lock(&lock);
	ul_reserve_standard_descriptors();
	if (failed)
		rc = UL_FAIL(-EINVAL, "EAL failed to start earlier and cannot try again: "
				      "restart the process");
	else
		rc = rte_lcore_count() != 0 ? join(args) : start(args, telemetry);
	if (rc == 0 && process == 0)
		process = getpid();
	if (rc == 0)
		ul_eal_log_apply_level();
	pthread_mutex_unlock(&lock);
	return rc;
}

int
ul_eal_check_worker(unsigned lcore)
{
	if (process == getpid())
		return 0;
	return UL_FAIL(
		-ECHILD,
		"lcore %u has no thread in a child of fork(): fork before EAL starts, or use "
		"ulnet_core_attach() and no management lcore",
		lcore);
}

int
ul_eal_lcore_cpu(unsigned lcore)
{
	rte_cpuset_t cpus;

	if (lcore >= RTE_MAX_LCORE || rte_eal_lcore_role(lcore) == ROLE_OFF)
		return -1;
	cpus = rte_lcore_cpuset(lcore);
	if (CPU_COUNT(&cpus) == 1)
		for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &cpus))
				return (int)cpu;
	return -1;
}

bool
ul_eal_pin_main(cpu_set_t *before)
{
	rte_cpuset_t cpus = rte_lcore_cpuset(rte_get_main_lcore());

	return unpinned && sched_getaffinity(0, sizeof(*before), before) == 0 &&
	       sched_setaffinity(0, sizeof(cpus), &cpus) == 0;
}
