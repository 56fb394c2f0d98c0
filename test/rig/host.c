/* SPDX-License-Identifier: BSD-3-Clause */
/* What a test asks of the real host, and the library's log. */
#include "rig/host.h"

#include <dirent.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "rig/cases.h"

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_lines[65536], log_last[1024];
static _Atomic unsigned warning_count;

uint64_t
clock_ns(clockid_t clock)
{
	struct timespec now;

	MUST(clock_gettime(clock, &now) == 0);
	return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec;
}

uint64_t
real_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

uint64_t
real_ms(void)
{
	return real_ns() / NS_PER_MS;
}

uint16_t
free_port(void)
{
	struct sockaddr_in sin = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(sin);

	MUST(fd >= 0 && bind(fd, (struct sockaddr *)&sin, size) == 0);
	MUST(getsockname(fd, (struct sockaddr *)&sin, &size) == 0);
	close(fd);
	return ntohs(sin.sin_port);
}

bool
is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

unsigned
count_entries(const char *path)
{
	DIR *dir = opendir(path);
	unsigned count = 0;

	CHECK(dir != NULL);
	while (readdir(dir) != NULL)
		count++;
	closedir(dir);
	return count;
}

unsigned
count_fds(void)
{
	return count_entries("/proc/self/fd");
}

unsigned
count_mappings(const char *text)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned count = 0;
	char line[1024];

	CHECK(maps != NULL);
	while (fgets(line, sizeof(line), maps) != NULL)
		count += strstr(line, text) != NULL;
	fclose(maps);
	return count;
}

static void
keep_line(enum ulnet_log_level level, const char *line, void *arg)
{
	size_t used;

	(void)arg;
	pthread_mutex_lock(&log_lock);
	used = strlen(log_lines);
	snprintf(log_lines + used, sizeof(log_lines) - used, "%s\n", line);
	snprintf(log_last, sizeof(log_last), "%s", line);
	warning_count += level <= ULNET_LOG_WARNING;
	pthread_mutex_unlock(&log_lock);
}

void
log_capture(enum ulnet_log_level level)
{
	log_clear();
	ulnet_log_set_handler(keep_line, NULL);
	ulnet_log_set_level(level);
}

void
log_clear(void)
{
	pthread_mutex_lock(&log_lock);
	log_lines[0] = log_last[0] = '\0';
	warning_count = 0;
	pthread_mutex_unlock(&log_lock);
}

unsigned
times_logged(const char *text)
{
	unsigned count = 0;

	pthread_mutex_lock(&log_lock);
	for (const char *at = log_lines; (at = strstr(at, text)) != NULL; at++)
		count++;
	pthread_mutex_unlock(&log_lock);
	return count;
}

unsigned
log_warnings(void)
{
	return warning_count;
}

const char *
log_text(void)
{
	return log_lines;
}

const char *
log_last_line(void)
{
	return log_last;
}
