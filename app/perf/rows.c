/* SPDX-License-Identifier: BSD-3-Clause */
/* From lists of tests and sizes to the rows of the results, refusing options that do not apply. */
#include "rows.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/program.h"
#include "common/values.h"

#define DEFAULT_DEPTH 128
#define DEFAULT_BYTES_IN_FLIGHT (8 << 20)
#define MESSAGE_SIZE 8
#define IO_SIZE 4096
#define ITEM_SIZE 64

static const uint32_t sweep_sizes[] = {8, 512, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20};

/* Copy the item at *@list, and advance past its comma, or to NULL after the last. */
static void
next_item(const char *option, const char **list, char item[ITEM_SIZE])
{
	size_t length = strcspn(*list, ",");

	if (length >= ITEM_SIZE)
		app_usage_error("%s has an item of %zu characters: see --help", option, length);
	snprintf(item, ITEM_SIZE, "%.*s", (int)length, *list);
	*list = (*list)[length] == ',' ? *list + length + 1 : NULL;
}

void
rows_take_tests(struct rows_wanted *wanted, const char *list)
{
	char item[ITEM_SIZE];

	for (wanted->test_count = 0; list != NULL;) {
		enum test test;

		next_item("--test", &list, item);
		test = (enum test)app_parse_choice("--test", item, test_names);
		for (unsigned i = 0; i < wanted->test_count; i++)
			if (wanted->tests[i] == test)
				app_usage_error("--test names %s twice: give it once", item);
		wanted->tests[wanted->test_count++] = test;
	}
}

static void
add_size(struct rows_wanted *wanted, uint32_t size)
{
	if (wanted->size_count == MAX_SIZES)
		app_usage_error("--size has too many sizes: give at most %d", MAX_SIZES);
	wanted->sizes[wanted->size_count++] = size;
}

void
rows_take_sizes(struct rows_wanted *wanted, const char *list)
{
	char item[ITEM_SIZE];

	for (wanted->size_count = 0; list != NULL;) {
		uint32_t first, last;
		char *dash;

		next_item("--size", &list, item);
		dash = item[0] != '\0' ? strchr(item + 1, '-') : NULL;
		if (dash != NULL)
			*dash = '\0';
		first = app_parse_bytes("--size", item, ULNET_MAX_PAYLOAD);
		last = dash ? app_parse_bytes("--size", dash + 1, ULNET_MAX_PAYLOAD) : first;
		if (last < first)
			app_usage_error("--size %s-%s falls: put the smaller first", item,
					dash + 1);
		for (uint32_t size = first; size < last; size = MAX(2 * size, 1))
			add_size(wanted, size);
		add_size(wanted, last);
	}
}

uint32_t
default_depth(uint32_t size)
{
	return MIN(DEFAULT_BYTES_IN_FLIGHT / MAX(size, 1), DEFAULT_DEPTH);
}

/* With --rewrite each PUT in flight needs its own source, as each I/O of a volume has its place. */
static void
choose_working_set(struct workload *row)
{
	bool volume = row->test == TEST_VOLUME;
	uint64_t least = volume ? (uint64_t)row->size * row->depth
				: (uint64_t)walk_stride(row) * (row->rewrite ? row->depth : 1);

	if (row->rewrite && row->test != TEST_PUT)
		app_usage_error("--rewrite needs --test put");
	if (!volume && !can_walk(row))
		app_usage_error("--working-set and --rewrite need --test put or get, without "
				"--verify, --frags, --pi, --rate or --bidir; or --test volume");
	if (least > (row->working_set != 0 ? row->working_set : MAX_WORKING_SET))
		app_usage_error("the operations need a working set of %llu bytes: raise "
				"--working-set (to 1G at most), or lower --size or --depth",
				(unsigned long long)least);
	row->working_set = MAX(row->working_set, (uint32_t)least);
}

static void
check_volume(const struct rows_wanted *wanted, struct workload *row)
{
	if (row->size == 0)
		app_usage_error("an I/O of a volume has a length: give a --size of 1 or more");
	if (row->volume != NULL && row->pi)
		app_usage_error("--pi does not apply to --volume: its target decides that");
	if (!row->verify)
		return;
	if (wanted->has_reads && row->reads != 50)
		app_usage_error("--verify reads back each write of a volume: give --reads 50");
	if (row->volume != NULL && !wanted->has_reads)
		app_usage_error("--verify overwrites the volume: add --reads 50 if you mean that");
	row->reads = 50;
}

static void
add_row(const struct rows_wanted *wanted, struct rows *rows, enum test test, uint32_t size)
{
	struct workload *row = &rows->at[rows->count++];

	*row = wanted->model;
	row->test = test;
	row->size = size;
	if (test == TEST_LAT)
		row->depth = 1;
	else if (row->depth == 0)
		row->depth = default_depth(size);
	if (row->pi && (size == 0 || size % PI_BLOCK != 0 || size > PI_MAX_SIZE))
		app_usage_error(
			"--pi needs whole blocks that fit in 1 MiB with their tuples: give a "
			"--size that is a multiple of %d, from %d to %u",
			PI_BLOCK, PI_BLOCK, PI_MAX_SIZE);
	if (row->bidir && !can_go_both_ways(row))
		app_usage_error("--bidir needs --test put or get, without --verify or --rate");
	if (row->volume != NULL && test != TEST_VOLUME)
		app_usage_error("--volume needs --test volume, and no other test");
	if (test == TEST_VOLUME)
		check_volume(wanted, row);
	if (row->working_set != 0 || row->rewrite || (test == TEST_VOLUME && row->volume == NULL))
		choose_working_set(row);
}

static void
add_test(const struct rows_wanted *wanted, struct rows *rows, enum test test)
{
	bool pi = wanted->model.pi;

	for (unsigned i = 0; i < wanted->size_count; i++)
		add_row(wanted, rows, test, wanted->sizes[i]);
	if (wanted->size_count != 0)
		return;
	if (wanted->test_count != 0) {
		uint32_t small = pi ? PI_BLOCK : MESSAGE_SIZE;

		add_row(wanted, rows, test, test >= TEST_REQUEST ? IO_SIZE : small);
		return;
	}
	for (size_t i = 0; i < sizeof(sweep_sizes) / sizeof(*sweep_sizes); i++)
		if (!pi)
			add_row(wanted, rows, test, sweep_sizes[i]);
		else if (sweep_sizes[i] % PI_BLOCK == 0)
			add_row(wanted, rows, test, MIN(sweep_sizes[i], PI_MAX_SIZE));
}

void
rows_make(const struct rows_wanted *wanted, struct rows *rows)
{
	bool deep = false, served = false;

	for (unsigned i = 0; i < wanted->test_count; i++)
		add_test(wanted, rows, wanted->tests[i]);
	for (enum test test = 0; wanted->test_count == 0 && test <= TEST_GET; test++)
		add_test(wanted, rows, test);
	for (unsigned i = 0; i < rows->count; i++) {
		deep |= rows->at[i].test != TEST_LAT;
		served |= is_served(&rows->at[i]);
	}
	if (wanted->model.depth > 1 && !deep)
		app_usage_error("--test lat has one message in flight: leave out --depth, or use "
				"--test put or request");
	if (wanted->has_reads && !served)
		app_usage_error("--reads needs --test request or volume");
}
