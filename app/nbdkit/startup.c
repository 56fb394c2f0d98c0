/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reporting the outcome of the plugin's start to whoever ran nbdkit.
 *
 * nbdkit listens, changes its user, forks, and only then calls .after_fork. The engine cannot start
 * sooner, as its threads would not survive the fork. By then nbdkit's parent process would have
 * exited with status 0, or begun a --run command that hangs on a socket which nobody serves.
 *
 * So a fork handler holds the parent until the child has sent its report through a pipe: lines of
 * text for stderr, and then a NUL if the plugin has started. Without the NUL the parent exits.
 */
#include "startup.h"

#include <errno.h>
#include <fcntl.h>
#include <nbdkit-plugin.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "log.h"

#define CAUSE_SIZE 1024
#define REPORT_SIZE (CAUSE_SIZE + LOG_HELD_SIZE + 32)
#define FD_GAP 64 /* stop searching after this many closed descriptors in a row */
#define STOP_SIGNALS 4

static const int stop_signals[STOP_SIGNALS] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
static struct sigaction nbdkit_actions[STOP_SIGNALS];

static bool awaits_fork;
static bool socket_activated; /* the service manager owns the listening sockets */
static int report_pipe[2] = {-1, -1};
static char cause[CAUSE_SIZE];

/*
 * nbdkit's next listening socket from descriptor @fd on, or -1. Skips inherited sockets, which lack
 * FD_CLOEXEC.
 */
static int
next_listener(int fd)
{
	for (int closed = 0; closed < FD_GAP; fd++) {
		int flags = fcntl(fd, F_GETFD), listening = 0;
		socklen_t size = sizeof(listening);

		closed = flags < 0 ? closed + 1 : 0;
		if (flags >= 0 && (flags & FD_CLOEXEC) &&
		    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0 && listening)
			return fd;
	}
	return -1;
}

/* nbdkit's --unix socket. After a failure its file must go, or the next start gets EADDRINUSE. */
static struct sockaddr_un socket_file;

static void
find_socket_file(void)
{
	socklen_t size = sizeof(socket_file) - 1;
	int fd = socket_activated ? -1 : next_listener(0);

	if (fd < 0 || getsockname(fd, (struct sockaddr *)&socket_file, &size) != 0 ||
	    socket_file.sun_family != AF_UNIX)
		socket_file.sun_path[0] = '\0';
}

static void
remove_socket_file(void)
{
	if (socket_file.sun_path[0] != '\0')
		unlink(socket_file.sun_path);
}

static _Noreturn void
give_up(int status)
{
	remove_socket_file();
	_exit(status);
}

static void
on_stop_signal(int number)
{
	give_up(128 + number);
}

/* nbdkit's handlers only set a flag, which nbdkit does not read before the plugin has started. */
static void
take_stop_signals(void)
{
	struct sigaction action = {.sa_handler = on_stop_signal};

	find_socket_file();
	for (unsigned i = 0; i < STOP_SIGNALS; i++)
		sigaction(stop_signals[i], &action, &nbdkit_actions[i]);
}

static void
return_stop_signals(void)
{
	for (unsigned i = 0; i < STOP_SIGNALS; i++)
		sigaction(stop_signals[i], &nbdkit_actions[i], NULL);
}

static void
print_lines(char *text)
{
	char *rest;

	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		nbdkit_error("%s", line);
}

static void
close_end(int end)
{
	close(report_pipe[end]);
	report_pipe[end] = -1;
}

/* Ignore a fork before nbdkit listens: a filter made it, and the child is not the server. */
static void
before_fork(void)
{
	if (!awaits_fork || next_listener(0) < 0)
		return;
	awaits_fork = false;
	if (pipe2(report_pipe, O_CLOEXEC) != 0) {
		nbdkit_error("cannot make a pipe (%s): raise ulimit -n", strerror(errno));
		find_socket_file();
		give_up(EXIT_FAILURE);
	}
	/* Not after the fork: nbdkit's handler would write to a pipe that the child watches too. */
	take_stop_signals();
}

static void
in_child(void)
{
	if (report_pipe[0] < 0)
		return;
	close_end(0);
	return_stop_signals();
}

static void
explain_silence(void)
{
	int status = 0;

	if (TEMP_FAILURE_RETRY(wait(&status)) > 0 && WIFSIGNALED(status))
		nbdkit_error("the server was killed while it started: %s",
			     strsignal(WTERMSIG(status)));
	else
		nbdkit_error("the server ended before the plugin had started: check that its user "
			     "may write the --pidfile, or add -f to see the error");
}

static void
in_parent(void)
{
	char report[REPORT_SIZE + 1];
	int fork_errno = errno;
	size_t used = 0;
	ssize_t got;

	if (report_pipe[0] < 0)
		return;
	close_end(1);
	while ((got = TEMP_FAILURE_RETRY(read(report_pipe[0], report + used, REPORT_SIZE - used))) >
	       0)
		used += (size_t)got;
	close_end(0);
	if (used == 0) {
		/* Without a child the fork has failed, which nbdkit reports. */
		if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0 &&
		    (fork_errno == EAGAIN || fork_errno == ENOMEM)) {
			remove_socket_file();
			return_stop_signals();
			errno = fork_errno;
			return;
		}
		explain_silence();
		give_up(EXIT_FAILURE);
	}
	report[used] = '\0';
	print_lines(report);
	if (report[used - 1] != '\0')
		give_up(EXIT_FAILURE);
	return_stop_signals();
}

int
startup_prepare(void)
{
	int error = pthread_atfork(before_fork, in_parent, in_child);

	if (error != 0) {
		nbdkit_error("cannot register a fork handler: %s", strerror(error));
		return -1;
	}
	socket_activated = next_listener(0) >= 0;
	awaits_fork = !socket_activated;
	return 0;
}

void
startup_begin(void)
{
	awaits_fork = false;
	take_stop_signals();
}

int
startup_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	log_printable(cause);
	return -1;
}

/* Returns false if the parent was killed. The user then expects no server, so the start fails. */
static bool
send_report(const char *report, bool started)
{
	size_t length = strlen(report) + started;
	bool sent = TEMP_FAILURE_RETRY(write(report_pipe[1], report, length)) == (ssize_t)length;

	close_end(1);
	return sent;
}

int
startup_end(bool started)
{
	char report[REPORT_SIZE];
	const char *held = log_release();
	const char *last = log_last_warning();

	if (started)
		snprintf(report, sizeof(report), "%s", held);
	else if (last != NULL)
		snprintf(report, sizeof(report), "%s (last warning: %s)", cause, last);
	else
		snprintf(report, sizeof(report), "%s", cause);
	/*
	 * Restore nbdkit's handlers first: the parent's --run command may stop the server at once.
	 */
	return_stop_signals();
	if (report_pipe[1] >= 0)
		return send_report(report, started) && started ? 0 : -1;
	print_lines(report);
	if (!started)
		remove_socket_file();
	return started ? 0 : -1;
}
