/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ulnetctl import. To add or delete, the process gets the file's text. To show or to execute,
 * ulnetctl only looks in the file for the names of things.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <yaml.h>

#include "change.h"
#include "commands.h"
#include "output.h"
#include "search.h"
#include "show.h"

/* With its escapes, such a file still fits a request on the control socket. */
#define MAX_FILE_BYTES (2000 << 10)
#define MAX_DEPTH 32
#define MAX_ANCHORS 256

struct input {
	const char *name;
	char *text;
	size_t length;
};

static int
read_input(const char *path, struct input *input)
{
	FILE *file = path != NULL ? fopen(path, "re") : stdin;
	int error = errno;

	*input = (struct input){path != NULL ? path : "stdin", allocate(MAX_FILE_BYTES + 2), 0};
	if (file != NULL) {
		input->length = fread(input->text, 1, MAX_FILE_BYTES + 1, file);
		error = ferror(file) ? errno : 0;
		fclose(file);
	}
	input->text[input->length] = '\0';
	if (error != 0)
		return app_error(APP_EXIT_USAGE, "cannot read %s: %s", input->name,
				 strerror(error));
	if (input->length > MAX_FILE_BYTES)
		return app_error(APP_EXIT_USAGE,
				 "%s is larger than 2,000 KiB: split it, or use --config",
				 input->name);
	if (strlen(input->text) != input->length)
		return app_error(APP_EXIT_USAGE, "%s is not UTF-8 text: save it as that",
				 input->name);
	return 0;
}

static const char *
scalar_of(const yaml_node_t *node)
{
	return node != NULL && node->type == YAML_SCALAR_NODE ? (char *)node->data.scalar.value
							      : NULL;
}

/* The value of @key if @node is a mapping that has it; otherwise NULL. */
static yaml_node_t *
member(yaml_document_t *document, const yaml_node_t *node, const char *key)
{
	if (node == NULL || node->type != YAML_MAPPING_NODE)
		return NULL;
	for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     pair < node->data.mapping.pairs.top; pair++) {
		const char *name = scalar_of(yaml_document_get_node(document, pair->key));

		if (name != NULL && strcmp(name, key) == 0)
			return yaml_document_get_node(document, pair->value);
	}
	return NULL;
}

/*
 * The value of @key in each entry of the list @section. Returns an array, or NULL if the document
 * has no such section.
 */
static json_t *
names_in(yaml_document_t *document, const char *section, const char *key)
{
	const yaml_node_t *list = member(document, yaml_document_get_root_node(document), section);
	json_t *names = list != NULL ? json_array() : NULL, *seen;

	if (list == NULL || list->type != YAML_SEQUENCE_NODE)
		return names;
	seen = json_object();
	for (const yaml_node_item_t *item = list->data.sequence.items.start;
	     item < list->data.sequence.items.top; item++) {
		const char *name =
			scalar_of(member(document, yaml_document_get_node(document, *item), key));

		if (name == NULL || json_object_get(seen, name) != NULL)
			continue;
		json_object_set_new(seen, name, json_null());
		json_array_append_new(names, json_string(name));
	}
	json_decref(seen);
	return names;
}

/* Releases @filter. */
static int
add_filtered(const struct process *process, section_fn *add, json_t *filter, json_t *tree)
{
	int status =
		add(&(struct view){.process = process, .filter = filter, .level = LEVEL_PRIORITIES},
		    tree);

	json_decref(filter);
	return status;
}

/* Show what has one of @names, which are NIDs for peers and otherwise nets; or with none, all. */
static int
add_named(const struct process *process, section_fn *add, json_t *names, json_t *tree)
{
	int status = 0;

	if (json_array_size(names) == 0)
		return add_filtered(process, add, NULL, tree);
	if (add == add_peers)
		return add_filtered(process, add, json_pack("{sO}", "nids", names), tree);
	for (size_t i = 0; status == 0 && i < json_array_size(names); i++)
		status = add_filtered(process, add,
				      json_pack("{sO}", "net", json_array_get(names, i)), tree);
	return status;
}

static int
show_sections(const struct process *process, yaml_document_t *document, json_t *tree)
{
	static const struct {
		const char *section, *key;
		section_fn *add;
	} sections[] = {
		{"net", "net type", add_nets},
		{"route", "net", add_routes},
		{"peer", "primary nid", add_peers},
		{"routing", "", add_routing},
		{"buffers", "", add_routing},
		{"global", "", add_global},
		{"udsp", "", add_rules},
	};
	bool found = false;
	int status = 0;

	for (size_t i = 0; status == 0 && i < sizeof(sections) / sizeof(*sections); i++) {
		json_t *names = names_in(document, sections[i].section, sections[i].key);

		if (names != NULL)
			status = add_named(process, sections[i].add, names, tree);
		found |= names != NULL;
		json_decref(names);
	}
	return found ? status
		     : app_error(APP_EXIT_USAGE, "--show needs YAML with a section net, route, "
						 "peer, routing, buffers, global or udsp");
}

static int
show_document(const struct options *options, yaml_document_t *document)
{
	struct process process;
	int status = process_choose_node(options, &process);
	json_t *tree = json_object();

	if (status == 0)
		status = show_sections(&process, document, tree);
	process_close(&process);
	if (status == 0)
		return output_sections(options, tree);
	json_decref(tree);
	return status;
}

static int
execute_document(const struct options *options, yaml_document_t *document)
{
	static const char *const sections[] = {"ping", "discover"};
	int status = 0;
	size_t total = 0;

	for (size_t i = 0; i < sizeof(sections) / sizeof(*sections); i++) {
		json_t *names = names_in(document, sections[i], "primary nid");
		size_t count = json_array_size(names);
		const char **nids = allocate((count + 1) * sizeof(*nids));
		struct options each = *options;
		int rc = 0;

		for (size_t k = 0; k <= count; k++)
			nids[k] = json_string_value(json_array_get(names, k));
		each.command = command_find(sections[i], NULL);
		each.operands = nids;
		each.params = NULL;
		if (count > 0)
			rc = each.command->run(&each);
		status = rc != 0 ? rc : status;
		total += count;
		free(nids);
		json_decref(names);
	}
	return total > 0 ? status
			 : app_error(APP_EXIT_USAGE,
				     "--exec needs a section ping or discover, with a list of "
				     "entries that have a 'primary nid'");
}

/* Whether @input is beyond the limits of a configuration, where libyaml takes quadratic time. */
static bool
is_too_complex(const struct input *input)
{
	int depth = 0, anchors = 0;
	yaml_parser_t parser;
	yaml_token_t token;

	if (!yaml_parser_initialize(&parser))
		return false;
	yaml_parser_set_input_string(&parser, (unsigned char *)input->text, input->length);
	while (depth <= MAX_DEPTH && anchors <= MAX_ANCHORS && yaml_parser_scan(&parser, &token) &&
	       token.type != YAML_NO_TOKEN) {
		depth += token.type == YAML_FLOW_SEQUENCE_START_TOKEN ||
			 token.type == YAML_FLOW_MAPPING_START_TOKEN;
		depth -= depth > 0 && (token.type == YAML_FLOW_SEQUENCE_END_TOKEN ||
				       token.type == YAML_FLOW_MAPPING_END_TOKEN);
		anchors +=
			token.type == YAML_ANCHOR_TOKEN || token.type == YAML_TAG_DIRECTIVE_TOKEN;
		yaml_token_delete(&token);
	}
	yaml_parser_delete(&parser);
	return depth > MAX_DEPTH || anchors > MAX_ANCHORS;
}

static int
for_each_document(const struct options *options, const struct input *input,
		  int (*fn)(const struct options *options, yaml_document_t *document))
{
	yaml_document_t document;
	yaml_parser_t parser;
	int status = 0;

	if (is_too_complex(input))
		return app_error(APP_EXIT_USAGE,
				 "%s is beyond the limit of %d levels and %d anchors", input->name,
				 MAX_DEPTH, MAX_ANCHORS);
	if (!yaml_parser_initialize(&parser))
		return app_error(APP_EXIT_FAILURE, "out of memory");
	yaml_parser_set_input_string(&parser, (unsigned char *)input->text, input->length);
	for (bool more = true; more && status == 0;) {
		if (!yaml_parser_load(&parser, &document)) {
			status = app_error(APP_EXIT_USAGE, "%s:%zu: %s", input->name,
					   parser.problem_mark.line + 1, parser.problem);
			break;
		}
		more = yaml_document_get_root_node(&document) != NULL;
		if (more)
			status = fn(options, &document);
		yaml_document_delete(&document);
	}
	yaml_parser_delete(&parser);
	return status;
}

static int
send_text(const struct options *options, const struct input *input)
{
	json_t *text = json_stringn(input->text, input->length);

	if (text == NULL)
		return app_error(APP_EXIT_USAGE, "%s is not UTF-8 text: save it as that",
				 input->name);
	json_object_del(options->params, "add");
	json_object_set_new(options->params, "name", text_of(input->name));
	json_object_set_new(options->params, "text",
			    input->length > 0 ? json_incref(text) : json_string("\n"));
	json_decref(text);
	return change(options, "import");
}

int
run_import(const struct options *options)
{
	const char *path = options->operands[0];
	struct input input;
	int status;

	if (path != NULL && options->operands[1] != NULL)
		app_usage_error("unexpected argument '%s': import takes one file",
				options->operands[1]);
	if (json_object_size(options->params) > 1)
		app_usage_error("give only one of --add, --del, --show and --exec");
	if (path == NULL && isatty(STDIN_FILENO))
		app_usage_error("import needs a file, such as /etc/lnet.conf, or one on stdin");
	status = read_input(path != NULL && strcmp(path, "-") != 0 ? path : NULL, &input);
	if (status == 0 && is_given(options, "show"))
		status = for_each_document(options, &input, show_document);
	else if (status == 0 && is_given(options, "exec"))
		status = for_each_document(options, &input, execute_document);
	else if (status == 0)
		status = send_text(options, &input);
	free(input.text);
	return status;
}
