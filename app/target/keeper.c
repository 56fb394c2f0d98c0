/* SPDX-License-Identifier: BSD-3-Clause */
/* The keeper outlives the target, syncs its stores, and marks their records clean. */
#include "keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backing.h"
#include "common/program.h"

static void
end_runs(const struct keeper *keeper)
{
	struct store *stores = keeper->stores;

	for (unsigned i = 0; i < keeper->store_count; i++)
		if (!stores[i].read_only)
			store_mark_closing(&stores[i]);
	for (unsigned i = 0; i < keeper->store_count; i++) {
		stores[i].sync_error = store_end_run(&stores[i]);
		if (store_was_truncated(&stores[i]))
			state_note_truncation(&stores[i]);
	}
}

/* A new session, name and signal mask shield the keeper from signals meant for the target. */
static _Noreturn void
keep(const struct keeper *keeper, int pipe)
{
	sigset_t signals;
	char byte;

	sigfillset(&signals);
	sigdelset(&signals, SIGBUS);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	setsid();
	prctl(PR_SET_NAME, "ulnet-keeper");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	while (read(pipe, &byte, 1) < 0 && errno == EINTR)
		;
	end_runs(keeper);
	_exit(0);
}

int
keeper_start(struct keeper *keeper, struct store *stores, unsigned count)
{
	int ends[2];

	*keeper = (struct keeper){.stores = stores, .store_count = count};
	if (pipe2(ends, O_CLOEXEC) != 0)
		return app_error(APP_EXIT_FAILURE, "cannot make a pipe (%s): raise `ulimit -n`",
				 strerror(errno));
	keeper->pid = fork();
	if (keeper->pid == 0) {
		close(ends[1]);
		keep(keeper, ends[0]);
	}
	if (keeper->pid < 0) {
		app_error(0,
			  "cannot start a process (%s): raise `ulimit -u` or the cgroup's pids.max",
			  strerror(errno));
		close(ends[1]);
	}
	close(ends[0]);
	keeper->pipe = ends[1];
	return keeper->pid < 0 ? APP_EXIT_FAILURE : 0;
}

int
keeper_finish(struct keeper *keeper)
{
	bool was_killed = waitpid(keeper->pid, NULL, WNOHANG) != 0;
	int status = 0, rc = 0;

	close(keeper->pipe);
	if (was_killed)
		end_runs(keeper);
	else if (TEMP_FAILURE_RETRY(waitpid(keeper->pid, &status, 0)) < 0 || status != 0)
		return app_error(
			APP_EXIT_FAILURE,
			"ulnet-keeper was killed, so the volumes may not have been synced");
	for (const struct store *store = keeper->stores;
	     store != keeper->stores + keeper->store_count; store++)
		if (store->sync_error != 0)
			rc = app_error(
				APP_EXIT_FAILURE,
				"volume %s: a sync failed (%s), so writes may be lost: check %s",
				store->name, strerror(-store->sync_error), store->path);
	return rc;
}
