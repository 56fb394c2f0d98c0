/* SPDX-License-Identifier: BSD-3-Clause */
/* Running a command that changes a process. */
#ifndef CTL_CHANGE_H
#define CTL_CHANGE_H

#include "options.h"

#define CHANGE_WAIT_MS 120000 /* without --timeout; a change may have to sync a disk */

static inline uint32_t
change_wait_ms(const struct options *options)
{
	return options->timeout_ms != 0 ? options->timeout_ms : CHANGE_WAIT_MS;
}

/*
 * Run @method with options->params in the chosen process, and print its warnings. Returns the exit
 * status.
 */
int change(const struct options *options, const char *method);

#endif
