/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reloading. All that can be known to be wrong with the files is found before anything changes. An
 * open net keeps its tunables, so a change to those is reported and waits for a restart.
 */
#include "common/reload.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <ulnet/control.h>

#include "common/config.h"

#define WAIT_SECONDS 30 /* for another reload, which may be stuck on a disk */

static struct {
	struct app_server *server;
	struct ulnet_engine *engine;
	app_reload_fn *own;
	void *arg;
	sem_t hangups;
	pthread_t thread;
	atomic_bool ending;
	pthread_mutex_t lock;
} reloader = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct ulnet_config_net
net_in(const struct ulnet_config *config, const struct ulnet_nid *nid)
{
	struct ulnet_config_net net = {.size = sizeof(net)};

	ulnet_config_net_for(config, nid, &net);
	return net;
}

static bool
has_text(const char *const *list, const char *text)
{
	while (*list != NULL && strcmp(*list, text) != 0)
		list++;
	return *list != NULL;
}

static bool
is_subset(const char *const *part, const char *const *whole)
{
	while (*part != NULL && has_text(whole, *part))
		part++;
	return *part == NULL;
}

static bool
has_other_tunables(const struct ulnet_config *before, const struct ulnet_config *after)
{
	const struct app_server *server = reloader.server;

	for (unsigned i = 0; i < server->nid_count; i++) {
		const char *const *old = net_in(before, &server->nids[i]).settings;
		const char *const *new = net_in(after, &server->nids[i]).settings;
		struct ulnet_net *net;

		if (ulnet_net_find(reloader.engine, &server->nids[i], &net) == 0 &&
		    (!is_subset(old, new) || !is_subset(new, old)))
			return true;
	}
	return false;
}

static void
report_what_waits(const struct ulnet_config *config, json_t *report)
{
	json_t *list = json_array();

	if (has_other_tunables(reloader.server->node.config, config)) {
		app_log(ULNET_LOG_WARNING,
			"warning: the files have other tunables, which need a restart");
		json_array_append_new(list, json_string("tunables"));
	}
	json_object_set_new(report, "needs_restart", list);
}

static int
load(struct ulnet_config **config)
{
	const struct app_node_opts *node = &reloader.server->node;
	struct ulnet_config_opts opts = {
		.size = sizeof(opts),
		.files = node->files,
		.settings = node->settings,
	};
	struct stat info;

	if (node->config == NULL)
		return ulnet_command_fail(-ENOENT,
					  "there is nothing to reload: start with --config FILE");
	for (const char *const *file = node->files; *file != NULL; file++)
		if (stat(*file, &info) == 0 && S_ISFIFO(info.st_mode))
			return ulnet_command_fail(
				-ESPIPE,
				"%s is a pipe, which cannot be read again: start with a file",
				*file);
	return ulnet_config_load(&opts, config);
}

static int
reload_locked(json_t *report)
{
	struct ulnet_config_apply_opts how = app_server_how(reloader.server), check = how;
	const char *outcome = "nothing was reloaded";
	struct ulnet_config *config = NULL;
	int rc = load(&config);

	check.flags |= ULNET_CONFIG_CHECK;
	if (rc == 0)
		rc = ulnet_config_apply(reloader.engine, config, &check);
	if (rc == 0 && reloader.own != NULL &&
	    (rc = reloader.own(config, report, reloader.arg)) == 0)
		outcome = "only the volumes were reloaded";
	if (rc == 0)
		rc = ulnet_config_apply(reloader.engine, config, &how);
	if (rc == 0)
		report_what_waits(config, report);
	ulnet_config_destroy(config);
	return rc == 0 ? 0 : ulnet_command_fail(rc, "%s: %s", outcome, ulnet_last_error());
}

static int
reload(const json_t *params, json_t **result, void *unused)
{
	struct timespec deadline;
	int rc;

	(void)params;
	(void)unused;
	*result = json_object();
	if (*result == NULL)
		return ulnet_command_fail(-ENOMEM, "nothing was reloaded: out of memory");
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += WAIT_SECONDS;
	if (pthread_mutex_timedlock(&reloader.lock, &deadline) != 0)
		return ulnet_command_fail(
			-EBUSY, "an earlier reload has not ended: see whether a disk hangs");
	sd_notify(0, "RELOADING=1");
	rc = reload_locked(*result);
	sd_notifyf(0, "READY=1\nSTATUS=%s",
		   rc == 0 ? "" : "The latest reload failed: see the log.");
	pthread_mutex_unlock(&reloader.lock);
	if (rc == 0)
		app_log(ULNET_LOG_WARNING, "reloaded the configuration");
	else
		app_log(ULNET_LOG_ERROR, "%s", ulnet_last_error());
	return rc;
}

static void
on_hangup(int number)
{
	int saved_errno = errno;

	(void)number;
	sem_post(&reloader.hangups);
	errno = saved_errno;
}

void
app_reload_init(void)
{
	sigset_t hangup;

	sem_init(&reloader.hangups, 0, 0);
	sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_hangup, .sa_flags = SA_RESTART},
		  NULL);
	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	pthread_sigmask(SIG_UNBLOCK, &hangup, NULL);
}

static void *
answer_hangups(void *unused)
{
	pthread_setname_np(pthread_self(), "ulnet-reload");
	for (;;) {
		json_t *report = NULL;

		if (sem_wait(&reloader.hangups) != 0)
			continue;
		while (sem_trywait(&reloader.hangups) == 0)
			; /* one reload answers every signal so far */
		if (reloader.ending)
			return NULL;
		reload(NULL, &report, unused);
		json_decref(report);
	}
}

static const struct ulnet_command command = {
	.size = sizeof(command),
	.name = "reload",
	.help = "Reads the configuration files again, as SIGHUP does.",
	.fn = reload,
};

int
app_reload_start(struct app_server *server, struct ulnet_engine *engine, app_reload_fn *own,
		 void *arg)
{
	int rc;

	reloader.server = server;
	reloader.engine = engine;
	reloader.own = own;
	reloader.arg = arg;
	if (ulnet_command_add(engine, &command, NULL) != 0)
		return app_error(APP_EXIT_FAILURE, "%s", ulnet_last_error());
	rc = pthread_create(&reloader.thread, NULL, answer_hangups, NULL);
	if (rc == 0) {
		pthread_setaffinity_np(reloader.thread, sizeof(server->cpus), &server->cpus);
		return 0;
	}
	ulnet_command_remove(engine, command.name);
	return app_error(APP_EXIT_FAILURE,
			 "cannot start a thread (%s): raise `ulimit -u`, `ulimit -v` or the "
			 "cgroup's pids.max",
			 strerror(rc));
}

void
app_reload_stop(void)
{
	sd_notify(0, "STOPPING=1");
	ulnet_command_remove(reloader.engine, command.name);
	reloader.ending = true;
	sem_post(&reloader.hangups);
	pthread_join(reloader.thread, NULL);
}
