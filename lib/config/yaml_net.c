/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The nets of lnet.conf. Releases of lnetctl have put the same keys at different depths, so a key
 * has one meaning at any depth within its net, or within its local NI.
 */

#include <stdio.h>
#include <stdlib.h>
#include <ulnet/net.h>

#include "config/walk.h"

#define MAX_INTERFACES 64

#define NET_NAME "net type, net, net-spec"
#define GROUPS "tunables, lnd tunables, ulnet tunables, <<"
#define STATE                                                                                      \
	"status, statistics, sent_stats, received_stats, dropped_stats, health stats, udsp info, " \
	"dev cpt, CPT, seq_no, driver, device"
#define UNUSED "peer_buffer_credits, tcp bonding, tcp_bonding, traffic_class"

/* The keys read so far from one net or one local NI. */
struct entry {
	struct ulnet_nid nid;
	struct ul_node nid_node; /* its value is NULL if the entry has no `nid` */
	struct ul_place place;
	const struct entry *parent; /* the net of a local NI */
	bool has_nis, exact;
	unsigned interface_count;
	char interfaces[MAX_INTERFACES][IF_NAMESIZE];
	struct ul_layer layer;
	/* In a rule of ip2nets. */
	bool has_ranges;
	bool *matches; /* for each of the host's addresses; NULL outside a rule */
};

static int read_key(const struct ul_node *node, void *arg);

static int
append_interface(struct entry *entry, struct ul_place place, const char *name)
{
	if (entry->interface_count == MAX_INTERFACES)
		return UL_FAIL_AT(place, "too many interfaces: the limit is %d", MAX_INTERFACES);
	snprintf(entry->interfaces[entry->interface_count++], IF_NAMESIZE, "%.*s", IF_NAMESIZE - 1,
		 name);
	return 0;
}

static int
add_interface(const struct ul_node *node, struct entry *entry)
{
	char name[UL_CONFIG_MAX_TEXT + 1];
	const char *text;

	if (ul_node_need_text(node, &text) != 0)
		return -EINVAL;
	snprintf(name, sizeof(name), "%s", text);
	if (ul_config_drop_partitions(node->source, node->place, name) != 0 ||
	    ul_config_check_interface(node->place, name) != 0)
		return -EINVAL;
	return append_interface(entry, node->place, name);
}

static int
read_interface_key(const struct ul_node *node, void *entry)
{
	bool numbered = node->key[0] != '\0' && node->key[strspn(node->key, "0123456789")] == '\0';

	if (numbered || ul_node_is(node, "intf"))
		return add_interface(node, entry);
	return read_key(node, entry);
}

static int
read_interface(const struct ul_node *node, void *entry)
{
	if (ul_node_text(node) != NULL)
		return add_interface(node, entry);
	return ul_node_each_key(node, read_interface_key, entry);
}

static int
read_range(const struct ul_node *node, void *arg)
{
	struct entry *entry = arg;
	const char *range;

	if (node->value->type == YAML_MAPPING_NODE)
		return ul_node_each_key(node, read_range, entry);
	if (ul_node_need_text(node, &range) != 0)
		return -EINVAL;
	entry->has_ranges = true;
	return ul_host_match(node->source->config->host, node->place, range, entry->matches);
}

static int
parse_nid(const struct ul_node *node, struct entry *entry)
{
	struct ulnet_nid nid;
	const char *text = ul_node_text(node);

	if (text == NULL || ulnet_nid_parse(text, &nid) != 0)
		return text != NULL ? -EINVAL : UL_FAIL(-EINVAL, "nid needs one value");
	if (ul_net_of(&nid) != ul_net_of(&entry->nid))
		return UL_FAIL(-EINVAL, "the nid %.64s is not on the net %s", text,
			       UL_NET_TEXT(ul_net_of(&entry->nid)));
	nid.process = 0;
	entry->nid = nid;
	entry->place = node->place;
	return 0;
}

/* lnetctl goes by the interface and ignores the `nid`, so templates leave anything there. */
static int
read_nid(struct entry *entry)
{
	const struct ul_node *node = &entry->nid_node;

	if (node->value == NULL || parse_nid(node, entry) == 0)
		return 0;
	if (entry->interface_count == 0)
		return UL_FAIL_AT(node->place, "%s", ulnet_last_error());
	ul_config_warn(node->source->config, node->place, "using the address of %s, since %s",
		       entry->interfaces[0], ulnet_last_error());
	return 0;
}

static int
read_group(const struct ul_node *node, void *entry)
{
	return ul_node_each_key(node, read_key, entry);
}

static size_t
common_length(const char *a, const char *b)
{
	size_t length = 0;

	while (a[length] != '\0' && a[length] == b[length])
		length++;
	return length;
}

/* There are too many tunables to list, so suggest the one with the longest common prefix. */
static int
refuse_key(const struct ul_node *node)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};
	const char *nearest = "credits";
	char allowed[UL_ERROR_SIZE / 2];

	for (uint32_t i = 0; ulnet_tunable_at(i, &info) == 0; i++)
		if (common_length(info.name, node->key) > common_length(nearest, node->key))
			nearest = info.name;
	snprintf(allowed, sizeof(allowed),
		 "local NI(s), nid, interfaces, tunables, lnd tunables, and the tunables that "
		 "--help lists, such as %s",
		 nearest);
	return ul_node_refuse(node, allowed);
}

static int
read_tunable(const struct ul_node *node, struct entry *entry)
{
	const char *name = ul_node_is(node, "peercredits_hiw") ? "peer_credits_hiw" : node->key;
	const char *value;

	if (!ul_config_is_tunable(name) && !ul_node_is(node, UNUSED))
		return refuse_key(node);
	if (ul_node_need_text(node, &value) != 0)
		return -EINVAL;
	/* Every export has these, so only another value than 0 is worth a warning. */
	if (ul_node_is(node, UNUSED))
		return strcmp(value, "0") == 0 ? 0 : ul_node_warn(node, &node->source->unused);
	return ul_layer_put_kernel(&entry->layer, node->place, node->key, name, value);
}

static int
read_key(const struct ul_node *node, void *arg)
{
	struct entry *entry = arg;

	entry->exact |= ul_node_is(node, "ulnet tunables");
	if (ul_node_is(node, "nid")) {
		entry->nid_node = *node;
		return 0;
	}
	if (ul_node_is(node, "interfaces"))
		return ul_node_each_item(node, read_interface, entry);
	if (ul_node_is(node, GROUPS))
		return ul_node_each_item(node, read_group, entry);
	if (entry->matches != NULL && ul_node_is(node, "ip-range"))
		return ul_node_each_item(node, read_range, entry);
	if (ul_node_is(node, STATE))
		return 0;
	return read_tunable(node, entry);
}

/* The address that the rule's ranges match on @interface, or without ranges any address. */
static const struct ul_inet_address *
find_match(const struct ul_host *host, const struct entry *rule, const char *interface)
{
	for (size_t i = 0; i < host->count; i++)
		if ((rule->matches[i] || !rule->has_ranges) &&
		    strcmp(host->at[i].interface, interface) == 0)
			return &host->at[i];
	return NULL;
}

/*
 * The entry's nid belongs to its first interface. An IPv6 range chooses the address. An IPv4 range
 * chooses only the interface, as with lnetctl.
 */
static struct ulnet_nid
nid_for(const struct ul_host *host, const struct entry *entry, unsigned index)
{
	struct ulnet_nid net = {.type = entry->nid.type, .number = entry->nid.number},
			 matched = net;

	if (entry->has_ranges && net.type == ULNET_NET_TCP)
		matched = ul_host_nid(find_match(host, entry, entry->interfaces[index]), &net);
	if (ul_nid_is_ipv6(&matched))
		return matched;
	return index == 0 ? entry->nid : net;
}

/* Add an NI for each of the entry's interfaces. */
static int
add_nis(struct ulnet_config *config, struct entry *entry, unsigned rule)
{
	int rc = read_nid(entry);

	for (unsigned i = 0; rc == 0 && i < UL_MAX(entry->interface_count, 1); i++) {
		struct ulnet_nid nid = nid_for(config->host, entry, i);
		struct ul_config_ni *ni;

		rc = ul_config_add_ni(config, entry->place, &nid, entry->interfaces[i], false, &ni);
		if (rc != 0)
			break;
		ni->rule = rule != 0 ? rule : ni->rule;
		ni->exact |= entry->exact || (entry->parent != NULL && entry->parent->exact);
		if (entry->parent != NULL)
			rc = ul_layer_merge(&ni->layer, &entry->parent->layer, true);
		if (rc == 0)
			rc = ul_layer_merge(&ni->layer, &entry->layer, true);
	}
	return rc;
}

static int
read_ni(const struct ul_node *node, void *arg)
{
	struct entry *net = arg;
	struct entry ni = {.nid = net->nid, .place = node->place, .parent = net};
	int rc;

	if (net->interface_count > 0 || net->nid_node.value != NULL)
		return UL_FAIL_AT(node->place, "this net has a nid or interfaces beside its local "
					       "NI(s): indent them under one of those");
	net->has_nis = true;
	rc = ul_node_each_key(node, read_key, &ni);
	if (rc == 0)
		rc = add_nis(node->source->config, &ni, 0);
	ul_layer_clear(&ni.layer);
	return rc;
}

static int
find_name(const struct ul_node *node, void *arg)
{
	struct ul_node *found = arg;

	if (!ul_node_is(node, NET_NAME))
		return 0;
	if (found->value != NULL)
		return UL_FAIL_AT(node->place, "a second '%s' in one entry: start it with a dash",
				  node->key);
	*found = *node;
	return 0;
}

static int
read_net_key(const struct ul_node *node, void *entry)
{
	if (ul_node_is(node, NET_NAME) ||
	    (((struct entry *)entry)->matches == NULL && ul_node_is(node, "local NI(s)")))
		return 0;
	return read_key(node, entry);
}

static int
read_nis(const struct ul_node *node, void *entry)
{
	return ul_node_is(node, "local NI(s)") ? ul_node_each_item(node, read_ni, entry) : 0;
}

/* Read every key of a net except its local NIs. May return UL_NET_SKIPPED. */
static int
read_net(const struct ul_node *node, struct entry *entry)
{
	struct ul_node name = {0};
	const char *text;
	int rc = ul_node_each_key(node, find_name, &name);

	if (rc != 0)
		return rc;
	if (name.value == NULL)
		return UL_FAIL_AT(node->place,
				  "this entry names no net: give it '%s: o2ib' or the like",
				  entry->matches != NULL ? "net-spec" : "net type");
	entry->place = name.place;
	if (node->source->config->wanted.file == NULL)
		node->source->config->wanted = name.place;
	rc = ul_node_need_text(&name, &text);
	if (rc == 0)
		rc = ul_config_net_name(node->source, name.place, text, &entry->nid);
	return rc == 0 ? ul_node_each_key(node, read_net_key, entry) : rc;
}

int
ul_yaml_net(const struct ul_node *node, void *unused)
{
	struct entry entry = {0};
	int rc = read_net(node, &entry);

	(void)unused;
	if (rc == 0)
		rc = ul_node_each_key(node, read_nis, &entry);
	if (rc == 0 && !entry.has_nis)
		rc = add_nis(node->source->config, &entry, 0);
	ul_layer_clear(&entry.layer);
	return UL_MIN(rc, 0);
}

/* A rule that names no interface takes all that match, or without ranges the default one. */
static int
choose_interfaces(const struct ul_host *host, struct entry *rule)
{
	const struct ul_inet_address *first = ul_host_find(host, "", &rule->nid, false);
	int rc = 0;

	if (!rule->has_ranges)
		return first != NULL ? append_interface(rule, rule->place, first->interface) : 0;
	for (size_t i = 0; rc == 0 && i < host->count; i++)
		if (!host->at[i].loopback &&
		    find_match(host, rule, host->at[i].interface) == &host->at[i])
			rc = append_interface(rule, rule->place, host->at[i].interface);
	return rc;
}

static bool
applies(const struct ul_host *host, const struct entry *rule)
{
	for (unsigned i = 0; i < rule->interface_count; i++)
		if (find_match(host, rule, rule->interfaces[i]) == NULL)
			return false;
	return rule->interface_count > 0;
}

/* Unlike in the module option, a rule looks only at its interfaces, and a net's first rule wins. */
int
ul_yaml_rule(const struct ul_node *node, void *unused)
{
	struct ulnet_config *config = node->source->config;
	struct entry entry = {.matches = calloc(config->host->count + 1, sizeof(bool))};
	unsigned rule = ++config->rules;
	int rc = entry.matches != NULL ? read_net(node, &entry) : UL_CONFIG_NO_MEMORY();

	(void)unused;
	if (rc == 0 && entry.interface_count == 0)
		rc = choose_interfaces(config->host, &entry);
	if (rc == 0 && applies(config->host, &entry) &&
	    !ul_config_has_earlier_rule(config, ul_net_of(&entry.nid), rule))
		rc = add_nis(config, &entry, rule);
	ul_layer_clear(&entry.layer);
	free(entry.matches);
	return UL_MIN(rc, 0);
}
