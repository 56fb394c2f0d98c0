/* SPDX-License-Identifier: BSD-3-Clause */
/* EAL's log: its lines go to ulnet's log, and its --log-level sets ulnet's level. */
#include "engine/eal_start.h"

#include <rte_log.h>
#include <stdio.h>

#include "util/log.h"

/* Higher than any level that --log-level can set, so it means that the option was not given. */
#define NOT_GIVEN (RTE_LOG_DEBUG + 1)
#define QUOTED_LINES 2 /* the first errors are the cause, and later ones its effects */

static bool always_shown;
static uint32_t global_level = NOT_GIVEN;
static _Thread_local char quoted[UL_ERROR_SIZE / 2];
static _Thread_local unsigned lines_to_quote;

static void
quote(const char *line, int length)
{
	size_t used = strlen(quoted);

	lines_to_quote--;
	snprintf(quoted + used, sizeof(quoted) - used, "%s%.*s", used > 0 ? "; " : "", length,
		 line);
	ul_set_error("EAL cannot start (%s)", quoted);
}

static ssize_t
write_line(void *cookie, const char *line, size_t size)
{
	int length = (int)UL_MIN(size, UL_ERROR_SIZE - 1);

	(void)cookie;
	while (length > 0 && line[length - 1] == '\n')
		length--;
	ul_log(always_shown ? ULNET_LOG_ERROR : ULNET_LOG_DEBUG, "%.*s", length, line);
	if (lines_to_quote > 0 && rte_log_cur_msg_loglevel() <= (int)RTE_LOG_ERR)
		quote(line, length);
	return (ssize_t)size;
}

int
ul_eal_log_begin(bool shown)
{
	FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_line});

	if (stream == NULL)
		return UL_FAIL(-ENOMEM, "out of memory while starting EAL");
	always_shown = shown;
	lines_to_quote = QUOTED_LINES;
	ul_set_error("EAL cannot start (it logged no error)");
	rte_openlog_stream(stream);
	rte_log_set_global_level(NOT_GIVEN);
	return 0;
}

void
ul_eal_log_end(void)
{
	lines_to_quote = 0;
	global_level = rte_log_get_global_level();
	rte_log_set_global_level(UL_MIN(global_level, RTE_LOG_DEBUG));
}

static enum ulnet_log_level
to_ulnet_level(uint32_t level)
{
	if (level >= RTE_LOG_DEBUG)
		return ULNET_LOG_DEBUG;
	if (level == RTE_LOG_INFO)
		return ULNET_LOG_INFO;
	if (level >= RTE_LOG_WARNING)
		return ULNET_LOG_WARNING;
	return level == RTE_LOG_ERR ? ULNET_LOG_ERROR : ULNET_LOG_NONE;
}

void
ul_eal_log_apply_level(void)
{
	static bool applied;
	uint32_t level = global_level;
	int type;

	if (applied)
		return;
	applied = true;
	/* Registering the log type picks up a level given by pattern, as in ulnet:info. */
	type = rte_log_register_type_and_pick_level("ulnet", RTE_LOG_NOTICE);
	if (type >= 0 && rte_log_get_level((uint32_t)type) != (int)RTE_LOG_NOTICE)
		level = UL_MIN(level, (uint32_t)rte_log_get_level((uint32_t)type));
	if (level != NOT_GIVEN)
		ulnet_log_set_level(to_ulnet_level(level));
}
