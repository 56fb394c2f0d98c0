/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Starting EAL so that any failure is one line on stderr.
 *
 * Depending on its release and on the mistake, EAL prints pages of usage, calls exit() or aborts.
 * So EAL's output is captured during its start, and an exit or abort in that time becomes an error.
 */
#include "common/eal.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ulnet/log.h>
#include <unistd.h>

#include "common/program.h"

#define EAL_FAILED "EAL cannot start"
#define EAL_PREFIX "EAL: "

/* A stdio stream that is replaced by a buffer. */
struct capture {
	FILE *original;
	char *text;
	size_t size;
};

static struct capture out, err;
static bool starting, has_args;

static void
capture_begin(struct capture *capture, FILE **stream)
{
	FILE *buffer = open_memstream(&capture->text, &capture->size);

	capture->original = *stream;
	if (buffer != NULL)
		*stream = buffer;
}

static void
capture_end(struct capture *capture, FILE **stream)
{
	FILE *buffer = *stream;

	*stream = capture->original;
	if (buffer != capture->original)
		fclose(buffer);
}

static void
end_start(void)
{
	starting = false;
	capture_end(&out, &stdout);
	capture_end(&err, &stderr);
}

static const char *
fix_for(const char *reason)
{
	if (strcasestr(reason, "virtual area") != NULL)
		return "raise `ulimit -v`, or give EAL less memory";
	if (strstr(reason, "create thread") != NULL || strstr(reason, "create pipe") != NULL)
		return "raise `ulimit -u` and `ulimit -n`, or name fewer lcores";
	if (strcasestr(reason, "hugepage") != NULL)
		return "reserve hugepages, or leave out the EAL options that need them";
	if (strcasestr(reason, "core") != NULL || strstr(reason, "affinity") != NULL)
		return "name CPUs that this process may use, once, as in -l 0-1 or --lcores "
		       "0@0,1@0";
	return has_args ? "correct the EAL arguments, or give none"
			: "add `--log-level=debug --` in front of the options to see more";
}

static void
remove_all(char *text, const char *unwanted)
{
	size_t length = strlen(unwanted);

	for (char *at; (at = strstr(text, unwanted)) != NULL;)
		memmove(at, at + length, strlen(at + length) + 1);
}

/* @exited: EAL called exit(), which it does silently after printing its help. */
static int
report_eal(bool exited)
{
	const char *printed = err.text != NULL ? err.text : "";
	char reason[APP_LINE_SIZE];

	/* getopt() writes to stderr, and EAL repeats there, as FATAL, what it has logged. */
	if (printed[0] != '\0' && strstr(printed, "FATAL") != printed + strlen(EAL_PREFIX))
		snprintf(reason, sizeof(reason), EAL_FAILED " (%.*s)", (int)strcspn(printed, "\n"),
			 printed);
	else if (exited && out.size > 0)
		snprintf(reason, sizeof(reason),
			 EAL_FAILED " (an option such as --help makes it exit)");
	else
		snprintf(reason, sizeof(reason), "%s", ulnet_last_error());
	remove_all(reason, EAL_PREFIX);
	return app_error(has_args ? APP_EXIT_USAGE : APP_EXIT_FAILURE, "%s: %s", reason,
			 fix_for(reason));
}

/* Registered before the library's atexit() handler, so this runs after EAL's files are removed. */
static void
on_exit_while_starting(void)
{
	int status;

	if (!starting)
		return;
	end_start();
	status = report_eal(true);
	ulnet_log_flush();
	_exit(status);
}

/* rte_panic() raises the signal from ordinary code, so the exit handlers are safe to run. */
static void
on_abort(int number)
{
	(void)number;
	exit(APP_EXIT_FAILURE); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

int
app_engine_create(const struct ulnet_engine_opts *opts, struct ulnet_engine **engine)
{
	struct sigaction action = {.sa_handler = on_abort}, before;
	int rc;

	has_args = opts->eal_args != NULL && opts->eal_args[0] != NULL;
	atexit(on_exit_while_starting);
	sigaction(SIGABRT, &action, &before);
	capture_begin(&out, &stdout);
	capture_begin(&err, &stderr);
	starting = true;
	rc = ulnet_engine_create(opts, engine);
	end_start();
	sigaction(SIGABRT, &before, NULL);
	if (rc != 0 && strncmp(ulnet_last_error(), EAL_FAILED, strlen(EAL_FAILED)) == 0)
		rc = report_eal(false);
	else if (rc != 0)
		rc = app_error(rc == -EINVAL ? APP_EXIT_USAGE : APP_EXIT_FAILURE, "%s",
			       ulnet_last_error());
	else if (err.size > 0)
		app_relay(err.text);
	free(out.text);
	free(err.text);
	return rc;
}
