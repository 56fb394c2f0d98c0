/* SPDX-License-Identifier: BSD-3-Clause */
/* Results for people to read. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "report.h"

#define BAR "########################################"

static double
number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

const char *
size_text(uint32_t size, char text[SIZE_TEXT])
{
	if (size != 0 && size % (1 << 20) == 0)
		snprintf(text, SIZE_TEXT, "%u MiB", size >> 20);
	else if (size != 0 && size % (1 << 10) == 0)
		snprintf(text, SIZE_TEXT, "%u KiB", size >> 10);
	else
		snprintf(text, SIZE_TEXT, "%u B", size);
	return text;
}

static void
print_heading(const struct report *report, const struct workload *work)
{
	static const char *const idling[IDLE_COUNT] = {
		[IDLE_SLEEP] = ", sleeping when idle",
		[IDLE_YIELD] = ", yielding the CPU when idle",
		[IDLE_POLL] = "",
	};
	const struct ulnet_net_info *net = &report->nodes->info;
	char own[ULNET_NID_STRLEN], server[ULNET_NID_STRLEN];
	unsigned flows = report->usage->core_count;
	bool incast = report->options->clients != 0;

	if (!incast)
		printf("%s ", ulnet_nid_format(&net->nid, own, sizeof(own)));
	printf("%s %s by %s: %u %s%s, %s memory", incast ? "To" : "to",
	       ulnet_nid_format(&report->server, server, sizeof(server)), net->driver, flows,
	       incast ? "client" : "data core", flows == 1 ? "" : "s", memory_names[work->memory]);
	if (work->frags > 1)
		printf(" in %u pieces", work->frags);
	if (work->working_set != 0 && work->test != TEST_VOLUME)
		printf(", a working set of %u bytes%s", work->working_set,
		       work->rewrite ? ", rewritten" : "");
	if (is_served(work))
		printf(", %u%% reads", work->reads);
	if (work->rate != 0)
		printf(", at most %u ops/s each", work->rate);
	printf("%s%s%s\n", work->bidir ? ", both directions" : "",
	       work->pi ? ", protection information" : "", idling[report->idle]);
	if (report->options->verify_first)
		printf("Each row is verified byte for byte in a short pass, and then timed.\n");
	printf("\n%-7s %9s %5s %11s %9s %9s %9s %9s %9s %9s %9s %6s\n", "test", "size", "depth",
	       "ops/s", "MiB/s", "mean us", "p50 us", "p99 us", "p99.9 us", "CPU %", "verified",
	       "errors");
}

static void
print_micros(double ns)
{
	printf(" %9.*f", ns < 10000 ? 3 : 1, ns / 1000);
}

/* The client's, and the server's if it is known. */
static void
print_cpu(const json_t *cpu)
{
	char text[SIZE_TEXT];

	if (json_is_null(json_object_get(cpu, "server")))
		snprintf(text, sizeof(text), "%.0f/-", number(cpu, "client"));
	else
		snprintf(text, sizeof(text), "%.0f/%.0f", number(cpu, "client"),
			 number(cpu, "server"));
	printf(" %9s", text);
}

static void
print_flows(const json_t *record, bool incast)
{
	const json_t *fairness = json_object_get(record, "fairness"), *flow;
	char lcore[SIZE_TEXT];
	size_t i;

	json_array_foreach(json_object_get(record, "cores"), i, flow) {
		snprintf(lcore, sizeof(lcore), "lcore %.0f", number(flow, "lcore"));
		printf("%23s %11.0f %9.1f\n",
		       incast ? json_string_value(json_object_get(flow, "nid")) : lcore,
		       number(flow, "ops_per_s"), number(flow, "mib_per_s"));
	}
	if (incast)
		printf("The slowest client has %.2f of the mean rate; Jain's index is %.3f.\n",
		       number(fairness, "slowest_of_mean"), number(fairness, "jain"));
}

static void
print_histogram(const json_t *bins)
{
	double most = 0, total = 0, seen = 0;
	const json_t *bin;
	size_t i;

	json_array_foreach(bins, i, bin) {
		most = MAX(most, number(bin, "count"));
		total += number(bin, "count");
	}
	printf("%17s %9s %9s %9s\n", "from us", "to us", "samples", "so far %");
	json_array_foreach(bins, i, bin) {
		seen += number(bin, "count");
		printf("%7s", "");
		print_micros(number(bin, "from_ns"));
		print_micros(number(bin, "to_ns"));
		printf(" %9.0f %9.3f %.*s\n", number(bin, "count"), 100 * seen / total,
		       (int)(number(bin, "count") / most * (double)strlen(BAR)), BAR);
	}
}

void
table_print(const struct report *report, const struct workload *work, const json_t *record)
{
	static const char *const latencies[] = {"mean", "p50", "p99", "p999"};
	bool incast = report->options->clients != 0;
	char text[SIZE_TEXT];

	if (report->rows == 0)
		print_heading(report, work);
	printf("%-7s %9s %5u %11.0f %9.1f", test_names[work->test], size_text(work->size, text),
	       work->depth, number(record, "ops_per_s"), number(record, "mib_per_s"));
	for (size_t i = 0; i < sizeof(latencies) / sizeof(*latencies); i++)
		print_micros(number(json_object_get(record, "lat_ns"), latencies[i]));
	print_cpu(json_object_get(record, "cpu_percent"));
	printf(" %9.0f %6.0f\n", number(record, "verified"), number(record, "errors"));
	if (incast || report->usage->core_count > 1)
		print_flows(record, incast);
	if (report->options->histogram)
		print_histogram(json_object_get(record, "histogram"));
}
