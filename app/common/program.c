/* SPDX-License-Identifier: BSD-3-Clause */
/* How every program reports errors, takes signals and tells the time. */
#include "common/program.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <ulnet/log.h>
#include <ulnet/wait.h>

#define MAX_CORES 128 /* the most that an engine has */

static const char *program;
static atomic_bool stopping;
static _Atomic(struct ulnet_core *) sleepers[MAX_CORES];
static atomic_uint handlers; /* running now */
static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;
static char held[APP_LINE_SIZE];

static void
on_stop(int number)
{
	(void)number;
	stopping = true;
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
	if (stopping)
		ulnet_core_wake(core);
	/* One on another thread may have the core in hand, and the engine is about to go. */
	while (!on && handlers != 0)
		sched_yield();
}

void
app_init(const char *name)
{
	struct sigaction action = {.sa_handler = on_stop, .sa_flags = SA_RESTART};
	struct rlimit files;

	program = name;
	/* Every connection takes descriptors. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
}

bool
app_stopping(void)
{
	return atomic_load_explicit(&stopping, memory_order_relaxed);
}

static APP_PRINTF(1, 0) void print_error(const char *format, va_list args)
{
	char line[APP_LINE_SIZE];

	vsnprintf(line, sizeof(line), format, args);
	for (char *c = line; *c != '\0'; c++)
		if ((unsigned char)*c < ' ' || *c == 0x7f)
			*c = '?';
	pthread_mutex_lock(&held_lock);
	if (held[0] != '\0')
		fprintf(stderr, "%s: %s [%s]\n", program, line, held);
	else
		fprintf(stderr, "%s: %s\n", program, line);
	held[0] = '\0';
	pthread_mutex_unlock(&held_lock);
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
	exit(APP_EXIT_USAGE);
}

static void
hold_line(enum ulnet_log_level level, const char *line, void *arg)
{
	(void)level;
	(void)arg;
	pthread_mutex_lock(&held_lock);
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
		fprintf(stderr, "%s: warning: %s\n", program, held);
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
