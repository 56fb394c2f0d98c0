/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls to the operating system that must not disturb the application. */
#include "util/os.h"

#include <fcntl.h>
#include <limits.h>
#include <numaif.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/fork.h"
#include "util/log.h"

#define MAX_NODES 1024
#define LONG_BITS (8 * sizeof(unsigned long))

void
ul_write_signals_block(struct ul_write_signals *signals)
{
	static const int numbers[] = {SIGPIPE, SIGXFSZ};
	sigset_t pending;

	sigpending(&pending);
	sigemptyset(&signals->ours);
	for (size_t i = 0; i < UL_COUNT(numbers); i++)
		if (!sigismember(&pending, numbers[i]))
			sigaddset(&signals->ours, numbers[i]);
	pthread_sigmask(SIG_BLOCK, &signals->ours, &signals->mask_before);
}

void
ul_write_signals_discard(const struct ul_write_signals *signals)
{
	int saved_errno = errno;

	while (sigtimedwait(&signals->ours, NULL, &(struct timespec){0}) > 0)
		;
	pthread_sigmask(SIG_SETMASK, &signals->mask_before, NULL);
	errno = saved_errno;
}

void
ul_reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			(void)open("/", O_PATH | O_CLOEXEC); /* takes the lowest free number */
}

void
ul_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

int
ul_read_number(int fallback, const char *path_format, ...)
{
	char path[PATH_MAX], line[16];
	int number = fallback;
	va_list args;
	FILE *file;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	file = fopen(path, "re");
	if (file == NULL)
		return fallback;
	if (fgets(line, sizeof(line), file) != NULL)
		number = (int)strtol(line, NULL, 10);
	fclose(file);
	return number;
}

void
ul_bind_to_node(void *addr, size_t size, int node, int policy)
{
	unsigned long nodes[MAX_NODES / LONG_BITS] = {0};

	if (node < 0 || node >= MAX_NODES)
		return;
	nodes[(size_t)node / LONG_BITS] = 1UL << (size_t)node % LONG_BITS;
	mbind(addr, size, policy, nodes, MAX_NODES + 1, 0);
}

int
ul_thread_create(pthread_t *thread, void *(*fn)(void *), void *arg)
{
	sigset_t all, before;
	int rc;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	rc = pthread_create(thread, NULL, fn, arg);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -rc;
}

int
ul_memfd_create(const char *name, size_t size, unsigned flags)
{
	int fd = UL_CLOSE_ON_FORK(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | flags));
	struct ul_write_signals signals;
	int rc;

	if (fd < 0)
		return -errno;
	ul_write_signals_block(&signals);
	rc = ftruncate(fd, (off_t)size);
	ul_write_signals_discard(&signals);
	if (rc == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
		return fd;
	rc = -errno;
	close(fd);
	return rc;
}

const char *
ul_os_advice(int error)
{
	switch (error) {
	case EMFILE:
		return "raise `ulimit -n`";
	case ENFILE:
		return "raise the sysctl fs.file-max";
	case ENOSPC:
		return "raise the sysctl fs.epoll.max_user_watches";
	case EFBIG:
		return "raise `ulimit -f`, which counts shared memory as a file";
	case EAGAIN:
		return "raise `ulimit -u` or the cgroup's pids.max; or, if a stack of `ulimit -s` "
		       "does not fit, `ulimit -v` and `ulimit -d`";
	case EPERM:
	case EACCES:
	case ENOSYS:
	case EAFNOSUPPORT:
		return "allow the call in the sandbox's seccomp or security profile";
	default:
		return "free some memory, or raise `ulimit -v` and `ulimit -d`";
	}
}

int
ul_os_fail(const char *call, int error)
{
	return UL_FAIL(-error, "%s() failed (%s): %s", call, strerror(error), ul_os_advice(error));
}
