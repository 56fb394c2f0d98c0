/* SPDX-License-Identifier: BSD-3-Clause */
/* deny EPERM|ENOSYS CALL[,CALL...] COMMAND...: run a command in a sandbox that refuses those calls.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALL(name)                                                                                 \
	{                                                                                          \
#name, SYS_##name                                                                  \
	}
#define CALL_COUNT (sizeof(calls) / sizeof(calls[0]))

static const struct {
	const char *name;
	unsigned number;
} calls[] = {
	CALL(epoll_create1),
	CALL(eventfd2),
	CALL(fallocate),
	CALL(get_mempolicy),

	CALL(io_uring_enter),
	CALL(io_uring_register),
	CALL(io_uring_setup),
	CALL(madvise),
	CALL(mbind),
	CALL(membarrier),
	CALL(memfd_create),
	CALL(mlock),
	CALL(move_pages),
	CALL(process_vm_readv),
	CALL(process_vm_writev),
	CALL(sched_setaffinity),
	CALL(set_mempolicy),
	CALL(socket),
	CALL(socketpair),
	CALL(timerfd_create),
	CALL(userfaultfd),
};

static int
deny(const char *name, unsigned error)
{
	for (size_t i = 0; i < CALL_COUNT; i++) {
		struct sock_filter rules[] = {
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, 0, 1),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		};
		struct sock_fprog filter = {sizeof(rules) / sizeof(rules[0]), rules};

		if (strcmp(name, calls[i].name) == 0)
			return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
	}
	errno = EINVAL;
	return -1;
}

int
main(int argc, char **argv)
{
	if (argc < 4 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
		return 126;
	for (const char *name; (name = strsep(&argv[2], ",")) != NULL;) {
		if (deny(name, strcmp(argv[1], "ENOSYS") == 0 ? ENOSYS : EPERM) != 0) {
			perror(name);
			return 126;
		}
	}
	execvp(argv[3], argv + 3);
	perror(argv[3]);
	return 127;
}
