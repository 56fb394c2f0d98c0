/* SPDX-License-Identifier: BSD-3-Clause */
/* Patterns of addresses: "*", "192.0.2.[1-9,20]", "192.0.2.0/24", "2001:db8::/32", or "[1-4]". */
#ifndef UL_LINK_PATTERN_H
#define UL_LINK_PATTERN_H

#include <ulnet/nid.h>

#include "util/ranges.h"

struct ul_pattern {
	enum {
		UL_PATTERN_ANY,
		UL_PATTERN_NUMBER,
		UL_PATTERN_BYTES, /* of an IPv4 address */
		UL_PATTERN_PREFIX4,
		UL_PATTERN_PREFIX6,
	} kind;
	uint32_t address[4], bits; /* of a prefix */
	struct ul_ranges part[4];
};

/* Read @length bytes of @text, for a net whose addresses are @ip ones. Sets the error text. */
int ul_pattern_parse(struct ul_pattern *pattern, const char *text, size_t length, bool ip);

/* Only the address of @nid counts. An IPv4 pattern, even *.*.*.*, covers no IPv6 address. */
bool ul_pattern_covers(const struct ul_pattern *pattern, const struct ulnet_nid *nid);

#endif
