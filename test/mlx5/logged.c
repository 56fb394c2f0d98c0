/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping the library's log for a test to search. */
#include "mlx5/logged.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char logged[8192];

static void
keep_line(enum ulnet_log_level level, const char *line, void *arg)
{
	size_t used;

	(void)level;
	(void)arg;
	pthread_mutex_lock(&lock);
	used = strlen(logged);
	snprintf(logged + used, sizeof(logged) - used, "%s\n", line);
	pthread_mutex_unlock(&lock);
}

void
logged_start(enum ulnet_log_level level)
{
	ulnet_log_set_handler(keep_line, NULL);
	ulnet_log_set_level(level);
}

void
logged_clear(void)
{
	pthread_mutex_lock(&lock);
	logged[0] = '\0';
	pthread_mutex_unlock(&lock);
}

unsigned
times_logged(const char *text)
{
	unsigned count = 0;

	pthread_mutex_lock(&lock);
	for (const char *at = logged; (at = strstr(at, text)) != NULL; at++)
		count++;
	pthread_mutex_unlock(&lock);
	return count;
}
