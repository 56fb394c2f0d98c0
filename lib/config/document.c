/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libyaml sets no limits, and its time grows with the square of the nesting, the anchors and the
 * directives. So a first pass over the events checks ulnet's limits before anything is built.
 */
#include <stdio.h>

#include "config/walk.h"

#define MAX_DEPTH 32
#define MAX_VALUES 1500000 /* 16 MiB of `lnetctl export` have about a million */
#define MAX_ALIASED 100000
#define MAX_ANCHORS 256
#define MAX_ANCHOR_LENGTH 63
#define MAX_DIRECTIVES 64

struct anchor {
	char name[MAX_ANCHOR_LENGTH + 1];
	size_t values; /* 0 until its node has ended */
	unsigned height;
};

struct usage {
	struct ul_place place;
	size_t values, aliased;
	unsigned depth, anchor_count;
	struct level {
		size_t first; /* the count of values when this list or map began */
		unsigned deepest;
		struct anchor *anchor;
	} levels[MAX_DEPTH + 1];
	struct anchor anchors[MAX_ANCHORS];
};

static unsigned
line_at(const char *text, size_t offset)
{
	unsigned line = 1;

	for (size_t i = 0; i < offset && text[i] != '\0'; i++)
		line += text[i] == '\n';
	return line;
}

static int
syntax_error(const char *file, const char *text, const yaml_parser_t *parser)
{
	struct ul_place place = {file, (unsigned)parser->problem_mark.line + 1};

	if (parser->error == YAML_MEMORY_ERROR || parser->problem == NULL)
		return UL_CONFIG_NO_MEMORY();
	if (parser->error == YAML_READER_ERROR) {
		place.line = line_at(text, parser->problem_offset);
		return UL_FAIL_AT(place, "%s: save the file as UTF-8 text", parser->problem);
	}
	if (strstr(parser->problem, "cannot start any token") != NULL)
		return UL_FAIL_AT(place,
				  "this is not valid YAML: indent with spaces, not tabs, and "
				  "quote text that starts with @, %% or `");
	if (parser->context == NULL)
		return UL_FAIL_AT(place, "this is not valid YAML: %s", parser->problem);
	return UL_FAIL_AT(place, "this is not valid YAML: %s %s that starts on line %zu",
			  parser->problem, parser->context, parser->context_mark.line + 1);
}

static int
add_anchor(struct usage *usage, const yaml_char_t *name, struct anchor **anchor)
{
	*anchor = NULL;
	if (name == NULL)
		return 0;
	if (usage->anchor_count == MAX_ANCHORS || strlen((const char *)name) > MAX_ANCHOR_LENGTH)
		return UL_FAIL_AT(usage->place, "the limit is %d anchors, of up to %d characters",
				  MAX_ANCHORS, MAX_ANCHOR_LENGTH);
	*anchor = &usage->anchors[usage->anchor_count++];
	**anchor = (struct anchor){0};
	snprintf((*anchor)->name, sizeof((*anchor)->name), "%s", name);
	return 0;
}

/* Count @values more values, nested @height levels below the current one, and check the limits. */
static int
count(struct usage *usage, size_t values, unsigned height)
{
	struct level *level = &usage->levels[usage->depth];

	usage->values += values;
	level->deepest = UL_MAX(level->deepest, usage->depth + height);
	if (level->deepest > MAX_DEPTH)
		return UL_FAIL_AT(usage->place, "it is nested too deeply: the limit is %d levels",
				  MAX_DEPTH);
	if (usage->values > MAX_VALUES)
		return UL_FAIL_AT(usage->place, "too many values: the limit is %d", MAX_VALUES);
	return 0;
}

static int
check_scalar(struct usage *usage, const yaml_event_t *event)
{
	struct anchor *anchor;
	int rc = add_anchor(usage, event->data.scalar.anchor, &anchor);

	if (rc != 0)
		return rc;
	if (event->data.scalar.length > UL_CONFIG_MAX_TEXT ||
	    strlen((const char *)event->data.scalar.value) != event->data.scalar.length)
		return UL_FAIL_AT(usage->place, "a value must be text of up to %d bytes",
				  UL_CONFIG_MAX_TEXT);
	if (anchor != NULL)
		anchor->values = 1;
	return count(usage, 1, 0);
}

static int
check_alias(struct usage *usage, const char *name)
{
	const struct anchor *anchor = usage->anchors + usage->anchor_count;

	while (anchor > usage->anchors && strcmp(anchor[-1].name, name) != 0)
		anchor--;
	if (anchor == usage->anchors || (--anchor)->values == 0)
		return UL_FAIL_AT(
			usage->place,
			"the alias *%.64s needs an anchor that ends before it; quote text "
			"that starts with *",
			name);
	usage->aliased += anchor->values;
	if (usage->aliased > MAX_ALIASED)
		return UL_FAIL_AT(usage->place,
				  "aliases stand for too many values: the limit is %d",
				  MAX_ALIASED);
	return count(usage, anchor->values, anchor->height);
}

static int
enter(struct usage *usage, const yaml_char_t *name)
{
	struct level level = {.first = usage->values, .deepest = usage->depth + 1};
	int rc = count(usage, 1, 1);

	if (rc == 0)
		rc = add_anchor(usage, name, &level.anchor);
	if (rc == 0)
		usage->levels[++usage->depth] = level;
	return rc;
}

static int
leave(struct usage *usage)
{
	const struct level *level = &usage->levels[usage->depth--];
	unsigned height = level->deepest - usage->depth;

	if (level->anchor != NULL) {
		level->anchor->values = usage->values - level->first;
		level->anchor->height = height;
	}
	return count(usage, 0, height);
}

static int
check_event(struct usage *usage, const yaml_event_t *event)
{
	usage->place.line = (unsigned)event->start_mark.line + 1;
	switch (event->type) {
	case YAML_SCALAR_EVENT:
		return check_scalar(usage, event);
	case YAML_ALIAS_EVENT:
		return check_alias(usage, (const char *)event->data.alias.anchor);
	case YAML_SEQUENCE_START_EVENT:
		return enter(usage, event->data.sequence_start.anchor);
	case YAML_MAPPING_START_EVENT:
		return enter(usage, event->data.mapping_start.anchor);
	case YAML_SEQUENCE_END_EVENT:
	case YAML_MAPPING_END_EVENT:
		return leave(usage);
	default:
		return 0;
	}
}

/* libyaml parses all %TAG directives before its first event, so count them in the raw text. */
static int
check_directives(const char *file, const char *text)
{
	unsigned seen = 0;

	for (const char *at = text; (at = strstr(at, "%TAG")) != NULL; at++)
		if (++seen > MAX_DIRECTIVES)
			return UL_FAIL_AT(
				((struct ul_place){file, line_at(text, (size_t)(at - text))}),
				"too many directives: the limit is %d", MAX_DIRECTIVES);
	return 0;
}

static int
open_parser(yaml_parser_t *parser, const char *text)
{
	if (!yaml_parser_initialize(parser))
		return UL_CONFIG_NO_MEMORY();
	yaml_parser_set_encoding(parser, YAML_UTF8_ENCODING);
	yaml_parser_set_input_string(parser, (const unsigned char *)text, strlen(text));
	return 0;
}

static int
check_limits(const char *file, const char *text)
{
	struct usage usage = {.place.file = file};
	yaml_parser_t parser;
	bool ended = false;
	int rc = open_parser(&parser, text);

	while (rc == 0 && !ended) {
		yaml_event_t event;

		if (!yaml_parser_parse(&parser, &event)) {
			rc = syntax_error(file, text, &parser);
			break;
		}
		rc = check_event(&usage, &event);
		ended = event.type == YAML_STREAM_END_EVENT;
		yaml_event_delete(&event);
	}
	yaml_parser_delete(&parser);
	return rc;
}

int
ul_yaml_read(struct ul_source *source, const char *text)
{
	yaml_parser_t parser;
	bool ended = false;
	int rc = check_directives(source->file, text);

	if (rc == 0)
		rc = check_limits(source->file, text);
	if (rc != 0)
		return rc;
	rc = open_parser(&parser, text);
	while (rc == 0 && !ended) {
		yaml_document_t document;

		if (!yaml_parser_load(&parser, &document)) {
			rc = syntax_error(source->file, text, &parser);
			break;
		}
		ended = yaml_document_get_root_node(&document) == NULL;
		if (!ended)
			rc = ul_yaml_document(source, &document);
		yaml_document_delete(&document);
	}
	yaml_parser_delete(&parser);
	return rc;
}
