/* SPDX-License-Identifier: BSD-3-Clause */
/* What both formats add to a configuration: interfaces on nets, and allowed ranges. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "config/config.h"
#include "link/allow.h"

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

bool
ul_config_skips_fabric(struct ul_source *source, struct ul_place place, const char *name)
{
	for (size_t i = 0; i < UL_COUNT(fabrics); i++) {
		size_t length = strlen(fabrics[i]);

		if (strncasecmp(name, fabrics[i], length) == 0 &&
		    name[length + strspn(name + length, "0123456789")] == '\0') {
			ul_warning_add(&source->foreign, place.line, name);
			return true;
		}
	}
	return false;
}

int
ul_config_net_name(struct ul_source *source, struct ul_place place, const char *name,
		   struct ulnet_nid *net)
{
	uint32_t number;

	if (ul_config_skips_fabric(source, place, name))
		return UL_NET_SKIPPED;
	if (ul_net_name_parse(name, &number) != 0)
		return UL_FAIL_AT(place, "'%.64s' is not a net: %s", name, ulnet_last_error());
	*net = ul_nid_unpack((uint64_t)number << 32);
	return net->type == ULNET_NET_LO ? UL_NET_SKIPPED : 0;
}

/* A kernel can give an o2ib interface an IPv6 address, although nothing can reach it there. */
int
ul_config_nid(struct ul_source *source, struct ul_place place, const char *text,
	      struct ulnet_nid *nid)
{
	const char *at = strchr(text, '@');

	if (at != NULL && ul_config_skips_fabric(source, place, at + 1))
		return UL_NET_SKIPPED;
	if (ulnet_nid_parse(text, nid) == 0)
		return nid->type == ULNET_NET_LO ? UL_NET_SKIPPED : 0;
	if (strstr(ulnet_last_error(), UL_NO_IPV6_ON_O2IB) == NULL)
		return UL_FAIL_AT(place, "%s", ulnet_last_error());
	ul_warning_add(&source->foreign, place.line, "IPv6 on o2ib");
	return UL_NET_SKIPPED;
}

struct expansion {
	struct ulnet_config *config;
	struct ul_place place;
	ul_word_fn *fn;
	void *arg;
	unsigned words;
};

/* Words that are skipped take time too, so there is also a limit for all of them together. */
static int
count_word(const char *word, void *arg)
{
	struct expansion *expansion = arg;

	if (++expansion->words > UL_CONFIG_MAX_EXPANDED ||
	    ++expansion->config->words > UL_CONFIG_MAX_WORDS)
		return UL_FAIL_AT(expansion->place,
				  "too many names: the limit is %d from one range, and %d in all",
				  UL_CONFIG_MAX_EXPANDED, UL_CONFIG_MAX_WORDS);
	return expansion->fn(word, expansion->arg);
}

int
ul_config_expand(struct ulnet_config *config, struct ul_place place, const char *text,
		 ul_word_fn *fn, void *arg)
{
	struct expansion expansion = {config, place, fn, arg, 0};
	const char *rest = text;
	char item[UL_WORD_SIZE];
	int rc = 0;

	for (size_t length; rc == 0 && (length = ul_list_next(&rest)) > 0; rest += length) {
		snprintf(item, sizeof(item), "%.*s", (int)length, rest);
		rc = length < sizeof(item) ? ul_words_expand(item, count_word, &expansion)
					   : -EILSEQ;
	}
	if (rc == 0 && expansion.words == 0)
		rc = -EILSEQ;
	if (rc != -EILSEQ)
		return rc;
	return UL_FAIL_AT(
		place, "'%.64s' is too long, or no range: write it as 192.0.2.[1-9,20]@tcp", text);
}

int
ul_config_drop_partitions(struct ul_source *source, struct ul_place place, char *text)
{
	size_t length = strlen(text);
	char *open = strrchr(text, '[');
	struct ul_ranges ranges;

	if (open == NULL || text[length - 1] != ']')
		return 0;
	if (ul_ranges_parse(&ranges, open, UINT16_MAX) != text + length)
		return UL_FAIL_AT(place, "'%.64s' is not a list of CPU partitions, such as [0,1]",
				  open);
	ul_warning_add(&source->unused, place.line, "CPU partitions");
	while (open > text && strchr(BLANKS, open[-1]) != NULL)
		open--;
	*open = '\0';
	return 0;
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

/*
 * NIs are the same if their interface or address agrees, or if either NI has neither. Within the
 * module options, a net without an interface is an NI of its own, on the default interface.
 */
static bool
is_same(const struct ul_config_ni *ni, const struct ulnet_nid *nid, const char *interface,
	bool from_option)
{
	bool both_named = ni->interface[0] != '\0' && interface[0] != '\0';
	bool both_addressed = ulnet_nid_has_address(&ni->nid) && ulnet_nid_has_address(nid);

	if (ul_net_of(&ni->nid) != ul_net_of(nid) ||
	    ((both_named || (from_option && ni->from_option)) &&
	     strcmp(ni->interface, interface) != 0) ||
	    (both_addressed && !ulnet_nid_equal(&ni->nid, nid)))
		return false;
	return both_named || both_addressed ||
	       (interface[0] == '\0' && !ulnet_nid_has_address(nid)) ||
	       (ni->interface[0] == '\0' && !ulnet_nid_has_address(&ni->nid));
}

int
ul_config_add_ni(struct ulnet_config *config, struct ul_place place, const struct ulnet_nid *nid,
		 const char *interface, bool from_option, struct ul_config_ni **added)
{
	unsigned at = 0;
	struct ul_config_ni *ni;

	if (interface[0] != '\0' && !ul_net_type_is_ip(nid->type))
		return UL_FAIL_AT(place, "a net on shm has no interface: leave out '%s'",
				  interface);
	while (at < config->ni_count && !is_same(config->nis[at], nid, interface, from_option))
		at++;
	if (at == UL_CONFIG_MAX_NIS)
		return UL_FAIL_AT(place, "too many interfaces: the limit is %d", UL_CONFIG_MAX_NIS);
	if (at == config->ni_count) {
		config->nis[at] = calloc(1, sizeof(*ni));
		if (config->nis[at] == NULL)
			return UL_CONFIG_NO_MEMORY();
		config->nis[config->ni_count++]->from_option = true;
	}
	ni = *added = config->nis[at];
	ni->from_option &= from_option;
	if (ni->place.file == NULL || interface[0] != '\0' || ulnet_nid_has_address(nid))
		ni->place = place;
	if (interface[0] != '\0')
		snprintf(ni->interface, sizeof(ni->interface), "%s", interface);
	if (!ulnet_nid_has_address(&ni->nid))
		ni->nid = *nid;
	return 0;
}

void
ul_config_remove_ni(struct ulnet_config *config, unsigned index)
{
	ul_layer_clear(&config->nis[index]->layer);
	free(config->nis[index]);
	for (config->ni_count--; index < config->ni_count; index++)
		config->nis[index] = config->nis[index + 1];
}

bool
ul_config_has_earlier_rule(const struct ulnet_config *config, uint32_t net, unsigned rule)
{
	for (unsigned i = 0; i < config->ni_count; i++)
		if (ul_net_of(&config->nis[i]->nid) == net && config->nis[i]->rule != 0 &&
		    config->nis[i]->rule < rule)
			return true;
	return false;
}

int
ul_config_add_range(struct ul_config_ranges *ranges, struct ul_place place, const char *range)
{
	const struct ul_env allocator = {.alloc = ul_native_alloc, .free = ul_native_free};
	struct ul_nid_ranges *list;
	int rc = ul_allow_create(&allocator, (const char *const[]){range, NULL}, &list);

	ul_allow_destroy(&allocator, list);
	if (rc != 0)
		return UL_FAIL_AT(place, "%s", ulnet_last_error());
	if (ranges->count == UL_CONFIG_MAX_ALLOW)
		return UL_FAIL_AT(place, "too many ranges to allow: the limit is %d",
				  UL_CONFIG_MAX_ALLOW);
	return ul_config_ranges_append(ranges, range);
}

int
ul_config_ranges_append(struct ul_config_ranges *ranges, const char *text)
{
	char **grown = reallocarray(ranges->at, ranges->count + 2, sizeof(*grown));

	if (grown == NULL)
		return UL_CONFIG_NO_MEMORY();
	ranges->at = grown;
	grown[ranges->count] = strdup(text);
	if (grown[ranges->count] == NULL)
		return UL_CONFIG_NO_MEMORY();
	grown[++ranges->count] = NULL;
	return 0;
}

int
ul_config_ranges_append_all(struct ul_config_ranges *ranges, const char *const *texts)
{
	int rc = 0;

	for (; rc == 0 && texts != NULL && *texts != NULL; texts++)
		rc = ul_config_ranges_append(ranges, *texts);
	return rc;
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
