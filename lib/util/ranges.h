/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists of number ranges, as Lustre writes them: "*", "7", or "[1,4-9,10-20/2]". */
#ifndef UL_UTIL_RANGES_H
#define UL_UTIL_RANGES_H

#include "util/base.h"

#define UL_MAX_RANGES 64

struct ul_ranges {
	unsigned count;
	struct {
		uint32_t first, last, step;
	} at[UL_MAX_RANGES];
};

/*
 * Read a list of numbers up to @max; its brackets may be left out. Returns where it ends, or NULL
 * if it is malformed.
 */
const char *ul_ranges_parse(struct ul_ranges *ranges, const char *text, uint32_t max);

bool ul_ranges_has(const struct ul_ranges *ranges, uint32_t value);

#define UL_WORD_SIZE 512

typedef int ul_word_fn(const char *word, void *arg);

/*
 * Call @fn for each word that @text stands for: "a[1-3/2,x]" is a1, a3 and ax. Returns @fn's first
 * failure, or -EILSEQ if @text is malformed or does not fit UL_WORD_SIZE.
 */
int ul_words_expand(const char *text, ul_word_fn *fn, void *arg);

/*
 * Move *@text to the next item of a list, and return its length, or 0 at the end. Commas and white
 * space separate items, except between brackets.
 */
size_t ul_list_next(const char **text);

/* Read a decimal number up to @max. Returns where it ends, or NULL. */
const char *ul_number_parse(const char *text, uint32_t max, uint32_t *value);

#endif
