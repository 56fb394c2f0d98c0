/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl export: all that a process has been told, as a file that import and --config take. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* Room is reserved first, so that a full disk leaves an older export as it is. Sets errno. */
static bool
overwrite(const char *path, const char *text, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	FILE *file = fd >= 0 ? fdopen(fd, "w") : NULL;
	struct stat found;
	bool ok, regular;

	if (file == NULL)
		return false;
	regular = fstat(fd, &found) == 0 && S_ISREG(found.st_mode);
	ok = (!regular || fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) == 0 ||
	      errno == EOPNOTSUPP) &&
	     fwrite(text, 1, size, file) == size && fflush(file) == 0 &&
	     (!regular || ftruncate(fd, (off_t)size) == 0);
	return fclose(file) == 0 && ok;
}

/* Releases @tree. */
static int
save(const struct options *options, json_t *tree, const char *path)
{
	FILE *real = stdout, *memory;
	char *text = NULL;
	size_t size = 0;
	int status;

	memory = open_memstream(&text, &size);
	if (memory == NULL) {
		json_decref(tree);
		return app_error(APP_EXIT_FAILURE, "out of memory");
	}
	stdout = memory;
	status = output_sections(options, tree);
	stdout = real;
	if ((fclose(memory) != 0 || (status == 0 && !overwrite(path, text, size))) && status == 0)
		status = app_error(APP_EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
	free(text);
	return status;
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
	if (status == 0 && path != NULL)
		return save(options, layout_configuration(tree), path);
	if (status == 0)
		return output_sections(options, layout_configuration(tree));
	json_decref(tree);
	return status;
}
