/* SPDX-License-Identifier: BSD-3-Clause */
/* Walking a YAML document, and the sections of lnet.conf. */
#ifndef UL_CONFIG_WALK_H
#define UL_CONFIG_WALK_H

#include <yaml.h>

#include "config/config.h"

/* A YAML value with its key. The items of a list have the key of the list. */
struct ul_node {
	struct ul_source *source;
	yaml_document_t *document;
	const char *key;
	struct ul_place place; /* of the key, or of the item */
	const yaml_node_t *value;
};

typedef int ul_node_fn(const struct ul_node *node, void *arg);

/* The node's text; "" for null; NULL for a list or a map. */
const char *ul_node_text(const struct ul_node *node);

/* Set *@text to the node's text. Anything but a non-empty scalar is an error. */
int ul_node_need_text(const struct ul_node *node, const char **text);

int ul_node_need_number(const struct ul_node *node, int64_t least, int64_t most, int64_t *number);
int ul_node_need_switch(const struct ul_node *node, bool *on);

/* Call @fn for each key of a map. Null is an empty map. */
int ul_node_each_key(const struct ul_node *node, ul_node_fn *fn, void *arg);

/* Call @fn for each item of a list. Null is an empty list, and anything else a list of one. */
int ul_node_each_item(const struct ul_node *node, ul_node_fn *fn, void *arg);

/* Whether the node's key is in @keys, a comma-separated list. */
bool ul_node_is(const struct ul_node *node, const char *keys);

/* Add the node's key to the warning @warning. Returns 0. */
int ul_node_warn(const struct ul_node *node, struct ul_warning *warning);

/* Fail with an error that calls the node's key unknown, and lists the @allowed keys. */
int ul_node_refuse(const struct ul_node *node, const char *allowed);

/*
 * yaml.c: read one document. document.c has checked that, with aliases expanded, it is a tree of
 * bounded depth and size, and that its scalars are short and hold no NUL.
 */
int ul_yaml_document(struct ul_source *source, yaml_document_t *document);

/* yaml.c: add a list of NID ranges to @ranges. */
int ul_yaml_ranges(const struct ul_node *node, struct ul_config_ranges *ranges);

/* yaml_volume.c: read one item of the section `volume`. */
int ul_yaml_volume(const struct ul_node *node, void *unused);

/* yaml_net.c: read one item of the section `net`, or of `ip2nets`. */
int ul_yaml_net(const struct ul_node *node, void *unused);
int ul_yaml_rule(const struct ul_node *node, void *unused);

/* yaml_peer.c and yaml_route.c: read one item of the section with that name. */
int ul_yaml_peer(const struct ul_node *node, void *unused);
int ul_yaml_udsp(const struct ul_node *node, void *unused);
int ul_yaml_route(const struct ul_node *node, void *unused);
int ul_yaml_routing(const struct ul_node *node, void *unused);
int ul_yaml_buffers(const struct ul_node *node, void *unused);

#endif
