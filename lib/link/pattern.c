/* SPDX-License-Identifier: BSD-3-Clause */
/* Patterns of addresses. */
#include "link/pattern.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "link/nid.h"
#include "util/log.h"

static int
parse_prefix(struct ul_pattern *pattern, const char *text, size_t length, bool ipv6)
{
	size_t address_length = UL_MIN(strcspn(text, "/"), length);
	uint32_t most = ipv6 ? 128 : 32;
	char address[INET6_ADDRSTRLEN];
	uint8_t bytes[16] = {0};

	pattern->kind = ipv6 ? UL_PATTERN_PREFIX6 : UL_PATTERN_PREFIX4;
	pattern->bits = most;
	snprintf(address, sizeof(address), "%.*s", (int)address_length, text);
	if (address_length >= sizeof(address) ||
	    inet_pton(ipv6 ? AF_INET6 : AF_INET, address, bytes) != 1 ||
	    (address_length < length &&
	     ul_number_parse(text + address_length + 1, most, &pattern->bits) != text + length))
		return UL_FAIL(-EINVAL, "write a prefix as in %s, with up to %u bits",
			       ipv6 ? "2001:db8::/32" : "192.0.2.0/24", most);
	ul_inet6_from_bytes(pattern->address, bytes);
	return 0;
}

int
ul_pattern_parse(struct ul_pattern *pattern, const char *text, size_t length, bool ip)
{
	const char *next = text, *slash = memchr(text, '/', length);
	bool ipv6 = memchr(text, ':', length) != NULL;

	if (length == 1 && *text == '*') {
		pattern->kind = UL_PATTERN_ANY;
		return 0;
	}
	/* After a range or a list, a slash gives the step. */
	if (ip && (ipv6 || (slash != NULL && text + strspn(text, "0123456789.") == slash)))
		return parse_prefix(pattern, text, length, ipv6);
	pattern->kind = ip ? UL_PATTERN_BYTES : UL_PATTERN_NUMBER;
	for (unsigned i = 0; i < (ip ? 4U : 1U) && next != NULL; i++) {
		if (i > 0 && *next++ != '.')
			return UL_FAIL(-EINVAL, "write four parts, as in 192.0.2.[1-9]");
		next = ul_ranges_parse(&pattern->part[i], next, ip ? UINT8_MAX : UINT32_MAX);
	}
	if (next != text + length)
		return UL_FAIL(
			-EINVAL, "write %s a number%s, *, or up to %d ranges like [1,4-9,10-20/2]",
			ip ? "four parts, each" : "it as", ip ? " up to 255" : "", UL_MAX_RANGES);
	return 0;
}

static bool
has_prefix(const struct ul_pattern *pattern, const uint32_t address[4])
{
	for (uint32_t at = 0; at < pattern->bits; at += 32)
		if ((address[at / 32] ^ pattern->address[at / 32]) >>
			    (32 - UL_MIN(pattern->bits - at, 32U)) !=
		    0)
			return false;
	return true;
}

bool
ul_pattern_covers(const struct ul_pattern *pattern, const struct ulnet_nid *nid)
{
	if (pattern->kind == UL_PATTERN_ANY)
		return true;
	if (ul_nid_is_ipv6(nid) != (pattern->kind == UL_PATTERN_PREFIX6))
		return false;
	if (pattern->kind == UL_PATTERN_NUMBER)
		return ul_ranges_has(&pattern->part[0], nid->addr[0]);
	if (pattern->kind != UL_PATTERN_BYTES)
		return has_prefix(pattern, nid->addr);
	for (unsigned i = 0; i < 4; i++)
		if (!ul_ranges_has(&pattern->part[i], nid->addr[0] >> (24 - 8 * i) & 0xff))
			return false;
	return true;
}
