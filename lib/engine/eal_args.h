/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line that EAL is started with: the caller's arguments, after ulnet's defaults. */
#ifndef UL_ENGINE_EAL_ARGS_H
#define UL_ENGINE_EAL_ARGS_H

#include "util/base.h"

#define UL_EAL_MAX_ARGS 512
#define UL_EAL_HEAP_MIB 32 /* the size of EAL's heap; ulnet's buffers are elsewhere */
#define UL_EAL_MAX_DEFAULTS 16

struct ul_eal_command {
	int argc;
	/* EAL reorders these, and keeps pointers into their text. */
	char *argv[UL_EAL_MAX_DEFAULTS + UL_EAL_MAX_ARGS + 1];
	char lcores[32]; /* the default lcore option; empty if the caller gave one */
	char prefix[32];
	const char *runtime_base; /* the RUNTIME_DIRECTORY that EAL must see, or NULL */
};

/* Whether one of @args, which end with NULL, is one of the space-separated option @names. */
bool ul_eal_args_have(const char *const *args, const char *names);

/* @args has at most UL_EAL_MAX_ARGS members. @telemetry asks for a socket if one can be made. */
void ul_eal_command_build(struct ul_eal_command *command, const char *const *args, bool telemetry);

#endif
