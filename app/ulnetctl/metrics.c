/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl metrics: Prometheus's text format, version 0.0.4. doc/metrics.md lists the metrics. */
#include <string.h>

#include "output.h"
#include "sample.h"
#include "search.h"

enum kind {
	COUNTER,
	GAUGE,
	GAUGE_OF_MS, /* printed in seconds */
	GAUGE_IF_UP, /* 1 for the text "up" */
	HISTOGRAM,
};

/*
 * A metric's value is item[group][key]. Without a group it is item[key]. With @by_op there is one
 * for each kind of operation, at item[group][op][key].
 */
struct metric {
	const char *name;
	enum kind kind;
	bool by_op;
	const char *group, *key; /* a histogram by operation has no key */
	const char *help;
};

struct label {
	const char *name, *key;
};

/* clang-format off */
#define NET_COUNTER(name, key, help) {name "_total", COUNTER, false, "statistics", key, help}
#define REQUEST_COUNTERS \
	{"operations_total", COUNTER, true, "statistics", "ops", "Requests answered, including errors."}, \
	{"bytes_total", COUNTER, true, "statistics", "bytes", "Bytes of the requests that succeeded."}, \
	{"errors_total", COUNTER, true, "statistics", "errors", "Requests that failed."}

static const struct metric of_nets[] = {
	{"up", GAUGE_IF_UP, false, NULL, "status", "Whether the net's device and link are up."},
	{"connections", GAUGE, false, "statistics", "conns", "Open connections."},
	NET_COUNTER("sent_messages", "send_count", "LNet messages sent."),
	NET_COUNTER("sent_bytes", "send_length", "Payload bytes sent."),
	NET_COUNTER("received_messages", "recv_count", "LNet messages received."),
	NET_COUNTER("received_bytes", "recv_length", "Payload bytes received."),
	NET_COUNTER("dropped_messages", "drop_count", "Messages that were received and dropped."),
	NET_COUNTER("dropped_bytes", "drop_length", "Payload bytes of the dropped messages."),
	NET_COUNTER("errors", "errors", "Operations that failed."),
	NET_COUNTER("timeouts", "timeouts", "Operations that met their deadline."),
	NET_COUNTER("dials", "dials", "Connection attempts."),
	NET_COUNTER("dial_failures", "dial_failures", "Dials given up."),
	NET_COUNTER("accepts", "accepts", "Connections accepted."),
	NET_COUNTER("rejects", "rejects_sent", "Connection requests refused."),
	NET_COUNTER("connection_failures", "conn_failures", "Connections that broke."),
	NET_COUNTER("protocol_errors", "protocol_errors", "Connections closed for what the peer sent."),
	{"latency_seconds", HISTOGRAM, false, NULL, "latency",
	 "Time from the start of an operation to its final event, estimated from samples."},
	{0},
};

static const struct metric of_volumes[] = {
	{"up", GAUGE_IF_UP, false, NULL, "status", "Whether the storage is there, and no flush has failed."},
	{"size_bytes", GAUGE, false, NULL, "size", "Size of the volume."},
	{"read_only", GAUGE, false, NULL, "read_only", "Whether the volume refuses all writes."},
	{"handles", GAUGE, false, NULL, "handles", "Handles that clients have open."},
	{"in_flight", GAUGE, false, NULL, "in_flight", "Requests under way."},
	REQUEST_COUNTERS,
	{"latency_seconds", HISTOGRAM, true, "latency", NULL, "Time from a request's arrival to its answer."},
	{0},
};

static const struct metric of_clients[] = {
	{"in_flight_bytes", GAUGE, false, "in_flight", "bytes", "Bytes of the requests under way."},
	{"oldest_request_seconds", GAUGE_OF_MS, false, "in_flight", "oldest_ms",
	 "Age of the oldest request under way."},
	REQUEST_COUNTERS,
	{0},
};
/* clang-format on */

/* The items of one kind, such as the volumes. */
struct subject {
	const char *name;
	const json_t *items;
	const struct metric *metrics;
	struct label labels[3]; /* ending with a NULL name */
};

struct series {
	const struct subject *subject;
	const struct metric *metric;
	const json_t *item;
	const char *op; /* or NULL */
};

static void
print_label(const char *before, const char *name, const char *value)
{
	printf("%s%s=\"", before, name);
	for (; *value != '\0'; value++) {
		if (*value == '\\' || *value == '"' || *value == '\n')
			putchar('\\');
		putchar(*value == '\n' ? 'n' : *value);
	}
	putchar('"');
}

/* Print a line as far as its value. @bound is a bucket's, or NULL. */
static void
print_name(const struct series *series, const char *suffix, const char *bound)
{
	const struct label *labels = series->subject->labels;

	printf("ulnet_%s_%s%s", series->subject->name, series->metric->name, suffix);
	for (const struct label *label = labels; label->name != NULL; label++)
		print_label(label == labels ? "{" : ",", label->name,
			    text_at(series->item, label->key));
	if (series->op != NULL)
		print_label(",", "op", series->op);
	if (bound != NULL)
		print_label(",", "le", bound);
	fputs("} ", stdout);
}

static void
print_histogram(const struct series *series, const json_t *latency)
{
	const json_t *buckets = json_object_get(latency, "buckets");
	size_t count = json_array_size(buckets);
	json_int_t sum = 0;

	for (size_t i = 0; i < count; i++) {
		char bound[32] = "+Inf";

		if (i + 1 < count)
			snprintf(bound, sizeof(bound), "%.9g",
				 (double)(UINT64_C(1) << i % 64) / 1e6);
		sum += json_integer_value(json_array_get(buckets, i));
		print_name(series, "_bucket", bound);
		printf("%lld\n", sum);
	}
	print_name(series, "_sum", NULL);
	printf("%.9f\n", (double)number_at(latency, "total_ns") / 1e9);
	print_name(series, "_count", NULL);
	printf("%lld\n", sum);
}

static void
print_series(const struct series *series, const json_t *holder)
{
	const struct metric *metric = series->metric;
	const json_t *value = metric->key != NULL ? json_object_get(holder, metric->key) : holder;

	if (metric->kind == HISTOGRAM) {
		print_histogram(series, value);
		return;
	}
	print_name(series, "", NULL);
	if (metric->kind == GAUGE_IF_UP)
		printf("%d\n", strcmp(text_at(holder, metric->key), "up") == 0);
	else if (metric->kind == GAUGE_OF_MS)
		printf("%.3f\n", json_number_value(value) / 1e3);
	else
		printf("%lld\n", json_is_true(value) ? 1 : json_integer_value(value));
}

static void
print_metric(const struct subject *subject, const struct metric *metric)
{
	const char *type = metric->kind == COUNTER     ? "counter"
			   : metric->kind == HISTOGRAM ? "histogram"
						       : "gauge";

	printf("# HELP ulnet_%s_%s %s\n", subject->name, metric->name, metric->help);
	printf("# TYPE ulnet_%s_%s %s\n", subject->name, metric->name, type);
	for (size_t i = 0; i < json_array_size(subject->items); i++) {
		json_t *item = json_array_get(subject->items, i);
		json_t *group = metric->group != NULL ? json_object_get(item, metric->group) : item;
		struct series series = {subject, metric, item, NULL};

		if (!metric->by_op) {
			print_series(&series, group);
			continue;
		}
		for (void *at = json_object_iter(group); at;
		     at = json_object_iter_next(group, at)) {
			series.op = json_object_iter_key(at);
			print_series(&series, json_object_iter_value(at));
		}
	}
}

static void
print_sample(const struct sample *sample)
{
	const struct subject subjects[] = {
		{"net", sample->nets, of_nets, {{"nid", "nid"}}},
		{"volume", sample->volumes, of_volumes, {{"volume", "name"}}},
		{"client", sample->clients, of_clients, {{"volume", "volume"}, {"client", "nid"}}},
	};

	for (size_t i = 0; i < sizeof(subjects) / sizeof(*subjects); i++)
		for (const struct metric *metric = subjects[i].metrics;
		     metric->name != NULL && json_array_size(subjects[i].items) > 0; metric++)
			print_metric(&subjects[i], metric);
}

int
run_metrics(const struct options *options)
{
	struct process process;
	struct sample sample;
	int status = process_choose(options, "volume_list", INTENT_READ, &process);

	if (status != 0)
		return status;
	if (sample_take(&process, &sample))
		print_sample(&sample);
	else
		status = APP_EXIT_FAILURE;
	sample_clear(&sample);
	process_close(&process);
	return status;
}
