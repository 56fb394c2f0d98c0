/* SPDX-License-Identifier: BSD-3-Clause */
/* The values of options. */
#include "common/values.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <ulnet/log.h>

#include "common/program.h"

uint32_t
app_parse_count(const char *option, const char *text, uint32_t min, uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)text[0]) || *end != '\0' || value < min || value > max)
		app_usage_error("%s '%s' is not valid: give a whole number from %u to %u", option,
				text, min, max);
	return (uint32_t)value;
}

static uint64_t
unit_of(const char *suffix)
{
	static const char letters[] = "KMGTP";
	const char *letter = strchr(letters, toupper((unsigned char)suffix[0]));

	if (suffix[0] == '\0')
		return 1;
	if (letter == NULL || (suffix[1] != '\0' && strcasecmp(suffix + 1, "iB") != 0))
		return 0;
	return UINT64_C(1024) << 10 * (letter - letters);
}

uint64_t
app_parse_size(const char *option, const char *text, uint64_t max)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);
	uint64_t unit = unit_of(end);

	if (!isdigit((unsigned char)text[0]) || unit == 0 || value > max / unit)
		app_usage_error("%s '%s' is not valid: give 0 to %" PRIu64
				" bytes, as in 8, 64K or 1M",
				option, text, max);
	return value * unit;
}

uint32_t
app_parse_bytes(const char *option, const char *text, uint32_t max)
{
	return (uint32_t)app_parse_size(option, text, max);
}

double
app_parse_seconds(const char *option, const char *text, uint32_t max)
{
	char *end;
	double value = strtod(text, &end);

	if (*end != '\0' || !(value > 0 && value <= max))
		app_usage_error(
			"%s '%s' is not valid: give seconds above 0 and up to %u, as in 0.5",
			option, text, max);
	return value;
}

unsigned
app_parse_choice(const char *option, const char *text, const char *const *names)
{
	char list[APP_LINE_SIZE] = "";

	for (unsigned i = 0; names[i] != NULL; i++) {
		const char *joint = names[i + 1] != NULL ? ", " : " or ";
		size_t used = strlen(list);

		if (strcmp(text, names[i]) == 0)
			return i;
		snprintf(list + used, sizeof(list) - used, "%s%s", i > 0 ? joint : "", names[i]);
	}
	app_usage_error("%s '%s' is not valid: give %s", option, text, list);
}

struct ulnet_nid
app_parse_nid(const char *option, const char *text)
{
	struct ulnet_nid nid;

	if (ulnet_nid_parse(text, &nid) != 0)
		app_usage_error("%s: %s", option, ulnet_last_error());
	return nid;
}
