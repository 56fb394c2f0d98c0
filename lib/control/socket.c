/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control socket. One thread accepts, and each caller has a thread that blocks on its
 * connection, so a slow command or a caller that stalls delays nobody else. A newcomer always gets
 * in: when slots or descriptors run out, a caller that is not in a command makes way.
 */
#include "control/socket.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/directory.h"
#include "control/rpc.h"
#include "util/fork.h"
#include "util/log.h"
#include "util/os.h"

#define STACK_SIZE (2U << 20) /* jansson parses 2,048 levels by recursion */
#define RETRY_US 10000
#define RETRIES 25 /* without a descriptor, before a caller has to give up its own */

struct caller {
	struct ul_rpc_stream stream; /* first */
	pthread_t thread;
	bool joinable; /* only the accepting thread uses this */
	/* Under the lock. */
	int fd; /* -1 once the thread has finished with it */
	pid_t pid;
	uint64_t active_at;
	bool busy;    /* in a command */
	bool hung_up; /* must start no more commands */
};

static struct {
	pid_t owner; /* the process in which the socket is open, or 0 */
	struct ul_directory directory;
	struct sockaddr_un addr;
	cpu_set_t cpus;
	int listener;
	pthread_t thread;
	atomic_bool stopping;
	pthread_mutex_t lock;
	int spare; /* under the lock: given up to accept a caller when descriptors have run out */
	struct caller callers[UL_MAX_CALLERS];
} server;

static int
start_thread(pthread_t *thread, void *(*fn)(void *), void *arg)
{
	pthread_attr_t attr;
	sigset_t all;
	int rc;

	sigfillset(&all);
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	rc = pthread_attr_setsigmask_np(&attr, &all);
	if (rc == 0)
		rc = pthread_create(thread, &attr, fn, arg);
	pthread_attr_destroy(&attr);
	return -rc;
}

static size_t
read_from(struct ul_rpc_stream *stream, void *data, size_t size)
{
	ssize_t got = TEMP_FAILURE_RETRY(recv(((struct caller *)stream)->fd, data, size, 0));

	return got > 0 ? (size_t)got : 0;
}

static bool
write_to(struct ul_rpc_stream *stream, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(send(((struct caller *)stream)->fd,
						       (const char *)data + done, size - done,
						       MSG_NOSIGNAL));

		if (sent < 0)
			return false;
		done += (size_t)sent;
	}
	return true;
}

static bool
set_busy(struct ul_rpc_stream *stream, bool busy)
{
	struct caller *caller = (struct caller *)stream;
	bool open;

	pthread_mutex_lock(&server.lock);
	open = !caller->hung_up;
	caller->busy = busy && open;
	caller->active_at = ul_monotonic_ns();
	pthread_mutex_unlock(&server.lock);
	return open;
}

/* Close a connection. If the spare is missing, its number becomes the spare without being free. */
static void
close_connection(int *fd)
{
	pthread_mutex_lock(&server.lock);
	if (server.spare < 0)
		server.spare = UL_CLOSE_ON_FORK(dup3(server.listener, *fd, O_CLOEXEC));
	if (server.spare != *fd)
		close(*fd);
	*fd = -1;
	pthread_mutex_unlock(&server.lock);
}

static void *
serve_caller(void *arg)
{
	struct caller *caller = arg;

	ul_rpc_serve(&caller->stream);
	close_connection(&caller->fd);
	return NULL;
}

/* Under the lock. */
static void
hang_up(struct caller *caller)
{
	caller->hung_up = true;
	if (caller->joinable && caller->fd >= 0)
		shutdown(caller->fd, SHUT_RDWR);
}

static void
join(struct caller *caller)
{
	if (caller->joinable)
		pthread_join(caller->thread, NULL);
	caller->joinable = false;
}

static bool
is_connected(const struct caller *caller)
{
	return caller->joinable && caller->fd >= 0;
}

/* Of the process with the most connections, the caller that has been idle longest; or NULL. */
static struct caller *
choose_victim(void)
{
	struct caller *victim = NULL, *end = server.callers + UL_MAX_CALLERS;
	unsigned most = 0;

	for (struct caller *caller = server.callers; caller < end; caller++) {
		unsigned count = 0;

		if (!is_connected(caller) || caller->busy)
			continue;
		for (const struct caller *other = server.callers; other < end; other++)
			count += is_connected(other) && other->pid == caller->pid;
		if (victim == NULL || count > most ||
		    (count == most && caller->active_at < victim->active_at)) {
			victim = caller;
			most = count;
		}
	}
	return victim;
}

/* A slot with no thread, or NULL if all are in commands. With @evict, a caller has to leave. */
static struct caller *
take_slot(bool evict)
{
	struct caller *slot = NULL;

	pthread_mutex_lock(&server.lock);
	for (unsigned i = 0; i < UL_MAX_CALLERS && slot == NULL && !evict; i++)
		if (!is_connected(&server.callers[i]))
			slot = &server.callers[i];
	if (slot == NULL)
		slot = choose_victim();
	if (slot != NULL)
		hang_up(slot);
	pthread_mutex_unlock(&server.lock);
	if (slot != NULL)
		join(slot);
	return slot;
}

static int
start_caller(struct caller *slot, const struct caller *caller)
{
	int rc;

	if (slot == NULL)
		return UL_FAIL(-EBUSY, "the control socket is full of running commands: try again");
	*slot = *caller;
	rc = start_thread(&slot->thread, serve_caller, slot);
	slot->joinable = rc == 0;
	return rc != 0 ? ul_os_fail("pthread_create", -rc) : 0;
}

static void
admit(int fd)
{
	struct caller caller = {.stream = {read_from, write_to, set_busy}, .fd = fd};
	struct caller *evicted;
	struct ucred peer = {0};
	int rc;

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	caller.pid = peer.pid;
	caller.active_at = ul_monotonic_ns();
	rc = start_caller(take_slot(false), &caller);
	if (rc == -EAGAIN && (evicted = take_slot(true)) != NULL)
		rc = start_caller(evicted, &caller);
	if (rc != 0) {
		ul_rpc_refuse(&caller.stream, rc); /* fits the empty socket, so it cannot block */
		close_connection(&caller.fd);
	}
}

static int
accept_caller(void)
{
	return UL_CLOSE_ON_FORK(accept4(server.listener, NULL, NULL, SOCK_CLOEXEC));
}

/* Accept in place of the spare descriptor. Another thread may take the number first. */
static int
accept_with_spare(void)
{
	int fd = -1;

	pthread_mutex_lock(&server.lock);
	if (server.spare >= 0) {
		ul_close(&server.spare);
		fd = accept_caller();
	}
	pthread_mutex_unlock(&server.lock);
	return fd;
}

/* Returns a new connection, or -1 after a pause, since the listener stays readable. */
static int
next_caller(void)
{
	for (unsigned tries = 0; tries < RETRIES && !server.stopping; tries++) {
		int fd = accept_caller();
		bool out_of_descriptors = fd < 0 && (errno == EMFILE || errno == ENFILE);

		if (out_of_descriptors)
			fd = accept_with_spare();
		if (fd >= 0)
			return fd;
		usleep(RETRY_US);
		if (!out_of_descriptors)
			return -1;
	}
	take_slot(true); /* the caller that leaves restores the spare */
	return -1;
}

static void *
accept_callers(void *unused)
{
	(void)unused;
	pthread_setname_np(pthread_self(), "ulnet-control");
	pthread_setaffinity_np(pthread_self(), sizeof(server.cpus), &server.cpus);
	while (!server.stopping) {
		int fd;

		poll(&(struct pollfd){.fd = server.listener, .events = POLLIN}, 1, -1);
		fd = next_caller();
		if (fd >= 0)
			admit(fd);
	}
	return NULL;
}

static int
bind_listener(void *unused)
{
	(void)unused;
	if (bind(server.listener, (struct sockaddr *)&server.addr, sizeof(server.addr)) != 0)
		return -1;
	return listen(server.listener, SOMAXCONN);
}

static int
open_listener(void *unused)
{
	if (server.listener < 0)
		server.listener = UL_CLOSE_ON_FORK(
			socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	/* bind() gives the file the socket's mode, so no other user can ever connect. */
	if (server.listener < 0 || fchmod(server.listener, 0600) != 0)
		return -errno;
	return ul_directory_add_socket(&server.directory, UL_CONTROL_SOCKET, &server.addr,
				       bind_listener, unused);
}

static void
remove_files(void)
{
	if (server.owner != getpid())
		return;
	if (server.addr.sun_path[0] != '\0')
		unlink(server.addr.sun_path);
	ul_directory_close(&server.directory);
}

static void
remove_files_at_exit(void)
{
	atexit(remove_files);
}

static void
release(void)
{
	remove_files();
	ul_close(&server.listener);
	ul_close(&server.spare);
	server.addr.sun_path[0] = '\0';
	server.owner = 0;
}

void
ul_socket_open(const cpu_set_t *cpus)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int rc;

	pthread_once(&once, remove_files_at_exit);
	memset(&server, 0, sizeof(server)); /* in a child of fork() it describes the parent's */
	pthread_mutex_init(&server.lock, NULL);
	server.owner = getpid();
	server.cpus = *cpus;
	server.listener = server.spare = -1;
	rc = ul_directory_open(&server.directory, true, open_listener, NULL);
	if (rc == 0) {
		server.spare = UL_CLOSE_ON_FORK(fcntl(server.listener, F_DUPFD_CLOEXEC, 0));
		rc = start_thread(&server.thread, accept_callers, NULL);
	}
	if (rc != 0) {
		ul_directory_warn(&server.directory, rc);
		release();
	}
}

void
ul_socket_close(void)
{
	if (server.owner != getpid())
		return;
	server.stopping = true;
	shutdown(server.listener, SHUT_RDWR); /* ends the poll() */
	pthread_join(server.thread, NULL);
	pthread_mutex_lock(&server.lock);
	for (unsigned i = 0; i < UL_MAX_CALLERS; i++)
		hang_up(&server.callers[i]);
	pthread_mutex_unlock(&server.lock);
	for (unsigned i = 0; i < UL_MAX_CALLERS; i++)
		join(&server.callers[i]);
	release();
}

const char *
ul_socket_path(void)
{
	return server.addr.sun_path;
}
