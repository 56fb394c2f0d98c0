/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Starting or joining DPDK's EAL.
 *
 * Given wrong arguments, EAL prints its usage, exits or aborts, and it cannot be started a second
 * time. So a user's arguments are first tried in a child process.
 */
#include "engine/eal.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "telemetry/telemetry.h"
#include "util/log.h"

#define MAX_ARGS 512
#define MAX_DEFAULTS 16
#define HEAP_MIB "32" /* ulnet's buffers have a heap of their own */
#define TRIAL_SECONDS 120
#define REASON_SIZE 320

struct command {
	int argc;
	char *argv[MAX_DEFAULTS + MAX_ARGS + 1]; /* EAL reorders these but leaves the text alone */
	char lcores[32];
	char prefix[32];
	bool multi_process;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool failed;                /* half started, which cannot be undone */
static char *given[MAX_ARGS + 1];  /* the arguments with which ulnet started EAL */
static char runtime_dir[PATH_MAX]; /* EAL makes it even when it has nothing to put there */
static bool unpinned;              /* the main lcore's thread has the affinity that it came with */
static bool verbose;               /* the user chose a log level */
static _Thread_local char *complaints; /* REASON_SIZE bytes, while this thread starts EAL */

/* The value of an option in any form that getopt_long() takes; NULL if the option is absent. */
static const char *
option(const char *const *args, const char *name)
{
	for (; *args != NULL; args++) {
		bool is_long = strncmp(*args, "--", 2) == 0;
		size_t len = is_long ? strcspn(*args, "=") : 2;

		if ((is_long && len == 2) || strncmp(*args, name, len) != 0)
			continue;
		if ((*args)[len] != '\0')
			return *args + len + is_long;
		return args[1] != NULL ? args[1] : "";
	}
	return NULL;
}

static bool
has_any(const char *const *args, const char *const *names)
{
	for (; *names != NULL; names++)
		if (option(args, *names) != NULL)
			return true;
	return false;
}

#define HAS(args, ...) has_any(args, (const char *const[]){__VA_ARGS__, NULL})

/* Mapping reserves the pages, so this also answers for their owner, quota and cgroup. */
static bool
hugepages_usable(const char *mib)
{
	size_t size = (size_t)strtoul(mib, NULL, 10) << 20;
	int fd = memfd_create("ulnet-probe", MFD_CLOEXEC | MFD_HUGETLB);
	void *addr = MAP_FAILED;
	struct stat info;

	if (fd < 0)
		return false;
	if (fstat(fd, &info) == 0) {
		size = UL_ROUND_UP(size, (size_t)info.st_blksize);
		addr = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	}
	close(fd);
	return addr != MAP_FAILED && munmap(addr, size) == 0;
}

static void
add(struct command *command, const char *arg)
{
	command->argv[command->argc++] = (char *)arg;
}

static void
add_memory_defaults(struct command *command, const char *const *args)
{
	const char *mib = option(args, "-m");
	bool huge = !HAS(args, "--no-huge") &&
		    (HAS(args, "--in-memory", "--socket-mem", "--socket-limit", "--huge-dir",
			 "--huge-unlink", "--huge-worker-stack", "--match-allocations") ||
		     hugepages_usable(mib != NULL ? mib : HEAP_MIB));

	if (!huge) {
		add(command, "--no-huge");
		if (!HAS(args, "-m", "--socket-mem"))
			add(command, "-m" HEAP_MIB);
	}
	if (command->multi_process)
		return;
	add(command, "--no-shconf");
	if (!huge || HAS(args, "--in-memory", "--huge-unlink"))
		return;
	add(command, HAS(args, "--legacy-mem", "--huge-dir") ? "--huge-unlink" : "--in-memory");
}

/* By EAL's own rule. */
static void
find_runtime_dir(const char *prefix)
{
	const char *base = getenv("RUNTIME_DIRECTORY");

	if (base == NULL)
		base = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	snprintf(runtime_dir, sizeof(runtime_dir), "%s/dpdk/%s", base != NULL ? base : "/tmp",
		 prefix != NULL ? prefix : "rte");
}

static void
build_command(struct command *command, const char *const *args, bool telemetry)
{
	const char *prefix = option(args, "--file-prefix");

	command->multi_process = HAS(args, "--proc-type");
	add(command, "EAL");
	if (!HAS(args, "-l", "-c", "--lcores")) {
		snprintf(command->lcores, sizeof(command->lcores), "--lcores=0@%d",
			 UL_MAX(sched_getcpu(), 0));
		add(command, command->lcores);
	}
	if (!HAS(args, "-a", "-b", "--allow", "--block"))
		add(command, "--no-pci");
	if (prefix == NULL && !command->multi_process) {
		snprintf(command->prefix, sizeof(command->prefix), "--file-prefix=ulnet%d",
			 getpid());
		add(command, command->prefix);
		prefix = strchr(command->prefix, '=') + 1;
	}
	find_runtime_dir(prefix);
	if (!HAS(args, "--telemetry", "--no-telemetry") &&
	    !(telemetry && ul_telemetry_prepare(runtime_dir)))
		add(command, "--no-telemetry");
	add_memory_defaults(command, args);
	for (; *args != NULL; args++)
		add(command, *args);
}

/* Only while empty, and its parent only if that is as EAL makes it. */
static void
remove_runtime_dir(void)
{
	char parent[PATH_MAX];
	struct stat info;
	char *slash;

	memcpy(parent, runtime_dir, sizeof(parent));
	slash = strrchr(parent, '/');
	if (slash == NULL)
		return;
	*slash = '\0';
	rmdir(runtime_dir);
	if (stat(parent, &info) == 0 && info.st_uid == geteuid() && (info.st_mode & 0777) == 0700)
		rmdir(parent);
}

/* Append the lines of @text that say something new, as many as fit. */
static void
add_reasons(char reason[REASON_SIZE], char *text)
{
	char *rest;

	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		size_t used = strlen(reason), len;

		if (strncmp(line, "EAL: ", 5) == 0)
			line += 5;
		len = strlen(line);
		if (len > 0 && line[len - 1] == '.')
			line[--len] = '\0';
		if (len == 0 || strncmp(line, "FATAL", 5) == 0 || strstr(reason, line) != NULL ||
		    strstr(line, "'command line'") != NULL || strstr(line, "[0x") != NULL ||
		    (used > 0 && used + len + 2 >= REASON_SIZE))
			continue;
		snprintf(reason + used, REASON_SIZE - used, "%s%s", used > 0 ? "; " : "", line);
	}
}

static ssize_t
write_log(void *cookie, const char *data, size_t size)
{
	int len = (int)UL_MIN(size, UL_ERROR_SIZE - 1);
	char line[UL_ERROR_SIZE];

	(void)cookie;
	while (len > 0 && data[len - 1] == '\n')
		len--;
	snprintf(line, sizeof(line), "%.*s", len, data);
	ul_log(verbose ? ULNET_LOG_WARNING : ULNET_LOG_DEBUG, "%s", line);
	if (complaints != NULL && rte_log_cur_msg_loglevel() <= (int)RTE_LOG_WARNING)
		add_reasons(complaints, line);
	return (ssize_t)size;
}

static int
refuse(const char *reason)
{
	const char *fix = "correct the EAL arguments, or give none";

	if (strcasestr(reason, "hugepage") != NULL)
		fix = "reserve hugepages, or leave out the EAL options that need them";
	else if (strcasestr(reason, "core") != NULL || strstr(reason, "affinity") != NULL)
		fix = "name CPUs that this process may use, once, as in -l 0-1 or --lcores 0@0,1@0";
	return UL_FAIL(-EINVAL, "EAL cannot start (%s): %s",
		       reason[0] != '\0' ? reason : "it gave no reason", fix);
}

static void
leave_trial(void)
{
	dprintf(STDERR_FILENO, "an option such as --help makes it exit\n");
	_exit(1);
}

static void
abort_trial(int signal)
{
	(void)signal;
	_exit(1);
}

/* Writes EAL's complaints to @report, and after them a NUL if it started. */
static _Noreturn void
run_trial(struct command *command, int report)
{
	int parsed;

	dup2(report, STDERR_FILENO);
	dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
	atexit(leave_trial); /* before the host's handlers */
	signal(SIGABRT, abort_trial);
	signal(SIGALRM, SIG_DFL);
	alarm(TRIAL_SECONDS);
	rte_openlog_stream(stderr);
	rte_log_set_global_level(RTE_LOG_WARNING);
	opterr = 1;
	/* A trial would leave its socket behind. */
	memmove(command->argv + 2, command->argv + 1, (size_t)command->argc++ * sizeof(char *));
	command->argv[1] = (char *)"--no-telemetry";
	parsed = rte_eal_init(command->argc, command->argv);
	if (parsed < 0)
		_exit(1);
	if (command->multi_process)
		rte_eal_cleanup();
	if (parsed + 1 < command->argc) {
		dprintf(STDERR_FILENO, "'%s' is not an EAL option\n", command->argv[parsed + 1]);
		_exit(1);
	}
	_exit(write(STDERR_FILENO, "", 1) != 1);
}

/* The verdict comes through the pipe, since the host may reap or ignore its children. */
static int
read_trial(int fd)
{
	char text[4096], chunk[512], reason[REASON_SIZE] = "";
	bool started = false;
	size_t used = 0;
	ssize_t got;

	while ((got = read(fd, chunk, sizeof(chunk))) > 0 || (got < 0 && errno == EINTR)) {
		size_t keep = got < 0 ? 0 : UL_MIN((size_t)got, sizeof(text) - 1 - used);

		memcpy(text + used, chunk, keep);
		used += keep;
		started |= got > 0 && memchr(chunk, '\0', (size_t)got) != NULL;
	}
	if (started)
		return 0;
	text[used] = '\0';
	add_reasons(reason, text);
	return refuse(reason);
}

static int
try_in_child(struct command *command)
{
	int pipes[2], rc;
	pid_t child;

	if (pipe2(pipes, O_CLOEXEC) != 0) {
		rc = errno;
		return UL_FAIL(-rc, "cannot check the EAL arguments (%s): raise ulimit -n",
			       strerror(rc));
	}
	child = fork();
	if (child == 0)
		run_trial(command, pipes[1]);
	rc = errno;
	close(pipes[1]);
	if (child < 0)
		rc = UL_FAIL(-rc, "cannot check the EAL arguments (%s): raise ulimit -u",
			     strerror(rc));
	else
		rc = read_trial(pipes[0]);
	close(pipes[0]);
	while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
		;
	return rc;
}

/* EAL's threads inherit the mask. Faults stay open, since blocking them kills the process. */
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

/* EAL pins the calling thread, which is wanted only if the user has named lcores. */
static void
init_politely(struct command *command)
{
	cpu_set_t cpus;
	sigset_t mask;

	unpinned = command->lcores[0] != '\0' && sched_getaffinity(0, sizeof(cpus), &cpus) == 0;
	block_signals(&mask);
	failed = rte_eal_init(command->argc, command->argv) < 0;
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (unpinned)
		sched_setaffinity(0, sizeof(cpus), &cpus);
}

static int
init(struct command *command)
{
	FILE *log = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_log});
	char reason[REASON_SIZE] = "";

	if (log == NULL)
		return UL_FAIL(-ENOMEM, "out of memory while starting EAL");
	rte_openlog_stream(log);
	/* Runs after the handler with which EAL removes a telemetry socket. */
	atexit(remove_runtime_dir);
	complaints = reason;
	init_politely(command);
	complaints = NULL;
	return failed ? refuse(reason) : 0;
}

static void
forget_args(void)
{
	for (unsigned i = 0; given[i] != NULL; i++) {
		free(given[i]);
		given[i] = NULL;
	}
}

/* EAL keeps pointers into some of them. */
static int
keep_args(const char *const *args)
{
	for (unsigned i = 0; args[i] != NULL; i++) {
		if (i == MAX_ARGS)
			return UL_FAIL(-EINVAL, "too many EAL arguments: give at most %d",
				       MAX_ARGS);
		given[i] = strdup(args[i]);
		if (given[i] == NULL)
			return UL_FAIL(-ENOMEM, "out of memory while starting EAL");
	}
	return 0;
}

static int
start(const char *const *args, bool telemetry)
{
	static struct command command;
	int rc = keep_args(args);

	if (rc == 0) {
		command = (struct command){0};
		build_command(&command, (const char *const *)given, telemetry);
		verbose = HAS(args, "--log-level", "-v");
		if (args[0] != NULL)
			rc = try_in_child(&command);
		if (rc == 0)
			rc = init(&command);
		remove_runtime_dir();
	}
	if (rc != 0)
		forget_args();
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

static int
start_or_join(const char *const *args, bool telemetry)
{
	static const char *const none[] = {NULL};
	int rc;

	if (args == NULL)
		args = none;
	pthread_mutex_lock(&lock);
	if (failed)
		rc = UL_FAIL(-EINVAL, "EAL failed to start earlier and cannot try again: "
				      "restart the process");
	else
		rc = rte_lcore_count() != 0 ? join(args) : start(args, telemetry);
	pthread_mutex_unlock(&lock);
	return rc;
}

int
ul_eal_start(const char *const *args)
{
	return start_or_join(args, false);
}

int
ul_eal_start_with_telemetry(const char *const *args)
{
	return start_or_join(args, true);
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
