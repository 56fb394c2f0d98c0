/* SPDX-License-Identifier: BSD-3-Clause */
/* The trace, and the end of a run that broke a rule. Both print TAP comments. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim/world.h"

static void
print_line(const struct sim_world *world, const char *text)
{
	const struct sim_exec *exec = world->current;
	char who[32] = "-";

	if (exec != NULL && exec->index < SIM_MAX_CORES)
		snprintf(who, sizeof(who), "%u.%u", exec->node->number, exec->index);
	else if (exec != NULL)
		snprintf(who, sizeof(who), "%u.%s", exec->node->number,
			 exec->index == SIM_CONTROL ? "control" : "slow");
	printf("# %11.6f %-9s %s\n", (double)world->now / 1e9, who, text);
}

void
sim_print(const struct sim_world *world, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	print_line(world, text);
}

void
sim_fail(const struct sim_world *world, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (world->on_failure != NULL)
		world->on_failure(text);
	sim_print(world, "FAILED with seed %" PRIu64 ": %s", world->seed, text);
	fflush(stdout);
	abort();
}
