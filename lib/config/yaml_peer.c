/* SPDX-License-Identifier: BSD-3-Clause */
/* The sections `peer` and `udsp` of lnet.conf. */
#include <stdio.h>
#include <stdlib.h>

#include "config/walk.h"
#include "lnet/udsp.h"

#define PEER_STATE                                                                                 \
	"peer state, state, max_ni_tx_credits, available_tx_credits, min_tx_credits, "             \
	"tx_q_num_of_buf, available_rtr_credits, min_rtr_credits, refcount, statistics, "          \
	"send_count, recv_count, drop_count, sent_stats, received_stats, dropped_stats, "          \
	"health stats, udsp info, seq_no, incarnation, connections, configured, is_ulnet, "        \
	"retry_ms, last_error"

struct reading {
	struct ul_config_peer peer;
	const struct ul_node *node; /* whose value is being expanded */
};

static int
add_nid(const char *word, void *arg)
{
	struct reading *reading = arg;
	struct ul_source *source = reading->node->source;
	struct ulnet_nid nid;
	int rc = ul_config_nid(source, reading->node->place, word, &nid);

	return rc == 0 ? ul_config_add_peer_nid(source->config, &reading->peer, &nid)
		       : UL_MIN(rc, 0);
}

static int
read_nids(const struct ul_node *node, struct reading *reading)
{
	const char *text;

	if (ul_node_need_text(node, &text) != 0)
		return -EINVAL;
	reading->node = node;
	return ul_config_expand(node->source->config, node->place, text, add_nid, reading);
}

static int
read_primary(const struct ul_node *node, void *arg)
{
	struct reading *reading = arg;

	if (!ul_node_is(node, "primary nid"))
		return 0;
	if (reading->node != NULL)
		return UL_FAIL_AT(node->place,
				  "a second 'primary nid' in one entry: start it with a dash");
	return read_nids(node, reading);
}

static int read_peer_ni(const struct ul_node *node, void *reading);

static int
read_peer_key(const struct ul_node *node, void *arg)
{
	struct reading *reading = arg;
	bool on;

	if (ul_node_is(node, "peer ni, peer_ni"))
		return ul_node_each_item(node, read_peer_ni, reading);
	if (ul_node_is(node, "nid")) {
		size_t before = reading->peer.count;
		int rc = read_nids(node, reading);

		reading->peer.lists_primary |= reading->peer.count == before || before == 0;
		return rc;
	}
	if (ul_node_is(node, "primary nid, " PEER_STATE))
		return 0;
	if (!ul_node_is(node, "Multi-Rail, non_mr, lock_prim"))
		return ul_node_refuse(node, "primary nid, Multi-Rail, lock_prim, peer ni and nid");
	if (ul_node_need_switch(node, &on) != 0)
		return -EINVAL;
	if (ul_node_is(node, "lock_prim"))
		reading->peer.locked = on;
	else
		reading->peer.single_rail = on == ul_node_is(node, "non_mr");
	return 0;
}

static int
refuse_primary(const struct ul_node *node, void *unused)
{
	(void)unused;
	if (!ul_node_is(node, "primary nid"))
		return 0;
	return UL_FAIL_AT(node->place, "this peer stands inside another: indent it less");
}

static int
read_peer_ni(const struct ul_node *node, void *reading)
{
	int rc = ul_node_each_key(node, refuse_primary, NULL);

	return rc == 0 ? ul_node_each_key(node, read_peer_key, reading) : rc;
}

/* If the primary NID is missing, or on another fabric, the next NID takes its place. */
int
ul_yaml_peer(const struct ul_node *node, void *unused)
{
	struct ulnet_config *config = node->source->config;
	struct reading reading = {.peer = {.place = node->place, .first = config->peer_nid_count}};
	int rc = ul_node_each_key(node, read_primary, &reading);

	(void)unused;
	if (rc == 0)
		rc = ul_node_each_key(node, read_peer_key, &reading);
	return rc == 0 ? ul_config_add_peer(config, &reading.peer) : rc;
}

struct rule_reading {
	struct ul_config_udsp rule;
	bool skipped;
};

/* Older releases write NA for a text that the rule lacks. */
static int
read_rule_text(const struct ul_node *node, struct rule_reading *reading, char **to)
{
	const char *text, *net;
	char name[16];

	if (ul_node_need_text(node, &text) != 0)
		return -EINVAL;
	if (*to != NULL)
		return UL_FAIL_AT(node->place, "a second '%s' in one entry: start it with a dash",
				  node->key);
	if (strcmp(text, "NA") == 0)
		return 0;
	net = strchr(text, '@') != NULL ? strchr(text, '@') + 1 : text;
	snprintf(name, sizeof(name), "%.*s", (int)UL_MIN(strcspn(net, "[*"), sizeof(name) - 1),
		 net);
	reading->skipped |= ul_config_skips_fabric(node->source, node->place, name);
	*to = strdup(text);
	return *to != NULL ? 0 : UL_CONFIG_NO_MEMORY();
}

static int read_action(const struct ul_node *node, void *reading);

static int
read_rule_key(const struct ul_node *node, void *arg)
{
	struct rule_reading *reading = arg;
	struct ul_config_udsp *rule = &reading->rule;

	if (ul_node_is(node, "src"))
		return read_rule_text(node, reading, &rule->src);
	if (ul_node_is(node, "dst"))
		return read_rule_text(node, reading, &rule->dst);
	if (ul_node_is(node, "rte"))
		return read_rule_text(node, reading, &rule->rte);
	if (ul_node_is(node, "idx"))
		return ul_node_need_number(node, -1, INT32_MAX, &rule->index);
	if (ul_node_is(node, "priority"))
		return ul_node_need_number(node, -1, UINT32_MAX, &rule->priority);
	if (ul_node_is(node, "action"))
		return ul_node_each_item(node, read_action, reading);
	return ul_node_is(node, "seq_no")
		       ? 0
		       : ul_node_refuse(node, "idx, src, dst, rte, action and priority");
}

static int
read_action(const struct ul_node *node, void *reading)
{
	return ul_node_each_key(node, read_rule_key, reading);
}

/* To delete a rule, its index is enough. */
static int
check_rule(const struct ul_config_udsp *rule)
{
	struct ulnet_udsp udsp = ul_config_udsp_of(rule);
	int rc;

	if (rule->src == NULL && rule->dst == NULL && rule->rte == NULL && rule->index >= 0)
		return 0;
	rc = ul_udsp_check(&udsp);
	return rc == -EINVAL ? UL_FAIL_AT(rule->place, "%s", ulnet_last_error()) : rc;
}

int
ul_yaml_udsp(const struct ul_node *node, void *unused)
{
	struct rule_reading reading = {.rule = {.place = node->place, .index = -1, .priority = -1}};
	struct ulnet_config *config = node->source->config;
	int rc = ul_node_each_key(node, read_rule_key, &reading);
	struct ul_config_udsp *all;

	(void)unused;
	if (rc == 0 && config->udsp_count == ULNET_MAX_RULES)
		rc = UL_FAIL_AT(node->place, "too many rules: the limit is %d", ULNET_MAX_RULES);
	if (rc == 0 && !reading.skipped)
		rc = check_rule(&reading.rule);
	if (rc == 0 && !reading.skipped) {
		all = ul_config_grow(config->udsps, config->udsp_count, sizeof(*all));
		if (all != NULL) {
			config->udsps = all;
			all[config->udsp_count++] = reading.rule;
			return 0;
		}
		rc = UL_CONFIG_NO_MEMORY();
	}
	ul_config_udsp_clear(&reading.rule);
	return rc;
}
