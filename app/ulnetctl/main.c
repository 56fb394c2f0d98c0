/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl: ping, operate running ulnet processes, and check a host and its configuration. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "commands.h"
#include "common/program.h"
#include "output.h"

#define BLANKS " \t\r\n"
#define MAX_WORDS 256 /* in a line of a script */

static struct options options;

static int
run(int argc, char **argv)
{
	int status;

	options_parse(argc, argv, &options);
	status = app_finish(options.command->run(&options));
	if (options.as_lnetctl && (status == APP_EXIT_FAILURE || status == APP_EXIT_USAGE))
		return LNETCTL_EXIT_FAILURE;
	return status;
}

/* In a child, since a command may exit, and may start an engine. */
static int
run_line(char *program, char *line)
{
	char *words[MAX_WORDS + 1] = {program}, *rest;
	int count = 1, status;
	pid_t child;

	for (char *word = strtok_r(line, BLANKS, &rest); word != NULL && word[0] != '#';
	     word = strtok_r(NULL, BLANKS, &rest)) {
		if (count == MAX_WORDS)
			return app_error(LNETCTL_EXIT_FAILURE, "a line has over %d words: split it",
					 MAX_WORDS - 1);
		words[count++] = word;
	}
	if (count == 1)
		return 0;
	child = fork();
	if (child == 0)
		exit(run(count, words));
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return app_error(LNETCTL_EXIT_FAILURE, "cannot run %s: %s", words[1],
				 strerror(errno));
	return WIFEXITED(status) ? WEXITSTATUS(status) : LNETCTL_EXIT_FAILURE;
}

/* With no arguments, lnetctl reads its commands from stdin. Returns the status of the last failure.
 */
static int
run_script(char *program)
{
	static char *line;
	int status = 0;

	/* A child that exits would otherwise move the file's offset back over what is buffered. */
	setvbuf(stdin, NULL, _IONBF, 0);
	for (size_t size = 0; !app_stopping();) {
		int rc;

		if (isatty(STDIN_FILENO))
			fputs("lnetctl > ", stderr);
		if (getline(&line, &size, stdin) < 0 || strncmp(line, "quit", 4) == 0 ||
		    strncmp(line, "exit", 4) == 0)
			break;
		rc = run_line(program, line);
		status = rc != 0 ? rc : status;
	}
	return status;
}

int
main(int argc, char **argv)
{
	app_init("ulnetctl");
	output_init();
	if (argc > 1 && strcmp(argv[1], "--complete") == 0)
		return complete(argc - 1, argv + 1);
	options.as_lnetctl = strcmp(program_invocation_short_name, "lnetctl") == 0;
	if (options.as_lnetctl)
		app_set_usage_status(LNETCTL_EXIT_FAILURE);
	return options.as_lnetctl && argc == 1 ? run_script(argv[0]) : run(argc, argv);
}
