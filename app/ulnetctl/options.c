/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a command line: find the command's words, then parse with that command's options. */
#include "options.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "commands.h"
#include "common/config.h"
#include "common/program.h"
#include "common/values.h"
#include "output.h"

#define MAX_TIMEOUT_SECONDS 3600
#define MAX_FLAGS 32
#define OPERAND 1 /* what getopt returns for an argument that is no option */

struct parser {
	struct options *options;
	const char **words; /* the command's words and operands so far */
	unsigned count;
	bool level_may_follow; /* the last argument was -v */
};

void
options_add_nids(json_t *nids, const char *what, const char *text)
{
	static struct ulnet_nid all[MAX_LISTED_NIDS];
	int count = ulnet_nid_expand(text, all, MAX_LISTED_NIDS);

	if (count < 0)
		app_usage_error("%s: %s", what, ulnet_last_error());
	if (json_array_size(nids) + (size_t)count > MAX_LISTED_NIDS)
		app_usage_error("%s: too many NIDs: give at most %d", what, MAX_LISTED_NIDS);
	for (int i = 0; i < count; i++)
		json_array_append_new(nids, json_string(NID_TEXT(&all[i])));
}

uint32_t
options_parse_number(const char *what, const char *text)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 0);

	if (!isdigit((unsigned char)text[0]) || *end != '\0' || value > UINT32_MAX)
		app_usage_error("%s '%s' is not valid: give a whole number from 0 to %u", what,
				text, UINT32_MAX);
	return (uint32_t)value;
}

static struct ulnet_nid
resolve(const char *what, const char *text)
{
	struct ulnet_nid nid;

	if (ulnet_nid_resolve(text, &nid) != 0)
		app_usage_error("%s: %s", what, ulnet_last_error());
	return nid;
}

/* The value of an option that stands once; NULL if the option is as good as left out. */
static json_t *
read_value(const struct flag *flag, const char *what, const char *text)
{
	struct ulnet_nid nid;

	switch (flag->value) {
	case VALUE_NONE:
		return json_true();
	case VALUE_NID:
		nid = resolve(what, text);
		return json_string(NID_TEXT(&nid));
	case VALUE_NUMBER:
		return strcmp(text, "-1") != 0 ? json_integer(options_parse_number(what, text))
					       : NULL;
	case VALUE_COUNT:
		return json_integer(app_parse_count(what, text, 1, INT_MAX));
	case VALUE_SECONDS:
		return json_integer(MAX(
			(uint32_t)(app_parse_seconds(what, text, MAX_TIMEOUT_SECONDS) * 1000), 1));
	case VALUE_LEVEL:
		return json_integer(text != NULL ? MAX(options_parse_number(what, text), 1) : 1);
	default:
		return json_string_nocheck(text);
	}
}

static void
add_interfaces(json_t *names, const char *what, const char *list)
{
	size_t before = json_array_size(names);

	while (*(list += strspn(list, ", ")) != '\0') {
		size_t length = strcspn(list, ", [");

		/* CPU partitions may follow the name, as in eth0[0,1]. */
		if (list[length] == '[')
			length += strcspn(list + length, "]");
		length += strcspn(list + length, ", ");
		json_array_append_new(names, json_stringn_nocheck(list, length));
		list += length;
	}
	if (json_array_size(names) == before)
		app_usage_error("%s needs the name of an interface, such as eth0", what);
}

static void
set_once(json_t *params, const struct flag *flag, const char *what, json_t *value)
{
	const json_t *earlier = json_object_get(params, flag->param);

	if (earlier != NULL && flag->value != VALUE_LEVEL && !json_equal(earlier, value))
		app_usage_error("%s is given twice: give it once", what);
	if (value != NULL)
		json_object_set_new(params, flag->param, value);
}

static void
take_flag(json_t *params, const struct flag *flag, const char *text)
{
	char what[64], setting[APP_LINE_SIZE];

	snprintf(what, sizeof(what), "--%s", flag->name);
	switch (flag->value) {
	case VALUE_REFUSED:
		app_usage_error("%s does not apply to ulnet: %s", what, flag->help);
	case VALUE_UNUSED:
		app_error(0, "warning: %s has no effect: %s", what, flag->help);
		break;
	case VALUE_TEXTS:
		json_array_append_new(member_of(params, flag->param, json_array),
				      json_string_nocheck(text));
		break;
	case VALUE_INTERFACES:
		add_interfaces(member_of(params, flag->param, json_array), what, text);
		break;
	case VALUE_NIDS:
		options_add_nids(member_of(params, flag->param, json_array), what, text);
		break;
	case VALUE_TUNABLE:
		snprintf(setting, sizeof(setting), "%s=%s", flag->param, text);
		json_array_append_new(member_of(params, "settings", json_array),
				      json_string_nocheck(setting));
		break;
	default:
		if (flag->param != NULL)
			set_once(params, flag, what, read_value(flag, what, text));
	}
}

static const struct flag *
flag_of(const struct command *command, int option)
{
	char letter[] = {'-', (char)option, '\0'};

	if (option >= APP_OPTION_OWN)
		return command_flag(command, (unsigned)(option - APP_OPTION_OWN));
	return command_flag_named(command, letter);
}

static void
take(int option, const char *text, void *arg)
{
	struct parser *parser = arg;
	struct options *options = parser->options;
	bool is_level =
		parser->level_may_follow && option == OPERAND && isdigit((unsigned char)*text);
	const struct flag *flag;

	parser->level_may_follow = false;
	if (option == OPERAND && !is_level) {
		parser->words[parser->count++] = text;
		return;
	}
	flag = flag_of(options->command, is_level ? 'v' : option);
	parser->level_may_follow = flag->value == VALUE_LEVEL && text == NULL;
	/* Before the command, --nid chooses the process even if the command has a --nid too. */
	if (parser->count == 0 && strcmp(flag->name, "nid") == 0)
		options->node.nid = resolve("--nid", text);
	else
		take_flag(options->params, flag, text);
}

static bool
has_option(const struct option *table, const char *name)
{
	while (table->name != NULL && strcmp(table->name, name) != 0)
		table++;
	return table->name != NULL;
}

/* Fill getopt's @table and @letters, which are zeroed. */
static void
describe_options(const struct command *command, struct option *table, char *letters)
{
	static const struct option of_node[] = {APP_NODE_OPTIONS, {0}};
	const struct flag *flag;
	unsigned count = 0;

	for (; (flag = command_flag(command, count)) != NULL; count++) {
		int has_arg = flag->value == VALUE_LEVEL  ? optional_argument
			      : flag->placeholder != NULL ? required_argument
							  : no_argument;

		table[count] =
			(struct option){flag->name, has_arg, NULL, APP_OPTION_OWN + (int)count};
		if (flag->letter != 0)
			letters += sprintf(letters, "%c%.*s", flag->letter, has_arg, "::");
	}
	for (const struct option *option = of_node; option->name != NULL; option++)
		if (!has_option(table, option->name) && option->val != 'v' &&
		    ((command->traits & TRAIT_OWN_NODE) != 0 || option->val == APP_OPTION_NID))
			table[count++] = *option;
}

/* Whether @word comes before any -- that ends the options. */
static bool
has_argument(int argc, char **argv, int noun, const char *word)
{
	for (int i = 1; i < argc && (i < noun || noun == 0 || strcmp(argv[i], "--") != 0); i++)
		if (strcmp(argv[i], word) == 0)
			return true;
	return false;
}

static _Noreturn void
no_such_command(const struct options *options, const char *noun)
{
	char verbs[APP_LINE_SIZE / 2] = "";

	if (options->as_lnetctl && (options->verb != NULL || command_first(noun) == NULL))
		app_set_usage_status(LNETCTL_EXIT_NO_ANSWER);
	if (command_first(noun) == NULL)
		app_usage_error("unknown command '%s': see --help", noun);
	for (const struct command *command = commands; command->noun != NULL; command++)
		if (strcmp(command->noun, noun) == 0 && command->run != NULL)
			snprintf(verbs + strlen(verbs), sizeof(verbs) - strlen(verbs), " %s",
				 command->verb);
	if (options->verb == NULL)
		app_usage_error("%s needs one of these words:%s", noun, verbs);
	app_usage_error("unknown command '%s %s': %s has only:%s", noun, options->verb, noun,
			verbs);
}

static _Noreturn void
help_on(const char *noun, const char *verb)
{
	const struct command *command = noun != NULL ? command_first(noun) : NULL;

	if (command == NULL)
		exit(help_all());
	if (command->verb != NULL)
		command = verb != NULL ? command_find(noun, verb) : NULL;
	exit(command != NULL && command->help != NULL ? help_command(command) : help_noun(noun));
}

static void
choose_command(int argc, char **argv, struct options *options)
{
	struct command_words at = command_locate(argc, argv);
	const char *noun = at.noun != 0 ? argv[at.noun] : NULL;

	options->verb = at.verb != 0 ? argv[at.verb] : NULL;
	if (has_argument(argc, argv, at.noun, "--version"))
		exit(printf("ulnetctl %s\n", ulnet_version()) < 0 ? APP_EXIT_FAILURE
								  : app_finish(0));
	if (has_argument(argc, argv, at.noun, "--list-commands"))
		exit(list_commands());
	if (has_argument(argc, argv, at.noun, "--help") ||
	    has_argument(argc, argv, at.noun, "-h") ||
	    (options->verb != NULL && strcmp(options->verb, "help") == 0))
		help_on(noun, options->verb);
	if (noun == NULL)
		app_usage_error("no command: see --help");
	if (strcmp(noun, "help") == 0)
		help_on(argv[at.noun + 1], at.noun + 1 < argc ? argv[at.noun + 2] : NULL);
	options->command = command_find(noun, options->verb);
	if (options->command == NULL)
		no_such_command(options, noun);
	if (options->command->run == NULL)
		app_usage_error("%s%s%s does not apply to ulnet: %s", noun,
				options->verb != NULL ? " " : "",
				options->verb != NULL ? options->verb : "", options->command->help);
}

/* Remove a flag or a number from @params, and return it. */
static uint32_t
extract(json_t *params, const char *name)
{
	uint32_t value =
		json_is_true(json_object_get(params, name)) ? 1 : (uint32_t)number_at(params, name);

	json_object_del(params, name);
	return value;
}

static void
extract_common(struct options *options)
{
	static json_t *socket; /* keeps the text for as long as the program runs */

	options->json = extract(options->params, "json") != 0;
	options->pid = (int)extract(options->params, "pid");
	options->timeout_ms = extract(options->params, "timeout_ms");
	options->verbose = extract(options->params, "verbose");
	socket = json_incref(json_object_get(options->params, "socket"));
	options->socket = json_string_value(socket);
	json_object_del(options->params, "socket");
}

static void
check_rest(struct options *options)
{
	const struct command *command = options->command;
	struct app_node_opts *node = &options->node;

	if (command->operands == NULL && options->operands[0] != NULL)
		app_usage_error("unexpected argument '%s': see --help", options->operands[0]);
	/* In `--nid 7@shm -- net del ...`, ignoring the NID could change another process. */
	if (node->eal_args[0] != NULL && (command->traits & TRAIT_CHANGES) != 0)
		app_usage_error("'%s' is before a --, where EAL arguments go, and %s takes none: "
				"put the command first",
				node->eal_args[0], command->noun);
	if (is_given(options, "devices") && (node->nid.type != ULNET_NET_ANY ||
					     node->settings[0] != NULL || node->files[0] != NULL))
		app_usage_error("--devices tests every device with the default settings: leave out "
				"--nid, --config and the settings");
	if (command->run != run_config)
		return;
	for (const char *const *file = options->operands; *file != NULL; file++)
		app_config_add_file(node, *file);
	if (node->files[0] == NULL || node->nid.type != ULNET_NET_ANY)
		app_usage_error(
			"config takes one file or more, such as /etc/lnet.conf, and no --nid");
}

void
options_parse(int argc, char **argv, struct options *options)
{
	struct option table[MAX_FLAGS] = {0};
	char letters[3 * MAX_FLAGS] = "";
	struct parser parser = {.options = options};
	struct app_command line = {"ulnetctl", "", table, take, &parser};

	choose_command(argc, argv, options);
	describe_options(options->command, table, letters);
	parser.words =
		memset(allocate((size_t)argc * sizeof(char *)), 0, (size_t)argc * sizeof(char *));
	options->params = json_object();
	app_parse_words(&line, letters, argc, argv, &options->node);
	options->operands = parser.words + (options->verb != NULL ? 2 : 1);
	extract_common(options);
	check_rest(options);
	app_config_load(&options->node);
}
