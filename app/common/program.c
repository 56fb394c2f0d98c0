/* SPDX-License-Identifier: BSD-3-Clause */
/* How every program reports errors, takes signals and tells the time. */
#include "common/program.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <time.h>
#include <ulnet/wait.h>
#include <unistd.h>

#define MAX_CORES 128 /* the most that an engine has */
#define NO_TELEMETRY "no telemetry"

static const char *program;
static int usage_status = APP_EXIT_USAGE;
static atomic_uint stops; /* how many signals have asked for a stop */
static _Atomic(struct ulnet_core *) sleepers[MAX_CORES];
static atomic_uint handlers; /* calls of on_stop() that are running */
static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;
static char held[APP_LINE_SIZE];

static void
on_stop(int number)
{
	(void)number;
	stops++;
	handlers++;
	for (unsigned i = 0; i < MAX_CORES; i++)
		ulnet_core_wake(sleepers[i]);
	handlers--;
}

void
app_wake_on_stop(struct ulnet_core *core, bool on)
{
	struct ulnet_core_info info = {.size = sizeof(info)};

	ulnet_core_get_info(core, &info);
	sleepers[info.index] = on ? core : NULL;
	if (stops != 0)
		ulnet_core_wake(core);
	/* A signal handler on another thread may still be using the core, which will be freed. */
	while (!on && handlers != 0)
		sched_yield();
}

/*
 * A file or socket must not get the number of a closed standard descriptor, or messages would be
 * written into it. An O_PATH descriptor holds the number, and fails I/O as a closed one does.
 */
static void
reserve_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

/* The parent may have left any of these signals ignored or blocked. */
static void
take_signals(void)
{
	struct sigaction action = {.sa_handler = on_stop, .sa_flags = SA_RESTART};
	sigset_t signals;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

void
app_init(const char *name)
{
	struct rlimit files;

	program = name;
	/* Every connection takes descriptors. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	reserve_standard_descriptors();
	take_signals();
}

bool
app_stopping(void)
{
	return atomic_load_explicit(&stops, memory_order_relaxed) != 0;
}

bool
app_stopping_at_once(void)
{
	return stops > 1;
}

void
app_log(enum ulnet_log_level level, const char *format, ...)
{
	char line[APP_LINE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	ulnet_log_write(level, program, line);
}

void
app_relay(char *lines)
{
	for (char *line; (line = strsep(&lines, "\n")) != NULL;) {
		char *colon = strstr(line, ": ");

		if (colon != NULL) {
			*colon = '\0';
			ulnet_log_write(ULNET_LOG_NONE, line, colon + 2);
		} else if (line[0] != '\0') {
			ulnet_log_write(ULNET_LOG_NONE, program, line);
		}
	}
}

/* Uses writev(), not stdio: exit() would wait to flush a stream that is blocked. */
static void *
write_ready_line(void *line)
{
	struct iovec parts[] = {{line, strlen(line)}, {(char *)"\n", 1}};
	ssize_t written = writev(STDOUT_FILENO, parts, 2);

	(void)written; /* a server goes on without a stdout */
	return NULL;
}

void
app_ready(const char *format, ...)
{
	static char line[APP_LINE_SIZE];
	struct pollfd out = {.fd = STDOUT_FILENO, .events = POLLOUT};
	pthread_t thread;
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	if (poll(&out, 1, 0) != 0)
		write_ready_line(line);
	else if (pthread_create(&thread, NULL, write_ready_line, line) == 0)
		pthread_detach(thread);
}

static APP_PRINTF(1, 0) void print_error(const char *format, va_list args)
{
	char line[2 * APP_LINE_SIZE + sizeof(" []")];
	size_t len;

	vsnprintf(line, APP_LINE_SIZE, format, args);
	len = strlen(line);
	pthread_mutex_lock(&held_lock);
	if (held[0] != '\0')
		snprintf(line + len, sizeof(line) - len, " [%s]", held);
	held[0] = '\0';
	pthread_mutex_unlock(&held_lock);
	ulnet_log_write(ULNET_LOG_NONE, program, line);
}

int
app_error(int status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_error(format, args);
	va_end(args);
	return status;
}

void
app_usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_error(format, args);
	va_end(args);
	exit(usage_status);
}

void
app_set_usage_status(int status)
{
	usage_status = status;
}

static void
hold_line(enum ulnet_log_level level, const char *line, void *arg)
{
	/* Set by the first info or debug line, which shows that the user wants a verbose log. */
	static atomic_bool verbose;

	(void)arg;
	if (level > ULNET_LOG_WARNING)
		verbose = true;
	if (verbose) {
		ulnet_log_write(level, "ulnet", line);
		return;
	}
	/*
	 * Drop a warning about telemetry, which a short run does not need. Never block a data core.
	 */
	if (strncmp(line, NO_TELEMETRY, strlen(NO_TELEMETRY)) == 0 ||
	    pthread_mutex_trylock(&held_lock) != 0)
		return;
	snprintf(held, sizeof(held), "%s", line);
	pthread_mutex_unlock(&held_lock);
}

void
app_hold_log(void)
{
	ulnet_log_set_handler(hold_line, NULL);
}

int
app_finish(int status)
{
	if (status != 0)
		return status;
	if (fflush(stdout) != 0 || ferror(stdout))
		return app_error(APP_EXIT_FAILURE,
				 "cannot write the results: check where stdout goes");
	pthread_mutex_lock(&held_lock);
	if (held[0] != '\0')
		app_log(ULNET_LOG_WARNING, "warning: %s", held);
	pthread_mutex_unlock(&held_lock);
	return 0;
}

uint64_t
app_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * APP_SECOND + (uint64_t)now.tv_nsec;
}

void
app_sleep_us(unsigned us)
{
	struct timespec time = {.tv_sec = us / 1000000, .tv_nsec = us % 1000000 * 1000L};

	nanosleep(&time, NULL);
}
