/* SPDX-License-Identifier: BSD-3-Clause */
/* lnetctl's commands that change a node. Their options are the parameters of a process's command.
 */
#include "change.h"

#include <string.h>

#include "commands.h"
#include "output.h"
#include "search.h"

static bool
is_missing(const struct options *options, const json_t *declared, const char *name)
{
	for (size_t i = 0; i < json_array_size(declared); i++)
		if (strcmp(text_at(json_array_get(declared, i), "name"), name) == 0)
			return json_is_true(
				       json_object_get(json_array_get(declared, i), "required")) &&
			       !is_given(options, name);
	return false;
}

/* The process would name the parameter, which the user knows by its option. */
static int
check_required(const struct options *options, const struct process *process, const char *method)
{
	const json_t *declared = json_object_get(process_command(process, method), "params");
	const struct command *command = options->command;

	for (const struct flag *flag = command->flags; flag != NULL && flag->name != NULL; flag++)
		if (flag->param != NULL && is_missing(options, declared, flag->param))
			return app_error(APP_EXIT_USAGE, "%s %s needs --%s: %s", command->noun,
					 command->verb, flag->name, flag->help);
	return 0;
}

static int
run_method(const struct options *options, const struct process *process, const char *method)
{
	json_t *result;
	int status = process_call(process, method, json_incref(options->params),
				  change_wait_ms(options), &result);
	const json_t *warnings = json_object_get(result, "warnings");

	for (size_t i = 0; i < json_array_size(warnings); i++)
		app_error(0, "warning: %s", json_string_value(json_array_get(warnings, i)));
	json_decref(result);
	return status;
}

int
change(const struct options *options, const char *method)
{
	struct process process;
	int status = process_choose_node(options, &process);

	if (status == 0)
		status = check_required(options, &process, method);
	if (status == 0)
		status = run_method(options, &process, method);
	process_close(&process);
	return status;
}

int
run_change(const struct options *options)
{
	return change(options, options->command->method);
}

int
run_set(const struct options *options)
{
	const struct command *command = options->command;
	const char *const *operands = options->operands;

	if (operands[0] == NULL || operands[1] != NULL)
		app_usage_error("set %s takes one value, %s: %s", command->verb, command->operands,
				command->help);
	if (options->as_lnetctl)
		app_set_usage_status(LNETCTL_EXIT_NO_ANSWER);
	if (strcmp(command->operands, "0|1") == 0 &&
	    options_parse_number(command->verb, operands[0]) > 1)
		app_usage_error("%s cannot be %s: it takes 0 or 1", command->verb, operands[0]);
	json_object_update_new(options->params, json_pack("{ss sI}", "name", command->verb, "value",
							  (json_int_t)options_parse_number(
								  command->verb, operands[0])));
	return run_change(options);
}

/* A process is configured from its start. */
int
run_configure(const struct options *options)
{
	bool reloads = is_given(options, "all"), large = is_given(options, "large");
	struct process process;
	int status = process_choose_node(options, &process);

	json_object_clear(options->params);
	if (status == 0 && reloads)
		status = run_method(options, &process, "reload");
	if (status == 0 && large) {
		json_object_update_new(options->params,
				       json_pack("{ss si}", "name", "large_nids", "value", 1));
		status = run_method(options, &process, "setting_set");
	}
	process_close(&process);
	return status;
}
