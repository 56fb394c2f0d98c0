/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Checking, before EAL starts, that the host's limits let it start. When a limit or a sandbox stops
 * EAL, EAL names the step that failed and not the cause, may abort, and can never be started again.
 */

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "engine/eal_start.h"
#include "util/log.h"
#include "util/os.h"

#define CPU_FILE "/sys/devices/system/cpu/cpu%d/topology/core_id"
#define DESCRIPTORS 36        /* for EAL, an engine with one core, a net and one connection */
#define CONTROL_DESCRIPTORS 2 /* more, with the control socket */
#define THREADS 2             /* EAL's, for interrupts and for telemetry */
#define STACK_KIB 128         /* DPDK's telemetry threads overflow a stack of 64 KiB */

static bool
is_in_sysfs(int cpu)
{
	char path[sizeof(CPU_FILE) + 16];

	snprintf(path, sizeof(path), CPU_FILE, cpu);
	return access(path, F_OK) == 0;
}

int
ul_eal_default_cpu(void)
{
	int current = sched_getcpu();
	cpu_set_t allowed;

	if (is_in_sysfs(current))
		return current;
	CPU_ZERO(&allowed);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET((unsigned)cpu, &allowed) && is_in_sysfs(cpu))
			return cpu;
	return -1;
}

/* DPDK's threads get the default stack size: `ulimit -s`, unless the application has changed it. */
static int
check_stack(void)
{
	pthread_attr_t defaults;
	size_t size = 0;

	if (pthread_getattr_default_np(&defaults) != 0)
		return 0;
	pthread_attr_getstacksize(&defaults, &size);
	pthread_attr_destroy(&defaults);
	if (size / 1024 >= STACK_KIB)
		return 0;
	return UL_FAIL(-ENOMEM,
		       "a thread's stack is %zu KiB, and ulnet needs %d: raise `ulimit -s`",
		       size / 1024, STACK_KIB);
}

static int
check_cpus(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return ul_os_fail("sched_getaffinity", errno);
	if (sched_setaffinity(0, sizeof(allowed), &allowed) != 0)
		return ul_os_fail("sched_setaffinity", errno);
	if (ul_eal_default_cpu() < 0)
		return UL_FAIL(-ENOENT,
			       "DPDK finds CPUs in /sys, and " CPU_FILE " is missing: mount sysfs "
			       "on /sys",
			       sched_getcpu());
	return 0;
}

static int
open_one(unsigned index, const char **call)
{
	switch (index) {
	case 0:
		*call = "timerfd_create";
		return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	case 1:
		*call = "socket";
		return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	default:
		*call = "epoll_create1";
		return epoll_create1(EPOLL_CLOEXEC);
	}
}

static int
check_descriptors(unsigned needed)
{
	const char *call = NULL;
	int fds[DESCRIPTORS + CONTROL_DESCRIPTORS], rc = 0;
	unsigned count = 0;

	while (count < needed && (fds[count] = open_one(count, &call)) >= 0)
		count++;
	if (count < needed && errno == EMFILE)
		rc = UL_FAIL(-EMFILE, "ulnet needs %u file descriptors, and only %u are free: %s",
			     needed, count, ul_os_advice(EMFILE));
	else if (count < needed)
		rc = ul_os_fail(call, errno);
	while (count > 0)
		close(fds[--count]);
	return rc;
}

static void *
wait_for_lock(void *lock)
{
	pthread_mutex_lock(lock);
	pthread_mutex_unlock(lock);
	return NULL;
}

static int
check_heap(void)
{
	size_t size = (size_t)UL_EAL_HEAP_MIB << 20;
	void *heap = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return heap != MAP_FAILED ? munmap(heap, size) : ul_os_fail("mmap", errno);
}

/* The threads' stacks and the heap must fit in the address space together, so try both at once. */
static int
check_threads_and_heap(void)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_t threads[THREADS];
	unsigned count = 0;
	int rc = 0;

	pthread_mutex_lock(&lock);
	while (count < THREADS &&
	       (rc = ul_thread_create(&threads[count], wait_for_lock, &lock)) == 0)
		count++;
	rc = rc != 0 ? ul_os_fail("pthread_create", -rc) : check_heap();
	pthread_mutex_unlock(&lock);
	while (count > 0)
		pthread_join(threads[--count], NULL);
	return rc;
}

int
ul_eal_check_host(bool telemetry)
{
	int rc = check_stack();

	if (rc == 0)
		rc = check_cpus();
	if (rc == 0)
		rc = check_descriptors(DESCRIPTORS + (telemetry ? CONTROL_DESCRIPTORS : 0));
	return rc != 0 ? rc : check_threads_and_heap();
}
