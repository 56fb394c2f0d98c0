/* SPDX-License-Identifier: BSD-3-Clause */
/* Results on stdout, as a table, JSON or CSV, and progress on a terminal. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include <jansson.h>

#include "cpus.h"
#include "histogram.h"

/* What one flow measured. */
struct result {
	uint64_t ops;
	uint64_t reverse_ops; /* those of @ops that the server started */
	uint64_t reads;       /* those of @ops that were requests or I/Os and read */
	uint64_t verified;    /* operations whose every byte was right */
	uint64_t errors;
	uint64_t began_ns, ended_ns;
	struct histogram latency;
};

/* The CPU time of both processes at one moment. The server's is 0 if it is unknown. */
struct cpu_times {
	uint64_t at_ns, client_ns, server_ns;
};

struct report {
	const struct options *options;
	const struct cpu_usage *usage;
	const struct app_node *nodes; /* one, or one for each client of an incast */
	struct ulnet_nid server;
	enum idle idle;
	struct cpu_times before, after; /* the latest row's measured time */
	unsigned rows;                  /* printed so far */
};

/* Print one row from @results, which has an element per flow. False if stdout fails. */
bool report_row(struct report *report, const struct workload *work, const struct result *results);

/* Show how far a run is, if stderr is a terminal. */
void report_progress(const struct workload *work, uint64_t ops, uint64_t ns, uint64_t total_ns);
void report_clear_progress(void);

/* All that is known of a row, as --json prints it. Every format is made from this. NULL if memory
 * runs out. */
json_t *record_create(const struct report *report, const struct workload *work,
		      const struct result *results);

/* Print a record as a row of the table, after the heading if it is the first. */
void table_print(const struct report *report, const struct workload *work, const json_t *record);

#define SIZE_TEXT 32

/* Such as "4 KiB". Returns @text. */
const char *size_text(uint32_t size, char text[SIZE_TEXT]);

#endif
