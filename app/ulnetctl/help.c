/* SPDX-License-Identifier: BSD-3-Clause */
/* Help and completion, from the table of commands. */
#include <net/if.h>
#include <string.h>

#include "commands.h"
#include "common/program.h"

#define LEFT_WIDTH 32

static const char usage[] = "Usage: ulnetctl [EAL arguments --] [--nid NID]";

static const char closing[] =
	"\n"
	"`ulnetctl COMMAND --help` lists a command's options; most take --json.\n"
	"Among several processes, choose with --nid before the command, --pid or --socket.\n"
	"NIDS is a list such as '192.0.2.[1-3]@tcp,store7@o2ib'.\n";

static const struct flag of_node[] = {
	{"nid", 0, VALUE_NID, "NID", NULL, "the local NID"},
	{"config", 0, VALUE_PATH, "FILE", NULL, "read lnet.conf or a modprobe.d file"},
	{"port", 0, VALUE_COUNT, "N", NULL, "the port to dial"},
	{"set", 0, VALUE_TEXTS, "TUNABLE=VALUE", NULL, "`ulnetd --help` lists the tunables"},
	{0},
};

static bool
is_offered(const struct command *command)
{
	return command->run != NULL && command->help != NULL;
}

static bool
is_first_of_noun(const struct command *command)
{
	return command_first(command->noun) == command;
}

static const char *
synopsis(const struct command *command, char text[APP_LINE_SIZE])
{
	snprintf(text, APP_LINE_SIZE, "%s%s%s%s%s", command->noun, command->verb != NULL ? " " : "",
		 command->verb != NULL ? command->verb : "", command->operands != NULL ? " " : "",
		 command->operands != NULL ? command->operands : "");
	return text;
}

static void
print_row(const char *left, const char *right)
{
	printf("  %-*s %s\n", LEFT_WIDTH, left, right);
}

static void
print_flag(const struct flag *flag)
{
	char left[APP_LINE_SIZE], right[APP_LINE_SIZE], letter[] = {'-', flag->letter, ',', '\0'};

	if (flag->help == NULL)
		return;
	snprintf(left, sizeof(left), "%3s --%s %s", flag->letter != 0 ? letter : "", flag->name,
		 flag->placeholder != NULL ? flag->placeholder : "");
	snprintf(right, sizeof(right), "%s%s",
		 flag->value == VALUE_UNUSED    ? "no effect; "
		 : flag->value == VALUE_REFUSED ? "refused; "
						: "",
		 flag->help);
	print_row(left, right);
}

int
help_all(void)
{
	char left[APP_LINE_SIZE];

	printf("%s COMMAND [options]\n\n", usage);
	for (const struct command *command = commands; command->noun != NULL; command++)
		if (command->run == run_set && is_first_of_noun(command))
			print_row("set NAME VALUE", "change one; `set --help` lists them");
		else if (is_offered(command) && command->run != run_set)
			print_row(synopsis(command, left), command->help);
	fputs(closing, stdout);
	return app_finish(0);
}

int
help_noun(const char *noun)
{
	char left[APP_LINE_SIZE];

	printf("%s COMMAND [options]\n\n", usage);
	for (const struct command *command = commands; command->noun != NULL; command++) {
		if (strcmp(command->noun, noun) != 0 || !is_offered(command))
			continue;
		printf("%-*s %s\n", LEFT_WIDTH + 2, synopsis(command, left), command->help);
		for (const struct flag *flag = command->flags; flag != NULL && flag->name; flag++)
			print_flag(flag);
	}
	return app_finish(0);
}

int
help_command(const struct command *command)
{
	char text[APP_LINE_SIZE];
	const struct flag *flag;

	if (command->run == NULL) {
		printf("%s does not apply to ulnet: %s\n", synopsis(command, text), command->help);
		return app_finish(0);
	}
	printf("%s %s [options]\n%s\n\n", usage, synopsis(command, text), command->help);
	for (unsigned i = 0; (flag = command_flag(command, i)) != NULL; i++)
		print_flag(flag);
	for (flag = of_node; (command->traits & TRAIT_OWN_NODE) != 0 && flag->name != NULL; flag++)
		print_flag(flag);
	return app_finish(0);
}

static void
offer(const char *typed, const char *prefix, const char *word)
{
	char whole[APP_LINE_SIZE];

	snprintf(whole, sizeof(whole), "%s%s", prefix, word);
	if (strncmp(whole, typed, strlen(typed)) == 0)
		puts(whole);
}

static void
offer_nouns(const char *typed)
{
	for (const struct command *command = commands; command->noun != NULL; command++)
		if (is_offered(command) && is_first_of_noun(command))
			offer(typed, "", command->noun);
}

int
list_commands(void)
{
	offer_nouns("");
	return app_finish(0);
}

static void
offer_verbs(const char *typed, const char *noun)
{
	for (const struct command *command = commands; command->noun != NULL; command++)
		if (is_offered(command) && strcmp(command->noun, noun) == 0)
			offer(typed, "", command->verb);
}

static void
offer_flags(const char *typed, const struct command *command)
{
	const struct flag *flag;

	for (unsigned i = 0; (flag = command_flag(command, i)) != NULL; i++)
		if (flag->help != NULL && flag->value != VALUE_UNUSED &&
		    flag->value != VALUE_REFUSED)
			offer(typed, "--", flag->name);
	for (flag = of_node; (command->traits & TRAIT_OWN_NODE) != 0 && flag->name != NULL; flag++)
		offer(typed, "--", flag->name);
	offer(typed, "--", "help");
}

/* The last name of a list with commas. */
static void
offer_interfaces(const char *typed)
{
	struct if_nameindex *all = if_nameindex();
	const char *comma = strrchr(typed, ',');
	char before[APP_LINE_SIZE / 2];

	snprintf(before, sizeof(before), "%.*s", comma != NULL ? (int)(comma + 1 - typed) : 0,
		 typed);
	for (const struct if_nameindex *one = all; one != NULL && one->if_name != NULL; one++)
		offer(typed, before, one->if_name);
	if (all != NULL)
		if_freenameindex(all);
}

static void
offer_tunables(const char *typed)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};

	for (uint32_t i = 0; ulnet_tunable_at(i, &info) == 0; i++)
		offer(typed, info.name, "=");
}

/* If nothing is printed, the shell offers the names of files. */
int
complete(int argc, char **argv)
{
	const char *typed = argc > 1 ? argv[argc - 1] : "",
		   *before = argc > 2 ? argv[argc - 2] : "";
	struct command_words at = command_locate(argc - 1, argv);
	const char *noun = at.noun != 0 ? argv[at.noun] : "";
	const struct command *first = command_first(noun);
	const struct command *command = command_find(noun, at.verb != 0 ? argv[at.verb] : NULL);
	const struct flag *flag = command != NULL ? command_flag_named(command, before) : NULL;

	if (flag != NULL && flag->value == VALUE_INTERFACES)
		offer_interfaces(typed);
	else if (strcmp(before, "--set") == 0)
		offer_tunables(typed);
	else if (flag != NULL && flag->placeholder != NULL && flag->value != VALUE_LEVEL)
		return 0;
	else if (typed[0] == '-')
		offer_flags(typed, command != NULL ? command : &(struct command){0});
	else if (at.noun == 0)
		offer_nouns(typed);
	else if (first != NULL && first->verb != NULL && at.verb == 0)
		offer_verbs(typed, noun);
	return app_finish(0);
}
