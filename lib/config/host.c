/* SPDX-License-Identifier: BSD-3-Clause */
/* The host's addresses, by which interfaces become NIDs and ip2nets picks its rules. */
#include "config/config.h"
#include "link/pattern.h"

int
ul_host_load(struct ul_host *host)
{
	int rc = ul_inet_list_both(&host->at, true);

	if (rc == -ENOMEM)
		return UL_CONFIG_NO_MEMORY();
	if (rc < 0)
		return UL_FAIL(rc, "cannot list the interfaces (%s): allow netlink sockets",
			       strerror(-rc));
	host->count = (size_t)rc;
	return 0;
}

struct ulnet_nid
ul_host_nid(const struct ul_inet_address *address, const struct ulnet_nid *net)
{
	struct ulnet_nid nid = {.type = net->type, .number = net->number};

	memcpy(nid.addr, address->words, sizeof(nid.addr));
	return nid;
}

const struct ul_inet_address *
ul_host_find(const struct ul_host *host, const char *interface, const struct ulnet_nid *wanted,
	     bool large)
{
	const struct ul_inet_address *first[2] = {NULL, NULL};

	if (ulnet_nid_has_address(wanted))
		large = ul_nid_is_ipv6(wanted);
	for (const struct ul_inet_address *one = host->at; one < host->at + host->count; one++) {
		struct ulnet_nid nid = ul_host_nid(one, wanted);
		bool ipv6 = ul_nid_is_ipv6(&nid);

		if (interface[0] != '\0' ? strcmp(one->interface, interface) != 0
					 : one->loopback || one->no_carrier)
			continue;
		if (ipv6 && wanted->type != ULNET_NET_TCP)
			continue;
		if (memcmp(nid.addr, wanted->addr, sizeof(nid.addr)) == 0)
			return one;
		if (first[ipv6] == NULL && !one->temporary)
			first[ipv6] = one;
	}
	return first[large] != NULL ? first[large] : first[!large];
}

int
ul_host_match(const struct ul_host *host, struct ul_place place, const char *pattern, bool *matches)
{
	struct ul_pattern parsed;

	if (ul_pattern_parse(&parsed, pattern, strlen(pattern), true) != 0)
		return UL_FAIL_AT(place, "'%.64s' is not a range of addresses: %s", pattern,
				  ulnet_last_error());
	for (size_t i = 0; i < host->count; i++) {
		struct ulnet_nid nid = ul_host_nid(&host->at[i], &(struct ulnet_nid){0});

		matches[i] |= !host->at[i].temporary && ul_pattern_covers(&parsed, &nid);
	}
	return 0;
}
