/* SPDX-License-Identifier: BSD-3-Clause */
/* The values of the module options `networks` and `ip2nets`. */

#include "config/config.h"
#include "util/ranges.h"

struct list {
	struct ul_source *source;
	struct ul_place place;
	/*
	 * An ip2nets rule is checked even if it does not apply, and adds no net that an earlier
	 * rule added.
	 */
	bool applies;
	unsigned rule;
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

/* Remove a trailing list of CPU partitions, such as [0,1], from @text. ulnet has no partitions. */
static int
drop_partitions(const struct list *list, char *text)
{
	size_t length = strlen(text);
	char *open = strrchr(text, '[');
	struct ul_ranges ranges;

	if (open == NULL || text[length - 1] != ']')
		return 0;
	if (ul_ranges_parse(&ranges, open, UINT16_MAX) != text + length)
		return UL_FAIL_AT(list->place,
				  "'%.64s' is not a list of CPU partitions, such as [0,1]", open);
	ul_warning_add(&list->source->unused, list->place.line, "CPU partitions");
	while (open > text && strchr(BLANKS, open[-1]) != NULL)
		open--;
	*open = '\0';
	return 0;
}

static int
add(const struct list *list, uint32_t net, const char *interface)
{
	struct ulnet_config *config = list->source->config;
	struct ul_config_ni *ni;
	int rc;

	if (!list->applies || ul_config_has_earlier_rule(config, net, list->rule))
		return 0;
	rc = ul_config_add_ni(config, list->place, net, interface, 0, &ni);
	if (rc == 0)
		ni->rule = list->rule;
	return rc;
}

static int
read_interfaces(const struct list *list, char *text, uint32_t net, bool skipped)
{
	int rc = 0;

	for (char *name; rc == 0 && (name = next_item(&text, ",")) != NULL;) {
		rc = drop_partitions(list, name);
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
	uint32_t net = 0;
	int rc = drop_partitions(list, text);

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
		return read_interfaces(list, interfaces, net, rc == UL_NET_SKIPPED);
	return rc == UL_NET_SKIPPED ? 0 : add(list, net, "");
}

static int
read_nets(const struct list *list, char *text)
{
	int rc = 0;

	for (char *item; rc == 0 && (item = next_item(&text, ",")) != NULL;)
		rc = read_net(list, item);
	return rc;
}

int
ul_networks_read(struct ul_source *source, struct ul_place place, char *text)
{
	return read_nets(&(struct list){.source = source, .place = place, .applies = true}, text);
}

/* NETS RANGE... */
static int
read_rule(struct list *list, char *rule)
{
	struct ulnet_config *config = list->source->config;
	const struct ul_inet_address *found = NULL;
	char *nets = next_item(&rule, BLANKS);
	unsigned ranges = 0;

	if (nets[0] == '\0')
		return 0;
	for (const char *range; (range = next_item(&rule, BLANKS)) != NULL && range[0] != '\0';
	     ranges++)
		if (ul_host_match(config->host, list->place, range, &found) != 0)
			return -EINVAL;
	if (ranges == 0)
		return UL_FAIL_AT(list->place,
				  "the rule '%.64s' of ip2nets has no addresses: write such as "
				  "tcp0(eth0) 192.0.2.*",
				  nets);
	list->applies = found != NULL;
	list->rule = ++config->rules;
	return read_nets(list, nets);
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
