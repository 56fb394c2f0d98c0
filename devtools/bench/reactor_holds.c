/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into an SPDK program ahead of libulnet_spdk.so, this times each call that the module
 * makes into libulnet on a reactor. At exit it prints, for each function, the calls, how many took
 * over 1 ms, and the longest. It counts the thread's CPU time, so being preempted does not count,
 * but callbacks, system calls and page faults do. Only SPDK's set-up of a channel is left out.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ulnet/target.h>
#include <ulnet/ulnet.h>

#define LIMIT_NS 1000000

struct tally {
	const char *name;
	atomic_ulong calls, over, longest_ns;
	struct tally *next;
};

static struct tally *tallies;
static _Thread_local unsigned long left_out_ns;

static unsigned long
cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (unsigned long)now.tv_sec * 1000000000 + (unsigned long)now.tv_nsec - left_out_ns;
}

static void
count(struct tally *tally, unsigned long began)
{
	static _Thread_local char thread[16];
	unsigned long took = cpu_ns() - began, longest = tally->longest_ns;

	if (thread[0] == '\0')
		pthread_getname_np(pthread_self(), thread, sizeof(thread));
	if (strncmp(thread, "reactor", strlen("reactor")) != 0)
		return;
	tally->calls++;
	tally->over += took > LIMIT_NS;
	while (took > longest && !atomic_compare_exchange_weak(&tally->longest_ns, &longest, took))
		;
}

static __attribute__((destructor)) void
report(void)
{
	for (const struct tally *tally = tallies; tally != NULL; tally = tally->next)
		if (tally->calls != 0)
			printf("hold %s %lu %lu %lu\n", tally->name, tally->calls, tally->over,
			       tally->longest_ns / 1000);
}

#define TALLY(function)                                                                            \
	static struct tally function##_tally = {.name = #function};                                \
	static __typeof__(function) *function##_real;                                              \
	static __attribute__((constructor)) void function##_find(void)                             \
	{                                                                                          \
		*(void **)&function##_real = dlsym(RTLD_NEXT, #function);                          \
		function##_tally.next = tallies;                                                   \
		tallies = &function##_tally;                                                       \
	}

#define TIMED(function, parameters, ...)                                                           \
	TALLY(function)                                                                            \
	int function parameters                                                                    \
	{                                                                                          \
		unsigned long began = cpu_ns();                                                    \
		int rc = function##_real(__VA_ARGS__);                                             \
                                                                                                   \
		count(&function##_tally, began);                                                   \
		return rc;                                                                         \
	}

TIMED(ulnet_poll, (struct ulnet_core * core), core)
TIMED(ulnet_core_attach, (struct ulnet_engine * engine, uint32_t index, struct ulnet_core **core),
      engine, index, core)
TIMED(ulnet_core_detach_step, (struct ulnet_core * core), core)
TIMED(ulnet_volume_open,
      (struct ulnet_core * core, const struct ulnet_volume_opts *opts,
       struct ulnet_volume **opened),
      core, opts, opened)
TIMED(ulnet_volume_close, (struct ulnet_volume * volume), volume)
TIMED(ulnet_volume_submit,
      (struct ulnet_volume * volume, const struct ulnet_volume_io *args, ulnet_handle_t *handle),
      volume, args, handle)
TIMED(ulnet_volume_cancel, (struct ulnet_volume * volume, ulnet_handle_t handle), volume, handle)
TIMED(ulnet_target_start, (struct ulnet_target * target, struct ulnet_core *core), target, core)
TIMED(ulnet_target_stop, (struct ulnet_target * target, struct ulnet_core *core), target, core)
TIMED(ulnet_target_set_access,
      (struct ulnet_target * target, const char *name, const struct ulnet_target_access *access),
      target, name, access)
TIMED(ulnet_target_list_volumes,
      (struct ulnet_target * target, const char *name, ulnet_target_volume_fn *fn, void *arg),
      target, name, fn, arg)
TALLY(ulnet_backend_complete)

void
ulnet_backend_complete(struct ulnet_backend_io *io, int status)
{
	unsigned long began = cpu_ns();

	ulnet_backend_complete_real(io, status);
	count(&ulnet_backend_complete_tally, began);
}

void *spdk_get_io_channel(void *device);

void *
spdk_get_io_channel(void *device)
{
	unsigned long began = cpu_ns();
	void *(*real)(void *), *channel;

	*(void **)&real = dlsym(RTLD_NEXT, "spdk_get_io_channel");
	channel = real(device);
	left_out_ns += cpu_ns() - began;
	return channel;
}

TALLY(ulnet_engine_create)

/* With --no-huge SPDK's buffers fault on first use. Make them present, as hugepages are. */
int
ulnet_engine_create(const struct ulnet_engine_opts *opts, struct ulnet_engine **engine)
{
	unsigned long began;
	int rc;

	if (mlockall(MCL_CURRENT) != 0)
		perror("reactor-holds: faults in SPDK's memory will count, as mlockall() failed");
	began = cpu_ns();
	rc = ulnet_engine_create_real(opts, engine);
	count(&ulnet_engine_create_tally, began);
	return rc;
}
