/* SPDX-License-Identifier: BSD-3-Clause */
/* From what the flows measured to the figures of one row. */
#include <string.h>
#include <sys/param.h>

#include "common/program.h"
#include "report.h"

#define MIB (1024.0 * 1024.0)
#define BINS_PER_DOUBLING 4U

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
	for (const struct result *flow = results + 1; flow < results + count; flow++) {
		total->ops += flow->ops;
		total->reverse_ops += flow->reverse_ops;
		total->reads += flow->reads;
		total->verified += flow->verified;
		total->errors += flow->errors;
		total->began_ns = MIN(total->began_ns, flow->began_ns);
		total->ended_ns = MAX(total->ended_ns, flow->ended_ns);
		histogram_merge(&total->latency, &flow->latency);
	}
}

/* For lat at full speed, the mean is elapsed time / operations; otherwise, the samples' mean. */
static uint64_t
mean_latency(const struct workload *work, const struct result *results, unsigned count)
{
	bool exact = work->test == TEST_LAT && !has_slots(work);
	uint64_t ns = 0, ops = 0;

	for (const struct result *flow = results; flow < results + count; flow++) {
		ns += exact ? flow->ended_ns - flow->began_ns : flow->latency.sum;
		ops += exact ? flow->ops : flow->latency.count;
	}
	return (ns + ops / 2) / MAX(ops, 1);
}

static json_t *
flows_json(const struct report *report, const struct workload *work, const struct result *results)
{
	json_t *flows = json_array();

	for (unsigned i = 0; i < report->usage->core_count; i++) {
		const struct ulnet_core_info *core = &report->usage->cores[i];
		bool incast = report->options->clients != 0;
		char nid[ULNET_NID_STRLEN];

		ulnet_nid_format(&report->nodes[incast ? i : 0].info.nid, nid, sizeof(nid));
		json_array_append_new(
			flows,
			json_pack("{si si sI sf sf ss}", "lcore", incast ? -1 : core->lcore, "cpu",
				  incast ? -1 : core->cpu, "ops", (json_int_t)results[i].ops,
				  "ops_per_s", rate_of(&results[i]), "mib_per_s",
				  rate_of(&results[i]) * work->size / MIB, "nid", nid));
	}
	return flows;
}

/* Jain's index is 1 if all rates are equal, and 1 / count if one flow has it all. */
static json_t *
fairness_json(const struct result *results, unsigned count)
{
	double slowest = rate_of(results), sum = 0, squares = 0;

	for (const struct result *flow = results; flow < results + count; flow++) {
		slowest = MIN(slowest, rate_of(flow));
		sum += rate_of(flow);
		squares += rate_of(flow) * rate_of(flow);
	}
	return json_pack("{sf sf}", "slowest_of_mean", slowest * count / sum, "jain",
			 sum * sum / (count * squares));
}

static json_t *
cpu_json(const struct cpu_times *before, const struct cpu_times *after)
{
	double percent = 100.0 / (double)MAX(after->at_ns - before->at_ns, 1);
	double server = (double)(after->server_ns - before->server_ns) * percent;

	return json_pack("{sf so}", "client",
			 (double)(after->client_ns - before->client_ns) * percent, "server",
			 after->server_ns != 0 ? json_real(server) : json_null());
}

static json_t *
tunables_json(struct ulnet_net *net)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};
	json_t *tunables = json_object();
	char value[APP_LINE_SIZE];

	for (uint32_t i = 0; ulnet_tunable_at(i, &info) == 0; i++)
		if (ulnet_net_get_tunable(net, info.name, value, sizeof(value)) >= 0)
			json_object_set_new(tunables, info.name, json_string(value));
	return tunables;
}

/* The bins that have samples. Each doubling of the latency has several of equal width. */
static json_t *
histogram_json(const struct histogram *latency)
{
	uint64_t from = 0, to = BINS_PER_DOUBLING, width = 1, seen = 0;
	json_t *bins = json_array();

	for (; seen < latency->count; from = to, to += width) {
		uint64_t count = histogram_below(latency, to) - seen;

		if (count != 0)
			json_array_append_new(
				bins, json_pack("{sI sI sI}", "from_ns", (json_int_t)from, "to_ns",
						(json_int_t)to, "count", (json_int_t)count));
		seen += count;
		if (to == width * 2 * BINS_PER_DOUBLING)
			width *= 2;
	}
	return bins;
}

json_t *
record_create(const struct report *report, const struct workload *work,
	      const struct result *results)
{
	const struct ulnet_net_info *net = &report->nodes->info;
	unsigned flows = report->usage->core_count;
	char nid[ULNET_NID_STRLEN];
	struct result total;

	add_up(&total, results, flows);
	/* clang-format off */
	return json_pack("{ss ss si si sI sf sf sf s{sI sI sI sI sI} sI sI so "
			 "sI sI so so ss si si sb sb sb sb si si ss ss ss ss so so*}",
		"test", test_names[work->test],
		"net", strchr(ulnet_nid_format(&net->nid, nid, sizeof(nid)), '@') + 1,
		"size", (int)work->size,
		"depth", (int)work->depth,
		"ops", (json_int_t)total.ops,
		"seconds", seconds_of(&total),
		"ops_per_s", rate_of(&total),
		"mib_per_s", rate_of(&total) * work->size / MIB,
		"lat_ns",
			"mean", (json_int_t)mean_latency(work, results, flows),
			"p50", (json_int_t)histogram_quantile(&total.latency, 500),
			"p99", (json_int_t)histogram_quantile(&total.latency, 990),
			"p999", (json_int_t)histogram_quantile(&total.latency, 999),
			"max", (json_int_t)total.latency.max,
		"errors", (json_int_t)total.errors,
		"verified", (json_int_t)total.verified,
		"cores", flows_json(report, work, results),
		"reads", (json_int_t)(is_served(work) ? total.reads : 0),
		"reverse_ops", (json_int_t)total.reverse_ops,
		"cpu_percent", cpu_json(&report->before, &report->after),
		"fairness", fairness_json(results, flows),
		"memory", memory_names[work->memory],
		"frags", (int)work->frags,
		"working_set", (int)work->working_set,
		"rewrite", work->rewrite,
		"pi", work->pi,
		"verify", work->verify,
		"bidir", work->bidir,
		"rate", (int)work->rate,
		"clients", (int)MAX(report->options->clients, 1),
		"idle", idle_names[report->idle],
		"version", ulnet_version(),
		"driver", net->driver,
		"device", net->device,
		"tunables", tunables_json(report->nodes->net),
		"histogram", report->options->histogram ? histogram_json(&total.latency) : NULL);
	/* clang-format on */
}
