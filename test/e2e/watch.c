/* SPDX-License-Identifier: BSD-3-Clause */
/* A seccomp filter reports each system call to another thread, which counts it and lets it go on.
 */
#include "watch.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXEMPT 0x756c6e74L /* a system call with this first argument is not counted */
#define NOT_YET (-2)

static atomic_int listener = NOT_YET, last_syscall;
static atomic_uint syscalls;
static _Thread_local unsigned allocations;

#define COUNTED(name, parameters, arguments)                                                       \
	void *__libc_##name parameters;                                                            \
	void *name parameters;                                                                     \
	void *name parameters                                                                      \
	{                                                                                          \
		allocations++;                                                                     \
		return __libc_##name arguments;                                                    \
	}

COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, (void *old, size_t size), (old, size))
COUNTED(memalign, (size_t alignment, size_t size), (alignment, size))

void *aligned_alloc(size_t alignment, size_t size);
int posix_memalign(void **memory, size_t alignment, size_t size);

void *
aligned_alloc(size_t alignment, size_t size)
{
	return memalign(alignment, size);
}

int
posix_memalign(void **memory, size_t alignment, size_t size)
{
	*memory = memalign(alignment, size);
	return *memory != NULL ? 0 : ENOMEM;
}

static void *
supervise(void *arg)
{
	while (listener == NOT_YET)
		usleep(100);
	while (listener >= 0) {
		struct seccomp_notif call = {0};
		struct seccomp_notif_resp answer = {.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};

		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
			continue;
		syscalls++;
		last_syscall = call.data.nr;
		answer.id = call.id;
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
	return arg;
}

bool
watch_install(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, EXEMPT, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
	};
	struct sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};
	pthread_t supervisor;

	if (pthread_create(&supervisor, NULL, supervise, NULL) != 0)
		return false;
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
	return listener >= 0;
}

void
watch_begin(void)
{
	syscalls = 0;
	allocations = 0;
}

struct watch_counts
watch_end(void)
{
	return (struct watch_counts){syscalls, allocations, last_syscall};
}

void
watch_yield(void)
{
	syscall(SYS_sched_yield, EXEMPT);
}
