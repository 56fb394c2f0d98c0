/* SPDX-License-Identifier: BSD-3-Clause */
/* The target's volumes at start-up, and the commands that add and export them. */
#include "volumes.h"

#include <errno.h>
#include <string.h>
#include <ulnet/control.h>

#include "common/program.h"

static struct batch first; /* from volumes_open() to volumes_serve() */

struct volumes volumes = {.lock = PTHREAD_MUTEX_INITIALIZER};

int
volumes_no_memory(void)
{
	return ulnet_command_fail(-ENOMEM, "out of memory for the volumes");
}

static void
keep_known(const struct ulnet_target_volume_info *info, void *arg)
{
	json_t **kept = arg, *volume = json_object_get(volumes.served, info->name);

	if (json_object_set_nocheck(*kept, info->name, volume) != 0) {
		json_decref(*kept);
		*kept = NULL;
	}
}

int
volumes_forget_removed(void)
{
	json_t *kept = json_object(), *volume;
	const char *name;
	void *next;

	if (ulnet_target_list_volumes(volumes.target, NULL, keep_known, &kept) < 0 ||
	    kept == NULL) {
		json_decref(kept);
		return volumes_no_memory();
	}
	json_decref(volumes.served);
	volumes.served = kept;
	json_object_foreach_safe(volumes.from_files, next, name, volume)
		if (json_object_get(kept, name) == NULL)
			json_object_del(volumes.from_files, name);
	return 0;
}

/* A volume is never served without being remembered. */
int
volumes_serve_one(struct batch_item *item, bool from_files)
{
	const char *name = volume_text(item->volume, "name");
	int rc = batch_serve(item, volumes.target);

	if (rc != 0)
		return rc;
	json_object_del(volumes.from_files, name);
	if (json_object_set_nocheck(volumes.served, name, item->volume) == 0 &&
	    (!from_files || json_object_set_nocheck(volumes.from_files, name, item->volume) == 0))
		return 0;
	ulnet_target_remove_volume(volumes.target, name);
	return volumes_no_memory();
}

bool
volumes_next_in_files(const struct ulnet_config *config, uint32_t *index,
		      struct ulnet_config_volume *volume)
{
	*volume = (struct ulnet_config_volume){.size = sizeof(*volume)};
	while (ulnet_config_volume_at(config, (*index)++, volume) == 0)
		if (json_object_get(volumes.flagged, volume->name) == NULL)
			return true;
	return false;
}

int
volumes_open(json_t *flagged, const struct ulnet_config *config)
{
	struct ulnet_config_volume entry;
	int rc = 0;

	volumes.flagged = flagged;
	volumes.served = json_object();
	volumes.from_files = json_object();
	for (void *at = json_object_iter(flagged); rc == 0 && at;
	     at = json_object_iter_next(flagged, at))
		rc = batch_open(&first, json_object_iter_value(at), NULL);
	for (uint32_t index = 0; rc == 0 && volumes_next_in_files(config, &index, &entry);) {
		json_t *volume = app_volume_describe(&entry);

		rc = batch_open(&first, volume, entry.place);
		json_decref(volume);
	}
	return rc != 0 ? app_error(APP_EXIT_FAILURE, "%s", ulnet_last_error()) : 0;
}

static int
check_new_volume(const json_t *volume)
{
	const char *name = volume_text(volume, "name"), *id = volume_text(volume, "id");
	int rc;

	if (strlen(name) > ULNET_VOLUME_MAX_NAME)
		return ulnet_command_fail(-EINVAL, "the name is too long: give at most %u bytes",
					  ULNET_VOLUME_MAX_NAME);
	if (id != NULL && strlen(id) > ULNET_VOLUME_ID_SIZE)
		return ulnet_command_fail(-EINVAL, "the id is too long: give at most %u bytes",
					  ULNET_VOLUME_ID_SIZE);
	if (volume_flag(volume, "everyone") &&
	    (json_array_size(json_object_get(volume, "allow")) != 0 ||
	     json_array_size(json_object_get(volume, "allow_read_only")) != 0))
		return ulnet_command_fail(
			-EINVAL,
			"everyone excludes allow and allow_read_only: give one or the other");
	pthread_mutex_lock(&volumes.lock);
	rc = volumes_forget_removed();
	if (rc == 0 && json_object_get(volumes.served, name) != NULL)
		rc = ulnet_command_fail(
			-EEXIST,
			"there is a volume '%s' already: remove it, or choose another name", name);
	pthread_mutex_unlock(&volumes.lock);
	return rc;
}

static int
volume_add(const json_t *params, json_t **result, void *unused)
{
	json_t *volume = json_deep_copy(params);
	struct batch batch = {0};
	int rc = check_new_volume(params);

	(void)result;
	(void)unused;
	if (rc == 0)
		rc = batch_open(&batch, volume, NULL);
	json_decref(volume);
	if (rc == 0) {
		pthread_mutex_lock(&volumes.lock);
		rc = volumes_serve_one(&batch.items[0], false);
		pthread_mutex_unlock(&volumes.lock);
	}
	batch_clear(&batch);
	return rc;
}

struct exported {
	json_t *list;
	int rc;
};

/* The library's id is left out: unless the user gave it, the storage itself must supply it. */
static void
export_volume(const struct ulnet_target_volume_info *info, void *arg)
{
	const json_t *opened = json_object_get(volumes.served, info->name);
	struct exported *export = arg;
	json_t *volume = app_volume_describe(&(struct ulnet_config_volume){
		.flags = info->flags,
		.name = info->name,
		.path = volume_text(opened, "path"),
		.id = volume_text(opened, "id"),
		.allow = info->access.allow,
		.allow_read_only = info->access.allow_read_only,
	});

	if (volume != NULL && json_dumpb(volume, NULL, 0, 0) == 0)
		export->rc = ulnet_command_fail(-EILSEQ,
						"the name, path or id of volume '%s' is not UTF-8, "
						"which a configuration file must be: rename it",
						info->name);
	if (json_array_append_new(export->list, volume) != 0)
		export->rc = volumes_no_memory();
}

static int
volume_export(const json_t *params, json_t **result, void *unused)
{
	struct exported export = {.list = json_array()};
	int rc;

	(void)params;
	(void)unused;
	pthread_mutex_lock(&volumes.lock);
	rc = ulnet_target_list_volumes(volumes.target, NULL, export_volume, &export);
	pthread_mutex_unlock(&volumes.lock);
	*result = export.list;
	return rc < 0 ? rc : export.rc;
}

static const struct ulnet_param of_add[] = {
	{"name", ULNET_PARAM_TEXT, 1},
	{"path", ULNET_PARAM_PATH, 1},
	{"read_only", ULNET_PARAM_FLAG, 0},
	{"pi", ULNET_PARAM_FLAG, 0},
	{"id", ULNET_PARAM_TEXT, 0},
	{"allow", ULNET_PARAM_TEXTS, 0},
	{"allow_read_only", ULNET_PARAM_TEXTS, 0},
	{"everyone", ULNET_PARAM_FLAG, 0},
	{0},
};

static const struct ulnet_command commands[] = {
	{sizeof(commands[0]), 0, "volume_add", "Serves a file or a block device.", of_add,
	 volume_add},
	{sizeof(commands[0]), 0, "volume_export", "Lists the volumes as volume_add takes them.",
	 NULL, volume_export},
};

int
volumes_serve(struct ulnet_engine *engine, struct ulnet_target *target)
{
	size_t flagged = json_object_size(volumes.flagged);
	int rc = 0;

	volumes.target = target;
	for (unsigned i = 0; i < first.count && rc == 0; i++)
		rc = volumes_serve_one(&first.items[i], i >= flagged);
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands) && rc == 0; i++)
		rc = ulnet_command_add(engine, &commands[i], NULL);
	return rc != 0 ? app_error(APP_EXIT_FAILURE, "%s", ulnet_last_error()) : 0;
}

void
volumes_withdraw(struct ulnet_engine *engine)
{
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
		ulnet_command_remove(engine, commands[i].name);
}

void
volumes_finish(void)
{
	batch_clear(&first);
	json_decref(volumes.served);
	json_decref(volumes.from_files);
}
