/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where ulnet's log goes under nbdkit. The writer runs on ulnet's log thread, so a full stderr or
 * syslog does not stop the data core.
 */
#include "log.h"

#include <nbdkit-plugin.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

static bool verbose, shows_eal, uses_syslog;

static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;
static bool holding;
static char held[LOG_HELD_SIZE];
static const char *mark = "";

static bool
hold(const char *line)
{
	size_t used;
	bool fits;

	pthread_mutex_lock(&held_lock);
	used = strlen(held);
	fits = holding && used + strlen(line) + 1 < sizeof(held);
	if (fits)
		snprintf(held + used, sizeof(held) - used, "\n%s", line);
	pthread_mutex_unlock(&held_lock);
	return fits;
}

/* Bypass nbdkit's log: it has only errors, and a debug level that also logs every request. */
static void
write_info(const char *line)
{
	if (uses_syslog)
		syslog(LOG_DAEMON | LOG_INFO, "ulnet: %s", line);
	else
		fprintf(stderr, "nbdkit: ulnet: %s\n", line);
}

static void
write_line(enum ulnet_log_level level, const char *line, void *arg)
{
	/* EAL's lines all come at the error level, so with log-level= an error may be harmless. */
	bool is_problem = level == ULNET_LOG_WARNING || (level < ULNET_LOG_WARNING && !shows_eal);

	(void)arg;
	if (is_problem && !hold(line))
		nbdkit_error("%s", line);
	else if (!is_problem && verbose)
		write_info(line);
	else if (!is_problem)
		nbdkit_debug("%s", line);
}

/* nbdkit points stderr at /dev/null when it goes into the background without -v. */
static bool
stderr_is_null(void)
{
	struct stat err, null;

	return fstat(STDERR_FILENO, &err) == 0 && stat("/dev/null", &null) == 0 &&
	       S_ISCHR(err.st_mode) && err.st_rdev == null.st_rdev;
}

void
log_start(const struct settings *settings)
{
	shows_eal = settings->eal_args[0] != NULL;
	verbose = settings->verbose || shows_eal;
	uses_syslog = stderr_is_null();
	holding = !verbose;
	ulnet_log_set_writer(write_line, NULL);
	/* A plugin cannot ask whether nbdkit has -v; without it nbdkit_debug() drops the lines. */
	ulnet_log_set_level(ULNET_LOG_INFO);
}

void
log_mark(void)
{
	ulnet_log_flush();
	pthread_mutex_lock(&held_lock);
	mark = held + strlen(held);
	pthread_mutex_unlock(&held_lock);
}

const char *
log_last_warning(void)
{
	const char *newline = strrchr(mark, '\n');

	return newline != NULL ? newline + 1 : NULL;
}

const char *
log_release(void)
{
	ulnet_log_flush();
	pthread_mutex_lock(&held_lock);
	holding = false;
	pthread_mutex_unlock(&held_lock);
	return held;
}

char *
log_printable(char *text)
{
	for (char *c = text; *c != '\0'; c++)
		if ((unsigned char)*c < ' ' || *c == 0x7f)
			*c = '?';
	return text;
}
