/* SPDX-License-Identifier: BSD-3-Clause */
/* What the engine asks of DPDK telemetry, through which dpdk-telemetry.py sees a process. */
#ifndef UL_TELEMETRY_TELEMETRY_H
#define UL_TELEMETRY_TELEMETRY_H

#include <stdbool.h>

/* Where EAL is to put its runtime directory. A NULL field leaves that choice to EAL. */
struct ul_telemetry_place {
	const char *base;   /* for RUNTIME_DIRECTORY */
	const char *prefix; /* for --file-prefix */
};

/*
 * Before EAL starts: find a directory for the socket, and remove the sockets that killed processes
 * left there. Returns whether a directory was found, and otherwise logs why not.
 */
bool ul_telemetry_prepare(bool choose_prefix, struct ul_telemetry_place *place);

/* Register an exit handler. Call it before EAL starts, so that it runs after DPDK's handler. */
void ul_telemetry_clean_up_at_exit(void);

/* After EAL has started: give its socket, if it has one, the name that ulnetctl looks for. */
void ul_telemetry_publish(void);

/* Remove the empty runtime directories: EAL makes one even when it has nothing to put there. */
void ul_telemetry_remove_directory(void);

/* Register the /ulnet commands, once the table of commands is open. Sets the error text. */
int ul_telemetry_register(void);

#endif
