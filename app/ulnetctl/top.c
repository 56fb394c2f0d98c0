/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl top: the rates of volumes, clients and nets between two samples, the busiest first. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>

#include "output.h"
#include "sample.h"
#include "search.h"

#define DEFAULT_INTERVAL_MS 1000
#define STOP_CHECK_US 20000
#define MIB 1048576.0
#define CLEAR_SCREEN "\033[H\033[2J"

/* One item in both samples. @before is NULL for a newcomer. */
struct change {
	const json_t *before, *after;
	double seconds;
};

struct column {
	const char *heading, *key;
	double unit; /* what 1 stands for; 0 for text */
	int decimals;
};

/* clang-format off */
#define REQUEST_COLUMNS \
	{"OPS/s", "ops_per_s", 1, 0}, {"READ MiB/s", "read_bytes_per_s", MIB, 1}, \
	{"WRITE MiB/s", "write_bytes_per_s", MIB, 1}, {"ERRORS/s", "errors_per_s", 1, 0}, \
	{"IN FLIGHT", "in_flight", 1, 0}
/* clang-format on */

static const struct column volume_columns[] = {
	{"VOLUME", "volume", 0, 0},
	REQUEST_COLUMNS,
	{"MEAN us", "latency_us", 1, 0},
	{0},
};
static const struct column client_columns[] = {
	{"CLIENT", "nid", 0, 0},
	{"VOLUME", "volume", 0, 0},
	REQUEST_COLUMNS,
	{"OLDEST ms", "oldest_ms", 1, 0},
	{0},
};
static const struct column net_columns[] = {
	{"NET", "nid", 0, 0},
	{"MESSAGES/s", "ops_per_s", 1, 0},
	{"SENT MiB/s", "sent_bytes_per_s", MIB, 1},
	{"RECEIVED MiB/s", "received_bytes_per_s", MIB, 1},
	{"ERRORS/s", "errors_per_s", 1, 0},
	{"CONNECTIONS", "connections", 1, 0},
	{0},
};

/* item[group][key], summed over the kinds of operation that @op picks: one, all (""), or none
 * (NULL). */
static json_int_t
total(const json_t *item, const char *group, const char *op, const char *key)
{
	json_t *kinds = json_object_get(item, group);
	json_int_t sum = 0;

	if (op == NULL)
		return number_at(kinds, key);
	for (void *at = json_object_iter(kinds); at; at = json_object_iter_next(kinds, at))
		if (op[0] == '\0' || strcmp(op, json_object_iter_key(at)) == 0)
			sum += number_at(json_object_iter_value(at), key);
	return sum;
}

/* A count that has fallen has lost a part, such as a closed handle's, so its rate is unknown. */
static double
rate(const struct change *change, const char *group, const char *op, const char *key)
{
	json_int_t before = total(change->before, group, op, key);
	json_int_t after = total(change->after, group, op, key);

	return (double)(after >= before ? after - before : 0) / change->seconds;
}

static json_t *
request_rates(const struct change *change, json_t *row)
{
	json_object_update_new(
		row, json_pack("{sf sf sf sf}", "ops_per_s", rate(change, "statistics", "", "ops"),
			       "read_bytes_per_s", rate(change, "statistics", "read", "bytes"),
			       "write_bytes_per_s", rate(change, "statistics", "write", "bytes"),
			       "errors_per_s", rate(change, "statistics", "", "errors")));
	return row;
}

static json_t *
volume_row(const struct change *change)
{
	double ops = rate(change, "statistics", "", "ops");

	return request_rates(
		change,
		json_pack("{ss sI sf}", "volume", text_at(change->after, "name"), "in_flight",
			  number_at(change->after, "in_flight"), "latency_us",
			  ops > 0 ? rate(change, "latency", "", "total_ns") / ops / 1000 : 0.0));
}

static json_t *
client_row(const struct change *change)
{
	const json_t *now = json_object_get(change->after, "in_flight");

	return request_rates(change,
			     json_pack("{ss ss sI sI}", "nid", text_at(change->after, "nid"),
				       "volume", text_at(change->after, "volume"), "in_flight",
				       number_at(now, "read") + number_at(now, "write") +
					       number_at(now, "other"),
				       "oldest_ms", number_at(now, "oldest_ms")));
}

static json_t *
net_row(const struct change *change)
{
	return json_pack("{ss sf sf sf sf sI}", "nid", text_at(change->after, "nid"), "ops_per_s",
			 rate(change, "statistics", NULL, "send_count") +
				 rate(change, "statistics", NULL, "recv_count"),
			 "sent_bytes_per_s", rate(change, "statistics", NULL, "send_length"),
			 "received_bytes_per_s", rate(change, "statistics", NULL, "recv_length"),
			 "errors_per_s", rate(change, "statistics", NULL, "errors"), "connections",
			 total(change->after, "statistics", NULL, "conns"));
}

/* What tells an item from the others of its kind. A NID has no space in it. */
static const char *
identity(const json_t *item, char text[2 * APP_LINE_SIZE])
{
	snprintf(text, 2 * APP_LINE_SIZE, "%s %s%s", text_at(item, "nid"), text_at(item, "volume"),
		 text_at(item, "name"));
	return text;
}

static int
busier_first(const void *a, const void *b)
{
	static const char *const keys[] = {"ops_per_s", "in_flight"};
	const json_t *left = *(json_t *const *)a, *right = *(json_t *const *)b;
	char first[2 * APP_LINE_SIZE], second[2 * APP_LINE_SIZE];

	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++) {
		double difference = json_number_value(json_object_get(left, keys[i])) -
				    json_number_value(json_object_get(right, keys[i]));

		if (difference > 0 || difference < 0)
			return difference > 0 ? -1 : 1;
	}
	return strcmp(identity(left, first), identity(right, second));
}

static json_t *
make_rows(const json_t *before, const json_t *after, double seconds,
	  json_t *(*make_row)(const struct change *change))
{
	size_t count = json_array_size(after);
	json_t **rows = allocate((count + 1) * sizeof(json_t *));
	json_t *known = json_object(), *sorted = json_array();
	char key[2 * APP_LINE_SIZE];

	for (size_t i = 0; i < json_array_size(before); i++)
		json_object_set(known, identity(json_array_get(before, i), key),
				json_array_get(before, i));
	for (size_t i = 0; i < count; i++) {
		const json_t *item = json_array_get(after, i);

		rows[i] = make_row(&(struct change){json_object_get(known, identity(item, key)),
						    item, seconds});
	}
	qsort(rows, count, sizeof(json_t *), busier_first);
	for (size_t i = 0; i < count; i++)
		json_array_append_new(sorted, rows[i]);
	json_decref(known);
	free(rows);
	return sorted;
}

/* Returns the columns that @text takes, and prints it if @print. What the locale cannot show is
 * '?'. */
static int
put_text(const char *text, bool print)
{
	int columns = 0;

	while (*text != '\0') {
		wchar_t wide = 0;
		int length = mbtowc(&wide, text, MB_CUR_MAX),
		    width = length > 0 ? wcwidth(wide) : -1;

		if (print)
			printf("%.*s", width >= 0 ? length : 1, width >= 0 ? text : "?");
		columns += width >= 0 ? width : 1;
		text += MAX(length, 1);
	}
	return columns;
}

static int
width_of(const struct column *column, const json_t *rows, size_t count)
{
	int width = MAX((int)strlen(column->heading), column->unit > 0 ? 8 : 0);

	for (size_t i = 0; i < count; i++)
		width = MAX(width, put_text(text_at(json_array_get(rows, i), column->key), false));
	return width;
}

static void
print_cell(const struct column *column, int width, const json_t *row)
{
	if (column->unit > 0)
		printf("%*.*f", width, column->decimals,
		       json_number_value(json_object_get(row, column->key)) / column->unit);
	else
		printf("%*s", width - put_text(text_at(row, column->key), true), "");
}

/* Print a heading, up to @limit rows and an empty line. Returns the number of lines. */
static size_t
print_table(const struct column *columns, const json_t *rows, size_t limit)
{
	size_t count = MIN(json_array_size(rows), limit);
	int widths[sizeof(client_columns) / sizeof(*client_columns)] = {0};

	if (count == 0)
		return 0;
	for (size_t i = 0; columns[i].key != NULL; i++) {
		widths[i] = width_of(&columns[i], rows, count);
		printf(columns[i].unit > 0 ? "%s%*s" : "%s%-*s", i > 0 ? "  " : "", widths[i],
		       columns[i].heading);
	}
	for (size_t row = 0; row < count; row++) {
		for (size_t i = 0; columns[i].key != NULL; i++) {
			fputs(i > 0 ? "  " : "\n", stdout);
			print_cell(&columns[i], widths[i], json_array_get(rows, row));
		}
	}
	fputs("\n\n", stdout);
	return count + 2;
}

/* On a terminal the tables replace the last ones, and the volumes and clients share what fits. */
static int
print_tables(json_t *tables)
{
	const json_t *clients = json_object_get(tables, "client");
	struct winsize screen = {0};
	size_t room = SIZE_MAX / 2;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0 && screen.ws_row > 0) {
		fputs(CLEAR_SCREEN, stdout);
		room = MAX(screen.ws_row, 24) - 1U;
	}
	room -= print_table(net_columns, json_object_get(tables, "net"), room / 4);
	room -= print_table(volume_columns, json_object_get(tables, "volume"),
			    room - 4 - MIN(json_array_size(clients), room / 2));
	print_table(client_columns, clients, room - 2);
	json_decref(tables);
	return app_finish(0);
}

static int
show(const struct options *options, const struct sample *before, const struct sample *after)
{
	double seconds = (double)(after->taken_ns - before->taken_ns) / APP_SECOND;
	json_t *tables = json_pack(
		"{so so so}", "net", make_rows(before->nets, after->nets, seconds, net_row),
		"volume", make_rows(before->volumes, after->volumes, seconds, volume_row), "client",
		make_rows(before->clients, after->clients, seconds, client_row));

	return options->json ? output(options, INDENT_OWN, tables) : print_tables(tables);
}

/* Returns false if a signal came first. */
static bool
sleep_until(uint64_t deadline)
{
	for (uint64_t now; !app_stopping() && (now = app_now_ns()) < deadline;)
		app_sleep_us((unsigned)MIN((deadline - now) / 1000 + 1, STOP_CHECK_US));
	return !app_stopping();
}

int
run_top(const struct options *options)
{
	uint64_t given_ms = (uint64_t)number_at(options->params, "interval_ms");
	uint64_t interval = (given_ms != 0 ? given_ms : DEFAULT_INTERVAL_MS) * APP_MS;
	uint64_t count = (uint64_t)number_at(options->params, "count");
	uint64_t left = count != 0 ? count : isatty(STDOUT_FILENO) ? UINT64_MAX : 1;
	struct sample before, after;
	struct process process;
	int status = process_choose(options, "volume_list", INTENT_READ, &process);

	if (status != 0)
		return status;
	setlocale(LC_CTYPE, "");
	status = sample_take(&process, &before) ? 0 : APP_EXIT_FAILURE;
	for (; status == 0 && left > 0 && sleep_until(before.taken_ns + interval); left--) {
		status = sample_take(&process, &after) ? show(options, &before, &after)
						       : APP_EXIT_FAILURE;
		sample_clear(&before);
		before = after;
	}
	sample_clear(&before);
	process_close(&process);
	return status;
}
