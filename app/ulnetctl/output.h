/* SPDX-License-Identifier: BSD-3-Clause */
/* Every result is a jansson tree, printed as lnetctl's YAML or as JSON. */
#ifndef CTL_OUTPUT_H
#define CTL_OUTPUT_H

#include <jansson.h>

#include "options.h"

/* lnetctl indents each kind of result differently, and scripts have come to rely on it. */
enum indent {
	INDENT_PING = 2,
	INDENT_OWN = 2, /* for results that lnetctl does not have */
	INDENT_STATS = 4,
	INDENT_NETS = 6,
};

/* Makes jansson end the program when memory runs out, so that no result is ever cut short. */
void output_init(void);

/* malloc() that ends the program when memory runs out. */
void *allocate(size_t size);

/* Print and release @tree. Returns the exit status. */
int output(const struct options *options, enum indent indent, json_t *tree);

/*
 * As output(), with each member of the object @tree indented as lnetctl does. In YAML an empty
 * member prints nothing, as there; but under ulnetctl's own name `net` and `peer` are always there.
 */
int output_sections(const struct options *options, json_t *tree);

/* A JSON string of @bytes, with '?' in place of each byte that is not printable ASCII. */
json_t *text_of(const char *bytes);

/* The member @key of @object if it is a string, otherwise "". */
const char *text_at(const json_t *object, const char *key);

/* The member @key of @parent, which @make creates if it is missing. */
json_t *member_of(json_t *parent, const char *key, json_t *(*make)(void));

/* The member @key of @object if it is an integer, otherwise 0. */
json_int_t number_at(const json_t *object, const char *key);

/* The net in the text of a NID. */
const char *net_of(const char *nid);

#define NID_TEXT(nid) ulnet_nid_format(nid, (char[ULNET_NID_STRLEN]){0}, ULNET_NID_STRLEN)

#endif
