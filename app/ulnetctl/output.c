/* SPDX-License-Identifier: BSD-3-Clause */
/* Printing results. */
#include "output.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "common/program.h"

#define DUMP_FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

void *
allocate(size_t size)
{
	void *block = malloc(size);

	if (block == NULL)
		exit(app_error(APP_EXIT_FAILURE, "out of memory"));
	return block;
}

void
output_init(void)
{
	json_set_alloc_funcs(allocate, free);
}

json_t *
text_of(const char *bytes)
{
	size_t size = strlen(bytes) + 1;
	char *copy = memcpy(allocate(size), bytes, size);
	json_t *text;

	for (char *c = copy; *c != '\0'; c++)
		if (!isprint((unsigned char)*c))
			*c = '?';
	text = json_string(copy);
	free(copy);
	return text;
}

const char *
text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text != NULL ? text : "";
}

json_t *
member_of(json_t *parent, const char *key, json_t *(*make)(void))
{
	if (json_object_get(parent, key) == NULL)
		json_object_set_new(parent, key, make());
	return json_object_get(parent, key);
}

json_int_t
number_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

const char *
net_of(const char *nid)
{
	return strchr(nid, '@') != NULL ? strchr(nid, '@') + 1 : nid;
}

/* Whether @text may go unquoted. libyaml would not quote what reads as a number or a boolean. */
static bool
reads_as_text(const char *text)
{
	static const char *const words[] = {"true", "false", "yes", "no",  "on",
					    "off",  "y",     "n",   "null"};

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		if (strcasecmp(text, words[i]) == 0)
			return false;
	return isalpha((unsigned char)text[0]) || text[0] == '/' || strchr(text, '@') != NULL;
}

static bool
emit_scalar(yaml_emitter_t *emitter, const char *text, bool plain)
{
	yaml_event_t event;

	return yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, 1, 1,
					    plain ? YAML_PLAIN_SCALAR_STYLE
						  : YAML_DOUBLE_QUOTED_SCALAR_STYLE) &&
	       yaml_emitter_emit(emitter, &event);
}

static bool emit(yaml_emitter_t *emitter, json_t *tree);

static bool
emit_object(yaml_emitter_t *emitter, json_t *object)
{
	yaml_event_t event;
	bool ok = yaml_mapping_start_event_initialize(&event, NULL, NULL, 1,
						      YAML_BLOCK_MAPPING_STYLE) &&
		  yaml_emitter_emit(emitter, &event);

	for (void *at = json_object_iter(object); ok && at; at = json_object_iter_next(object, at))
		ok = emit_scalar(emitter, json_object_iter_key(at), true) &&
		     emit(emitter, json_object_iter_value(at));
	return ok && yaml_mapping_end_event_initialize(&event) &&
	       yaml_emitter_emit(emitter, &event);
}

static bool
emit_array(yaml_emitter_t *emitter, const json_t *array)
{
	yaml_event_t event;
	bool ok = yaml_sequence_start_event_initialize(&event, NULL, NULL, 1,
						       YAML_BLOCK_SEQUENCE_STYLE) &&
		  yaml_emitter_emit(emitter, &event);

	for (size_t i = 0; ok && i < json_array_size(array); i++)
		ok = emit(emitter, json_array_get(array, i));
	return ok && yaml_sequence_end_event_initialize(&event) &&
	       yaml_emitter_emit(emitter, &event);
}

static bool
emit(yaml_emitter_t *emitter, json_t *tree)
{
	const char *text = json_string_value(tree);
	char literal[48] = "";

	if (json_is_object(tree))
		return emit_object(emitter, tree);
	if (json_is_array(tree))
		return emit_array(emitter, tree);
	if (text != NULL)
		return emit_scalar(emitter, text, reads_as_text(text));
	if (!json_is_null(tree))
		json_dumpb(tree, literal, sizeof(literal) - 1, DUMP_FLAGS);
	return emit_scalar(emitter, literal, true);
}

static bool
print_yaml(json_t *tree, enum indent indent)
{
	yaml_emitter_t emitter;
	yaml_event_t event;
	bool ok;

	if (!yaml_emitter_initialize(&emitter))
		return false;
	yaml_emitter_set_output_file(&emitter, stdout);
	yaml_emitter_set_indent(&emitter, (int)indent);
	yaml_emitter_set_width(&emitter, -1);
	yaml_emitter_set_unicode(&emitter, 1);
	ok = yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) &&
	     yaml_emitter_emit(&emitter, &event) &&
	     yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1) &&
	     yaml_emitter_emit(&emitter, &event) && emit(&emitter, tree) &&
	     yaml_document_end_event_initialize(&event, 1) && yaml_emitter_emit(&emitter, &event) &&
	     yaml_emitter_flush(&emitter);
	yaml_emitter_delete(&emitter);
	return ok;
}

/* The bytes at @text of a character that JSON allows in a string, but YAML refuses or folds. */
static size_t
length_to_escape(const unsigned char *text, unsigned *code)
{
	if (text[0] == 0x7f) {
		*code = text[0];
		return 1;
	}
	if (text[0] == 0xc2 && text[1] < 0xa0) {
		*code = text[1];
		return 2;
	}
	if (text[0] != 0xe2 && text[0] != 0xef)
		return 0;
	*code = (text[0] & 0xfU) << 12 | (text[1] & 0x3fU) << 6 | (text[2] & 0x3fU);
	return *code == 0x2028 || *code == 0x2029 || *code >= 0xfffe ? 3 : 0;
}

/* --config reads JSON as YAML, which also refuses the surrogates of JSON_ENSURE_ASCII. */
static bool
print_json(const json_t *tree)
{
	char *text = json_dumps(tree, DUMP_FLAGS);

	if (text == NULL)
		return false;
	for (const unsigned char *at = (const unsigned char *)text; *at != '\0';) {
		unsigned code = 0;
		size_t length = length_to_escape(at, &code);

		if (length != 0)
			printf("\\u%04x", code);
		else
			putchar(*at++);
		at += length;
	}
	free(text);
	return putchar('\n') != EOF && !ferror(stdout);
}

static int
finish_output(json_t *tree, bool ok)
{
	json_decref(tree);
	if (ok && fflush(stdout) == 0)
		return 0;
	return app_error(APP_EXIT_FAILURE, "cannot write the results: check where stdout goes");
}

int
output(const struct options *options, enum indent indent, json_t *tree)
{
	return finish_output(tree, options->json ? print_json(tree)
						 : tree != NULL && print_yaml(tree, indent));
}

static bool
print_section(const struct options *options, const char *key, json_t *value)
{
	bool always = !options->as_lnetctl && (strcmp(key, "net") == 0 || strcmp(key, "peer") == 0);
	enum indent indent = json_is_object(value) ? INDENT_STATS : INDENT_NETS;
	json_t *section;
	bool ok;

	if (json_array_size(value) + json_object_size(value) == 0 && !always)
		return true;
	if (strcmp(key, "ping") == 0 || strcmp(key, "discover") == 0 || strcmp(key, "manage") == 0)
		indent = INDENT_PING;
	section = json_pack("{sO}", key, value);
	ok = print_yaml(section, indent);
	json_decref(section);
	return ok;
}

int
output_sections(const struct options *options, json_t *tree)
{
	bool ok = true;

	if (options->json)
		return finish_output(tree, print_json(tree));
	for (void *at = json_object_iter(tree); ok && at; at = json_object_iter_next(tree, at))
		ok = print_section(options, json_object_iter_key(at), json_object_iter_value(at));
	return finish_output(tree, ok);
}
