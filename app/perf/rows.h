/* SPDX-License-Identifier: BSD-3-Clause */
/* From lists of tests and sizes to the rows of the results. A usage error exits. */
#ifndef PERF_ROWS_H
#define PERF_ROWS_H

#include "workload.h"

#define MAX_SIZES 64

struct rows {
	struct workload at[TEST_COUNT * MAX_SIZES];
	unsigned count;
};

struct rows_wanted {
	struct workload model; /* a depth of 0 asks for the default */
	bool has_reads;
	enum test tests[TEST_COUNT];
	uint32_t sizes[MAX_SIZES];
	unsigned test_count, size_count; /* 0 for the defaults */
};

/* Read the value of --test, such as "put,get", or of --size, such as "100,4K-1M". */
void rows_take_tests(struct rows_wanted *wanted, const char *list);
void rows_take_sizes(struct rows_wanted *wanted, const char *list);

void rows_make(const struct rows_wanted *wanted, struct rows *rows);

/* The depth at which a flow has a few MiB in flight. */
uint32_t default_depth(uint32_t size);

#endif
