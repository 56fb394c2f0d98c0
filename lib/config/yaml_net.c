/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The nets of lnet.conf. Releases of lnetctl have put the same keys at different depths, so a key
 * has one meaning at any depth within its net, or within its local NI.
 */

#include <stdio.h>
#include <ulnet/net.h>

#include "config/walk.h"
#include "link/nid.h"

#define MAX_INTERFACES 64

#define NET_NAME "net type, net, net-spec"
#define GROUPS "tunables, lnd tunables, ulnet tunables, <<"
#define STATE                                                                                      \
	"status, statistics, sent_stats, received_stats, dropped_stats, health stats, udsp info, " \
	"dev cpt, CPT, seq_no, driver, device"
#define UNUSED "peer_buffer_credits, tcp bonding, tcp_bonding, traffic_class"

/* The keys read so far from one net or one local NI. */
struct entry {
	uint32_t net, addr;
	struct ul_place place;
	const struct entry *parent; /* the net of a local NI */
	bool has_nis;
	unsigned interface_count;
	const char *interfaces[MAX_INTERFACES];
	struct ul_layer layer;
	/* In a rule of ip2nets. */
	bool is_rule, has_ranges;
	const struct ul_inet_address *match;
};

static int read_key(const struct ul_node *node, void *arg);

static int
add_interface(const struct ul_node *node, struct entry *entry)
{
	const char *name;

	if (ul_node_need_text(node, &name) != 0 ||
	    ul_config_check_interface(node->place, name) != 0)
		return -EINVAL;
	if (entry->interface_count == MAX_INTERFACES)
		return UL_FAIL_AT(node->place, "too many interfaces: the limit is %d",
				  MAX_INTERFACES);
	entry->interfaces[entry->interface_count++] = name;
	return 0;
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
	return ul_host_match(node->source->config->host, node->place, range, &entry->match);
}

static int
read_nid(const struct ul_node *node, struct entry *entry)
{
	struct ulnet_nid nid;
	const char *text;

	if (ul_node_need_text(node, &text) != 0)
		return -EINVAL;
	if (ulnet_nid_parse(text, &nid) != 0)
		return UL_FAIL_AT(node->place, "%s", ulnet_last_error());
	if (ul_nid_net(ul_nid_pack(&nid)) != entry->net)
		return UL_FAIL_AT(node->place,
				  "the nid %.64s is not on the net %s: change one of them", text,
				  strchr(UL_NID_TEXT((uint64_t)entry->net << 32), '@') + 1);
	entry->addr = nid.addr[0];
	entry->place = node->place;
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

	if (!ul_config_is_tunable(name))
		return refuse_key(node);
	if (ul_node_need_text(node, &value) != 0)
		return -EINVAL;
	return ul_layer_put_kernel(&entry->layer, node->place, node->key, name, value);
}

static int
read_key(const struct ul_node *node, void *arg)
{
	struct entry *entry = arg;

	if (ul_node_is(node, "nid"))
		return read_nid(node, entry);
	if (ul_node_is(node, "interfaces"))
		return ul_node_each_item(node, read_interface, entry);
	if (ul_node_is(node, GROUPS))
		return ul_node_each_item(node, read_group, entry);
	if (entry->is_rule && ul_node_is(node, "ip-range"))
		return ul_node_each_item(node, read_range, entry);
	if (ul_node_is(node, STATE))
		return 0;
	if (ul_node_is(node, UNUSED))
		return ul_node_warn(node, &node->source->unused);
	return read_tunable(node, entry);
}

/* Add an NI for each of the entry's interfaces. The entry's nid belongs to the first. */
static int
add_nis(struct ulnet_config *config, const struct entry *entry, unsigned rule)
{
	int rc = 0;

	for (unsigned i = 0; rc == 0 && i < UL_MAX(entry->interface_count, 1); i++) {
		struct ul_config_ni *ni;

		rc = ul_config_add_ni(config, entry->place, entry->net,
				      i < entry->interface_count ? entry->interfaces[i] : "",
				      i == 0 ? entry->addr : 0, &ni);
		if (rc == 0 && rule != 0)
			ni->rule = rule;
		if (rc == 0 && entry->parent != NULL)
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
	struct entry ni = {.net = net->net, .place = node->place, .parent = net};
	int rc;

	if (net->interface_count > 0 || net->addr != 0)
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
	    (!((struct entry *)entry)->is_rule && ul_node_is(node, "local NI(s)")))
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
				  entry->is_rule ? "net-spec" : "net type");
	entry->place = name.place;
	rc = ul_node_need_text(&name, &text);
	if (rc == 0)
		rc = ul_config_net_name(node->source, name.place, text, &entry->net);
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

/*
 * Unlike the module option, a YAML rule that names no interface uses the interface whose address
 * matched.
 */
int
ul_yaml_rule(const struct ul_node *node, void *unused)
{
	struct ulnet_config *config = node->source->config;
	struct entry entry = {.is_rule = true};
	unsigned rule = ++config->rules;
	int rc = read_net(node, &entry);

	(void)unused;
	if (entry.match != NULL && entry.interface_count == 0) {
		entry.interfaces[entry.interface_count++] = entry.match->interface;
		entry.addr = entry.match->addr;
	}
	if (rc == 0 && (entry.match != NULL || !entry.has_ranges) &&
	    !ul_config_has_earlier_rule(config, entry.net, rule))
		rc = add_nis(config, &entry, rule);
	ul_layer_clear(&entry.layer);
	return UL_MIN(rc, 0);
}
