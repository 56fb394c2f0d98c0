/* SPDX-License-Identifier: BSD-3-Clause */
/* The values of the module options `networks` and `ip2nets`. */
#include <stdlib.h>

#include "config/config.h"

struct list {
	struct ul_source *source;
	struct ul_place place;
	bool applies; /* an ip2nets rule is checked even if it does not apply */
};

/* Split off the text up to the first of @stops outside brackets. Returns NULL at the end. */
static char *
next_item(char **rest, const char *stops)
{
	char *item = *rest, *end;
	unsigned depth = 0;

	if (item == NULL)
		return NULL;
	item += strspn(item, BLANKS);
	for (end = item; *end != '\0' && (depth > 0 || strchr(stops, *end) == NULL); end++)
		if (*end == '(' || *end == '[')
			depth++;
		else if ((*end == ')' || *end == ']') && depth > 0)
			depth--;
	*rest = *end != '\0' ? end + 1 : NULL;
	while (end > item && strchr(BLANKS, end[-1]) != NULL)
		end--;
	*end = '\0';
	return item;
}

static int
add(const struct list *list, const struct ulnet_nid *net, const char *interface)
{
	struct ul_config_ni *ni;

	if (!list->applies)
		return 0;
	return ul_config_add_ni(list->source->config, list->place, net, interface, true, &ni);
}

static int
read_interfaces(const struct list *list, char *text, const struct ulnet_nid *net, bool skipped)
{
	int rc = 0;

	for (char *name; rc == 0 && (name = next_item(&text, ",")) != NULL;) {
		rc = ul_config_drop_partitions(list->source, list->place, name);
		if (rc == 0)
			rc = ul_config_check_interface(list->place, name);
		if (rc == 0 && !skipped)
			rc = add(list, net, name);
	}
	return rc;
}

/* NAME[(INTERFACE,...)] */
static int
read_net(const struct list *list, char *text)
{
	char *interfaces;
	struct ulnet_nid net = {0};
	int rc = ul_config_drop_partitions(list->source, list->place, text);

	if (rc != 0)
		return rc;
	interfaces = strchr(text, '(');
	if (interfaces != NULL) {
		char *close = strchr(interfaces, ')');

		if (close == NULL || close[1] != '\0')
			return UL_FAIL_AT(list->place,
					  "'%.64s' is not a net with its interfaces: write such as "
					  "o2ib0(ib0,ib1), with a comma between nets",
					  text);
		*interfaces++ = *close = '\0';
	}
	rc = ul_config_net_name(list->source, list->place, text, &net);
	if (rc < 0)
		return rc;
	if (interfaces != NULL)
		return read_interfaces(list, interfaces, &net, rc == UL_NET_SKIPPED);
	return rc == UL_NET_SKIPPED ? 0 : add(list, &net, "");
}

static int
read_nets(const struct list *list, char *text)
{
	int rc = 0;

	for (char *item; rc == 0 && (item = next_item(&text, ",")) != NULL;)
		if (item[0] != '\0' || text != NULL) /* a comma may follow the last net */
			rc = read_net(list, item);
	return rc;
}

int
ul_networks_read(struct ul_source *source, struct ul_place place, char *text)
{
	return read_nets(&(struct list){.source = source, .place = place, .applies = true}, text);
}

/* Whether an address of this host, other than a loopback one, is in one of @ranges. */
static int
match_ranges(struct list *list, char *ranges)
{
	const struct ul_host *host = list->source->config->host;
	bool *matches = calloc(host->count + 1, sizeof(*matches));
	int rc = matches != NULL ? 0 : UL_CONFIG_NO_MEMORY();

	for (const char *range;
	     rc == 0 && (range = next_item(&ranges, BLANKS)) != NULL && range[0] != '\0';)
		rc = ul_host_match(host, list->place, range, matches);
	list->applies = false;
	for (size_t i = 0; rc == 0 && i < host->count; i++)
		list->applies |= matches[i] && !host->at[i].loopback;
	free(matches);
	return rc;
}

/* NETS RANGE... Every rule that matches counts. */
static int
read_rule(struct list *list, char *rule)
{
	char *nets = next_item(&rule, BLANKS);
	int rc;

	if (nets[0] == '\0')
		return 0;
	if (rule == NULL || rule[strspn(rule, BLANKS)] == '\0')
		return UL_FAIL_AT(list->place,
				  "the rule '%.64s' of ip2nets has no addresses: write such as "
				  "tcp0(eth0) 192.0.2.*",
				  nets);
	list->source->config->rules++;
	rc = match_ranges(list, rule);
	return rc == 0 ? read_nets(list, nets) : rc;
}

int
ul_ip2nets_read(struct ul_source *source, struct ul_place place, char *text)
{
	struct list list = {.source = source, .place = place};
	int rc = 0;

	for (char *rule; rc == 0 && (rule = strsep(&text, ";")) != NULL;) {
		rule[strcspn(rule, "#")] = '\0';
		rc = read_rule(&list, rule);
	}
	return rc;
}
