/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists of number ranges. */
#include "util/ranges.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_BRACKETS 8 /* in one word */

const char *
ul_number_parse(const char *text, uint32_t max, uint32_t *value)
{
	unsigned long long number;
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	number = strtoull(text, &end, 10);
	*value = (uint32_t)number;
	return number <= max ? end : NULL;
}

static const char *
parse_range(struct ul_ranges *ranges, const char *text, uint32_t max)
{
	uint32_t first = 0, last, step = 1;

	text = ul_number_parse(text + strspn(text, " "), max, &first);
	last = first;
	if (text != NULL && *text == '-')
		text = ul_number_parse(text + 1, max, &last);
	if (text != NULL && *text == '/')
		text = ul_number_parse(text + 1, UINT32_MAX, &step);
	if (text == NULL || last < first || step == 0 || ranges->count == UL_MAX_RANGES)
		return NULL;
	ranges->at[ranges->count].first = first;
	ranges->at[ranges->count].last = last;
	ranges->at[ranges->count++].step = step;
	return text;
}

const char *
ul_ranges_parse(struct ul_ranges *ranges, const char *text, uint32_t max)
{
	bool bracketed = *text == '[';

	if (*text == '*') {
		*ranges = (struct ul_ranges){.count = 1, .at = {{0, max, 1}}};
		return text + 1;
	}
	ranges->count = 0;
	text = parse_range(ranges, text + bracketed, max);
	while (text != NULL && *text == ',')
		text = parse_range(ranges, text + 1, max);
	if (text == NULL || (bracketed && *text != ']'))
		return NULL;
	return text + bracketed;
}

bool
ul_ranges_has(const struct ul_ranges *ranges, uint32_t value)
{
	for (unsigned i = 0; i < ranges->count; i++)
		if (value >= ranges->at[i].first && value <= ranges->at[i].last &&
		    (value - ranges->at[i].first) % ranges->at[i].step == 0)
			return true;
	return false;
}

struct expansion {
	ul_word_fn *fn;
	void *arg;
	char word[UL_WORD_SIZE];
};

static int expand(struct expansion *expansion, size_t used, const char *text, unsigned brackets);

/* Put each value of @item, one item between brackets, at @used, and go on with @rest. */
static int
expand_item(struct expansion *expansion, size_t used, const char *item, size_t length,
	    const char *rest, unsigned brackets)
{
	char *to = expansion->word + used;
	struct ul_ranges ranges = {0};
	int rc = 0;

	if (isalpha((unsigned char)*item)) {
		memcpy(to, item, length);
		return expand(expansion, used + length, rest, brackets);
	}
	if (parse_range(&ranges, item, UINT32_MAX) != item + length)
		return -EILSEQ;
	for (uint64_t value = ranges.at[0].first; rc == 0 && value <= ranges.at[0].last;
	     value += ranges.at[0].step) {
		int digits = snprintf(to, UL_WORD_SIZE - used, "%u", (uint32_t)value);

		rc = expand(expansion, used + (size_t)digits, rest, brackets);
	}
	return rc;
}

/* The word has @used bytes so far, which is never more than the text that they came from. */
static int
expand(struct expansion *expansion, size_t used, const char *text, unsigned brackets)
{
	size_t plain = strcspn(text, "[");
	const char *close = strchr(text + plain, ']');
	int rc = 0;

	memcpy(expansion->word + used, text, plain);
	expansion->word[used + plain] = '\0';
	if (text[plain] == '\0')
		return expansion->fn(expansion->word, expansion->arg);
	if (close == NULL || brackets == MAX_BRACKETS)
		return -EILSEQ;
	for (const char *item = text + plain + 1; rc == 0 && item <= close;) {
		size_t length = strcspn(item, ",]");

		rc = expand_item(expansion, used + plain, item, length, close + 1, brackets + 1);
		item += length + 1;
	}
	return rc;
}

int
ul_words_expand(const char *text, ul_word_fn *fn, void *arg)
{
	struct expansion expansion = {.fn = fn, .arg = arg};

	return strlen(text) < UL_WORD_SIZE ? expand(&expansion, 0, text, 0) : -EILSEQ;
}

#define SEPARATORS ", \t\r\n"

size_t
ul_list_next(const char **text)
{
	const char *item = *text += strspn(*text, SEPARATORS);
	size_t length = strcspn(item, SEPARATORS "[");

	while (item[length] == '[') {
		length += strcspn(item + length, "]");
		length += strcspn(item + length, SEPARATORS "[");
	}
	return length;
}
