/* SPDX-License-Identifier: BSD-3-Clause */
/* The host's addresses, by which interfaces become NIDs and ip2nets picks its rules. */
#include "config/config.h"
#include "util/ranges.h"

const struct ul_inet_address *
ul_host_find(const struct ul_host *host, const char *interface, uint32_t addr)
{
	const struct ul_inet_address *found = NULL;

	for (size_t i = 0; i < host->count; i++) {
		const struct ul_inet_address *one = &host->at[i];

		if (interface[0] != '\0' ? strcmp(one->interface, interface) != 0 : one->loopback)
			continue;
		if (found == NULL || one->addr == addr)
			found = one;
	}
	return found;
}

static bool
parse_pattern(const char *text, struct ul_ranges parts[4])
{
	for (unsigned i = 0; i < 4 && text != NULL; i++) {
		if (i > 0 && *text++ != '.')
			return false;
		text = ul_ranges_parse(&parts[i], text, UINT8_MAX);
	}
	return text != NULL && *text == '\0';
}

int
ul_host_match(const struct ul_host *host, struct ul_place place, const char *pattern,
	      const struct ul_inet_address **found)
{
	struct ul_ranges parts[4];

	if (!parse_pattern(pattern, parts))
		return UL_FAIL_AT(place,
				  "'%.64s' is not a range of addresses: write four parts, each a "
				  "number up to 255, * or a list such as [2-8/2,11]",
				  pattern);
	for (size_t i = 0; i < host->count && *found == NULL; i++) {
		bool matches = !host->at[i].loopback;

		for (unsigned part = 0; part < 4 && matches; part++)
			matches = ul_ranges_has(&parts[part],
						host->at[i].addr >> (24 - 8 * part) & 0xff);
		if (matches)
			*found = &host->at[i];
	}
	return 0;
}
