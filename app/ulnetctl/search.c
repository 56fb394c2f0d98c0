/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding a running ulnet process. All are asked at once, so a stopped one hides no other. */
#include "search.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "output.h"

#define STOP_CHECK_MS 100
#define OPTIONAL_OWNER_MS 1000 /* a hung process must not delay a ping for long */
#define STOPPED_MS 300         /* for a process that is stopped only for a moment */

struct search {
	const struct options *options;
	const struct ulnet_nid *nid; /* the wildcard matches every process */
	const char *method;          /* a process with this command is preferred; or NULL */
	bool by_host;                /* @nid also matches the process NIDs of that host */
	uint32_t patience_ms;
	uint64_t began_ns;
	glob_t paths;
	struct process *best;
	bool preferred;                  /* @best has @method */
	unsigned matches;                /* processes that are as good as @best */
	char seen[APP_LINE_SIZE / 2];    /* the NIDs of all processes */
	char failure[APP_LINE_SIZE / 4]; /* the error of a socket that could not be queried */
	char stopped[48];                /* names a stopped process */
};

static void
add_base(struct search *search, const char *base)
{
	char pattern[2 * PATH_MAX + 64];
	size_t used = 0;

	for (const char *c = base; *c != '\0' && used < 2 * PATH_MAX; c++) {
		if (strchr("*?[\\", *c) != NULL)
			pattern[used++] = '\\';
		pattern[used++] = *c;
	}
	snprintf(pattern + used, sizeof(pattern) - used, "/dpdk/ulnet*/control.sock*");
	glob(pattern, GLOB_APPEND, NULL, &search->paths);
}

/* Anyone can make a directory in /tmp, so @dir, which is @base or lies in it, must be ours. */
static void
add_if_own(struct search *search, const char *base, const char *dir)
{
	struct stat info;

	if (lstat(dir, &info) == 0 && info.st_uid == geteuid())
		add_base(search, base);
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
find_sockets(struct search *search)
{
	const char *base = runtime_directory();
	char private_base[32]; /* used by a process that cannot use the usual directory */

	if (getenv("RUNTIME_DIRECTORY") != NULL) {
		add_base(search, base);
		return;
	}
	if (strcmp(base, "/tmp") != 0)
		add_base(search, base);
	add_if_own(search, "/tmp", "/tmp/dpdk");
	snprintf(private_base, sizeof(private_base), "/tmp/ulnet-%u", geteuid());
	add_if_own(search, private_base, private_base);
	add_base(search, SERVICE_DIRECTORY);
}

static void
note_failure(struct search *search, const char *path, int rc)
{
	/* Skip the socket of a killed process, or of one that is starting or ending. */
	if (search->options->socket == NULL &&
	    (rc == -ECONNREFUSED || rc == -ECONNRESET || rc == -ENOENT || rc == -ENODATA))
		return;
	snprintf(search->failure, sizeof(search->failure), "; %.128s cannot be asked: %s", path,
		 rc == -ENODATA ? "it has no ulnet engine" : strerror(-rc));
}

/* Keep @process or close it. */
static void
consider(struct search *search, struct process *process)
{
	bool preferred = search->method != NULL && process_command(process, search->method) != NULL;
	bool matches = search->nid->type == ULNET_NET_ANY;

	for (size_t i = 0; i < json_array_size(process->nids); i++) {
		const char *text = json_string_value(json_array_get(process->nids, i));
		size_t used = strlen(search->seen);
		struct ulnet_nid nid;

		if (ulnet_nid_parse(text, &nid) != 0)
			continue;
		snprintf(search->seen + used, sizeof(search->seen) - used, " %s", NID_TEXT(&nid));
		if (search->by_host)
			nid.process = 0;
		matches |= ulnet_nid_equal(&nid, search->nid);
	}
	matches &= search->options->pid == 0 || search->options->pid == process->pid;
	if (matches && preferred && !search->preferred) {
		process_close(search->best);
		search->preferred = true;
		search->matches = 0;
	}
	if (matches && preferred == search->preferred && search->matches++ == 0) {
		*search->best = *process;
		*process = (struct process){.fd = -1};
	}
	process_close(process);
}

/* Whether only one process can match. */
static bool
is_exact(const struct search *search)
{
	return (search->nid->type != ULNET_NET_ANY && !search->by_host) ||
	       search->options->pid != 0;
}

static bool
is_finished(const struct search *search)
{
	return app_stopping() || (search->matches > 0 && is_exact(search));
}

/* Take the answers that have come. Returns whether any process may yet answer. */
static bool
collect(struct search *search, const char *const *paths, struct process *processes,
	struct pollfd *fds, size_t count)
{
	bool waiting = false, late = app_now_ns() - search->began_ns > STOPPED_MS * APP_MS;

	for (size_t i = 0; i < count; i++) {
		if (processes[i].fd >= 0 && fds[i].revents != 0) {
			int rc = process_greet(&processes[i]);

			if (rc == 0)
				consider(search, &processes[i]);
			else
				note_failure(search, paths[i], rc);
			process_close(&processes[i]);
		} else if (processes[i].fd >= 0 && late && process_is_stopped(&processes[i])) {
			snprintf(search->stopped, sizeof(search->stopped),
				 "; process %d is stopped by a signal", processes[i].pid);
			process_close(&processes[i]);
		}
		fds[i] = (struct pollfd){.fd = processes[i].fd, .events = POLLIN};
		waiting |= processes[i].fd >= 0;
	}
	return waiting;
}

static void
ask_all(struct search *search, const char *const *paths, size_t count)
{
	uint64_t deadline = search->began_ns + search->patience_ms * APP_MS;
	struct process *processes = allocate((count + 1) * sizeof(*processes));
	struct pollfd *fds = allocate((count + 1) * sizeof(*fds));

	for (size_t i = 0; i < count; i++) {
		int rc = process_connect(paths[i], &processes[i]);

		fds[i].revents = 0;
		if (rc != 0) {
			note_failure(search, paths[i], rc);
			process_close(&processes[i]);
		}
	}
	while (collect(search, paths, processes, fds, count) && !is_finished(search) &&
	       app_now_ns() < deadline)
		poll(fds, count, STOP_CHECK_MS);
	for (size_t i = 0; i < count; i++) {
		if (processes[i].fd >= 0)
			note_failure(search, paths[i], -ETIMEDOUT);
		process_close(&processes[i]);
	}
	free(fds);
	free(processes);
}

static void
search_everywhere(struct search *search)
{
	*search->best = (struct process){.fd = -1};
	search->began_ns = app_now_ns();
	if (search->options->socket != NULL) {
		ask_all(search, &search->options->socket, 1);
		return;
	}
	search->paths = (glob_t){0};
	find_sockets(search);
	ask_all(search, (const char *const *)search->paths.gl_pathv, search->paths.gl_pathc);
	globfree(&search->paths);
}

static int
none_found(const struct search *search)
{
	const struct options *options = search->options;
	char which[ULNET_NID_STRLEN + 16] = "";

	if (search->nid->type != ULNET_NET_ANY)
		snprintf(which, sizeof(which), " that owns %s", NID_TEXT(search->nid));
	else if (options->pid != 0)
		snprintf(which, sizeof(which), " %d", options->pid);
	return app_error(
		APP_EXIT_FAILURE,
		"found no ulnet process%s in %s%s%s%s%s: start one, run as its user, or give "
		"its RUNTIME_DIRECTORY or --socket",
		which, options->socket != NULL ? options->socket : runtime_directory(),
		search->seen[0] != '\0' ? ", only" : "", search->seen, search->failure,
		search->stopped);
}

int
process_find_owner(const struct options *options, const struct ulnet_nid *nid,
		   struct process *process)
{
	struct search search = {.options = options, .nid = nid, .best = process};
	bool named = names_a_process(options) || options->node.nid.type != ULNET_NET_ANY;

	search.patience_ms = named ? PROCESS_PATIENCE_MS : OPTIONAL_OWNER_MS;
	search_everywhere(&search);
	return search.matches == 0 && names_a_process(options) ? none_found(&search) : 0;
}

static void
search_by_options(struct search *search)
{
	search->nid = &search->options->node.nid;
	search_everywhere(search);
	/* A client that was given an address does not own it, but its user knows it by that. */
	if (search->matches == 0 && search->method == NULL && is_exact(search) &&
	    search->seen[0] != '\0' && search->failure[0] == '\0' && search->stopped[0] == '\0') {
		search->by_host = true;
		search->seen[0] = '\0';
		search_everywhere(search);
	}
}

int
process_choose(const struct options *options, const char *method, enum intent intent,
	       struct process *process)
{
	struct search search = {.options = options,
				.method = method,
				.patience_ms = PROCESS_PATIENCE_MS,
				.best = process};

	search_by_options(&search);
	if (search.matches == 0)
		return none_found(&search);
	if (is_exact(&search))
		return 0;
	if (search.matches == 1 && search.failure[0] == '\0') {
		if (search.stopped[0] == '\0')
			return 0;
		if (search.preferred && intent == INTENT_READ)
			return app_error(0, "warning: asking process %d%s", process->pid,
					 search.stopped);
	}
	process_close(process);
	return app_error(APP_EXIT_USAGE,
			 "several ulnet processes run, with%s%s%s: choose with --nid or --pid",
			 search.seen, search.failure, search.stopped);
}

/* A script for lnetctl cannot choose, and means the host's server rather than a client beside it.
 */
static const char *
mark_of_node(const struct options *options)
{
	return options->as_lnetctl ? "reload" : NULL;
}

int
process_choose_node(const struct options *options, struct process *process)
{
	bool changes = (options->command->traits & TRAIT_CHANGES) != 0;

	return process_choose(options, mark_of_node(options), changes ? INTENT_CHANGE : INTENT_READ,
			      process);
}

bool
process_try_node(const struct options *options, struct process *process)
{
	struct search search = {
		.options = options, .method = mark_of_node(options), .best = process};
	bool named = names_a_process(options) || options->node.nid.type != ULNET_NET_ANY;

	search.patience_ms = named ? PROCESS_PATIENCE_MS : OPTIONAL_OWNER_MS;
	search_by_options(&search);
	if (search.matches != 1)
		process_close(process);
	return search.matches == 1;
}
