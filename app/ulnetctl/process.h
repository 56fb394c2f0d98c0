/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection to the control socket of a running ulnet process. */
#ifndef CTL_PROCESS_H
#define CTL_PROCESS_H

#include <jansson.h>

#include "common/program.h"

#define PROCESS_PATIENCE_MS 5000 /* for any answer, on top of the time that a command may take */

struct process {
	int fd;
	int pid;      /* from the socket until the process has answered */
	json_t *info; /* the result of process_get */
	json_t *nids; /* strings, in @info; NULL if there is no such process */
};

/*
 * Connect to @path, and ask the process to describe itself. Neither waits. Call process_greet()
 * once the descriptor is readable. Both return 0 or a negative errno.
 */
int process_connect(const char *path, struct process *process);
int process_greet(struct process *process);

/* Whether a signal has stopped the process, which then cannot answer. */
bool process_is_stopped(const struct process *process);

void process_close(struct process *process);

/* The help and parameters of the command @method, or NULL if the process has none such. */
const json_t *process_command(const struct process *process, const char *method);

/*
 * Run a command that may take @wait_ms, and release @params, which may be NULL. Returns the whole
 * JSON-RPC response, or NULL after printing why there is none.
 */
json_t *process_exchange(const struct process *process, const char *method, json_t *params,
			 uint32_t wait_ms);

/* The negative errno that a response's member "error" stands for. */
json_int_t process_errno(const json_t *error);

/* As process_exchange(), for only the result. Returns 0, or the exit status after printing the
 * error. */
int process_call(const struct process *process, const char *method, json_t *params,
		 uint32_t wait_ms, json_t **result);

/* The result of a command that answers at once, or NULL after printing the error. */
json_t *process_ask(const struct process *process, const char *method, json_t *params);

#endif
