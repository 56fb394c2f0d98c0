/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The volumes' part of a reload. It concerns the volumes that the old or the new files name; those
 * from --volume, and others that a command added, stay. Every new file is opened before anything
 * changes.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <ulnet/control.h>

#include "common/program.h"
#include "volumes.h"

/* A reload, from its first look at the volumes until it has been applied. */
struct plan {
	const struct ulnet_config *config;
	json_t *before;   /* volumes.served as it was */
	json_t *outgoing; /* those of them that are to be removed or reopened */
	struct batch incoming;
};

static bool
is_opened_alike(const json_t *a, const json_t *b)
{
	const char *id = volume_text(a, "id"), *other_id = volume_text(b, "id");

	return json_equal(json_object_get(a, "path"), json_object_get(b, "path")) &&
	       (id != NULL && other_id != NULL ? strcmp(id, other_id) == 0 : id == other_id) &&
	       volume_flag(a, "read_only") == volume_flag(b, "read_only") &&
	       volume_flag(a, "pi") == volume_flag(b, "pi");
}

static bool
is_same_storage(const char *path, const char *other_path)
{
	struct stat one, other;

	if (stat(path, &one) != 0 || stat(other_path, &other) != 0)
		return false;
	if (S_ISBLK(one.st_mode) && S_ISBLK(other.st_mode))
		return one.st_rdev == other.st_rdev;
	return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

/*
 * A file has one writer, so the new volume could be opened only after the old one was removed. If
 * that open then failed, the bad reload would have ended the old volume.
 */
static int
explain_failed_open(const struct plan *plan, const json_t *volume, const char *place, int rc)
{
	const char *name;
	json_t *old;

	json_object_foreach(plan->outgoing, name, old)
		if (!volume_flag(volume, "read_only") && !volume_flag(old, "read_only") &&
		    is_same_storage(volume_text(volume, "path"), volume_text(old, "path")))
			return ulnet_command_fail(-EBUSY,
						  "%s: volume '%s' is writing to this file: remove "
						  "that volume with ulnetctl first, then reload",
						  place, name);
	return rc;
}

/* plan->outgoing starts as all the volumes of the old files. Correct it for the new ones. */
static int
compare(struct plan *plan)
{
	struct ulnet_config_volume entry;

	for (uint32_t index = 0; volumes_next_in_files(plan->config, &index, &entry);) {
		json_t *volume = app_volume_describe(&entry),
		       *old = json_object_get(plan->before, entry.name);
		int rc = volume != NULL ? 0 : -1;

		if (old != NULL && is_opened_alike(old, volume))
			json_object_del(plan->outgoing, entry.name);
		else if (old != NULL)
			rc |= json_object_set_nocheck(plan->outgoing, entry.name, old);
		json_decref(volume);
		if (rc != 0)
			return volumes_no_memory();
	}
	return 0;
}

static bool
stays(const struct plan *plan, const char *name)
{
	return json_object_get(plan->before, name) != NULL &&
	       json_object_get(plan->outgoing, name) == NULL;
}

static int
open_incoming(struct plan *plan)
{
	struct ulnet_config_volume entry;
	int rc = 0;

	for (uint32_t index = 0; rc == 0 && volumes_next_in_files(plan->config, &index, &entry);) {
		json_t *volume;

		if (stays(plan, entry.name))
			continue;
		volume = app_volume_describe(&entry);
		rc = batch_open(&plan->incoming, volume, entry.place);
		if (rc != 0 && volume != NULL)
			rc = explain_failed_open(plan, volume, entry.place, rc);
		json_decref(volume);
	}
	return rc;
}

/* Serve the volumes with new names, all or none. A command may have taken a name meanwhile. */
static int
add_new_names(struct plan *plan)
{
	struct batch_item *items = plan->incoming.items;
	char error[APP_LINE_SIZE];
	int rc = 0;

	for (unsigned i = 0; i < plan->incoming.count && rc == 0; i++)
		if (json_object_get(plan->before, volume_text(items[i].volume, "name")) == NULL)
			rc = volumes_serve_one(&items[i], true);
	if (rc == 0)
		return 0;
	snprintf(error, sizeof(error), "%s", ulnet_last_error());
	for (unsigned i = 0; i < plan->incoming.count; i++)
		if (items[i].file == NULL)
			ulnet_target_remove_volume(volumes.target,
						   volume_text(items[i].volume, "name"));
	return ulnet_command_fail(rc, "%s", error);
}

static void
report_name(json_t *report, const char *what, const char *name)
{
	app_log(ULNET_LOG_INFO, "volume %s: %s by the reload", name, what);
	json_array_append_new(json_object_get(report, what), json_string(name));
}

/* Past the point of no return, only a lack of memory can fail a step. The others go on. */
static void
note_if_failed(int rc, const char *name, json_t *report)
{
	if (rc == 0 || rc == -ENOENT) /* a command has removed the volume meanwhile */
		return;
	app_log(ULNET_LOG_ERROR, "volume %s: %s: reload again", name, ulnet_last_error());
	report_name(report, "failed", name);
}

static void
update_kept(const struct plan *plan, json_t *report)
{
	struct ulnet_config_volume entry;

	for (uint32_t index = 0; volumes_next_in_files(plan->config, &index, &entry);) {
		if (!stays(plan, entry.name) || json_object_get(volumes.served, entry.name) !=
							json_object_get(plan->before, entry.name))
			continue;
		json_object_set(volumes.from_files, entry.name,
				json_object_get(plan->before, entry.name));
		note_if_failed(ulnet_target_set_access(volumes.target, entry.name,
						       &(struct ulnet_target_access){
							       entry.allow, entry.allow_read_only}),
			       entry.name, report);
	}
}

static void
replace_outgoing(struct plan *plan, json_t *report)
{
	const char *name;
	json_t *old;

	for (unsigned i = 0; i < plan->incoming.count; i++) {
		struct batch_item *item = &plan->incoming.items[i];

		name = volume_text(item->volume, "name");
		report_name(report, item->file == NULL ? "added" : "reopened", name);
		if (item->file == NULL)
			continue;
		json_object_del(plan->outgoing, name);
		ulnet_target_remove_volume(volumes.target, name);
		note_if_failed(volumes_serve_one(item, true), name, report);
	}
	/* A volume that a command has put under the same name meanwhile is not the files'. */
	json_object_foreach(plan->outgoing, name, old)
		if (json_object_get(volumes.served, name) == old &&
		    ulnet_target_remove_volume(volumes.target, name) == 0)
			report_name(report, "removed", name);
}

/* Unlike json_copy(), this returns NULL if memory runs out part of the way. */
static json_t *
copy_of(json_t *names)
{
	json_t *copy = json_object();

	if (json_object_update(copy, names) == 0)
		return copy;
	json_decref(copy);
	return NULL;
}

int
volumes_reload(const struct ulnet_config *config, json_t *report)
{
	struct plan plan = {.config = config};
	int rc = json_object_update_new(
		report, json_pack("{s[] s[] s[] s[]}", "added", "removed", "reopened", "failed"));

	pthread_mutex_lock(&volumes.lock);
	rc |= volumes_forget_removed();
	plan.before = copy_of(volumes.served);
	plan.outgoing = copy_of(volumes.from_files);
	pthread_mutex_unlock(&volumes.lock);
	rc = rc == 0 && plan.before != NULL && plan.outgoing != NULL ? compare(&plan)
								     : volumes_no_memory();
	if (rc == 0)
		rc = open_incoming(&plan);
	pthread_mutex_lock(&volumes.lock);
	if (rc == 0)
		rc = add_new_names(&plan);
	if (rc == 0) {
		update_kept(&plan, report);
		replace_outgoing(&plan, report);
	}
	pthread_mutex_unlock(&volumes.lock);
	batch_clear(&plan.incoming);
	json_decref(plan.before);
	json_decref(plan.outgoing);
	return rc;
}
