/* SPDX-License-Identifier: BSD-3-Clause */
/* What both formats add to a configuration: interfaces on nets, peers and allowed ranges. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "config/config.h"
#include "link/allow.h"
#include "link/nid.h"

/* LNet's other net types, past and present, which are skipped. Any other name is an error. */
static const char *const fabrics[] = {"efa", "kfi", "gni", "gip", "bxi3f", "ptlf", "ptl",   "elan",
				      "gm",  "mx",  "ra",  "cib", "iib",   "vib",  "openib"};

enum ul_link_kind
ul_config_kind(unsigned type)
{
	if (type == ULNET_NET_TCP)
		return UL_KIND_TCP;
	return type == ULNET_NET_O2IB ? UL_KIND_O2IB : UL_KIND_SHM;
}

static bool
is_foreign(const char *name)
{
	for (size_t i = 0; i < UL_COUNT(fabrics); i++) {
		size_t length = strlen(fabrics[i]);

		if (strncasecmp(name, fabrics[i], length) == 0 &&
		    name[length + strspn(name + length, "0123456789")] == '\0')
			return true;
	}
	return false;
}

int
ul_config_net_name(struct ul_source *source, struct ul_place place, const char *name, uint32_t *net)
{
	bool foreign = is_foreign(name);

	if (!foreign && ul_net_name_parse(name, net) != 0)
		return UL_FAIL_AT(place, "'%.64s' is not a net: %s", name, ulnet_last_error());
	if (source->config->wanted.file == NULL)
		source->config->wanted = place;
	if (foreign)
		ul_warning_add(&source->foreign, place.line, name);
	return foreign || *net >> 16 == ULNET_NET_LO ? UL_NET_SKIPPED : 0;
}

int
ul_config_check_interface(struct ul_place place, const char *name)
{
	size_t length = 0;

	while (name[length] > ' ' && name[length] <= '~' && strchr("/(),[]", name[length]) == NULL)
		length++;
	if (length == 0 || length >= IF_NAMESIZE || name[length] != '\0')
		return UL_FAIL_AT(
			place,
			"'%.64s' is not an interface: give a name of up to %d characters, "
			"such as ib0",
			name, IF_NAMESIZE - 1);
	return 0;
}

/* NIs are the same if their interface or address agrees, or if either NI has neither. */
static bool
is_same(const struct ul_config_ni *ni, uint32_t net, const char *interface, uint32_t addr)
{
	bool both_named = ni->interface[0] != '\0' && interface[0] != '\0';
	bool both_addressed = ni->addr != 0 && addr != 0;

	if (ni->net != net || (both_named && strcmp(ni->interface, interface) != 0) ||
	    (both_addressed && ni->addr != addr))
		return false;
	return both_named || both_addressed || (interface[0] == '\0' && addr == 0) ||
	       (ni->interface[0] == '\0' && ni->addr == 0);
}

int
ul_config_add_ni(struct ulnet_config *config, struct ul_place place, uint32_t net,
		 const char *interface, uint32_t addr, struct ul_config_ni **added)
{
	unsigned at = 0;
	struct ul_config_ni *ni;

	if (interface[0] != '\0' && !ul_net_type_is_ip(net >> 16))
		return UL_FAIL_AT(place, "a net on shm has no interface: leave out '%s'",
				  interface);
	while (at < config->ni_count && !is_same(config->nis[at], net, interface, addr))
		at++;
	if (at == UL_CONFIG_MAX_NIS)
		return UL_FAIL_AT(place, "too many interfaces: the limit is %d", UL_CONFIG_MAX_NIS);
	if (at == config->ni_count) {
		config->nis[at] = calloc(1, sizeof(*ni));
		if (config->nis[at] == NULL)
			return UL_CONFIG_NO_MEMORY();
		config->ni_count++;
	}
	ni = *added = config->nis[at];
	ni->net = net;
	if (ni->place.file == NULL || interface[0] != '\0' || addr != 0)
		ni->place = place;
	if (interface[0] != '\0')
		snprintf(ni->interface, sizeof(ni->interface), "%s", interface);
	if (addr != 0)
		ni->addr = addr;
	return 0;
}

bool
ul_config_has_earlier_rule(const struct ulnet_config *config, uint32_t net, unsigned rule)
{
	for (unsigned i = 0; i < config->ni_count; i++)
		if (config->nis[i]->net == net && config->nis[i]->rule != 0 &&
		    config->nis[i]->rule < rule)
			return true;
	return false;
}

static int
append_peer(struct ulnet_config *config, const struct ulnet_nid *nid)
{
	if (config->peer_count == config->peer_room) {
		size_t room = UL_MAX(2 * config->peer_room, 64);
		struct ulnet_nid *peers = reallocarray(config->peers, room, sizeof(*peers));

		if (peers == NULL)
			return UL_CONFIG_NO_MEMORY();
		config->peers = peers;
		config->peer_room = room;
	}
	config->peers[config->peer_count++] = *nid;
	return 0;
}

int
ul_config_add_peer(struct ul_source *source, struct ul_place place, const char *text)
{
	const char *at = strchr(text, '@');
	struct ulnet_nid nid;

	if (at != NULL && is_foreign(at + 1)) {
		ul_warning_add(&source->foreign, place.line, at + 1);
		return 0;
	}
	if (at != NULL && strchr(text, ':') != strrchr(text, ':') && strchr(text, '.') == NULL) {
		ul_warning_add(&source->foreign, place.line, "IPv6");
		return 0;
	}
	if (ulnet_nid_parse(text, &nid) != 0)
		return UL_FAIL_AT(place, "%s", ulnet_last_error());
	return nid.type != ULNET_NET_LO ? append_peer(source->config, &nid) : 0;
}

int
ul_config_add_range(struct ul_config_ranges *ranges, struct ul_place place, const char *range)
{
	const struct ul_env allocator = {.alloc = ul_native_alloc, .free = ul_native_free};
	struct ul_nid_ranges *list;
	char **grown;
	int rc = ul_allow_create(&allocator, (const char *const[]){range, NULL}, &list);

	ul_allow_destroy(&allocator, list);
	if (rc != 0)
		return UL_FAIL_AT(place, "%s", ulnet_last_error());
	if (ranges->count == UL_CONFIG_MAX_ALLOW)
		return UL_FAIL_AT(place, "too many ranges to allow: the limit is %d",
				  UL_CONFIG_MAX_ALLOW);
	grown = reallocarray(ranges->at, ranges->count + 2, sizeof(*grown));
	if (grown == NULL)
		return UL_CONFIG_NO_MEMORY();
	ranges->at = grown;
	grown[ranges->count] = strdup(range);
	if (grown[ranges->count] == NULL)
		return UL_CONFIG_NO_MEMORY();
	grown[++ranges->count] = NULL;
	return 0;
}

const char *const *
ul_config_ranges_list(const struct ul_config_ranges *ranges)
{
	static const char *const none[] = {NULL};

	return ranges->at != NULL ? (const char *const *)ranges->at : none;
}

void
ul_config_ranges_clear(struct ul_config_ranges *ranges)
{
	while (ranges->count > 0)
		free(ranges->at[--ranges->count]);
	free(ranges->at);
	ranges->at = NULL;
}
