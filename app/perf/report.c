/* SPDX-License-Identifier: BSD-3-Clause */
/* Results on stdout, as a table, JSON or CSV, and progress on a terminal. */
#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/program.h"

#define BAR "####################"
#define JSON_FLAGS (JSON_REAL_PRECISION(9) | JSON_ENCODE_ANY)

static bool progress_shown;

static void
print_csv_value(const json_t *value)
{
	if (json_is_string(value)) {
		putchar('"');
		for (const char *text = json_string_value(value); *text != '\0'; text++)
			printf(*text == '"' ? "\"%c" : "%c", *text);
		putchar('"');
	} else if (!json_is_null(value)) {
		json_dumpf(value, stdout, JSON_FLAGS);
	}
}

/* One column for each value of the record and of its objects, but none for lists and tunables. */
static void
print_csv_line(json_t *record, bool names)
{
	const char *key, *inner_key, *comma = "";
	json_t *value, *inner;

	json_object_foreach(record, key, value) {
		if (json_is_array(value) || strcmp(key, "tunables") == 0)
			continue;
		if (!json_is_object(value)) {
			printf("%s%s", comma, names ? key : "");
			print_csv_value(names ? json_null() : value);
			comma = ",";
		}
		json_object_foreach(value, inner_key, inner) {
			if (names) {
				printf(",%s_%s", key, inner_key);
			} else {
				putchar(',');
				print_csv_value(inner);
			}
		}
	}
	putchar('\n');
}

bool
report_row(struct report *report, const struct workload *work, const struct result *results)
{
	json_t *record = record_create(report, work, results);

	report_clear_progress();
	if (record == NULL)
		exit(app_error(APP_EXIT_FAILURE, "no memory for the results: raise `ulimit -v`"));
	if (report->options->format == FORMAT_TABLE) {
		table_print(report, work, record);
	} else if (report->options->format == FORMAT_JSON) {
		json_dumpf(record, stdout, JSON_FLAGS);
		putchar('\n');
	} else {
		if (report->rows == 0)
			print_csv_line(record, true);
		print_csv_line(record, false);
	}
	json_decref(record);
	report->rows++;
	return fflush(stdout) == 0 && !ferror(stdout);
}

void
report_progress(const struct workload *work, uint64_t ops, uint64_t ns, uint64_t total_ns)
{
	int width = (int)strlen(BAR);
	char text[SIZE_TEXT];

	if (!isatty(STDERR_FILENO))
		return;
	fprintf(stderr, "\r%-7s %9s [%-*.*s] %.0f ops/s on the first core\033[K",
		test_names[work->test], size_text(work->size, text), width,
		(int)((double)ns / (double)MAX(total_ns, 1) * width), BAR,
		(double)ops * (double)APP_SECOND / (double)MAX(ns, 1));
	progress_shown = true;
}

void
report_clear_progress(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}
