/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-target's command line. */
#include "options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <ulnet/control.h>
#include <ulnet/target.h>
#include <unistd.h>

#include "common/program.h"

static const char help[] =
	"Usage: ulnet-target [EAL arguments --] [--volume NAME=PATH[,FLAG]...]... [options]\n"
	"Serve files and block devices as volumes, on one net for each --nid, or else those of\n"
	"--config, or else one on shm. `ulnetctl volume` changes the volumes while it runs, and\n"
	"SIGHUP reloads those of --config.\n"
	"\n"
	"  --volume NAME=PATH   serve this file or block device; may be repeated. Add ,ro to\n"
	"                       refuse writes, ,pi to guard transfers with T10 tuples, and\n"
	"                       ,id=TEXT to keep its identity when it moves to other storage\n"
	"  --allow NIDRANGE     let only these peers connect, as in '192.0.2.[1-9]@o2ib', or all\n"
	"                       with '*@tcp'; may be repeated; needed except on shm and loopback\n"
	"  --state-dir DIR      keep here what a restarted target needs; by default\n"
	"                       /var/lib/ulnet, or for other users ~/.local/state/ulnet\n"
	"  --busy-poll          keep the data cores spinning while idle, instead of sleeping\n";

enum {
	OPTION_VOLUME = APP_SERVER_OPTION_OWN,
	OPTION_STATE_DIR,
};

static const struct option table[] = {
	{"volume", required_argument, NULL, OPTION_VOLUME},
	{"state-dir", required_argument, NULL, OPTION_STATE_DIR},
	APP_SERVER_OPTIONS,
	{0},
};

static void
take_id(struct ulnet_config_volume *volume, const char *id, const char *value)
{
	if (id[0] == '\0' || strlen(id) > ULNET_VOLUME_ID_SIZE || volume->id != NULL)
		app_usage_error("--volume '%s': give one id, of 1 to %u bytes", value,
				ULNET_VOLUME_ID_SIZE);
	volume->id = id;
}

/* Flags are taken from the end, so a path may have commas of its own. */
static void
take_flags(struct ulnet_config_volume *volume, char *path, const char *value)
{
	char *comma;

	while ((comma = strrchr(path, ',')) != NULL) {
		if (strcmp(comma, ",ro") == 0)
			volume->flags |= ULNET_VOLUME_READ_ONLY;
		else if (strcmp(comma, ",pi") == 0)
			volume->flags |= ULNET_VOLUME_PI;
		else if (strncmp(comma, ",id=", strlen(",id=")) == 0 && strchr(comma, '/') == NULL)
			take_id(volume, comma + strlen(",id="), value);
		else
			break;
		*comma = '\0';
	}
	if (comma != NULL && strchr(comma, '/') == NULL && access(path, F_OK) != 0)
		app_usage_error("--volume '%s': '%s' is no flag, and no such file exists: "
				"write NAME=PATH[,ro][,pi][,id=TEXT]",
				value, comma + 1);
}

static void
take_volume(struct options *options, const char *value)
{
	struct ulnet_config_volume volume = {0};
	char *name = strdup(value), *path = name != NULL ? strchr(name, '=') : NULL;

	if (name == NULL)
		exit(app_error(APP_EXIT_FAILURE, "out of memory for the volumes"));
	if (json_object_size(options->volumes) == ULNET_TARGET_MAX_VOLUMES)
		app_usage_error("too many volumes: give at most %u", ULNET_TARGET_MAX_VOLUMES);
	if (path != NULL) {
		*path++ = '\0';
		take_flags(&volume, path, value);
	}
	if (path == NULL || *name == '\0' || *path == '\0')
		app_usage_error("--volume '%s' needs a name and a path: write NAME=PATH[,ro][,pi]",
				value);
	if (strlen(name) > ULNET_VOLUME_MAX_NAME)
		app_usage_error("a volume's name is too long: give at most %u bytes",
				ULNET_VOLUME_MAX_NAME);
	if (json_object_get(options->volumes, name) != NULL)
		app_usage_error("two volumes are named '%s': rename one", name);
	volume.name = name;
	volume.path = path;
	if (json_object_set_new_nocheck(options->volumes, name, app_volume_describe(&volume)) != 0)
		exit(app_error(APP_EXIT_FAILURE, "out of memory for the volumes"));
	free(name);
}

static void
take(int option, const char *value, void *arg)
{
	struct options *options = arg;

	switch (option) {
	case OPTION_VOLUME:
		take_volume(options, value);
		break;
	case OPTION_STATE_DIR:
		if (value[0] == '\0')
			app_usage_error("--state-dir is empty: name a directory");
		options->state_dir = value;
		break;
	default:
		app_server_take(&options->common, option, value);
	}
}

void
options_parse(int argc, char **argv, struct options *options)
{
	struct app_command command = {"ulnet-target", help, table, take, options};
	struct app_server *server = &options->common;

	options->volumes = json_object();
	app_parse(&command, argc, argv, &server->node);
	if (json_object_size(options->volumes) == 0 && server->node.config == NULL &&
	    server->nid_count == 0)
		app_usage_error("there is nothing to serve: give --volume NAME=PATH or --config "
				"FILE, or see --help");
	/* A volume is open to every peer that may connect until it has lists of its own. */
	server->needs_allow = true;
	app_server_choose_nids(server);
}
