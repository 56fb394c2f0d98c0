/* SPDX-License-Identifier: BSD-3-Clause */
/* Logging, and the text behind ulnet_last_error(). */
#include "util/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/log_queue.h"

#define LIMIT_LINES 10
#define LIMIT_PERIOD_NS (10000 * UL_MS)

static ulnet_log_fn *handler;
static void *handler_arg;
static _Atomic enum ulnet_log_level threshold = ULNET_LOG_WARNING;
static _Thread_local char last_error[UL_ERROR_SIZE];

void
ulnet_log_set_handler(ulnet_log_fn *fn, void *arg)
{
	handler = fn;
	handler_arg = arg;
}

void
ulnet_log_set_level(enum ulnet_log_level level)
{
	threshold = level;
}

const char *
ulnet_last_error(void)
{
	return last_error;
}

void
ul_make_printable(char *text)
{
	for (char *c = text; *c != '\0'; c++)
		if ((unsigned char)*c < ' ' || *c == 0x7f)
			*c = '?';
}

static UL_PRINTF(2, 0) void format_line(char line[UL_ERROR_SIZE], const char *format, va_list args)
{
	vsnprintf(line, UL_ERROR_SIZE, format, args);
	ul_make_printable(line);
}

static UL_PRINTF(2, 0) void emit(enum ulnet_log_level level, const char *format, va_list args)
{
	char line[UL_ERROR_SIZE];

	format_line(line, format, args);
	if (handler != NULL)
		handler(level, line, handler_arg);
	else
		ul_log_enqueue(level, "ulnet", line);
}

void
ulnet_log_write(enum ulnet_log_level level, const char *source, const char *text)
{
	if (level <= threshold && source != NULL && text != NULL)
		ul_log_enqueue(level, source, text);
}

void
ul_log(enum ulnet_log_level level, const char *format, ...)
{
	va_list args;

	if (level > threshold)
		return;
	va_start(args, format);
	emit(level, format, args);
	va_end(args);
}

void
ul_log_limited(struct ul_log_limit *limit, uint64_t now_ns, enum ulnet_log_level level,
	       const char *format, ...)
{
	va_list args;

	if (level > threshold)
		return;
	if (limit->lines == 0 || now_ns - limit->since_ns >= LIMIT_PERIOD_NS) {
		if (limit->hidden != 0)
			ul_log(level, "%u further lines were left out", limit->hidden);
		*limit = (struct ul_log_limit){.since_ns = now_ns};
	}
	if (limit->lines == LIMIT_LINES) {
		limit->hidden++;
		return;
	}
	limit->lines++;
	va_start(args, format);
	emit(level, format, args);
	va_end(args);
}

void
ul_set_error(const char *format, ...)
{
	char line[UL_ERROR_SIZE];
	va_list args;

	va_start(args, format);
	format_line(line, format, args);
	va_end(args);
	memcpy(last_error, line, strlen(line) + 1);
}
