/* SPDX-License-Identifier: BSD-3-Clause */
/* lnet.conf and the output of `lnetctl export`: every section but those of nets and volumes. */
#include <strings.h>

#include "config/walk.h"

#define UNUSED_GLOBALS                                                                             \
	"numa_range, max_interfaces, max_intf, discovery, drop_asym_route, retry_count, "          \
	"health_sensitivity, recovery_interval, router_sensitivity, lnd_timeout, "                 \
	"response_tracking, recovery_limit, max_recovery_ping_interval"

#define PEER_STATE                                                                                 \
	"Multi-Rail, non_mr, peer state, state, max_ni_tx_credits, available_tx_credits, "         \
	"min_tx_credits, tx_q_num_of_buf, available_rtr_credits, min_rtr_credits, refcount, "      \
	"statistics, send_count, recv_count, drop_count, sent_stats, received_stats, "             \
	"dropped_stats, health stats, udsp info, seq_no, incarnation, connections, configured, "   \
	"is_ulnet, retry_ms, last_error"

/* The global retry_count is LNet's count of resends, unrelated to the tunable of that name. */
static int
read_global(const struct ul_node *node, void *unused)
{
	const char *value;

	(void)unused;
	if (ul_node_is(node, UNUSED_GLOBALS))
		return ul_node_warn(node, &node->source->unused);
	if (!ul_node_is(node, "transaction_timeout"))
		return ul_node_refuse(node, "transaction_timeout, " UNUSED_GLOBALS);
	if (ul_node_need_text(node, &value) != 0)
		return -EINVAL;
	return ul_layer_put_kernel(&node->source->config->global, node->place, node->key, node->key,
				   value);
}

static int read_peer(const struct ul_node *node, void *unused);

static int
read_peer_key(const struct ul_node *node, void *unused)
{
	const char *nid;

	if (ul_node_is(node, "peer ni, peer_ni"))
		return ul_node_each_item(node, read_peer, unused);
	if (ul_node_is(node, PEER_STATE))
		return 0;
	if (!ul_node_is(node, "primary nid, nid"))
		return ul_node_refuse(node, "primary nid, Multi-Rail, peer ni and nid");
	if (ul_node_need_text(node, &nid) != 0)
		return -EINVAL;
	return ul_config_add_peer(node->source, node->place, nid);
}

static int
read_peer(const struct ul_node *node, void *unused)
{
	return ul_node_each_key(node, read_peer_key, unused);
}

static int
read_range(const struct ul_node *node, void *ranges)
{
	const char *range;

	if (ul_node_need_text(node, &range) != 0)
		return -EINVAL;
	return ul_config_add_range(ranges, node->place, range);
}

/* An empty list is refused, since it could mean either everyone or nobody. */
int
ul_yaml_ranges(const struct ul_node *node, struct ul_config_ranges *ranges)
{
	unsigned before = ranges->count;
	int rc = ul_node_each_item(node, read_range, ranges);

	if (rc == 0 && ranges->count == before)
		return UL_FAIL_AT(node->place,
				  "%s is empty: list NID ranges, or remove it; with no list every "
				  "peer is admitted",
				  node->key);
	return rc;
}

static int
note_route(const struct ul_node *node, void *unused)
{
	(void)unused;
	return ul_node_warn(node, &node->source->routing);
}

static int
read_routing_key(const struct ul_node *node, void *section)
{
	const char *value = ul_node_text(node);

	if (ul_node_is(node, "enable") && value != NULL && strcmp(value, "0") != 0 &&
	    strcasecmp(value, "false") != 0)
		return note_route(section, NULL);
	return 0;
}

static int
read_routing(const struct ul_node *node, void *unused)
{
	struct ul_node section = *node;

	(void)unused;
	return ul_node_each_key(node, read_routing_key, &section);
}

static int
read_section(const struct ul_node *node, void *unused)
{
	if (ul_node_is(node, "net"))
		return ul_node_each_item(node, ul_yaml_net, unused);
	if (ul_node_is(node, "ip2nets"))
		return ul_node_each_item(node, ul_yaml_rule, unused);
	if (ul_node_is(node, "peer"))
		return ul_node_each_item(node, read_peer, unused);
	if (ul_node_is(node, "global"))
		return ul_node_each_key(node, read_global, unused);
	if (ul_node_is(node, "allow"))
		return ul_yaml_ranges(node, &node->source->config->allow);
	if (ul_node_is(node, "volume, volumes"))
		return ul_node_each_item(node, ul_yaml_volume, unused);
	if (ul_node_is(node, "route"))
		return ul_node_each_item(node, note_route, unused);
	if (ul_node_is(node, "routing"))
		return ul_node_each_item(node, read_routing, unused);
	if (ul_node_is(node, "statistics"))
		return 0;
	if (ul_node_is(node, "udsp, numa, buffers, ping, discover"))
		return ul_node_warn(node, &node->source->unused);
	if (ul_node_is(node, "show, manage, add, del"))
		return UL_FAIL_AT(node->place,
				  "'%s:' holds an error message of lnetctl, as in an export taken "
				  "while LNet was down: export again with LNet up",
				  node->key);
	return ul_node_refuse(node, "net, ip2nets, peer, global, allow, volume, route and routing");
}

int
ul_yaml_document(struct ul_source *source, yaml_document_t *document)
{
	const yaml_node_t *value = yaml_document_get_root_node(document);
	struct ul_node root = {
		source, document, "", {source->file, (unsigned)value->start_mark.line + 1}, value};
	const char *text = ul_node_text(&root);

	if (value->type != YAML_MAPPING_NODE && (text == NULL || text[0] != '\0'))
		return UL_FAIL_AT(root.place,
				  "this is neither lnet.conf, which starts with such as "
				  "'net:', nor modprobe.d, with such as 'options lnet'");
	return ul_node_each_key(&root, read_section, NULL);
}
