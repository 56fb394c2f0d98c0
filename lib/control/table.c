/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's table of commands. No command runs under its lock. */
#include "control/table.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "control/json.h"
#include "control/params.h"
#include "util/sized.h"

struct entry {
	struct entry *next;
	struct ulnet_command command;
	void *arg;
	unsigned running;
};

struct table {
	pthread_mutex_t lock;
	pthread_cond_t ended; /* a command has returned */
	const struct ulnet_engine *engine;
	struct entry *first;
};

static struct table table = {.lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};

/* The commands belong to the parent's engine, and a thread of the parent may have had the lock. */
static void
reset_in_child(void)
{
	pthread_mutex_init(&table.lock, NULL);
	pthread_cond_init(&table.ended, NULL);
	table.engine = NULL;
}

static void
watch_forks(void)
{
	pthread_atfork(NULL, NULL, reset_in_child);
}

bool
ul_table_open(const struct ulnet_engine *engine)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	bool vacant;

	pthread_once(&once, watch_forks);
	pthread_mutex_lock(&table.lock);
	vacant = table.engine == NULL;
	if (vacant) {
		table.engine = engine;
		table.first = NULL;
	}
	pthread_mutex_unlock(&table.lock);
	return vacant;
}

/* The link to the entry with @name, or else the link that ends the list. */
static struct entry **
find(const char *name)
{
	struct entry **link = &table.first;

	while (*link != NULL && strcmp((*link)->command.name, name) != 0)
		link = &(*link)->next;
	return link;
}

static void
remove_entry(struct entry **link)
{
	struct entry *entry = *link;

	*link = entry->next;
	while (entry->running > 0)
		pthread_cond_wait(&table.ended, &table.lock);
	free(entry);
}

void
ul_table_clear(const struct ulnet_engine *engine)
{
	pthread_mutex_lock(&table.lock);
	while (table.engine == engine && table.first != NULL)
		remove_entry(&table.first);
	pthread_mutex_unlock(&table.lock);
}

void
ul_table_close(const struct ulnet_engine *engine)
{
	ul_table_clear(engine);
	pthread_mutex_lock(&table.lock);
	if (table.engine == engine)
		table.engine = NULL;
	pthread_mutex_unlock(&table.lock);
}

static int
add_entry(const struct ulnet_engine *engine, const struct entry *wanted)
{
	struct entry **link;

	if (table.engine != engine)
		return UL_FAIL(-ENOTCONN, "the engine has no control socket: create it with "
					  "ULNET_ENGINE_TELEMETRY");
	link = find(wanted->command.name);
	if (*link != NULL)
		return UL_FAIL(-EEXIST, "there is a command '%s' already", wanted->command.name);
	*link = malloc(sizeof(**link));
	if (*link == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a command");
	**link = *wanted;
	return 0;
}

int
ulnet_command_add(struct ulnet_engine *engine, const struct ulnet_command *command, void *arg)
{
	struct entry wanted = {.arg = arg};
	const struct ulnet_command *known = &wanted.command;
	int rc = ul_sized_read(&wanted.command, sizeof(wanted.command), command,
			       UL_SIZE_THROUGH(struct ulnet_command, fn));

	if (rc != 0 || known->reserved != 0)
		return UL_FAIL(rc != 0 ? rc : -EINVAL,
			       "the command has a wrong size or an unknown field");
	if (engine == NULL || known->name == NULL || known->help == NULL || known->fn == NULL ||
	    !ul_params_are_known(known))
		return UL_FAIL(-EINVAL, "a command needs an engine, a name, help, a function, and "
					"parameters of known types");
	pthread_mutex_lock(&table.lock);
	rc = add_entry(engine, &wanted);
	pthread_mutex_unlock(&table.lock);
	return rc;
}

int
ulnet_command_remove(struct ulnet_engine *engine, const char *name)
{
	bool found;

	if (engine == NULL || name == NULL)
		return -EINVAL;
	pthread_mutex_lock(&table.lock);
	found = table.engine == engine && *find(name) != NULL;
	if (found)
		remove_entry(find(name));
	pthread_mutex_unlock(&table.lock);
	return found ? 0 : -ENOENT;
}

int
ulnet_command_fail(int error, const char *format, ...)
{
	char text[UL_ERROR_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return UL_FAIL(error, "%s", text);
}

static int
run(const struct entry *entry, json_t *params, json_t **result)
{
	int rc = ul_params_check(&entry->command, params);

	if (rc != 0)
		return rc;
	ul_set_error("%s", "");
	rc = entry->command.fn(params, result, entry->arg);
	if (rc >= 0) {
		*result = *result != NULL ? *result : json_true();
		return 0;
	}
	json_decref(*result);
	*result = NULL;
	if (ulnet_last_error()[0] == '\0')
		ul_set_error("%s failed: %s", entry->command.name, strerror(-rc));
	return rc;
}

int
ul_table_run(const char *name, json_t *params, json_t **result)
{
	struct entry *entry;
	int rc;

	*result = NULL;
	pthread_mutex_lock(&table.lock);
	entry = table.engine != NULL ? *find(name) : NULL;
	if (entry != NULL)
		entry->running++;
	pthread_mutex_unlock(&table.lock);
	if (entry == NULL)
		return UL_FAIL(UL_NO_SUCH_COMMAND,
			       "this process has no command '%.64s': command_list has its commands",
			       name);
	rc = run(entry, params, result);
	pthread_mutex_lock(&table.lock);
	entry->running--;
	pthread_cond_broadcast(&table.ended);
	pthread_mutex_unlock(&table.lock);
	return rc;
}

json_t *
ul_table_describe(void)
{
	json_t *all = json_object();

	pthread_mutex_lock(&table.lock);
	for (const struct entry *entry = table.first; entry != NULL; entry = entry->next)
		ul_json_set(&all, entry->command.name,
			    json_pack("{so so}", "help", ul_json_text(entry->command.help),
				      "params", ul_params_describe(&entry->command)));
	pthread_mutex_unlock(&table.lock);
	return all;
}
