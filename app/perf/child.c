/* SPDX-License-Identifier: BSD-3-Clause */
/* The server that a client starts for itself. */
#include "child.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/program.h"
#include "cpus.h"
#include "server.h"

#define START_SECONDS 60
#define STOP_NS (5 * APP_SECOND)
#define READY "ready on "
#define ERROR "ulnet-perf: "

static int
run_child(const struct options *client, int sock, pid_t parent)
{
	static char map[LCORE_MAP_SIZE];
	struct options options = *client;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
		return APP_EXIT_FAILURE;
	signal(SIGINT, SIG_IGN); /* Ctrl-C reaches the client too, which stops the server */
	if (recv(sock, map, sizeof(map), MSG_WAITALL) != sizeof(map))
		return 0;
	dup2(sock, STDOUT_FILENO);
	dup2(sock, STDERR_FILENO);
	close(sock);
	app_hold_log();
	app_set_lcores(&options.node, map);
	options.node.rail_count = 0;
	if (options.server.type == ULNET_NET_TCP) {
		options.node.nid = options.server;
	} else {
		options.server = options.node.nid; /* for a free NID on the client's net */
		options.node.nid = (struct ulnet_nid){0};
	}
	return server_run(&options);
}

int
child_fork(struct child *child, const struct options *options)
{
	struct timeval limit = {.tv_sec = START_SECONDS};
	pid_t parent = getpid();
	int socks[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, socks) != 0)
		goto failed;
	child->pid = fork();
	if (child->pid < 0)
		goto failed;
	if (child->pid == 0) {
		close(socks[0]);
		exit(run_child(options, socks[1], parent));
	}
	close(socks[1]);
	setsockopt(socks[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	child->sock = fdopen(socks[0], "r");
	if (child->sock != NULL)
		return 0;
failed:
	return app_error(APP_EXIT_FAILURE, "cannot start a server (%s): %s", strerror(errno),
			 errno == EPERM || errno == ENOSYS
				 ? "allow socketpair() and fork() in the sandbox"
				 : "check ulimit -u and -n");
}

int
child_start(struct child *child, const char *map, struct ulnet_nid *nid)
{
	char line[LCORE_MAP_SIZE] = "";

	snprintf(line, sizeof(line), "%s", map);
	send(fileno(child->sock), line, sizeof(line), 0);
	while (fgets(line, sizeof(line), child->sock) != NULL) {
		line[strcspn(line, "\n")] = '\0';
		if (strncmp(line, READY, strlen(READY)) == 0 &&
		    ulnet_nid_parse(line + strlen(READY), nid) == 0)
			return 0;
		if (strncmp(line, ERROR, strlen(ERROR)) == 0)
			return app_error(APP_EXIT_FAILURE, "its server: %s", line + strlen(ERROR));
		app_relay(line);
	}
	return app_error(APP_EXIT_FAILURE,
			 "its server did not start: run one with --listen to see why");
}

static int
reap(pid_t pid)
{
	uint64_t deadline = app_now_ns() + STOP_NS;
	int ending = 0;

	kill(pid, SIGTERM);
	kill(pid, SIGCONT);
	while (waitpid(pid, &ending, WNOHANG) == 0) {
		if (app_now_ns() > deadline)
			kill(pid, SIGKILL);
		app_sleep_us(1000);
	}
	return ending;
}

int
child_stop(struct child *child, int status)
{
	char line[APP_LINE_SIZE];
	int ending;

	shutdown(fileno(child->sock), SHUT_WR);
	ending = reap(child->pid);
	/* Relay any further output. A server that ends normally prints nothing after "ready". */
	while (fgets(line, sizeof(line), child->sock) != NULL)
		if (strncmp(line, READY, strlen(READY)) != 0)
			app_relay(line);
	fclose(child->sock);
	if (status != 0 || ending == 0)
		return status;
	return app_error(APP_EXIT_FAILURE,
			 "its server ended with %s %d: run one with --listen to see why",
			 WIFEXITED(ending) ? "status" : "signal",
			 WIFEXITED(ending) ? WEXITSTATUS(ending) : WTERMSIG(ending));
}
