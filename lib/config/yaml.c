/* SPDX-License-Identifier: BSD-3-Clause */
/* lnet.conf and the output of `lnetctl export`: its sections, `global` and `allow`. */
#include "config/walk.h"

/* ulnet has no use for these. Every export has them, so only another value is worth a warning. */
static const struct {
	const char *key, *usual;
} unused_globals[] = {
	{"max_interfaces", "4096, 200"}, {"max_intf", "4096, 200"}, {"router_sensitivity", "100"},
	{"response_tracking", "3"},      {"lnd_timeout", NULL},     {"seq_no", NULL},
};

/* The global retry_count is LNet's count of resends, unrelated to the tunable of that name. */
static int
read_global(const struct ul_node *node, void *unused)
{
	char keys[UL_ERROR_SIZE / 2];
	struct ul_node value = *node;
	int rc = ul_node_need_text(node, &value.key);

	(void)unused;
	if (rc != 0)
		return rc;
	if (ul_node_is(node, UL_GLOBAL_TIMEOUT))
		return ul_config_read_timeout(node->source->config, node->place, node->key,
					      value.key);
	rc = ul_global_read_key(node->source, node->place, node->key, value.key);
	for (size_t i = 0; rc == -ENOENT && i < UL_COUNT(unused_globals); i++)
		if (ul_node_is(node, unused_globals[i].key))
			rc = unused_globals[i].usual == NULL ||
					     ul_node_is(&value, unused_globals[i].usual)
				     ? 0
				     : ul_node_warn(node, &node->source->unused);
	return rc != -ENOENT ? rc : ul_node_refuse(node, ul_global_list_keys(keys, sizeof(keys)));
}

static int
read_numa_key(const struct ul_node *node, void *unused)
{
	struct ul_node renamed = *node;

	if (!ul_node_is(node, "range, seq_no"))
		return ul_node_refuse(node, "range");
	renamed.key = ul_node_is(node, "range") ? "numa_range" : node->key;
	return read_global(&renamed, unused);
}

static int
read_globals(const struct ul_node *node, void *unused)
{
	return ul_node_each_key(node, ul_node_is(node, "numa") ? read_numa_key : read_global,
				unused);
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
read_section(const struct ul_node *node, void *unused)
{
	static const struct {
		const char *keys;
		ul_node_fn *read_item;
	} sections[] = {
		{"net", ul_yaml_net},
		{"ip2nets", ul_yaml_rule},
		{"peer", ul_yaml_peer},
		{"udsp", ul_yaml_udsp},
		{"route", ul_yaml_route},
		{"routing", ul_yaml_routing},
		{"buffers", ul_yaml_buffers},
		{"global, numa", read_globals},
		{"volume, volumes", ul_yaml_volume},
	};

	for (size_t i = 0; i < UL_COUNT(sections); i++)
		if (ul_node_is(node, sections[i].keys))
			return ul_node_each_item(node, sections[i].read_item, unused);
	if (ul_node_is(node, "allow"))
		return ul_yaml_ranges(node, &node->source->config->allow);
	if (ul_node_is(node, "statistics"))
		return 0;
	if (ul_node_is(node, "ping, discover"))
		return ul_node_warn(node, &node->source->unused);
	if (ul_node_is(node, "show, manage, add, del"))
		return UL_FAIL_AT(node->place,
				  "'%s:' holds an error message of lnetctl, as in an export taken "
				  "while LNet was down: export again with LNet up",
				  node->key);
	return ul_node_refuse(
		node,
		"net, ip2nets, peer, udsp, route, routing, buffers, global, allow and volume");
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
