/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists of number ranges. */
#include "util/ranges.h"

#include <ctype.h>
#include <stdlib.h>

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
