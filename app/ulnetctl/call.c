/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The commands that the process's own table defines: `NOUN VERB` runs its command NOUN_VERB, and
 * the table says which operands that takes and how to read them.
 */
#include <string.h>

#include "change.h"
#include "commands.h"
#include "common/values.h"
#include "common/volume.h"
#include "output.h"
#include "search.h"

#define METHOD_SIZE 128

/* Run @method and release @params. Print any result but `true`, under @heading if there is one. */
static int
call_and_print(const struct options *options, const struct process *process, const char *method,
	       json_t *params, const char *heading)
{
	json_t *result;
	int status = process_call(process, method, params, change_wait_ms(options), &result);

	if (status != 0 || (heading != NULL && json_is_true(result)))
		return status;
	return output(options, INDENT_OWN,
		      heading != NULL ? json_pack("{so}", heading, result) : result);
}

static json_t *
parse_operand(const json_t *param, const char *word)
{
	const char *name = text_at(param, "name"), *type = text_at(param, "type");

	if (strcmp(type, "bytes") == 0)
		return json_integer((json_int_t)app_parse_size(name, word, INT64_MAX));
	if (strcmp(type, "number") == 0)
		return json_integer(app_parse_count(name, word, 0, UINT32_MAX));
	if (strcmp(type, "path") == 0 && word[0] != '\0')
		return app_absolute_path(word);
	return json_string_nocheck(word);
}

/* Whether the command line gives the parameter @name as an option, rather than as an operand. */
static bool
is_option_param(const struct command *command, const char *name)
{
	for (const struct flag *flag = command->flags; flag != NULL && flag->name != NULL; flag++)
		if (strcmp(flag->param, name) == 0)
			return true;
	return false;
}

/* Add the operands @words to options->params, in the order in which @command declares them. */
static void
take_operands(const struct options *options, const json_t *command, const char *const *words)
{
	const json_t *declared = json_object_get(command, "params");

	for (size_t i = 0; i < json_array_size(declared); i++) {
		const json_t *param = json_array_get(declared, i);
		const char *name = text_at(param, "name");

		if (options->verbose && strcmp(name, "statistics") == 0)
			json_object_set_new(options->params, name, json_true());
		if (is_option_param(options->command, name) ||
		    strcmp(text_at(param, "type"), "flag") == 0)
			continue;
		if (*words != NULL)
			json_object_set_new(options->params, name, parse_operand(param, *words++));
		else if (json_is_true(json_object_get(param, "required")))
			app_usage_error("%s %s needs a %s: see --help", options->command->noun,
					options->verb, name);
	}
	if (*words != NULL)
		app_usage_error("unexpected argument '%s': see --help", *words);
}

static int
no_such_verb(const struct process *process, const char *noun, const char *verb)
{
	json_t *all = json_object_get(process->info, "commands");
	char verbs[APP_LINE_SIZE / 2] = "";
	size_t length = strlen(noun);

	for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
		const char *method = json_object_iter_key(at);

		if (strncmp(method, noun, length) == 0 && method[length] == '_')
			snprintf(verbs + strlen(verbs), sizeof(verbs) - strlen(verbs), " %s",
				 method + length + 1);
	}
	if (verbs[0] == '\0')
		return app_error(APP_EXIT_FAILURE,
				 "process %d (%s) serves no volumes: start ulnet-target, or choose "
				 "a target with --nid",
				 process->pid, text_at(process->info, "program"));
	return app_error(APP_EXIT_USAGE, "process %d (%s) has no command '%s %s', only:%s",
			 process->pid, text_at(process->info, "program"), noun, verb, verbs);
}

/* lnetctl's words work too, and as there, a noun alone lists. */
static const char *
plain_verb(const char *word)
{
	if (word == NULL || strcmp(word, "show") == 0)
		return "list";
	return strcmp(word, "del") == 0 ? "remove" : word;
}

int
run_verb(const struct options *options)
{
	const char *noun = options->command->noun, *verb = plain_verb(options->verb);
	char method[METHOD_SIZE];
	struct process process;
	const json_t *command;
	int status;

	snprintf(method, sizeof(method), "%s_list", noun);
	status = process_choose(options, method,
				strcmp(verb, "list") == 0 ? INTENT_READ : INTENT_CHANGE, &process);
	if (status != 0)
		return status;
	snprintf(method, sizeof(method), "%s_%s", noun, verb);
	command = process_command(&process, method);
	if (command != NULL) {
		take_operands(options, command, options->operands);
		status = call_and_print(options, &process, method, json_incref(options->params),
					noun);
	} else {
		status = no_such_verb(&process, noun, verb);
	}
	process_close(&process);
	return status;
}

/* Releases @params. */
static int
choose_and_call(const struct options *options, const char *method, json_t *params,
		const char *heading)
{
	struct process process;
	int status = process_choose(options, method, INTENT_CHANGE, &process);

	if (status == 0)
		status = call_and_print(options, &process, method, json_incref(params), heading);
	process_close(&process);
	json_decref(params);
	return status;
}

int
run_reload(const struct options *options)
{
	return choose_and_call(options, "reload", NULL, "reload");
}

int
run_call(const struct options *options)
{
	const char *const *words = options->operands;
	json_t *params = NULL;
	json_error_t error;

	if (words[0] == NULL)
		return choose_and_call(options, "command_list", NULL, NULL);
	if (words[1] != NULL && words[2] != NULL)
		app_usage_error("unexpected argument '%s': give the parameters as one JSON object",
				words[2]);
	if (words[1] != NULL &&
	    (params = json_loads(words[1], JSON_REJECT_DUPLICATES, &error)) == NULL)
		app_usage_error(
			"the parameters are not JSON (%s): write them as in '{\"name\": \"disk\"}'",
			error.text);
	return choose_and_call(options, words[0], params, NULL);
}
