/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of ulnetctl's commands, which drives parsing, help and completion. */
#ifndef CTL_COMMANDS_H
#define CTL_COMMANDS_H

#include "options.h"

#define ANY_VERB "*" /* the process's own table says whether there is such a verb */

/* How an option's value is read, and what then goes into options->params. */
enum value {
	VALUE_NONE,       /* true */
	VALUE_TEXT,       /* a string */
	VALUE_PATH,       /* likewise */
	VALUE_TEXTS,      /* an array, since the option may be repeated */
	VALUE_INTERFACES, /* an array, from a list with commas */
	VALUE_NID,        /* a string; a host's name is resolved */
	VALUE_NIDS,       /* an array, from a list with ranges */
	VALUE_NUMBER,     /* from 0; -1 is the same as leaving the option out */
	VALUE_COUNT,      /* from 1 */
	VALUE_SECONDS,    /* milliseconds */
	VALUE_LEVEL,      /* 1, or the number that may follow */
	VALUE_TUNABLE,    /* "param=value" is added to the array "settings" */
	VALUE_UNUSED,     /* a warning, with the option's help as its reason */
	VALUE_REFUSED,    /* an error, likewise */
};

struct flag {
	const char *name;
	char letter; /* or 0 */
	enum value value;
	const char *placeholder; /* of the value, for help; NULL if the option takes none */
	const char *param;
	const char *help; /* NULL for another name of the option before it */
};

enum trait {
	TRAIT_CHANGES = 1,  /* it changes a process, and so takes --timeout */
	TRAIT_OWN_NODE = 2, /* it takes the options of a node: --config, --port and --set */
	TRAIT_NO_JSON = 4,
	TRAIT_ALONE = 8, /* it asks no process */
};

struct command {
	const char *noun, *verb; /* the verb may be NULL */
	const char *operands;    /* for help; NULL if it takes none */
	const char *help;        /* with no @run, why the command cannot apply */
	const struct flag *flags;
	int (*run)(const struct options *options);
	const char *method; /* of the control socket, if @run needs to be told */
	unsigned traits;
};

/* Ends with a NULL noun. The commands of a noun are together. */
extern const struct command commands[];

/* NULL if there is none. With no @verb, a noun that has verbs stands for its show or list. */
const struct command *command_find(const char *noun, const char *verb);

/* The first command of @noun, or NULL. */
const struct command *command_first(const char *noun);

/* Option number @index of @command, its own first and then the common ones; NULL past the last. */
const struct flag *command_flag(const struct command *command, unsigned index);

/* The option that @word, such as --prim or -k, names for @command; or NULL. */
const struct flag *command_flag_named(const struct command *command, const char *word);

/* The positions of the command's words among the arguments; 0 for one that is absent. */
struct command_words {
	int noun, verb;
};

struct command_words command_locate(int argc, char **argv);

/* Help on everything, on the commands of @noun, or on one command. These return the exit status. */
int help_all(void);
int help_noun(const char *noun);
int help_command(const struct command *command);
int list_commands(void);

/* Print what the last of the arguments could become, one word a line. */
int complete(int argc, char **argv);

#endif
