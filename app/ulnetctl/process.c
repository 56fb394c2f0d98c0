/* SPDX-License-Identifier: BSD-3-Clause */
/* The client side of DPDK telemetry: one JSON object in each packet of a unix socket. */
#include "process.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "output.h"

#define TIMEOUT_SECONDS 5
#define REPLY_SIZE 65536
#define BUSY_RETRY_US 20000
#define STOP_CHECK_MS 100

struct search {
	const struct ulnet_nid *nid; /* the wildcard matches every process */
	struct process *first;
	unsigned matches;
	char seen[APP_LINE_SIZE / 2];    /* the NIDs of all processes */
	char failure[APP_LINE_SIZE / 4]; /* the error of a socket that could not be queried */
};

static int
receive(int fd, uint32_t wait_ms, json_t **reply)
{
	uint64_t deadline = app_now_ns() + TIMEOUT_SECONDS * APP_SECOND + wait_ms * APP_MS;
	static char packet[REPLY_SIZE];
	ssize_t got;

	while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, STOP_CHECK_MS) <= 0) {
		if (app_stopping())
			return -EINTR;
		if (app_now_ns() > deadline)
			return -ETIMEDOUT;
	}
	got = recv(fd, packet, sizeof(packet), 0);
	if (got <= 0)
		return -ECONNRESET;
	*reply = json_loadb(packet, (size_t)got, 0, NULL);
	return *reply != NULL ? 0 : -EPROTO;
}

/* The answer is the only member of the reply. -ENODATA if it is null. */
static int
exchange(int fd, const char *command, uint32_t wait_ms, json_t **answer)
{
	json_t *reply = NULL, *member;
	int rc = send(fd, command, strlen(command), MSG_NOSIGNAL) < 0
			 ? -ECONNRESET
			 : receive(fd, wait_ms, &reply);

	if (rc != 0)
		return rc;
	member = json_object_iter_value(json_object_iter(reply));
	*answer = member != NULL && !json_is_null(member) ? json_incref(member) : NULL;
	json_decref(reply);
	return *answer != NULL ? 0 : -ENODATA;
}

json_t *
process_ask(const struct process *process, uint32_t wait_ms, const char *format, ...)
{
	char command[APP_LINE_SIZE];
	json_t *answer = NULL;
	va_list args;
	int rc;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	rc = exchange(process->fd, command, wait_ms, &answer);
	if (rc == -EINTR)
		app_error(0, "interrupted");
	else if (rc != 0)
		app_error(0, "process %d did not answer %s (%s): see whether it still runs",
			  process->pid, command, strerror(-rc));
	return answer;
}

void
process_close(struct process *process)
{
	if (process->fd >= 0)
		close(process->fd);
	json_decref(process->nids);
	*process = (struct process){.fd = -1};
}

static int
connect_to(const char *path, struct process *process)
{
	struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	json_t *greeting = NULL;
	int rc;

	*process = (struct process){.fd = -1};
	if (strlen(path) >= sizeof(addr.sun_path))
		return -ENAMETOOLONG;
	memcpy(addr.sun_path, path, strlen(path));
	process->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (process->fd < 0 ||
	    setsockopt(process->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) != 0 ||
	    connect(process->fd, (struct sockaddr *)&addr, sizeof(addr)) != 0)
		return errno == EAGAIN ? -ETIMEDOUT : -errno;
	rc = receive(process->fd, 0, &greeting);
	if (rc != 0)
		return rc;
	process->pid = (int)number_at(greeting, "pid");
	json_decref(greeting);
	return exchange(process->fd, "/ulnet/nids", 0, &process->nids);
}

/* Retry after a reset: DPDK's telemetry serves 10 clients, and closes further connections. */
static int
open_socket(const char *path, struct process *process)
{
	uint64_t deadline = app_now_ns() + TIMEOUT_SECONDS * APP_SECOND;
	int rc;

	while ((rc = connect_to(path, process)) != 0) {
		process_close(process);
		if (rc != -ECONNRESET || app_now_ns() > deadline)
			break;
		app_sleep_us(BUSY_RETRY_US);
	}
	return rc;
}

static void
visit(struct search *search, const char *path, bool named)
{
	bool matches = false;
	struct process process;
	int rc = open_socket(path, &process);

	/* Skip the socket of a killed process, or of one that is starting or ending. */
	if (!named && (rc == -ECONNREFUSED || rc == -ENOENT || rc == -ENODATA))
		return;
	if (rc != 0) {
		snprintf(search->failure, sizeof(search->failure), "; %.128s cannot be asked: %s",
			 path, rc == -ENODATA ? "it has no ulnet engine" : strerror(-rc));
		return;
	}
	for (size_t i = 0; i < json_array_size(process.nids); i++) {
		const char *text = json_string_value(json_array_get(process.nids, i));
		size_t used = strlen(search->seen);
		struct ulnet_nid nid;

		if (ulnet_nid_parse(text, &nid) != 0)
			continue;
		matches |= search->nid->type == ULNET_NET_ANY || ulnet_nid_equal(&nid, search->nid);
		snprintf(search->seen + used, sizeof(search->seen) - used, " %s", NID_TEXT(&nid));
	}
	if (matches && search->matches++ == 0)
		*search->first = process;
	else
		process_close(&process);
}

static bool
is_finished(const struct search *search)
{
	return app_stopping() || (search->matches > 0 && search->nid->type != ULNET_NET_ANY);
}

static void
visit_all(struct search *search, const char *base)
{
	char pattern[2 * PATH_MAX + 64];
	size_t used = 0;
	glob_t found;

	for (const char *c = base; *c != '\0' && used < 2 * PATH_MAX; c++) {
		if (strchr("*?[\\", *c) != NULL)
			pattern[used++] = '\\';
		pattern[used++] = *c;
	}
	snprintf(pattern + used, sizeof(pattern) - used, "/dpdk/ulnet*/dpdk_telemetry.v2*");
	if (glob(pattern, 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc && !is_finished(search); i++)
			visit(search, found.gl_pathv[i], false);
	globfree(&found);
}

/* Anyone can make a directory in /tmp, so @dir, which is @base or lies in it, must be ours. */
static void
visit_if_own(struct search *search, const char *base, const char *dir)
{
	struct stat info;

	if (lstat(dir, &info) == 0 && info.st_uid == geteuid())
		visit_all(search, base);
}

const char *
runtime_directory(void)
{
	const char *base = getenv("RUNTIME_DIRECTORY");

	if (base == NULL)
		base = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	return base != NULL ? base : "/tmp";
}

static void
search_everywhere(struct search *search, const struct options *options)
{
	const char *base = runtime_directory();
	char private_base[32]; /* used by a process that cannot use the usual directory */

	*search->first = (struct process){.fd = -1};
	if (options->socket != NULL) {
		visit(search, options->socket, true);
		return;
	}
	if (getenv("RUNTIME_DIRECTORY") != NULL) {
		visit_all(search, base);
		return;
	}
	if (strcmp(base, "/tmp") != 0)
		visit_all(search, base);
	visit_if_own(search, "/tmp", "/tmp/dpdk");
	snprintf(private_base, sizeof(private_base), "/tmp/ulnet-%u", geteuid());
	visit_if_own(search, private_base, private_base);
	visit_all(search, SERVICE_DIRECTORY);
}

static int
none_found(const struct search *search, const struct options *options)
{
	char owning[ULNET_NID_STRLEN + 16] = "";

	if (search->nid->type != ULNET_NET_ANY)
		snprintf(owning, sizeof(owning), " that owns %s", NID_TEXT(search->nid));
	return app_error(
		APP_EXIT_FAILURE,
		"found no ulnet process%s in %s%s%s%s: start one, run as its user, or give "
		"its RUNTIME_DIRECTORY or --socket",
		owning, options->socket != NULL ? options->socket : runtime_directory(),
		search->seen[0] != '\0' ? ", only" : "", search->seen, search->failure);
}

int
process_find_owner(const struct options *options, const struct ulnet_nid *nid,
		   struct process *process)
{
	struct search search = {.nid = nid, .first = process};

	search_everywhere(&search, options);
	return search.matches == 0 && options->socket != NULL ? none_found(&search, options) : 0;
}

int
process_choose(const struct options *options, struct process *process)
{
	struct search search = {.nid = &options->node.nid, .first = process};
	bool unsure;

	search_everywhere(&search, options);
	if (search.matches == 0)
		return none_found(&search, options);
	unsure = search.nid->type == ULNET_NET_ANY && search.failure[0] != '\0';
	if (search.matches == 1 && !unsure)
		return 0;
	process_close(process);
	return app_error(APP_EXIT_USAGE, "several ulnet processes run, with%s%s: choose with --nid",
			 search.seen, search.failure);
}
