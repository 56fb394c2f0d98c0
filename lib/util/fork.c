/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Closing ulnet's descriptors in a child of fork(). The parent's fork() returns once the child has
 * closed them, so a NID that the parent releases next is free at once.
 */
#include "util/fork.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/base.h"

#define CHILD_WAIT_MS 5000 /* reached only if the child is stopped, as by a debugger */

struct identity {
	dev_t device;
	ino_t inode; /* 0 if the descriptor of this number is not ulnet's */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* held across fork() */
static struct identity *noted;                           /* indexed by descriptor */
static size_t noted_size;
static int closed_pipe[2]; /* end of file tells the parent that the child is done */

static bool
is_still_open(size_t fd)
{
	struct stat info;

	return noted[fd].inode != 0 && fstat((int)fd, &info) == 0 &&
	       info.st_ino == noted[fd].inode && info.st_dev == noted[fd].device;
}

static void
before_fork(void)
{
	pthread_mutex_lock(&lock);
	if (pipe2(closed_pipe, O_CLOEXEC) != 0)
		closed_pipe[0] = closed_pipe[1] = -1;
}

static void
after_fork_in_parent(void)
{
	struct pollfd end = {.fd = closed_pipe[0], .events = POLLIN};
	int saved_errno = errno;

	if (end.fd >= 0) {
		close(closed_pipe[1]);
		TEMP_FAILURE_RETRY(poll(&end, 1, CHILD_WAIT_MS));
		close(end.fd);
	}
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
}

static void
after_fork_in_child(void)
{
	for (size_t fd = 0; fd < noted_size; fd++) {
		if (is_still_open(fd))
			close((int)fd);
		noted[fd].inode = 0;
	}
	if (closed_pipe[0] >= 0) {
		close(closed_pipe[0]);
		close(closed_pipe[1]);
	}
	pthread_mutex_unlock(&lock);
}

static void
register_handlers(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void
ul_fork_lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_handlers);
	pthread_mutex_lock(&lock);
}

static bool
make_room(size_t fd)
{
	size_t size = 2 * fd + 64;
	struct identity *grown;

	if (fd < noted_size)
		return true;
	grown = reallocarray(noted, size, sizeof(*noted));
	if (grown == NULL)
		return false;
	memset(grown + noted_size, 0, (size - noted_size) * sizeof(*noted));
	noted = grown;
	noted_size = size;
	return true;
}

int
ul_fork_note_and_unlock(int fd)
{
	int saved_errno = errno;
	struct stat info;

	if (fd >= 0 && fstat(fd, &info) == 0 && make_room((size_t)fd))
		noted[fd] = (struct identity){info.st_dev, info.st_ino};
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
	return fd;
}

void
ul_fork_forget(int fd)
{
	ul_fork_lock();
	if (fd >= 0 && (size_t)fd < noted_size)
		noted[fd].inode = 0;
	pthread_mutex_unlock(&lock);
}
