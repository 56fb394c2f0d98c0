/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl export: all that a process has been told, as a file that import and --config take. */
#include <errno.h>
#include <string.h>

#include "layout.h"
#include "output.h"
#include "search.h"
#include "show.h"

/* A host with back ends of its own, such as SPDK, saves its volumes in its own configuration. */
static int
add_volumes(const struct view *view, json_t *tree)
{
	const struct process *process = view->process;
	json_t *all;

	if (process_command(process, "volume_export") == NULL) {
		if (process_command(process, "volume_list") != NULL)
			app_error(0,
				  "warning: this export has no volumes: save them with the "
				  "configuration of %s",
				  text_at(process->info, "program"));
		return 0;
	}
	all = process_ask(process, "volume_export", NULL);
	return json_object_set_new(tree, "volume", all) == 0 ? 0 : APP_EXIT_FAILURE;
}

static int
gather(const struct view *view, json_t *tree)
{
	static section_fn *const sections[] = {add_nets,   add_routes, add_peers,   add_routing,
					       add_global, add_rules,  add_allowed, add_volumes};

	for (size_t i = 0; i < sizeof(sections) / sizeof(*sections); i++) {
		int status = sections[i](view, tree);

		if (status != 0)
			return status;
	}
	return 0;
}

int
run_export(const struct options *options)
{
	bool backup = is_given(options, "backup");
	struct process process;
	struct view view = {
		.process = &process,
		.level = LEVEL_PEER_STATE,
		.restorable = backup || (!options->as_lnetctl && options->verbose == 0),
		.exported = true,
	};
	const char *path = options->operands[0];
	json_t *tree;
	int status;

	if (path != NULL && options->operands[1] != NULL)
		app_usage_error("unexpected argument '%s': export takes one file",
				options->operands[1]);
	if (backup && options->verbose != 0)
		app_usage_error("--backup leaves out what --verbose adds: give one of them");
	status = process_choose_node(options, &process);
	if (status != 0)
		return status;
	tree = json_object();
	status = gather(&view, tree);
	process_close(&process);
	/* It only repeats a net's timeout. */
	if (!options->as_lnetctl)
		json_object_del(json_object_get(tree, "global"), "lnd_timeout");
	/* Only now, so that a failure leaves an older export as it is. */
	if (status == 0 && path != NULL && freopen(path, "we", stdout) == NULL)
		status = app_error(APP_EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
	if (status == 0)
		return output_sections(options, layout_configuration(tree));
	json_decref(tree);
	return status;
}
