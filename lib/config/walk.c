/* SPDX-License-Identifier: BSD-3-Clause */
/* Walking a YAML document. */
#include "config/walk.h"

#include <inttypes.h>
#include <strings.h>

const char *
ul_node_text(const struct ul_node *node)
{
	const char *text;

	if (node->value->type != YAML_SCALAR_NODE)
		return NULL;
	text = (const char *)node->value->data.scalar.value;
	if (node->value->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	    (strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0))
		return "";
	return text;
}

static bool
is_null(const struct ul_node *node)
{
	const char *text = ul_node_text(node);

	return text != NULL && text[0] == '\0';
}

int
ul_node_need_text(const struct ul_node *node, const char **text)
{
	*text = ul_node_text(node);
	if (*text == NULL || **text == '\0')
		return UL_FAIL_AT(node->place, "%.64s needs one value, after its colon", node->key);
	return 0;
}

int
ul_node_need_number(const struct ul_node *node, int64_t least, int64_t most, int64_t *number)
{
	const char *text;

	if (ul_node_need_text(node, &text) != 0)
		return -EINVAL;
	if (!ul_config_number(text, false, number) || *number < least || *number > most)
		return UL_FAIL_AT(node->place,
				  "%.64s cannot be '%.64s': it takes %" PRId64 " to %" PRId64,
				  node->key, text, least, most);
	return 0;
}

int
ul_node_need_switch(const struct ul_node *node, bool *on)
{
	const char *text;
	int64_t number;

	if (ul_node_need_text(node, &text) != 0)
		return -EINVAL;
	if (!ul_config_number(text, true, &number) || number < 0 || number > 1)
		return UL_FAIL_AT(node->place, "%.64s cannot be '%.64s': it takes true or false",
				  node->key, text);
	*on = number != 0;
	return 0;
}

static struct ul_node
child_of(const struct ul_node *node, int index)
{
	struct ul_node child = *node;

	child.value = yaml_document_get_node(node->document, index);
	child.place.line = (unsigned)child.value->start_mark.line + 1;
	return child;
}

int
ul_node_each_key(const struct ul_node *node, ul_node_fn *fn, void *arg)
{
	int rc = 0;

	if (is_null(node))
		return 0;
	if (node->value->type != YAML_MAPPING_NODE)
		return UL_FAIL_AT(node->place, "%.64s takes lines of the form 'key: value'",
				  node->key);
	for (const yaml_node_pair_t *pair = node->value->data.mapping.pairs.start;
	     rc == 0 && pair < node->value->data.mapping.pairs.top; pair++) {
		struct ul_node child = child_of(node, pair->key);

		child.key = ul_node_text(&child);
		if (child.key == NULL)
			return UL_FAIL_AT(child.place, "a key must be text, not a list or a map");
		child.value = yaml_document_get_node(node->document, pair->value);
		rc = fn(&child, arg);
	}
	return rc;
}

int
ul_node_each_item(const struct ul_node *node, ul_node_fn *fn, void *arg)
{
	int rc = 0;

	if (node->value->type != YAML_SEQUENCE_NODE)
		return is_null(node) ? 0 : fn(node, arg);
	for (const yaml_node_item_t *item = node->value->data.sequence.items.start;
	     rc == 0 && item < node->value->data.sequence.items.top; item++) {
		struct ul_node child = child_of(node, *item);

		rc = fn(&child, arg);
	}
	return rc;
}

bool
ul_node_is(const struct ul_node *node, const char *keys)
{
	while (*keys != '\0') {
		size_t length = strcspn(keys, ",");

		if (strncmp(node->key, keys, length) == 0 && node->key[length] == '\0')
			return true;
		keys += length + strspn(keys + length, ", ");
	}
	return false;
}

int
ul_node_warn(const struct ul_node *node, struct ul_warning *warning)
{
	ul_warning_add(warning, node->place.line, node->key);
	return 0;
}

int
ul_node_refuse(const struct ul_node *node, const char *allowed)
{
	const char *text = ul_node_text(node);

	return UL_FAIL_AT(node->place, "unknown key in '%.64s: %.32s'; here there can be %s",
			  node->key, text != NULL ? text : "...", allowed);
}
