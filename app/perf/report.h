/* SPDX-License-Identifier: BSD-3-Clause */
/* Results on stdout, as a table or as JSON, and progress on a terminal. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include "cpus.h"
#include "histogram.h"

/* What one core measured. */
struct result {
	uint64_t ops;
	uint64_t verified; /* operations whose every byte was right */
	uint64_t errors;
	uint64_t began_ns, ended_ns;
	struct histogram latency;
};

struct report {
	const struct options *options;
	const struct cpu_usage *usage;
	const struct ulnet_net_info *net;
	struct ulnet_nid server;
	bool yield;
	unsigned rows; /* printed so far */
};

/* Print one row from @results, which has an element per core. False if stdout fails. */
bool report_row(struct report *report, const struct workload *work, const struct result *results);

/* Show how far a run is, if stderr is a terminal. */
void report_progress(const struct workload *work, uint64_t ops, uint64_t ns, uint64_t total_ns);
void report_clear_progress(void);

#endif
