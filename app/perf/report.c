/* SPDX-License-Identifier: BSD-3-Clause */
/* Results on stdout, as a table or as JSON, and progress on a terminal. */
#include "report.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/program.h"

#define MIB (1024.0 * 1024.0)
#define BAR "####################"
#define TEXT_SIZE 32

static bool progress_shown;

static double
seconds_of(const struct result *result)
{
	return (double)MAX(result->ended_ns - result->began_ns, 1) / (double)APP_SECOND;
}

static double
rate_of(const struct result *result)
{
	return (double)result->ops / seconds_of(result);
}

static void
add_up(struct result *total, const struct result *results, unsigned count)
{
	*total = results[0];
	for (const struct result *core = results + 1; core < results + count; core++) {
		total->ops += core->ops;
		total->verified += core->verified;
		total->errors += core->errors;
		total->began_ns = MIN(total->began_ns, core->began_ns);
		total->ended_ns = MAX(total->ended_ns, core->ended_ns);
		histogram_merge(&total->latency, &core->latency);
	}
}

/* For lat without --verify, the mean is elapsed time / operations; otherwise, the samples' mean. */
static uint64_t
mean_latency(const struct workload *work, const struct result *results, unsigned count)
{
	bool exact = work->test == TEST_LAT && !work->verify;
	uint64_t ns = 0, ops = 0;

	for (const struct result *core = results; core < results + count; core++) {
		ns += exact ? core->ended_ns - core->began_ns : core->latency.sum;
		ops += exact ? core->ops : core->latency.count;
	}
	return (ns + ops / 2) / MAX(ops, 1);
}

static json_t *
cores_json(const struct report *report, const struct workload *work, const struct result *results)
{
	json_t *cores = json_array();

	for (unsigned i = 0; i < report->usage->core_count; i++) {
		const struct ulnet_core_info *core = &report->usage->cores[i];

		json_array_append_new(cores,
				      json_pack("{si si sI sf sf}", "lcore", core->lcore, "cpu",
						core->cpu, "ops", (json_int_t)results[i].ops,
						"ops_per_s", rate_of(&results[i]), "mib_per_s",
						rate_of(&results[i]) * work->size / MIB));
	}
	return cores;
}

static bool
print_json(const struct report *report, const struct workload *work, const struct result *total,
	   const struct result *results)
{
	char nid[ULNET_NID_STRLEN];
	const char *net = strchr(ulnet_nid_format(&report->net->nid, nid, sizeof(nid)), '@') + 1;
	/* clang-format off */
	json_t *row = json_pack("{ss ss si si sI sf sf sf s{sI sI sI sI} sI sI so}",
		"test", test_names[work->test],
		"net", net,
		"size", (int)work->size,
		"depth", (int)work->depth,
		"ops", (json_int_t)total->ops,
		"seconds", seconds_of(total),
		"ops_per_s", rate_of(total),
		"mib_per_s", rate_of(total) * work->size / MIB,
		"lat_ns",
			"mean", (json_int_t)mean_latency(work, results, report->usage->core_count),
			"p50", (json_int_t)histogram_quantile(&total->latency, 500),
			"p99", (json_int_t)histogram_quantile(&total->latency, 990),
			"p999", (json_int_t)histogram_quantile(&total->latency, 999),
		"errors", (json_int_t)total->errors,
		"verified", (json_int_t)total->verified,
		"cores", cores_json(report, work, results));
	/* clang-format on */
	int rc = json_dumpf(row, stdout, JSON_REAL_PRECISION(9));

	json_decref(row);
	return rc == 0 && putchar('\n') != EOF;
}

static const char *
size_text(uint32_t size, char text[TEXT_SIZE])
{
	if (size != 0 && size % (1 << 20) == 0)
		snprintf(text, TEXT_SIZE, "%u MiB", size >> 20);
	else if (size != 0 && size % (1 << 10) == 0)
		snprintf(text, TEXT_SIZE, "%u KiB", size >> 10);
	else
		snprintf(text, TEXT_SIZE, "%u B", size);
	return text;
}

static void
print_heading(const struct report *report, const struct workload *work)
{
	char own[ULNET_NID_STRLEN], server[ULNET_NID_STRLEN];
	unsigned cores = report->usage->core_count;

	printf("%s to %s by %s: %u data core%s, %s memory",
	       ulnet_nid_format(&report->net->nid, own, sizeof(own)),
	       ulnet_nid_format(&report->server, server, sizeof(server)), report->net->driver,
	       cores, cores == 1 ? "" : "s", work->user_memory ? "user" : "pool");
	if (work->frags > 1)
		printf(" in %u pieces", work->frags);
	if (work->working_set != 0)
		printf(", a working set of %u bytes%s", work->working_set,
		       work->rewrite ? ", rewritten" : "");
	printf("%s%s\n", work->pi ? ", protection information" : "",
	       report->yield ? ", yielding the CPU when idle" : "");
	if (report->options->verify_first)
		printf("Each row is verified byte for byte in a short pass, and then timed.\n");
	printf("\n%-4s %9s %5s %11s %9s %9s %9s %9s %9s %9s %6s\n", "test", "size", "depth",
	       "ops/s", "MiB/s", "mean us", "p50 us", "p99 us", "p99.9 us", "verified", "errors");
}

static void
print_micros(uint64_t ns)
{
	printf(" %9.*f", ns < 10000 ? 3 : 1, (double)ns / 1000);
}

static void
print_table_row(const struct report *report, const struct workload *work,
		const struct result *total, const struct result *results)
{
	unsigned cores = report->usage->core_count;
	char text[TEXT_SIZE];

	if (report->rows == 0)
		print_heading(report, work);
	printf("%-4s %9s %5u %11.0f %9.1f", test_names[work->test], size_text(work->size, text),
	       work->depth, rate_of(total), rate_of(total) * work->size / MIB);
	print_micros(mean_latency(work, results, cores));
	print_micros(histogram_quantile(&total->latency, 500));
	print_micros(histogram_quantile(&total->latency, 990));
	print_micros(histogram_quantile(&total->latency, 999));
	printf(" %9" PRIu64 " %6" PRIu64 "\n", total->verified, total->errors);
	for (unsigned i = 0; cores > 1 && i < cores; i++) {
		snprintf(text, sizeof(text), "lcore %d", report->usage->cores[i].lcore);
		printf("%20s %11.0f %9.1f\n", text, rate_of(&results[i]),
		       rate_of(&results[i]) * work->size / MIB);
	}
}

bool
report_row(struct report *report, const struct workload *work, const struct result *results)
{
	struct result total;
	bool written = true;

	add_up(&total, results, report->usage->core_count);
	report_clear_progress();
	if (report->options->json)
		written = print_json(report, work, &total, results);
	else
		print_table_row(report, work, &total, results);
	report->rows++;
	return fflush(stdout) == 0 && written;
}

void
report_progress(const struct workload *work, uint64_t ops, uint64_t ns, uint64_t total_ns)
{
	int width = (int)strlen(BAR);
	char text[TEXT_SIZE];

	if (!isatty(STDERR_FILENO))
		return;
	fprintf(stderr, "\r%-4s %9s [%-*.*s] %.0f ops/s on the first core\033[K",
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
