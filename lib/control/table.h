/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The process's table of commands, which serves the control socket and DPDK's telemetry. A child of
 * fork() starts with the table closed. Thread: any but a data core.
 */
#ifndef UL_CONTROL_TABLE_H
#define UL_CONTROL_TABLE_H

#include <jansson.h>
#include <stdbool.h>
#include <ulnet/control.h>

#define UL_NO_SUCH_COMMAND 1

/* An initialiser for a struct ulnet_command. */
#define UL_COMMAND(name, help, params, fn)                                                         \
	{                                                                                          \
		sizeof(struct ulnet_command), 0, name, help, params, fn                            \
	}

/* Let @engine add commands. Returns false if another engine has the table. */
bool ul_table_open(const struct ulnet_engine *engine);

/* Remove every command, and wait for those that run. The table stays @engine's. */
void ul_table_clear(const struct ulnet_engine *engine);

/* Clear the table, and leave it to the next engine. Harmless if @engine does not have it. */
void ul_table_close(const struct ulnet_engine *engine);

/*
 * Check the object @params and run the command. Returns 0 with a new reference in *@result; or,
 * with the error text, a negative errno or UL_NO_SUCH_COMMAND.
 */
int ul_table_run(const char *name, json_t *params, json_t **result);

/* An object with the help and parameters of each command, or NULL if memory is short. */
json_t *ul_table_describe(void);

#endif
