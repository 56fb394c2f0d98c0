/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The keeper is a child process that ends the files' runs if the target dies. Linux reports a
 * failed write-back only to descriptors that were open before the failure was first reported, so
 * the next target could not tell whether a killed target had lost writes. The keeper has such
 * descriptors, and it holds the files' locks until it is done.
 *
 * The target sends it each file with a socket of that file's own, which a thread of the keeper then
 * watches. The socket's end without a DROP means that the target has died.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backing.h"

enum word {
	KEPT = 'k', /* from the keeper */
	GROWN = 'g',
	DROP = 'd',
};

/* The descriptors that travel with a file. */
enum {
	SOCKET_FD,
	FILE_FD,
	OWN_FD,
	FDS,
};

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(FDS * sizeof(int))];
};

static pid_t keeper;
static int keeper_socket = -1;
static pthread_rwlock_t keeping = PTHREAD_RWLOCK_INITIALIZER; /* read-locked for each file */

static void
say(int socket, enum word word)
{
	TEMP_FAILURE_RETRY(send(socket, &(char){(char)word}, 1, MSG_NOSIGNAL | MSG_DONTWAIT));
}

/* The next word, or 0 at the end. */
static int
hear(int socket)
{
	char word;

	return TEMP_FAILURE_RETRY(recv(socket, &word, 1, 0)) == 1 ? word : 0;
}

static void *
keep_file(void *arg)
{
	struct file *file = arg;
	int socket = file->keeper_fd, word;

	pthread_rwlock_rdlock(&keeping);
	file->keeper_fd = -1;
	file_move_canary(file);
	say(socket, KEPT);
	while ((word = hear(socket)) == GROWN)
		file_move_canary(file);
	if (word != DROP)
		state_end_run(file);
	file_release(file);
	free(file);
	close(socket);
	pthread_rwlock_unlock(&keeping);
	return NULL;
}

/* Make the target's copy of a file the keeper's. Closing its socket tells the target of a failure.
 */
static void
adopt(struct file *file, const int fds[FDS])
{
	void *shared = shmat(file->shared_id, NULL, 0);
	pthread_t thread;

	file->keeper_fd = fds[SOCKET_FD];
	file->fd = fds[FILE_FD];
	file->own_fd = fds[OWN_FD];
	file->shared = (intptr_t)shared != -1 ? shared : NULL;
	file->canary_moves = 0;
	file->stage = FILE_CLOSING;
	pthread_mutex_init(&file->growing, NULL);
	pthread_mutex_init(&file->syncing, NULL);
	if (file->shared != NULL && file->own_fd >= 0 &&
	    pthread_create(&thread, NULL, keep_file, file) == 0) {
		pthread_detach(thread);
		return;
	}
	file_release(file);
	close(fds[SOCKET_FD]);
	free(file);
}

/* Returns false once the target has gone. */
static bool
receive_file(int socket)
{
	struct file *file = malloc(sizeof(*file));
	struct iovec data = {file, file != NULL ? sizeof(*file) : 0};
	union control control = {0};
	struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
	int fds[FDS] = {-1, -1, -1};
	ssize_t length;

	/* Without room for them, Linux closes the descriptors. */
	if (file != NULL) {
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_TRUNC));
	if (length <= 0 || file == NULL) {
		free(file);
		return length > 0;
	}
	if (message.msg_controllen != 0)
		memcpy(fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
	adopt(file, fds);
	return true;
}

/* A new session, name and signal mask shield the keeper from signals meant for the target. */
static _Noreturn void
keep(int socket)
{
	sigset_t signals;

	sigfillset(&signals);
	sigdelset(&signals, SIGBUS);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	setsid();
	prctl(PR_SET_NAME, "ulnet-keeper");
	/* Keep the standard descriptors' numbers taken, but let go of the target's pipes. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(socket, fd);
	ulnet_log_set_level(ULNET_LOG_NONE);
	while (receive_file(socket))
		;
	pthread_rwlock_wrlock(&keeping);
	_exit(0);
}

int
keeper_start(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return app_error(APP_EXIT_FAILURE, "cannot make a socket (%s): raise `ulimit -n`",
				 strerror(errno));
	keeper = fork();
	if (keeper == 0) {
		close(ends[1]);
		keep(ends[0]);
	}
	if (keeper < 0) {
		app_error(0,
			  "cannot start a process (%s): raise `ulimit -u` or the cgroup's pids.max",
			  strerror(errno));
		close(ends[1]);
	} else {
		keeper_socket = ends[1];
	}
	close(ends[0]);
	return keeper < 0 ? APP_EXIT_FAILURE : 0;
}

void
keeper_finish(void)
{
	close(keeper_socket);
	TEMP_FAILURE_RETRY(waitpid(keeper, NULL, 0));
}

static bool
send_file(struct file *file, int socket)
{
	const int fds[FDS] = {socket, file->fd, file->own_fd};
	struct iovec data = {file, offsetof(struct file, stage)};
	union control control = {0};
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(sizeof(fds)),
	};

	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	control.header.cmsg_len = CMSG_LEN(sizeof(fds));
	memcpy(CMSG_DATA(&control.header), fds, sizeof(fds));
	return TEMP_FAILURE_RETRY(sendmsg(keeper_socket, &message, MSG_NOSIGNAL)) > 0;
}

void
keeper_add(struct file *file)
{
	int ends[2];
	bool sent;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
		sent = send_file(file, ends[0]);
		close(ends[0]);
		if (sent && hear(ends[1]) == KEPT) {
			file->keeper_fd = ends[1];
			return;
		}
		close(ends[1]);
	}
	app_log(ULNET_LOG_WARNING,
		"volume %s: ulnet-keeper has died or lacks resources, so a crash of the target "
		"will "
		"count as a loss: check `ulimit -n` and `ulimit -u`, and restart the target",
		file->name);
}

void
keeper_note_growth(const struct file *file)
{
	if (file->keeper_fd >= 0)
		say(file->keeper_fd, GROWN);
}

void
keeper_drop(struct file *file)
{
	if (file->keeper_fd < 0)
		return;
	TEMP_FAILURE_RETRY(send(file->keeper_fd, &(char){DROP}, 1, MSG_NOSIGNAL));
	hear(file->keeper_fd);
	close(file->keeper_fd);
	file->keeper_fd = -1;
}
