/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps by which eal.c starts EAL: checking the host, building the command line, logging. */
#ifndef UL_ENGINE_EAL_START_H
#define UL_ENGINE_EAL_START_H

#include "util/base.h"

#define UL_EAL_MAX_ARGS 512
#define UL_EAL_HEAP_MIB 32 /* the size of EAL's heap; ulnet's buffers are elsewhere */
#define UL_EAL_MAX_DEFAULTS 16

/* The command line that EAL is started with: the caller's arguments, after ulnet's defaults. */
struct ul_eal_command {
	int argc;
	/* EAL reorders these, and keeps pointers into their text. */
	char *argv[UL_EAL_MAX_DEFAULTS + UL_EAL_MAX_ARGS + 1];
	char lcores[32]; /* the default lcore option; empty if the caller gave one */
	char prefix[32];
	const char *runtime_base; /* the RUNTIME_DIRECTORY that EAL must see, or NULL */
};

/* Whether the host's limits let EAL start: 0, or a negative errno with the error text. */
int ul_eal_check_host(bool telemetry);

/* The current CPU if /sys describes it, as EAL requires; else another allowed CPU, or -1. */
int ul_eal_default_cpu(void);

/* Whether one of @args, which end with NULL, is one of the space-separated option @names. */
bool ul_eal_args_have(const char *const *args, const char *names);

/* @args has at most UL_EAL_MAX_ARGS members. @telemetry asks for a socket if one can be made. */
void ul_eal_command_build(struct ul_eal_command *command, const char *const *args, bool telemetry);

/*
 * Call these around rte_eal_init(). Between them EAL's errors collect in this thread's error text,
 * where an exit handler can find them if EAL ends the process. EAL's lines are logged at the debug
 * level, or always if @shown.
 */
int ul_eal_log_begin(bool shown);
void ul_eal_log_end(void);

/* Apply EAL's --log-level to ulnet's log, once per process, even if the application started EAL. */
void ul_eal_log_apply_level(void);

#endif
