/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the polling threads run. */
#include "cpus.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/program.h"

static cpu_set_t allowed;

/* The CPU after @cpu in @set, wrapping around. @set must not be empty. */
static int
next_cpu(const cpu_set_t *set, int cpu)
{
	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET((unsigned)cpu, set));
	return cpu;
}

void
cpus_init(struct options *options)
{
	static char map[sizeof("0@-2147483648")];
	int cpu;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		CPU_SET(0, &allowed);
	if (options->mode == MODE_BOTH || options->clients != 0 || app_has_lcores(&options->node))
		return;
	if (CPU_COUNT(&allowed) == 1 && options->idle == IDLE_POLL)
		options->idle = IDLE_YIELD;
	cpu = next_cpu(&allowed, -1);
	snprintf(map, sizeof(map), "0@%d",
		 options->mode == MODE_LISTEN ? next_cpu(&allowed, cpu) : cpu);
	app_set_lcores(&options->node, map);
}

void
cpus_place_client(const struct options *options)
{
	cpu_set_t cpus = allowed;

	if (options->mode == MODE_BOTH && CPU_COUNT(&cpus) > 1)
		CPU_CLR((unsigned)next_cpu(&cpus, -1), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

uint64_t
cpu_time_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * APP_SECOND + (uint64_t)used.tv_nsec;
}

void
cpu_usage_add(struct cpu_usage *usage, const struct ulnet_core *core, unsigned index)
{
	struct ulnet_core_info info = {.size = sizeof(info)};
	cpu_set_t own;

	ulnet_core_get_info(core, &info);
	CPU_ZERO(&own);
	sched_getaffinity(0, sizeof(own), &own);
	pthread_mutex_lock(&usage->lock);
	usage->cores[index] = info;
	usage->core_count++;
	usage->shared |= info.cpu >= 0 && CPU_ISSET((unsigned)info.cpu, &usage->used);
	CPU_OR(&usage->used, &usage->used, &own);
	usage->crowded = usage->shared || usage->core_count > (unsigned)CPU_COUNT(&usage->used);
	pthread_mutex_unlock(&usage->lock);
}

/*
 * Remove the management lcore's CPU from @spare. The API does not report that CPU, so remove the
 * CPU of every pinned thread in /proc.
 */
static void
remove_pinned_threads(cpu_set_t *spare)
{
	DIR *threads = opendir("/proc/self/task");
	cpu_set_t cpus;

	if (threads == NULL)
		return;
	for (struct dirent *entry; (entry = readdir(threads)) != NULL;) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		if (sched_getaffinity(thread, sizeof(cpus), &cpus) == 0 && CPU_COUNT(&cpus) == 1)
			CPU_CLR((unsigned)next_cpu(&cpus, -1), spare);
	}
	closedir(threads);
}

static void
append_lcore(char map[LCORE_MAP_SIZE], int lcore, int cpu)
{
	size_t used = strlen(map);

	snprintf(map + used, LCORE_MAP_SIZE - used, "%s%d@%d", used > 0 ? "," : "", lcore, cpu);
}

bool
cpus_place_server(const struct cpu_usage *client, const struct options *options,
		  char map[LCORE_MAP_SIZE])
{
	const struct app_node_opts *node = &options->node;
	unsigned cores = options->clients != 0 ? 1 : client->core_count;
	unsigned needed = cores + node->has_mgmt_lcore;
	int cpu = client->cores[0].cpu;
	cpu_set_t spare;
	bool enough;

	CPU_XOR(&spare, &allowed, &client->used);
	CPU_AND(&spare, &spare, &allowed);
	if (node->has_mgmt_lcore)
		remove_pinned_threads(&spare);
	enough = (unsigned)CPU_COUNT(&spare) >= needed;
	if (CPU_COUNT(&spare) == 0)
		spare = allowed;
	map[0] = '\0';
	for (unsigned i = 0; i < cores; i++) {
		cpu = next_cpu(&spare, cpu);
		append_lcore(map, options->clients != 0 ? 0 : client->cores[i].lcore, cpu);
	}
	if (node->has_mgmt_lcore)
		append_lcore(map, (int)node->mgmt_lcore, next_cpu(&spare, cpu));
	return enough;
}
